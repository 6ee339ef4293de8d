//! Looks for the order that costs least.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use fieldprof_source::Hold;

use super::cost::Model;
use super::shape::{Placer, Plan, Unit};
use crate::lines::Starts;

/// Touches and members that the search may price, in all. It bounds the time for a huge type.
const EFFORT: usize = 4_000_000;
/// Looking at this many members, to fill a hole or find a rival, is as much work as pricing one.
const LOOKS_PER_EFFORT: usize = 8;

/// A plan with fewer moves is taken if it has this share of the best plan's gain.
const NEARLY: f64 = 0.9;
/// In a type with more units, only the used ones are moved singly.
const FEW_UNITS: usize = 48;

/// What the cost counts besides traffic, where 1 is all of today's traffic.
mod price {
    pub const CLASH: f64 = 10.0;
    /// For changing something that the program relies on. No plan that does is returned.
    pub const BREACH: f64 = 100.0;
    /// Plans that differ by less are as good as each other.
    pub const TIE: f64 = 0.02;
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
    /// No more places count, or filling a huge type's holes would outweigh any gain.
    pub const MOST_BREAKS: usize = 100;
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
    used: Vec<usize>,
    unused: Vec<usize>,
    /// For each part, the parts that it must stay clear of.
    rivals: Vec<Vec<usize>>,
    anywhere: Starts,
    /// The effort of pricing one plan.
    per_try: usize,
    spent: Cell<usize>,
}

/// The cheapest plan found, which may be today's.
pub(super) fn best(model: &Model) -> Plan {
    Search::new(model).run()
}

fn heat(model: &Model, unit: usize) -> f64 {
    model.shape.units[unit].clone().map(|part| model.heat[part]).fold(0.0, f64::max)
}

impl<'a> Search<'a> {
    fn new(model: &'a Model<'a>) -> Self {
        let shape = model.shape;
        let (used, unused) = (0..shape.units.len()).partition(|&unit| heat(model, unit) > 0.0);
        let mut rivals = vec![Vec::new(); shape.parts.len()];
        for &(a, b) in &model.workload.conflicts {
            rivals[a].push(b);
            rivals[b].push(a);
        }
        let anywhere = Starts::aligned(shape.alignment.max(8), shape.line);
        let touches: usize = model.workload.demands.iter().map(|demand| demand.touches.len()).sum();
        let starts = model.workload.starts.offsets().count() + anywhere.offsets().count();
        let per_try = (4 + shape.holds.len() / LOOKS_PER_EFFORT) * shape.parts.len()
            + (touches + model.workload.conflicts.len()) * starts;
        Self { model, used, unused, rivals, anywhere, per_try: per_try.max(1), spent: Cell::new(0) }
    }

    fn run(&self) -> Plan {
        let (model, shape) = (self.model, self.model.shape);
        let mut hottest_first = self.used.clone();
        hottest_first.sort_by(|&a, &b| heat(model, b).total_cmp(&heat(model, a)));
        let grouped = self.by_group(&hottest_first);
        let mut by_rivals = grouped.clone();
        by_rivals.sort_by_key(|&unit| &self.rivals[shape.units[unit].start]);
        let orders = [self.used.clone(), grouped, hottest_first, by_rivals];
        let seeds = orders.into_iter().flat_map(|used| self.variants(used));
        let mut seeds: Vec<_> = seeds.map_while(|draft| Some((self.try_out(&draft)?, draft))).collect();
        seeds.sort_by(|a, b| a.0.total_cmp(&b.0));

        let today = model.traffic(&shape.today());
        let mut best = (
            self.cost(&shape.today()) - price::BREACH * shape.breaches(&shape.today()) as f64,
            shape.today(),
        );
        for (cost, draft) in seeds.into_iter().take(6) {
            let (cost, draft) = self.improve(cost, draft);
            let plan = self.build(&draft);
            if cost < best.0 && shape.breaches(&plan) == 0 {
                best = (cost, plan);
            }
        }
        self.spent.set(0);
        let steps = self.single_moves();
        best = steps
            .iter()
            .filter(|step| step.0 < best.0 - price::TIE)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .cloned()
            .unwrap_or(best);
        let merits =
            |plan: &Plan| [today - model.traffic(plan), 1.0 - plan.size as f64 / shape.size.max(1) as f64];
        let is_nearly_best = |plan: &Plan| {
            let ([saved, shrunk], [most_saved, most_shrunk]) = (merits(plan), merits(&best.1));
            // A smaller size counts only where it is the point.
            let is_small_enough =
                shrunk >= if most_saved < most_shrunk { most_shrunk } else { most_shrunk.min(0.0) };
            saved >= most_saved - (1.0 - NEARLY) * most_saved.abs()
                && is_small_enough
                && model.clashes(plan) <= model.clashes(&best.1)
        };
        let first = steps.iter().map(|step| &step.1).find(|plan| is_nearly_best(plan));
        first
            .filter(|plan| best.1 != shape.today() && self.moves(plan) < self.moves(&best.1))
            .unwrap_or(&best.1)
            .clone()
    }

    /// How many members have to be taken out of the declaration and put back elsewhere.
    fn moves(&self, plan: &Plan) -> usize {
        let shape = self.model.shape;
        let declared = Vec::from_iter(shape.declared.iter().flat_map(|&unit| shape.units[unit].clone()));
        // The last place of the best run of each length that is in the declared order.
        let mut ends: Vec<usize> = Vec::new();
        for place in plan.order.iter().filter_map(|part| declared.iter().position(|it| it == part)) {
            let length = ends.partition_point(|&end| end < place);
            ends.splice(length..ends.len().min(length + 1), [place]);
        }
        declared.len() - ends.len()
    }

    /// The plans that come of moving one unit after another, each to where it helps most.
    fn single_moves(&self) -> Vec<(f64, Plan)> {
        let shape = self.model.shape;
        let (mut order, mut steps) = (shape.declared.clone(), Vec::new());
        let (mut plan, mut known) = (self.in_order(&order), f64::INFINITY);
        while self.cost(&plan) < known - 1e-9 {
            known = self.cost(&plan);
            steps.extend((shape.breaches(&plan) == 0).then(|| (known, plan.clone())));
            let is_free = |&place: &usize| order.len() <= FEW_UNITS || self.used.contains(&order[place]);
            let places: Vec<_> = (0..order.len()).filter(is_free).collect();
            let targets = || {
                places
                    .iter()
                    .flat_map(|&to| [to, to + 1, to.saturating_sub(1)])
                    .filter(|&to| to < order.len())
            };
            let targets = BTreeSet::from_iter(targets());
            let moves = places.iter().flat_map(|&from| targets.iter().map(move |&to| (from, to)));
            let tried = moves.filter(|(from, to)| from != to).take_while(|_| self.spent.get() < EFFORT).map(
                |(from, to)| {
                    let mut moved = order.clone();
                    let unit = moved.remove(from);
                    moved.insert(to, unit);
                    self.spend(self.per_try);
                    // The gain counts for each member that moves. Of equals, a used one moves.
                    let effort =
                        shape.units[unit].len() as f64 + if self.used.contains(&unit) { 0.0 } else { 0.1 };
                    ((self.cost(&self.in_order(&moved)) - known) / effort, moved)
                },
            );
            order = tried.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(order.clone(), |best| best.1);
            plan = self.in_order(&order);
        }
        steps
    }

    fn in_order(&self, units: &[usize]) -> Plan {
        let shape = self.model.shape;
        let mut placer = Placer::new(shape);
        for unit in units.iter().map(|&unit| &shape.units[unit]) {
            self.clear_rivals(&mut placer, &mut Vec::new(), unit);
            placer.push(unit);
        }
        self.clear_rivals(&mut placer, &mut Vec::new(), &shape.tail());
        placer.finish(if shape.holds.contains(&Hold::Size) { shape.size } else { 0 })
    }

    /// A draft's cost; `None` once the effort is spent.
    fn try_out(&self, draft: &Draft) -> Option<f64> {
        (self.spent.get() < EFFORT).then(|| {
            self.spend(self.per_try);
            self.cost(&self.build(draft))
        })
    }

    fn spend(&self, effort: usize) {
        self.spent.set(self.spent.get().saturating_add(effort));
    }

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
            let is_bulky = shape.unit_bytes(unit) > shape.line.bytes() / 2;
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
            lead_ins.push((start + floor).next_multiple_of(shape.line.bytes()) - start);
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
    fn improve(&self, mut cost: f64, mut draft: Draft) -> (f64, Draft) {
        loop {
            let before = cost;
            let count = draft.used.len();
            for (from, to) in (0..count).flat_map(|from| (0..count).map(move |to| (from, to))) {
                let mut moved = draft.clone();
                let unit = moved.used.remove(from);
                moved.used.insert(to, unit);
                let Some(moved_cost) = self.try_out(&moved) else { return (cost, draft) };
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
            let (mut earliest, mut looks) = (None, 0);
            for (place, unit) in rest.iter().map(|&unit| &units[unit]).enumerate() {
                looks += 1;
                let bytes = placer.try_out(unit);
                let is_earlier = earliest.is_none_or(|(start, _)| bytes.start < start);
                if is_earlier && bytes.end <= limit && !placer.would_join_runs(unit) {
                    earliest = Some((bytes.start, place));
                    if bytes.start <= placer.first_open_byte() {
                        break;
                    }
                }
            }
            self.spend(looks / LOOKS_PER_EFFORT);
            let Some((_, place)) = earliest else { return };
            placer.push(&units[rest.remove(place)]);
        }
    }

    /// Puts enough before a unit to keep it off its rivals' lines: unused members, or else padding.
    fn clear_rivals(&self, placer: &mut Placer, rest: &mut Vec<usize>, unit: &Unit) {
        let shape = self.model.shape;
        let rivals = unit.clone().flat_map(|part| &self.rivals[part]);
        self.spend(rivals.clone().count() * (placer.plan().order.len() / LOOKS_PER_EFFORT));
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
            + price::BREACH * shape.breaches(plan) as f64
            + price::SWAP * swaps.count() as f64
            + price::CLASH * model.clashes(plan) as f64
            + if growth > 0.0 { price::GROWING * growth.ln_1p() } else { price::SHRINKING * growth }
            + price::OTHER_STARTS * model.traffic_at(plan, self.anywhere)
            + price::ALIGNED_START * model.traffic_at(plan, Starts::at(0, model.shape.line))
            + price::HOT_LINE * model.hot_lines(plan)
            + price::PADDING * plan.padding.len() as f64
            + price::JOINED_RUNS * joined.count() as f64
            + price::BREAK * breaks.count().min(price::MOST_BREAKS) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::super::cost::{Demand, Touch, Workload};
    use super::super::shape::{Part, Shape};
    use super::*;

    #[test]
    fn huge_types_get_a_plan_within_the_effort() {
        // Holes of seven bytes can be filled; for those of three, every member is looked at in vain.
        [1, 5].into_iter().for_each(search_pairs);
    }

    /// Searches a type made of many pairs of `char[bytes]` and `long`.
    fn search_pairs(bytes: u64) {
        const PAIRS: u64 = 2000;
        let part = |byte: u64, size: u64, alignment| Part {
            bits: 8 * byte..8 * (byte + size),
            alignment,
            cell: None,
            is_bitfield: false,
            gap: None,
        };
        let parts = (0..PAIRS).flat_map(|pair| [part(16 * pair, bytes, 1), part(16 * pair + 8, 8, 8)]);
        let shape =
            Shape::new(parts.collect(), 0..2 * PAIRS as usize, 16 * PAIRS, 8, Default::default(), Vec::new());
        let touch = |part| Touch { part, bytes: 0..8, chance: 1.0, writes: false, is_indexed: false };
        let demands = vec![Demand { weight: 1.0, touches: [3, 1001].map(touch).into() }];
        let workload =
            Workload { demands, conflicts: Vec::new(), starts: Starts::at(0, shape.line), is_walked: false };
        let model = Model::new(&shape, &workload);

        let search = Search::new(&model);
        search.try_out(&search.variants(search.used.clone())[0]);
        assert_eq!(search.spent.get() > 2 * search.per_try, bytes == 5);
        // The smaller type starts anywhere on a line, so two neighbours straddle one time in eight.
        assert!(model.hot_lines(&search.run()) <= 1.125);
        assert!(search.spent.get() < 2 * EFFORT);
    }
}
