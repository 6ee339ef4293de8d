//! Where a compiler puts members that are declared in some order.

use std::ops::Range;

use fieldprof_profile::CacheLine;
use fieldprof_source::Hold;

use crate::lines::HEAP_ALIGNMENT;

/// A direct member, as far as placing it goes.
#[derive(Clone, Debug)]
pub(super) struct Part {
    /// Where it is today.
    pub bits: Range<u64>,
    /// After any packing.
    pub alignment: u64,
    /// For a bitfield that may not cross a boundary of its type, that type's size in bits.
    pub cell: Option<u64>,
    pub is_bitfield: bool,
    /// Bits that no member explains, and that it keeps between itself and the part before.
    pub gap: Option<u64>,
}

impl Part {
    pub fn bit_size(&self) -> u64 {
        self.bits.end - self.bits.start
    }

    /// Its first bit, if `cursor` is the first free one.
    pub fn place(&self, cursor: u64) -> u64 {
        match (self.is_bitfield, self.cell) {
            _ if let Some(gap) = self.gap => cursor + gap,
            (false, _) => cursor.next_multiple_of(8 * self.alignment),
            (true, Some(cell)) if cursor % (8 * self.alignment) + self.bit_size() > cell => {
                cursor.next_multiple_of(8 * self.alignment)
            }
            (true, _) => cursor,
        }
    }
}

/// The members that move as one: a run of bitfields, some that the source ties together, or any other member.
pub(super) type Unit = Range<usize>;

/// A type as a reordering sees it.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    /// In today's order.
    pub parts: Vec<Part>,
    /// This many parts at the front stay where they are.
    pub head: usize,
    /// The first bit that the parts after the head can have.
    pub floor: u64,
    /// What can move, in today's order. The parts after the last unit stay last.
    pub units: Vec<Unit>,
    pub line: CacheLine,
    pub size: u64,
    pub alignment: u64,
    /// What the program relies on.
    pub holds: Vec<Hold>,
    /// The units as the source declares them, which in Rust is not their order in memory.
    pub declared: Vec<usize>,
}

/// An order for the parts, and where it puts them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Plan {
    /// The parts in their new order.
    pub order: Vec<usize>,
    /// The first bit of each part, by its place in today's order.
    pub offsets: Vec<u64>,
    /// Bytes of padding to declare before a part; before `None` is at the end.
    pub padding: Vec<(Option<usize>, u64)>,
    pub size: u64,
    pub alignment: u64,
}

impl Plan {
    pub fn bytes(&self, shape: &Shape, part: usize) -> Range<u64> {
        let start = self.offsets[part];
        start / 8..(start + shape.parts[part].bit_size()).div_ceil(8)
    }
}

impl Shape {
    /// The parts in `free` can move, as far as the holds let them.
    pub fn new(
        mut parts: Vec<Part>,
        free: Range<usize>,
        size: u64,
        alignment: u64,
        line: CacheLine,
        holds: Vec<Hold>,
    ) -> Self {
        let is_run = |index: usize| index > 0 && parts[index].is_bitfield && parts[index - 1].is_bitfield;
        let mut follows: Vec<bool> = (0..parts.len()).map(is_run).chain([false]).collect();
        let (mut head, mut tail) = (free.start, free.end);
        for hold in &holds {
            match hold {
                Hold::Everything => head = parts.len(),
                Hold::First(count) => head = head.max(*count).min(parts.len()),
                Hold::Together(run) | Hold::Spaced(run) => (run.start + 1..run.end).for_each(|index| {
                    follows[index] = true;
                    let gap = parts[index].bits.start.saturating_sub(parts[index - 1].bits.end);
                    parts[index].gap = parts[index].gap.or(matches!(hold, Hold::Spaced(_)).then_some(gap));
                }),
                _ => {}
            }
        }
        head += follows[head..].iter().take_while(|&&it| it).count();
        tail = head.max(tail - follows[..=tail].iter().rev().take_while(|&&it| it).count());
        let mut units: Vec<Unit> = Vec::new();
        for (index, &is_joined) in (head..tail).zip(&follows[head..]) {
            match units.last_mut().filter(|_| is_joined) {
                Some(run) => run.end += 1,
                None => units.push(index..index + 1),
            }
        }
        let floor = parts[..head].iter().map(|part| part.bits.end).max().unwrap_or(0);
        Self { parts, head, floor, declared: (0..units.len()).collect(), units, line, size, alignment, holds }
    }

    /// Whether a plan changes something that the program relies on.
    pub fn breaks(&self, plan: &Plan, hold: &Hold) -> bool {
        let shift = |part: usize| plan.offsets[part].wrapping_sub(self.parts[part].bits.start);
        let place = |part: usize| plan.order.iter().position(|&it| it == part);
        match hold {
            Hold::Everything => *plan != self.today(),
            Hold::Size => plan.size != self.size,
            Hold::Alignment => plan.alignment > self.alignment.max(HEAP_ALIGNMENT),
            Hold::First(count) => {
                (0..self.parts.len().min(*count)).any(|part| shift(part) != 0 || plan.order[part] != part)
            }
            &Hold::Before(one, other) => place(one) > place(other),
            Hold::Together(run) => {
                (run.start + 1..run.end).any(|part| place(part) != place(part - 1).map(|it| it + 1))
            }
            // A compiler leaves the same gaps only at the same place within a word.
            Hold::Spaced(run) => {
                let has_bits = self.parts[run.clone()].iter().any(|part| part.is_bitfield);
                let word = if has_bits { self.alignment.min(8) } else { self.alignment };
                let word = self.parts[run.clone()].iter().map(|part| part.alignment).fold(word, u64::max);
                run.clone().any(|part| shift(part) != shift(run.start) || shift(part) % (8 * word) != 0)
            }
        }
    }

    pub fn breaches(&self, plan: &Plan) -> usize {
        self.holds.iter().filter(|hold| self.breaks(plan, hold)).count()
    }

    /// The parts that stay last.
    pub fn tail(&self) -> Range<usize> {
        self.units.last().map_or(self.head, |unit| unit.end)..self.parts.len()
    }

    pub fn unit_alignment(&self, unit: usize) -> u64 {
        self.parts[self.units[unit].clone()].iter().map(|part| part.alignment).max().unwrap_or(1)
    }

    pub fn unit_bytes(&self, unit: usize) -> u64 {
        self.parts[self.units[unit].clone()].iter().map(Part::bit_size).sum::<u64>().div_ceil(8)
    }

    pub fn today(&self) -> Plan {
        Plan {
            order: (0..self.parts.len()).collect(),
            offsets: self.parts.iter().map(|part| part.bits.start).collect(),
            padding: Vec::new(),
            size: self.size,
            alignment: self.alignment,
        }
    }

    /// The first offset that shares no line with the byte before `end`, wherever the object starts.
    pub fn clear_of(&self, end: u64) -> u64 {
        let step = self.alignment.min(self.line.bytes());
        end.next_multiple_of(step) + self.line.bytes() - step
    }
}

/// Lays members out one after another, as a compiler does.
pub(super) struct Placer<'s> {
    shape: &'s Shape,
    plan: Plan,
    cursor: u64,
}

impl<'s> Placer<'s> {
    pub fn new(shape: &'s Shape) -> Self {
        let mut plan = shape.today();
        plan.order.truncate(shape.head);
        Self { shape, plan, cursor: shape.floor }
    }

    /// Goes on after the last member of a plan.
    pub fn resume(shape: &'s Shape, plan: &Plan) -> Self {
        let end = plan.order.iter().map(|&part| plan.offsets[part] + shape.parts[part].bit_size()).max();
        Self { shape, plan: plan.clone(), cursor: end.unwrap_or(0) }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The first free byte.
    pub fn end(&self) -> u64 {
        self.cursor.div_ceil(8)
    }

    /// The first byte that has a free bit. Nothing can start earlier.
    pub fn first_open_byte(&self) -> u64 {
        self.cursor / 8
    }

    /// The bytes that some parts would take if they came next.
    pub fn try_out(&self, parts: &Unit) -> Range<u64> {
        let parts = &self.shape.parts[parts.clone()];
        let start = parts.first().map_or(self.cursor, |part| part.place(self.cursor));
        let end = parts.iter().fold(self.cursor, |cursor, part| part.place(cursor) + part.bit_size());
        start / 8..end.div_ceil(8)
    }

    /// Whether the parts would continue a run of bitfields. Two runs are separate memory locations,
    /// which threads may write at once; one run is not.
    pub fn would_join_runs(&self, parts: &Unit) -> bool {
        let is_bitfield = |part: usize| self.shape.parts[part].is_bitfield;
        self.plan.order.last().is_some_and(|&last| last + 1 != parts.start && is_bitfield(last))
            && is_bitfield(parts.start)
    }

    pub fn push(&mut self, parts: &Unit) {
        for index in parts.clone() {
            let part = &self.shape.parts[index];
            self.plan.offsets[index] = part.place(self.cursor);
            self.cursor = self.plan.offsets[index] + part.bit_size();
            self.plan.order.push(index);
        }
    }

    /// Declares padding up to an offset.
    pub fn pad_to(&mut self, offset: u64, before: Option<usize>) {
        if offset > self.end() {
            self.plan.padding.push((before, offset - self.end()));
            self.cursor = 8 * offset;
        }
    }

    /// Adds the parts that stay last, and padding if the type would be smaller than `least_size`.
    pub fn finish(mut self, least_size: u64) -> Plan {
        let tail = self.shape.tail();
        if tail.is_empty() && self.end().next_multiple_of(self.shape.alignment) < least_size {
            self.pad_to(least_size, None);
        }
        self.push(&tail);
        self.plan.size = self.end().next_multiple_of(self.shape.alignment);
        self.plan
    }
}
