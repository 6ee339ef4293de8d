//! Looks for the order that costs least.

use std::cmp::Reverse;

use super::cost::Model;
use super::shape::{Placer, Plan, Unit};
use crate::lines::{LINE, Starts};

/// Touches and members that the search may price, in all. It bounds the time for a huge type.
const EFFORT: usize = 4_000_000;

/// What the cost counts besides traffic, where 1 is all of today's traffic.
mod price {
    pub const CLASH: f64 = 10.0;
    /// For doubling the size. Halving it earns half of `SHRINKING`.
    pub const GROWING: f64 = 0.5;
    pub const SHRINKING: f64 = 0.1;
    /// The traffic if objects started anywhere: a layout should survive another allocator.
    pub const OTHER_STARTS: f64 = 0.05;
    /// The traffic if objects started on a line.
    pub const ALIGNED_START: f64 = 0.02;
    /// For each line that holds a hot member.
    pub const HOT_LINE: f64 = 0.01;
    pub const PADDING: f64 = 0.02;
    pub const JOINED_RUNS: f64 = 0.5;
    /// For each place where the new order departs from the old.
    pub const BREAK: f64 = 0.002;
    /// And again where two hot members change places.
    pub const SWAP: f64 = 0.003;
}

/// A layout in the making. Unused members go wherever they fill a gap, and then at the back.
#[derive(Clone)]
struct Draft {
    /// The used units, in order.
    used: Vec<usize>,
    /// Unused members come first, up to this offset.
    lead_in: u64,
    /// Whether the unused members go by alignment, which leaves no holes, or keep their order.
    sorts_rest: bool,
    /// Whether padding keeps the size, and so the starts of an array's elements.
    keeps_size: bool,
}

struct Search<'a> {
    model: &'a Model<'a>,
    unused: Vec<usize>,
    /// For each part, the parts that it must stay clear of.
    rivals: Vec<Vec<usize>>,
    anywhere: Starts,
    tries_left: usize,
}

/// The cheapest plan found, which may be today's.
pub(super) fn best(model: &Model) -> Plan {
    let shape = model.shape;
    let heat = |unit: usize| shape.units[unit].clone().map(|part| model.heat[part]).fold(0.0, f64::max);
    let (used, unused): (Vec<_>, Vec<_>) = (0..shape.units.len()).partition(|&unit| heat(unit) > 0.0);
    let mut rivals = vec![Vec::new(); shape.parts.len()];
    for &(a, b) in &model.workload.conflicts {
        rivals[a].push(b);
        rivals[b].push(a);
    }
    let anywhere = Starts::aligned(shape.alignment.max(8));
    let touches: usize = model.workload.demands.iter().map(|demand| demand.touches.len()).sum();
    let starts = model.workload.starts.offsets().count() + anywhere.offsets().count();
    let per_try = 4 * shape.parts.len() + (touches + model.workload.conflicts.len()) * starts;
    let mut search = Search { model, unused, rivals, anywhere, tries_left: EFFORT / per_try.max(1) };

    let mut hottest_first = used.clone();
    hottest_first.sort_by(|&a, &b| heat(b).total_cmp(&heat(a)));
    let grouped = search.by_group(&hottest_first);
    let mut by_rivals = grouped.clone();
    by_rivals.sort_by_key(|&unit| search.rivals[shape.units[unit].start].clone());
    let seeds = [used, grouped, hottest_first, by_rivals].into_iter().flat_map(|used| search.variants(used));
    let mut seeds: Vec<_> = seeds.map(|draft| (search.cost(&search.build(&draft)), draft)).collect();
    seeds.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut best = (search.cost(&shape.today()), shape.today());
    for (cost, draft) in seeds.into_iter().take(6) {
        let (cost, draft) = search.improve(cost, draft);
        if cost < best.0 {
            best = (cost, search.build(&draft));
        }
    }
    best.1
}

impl Search<'_> {
    /// The heaviest demand's members, then what the next one adds, and so on; the unlikely last.
    fn by_group(&self, used: &[usize]) -> Vec<usize> {
        let (shape, demands) = (self.model.shape, &self.model.workload.demands);
        let mut heaviest: Vec<_> = demands.iter().collect();
        heaviest.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let mut grouped = used.to_vec();
        grouped.sort_by_cached_key(|&unit| {
            let is_mine = |part: usize| shape.units[unit].contains(&part) && self.model.is_hot(part);
            let first =
                heaviest.iter().position(|d| d.touches.iter().any(|t| t.is_likely() && is_mine(t.part)));
            let is_bulky = shape.unit_bytes(unit) > LINE / 2;
            first.map_or((usize::MAX, is_bulky, Reverse(0), 0), |first| {
                (first, is_bulky, Reverse(shape.unit_alignment(unit)), unit)
            })
        });
        grouped
    }

    fn variants(&self, used: Vec<usize>) -> Vec<Draft> {
        let shape = self.model.shape;
        let mut lead_ins = vec![0];
        if let Some(start) = self.model.workload.starts.only() {
            let floor = shape.floor.div_ceil(8);
            lead_ins.push((start + floor).next_multiple_of(LINE) - start);
        }
        let mut orders: Vec<_> = lead_ins.into_iter().map(|lead_in| (used.clone(), lead_in)).collect();
        if shape.tail().any(|part| self.model.heat[part] > 0.0) {
            orders.push((used.iter().rev().copied().collect(), u64::MAX));
        }
        orders.dedup();
        let choices = [(false, false), (true, false), (false, true)];
        let drafts = orders.into_iter().flat_map(|(used, lead_in)| {
            choices.map(|(sorts_rest, keeps_size)| Draft {
                used: used.clone(),
                lead_in,
                sorts_rest,
                keeps_size,
            })
        });
        drafts.collect()
    }

    /// Moves one used unit at a time, for as long as that helps.
    fn improve(&mut self, mut cost: f64, mut draft: Draft) -> (f64, Draft) {
        loop {
            let before = cost;
            let count = draft.used.len();
            for (from, to) in (0..count).flat_map(|from| (0..count).map(move |to| (from, to))) {
                let Some(tries_left) = self.tries_left.checked_sub(1) else { return (cost, draft) };
                self.tries_left = tries_left;
                let mut moved = draft.clone();
                let unit = moved.used.remove(from);
                moved.used.insert(to, unit);
                let moved_cost = self.cost(&self.build(&moved));
                if moved_cost < cost - 1e-9 {
                    (cost, draft) = (moved_cost, moved);
                }
            }
            if cost == before {
                return (cost, draft);
            }
        }
    }

    fn build(&self, draft: &Draft) -> Plan {
        let shape = self.model.shape;
        let mut placer = Placer::new(shape);
        let mut rest = self.unused.clone();
        if draft.sorts_rest {
            rest.sort_by_key(|&unit| Reverse(shape.unit_alignment(unit)));
        }
        self.fill(&mut placer, &mut rest, draft.lead_in);
        if placer.end() < draft.lead_in {
            self.push_smallest(&mut placer, &mut rest);
        }
        for unit in draft.used.iter().map(|&unit| &shape.units[unit]) {
            self.clear_rivals(&mut placer, &mut rest, unit);
            self.push(&mut placer, &mut rest, unit);
        }
        while !rest.is_empty() {
            let next = rest.iter().position(|&unit| !placer.would_join_runs(&shape.units[unit]));
            let unit = rest.remove(next.unwrap_or(0));
            self.push(&mut placer, &mut rest, &shape.units[unit]);
        }
        self.clear_rivals(&mut placer, &mut rest, &shape.tail());
        placer.finish(if draft.keeps_size { shape.size } else { 0 })
    }

    fn push(&self, placer: &mut Placer, rest: &mut Vec<usize>, unit: &Unit) {
        self.fill(placer, rest, placer.try_out(unit).start);
        placer.push(unit);
    }

    fn push_smallest(&self, placer: &mut Placer, rest: &mut Vec<usize>) {
        let shape = self.model.shape;
        if let Some(place) = (0..rest.len()).min_by_key(|&place| shape.unit_bytes(rest[place])) {
            placer.push(&shape.units[rest.remove(place)]);
        }
    }

    /// Places unused members for as long as they end by `limit`.
    fn fill(&self, placer: &mut Placer, rest: &mut Vec<usize>, limit: u64) {
        let units = &self.model.shape.units;
        while placer.end() < limit {
            let fitting = rest.iter().enumerate().filter_map(|(place, &unit)| {
                let bytes = placer.try_out(&units[unit]);
                (bytes.end <= limit && !placer.would_join_runs(&units[unit])).then_some((bytes.start, place))
            });
            let Some((_, place)) = fitting.min() else { return };
            placer.push(&units[rest.remove(place)]);
        }
    }

    /// Puts enough before a unit to keep it off its rivals' lines: unused members, or else padding.
    fn clear_rivals(&self, placer: &mut Placer, rest: &mut Vec<usize>, unit: &Unit) {
        let shape = self.model.shape;
        let rivals = unit.clone().flat_map(|part| &self.rivals[part]);
        let placed = rivals.filter(|rival| placer.plan().order.contains(rival));
        let Some(end) = placed.map(|&rival| self.model.used_bytes(placer.plan(), rival).end).max() else {
            return;
        };
        let clear = shape.clear_of(end);
        self.fill(placer, rest, clear);
        if placer.try_out(unit).start < clear {
            self.push_smallest(placer, rest);
        }
        if placer.try_out(unit).start < clear {
            placer.pad_to(clear, Some(unit.start));
        }
    }

    fn cost(&self, plan: &Plan) -> f64 {
        let (model, shape) = (self.model, self.model.shape);
        let growth = plan.size as f64 / shape.size.max(1) as f64 - 1.0;
        let breaks = plan.order.windows(2).filter(|pair| pair[0] + 1 != pair[1]);
        let joined = breaks.clone().filter(|pair| pair.iter().all(|&part| shape.parts[part].is_bitfield));
        let swaps =
            breaks.clone().filter(|pair| pair[0] > pair[1] && pair.iter().all(|&part| model.is_hot(part)));
        model.traffic(plan)
            + price::SWAP * swaps.count() as f64
            + price::CLASH * model.clashes(plan) as f64
            + if growth > 0.0 { price::GROWING * growth.ln_1p() } else { price::SHRINKING * growth }
            + price::OTHER_STARTS * model.traffic_at(plan, &self.anywhere)
            + price::ALIGNED_START * model.traffic_at(plan, &Starts::at(0))
            + price::HOT_LINE * model.hot_lines(plan)
            + price::PADDING * plan.padding.len() as f64
            + price::JOINED_RUNS * joined.count() as f64
            + price::BREAK * breaks.count() as f64
    }
}
