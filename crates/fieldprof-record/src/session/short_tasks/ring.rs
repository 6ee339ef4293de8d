//! The few fields of a ring's records that tell of tasks' lives.
//!
//! A timer's sample starts with id, address, thread, time, CPU and period. Any other record ends with
//! thread, time, CPU and id.

use fieldprof_perfdata::RawRecord;
use fieldprof_perfdata::abi::{kind, misc};

/// Positions in words, of which the record's header is the first.
const SAMPLE_ID: usize = 1;
const SAMPLE_THREAD: usize = 3;
const SAMPLE_PERIOD: usize = 6;
const LOST_ID: usize = 1;
const TASK_THREADS: usize = 2;

/// A thread on a CPU. It has a copy of each timer for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub thread: u32,
    pub cpu: u32,
}

/// Only a timer's samples have these fields.
#[derive(Clone, Copy)]
pub struct Sampled {
    pub seat: Seat,
    pub time: u64,
    pub period: u64,
}

pub enum Entry {
    Sample(Sampled),
    Switch { seat: Seat, time: u64, is_out: bool },
    Birth { parent: Seat },
    End(u32),
    Loss,
    Other,
}

/// The id of the record's event, and what the record says.
pub fn parse(record: &RawRecord) -> (u64, Entry) {
    let (words, halves) = (record.bytes.as_chunks().0, record.bytes.as_chunks().0);
    let word = |at: usize| words.get(at).map_or(0, |&bytes| u64::from_ne_bytes(bytes));
    let half = |at: usize| halves.get(at).map_or(0, |&bytes| u32::from_ne_bytes(bytes));
    let is_sample = record.kind == kind::SAMPLE;
    let start = if is_sample { SAMPLE_THREAD } else { words.len().saturating_sub(4) };
    let (seat, time) = (Seat { thread: half(2 * start + 1), cpu: half(2 * start + 4) }, word(start + 1));
    let entry = match record.kind {
        kind::SAMPLE => Entry::Sample(Sampled { seat, time, period: word(SAMPLE_PERIOD) }),
        kind::SWITCH => Entry::Switch { seat, time, is_out: record.misc & misc::SWITCH_OUT != 0 },
        kind::FORK => Entry::Birth { parent: seat },
        kind::EXIT => Entry::End(half(2 * TASK_THREADS)),
        kind::LOST => Entry::Loss,
        _ => Entry::Other,
    };
    (word(if is_sample { SAMPLE_ID } else { start + 3 }), entry)
}

/// Makes the `copy` of a sample, or of a loss, into one of the event with this id and period.
pub fn relabel(record: &RawRecord, copy: &mut [u8], id: u64, period: u64) {
    let words = copy.as_chunks_mut().0;
    let changes = match record.kind {
        kind::SAMPLE => [(SAMPLE_ID, id), (SAMPLE_PERIOD, period)],
        _ => [(LOST_ID, id), (words.len() - 1, id)],
    };
    changes.into_iter().for_each(|(at, value)| words[at] = value.to_ne_bytes());
}
