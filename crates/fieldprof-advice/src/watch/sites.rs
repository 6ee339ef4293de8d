//! The accesses that were sampled, and those that run with them.

use std::sync::Arc;

use fieldprof_flow::{Access, Analysis};
use fieldprof_program::Program;
use fieldprof_types::TypeGraph;
use hashbrown::{HashMap, HashSet};

use super::spot::ThreadId;
use crate::nesting::nestings;
use crate::region::{Region, loop_of};

/// The nearest this many accesses that run with a sampled one are followed.
const MOST_COMPANIONS: usize = 16;

pub(crate) type SiteId = u32;

/// Where another access goes, given a sampled one.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    /// This many bytes further on.
    Beside(i64),
    /// To a link-time address.
    Static(u64),
}

/// An access that runs whenever a sampled one does.
pub(super) struct Companion {
    pub site: SiteId,
    pub reach: Reach,
    pub width: u32,
    pub writes: bool,
}

pub(crate) struct Site {
    pub program: Arc<Program>,
    pub access: Access,
    pub threads: HashSet<ThreadId>,
    /// The objects whose start follows from its address: type's identity, offset and size.
    pub(super) objects: Vec<(u64, u64, u64)>,
    /// The accesses that run whenever it does. A cheap store gets few samples, yet takes the line
    /// from other cores all the same. `None` until the site is sampled.
    pub(super) companions: Option<Vec<Companion>>,
}

impl Site {
    /// How far into objects of a type the access lies.
    pub fn offsets_in(&self, identity: u64) -> impl Iterator<Item = u64> {
        self.objects.iter().filter(move |object| object.0 == identity).map(|object| object.1)
    }
}

#[derive(Default)]
pub(crate) struct Sites {
    all: Vec<Site>,
    /// One of each build. Every recording opens its own copy.
    builds: Vec<Arc<Program>>,
    ids: HashMap<(usize, u64), SiteId>,
    /// By the address of the function's first block, and the loop.
    regions: HashMap<(usize, u64, Option<u32>), Region>,
}

impl Sites {
    pub fn get(&self, id: SiteId) -> &Site {
        &self.all[id as usize]
    }

    pub fn get_mut(&mut self, id: SiteId) -> &mut Site {
        &mut self.all[id as usize]
    }

    pub fn find(&self, program: &Arc<Program>, address: u64) -> Option<SiteId> {
        self.ids.get(&(self.known_build(program)?, address)).copied()
    }

    /// Paths tell builds apart where ids do not: the cache keeps each under a name of its own.
    fn known_build(&self, program: &Program) -> Option<usize> {
        let (path, id) = (program.image().path(), program.image().build_id());
        self.builds.iter().position(|other| other.image().build_id() == id && other.image().path() == path)
    }

    pub(super) fn sampled(&mut self, program: &Arc<Program>, access: &Access) -> SiteId {
        let build = self.known_build(program).unwrap_or_else(|| {
            self.builds.push(program.clone());
            self.builds.len() - 1
        });
        let id = self.intern(build, access);
        if self.get(id).companions.is_none() {
            let found =
                program.analyse(access.address).map(|analysis| self.companions(build, &analysis, access));
            self.get_mut(id).companions = Some(found.unwrap_or_default());
        }
        id
    }

    fn intern(&mut self, build: usize, access: &Access) -> SiteId {
        let program = &self.builds[build];
        *self.ids.entry((build, access.address)).or_insert_with(|| {
            self.all.push(Site {
                program: program.clone(),
                access: access.clone(),
                threads: HashSet::new(),
                objects: objects_of(program, access).unwrap_or_default(),
                companions: None,
            });
            self.all.len() as SiteId - 1
        })
    }

    fn companions(&mut self, build: usize, analysis: &Analysis, sampled: &Access) -> Vec<Companion> {
        let header = loop_of(analysis, sampled.block);
        let function = analysis.blocks.first().map_or(0, |block| block.range.start);
        let region = self.regions.entry((build, function, header));
        let certain = region.or_insert_with(|| Region::new(analysis, header)).certain_with(sampled.block);
        let calls = analysis.routine_calls.iter().map(|call| &call.access);
        let others = analysis.accesses.iter().chain(calls);
        let others =
            others.filter(|other| other.address != sampled.address && certain.contains(&other.block));
        let mut found: Vec<_> = others.filter_map(|other| Some((other, reach(sampled, other)?))).collect();
        found.sort_by_key(|(other, _)| other.address.abs_diff(sampled.address));
        found.truncate(MOST_COMPANIONS);
        let companion = |(other, reach): (&Access, _)| Companion {
            site: self.intern(build, other),
            reach,
            width: other.width,
            writes: other.is_store,
        };
        found.into_iter().map(companion).collect()
    }
}

fn reach(sampled: &Access, other: &Access) -> Option<Reach> {
    if let Some(address) = other.fixed_address {
        return other.target.is_ok().then_some(Reach::Static(address));
    }
    match (&sampled.target, &other.target) {
        (Ok(mine), Ok(theirs)) if (mine.object, mine.ty) != (theirs.object, theirs.ty) => None,
        (Ok(mine), Ok(theirs)) if !mine.is_indexed && !theirs.is_indexed => {
            Some(Reach::Beside(theirs.member.offset.wrapping_sub(mine.member.offset) as i64))
        }
        // A load and a store of one operand are how a compiler changes a value in place.
        (Ok(_), Ok(_)) | (Err(_), Err(_)) => {
            let is_update = other.block == sampled.block && other.is_store != sampled.is_store;
            (is_update && other.operand == sampled.operand).then_some(Reach::Beside(0))
        }
        _ => None,
    }
}

fn objects_of(program: &Program, access: &Access) -> Option<Vec<(u64, u64, u64)>> {
    let (types, target) = (program.debug()?, access.target.as_ref().ok().filter(|_| !access.is_repeated)?);
    let placed = nestings(types, target.ty, &target.member).into_iter();
    let placed = placed.filter(|level| !(level.has_array && target.is_indexed));
    Some(placed.map(|level| (types.identity(level.ty), level.offset, types.get(level.ty).size)).collect())
}
