//! The remedy for hot objects that lie among other allocations: a pool makes them neighbours.

use fieldprof_profile::{Amounts, Form, Heap, Site};
use fieldprof_types::TypeGraph;

use super::{Remedy, RemedyKind, Wait, grouped, percent, words};
use crate::watch::Watch;

/// The share of the waiting that a pool saves if no object has a neighbour of its own kind now.
const SAVING: f64 = 0.4;
const LEAST_PERCENT: f64 = 10.0;
/// Objects lie scattered if this share of their neighbours come from other sites.
const SCATTERED: f64 = 0.4;
const LEAST_NEIGHBOURS: f64 = 20.0;
/// Larger objects have their cache lines to themselves, wherever they lie.
const LARGEST: u64 = 256;

/// Without the heap, only a list's nodes that form no array are taken to be scattered.
pub(super) fn of_list(waits: &[&Wait], watch: &Watch) -> Option<Remedy> {
    let hottest = waits.iter().max_by(|a, b| a.percent.total_cmp(&b.percent))?;
    let (debug, ty) = hottest.program.debug().zip(hottest.ty)?;
    watch
        .objects
        .get(&debug.identity(ty))
        .filter(|objects| objects.is_telling() && !objects.are_in_array())?;
    let about =
        Remedy::new(RemedyKind::Pool, SAVING * percent(waits), words::pool_action(&debug.name(ty), None))
            .about(waits);
    Some(Remedy {
        evidence: words::pool_evidence(percent(waits), debug.get(ty).size, None),
        sketch: Some(words::pool_sketch(hottest.language())),
        ..about
    })
}

pub(super) fn of_sites(waits: &[&Wait], heap: &Heap) -> Vec<Remedy> {
    let by_site = grouped(waits, |wait| wait.row.site.as_deref());
    by_site
        .into_iter()
        .filter(|it| percent(&it.1) >= LEAST_PERCENT)
        .filter_map(|(site, waits)| of_site(site, &waits, heap))
        .collect()
}

fn of_site(site: &Site, waits: &[&Wait], heap: &Heap) -> Option<Remedy> {
    let stocks = heap.stocks.iter().filter(|stock| *stock.kind.site == *site);
    let all: Amounts = stocks.clone().sum();
    let (ty, _, _) =
        Heap::group(stocks, |it| it.kind.ty.filter(|_| matches!(it.kind.form, Form::Single | Form::Tailed)))
            .into_iter()
            .next()?;
    let (ty, neighbours) = (&heap.types[ty], all.own_neighbours + all.other_neighbours);
    let size = Some((all.allocated_bytes / all.allocations.max(1.0)).round() as u64)
        .filter(|&size| size <= LARGEST)?;
    let strangers = Some(all.other_neighbours / neighbours)
        .filter(|&it| it >= SCATTERED && neighbours >= LEAST_NEIGHBOURS)?;
    let about = Remedy::new(
        RemedyKind::Pool,
        SAVING * strangers * percent(waits),
        words::pool_action(&ty.name, Some(site)),
    )
    .about(waits);
    Some(Remedy {
        type_name: Some(ty.name.to_string()),
        place: site.source.clone().or(about.place.clone()),
        function: Some(words::function(&site.function)),
        site: Some(site.to_string()),
        evidence: words::pool_evidence(percent(waits), size, Some(strangers)),
        sketch: Some(words::pool_sketch(waits[0].language())),
        ..about
    })
}
