//! What reading a whole recording found.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventCounts {
    /// Samples that the event took. One that reads a whole group counts once, for its sampling event.
    pub samples: u64,
    /// Those that the kernel marked as exact.
    pub exact_ip_samples: u64,
    pub period: u64,
}

/// How long the recorded threads ran, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuTime {
    /// In user space and in the kernel.
    pub total: u64,
    /// The part that no sample of the timer stands for.
    pub unsampled: u64,
}

/// Trouble that cost part of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    /// The recorder never finished the file.
    Unfinished,
    /// The file ends too soon.
    Truncated,
    /// A record makes no sense, so those after it cannot be found.
    Damaged,
    /// Some of the sections that describe the recording are missing or malformed.
    BadDescription,
    /// This many records were too short for their fields or belonged to no event.
    SkippedRecords(u64),
    /// This many mappings or threads were found after later samples had been handed out.
    LateRecords(u64),
    /// There is a hardware trace (Intel PT, CoreSight), which is not decoded.
    HardwareTrace,
    /// The buffer of a trace was full this often.
    TraceOverflows(u64),
    /// In this many parts of a trace, the hardware dropped samples that came too soon after another.
    TraceCollisions(u64),
    /// This many places in a trace make no sense.
    DamagedOperations(u64),
    /// Samples hold registers in a form that is not known, which hides the fields after them.
    UnknownRegisters,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kept = "every whole sample before that point is used";
        match self {
            Self::Unfinished => {
                write!(f, "the recording is unfinished (its recorder was killed or is still running); {kept}")
            }
            Self::Truncated => write!(f, "the recording is cut short; {kept}"),
            Self::Damaged => write!(f, "the recording is damaged part of the way through; {kept}"),
            Self::BadDescription => {
                write!(f, "the recording's description is cut short or damaged, so build ids may be missing")
            }
            Self::SkippedRecords(count) => write!(f, "malformed records were skipped: {count}"),
            Self::LateRecords(count) => write!(
                f,
                "mappings or threads came too far out of order, so some samples may lack their binary: {count}"
            ),
            Self::UnknownRegisters => write!(
                f,
                "samples hold registers of an unknown form, so their stacks, latencies and data sources are not \
                 read; record without vector registers"
            ),
            Self::TraceOverflows(count) => write!(
                f,
                "the buffer of the SPE trace was full, which lost an unknown number of samples; record with a \
                 longer period (-c). Times: {count}"
            ),
            Self::TraceCollisions(count) => write!(
                f,
                "SPE dropped samples that came too soon after another; record with a longer period (-c). \
                 Times: {count}"
            ),
            Self::DamagedOperations(count) => {
                write!(f, "damaged records of the SPE trace were skipped: {count}")
            }
            Self::HardwareTrace => write!(
                f,
                "the recording holds a hardware trace, which is not decoded; `perf inject --itrace` makes samples of it"
            ),
        }
    }
}

/// Totals over a whole recording.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// In the order of [`Header::events`](crate::Header::events).
    pub events: Vec<EventCounts>,
    /// The times of the first and last samples.
    pub time_range: Option<(u64, u64)>,
    /// A hash of the samples, which tells a copy of a recording from another recording.
    pub digest: u64,
    /// Samples and other records that the kernel or the hardware dropped.
    pub lost: u64,
    /// How often the kernel paused an event for interrupting too often.
    pub throttles: u64,
    /// Known if the recorder closed the recording with the count of a timer.
    pub cpu_time: Option<CpuTime>,
    /// Known if `fieldprof record` made the recording.
    pub paging: Option<crate::Paging>,
    /// What the user should be told.
    pub warnings: Vec<Warning>,
}

impl Summary {
    pub fn samples(&self) -> u64 {
        self.events.iter().map(|event| event.samples).sum()
    }

    pub(crate) fn warn(&mut self, warning: Warning) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
