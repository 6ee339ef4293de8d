//! A line on standard error that says what a slow command is doing.

use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::{terminal, text};

const SILENCE: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_millis(100);

struct Line {
    message: String,
    is_drawn: bool,
}

/// There is one standard error, so there is one line.
static LINE: Mutex<Line> = Mutex::new(Line { message: String::new(), is_drawn: false });

fn line() -> MutexGuard<'static, Line> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Appears after half a second, on a terminal only, and is erased when dropped.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn start(message: impl Into<String>) -> Self {
        if !stderr().is_terminal() || terminal::is_dumb() {
            return Self(None);
        }
        say(message);
        let (stop, stopped) = mpsc::channel();
        let start = Instant::now();
        let thread = std::thread::Builder::new().spawn(move || {
            let mut wait = SILENCE;
            while stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                draw(start.elapsed());
                wait = REFRESH;
            }
        });
        Self(thread.ok().map(|thread| (stop, thread)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
            erase();
        }
    }
}

/// Changes what a running [`Progress`] says.
pub fn say(message: impl Into<String>) {
    line().message = message.into();
}

fn draw(elapsed: Duration) {
    let mut line = line();
    let width = terminal_size::terminal_size_of(stderr()).map_or(80, |(width, _)| usize::from(width.0));
    let shown = format!("{} ({:.1} s)", text::safe(&line.message), elapsed.as_secs_f64());
    let _ = write!(stderr(), "\r{}\x1b[K", text::shorten(&shown, width.saturating_sub(1)));
    line.is_drawn = true;
}

/// Makes room for another message.
pub(super) fn erase() {
    if std::mem::take(&mut line().is_drawn) {
        let _ = write!(stderr(), "\r\x1b[K");
    }
}
