//! A hash that is the same on every machine and in every version: identities are stored in files.

/// The hash of a sequence of numbers and strings.
#[derive(Clone, Copy, Default)]
pub(crate) struct StableHash(pub u64);

impl StableHash {
    #[must_use]
    #[inline]
    pub fn number(self, number: u64) -> Self {
        let mixed = (self.0 ^ number).wrapping_add(0x2545_f491_4f6c_dd1d).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self(mixed ^ (mixed >> 29))
    }

    #[must_use]
    pub fn bytes(self, bytes: &[u8]) -> Self {
        let word = |chunk: &[u8]| chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        bytes.chunks(8).map(word).fold(self.number(bytes.len() as u64), Self::number)
    }

    #[must_use]
    pub fn text(self, text: Option<&str>) -> Self {
        self.bytes(text.unwrap_or_default().as_bytes())
    }
}
