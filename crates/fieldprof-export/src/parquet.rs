//! Parquet: one row for each event, build, instruction, member, owner and cause.
//!
//! The columns are the same in every file, so an engine can read any mix of them. Their names are
//! no keywords in DuckDB or Spark, which quote differently.

use std::io::{self, Write};
use std::sync::Arc;

use fieldprof_profile::{Counts, Event, Memory, Profile, Row, Subject};
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use crate::{Labels, signed, width};

/// Rises only if a column changes its meaning.
const VERSION: &str = "1";
const ROWS_PER_GROUP: usize = 1 << 17;
const COUNTERS_PER_GROUP: usize = 1 << 20;

/// The rows of the profile that make one row of the file.
struct Record<'a> {
    profile: &'a Profile,
    event: &'a Event,
    row: &'a Row,
    counts: Counts,
}

impl Record<'_> {
    fn memory(&self, figure: fn(&Memory) -> u64) -> Option<u64> {
        Some(self.counts.memory.as_deref().map_or(0, figure))
    }
}

type Column<T> = (&'static str, fn(&Record) -> Option<T>);

const TEXTS: [Column<String>; 16] = [
    ("event", |at| Some(at.event.name.clone())),
    ("build_path", |at| Some(at.profile.build_of(at.row)?.path.clone())),
    ("build_id", |at| at.profile.build_of(at.row)?.build_id.clone()),
    ("type", |at| Some(at.profile.type_of(at.row)?.name.to_string())),
    ("type_id", |at| Some(format!("{:016x}", at.profile.type_of(at.row)?.identity))),
    ("field", |at| Some(at.row.hit()?.member.field.clone())),
    ("reason", |at| Some(at.profile.reason_of(at.row)?.key.clone())),
    ("address", |at| Some(format!("{:#x}", at.row.address))),
    ("function_name", |at| at.row.function.as_deref().map(str::to_owned)),
    ("instruction", |at| at.row.instruction.as_deref().map(str::to_owned)),
    ("source_file", |at| Some(at.row.source.as_ref()?.file.to_string())),
    ("owner", |at| Some(at.row.owner.as_ref()?.name.to_string())),
    ("owner_type", |at| Some(at.row.owner.as_ref()?.type_name.to_string())),
    ("cause", |at| Some(at.row.locality.cause.key().to_owned())),
    ("access_pattern", |at| Some(at.row.locality.pattern?.key().to_owned())),
    ("site", |at| Some(at.row.site.as_ref()?.to_string())),
];

const NUMBERS: [Column<u64>; 17] = [
    ("source_line", |at| Some(at.row.source.as_ref()?.line.into())),
    ("type_size", |at| Some(at.profile.type_of(at.row)?.size)),
    ("field_offset", |at| Some(at.row.hit()?.member.offset)),
    ("samples", |at| Some(at.counts.samples)),
    ("period", |at| Some(at.counts.period)),
    ("loads", |at| Some(at.counts.loads)),
    ("stores", |at| Some(at.counts.stores)),
    ("exact_samples", |at| Some(at.counts.exact)),
    ("approximate_samples", |at| Some(at.counts.approximate)),
    ("latency", |at| at.memory(|memory| memory.latency)),
    ("latency_samples", |at| at.memory(|memory| memory.latency_samples)),
    ("tlb_misses", |at| at.memory(|memory| memory.tlb_misses)),
    ("snoop_hitm", |at| at.memory(|memory| memory.snoop_hitm)),
    ("snoop_peer", |at| at.memory(|memory| memory.snoop_peer)),
    ("locked", |at| at.memory(|memory| memory.locked)),
    ("footprint_bytes", |at| at.row.locality.footprint),
    ("line_use_percent", |at| at.row.locality.line_use.map(u64::from)),
];

/// Writes a [consistent](Profile::is_consistent) profile, with `labels` in every row.
///
/// A profile with over 256 events and counters is refused.
pub fn write_parquet(profile: &Profile, labels: &Labels, mut out: impl Write) -> io::Result<()> {
    width::check(profile)?;
    // Encoding in memory keeps the errors of `out`, such as a closed pipe, as they are.
    out.write_all(&encode(profile, labels).map_err(io::Error::other)?)
}

fn encode(profile: &Profile, labels: &Labels) -> Result<Vec<u8>, ParquetError> {
    let version = KeyValue::new("fieldprof.version".to_owned(), VERSION.to_owned());
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_key_value_metadata(Some(vec![version]));
    let schema = Arc::new(parse_message_type(&schema())?);
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties.build()))?;
    let names: Vec<_> = profile.events.iter().map(|event| texts(&event.counters)).collect();
    let most_counters = names.iter().map(Vec::len).fold(1, usize::max);
    for records in records(profile).chunks(ROWS_PER_GROUP.min(COUNTERS_PER_GROUP / most_counters)) {
        let mut group = file.next_row_group()?;
        for (_, value) in TEXTS {
            let values = records.iter().map(|at| value(at).map(|text| text.into_bytes().into()));
            write_column::<ByteArrayType, _>(&mut group, values, false)?;
        }
        for (_, value) in NUMBERS {
            write_column::<Int64Type, _>(&mut group, records.iter().map(|at| value(at).map(signed)), false)?;
        }
        let counters = |at: &Record| -> Vec<i64> {
            let values = at.counts.counters.iter().copied().chain(std::iter::repeat(0));
            values.take(at.event.counters.len()).map(signed).collect()
        };
        let counter_names = records.iter().map(|at| names[at.row.event].iter().cloned());
        write_column::<ByteArrayType, _>(&mut group, counter_names, true)?;
        write_column::<Int64Type, _>(&mut group, records.iter().map(counters), true)?;
        for part in [texts(labels.keys()), texts(labels.values())] {
            write_column::<ByteArrayType, _>(&mut group, records.iter().map(|_| part.iter().cloned()), true)?;
        }
        group.close()?;
    }
    file.into_inner()
}

fn schema() -> String {
    let map = |name: &str, value: &str| {
        format!(
            "required group {name} (MAP) {{ repeated group key_value {{ required binary key (STRING); {value}; }} }}"
        )
    };
    let mut columns = Vec::new();
    columns.extend(TEXTS.map(|(name, _)| format!("optional binary {name} (STRING);")));
    columns.extend(NUMBERS.map(|(name, _)| format!("optional int64 {name};")));
    columns
        .extend([map("counters", "required int64 value"), map("labels", "required binary value (STRING)")]);
    format!("message fieldprof {{ {} }}", columns.join(" "))
}

fn records(profile: &Profile) -> Vec<Record<'_>> {
    let groups = profile.group(|row| {
        let subject = match &row.subject {
            Subject::Hit(hit) => Ok((hit.ty, hit.member.offset, &hit.member.field)),
            Subject::Unknown(reason) => Err(*reason),
        };
        Some((
            row.build,
            row.address,
            subject,
            row.owner.as_ref().map(|it| &it.name),
            row.locality.cause,
            &row.site,
        ))
    });
    let mut records = Vec::with_capacity(groups.len());
    for group in groups {
        let event = &profile.events[group.event];
        records.push(Record { profile, event, row: group.rows[0], counts: group.counts });
    }
    records
}

fn texts<'a>(texts: impl IntoIterator<Item = &'a String>) -> Vec<ByteArray> {
    texts.into_iter().map(|text| text.as_str().into()).collect()
}

/// Writes the next column from each row's values: none or one, or a map's keys or values.
fn write_column<T: DataType, W: Write + Send>(
    group: &mut SerializedRowGroupWriter<W>,
    rows: impl Iterator<Item = impl IntoIterator<Item = T::T>>,
    is_map: bool,
) -> Result<(), ParquetError> {
    let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
    for row in rows {
        let before = values.len();
        values.extend(row);
        let count = values.len() - before;
        for place in 0..count.max(1) {
            definitions.push(i16::from(count > 0));
            repetitions.push(i16::from(place > 0));
        }
    }
    let mut column = group.next_column()?.expect("the schema lists every column that is written");
    column.typed::<T>().write_batch(&values, Some(&definitions), is_map.then_some(&repetitions))?;
    column.close()
}
