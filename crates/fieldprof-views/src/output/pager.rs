//! Shows text that is taller than the terminal through the user's pager.

use std::io::{self, BufWriter, Write};
use std::process::{Child, Command, Stdio};

use super::stdout::stream;
use super::terminal;

/// Prints text whose names are already [safe](super::text::safe).
pub fn page(text: &str) -> anyhow::Result<()> {
    let is_tall =
        terminal::page_height().is_some_and(|height| text.lines().nth(height.saturating_sub(1)).is_some());
    match is_tall {
        true => page_stream(|out| out.write_all(text.as_bytes())),
        false => stream(|out| out.write_all(text.as_bytes())),
    }
}

/// Like [`page`], for text that is too long to hold.
pub fn page_stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let Some(mut pager) = terminal::page_height().and_then(|_| start()) else {
        return stream(|out| write(out));
    };
    let mut input = BufWriter::new(pager.stdin.take().expect("the pager's input is a pipe"));
    let written = write(&mut input).and_then(|()| input.flush());
    drop(input);
    pager.wait()?;
    Ok(written?)
}

fn start() -> Option<Child> {
    let pager = std::env::var("PAGER").unwrap_or_else(|_| "less 2>/dev/null".to_owned());
    if pager.trim().is_empty() {
        return None;
    }
    // 127 is the shell's status for a program that is not installed.
    let script = format!("{pager}\n[ $? -ne 127 ] || cat");
    let mut command = Command::new("sh");
    command.args(["-c", &script]).stdin(Stdio::piped());
    if std::env::var_os("LESS").is_none() {
        // Keep colours and the screen, and end on Ctrl-C as this process does.
        command.env("LESS", "FRXK");
    }
    command.spawn().ok()
}
