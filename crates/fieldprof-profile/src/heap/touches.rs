//! Finds the site of the object that each sample touched, and splits the rows by it.
//!
//! The recorder gives the blocks around each sample's registers, as they were at that moment. Where it has
//! heard of only some blocks, or the access has erased its own address, the samples whose block is known
//! speak for the others of their instruction.

use std::collections::BTreeMap;
use std::sync::Arc;

use fieldprof_image::FileId;
use fieldprof_perfdata::heap::{Block, WHOLE};
use fieldprof_types::TypeId;
use hashbrown::HashMap;

use crate::cause::Sighting;
use crate::fold::Witness;
use crate::{Row, Site};

/// A site's blocks lie together if this share of their neighbours are its own.
const TOGETHER: f64 = 0.9;
/// Blocks of which one in `n` is known lie within so many times `n` sizes of a known one.
const REACH: u64 = 16;

/// Where one sample's access went, by the numbers of stacks.
#[derive(Clone, Copy)]
pub(crate) enum Touch {
    Known {
        block: Block,
        offset: u64,
        neighbours: [Option<u32>; 2],
    },
    /// Among blocks of which the recorder has heard of only some. These are the nearest on both sides.
    Between([Option<u32>; 2]),
    Elsewhere,
}

impl Touch {
    /// `follows_own_kind` says that the access reads a pointer to an object like its own, which may then stand in.
    pub fn of(witness: &Witness, sighting: &Sighting, follows_own_kind: bool) -> Option<Self> {
        (sighting.is_address || (sighting.is_content && follows_own_kind)).then_some(())?;
        let (blocks, address) = (&witness.blocks, sighting.own_address);
        let above = blocks.partition_point(|block| block.start <= address);
        let at = |position: Option<usize>| position.and_then(|it| blocks.get(it));
        let is_near = |block: &&Block, address: u64| {
            let spacing = (block.size.max(32) as f64 * f64::from(block.weight) / f64::from(WHOLE)) as u64;
            block.start.abs_diff(address) <= spacing.saturating_mul(REACH).saturating_add(block.size)
        };
        let stacks = |below: Option<usize>, address| {
            [at(below), at(Some(above))].map(|it| it.filter(|it| is_near(it, address)).map(|it| it.stack))
        };
        Some(match at(above.checked_sub(1)).filter(|block| address - block.start < block.size) {
            Some(&block) => Self::Known {
                block,
                offset: address - block.start,
                neighbours: stacks(above.checked_sub(2), block.start),
            },
            None => {
                let is_thinned =
                    |it: Option<&Block>| it.is_some_and(|it| it.weight > WHOLE && is_near(&it, address));
                let is_among = is_thinned(at(above.checked_sub(1))) || is_thinned(at(Some(above)));
                if is_among { Self::Between(stacks(above.checked_sub(1), address)) } else { Self::Elsewhere }
            }
        })
    }
}

/// The samples of one tally.
pub(crate) struct Touches<'a> {
    pub code: (Option<FileId>, u64),
    pub ty: Option<(FileId, TypeId)>,
    /// Whether the object may be on the heap.
    pub is_pointed_to: bool,
    pub all: &'a [Touch],
}

type Shares = BTreeMap<Option<Arc<Site>>, f64>;

pub(crate) struct Spreader<'a> {
    sites: &'a HashMap<u32, Arc<Site>>,
    /// For each site, the neighbours of its sampled blocks that are its own, and all of them.
    neighbours: HashMap<&'a Arc<Site>, (f64, f64)>,
    /// By instruction: the samples that known blocks of scattered sites stand for, beyond their own.
    unheard: HashMap<(Option<FileId>, u64), Shares>,
    by_code: HashMap<(Option<FileId>, u64), Shares>,
    by_type: HashMap<(FileId, TypeId), Shares>,
}

impl<'a> Spreader<'a> {
    pub fn new(sites: &'a HashMap<u32, Arc<Site>>, tallies: &[Touches]) -> Self {
        let (neighbours, unheard, by_code, by_type) = Default::default();
        let mut spreader = Self { sites, neighbours, unheard, by_code, by_type };
        let known = || {
            tallies.iter().flat_map(|tally| tally.all.iter().map(move |touch| (tally, touch))).filter_map(
                |(tally, touch)| match touch {
                    Touch::Known { block, neighbours, .. } => {
                        Some((tally, sites.get(&block.stack)?, block.weight, neighbours))
                    }
                    _ => None,
                },
            )
        };
        for (_, site, _, neighbours) in known() {
            let (own, all) = spreader.neighbours.entry(site).or_default();
            *own += neighbours.iter().flatten().filter(|&it| sites.get(it) == Some(site)).count() as f64;
            *all += neighbours.iter().flatten().count() as f64;
        }
        for (tally, site, weight, _) in known().filter(|it| it.2 > WHOLE) {
            // Those that lie together are known by their neighbours, so they count only where no others do.
            let share = (f64::from(weight) / f64::from(WHOLE) - 1.0)
                * if spreader.lies_together(site) { 1e-6 } else { 1.0 };
            *spreader.unheard.entry(tally.code).or_default().entry(Some(site.clone())).or_default() += share;
        }
        for tally in tallies {
            for (site, share) in spreader.own_shares(tally) {
                *spreader.by_code.entry(tally.code).or_default().entry(site.clone()).or_default() += share;
                tally.ty.into_iter().for_each(|ty| {
                    *spreader.by_type.entry(ty).or_default().entry(site.clone()).or_default() += share
                });
            }
        }
        spreader
    }

    /// Of the neighbours of a site's sampled blocks, those that are its own and those that are not.
    pub fn neighbours(&self, site: &Arc<Site>) -> (f64, f64) {
        self.neighbours.get(site).map_or((0.0, 0.0), |&(own, all)| (own, all - own))
    }

    fn lies_together(&self, site: &Arc<Site>) -> bool {
        self.neighbours.get(site).is_some_and(|&(own, all)| all >= 4.0 && own >= TOGETHER * all)
    }

    fn own_shares(&self, tally: &Touches) -> Shares {
        let mut shares = Shares::new();
        let mut add =
            |site: Option<&Arc<Site>>, share: f64| *shares.entry(site.cloned()).or_default() += share;
        for touch in tally.all {
            match *touch {
                Touch::Known { block, .. } => add(self.sites.get(&block.stack), 1.0),
                Touch::Between(stacks) => {
                    let [below, above] = stacks.map(|stack| self.sites.get(&stack?));
                    let agreed = below
                        .or(above)
                        .filter(|&it| above.is_none_or(|above| above == it) && self.lies_together(it));
                    match self.unheard.get(&tally.code).filter(|_| agreed.is_none()) {
                        Some(all) => {
                            let sum: f64 = all.values().sum();
                            all.iter().for_each(|(site, share)| add(site.as_ref(), share / sum));
                        }
                        None => add(agreed, 1.0),
                    }
                }
                Touch::Elsewhere => add(None, 1.0),
            }
        }
        shares
    }

    /// Leaves the row with its first site, and returns rows for the others. `sole` is the one site that makes its type, if there is just one.
    pub fn split(&self, tally: &Touches, row: &mut Row, sole: Option<&Arc<Site>>) -> Vec<Row> {
        let own = Some(self.own_shares(tally)).filter(|it| !it.is_empty());
        let borrowed = || {
            self.by_code
                .get(&tally.code)
                .or_else(|| self.by_type.get(&tally.ty?))
                .filter(|_| tally.is_pointed_to)
        };
        let Some(shares) = own.as_ref().or_else(borrowed) else {
            row.site = sole.filter(|_| tally.is_pointed_to).cloned();
            return Vec::new();
        };
        let (samples, sum) = (row.counts.samples, shares.values().sum::<f64>());
        // The start differs between rows, so that rounding favours no site.
        let mut reached = (row.address.wrapping_add(row.counts.period).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> 40) as f64
            / (1 << 24) as f64
            * 0.98
            + 0.01;
        let mut rows = Vec::new();
        for (site, share) in shares {
            let before = reached as u64;
            reached += share / sum * samples as f64;
            let taken = (reached as u64 - before).min(row.counts.samples);
            if taken == row.counts.samples {
                row.site = site.clone();
                break;
            } else if taken > 0 {
                let counts = row.counts.take(taken);
                rows.push(Row { site: site.clone(), counts, ..row.clone() });
            }
        }
        rows
    }
}
