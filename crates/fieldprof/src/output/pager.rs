//! Shows text that is taller than the terminal through the user's pager.

use std::io::Write;
use std::process::{Command, Stdio};

use super::{stream, terminal};

/// Prints text whose names are already [safe](super::text::safe).
pub fn page(text: &str) -> anyhow::Result<()> {
    let is_tall =
        terminal::page_height().is_some_and(|height| text.lines().nth(height.saturating_sub(1)).is_some());
    if is_tall && show_in_pager(text) {
        return Ok(());
    }
    stream(|out| out.write_all(text.as_bytes()))
}

/// False if there is no pager to run.
fn show_in_pager(text: &str) -> bool {
    const NOT_FOUND: i32 = 127;
    let pager = std::env::var("PAGER").unwrap_or_else(|_| "less 2>/dev/null".to_owned());
    if pager.trim().is_empty() {
        return false;
    }
    let mut command = Command::new("sh");
    command.args(["-c", &pager]).stdin(Stdio::piped());
    if std::env::var_os("LESS").is_none() {
        // Keep colours and the screen, and end on Ctrl-C as this process does.
        command.env("LESS", "FRXK");
    }
    let Ok(mut child) = command.spawn() else { return false };
    if let Some(mut input) = child.stdin.take() {
        // The reader may quit before the end.
        let _ = input.write_all(text.as_bytes());
    }
    child.wait().is_ok_and(|status| status.code() != Some(NOT_FOUND))
}
