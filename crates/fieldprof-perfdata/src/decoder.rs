//! Matches records with their events and decodes them.

use hashbrown::HashMap;

use crate::aarch64::{Injected, Trace};
use crate::abi::{flag, kind, misc, sample as field, update};
use crate::attr::Attr;
use crate::bytes::{Envelope, Input, Words};
use crate::clock::Clock;
use crate::container::{IDS_PER_RECORD, MAX_SECTION_BYTES, check_event_count};
use crate::contents::Contents;
use crate::counters::Totals;
use crate::deferred::DeferredChains;
use crate::error::Error;
use crate::event::{Event, Precision};
use crate::features;
use crate::header::Header;
use crate::record::Record;
use crate::sample::{Sample, parse_reading};
use crate::summary::{Summary, Warning};
use crate::tally::Tally;

/// Where one event's records keep their id and time, in words: from the start of a sample, and from
/// the end of any other record.
#[derive(Clone, Copy)]
struct Shape {
    sample_id: Option<usize>,
    sample_time: Option<usize>,
    trailer_id: Option<usize>,
    trailer_time: Option<usize>,
    trailer_thread: Option<usize>,
    trailer_cpu: Option<usize>,
    unmarked: Precision,
}

impl Shape {
    fn new(event: &Event, has_constant_skid: bool) -> Self {
        use field::{ADDR, CPU, ID, IDENTIFIER, IP, STREAM_ID, TID, TIME};
        let attr = &event.attr;
        let after = |wanted, before: u64| {
            attr.samples(wanted).then(|| (attr.sample_type & before).count_ones() as usize)
        };
        // Sorting is only possible if every record has a time.
        let has_trailer = attr.has(flag::SAMPLE_ID_ALL);
        Self {
            sample_id: after(IDENTIFIER, 0).or(after(ID, IP | TID | TIME | ADDR)),
            sample_time: after(TIME, IDENTIFIER | IP | TID).filter(|_| has_trailer),
            trailer_id: after(IDENTIFIER, 0).or(after(ID, STREAM_ID | CPU)).filter(|_| has_trailer),
            trailer_time: after(TIME, ID | STREAM_ID | CPU | IDENTIFIER).filter(|_| has_trailer),
            trailer_thread: after(TID, TIME | ID | STREAM_ID | CPU | IDENTIFIER).filter(|_| has_trailer),
            trailer_cpu: after(CPU, IDENTIFIER).filter(|_| has_trailer),
            unmarked: event.unmarked_precision(has_constant_skid),
        }
    }
}

#[derive(Default)]
pub struct Decoder {
    pub header: Header,
    /// Whether the samples of any event have to be sorted.
    pub has_sample_times: bool,
    pub deferred: DeferredChains,
    shapes: Vec<Shape>,
    group_sizes: HashMap<usize, Option<usize>>,
    event_of_id: HashMap<u64, usize>,
    totals: Totals,
    tally: Tally,
    /// Whether the last event's record was full, so that the next may carry more of its ids.
    expects_ids: bool,
    described_bytes: u64,
    trace: Option<Trace>,
    clock: Option<Clock>,
    injected: Injected,
}

impl Decoder {
    pub fn new(header: Header) -> Self {
        let mut decoder = Self { header, ..Self::default() };
        decoder.index_new_events();
        decoder
    }

    fn index_new_events(&mut self) {
        let has_constant_skid = self.header.has_constant_skid();
        for (index, event) in self.header.events.iter().enumerate().skip(self.shapes.len()) {
            let shape = Shape::new(event, has_constant_skid);
            self.has_sample_times |= shape.sample_time.is_some();
            self.shapes.push(shape);
            self.event_of_id.extend(event.ids.iter().map(|&id| (id, index)));
        }
        self.injected = Injected::of(&mut self.header);
        self.tally.summary.events.resize(self.shapes.len(), Default::default());
    }

    /// The word at a position given for each of the two layouts.
    #[inline]
    fn word(frame: Envelope, in_sample: Option<usize>, in_trailer: Option<usize>) -> Option<u64> {
        let Input { rest, order } = frame.body;
        let start = match frame.kind {
            kind::SAMPLE => in_sample? * 8,
            _ => rest.len().checked_sub(in_trailer? * 8 + 8)?,
        };
        Input::new(rest.get(start..)?, order).u64()
    }

    /// All events keep their id in the same place. Records that the recorder made up have id 0.
    #[inline]
    fn event_of(&self, frame: Envelope) -> Option<usize> {
        let first = self.shapes.first()?;
        if self.shapes.len() == 1 {
            return Some(0);
        }
        match Self::word(frame, first.sample_id, first.trailer_id) {
            None | Some(0) => Some(0),
            Some(id) => self.event_of_id.get(&id).copied(),
        }
    }

    /// The time by which to sort a kernel record; `None` if it should be handed out at once.
    #[inline]
    pub fn time_of(&self, frame: Envelope) -> Option<u64> {
        let shape = self.shapes.get(self.event_of(frame).unwrap_or(0))?;
        Self::word(frame, shape.sample_time, shape.trailer_time).filter(|&time| time != 0 && time != u64::MAX)
    }

    /// Hands out kernel records, each with its time or 0.
    #[inline(never)]
    pub fn deliver<'a>(
        &mut self,
        records: impl Iterator<Item = (u64, Envelope<'a>)>,
        visit: &mut impl FnMut(Record),
    ) -> Result<(), Error> {
        // Samples of one event have the same fields, so each is parsed over the one before.
        let mut sample = Sample::new(0, &self.header.events[0]);
        for (time, frame) in records {
            if frame.kind == kind::OPERATION
                && let Some(trace) = &mut self.trace
            {
                let mut sample = Sample::new(trace.event, &self.header.events[trace.event]);
                if trace.sample(frame, &mut sample).is_some() {
                    self.tally.count_sample(&sample);
                    visit(Record::Sample(&sample));
                }
                continue;
            } else if frame.kind != kind::SAMPLE {
                match Record::parse(frame, time) {
                    Some(record) => {
                        self.trace.iter_mut().for_each(|trace| trace.threads.follow(&record));
                        self.tally.count_context(&record, time);
                        visit(record);
                    }
                    None => self.tally.skipped += 1,
                }
                continue;
            }
            let Some(index) = self.event_of(frame) else {
                self.tally.skipped += 1;
                continue;
            };
            if index != sample.event_index {
                sample = Sample::new(index, &self.header.events[index]);
            }
            if sample.parse(frame, self.shapes[index].unmarked).is_none() {
                if !sample.has_unknown_registers {
                    self.tally.skipped += 1;
                    sample = Sample::new(index, sample.event);
                    continue;
                }
                // Afresh, so that no field is left over from the sample before.
                sample = Sample::new(index, sample.event);
                sample.parse(frame, self.shapes[index].unmarked);
                self.tally.summary.warn(Warning::UnknownRegisters);
            }
            if !self.deferred.is_empty() {
                sample.callchain =
                    sample.callchain.completed(|cookie| self.deferred.get(cookie, frame.body.order));
            }
            let changed;
            let sample = match sample.reading {
                _ if self.injected.has(index) => {
                    let Some(first) = self.injected.first(&sample, &self.header.events) else { continue };
                    changed = first;
                    &changed
                }
                None => &sample,
                Some(reading) => {
                    let group_size = || self.header.group_of(index).map(|group| group.size);
                    let expected = *self.group_sizes.entry(index).or_insert_with(group_size);
                    if let Some((found, expected)) =
                        reading.group_size().zip(expected).filter(|sizes| sizes.0 != sizes.1)
                    {
                        return Err(Error::GroupSize { event: sample.event.name.clone(), found, expected });
                    }
                    let counters = self.totals.advance(&sample, reading, &self.header, &self.event_of_id);
                    changed = Sample { counters, ..sample };
                    &changed
                }
            };
            self.tally.count_sample(sample);
            visit(Record::Sample(sample));
        }
        Ok(())
    }

    /// Keeps a deferred call chain for its samples. Without times they have been handed out already.
    pub fn defer(&mut self, frame: Envelope) {
        if self.time_of(frame).is_some_and(|time| self.deferred.add(time, frame.body).is_none()) {
            self.tally.skipped += 1;
        }
    }

    pub fn has_trace(&self) -> bool {
        self.trace.is_some()
    }

    /// Makes records for [`Self::deliver`] of the next bytes of a trace, each with its time if it has one.
    pub fn read_trace(&mut self, bytes: &[u8], visit: impl FnMut(Option<u64>, Envelope)) {
        if let Some(trace) = &mut self.trace {
            trace.read(bytes, self.clock, visit);
        }
    }

    /// Takes in a kernel record that tells of a trace's losses or threads, if it is one.
    pub fn note_for_trace(&mut self, frame: Envelope) -> Option<()> {
        self.trace.as_ref()?;
        let (shape, time) = (*self.shapes.get(self.event_of(frame)?)?, self.time_of(frame));
        let trace = self.trace.as_mut()?;
        if frame.kind == kind::AUX {
            trace.note_flags(frame.body);
            return Some(());
        }
        let thread = |word: u64| (word as i32, (word >> 32) as i32);
        let (cpu, time) = (Self::word(frame, None, shape.trailer_cpu)? as u32, time?);
        let (own, is_out) =
            (Self::word(frame, None, shape.trailer_thread), frame.misc & misc::SWITCH_OUT != 0);
        if matches!(frame.kind, kind::SWITCH | kind::SWITCH_CPU_WIDE) {
            trace.threads.switch(cpu, time, thread(own?), is_out);
        }
        if frame.kind == kind::ITRACE_START || frame.kind == kind::SWITCH_CPU_WIDE && is_out {
            trace.threads.switch(cpu, time, thread({ frame.body }.u64()?), false);
        }
        Some(())
    }

    /// Takes in the closing count of a timer, if the record is one. The kernel's own are for one thread.
    pub fn note_total(&mut self, frame: Envelope) -> Option<()> {
        let (index, mut input) = (self.event_of(frame)?, frame.body);
        let event = &self.header.events[index];
        input.u64().filter(|&thread| thread == u64::MAX && event.is_timer())?;
        let (_, total) = parse_reading(&mut input, event.attr.read_format)?.totals().next()?;
        self.tally.cpu_time = Some((index, total));
        Some(())
    }

    /// Takes in one of the recorder's own records, which in a pipe stand for the file's header.
    pub fn describe(&mut self, frame: Envelope, visit: &mut impl FnMut(Record)) -> Result<(), Error> {
        let mut input = frame.body;
        if matches!(frame.kind, kind::ATTR | kind::BUILD_ID | kind::EVENT_UPDATE) {
            self.described_bytes += input.rest.len() as u64;
            if self.described_bytes > MAX_SECTION_BYTES {
                return Err(Error::Limit("its description takes more than 256 MiB"));
            }
        }
        match frame.kind {
            kind::ATTR => {
                self.add_event(
                    parse_event(input).ok_or(Error::Damaged("an event's description is cut short"))?,
                )?;
            }
            kind::FEATURE => {
                // A section that does not fit a record is cut, which is no fault of the recording.
                input.u64().and_then(|feature| features::parse(&mut self.header, feature, input));
            }
            kind::BUILD_ID => {
                if let Some(entry) = features::parse_build_id(frame) {
                    visit(Record::BuildId(&entry));
                    self.header.build_ids.push(entry);
                }
            }
            kind::EVENT_UPDATE if let Some(contents) = Contents::parse(&mut { input }) => {
                visit(Record::Contents(contents));
            }
            kind::EVENT_UPDATE if let Some(paging) = crate::Paging::parse(&mut { input }) => {
                self.tally.summary.paging = Some(paging);
            }
            kind::EVENT_UPDATE if input.u64() == Some(update::NAME) => {
                if let Some(&index) = input.u64().and_then(|id| self.event_of_id.get(&id)) {
                    self.header.events[index].name = String::from_utf8_lossy(input.c_string()).into_owned();
                }
            }
            kind::TIME_CONV => self.clock = Clock::parse(input),
            kind::AUXTRACE_INFO if self.trace.is_none() => self.trace = Trace::described(input, &self.header),
            kind::AUXTRACE => match &mut self.trace {
                Some(trace) => self.tally.skipped += u64::from(trace.begin(input).is_none()),
                None => self.tally.summary.warn(Warning::HardwareTrace),
            },
            _ => {}
        }
        Ok(())
    }

    fn add_event(&mut self, event: Event) -> Result<(), Error> {
        let is_expected = std::mem::replace(&mut self.expects_ids, event.ids.len() == IDS_PER_RECORD);
        let count = self.header.events.len();
        match self.header.events.last_mut() {
            Some(last) if is_expected && last.attr == event.attr => {
                self.event_of_id.extend(event.ids.iter().map(|&id| (id, count - 1)));
                last.ids.extend(event.ids);
            }
            _ => {
                check_event_count(count + 1)?;
                self.header.events.push(event);
                self.index_new_events();
            }
        }
        Ok(())
    }

    /// Call when the description is complete: in a pipe, the machine is described after the events.
    pub fn finish_description(&mut self) {
        self.shapes.clear();
        self.index_new_events();
    }

    pub fn take_summary(&mut self) -> Summary {
        let mut summary = self.tally.take_summary();
        self.trace.take().into_iter().for_each(|trace| trace.close(&mut summary));
        summary
    }
}

fn parse_event(mut input: Input) -> Option<Event> {
    let size = Input::new(input.rest.get(4..)?, input.order).u32()?.max(Attr::FIRST_SIZE as u32);
    let attr = Attr::parse(input.take(size.into())?, input.order)?;
    Some(Event::unnamed(attr, Words::new(input.rest, input.order).iter().collect()))
}
