//! What a smaller type would save on the heap.

use fieldprof_profile::{Heap, HeapType, Stock};
use fieldprof_types::Layout;

/// A saving is worth a change from this share of the heap, and this many bytes.
const LEAST_SHARE: f64 = 0.01;
const LEAST_BYTES: f64 = (64 << 10) as f64;

/// The heap's objects of one type: its own blocks, and the library's nodes and boxes that hold it.
pub(super) struct Stocks<'a> {
    stocks: Vec<(&'a HeapType, &'a Stock)>,
    whole_heap: f64,
}

impl<'a> Stocks<'a> {
    pub fn of(heap: &'a Heap, identity: u64) -> Self {
        let holds_it = |(ty, _): &(&HeapType, _)| ty.identity == identity || ty.payload == Some(identity);
        let stocks =
            heap.stocks.iter().filter_map(|stock| Some((heap.type_of(stock)?, stock))).filter(holds_it);
        Self { stocks: stocks.collect(), whole_heap: heap.total().footprint() }
    }

    pub fn objects(&self) -> u64 {
        self.stocks.iter().map(|it| it.1.amounts.objects).sum::<f64>().round() as u64
    }

    /// After the allocator's size classes.
    pub fn saving(&self, layout: &Layout, size_after: u64) -> u64 {
        let less = layout.size.saturating_sub(size_after);
        // What holds it is a multiple of its own alignment.
        let of_holder = |ty: &HeapType| less - less % ty.layout.as_ref().map_or(1, |it| it.alignment.max(1));
        self.stocks.iter().map(|(ty, stock)| stock.saving(of_holder(ty))).sum::<f64>().round() as u64
    }

    pub fn is_worthwhile(&self, layout: &Layout, size_after: u64) -> bool {
        self.saving(layout, size_after) as f64 >= least(self.whole_heap)
    }

    pub fn are_large(&self) -> bool {
        self.stocks.iter().map(|it| it.1.amounts.footprint()).sum::<f64>() >= least(self.whole_heap)
    }
}

fn least(whole_heap: f64) -> f64 {
    (LEAST_SHARE * whole_heap).max(LEAST_BYTES)
}

/// The program's own types that take enough of the heap for their holes to matter, each by its name and identity.
pub(super) fn large_types(heap: &Heap) -> Vec<(&str, u64)> {
    let least = least(heap.total().footprint());
    let own = |stock: &Stock| {
        let ty = heap.type_of(stock)?;
        heap.types.iter().find(|it| it.identity == ty.payload.unwrap_or(ty.identity))
    };
    let with_holes = |stock| {
        own(stock).filter(|ty| !ty.is_library && ty.hole_bytes > 0).map(|ty| (&*ty.name, ty.identity))
    };
    let groups = Heap::group(heap.stocks.iter().filter(|it| it.amounts.bytes > 0.0), with_holes);
    groups.into_iter().filter(|group| group.1.footprint() >= least).map(|group| group.0).collect()
}
