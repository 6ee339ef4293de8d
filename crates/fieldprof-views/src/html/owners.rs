//! The owners of the sampled data, as the page lists them.

use fieldprof_profile::{Group, Locality, Profile};
use serde::Serialize;

use super::parts::shown;
use crate::locality;
use crate::output::text::short_source;

const MOST_OWNERS: usize = 20;
const MOST_MEMBERS: usize = 6;

#[derive(Serialize)]
pub struct Owner {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
    percent: f32,
    cause: &'static str,
    working_set: String,
    members: Vec<Owned>,
}

#[derive(Serialize)]
struct Owned {
    /// Its position among the page's types, or else why it has none.
    #[serde(rename = "type")]
    ty: Option<usize>,
    label: String,
    percent: f32,
    cause: &'static str,
    pattern: &'static str,
    place: String,
}

/// For each event, hottest first.
pub fn owners(profile: &Profile) -> Vec<Vec<Owner>> {
    let mut all: Vec<Vec<Owner>> = profile.events.iter().map(|_| Vec::new()).collect();
    for group in profile.group(|row| row.owner.as_ref().map(|owner| (&owner.name, &owner.type_name))) {
        let event = &profile.events[group.event];
        if all[group.event].len() == MOST_OWNERS {
            continue;
        }
        let members =
            Group::all(group.rows.iter().copied(), |row| Some(row.hit().map(|hit| (hit.ty, hit.label()))));
        let owned = |member: &Group<Option<(usize, &str)>>| {
            let (found, row) = (Locality::of(&member.rows), member.rows[0]);
            let reason = profile.reason_of(row).map(|reason| format!("({})", reason.label));
            Owned {
                ty: member.key.map(|(ty, _)| ty),
                label: shown(member.key.map_or(reason.as_deref().unwrap_or_default(), |(_, label)| label)),
                percent: event.percent(&member.counts) as f32,
                cause: locality::cause(&found),
                pattern: locality::pattern(&found),
                place: shown(short_source(row.place().1)),
            }
        };
        let found = Locality::of(&group.rows);
        all[group.event].push(Owner {
            name: shown(group.key.0),
            type_name: shown(group.key.1),
            percent: event.percent(&group.counts) as f32,
            cause: locality::cause(&found),
            working_set: locality::working_set(&found),
            members: members.iter().take(MOST_MEMBERS).map(owned).collect(),
        });
    }
    all
}
