//! Starts a command, but holds it just before `exec` until its events are open.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitStatus};
use std::thread::{self, JoinHandle};

/// A process that has not yet become the command. If this is dropped, it never does.
pub struct HeldChild {
    pub pid: u32,
    go: PipeWriter,
    /// `Command::spawn` returns only after `exec`, so it runs on a thread of its own.
    spawner: JoinHandle<io::Result<process::Child>>,
}

impl HeldChild {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let ((mut pid_reader, pid_writer), (go_reader, go)) = (io::pipe()?, io::pipe()?);
        let parents_end = go.as_raw_fd();
        let hold = move || {
            // SAFETY: the child's copy is not used again, and must go for the read to see the parent die.
            unsafe { libc::close(parents_end) };
            (&pid_writer).write_all(&process::id().to_ne_bytes())?;
            if (&go_reader).read_exact(&mut [0]).is_err() {
                // SAFETY: leaves at once, running nothing of the parent's.
                unsafe { libc::_exit(1) };
            }
            Ok(())
        };
        // SAFETY: `hold` only makes system calls: it neither allocates nor locks.
        unsafe { command.pre_exec(hold) };
        let spawner = thread::Builder::new().spawn(move || command.spawn())?;
        let mut pid = [0; 4];
        match pid_reader.read_exact(&mut pid) {
            Ok(()) => Ok(Self { pid: u32::from_ne_bytes(pid), go, spawner }),
            Err(error) => Err(join(spawner).err().unwrap_or(error)),
        }
    }

    /// Lets the command start; fails if `exec` does.
    pub fn release(mut self) -> io::Result<Child> {
        self.go.write_all(&[1])?;
        join(self.spawner).map(Child)
    }
}

fn join(spawner: JoinHandle<io::Result<process::Child>>) -> io::Result<process::Child> {
    spawner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub struct Child(process::Child);

impl Child {
    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().ok().flatten()
    }

    pub fn signal(&mut self, signal: i32) {
        if self.status().is_none() {
            // SAFETY: takes no pointer. The child has not been waited for, so the id is still its own.
            unsafe { libc::kill(self.pid() as libc::pid_t, signal) };
        }
    }
}

/// The most bytes that any child which has ended held, and the page faults of all that read no file.
pub fn memory_of_children() -> (u64, u64) {
    // SAFETY: all zeros are a valid `rusage`, and the call writes only to that.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    (usage.ru_maxrss as u64 * 1024, usage.ru_minflt as u64)
}
