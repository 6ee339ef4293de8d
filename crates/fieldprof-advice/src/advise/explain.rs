//! Says what is used together, what straddles, and why each member moves.

use fieldprof_profile::{source_at, without_parameters};
use fieldprof_types::{Layout, LayoutMember};

use super::cost::Model;
use super::result::{Group, Move, Straddle};
use super::rules::is_declared;
use super::shape::Plan;
use super::workload::Weighed;
use crate::members::member_name;
use crate::words::{Motive, UsedIn};

/// Groups with less than this share of the type's samples are not shown.
const LEAST_SHOWN: f64 = 0.02;
const MOST_SHOWN: usize = 8;

/// The path to a member, as far as it means something to the type's author.
fn path_name(layout: &Layout, indexes: &[u32]) -> String {
    let mut names = Vec::new();
    let mut last = None;
    for (_, member) in layout.path(indexes) {
        names.extend(member.name.as_deref());
        last = Some(member);
        let is_foreign =
            member.nested.as_deref().is_some_and(|inner| super::rules::foreign_header(inner).is_some());
        if member.array.is_some() || (is_foreign && member.name.is_some()) {
            break;
        }
    }
    if names.is_empty() { last.map(member_name).unwrap_or_default() } else { names.join(".") }
}

pub(super) fn groups(layout: &Layout, model: &Model, plan: &Plan, weighed: &[Weighed]) -> Vec<Group> {
    let total: f64 = weighed.iter().map(|each| each.group.percent).sum();
    let mut shown: Vec<Group> = Vec::new();
    for Weighed { group, demand, .. } in weighed {
        let mut reaches: Vec<_> =
            group.reaches.iter().filter(|reach| reach.chance >= super::cost::HOT).collect();
        reaches.sort_by_key(|reach| &reach.indexes);
        let names = |writes: bool| {
            let chosen = reaches.iter().filter(|reach| reach.writes == writes);
            let mut names: Vec<_> = chosen.map(|reach| path_name(layout, &reach.indexes)).collect();
            names.dedup();
            names
        };
        let (mut reads, writes) = (names(false), names(true));
        reads.retain(|name| !writes.contains(name));
        let function = group.function.as_deref().map(|name| without_parameters(name).to_owned());
        // An unrolled loop does the same to several objects.
        match shown
            .iter_mut()
            .find(|other| (&other.function, &other.reads, &other.writes) == (&function, &reads, &writes))
        {
            Some(same) => same.percent += group.percent,
            None => shown.push(Group {
                function,
                source: source_at(&group.program, group.addresses[0]),
                is_loop: group.is_loop,
                percent: group.percent,
                reads,
                writes,
                lines_before: demand.lines(&model.shape.today(), model.workload.starts),
                lines_after: demand.lines(plan, model.starts(plan)),
            }),
        }
    }
    shown.retain(|group| group.percent >= LEAST_SHOWN * total);
    shown.sort_by(|a, b| b.percent.total_cmp(&a.percent));
    shown.truncate(MOST_SHOWN);
    shown
}

/// The hot members that would fit on a line but lie on two.
pub(super) fn straddles(layout: &Layout, model: &Model, are_starts_sampled: bool) -> Vec<Straddle> {
    let (today, starts) = (model.shape.today(), model.workload.starts);
    let straddle = |(part, member): (usize, &LayoutMember)| {
        let bytes = model.used_bytes(&today, part);
        let crosses = |start| starts.line.spanned_by(&bytes, start).count() > 1;
        let share = starts.mean(|start| f64::from(crosses(start)));
        let is_scalar = member.nested.is_none() && member.array.is_none();
        // Some start splits nearly any struct or array, so that alone is no news.
        let is_news = share >= 0.5
            || (is_scalar && share > 0.0)
            || (crosses(0) && (!are_starts_sampled || share > 0.0));
        (model.is_hot(part) && bytes.end - bytes.start <= starts.line.bytes() && is_news).then(|| Straddle {
            member: member_name(member),
            offset: bytes.start,
            size: bytes.end - bytes.start,
            percent_of_objects: 100.0 * share,
        })
    };
    layout.members.iter().enumerate().filter_map(straddle).collect()
}

/// The fewest members that have to be taken out and put back elsewhere, and those that get padding.
pub(super) fn moves(layout: &Layout, model: &Model, plan: &Plan, weighed: &[Weighed]) -> Vec<Move> {
    let staying = staying(model, plan);
    let today = model.shape.today();
    let is_parted = |&part: &usize| {
        let clashes = |&&pair: &&(usize, usize)| model.share_a_line(&today, model.workload.starts, pair);
        model.workload.conflicts.iter().filter(clashes).any(|&(a, b)| a == part || b == part)
    };
    let moved = plan.order.iter().copied().filter(|&part| is_declared(&layout.members[part]));
    let moved = moved
        .filter(|part| !staying[*part] || (is_parted(part) && plan.offsets[*part] != today.offsets[*part]));
    let describe = |part: usize| Move {
        member: member_name(&layout.members[part]),
        from: layout.members[part].offset(),
        to: plan.offsets[part] / 8,
        reason: reason(layout, model, plan, weighed, part),
    };
    moved.map(describe).collect()
}

/// The heaviest run of members that keep their relative order. Hot ones weigh least, since theirs
/// are the reasons worth reading.
fn staying(model: &Model, plan: &Plan) -> Vec<bool> {
    let mut runs: Vec<(u64, Option<usize>)> = Vec::new();
    for &part in &plan.order {
        let weight = if model.is_hot(part) && plan.offsets[part] != model.shape.parts[part].bits.start {
            1
        } else {
            4
        };
        let before =
            (0..runs.len()).filter(|&place| plan.order[place] < part).max_by_key(|&place| runs[place].0);
        runs.push((weight + before.map_or(0, |place| runs[place].0), before));
    }
    let mut staying = vec![false; plan.order.len()];
    let last = (0..runs.len()).max_by_key(|&place| runs[place].0);
    std::iter::successors(last, |&place| runs[place].1).for_each(|place| staying[plan.order[place]] = true);
    staying
}

fn reason(layout: &Layout, model: &Model, plan: &Plan, weighed: &[Weighed], part: usize) -> Motive {
    let name = |part: usize| member_name(&layout.members[part]);
    let conflicts = &model.workload.conflicts;
    let uses =
        |each: &&Weighed| each.demand.touches.iter().any(|touch| touch.part == part && touch.is_likely());
    if let Some(Weighed { group, demand, .. }) = weighed.iter().find(uses) {
        let writes =
            demand.touches.iter().any(|touch| touch.part == part && touch.writes && touch.is_likely());
        let used = UsedIn { function: group.function.clone(), writes };
        let rivals: Vec<_> = conflicts
            .iter()
            .filter(|&&(a, b)| a == part || b == part)
            .map(|&(a, b)| name(a + b - part))
            .collect();
        let mut mates: Vec<_> =
            demand.touches.iter().filter(|t| t.is_likely() && t.part != part).map(|t| t.part).collect();
        mates.sort_unstable();
        mates.dedup();
        return match (rivals.is_empty(), mates.is_empty()) {
            (false, _) => Motive::Rivals(used, rivals),
            (true, _) if !model.is_hot(part) => Motive::Seldom(used),
            (true, false) => Motive::Mates(used, mates.into_iter().map(name).collect()),
            (true, true) => Motive::Hot(used),
        };
    }
    let bytes = plan.bytes(model.shape, part);
    let offset = |part: usize| plan.offsets[part] / 8;
    let around = conflicts
        .iter()
        .filter(|&&(a, b)| (offset(a).min(offset(b))..offset(a).max(offset(b))).contains(&bytes.start));
    let later = plan.order.iter().skip_while(|&&other| other != part).skip(1);
    let is_in_hole =
        |&next: &usize| bytes.start.next_multiple_of(model.shape.parts[next].alignment) >= bytes.end;
    let unit = model.shape.units.iter().find(|unit| unit.contains(&part));
    if let Some(hot) = unit.and_then(|unit| unit.clone().find(|&other| model.is_hot(other))) {
        Motive::BitfieldRun(name(hot))
    } else if let Some(&(a, b)) = around.min_by_key(|&&(a, b)| offset(a).abs_diff(offset(b))) {
        Motive::Separates(name(a), name(b))
    } else if let Some(&next) = later.clone().take(3).find(|next| is_in_hole(next)) {
        Motive::FillsHole(name(next))
    } else if later.clone().any(|&other| model.is_hot(other)) {
        Motive::LeadsIn
    } else {
        Motive::MakesRoom
    }
}
