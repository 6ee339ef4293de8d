//! What a layout costs: the cache lines that each use of an object brings in.

use std::ops::Range;

use super::shape::{Plan, Shape};
use crate::lines::{HEAP_ALIGNMENT, Starts, alignment_of, overlap};

/// A member is hot if it is used at least this often, compared with the most used one.
pub(super) const HOT: f64 = 0.15;

/// What each later line of an object costs, compared with its first.
const LATER_LINE: f64 = 0.25;
/// A smaller saving of lines is only that of objects which happen to straddle two.
const LEAST_LINES: f64 = 0.4;

/// How long a use of so many lines of one object waits, compared with a use of one.
pub(super) fn time_of(lines: f64) -> f64 {
    1.0 + LATER_LINE * (lines - 1.0).max(0.0)
}

/// Bytes of a direct member that a group uses.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Touch {
    pub part: usize,
    /// From the member's first byte.
    pub bytes: Range<u64>,
    /// The share of the group's passes that use them.
    pub chance: f64,
    pub writes: bool,
    /// Whether a variable index may take it anywhere in the member.
    pub is_indexed: bool,
}

impl Touch {
    pub fn place(&self, plan: &Plan) -> Range<u64> {
        let offset = plan.offsets[self.part] / 8;
        offset + self.bytes.start..offset + self.bytes.end
    }

    pub fn is_likely(&self) -> bool {
        self.chance >= HOT
    }
}

/// Members that are used together, through one object.
#[derive(Clone, Debug, Default)]
pub(super) struct Demand {
    /// The share of the type's samples.
    pub weight: f64,
    /// Likeliest first.
    pub touches: Vec<Touch>,
}

impl Demand {
    /// The lines that one pass can be expected to use.
    pub fn lines(&self, plan: &Plan, starts: Starts) -> f64 {
        let mut seen = Vec::with_capacity(8);
        starts.mean(|start| {
            seen.clear();
            let mut sum = 0.0;
            for touch in &self.touches {
                for line in starts.line.spanned_by(&touch.place(plan), start) {
                    if !seen.contains(&line) {
                        seen.push(line);
                        sum += touch.chance;
                    }
                }
            }
            sum
        })
    }
}

/// All that is known of how a type is used.
#[derive(Clone, Debug)]
pub(super) struct Workload {
    pub demands: Vec<Demand>,
    /// Pairs of parts that threads would contend for if they shared a line.
    pub conflicts: Vec<(usize, usize)>,
    pub starts: Starts,
    /// Whether objects are visited in the order of an array, so that neighbours share lines.
    pub is_walked: bool,
}

/// Prices plans for one type.
pub(super) struct Model<'a> {
    pub shape: &'a Shape,
    pub workload: &'a Workload,
    /// For each demand, the lines that it uses today.
    lines_today: Vec<f64>,
    /// For each part, how often it is used compared with the most used one.
    pub heat: Vec<f64>,
    /// For each part, the bytes from the first to the last that is used.
    used: Vec<Option<Range<u64>>>,
    /// Each hot member's likely touches, as if one pass made them all.
    hot: Demand,
}

impl<'a> Model<'a> {
    pub fn new(shape: &'a Shape, workload: &'a Workload) -> Self {
        let mut heat = vec![0.0; shape.parts.len()];
        let mut used: Vec<Option<Range<u64>>> = vec![None; shape.parts.len()];
        for demand in &workload.demands {
            // Code that uses much of an object makes fewer passes for its samples.
            let bytes: f64 =
                demand.touches.iter().map(|t| t.chance * (t.bytes.end - t.bytes.start) as f64).sum();
            let passes = demand.weight / (bytes / shape.line.bytes() as f64).max(1.0);
            let mut counted = vec![false; shape.parts.len()];
            for Touch { part, bytes, chance, is_indexed, .. } in &demand.touches {
                let whole = 0..(shape.parts[*part].bit_size() / 8).max(bytes.end);
                let bytes = if *is_indexed { &whole } else { bytes };
                if !std::mem::replace(&mut counted[*part], true) {
                    heat[*part] += passes * chance;
                }
                let span = used[*part].get_or_insert(bytes.clone());
                *span = span.start.min(bytes.start)..span.end.max(bytes.end);
            }
        }
        let most = heat.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        heat.iter_mut().for_each(|heat| *heat /= most);

        let touches = workload.demands.iter().flat_map(|demand| &demand.touches);
        let hot = touches.filter(|touch| touch.is_likely() && heat[touch.part] >= HOT);
        let mut hot: Vec<_> =
            hot.map(|touch| Touch { chance: 1.0, writes: false, ..touch.clone() }).collect();
        hot.sort_by_key(|touch| (touch.part, touch.bytes.start, touch.bytes.end));
        hot.dedup();

        let hot = Demand { weight: 1.0, touches: hot };
        let mut model = Self { shape, workload, lines_today: Vec::new(), heat, used, hot };
        let today = shape.today();
        model.lines_today =
            workload.demands.iter().map(|d| model.fetched(d, &today, workload.starts)).collect();
        model
    }

    pub fn is_hot(&self, part: usize) -> bool {
        self.heat[part] >= HOT
    }

    pub fn starts(&self, plan: &Plan) -> Starts {
        self.workload.starts.resized(self.shape.size, plan.size, plan.alignment)
    }

    fn fetched(&self, demand: &Demand, plan: &Plan, starts: Starts) -> f64 {
        let lines = demand.lines(plan, starts);
        let lines = if self.workload.is_walked {
            lines.min(plan.size as f64 / starts.line.bytes() as f64)
        } else {
            lines
        };
        lines.max(f64::EPSILON)
    }

    /// The lines that are fetched, as a share of today's, with each demand counting by its samples.
    pub fn traffic(&self, plan: &Plan) -> f64 {
        self.traffic_at(plan, self.starts(plan))
    }

    pub fn traffic_at(&self, plan: &Plan, starts: Starts) -> f64 {
        let demands = self.workload.demands.iter().zip(&self.lines_today);
        let (sum, weight) = demands.fold((0.0, 0.0), |(sum, weight), (demand, today)| {
            (sum + demand.weight * self.fetched(demand, plan, starts) / today, weight + demand.weight)
        });
        if weight > 0.0 { sum / weight } else { 1.0 }
    }

    /// The share of the waiting that a plan saves, wherever the heap puts the objects. Every use still
    /// waits for its first line, and the later lines mostly arrive meanwhile.
    pub fn time_saved(&self, plan: &Plan) -> f64 {
        let (today, line) = (self.shape.today(), self.shape.line);
        let starts =
            |plan: &Plan| Starts::aligned(plan.alignment.max(alignment_of(plan.size | HEAP_ALIGNMENT)), line);
        let saved = |demand: &Demand| {
            let [before, after] = [&today, plan].map(|plan| self.fetched(demand, plan, starts(plan)));
            let time = |lines: f64| if self.workload.is_walked { lines } else { time_of(lines) };
            let is_luck = !self.workload.is_walked && (before - after).abs() < LEAST_LINES;
            if is_luck { 0.0 } else { demand.weight * (1.0 - time(after) / time(before)) }
        };
        let weight: f64 = self.workload.demands.iter().map(|demand| demand.weight).sum();
        (self.workload.demands.iter().map(saved).sum::<f64>() / weight.max(f64::MIN_POSITIVE)).max(0.0)
    }

    /// The lines that hold hot members, as a mean over the objects.
    pub fn hot_lines(&self, plan: &Plan) -> f64 {
        self.hot.lines(plan, self.starts(plan))
    }

    /// The bytes of a part that are used; all of them if none is known to be.
    pub fn used_bytes(&self, plan: &Plan, part: usize) -> Range<u64> {
        let whole = plan.bytes(self.shape, part);
        let used = self.used[part].as_ref();
        used.map_or(whole.clone(), |used| whole.start + used.start..whole.start + used.end)
    }

    pub fn share_a_line(&self, plan: &Plan, starts: Starts, (a, b): (usize, usize)) -> bool {
        let (a, b) = (self.used_bytes(plan, a), self.used_bytes(plan, b));
        starts
            .offsets()
            .any(|start| overlap(&starts.line.spanned_by(&a, start), &starts.line.spanned_by(&b, start)))
    }

    /// The conflicts whose members can share a line.
    pub fn clashes(&self, plan: &Plan) -> usize {
        let starts = self.starts(plan);
        self.workload.conflicts.iter().filter(|&&pair| self.share_a_line(plan, starts, pair)).count()
    }
}
