//! The remedies, for a reader.

use fieldprof_advice::Remedy;

use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::Style;
use crate::output::text::{safe, short_source, type_word, wrap};

const IN_FULL: usize = 3;
const MOST_SHOWN: usize = 8;
/// A longer sketch is a type's whole declaration, which `advise TYPE` shows.
const LONGEST_SKETCH: usize = 8;

pub fn table(remedies: &[Remedy]) -> String {
    let mut table = Table::new([
        Column::number("gain"),
        Column::number("saves"),
        Column::text("kind"),
        Column::text("data"),
        Column::text("where"),
        Column::text("comes as").spare(0),
    ]);
    for remedy in remedies {
        let own_type = remedy.type_name.as_ref().filter(|_| is_layout(remedy));
        let data =
            own_type.or(remedy.owner.as_ref()).or(remedy.type_name.as_ref()).map_or("", String::as_str);
        let form = match (&remedy.environment, &remedy.edits) {
            (Some(_), _) => "a setting",
            (_, Some(_)) => "a patch",
            _ => "a sketch",
        };
        table.push([
            Cell::percent(remedy.gain_percent),
            remedy.saved_bytes.filter(|&it| it > 0).map(crate::locality::bytes).unwrap_or_default().into(),
            remedy.kind.key().into(),
            data.into(),
            short_source(remedy.place.as_ref()).into(),
            form.into(),
        ]);
    }
    table.render()
}

pub fn is_layout(remedy: &Remedy) -> bool {
    remedy.kind <= fieldprof_advice::RemedyKind::Pad
}

/// `input_options` go into the commands that the text suggests.
pub fn render(remedies: &[Remedy], input_options: &str) -> String {
    let title = Style::Bold.paint("Remedies, by the share of the CPU time that each should save");
    let mut parts = vec![format!("{title}\n{}", table(&remedies[..remedies.len().min(MOST_SHOWN)]))];
    parts.extend(remedies.iter().take(IN_FULL).map(|remedy| in_full(remedy, input_options)));
    let (has_patch, has_setting) =
        (remedies.iter().any(|it| it.patch.is_some()), remedies.iter().any(|it| it.environment.is_some()));
    let build = if has_patch { " --build CMD" } else { "" };
    let mut next = String::new();
    next.extend(has_patch.then(|| format!("To see the patches: fieldprof advise{input_options} --patch\n")));
    next.extend(
        (has_patch || has_setting).then(|| format!("To measure them:    fieldprof try{build} -- COMMAND\n")),
    );
    let saves_memory = remedies.iter().any(|it| it.patch.is_some() && it.saved_bytes > Some(0));
    next.extend(
        saves_memory.then_some("To go for memory:   fieldprof try --memory --build CMD -- COMMAND\n"),
    );
    let has_sketch = remedies.iter().take(IN_FULL).any(|it| it.sketch.is_some());
    next.extend(
        has_sketch.then_some("To measure an edit: fieldprof try --build CMD --patch FILE -- COMMAND\n"),
    );
    parts.extend((!next.is_empty()).then_some(next));
    parts.join("\n")
}

fn in_full(remedy: &Remedy, input_options: &str) -> String {
    let kind = remedy.kind.key();
    let mut text =
        wrap(&format!("{kind}: {}", safe(&remedy.action)), 0).replacen(kind, &Style::Bold.paint(kind), 1);
    text += &wrap(&safe(&remedy.evidence.join(" ")), 2);
    match (&remedy.sketch, &remedy.type_name) {
        (Some(sketch), _) if sketch.lines().count() <= LONGEST_SKETCH => {
            text.extend(sketch.lines().map(|line| format!("    {}\n", safe(&line.replace('\t', "    ")))))
        }
        (_, Some(name)) if is_layout(remedy) => {
            text += &format!("  In full: fieldprof advise{input_options} {}\n", type_word(name))
        }
        _ => {}
    }
    text
}
