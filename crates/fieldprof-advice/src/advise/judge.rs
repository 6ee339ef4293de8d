//! Decides whether one type is worth changing, and writes the advice.

use fieldprof_profile::CacheLine;
use fieldprof_types::{Language, Layout};

use super::cost::Model;
use super::result::{Advice, Padding};
use super::shape::Plan;
use super::usage::Usage;
use super::workload::{self, Contention};
use super::{declare, explain, rules, search, split};
use crate::check::TypeRules;
use crate::lines::Starts;
use crate::members::member_name;
use crate::sharing::{Contender, Finding};
use crate::watch::{Objects, Watch};
use crate::words::{Caution, Motive, Verdict};

/// Fewer samples than this say too little of how a type is used.
const LEAST_SAMPLES: u64 = 10;
/// A change must save this share of the cache lines that are fetched, or of the size.
const WORTHWHILE: f64 = 0.2;

pub(super) struct Case<'a> {
    pub usage: &'a Usage,
    pub layout: &'a Layout,
    pub line: CacheLine,
    pub others: &'a [Usage],
    pub watch: &'a Watch,
    pub findings: &'a [(Finding, Vec<Contender<'a>>)],
    /// Whether the user asked for this type, and so wants a better order even if it may not pay.
    pub is_named: bool,
}

/// A plan that is worth following.
struct Change {
    plan: Plan,
    gain_percent: f64,
    verdict: Verdict,
}

impl Case<'_> {
    /// The advice, and whether it is to change anything.
    pub fn judge(&self) -> (Advice, bool) {
        let Self { usage, layout, watch, .. } = *self;
        let mut advice = self.as_it_is();
        let too_few = (advice.samples < LEAST_SAMPLES).then_some(Verdict::TooFewSamples(advice.samples));
        if let Some(why) = rules::obstacle(layout).or(too_few) {
            advice.verdict = why;
            return (advice, false);
        }
        let header = rules::header(usage, layout, self.others);
        let pinned =
            if rules::is_tuple(layout) { layout.members.len() } else { header.as_ref().map_or(0, |it| it.0) };
        let shape = rules::shape(layout, pinned, self.line);
        let objects = watch.objects.get(&usage.identity).filter(|objects| objects.is_telling());
        let contention = Contention::of(usage.identity, self.findings, self.line);
        let weighed = workload::weigh(usage, layout, watch, self.line);
        let workload = workload::workload(&shape, &weighed, objects, contention, watch);
        let model = Model::new(&shape, &workload);

        let change = self.change(&model, contention, objects);
        let plan = change.as_ref().map_or_else(|_| shape.today(), |change| change.plan.clone());
        advice.starts = workload.starts.offsets().collect();
        advice.starts_sampled = objects.is_some();
        advice.mean_hot_lines_before = model.hot_lines(&shape.today());
        advice.mean_hot_lines_after = model.hot_lines(&plan);
        advice.hot_lines_before = rounded(advice.mean_hot_lines_before);
        advice.hot_lines_after = rounded(advice.mean_hot_lines_after);
        advice.groups = explain::groups(layout, &model, &plan, &weighed);
        advice.straddles = explain::straddles(layout, &model, objects.is_some());
        let is_changed = change.is_ok();
        match change {
            Ok(change) => {
                advice.moves = explain::moves(layout, &model, &plan, &weighed);
                self.adopt(&mut advice, &model, change);
                if plan.order != shape.today().order || !plan.padding.is_empty() {
                    advice.warnings.extend(header.map(|(_, why)| why));
                    advice.warnings.extend(rules::cautions(layout, &shape, &plan));
                }
                advice.warnings.extend(self.placement_cautions(&model, &plan, objects));
            }
            Err(why) => advice.verdict = why,
        }
        if self.is_named || rules::foreign_header(layout).is_none() {
            advice.rules = guards(&advice, &model, &plan);
        }
        let may_split = workload.conflicts.is_empty()
            && advice.align.is_none()
            && rules::foreign_header(layout).is_none();
        if may_split && objects.and_then(Objects::few).is_none() && (self.is_named || !usage.is_cached()) {
            self.consider_split(&mut advice, &model, &plan);
        }
        let is_split = advice.split.as_ref().is_some_and(|split| split.is_advised);
        (advice, is_changed || is_split)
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
    fn change(
        &self,
        model: &Model,
        contention: Contention,
        objects: Option<&Objects>,
    ) -> Result<Change, Verdict> {
        if let Some(header) = rules::foreign_header(self.layout).filter(|_| !self.is_named) {
            return Err(Verdict::Foreign(header));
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
        let parts_objects =
            contention.between_objects > 0.0 && today.alignment < line && !self.layout.is_packed;
        let (gain_percent, verdict) = if parts_members || parts_objects {
            if !parts_members {
                plan = today;
            }
            if parts_objects {
                (plan.alignment, plan.size) = (line, plan.size.next_multiple_of(line));
            }
            let gain = (contention.between_members + contention.between_objects).min(self.usage.percent());
            (gain, if parts_members { Verdict::PartMembers } else { Verdict::PartObjects })
        } else if few.is_some()
            && (contention.is_true || contention.between_members + contention.between_objects > 0.0)
        {
            return Err(Verdict::Contended);
        } else if let Some(count) = few.filter(|_| !self.is_named) {
            return Err(Verdict::FewObjects(count));
        } else if self.usage.is_cached() && !self.is_named {
            return Err(Verdict::Cached);
        } else if saved >= WORTHWHILE || (self.is_named && saved >= WORTHWHILE / 2.0 && lines_saved >= 0.5) {
            (if few.is_some() { 0.0 } else { percent * saved }, Verdict::Gather)
        } else if shrunk >= WORTHWHILE && saved >= 0.0 && (few.is_none() || self.is_named) {
            (percent * saved.max(shrunk / 2.0), Verdict::FillHoles)
        } else if could_align && objects.is_some() && if_aligned >= WORTHWHILE {
            return Err(Verdict::Misaligned { line, saved: if_aligned });
        } else {
            return Err(if saved >= 0.05 { Verdict::SmallGain(saved) } else { Verdict::NoGain });
        };
        Ok(Change { plan, gain_percent, verdict })
    }

    fn adopt(&self, advice: &mut Advice, model: &Model, Change { plan, gain_percent, verdict }: Change) {
        let members = &self.layout.members;
        let declared = plan.order.iter().filter(|&&part| rules::is_declared(&members[part]));
        (advice.order, advice.offsets) =
            declared.map(|&part| (member_name(&members[part]), plan.offsets[part] / 8)).unzip();
        let padding = |&(before, bytes): &(Option<usize>, u64)| Padding {
            before: before.map(|part| member_name(&members[part])),
            bytes,
            reason: if before.is_some() { Motive::PadsApart } else { Motive::KeepsSize },
        };
        advice.padding = plan.padding.iter().map(padding).collect();
        advice.align = (plan.alignment > self.layout.alignment).then_some(plan.alignment);
        advice.advised_layout = rules::planned(self.layout, model.shape, &plan);
        advice.declaration = Some(declare::declaration(&advice.advised_layout));
        (advice.size_after, advice.gain_percent, advice.verdict) = (plan.size, gain_percent, verdict);
    }

    fn placement_cautions(&self, model: &Model, plan: &Plan, objects: Option<&Objects>) -> Vec<Caution> {
        let is_aligned = plan.alignment > self.layout.alignment;
        let relies_on_start = model.traffic_at(plan, Starts::at(0, self.line)) > 1.1 * model.traffic(plan);
        let few = objects.and_then(Objects::few).map(Caution::FewObjects);
        let little_gain = few.or(self.usage.is_cached().then_some(Caution::Cached));
        let cautions = [
            (is_aligned && self.layout.language == Language::C)
                .then_some(Caution::HeapAlignment(plan.alignment)),
            model.starts(plan).only().filter(|_| relies_on_start).map(Caution::ReliesOnStart),
            little_gain.filter(|_| !is_aligned && model.workload.conflicts.is_empty()),
            self.layout.name.ends_with('>').then_some(Caution::Generic),
        ];
        cautions.into_iter().flatten().collect()
    }

    fn consider_split(&self, advice: &mut Advice, model: &Model, plan: &Plan) {
        let Some((mut split, hot)) = split::split(self.layout, model) else { return };
        // In a walk through an array, a small object shares its line with the next ones.
        let share = hot.size as f64 / self.line.bytes() as f64 / model.hot_lines(plan).max(1.0);
        split.is_advised = model.workload.is_walked && share <= 1.0 - WORTHWHILE;
        if split.is_advised {
            advice.gain_percent = self.usage.waiting_percent() * (1.0 - share * model.traffic(plan));
            advice.rules = self.size_rule(Some(hot.size));
            if advice.declaration.is_none() {
                advice.advised_layout = hot;
            }
            advice.verdict = Verdict::Split;
        }
        advice.split = Some(split);
    }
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
