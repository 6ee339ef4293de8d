//! The three forms of a recording: a file, a pipe, and a directory with a file for each thread.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::attr::Attr;
use crate::bytes::{ByteOrder, Input, Words};
use crate::error::Error;
use crate::event::Event;
use crate::features;
use crate::header::Header;
use crate::stream::Stream;
use crate::summary::Warning;

pub const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
pub const PIPE_HEADER_SIZE: u64 = 16;
pub const FILE_HEADER_SIZE: u64 = 104;
pub const SECTION_SIZE: u64 = 16;
/// The most ids that a record has room for. A pipe repeats an event's record to give it more.
pub const IDS_PER_RECORD: usize = 8000;
const MAX_EVENTS: usize = 1 << 14;
const MAX_IDS: u64 = 1 << 24;
pub const MAX_SECTION_BYTES: u64 = 256 << 20;
const CUT: Error = Error::Damaged("its header is cut short");

/// An opened recording whose records are still unread.
pub struct Container {
    pub header: Header,
    pub streams: Vec<Stream>,
    pub warnings: Vec<Warning>,
}

pub fn check_event_count(count: usize) -> Result<(), Error> {
    if count > MAX_EVENTS { Err(Error::Limit("it has more than 16384 events")) } else { Ok(()) }
}

pub fn open(path: &Path) -> Result<Container, Error> {
    if path.is_dir() {
        let main = path.join("data");
        return if main.is_file() { open(&main) } else { Err(Error::NotARecording) };
    }
    let mut file = File::open(path)?;
    if !file.metadata()?.is_file() {
        return from_stream(file);
    }
    match read_preamble(&mut file)? {
        (_, order, true) => Ok(from_pipe(file, order)),
        (_, order, false) => from_file(file, order, path.parent()),
    }
}

pub fn from_stream(mut input: impl Read + Send + 'static) -> Result<Container, Error> {
    let (preamble, order, is_pipe) = read_preamble(&mut input)?;
    if is_pipe {
        return Ok(from_pipe(input, order));
    }
    // The description of a file comes after its records, but is needed first.
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut preamble.as_slice().chain(input), &mut copy)?;
    from_file(copy, order, None)
}

/// The first two words, their byte order, and whether they begin a pipe.
fn read_preamble(input: &mut impl Read) -> Result<(Vec<u8>, ByteOrder, bool), Error> {
    let mut bytes = Vec::new();
    input.take(PIPE_HEADER_SIZE).read_to_end(&mut bytes)?;
    let order = match bytes.get(..8) {
        _ if bytes.is_empty() => return Err(Error::Empty),
        // Version 1, written until Linux 3.3, differs only in the magic.
        Some(b"PERFILE2" | b"PERFFILE") => ByteOrder::Little,
        Some(b"2ELIFREP") => ByteOrder::Big,
        _ => return Err(Error::NotARecording),
    };
    let is_pipe = Words::new(&bytes, order).get(1).ok_or(CUT)? == PIPE_HEADER_SIZE;
    Ok((bytes, order, is_pipe))
}

fn from_pipe(input: impl Read + Send + 'static, order: ByteOrder) -> Container {
    let header = Header { byte_order: order, ..Header::default() };
    Container { header, streams: vec![Stream::new(input, order)], warnings: Vec::new() }
}

/// A seekable recording. Every read is checked against its real length first.
struct Sections {
    file: File,
    length: u64,
    order: ByteOrder,
}

impl Sections {
    fn read(&self, offset: u64, size: u64) -> io::Result<Option<Vec<u8>>> {
        if size > MAX_SECTION_BYTES || offset.checked_add(size).is_none_or(|end| end > self.length) {
            return Ok(None);
        }
        let mut bytes = vec![0; size as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(Some(bytes))
    }

    fn words<const N: usize>(&self, offset: u64) -> io::Result<Option<[u64; N]>> {
        let bytes = self.read(offset, 8 * N as u64)?;
        Ok(bytes.map(|bytes| std::array::from_fn(|n| Words::new(&bytes, self.order).get(n).unwrap_or(0))))
    }

    fn events(&self, offset: u64, size: u64, entry_size: u64) -> Result<Vec<Event>, Error> {
        if entry_size < Attr::FIRST_SIZE as u64 + SECTION_SIZE || size < entry_size {
            return Err(Error::Damaged("it describes no events"));
        }
        let table = self.read(offset, size)?.ok_or(CUT)?;
        check_event_count(table.len() / entry_size as usize)?;
        let mut ids_left = MAX_IDS.min(self.length / 8);
        let event = |entry: &[u8]| {
            let (attr, ids) = entry.split_at(entry.len() - SECTION_SIZE as usize);
            let mut ids = Input::new(ids, self.order);
            let (offset, size) = ids.u64().zip(ids.u64()).ok_or(CUT)?;
            ids_left =
                ids_left.checked_sub(size / 8).ok_or(Error::Damaged("it claims too many event ids"))?;
            let ids = if size == 0 { Vec::new() } else { self.read(offset, size)?.ok_or(CUT)? };
            let attr = Attr::parse(attr, self.order).ok_or(CUT)?;
            Ok(Event::unnamed(attr, Words::new(&ids, self.order).iter().collect()))
        };
        table.chunks_exact(entry_size as usize).map(event).collect()
    }

    /// Reads the sections whose table is at `offset`; false if any is missing or malformed.
    fn features(&self, offset: u64, present: u64, header: &mut Header) -> io::Result<bool> {
        let mut whole = true;
        for (slot, feature) in (0..).zip((0..64).filter(|feature| present >> feature & 1 == 1)) {
            if features::is_known(feature) {
                let bytes = match self.words(offset.saturating_add(slot * SECTION_SIZE))? {
                    Some([_, 0]) => continue,
                    Some([offset, size]) => self.read(offset, size)?,
                    None => None,
                };
                let parse = |bytes: Vec<u8>| features::parse(header, feature, Input::new(&bytes, self.order));
                whole &= bytes.and_then(parse).is_some();
            }
        }
        Ok(whole)
    }
}

fn from_file(file: File, order: ByteOrder, directory: Option<&Path>) -> Result<Container, Error> {
    let sections = Sections { length: file.metadata()?.len(), file, order };
    let [_, header_size, entry_size, events_offset, events_size, data_offset, data_size] =
        sections.words(0)?.ok_or(CUT)?;
    let mut header = Header::new(sections.events(events_offset, events_size, entry_size)?);
    header.byte_order = order;
    let [bitmap] = if header_size < FILE_HEADER_SIZE { [0] } else { sections.words(72)?.ok_or(CUT)? };
    let present = feature_bits(bitmap, order);

    // With no data, a finished file has its feature table here, which starts with an offset. The
    // first word of a record, with its size and kind, is far larger.
    let has_table = sections.words(data_offset)?.is_some_and(|[word]| word <= sections.length);
    let is_unfinished = data_size == 0 && !has_table && (present != 0 || sections.length > data_offset);
    let data_end = if is_unfinished { sections.length } else { data_offset.saturating_add(data_size) };
    let warning = if is_unfinished {
        Some(Warning::Unfinished)
    } else if data_end > sections.length {
        Some(Warning::Truncated)
    } else {
        (!sections.features(data_end, present, &mut header)?).then_some(Warning::BadDescription)
    };

    let mut file = sections.file;
    file.seek(SeekFrom::Start(data_offset.min(sections.length)))?;
    let mut streams = vec![Stream::new(file.take(data_end.saturating_sub(data_offset)), order)];
    if present >> features::DIRECTORY & 1 == 1 {
        let directory = directory.ok_or(Error::Damaged("it is one file of a directory, not all of it"))?;
        streams.extend(thread_files(directory)?.into_iter().map(|file| Stream::new(file, order)));
    }
    Ok(Container { header, streams, warnings: warning.into_iter().collect() })
}

/// The bitmap is an array of C longs, so a 32-bit big-endian recorder swaps the halves. perf always
/// writes the host name, and no feature has that number in the other half.
fn feature_bits(word: u64, order: ByteOrder) -> u64 {
    let swapped = word.rotate_left(32);
    let has_hostname = |bits: u64| bits >> features::HOSTNAME & 1 == 1;
    if order == ByteOrder::Big && !has_hostname(word) && has_hostname(swapped) { swapped } else { word }
}

/// The regular files `data.0`, `data.1` and so on, in that order.
fn thread_files(directory: &Path) -> io::Result<Vec<File>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(if directory.as_os_str().is_empty() { Path::new(".") } else { directory })? {
        let path = entry?.path();
        let number =
            path.file_name().and_then(|name| name.to_str()?.strip_prefix("data.")?.parse::<u32>().ok());
        paths.extend(number.filter(|_| path.is_file()).map(|number| (number, path)));
    }
    paths.sort();
    paths.iter().map(|(_, path)| File::open(path)).collect()
}
