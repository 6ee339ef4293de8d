//! Judges the accesses whose samples give too few addresses.

use fieldprof_image::FileId;
use fieldprof_perfdata::Header;
use fieldprof_types::TypeId;
use hashbrown::HashMap;

use super::choose::Drafts;
use super::draft::Draft;
use crate::Cause;

/// A cached load takes five cycles, and the code around it at least one. So a load with this many times
/// the samples of all its function's cached work is no cached load.
const SLOWER: u64 = 20;

/// Such an access goes by the others to the same data, if those agree.
pub(super) fn judge_by_likeness(tallies: &mut [Drafts]) {
    type Likeness = (usize, Option<(FileId, TypeId)>, u64);
    fn likeness(draft: &Draft) -> Likeness {
        let is_bare = draft.row.hit().is_none_or(|hit| hit.member.steps.is_empty());
        (draft.row.event, draft.subject.ok(), if is_bare { draft.row.function_entry } else { 0 })
    }
    let mut samples: HashMap<Likeness, [u64; 4]> = HashMap::new();
    for draft in tallies.iter().flatten().filter(|draft| draft.probe.is_some() && !draft.is_idle) {
        samples.entry(likeness(draft)).or_default()[draft.row.locality.cause as usize] +=
            draft.row.counts.samples;
    }
    for draft in tallies.iter_mut().flatten().filter(|draft| draft.row.locality.cause == Cause::Unsure) {
        let Some(samples) = samples.get(&likeness(draft)).filter(|_| draft.probe.is_some()) else { continue };
        let judged: u64 = samples[..Cause::Unsure as usize].iter().sum();
        let is_clear = |cause: &Cause| {
            samples[*cause as usize] * 5 > judged * 4 && judged * 2 >= samples[Cause::Unsure as usize]
        };
        draft.row.locality.cause =
            Cause::ALL[..Cause::Unsure as usize].iter().copied().find(is_clear).unwrap_or_default();
    }
}

/// A load that erases its address, and that waits so long that no sample lands just before it.
pub(super) fn judge_by_time(header: &Header, tallies: &mut [Drafts]) {
    if !tallies.iter().flatten().any(|draft| draft.may_be_timed) {
        return;
    }
    let code = |draft: &Draft, address| (draft.row.event, draft.file, address);
    let (mut own, mut cached) = (HashMap::<_, u64>::new(), HashMap::<_, u64>::new());
    for draft in tallies.iter().flatten() {
        let samples = draft.row.counts.samples;
        if draft.is_idle || draft.row.locality.cause == Cause::Cached {
            *cached.entry(code(draft, draft.row.function_entry)).or_default() += samples;
        } else {
            *own.entry(code(draft, draft.row.address)).or_default() += samples;
        }
    }
    for draft in tallies.iter_mut().flatten().filter(|draft| draft.may_be_timed) {
        let own = own.get(&code(draft, draft.row.address)).copied().unwrap_or(0);
        let cached = cached.get(&code(draft, draft.row.function_entry)).copied().unwrap_or(0);
        let is_slow = header.events[draft.row.event].is_timer() && own / SLOWER > cached;
        if is_slow && draft.row.locality.cause == Cause::Unsure {
            draft.row.locality.cause = Cause::Memory;
        }
    }
}
