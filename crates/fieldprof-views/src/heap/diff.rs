//! How two heaps differ, by the names of types.

use std::collections::BTreeMap;

use fieldprof_profile::{Amounts, Heap};
use serde::Serialize;

use super::data::Figures;
use crate::locality::bytes;
use crate::output::csv::cells;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::Style;
use crate::output::text::thousands;

const MOST_TYPES: usize = 8;
/// A smaller change, as a share of the larger heap, does not earn a line.
const NOTEWORTHY: f64 = 0.002;

#[derive(Serialize)]
pub struct HeapDiff<'a> {
    #[serde(flatten)]
    total: Change,
    /// The largest change first.
    types: Vec<TypeChange<'a>>,
}

#[derive(Serialize)]
struct TypeChange<'a> {
    #[serde(rename = "type")]
    name: Option<&'a str>,
    #[serde(flatten)]
    change: Change,
}

#[derive(Serialize)]
struct Change {
    before: Figures,
    after: Figures,
    change_bytes: i64,
    /// Whether the error of the estimates can explain it.
    within_noise: bool,
}

impl<'a> HeapDiff<'a> {
    pub fn new(heaps: [&'a Heap; 2]) -> Self {
        let totals = heaps.map(Heap::total);
        let change = |[before, after]: [Amounts; 2]| Change {
            before: Figures::new(&before, totals[0].bytes),
            after: Figures::new(&after, totals[1].bytes),
            change_bytes: (after.bytes - before.bytes).round() as i64,
            within_noise: (after.bytes - before.bytes).abs() < before.error().hypot(after.error()),
        };
        let mut types: BTreeMap<Option<&str>, [Amounts; 2]> = BTreeMap::new();
        for (side, heap) in heaps.into_iter().enumerate() {
            heap.stocks.iter().for_each(|it| {
                types.entry(heap.type_of(it).map(|ty| &*ty.name)).or_default()[side] += it.amounts
            });
        }
        let mut types =
            Vec::from_iter(types.into_iter().map(|(name, both)| TypeChange { name, change: change(both) }));
        types.sort_by_key(|it| std::cmp::Reverse(it.change.change_bytes.unsigned_abs()));
        Self { total: change(totals), types }
    }

    /// Objects stand for samples, and bytes for the period.
    pub fn csv_rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.types.iter().map(|TypeChange { name, change: Change { before, after, within_noise, .. } }| {
            let amounts = cells![before.objects, after.objects, before.live_bytes, after.live_bytes];
            [cells!["heap", name, ""], amounts, cells![before.percent, after.percent, within_noise]].concat()
        })
    }

    pub fn render(&self, shows_all: bool) -> String {
        let Change { before, after, .. } = &self.total;
        let [size, taken] = [0, 1].map(|with_rounding| {
            [before, after]
                .map(|it| bytes(it.live_bytes.saturating_add(with_rounding * it.rounding_bytes)))
                .join(" -> ")
        });
        let title = Style::Bold.paint(&format!("Heap at its peak: {size}"));
        let titles = ["before", "after", "change"].map(Column::number).into_iter();
        let mut table =
            Table::new(titles.chain([Column::text(""), Column::number("objects"), Column::text("type")]));
        let least = if shows_all {
            1.0
        } else {
            (NOTEWORTHY * before.live_bytes.max(after.live_bytes) as f64).max(1.0)
        };
        let changed =
            self.types.iter().take_while(|it| it.change.change_bytes.unsigned_abs() as f64 >= least);
        for TypeChange { name, change } in changed.take(if shows_all { usize::MAX } else { MOST_TYPES }) {
            let sign = if change.change_bytes < 0 { '-' } else { '+' };
            table.push([
                bytes(change.before.live_bytes).into(),
                bytes(change.after.live_bytes).into(),
                Cell::styled(
                    format!("{sign}{}", bytes(change.change_bytes.unsigned_abs())),
                    if change.within_noise { Style::Dim } else { Style::Bold },
                ),
                if change.within_noise { "~" } else { "" }.into(),
                format!("{} -> {}", thousands(change.before.objects), thousands(change.after.objects)).into(),
                name.unwrap_or("(no type)").into(),
            ]);
        }
        format!(
            "{title} ({taken} with the allocator's rounding)\n{}{}",
            if table.row_count() > 0 { "\n" } else { "" },
            table.render()
        )
    }
}
