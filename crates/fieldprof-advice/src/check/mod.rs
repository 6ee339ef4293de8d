//! Rules that a layout must keep.

mod file;

use std::ops::Range;

use fieldprof_types::{Layout, LayoutMember, TypePattern, did_you_mean};
use serde::Serialize;

pub use file::{CheckFile, FileError};

use crate::advise::member_name;
use crate::lines::{Starts, lines_of, overlap};
use crate::members::{inherited, visible};
use crate::text::list;

/// The rules for one type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeRules {
    /// As `layout` takes it.
    pub name: String,
    /// Bytes.
    pub max_size: Option<u64>,
    /// Bytes.
    pub min_align: Option<u64>,
    /// Whether no whole byte between two members may be unused.
    pub no_holes: bool,
    /// How far into a cache line objects may start; none means 0.
    pub starts: Vec<u64>,
    /// Sets of members that lie wholly on one line.
    pub same_line: Vec<Vec<String>>,
    /// Sets of members of which no two touch the same line.
    pub different_lines: Vec<Vec<String>>,
}

/// A rule that does not hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Breach {
    /// Its key in the check file.
    pub rule: String,
    /// What is so instead.
    pub message: String,
}

/// A rule names a member that the type does not have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{type_name} has no member `{path}`; {hint}")]
pub struct UnknownMember {
    type_name: String,
    path: String,
    hint: String,
}

impl UnknownMember {
    /// The name as the rule has it.
    pub fn path(&self) -> &str {
        &self.path
    }
}

impl TypeRules {
    /// The number of rules.
    pub fn count(&self) -> usize {
        let single = [self.max_size.is_some(), self.min_align.is_some(), self.no_holes];
        single.into_iter().filter(|&is_set| is_set).count()
            + self.same_line.len()
            + self.different_lines.len()
    }

    /// The rules that a layout breaks.
    pub fn check(&self, layout: &Layout) -> Result<Vec<Breach>, UnknownMember> {
        let mut breaches = Vec::new();
        let mut breach = |rule: &str, message: Option<String>| {
            breaches.extend(message.map(|message| Breach { rule: rule.to_owned(), message }));
        };
        let (size, alignment) = (layout.size, layout.alignment);
        let most = self.max_size.filter(|&most| size > most);
        let unbounded = self.max_size.filter(|_| layout.has_run_time_size);
        let too_large = most.map(|most| format!("its size is {size} bytes, over the limit of {most}"));
        breach("max_size", unbounded.map(|_| "its size is known only at run time".to_owned()).or(too_large));
        let least = self.min_align.filter(|&least| alignment < least);
        breach("min_align", least.map(|least| format!("it is aligned to {alignment} bytes, not to {least}")));
        breach("no_holes", self.no_holes.then(|| holes(layout)).flatten());
        for set in &self.same_line {
            breach("same_line", scattered(&places(layout, set)?, &self.starts()));
        }
        for set in &self.different_lines {
            breach("different_lines", neighbours(&places(layout, set)?, &self.starts()));
        }
        Ok(breaches)
    }

    /// Whether the rules name members, and a layout has none of them.
    pub fn is_unrelated_to(&self, layout: &Layout) -> bool {
        let mut paths = self.same_line.iter().chain(&self.different_lines).flatten().peekable();
        paths.peek().is_some()
            && paths.map(|path| path.split(['.', '[']).next().unwrap_or(path)).all(|name| {
                bytes_of(layout, name).is_err() && layout.run_time_members.iter().all(|m| m.label() != name)
            })
    }

    /// The `different_lines` rules that hold only because objects are taken to start on a line,
    /// which the type's alignment does not ensure.
    pub fn doubts(&self, layout: &Layout) -> Vec<String> {
        let allowed: Vec<_> = Starts::aligned(layout.alignment).offsets().collect();
        let sets = self.different_lines.iter().filter(|_| self.starts.is_empty());
        let sets = sets
            .filter_map(|set| places(layout, set).ok())
            .filter(|places| neighbours(places, &[0]).is_none());
        sets.filter_map(|places| neighbours(&places, &allowed)).collect()
    }

    /// Drops the sets that a layout breaks, and those that others imply.
    pub(crate) fn keep_what_holds(&mut self, layout: &Layout) {
        let starts = self.starts();
        self.same_line
            .retain(|set| places(layout, set).is_ok_and(|places| scattered(&places, &starts).is_none()));
        self.different_lines
            .retain(|set| places(layout, set).is_ok_and(|places| neighbours(&places, &starts).is_none()));
        let mut sets = std::mem::take(&mut self.same_line);
        sets.sort_by_key(|set| std::cmp::Reverse(set.len()));
        for set in sets {
            if !self.same_line.iter().any(|kept| set.iter().all(|name| kept.contains(name))) {
                self.same_line.push(set);
            }
        }
    }

    fn starts(&self) -> Vec<u64> {
        if self.starts.is_empty() { vec![0] } else { self.starts.clone() }
    }
}

type Place<'r> = (&'r str, Range<u64>);

fn holes(layout: &Layout) -> Option<String> {
    let gaps = layout.gaps().into_iter().filter(|gap| !gap.is_padding && gap.bytes > 0);
    let holes: Vec<_> = gaps
        .map(|gap| format!("{} before {}", gap.bytes, member_name(&layout.members[gap.before])))
        .collect();
    (!holes.is_empty()).then(|| format!("it has unused bytes: {}", list(holes)))
}

fn when(start: u64) -> String {
    if start == 0 { String::new() } else { format!(" when an object starts {start} bytes into a line") }
}

fn scattered(places: &[Place], starts: &[u64]) -> Option<String> {
    let span = places
        .iter()
        // A flexible array has no size, but its first byte lies somewhere.
        .map(|(_, bytes)| bytes.start..bytes.end.max(bytes.start + 1))
        .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
    let &start = starts.iter().find(|&&start| lines_of(&span, start).count() > 1)?;
    let describe = |(name, bytes): &Place| match lines_of(bytes, start) {
        lines if lines.end - lines.start == 1 => format!("{name} is on line {}", lines.start),
        lines => format!("{name} is on lines {} to {}", lines.start, lines.end - 1),
    };
    Some(format!("{}{}", places.iter().map(describe).collect::<Vec<_>>().join(", "), when(start)))
}

fn neighbours(places: &[Place], starts: &[u64]) -> Option<String> {
    starts.iter().find_map(|&start| {
        let mut lines: Vec<_> = places.iter().map(|(name, bytes)| (lines_of(bytes, start), name)).collect();
        lines.sort_by_key(|(lines, _)| lines.start);
        let pair = lines.windows(2).find(|pair| overlap(&pair[0].0, &pair[1].0))?;
        Some(format!("{} and {} are both on line {}{}", pair[0].1, pair[1].1, pair[1].0.start, when(start)))
    })
}

fn places<'r>(layout: &Layout, names: &'r [String]) -> Result<Vec<Place<'r>>, UnknownMember> {
    let place = |path: &'r String| {
        let unknown = |hint| UnknownMember { type_name: layout.name.to_string(), path: path.clone(), hint };
        Ok((path.as_str(), bytes_of(layout, path).map_err(unknown)?))
    };
    names.iter().map(place).collect()
}

/// The bytes of `a`, `a.b`, `Base::a`, `slots[3].key` or `grid[1][2]`; or else a hint.
fn bytes_of(layout: &Layout, path: &str) -> Result<Range<u64>, String> {
    let (mut layout, mut bits) = (Some(layout), 0..0u64);
    for step in path.trim().split('.') {
        let (name, indexes) = step.split_at(step.find('[').unwrap_or(step.len()));
        let (members, name) = match name.rsplit_once("::") {
            Some((class, name)) => {
                (layout.and_then(|layout| inherited(layout, &TypePattern::new(class), bits.start)), name)
            }
            None => (layout.map(|layout| visible(layout, bits.start)), name),
        };
        let members = members.unwrap_or_default();
        if layout.is_some_and(|layout| layout.run_time_members.iter().any(|member| member.label() == name)) {
            return Err(format!("the offset of `{name}` is known only at run time, so no rule can name it"));
        }
        let Some(found) = members.iter().find(|member| member.name == name) else {
            let near = TypePattern::new(name).nearest(members.iter().map(|member| member.name));
            return Err(did_you_mean(&near, "`fieldprof layout` lists its members"));
        };
        layout = found.member.nested.as_deref();
        bits = found.bit_offset..found.bit_offset.saturating_add(found.member.bit_size);
        if !indexes.is_empty() {
            bits = indexed(found.member, bits, indexes)?;
        }
    }
    Ok(bits.start / 8..bits.end.div_ceil(8))
}

/// The part of a member's bits that indexes such as `[1][2]` choose. `[]` chooses all.
fn indexed(member: &LayoutMember, mut bits: Range<u64>, indexes: &str) -> Result<Range<u64>, String> {
    let name = member.label();
    let array = member.array.ok_or_else(|| format!("`{name}` is no array"))?;
    let mut counts = if member.dimensions.is_empty() { &[array.count] } else { &member.dimensions[..] };
    let mut indexes: Vec<_> = indexes.split('[').skip(1).collect();
    if member.is_column_major {
        if indexes.len() < counts.len() && indexes.iter().any(|&index| index != "]") {
            return Err(format!("give an index for each dimension of `{name}`"));
        }
        indexes.reverse();
    }
    for (dimension, index) in indexes.into_iter().enumerate() {
        let (&count, inner) = counts.split_first().ok_or_else(|| format!("`{name}` has fewer dimensions"))?;
        counts = inner;
        if index != "]" {
            let first = i128::from(member.first_indexes.get(dimension).copied().unwrap_or(0));
            let number = index.strip_suffix(']').and_then(|number| number.parse::<i128>().ok());
            let number = number.and_then(|number| u64::try_from(number.checked_sub(first)?).ok());
            let number = number.filter(|&number| number < count || count == 0);
            let number = number.ok_or_else(|| match (first, count) {
                (_, 0) => "give a number as the index".to_owned(),
                (0, _) => format!("give an index below {count}"),
                _ => format!("give an index from {first} to {}", first + i128::from(count) - 1),
            })?;
            let stride = inner.iter().copied().fold(array.stride.saturating_mul(8), u64::saturating_mul);
            let start = bits.start.saturating_add(number.saturating_mul(stride));
            bits = start..start.saturating_add(stride);
        }
    }
    Ok(bits)
}
