//! The instructions whose samples count for a member.

use fieldprof_profile::{Counts, Group, Row};

use super::list::{Data, Hint, Item, Link, List, Order, Piece, SEARCH, Screen, Tone, line};
use crate::output::text::{counted, short_source};
use crate::report::figures::Notes;
use crate::sources::text_or_reason;
use crate::tree::share;

pub struct Uses<'a> {
    name: String,
    about: String,
    instructions: Vec<Vec<&'a Row>>,
}

impl<'a> Uses<'a> {
    pub fn new(name: String, about: String, mut rows: Vec<&'a Row>) -> Self {
        let place = |row: &&Row| (row.build, row.address);
        rows.sort_by_key(place);
        let instructions = rows.chunk_by(|a, b| place(a) == place(b)).map(<[_]>::to_vec).collect();
        Self { name, about, instructions }
    }

    fn rows(&self, instruction: usize, event: usize) -> Vec<&'a Row> {
        self.instructions[instruction].iter().copied().filter(|row| row.event == event).collect()
    }
}

/// Without its parameters, which would fill the line.
pub fn function_name(data: &Data, row: &Row) -> String {
    match (&row.function, data.profile.build_of(row)) {
        (Some(name), _) => fieldprof_types::shorten(fieldprof_profile::without_parameters(name)).into_owned(),
        (None, build) => format!("({})", build.map_or("unknown", |build| build.name())),
    }
}

impl<'a> Screen<'a> for Uses<'a> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn orders(&self) -> &'static [Order] {
        &[Order::Heat, Order::Loads, Order::Stores, Order::Latency, Order::Name, Order::Address]
    }

    fn list(&self, data: &Data<'a>, order: Order, search: &str) -> List {
        let (mut items, mut total) = (Vec::new(), Counts::default());
        for index in 0..self.instructions.len() {
            let Some(sum) = Group::all(self.rows(index, data.event), |_| Some(())).pop() else { continue };
            let row = sum.rows[0];
            let texts = vec![
                Piece(function_name(data, row), Tone::Plain),
                Piece(short_source(row.place().1), Tone::Accent),
                Piece(
                    row.instruction.as_deref().map_or_else(|| format!("{:#x}", row.address), str::to_owned),
                    Tone::Quiet,
                ),
            ];
            total.add(&sum.counts);
            items.push(Item { id: Some(index as u64), counts: sum.counts, texts, ..Item::default() });
        }
        let caption = format!(
            "{} with {} {}",
            counted(items.len() as u64, "instruction"),
            counted(total.samples, "sample"),
            self.about
        );
        items.retain(|item| item.matches(search));
        items.iter_mut().for_each(|item| item.share = share(&item.counts, &total));
        items.sort_by_cached_key(|item| order.key(&item.counts, 0, &item.texts[0].0));
        List {
            caption,
            share_title: "of these",
            text_titles: &["function", "source", "instruction"],
            items,
            ..List::default()
        }
    }

    fn open(&self, _: &Data<'a>, id: u64) -> Result<Link<'a>, &'static str> {
        let row = self.instructions[id as usize][0];
        row.function.as_ref().map(|_| Link::Code(row)).ok_or("No function is known at this address")
    }

    fn describe(&self, data: &Data<'a>, id: u64) -> Vec<Vec<Piece>> {
        let row = self.instructions[id as usize][0];
        let binary = data.profile.build_of(row).map_or("", |build| build.name());
        let rows = self.rows(id as usize, data.event);
        let notes =
            [crate::locality::facts(rows.iter().copied()), vec![Notes::of(data.profile, &rows).joined()]]
                .concat()
                .join("  ");
        let text = data.sources.borrow_mut().of_row(data.loaded, row).map(text_or_reason);
        let code = text.as_deref().or(row.function.as_deref()).unwrap_or_default();
        vec![line(code, Tone::Strong), line(format!("{binary} {:#x}  {notes}", row.address), Tone::Quiet)]
    }

    fn keys(&self) -> &'static [Hint<'static>] {
        &[("Enter", "annotate"), SEARCH, ("s", "sort")]
    }
}
