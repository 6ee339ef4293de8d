//! The heap's rows, as all its views have them.

use fieldprof_profile::{Amounts, Form, Heap, HeapType, Site, Stock};
use serde::Serialize;

use crate::output::csv::{self, cells};
use crate::output::json;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Figures {
    pub objects: u64,
    pub blocks: u64,
    pub live_bytes: u64,
    pub error_bytes: u64,
    pub percent: f64,
    pub rounding_bytes: u64,
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub never_freed: u64,
    pub lifetime_ns: u64,
}

impl Figures {
    pub fn new(amounts: &Amounts, all_bytes: f64) -> Self {
        let whole = |amount: f64| amount.round() as u64;
        Self {
            objects: whole(amounts.objects),
            blocks: whole(amounts.blocks),
            live_bytes: whole(amounts.bytes),
            error_bytes: whole(amounts.error()),
            percent: 100.0 * amounts.bytes / all_bytes.max(1.0),
            rounding_bytes: whole(amounts.rounding),
            allocations: whole(amounts.allocations),
            allocated_bytes: whole(amounts.allocated_bytes),
            never_freed: whole(amounts.never_freed),
            lifetime_ns: whole(1e9 * amounts.lifetime()),
        }
    }
}

#[derive(Serialize)]
pub struct TypeRow<'a> {
    #[serde(rename = "type")]
    pub name: Option<&'a str>,
    pub size: Option<u64>,
    #[serde(flatten)]
    pub figures: Figures,
    pub hole_bytes: u64,
    pub cold_bytes: Option<u64>,
    pub cold_members: &'a [String],
    pub sites: Vec<SiteRow<'a>>,
    #[serde(skip)]
    pub ty: Option<&'a HeapType>,
}

#[derive(Serialize)]
pub struct SiteRow<'a> {
    pub site: String,
    pub function: &'a str,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    /// That of most of its bytes.
    pub form: Option<Form>,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(skip)]
    pub place: &'a Site,
}

/// The most bytes first. Those without a type are one row.
pub fn rows<'a>(heap: &'a Heap, stocks: impl IntoIterator<Item = &'a Stock>) -> Vec<TypeRow<'a>> {
    let all_bytes = heap.total().bytes;
    let site = |(place, amounts, stocks): (&'a Site, Amounts, Vec<&'a Stock>)| SiteRow {
        site: place.to_string(),
        function: &place.function,
        file: place.source.as_ref().map(|source| &*source.file),
        line: place.source.as_ref().map(|source| source.line),
        form: Heap::group(stocks, |stock| stock.kind.ty.map(|_| stock.kind.form)).first().map(|it| it.0),
        figures: Figures::new(&amounts, all_bytes),
        place,
    };
    let row = |(_, amounts, stocks): (_, Amounts, Vec<&'a Stock>)| {
        let (ty, figures) = (heap.type_of(stocks[0]), Figures::new(&amounts, all_bytes));
        let in_all = |each: u64| each.saturating_mul(figures.objects).min(figures.live_bytes);
        let cold = ty.and_then(|ty| ty.cold.as_ref());
        TypeRow {
            name: ty.map(|ty| &*ty.name),
            size: ty.map(|ty| ty.size),
            figures,
            hole_bytes: in_all(ty.map_or(0, |ty| ty.hole_bytes)),
            cold_bytes: cold.map(|cold| in_all(cold.bytes)),
            cold_members: cold.map_or(&[], |cold| &cold.members),
            sites: Heap::group(stocks, |stock| Some(&*stock.kind.site)).into_iter().map(site).collect(),
            ty,
        }
    };
    Heap::group(stocks, |stock| Some(stock.kind.ty)).into_iter().map(row).collect()
}

pub fn print_json(heap: &Heap, rows: &[TypeRow], warnings: &[String]) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Head<'a> {
        #[serde(flatten)]
        figures: Figures,
        typed_bytes: u64,
        processes: Vec<serde_json::Value>,
        warnings: &'a [String],
    }
    let (total, typed) = (heap.total(), heap.typed());
    let process = |run: &fieldprof_profile::Run| {
        serde_json::json!({
            "comm": run.process.name,
            "pid": run.process.pid,
            "live_bytes": run.peak_bytes,
            "peak_after_ns": run.peak_after,
            "duration_ns": run.nanoseconds,
        })
    };
    let head = Head {
        figures: Figures::new(&total, total.bytes),
        typed_bytes: typed.bytes.round() as u64,
        processes: heap.runs.iter().map(process).collect(),
        warnings,
    };
    json::print_ending_with_list(&head, "rows", rows)
}

/// A line for each type and site.
pub fn print_csv(rows: &[TypeRow]) -> anyhow::Result<()> {
    let line = |row: &TypeRow, site: &SiteRow| {
        let it = site.figures;
        let in_all = |each: u64| each.saturating_mul(it.objects).min(it.live_bytes);
        let waste = cells![
            in_all(row.ty.map_or(0, |ty| ty.hole_bytes)),
            row.ty.and_then(|ty| Some(in_all(ty.cold.as_ref()?.bytes)))
        ];
        let at_peak = cells![
            row.name,
            row.size,
            site.function,
            site.file,
            site.line,
            it.objects,
            it.blocks,
            it.live_bytes,
            it.error_bytes
        ];
        [
            at_peak,
            waste,
            cells![it.rounding_bytes, it.allocations, it.allocated_bytes, it.never_freed, it.lifetime_ns],
        ]
        .concat()
    };
    csv::print_under(
        "type,size,function,file,line,objects,blocks,live_bytes,error_bytes,hole_bytes,cold_bytes,\
         rounding_bytes,allocations,allocated_bytes,never_freed,lifetime_ns",
        rows.iter().flat_map(|row| row.sites.iter().map(move |site| line(row, site))),
    )
}
