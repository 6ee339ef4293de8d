//! Finding what covers an address.

use std::ops::Range;

/// Address ranges, which may overlap, each with a value.
pub(crate) struct RangeMap<V> {
    spans: Vec<Span<V>>,
}

struct Span<V> {
    range: Range<u64>,
    /// The greatest end of this span and all before it.
    reach: u64,
    value: V,
}

impl<V> RangeMap<V> {
    pub fn new(items: Vec<(Range<u64>, V)>) -> Self {
        let mut spans: Vec<_> =
            items.into_iter().rev().map(|(range, value)| Span { range, reach: 0, value }).collect();
        spans.sort_by_key(|span| span.range.start);
        let mut reach = 0;
        for span in &mut spans {
            reach = span.range.end.max(reach);
            span.reach = reach;
        }
        Self { spans }
    }

    /// The values that cover the address: latest start first, then in the order given.
    pub fn covering(&self, address: u64) -> impl Iterator<Item = &V> {
        let after = self.spans.partition_point(|span| span.range.start <= address);
        self.spans[..after]
            .iter()
            .rev()
            .take_while(move |span| span.reach > address)
            .filter(move |span| span.range.end > address)
            .map(|span| &span.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_ranges_answer_innermost_first() {
        let map = RangeMap::new(vec![(0..100, 'a'), (10..20, 'b'), (10..20, 'c'), (30..40, 'd')]);
        let at = |address| map.covering(address).collect::<String>();
        assert_eq!([at(10), at(20), at(39), at(100)], ["bca", "a", "da", ""]);
    }
}
