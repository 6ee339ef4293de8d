//! Layouts as JSON and CSV. A type appears once for each event, since events are never summed.

use anyhow::Result;
use fieldprof_types::{Gap, Language, Layout, Role};
use serde::Serialize;

use super::parts::{Part, Placed, parts};
use super::{Chosen, Heat, Options};
use crate::output::{csv, json};

#[derive(Serialize)]
struct TypeData<'a> {
    #[serde(rename = "type")]
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<&'a str>,
    kind: &'static str,
    language: &'static str,
    size: u64,
    alignment: u64,
    packed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    run_time_size: bool,
    file: Option<&'a str>,
    line: Option<u32>,
    #[serde(flatten)]
    figures: Option<Figures>,
    cacheline_size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cachelines: Option<Vec<CachelineData>>,
    #[serde(flatten)]
    inside: Inside<'a>,
}

#[derive(Default, Serialize)]
struct Inside<'a> {
    members: Vec<MemberData<'a>>,
    holes: Vec<GapData>,
    padding: Option<GapData>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unplaced: Vec<UnplacedData<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    run_time_members: Vec<RunTimeMemberData<'a>>,
}

/// A member that has no fixed offset.
#[derive(Serialize)]
struct RunTimeMemberData<'a> {
    name: Option<&'a str>,
    #[serde(rename = "type")]
    type_name: String,
    size: Option<u64>,
}

#[derive(Serialize)]
struct MemberData<'a> {
    field: String,
    name: Option<&'a str>,
    #[serde(rename = "type")]
    type_name: String,
    role: &'static str,
    offset: u64,
    size: u64,
    bit_offset: u64,
    bit_size: u64,
    alignment: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    run_time_size: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    #[serde(flatten)]
    figures: Option<Figures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    covered_samples: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lines: Option<Vec<LineData<'a>>>,
    #[serde(flatten)]
    inside: Option<Inside<'a>>,
}

#[derive(Serialize)]
struct GapData {
    offset: u64,
    /// Whole bytes; `bits` are the rest.
    size: u64,
    bits: u64,
    bit_offset: u64,
    bit_size: u64,
}

#[derive(Serialize)]
struct UnplacedData<'a> {
    field: &'a str,
    offset: u64,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct CachelineData {
    cacheline: u64,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct LineData<'a> {
    file: Option<&'a str>,
    line: Option<u32>,
    function: Option<&'a str>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Clone, Serialize)]
struct Figures {
    samples: u64,
    percent: f64,
    loads: u64,
    stores: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    approximate: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latency: Option<u64>,
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    counters: serde_json::Map<String, serde_json::Value>,
}

fn if_any(number: u64) -> Option<u64> {
    Some(number).filter(|&number| number > 0)
}

impl From<&Gap> for GapData {
    fn from(&Gap { bit_offset, bit_size, bits, bytes, .. }: &Gap) -> Self {
        Self { offset: bit_offset / 8, size: bytes, bits, bit_offset, bit_size }
    }
}

/// Converts the figures of one event.
struct Converter<'o> {
    event: usize,
    options: &'o Options,
}

impl Converter<'_> {
    fn figures(&self, heat: &Heat) -> Figures {
        let (event, counts) = (&heat.profile.events[self.event], heat.counts(self.event));
        let counters = counts.counters.iter().copied().chain(std::iter::repeat(0));
        Figures {
            samples: counts.samples,
            percent: event.percent(&counts),
            loads: counts.loads,
            stores: counts.stores,
            approximate: if_any(counts.approximate),
            latency: if_any(counts.latency()),
            counters: event.counters.iter().cloned().zip(counters.map(Into::into)).collect(),
        }
    }

    fn whole<'a>(&self, layout: &'a Layout, heat: Option<&Heat<'a>>) -> TypeData<'a> {
        let cachelines = |heat: &Heat| {
            let lines = heat.split(|member| member.offset / self.options.cacheline).into_iter();
            let lines =
                lines.map(|(cacheline, heat)| CachelineData { cacheline, figures: self.figures(&heat) });
            lines.filter(|line| line.figures.samples > 0).collect()
        };
        TypeData {
            name: &layout.name,
            event: heat.map(|heat| &*heat.profile.events[self.event].name),
            kind: layout.keyword.text(),
            language: match layout.language {
                Language::Cpp => "C++",
                Language::Rust => "Rust",
                _ => "C",
            },
            size: layout.size,
            alignment: layout.alignment,
            packed: layout.is_packed,
            run_time_size: layout.has_run_time_size,
            file: layout.declared_at.as_ref().map(|at| &*at.file),
            line: layout.declared_at.as_ref().map(|at| at.line),
            figures: heat.map(|heat| self.figures(heat)),
            cacheline_size: self.options.cacheline,
            cachelines: heat.map(cachelines),
            inside: self.inside(layout, parts(layout, heat, self.options)),
        }
    }

    fn inside<'a>(&self, layout: &'a Layout, parts: Vec<Part<'a, 'a>>) -> Inside<'a> {
        let run_time_members = layout.run_time_members.iter().map(|member| RunTimeMemberData {
            name: member.name.as_deref(),
            type_name: member.type_name(),
            size: (!member.has_run_time_size).then_some(member.size),
        });
        let mut inside = Inside { run_time_members: run_time_members.collect(), ..Inside::default() };
        for part in parts {
            match part {
                Part::Member(placed) => inside.members.push(self.member(placed)),
                Part::Gap(gap) if gap.is_padding => inside.padding = Some((&gap).into()),
                Part::Gap(gap) => inside.holes.push((&gap).into()),
                Part::Unplaced { field, offset, heat } => {
                    let unplaced = UnplacedData { field, offset, figures: self.figures(&heat) };
                    inside.unplaced.extend(Some(unplaced).filter(|unplaced| unplaced.figures.samples > 0));
                }
                Part::Omitted => {}
            }
        }
        inside
    }

    fn member<'a>(
        &self,
        Placed { member, bit_offset, field, heat, inside, .. }: Placed<'a, 'a>,
    ) -> MemberData<'a> {
        let lines = |heat: &Heat<'a>| {
            let lines = heat.by_source().into_iter().map(|(source, function, heat)| LineData {
                file: source.map(|source| &*source.file),
                line: source.map(|source| source.line),
                function,
                figures: self.figures(&heat),
            });
            lines.filter(|line| line.figures.samples > 0).collect()
        };
        MemberData {
            field,
            name: member.name.as_deref(),
            type_name: member.type_name(),
            role: role_name(member.role),
            offset: bit_offset / 8,
            size: if member.role == Role::Bitfield { member.size } else { member.bit_size / 8 },
            bit_offset,
            bit_size: member.bit_size,
            alignment: member.alignment,
            run_time_size: member.has_run_time_size,
            tag: member.tag_text(),
            figures: heat.as_ref().map(|heat| self.figures(heat)),
            covered_samples: heat.as_ref().and_then(|heat| if_any(heat.covered(self.event))),
            lines: heat.as_ref().filter(|_| self.options.lines).map(lines),
            inside: inside.map(|(nested, parts)| self.inside(nested, parts)),
        }
    }
}

fn role_name(role: Role) -> &'static str {
    match role {
        Role::Bitfield => "bitfield",
        Role::Base => "base",
        Role::VirtualBase { .. } => "virtual_base",
        Role::VtablePointer => "vtable_pointer",
        Role::Discriminant => "discriminant",
        Role::Variant { .. } => "variant",
        _ => "field",
    }
}

fn convert<'a>(chosen: &'a [Chosen<'a>], options: &'a Options) -> impl Iterator<Item = TypeData<'a>> {
    chosen.iter().flat_map(move |Chosen { layout, heat }| {
        let heat = heat.as_ref().filter(|heat| !heat.profile.events.is_empty());
        let events = heat.map_or(1, |heat| heat.profile.events.len());
        (0..events).map(move |event| Converter { event, options }.whole(layout, heat))
    })
}

pub fn print_json(chosen: &[Chosen], options: &Options) -> Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        types: Vec<TypeData<'a>>,
    }
    json::print(&Document { types: convert(chosen, options).collect() })
}

/// A row for each member that is not expanded, so that a type's rows add up to its samples.
pub fn print_csv(chosen: &[Chosen], options: &Options) -> Result<()> {
    let mut header = vec!["type", "field", "role", "member_type", "offset", "size", "bit_offset", "bit_size"];
    if chosen.iter().any(|ty| ty.heat.is_some()) {
        header.extend(["event", "samples", "percent", "loads", "stores"]);
        header.extend(["file", "line", "function"].iter().filter(|_| options.lines));
    }
    let columns = header.len();
    let rows = convert(chosen, options).flat_map(|ty| {
        let mut rows = Vec::new();
        add_rows(&ty, &ty.inside, &mut rows);
        rows.into_iter().map(move |mut row| {
            row.resize(columns, String::new());
            row
        })
    });
    csv::print(header, rows)
}

fn add_rows(ty: &TypeData, inside: &Inside, rows: &mut Vec<Vec<String>>) {
    let row = |texts: [&str; 3], place: &[u64], figures: Option<&Figures>| {
        let mut row: Vec<_> = std::iter::once(ty.name).chain(texts).map(str::to_owned).collect();
        row.extend((0..4).map(|column| place.get(column).map(u64::to_string).unwrap_or_default()));
        row.extend(ty.event.map(str::to_owned));
        if let Some(Figures { samples, percent, loads, stores, .. }) = figures {
            row.extend([samples.to_string(), format!("{percent:.2}"), loads.to_string(), stores.to_string()]);
        }
        row
    };
    let gap_row = |role, gap: &GapData| {
        row(["", role, ""], &[gap.offset, gap.size, gap.bit_offset, gap.bit_size], None)
    };
    let mut holes = inside.holes.iter().peekable();
    for member in &inside.members {
        rows.extend(
            holes.next_if(|hole| hole.bit_offset < member.bit_offset).map(|hole| gap_row("hole", hole)),
        );
        let texts = [&*member.field, member.role, &member.type_name];
        let place = [member.offset, member.size, member.bit_offset, member.bit_size];
        match (&member.inside, member.lines.as_deref()) {
            (Some(inside), _) if !inside.members.is_empty() => add_rows(ty, inside, rows),
            (_, None | Some([])) => rows.push(row(texts, &place, member.figures.as_ref())),
            (_, Some(lines)) => rows.extend(lines.iter().map(|line| {
                let source = [
                    line.file.map(str::to_owned),
                    line.line.map(|n| n.to_string()),
                    line.function.map(str::to_owned),
                ];
                row(texts, &place, Some(&line.figures))
                    .into_iter()
                    .chain(source.map(Option::unwrap_or_default))
                    .collect()
            })),
        }
    }
    rows.extend(
        inside
            .run_time_members
            .iter()
            .map(|member| row([member.name.unwrap_or_default(), "run_time", &member.type_name], &[], None)),
    );
    rows.extend(inside.padding.iter().map(|padding| gap_row("padding", padding)));
    rows.extend(
        inside.unplaced.iter().map(|u| row([u.field, "unplaced", ""], &[u.offset], Some(&u.figures))),
    );
}
