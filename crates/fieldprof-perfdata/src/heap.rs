//! What `fieldprof record --heap` notes of allocations, in a place that perf passes over.
//!
//! Counts and bytes are estimates once the recorder has heard of only some allocations. Each block that
//! it has heard of then has a weight: the number of blocks that it stands for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::bytes::{Input, Output};

/// "fieldhep", which is no kind of event update.
const MARK: u64 = 0x7065_6864_6c65_6966;
/// Samples in a file whose name starts so are the cost of following allocations.
pub const LIBRARY_NAME: &str = "libfieldprof-heap-";
/// The weight of a block that stands for itself alone.
pub const WHOLE: u32 = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct HeapRecord {
    pub time: u64,
    pub pid: i32,
    pub news: News,
}

#[derive(Clone, Debug, PartialEq)]
pub enum News {
    /// The return addresses of an allocation, innermost first. It comes before any use of its number.
    Stack { stack: u32, frames: Vec<u64> },
    /// The blocks at and around the registers of a thread's next sample, by address.
    Blocks { tid: i32, blocks: Vec<Block> },
    /// A run of one program in one process. It replaces what was said of that run before.
    Run(Run),
    /// The allocations of one stack in the last `Run`.
    Totals(Totals),
    /// A program whose allocations were not all followed.
    Gap { why: Gap, program: PathBuf },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block {
    pub start: u64,
    pub size: u64,
    pub stack: u32,
    /// In parts of [`WHOLE`].
    pub weight: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub number: u32,
    pub uses_glibc: bool,
    pub nanoseconds: u64,
    /// How long after its start the most bytes were live.
    pub peak_after: u64,
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub stack: u32,
    pub at_peak: Live,
    pub at_end: Live,
    pub allocations: f64,
    pub allocated_bytes: f64,
    /// The sum of its blocks' lifetimes, in seconds.
    pub lived: f64,
    pub sizes: Sizes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Live {
    pub blocks: f64,
    pub bytes: f64,
    /// What the allocator takes for them, by [`footprint`].
    pub footprint: f64,
    /// Of `bytes`.
    pub variance: f64,
}

/// The sizes that were asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sizes {
    pub least: u64,
    pub most: u64,
    /// The largest number that divides the difference of any two.
    pub step: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gap {
    /// It was running before the recording began.
    Running,
    Static,
    Go,
    OwnAllocator,
    /// It did not load the library, as when its environment was cleared.
    NotLoaded,
    OldLibrary,
    /// A limit on memory or file size was in the way.
    Limit,
    /// It gave up, since the recorder fell behind or its memory ran out.
    GaveUp,
    /// The library could not be put where programs can load it.
    NoLibrary,
}

impl Gap {
    const ALL: [Self; 9] = [
        Self::Running,
        Self::Static,
        Self::Go,
        Self::OwnAllocator,
        Self::NotLoaded,
        Self::OldLibrary,
        Self::Limit,
        Self::GaveUp,
        Self::NoLibrary,
    ];
}

/// The bytes that an allocator takes for a block. The others have about the size classes of jemalloc.
pub fn footprint(size: u64, uses_glibc: bool) -> u64 {
    let class = |size: u64, step: u64| size.div_ceil(step).saturating_mul(step);
    match size {
        _ if uses_glibc => class(size.saturating_add(8), 16).max(32),
        ..=8 => 8,
        _ => class(size, (1 << (size - 1).ilog2().saturating_sub(2)).max(16)),
    }
}

impl Live {
    fn words(self) -> [u64; 4] {
        [self.blocks, self.bytes, self.footprint, self.variance].map(f64::to_bits)
    }

    fn parse(input: &mut Input) -> Option<Self> {
        Some(Self {
            blocks: amount(input)?,
            bytes: amount(input)?,
            footprint: amount(input)?,
            variance: amount(input)?,
        })
    }
}

fn amount(input: &mut Input) -> Option<f64> {
    input.u64().map(f64::from_bits).filter(|it| it.is_finite()).map(|it| it.clamp(0.0, 1e40))
}

impl HeapRecord {
    pub(crate) fn encode(&self, event_id: u64, out: &mut Output) {
        out.words(&[MARK, event_id, self.time]).u32(self.pid as u32);
        match &self.news {
            News::Stack { stack, frames } => out.u32(0).u64((*stack).into()).words(frames),
            News::Blocks { tid, blocks } => blocks.iter().fold(out.u32(1).u64(*tid as u64), |out, block| {
                out.words(&[block.start, block.size]).u32(block.stack).u32(block.weight)
            }),
            News::Run(run) => {
                out.u32(2)
                    .u32(run.number)
                    .u32(run.uses_glibc.into())
                    .words(&[run.nanoseconds, run.peak_after]);
                out.c_string(run.name.as_bytes())
            }
            News::Totals(it) => {
                out.u32(3).u64(it.stack.into()).words(&it.at_peak.words()).words(&it.at_end.words());
                out.words(&[it.allocations, it.allocated_bytes, it.lived].map(f64::to_bits));
                out.words(&[it.sizes.least, it.sizes.most, it.sizes.step])
            }
            News::Gap { why, program } => {
                out.u32(4).u64(*why as u64).c_string(program.as_os_str().as_bytes())
            }
        };
    }

    /// The time of an event update, if it is one of these.
    pub(crate) fn time_of(mut input: Input) -> Option<u64> {
        input.words(3).filter(|words| words.get(0) == Some(MARK))?.get(2)
    }

    pub(crate) fn parse(mut input: Input) -> Option<Self> {
        let (time, _, pid, kind) = (Self::time_of(input)?, input.words(3), input.u32()? as i32, input.u32()?);
        let input = &mut input;
        let news = match kind {
            0 => News::Stack {
                stack: input.u64()? as u32,
                frames: std::iter::from_fn(|| input.u64()).collect(),
            },
            1 => {
                let tid = input.u64()? as i32;
                let block = || {
                    Some(Block {
                        start: input.u64()?,
                        size: input.u64()?,
                        stack: input.u32()?,
                        weight: input.u32()?,
                    })
                };
                News::Blocks { tid, blocks: std::iter::from_fn(block).collect() }
            }
            2 => News::Run(Run {
                number: input.u32()?,
                uses_glibc: input.u32()? != 0,
                nanoseconds: input.u64()?,
                peak_after: input.u64()?,
                name: String::from_utf8_lossy(input.c_string()).into_owned(),
            }),
            3 => News::Totals(Totals {
                stack: input.u64()? as u32,
                at_peak: Live::parse(input)?,
                at_end: Live::parse(input)?,
                allocations: amount(input)?,
                allocated_bytes: amount(input)?,
                lived: amount(input)?,
                sizes: Sizes { least: input.u64()?, most: input.u64()?, step: input.u64()? },
            }),
            4 => News::Gap {
                why: *Gap::ALL.get(input.u64()? as usize)?,
                program: OsStr::from_bytes(input.c_string()).into(),
            },
            _ => return None,
        };
        Some(Self { time, pid, news })
    }
}

impl std::fmt::Display for Gap {
    /// Follows the program's name.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Running => "was running already, so its allocations cannot be followed; start it with `record --heap -- COMMAND`",
            Self::Static => "is linked statically, so its allocations cannot be followed; link it dynamically",
            Self::Go => "is a Go program, whose own heap cannot be followed; use the heap profile of Go's pprof",
            Self::OwnAllocator => "has a private allocator, whose blocks cannot be followed; build it with the system's malloc",
            Self::NotLoaded => "did not load the library that follows allocations; it may be set-user-ID, or have been started without LD_PRELOAD or FIELDPROF_HEAP",
            Self::OldLibrary => "does not run on glibc 2.35 or later, so its allocations cannot be followed",
            Self::Limit => "has a limit on memory, open files or file size that leaves no room to follow its allocations; see `ulimit -v`, `ulimit -n` and `ulimit -f`",
            Self::GaveUp => "was followed for only part of its run, since the recorder was held up or memory ran out; record again",
            Self::NoLibrary => "cannot have its allocations followed, since no temporary folder can hold a library; name one in TMPDIR that allows programs and has no space or colon in its path",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Event, Header, Reader, Record, Writer};

    #[test]
    fn every_kind_is_read_back_in_the_order_of_its_time() {
        let live = Live { blocks: 1.5, bytes: 48.0, footprint: 72.0, variance: 9.0 };
        let sizes = Sizes { least: 8, most: 64, step: 4 };
        let all = [
            News::Stack { stack: 3, frames: vec![0x1000, 0x2000] },
            News::Blocks { tid: 8, blocks: vec![Block { start: 64, size: 24, stack: 3, weight: WHOLE }] },
            News::Run(Run {
                number: 1,
                uses_glibc: true,
                nanoseconds: 9,
                peak_after: 4,
                name: "shop".into(),
            }),
            News::Totals(Totals { stack: 3, at_peak: live, lived: 0.25, sizes, ..Totals::default() }),
            News::Gap { why: Gap::NoLibrary, program: "/bin/a b".into() },
        ];
        let all = Vec::from_iter((1..).zip(all).map(|(time, news)| HeapRecord { time, pid: 7, news }));
        let mut writer = Writer::pipe(Vec::new(), Header::new(vec![Event::timer()])).unwrap();
        writer.raw_records(&writer.heap_records(&Vec::from_iter(all.iter().rev().cloned()))).unwrap();
        let (mut reader, mut read) =
            (Reader::from_stream(std::io::Cursor::new(writer.finish().unwrap())).unwrap(), vec![]);
        reader
            .read(|record| read.extend(if let Record::Heap(it) = record { Some(*it) } else { None }))
            .unwrap();
        assert_eq!(read, all);
    }

    #[test]
    fn size_classes() {
        assert_eq!([0, 24, 25, 40, 56, 57].map(|size| footprint(size, true)), [32, 32, 48, 48, 64, 80]);
        assert_eq!([1, 9, 24, 128, 129, 257].map(|size| footprint(size, false)), [8, 16, 32, 128, 160, 320]);
    }
}
