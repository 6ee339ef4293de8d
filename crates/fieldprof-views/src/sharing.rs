//! False and true sharing, by member name.

use anyhow::{Result, ensure};
use fieldprof_advice::{Cause, Finding, SharingKind, Thread, Watch};
use fieldprof_profile::Profile;

use crate::output::csv::cells;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::Style;
use crate::output::text::{counted, safe, short_source, thousands, wrap};
use crate::output::{self, Format};

const NEEDS_RECORDING: &str =
    "a saved profile keeps no times or data addresses; give the recording itself to look for sharing";

/// A list of threads stops after this many.
const MOST_THREADS: usize = 6;
const MOST_ACCESSES: usize = 16;

#[derive(serde::Serialize)]
struct Document<'a> {
    samples: u64,
    samples_with_address: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    unknown_because: Option<&'a str>,
    findings: &'a [Finding],
}

/// Whether only saved profiles were read.
fn has_no_single_samples(profile: &Profile, watch: &Watch) -> bool {
    watch.accesses() == 0 && profile.rows.iter().any(|row| row.hit().is_some())
}

/// Why there may be contention although none was found.
pub fn blind_spot(profile: &Profile, watch: &Watch) -> Option<&'static str> {
    if has_no_single_samples(profile, watch) {
        Some(NEEDS_RECORDING)
    } else if watch.threads() > 1 && watch.located() * 20 < watch.accesses() {
        Some(
            "hardly any sample has a data address or the registers to rebuild one, so sharing may go unseen; \
             record with `fieldprof record`, `perf mem record` or `perf record --user-regs`",
        )
    } else if watch.accesses() == 0 {
        Some("no sample is on a known memory access; `fieldprof report` says why")
    } else if watch.is_confined() {
        Some(
            "all threads ran on one processor, where they cannot contend; record on an idle machine with more",
        )
    } else {
        None
    }
}

/// `input_options` go into the commands that the text suggests.
pub fn print(profile: &Profile, watch: &Watch, input_options: &str, format: Format) -> Result<()> {
    ensure!(!has_no_single_samples(profile, watch), NEEDS_RECORDING);
    let findings = fieldprof_advice::sharing(watch, profile);
    let unknown_because = blind_spot(profile, watch).filter(|_| findings.is_empty());
    if let Some(why) = unknown_because.filter(|_| format != Format::Text) {
        output::warn(why);
    }
    let (samples, samples_with_address) = (profile.samples(), watch.located());
    let document = Document { samples, samples_with_address, unknown_because, findings: &findings };
    match format {
        Format::Text => output::page(&render(&document, watch.threads(), input_options)),
        Format::Json => output::json::print(&document),
        Format::Csv => print_csv(&findings),
    }
}

fn print_csv(findings: &[Finding]) -> Result<()> {
    let row = |it: &Finding| {
        let (is_true, fields, variables) =
            (it.kind == SharingKind::True, it.fields.join(" "), it.variables.join(" "));
        cells![
            is_true,
            it.type_name,
            fields,
            variables,
            it.threads.len(),
            it.samples,
            it.percent,
            it.fix.to_string()
        ]
    };
    output::csv::print_under(
        "kind,type,fields,variables,threads,samples,percent,fix",
        findings.iter().map(row),
    )
}

fn render(document: &Document, threads: usize, input_options: &str) -> String {
    let basis = format!(
        "{} of {} have a data address; memory accesses were sampled in {}.",
        thousands(document.samples_with_address),
        counted(document.samples, "sample"),
        counted(threads as u64, "thread")
    );
    let mut parts = vec![wrap(&basis, 0)];
    parts.extend(document.findings.iter().map(|finding| describe(finding, input_options)));
    if let Some(why) = document.unknown_because {
        parts.push(wrap(&format!("Whether threads contend is not known: {why}."), 0));
    } else if document.findings.is_empty() {
        parts.push(wrap(
            "No contention: no cache line is seen in use by two threads at once with one of them writing.",
            0,
        ));
    }
    parts.join("\n")
}

fn describe(finding: &Finding, input_options: &str) -> String {
    let ty = safe(finding.type_name.as_deref().unwrap_or("unknown type"));
    let fields = safe(&finding.fields.join(", ")).into_owned();
    let title = match finding.cause {
        Cause::SameData if finding.variables == finding.fields => format!("True sharing of {fields}"),
        Cause::SameData => format!("True sharing in {ty}: {fields}"),
        Cause::Members => format!("False sharing between members of {ty}: {fields}"),
        Cause::Elements => format!("False sharing between neighbouring elements ({ty}): {fields}"),
        Cause::Globals => format!("False sharing between globals: {}", safe(&finding.variables.join(", "))),
        _ => format!("False sharing between neighbouring objects: {fields}"),
    };
    let mut facts = Table::new([Column::text(""), Column::text("")]);
    let mut push = |label, value: String| facts.push([Cell::styled(label, Style::Dim), value.into()]);
    let snoops = match finding.snoop_samples {
        0 => String::new(),
        count => format!(", {} of them HITM or peer snoops", thousands(count)),
    };
    push("cost", format!("{:.1}% ({}{snoops})", finding.percent, counted(finding.samples, "sample")));
    let address = &finding.address;
    let place =
        if finding.shared_mapping { &format!("offset {address} of a shared mapping") } else { address };
    let others = if finding.lines > 1 { format!(", and {} more", finding.lines - 1) } else { String::new() };
    let is_named = finding.variables.is_empty() || finding.cause == Cause::Globals;
    let variables = if is_named { String::new() } else { format!(", in {}", finding.variables.join(", ")) };
    push("line", format!("{place}{others}{variables}"));
    let has_processes = finding.threads.iter().any(|thread| thread.pid != finding.threads[0].pid);
    push("threads", some(finding.threads.iter().map(|thread| thread_name(thread, has_processes))));

    let titles = ["member", "access", "by thread", "source", "function"].map(Column::text);
    let mut table = Table::new([Column::number("samples")].into_iter().chain(titles));
    for access in finding.accesses.iter().take(MOST_ACCESSES) {
        table.push([
            thousands(access.samples).into(),
            Cell::styled(&access.field, Style::Accent),
            if access.writes { "write" } else { "read" }.into(),
            some(access.threads.iter().map(i32::to_string)).into(),
            short_source(access.source.as_ref()).into(),
            fieldprof_profile::without_parameters(access.function.as_deref().unwrap_or_default()).into(),
        ]);
    }
    if finding.accesses.len() > MOST_ACCESSES {
        table.push([Cell::default(), format!("{} more", finding.accesses.len() - MOST_ACCESSES).into()]);
    }

    let mut text = format!("{}\n{}\n{}\n", Style::Bold.paint(&title), facts.render(), table.render());
    if !finding.simultaneous {
        text += &wrap(
            "These threads ran in alternate time slices, not at once. Record on an idle machine to see what this costs.",
            0,
        );
    }
    text += &wrap(&format!("Fix: {}", safe(&finding.fix.to_string())), 0);
    if let Some(name) = finding.type_name.as_deref().filter(|_| finding.cause == Cause::Members) {
        text += &format!("For a declaration: {}\n", super::advise::command(input_options, name));
    }
    text
}

fn thread_name(thread: &Thread, with_process: bool) -> String {
    let name = thread.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
    let process = if with_process { format!(" (process {})", thread.pid) } else { String::new() };
    format!("{}{name}{process}", thread.tid)
}

fn some(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(MOST_THREADS);
    let shown = names.take(MOST_THREADS).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{shown} and {more} more") } else { shown }
}
