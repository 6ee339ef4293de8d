//! Names as they are stored. Any number of entries can share one string, so its length is limited.

use std::borrow::Cow;

/// Bytes. Only the names of deeply nested templates come near it.
pub(crate) const LONGEST_NAME: usize = 16 << 10;
/// Bytes. Each member below another repeats its name in its path.
pub(crate) const LONGEST_MEMBER_NAME: usize = 1 << 10;

/// Most names are short, so the first word is searched without a call.
#[inline]
pub(crate) fn nul_position(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let word = bytes.first_chunk().map_or(u64::MAX, |word| u64::from_le_bytes(*word));
    match word.wrapping_sub(ONES) & !word & ONES << 7 {
        0 => memchr::memchr(0, bytes),
        nuls => Some(nuls.trailing_zeros() as usize / 8),
    }
}

/// The bytes before the first NUL, but no more than `longest`.
pub(crate) fn until_nul(bytes: &[u8], longest: usize) -> &[u8] {
    let bytes = bytes.get(..longest).unwrap_or(bytes);
    &bytes[..nul_position(bytes).unwrap_or(bytes.len())]
}

pub(crate) fn cut(name: &[u8], longest: usize) -> Cow<'_, str> {
    match String::from_utf8_lossy(name.get(..longest).unwrap_or(name)) {
        text if text.len() > longest => text[..text.floor_char_boundary(longest)].to_owned().into(),
        text => text,
    }
}
