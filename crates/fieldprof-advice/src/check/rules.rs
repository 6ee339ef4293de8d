//! Rules that a layout must keep.

use std::ops::Range;

use fieldprof_profile::CacheLine;
use fieldprof_types::{Layout, LayoutMember, Step, Steps, TypePattern, did_you_mean};
use serde::Serialize;

use crate::lines::{Starts, overlap};
use crate::members::{inherited, member_name, visible};
use crate::words::Fault;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeRules {
    /// As `layout` takes it.
    pub name: String,
    pub max_size: Option<u64>,
    pub min_align: Option<u64>,
    /// Whether no whole byte between two members may be unused.
    pub no_holes: bool,
    /// How far into a cache line objects may start; none means 0.
    pub starts: Vec<u64>,
    /// Sets of members that lie wholly on one line.
    pub same_line: Vec<Vec<String>>,
    /// Sets of members of which no two touch the same line.
    pub different_lines: Vec<Vec<String>>,
    pub cache_line: CacheLine,
}

/// A rule that does not hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Breach {
    /// Its key in the check file.
    pub rule: String,
    pub message: Fault,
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
    pub fn path(&self) -> &str {
        &self.path
    }
}

impl TypeRules {
    pub fn count(&self) -> usize {
        let single = [self.max_size.is_some(), self.min_align.is_some(), self.no_holes];
        single.into_iter().filter(|&is_set| is_set).count()
            + self.same_line.len()
            + self.different_lines.len()
    }

    pub fn check(&self, layout: &Layout) -> Result<Vec<Breach>, UnknownMember> {
        let mut breaches = Vec::new();
        let mut breach = |rule: &str, message: Option<Fault>| {
            breaches.extend(message.map(|message| Breach { rule: rule.to_owned(), message }));
        };
        let (size, alignment) = (layout.size, layout.alignment);
        let most = self.max_size.filter(|&most| size > most);
        let unbounded = self.max_size.filter(|_| layout.has_run_time_size);
        let too_large = most.map(|most| Fault::TooLarge { size, most });
        breach("max_size", unbounded.map(|_| Fault::RunTimeSize).or(too_large));
        let least = self.min_align.filter(|&least| alignment < least);
        breach("min_align", least.map(|least| Fault::Underaligned { alignment, least }));
        breach("no_holes", self.no_holes.then(|| holes(layout)).flatten());
        for set in &self.same_line {
            breach("same_line", scattered(&places(layout, set)?, &self.starts(), self.cache_line));
        }
        for set in &self.different_lines {
            breach("different_lines", neighbours(&places(layout, set)?, &self.starts(), self.cache_line));
        }
        Ok(breaches)
    }

    /// Whether the rules name members, and a layout has none of them.
    pub fn is_unrelated_to(&self, layout: &Layout) -> bool {
        let mut paths = self.same_line.iter().chain(&self.different_lines).flatten().peekable();
        paths.peek().is_some()
            && paths.map(|path| Steps::parse(path)).all(|path| {
                let named = path.iter().position(|step| step.name().is_some()).map_or(0, |at| at + 1);
                let is_first = |member: &LayoutMember| path.names().next() == Some(member.label());
                bytes_of(layout, &Steps(path[..named].to_vec())).is_err()
                    && !layout.run_time_members.iter().any(is_first)
            })
    }

    /// The `different_lines` rules that hold only because objects are taken to start on a line,
    /// which the type's alignment does not ensure.
    pub fn doubts(&self, layout: &Layout) -> Vec<Fault> {
        let allowed: Vec<_> = Starts::aligned(layout.alignment, self.cache_line).offsets().collect();
        let sets = self.different_lines.iter().filter(|_| self.starts.is_empty());
        let sets = sets
            .filter_map(|set| places(layout, set).ok())
            .filter(|places| neighbours(places, &[0], self.cache_line).is_none());
        sets.filter_map(|places| neighbours(&places, &allowed, self.cache_line)).collect()
    }

    /// Drops the sets that a layout breaks, and those that others imply.
    pub(crate) fn keep_what_holds(&mut self, layout: &Layout) {
        let starts = self.starts();
        self.same_line.retain(|set| {
            places(layout, set).is_ok_and(|places| scattered(&places, &starts, self.cache_line).is_none())
        });
        self.different_lines.retain(|set| {
            places(layout, set).is_ok_and(|places| neighbours(&places, &starts, self.cache_line).is_none())
        });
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

type Placed<'r> = (&'r str, Range<u64>);

fn holes(layout: &Layout) -> Option<Fault> {
    let gaps = layout.gaps().into_iter().filter(|gap| !gap.is_padding && gap.bytes > 0);
    let holes: Vec<_> = gaps.map(|gap| (gap.bytes, member_name(&layout.members[gap.before]))).collect();
    (!holes.is_empty()).then_some(Fault::Holes(holes))
}

fn lines(places: &[Placed], start: u64, line: CacheLine) -> Vec<(String, Range<u64>)> {
    places.iter().map(|(name, bytes)| (name.to_string(), line.spanned_by(bytes, start))).collect()
}

fn scattered(places: &[Placed], starts: &[u64], line: CacheLine) -> Option<Fault> {
    starts.iter().find_map(|&start| {
        let lines = lines(places, start, line);
        let first = lines.first()?.1.start;
        lines.iter().any(|(_, own)| *own != (first..first + 1)).then_some(Fault::Scattered { lines, start })
    })
}

fn neighbours(places: &[Placed], starts: &[u64], line: CacheLine) -> Option<Fault> {
    starts.iter().find_map(|&start| {
        let mut lines = lines(places, start, line);
        lines.sort_by_key(|(_, lines)| lines.start);
        let [a, b] = lines.array_windows().find(|[a, b]| overlap(&a.1, &b.1))?.clone();
        Some(Fault::Neighbours { members: [a.0, b.0], line: b.1.start, start })
    })
}

fn places<'r>(layout: &Layout, names: &'r [String]) -> Result<Vec<Placed<'r>>, UnknownMember> {
    let place = |path: &'r String| {
        let unknown = |hint| UnknownMember { type_name: layout.name.to_string(), path: path.clone(), hint };
        Ok((path.as_str(), bytes_of(layout, &Steps::parse(path)).map_err(unknown)?))
    };
    names.iter().map(place).collect()
}

/// The bytes of `a`, `a.b`, `Base::a`, `slots[3].key` or `grid[1][2]`; or else a hint.
fn bytes_of(layout: &Layout, path: &Steps) -> Result<Range<u64>, String> {
    const HINT: &str = "`fieldprof layout` lists its members";
    let (mut layout, mut bits) = (Some(layout), 0..0u64);
    for part in path.parts().chain(path.is_empty().then_some(&[][..])) {
        let (members, name, indexes) = match part {
            [Step::Base(class), Step::Member(member), indexes @ ..] => (
                layout.and_then(|it| inherited(it, &TypePattern::new(class), bits.start)),
                &*member.name,
                indexes,
            ),
            [Step::Member(member), indexes @ ..] => {
                (layout.map(|it| visible(it, bits.start)), &*member.name, indexes)
            }
            _ => return Err(HINT.to_owned()),
        };
        let members = members.unwrap_or_default();
        if layout.is_some_and(|layout| layout.run_time_members.iter().any(|member| member.label() == name)) {
            return Err(format!("the offset of `{name}` is known only at run time, so no rule can name it"));
        }
        let Some(found) = members.iter().find(|member| member.name == name) else {
            let near = TypePattern::new(name).nearest(members.iter().map(|member| member.name));
            return Err(did_you_mean(&near, HINT));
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
fn indexed(member: &LayoutMember, mut bits: Range<u64>, indexes: &[Step]) -> Result<Range<u64>, String> {
    let name = member.label();
    let array = member.array.ok_or_else(|| format!("`{name}` is no array"))?;
    let mut counts = if member.dimensions.is_empty() { &[array.count] } else { &member.dimensions[..] };
    let mut indexes: Vec<_> =
        indexes.iter().map(|step| if let Step::Element(index) = step { *index } else { None }).collect();
    if member.is_column_major {
        if indexes.len() < counts.len() && indexes.iter().any(Option::is_some) {
            return Err(format!("give an index for each dimension of `{name}`"));
        }
        indexes.reverse();
    }
    for (dimension, index) in indexes.into_iter().enumerate() {
        let (&count, inner) = counts.split_first().ok_or_else(|| format!("`{name}` has fewer dimensions"))?;
        counts = inner;
        if let Some(index) = index {
            let first = i128::from(member.first_indexes.get(dimension).copied().unwrap_or(0));
            let number = u64::try_from(i128::from(index) - first).ok();
            let number = number.filter(|&number| number < count || count == 0);
            let number = number.ok_or_else(|| match (first, count) {
                (_, 0) => format!("give an index from {first} on"),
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
