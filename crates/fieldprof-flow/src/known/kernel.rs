//! What the Linux kernel does differently from other programs.

use std::ops::Range;

use fieldprof_isa::Architecture;

/// Sections and symbols of a kernel or module, by name.
pub trait KernelImage {
    fn section(&self, name: &str) -> Option<(u64, &[u8])>;
    fn symbol(&self, name: &str) -> Option<Range<u64>>;
    fn bytes_at(&self, address: u64) -> Option<&[u8]>;
}

#[derive(Debug, Default)]
pub struct Kernel {
    /// Jumps that the code does not show: static keys, alternatives and exception fix-ups. Sorted.
    hidden_jumps: Vec<(u64, u64)>,
    this_cpu_offset: Option<u64>,
    per_cpu_offsets: Option<u64>,
    paravirt_table: Range<u64>,
    page_array_variable: Option<u64>,
    fixed_page_arrays: &'static [u64],
}

/// A `jump_entry` and an `exception_table_entry` both start with two self-relative addresses.
const JUMP_TABLES: [(&str, usize); 2] = [("__jump_table", 16), ("__ex_table", 12)];

impl Kernel {
    /// Reads the tables of a vmlinux or module.
    pub fn read(image: &dyn KernelImage, architecture: &dyn Architecture) -> Self {
        let platform = architecture.platform();
        let start_of = |name: &str| image.symbol(name).map(|range| range.start);
        let mut hidden_jumps = Vec::new();
        for (name, entry_size) in JUMP_TABLES {
            let between_symbols = || {
                let (start, stop) =
                    (start_of(&format!("__start_{name}"))?, start_of(&format!("__stop_{name}"))?);
                Some((start, image.bytes_at(start)?.get(..usize::try_from(stop.checked_sub(start)?).ok()?)?))
            };
            let Some((start, bytes)) = image.section(name).or_else(between_symbols) else { continue };
            hidden_jumps.extend(bytes.chunks_exact(entry_size).enumerate().map(|(index, entry)| {
                let field = |at: usize| {
                    let distance =
                        i32::from_le_bytes([entry[at], entry[at + 1], entry[at + 2], entry[at + 3]]);
                    start.wrapping_add((index * entry_size + at) as u64).wrapping_add_signed(distance.into())
                };
                (field(0), field(4))
            }));
        }
        if let Some((start, table)) = image.section(".altinstructions") {
            hidden_jumps.extend(architecture.patched_jumps(table, start, &|address| image.bytes_at(address)));
        }
        hidden_jumps.sort_unstable();
        Self {
            hidden_jumps,
            this_cpu_offset: platform.cpu_base_variable.and_then(start_of),
            per_cpu_offsets: start_of("__per_cpu_offset"),
            paravirt_table: platform.patched_calls.and_then(|name| image.symbol(name)).unwrap_or_default(),
            page_array_variable: start_of("vmemmap_base"),
            fixed_page_arrays: platform.page_arrays,
        }
    }

    /// The hidden jumps that start within a range, each with its target.
    pub(crate) fn hidden_jumps(&self, range: &Range<u64>) -> &[(u64, u64)] {
        let first_from = |address| self.hidden_jumps.partition_point(|jump| jump.0 < address);
        self.hidden_jumps.get(first_from(range.start)..first_from(range.end)).unwrap_or_default()
    }

    /// Whether a load yields a per-cpu base. `address` leaves out any index.
    pub(crate) fn holds_cpu_base(&self, address: u64, is_per_cpu: bool) -> bool {
        Some(address) == if is_per_cpu { self.this_cpu_offset } else { self.per_cpu_offsets }
    }

    /// Whether a call through this slot is patched at boot to code that keeps all but its result.
    pub(crate) fn is_paravirt_call(&self, slot: u64) -> bool {
        self.paravirt_table.contains(&slot)
    }

    /// Whether the variable at an address points to the array of all `struct page`s.
    pub(crate) fn holds_page_array(&self, address: u64) -> bool {
        Some(address) == self.page_array_variable
    }

    pub(crate) fn is_page_array(&self, constant: i64) -> bool {
        self.fixed_page_arrays.contains(&(constant as u64))
    }
}

/// The struct that the sum of two members points to, each given with its own struct's name.
pub(crate) fn sum_of_members(first: (&str, &str), second: (&str, &str)) -> Option<&'static str> {
    let pair = if first < second { (first, second) } else { (second, first) };
    (pair == (("sk_buff", "end"), ("sk_buff", "head"))).then_some("skb_shared_info")
}
