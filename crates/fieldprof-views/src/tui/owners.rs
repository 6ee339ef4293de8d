//! The members and variables that own the sampled data, and what each of them owns.

use std::sync::Arc;

use fieldprof_profile::{Group, Locality, Row};

use super::list::{Data, Hint, Item, Link, List, Order, Piece, SEARCH, Screen, Tone, line};
use crate::locality;

/// An item's id is the position of its hottest row in the profile.
pub struct Owners;

fn owner_of(row: &Row) -> Option<(&Arc<str>, &Arc<str>)> {
    row.owner.as_ref().map(|owner| (&owner.name, &owner.type_name))
}

fn rows_like<'a>(data: &Data<'a>, id: u64) -> Vec<&'a Row> {
    let owner = owner_of(&data.profile.rows[id as usize]);
    data.profile.rows.iter().filter(|row| owner_of(row) == owner).collect()
}

impl<'a> Screen<'a> for Owners {
    fn name(&self) -> String {
        "Owners".to_owned()
    }

    fn orders(&self) -> &'static [Order] {
        &[Order::Heat, Order::Loads, Order::Stores, Order::Size, Order::Name]
    }

    fn list(&self, data: &Data<'a>, order: Order, search: &str) -> List {
        let profile = data.profile;
        let groups = profile.group(|row| owner_of(row).filter(|_| row.event == data.event));
        let item = |group: Group<(&Arc<str>, &Arc<str>)>| {
            let ((name, type_name), found) = (group.key, Locality::of(&group.rows));
            let key = order.key(&group.counts, found.footprint.unwrap_or(0), name);
            let texts =
                [(&**name, Tone::Strong), (locality::cause(&found), Tone::Accent), (type_name, Tone::Quiet)];
            let item = Item {
                id: profile.rows.element_offset(group.rows[0]).map(|position| position as u64),
                share: profile.events[data.event].percent(&group.counts),
                counts: group.counts,
                numbers: vec![found.footprint.map(locality::bytes).unwrap_or_default()],
                texts: texts.into_iter().map(|(text, tone)| Piece(text.to_owned(), tone)).collect(),
            };
            (key, item)
        };
        let mut items: Vec<_> =
            groups.into_iter().map(item).filter(|(_, item)| item.matches(search)).collect();
        items.sort_by(|a, b| a.0.cmp(&b.0));
        List {
            caption: locality::headline(profile, data.event)
                .unwrap_or_else(|| "No sample has a known cause".to_owned()),
            share_title: "of all",
            number_titles: &["footprint"],
            text_titles: &["owner", "cause", "type"],
            items: items.into_iter().map(|(_, item)| item).collect(),
            ..List::default()
        }
    }

    fn open(&self, data: &Data<'a>, id: u64) -> Result<Link<'a>, &'static str> {
        let (name, _) = owner_of(&data.profile.rows[id as usize]).ok_or("These samples have no owner")?;
        Ok(Link::Uses { name: name.to_string(), about: "in its data".to_owned(), rows: rows_like(data, id) })
    }

    fn describe(&self, data: &Data<'a>, id: u64) -> Vec<Vec<Piece>> {
        let path = data.profile.rows[id as usize].owner.as_ref().map_or("", |owner| &owner.path);
        let rows: Vec<_> = rows_like(data, id).into_iter().filter(|row| row.event == data.event).collect();
        vec![line(path, Tone::Strong), line(locality::phrase(&rows), Tone::Quiet)]
    }

    fn keys(&self) -> &'static [Hint<'static>] {
        &[("Enter", "code"), SEARCH, ("s", "sort")]
    }
}
