//! pprof's format, with types and members where its viewers expect functions.

mod message;

use std::io::{self, BufWriter, Write};

use fieldprof_profile::{Counts, Heap, Profile, Row, Source, Stock};
use flate2::Compression;
use flate2::write::GzEncoder;
use hashbrown::HashMap;
use prost::Message;

use crate::frames::{Namer, StackPart};
use crate::{Labels, signed, width};

/// Writes a gzipped pprof profile. `frames` start at the root. Each event has its own sample types.
///
/// A profile with over 256 events and counters is refused.
pub fn write_pprof(
    profile: &Profile,
    frames: &[StackPart],
    labels: &Labels,
    out: impl Write,
) -> io::Result<()> {
    width::check(profile)?;
    let mut builder = Builder::default();
    builder.text("");
    let columns = columns(profile);
    let of_heap = if profile.heap.is_some() { &HEAP_COLUMNS[..] } else { &[] };
    for (name, unit) in columns.iter().map(|it| (&*it.name, it.unit)).chain(of_heap.iter().copied()) {
        let (name, unit) = (builder.text(name), builder.text(unit));
        builder.message.sample_types.push(message::ValueType { name, unit });
    }
    builder.message.default_sample_type = builder.message.sample_types.first().map_or(0, |first| first.name);
    // Saying that the frames are named keeps pprof from looking for the binaries.
    let file = builder.text("data types");
    let mapping = message::Mapping { id: 1, file, has_functions: true, has_files: true, has_lines: true };
    builder.message.mappings.push(mapping);

    let mut out = BufWriter::new(GzEncoder::new(out, Compression::default()));
    let namer = Namer::new(profile);
    for row in &profile.rows {
        let mut stack = namer.stack(row, frames, Namer::full_name);
        if stack.is_empty() {
            stack.push(("(unknown)".to_owned(), None));
        }
        let source = |part| {
            row.source.as_ref().filter(|_| matches!(part, Some(StackPart::Function | StackPart::Stack)))
        };
        let location_ids =
            stack.iter().rev().map(|(name, part)| builder.location(name, source(*part))).collect();
        let value = |column: &Column| if column.event == row.event { (column.value)(&row.counts) } else { 0 };
        let values = columns.iter().map(value).map(signed).chain(of_heap.iter().map(|_| 0)).collect();
        let labels = builder.labels(&namer, row, labels);
        write_sample(&mut out, message::Sample { location_ids, values, labels })?;
    }
    for (heap, stock) in
        profile.heap.iter().flat_map(|heap| heap.stocks.iter().map(move |stock| (heap, stock)))
    {
        write_sample(&mut out, builder.stock(heap, stock, columns.len(), labels))?;
    }
    out.write_all(&builder.message.encode_to_vec())?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?.finish().map(drop)
}

/// Protobuf messages add up when they follow one another, so no sample need be kept.
fn write_sample(out: &mut impl Write, sample: message::Sample) -> io::Result<()> {
    out.write_all(&message::Profile { samples: vec![sample], ..Default::default() }.encode_to_vec())
}

/// As Go's heap profiles name them. What is in use is as at the peak.
const HEAP_COLUMNS: [(&str, &str); 4] = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
];

struct Column {
    event: usize,
    name: String,
    unit: &'static str,
    value: Box<dyn Fn(&Counts) -> u64>,
}

fn columns(profile: &Profile) -> Vec<Column> {
    let mut columns = Vec::new();
    for (index, event) in profile.events.iter().enumerate() {
        let mut add = |name, unit, value| columns.push(Column { event: index, name, unit, value });
        let own = |figure: &str| match profile.events.len() {
            1 => figure.to_owned(),
            _ => format!("{}_{figure}", event.name),
        };
        if event.period > 0 {
            let unit = if event.is_timer { "nanoseconds" } else { "count" };
            add(event.name.clone(), unit, Box::new(|counts| counts.period));
        }
        add(own("samples"), "count", Box::new(|counts| counts.samples));
        add(own("loads"), "count", Box::new(|counts| counts.loads));
        add(own("stores"), "count", Box::new(|counts| counts.stores));
        if profile.rows.iter().any(|row| row.event == index && row.counts.latency() > 0) {
            add(own("latency"), "cycles", Box::new(Counts::latency));
        }
        for (place, name) in event.counters.iter().enumerate() {
            add(own(name), "count", Box::new(move |counts| counts.counters.get(place).copied().unwrap_or(0)));
        }
    }
    columns
}

#[derive(Default)]
struct Builder {
    message: message::Profile,
    strings: HashMap<String, i64>,
    functions: HashMap<(i64, i64), u64>,
    locations: HashMap<(u64, u32), u64>,
}

impl Builder {
    fn text(&mut self, text: &str) -> i64 {
        *self.strings.entry_ref(text).or_insert_with(|| {
            self.message.strings.push(crate::text::safe(text).into_owned());
            self.message.strings.len() as i64 - 1
        })
    }

    fn location(&mut self, name: &str, source: Option<&Source>) -> u64 {
        let (name, file) = (self.text(name), self.text(source.map_or("", |source| &source.file)));
        let function_id = *self.functions.entry((name, file)).or_insert_with(|| {
            let id = self.message.functions.len() as u64 + 1;
            self.message.functions.push(message::Function { id, name, file });
            id
        });
        let line = source.map_or(0, |source| source.line);
        *self.locations.entry((function_id, line)).or_insert_with(|| {
            let id = self.message.locations.len() as u64 + 1;
            let lines = vec![message::Line { function_id, line: line.into() }];
            self.message.locations.push(message::Location { id, mapping_id: 1, lines });
            id
        })
    }

    /// The type is the leaf, under the site and its callers. So many columns come before the heap's.
    fn stock(&mut self, heap: &Heap, stock: &Stock, before: usize, labels: &Labels) -> message::Sample {
        let (site, it) = (&stock.kind.site, stock.amounts);
        let leaves = [
            (heap.type_of(stock).map_or("(unknown)", |ty| &ty.name), None),
            (&site.function, site.source.as_ref()),
        ];
        let frames = leaves.into_iter().chain(stock.kind.callers.iter().map(|caller| (&**caller, None)));
        let figures =
            [it.allocations, it.allocated_bytes, it.blocks, it.bytes].map(|figure| figure.round() as i64);
        message::Sample {
            location_ids: frames.map(|(name, source)| self.location(name, source)).collect(),
            values: std::iter::repeat_n(0, before).chain(figures).collect(),
            labels: labels
                .iter()
                .map(|(key, text)| message::Label { key: self.text(key), text: self.text(text) })
                .collect(),
        }
    }

    fn labels(&mut self, namer: &Namer, row: &Row, labels: &Labels) -> Vec<message::Label> {
        let mut all = labels.clone();
        for (key, frame) in [
            ("binary", StackPart::Binary),
            ("function", StackPart::Function),
            ("source", StackPart::Source),
            ("owner", StackPart::Owner),
            ("cause", StackPart::Cause),
            ("site", StackPart::Site),
        ] {
            if let Some(name) = namer.name(row, frame) {
                all.entry(key.to_owned()).or_insert(name);
            }
        }
        all.iter().map(|(key, text)| message::Label { key: self.text(key), text: self.text(text) }).collect()
    }
}
