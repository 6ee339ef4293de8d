//! Streams a recording's records in time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Read};
use std::path::Path;

use crate::abi::kind;
use crate::bytes::Envelope;
use crate::container::{self, Container};
use crate::decoder::Decoder;
use crate::error::Error;
use crate::header::Header;
use crate::heap::HeapRecord;
use crate::order::Queue;
use crate::record::Record;
use crate::stream::Stream;
use crate::summary::{Summary, Warning};

/// A recording that is open for one pass over its records.
pub struct Reader {
    streams: Vec<Stream>,
    warnings: Vec<Warning>,
    decoder: Decoder,
    is_live: bool,
}

impl Reader {
    /// Opens a file, a pipe or a directory written by `perf record --threads`. `-` is standard input.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        match path.as_ref() {
            path if path == Path::new("-") => Self::from_stream(io::stdin()),
            path => Self::new(container::open(path)?),
        }
    }

    /// Reads a recording in either form from `input`. The file form goes through a temporary file.
    pub fn from_stream(input: impl Read + Send + 'static) -> Result<Self, Error> {
        Self::new(container::from_stream(input)?)
    }

    fn new(Container { header, mut streams, warnings }: Container) -> Result<Self, Error> {
        let mut decoder = Decoder::new(header);
        let mut describe = |frame: Envelope| {
            let is_description = frame.kind >= kind::FIRST_SYNTHETIC
                && frame.kind != kind::AUXTRACE
                && heap_time(frame).is_none();
            if is_description {
                decoder.describe(frame, &mut |_| {})?;
            }
            Ok(is_description)
        };
        while streams[0].fill()? && streams[0].drain(&mut describe)? {}
        if decoder.header.events.is_empty() {
            return Err(Error::Damaged("it describes no events"));
        }
        decoder.finish_description();
        Ok(Self { streams, warnings, decoder, is_live: false })
    }

    /// The events and the machine. A pipe may add events, names and build ids while it is read.
    pub fn header(&self) -> &Header {
        &self.decoder.header
    }

    /// Hands records out soon after they arrive, at the risk that a hardware trace comes too late for its place.
    pub fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    /// Hands every record to `visit`: in time order if they have times, else in file order.
    ///
    /// A recording that is cut short or damaged yields its whole records and a warning.
    pub fn read(&mut self, mut visit: impl FnMut(Record)) -> Result<Summary, Error> {
        let (order, decoder) = (self.decoder.header.byte_order, &mut self.decoder);
        let (mut queue, mut late) = (Queue::default(), 0);
        let trusts_rounds = self.streams.len() == 1;
        let mut release = |queue: &mut Queue, limit, decoder: &mut Decoder, visit: &mut _| {
            let before = queue.released;
            queue.release(limit, order, |due| {
                let overdue = due.clone().take_while(|&(time, _)| time < before);
                late += overdue
                    .filter(|(_, frame)| matches!(frame.kind, kind::MMAP | kind::MMAP2 | kind::FORK))
                    .count() as u64;
                decoder.deliver(due, visit)
            })?;
            decoder.deferred.forget_up_to(limit);
            Ok::<_, Error>(())
        };

        // Always reading the file that is furthest behind keeps the queue short.
        let mut behind: BinaryHeap<_> = (0..self.streams.len()).map(|index| Reverse((0, index))).collect();
        while let Some(Reverse((mut newest, index))) = behind.pop() {
            if let Some(limit) = queue.overflow(newest) {
                release(&mut queue, limit, decoder, &mut visit)?;
            }
            let stream = &mut self.streams[index];
            if !stream.fill()? {
                let explained = stream.trouble == Some(Warning::Truncated)
                    && self.warnings.contains(&Warning::Unfinished);
                self.warnings.extend(stream.trouble.filter(|_| !explained));
                continue;
            }
            // Samples that need no sorting are handed out a run at a time.
            let takes_runs = !decoder.has_sample_times;
            if takes_runs {
                stream
                    .drain_samples(|samples| decoder.deliver(samples.map(|frame| (0, frame)), &mut visit))?;
            }
            stream.drain(|frame| {
                if frame.kind == kind::SAMPLE && takes_runs {
                    return Ok(false);
                } else if frame.kind == kind::SAMPLE || Record::is_context(frame.kind) {
                    match decoder.time_of(frame) {
                        Some(time) => queue.push(time, frame, &mut newest),
                        None => decoder.deliver(std::iter::once((0, frame)), &mut visit)?,
                    }
                } else if let Some(time) = heap_time(frame) {
                    queue.push(time, frame, &mut newest);
                } else if frame.kind == kind::CALLCHAIN_DEFERRED {
                    decoder.defer(frame);
                } else if frame.kind == kind::READ {
                    decoder.note_total(frame);
                } else if frame.kind == kind::TRACE_BYTES {
                    decoder.read_trace(frame.body.rest, |time, operation| {
                        queue.push(time.unwrap_or(queue.newest), operation, &mut newest)
                    });
                } else if frame.kind < kind::FIRST_SYNTHETIC {
                    decoder.note_for_trace(frame);
                } else if frame.kind != kind::FINISHED_ROUND {
                    decoder.describe(frame, &mut visit)?;
                } else if decoder.has_trace() && !self.is_live {
                    // A trace is flushed only when its buffer fills, which may be many rounds later.
                } else if trusts_rounds && let Some(limit) = queue.finish_round() {
                    release(&mut queue, limit, decoder, &mut visit)?;
                }
                Ok(true)
            })?;
            behind.push(Reverse((newest, index)));
        }
        release(&mut queue, u64::MAX, decoder, &mut visit)?;

        self.streams.clear();
        let mut summary = decoder.take_summary();
        self.warnings.extend((late > 0).then_some(Warning::LateRecords(late)));
        self.warnings.drain(..).for_each(|warning| summary.warn(warning));
        Ok(summary)
    }
}

/// News of the heap takes its turn among the kernel's records.
fn heap_time(frame: Envelope) -> Option<u64> {
    (frame.kind == kind::EVENT_UPDATE).then(|| HeapRecord::time_of(frame.body)).flatten()
}
