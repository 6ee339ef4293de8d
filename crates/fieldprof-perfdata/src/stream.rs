//! Cuts a stream of bytes into records through a fixed buffer, decompressing on the way.

use std::io::{self, Read};

use zstd::stream::raw::{Decoder, Operation};

use crate::abi::kind;
use crate::bytes::{ByteOrder, Envelope, Input};
use crate::error::Error;
use crate::summary::Warning;

/// Twice the largest record.
const BUFFER_SIZE: usize = 128 << 10;
/// Compressed data may expand to this many bytes, plus [`MAX_RATIO`] for each byte read.
const FREE_EXPANSION: u64 = 64 << 20;
const MAX_RATIO: u64 = 4096;

struct Buffer {
    bytes: Box<[u8]>,
    start: usize,
    end: usize,
}

impl Buffer {
    fn new() -> Self {
        Self { bytes: vec![0; BUFFER_SIZE].into(), start: 0, end: 0 }
    }

    #[inline]
    fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// The free space, after moving what is unread to the front.
    fn space(&mut self) -> &mut [u8] {
        self.bytes.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        &mut self.bytes[self.end..]
    }

    /// Whether the next record claims to be smaller than its own header.
    fn is_stuck(&self, order: ByteOrder) -> bool {
        Envelope::size(self.unread(), order).is_some_and(|size| size < Envelope::HEADER_SIZE)
    }
}

/// All compressed records of a stream are one zstd frame, and inner records may span them.
struct Inflater {
    decoder: Decoder<'static>,
    input: Vec<u8>,
    consumed: usize,
    output: Buffer,
    allowance: u64,
    active: bool,
}

impl Inflater {
    fn feed(&mut self, compressed: &[u8]) {
        compressed.clone_into(&mut self.input);
        self.consumed = 0;
        self.allowance += compressed.len() as u64 * MAX_RATIO;
        self.active = true;
    }

    /// Produces more output, or goes idle; false if the data is corrupt.
    fn inflate(&mut self) -> Result<bool, Error> {
        let Ok(status) = self.decoder.run_on_buffers(&self.input[self.consumed..], self.output.space())
        else {
            return Ok(false);
        };
        self.consumed += status.bytes_read;
        self.output.end += status.bytes_written;
        self.active = status.bytes_read + status.bytes_written > 0;
        let left = self.allowance.checked_sub(status.bytes_written as u64);
        self.allowance = left.ok_or(Error::Limit("its compressed data expands more than 4096 times"))?;
        Ok(true)
    }
}

pub(crate) struct Samples<'a>(Input<'a>);

impl<'a> Iterator for Samples<'a> {
    type Item = Envelope<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Envelope<'a>> {
        let frame = Envelope::parse(self.0.rest, self.0.order).filter(|frame| frame.kind == kind::SAMPLE)?;
        self.0.rest = &self.0.rest[Envelope::HEADER_SIZE + frame.body.rest.len()..];
        Some(frame)
    }
}

/// The records of one file or pipe.
pub struct Stream {
    input: Box<dyn Read + Send>,
    order: ByteOrder,
    buffer: Buffer,
    inflater: Option<Inflater>,
    /// What is left of a payload. Some records are followed by one, which their size leaves out.
    payload: u64,
    /// Whether that is a trace, and so is handed out.
    is_trace: bool,
    pub trouble: Option<Warning>,
}

impl Stream {
    pub fn new(input: impl Read + Send + 'static, order: ByteOrder) -> Self {
        Self {
            input: Box::new(input),
            order,
            buffer: Buffer::new(),
            inflater: None,
            payload: 0,
            is_trace: false,
            trouble: None,
        }
    }

    /// Buffers at least one whole record; false at the end.
    pub fn fill(&mut self) -> Result<bool, Error> {
        while self.trouble.is_none() {
            if let Some(inflater) = self.inflater.as_mut().filter(|inflater| inflater.active) {
                if Envelope::parse(inflater.output.unread(), self.order).is_some() {
                    return Ok(true);
                }
                if inflater.output.is_stuck(self.order) || !inflater.inflate()? {
                    self.trouble = Some(Warning::Damaged);
                }
                continue;
            }
            let skipped = self.payload.min(self.buffer.unread().len() as u64);
            if skipped > 0 && self.is_trace {
                return Ok(true);
            }
            self.payload -= skipped;
            self.buffer.start += skipped as usize;
            match Envelope::parse(self.buffer.unread(), self.order).map(is_compressed) {
                Some(true) => self.start_inflating()?,
                Some(false) => return Ok(true),
                None if self.buffer.is_stuck(self.order) => self.trouble = Some(Warning::Damaged),
                None if self.read_more()? => {}
                None => {
                    let inner = self.inflater.as_ref().map_or(0, |inflater| inflater.output.unread().len());
                    let cut = self.payload > 0 || inner + self.buffer.unread().len() > 0;
                    self.trouble = cut.then_some(Warning::Truncated);
                    break;
                }
            }
        }
        Ok(false)
    }

    /// Hands buffered records to `visit`, until they run out or it declines one by returning false.
    #[inline]
    pub fn drain(&mut self, mut visit: impl FnMut(Envelope) -> Result<bool, Error>) -> Result<bool, Error> {
        if self.payload > 0 {
            let length = self.payload.min(self.buffer.unread().len() as u64) as usize;
            let body = Input::new(&self.buffer.unread()[..length], self.order);
            visit(Envelope { kind: kind::TRACE_BYTES, misc: 0, body })?;
            (self.buffer.start, self.payload) = (self.buffer.start + length, self.payload - length as u64);
            return Ok(true);
        }
        let (buffer, is_outer) = match &mut self.inflater {
            Some(inflater) if inflater.active => (&mut inflater.output, false),
            _ => (&mut self.buffer, true),
        };
        while let Some(frame) = Envelope::parse(buffer.unread(), self.order) {
            let is_special = is_outer && frame.kind >= kind::FIRST_SYNTHETIC;
            if is_special && is_compressed(frame) {
                break;
            }
            if !visit(frame)? {
                return Ok(false);
            }
            if is_special {
                (self.payload, self.is_trace) =
                    (payload_size(frame).unwrap_or(0), frame.kind == kind::AUXTRACE);
            }
            buffer.start += Envelope::HEADER_SIZE + frame.body.rest.len();
            if self.payload > 0 {
                break;
            }
        }
        Ok(true)
    }

    /// Hands the buffered samples that come next, up to any other record, to `visit`.
    pub(crate) fn drain_samples<T>(&mut self, visit: impl FnOnce(&mut Samples) -> T) -> T {
        let buffer = match &mut self.inflater {
            Some(inflater) if inflater.active => &mut inflater.output,
            _ => &mut self.buffer,
        };
        let unread = if self.payload > 0 { &[] } else { buffer.unread() };
        let mut samples = Samples(Input::new(unread, self.order));
        let result = visit(&mut samples);
        buffer.start += unread.len() - samples.0.rest.len();
        result
    }

    fn read_more(&mut self) -> io::Result<bool> {
        loop {
            match self.input.read(self.buffer.space()) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
                Ok(count) => {
                    self.buffer.end += count;
                    return Ok(count > 0);
                }
            }
        }
    }

    fn start_inflating(&mut self) -> Result<(), Error> {
        let Some(Envelope { kind, mut body, .. }) = Envelope::parse(self.buffer.unread(), self.order) else {
            return Ok(());
        };
        let size = Envelope::HEADER_SIZE + body.rest.len();
        let data =
            if kind == kind::COMPRESSED { Some(body.rest) } else { body.u64().and_then(|n| body.take(n)) };
        let inflater = match &mut self.inflater {
            Some(inflater) => inflater,
            none => none.insert(Inflater {
                decoder: Decoder::new()?,
                input: Vec::new(),
                consumed: 0,
                output: Buffer::new(),
                allowance: FREE_EXPANSION,
                active: false,
            }),
        };
        match data {
            Some(data) => inflater.feed(data),
            None => self.trouble = Some(Warning::Damaged),
        }
        self.buffer.start += size;
        Ok(())
    }
}

#[inline]
fn is_compressed(frame: Envelope) -> bool {
    matches!(frame.kind, kind::COMPRESSED | kind::COMPRESSED2)
}

fn payload_size(mut frame: Envelope) -> Option<u64> {
    match frame.kind {
        kind::TRACING_DATA => Some(u64::from(frame.body.u32()?).next_multiple_of(8)),
        kind::AUXTRACE => frame.body.u64(),
        _ => None,
    }
}
