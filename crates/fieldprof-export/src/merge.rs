//! Adds profiles together.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::mem::take;
use std::sync::Arc;

use fieldprof_profile::{Event, Profile, ProfiledType, Row, Subject};
use hashbrown::HashMap;

/// For one event. Each of its rows may need a place for every one.
const MOST_COUNTERS: usize = 256;

/// The sum of some [consistent](Profile::is_consistent) profiles.
///
/// Events are matched by name. Types are one only if their layouts agree; the others stay apart
/// under the same name.
pub fn merge(profiles: impl IntoIterator<Item = Profile>) -> Profile {
    let mut rest = profiles.into_iter().peekable();
    let first = rest.next().unwrap_or_default();
    if rest.peek().is_none() {
        return first;
    }
    let mut sum = Profile::default();
    let mut warnings = BTreeSet::new();
    let (mut builds, mut types, mut reasons) = (HashMap::new(), HashMap::new(), HashMap::new());
    let (mut event_places, mut settled) = (HashMap::new(), 0);
    for part in std::iter::once(first).chain(rest) {
        let add = |event| add_event(&mut sum.events, &mut event_places, event, &mut warnings);
        let events: Vec<_> = part.events.into_iter().map(add).collect();
        let builds = add_all(&mut sum.builds, &mut builds, part.builds, Clone::clone);
        let reasons = add_all(&mut sum.reasons, &mut reasons, part.reasons, |reason| {
            (reason.key.clone(), reason.label.clone())
        });
        let types = add_all(&mut sum.types, &mut types, part.types, type_key);
        for mut row in part.rows {
            let place = &events[row.event];
            row.event = place.event;
            row.counts.counters = place.reorder(&row.counts.counters);
            row.build = row.build.map(|build| builds[build]);
            match &mut row.subject {
                Subject::Hit(hit) => hit.ty = types[hit.ty],
                Subject::Unknown(reason) => *reason = reasons[*reason],
            }
            sum.rows.push(row);
        }
        sum.lost = sum.lost.saturating_add(part.lost);
        sum.throttled = sum.throttled.saturating_add(part.throttled);
        sum.filtered = sum.filtered.saturating_add(part.filtered);
        sum.cpu_time = sum.cpu_time.saturating_add(part.cpu_time);
        sum.unsampled_time = sum.unsampled_time.saturating_add(part.unsampled_time);
        sum.origins.extend(part.origins);
        warnings.extend(part.warnings);
        // Hosts of a fleet have mostly the same rows.
        if sum.rows.len() > 2 * settled {
            combine(&mut sum.rows);
            settled = sum.rows.len();
        }
    }
    combine(&mut sum.rows);
    sum.warnings = warnings.into_iter().collect();
    sum.recount();
    sum
}

/// A profile that no longer tells processes, threads and processors apart, and so has fewer rows.
pub fn compact(mut profile: Profile) -> Profile {
    for context in profile.rows.iter_mut().filter_map(|row| row.context.as_mut()) {
        let context = Arc::make_mut(context);
        (context.pid, context.tid, context.cpu) = (None, None, None);
    }
    combine(&mut profile.rows);
    profile
}

fn type_key(ty: &ProfiledType) -> (Arc<str>, u64, u64) {
    (ty.name.clone(), ty.size, ty.identity)
}

/// Adds the items whose keys are new, and returns where each item now is.
fn add_all<T, K: Hash + Eq>(
    list: &mut Vec<T>,
    places: &mut HashMap<K, usize>,
    items: Vec<T>,
    key: impl Fn(&T) -> K,
) -> Vec<usize> {
    let add = |item| {
        *places.entry(key(&item)).or_insert_with(|| {
            list.push(item);
            list.len() - 1
        })
    };
    items.into_iter().map(add).collect()
}

/// Where an event and each counter of its group are in the sum.
struct EventPlace {
    event: usize,
    counters: Vec<Option<usize>>,
}

impl EventPlace {
    fn reorder(&self, values: &[u64]) -> Vec<u64> {
        let mut moved: Vec<u64> = Vec::new();
        for (place, &value) in
            self.counters.iter().zip(values).filter_map(|(&place, value)| Some((place?, value)))
        {
            moved.resize(moved.len().max(place + 1), 0);
            moved[place] = moved[place].saturating_add(value);
        }
        moved
    }
}

fn add_event(
    events: &mut Vec<Event>,
    places: &mut HashMap<String, usize>,
    mut event: Event,
    warnings: &mut BTreeSet<String>,
) -> EventPlace {
    let counters = take(&mut event.counters);
    let event = add_all(events, places, vec![event], |event| event.name.clone())[0];
    let known = &mut events[event].counters;
    let place_of = |name: String| {
        let place = known.iter().position(|known| *known == name).unwrap_or(known.len());
        if place == MOST_COUNTERS {
            warnings.insert(format!(
                "an event of merged profiles keeps only its first {MOST_COUNTERS} group counters"
            ));
            return None;
        }
        known.extend((place == known.len()).then_some(name));
        Some(place)
    };
    EventPlace { event, counters: counters.into_iter().map(place_of).collect() }
}

/// Sums the rows that differ only in their figures.
fn combine(rows: &mut Vec<Row>) {
    fn key(row: &Row) -> impl Ord + '_ {
        let subject = match &row.subject {
            Subject::Hit(hit) => Ok((hit.ty, &hit.member, hit.storage, &hit.variable)),
            Subject::Unknown(reason) => Err(*reason),
        };
        let code = (&row.function, &row.source, &row.instruction);
        (row.event, row.build, row.address, subject, &row.via, &row.earlier_stores, &row.context, code)
    }
    rows.sort_by(|a, b| key(a).cmp(&key(b)));
    rows.dedup_by(|row, kept| {
        let is_same = row.subject == kept.subject && key(row) == key(kept);
        if is_same {
            kept.counts.add(&row.counts);
        }
        is_same
    });
}
