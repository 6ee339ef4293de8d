//! The sharing findings, as the page shows them.

use fieldprof_advice::{Finding, SharedAccess, SharingKind, Watch};
use fieldprof_profile::Profile;
use serde::Serialize;

use super::parts::shown;
use crate::output::text::{counted, short_source};
use crate::picture::percent;
use crate::sharing::blind_spot;

const MOST_THREADS: usize = 8;
const MOST_ACCESSES: usize = 24;

#[derive(Serialize)]
pub struct Sharing {
    findings: Vec<Card>,
    /// Why there are none.
    note: Option<String>,
}

#[derive(Serialize)]
struct Card {
    kind: &'static str,
    subject: String,
    /// Its place among the profile's types.
    #[serde(rename = "type")]
    ty: Option<usize>,
    fields: Vec<String>,
    facts: Vec<String>,
    accesses: Vec<Access>,
    fix: String,
}

#[derive(Serialize)]
struct Access {
    field: String,
    writes: bool,
    threads: String,
    samples: u64,
    source: String,
    function: String,
}

impl Sharing {
    pub fn new(profile: &Profile, watch: &Watch) -> Self {
        let findings = fieldprof_advice::sharing(watch, profile);
        let note = findings.is_empty().then(|| match blind_spot(profile, watch) {
            Some(why) => format!("Not known: {why}."),
            None => "No contention was found.".to_owned(),
        });
        Self { findings: findings.iter().map(|finding| Card::new(profile, finding)).collect(), note }
    }
}

impl Card {
    fn new(profile: &Profile, finding: &Finding) -> Self {
        let mut facts = vec![
            format!("{} of the samples", percent(finding.percent)),
            counted(finding.threads.len() as u64, "thread"),
            counted(finding.lines as u64, "cache line"),
        ];
        facts.extend(
            (finding.snoop_samples > 0).then(|| counted(finding.snoop_samples, "HITM or peer snoop")),
        );
        facts.extend(
            (!finding.variables.is_empty()).then(|| shown(format!("in {}", finding.variables.join(", ")))),
        );
        facts.extend(
            (!finding.simultaneous).then(|| "the threads ran only in alternate time slices".to_owned()),
        );
        let name = finding.type_name.as_deref();
        Self {
            kind: if finding.kind == SharingKind::False { "False sharing" } else { "True sharing" },
            subject: shown(name.map_or_else(|| finding.fields.join(", "), str::to_owned)),
            ty: profile.types.iter().position(|ty| Some(&*ty.name) == name),
            fields: finding.fields.iter().map(shown).collect(),
            facts,
            accesses: finding.accesses.iter().take(MOST_ACCESSES).map(Access::new).collect(),
            fix: shown(finding.fix.to_string()),
        }
    }
}

impl Access {
    fn new(access: &SharedAccess) -> Self {
        let mut threads: Vec<_> = access.threads.iter().take(MOST_THREADS).map(i32::to_string).collect();
        threads.extend((access.threads.len() > MOST_THREADS).then(|| "…".to_owned()));
        Self {
            field: shown(&access.field),
            writes: access.writes,
            threads: threads.join(", "),
            samples: access.samples,
            source: shown(short_source(access.source.as_ref())),
            function: shown(fieldprof_profile::without_parameters(
                access.function.as_deref().unwrap_or_default(),
            )),
        }
    }
}
