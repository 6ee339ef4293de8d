//! The terminal browser, in tmux.

use std::process::Command;
use std::time::{Duration, Instant};

use fieldprof_test_support::{Sandbox, stdout, tool};

use crate::fixture;

/// A terminal of 80 by 24, on a tmux server of its own.
struct Terminal(Sandbox);

impl Terminal {
    /// Runs `tui`, then says how it ended and whether the terminal's modes are as before.
    fn start(sandbox: Sandbox, arguments: &str) -> Option<Self> {
        tool("tmux")?;
        let script = format!(
            r#"before=$(stty -g); echo shell
            sh -c 'echo $$ > pid; exec "$0" tui {arguments}' "$1"
            echo "status $? $([ "$before" = "$(stty -g)" ] && echo restored)"; exec cat"#
        );
        sandbox.write("session.sh", script);
        let fieldprof = sandbox.fieldprof(&[]).get_program().to_str().unwrap().to_owned();
        let terminal = Self(sandbox);
        terminal.tmux(&["new-session", "-d", "-x", "80", "-y", "24", "sh", "session.sh", &fieldprof]);
        terminal.wait_for(&["? help"]);
        Some(terminal)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command.current_dir(self.0.path("")).env("HOME", self.0.path("")).env("LC_ALL", "C.UTF-8");
        command
            .env_remove("DEBUGINFOD_URLS")
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.path("socket"));
        command
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        stdout(self.command().args(arguments))
    }

    /// Waits until the screen has every part, or lacks those that start with `!`. Spaces count as one.
    fn wait_for(&self, parts: &[&str]) {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let screen = self.tmux(&["capture-pane", "-p"]);
            let words = screen.split_whitespace().collect::<Vec<_>>().join(" ");
            if parts
                .iter()
                .all(|part| part.strip_prefix('!').map_or(words.contains(part), |part| !words.contains(part)))
            {
                return;
            }
            assert!(Instant::now() < deadline, "expected {parts:?} of\n{screen}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn press(&self, keys: &str, parts: &[&str]) {
        self.tmux(&["send-keys"].into_iter().chain(keys.split(' ')).collect::<Vec<_>>());
        self.wait_for(parts);
    }

    fn expect_restored(&self, status: u8) {
        self.wait_for(&["shell", &format!("status {status} restored"), "!? help"]);
        assert_eq!(self.tmux(&["display-message", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.command().arg("kill-server").output();
    }
}

#[test]
fn enter_leads_from_types_to_code_and_escape_leads_back() {
    let Some(terminal) = Terminal::start(fixture::server(), "") else { return };
    terminal.wait_for(&["mem-loads · 100 samples", "90.0%", "176 struct conn", "struct stats"]);
    terminal.press("Enter", &["Types › struct conn", "cache line 1 · 22.2%", "(hole)", "▾ idle", "deadline"]);
    terminal.press("Tab Tab Space", &["▸ idle", "!deadline"]);
    terminal.press("Right Down Enter", &["› idle.deadline", "1 instruction with 20 samples", "server.c:"]);
    terminal.press("Enter", &["› expire", "if (c->idle.deadline > now)", "conn.idle.deadline", "ret"]);
    terminal.press("Escape", &["1 instruction", "!› expire"]);
    terminal.press("Escape", &["176 bytes", "!› idle.deadline"]);
    terminal.press("s", &["by heat", "!(hole) 8"]);
    terminal.press("e", &["mem-stores · 35 samples", "100%"]);
    terminal.press("BSpace / s t a t", &["struct stats", "!struct conn"]);
    terminal.press("Enter ?", &["Keys", "Quit"]);
    terminal.press("x", &["!Keys"]);
    terminal.tmux(&["resize-window", "-x", "12", "-y", "3"]);
    terminal.press("Enter Enter Enter ? x", &["!mem-stores · 35 samples"]);
    terminal.tmux(&["resize-window", "-x", "120", "-y", "40"]);
    terminal.wait_for(&["Types › struct stats › served › account"]);
    terminal.press("q", &[]);
    terminal.expect_restored(0);
}

#[test]
fn a_saved_profile_shows_its_sampled_code_and_a_signal_restores_the_terminal() {
    let sandbox = fixture::server();
    sandbox.text(&["export"]);
    std::fs::remove_file(sandbox.path("server")).unwrap();
    let Some(terminal) = Terminal::start(sandbox, "conn -i profile.fieldprof") else { return };
    terminal.press("Enter Enter", &["Only the sampled instructions of poll_all", "conn.next", "conn.fd"]);
    terminal.0.run("sh", &["-c", "kill -TERM $(cat pid)"]);
    terminal.expect_restored(143);
}

#[test]
fn without_a_terminal_it_says_what_to_use() {
    assert!(Sandbox::default().error(&["tui"], 2).contains("fieldprof report"));
}
