//! Counts the records that are handed out, for the summary.

use crate::record::Record;
use crate::sample::Sample;
use crate::summary::{CpuTime, Summary, Warning};

#[derive(Default)]
pub struct Tally {
    pub summary: Summary,
    /// Records that could not be parsed.
    pub skipped: u64,
    /// A timer, and all the nanoseconds that it counted.
    pub cpu_time: Option<(usize, u64)>,
    lost_records: u64,
    lost_samples: u64,
}

impl Tally {
    #[inline(always)]
    pub fn count_sample(&mut self, sample: &Sample) {
        let counts = &mut self.summary.events[sample.event_index];
        counts.samples += 1;
        counts.exact_ip_samples += u64::from(sample.exact_ip);
        counts.period = counts.period.saturating_add(sample.period);
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let word = sample.ip ^ sample.time.unwrap_or(0).rotate_left(24) ^ (sample.tid as u64) << 40;
        self.summary.digest = (self.summary.digest.rotate_left(5) ^ word ^ sample.period).wrapping_mul(ODD);
        if let Some(time) = sample.time {
            let (first, last) = self.summary.time_range.unwrap_or((time, time));
            self.summary.time_range = Some((first.min(time), last.max(time)));
        }
    }

    /// Counts a record that is no sample. `time` is 0 if it has none.
    pub fn count_context(&mut self, record: &Record, time: u64) {
        match *record {
            Record::Lost(count) => self.lost_records = self.lost_records.saturating_add(count),
            // The recorder's closing count, which has no time, repeats what the kernel reported.
            Record::LostSamples(count) if time == 0 => {
                self.lost_samples = self.lost_samples.saturating_add(count)
            }
            Record::LostSamples(count) => self.summary.lost = self.summary.lost.saturating_add(count),
            Record::Throttle => self.summary.throttles += 1,
            _ => {}
        }
    }

    pub fn take_summary(&mut self) -> Summary {
        let fresh =
            Summary { events: vec![Default::default(); self.summary.events.len()], ..Summary::default() };
        let mut summary = std::mem::replace(&mut self.summary, fresh);
        summary.lost = summary.lost.saturating_add(self.lost_records.max(self.lost_samples));
        summary.cpu_time = self.cpu_time.map(|(timer, total)| CpuTime {
            total,
            unsampled: total.saturating_sub(summary.events[timer].period),
        });
        summary.warnings.extend((self.skipped > 0).then_some(Warning::SkippedRecords(self.skipped)));
        summary
    }
}
