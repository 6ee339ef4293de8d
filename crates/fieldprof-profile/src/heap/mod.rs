//! Makes the heap by type from the recorder's totals for each stack.

mod calls;
mod fit;
mod sampled;
mod touches;
mod typing;
mod waste;

use std::sync::Arc;

use fieldprof_image::FileId;
use fieldprof_perfdata::heap::{Sizes, Totals};
use fieldprof_program::Program;
use fieldprof_types::{DebugInfo, Kind, TypeGraph, TypeId};
use hashbrown::HashMap;
use rayon::prelude::*;

use self::touches::Spreader;
pub(crate) use self::touches::{Touch, Touches};
use self::typing::{Element, Typed, Verdict};
use crate::fold::{Allocations, Fold};
use crate::{
    Amounts, Form, Heap, HeapType, Process, Profile, Profiler, Row, Run, Site, Stock, StockKind, charge,
};

/// The type and site of each stack's blocks.
pub(crate) struct Census<'f> {
    fold: &'f Fold<'f>,
    allocations: &'f Allocations,
    sizes: HashMap<u32, Sizes>,
    verdicts: HashMap<u32, Verdict>,
    /// For each site, the neighbours of its sampled blocks that are its own, and those that are not.
    neighbours: HashMap<Arc<Site>, (f64, f64)>,
}

impl<'f> Census<'f> {
    pub fn new(fold: &'f Fold<'f>) -> Option<Self> {
        let allocations = fold.heap.as_ref()?;
        let calls = calls::describe(fold, allocations.stacks.values().flatten().copied());
        let totals = allocations.runs.values().flat_map(|run| &run.2);
        let sizes: HashMap<_, _> = totals.map(|totals| (totals.stack, totals.sizes)).collect();
        let judge = |stack: u32, sites: &[_]| {
            let calls = Vec::from_iter(sites.iter().map_while(|site| calls.get(site)));
            (stack, typing::judge(&calls, sizes.get(&stack).copied().unwrap_or_default()))
        };
        let verdicts = Vec::from_iter(&allocations.stacks)
            .into_par_iter()
            .map(|(&stack, sites)| judge(stack, sites))
            .collect::<Vec<_>>();
        Some(Self {
            fold,
            allocations,
            sizes,
            verdicts: verdicts.into_iter().collect(),
            neighbours: HashMap::new(),
        })
    }

    fn debug(&self, file: FileId) -> Option<&'f DebugInfo> {
        charge::program(self.fold, file)?.debug()
    }

    /// Those that describe the types of blocks. They may have no samples.
    pub fn files(&self) -> impl Iterator<Item = FileId> {
        self.verdicts.values().filter_map(|verdict| match verdict.typed?.element {
            Element::Described(file, _) => Some(file),
            Element::Character(_) => None,
        })
    }

    /// Gives each tally's row its site. Returns the further rows of each, for other sites.
    pub fn split(&mut self, tallies: &[Touches], rows: Vec<&mut Row>) -> Vec<Vec<Row>> {
        sampled::revise(self, tallies, &rows);
        let sites: HashMap<_, _> =
            self.verdicts.iter().map(|(&stack, it)| (stack, it.site.clone())).collect();
        let identity = |(file, ty): (FileId, TypeId)| Some(self.debug(file)?.identity(ty));
        let mut makers: HashMap<u64, Option<&Arc<Site>>> = HashMap::new();
        for verdict in self.verdicts.values() {
            if let Some(Typed { element: Element::Described(file, ty), .. }) = verdict.typed
                && let Some(debug) =
                    self.debug(file).filter(|debug| matches!(debug.get(ty).kind, Kind::Aggregate(_)))
            {
                let sole = makers.entry(debug.identity(ty)).or_insert(Some(&verdict.site));
                sole.take_if(|site| **site != verdict.site);
            }
        }
        let spreader = Spreader::new(&sites, tallies);
        let split = |(tally, row): (&Touches, &mut Row)| {
            spreader.split(tally, row, tally.ty.and_then(identity).and_then(|it| *makers.get(&it)?))
        };
        let more = tallies.iter().zip(rows).map(split).collect();
        self.neighbours = sites.values().map(|site| (site.clone(), spreader.neighbours(site))).collect();
        more
    }

    pub fn into_heap<'p>(
        mut self,
        profile: &Profile,
        programs: impl Fn(usize) -> Option<&'p Program>,
        profiler: &Profiler,
    ) -> Heap {
        let touched = waste::Touched::find(profile, programs);
        let elements = self.verdicts.values().filter_map(|verdict| Some(verdict.typed?.element));
        let payloads = elements.clone().filter_map(|element| match element {
            Element::Described(file, ty) => {
                Some(Element::Described(file, waste::payload(self.debug(file)?, ty)?.0))
            }
            Element::Character(_) => None,
        });
        let elements = Vec::from_iter(elements.chain(payloads).collect::<std::collections::BTreeSet<_>>());
        let mut described: Vec<_> =
            elements.into_par_iter().map(|it| (self.describe(it, touched.as_ref()), it)).collect();
        described.sort_by(|a, b| (&a.0.name, a.0.identity).cmp(&(&b.0.name, b.0.identity)));
        let (mut heap, mut numbers) = (Heap::default(), HashMap::new());
        for (ty, element) in described {
            let is_known = |last: &HeapType| {
                last.name == ty.name && (last.identity == ty.identity || ty.layout.is_none())
            };
            (!heap.types.last().is_some_and(is_known)).then(|| heap.types.push(ty));
            numbers.insert(element, heap.types.len() - 1);
        }
        for (pid, run, all) in self.allocations.runs.values().filter(|run| !run.2.is_empty()) {
            let process = Process { name: run.name.as_str().into(), pid: *pid as u32 };
            for totals in all {
                let Some(verdict) = self.verdicts.get(&totals.stack) else { continue };
                let ty = verdict.typed.map(|typed| numbers[&typed.element]);
                let (own_neighbours, other_neighbours) =
                    self.neighbours.remove(&verdict.site).unwrap_or_default();
                let objects = objects(totals, verdict.typed, ty.map_or(1, |ty| heap.types[ty].size));
                let kind = StockKind {
                    ty,
                    form: verdict.typed.map_or(Form::Single, |typed| typed.form),
                    site: verdict.site.clone(),
                    process: process.clone(),
                    block_size: Some(totals.sizes.least).filter(|&least| least == totals.sizes.most),
                    uses_glibc: run.uses_glibc,
                    callers: if profiler.detail.callers { verdict.callers.clone() } else { Box::default() },
                };
                heap.stocks.push(Stock {
                    kind,
                    amounts: Amounts { objects, own_neighbours, other_neighbours, ..amounts(totals) },
                });
            }
            let peak_bytes = all.iter().map(|totals| totals.at_peak.bytes).sum::<f64>().round() as u64;
            heap.runs.push(Run {
                process,
                nanoseconds: run.nanoseconds,
                peak_after: run.peak_after,
                peak_bytes,
            });
        }
        heap.narrow(&profiler.filter);
        heap.combine();
        heap
    }

    fn describe(&self, element: Element, touched: Option<&waste::Touched>) -> HeapType {
        let (file, ty, debug) = match element {
            Element::Described(file, ty) if let Some(debug) = self.debug(file) => (file, ty, debug),
            Element::Described(..) => return HeapType::default(),
            Element::Character(name) => {
                return HeapType { name: name.into(), size: 1, ..HeapType::default() };
            }
        };
        let layout = matches!(debug.get(ty).kind, Kind::Aggregate(_)).then(|| debug.layout(ty)).flatten();
        let payload = waste::payload(debug, ty);
        // The library's layout shows only bytes there.
        let hidden = payload.filter(|it| it.1).and_then(|it| debug.layout(it.0));
        let cold = |touched: &waste::Touched| Some(touched.cold(hidden.as_ref().or(layout.as_ref())?));
        HeapType {
            name: debug.name(ty),
            identity: debug.identity(ty),
            size: debug.get(ty).size,
            is_library: crate::owner::is_library(debug, ty)
                || self.fold.binaries.get(file).build().is_system_library(),
            payload: payload.map(|it| debug.identity(it.0)),
            hole_bytes: layout.iter().chain(&hidden).map(waste::hole_bytes).sum(),
            cold: touched.and_then(cold),
            layout,
        }
    }
}

fn objects(totals: &Totals, typed: Option<Typed>, size: u64) -> f64 {
    /// A table has about so many control bytes beyond those of its slots.
    const GROUP: f64 = 16.0;
    let (live, size) = (totals.at_peak, size.max(1) as f64);
    match typed {
        Some(Typed { form: Form::Array, header, .. }) => (live.bytes - live.blocks * header as f64) / size,
        Some(Typed { form: Form::Table, .. }) => (live.bytes - live.blocks * GROUP) / (size + 1.0),
        _ => live.blocks,
    }
    .max(0.0)
}

fn amounts(totals: &Totals) -> Amounts {
    let &Totals { at_peak, at_end, allocations, allocated_bytes, lived, .. } = totals;
    Amounts {
        blocks: at_peak.blocks,
        bytes: at_peak.bytes,
        rounding: (at_peak.footprint - at_peak.bytes).max(0.0),
        variance: at_peak.variance,
        allocations,
        allocated_bytes,
        lived,
        never_freed: at_end.blocks,
        ..Amounts::default()
    }
}
