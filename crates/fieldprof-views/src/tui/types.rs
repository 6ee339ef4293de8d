//! The first screen: every type, and every reason for having none.

use fieldprof_profile::{Locality, Row, Subject};
use fieldprof_types::declaration::without_keyword;

use super::list::{Data, Hint, Item, Link, List, Order, Piece, SEARCH, Screen, Tone, line};
use crate::report::header;
use crate::{locality, picture};

pub struct Types;

/// Reasons are numbered after the types.
fn id_of(data: &Data, row: &Row) -> u64 {
    match &row.subject {
        Subject::Hit(hit) => hit.ty as u64,
        Subject::Unknown(reason) => (data.profile.types.len() + reason) as u64,
    }
}

/// One huge table must not widen the column of sizes.
fn brief(bytes: u64) -> String {
    match bytes {
        ..100_000 => bytes.to_string(),
        100_000..10_000_000 => format!("{}K", bytes >> 10),
        _ => format!("{}M", bytes >> 20),
    }
}

impl<'a> Screen<'a> for Types {
    fn name(&self) -> String {
        "Types".to_owned()
    }

    fn orders(&self) -> &'static [Order] {
        &[Order::Heat, Order::Loads, Order::Stores, Order::Latency, Order::Size, Order::Name]
    }

    fn list(&self, data: &Data<'a>, order: Order, search: &str) -> List {
        let (profile, event) = (data.profile, &data.profile.events[data.event]);
        let (mut items, headline) = (Vec::new(), locality::headline(profile, data.event));
        for group in profile.group(|row| (row.event == data.event).then(|| id_of(data, row))) {
            let (ty, reason) = (profile.type_of(group.rows[0]), profile.reason_of(group.rows[0]));
            let name = match ty {
                Some(ty) => Piece(fieldprof_types::shorten(&ty.name).into_owned(), Tone::Plain),
                None => Piece(format!("({})", reason.map_or("unknown", |reason| &reason.label)), Tone::Quiet),
            };
            let cause = Piece(locality::cause(&Locality::of(&group.rows)).to_owned(), Tone::Quiet);
            let members = fieldprof_profile::Group::all(group.rows, |row| Some(row.hit()?.label()));
            let is_named = name.0.to_lowercase().contains(search);
            let members = members.iter().map(|member| member.key);
            let members: Vec<_> =
                members.filter(|field| is_named || field.to_lowercase().contains(search)).take(4).collect();
            if !is_named && members.is_empty() {
                continue;
            }
            let key = order.key(&group.counts, ty.map_or(0, |ty| ty.size), without_keyword(&name.0));
            let item = Item {
                id: Some(group.key),
                share: event.percent(&group.counts),
                counts: group.counts,
                numbers: vec![ty.map(|ty| brief(ty.size)).unwrap_or_default()],
                texts: [name]
                    .into_iter()
                    .chain(headline.is_some().then_some(cause))
                    .chain(ty.map(|_| Piece(members.join(", "), Tone::Accent)))
                    .collect(),
            };
            items.push((key, item));
        }
        items.sort_by(|a, b| a.0.cmp(&b.0));
        List {
            share_title: "of all",
            number_titles: &["size"],
            text_titles: if headline.is_some() {
                &["type", "cause", "hot members"]
            } else {
                &["type", "hot members"]
            },
            caption: headline.unwrap_or_else(|| header::precision(event)),
            items: items.into_iter().map(|(_, item)| item).collect(),
            ..List::default()
        }
    }

    fn open(&self, data: &Data<'a>, id: u64) -> Result<Link<'a>, &'static str> {
        let Some(reason) = (id as usize).checked_sub(data.profile.types.len()) else {
            return Ok(Link::Members { ty: id as usize, at: None });
        };
        let rows = data.profile.rows.iter().filter(|row| id_of(data, row) == id).collect();
        let reason = &data.profile.reasons[reason];
        Ok(Link::Uses { name: format!("({})", reason.label), about: "without a type".to_owned(), rows })
    }

    fn describe(&self, data: &Data<'a>, id: u64) -> Vec<Vec<Piece>> {
        let Some(ty) = data.profile.types.get(id as usize) else {
            let reason = &data.profile.reasons[id as usize - data.profile.types.len()];
            return vec![line(
                reason.remedy.as_deref().unwrap_or("These samples have no type."),
                Tone::Plain,
            )];
        };
        let mut facts = locality::facts(
            data.rows_by_type[id as usize].iter().copied().filter(|row| row.event == data.event),
        );
        facts.extend(picture::facts(ty.size, ty.layout.as_ref(), data.profile.cache_line.bytes()));
        facts.extend(data.profile.heap.as_ref().and_then(|heap| crate::heap::text::stock(heap, ty.identity)));
        vec![line(&*ty.name, Tone::Strong), line(facts.join(" · "), Tone::Quiet)]
    }

    fn keys(&self) -> &'static [Hint<'static>] {
        &[("Enter", "layout"), ("o", "owners"), SEARCH, ("s", "sort")]
    }
}
