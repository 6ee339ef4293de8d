//! Writing to a reader that may stall, without becoming deaf to a request to stop.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use crate::sys::{self, Signals};

/// How long a reader may take nothing once we are asked to stop.
const PATIENCE: Duration = Duration::from_secs(2);

/// Writes some of `bytes`. The descriptor stays a blocking one, since other processes may share it.
pub fn write(pipe: &mut File, bytes: &[u8]) -> io::Result<usize> {
    let mut asked = None;
    while !sys::wait_until_writable(pipe.as_raw_fd(), PATIENCE / 20) {
        if Signals::was_asked_to_stop() && asked.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "its reader has stopped reading"));
        }
    }
    // A pipe that is writable has room for this much.
    pipe.write(&bytes[..bytes.len().min(libc::PIPE_BUF)])
}
