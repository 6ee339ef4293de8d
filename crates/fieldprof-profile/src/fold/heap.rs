//! Keeps what the recorder has noted of allocations.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fieldprof_perfdata::heap::{Block, Gap, HeapRecord, News, Run, Totals};
use fieldprof_perfdata::{CpuMode, Sample};
use hashbrown::HashMap;

use super::{Fold, SiteId};

#[derive(Default)]
pub(crate) struct Allocations {
    /// The last byte of each call, innermost first.
    pub stacks: HashMap<u32, Box<[SiteId]>>,
    /// By number, each with its process.
    pub runs: BTreeMap<u32, (i32, Run, Vec<Totals>)>,
    pub gaps: Vec<(Gap, PathBuf)>,
    last_run: u32,
    /// By thread: the time of its next sample, and the blocks that go with it.
    waiting: HashMap<i32, (u64, Vec<Block>)>,
}

impl Allocations {
    pub fn blocks_of(&mut self, sample: &Sample) -> Box<[Block]> {
        let waiting = self.waiting.remove(&sample.tid).filter(|it| Some(it.0) == sample.time);
        waiting.map(|it| it.1.into()).unwrap_or_default()
    }
}

impl Fold<'_> {
    pub(super) fn follow_heap(&mut self, &HeapRecord { time, pid, ref news }: &HeapRecord) {
        let site = |&address: &u64| self.site(CpuMode::User, pid, address.wrapping_sub(1));
        let sites = if let News::Stack { frames, .. } = news {
            frames.iter().map(site).collect()
        } else {
            Box::default()
        };
        let heap = self.heap.get_or_insert_default();
        match news {
            &News::Stack { stack, .. } => drop(heap.stacks.insert(stack, sites)),
            News::Blocks { tid, blocks } => drop(heap.waiting.insert(*tid, (time, blocks.clone()))),
            News::Run(run) => {
                heap.last_run = run.number;
                heap.runs.insert(run.number, (pid, run.clone(), Vec::new()));
            }
            News::Totals(totals) => {
                heap.runs.get_mut(&heap.last_run).into_iter().for_each(|run| run.2.push(*totals))
            }
            News::Gap { why, program } => heap.gaps.push((*why, program.clone())),
        }
    }
}
