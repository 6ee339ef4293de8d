//! Writes each record to the output, and then to a thread that reads along.
//!
//! That thread learns which binaries are sampled and copies them while their processes still run,
//! without ever holding up the ring buffers. Its totals are those of what reached the output.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use fieldprof_perfdata::heap::HeapRecord;
use fieldprof_perfdata::{Contents, Error, Header, RawRecord, Reader, Summary, Writer};

use super::binaries::Binaries;
use super::destination::Destination;
use super::pipe;

/// A full disk costs at most this much of what was sampled before it.
const LARGEST_WRITE: usize = 64 << 10;

/// A place that records go to.
pub enum Outlet {
    File(File),
    Pipe(File),
    Channel(Sender<Vec<u8>>),
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.write(bytes),
            Self::Pipe(file) => pipe::write(file, bytes),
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
            Self::Pipe(_) | Self::Channel(_) => Err(io::ErrorKind::NotSeekable.into()),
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
    /// `None` if the thread that reads along failed.
    pub summary: Option<Summary>,
    pub warnings: Vec<String>,
    /// Whether the closing description could be written.
    pub result: io::Result<()>,
}

pub struct Sink {
    output: Writer<Outlet>,
    is_stream: bool,
    copy: Writer<Outlet>,
    contents: Receiver<Contents>,
    reader: JoinHandle<(Result<Summary, Error>, Binaries)>,
}

impl Sink {
    pub fn new(destination: &Destination, header: Header) -> io::Result<Self> {
        let (file, is_stream) = (destination.file.try_clone()?, destination.is_stream);
        let output = if is_stream {
            Writer::pipe(Outlet::Pipe(file), header.clone())?
        } else {
            let mut output = Writer::file(Outlet::File(file), header.clone())?;
            // So that the recording can be reported on even if we are killed.
            output.describe()?;
            output
        };
        let (sender, receiver) = mpsc::channel();
        let copy = Writer::pipe(Outlet::Channel(sender), header)?;
        let (found, contents) = mpsc::channel();
        let reader = thread::Builder::new().spawn(move || {
            let mut binaries = Binaries::new(found);
            let reader = Reader::from_stream(Inlet { receiver, current: Cursor::default() });
            let summary = reader.and_then(|reader| reader.live().read(|record| binaries.observe(record)));
            (summary, binaries)
        })?;
        Ok(Self { output, is_stream, copy, contents, reader })
    }

    pub fn write(&mut self, record: impl Fn(&mut Writer<Outlet>) -> io::Result<()>) -> io::Result<()> {
        record(&mut self.output)?;
        record(&mut self.copy)
    }

    /// Writes what has been learnt of the binaries so far, so that a killed recorder leaves it too.
    pub fn write_contents(&mut self) -> io::Result<()> {
        self.contents.try_iter().try_for_each(|contents| self.output.contents(contents))
    }

    pub fn write_heap(&mut self, records: &[HeapRecord]) -> io::Result<()> {
        let bytes = self.output.heap_records(records);
        self.write_ring(&bytes, |_| true)
    }

    pub fn write_ring(&mut self, records: &[u8], keep: impl Fn(&RawRecord) -> bool) -> io::Result<()> {
        // A pipe takes this much whole or not at all, so the count of what was written stays true.
        let largest = if self.is_stream { libc::PIPE_BUF } else { LARGEST_WRITE };
        let mut batch = Vec::with_capacity(largest.min(records.len()));
        for record in RawRecord::split(records).filter(keep) {
            if batch.len() + record.bytes.len() > largest {
                self.write(|writer| writer.raw_records(&batch))?;
                batch.clear();
            }
            batch.extend_from_slice(record.bytes);
        }
        self.write(|writer| writer.raw_records(&batch))
    }

    /// `is_whole` is false after a failed write, when nothing more can go to a stream.
    pub fn close(self, is_whole: bool) -> Closed {
        let Self { mut output, is_stream, copy, contents, reader } = self;
        drop(copy);
        let (summary, (build_ids, mut warnings)) = match reader.join() {
            Ok((summary, binaries)) => (summary.map_err(|error| error.to_string()), binaries.finish()),
            Err(_) => (Err("an internal error".into()), Default::default()),
        };
        let failure =
            |cause| format!("cannot count the samples, and their binaries may not have been kept: {cause}");
        let summary = summary.map_err(|cause| warnings.push(failure(cause))).ok();
        let finish = || {
            if is_stream && !is_whole {
                return Ok(());
            }
            // A full disk may yet have room for the header.
            let late = contents.try_iter().try_for_each(|contents| output.contents(contents));
            build_ids.into_iter().try_for_each(|entry| output.build_id(entry))?;
            if let Outlet::File(mut file) = output.finish()? {
                // A failed write may have left part of a record beyond the end.
                let end = file.stream_position()?;
                file.set_len(end)?;
            }
            late
        };
        Closed { summary, warnings, result: finish() }
    }
}

#[cfg(test)]
mod tests {
    use fieldprof_perfdata::abi::{read, sample};
    use fieldprof_perfdata::{Event, Group, NewSample};

    use super::super::destination::Claim;
    use super::*;

    #[test]
    fn a_failure_to_read_along_is_not_taken_for_an_empty_recording() {
        let mut event = Event::timer();
        event.attr.sample_type |= sample::READ;
        event.attr.read_format = read::GROUP;
        let mut header = Header::new(vec![event; 2]);
        header.groups.push(Group::new(0, 2));
        let mut sink = Sink::new(&Claim::new("/dev/null".as_ref()).unwrap().open().unwrap(), header).unwrap();
        sink.write(|writer| writer.sample(&NewSample::default())).unwrap();
        let closed = sink.close(true);
        assert!(closed.summary.is_none() && closed.warnings[0].contains("carries 0 counters"));
    }
}
