//! Looks for the order that takes the fewest bytes, with as few moves as it can.

use std::cmp::Reverse;

use super::shape::{Placer, Plan, Shape};

/// In a type with more units, none is moved singly.
const FEW_UNITS: usize = 48;

/// Today's plan if none is smaller.
pub(super) fn smallest(shape: &Shape) -> Plan {
    let (mut order, mut best) = (Vec::from_iter(0..shape.units.len()), shape.today());
    let by_holes = placed(shape, &without_holes(shape)).filter(|plan| plan.size < best.size);
    while order.len() <= FEW_UNITS && by_holes.as_ref().is_none_or(|it| it.size < best.size) {
        let moved = |(from, to): (usize, usize)| {
            let mut moved = order.clone();
            let unit = moved.remove(from);
            moved.insert(to, unit);
            Some((placed(shape, &moved)?, moved, from.abs_diff(to)))
        };
        let moves = (0..order.len()).flat_map(|from| (0..order.len()).map(move |to| (from, to)));
        let better =
            moves.filter_map(moved).filter(|it| it.0.size < best.size).min_by_key(|it| (it.0.size, it.2));
        let Some((plan, moved, _)) = better else { break };
        (best, order) = (plan, moved);
    }
    by_holes.filter(|plan| plan.size < best.size).unwrap_or(best)
}

/// Takes next the unit that leaves the least hole, and of those the most aligned.
fn without_holes(shape: &Shape) -> Vec<usize> {
    let (mut left, mut order, mut placer) =
        (Vec::from_iter(0..shape.units.len()), Vec::new(), Placer::new(shape));
    let cost = |placer: &Placer, unit: usize| {
        let parts = &shape.units[unit];
        (placer.would_join_runs(parts), placer.try_out(parts).start, Reverse(shape.unit_alignment(unit)))
    };
    while let Some(next) = (0..left.len()).min_by_key(|&at| cost(&placer, left[at])) {
        placer.push(&shape.units[left[next]]);
        order.push(left.remove(next));
    }
    order
}

/// `None` if the order breaks something that the program relies on.
fn placed(shape: &Shape, order: &[usize]) -> Option<Plan> {
    let mut placer = Placer::new(shape);
    for parts in order.iter().map(|&unit| &shape.units[unit]) {
        (!placer.would_join_runs(parts)).then(|| placer.push(parts))?;
    }
    Some(placer.finish(0)).filter(|plan| shape.breaches(plan) == 0)
}
