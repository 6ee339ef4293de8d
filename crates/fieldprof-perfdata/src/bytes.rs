//! Bounds-checked reading and writing of integers in either byte order.

/// The byte order of the machine that made a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// Least significant byte first.
    Little,
    /// Most significant byte first.
    Big,
}

impl Default for ByteOrder {
    /// That of this machine.
    #[inline]
    fn default() -> Self {
        if cfg!(target_endian = "big") { Self::Big } else { Self::Little }
    }
}

/// Borrowed 64-bit words in a recording's byte order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    order: ByteOrder,
}

impl<'a> Words<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { words: bytes.as_chunks().0, order }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.words.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<u64> {
        Input::new(self.words.get(index)?, self.order).u64()
    }

    /// Every word in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = u64> + use<'a> {
        let order = self.order;
        self.words.iter().filter_map(move |word| Input::new(word, order).u64())
    }

    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.words.as_flattened()
    }
}

/// A cursor whose reads give `None` past the end.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub rest: &'a [u8],
    pub order: ByteOrder,
}

pub(crate) struct Output {
    pub bytes: Vec<u8>,
    pub order: ByteOrder,
}

macro_rules! integers {
    ($($int:ident)*) => {
        impl Input<'_> {$(
            #[inline]
            pub fn $int(&mut self) -> Option<$int> {
                let (bytes, rest) = self.rest.split_first_chunk()?;
                self.rest = rest;
                Some(match self.order {
                    ByteOrder::Little => $int::from_le_bytes(*bytes),
                    ByteOrder::Big => $int::from_be_bytes(*bytes),
                })
            }
        )*}

        impl Output {$(
            pub fn $int(&mut self, value: $int) -> &mut Self {
                match self.order {
                    ByteOrder::Little => self.raw(&value.to_le_bytes()),
                    ByteOrder::Big => self.raw(&value.to_be_bytes()),
                }
            }
        )*}
    };
}
integers!(u16 u32 u64);

impl<'a> Input<'a> {
    #[inline]
    pub fn new(rest: &'a [u8], order: ByteOrder) -> Self {
        Self { rest, order }
    }

    #[inline]
    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(length.try_into().ok()?)?;
        self.rest = rest;
        Some(taken)
    }

    #[inline]
    pub fn words(&mut self, count: u64) -> Option<Words<'a>> {
        Some(Words::new(self.take(count.checked_mul(8)?)?, self.order))
    }

    /// The next word if `present`; the outer `None` means that it should be there and is not.
    #[inline]
    pub fn u64_if(&mut self, present: bool) -> Option<Option<u64>> {
        if present { self.u64().map(Some) } else { Some(None) }
    }

    /// The bytes up to the next NUL, or all that are left.
    pub fn c_string(&self) -> &'a [u8] {
        self.rest.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// A string of a feature section: its padded length, then its bytes.
    pub fn string(&mut self) -> Option<String> {
        let length = self.u32()?;
        let padded = Input::new(self.take(length.into())?, self.order);
        Some(String::from_utf8_lossy(padded.c_string()).into_owned())
    }
}

impl Output {
    pub fn new(order: ByteOrder) -> Self {
        Self { bytes: Vec::new(), order }
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub fn zeros(&mut self, count: usize) -> &mut Self {
        self.bytes.resize(self.bytes.len() + count, 0);
        self
    }

    pub fn words(&mut self, words: &[u64]) -> &mut Self {
        words.iter().fold(self, |out, &word| out.u64(word))
    }

    /// `text`, a NUL, and padding to a whole number of words.
    pub fn c_string(&mut self, text: &[u8]) -> &mut Self {
        self.raw(text).zeros(8 - text.len() % 8)
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.u32((text.len() + 1).next_multiple_of(8) as u32).c_string(text.as_bytes())
    }
}

/// One record: its header's fields and what follows them.
#[derive(Clone, Copy)]
pub(crate) struct Envelope<'a> {
    pub kind: u32,
    pub misc: u16,
    pub body: Input<'a>,
}

impl<'a> Envelope<'a> {
    pub const HEADER_SIZE: usize = 8;

    /// The size that the record at the start of `bytes` claims.
    #[inline]
    pub fn size(bytes: &[u8], order: ByteOrder) -> Option<usize> {
        Input::new(bytes.get(6..)?, order).u16().map(usize::from)
    }

    /// The record at the start of `bytes`, if it is whole.
    #[inline]
    pub fn parse(bytes: &'a [u8], order: ByteOrder) -> Option<Self> {
        let mut header = Input::new(bytes, order);
        let (kind, misc, size) = (header.u32()?, header.u16()?, header.u16()?);
        Some(Self { kind, misc, body: Input::new(bytes.get(Self::HEADER_SIZE..size.into())?, order) })
    }
}
