//! The kernel and the C library. System calls are made directly, since the library's own would
//! change `errno`, could cancel the thread, and may have been replaced by code that allocates.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::{self, NonNull};

use super::machine::{self, call};
use crate::protocol::WORD;

#[link(name = "c")]
unsafe extern "C" {
    fn dlsym(handle: isize, name: *const c_char) -> *mut c_void;
    safe fn dlerror() -> *mut c_char;
    safe fn __errno_location() -> *mut c_int;
    pub safe fn abort() -> !;
    static environ: *const *const c_char;
}

/// The definition that the program would have found without this library.
pub fn next_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    const NEXT: isize = -1;
    // SAFETY: `name` ends in a zero, and `errno` is this thread's own.
    unsafe {
        let errno = *__errno_location();
        let found = NonNull::new(dlsym(NEXT, name.as_ptr()));
        // The program must not find our failure.
        if found.is_none() {
            dlerror();
            dlerror();
        }
        *__errno_location() = errno;
        found
    }
}

pub fn has_environment() -> bool {
    // SAFETY: only the pointer is read.
    !unsafe { environ }.is_null()
}

/// A variable's value. Some programs, such as bash, have a `getenv` of their own that does not work yet.
pub fn variable(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: null, or a list of strings that a null ends. It is read before the program runs.
    let entry = |index: usize| unsafe {
        let entry = *NonNull::new(environ.cast_mut())?.add(index).as_ptr();
        (!entry.is_null()).then(|| CStr::from_ptr(entry).to_bytes())
    };
    (0..).map_while(entry).find_map(|entry| entry.strip_prefix(name.to_bytes())?.strip_prefix(b"="))
}

/// # Safety
/// The arguments must suit the system call.
unsafe fn checked<const N: usize>(number: usize, given: [usize; N]) -> Option<usize> {
    let arguments = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: left to the caller.
    usize::try_from(unsafe { call(number, arguments) }).ok()
}

pub struct Descriptor(usize);

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: takes no pointer.
        unsafe { checked(machine::CLOSE, [self.0]) };
    }
}

/// Zeroed memory, which a file backs if one is given.
pub fn map(length: usize, file: Option<&Descriptor>) -> Option<usize> {
    const READ_WRITE: usize = 3;
    const SHARED: usize = 1;
    const PRIVATE_ANONYMOUS_UNRESERVED: usize = 0x4022;
    let (flags, file) = file.map_or((PRIVATE_ANONYMOUS_UNRESERVED, usize::MAX), |file| (SHARED, file.0));
    // SAFETY: a new mapping at an address of the kernel's choice.
    unsafe { checked(machine::MMAP, [0, length, READ_WRITE, flags, file]) }
}

/// # Safety
/// Nothing may use the memory any more.
pub unsafe fn unmap(start: usize, length: usize) {
    // SAFETY: left to the caller.
    unsafe { checked(machine::MUNMAP, [start, length]) };
}

#[derive(Clone, Copy)]
pub enum Advice {
    NoHugePages = 15,
    AbsentInChildren = 10,
    ZeroInChildren = 18,
}

/// # Safety
/// The memory must be ours, and children must be able to do without it.
pub unsafe fn advise(start: usize, length: usize, advice: Advice) -> Option<()> {
    // SAFETY: left to the caller.
    unsafe { checked(machine::MADVISE, [start, length, advice as usize]) }.map(drop)
}

/// A file in memory whose size cannot change, so that neither side can make the other fault.
pub fn sealed_file(length: usize) -> Option<Descriptor> {
    const FILE_SIZE: usize = 1;
    const CLOSED_ON_EXEC_SEALABLE: usize = 3;
    const ADD_SEALS: usize = 1033;
    const SHRINKING_AND_GROWING: usize = 6;
    let mut limit = [0_usize; 2];
    // SAFETY: `limit` and the name outlive their calls, and the others take no pointer.
    unsafe {
        // To exceed it would bring a fatal signal.
        checked(machine::GETRLIMIT, [FILE_SIZE, &raw mut limit as usize]).filter(|_| limit[0] >= length)?;
        let name = c"fieldprof".as_ptr() as usize;
        let file = Descriptor(checked(machine::MEMFD_CREATE, [name, CLOSED_ON_EXEC_SEALABLE])?);
        checked(machine::FTRUNCATE, [file.0, length])?;
        checked(machine::FCNTL, [file.0, ADD_SEALS, SHRINKING_AND_GROWING]).map(|_| file)
    }
}

/// Connects to an abstract socket without waiting.
pub fn connect(name: &[u8; WORD]) -> Option<Descriptor> {
    const UNIX: u8 = 1;
    const PACKETS_NONBLOCKING_CLOSED_ON_EXEC: usize = 5 | 0o4000 | 0o2000000;
    let mut address = [0; 3 + WORD];
    address[0] = UNIX;
    address[3..].copy_from_slice(name);
    // SAFETY: `address` outlives the call, and has the length that is given.
    unsafe {
        let socket = Descriptor(checked(machine::SOCKET, [UNIX.into(), PACKETS_NONBLOCKING_CLOSED_ON_EXEC])?);
        checked(machine::CONNECT, [socket.0, address.as_ptr() as usize, address.len()]).map(|_| socket)
    }
}

pub fn send(socket: &Descriptor, bytes: &[u8], file: Option<&Descriptor>) -> Option<()> {
    const NO_SIGNAL: usize = 0x4000;
    const SOCKET_LEVEL_RIGHTS: usize = 1 << 32 | 1;
    // These are `iovec`, `cmsghdr` with one descriptor, and `msghdr`.
    let part = [bytes.as_ptr() as usize, bytes.len()];
    let control = [20, SOCKET_LEVEL_RIGHTS, file.map_or(0, |file| file.0)];
    let control_length = file.map_or(0, |_| size_of_val(&control));
    let message = [0, 0, part.as_ptr() as usize, 1, control.as_ptr() as usize, control_length, 0];
    // SAFETY: all that `message` points to outlives the call.
    unsafe { checked(machine::SENDMSG, [socket.0, message.as_ptr() as usize, NO_SIGNAL]) }.map(drop)
}

/// False if a signal has cut it short.
pub fn sleep(nanoseconds: usize) -> bool {
    // SAFETY: the time outlives the call.
    unsafe { checked(machine::NANOSLEEP, [ptr::from_ref(&[0, nanoseconds]) as usize]) }.is_some()
}
