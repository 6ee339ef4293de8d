//! Which thread an operation belongs to. Only a privileged recording has that in its trace.

use std::collections::VecDeque;

use hashbrown::HashMap;

use crate::record::Record;

/// Of each CPU.
const MOST_SWITCHES: usize = 1 << 20;
const MOST_CPUS: u32 = 1 << 16;

/// A process and one of its threads.
pub(crate) type Thread = (i32, i32);

#[derive(Clone, Copy)]
struct Switch {
    time: u64,
    thread: Thread,
    is_out: bool,
}

#[derive(Default)]
pub(crate) struct Threads {
    process_of: HashMap<i32, i32>,
    /// By CPU, in time order. They are kept apart from the other records, since a trace may come long after them.
    switches: HashMap<u32, VecDeque<Switch>>,
    last_started: Option<Thread>,
}

impl Threads {
    pub fn follow(&mut self, record: &Record) {
        let (pid, tid) = match record {
            Record::Comm(comm) => (comm.pid, comm.tid),
            Record::Fork(task) => (task.pid, task.tid),
            Record::Mmap(mmap) if mmap.pid >= 0 => (mmap.pid, mmap.tid),
            _ => return,
        };
        self.process_of.insert(tid, pid);
        self.last_started = Some((pid, tid));
    }

    pub fn switch(&mut self, cpu: u32, time: u64, thread: Thread, is_out: bool) {
        let switches = self.switches.entry(cpu % MOST_CPUS).or_default();
        if switches.len() == MOST_SWITCHES {
            switches.pop_front();
        }
        switches.push_back(Switch { time, thread, is_out });
    }

    /// `named` is the thread that the operation names, and `traced` the one that its stream was opened for.
    pub fn running(&mut self, named: Option<i32>, moment: Option<(u32, u64)>, traced: i32) -> Thread {
        let switched = moment.and_then(|(cpu, time)| self.switched_in(cpu, time));
        let known = |tid: i32| Some((*self.process_of.get(&tid)?, tid));
        // In a namespace, the trace has other numbers for threads than the records have.
        let guessed =
            || named.or(Some(traced).filter(|&tid| tid >= 0)).map(|tid| known(tid).unwrap_or((tid, tid)));
        named.and_then(known).or(switched).or_else(guessed).or(self.last_started).unwrap_or((-1, -1))
    }

    fn switched_in(&mut self, cpu: u32, time: u64) -> Option<Thread> {
        let switches = self.switches.get_mut(&cpu)?;
        let past = switches.partition_point(|switch| switch.time <= time);
        let last = past.checked_sub(1).map(|last| switches[last]);
        // With no thread known to run, the next switch names the one that has begun to.
        let found = last.filter(|last| !last.is_out).or(switches.get(past).copied()).or(last)?;
        // A few are kept, so that one damaged timestamp costs little.
        if past > MOST_SWITCHES / 16 {
            switches.drain(..past / 2);
        }
        Some(found.thread)
    }
}
