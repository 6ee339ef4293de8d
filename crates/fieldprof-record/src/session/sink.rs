//! Writes each record to the output, and then to a thread that reads along.
//!
//! That thread learns which binaries are sampled and copies them while their processes still run,
//! without ever holding up the ring buffers. Its totals are those of what reached the output.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use fieldprof_perfdata::{Header, RawRecord, Reader, Summary, Writer};

use super::binaries::Binaries;
use super::destination::Destination;

/// A full disk costs at most this much of what was sampled before it.
const LARGEST_WRITE: usize = 64 << 10;

/// Either of the two places that records go to.
pub enum Outlet {
    File(File),
    Channel(Sender<Vec<u8>>),
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.write(bytes),
            Self::Channel(sender) => {
                // Losing the reader must not cost the recording.
                let _ = sender.send(bytes.to_vec());
                Ok(bytes.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Outlet {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        match self {
            Self::File(file) => file.seek(position),
            Self::Channel(_) => Err(io::ErrorKind::NotSeekable.into()),
        }
    }
}

struct Inlet {
    receiver: Receiver<Vec<u8>>,
    current: Cursor<Vec<u8>>,
}

impl Read for Inlet {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.current.read(buffer)? {
                0 if let Ok(bytes) = self.receiver.recv() => self.current = Cursor::new(bytes),
                count => return Ok(count),
            }
        }
    }
}

/// What is known of a recording once it is closed.
pub struct Closed {
    pub summary: Summary,
    pub warnings: Vec<String>,
    /// Whether the closing description could be written.
    pub result: io::Result<()>,
}

/// An open recording.
pub struct Sink {
    output: Writer<Outlet>,
    is_stream: bool,
    copy: Writer<Outlet>,
    reader: JoinHandle<(Summary, Binaries)>,
}

impl Sink {
    pub fn new(destination: &Destination, header: Header) -> io::Result<Self> {
        let (file, is_stream) = (Outlet::File(destination.file.try_clone()?), destination.is_stream);
        let mut output =
            if is_stream { Writer::pipe(file, header.clone())? } else { Writer::file(file, header.clone())? };
        if !is_stream {
            // So that the recording can be reported on even if we are killed.
            output.describe()?;
        }
        let (sender, receiver) = mpsc::channel();
        let copy = Writer::pipe(Outlet::Channel(sender), header)?;
        let reader = thread::Builder::new().spawn(move || {
            let mut binaries = Binaries::new();
            let reader = Reader::from_stream(Inlet { receiver, current: Cursor::default() });
            let summary = reader.and_then(|mut reader| reader.read(|record| binaries.observe(record)));
            (summary.unwrap_or_default(), binaries)
        })?;
        Ok(Self { output, is_stream, copy, reader })
    }

    pub fn write(&mut self, record: impl Fn(&mut Writer<Outlet>) -> io::Result<()>) -> io::Result<()> {
        record(&mut self.output)?;
        record(&mut self.copy)
    }

    /// Writes the records of a ring buffer that `keep` accepts.
    pub fn write_ring(&mut self, records: &[u8], keep: impl Fn(&RawRecord) -> bool) -> io::Result<()> {
        let mut batch = Vec::with_capacity(LARGEST_WRITE.min(records.len()));
        for record in RawRecord::split(records).filter(keep) {
            if batch.len() + record.bytes.len() > LARGEST_WRITE {
                self.write(|writer| writer.raw_records(&batch))?;
                batch.clear();
            }
            batch.extend_from_slice(record.bytes);
        }
        self.write(|writer| writer.raw_records(&batch))
    }

    /// `is_whole` is false after a failed write, when nothing more can go to a stream.
    pub fn close(self, is_whole: bool) -> Closed {
        let Self { mut output, is_stream, copy, reader } = self;
        drop(copy);
        let (summary, binaries) = reader.join().unwrap_or_else(|_| (Summary::default(), Binaries::new()));
        let (build_ids, warnings) = binaries.finish();
        let finish = || {
            if is_stream && !is_whole {
                return Ok(());
            }
            build_ids.into_iter().try_for_each(|entry| output.build_id(entry))?;
            if let Outlet::File(mut file) = output.finish()?
                && !is_stream
            {
                // A failed write may have left part of a record beyond the end.
                let end = file.stream_position()?;
                file.set_len(end)?;
            }
            Ok(())
        };
        Closed { summary, warnings, result: finish() }
    }
}
