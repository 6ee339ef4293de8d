//! Runs one command to its end.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const TICK: Duration = Duration::from_millis(100);

pub(crate) struct Runner {
    is_interrupted: Arc<AtomicBool>,
}

impl Runner {
    /// From now on a signal ends the next wait, so that the copies are removed.
    pub fn new() -> Result<Self> {
        let is_interrupted = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, is_interrupted.clone())?;
        }
        Ok(Self { is_interrupted })
    }

    /// `None` if it had to be stopped after `limit`.
    pub fn run(&self, mut command: Command, limit: Duration) -> Result<Option<ExitStatus>> {
        crate::mounts::end_with_us(command.process_group(0));
        let start = Instant::now();
        let mut child =
            command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let (group, (sender, ended)) = (Pid::from_child(&child), mpsc::channel());
        std::thread::Builder::new().spawn(move || sender.send(child.wait()))?;
        loop {
            let is_interrupted = self.is_interrupted.load(Ordering::Relaxed);
            if is_interrupted || start.elapsed() > limit {
                // It may have ended just now.
                let _ = kill_process_group(group, Signal::KILL);
                ended.recv()??;
                ensure!(!is_interrupted, "interrupted; your files are as they were");
                return Ok(None);
            }
            if let Ok(outcome) = ended.recv_timeout(TICK) {
                return Ok(Some(outcome?));
            }
        }
    }
}
