//! Turns the signals that end a recording into something to wait for.

use std::io::{self, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use super::checked;

static WAKE: AtomicI32 = AtomicI32::new(-1);
static STOP_SIGNAL: AtomicI32 = AtomicI32::new(0);
static WAS_ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);
static FROM_TERMINAL: AtomicBool = AtomicBool::new(false);

type Handler = extern "C" fn(libc::c_int, &libc::siginfo_t, *mut libc::c_void);

extern "C" fn handle(signal: libc::c_int, info: &libc::siginfo_t, _: *mut libc::c_void) {
    // With a handler, the write that raised SIGXFSZ fails like any other.
    if signal != libc::SIGCHLD && signal != libc::SIGXFSZ {
        FROM_TERMINAL.store(info.si_code == libc::SI_KERNEL, Ordering::SeqCst);
        WAS_ASKED_TO_STOP.store(true, Ordering::SeqCst);
        STOP_SIGNAL.store(signal, Ordering::SeqCst);
    }
    // SAFETY: `write` is safe in a handler, and the interrupted code gets its `errno` back.
    unsafe {
        let errno = *libc::__errno_location();
        libc::write(WAKE.load(Ordering::SeqCst), [0_u8].as_ptr().cast(), 1);
        *libc::__errno_location() = errno;
    }
}

/// Handlers that last as long as this value. There is one set for the whole process.
pub struct Signals {
    woken: UnixStream,
    _wake: UnixStream,
    previous: Vec<(libc::c_int, libc::sigaction)>,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let (woken, wake) = UnixStream::pair()?;
        woken.set_nonblocking(true)?;
        wake.set_nonblocking(true)?;
        WAKE.store(wake.as_raw_fd(), Ordering::SeqCst);
        WAS_ASKED_TO_STOP.store(false, Ordering::SeqCst);
        STOP_SIGNAL.store(0, Ordering::SeqCst);
        let mut signals = Self { woken, _wake: wake, previous: Vec::new() };
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGCHLD, libc::SIGXFSZ] {
            // SAFETY: zero is a valid `sigaction`, both outlive the calls, and `handle` is signal-safe.
            unsafe {
                let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
                checked(libc::sigaction(signal, ptr::null(), &mut previous))?;
                if signal == libc::SIGHUP && previous.sa_sigaction == libc::SIG_IGN {
                    continue; // Under nohup.
                }
                action.sa_sigaction = handle as Handler as libc::sighandler_t;
                action.sa_flags = libc::SA_RESTART | libc::SA_SIGINFO;
                checked(libc::sigaction(signal, &action, ptr::null_mut()))?;
                signals.previous.push((signal, previous));
            }
        }
        Ok(signals)
    }

    /// Readable once a signal has arrived, or a child has ended.
    pub fn descriptor(&self) -> RawFd {
        self.woken.as_raw_fd()
    }

    /// Whether the last request to stop came from the terminal, which tells the command as well.
    pub fn came_from_terminal(&self) -> bool {
        FROM_TERMINAL.load(Ordering::SeqCst)
    }

    /// Whether any request to stop has arrived, even one that has been taken.
    pub fn was_asked_to_stop() -> bool {
        WAS_ASKED_TO_STOP.load(Ordering::SeqCst)
    }

    /// The request to stop that arrived since the last call, if any.
    pub fn take(&self) -> Option<i32> {
        while (&self.woken).read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
        Some(STOP_SIGNAL.swap(0, Ordering::SeqCst)).filter(|&signal| signal != 0)
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        for (signal, previous) in &self.previous {
            // SAFETY: restores what `sigaction` itself returned.
            unsafe { libc::sigaction(*signal, previous, ptr::null_mut()) };
        }
        WAKE.store(-1, Ordering::SeqCst);
    }
}
