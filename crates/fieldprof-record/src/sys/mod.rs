//! The boundary with the kernel: all of the crate's `unsafe`.

mod child;
mod counter;
mod heap_ring;
mod ring;
mod signals;

use std::ffi::CStr;
use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

pub use child::{Child, HeldChild, memory_of_children};
pub use counter::{Counter, Kernel};
pub use heap_ring::HeapRing;
pub use ring::Ring;
pub use signals::Signals;

fn checked<T: PartialOrd + Default>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn configuration(name: libc::c_int) -> usize {
    // SAFETY: takes no pointer.
    unsafe { libc::sysconf(name) }.max(1) as usize
}

pub fn page_size() -> usize {
    configuration(libc::_SC_PAGESIZE)
}

pub fn online_cpu_count() -> u32 {
    configuration(libc::_SC_NPROCESSORS_ONLN) as u32
}

pub struct SystemNames {
    pub host: String,
    pub release: String,
    pub architecture: String,
}

pub fn system_names() -> SystemNames {
    // SAFETY: the structure is plain bytes, and outlives the call that fills it.
    let names = unsafe {
        let mut names: libc::utsname = std::mem::zeroed();
        libc::uname(&mut names);
        names
    };
    let text = |field: &[libc::c_char]| {
        let bytes: Vec<u8> = field.iter().map(|&byte| byte as u8).collect();
        CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
    };
    SystemNames {
        host: text(&names.nodename),
        release: text(&names.release),
        architecture: text(&names.machine),
    }
}

/// Raises the limit on open files as far as is permitted, and returns it.
pub fn raise_open_file_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives both calls.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
    limit.rlim_cur as _
}

/// Sleeps until one of `descriptors` is readable, a signal arrives or the time is up. Returns the
/// positions of those that have hung up.
pub fn wait(descriptors: impl Iterator<Item = RawFd>, timeout: Duration) -> Vec<usize> {
    let mut set: Vec<_> =
        descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }).collect();
    poll(&mut set, timeout);
    (0..set.len()).filter(|&position| set[position].revents & !libc::POLLIN != 0).collect()
}

/// Sleeps until a write to `descriptor` would not block. False if a signal arrives or the time is up.
pub fn wait_until_writable(descriptor: RawFd, timeout: Duration) -> bool {
    let mut set = [libc::pollfd { fd: descriptor, events: libc::POLLOUT, revents: 0 }];
    poll(&mut set, timeout);
    set[0].revents != 0
}

fn poll(set: &mut [libc::pollfd], timeout: Duration) {
    let milliseconds = timeout.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX);
    // SAFETY: the pointer and length are those of `set`. A failure is an early wake-up.
    unsafe { libc::poll(set.as_mut_ptr(), set.len() as libc::nfds_t, milliseconds) };
}
