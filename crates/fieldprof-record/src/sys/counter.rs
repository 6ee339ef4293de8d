//! One open perf event.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use fieldprof_perfdata::Attr;

use super::checked;
use crate::events::{Probe, Refusal};

const CLOSE_ON_EXEC: libc::c_ulong = 8;
const ENABLE: libc::Ioctl = libc::_IO(b'$' as u32, 0);
const DISABLE: libc::Ioctl = libc::_IO(b'$' as u32, 1);
const SET_PERIOD: libc::Ioctl = libc::_IOW::<u64>(b'$' as u32, 4);
const SET_OUTPUT: libc::Ioctl = libc::_IO(b'$' as u32, 5);
const GET_ID: libc::Ioctl = libc::_IOR::<*mut u64>(b'$' as u32, 7);

/// An event on one CPU, for one thread or for all.
pub struct Counter(File);

impl Counter {
    /// Without a `thread`, counts everything on the CPU. Thread 0 is the caller.
    pub fn open(attr: &Attr, thread: Option<u32>, cpu: u32, leader: Option<&Self>) -> io::Result<Self> {
        let mut bytes = attr.to_native_bytes();
        let (thread, leader) = (thread.map_or(-1, |tid| tid as i32), leader.map_or(-1, Self::descriptor));
        // SAFETY: `bytes` is as long as its size field says, and the kernel may write that field.
        // On success the descriptor is new, so we own it.
        unsafe {
            let result = libc::syscall(
                libc::SYS_perf_event_open,
                bytes.as_mut_ptr(),
                thread,
                cpu,
                leader,
                CLOSE_ON_EXEC,
            );
            Ok(Self(File::from_raw_fd(checked(result)? as RawFd)))
        }
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    fn control(&self, request: libc::Ioctl, value: libc::c_int) -> io::Result<()> {
        // SAFETY: these requests take a number, not a pointer.
        checked(unsafe { libc::ioctl(self.descriptor(), request, value as libc::c_ulong) }).map(drop)
    }

    /// Starts or stops the event, the group that it leads, and the copies that children inherited.
    pub fn set_enabled(&self, enabled: bool) -> io::Result<()> {
        self.control(if enabled { ENABLE } else { DISABLE }, 0)
    }

    /// Changes the period of the event, and of the copies that children inherit from now on.
    pub fn set_period(&self, period: u64) -> io::Result<()> {
        // SAFETY: the request reads one `u64`.
        checked(unsafe { libc::ioctl(self.descriptor(), SET_PERIOD, &raw const period) }).map(drop)
    }

    /// Sends the event's records to the ring buffer of `owner`.
    pub fn share_ring(&self, owner: &Self) -> io::Result<()> {
        self.control(SET_OUTPUT, owner.descriptor())
    }

    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0_u64;
        // SAFETY: the request writes one `u64`.
        checked(unsafe { libc::ioctl(self.descriptor(), GET_ID, &raw mut id) })?;
        Ok(id)
    }

    /// The event's totals in the layout of its `read_format`, which must fit `capacity` words.
    pub fn read(&self, capacity: usize) -> io::Result<Vec<u64>> {
        let mut bytes = vec![0; 8 * capacity];
        let length = (&self.0).read(&mut bytes)?;
        Ok(bytes[..length].as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect())
    }
}

pub struct Kernel;

impl Probe for Kernel {
    fn try_open(&self, group: &[Attr], cpu: u32, whole_cpu: bool) -> Result<(), Refusal> {
        let mut counters = Vec::new();
        for attr in group {
            counters.push(Counter::open(attr, (!whole_cpu).then_some(0), cpu, counters.first())?);
        }
        Ok(())
    }
}
