//! Records as the kernel wrote them, for a recorder that passes them on.

use crate::abi::{aux, kind};
use crate::bytes::{ByteOrder, Envelope, Output};
use crate::decoder::Decoder;
use crate::encode;
use crate::header::Header;
use crate::record::{Mmap, Record};
use crate::sample::CpuMode;

#[derive(Clone, Copy, Debug)]
pub struct RawRecord<'a> {
    /// All of it, as [`Writer::raw_records`](crate::Writer::raw_records) takes it.
    pub bytes: &'a [u8],
    /// One of [`kind`].
    pub kind: u32,
    /// The flags of [`misc`](crate::abi::misc).
    pub misc: u16,
    pub sample_mode: Option<CpuMode>,
}

impl<'a> RawRecord<'a> {
    /// The whole records at the start of `ring`, which is in this machine's byte order.
    pub fn split(mut ring: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let frame = Envelope::parse(ring, ByteOrder::default())?;
            let bytes = ring.split_off(..Envelope::HEADER_SIZE + frame.body.rest.len())?;
            Some(Self {
                bytes,
                kind: frame.kind,
                misc: frame.misc,
                sample_mode: (frame.kind == kind::SAMPLE).then(|| CpuMode::from_misc(frame.misc)),
            })
        })
    }

    /// Whether it says that the buffer of a trace was full, for which the kernel has switched its event off.
    pub fn tells_of_full_trace(&self) -> bool {
        let flags = || Envelope::parse(self.bytes, ByteOrder::default())?.body.words(3)?.get(2);
        self.kind == kind::AUX && flags().is_some_and(|flags| flags & aux::TRUNCATED != 0)
    }

    /// The mapping, if it is one of user code. Its time is not read.
    pub fn code_mapping(&self) -> Option<Mmap<'a>> {
        let frame =
            Envelope::parse(self.bytes, ByteOrder::default()).filter(|frame| frame.kind == kind::MMAP2)?;
        Some(Mmap::parse(frame, 0)?.0).filter(|mmap| mmap.executable && mmap.mode == CpuMode::User)
    }

    /// The record of another mapping, which the same thread made at the same time as this one.
    pub fn with_mapping(&self, mmap: &Mmap) -> Option<Vec<u8>> {
        let order = ByteOrder::default();
        let (_, trailer) = Mmap::parse(Envelope::parse(self.bytes, order)?, 0)?;
        let (mut body, mut record) = (Output::new(order), Output::new(order));
        let misc = encode::mmap2(&mut body, mmap);
        let size = u16::try_from(Envelope::HEADER_SIZE + body.raw(trailer).bytes.len()).ok()?;
        record.u32(kind::MMAP2).u16(misc).u16(size).raw(&body.bytes);
        Some(record.bytes)
    }
}

/// Decodes the records of each pass over the rings at once, without waiting for later passes.
pub struct RawDecoder(Decoder);

impl RawDecoder {
    pub fn new(header: Header) -> Self {
        Self(Decoder::new(header))
    }

    /// Hands them out oldest first, each with its time.
    pub fn decode<T>(&mut self, records: &[u8], mut visit: impl FnMut(u64, Record) -> T) {
        let frames =
            RawRecord::split(records).filter_map(|it| Envelope::parse(it.bytes, ByteOrder::default()));
        let frames = frames.filter(|frame| frame.kind == kind::SAMPLE || Record::is_context(frame.kind));
        let mut timed = Vec::from_iter(frames.filter_map(|frame| Some((self.0.time_of(frame)?, frame))));
        timed.sort_by_key(|it| it.0);
        for (time, frame) in timed {
            // The reader of the whole recording reports what is wrong with a record.
            let _ = self.0.deliver(std::iter::once((time, frame)), &mut |record| _ = visit(time, record));
        }
    }
}
