//! The bytes of a type that do nothing: holes, and members that hot code never touches.

use std::collections::BTreeMap;
use std::ops::Range;

use fieldprof_flow::{Analysis, Target, is_raw_storage};
use fieldprof_program::Program;
use fieldprof_types::{DebugInfo, Kind, Layout, LayoutMember, Role, TypeGraph, TypeId};
use hashbrown::{HashMap, HashSet};

use crate::owner::{is_library, levels};
use crate::{Cold, Profile};

/// A loop or function is hot for a type if it has this share of the type's samples.
const HOT_SHARE: f64 = 0.1;
/// A type with fewer samples goes by the hottest code that has this share of all typed samples.
const LEAST_SAMPLES: u64 = 20;
const MOST_SHARE: f64 = 0.8;

fn count(member: &LayoutMember) -> u64 {
    member.array.map_or(1, |array| array.count)
}

/// A byte of a union that some arm uses is no hole.
pub(super) fn hole_bytes(layout: &Layout) -> u64 {
    let own = layout.gaps().iter().map(|gap| gap.bytes).sum();
    let within = |member: &LayoutMember| {
        let nested = member.nested.as_deref().filter(|_| member.bit_size > 0 && !layout.overlaps())?;
        // A base class may have lent its padding to later members.
        let lent = if member.array.is_none() { nested.size.saturating_sub(member.bit_size / 8) } else { 0 };
        Some(hole_bytes(nested).saturating_sub(lent).saturating_mul(count(member)))
    };
    layout.members.iter().filter_map(within).fold(own, u64::saturating_add).min(layout.size)
}

/// The program's own struct that a library's type holds as its largest part, and whether it lies in raw storage.
pub(super) fn payload(debug: &DebugInfo, holder: TypeId) -> Option<(TypeId, bool)> {
    const MOST_DEPTH: usize = 12;
    let (mut ty, mut is_hidden) = (holder, false);
    for _ in 0..MOST_DEPTH {
        let described = debug.get(ty);
        let Kind::Aggregate(aggregate) = &described.kind else { return None };
        if !is_library(debug, ty) {
            return (ty != holder).then_some((ty, is_hidden));
        } else if described.name.as_deref().is_some_and(is_raw_storage) {
            (ty, is_hidden) = (debug.resolve(debug.template_argument(ty, 0)?), true);
        } else {
            // A node's links come first, and may be larger than what follows them.
            let own = aggregate.members.iter().filter(|it| {
                it.role != Role::Base || aggregate.members.iter().all(|it| it.role == Role::Base)
            });
            ty = debug.resolve(own.max_by_key(|member| member.bit_size)?.ty);
        }
    }
    None
}

/// By a type's identity, the bytes of it that hot code reads or writes.
pub(super) struct Touched(HashMap<u64, HashSet<Range<u64>>>);

impl Touched {
    /// `None` if there are too few samples to say what is hot.
    pub fn find<'p>(profile: &Profile, programs: impl Fn(usize) -> Option<&'p Program>) -> Option<Self> {
        let mut regions: BTreeMap<(usize, u64, Option<u32>), HashMap<u64, u64>> = BTreeMap::new();
        let mut by_type: HashMap<u64, u64> = HashMap::new();
        let analysis = |build, entry| programs(build)?.analyse(entry).ok();
        for (row, ty) in profile.rows.iter().filter_map(|row| Some((row, profile.type_of(row)?.identity))) {
            let Some((build, code)) = row.build.and_then(|it| Some((it, analysis(it, row.function_entry)?)))
            else {
                continue;
            };
            let header = code
                .blocks
                .iter()
                .find(|block| block.range.contains(&row.address))
                .and_then(|it| it.loop_header);
            *regions.entry((build, row.function_entry, header)).or_default().entry(ty).or_default() +=
                row.counts.samples;
            *by_type.entry(ty).or_default() += row.counts.samples;
        }
        let all = Some(by_type.values().sum::<u64>()).filter(|&all| all >= LEAST_SAMPLES)?;
        let mut regions = Vec::from_iter(regions);
        regions.sort_by_cached_key(|region| std::cmp::Reverse(region.1.values().sum::<u64>()));
        let (mut touched, mut covered, mut covered_by_type) =
            (Self(HashMap::new()), 0, HashMap::<u64, u64>::new());
        for ((build, entry, header), own) in regions {
            let of = |counts: &HashMap<u64, u64>, ty| counts.get(&ty).copied().unwrap_or(0) as f64;
            let is_hot_for = |ty| match of(&by_type, ty) {
                whole if whole < LEAST_SAMPLES as f64 => (covered as f64) < MOST_SHARE * all as f64,
                whole => {
                    of(&own, ty) >= HOT_SHARE * whole
                        || (own.contains_key(&ty) && of(&covered_by_type, ty) < MOST_SHARE * whole)
                }
            };
            touched.add_region(
                programs(build)?.debug()?,
                analysis(build, entry)?.as_ref(),
                header,
                is_hot_for,
            );
            covered += own.values().sum::<u64>();
            own.into_iter().for_each(|(ty, samples)| *covered_by_type.entry(ty).or_default() += samples);
        }
        Some(touched)
    }

    fn add_region(
        &mut self,
        debug: &DebugInfo,
        analysis: &Analysis,
        header: Option<u32>,
        is_hot_for: impl Fn(u64) -> bool,
    ) {
        let calls = analysis.routine_calls.iter().map(|call| &call.access);
        let accesses = analysis.accesses.iter().chain(calls);
        for access in accesses.filter(|it| analysis.blocks[it.block as usize].loop_header == header) {
            let targets = access.target.as_ref().ok().into_iter().chain(access.source.as_deref());
            for target in targets.filter(|it| is_hot_for(debug.identity(it.ty))) {
                self.add(debug, target, access.width.max(1).into());
            }
        }
    }

    /// For the outermost type, and for each one within it.
    fn add(&mut self, debug: &DebugInfo, target: &Target, width: u64) {
        let mut offset = target.member.offset;
        for level in levels(debug, target.ty, &target.member.indexes) {
            offset %= if offset > 0 && level.member.bit_size > 0 {
                debug.get(level.container).size.max(1)
            } else {
                u64::MAX
            };
            self.0
                .entry(debug.identity(level.container))
                .or_default()
                .insert(offset..offset.saturating_add(width));
            offset = offset.saturating_sub(level.member.offset());
        }
    }

    pub fn cold(&self, layout: &Layout) -> Cold {
        let mut cold = Cold::default();
        self.add_cold(layout, &[], "", &mut cold);
        cold
    }

    fn is_used_within(&self, layout: &Layout) -> bool {
        self.0.contains_key(&layout.identity)
            || layout.members.iter().filter_map(|it| it.nested.as_deref()).any(|it| self.is_used_within(it))
    }

    fn add_cold(&self, layout: &Layout, from_outside: &[Range<u64>], path: &str, cold: &mut Cold) {
        let ranges =
            Vec::from_iter(self.0.get(&layout.identity).into_iter().flatten().chain(from_outside).cloned());
        if layout.overlaps() {
            let is_cold = ranges.is_empty() && !self.is_used_within(layout);
            cold.bytes += if is_cold { layout.size - hole_bytes(layout) } else { 0 };
            return;
        }
        // Bitfields that share a byte count it once.
        let mut counted_to = 0;
        for member in layout.members.iter().filter(|member| member.bit_size > 0) {
            let (start, end) = (member.offset(), member.end());
            let inside = ranges.iter().filter(|it| it.start < end && start < it.end);
            let inside = Vec::from_iter(inside.map(|it| it.start.saturating_sub(start)..it.end - start));
            let name = member
                .name
                .as_deref()
                .map_or_else(|| path.trim_end_matches('.').to_owned(), |name| format!("{path}{name}"));
            let nested = member.nested.as_deref();
            if inside.is_empty() && !nested.is_some_and(|it| self.is_used_within(it)) {
                let holes = nested.map_or(0, |it| hole_bytes(it).saturating_mul(count(member)));
                cold.bytes += (end - start.max(counted_to).min(end)).saturating_sub(holes);
                cold.members.push(if member.name.is_some() {
                    name
                } else {
                    format!("{path}{}", member.label())
                });
                counted_to = end;
            } else if let Some(nested) = nested.filter(|_| member.array.is_none()) {
                self.add_cold(nested, &inside, &if name.is_empty() { name } else { name + "." }, cold);
            }
        }
    }
}
