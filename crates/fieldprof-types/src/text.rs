//! Names as they are stored. Any number of entries can share one string, so its length is limited.

use std::borrow::Cow;

/// Bytes. Only the names of deeply nested templates come near it.
pub(crate) const LONGEST_NAME: usize = 16 << 10;
/// Bytes. Each member below another repeats its name in its path.
pub(crate) const LONGEST_MEMBER_NAME: usize = 1 << 10;

/// The bytes before the first NUL, but no more than `longest`.
pub(crate) fn until_nul(bytes: &[u8], longest: usize) -> &[u8] {
    let bytes = bytes.get(..longest).unwrap_or(bytes);
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// A name as text of at most `longest` bytes.
pub(crate) fn cut(name: &[u8], longest: usize) -> Cow<'_, str> {
    match String::from_utf8_lossy(name.get(..longest).unwrap_or(name)) {
        text if text.len() > longest => text[..text.floor_char_boundary(longest)].to_owned().into(),
        text => text,
    }
}
