//! Splits the drafts by where their objects were allocated.

use fieldprof_types::{Kind, TypeGraph};

use super::choose::Drafts;
use super::draft::Draft;
use crate::cause::Sighting;
use crate::fold::{Fold, Witness};
use crate::heap::{Census, Touch, Touches};
use crate::owner::levels;
use crate::{Storage, charge};

/// Whether the access reads a link to an object of its own type, as in a list or tree.
fn follows_own_kind(fold: &Fold, draft: &Draft) -> Option<bool> {
    let ((file, ty), hit) = draft.subject.ok().zip(draft.row.hit())?;
    let debug = charge::program(fold, file)?.debug()?;
    let levels = levels(debug, ty, &hit.member.indexes);
    let Kind::Pointer(target) = debug.get(levels.last()?.element()).kind else { return None };
    Some(levels.iter().any(|level| debug.identity(level.container) == debug.identity(target)))
}

/// Notes where one sample went, for each access that it may stand for.
pub(super) fn note(fold: &Fold, witness: &Witness, sightings: &[Option<Sighting>], drafts: &mut Drafts) {
    for (draft, sighting) in drafts.iter_mut().zip(sightings) {
        let touch = |it: &Sighting| {
            Touch::of(witness, it, it.is_content && follows_own_kind(fold, draft) == Some(true))
        };
        let touch = sighting.as_ref().and_then(touch);
        draft.touches.extend(touch);
    }
}

pub(super) fn split(census: &mut Census, tallies: &mut [Drafts]) {
    let all = Vec::from_iter(tallies.iter_mut().map(|drafts| std::mem::take(&mut drafts[0].touches)));
    let touches = |(drafts, all): (&Drafts, _)| {
        let Draft { file, subject, row, .. } = &drafts[0];
        let is_pointed_to = row.hit().is_some_and(|hit| hit.storage == Storage::Pointer);
        Touches { code: (*file, row.address), ty: subject.ok(), is_pointed_to, all }
    };
    let touches = Vec::from_iter(tallies.iter().zip(all.iter().map(Vec::as_slice)).map(touches));
    let more = census.split(&touches, tallies.iter_mut().map(|drafts| &mut drafts[0].row).collect());
    for (drafts, rows) in tallies.iter_mut().zip(more) {
        drafts[0].other_sites = rows.into_iter().map(|row| (row.site, row.counts)).collect();
    }
}
