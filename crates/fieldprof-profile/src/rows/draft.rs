//! A row whose type, reason and build are not numbered yet.

use std::sync::Arc;

use fieldprof_flow::{self as flow, Access, Target};
use fieldprof_image::FileId;
use fieldprof_perfdata::{Header, Precision};
use fieldprof_types::{DebugInfo, MemberPath, Step, Steps, TypeGraph, TypeId};

use super::suspect::{Start, Suspect};
use crate::cause::Probe;
use crate::charge::{self, Answer};
use crate::fold::{Fold, Key};
use crate::heap::Touch;
use crate::observe::Charged;
use crate::owner::{Course, levels};
use crate::untyped::Untyped;
use crate::{Context, Counts, Hit, Member, OtherAccess, Row, Site, Storage, Subject};

pub(super) struct Draft {
    /// Its event is the recording's.
    pub row: Row,
    pub file: Option<FileId>,
    pub subject: Result<(FileId, TypeId), Untyped>,
    /// What shared code may have been working on.
    pub candidates: Option<Arc<str>>,
    /// Whether its function holds a `rep` string instruction.
    pub has_repeat: bool,
    pub charged: Option<Box<Charged>>,
    pub tally: usize,
    /// How many calls above the sampled function the instruction lies.
    pub height: usize,
    /// `None` if the instruction accesses nothing.
    pub start: Option<Start>,
    pub probe: Option<Box<Probe>>,
    pub course: Option<Course>,
    /// Whether the sampled instruction is known not to wait for data.
    pub is_idle: bool,
    /// Whether the access is yet to come, so that the samples only tell its address.
    pub is_ahead: bool,
    /// Whether only its time can show that it waits.
    pub may_be_timed: bool,
    /// Whether its instruction has enough samples to be judged for each owner.
    pub is_hot: bool,
    /// Where on the heap its samples went.
    pub touches: Vec<Touch>,
    /// The samples that are split off the row, since their objects come from other sites.
    pub other_sites: Vec<(Option<Arc<Site>>, Counts)>,
}

pub(super) struct Drafter<'a> {
    fold: &'a Fold<'a>,
    header: &'a Header,
    contexts: Vec<Arc<Context>>,
}

impl<'a> Drafter<'a> {
    pub fn new(fold: &'a Fold, header: &'a Header) -> Self {
        Self { fold, header, contexts: fold.contexts.values().iter().cloned().map(Arc::new).collect() }
    }

    pub fn draft(&self, suspect: &Suspect, tally: usize) -> Draft {
        let (charge, (key, counts)) = (&suspect.charge, &self.fold.tallies[tally]);
        let (is_store, answer) = charge.answer(self.fold, Key { side: suspect.side, ..*key });
        let mut counts = counts.clone();
        if let Some(is_store) = is_store {
            *(if is_store { &mut counts.stores } else { &mut counts.loads }) = counts.samples;
            // A timer interrupts as soon as the stall ends; a counter's interrupt comes any time later.
            let is_timer = self.header.events.get(key.event as usize).is_some_and(|event| event.is_timer());
            let has_drifted = key.precision == Precision::UnknownSkid && !is_timer && charge.via.is_none();
            if charge.is_approximate || has_drifted {
                counts.approximate = counts.samples;
            }
        }
        let debug = charge.file.and_then(|file| charge::program(self.fold, file)?.debug());
        let width = charge.access.as_ref().map_or(0, |access| access.width);
        let row = Row {
            event: key.event as usize,
            address: charge.address,
            subject: answer
                .as_ref()
                .map(|answer| Subject::Hit(hit(answer, width, debug)))
                .unwrap_or_default(),
            via: charge.via.map(Arc::from),
            earlier_stores: charge.earlier_stores.iter().map(|store| other_access(store, debug)).collect(),
            context: (key.context != 0).then(|| self.contexts[key.context as usize].clone()),
            counts,
            ..Row::default()
        };
        let subject = answer.map(|answer| (answer.file, answer.target.ty));
        Draft {
            row,
            file: charge.file,
            subject,
            candidates: None,
            has_repeat: false,
            charged: None,
            tally,
            height: charge.height,
            start: is_store.map(|_| suspect.start),
            probe: suspect.probe.clone().map(Box::new),
            course: None,
            is_idle: suspect.is_idle,
            is_ahead: suspect.is_ahead,
            may_be_timed: false,
            is_hot: false,
            touches: Vec::new(),
            other_sites: Vec::new(),
        }
    }
}

fn hit(answer: &Answer, width: u32, debug: Option<&DebugInfo>) -> Hit {
    let target = answer.target;
    let counterpart = |other: &Target| match other.ty == target.ty {
        _ if other.member.steps.is_empty() => None,
        true => Some(other.member.text.as_str().into()),
        false => Some(format!("{}.{}", debug?.name(other.ty), other.member.text).into()),
    };
    Hit {
        ty: 0,
        member: (&target.member).into(),
        short_field: debug.and_then(|debug| short_field(debug, target)),
        width,
        also: target.also.iter().map(Member::from).collect(),
        counterpart: answer.counterpart.and_then(counterpart),
        is_indexed: target.is_indexed,
        storage: target.storage.into(),
        variable: answer.variable.cloned(),
        element: answer.element,
    }
}

/// `None` unless the path leads through a library's wrappers, which say nothing.
fn short_field(debug: &DebugInfo, target: &Target) -> Option<Box<str>> {
    let steps = &target.member.steps;
    if steps.names().count() < 2 {
        return None;
    }
    let levels = levels(debug, target.ty, &target.member.indexes);
    let mut named = levels.iter().filter(|level| level.member.name.is_some());
    let mut is_kept =
        |step: &Step| step.name().is_none() || named.next().is_none_or(|level| !level.is_transparent());
    let mut kept = Steps(steps.iter().filter(|step| is_kept(step)).cloned().collect());
    if !matches!(kept.first(), Some(Step::Member(_) | Step::Base(_))) {
        kept.0.insert(0, steps.iter().find(|step| step.name().is_some())?.clone());
    }
    (kept != *steps).then(|| kept.to_string().into())
}

pub(super) fn other_access(store: &Access, debug: Option<&DebugInfo>) -> OtherAccess {
    let target = store.target.as_ref().ok();
    OtherAccess {
        address: store.address,
        type_name: target.zip(debug).map(|(target, debug)| debug.name(target.ty)),
        member: target.map(|target| (&target.member).into()).unwrap_or_default(),
    }
}

impl From<&MemberPath> for Member {
    fn from(path: &MemberPath) -> Self {
        Self {
            offset: path.offset,
            field: path.text.clone(),
            indexes: path.indexes.to_vec(),
            steps: path.steps.clone(),
        }
    }
}

impl From<flow::Storage> for Storage {
    fn from(storage: flow::Storage) -> Self {
        match storage {
            flow::Storage::Stack => Self::Stack,
            flow::Storage::Global => Self::Global,
            flow::Storage::Thread => Self::Thread,
            flow::Storage::Cpu => Self::Cpu,
            _ => Self::Pointer,
        }
    }
}
