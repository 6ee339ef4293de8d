//! Decides whether one type is worth changing, and writes the advice.

use fieldprof_profile::CacheLine;
use fieldprof_source::{Code, Definition, Dependence, Hold, Reliance, Slot};
use fieldprof_types::{Language, Layout};

use super::cost::Model;
use super::result::{Advice, Change, Padding};
use super::shape::{Placer, Plan, Shape};
use super::smallest::smallest;
use super::stock::Stocks;
use super::usage::Usage;
use super::workload::{self, Contention};
use super::{explain, gain, rules, search, signs, split};
use crate::check::TypeRules;
use crate::lines::Starts;
use crate::members::member_name;
use crate::sharing::{Contender, Finding};
use crate::watch::{Objects, Watch};
use crate::words::{Caution, Library, Motive, Verdict};

/// Fewer samples than this say too little of how a type is used.
const LEAST_SAMPLES: u64 = 10;
/// So many of the dependences that cost some gain are named.
const MOST_NAMED: usize = 4;
/// A smaller gain, in percent, gives way to a saving of memory.
const LEAST_GAIN: f64 = 5.0;
/// A change must save this share of the cache lines that are fetched, or of the size.
const WORTHWHILE: f64 = 0.2;

pub(super) struct Case<'a> {
    pub usage: &'a Usage,
    pub layout: &'a Layout,
    pub code: &'a Code<'a>,
    /// The library's type that holds this one, if the samples are that type's.
    pub wrapper: Option<&'a Usage>,
    /// Its objects, if the heap was followed.
    pub stocks: Option<Stocks<'a>>,
    pub line: CacheLine,
    pub others: &'a [Usage],
    pub watch: &'a Watch,
    pub findings: &'a [(Finding, Vec<Contender<'a>>)],
    /// Whether the user asked for this type, and so wants a better order even if it may not pay.
    pub is_named: bool,
}

/// A plan that is worth following.
struct Proposal {
    plan: Plan,
    gain_percent: f64,
    verdict: Verdict,
}

impl Case<'_> {
    /// The advice, and whether it is to change anything.
    pub fn judge(&self) -> (Advice, bool) {
        let (layout, mut advice) = (self.layout, self.as_it_is());
        let may_save = self.stocks.as_ref().is_some_and(Stocks::are_large);
        let too_few =
            (advice.samples < LEAST_SAMPLES && !may_save).then_some(Verdict::TooFewSamples(advice.samples));
        if let Some(why) = rules::obstacle(layout).or(too_few) {
            advice.verdict = why;
            return (advice, false);
        }
        // The source is read only if some change would pay with nothing in its way.
        let free = rules::shape(layout, Vec::new(), self.line);
        let (ideal, is_worthwhile) = self.assess(&free, None, &mut advice);
        if !is_worthwhile && (advice.split.is_none() || !self.is_named) {
            return (Advice { split: None, ..advice }, false);
        }
        let mut dependences = signs::dependences(self.usage, layout, self.others);
        let definition = self.code.definition(layout);
        dependences.splice(..0, definition.iter().flat_map(|it| it.dependences.iter().cloned()));
        let is_contended =
            Contention::of(self.usage.identity, self.findings, self.line).between_members > 0.0;
        let holds = dependences
            .iter()
            .flat_map(|it| holds_of(it, layout, is_contended))
            .chain(definition.is_err().then_some(Hold::Everything));
        let mut shape = rules::shape(layout, holds.collect(), self.line);
        let declared = Vec::from_iter(definition.iter().flat_map(Definition::declared_order));
        shape.declared.sort_by_key(|&unit| declared.iter().position(|&it| it == shape.units[unit].start));

        let mut bound = Advice { place: definition.as_ref().ok().map(Definition::place), ..self.as_it_is() };
        let (plan, is_advised) = self.assess(&shape, definition.as_ref().ok(), &mut bound);
        let gaps = dependences.iter().find(|it| it.reliance == Reliance::Gaps && bound.declaration.is_some());
        bound.warnings.extend(gaps.map(|it| Caution::KeepsGaps(it.place.clone())));
        let forbids_split = |it: &Dependence| {
            ideal == free.today() && matches!(it.hold, Hold::Everything | Hold::Size | Hold::First(_))
        };
        let mut in_the_way = dependences
            .into_iter()
            .filter(|it| free.breaks(&ideal, &it.hold) || forbids_split(it))
            .collect::<Vec<_>>();
        in_the_way.sort_by_key(|it| (it.hold != Hold::Everything, it.reliance != Reliance::Comment));
        match (is_advised, in_the_way.first(), definition) {
            (false, Some(first), _) if is_worthwhile && first.hold == Hold::Everything => {
                bound.verdict = Verdict::Bound(first.clone())
            }
            (false, _, Err(lack)) if is_worthwhile => bound.verdict = Verdict::Unchecked(lack),
            (false, Some(first), _) if is_worthwhile => bound.verdict = Verdict::Bound(first.clone()),
            (true, ..) if plan != ideal => {
                in_the_way.retain(|it| !matches!(it.hold, Hold::Together(_) | Hold::Spaced(_)));
                in_the_way.dedup_by(|a, b| a.place == b.place);
                bound.warnings.splice(..0, in_the_way.into_iter().take(MOST_NAMED).map(Caution::Kept));
            }
            _ => {}
        }
        (bound, is_advised)
    }

    /// Fills the advice in. Returns the plan, and whether that or a split is worth following.
    fn assess(&self, shape: &Shape, definition: Option<&Definition>, advice: &mut Advice) -> (Plan, bool) {
        let Self { usage, layout, watch, .. } = *self;
        let objects =
            watch.objects.get(&self.wrapper.unwrap_or(usage).identity).filter(|objects| objects.is_telling());
        let contention = Contention::of(usage.identity, self.findings, self.line);
        let weighed = workload::weigh(usage, layout, watch, self.line);
        let workload = workload::workload(shape, &weighed, objects, contention, watch);
        let model = Model::new(shape, &workload);

        let for_time = match usage.samples() {
            samples @ ..LEAST_SAMPLES => Err(Verdict::TooFewSamples(samples)),
            _ => self.propose(&model, contention, objects),
        };
        let proposal = self.or_smaller(for_time, &model);
        let plan = proposal.as_ref().map_or_else(|_| shape.today(), |it| it.plan.clone());
        advice.starts = workload.starts.offsets().collect();
        advice.starts_sampled = objects.is_some();
        advice.mean_hot_lines_before = model.hot_lines(&shape.today());
        advice.mean_hot_lines_after = model.hot_lines(&plan);
        advice.hot_lines_before = rounded(advice.mean_hot_lines_before);
        advice.hot_lines_after = rounded(advice.mean_hot_lines_after);
        advice.groups = explain::groups(layout, &model, &plan, &weighed);
        advice.straddles = explain::straddles(layout, &model, objects.is_some());
        let is_changed = proposal.is_ok();
        match proposal {
            Ok(proposal) => {
                advice.moves = explain::moves(layout, &model, &plan, &weighed);
                self.adopt(advice, &model, proposal, definition);
                advice.warnings.extend(self.placement_cautions(&model, &plan, objects));
            }
            Err(why) => advice.verdict = why,
        }
        if self.is_named || self.library().is_none() {
            advice.rules = guards(advice, &model, &plan);
        }
        let may_split = workload.conflicts.is_empty() && advice.align.is_none() && self.library().is_none();
        if may_split
            && usage.samples() >= LEAST_SAMPLES
            && objects.and_then(Objects::few).is_none()
            && (self.is_named || !usage.is_cached())
        {
            self.consider_split(advice, &model, objects, definition);
        }
        (plan, is_changed || advice.split.as_ref().is_some_and(|split| split.is_advised))
    }

    fn library(&self) -> Option<Library> {
        rules::foreign_header(self.layout)
            .or_else(|| self.code.dependency_of(self.layout).map(Library::Crate))
    }

    fn as_it_is(&self) -> Advice {
        let layout = self.layout;
        let declared = layout.members.iter().filter(|member| rules::is_declared(member));
        let (order, offsets) = declared.map(|member| (member_name(member), member.offset())).unzip();
        Advice {
            type_name: layout.name.to_string(),
            samples: self.usage.samples(),
            percent: self.usage.percent(),
            order,
            offsets,
            live_objects: self.stocks.as_ref().map(Stocks::objects),
            size_before: layout.size,
            size_after: layout.size,
            layout: layout.clone(),
            advised_layout: layout.clone(),
            rules: self.size_rule(self.is_named.then_some(layout.size)),
            ..Advice::default()
        }
    }

    fn size_rule(&self, max_size: Option<u64>) -> TypeRules {
        TypeRules {
            name: self.layout.name.to_string(),
            max_size,
            cache_line: self.line,
            ..TypeRules::default()
        }
    }

    /// The change to make, or why there is none.
    fn propose(
        &self,
        model: &Model,
        contention: Contention,
        objects: Option<&Objects>,
    ) -> Result<Proposal, Verdict> {
        if let Some(library) = self.library() {
            return Err(Verdict::Foreign(library));
        } else if self.wrapper.is_some() || model.shape.holds.contains(&Hold::Everything) {
            return Err(Verdict::NoGain);
        }
        let (today, mut plan) = (model.shape.today(), search::best(model));
        let saved = 1.0 - model.traffic(&plan);
        let shrunk = 1.0 - plan.size as f64 / today.size.max(1) as f64;
        let lines_saved = model.hot_lines(&today) - model.hot_lines(&plan);
        let line = self.line.bytes();
        let could_align = today.size.is_multiple_of(line) || line.is_multiple_of(today.size);
        let if_aligned = 1.0 - model.traffic_at(&today, Starts::at(0, model.shape.line));
        let few = objects.and_then(Objects::few);
        let percent = self.usage.waiting_percent();
        let parts_members = model.clashes(&plan) < model.clashes(&today);
        let is_crowded = contention.between_objects > 0.0 && today.alignment < line;
        let apart =
            is_crowded.then(|| apart(model.shape, if parts_members { &plan } else { &today })).flatten();
        let time_saved = model.time_saved(&plan);
        let (gain_percent, verdict) = if parts_members || apart.is_some() {
            plan = apart.unwrap_or(plan);
            let cost = (contention.between_members + contention.between_objects).min(percent);
            (gain::CONTENTION * cost, if parts_members { Verdict::PartMembers } else { Verdict::PartObjects })
        } else if few.is_some()
            && (contention.is_true || contention.between_members + contention.between_objects > 0.0)
        {
            return Err(Verdict::Contended);
        } else if let Some(count) = few.filter(|_| !self.is_named) {
            return Err(Verdict::FewObjects(count));
        } else if self.usage.is_cached() && !self.is_named {
            return Err(Verdict::Cached);
        } else if saved >= WORTHWHILE && (self.is_named || time_saved > 0.0)
            || (self.is_named && saved >= WORTHWHILE / 2.0 && lines_saved >= 0.5)
        {
            (if few.is_some() { 0.0 } else { percent * time_saved }, Verdict::Gather)
        } else if shrunk >= WORTHWHILE && saved >= 0.0 && (few.is_none() || self.is_named) {
            (percent * time_saved.max(gain::of_less_data(today.size, plan.size)), Verdict::FillHoles)
        } else if could_align && objects.is_some() && if_aligned >= WORTHWHILE {
            return Err(Verdict::Misaligned { line, saved: if_aligned });
        } else {
            return Err(if saved >= 0.05 { Verdict::SmallGain(saved) } else { Verdict::NoGain });
        };
        Ok(Proposal { plan, gain_percent, verdict })
    }

    /// A change that saves time stays, unless all it does is fill holes and another order fills more.
    fn or_smaller(&self, for_time: Result<Proposal, Verdict>, model: &Model) -> Result<Proposal, Verdict> {
        let is_free = self.library().is_none()
            && model.workload.conflicts.is_empty()
            && self.layout.language != Language::Rust;
        let Some(stocks) = self.stocks.as_ref().filter(|it| is_free && it.are_large()) else {
            return for_time;
        };
        let plan = smallest(model.shape);
        let saving = |plan: &Plan| stocks.saving(self.layout, plan.size);
        let stays = |it: &Proposal| {
            saving(&it.plan) >= saving(&plan)
                || (it.verdict != Verdict::FillHoles && it.gain_percent >= LEAST_GAIN)
        };
        match for_time {
            Err(Verdict::Contended) => for_time,
            Ok(proposal) if stays(&proposal) => Ok(proposal),
            _ if stocks.is_worthwhile(self.layout, plan.size) => {
                let gain_percent =
                    self.usage.waiting_percent() * gain::of_less_data(self.layout.size, plan.size);
                Ok(Proposal { plan, gain_percent, verdict: Verdict::FillHoles })
            }
            Err(Verdict::NoGain | Verdict::Cached | Verdict::TooFewSamples(_))
                if plan.size < self.layout.size && saving(&plan) == 0 =>
            {
                Err(Verdict::SameClass(plan.size))
            }
            _ => for_time,
        }
    }

    fn adopt(&self, advice: &mut Advice, model: &Model, proposal: Proposal, definition: Option<&Definition>) {
        let Proposal { plan, gain_percent, verdict } = proposal;
        let members = &self.layout.members;
        let declared = plan.order.iter().filter(|&&part| rules::is_declared(&members[part]));
        (advice.order, advice.offsets) =
            declared.map(|&part| (member_name(&members[part]), plan.offsets[part] / 8)).unzip();
        let padding = |&(before, bytes): &(Option<usize>, u64)| Padding {
            before: before.map(|part| member_name(&members[part])),
            bytes,
            reason: if before.is_some() || plan.size > self.layout.size {
                Motive::PadsApart
            } else {
                Motive::KeepsSize
            },
        };
        advice.padding = plan.padding.iter().map(padding).collect();
        advice.align = (plan.alignment > self.layout.alignment).then_some(plan.alignment);
        advice.advised_layout = rules::planned(self.layout, model.shape, &plan);
        if let Some(definition) = definition {
            let mut parts = plan.order.iter();
            let slot = |member: &fieldprof_types::LayoutMember| match members
                .iter()
                .any(|it| it.name == member.name)
            {
                true => parts.next().map(|&part| Slot::Member(part)),
                false => Some(Slot::Padding { name: member.label().to_owned(), bytes: member.size }),
            };
            let slots: Vec<_> = advice.advised_layout.members.iter().filter_map(slot).collect();
            let rewritten = definition.rearranged(&slots, advice.align);
            advice.declaration = Some(rewritten.declaration);
            advice.change = Some(Change { verdict: verdict.clone(), gain_percent, patch: rewritten.patch });
        }
        advice.saved_bytes = self.stocks.as_ref().map(|it| it.saving(self.layout, plan.size));
        (advice.size_after, advice.gain_percent, advice.verdict) = (plan.size, gain_percent, verdict);
    }

    fn placement_cautions(&self, model: &Model, plan: &Plan, objects: Option<&Objects>) -> Vec<Caution> {
        let is_aligned = plan.alignment > self.layout.alignment;
        let relies_on_start = model.traffic_at(plan, Starts::at(0, self.line)) > 1.1 * model.traffic(plan);
        let few = objects.and_then(Objects::few).map(Caution::FewObjects);
        let little_gain = few.or(self.usage.is_cached().then_some(Caution::Cached));
        let cautions = [
            model.starts(plan).only().filter(|_| relies_on_start).map(Caution::ReliesOnStart),
            little_gain.filter(|_| !is_aligned && model.workload.conflicts.is_empty()),
            self.layout.name.ends_with(['>', ']']).then_some(Caution::Generic),
        ];
        cautions.into_iter().flatten().collect()
    }

    fn consider_split(
        &self,
        advice: &mut Advice,
        model: &Model,
        objects: Option<&Objects>,
        definition: Option<&Definition>,
    ) {
        let Some(parts) = split::Parts::of(self.layout, model, self.wrapper.is_some()) else { return };
        let before = self.wrapper.map_or(self.layout.size, Usage::size);
        let after = before - (self.layout.size - parts.hot.size);
        let footprint = self.usage.footprint().max(objects.and_then(Objects::array_bytes).unwrap_or(0));
        let is_walked = model.workload.is_walked;
        let lines = model.hot_lines(&model.shape.today()).max(1.0);
        let saved = match self.usage.groups.first().is_some_and(|it| it.is_indexed)
            || objects.is_some_and(Objects::are_in_array)
        {
            true => gain::of_split(footprint, (before, after), lines, is_walked, self.line),
            false => 0.0,
        };
        let gain_percent = self.usage.waiting_percent() * saved;
        let mut split = parts.describe(self.layout, definition, gain_percent);
        split.is_advised = saved > 0.0;
        split.wrapper = self.wrapper.map(|outer| (outer.name.to_string(), before, after));
        if split.is_advised && (is_walked || advice.moves.is_empty()) {
            advice.rules = self.size_rule(Some(parts.hot.size));
            (advice.gain_percent, advice.verdict) = (gain_percent, Verdict::Split);
            if advice.moves.is_empty() {
                advice.advised_layout = parts.hot;
            }
        }
        advice.split = Some(split);
    }
}

/// A list of values needs only the order of its members, so padding may come between those that contend.
fn holds_of(dependence: &Dependence, layout: &Layout, may_pad: bool) -> Vec<Hold> {
    match dependence.hold {
        Hold::First(count) if may_pad && dependence.reliance == Reliance::Positional => {
            (1..layout.members.len())
                .map(|member| Hold::Before(member.min(count).saturating_sub(1), member))
                .collect()
        }
        ref hold => vec![hold.clone()],
    }
}

/// A plan in which no two objects share a line: by alignment, or else by padding at the end.
fn apart(shape: &Shape, plan: &Plan) -> Option<Plan> {
    let line = shape.line.bytes();
    let aligned = Plan { alignment: line, size: plan.size.next_multiple_of(line), ..plan.clone() };
    let padded =
        Placer::resume(shape, plan).finish(shape.clear_of(plan.size).next_multiple_of(shape.alignment));
    let is_allowed =
        |it: &Plan| shape.holds.iter().all(|hold| !shape.breaks(it, hold) || shape.breaks(plan, hold));
    [Some(aligned), shape.tail().is_empty().then_some(padded)].into_iter().flatten().find(is_allowed)
}

/// A half counts as the better case: the figure is the lines that most objects need, or half of them.
fn rounded(lines: f64) -> u64 {
    (lines - 0.01).round() as u64
}

/// The rules that keep what is good in the advised layout.
fn guards(advice: &Advice, model: &Model, plan: &Plan) -> TypeRules {
    let (layout, line) = (&advice.advised_layout, model.shape.line.bytes());
    let name = |part: usize| advice.layout.members[part].name.as_deref().map(str::to_owned);
    let together = advice.groups.iter().map(|group| [&group.reads[..], &group.writes].concat());
    let apart = model.workload.conflicts.iter().filter_map(|&(a, b)| Some(vec![name(a)?, name(b)?]));
    let mut rules = TypeRules {
        name: advice.type_name.clone(),
        max_size: Some(layout.size),
        min_align: (layout.alignment >= line).then_some(line),
        no_holes: layout.summary().holes == 0,
        starts: model.starts(plan).only().filter(|&start| start != 0).into_iter().collect(),
        same_line: together.filter(|names| names.len() > 1).collect(),
        different_lines: apart.collect(),
        cache_line: model.shape.line,
    };
    rules.keep_what_holds(layout);
    rules
}
