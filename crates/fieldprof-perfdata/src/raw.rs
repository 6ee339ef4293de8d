//! Records as the kernel wrote them, for a recorder that passes them on.

use crate::abi::kind;
use crate::bytes::{ByteOrder, Frame};
use crate::sample::CpuMode;

/// One undecoded record.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RawRecord<'a> {
    /// All of it, as [`Writer::raw_records`](crate::Writer::raw_records) takes it.
    pub bytes: &'a [u8],
    /// One of [`kind`].
    pub kind: u32,
    /// The flags of [`misc`](crate::abi::misc).
    pub misc: u16,
    /// Where it was taken, if it is a sample.
    pub sample_mode: Option<CpuMode>,
}

impl<'a> RawRecord<'a> {
    /// The whole records at the start of `ring`, which is in this machine's byte order.
    pub fn split(mut ring: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let frame = Frame::parse(ring, ByteOrder::default())?;
            let bytes = ring.split_off(..Frame::HEADER_SIZE + frame.body.rest.len())?;
            Some(Self {
                bytes,
                kind: frame.kind,
                misc: frame.misc,
                sample_mode: (frame.kind == kind::SAMPLE).then(|| CpuMode::from_misc(frame.misc)),
            })
        })
    }
}
