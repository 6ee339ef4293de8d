//! Which threads to open events on.

use std::io;

use super::procfs;
use crate::error::{Error, Result};
use crate::events::PlannedGroup;
use crate::options::Options;

/// The threads to sample. `None` stands for everything on a CPU.
pub struct Target {
    sampled: Vec<Option<u32>>,
    /// Those whose mappings matter: with single threads, all others of their processes too.
    tracked: Vec<Option<u32>>,
    pub processes: Vec<u32>,
    /// Whether sampling starts when the command does.
    pub starts_on_exec: bool,
    /// Whether threads that we may not sample are passed over.
    pub is_best_effort: bool,
}

impl Target {
    pub fn new(options: &Options, whole_cpus: bool, command: Option<u32>) -> Result<Self> {
        let mut target = Self {
            sampled: vec![],
            tracked: vec![],
            processes: vec![],
            starts_on_exec: false,
            is_best_effort: false,
        };
        let process_of = |what, id: u32| {
            let missing =
                || Error::Unavailable(format!("there is no {what} {id}; `ps -eL` lists those that run"));
            procfs::process_of(id)
                .map_err(Error::system(format!("cannot inspect {what} {id}")))?
                .ok_or_else(missing)
        };
        let processes = || procfs::processes().map_err(Error::system("cannot list the processes"));
        if whole_cpus {
            (target.sampled, target.processes) = (vec![None], processes()?);
        } else if options.wants_cpus() {
            target.processes = processes()?.into_iter().filter(|&pid| pid != std::process::id()).collect();
            (target.sampled, target.is_best_effort) = (threads_of(&target.processes)?, true);
        } else if options.processes.is_empty() && options.threads.is_empty() {
            (target.sampled, target.starts_on_exec) = (command.map(Some).into_iter().collect(), true);
        } else {
            target.processes =
                options.processes.iter().map(|&pid| process_of("process", pid)).collect::<Result<_>>()?;
            target.sampled = threads_of(&target.processes)?;
            for &tid in &options.threads {
                target.processes.push(process_of("thread", tid)?);
                target.sampled.push(Some(tid));
            }
        }
        // Opening twice would count twice.
        target.processes.sort_unstable();
        target.processes.dedup();
        target.sampled.sort_unstable();
        target.sampled.dedup();
        target.tracked =
            if options.threads.is_empty() { target.sampled.clone() } else { threads_of(&target.processes)? };
        Ok(target)
    }

    pub fn threads_for(&self, group: &PlannedGroup) -> &[Option<u32>] {
        if group.is_tracker { &self.tracked } else { &self.sampled }
    }
}

/// Whether the processes and threads that were named have all ended. False if none was named.
pub fn named_tasks_have_ended(options: &Options) -> bool {
    !(options.processes.is_empty() && options.threads.is_empty())
        && options.processes.iter().all(|&pid| procfs::process_has_ended(pid))
        && options.threads.iter().all(|&tid| procfs::thread_has_ended(tid))
}

/// A process that is hidden from us has none.
fn threads_of(processes: &[u32]) -> Result<Vec<Option<u32>>> {
    let mut threads = Vec::new();
    for &pid in processes {
        match procfs::threads(pid) {
            Ok(found) => threads.extend(found.into_iter().map(Some)),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            Err(error) => return Err(Error::system(format!("cannot list the threads of {pid}"))(error)),
        }
    }
    Ok(threads)
}
