//! Writes recordings that perf and [`Reader`](crate::Reader) both open.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use crate::abi::{aux, kind, misc, update};
use crate::attr::Attr;
use crate::bytes::{Envelope, Output};
use crate::clock::Clock;
use crate::container::{FILE_HEADER_SIZE, IDS_PER_RECORD, MAGIC, PIPE_HEADER_SIZE, SECTION_SIZE};
use crate::contents::Contents;
use crate::encode::{self, NewSample};
use crate::features;
use crate::header::{BuildIdEntry, Header};
use crate::record::{Comm, Ksymbol, Mmap, Task};
use crate::sample::CpuMode;

const PRIVATE: u32 = 0o600;

/// Writes a recording. Each call writes whole records with one `write_all`.
///
/// A file that is never [finished](Self::finish) can still be read, with a warning. After a failed
/// write, `finish` closes a file at the end of the last write that succeeded.
pub struct Writer<W> {
    out: W,
    header: Header,
    /// Present if the output is a file and not a pipe.
    seek: Option<fn(&mut W, SeekFrom) -> io::Result<u64>>,
    data_offset: u64,
    data_size: u64,
    /// The bytes at the start of the records that only [`Self::describe`] wrote.
    early_description: u64,
    /// The offset and size of each record that a piece of a trace follows.
    trace_index: Vec<u64>,
    scratch: Output,
}

impl Writer<BufWriter<File>> {
    /// Starts a buffered recording at `path`. Samples hold registers and stack bytes, so it has mode 0600.
    pub fn create(path: impl AsRef<Path>, header: Header) -> io::Result<Self> {
        let file = File::options().write(true).create(true).truncate(true).mode(PRIVATE).open(path)?;
        // A file that was there has kept its mode.
        if file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(PRIVATE))?;
        }
        Self::file(BufWriter::new(file), header)
    }
}

impl<W: Write + Seek> Writer<W> {
    /// Starts a recording in the file form.
    pub fn file(out: W, header: Header) -> io::Result<Self> {
        let mut writer = Self::new(out, header, Some(W::seek))?;
        let mut start = writer.file_header(0);
        let mut ids_offset = FILE_HEADER_SIZE + writer.attr_table_size();
        for event in &writer.header.events {
            event.attr.encode(&mut start);
            start.words(&[ids_offset, 8 * event.ids.len() as u64]);
            ids_offset += 8 * event.ids.len() as u64;
        }
        writer.header.events.iter().for_each(|event| _ = start.words(&event.ids));
        writer.out.write_all(&start.bytes)?;
        Ok(writer)
    }
}

impl<W: Write> Writer<W> {
    /// Starts a recording in the pipe form, which never seeks.
    pub fn pipe(out: W, header: Header) -> io::Result<Self> {
        let mut writer = Self::new(out, header, None)?;
        writer
            .out
            .write_all(&Output::new(writer.header.byte_order).words(&[MAGIC, PIPE_HEADER_SIZE]).bytes)?;
        for event in writer.header.events.clone() {
            for ids in event.ids.chunks(IDS_PER_RECORD) {
                event.attr.encode(writer.begin());
                writer.scratch.words(ids);
                writer.end(kind::ATTR, 0)?;
            }
            // An empty record ends a list that happens to fill its last one.
            if event.ids.len().is_multiple_of(IDS_PER_RECORD) {
                event.attr.encode(writer.begin());
                writer.end(kind::ATTR, 0)?;
            }
        }
        let build_ids = std::mem::take(&mut writer.header.build_ids);
        writer.describe()?;
        build_ids.into_iter().try_for_each(|entry| writer.build_id(entry))?;
        Ok(writer)
    }

    /// Events without ids get one each.
    fn new(
        out: W,
        mut header: Header,
        seek: Option<fn(&mut W, SeekFrom) -> io::Result<u64>>,
    ) -> io::Result<Self> {
        if header.events.is_empty() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a recording needs an event"));
        }
        let highest = header.events.iter().flat_map(|event| &event.ids).copied().max().unwrap_or(0);
        for (event, step) in header.events.iter_mut().filter(|event| event.ids.is_empty()).zip(1..) {
            event.ids.push(highest.wrapping_add(step));
        }
        let ids_size = header.events.iter().map(|event| 8 * event.ids.len() as u64).sum::<u64>();
        let scratch = Output::new(header.byte_order);
        let mut writer = Self {
            out,
            header,
            seek,
            data_offset: 0,
            data_size: 0,
            early_description: 0,
            trace_index: Vec::new(),
            scratch,
        };
        writer.data_offset = FILE_HEADER_SIZE + writer.attr_table_size() + ids_size;
        Ok(writer)
    }

    fn attr_table_size(&self) -> u64 {
        self.header.events.len() as u64 * (Attr::SIZE as u64 + SECTION_SIZE)
    }

    fn file_header(&self, features: u64) -> Output {
        let mut out = Output::new(self.header.byte_order);
        out.words(&[MAGIC, FILE_HEADER_SIZE, Attr::SIZE as u64 + SECTION_SIZE]);
        out.words(&[FILE_HEADER_SIZE, self.attr_table_size(), self.data_offset, self.data_size, 0, 0]);
        out.words(&[features, 0, 0, 0]);
        out
    }

    /// Starts a record, leaving room for its header.
    fn begin(&mut self) -> &mut Output {
        self.scratch.bytes.clear();
        self.scratch.zeros(Envelope::HEADER_SIZE)
    }

    fn end(&mut self, kind: u32, misc: u16) -> io::Result<()> {
        let too_large = |_| io::Error::new(io::ErrorKind::InvalidInput, "a record exceeds 64 KiB");
        let size = u16::try_from(self.scratch.bytes.len()).map_err(too_large)?;
        self.scratch.u32(kind).u16(misc).u16(size);
        self.scratch.bytes.copy_within(usize::from(size).., 0);
        self.out.write_all(&self.scratch.bytes[..size.into()])?;
        self.data_size += u64::from(size);
        Ok(())
    }

    /// Ends a record as the kernel would for the first event.
    fn end_timed(&mut self, kind: u32, misc: u16, thread: (i32, i32), time: u64) -> io::Result<()> {
        let event = &self.header.events[0];
        encode::trailer(&mut self.scratch, &event.attr, encode::id_of(event), thread, time);
        self.end(kind, misc)
    }

    /// Appends the events' names and groups and the machine's description, which a file otherwise
    /// only gets when it is finished.
    pub fn describe(&mut self) -> io::Result<()> {
        let is_first = self.data_size == 0;
        for event in self.header.events.clone() {
            self.begin().words(&[update::NAME, encode::id_of(&event)]).c_string(event.name.as_bytes());
            self.end(kind::EVENT_UPDATE, 0)?;
        }
        for (feature, section) in features::encode(&self.header) {
            // Build ids have records of their own. A section too large for a record is left out.
            if feature != features::BUILD_ID && section.len() < usize::from(u16::MAX) - 32 {
                self.begin()
                    .u64(feature)
                    .raw(&section)
                    .zeros(section.len().next_multiple_of(8) - section.len());
                self.end(kind::FEATURE, 0)?;
            }
        }
        if is_first {
            self.early_description = self.data_size;
        }
        Ok(())
    }

    /// Appends whole records as the kernel wrote them.
    pub fn raw_records(&mut self, records: &[u8]) -> io::Result<()> {
        self.out.write_all(records)?;
        self.data_size += records.len() as u64;
        Ok(())
    }

    /// Appends a sample.
    ///
    /// # Panics
    /// If it refers to an event that the header lacks.
    pub fn sample(&mut self, sample: &NewSample) -> io::Result<()> {
        self.begin();
        let misc = encode::sample(&mut self.scratch, sample, &self.header.events);
        self.end(kind::SAMPLE, misc)
    }

    pub fn mmap(&mut self, mmap: &Mmap) -> io::Result<()> {
        let misc = encode::mmap2(self.begin(), mmap);
        self.end_timed(kind::MMAP2, misc, (mmap.pid, mmap.tid), mmap.time)
    }

    pub fn comm(&mut self, comm: &Comm) -> io::Result<()> {
        self.begin().u32(comm.pid as u32).u32(comm.tid as u32).c_string(comm.name.as_bytes());
        let misc = CpuMode::User as u16 | if comm.exec { misc::COMM_EXEC } else { 0 };
        self.end_timed(kind::COMM, misc, (comm.pid, comm.tid), comm.time)
    }

    /// Appends the start of a thread.
    pub fn fork(&mut self, task: &Task) -> io::Result<()> {
        self.task(kind::FORK, task)
    }

    /// Appends the end of a thread.
    pub fn exit(&mut self, task: &Task) -> io::Result<()> {
        self.task(kind::EXIT, task)
    }

    fn task(&mut self, kind: u32, task: &Task) -> io::Result<()> {
        self.begin().u32(task.pid as u32).u32(task.parent_pid as u32);
        self.scratch.u32(task.tid as u32).u32(task.parent_tid as u32).u64(task.time);
        self.end_timed(
            kind,
            if task.preexisting { misc::FORK_EXEC } else { 0 },
            (task.pid, task.tid),
            task.time,
        )
    }

    /// Appends a range of generated kernel code.
    pub fn ksymbol(&mut self, symbol: &Ksymbol) -> io::Result<()> {
        self.begin().u64(symbol.start).u32(symbol.length).u16(if symbol.is_bpf { 1 } else { 2 });
        self.scratch.u16(symbol.removed.into()).c_string(symbol.name.as_bytes());
        self.end_timed(kind::KSYMBOL, 0, (-1, 0), symbol.time)
    }

    /// Appends the news that `count` records did not fit the ring buffer.
    pub fn lost(&mut self, count: u64, time: u64) -> io::Result<()> {
        let id = encode::id_of(&self.header.events[0]);
        self.begin().words(&[id, count]);
        self.end_timed(kind::LOST, 0, (-1, -1), time)
    }

    /// Appends the closing count of all that an event lost, which includes what [`Self::lost`] told.
    pub fn lost_in_total(&mut self, count: u64) -> io::Result<()> {
        self.begin().u64(count);
        self.end_timed(kind::LOST_SAMPLES, 0, (-1, -1), 0)
    }

    /// Appends the closing count of a timer: the nanoseconds for which all its threads ran.
    ///
    /// # Panics
    /// If the header lacks that event.
    pub fn cpu_time(&mut self, event_index: usize, nanoseconds: u64) -> io::Result<()> {
        self.begin().u64(u64::MAX);
        let (events, out) = (&self.header.events, &mut self.scratch);
        let (time_enabled, time_running) = (nanoseconds, nanoseconds);
        let counters = vec![(event_index, nanoseconds)];
        let total = NewSample { counters, time_enabled, time_running, ..NewSample::default() };
        let timer = &events[event_index];
        encode::reading(out, &total, timer.attr.read_format, events);
        encode::trailer(out, &timer.attr, encode::id_of(timer), (-1, -1), 0);
        self.end(kind::READ, 0)
    }

    /// Appends the news that the kernel paused the first event.
    pub fn throttle(&mut self, time: u64) -> io::Result<()> {
        let id = encode::id_of(&self.header.events[0]);
        self.begin().words(&[time, id, id]);
        self.end_timed(kind::THROTTLE, 0, (-1, -1), time)
    }

    /// Appends the news that the PMU with this number writes an Arm SPE trace, whose ticks go by `clock`.
    pub fn begin_trace(&mut self, pmu: u32, clock: Option<Clock>) -> io::Result<()> {
        if let Some(clock) = clock {
            clock.encode(self.begin());
            self.end(kind::TIME_CONV, 0)?;
        }
        const FOR_EACH_CPU: u64 = 1;
        self.begin().u32(aux::ARM_SPE).u32(0).words(&[pmu.into(), FOR_EACH_CPU]);
        self.end(kind::AUXTRACE_INFO, 0)
    }

    /// Appends the bytes of a CPU's trace that start at `offset` in it.
    pub fn trace(&mut self, cpu: u32, offset: u64, bytes: &[u8]) -> io::Result<()> {
        const SIZE: u16 = 48;
        const ANY_THREAD: u32 = u32::MAX;
        let (mut record, padded) = (Output::new(self.header.byte_order), bytes.len().next_multiple_of(8));
        record.u32(kind::AUXTRACE).u16(0).u16(SIZE).words(&[padded as u64, offset, 0]);
        record.u32(cpu).u32(ANY_THREAD).u32(cpu).u32(0).raw(bytes).zeros(padded - bytes.len());
        let place = self.data_offset + self.data_size;
        self.raw_records(&record.bytes)?;
        self.trace_index.extend(self.seek.map(|_| [place, SIZE.into()]).into_iter().flatten());
        Ok(())
    }

    /// Promises that no later record is older than those before the previous call.
    pub fn finish_round(&mut self) -> io::Result<()> {
        self.begin();
        self.end(kind::FINISHED_ROUND, 0)
    }

    /// Adds a build id: to the header of a file, or to the records of a pipe.
    pub fn build_id(&mut self, entry: BuildIdEntry) -> io::Result<()> {
        if self.seek.is_some() {
            self.header.build_ids.push(entry);
            return Ok(());
        }
        let mut record = Output::new(self.header.byte_order);
        features::encode_build_id(&entry, kind::BUILD_ID, &mut record);
        self.raw_records(&record.bytes)
    }

    /// Appends what a binary held. A file also gets it in its header, where it is known from the start.
    pub fn contents(&mut self, contents: Contents) -> io::Result<()> {
        self.header.contents.push(contents);
        let id = encode::id_of(&self.header.events[0]);
        contents.encode(id, self.begin());
        self.end(kind::EVENT_UPDATE, 0)
    }

    /// Appends how the command got its memory.
    pub fn paging(&mut self, paging: crate::Paging) -> io::Result<()> {
        let id = encode::id_of(&self.header.events[0]);
        paging.encode(id, self.begin());
        self.end(kind::EVENT_UPDATE, 0)
    }

    /// News of the heap, as [`Self::raw_records`] takes it.
    pub fn heap_records(&self, records: &[crate::heap::HeapRecord]) -> Vec<u8> {
        let (mut all, mut body) = (Output::new(self.header.byte_order), Output::new(self.header.byte_order));
        for record in records {
            body.bytes.clear();
            record.encode(encode::id_of(&self.header.events[0]), &mut body);
            if let Ok(size) = u16::try_from(Envelope::HEADER_SIZE + body.bytes.len()) {
                all.u32(kind::EVENT_UPDATE).u16(0).u16(size).raw(&body.bytes);
            }
        }
        all.bytes
    }

    /// Completes the recording. A file is left positioned at its end.
    pub fn finish(mut self) -> io::Result<W> {
        if let Some(seek) = self.seek {
            let mut sections = features::encode(&self.header);
            if !self.trace_index.is_empty() {
                let mut index = Output::new(self.header.byte_order);
                index.u64(self.trace_index.len() as u64 / 2).words(&self.trace_index);
                sections.push((features::TRACE_INDEX, index.bytes));
                sections.sort_by_key(|section| section.0);
            }
            let data_end = self.data_offset + self.data_size;
            let mut table = Output::new(self.header.byte_order);
            let mut end = data_end + sections.len() as u64 * SECTION_SIZE;
            for (_, section) in &sections {
                table.words(&[end, section.len() as u64]);
                end += section.len() as u64;
            }
            sections.iter().for_each(|(_, section)| _ = table.raw(section));
            seek(&mut self.out, SeekFrom::Start(data_end))?;
            // Without room for the description, the header must still say where the records end.
            let described = self.out.write_all(&table.bytes);
            let present = sections.iter().filter(|_| described.is_ok()).map(|section| 1 << section.0).sum();
            // perf would print both descriptions. A size of 0 would mean an unfinished file.
            if described.is_ok() && self.early_description < self.data_size {
                self.data_offset += self.early_description;
                self.data_size -= self.early_description;
            }
            seek(&mut self.out, SeekFrom::Start(0))?;
            self.out.write_all(&self.file_header(present).bytes)?;
            described?;
            seek(&mut self.out, SeekFrom::Start(end))?;
        }
        self.out.flush()?;
        Ok(self.out)
    }
}
