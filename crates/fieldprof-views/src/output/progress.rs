//! A line on standard error that says what a slow command is doing.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{terminal, text};

const SILENCE: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_millis(100);

/// There is one standard error, so only the latest line is on show.
static LATEST: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Appears after half a second, on a terminal only, and is erased when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(message: impl AsRef<str>) -> Self {
        let style = ProgressStyle::with_template("{elapsed:>3} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::hidden().with_style(style);
        if !ProgressDrawTarget::stderr().is_hidden() && !terminal::is_dumb() {
            let later = bar.clone();
            *LATEST.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.clone());
            say(message);
            // Without a thread there is no progress, which is no reason to fail.
            let _ = std::thread::Builder::new().spawn(move || {
                std::thread::sleep(SILENCE);
                later.set_draw_target(ProgressDrawTarget::stderr());
                later.enable_steady_tick(REFRESH);
            });
        }
        Self(bar)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

fn running() -> Option<ProgressBar> {
    LATEST.lock().unwrap_or_else(PoisonError::into_inner).clone().filter(|bar| !bar.is_finished())
}

pub fn say(message: impl AsRef<str>) {
    running().inspect(|bar| bar.set_message(text::safe(message.as_ref()).into_owned()));
}

/// Makes room for another message while `write` runs.
pub(super) fn suspend<T>(write: impl FnOnce() -> T) -> T {
    running().unwrap_or_else(ProgressBar::hidden).suspend(write)
}
