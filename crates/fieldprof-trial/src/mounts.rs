//! Shows a command a copy of the project at the project's own path, so that absolute paths lead there too.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountPropagationFlags, mount_bind, mount_change};
use rustix::process::{Signal, chdir, getegid, geteuid, set_parent_process_death_signal};

/// The command starts in `place`, where only it and its children see `copy`. Starting it fails where
/// the system allows no mount namespace.
pub(crate) fn show_at(command: &mut Command, copy: &Path, place: &Path) -> io::Result<()> {
    let [copy, place] = [copy, place].map(|path| CString::new(path.as_os_str().as_bytes()));
    let (copy, place) = (copy?, place?);
    let [users, groups] = [geteuid().as_raw(), getegid().as_raw()].map(|id| format!("{id} {id} 1"));
    let enter = move || {
        if unshare(libc::CLONE_NEWNS).is_err() {
            unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &users)?;
            write(c"/proc/self/gid_map", &groups)?;
        }
        mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        mount_bind(&*copy, &*place)?;
        Ok(chdir(&*place)?)
    };
    // SAFETY: `enter` only makes system calls: it neither allocates nor locks.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

/// The command ends when this thread does, however that happens.
pub(crate) fn end_with_us(command: &mut Command) {
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

fn unshare(flags: i32) -> io::Result<()> {
    // SAFETY: takes no pointer, and these flags leave the table of descriptors alone.
    if unsafe { libc::unshare(flags) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    rustix::io::write(rustix::fs::open(path, OFlags::WRONLY, Mode::empty())?, text.as_bytes())?;
    Ok(())
}
