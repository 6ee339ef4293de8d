//! Takes over the terminal, and gives it back however the program ends.

use std::io;

use ratatui::DefaultTerminal;
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;
use signal_hook::low_level;

pub struct Session {
    pub terminal: DefaultTerminal,
}

impl Session {
    pub fn start() -> io::Result<Self> {
        // A thread of its own acts even while the main one is busy, or reads a terminal that is gone.
        let mut signals = Signals::new([SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
        std::thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                let _no_more_drawing = io::stdout().lock();
                restore();
                let _ = low_level::emulate_default_handler(signal);
            }
        })?;
        fieldprof_image::on_truncation(restore);
        // This also restores the terminal before a panic's message.
        let terminal = ratatui::try_init().inspect_err(|_| restore())?;
        Ok(Self { terminal })
    }

    /// Does what Ctrl-Z does outside raw mode, and returns when the job is resumed.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        low_level::raise(SIGTSTP)?;
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen)?;
        self.terminal.clear()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    // Nothing more can be done for a terminal that refuses.
    let _ = terminal::disable_raw_mode();
    let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
}
