//! Types, their members and their code, in the terminal.

mod app;
mod code;
mod draw;
mod help;
mod list;
mod members;
mod owners;
mod session;
mod style;
mod table;
mod types;
mod uses;

use anyhow::{Context, Result};
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use crate::Loaded;
use app::{App, Outcome};
use session::Session;

/// Runs until the user quits. It starts at the layout of `ty`, or else at the list of types.
pub fn browse(loaded: &Loaded, ty: Option<usize>) -> Result<()> {
    let mut app = App::new(loaded, ty);

    let mut session = Session::start().context("cannot take over the terminal; try `fieldprof report`")?;
    loop {
        session.terminal.draw(|frame| draw::screen(frame, &mut app))?;
        let Event::Key(key) = event::read()? else { continue };
        if key.kind == KeyEventKind::Release {
            continue;
        }
        match app.press(key) {
            Outcome::Continue => {}
            Outcome::Redraw => session.terminal.clear()?,
            Outcome::Suspend => session.suspend()?,
            Outcome::Quit => return Ok(()),
        }
    }
}
