//! The advised layout beside the current one, both coloured by today's samples.

use fieldprof_profile::{Row, Subject};
use fieldprof_types::{Layout, LayoutMember};
use hashbrown::HashMap;
use serde::Serialize;

use super::parts::{ByEvent, Drawings, drawings, pictured_events, shown};
use crate::advise as text;
use crate::output::text::counted;
use crate::picture::{Picture, Width};
use crate::tree::{Open, Tree};

#[derive(Serialize)]
pub struct Advice {
    verdict: String,
    gain_percent: f64,
    hot_lines: Option<String>,
    sides: [Side; 2],
    /// Each with the member that it is about, if any.
    reasons: Vec<(String, String)>,
    warnings: Vec<String>,
    declaration: String,
}

#[derive(Serialize)]
struct Side {
    title: &'static str,
    pictures: ByEvent<Captioned>,
}

#[derive(Serialize)]
struct Captioned {
    caption: String,
    drawings: Drawings,
}

impl Advice {
    pub fn new(advice: &fieldprof_advice::Advice, tree: &Tree, may_quote: bool) -> Self {
        let rows: Vec<Row> = moved_rows(tree, &advice.layout, &advice.advised_layout);
        let rows: Vec<&Row> = rows.iter().collect();
        let advised = Tree::new(&advice.advised_layout, &rows, Open::Sampled, tree.line_size);
        let places: HashMap<&str, usize> =
            tree.nodes[1..].iter().map(|node| node.path.as_str()).zip(0..).collect();
        let side = |title, drawn: &Tree, hot_lines: Option<f64>| {
            let links = |node: usize| places.get(drawn.nodes[node].path.as_str()).copied();
            let captioned = |event| {
                let picture = Picture { tree: drawn, event, width: Width::Half, has_legend: false };
                let hot_lines = hot_lines.filter(|_| !advice.starts.is_empty());
                let caption = caption(drawn.root().bit_size() / 8, hot_lines, picture.sampled_lines());
                (
                    event,
                    Captioned { caption, drawings: drawings(picture, &[Width::Half, Width::Phone], &links) },
                )
            };
            Side { title, pictures: pictured_events(tree).map(captioned).collect() }
        };
        let split = advice.split.as_ref().filter(|split| split.is_advised);
        let after = match advice.declaration {
            Some(_) => side("Advised", &advised, Some(advice.mean_hot_lines_after)),
            None => side("Advised: the hot part", &advised, None),
        };

        let moves = advice
            .moves
            .iter()
            .map(|it| (it.member.clone(), format!("{} → {}: {}", it.from, it.to, it.reason)));
        let padding = advice
            .padding
            .iter()
            .map(|it| (String::new(), format!("{} of padding: {}", counted(it.bytes, "byte"), it.reason)));
        let leaving = split.map(|split| {
            (split.pointer.clone(), format!("points to the cold part: {}", split.cold.join(", ")))
        });
        let declarations = advice.declaration.iter().chain(split.map(|split| &split.declaration));
        let lines = declarations
            .filter(|_| may_quote)
            .flat_map(|text| text.lines().chain([""]))
            .map(|line| shown(line.replace('\t', "    ")));
        Self {
            verdict: shown(advice.verdict.to_string()),
            gain_percent: advice.gain_percent,
            hot_lines: text::hot_lines(advice).map(|text| text.replace("->", "→")),
            sides: [side("Now", tree, Some(advice.mean_hot_lines_before)), after],
            reasons: moves
                .chain(padding)
                .chain(leaving)
                .map(|(member, text)| (shown(member), shown(text)))
                .collect(),
            warnings: advice.warnings.iter().map(|it| shown(it.to_string())).collect(),
            declaration: lines.collect::<Vec<_>>().join("\n").trim_end().to_owned(),
        }
    }
}

/// The advice counts hot members, wherever objects start. A picture has every sample, and starts on a line.
fn caption(size: u64, hot_lines: Option<f64>, sampled_lines: usize) -> String {
    let size = counted(size, "byte");
    let Some(hot_lines) = hot_lines.map(text::lines) else { return size };
    let hot =
        format!("{size} · hot members on {hot_lines} cache line{}", if hot_lines == "1" { "" } else { "s" });
    if sampled_lines == 0 || hot_lines == sampled_lines.to_string() {
        return hot;
    }
    format!("{hot} on average. The object below starts on a line, and has samples on {sampled_lines}.")
}

/// The type's rows as they would be in another layout. Those of members that leave it are dropped.
fn moved_rows(tree: &Tree, from: &Layout, to: &Layout) -> Vec<Row> {
    fn key(member: &LayoutMember) -> (&str, Option<u64>) {
        (
            member.label(),
            member.nested.as_ref().filter(|_| member.name.is_none()).map(|nested| nested.identity),
        )
    }
    let places: HashMap<_, usize> = to.members.iter().map(key).zip(0..).collect();
    let moved = |row: &Row| {
        let mut row = row.clone();
        let Subject::Hit(hit) = &mut row.subject else { return None };
        let member = &mut hit.member;
        let old = match member.indexes.first() {
            Some(&index) => from.members.get(index as usize)?,
            None => from.members.iter().find(|old| old.end() > member.offset)?,
        };
        let place = *places.get(&key(old))?;
        member.offset = member.offset.saturating_sub(old.offset()).saturating_add(to.members[place].offset());
        member.indexes.iter_mut().take(1).for_each(|index| *index = place as u32);
        Some(row)
    };
    tree.rows_within(0).filter_map(moved).collect()
}
