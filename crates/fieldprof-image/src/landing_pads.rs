//! Where exceptions resume: the call-site table of a function's language-specific data area.

use std::ops::Range;

use gimli::{DwEhPe, LittleEndian, Reader, constants};

use crate::{Image, Slice};

/// A reader that knows its own address, as position-relative values need.
struct Cursor<'a> {
    rest: Slice<'a>,
    end: u64,
}

impl Cursor<'_> {
    fn address(&self) -> u64 {
        self.end.wrapping_sub(self.rest.len() as u64)
    }

    fn encoding(&mut self) -> Option<DwEhPe> {
        self.rest.read_u8().ok().map(DwEhPe)
    }

    fn value(&mut self, encoding: DwEhPe) -> Option<u64> {
        let base = match encoding.application() {
            constants::DW_EH_PE_absptr => 0,
            constants::DW_EH_PE_pcrel => self.address(),
            _ => return None,
        };
        let value = match encoding.format() {
            constants::DW_EH_PE_uleb128 => self.rest.read_uleb128(),
            constants::DW_EH_PE_sleb128 => self.rest.read_sleb128().map(|value| value as u64),
            constants::DW_EH_PE_udata2 => self.rest.read_u16().map(u64::from),
            constants::DW_EH_PE_sdata2 => self.rest.read_i16().map(|value| value as u64),
            constants::DW_EH_PE_udata4 => self.rest.read_u32().map(u64::from),
            constants::DW_EH_PE_sdata4 => self.rest.read_i32().map(|value| value as u64),
            _ => self.rest.read_u64(),
        };
        Some(base.wrapping_add(value.ok()?))
    }
}

impl Image {
    /// For the function that holds `address`: each range of calls, and where a throw from it lands.
    ///
    /// A `.cold` part has a table of its own.
    pub fn landing_pads(&self, address: u64) -> Vec<(Range<u64>, u64)> {
        let read = || {
            let (function, table) = self.exception_table(address)?;
            call_sites(self.bytes_at(table)?, table, function)
        };
        read().unwrap_or_default()
    }
}

fn call_sites(bytes: &[u8], address: u64, function: u64) -> Option<Vec<(Range<u64>, u64)>> {
    let mut cursor =
        Cursor { rest: Slice::new(bytes, LittleEndian), end: address.wrapping_add(bytes.len() as u64) };
    let pad_base = match cursor.encoding()? {
        constants::DW_EH_PE_omit => function,
        encoding => cursor.value(encoding)?,
    };
    if cursor.encoding()? != constants::DW_EH_PE_omit {
        let _type_table = cursor.rest.read_uleb128().ok()?;
    }
    let encoding = cursor.encoding()?;
    let length = cursor.rest.read_uleb128().ok()?;
    let end = cursor.address().checked_add(length)?;
    let mut sites = Vec::new();
    while cursor.address() < end {
        let start = function.wrapping_add(cursor.value(encoding)?);
        let (length, pad) = (cursor.value(encoding)?, cursor.value(encoding)?);
        let _action = cursor.rest.read_uleb128().ok()?;
        if pad != 0 {
            sites.push((start..start.saturating_add(length), pad_base.wrapping_add(pad)));
        }
    }
    Some(sites)
}

#[cfg(test)]
mod tests {
    use super::call_sites;

    #[test]
    fn only_sites_with_a_pad_are_listed() {
        let table = [0xff, 0xff, 0x01, 8, /* site */ 4, 5, 0x20, 0, /* site */ 9, 5, 0, 0];
        assert_eq!(call_sites(&table, 0x9000, 0x1000), Some(vec![(0x1004..0x1009, 0x1020)]));
        assert_eq!(call_sites(&table[..9], 0x9000, 0x1000), None);
    }
}
