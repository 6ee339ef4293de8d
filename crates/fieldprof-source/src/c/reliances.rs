//! Picks the events that concern one type, following its pointers through places that have no type.

use fieldprof_types::{DebugInfo, Layout, TypeGraph};
use hashbrown::{HashMap, HashSet};

use super::events::{ANY, Deed, Event, HEAP, Length, MATCHED};
use super::tables::{At, FUNCTION, Name, Ty};
use super::{Index, lists};
use crate::definition::member_named;
use crate::dependence::{Dependence, Hold, Reliance};

#[derive(Default)]
pub(super) struct Events {
    all: Vec<Event>,
    by_subject: HashMap<Name, Vec<usize>>,
    by_target: HashMap<Name, Vec<usize>>,
}

impl Events {
    pub fn new(all: Vec<Event>) -> Self {
        let mut events = Self::default();
        all.into_iter().for_each(|event| events.add(event));
        let mut held: HashMap<&Name, HashSet<Name>> = HashMap::new();
        let mut calls = Vec::new();
        for Event { subject, at, deed } in &events.all {
            let Deed::PassedThrough { place, position } = deed else { continue };
            let sources =
                held.entry(place).or_insert_with(|| events.spread([place.clone()], false, |_| true));
            calls.extend(sources.iter().filter_map(|it| it.strip_prefix(FUNCTION)).map(|function| {
                let deed =
                    Deed::Becomes { target: format!("${function}/{position}").into(), is_shifted: false };
                Event { subject: subject.clone(), at: *at, deed }
            }));
        }
        drop(held);
        calls.into_iter().for_each(|event| events.add(event));
        events
    }

    fn add(&mut self, event: Event) {
        self.by_subject.entry(event.subject.clone()).or_default().push(self.all.len());
        if let Deed::Becomes { target, .. } = &event.deed {
            self.by_target.entry(target.clone()).or_default().push(self.all.len());
        }
        self.all.push(event);
    }

    pub fn of(&self, subject: &str) -> impl Iterator<Item = &Event> {
        self.by_subject.get(subject).into_iter().flatten().map(|&event| &self.all[event])
    }

    fn leading_to(&self, target: &str) -> impl Iterator<Item = &Event> {
        self.by_target.get(target).into_iter().flatten().map(|&event| &self.all[event])
    }

    /// Some names, and those that they become or come from.
    fn spread(
        &self,
        from: impl IntoIterator<Item = Name>,
        is_forward: bool,
        is_wanted: fn(&str) -> bool,
    ) -> HashSet<Name> {
        let mut pending: Vec<Name> = from.into_iter().collect();
        let mut found: HashSet<Name> = pending.iter().cloned().collect();
        while let Some(name) = pending.pop() {
            let targets = self.of(&name).filter_map(|event| match &event.deed {
                Deed::Becomes { target, .. } if is_forward => Some(target),
                _ => None,
            });
            let sources = self.leading_to(&name).filter(|_| !is_forward).map(|event| &event.subject);
            pending.extend(
                targets.chain(sources).filter(|it| is_wanted(it) && found.insert((*it).clone())).cloned(),
            );
        }
        found
    }

    /// The untyped places that may hold a pointer to one of some types.
    fn places_of(&self, types: &HashSet<Name>) -> HashSet<Name> {
        self.spread(self.spread(types.iter().cloned(), false, is_place), true, is_place)
    }
}

fn is_place(name: &str) -> bool {
    name.starts_with('$')
}

pub(super) struct Search<'a> {
    index: &'a Index,
    debug: &'a DebugInfo,
    layout: &'a Layout,
    /// The type, and the parameters of templates that stand for it.
    names: HashSet<Name>,
    /// The types whose pointers are put into the untyped places that may hold its own.
    passengers: HashSet<Name>,
    found: Vec<(At, Reliance, Hold)>,
}

pub(super) fn dependences(
    index: &Index,
    debug: &DebugInfo,
    layout: &Layout,
    record: &Name,
) -> Vec<Dependence> {
    let names = index.events.spread([record.clone()], true, |name| name.contains('#') && !is_place(name));
    let mut search = Search { index, debug, layout, names, passengers: HashSet::new(), found: Vec::new() };
    search.own_uses(record);
    search.uses_of_members(record);
    search.uses_within_others();
    search.found.sort_by_key(|found| found.0);
    let mut dependences: Vec<Dependence> = Vec::new();
    for (at, reliance, hold) in search.found {
        if dependences.iter().all(|known| {
            known.hold != hold || known.reliance == Reliance::Positional && reliance != known.reliance
        }) {
            dependences.push(Dependence { place: index.place(at), reliance, hold });
        }
    }
    dependences
}

impl Search<'_> {
    fn first_bytes(&self, bytes: u64) -> Hold {
        match self.layout.members.iter().rposition(|member| member.offset() < bytes) {
            _ if bytes >= self.layout.size => Hold::Everything,
            last => Hold::First(last.map_or(0, |last| last + 1)),
        }
    }

    /// The largest size of the types of a name.
    fn size_of(&self, name: &str) -> Option<u64> {
        let is_alias = |(_, ty): &(&Name, &Ty)| *ty.name == *name && ty.depth() == 0;
        let aliases = self.index.tables.typedefs.iter().filter(|_| name.starts_with('@')).filter(is_alias);
        let types =
            aliases.map(|(alias, _)| &**alias).chain([name]).flat_map(|name| self.debug.types_named(name));
        types.map(|ty| self.debug.get(ty).size).max()
    }

    fn is_whole(&self, length: &Length, types: &HashSet<Name>, seen: &mut HashSet<Name>) -> bool {
        length.of.iter().any(|of| {
            let counts = self.index.events.of(of).filter_map(|event| match &event.deed {
                Deed::Counts(length) => Some(length).filter(|length| length.literal != Some(0)),
                _ => None,
            });
            let mut counts = counts.peekable();
            let is_kept = counts.peek().is_some() && seen.insert(of.clone());
            **of == *MATCHED
                || types.contains(of)
                || is_kept && counts.all(|it| self.is_whole(it, types, seen))
        })
    }

    fn own_uses(&mut self, record: &Name) {
        let (events, tables) = (&self.index.events, &self.index.tables);
        let places = events.places_of(&self.names);
        let derived = events.spread(self.names.iter().cloned(), true, is_place);
        let entering = places.iter().filter(|it| is_place(it)).flat_map(|place| events.leading_to(place));
        self.passengers = entering.map(|event| event.subject.clone()).collect();
        let is_aggregate = tables.records_named(record).iter().any(|it| !it.has_constructor);
        let member = |name: &str| member_named(self.layout, name);
        for Event { subject, at, deed } in
            places.iter().map(|it| &**it).chain([ANY]).flat_map(|it| events.of(it))
        {
            let found = match deed {
                Deed::Becomes { target, .. } if self.names.contains(target) || target.contains('#') => None,
                // Raw memory may be cut up into objects.
                Deed::Becomes { target, .. } if is_place(target) && !derived.contains(subject) => None,
                Deed::Becomes { is_shifted: true, .. }
                | Deed::Touched { is_shifted: true, .. }
                | Deed::Peeked => Some((Reliance::ByteOffset, Hold::Everything)),
                Deed::Becomes { target, .. } => self.cast(record, target, is_place(subject)),
                Deed::Touched { routine, length, .. }
                    if !self.is_whole(length, &self.names, &mut HashSet::new()) =>
                {
                    let bytes = length
                        .literal
                        .or_else(|| self.size_of(length.of.first().filter(|_| length.is_bare)?));
                    Some((Reliance::Part(routine.to_string()), self.first_bytes(bytes.unwrap_or(u64::MAX))))
                }
                Deed::Transferred(routine) => Some((Reliance::Bytes(routine.to_string()), Hold::Everything)),
                Deed::Exported(function) => Some((Reliance::Foreign(function.to_string()), Hold::Everything)),
                Deed::Offset(name) => {
                    // The offset of a flexible array is the size of the rest.
                    let is_tail = |&at: &usize| self.layout.members[at].array.is_some_and(|it| it.count <= 1);
                    let count = member(name).map_or(usize::MAX, |at| if is_tail(&at) { 0 } else { at + 1 });
                    Some((Reliance::Offset(name.to_string()), Hold::First(count)))
                }
                Deed::Measured => Some((Reliance::Size, Hold::Size)),
                &Deed::Listed { count: count @ 1.., needs_aggregate } if is_aggregate || !needs_aggregate => {
                    let bases = self.layout.members.iter().take_while(|it| it.is_base()).count();
                    Some((Reliance::Positional, Hold::First(count.saturating_add(bases))))
                }
                Deed::Filled(all)
                    if subject != record || !lists::are_movable(self.index, self.layout, record, all) =>
                {
                    Some((Reliance::Positional, Hold::First(all.len())))
                }
                Deed::Designated(names) => {
                    for pair in names.windows(2) {
                        let reliance = Reliance::Designated(pair[0].to_string(), pair[1].to_string());
                        let hold = member(&pair[0]).zip(member(&pair[1])).filter(|(a, b)| a != b);
                        self.found.extend(hold.map(|(a, b)| (*at, reliance, Hold::Before(a, b))));
                    }
                    None
                }
                Deed::Compared => {
                    Some((Reliance::Derived("a defaulted <=>".into()), Hold::First(usize::MAX)))
                }
                Deed::Unparsed => Some((Reliance::Unparsed, Hold::Everything)),
                _ => None,
            };
            self.found.extend(
                found.filter(|it| it.1 != Hold::First(0)).map(|(reliance, hold)| (*at, reliance, hold)),
            );
        }
        for place in places.iter().filter(|place| !place.contains('#') || is_place(place)) {
            for Event { subject, at, .. } in
                events.leading_to(place).filter(|it| !places.contains(&it.subject))
            {
                let found = match &**subject {
                    HEAP => Some((Reliance::Allocator, Hold::Alignment)),
                    _ if self.names.contains(place) && !subject.starts_with('&') => {
                        self.cast(record, subject, false)
                    }
                    _ if tables.records.contains_key(subject) => self.cast(record, subject, true),
                    _ => None,
                };
                self.found.extend(found.map(|(reliance, hold)| (*at, reliance, hold)));
            }
        }
    }

    /// What has to stay if the same memory is also used as another type.
    fn cast(&self, record: &Name, other: &Name, is_indirect: bool) -> Option<(Reliance, Hold)> {
        let tables = &self.index.tables;
        let first_of = |name: &Name| {
            let first = tables.resolve(&tables.records_named(name).first()?.fields.first()?.1);
            (first.pointers == 0).then_some(first.name)
        };
        let begins_with = |outer: &Name, inner: &Name| {
            std::iter::successors(first_of(outer), first_of).take(16).any(|first| first == *inner)
                || tables.family(outer).contains(inner)
        };
        let is_union =
            tables.records_named(other).iter().any(|it| it.is_union) && self.holders().contains(other);
        if is_place(other)
            || other.contains('#')
            || is_union
            || begins_with(other, record)
            || tables.family(record).contains(other)
        {
            return None;
        }
        let hold = match self.size_of(other).filter(|&size| size < self.layout.size) {
            // Where another type both enters and leaves the untyped places, they only carry each in turn.
            _ if is_indirect && self.passengers.contains(other) => {
                Hold::First(self.common_start(record, other, true))
            }
            Some(size) => self.first_bytes(size),
            // Untyped places hold many types in turn. A larger one is kin only if it begins alike.
            None if is_indirect && tables.records.contains_key(other) => {
                Hold::First(self.common_start(record, other, false))
            }
            None => Hold::Everything,
        };
        let name = if other.starts_with('@') { "another struct" } else { other };
        (hold != Hold::First(0)).then(|| (Reliance::Cast(name.to_owned()), hold))
    }

    /// How many of their first members have the same types, and perhaps names.
    fn common_start(&self, one: &Name, other: &Name, by_name: bool) -> usize {
        let tables = &self.index.tables;
        let kind = |field: &(Name, Ty)| {
            let ty = tables.resolve(&field.1);
            if ty.pointers > 0 { (Name::default(), 0) } else { (ty.name, ty.arrays) }
        };
        let pairs = tables
            .records_named(one)
            .iter()
            .flat_map(|a| tables.records_named(other).iter().map(move |b| (a, b)));
        pairs
            .map(|(a, b)| {
                a.fields
                    .iter()
                    .zip(&b.fields)
                    .take_while(|(a, b)| kind(a) == kind(b) && (!by_name || a.0 == b.0))
                    .count()
            })
            .max()
            .unwrap_or(0)
    }

    /// Code that goes from one member on to the next.
    fn uses_of_members(&mut self, record: &Name) {
        let (events, tables) = (&self.index.events, &self.index.tables);
        for (kin, (name, ty)) in tables.family(record).iter().flat_map(|kin| {
            tables.records_named(kin).iter().flat_map(|it| &it.fields).map(move |field| (kin, field))
        }) {
            let Some(position) = member_named(self.layout, name) else { continue };
            let (member, ty, address) =
                (&self.layout.members[position], tables.resolve(ty), format!("&{kin}.{name}"));
            let is_array = ty.arrays > 0 || !ty.arguments.is_empty();
            let places = events.spread([address.into()], true, if is_array { |_| false } else { is_place });
            for Event { at, deed, subject } in places.iter().flat_map(|place| events.of(place)) {
                let hold = match deed {
                    Deed::Touched { length, .. } => {
                        let spans = length.offset.is_some() || length.of.contains(record);
                        let is_beyond =
                            length.literal.map_or(spans || !is_array, |bytes| bytes > member.size);
                        (is_beyond && member.size > 0).then_some(Hold::Everything)
                    }
                    Deed::Stepped | Deed::Transferred(_) if !is_array => Some(Hold::Everything),
                    Deed::Becomes { target, .. } if target == record => Some(Hold::First(position + 1)),
                    Deed::Becomes { target, .. } if !is_place(subject) && !is_place(target) && !is_array => {
                        let is_within = self.size_of(target).is_some_and(|size| size <= member.size);
                        (*target != ty.name && !is_within).then_some(Hold::Everything)
                    }
                    _ => None,
                };
                self.found.extend(hold.map(|hold| (*at, Reliance::Overrun(name.to_string()), hold)));
            }
        }
    }

    /// The records that the type lies within, at any depth.
    fn holders(&self) -> HashSet<Name> {
        let (mut all, mut known) = (self.names.clone(), 0);
        while std::mem::replace(&mut known, all.len()) < all.len() {
            for (name, records) in &self.index.tables.records {
                let mut types =
                    records.iter().flat_map(|it| it.fields.iter().map(|field| &field.1).chain(&it.bases));
                if !all.contains(name)
                    && types.any(|ty| self.index.tables.held(ty).iter().any(|it| all.contains(it)))
                {
                    all.insert(name.clone());
                }
            }
        }
        &all - &self.names
    }

    fn uses_within_others(&mut self) {
        let (events, tables, holders) = (&self.index.events, &self.index.tables, self.holders());
        let places = events.places_of(&holders);
        let is_inner =
            |ty: &Ty| tables.held(ty).iter().any(|it| holders.contains(it) || self.names.contains(it));
        let first_field = |name: &Name| Some(&tables.records_named(name).first()?.fields.first()?.1);
        for Event { subject, at, deed } in places.iter().flat_map(|place| events.of(place)) {
            let found = match deed {
                Deed::Transferred(routine) => Some((Reliance::Bytes(routine.to_string()), Hold::Everything)),
                Deed::Exported(function) => Some((Reliance::Foreign(function.to_string()), Hold::Everything)),
                Deed::Peeked => Some((Reliance::ByteOffset, Hold::Everything)),
                Deed::Touched { routine, length, .. }
                    if !self.is_whole(length, &holders, &mut HashSet::new()) =>
                {
                    length.offset.is_none().then(|| (Reliance::Part(routine.to_string()), Hold::Everything))
                }
                Deed::Becomes { target, .. }
                    if first_field(subject).is_some_and(is_inner) && !self.names.contains(target) =>
                {
                    let record = self.names.iter().find(|name| !name.contains('#'));
                    record
                        .filter(|_| !holders.contains(target))
                        .and_then(|record| self.cast(record, target, false))
                }
                Deed::Measured => Some((Reliance::Size, Hold::Size)),
                _ => None,
            };
            self.found.extend(found.map(|(reliance, hold)| (*at, reliance, hold)));
        }
        let allocation =
            places.iter().flat_map(|place| events.leading_to(place)).find(|it| *it.subject == *HEAP);
        self.found.extend(allocation.map(|event| (event.at, Reliance::Allocator, Hold::Alignment)));

        for union in holders.iter().flat_map(|name| tables.records_named(name)).filter(|it| it.is_union) {
            let arms: Vec<_> = union.fields.iter().map(|field| tables.resolve(&field.1)).collect();
            let Some(own) = arms.iter().find(|arm| arm.pointers == 0 && self.names.contains(&arm.name))
            else {
                let bytes = arms.iter().find(|arm| arm.arrays > 0 && !tables.is_object(arm));
                self.found.extend(
                    bytes.map(|arm| (union.at, Reliance::Cast(arm.name.to_string()), Hold::Everything)),
                );
                continue;
            };
            for arm in arms.iter().filter(|arm| arm.name != own.name) {
                let hold = match (tables.is_object(arm) && arm.pointers == 0, arm.arrays) {
                    (true, _) => Hold::First(self.common_start(&own.name, &arm.name, false).max(1)),
                    (false, 0) => self.first_bytes(8),
                    (false, _) => Hold::Everything,
                };
                self.found.push((union.at, Reliance::Cast("another member of a union".into()), hold));
            }
        }
    }
}
