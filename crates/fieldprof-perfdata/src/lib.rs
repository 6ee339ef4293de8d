//! Reads and writes perf.data recordings.
//!
//! [`Reader`] streams a recording through fixed buffers and hands out borrowed [`Record`]s in time
//! order. It knows nothing of ELF files or types, and opens no file that a recording names.
//!
//! ```
//! use fieldprof_perfdata::{Event, Header, Mmap, NewSample, Reader, Record, Writer};
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut writer = Writer::pipe(Vec::new(), Header::new(vec![Event::timer()]))?;
//! writer.mmap(&Mmap::code(7, 0x1000, 0x2000, 0, "/bin/true".as_ref()))?;
//! writer.sample(&NewSample::new(7, 7, 0x1234))?;
//! let bytes = writer.finish()?;
//!
//! let mut addresses = Vec::new();
//! Reader::from_stream(std::io::Cursor::new(bytes))?.read(|record| {
//!     if let Record::Sample(sample) = record {
//!         addresses.push(sample.ip);
//!     }
//! })?;
//! assert_eq!(addresses, [0x1234]);
//! # Ok(()) }
//! ```
//!
//! Only the names that this page and the examples show are stable. The rest is internal.

mod aarch64;
pub mod abi;
mod attr;
mod bytes;
mod cache;
mod clock;
mod container;
mod contents;
mod counters;
mod data_source;
mod decoder;
mod deferred;
mod encode;
mod error;
mod event;
mod features;
mod header;
pub mod heap;
mod order;
mod paging;
mod raw;
mod reader;
mod record;
mod sample;
mod stream;
mod summary;
mod tally;
mod writer;
mod x86_64;

pub use attr::Attr;
pub use bytes::{ByteOrder, Words};
pub use cache::Cache;
pub use clock::Clock;
pub use contents::Contents;
pub use counters::Counter;
pub use data_source::{DataSource, Level, Operation, Snoop, Tlb};
pub use encode::NewSample;
pub use error::Error;
pub use event::{Event, Precision};
pub use header::{BuildId, BuildIdEntry, Group, Header};
pub use paging::{HugePages, Paging};
pub use raw::{RawDecoder, RawRecord};
pub use reader::Reader;
pub use record::{Comm, Inode, Ksymbol, Mmap, Record, Task};
pub use sample::{Callchain, CpuMode, Registers, Sample, Weight};
pub use summary::{CpuTime, EventCounts, Summary, Warning};
pub use writer::Writer;
