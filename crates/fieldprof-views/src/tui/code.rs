//! A function's source and disassembly, with its samples and the member of each access.

use fieldprof_profile::{Counts, Row};
use fieldprof_types::declaration::without_keyword;

use super::list::{Data, Fold, Hint, Item, Link, List, Order, Piece, SEARCH, Screen, Tone, line};
use super::uses::function_name;
use crate::annotate::Listing;
use crate::output::text::short_source;
use crate::sources::text_or_reason;
use crate::tree::share;

pub struct Code<'a> {
    name: String,
    caption: String,
    /// Why only the sampled instructions are known, if that is so.
    problem: Option<String>,
    instructions: Vec<Instruction<'a>>,
    shows_source: bool,
    start: u64,
}

#[derive(Default)]
struct Instruction<'a> {
    address: u64,
    text: String,
    /// `name.c:12`, and that line or why it is not quoted.
    source: String,
    /// The member that it touches, in brief and in full.
    member: String,
    access: String,
    rows: Vec<&'a Row>,
}

/// An instruction's id is odd, and the source line above it has the one before.
fn id_of(instruction: usize) -> u64 {
    instruction as u64 * 2 + 1
}

fn member_name(type_name: &str, field: &str) -> String {
    let type_name = fieldprof_types::shorten(without_keyword(type_name));
    if field.is_empty() { type_name.into_owned() } else { format!("{type_name}.{field}") }
}

impl<'a> Code<'a> {
    pub fn new(data: &Data<'a>, at: &Row) -> Self {
        let is_own = |row: &&Row| row.build == at.build && row.function_entry == at.function_entry;
        let mut rows: Vec<&Row> = data.profile.rows.iter().filter(is_own).collect();
        rows.sort_by_key(|row| row.address);
        let listing = at.build.map(|build| Listing::of(data.loaded, build, at.function_entry));
        let (mut instructions, problem) = match listing {
            Some(Ok(listing)) if !listing.lines.is_empty() => (Self::all(listing), None),
            Some(Err(why)) => (Self::sampled(data, &rows), Some(format!("{why:#}"))),
            _ => (Self::sampled(data, &rows), Some("its code is not at hand".to_owned())),
        };
        let place = |instructions: &[Instruction], address| {
            instructions.partition_point(|instruction| instruction.address <= address).saturating_sub(1)
        };
        for row in rows {
            let place = place(&instructions, row.address);
            instructions[place].rows.push(row);
        }
        let extent = if problem.is_some() { "Only the sampled instructions of " } else { "" };
        Self {
            name: function_name(data, at),
            caption: format!("{extent}{}", at.function.as_deref().unwrap_or_default()),
            start: id_of(place(&instructions, at.address)),
            problem,
            instructions,
            shows_source: true,
        }
    }

    fn all(listing: Listing) -> Vec<Instruction<'a>> {
        let instruction = |line: crate::annotate::Line| {
            let access = line.access.as_ref();
            let member = access
                .and_then(|access| Some(member_name(access.type_name.as_ref()?, access.field.as_ref()?)));
            let text = line.source_text.map(text_or_reason).unwrap_or_default();
            Instruction {
                address: line.address,
                source: line.source.map(|source| format!("{}  {text}", source.short())).unwrap_or_default(),
                member: member.unwrap_or_default(),
                access: access.map(ToString::to_string).unwrap_or_default(),
                text: line.instruction,
                rows: Vec::new(),
            }
        };
        listing.lines.into_iter().map(instruction).collect()
    }

    /// What a saved profile knows. `rows` are ordered by address.
    fn sampled(data: &Data, rows: &[&Row]) -> Vec<Instruction<'a>> {
        let instruction = |rows: &[&Row]| {
            let member =
                |row: &&Row| Some(member_name(&data.profile.type_of(row)?.name, &row.hit()?.member.field));
            Instruction {
                address: rows[0].address,
                text: rows[0].instruction.as_deref().unwrap_or_default().to_owned(),
                source: short_source(rows[0].source.as_ref()),
                member: rows.iter().find_map(member).unwrap_or_default(),
                ..Instruction::default()
            }
        };
        rows.chunk_by(|a, b| a.address == b.address).map(instruction).collect()
    }
}

impl<'a> Screen<'a> for Code<'a> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn orders(&self) -> &'static [Order] {
        &[Order::Address]
    }

    fn list(&self, data: &Data<'a>, _: Order, _: &str) -> List {
        let (mut items, mut total, mut source) = (Vec::new(), Counts::default(), "");
        for (index, instruction) in self.instructions.iter().enumerate() {
            if self.shows_source && !instruction.source.is_empty() && instruction.source != source {
                source = &instruction.source;
                items.push(Item {
                    id: Some(id_of(index) - 1),
                    texts: line(source, Tone::Quiet),
                    ..Item::default()
                });
            }
            let mut counts = Counts::default();
            instruction
                .rows
                .iter()
                .filter(|row| row.event == data.event)
                .for_each(|row| counts.add(&row.counts));
            total.add(&counts);
            let tone = if counts.samples > 0 { Tone::Strong } else { Tone::Plain };
            // A kernel's addresses differ only in their last digits.
            let code = format!("{:>6x}  {}", instruction.address & 0xff_ffff, instruction.text);
            let texts = vec![Piece(code, tone), Piece(instruction.member.clone(), Tone::Accent)];
            items.push(Item { id: Some(id_of(index)), counts, texts, ..Item::default() });
        }
        items.iter_mut().for_each(|item| item.share = share(&item.counts, &total));
        List {
            caption: self.caption.clone(),
            share_title: "of these",
            text_titles: &["code", "member"],
            needs_room: true,
            items,
            start: Some(self.start),
            ..List::default()
        }
    }

    fn open(&self, _: &Data<'a>, id: u64) -> Result<Link<'a>, &'static str> {
        let link = |row: &&'a Row| Some(Link::Members { ty: row.hit()?.ty, at: Some(row) });
        self.instructions[id as usize / 2]
            .rows
            .iter()
            .find_map(link)
            .ok_or("No sample here names a member; Esc goes back")
    }

    fn describe(&self, data: &Data<'a>, id: u64) -> Vec<Vec<Piece>> {
        if let Some(problem) = &self.problem {
            return vec![line(problem, Tone::Plain)];
        }
        let instruction = &self.instructions[id as usize / 2];
        let reason = instruction.rows.iter().find_map(|row| data.profile.reason_of(row));
        let about = match reason.filter(|_| instruction.access.is_empty()) {
            Some(reason) => format!("({})", reason.label),
            None => instruction.access.clone(),
        };
        vec![
            line(format!("{:#x}  {}", instruction.address, instruction.text), Tone::Strong),
            line(about, Tone::Accent),
        ]
    }

    fn keys(&self) -> &'static [Hint<'static>] {
        &[("Enter", "layout"), ("Tab", "next hot"), ("Space", "source"), SEARCH]
    }

    fn fold(&mut self, id: u64, how: Fold) -> Option<u64> {
        self.shows_source ^= how == Fold::Toggle;
        (how == Fold::Toggle).then_some(id | 1)
    }

    fn is_text(&self) -> bool {
        true
    }
}
