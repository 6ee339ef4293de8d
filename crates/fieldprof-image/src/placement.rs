//! Where a file's code lies: in the file, and in a process that has loaded it.

use std::ops::Range;

use object::elf;

use crate::Image;

const PAGE: u64 = 4096;

impl Image {
    /// The pages of code, each run with its offset, in a process that has `offset` mapped at `address`.
    ///
    /// Two segments can share a page of the file, so these are possibilities.
    pub fn code_around(&self, address: u64, offset: u64) -> Vec<(Range<u64>, u64)> {
        let loaded = || self.file.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD);
        let page_of = |address: u64| address - address % PAGE;
        let holders = loaded().filter(|segment| {
            (page_of(segment.offset)..segment.offset.saturating_add(segment.file_size)).contains(&offset)
        });
        let biases = holders.map(|holder| {
            address.wrapping_sub(offset).wrapping_sub(holder.address).wrapping_add(holder.offset)
        });
        let placed = |bias: u64| {
            loaded().filter(|segment| segment.is_code()).filter_map(move |code| {
                let start = code.address.wrapping_add(bias);
                let end = start.checked_add(code.file_size)?.checked_next_multiple_of(PAGE)?;
                Some((page_of(start)..end, page_of(code.offset)))
            })
        };
        // A linker makes a handful of segments; a crafted file can have thousands.
        biases.flat_map(placed).take(16).collect()
    }
}
