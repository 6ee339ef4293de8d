//! The report as JSON and CSV.

use fieldprof_profile::{Cause, Group, Level, Memory, Row};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::header::EventData;
use super::keys::Field;
use super::lines::{Marks, Sum, View};
use crate::locality::{self, LocalityData};
use crate::output::csv;
use crate::output::json::{self, Hex};
use crate::tree::counters;

const MEMBER: [Field; 2] = [Field::Offset, Field::Member];

/// Without `fields`, the rows are types that each list their members.
pub fn print_json<'a>(view: &View<'a>, rows: &[&'a Row], fields: Option<&[Field]>) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        samples: u64,
        filtered: u64,
        lost: u64,
        throttled: u64,
        cpu_ns: Option<u64>,
        unsampled_ns: Option<u64>,
        events: Vec<EventData<'a>>,
        causes: Vec<serde_json::Value>,
        reasons: Vec<serde_json::Value>,
        warnings: &'a [String],
    }
    let profile = view.profile;
    let (lists_members, fields) = (fields.is_none(), fields.unwrap_or(&[Field::Type]));
    let (sums, _) = view.cut(view.sums(rows, fields), |sum| sum.percent);
    let samples = sums.iter().fold(0, |total: u64, sum| total.saturating_add(sum.counts.samples));
    let reason = |reason: &fieldprof_profile::Unknown| serde_json::json!({ "reason": reason.key, "label": reason.label, "remedy": reason.remedy });
    let causes = |event: usize| {
        let shares = Cause::ALL.map(Cause::key).into_iter().zip(locality::shares(profile, event));
        let mut object: serde_json::Value = shares.collect();
        object["event"] = profile.events[event].name.as_str().into();
        object
    };
    let head = Report {
        samples,
        filtered: profile.filtered.saturating_add(profile.samples().saturating_sub(samples)),
        lost: profile.lost,
        throttled: profile.throttled,
        cpu_ns: (profile.cpu_time > 0).then_some(profile.cpu_time),
        unsampled_ns: (profile.cpu_time > 0).then_some(profile.unsampled_time),
        events: profile.events.iter().map(EventData::from).collect(),
        causes: (0..profile.events.len()).map(causes).collect(),
        reasons: profile.reasons.iter().map(reason).collect(),
        warnings: &profile.warnings,
    };
    let entry = |sum| Entry { view, sum, fields, lists_members, is_nested: false };
    json::print_ending_with_list(&head, "rows", &sums.iter().map(entry).collect::<Vec<_>>())
}

struct Entry<'s, 'a> {
    view: &'s View<'a>,
    sum: &'s Sum<'a>,
    fields: &'s [Field],
    lists_members: bool,
    is_nested: bool,
}

/// A row of the hottest type among some rows, with that type's samples; failing that, the hottest row.
fn hottest_type<'a>(rows: &[&'a Row]) -> (&'a Row, u64) {
    let types = Group::all(rows.iter().copied(), |row| row.hit().map(|hit| hit.ty));
    types.first().map_or((rows[0], 0), |group| (group.rows[0], group.counts.samples))
}

impl Serialize for Entry<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { view, sum, fields, .. } = *self;
        let (profile, counts) = (view.profile, &sum.counts);
        let event = &profile.events[sum.event];
        let mut map = serializer.serialize_map(None)?;
        if !self.is_nested {
            map.serialize_entry("event", &event.name)?;
            self.serialize_subject(&mut map)?;
        }
        for field in fields.iter().filter(|field| !matches!(field, Field::Type | Field::Cause)) {
            map.serialize_entry(field.name(), &field.value(profile, sum.rows[0]))?;
        }
        map.serialize_entry("samples", &counts.samples)?;
        map.serialize_entry("percent", &sum.percent)?;
        map.serialize_entry("period", &counts.period)?;
        map.serialize_entry("loads", &counts.loads)?;
        map.serialize_entry("stores", &counts.stores)?;
        if counts.approximate > 0 {
            map.serialize_entry("approximate", &counts.approximate)?;
        }
        let LocalityData { cause, footprint_bytes, pattern, line_use_percent } = LocalityData::of(&sum.rows);
        map.serialize_entry("cause", &cause)?;
        map.serialize_entry("footprint_bytes", &footprint_bytes)?;
        map.serialize_entry("pattern", &pattern)?;
        map.serialize_entry("line_use_percent", &line_use_percent)?;
        self.serialize_marks(&mut map)?;
        if let Some(memory) = &counts.memory {
            map.serialize_entry("memory", &MemoryData(memory))?;
        }
        if !event.counters.is_empty() {
            map.serialize_entry(
                "counters",
                &Pairs(event.counters.iter().zip(counters(event, counts)).collect()),
            )?;
        }
        if self.is_nested {
            let hottest = Group::all(sum.rows.iter().copied(), |row| row.place().1);
            let row = hottest.first().map_or(sum.rows[0], |group| group.rows[0]);
            map.serialize_entry(Field::Function.name(), &row.place().0)?;
            for field in [Field::File, Field::Line] {
                map.serialize_entry(field.name(), &field.value(profile, row))?;
            }
        }
        if self.lists_members && sum.rows[0].hit().is_some() {
            let members = view.sums(&sum.rows, &MEMBER);
            let entry = |sum| Entry { view, sum, fields: &MEMBER, lists_members: false, is_nested: true };
            map.serialize_entry("fields", &members.iter().map(entry).collect::<Vec<_>>())?;
        }
        map.end()
    }
}

impl Entry<'_, '_> {
    fn serialize_subject<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let profile = self.view.profile;
        let mixed = (!self.fields.contains(&Field::Type)).then(|| hottest_type(&self.sum.rows));
        let row = mixed.map_or(self.sum.rows[0], |(row, _)| row);
        map.serialize_entry("type", &Field::Type.value(profile, row))?;
        if let Some(reason) = profile.reason_of(row) {
            map.serialize_entry("reason", &reason.key)?;
        }
        match (mixed, profile.type_of(row)) {
            (Some((_, samples)), _) => map.serialize_entry("type_samples", &samples),
            (None, Some(ty)) => map.serialize_entry("size", &ty.size),
            (None, None) => Ok(()),
        }
    }

    fn serialize_marks<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let marks = Marks::of(&self.sum.rows);
        if !marks.via.is_empty() {
            map.serialize_entry("via", &Pairs(marks.via))?;
        }
        if !self.fields.contains(&Field::Member) {
            return Ok(());
        }
        if !marks.also.is_empty() {
            map.serialize_entry("also", &marks.also)?;
        }
        let other = |access: &fieldprof_profile::OtherAccess| {
            let member = access.type_name.as_ref().map(|_| &access.member);
            serde_json::json!({
                "address": Hex(access.address),
                "type": access.type_name,
                "offset": member.map(|member| member.offset),
                "field": member.map(|member| &member.field),
            })
        };
        for (key, accesses) in [("earlier_stores", marks.earlier_stores), ("branch_on", marks.tested)] {
            if !accesses.is_empty() {
                map.serialize_entry(key, &Vec::from_iter(accesses.into_iter().map(other)))?;
            }
        }
        let variable = self.sum.rows[0].hit().and_then(|hit| hit.variable.as_deref());
        if variable.is_some()
            && self.fields.contains(&Field::Address)
            && !self.fields.contains(&Field::Variable)
        {
            map.serialize_entry("variable", &variable)?;
        }
        Ok(())
    }
}

/// An object whose keys keep their order.
struct Pairs<K>(Vec<(K, u64)>);

impl<K: Serialize> Serialize for Pairs<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

fn memory_figures(memory: &Memory) -> [(&'static str, u64); 7] {
    [
        ("latency", memory.latency),
        ("latency_samples", memory.latency_samples),
        ("tlb_misses", memory.tlb_misses),
        ("snoop_hitm", memory.snoop_hitm),
        ("snoop_peer", memory.snoop_peer),
        ("snoop_hits", memory.snoop_hits),
        ("locked", memory.locked),
    ]
}

struct MemoryData<'a>(&'a Memory);

impl Serialize for MemoryData<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        memory_figures(self.0).iter().try_for_each(|(name, figure)| map.serialize_entry(name, figure))?;
        let levels = self.0.by_level().map(|(level, samples)| (level.key(), samples));
        map.serialize_entry("levels", &Pairs(levels.collect()))?;
        map.end()
    }
}

pub fn print_csv<'a>(view: &View<'a>, rows: &[&'a Row], fields: &[Field]) -> anyhow::Result<()> {
    let profile = view.profile;
    let (sums, _) = view.cut(view.sums(rows, fields), |sum| sum.percent);
    let has_type = fields.contains(&Field::Type);
    let has_memory = sums.iter().any(|sum| sum.counts.memory.is_some());
    let mut counters: Vec<&str> =
        profile.events.iter().flat_map(|event| &event.counters).map(|name| &**name).collect();
    counters.sort_unstable();
    counters.dedup();

    let mut header = vec!["event"];
    header.extend(fields.iter().map(|field| field.name()));
    header.extend(has_type.then_some("reason"));
    header.extend(["samples", "percent", "period", "loads", "stores", "approximate", "via", "also"]);
    if has_memory {
        header.extend(memory_figures(&Memory::default()).map(|(name, _)| name));
        header.extend(Level::ALL.iter().map(|level| level.key()));
    }
    header.extend(&counters);
    let keyed = usize::from(fields.contains(&Field::Cause));
    header.extend(&LocalityData::COLUMNS[keyed..]);

    let cells = |sum: &Sum| {
        let (row, counts, event) = (sum.rows[0], &sum.counts, &profile.events[sum.event]);
        let marks = Marks::of(&sum.rows);
        let mut cells = vec![event.name.clone()];
        cells.extend(fields.iter().map(|field| field.value(profile, row).text()));
        cells.extend(
            has_type.then(|| profile.reason_of(row).map(|reason| reason.key.clone()).unwrap_or_default()),
        );
        cells.extend([counts.samples.to_string(), format!("{:.4}", sum.percent)]);
        cells.extend([counts.period, counts.loads, counts.stores, counts.approximate].map(|n| n.to_string()));
        cells.push(marks.via.iter().map(|&(routine, _)| routine).collect::<Vec<_>>().join(" "));
        cells.push(if fields.contains(&Field::Member) { marks.also.join(" ") } else { String::new() });
        if has_memory {
            let memory = counts.memory.as_deref().cloned().unwrap_or_default();
            cells.extend(memory_figures(&memory).map(|(_, figure)| figure.to_string()));
            cells.extend(Level::ALL.iter().map(|&level| memory.samples_at(level).to_string()));
        }
        cells.extend(counters.iter().map(|&name| {
            let place = event.counters.iter().position(|counter| counter == name);
            place.map(|place| counts.counters.get(place).unwrap_or(&0).to_string()).unwrap_or_default()
        }));
        cells.extend(LocalityData::of(&sum.rows).cells().drain(keyed..));
        cells
    };
    csv::print(header, sums.iter().map(cells))
}
