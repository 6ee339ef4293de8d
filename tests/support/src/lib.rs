//! Builds small programs and runs fieldprof on them, for tests.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// A file or folder under `testdata`.
pub fn testdata(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata").join(path)
}

/// Says that the running test was skipped. Goes past the harness's capture, so that it is seen.
pub fn skip(why: &str) {
    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "skipped {}: {why}", thread.name().unwrap_or("a test"));
}

/// Skips a test for want of a tool, or fails it where `FIELDPROF_REQUIRE_TOOLS` is set, as in CI.
pub fn lack(what: &str) {
    assert!(std::env::var_os("FIELDPROF_REQUIRE_TOOLS").is_none(), "{what}");
    skip(what);
}

/// The path of an installed program, under its own name or Debian's versioned one (`clang-19`).
/// When there is none, says that the test is skipped.
pub fn tool(name: &str) -> Option<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let names = std::iter::once(name.to_owned()).chain((14..30).rev().map(|major| format!("{name}-{major}")));
    let found = names
        .flat_map(|name| folders.iter().map(move |folder| folder.join(&name)))
        .find(|path| path.is_file());
    if found.is_none() {
        lack(&format!("{name} is not installed"));
    }
    found
}

/// A temporary folder that is the working directory and the home of everything run in it.
pub struct Sandbox(tempfile::TempDir);

impl Default for Sandbox {
    fn default() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }
}

impl Sandbox {
    /// The path of a file in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and the folders that lead to it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().expect("a parent")).expect("a writable folder");
        std::fs::write(&path, contents).expect("a writable file");
        path
    }

    /// Runs a build step in the folder, which must succeed, and returns what it printed.
    pub fn run(&self, program: impl AsRef<Path>, arguments: &[&str]) -> String {
        stdout(Command::new(program.as_ref()).args(arguments).current_dir(self.0.path()))
    }

    /// The fieldprof binary of this build, cut off from the user's caches and settings.
    pub fn fieldprof(&self, arguments: &[&str]) -> Command {
        let test = std::env::current_exe().expect("the test's own path");
        let profile_dir = test.ancestors().nth(2).expect("tests lie in target/PROFILE/deps");
        let mut command = Command::new(profile_dir.join("fieldprof"));
        command.args(arguments).current_dir(self.0.path()).env("HOME", self.0.path());
        for name in [
            "XDG_CACHE_HOME",
            "FIELDPROF_CACHE_DIR",
            "DEBUGINFOD_URLS",
            "DEBUGINFOD_CACHE_PATH",
            "NO_COLOR",
            "COLUMNS",
        ] {
            command.env_remove(name);
        }
        command
    }

    /// What a fieldprof command prints. It must succeed.
    pub fn text(&self, arguments: &[&str]) -> String {
        stdout(&mut self.fieldprof(arguments))
    }

    /// What a fieldprof command prints with `--format json`. It must succeed.
    pub fn json(&self, arguments: &[&str]) -> serde_json::Value {
        serde_json::from_str(&stdout(self.fieldprof(arguments).args(["--format", "json"])))
            .expect("valid JSON")
    }

    /// The message of a fieldprof command that must exit with `status`.
    pub fn error(&self, arguments: &[&str], status: i32) -> String {
        let output = output(&mut self.fieldprof(arguments));
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(status), "{arguments:?}: {message}");
        message
    }
}

fn output(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"))
}

/// What a command prints. It must succeed.
pub fn stdout(command: &mut Command) -> String {
    let output = output(command);
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Runs a `fieldprof record` that must succeed. `None`, and the test is skipped, if this machine cannot sample.
pub fn record_or_skip(record: &mut Command) -> Option<()> {
    let output = record.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() && message.contains("perf_event_") {
        skip(&format!("this machine cannot sample: {message}"));
        return None;
    }
    assert!(output.status.success(), "{message}");
    Some(())
}

/// Struct update syntax, `Type { field: value, ..base }`, for another crate's non-exhaustive struct.
#[macro_export]
macro_rules! updated {
    ($type:ident { $($field:ident $(: $value:expr)?,)* ..$base:expr }) => {{
        let mut updated: $type = $base;
        $(updated.$field = $crate::updated!(@value $field $($value)?);)*
        updated
    }};
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
