//! Layouts as JSON and CSV. A type appears once for each event, since events are never summed.

use anyhow::Result;
use fieldprof_profile::{Event, Heap, Profile, Row};
use fieldprof_types::{Language, Layout, LayoutMember, Role};
use serde::Serialize;

use super::options::{Chosen, Options};
use crate::locality::{self, LocalityData};
use crate::output::csv::{self, cells};
use crate::output::json;
use crate::tree::{Heat, Kind, Tree, by_site, counters};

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
    #[serde(flatten)]
    locality: Option<LocalityData>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    owners: Vec<OwnerData<'a>>,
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
    #[serde(flatten)]
    locality: Option<LocalityData>,
    #[serde(skip_serializing_if = "Option::is_none")]
    covered_samples: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lines: Option<Vec<LineData<'a>>>,
    #[serde(flatten)]
    inside: Option<Inside<'a>>,
}

#[derive(Serialize)]
struct OwnerData<'a> {
    owner: &'a str,
    owner_type: &'a str,
    /// Its percentage of the type's samples.
    share: f64,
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

/// Converts a tree, with the figures of one event if there are any events.
struct Converter<'t, 'a> {
    tree: &'t Tree<'a>,
    events: &'a [Event],
    event: usize,
    options: &'t Options,
}

impl<'a> Converter<'_, 'a> {
    fn figures(&self, heat: &Heat) -> Option<Figures> {
        let (event, counts) = (self.events.get(self.event)?, heat.counts(self.event));
        Some(Figures {
            samples: counts.samples,
            percent: event.percent(&counts),
            loads: counts.loads,
            stores: counts.stores,
            approximate: if_any(counts.approximate),
            latency: if_any(counts.latency()),
            counters: event.counters.iter().cloned().zip(counters(event, &counts).map(Into::into)).collect(),
        })
    }

    fn if_sampled(&self, heat: &Heat) -> Option<Figures> {
        self.figures(heat).filter(|figures| figures.samples > 0)
    }

    fn rows(&self, node: usize) -> Vec<&'a Row> {
        self.tree.rows_within(node).filter(|row| row.event == self.event).collect()
    }

    fn locality(&self, node: usize) -> Option<LocalityData> {
        Some(self.rows(node)).filter(|rows| !rows.is_empty()).map(|rows| LocalityData::of(&rows))
    }

    fn whole(&self, layout: &'a Layout) -> TypeData<'a> {
        let event = self.events.get(self.event);
        let line = |(cacheline, heat)| Some(CachelineData { cacheline, figures: self.if_sampled(&heat)? });
        TypeData {
            name: &layout.name,
            event: event.map(|event| &*event.name),
            kind: layout.keyword.text(),
            language: match layout.language {
                Language::Cpp => "C++",
                Language::Rust => "Rust",
                Language::Go => "Go",
                Language::C => "C",
            },
            size: layout.size,
            alignment: layout.alignment,
            packed: layout.is_packed,
            run_time_size: layout.has_run_time_size,
            file: layout.declared_at.as_ref().map(|at| &*at.file),
            line: layout.declared_at.as_ref().map(|at| at.line),
            figures: self.figures(&self.tree.root().heat),
            locality: self.locality(0),
            owners: Vec::from_iter(
                locality::owners(&self.rows(0)).into_iter().map(|(it, share)| OwnerData {
                    owner: &it.name,
                    owner_type: &it.type_name,
                    share,
                }),
            ),
            cacheline_size: self.tree.line_size,
            cachelines: event.map(|_| self.tree.by_line().into_iter().filter_map(line).collect()),
            inside: self.inside(0, layout),
        }
    }

    fn inside(&self, parent: usize, layout: &'a Layout) -> Inside<'a> {
        let run_time_members = layout.run_time_members.iter().map(|member| RunTimeMemberData {
            name: member.name.as_deref(),
            type_name: member.type_name(),
            size: (!member.has_run_time_size).then_some(member.size),
        });
        let unplaced = self.tree.unplaced(parent).into_iter().filter_map(|((offset, field), rows)| {
            Some(UnplacedData { field, offset, figures: self.if_sampled(&Heat::of(rows))? })
        });
        let mut inside = Inside {
            run_time_members: run_time_members.collect(),
            unplaced: unplaced.collect(),
            ..Inside::default()
        };
        for (child, node) in self.tree.children(parent) {
            match node.kind {
                Kind::Member(_, member) => inside.members.push(self.member(child, member)),
                Kind::Gap(gap) => {
                    let (offset, bit_offset) = (node.offset(), node.bits.start);
                    let data = GapData {
                        offset,
                        size: gap.bytes,
                        bits: gap.bits,
                        bit_offset,
                        bit_size: gap.bit_size,
                    };
                    if gap.is_padding { inside.padding = Some(data) } else { inside.holes.push(data) }
                }
                Kind::Type | Kind::Unclear => {}
            }
        }
        inside
    }

    fn member(&self, index: usize, member: &'a LayoutMember) -> MemberData<'a> {
        let node = &self.tree.nodes[index];
        let lines = || {
            let sites = by_site(self.tree.rows_within(index), self.events).into_iter();
            let lines = sites.filter_map(|((source, function), heat)| {
                let (file, line) = source.map(|source| (&*source.file, source.line)).unzip();
                Some(LineData { file, line, function, figures: self.if_sampled(&heat)? })
            });
            lines.collect()
        };
        MemberData {
            field: node.field(),
            name: member.name.as_deref(),
            type_name: member.type_name(),
            role: role_name(member.role),
            offset: node.offset(),
            size: if member.role == Role::Bitfield { member.size } else { member.bit_size / 8 },
            bit_offset: node.bits.start,
            bit_size: member.bit_size,
            alignment: member.alignment,
            run_time_size: member.has_run_time_size,
            tag: member.tag_text(),
            figures: self.figures(&node.heat),
            locality: self.locality(index),
            covered_samples: node.covered.get(self.event).map(|counts| counts.samples),
            lines: (self.options.lines && !self.events.is_empty()).then(lines),
            inside: node.inside.map(|nested| self.inside(index, nested)),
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

fn convert<'a>(
    chosen: &'a [Chosen],
    events: &'a [Event],
    options: &'a Options,
) -> impl Iterator<Item = TypeData<'a>> {
    chosen.iter().flat_map(move |ty| {
        let tree = ty.tree(events, options);
        (0..events.len().max(1))
            .map(move |event| Converter { tree: &tree, events, event, options }.whole(&ty.layout))
    })
}

pub fn print_json(chosen: &[Chosen], events: &[Event], heap: Option<&Heap>, options: &Options) -> Result<()> {
    #[derive(Serialize)]
    struct Entry<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        heap: Option<crate::heap::data::Figures>,
        #[serde(flatten)]
        ty: TypeData<'a>,
    }
    let entries = chosen.chunks(1).flat_map(|one| {
        let figures = |heap: &Heap| {
            crate::heap::data::Figures::new(&heap.stocks_of(one[0].layout.identity).sum(), heap.total().bytes)
        };
        let heap = heap.map(figures);
        convert(one, events, options).map(move |ty| Entry { heap, ty })
    });
    json::print_list("types", &Vec::from_iter(entries))
}

/// A row for each member that is not expanded, so that a type's rows add up to its samples.
pub fn print_csv(chosen: &[Chosen], profile: Option<&Profile>, options: &Options) -> Result<()> {
    let mut header = vec!["type", "field", "role", "member_type", "offset", "size", "bit_offset", "bit_size"];
    if profile.is_some() {
        header.extend(["event", "samples", "percent", "loads", "stores"]);
        header.extend(["file", "line", "function"].iter().filter(|_| options.lines));
    }
    let columns = header.len();
    let rows = convert(chosen, profile.map_or(&[], |profile| &profile.events), options).flat_map(|ty| {
        let mut rows = Vec::new();
        add_rows(&ty, &ty.inside, &mut rows);
        rows.iter_mut().for_each(|row| row.resize(columns, String::new()));
        rows
    });
    csv::print(header, rows)
}

fn add_rows(ty: &TypeData, inside: &Inside, rows: &mut Vec<Vec<String>>) {
    let row = |[field, role, type_name]: [&str; 3], place: &[u64], figures: Option<&Figures>| {
        let mut row = cells![
            ty.name,
            field,
            role,
            type_name,
            place.first(),
            place.get(1),
            place.get(2),
            place.get(3),
            ty.event
        ];
        row.extend(figures.into_iter().flat_map(|it| cells![it.samples, it.percent, it.loads, it.stores]));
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
            (_, Some(lines)) => rows.extend(lines.iter().map(|it| {
                [row(texts, &place, Some(&it.figures)), cells![it.file, it.line, it.function]].concat()
            })),
        }
    }
    for member in &inside.run_time_members {
        rows.push(row([member.name.unwrap_or_default(), "run_time", &member.type_name], &[], None));
    }
    rows.extend(inside.padding.iter().map(|padding| gap_row("padding", padding)));
    rows.extend(
        inside.unplaced.iter().map(|it| row([it.field, "unplaced", ""], &[it.offset], Some(&it.figures))),
    );
}
