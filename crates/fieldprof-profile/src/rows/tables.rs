//! Numbers the events, builds, types and reasons that rows name.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use fieldprof_image::FileId;
use fieldprof_perfdata::Header;
use fieldprof_types::{DebugInfo, Kind, Language, TypeGraph, TypeId};
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::{Draft, Made};
use crate::fold::Fold;
use crate::model::combined;
use crate::untyped::Untyped;
use crate::{Detail, Event, Profile, ProfiledType, Row, Subject, Unknown, charge};

/// Numbers keys by the order of their names. Keys with equal names share a number.
struct Numbering<K> {
    numbers: HashMap<K, usize>,
    /// The least key with each number.
    keys: Vec<K>,
}

impl<K: Copy + Ord + Hash + Send + Sync> Numbering<K> {
    fn new<N: Ord + Send>(keys: impl Iterator<Item = K>, name: impl Fn(K) -> N + Sync) -> Self {
        let distinct: Vec<K> = keys.collect::<HashSet<K>>().into_iter().collect();
        let mut named: Vec<(N, K)> = distinct.into_par_iter().map(|key| (name(key), key)).collect();
        named.sort_unstable();
        let mut numbering = Self { numbers: HashMap::new(), keys: Vec::new() };
        for namesakes in named.chunk_by(|a, b| a.0 == b.0) {
            numbering.numbers.extend(namesakes.iter().map(|&(_, key)| (key, numbering.keys.len())));
            numbering.keys.push(namesakes[0].1);
        }
        numbering
    }
}

pub(super) fn assemble(
    fold: &Fold,
    header: &Header,
    mut drafts: Vec<&mut Draft>,
    other_files: impl Iterator<Item = FileId>,
    detail: Detail,
) -> Made {
    let debug = |file: FileId| charge::program(fold, file).and_then(|program| program.debug());
    let named = |some: &[&mut Draft]| {
        some.iter().map(|draft| (draft.row.event, draft.file, draft.subject)).collect::<HashSet<_>>()
    };
    let named: Vec<_> = drafts.par_chunks(1024).flat_map_iter(named).collect();
    let events = Numbering::new(named.iter().map(|&(event, ..)| event), |event| event);
    let builds = Numbering::new(named.iter().filter_map(|&(_, file, _)| file).chain(other_files), |file| {
        fold.binaries.get(file).build()
    });
    let reason = |draft: &Draft| Some((draft.subject.err()?, draft.candidates.clone()));
    // The hint for a reason is in the language of its hottest instruction.
    let mut hottest = BTreeMap::new();
    for (reason, draft) in drafts.iter().filter_map(|draft| Some((reason(draft)?, draft))) {
        let place = (draft.row.counts.samples, draft.row.address, draft.file);
        hottest.entry(reason).and_modify(|known| *known = place.max(*known)).or_insert(place);
    }
    let (reasons, places): (Vec<_>, Vec<_>) = hottest.into_iter().unzip();
    let languages = places.into_iter().map(|(_, address, file)| {
        file.and_then(|file| charge::program(fold, file)).map_or(Language::C, |it| it.language_at(address))
    });
    let types = Numbering::new(named.iter().filter_map(|(.., subject)| subject.ok()), |(file, ty)| {
        debug(file).map(|debug| (debug.name(ty), debug.identity(ty)))
    });

    let (mut repeats, mut charged, mut of_other_sites) = (Vec::new(), Vec::new(), Vec::new());
    for draft in drafts.iter_mut() {
        if let Some(access) = draft.charged.take() {
            charged.resize_with(fold.tallies.len(), || None);
            let tally = access.number;
            charged[tally] = Some(access);
        }
        let reason = reason(draft).and_then(|reason| reasons.binary_search(&reason).ok());
        let &mut Draft { ref mut row, file, subject, has_repeat, .. } = *draft;
        row.event = events.numbers[&row.event];
        row.build = file.map(|file| builds.numbers[&file]);
        match (subject, &mut row.subject) {
            (Ok(ty), Subject::Hit(hit)) => hit.ty = types.numbers[&ty],
            _ => row.subject = Subject::Unknown(reason.unwrap_or(0)),
        }
        repeats.extend(row.build.filter(|_| has_repeat).map(|build| (build, row.function_entry)));
        of_other_sites.extend(draft.other_sites.drain(..).map(|(site, counts)| Row {
            site,
            counts,
            ..draft.row.clone()
        }));
    }
    repeats.sort_unstable();
    repeats.dedup();

    let binaries: Vec<_> = builds.keys.iter().map(|&file| fold.binaries.get(file).clone()).collect();
    let describe = |&(file, ty): &(FileId, TypeId)| {
        let mut described = profiled_type(debug(file)?, ty, detail);
        described.is_library |= fold.binaries.get(file).build().is_system_library();
        Some(described)
    };
    let profile = Profile {
        events: events.keys.iter().map(|&index| event(fold, header, index)).collect(),
        builds: binaries.iter().map(|binary| binary.build()).collect(),
        types: types.keys.par_iter().map(|key| describe(key).unwrap_or_default()).collect(),
        reasons: reasons
            .into_iter()
            .zip(languages)
            .map(|((cause, candidates), language)| unknown(cause, candidates, language))
            .collect(),
        rows: combined(drafts.iter_mut().map(|draft| &mut draft.row).chain(&mut of_other_sites)),
        ..Profile::default()
    };
    let samples_loads = events.keys.iter().map(|&index| header.events[index].samples_loads()).collect();
    Made { profile, binaries, samples_loads, repeats, charged }
}

fn unknown(cause: Untyped, candidates: Option<Arc<str>>, language: Language) -> Unknown {
    let mut unknown = Unknown::of_cause(cause, language);
    unknown.label.extend(candidates.map(|candidates| format!(": {candidates}")));
    unknown
}

fn event(fold: &Fold, header: &Header, index: usize) -> Event {
    let counters = fold.counters.get(index).into_iter().flatten();
    Event {
        name: header.events[index].name.clone(),
        is_timer: header.events[index].is_timer(),
        counters: counters.map(|&counter| header.events[counter].name.clone()).collect(),
        ..Event::default()
    }
}

fn profiled_type(debug: &DebugInfo, ty: TypeId, detail: Detail) -> ProfiledType {
    let described = debug.get(ty);
    let is_aggregate = matches!(described.kind, Kind::Aggregate(_));
    let layout = if detail.layouts { debug.layout(ty) } else { None };
    ProfiledType {
        name: debug.name(ty),
        identity: debug.identity(ty),
        size: described.size,
        is_aggregate,
        is_library: crate::owner::is_library(debug, ty),
        layout,
    }
}
