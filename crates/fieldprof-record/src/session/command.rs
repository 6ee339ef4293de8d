//! Starting the recorded command, and ending one that outlives its recording.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use super::outcome::{Notice, Stop};
use crate::error::Error;
use crate::options::Options;
use crate::sys::{self, Child, HeldChild, Signals};

/// How long a command gets to act on a signal that may have gone to its whole process group.
const GRACE: Duration = Duration::from_millis(200);
/// How long it gets after a signal that it is known to have had.
const PATIENCE: Duration = Duration::from_secs(2);

/// Forks the command, if there is one.
pub fn hold(options: &Options, environment: &[(OsString, OsString)]) -> io::Result<Option<HeldChild>> {
    let Some((program, arguments)) = options.command.split_first() else { return Ok(None) };
    let mut command = Command::new(program);
    command.args(arguments).envs(environment.iter().cloned());
    if options.output == Path::new("-") {
        command.stdout(io::stderr());
    }
    HeldChild::start(command).map(Some)
}

/// Why the command did not start, and what to check.
pub fn explain(options: &Options, error: io::Error) -> Error {
    let remedy = match error.kind() {
        io::ErrorKind::NotFound => "; check its name, and write ./NAME for a program in this folder",
        io::ErrorKind::PermissionDenied => "; check that it is a program, and executable (chmod +x)",
        _ => "",
    };
    let program = options.command.first().cloned().unwrap_or_default();
    Error::Unavailable(format!("cannot start {}: {error}{remedy}", program.display()))
}

/// Asks the command to end, and waits a little. It is never killed outright.
pub fn end(
    mut child: Child,
    stop: &Stop,
    signals: &Signals,
    tell: &mut impl FnMut(Notice),
) -> Option<ExitStatus> {
    let first_steps: &[_] = match *stop {
        // Many programs take a second Ctrl-C as an order to skip their clean-up.
        Stop::Signal(_) if signals.came_from_terminal() => &[(None, PATIENCE)],
        Stop::Signal(libc::SIGTERM) => &[(None, GRACE)],
        Stop::Signal(signal) => &[(None, GRACE), (Some(signal), PATIENCE)],
        _ => &[(None, Duration::ZERO)],
    };
    for &(signal, patience) in first_steps.iter().chain(&[(Some(libc::SIGTERM), PATIENCE)]) {
        signal.into_iter().for_each(|signal| child.signal(signal));
        if let Some(status) = wait(&mut child, signals, patience) {
            let was_our_doing =
                signal.is_some() && status.signal() == signal && !matches!(stop, Stop::Signal(_));
            return (!was_our_doing).then_some(status);
        }
    }
    let pid = child.pid();
    tell(Notice::Warning(format!(
        "the command (process {pid}) has not ended after SIGTERM, and is left running"
    )));
    None
}

/// Another request to stop cuts the wait short.
fn wait(child: &mut Child, signals: &Signals, patience: Duration) -> Option<ExitStatus> {
    let deadline = Instant::now() + patience;
    loop {
        let (is_hurried, status) = (signals.take().is_some(), child.status());
        let left = deadline.saturating_duration_since(Instant::now());
        if is_hurried || status.is_some() || left.is_zero() {
            return status;
        }
        sys::wait([signals.descriptor()].into_iter(), left);
    }
}
