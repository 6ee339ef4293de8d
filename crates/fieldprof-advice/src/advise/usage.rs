//! Finds the members that are used together: through one object, in one loop or function.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use fieldprof_flow::{Access, Analysis, Target};
use fieldprof_profile::{Cause, Pattern, Profile, Row};
use fieldprof_program::Program;
use fieldprof_types::{DebugInfo, Role, TypeGraph, TypeId};
use hashbrown::{HashMap, HashSet};

use crate::nesting::{Nesting, aggregate, nestings};
use crate::region::{Region, is_inside, loop_of};

/// The chance that is given to code in a hot loop that has no samples at all.
const UNSAMPLED: f64 = 0.02;
/// The same for the loop around it, which may well set up each object: not hot, but not cold either.
const AROUND: f64 = 0.06;
/// A block with this share of the samples of its loop's hottest block runs about as often as that:
/// later misses hide behind the first.
const OVERSHADOWED: f64 = 0.05;
/// Of a copy or a string, this many bytes count.
const WIDEST: u64 = 512;

/// An access to one direct member.
#[derive(Clone, Debug)]
pub(super) struct Reach {
    /// As `MemberPath::indexes`, from the type in question.
    pub indexes: Vec<u32>,
    /// From the start of that type. Empty if the width is not known.
    pub bytes: Range<u64>,
    pub chance: f64,
    pub writes: bool,
    pub is_indexed: bool,
}

/// What one loop, or one function outside its loops, does to one object.
#[derive(Clone)]
pub(super) struct Together {
    pub program: Arc<Program>,
    pub function: Option<Arc<str>>,
    pub function_entry: u64,
    pub is_loop: bool,
    /// The sampled accesses, hottest first.
    pub addresses: Vec<u64>,
    pub percent: f64,
    /// The part of `percent` that waits for data.
    pub waiting_percent: f64,
    /// The bytes that the waiting accesses range over.
    pub footprint: u64,
    /// Whether they compute their addresses from an index.
    pub is_indexed: bool,
    pub samples: u64,
    pub reaches: Vec<Reach>,
}

pub(super) struct Usage {
    pub program: Arc<Program>,
    pub ty: TypeId,
    pub identity: u64,
    pub name: Arc<str>,
    pub is_outermost: bool,
    /// Hottest first.
    pub groups: Vec<Together>,
}

impl Usage {
    pub fn new(program: &Arc<Program>, types: &DebugInfo, ty: TypeId) -> Self {
        let (identity, name) = (types.identity(ty), types.name(ty));
        Self { program: program.clone(), ty, identity, name, is_outermost: false, groups: Vec::new() }
    }

    pub fn size(&self) -> u64 {
        self.program.debug().map_or(0, |types| types.get(self.ty).size)
    }

    pub fn percent(&self) -> f64 {
        self.groups.iter().fold(0.0, |sum, group| sum + group.percent)
    }

    /// The part of its share that may wait for data, and so may be gained.
    pub fn waiting_percent(&self) -> f64 {
        self.groups.iter().fold(0.0, |sum, group| sum + group.waiting_percent)
    }

    pub fn footprint(&self) -> u64 {
        let is_telling = |group: &&Together| group.waiting_percent * 10.0 >= self.waiting_percent();
        self.groups.iter().filter(is_telling).map(|group| group.footprint).max().unwrap_or(0)
    }

    /// The same samples as a use of a type that lies within this one, at a path of members.
    pub fn narrowed(&self, ty: TypeId, path: &[u32], offset: u64) -> Option<Self> {
        let inner = |reach: &Reach| {
            let indexes = reach.indexes.strip_prefix(path).filter(|rest| !rest.is_empty())?.to_vec();
            let bytes = reach.bytes.start.saturating_sub(offset)..reach.bytes.end.saturating_sub(offset);
            Some(Reach { indexes, bytes, ..reach.clone() })
        };
        let group = |group: &Together| Together {
            reaches: group.reaches.iter().filter_map(inner).collect(),
            ..group.clone()
        };
        Some(Self {
            groups: self.groups.iter().map(group).collect(),
            ..Self::new(&self.program, self.program.debug()?, ty)
        })
    }

    /// Whether nearly all its time is spent with its data at hand.
    pub fn is_cached(&self) -> bool {
        self.waiting_percent() * 5.0 < self.percent()
    }

    pub fn samples(&self) -> u64 {
        self.groups.iter().fold(0, |sum, group| sum.saturating_add(group.samples))
    }
}

/// One object of one type within a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Object {
    /// What the analysis calls the outermost object.
    outermost: u64,
    ty: TypeId,
    /// Where it lies in the outermost object.
    start: u64,
}

/// Every type that the sampled functions use, hottest first. Some have no samples of their own.
pub(super) fn usages(profile: &Profile, programs: &dyn Fn(usize) -> Option<Arc<Program>>) -> Vec<Usage> {
    let mut functions: BTreeMap<(usize, u64), Vec<&Row>> = BTreeMap::new();
    for row in profile.rows.iter().filter(|row| row.function.is_some()) {
        functions.entry((row.build.unwrap_or(usize::MAX), row.function_entry)).or_default().push(row);
    }
    let has_causes =
        profile.rows.iter().any(|row| row.hit().is_some() && row.locality.cause != Cause::Unsure);
    let mut usages: BTreeMap<u64, Usage> = BTreeMap::new();
    for ((build, _), rows) in functions {
        let Some(program) = programs(build).filter(|_| rows.iter().any(|row| row.hit().is_some())) else {
            continue;
        };
        if let (Some(types), Ok(analysis)) = (program.debug(), program.analyse(rows[0].address)) {
            Function { profile, program: &program, types, analysis: &analysis, rows: &rows, has_causes }
                .gather(&mut usages);
        }
    }
    let mut usages: Vec<_> = usages.into_values().collect();
    for usage in &mut usages {
        usage.groups.sort_by(|a, b| b.percent.total_cmp(&a.percent));
    }
    usages.sort_by(|a, b| b.percent().total_cmp(&a.percent()).then_with(|| a.name.cmp(&b.name)));
    usages
}

struct Function<'a> {
    profile: &'a Profile,
    program: &'a Arc<Program>,
    types: &'a DebugInfo,
    analysis: &'a Analysis,
    rows: &'a [&'a Row],
    /// Without them, any access may wait.
    has_causes: bool,
}

/// The samples of a block.
#[derive(Clone, Copy, Default)]
struct Load {
    all: f64,
    /// Those of its hottest instruction.
    peak: f64,
}

/// What the rows of one instruction add up to.
#[derive(Default)]
struct Sampled {
    samples: u64,
    percent: f64,
    waiting_percent: f64,
    footprint: u64,
    is_indexed: bool,
}

impl Function<'_> {
    fn gather(&self, usages: &mut BTreeMap<u64, Usage>) {
        let mut by_address: BTreeMap<u64, Sampled> = BTreeMap::new();
        for row in self.rows {
            let sampled = by_address.entry(row.address).or_default();
            let percent =
                self.profile.events[row.event].percent(&row.counts) / self.profile.events.len() as f64;
            sampled.samples = sampled.samples.saturating_add(row.counts.samples);
            sampled.percent += percent;
            if row.locality.cause.is_waiting() || !self.has_causes {
                sampled.waiting_percent += percent;
                sampled.is_indexed |= row.locality.pattern == Some(Pattern::RandomIndex);
                sampled.footprint = sampled.footprint.max(row.locality.footprint.unwrap_or(0));
            }
        }
        let loads = self.loads(&by_address);
        let mut regions = HashMap::new();
        for (object, accesses) in self.objects(usages) {
            let mut by_loop: BTreeMap<Option<u32>, Vec<&Access>> = BTreeMap::new();
            let mut seen = BTreeSet::new();
            for (access, _) in accesses.iter().filter(|(access, _)| by_address.contains_key(&access.address))
            {
                if seen.insert(access.address) {
                    by_loop.entry(loop_of(self.analysis, access.block)).or_default().push(access);
                }
            }
            for (header, mut sampled) in by_loop {
                sampled.sort_by_key(|access| std::cmp::Reverse(by_address[&access.address].samples));
                let region = regions.entry(header).or_insert_with(|| Region::new(self.analysis, header));
                let chance =
                    self.chances(&loads, header, sampled[0].block, region.certain_with(sampled[0].block));
                let reach = |(access, reach): &(&Access, Reach)| {
                    Some(Reach { chance: chance(access.block)?, ..reach.clone() })
                };
                let group = Together {
                    program: self.program.clone(),
                    function: self.rows[0].function.clone(),
                    function_entry: self.rows[0].function_entry,
                    is_loop: header.is_some(),
                    addresses: sampled.iter().map(|access| access.address).collect(),
                    percent: sampled.iter().map(|access| by_address[&access.address].percent).sum(),
                    waiting_percent: sampled
                        .iter()
                        .map(|access| by_address[&access.address].waiting_percent)
                        .sum(),
                    footprint: sampled
                        .iter()
                        .map(|access| by_address[&access.address].footprint)
                        .max()
                        .unwrap_or(0),
                    is_indexed: by_address[&sampled[0].address].is_indexed,
                    samples: sampled
                        .iter()
                        .fold(0, |sum, access| sum.saturating_add(by_address[&access.address].samples)),
                    reaches: accesses.iter().filter_map(reach).collect(),
                };
                usages.entry(self.types.identity(object.ty)).and_modify(|usage| usage.groups.push(group));
            }
        }
    }

    /// The function's accesses by object, at every level of nesting.
    fn objects(&self, usages: &mut BTreeMap<u64, Usage>) -> BTreeMap<Object, Vec<(&Access, Reach)>> {
        let mut objects: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let calls = self.analysis.routine_calls.iter().map(|call| &call.access);
        for access in self.analysis.accesses.iter().chain(calls) {
            let sides = [(access.target.as_ref().ok(), access.is_store), (access.source.as_deref(), false)];
            for (target, writes) in sides.into_iter().filter_map(|(target, writes)| Some((target?, writes))) {
                for (depth, object, reach) in self.reaches(access, target, writes) {
                    let usage = usages.entry(self.types.identity(object.ty));
                    usage.or_insert_with(|| Usage::new(self.program, self.types, object.ty)).is_outermost |=
                        depth == 0;
                    objects.entry(object).or_default().push((access, reach));
                }
            }
        }
        objects
    }

    fn reaches(&self, access: &Access, target: &Target, writes: bool) -> Vec<(usize, Object, Reach)> {
        let end = target.member.offset.saturating_add(u64::from(access.width).min(WIDEST));
        let mut found = Vec::new();
        for path in std::iter::once(&target.member).chain(&target.also) {
            let levels = nestings(self.types, target.ty, path);
            for (depth, level) in levels.iter().enumerate() {
                // A variant of a Rust enum is no type of its own.
                if depth.checked_sub(1).is_some_and(|outer| self.is_variant(&levels[outer])) {
                    continue;
                }
                let object =
                    Object { outermost: target.object, ty: level.ty, start: path.offset - level.offset };
                let reach = Reach {
                    indexes: path.indexes[depth..].to_vec(),
                    bytes: level.offset..level.offset.saturating_add(end.saturating_sub(path.offset)),
                    chance: 1.0,
                    writes,
                    is_indexed: target.is_indexed && level.has_array,
                };
                found.push((depth, object, reach));
            }
        }
        found
    }

    fn is_variant(&self, level: &Nesting) -> bool {
        aggregate(self.types, level.ty)
            .is_some_and(|it| matches!(it.members[level.member].role, Role::Variant { .. }))
    }

    fn loads(&self, by_address: &BTreeMap<u64, Sampled>) -> Vec<Load> {
        let load = |range: &Range<u64>| {
            let samples =
                by_address.range(range.start..range.end.max(range.start)).map(|(_, it)| it.samples as f64);
            samples.fold(Load::default(), |load, samples| Load {
                all: load.all + samples,
                peak: load.peak.max(samples),
            })
        };
        self.analysis.blocks.iter().map(|block| load(&block.range)).collect()
    }

    /// For each block, the share of the anchor's passes in which it runs; `None` if it has passes
    /// of its own, in a loop beside the anchor's.
    fn chances(
        &self,
        loads: &[Load],
        header: Option<u32>,
        anchor: u32,
        certain: HashSet<u32>,
    ) -> impl Fn(u32) -> Option<f64> {
        let analysis = self.analysis;
        let bytes = |block: u32| analysis.blocks[block as usize].range.clone().count().max(1) as f64;
        // Samples off a block's one great stall measure how often it runs, not how long it waits.
        let calm = |block: u32| loads[block as usize].all - loads[block as usize].peak;
        let usual = certain.iter().map(|&block| calm(block)).sum::<f64>().max(1.0)
            / certain.iter().map(|&block| bytes(block)).sum::<f64>();
        move |block| {
            let own_loop = loop_of(analysis, block);
            if !is_inside(analysis, block, header) && !is_inside(analysis, anchor, own_loop) {
                return None;
            }
            let outer = header.and_then(|header| analysis.blocks[header as usize].outer_loop);
            let least = if outer.is_some() && own_loop == outer { AROUND } else { UNSAMPLED };
            let by_pace = if calm(block) >= 3.0 { calm(block) / bytes(block) / usual } else { 0.0 };
            // Code around a loop runs less often than the loop, however much it stalls.
            let enough = if is_inside(analysis, block, header) { OVERSHADOWED } else { 4.0 * OVERSHADOWED };
            let by_samples = loads[block as usize].all / (enough * loads[anchor as usize].all).max(4.0);
            Some(if certain.contains(&block) { 1.0 } else { by_pace.max(by_samples).clamp(least, 1.0) })
        }
    }
}
