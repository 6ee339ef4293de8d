//! File mappings that end the process with a message, not a bare SIGBUS, if the file shrinks.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use memmap2::{Mmap, UncheckedAdvice};

/// Every live mapping, with the message for a fault in it.
static GUARDED: Mutex<Vec<(Range<usize>, String)>> = Mutex::new(Vec::new());
static PREVIOUS_ACTION: OnceLock<libc::sigaction> = OnceLock::new();
static CLEAN_UP: OnceLock<fn()> = OnceLock::new();

/// Has `clean_up` called before a truncated file ends the process. It runs on the thread that was
/// reading the file, so it must take no lock that a reader holds.
pub fn on_truncation(clean_up: fn()) {
    CLEAN_UP.get_or_init(|| clean_up);
}

pub(crate) struct GuardedMap(Mmap);

impl GuardedMap {
    pub fn new(file: &File, path: &Path) -> io::Result<Self> {
        PREVIOUS_ACTION.get_or_init(install_handler);
        // SAFETY: another process may change the file. Its bytes are only ever parsed as untrusted
        // input with bounds checks, and reading past a new end is caught by `on_bus_error`.
        let map = unsafe { Mmap::map(file) }?;
        let start = map.as_ptr().addr();
        let message = format!(
            "fieldprof: {path:?} was truncated while it was being read; run again once nothing writes to it\n"
        );
        GUARDED.lock().unwrap_or_else(PoisonError::into_inner).push((start..start + map.len(), message));
        Ok(Self(map))
    }

    /// Drops the resident pages of `part`, if it lies in this mapping.
    pub fn release(&self, part: &[u8]) {
        if !part.is_empty() && self.0.as_ptr_range().contains(&part.as_ptr()) {
            let offset = part.as_ptr().addr() - self.0.as_ptr().addr();
            // SAFETY: the mapping is shared and read-only, so the pages are read again unchanged.
            // The advice is only a hint, and may fail.
            let _ = unsafe { self.0.unchecked_advise_range(UncheckedAdvice::DontNeed, offset, part.len()) };
        }
    }
}

impl Drop for GuardedMap {
    fn drop(&mut self) {
        let mut guarded = GUARDED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = guarded.iter().rposition(|(range, _)| range.start == self.0.as_ptr().addr()) {
            guarded.swap_remove(index);
        }
    }
}

impl Deref for GuardedMap {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

fn install_handler() -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature of SA_SIGINFO.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        let mut previous = std::mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, &mut previous);
        previous
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`.
    let address = unsafe { (*info).si_addr() }.addr();
    // Whoever holds the lock touches no mapping. Returning repeats the fault, which is the retry.
    let Ok(guarded) = GUARDED.try_lock() else { return };
    if let Some((_, message)) = guarded.iter().find(|(range, _)| range.contains(&address)) {
        CLEAN_UP.get().inspect(|clean_up| clean_up());
        // SAFETY: these calls are async-signal-safe, and the buffer is valid for its length.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(1);
        }
    } else if let Some(previous) = PREVIOUS_ACTION.get() {
        // SAFETY: `previous` came from `sigaction`. The repeated fault goes to its owner.
        unsafe { libc::sigaction(signal, previous, std::ptr::null_mut()) };
    }
}
