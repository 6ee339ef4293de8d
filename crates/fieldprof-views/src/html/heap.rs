//! The heap by type, as the page draws it.

use fieldprof_profile::Profile;
use serde::Serialize;

use super::parts::shown;
use crate::heap::{data, text};
use crate::locality::bytes;

const MOST_TYPES: usize = 16;

#[derive(Serialize)]
pub struct Heap {
    headline: String,
    types: Vec<Type>,
}

#[derive(Serialize)]
struct Type {
    name: String,
    /// Its position among the page's types, if it has samples.
    place: Option<usize>,
    size: String,
    objects: u64,
    site: String,
    /// The bytes that are used, cold, holes and rounding.
    parts: [u64; 4],
    part_sizes: [String; 4],
}

impl Heap {
    pub fn of(profile: &Profile) -> Option<Self> {
        let heap = profile.heap.as_ref().filter(|heap| !heap.stocks.is_empty())?;
        let ty = |row: data::TypeRow| {
            let (figures, cold) = (row.figures, row.cold_bytes.unwrap_or(0));
            let used = figures.live_bytes.saturating_sub(cold).saturating_sub(row.hole_bytes);
            let parts = [used, cold, row.hole_bytes, figures.rounding_bytes];
            Type {
                name: shown(row.name.unwrap_or("(no type)")),
                place: profile
                    .types
                    .iter()
                    .position(|it| row.ty.is_some_and(|ty| ty.identity == it.identity)),
                size: [bytes(figures.live_bytes), text::error(&figures)].join(" "),
                objects: figures.objects,
                site: shown(text::sites(&row)),
                parts,
                part_sizes: parts.map(bytes),
            }
        };
        let rows = data::rows(heap, &heap.stocks).into_iter().take_while(|row| row.figures.percent >= 0.1);
        Some(Self { headline: text::headline(heap), types: rows.take(MOST_TYPES).map(ty).collect() })
    }
}
