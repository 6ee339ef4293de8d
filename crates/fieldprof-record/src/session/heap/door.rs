//! The socket at which followed processes hand in their rings.

use std::ffi::{OsStr, OsString};
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use fieldprof_preload::protocol::{VARIABLE, WORD, greeting};
use rustix::io::Errno;
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketFlags};

use crate::sys::HeapRing;

/// Anyone may connect, and say nothing.
const MOST_WAITING: usize = 256;

pub struct Greeting {
    pub pid: i32,
    pub ticks: u64,
    pub flags: u8,
    pub ring: Option<HeapRing>,
}

pub struct Door {
    listener: OwnedFd,
    /// The socket's name, which all users can see, and then a secret.
    setting: String,
    waiting: Vec<OwnedFd>,
}

impl Door {
    pub fn open() -> io::Result<Self> {
        let mut random = [0; WORD];
        rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())?;
        let setting: String = random.iter().map(|byte| format!("{byte:02x}")).collect();
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let listener = net::socket_with(net::AddressFamily::UNIX, net::SocketType::SEQPACKET, flags, None)?;
        net::bind(&listener, &net::SocketAddrUnix::new_abstract_name(&setting.as_bytes()[..WORD])?)?;
        net::listen(&listener, 4096)?;
        Ok(Self { listener, setting, waiting: Vec::new() })
    }

    /// What makes a command load the library and find this door. It comes before any other preloaded allocator.
    pub fn environment(&self, library: &Path) -> Vec<(OsString, OsString)> {
        let mut preload = OsString::from(library);
        preload.extend(std::env::var_os("LD_PRELOAD").into_iter().flat_map(|others| [":".into(), others]));
        vec![
            ("LD_PRELOAD".into(), preload),
            (OsStr::from_bytes(VARIABLE.to_bytes()).into(), (&self.setting).into()),
        ]
    }

    /// Those that have arrived, oldest first.
    pub fn greetings(&mut self) -> Vec<Greeting> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let mut greetings = Vec::new();
        let earlier = std::mem::take(&mut self.waiting);
        let new = std::iter::from_fn(|| net::accept_with(&self.listener, flags).ok()).take(4096);
        for connection in earlier.into_iter().chain(new) {
            match receive(&connection, &self.setting.as_bytes()[WORD..]) {
                Err(Errno::AGAIN) if self.waiting.len() < MOST_WAITING => self.waiting.push(connection),
                received => greetings.extend(received.ok().flatten()),
            }
        }
        greetings
    }
}

fn receive(connection: &OwnedFd, secret: &[u8]) -> Result<Option<Greeting>, Errno> {
    let (mut bytes, mut space) =
        ([0; greeting::LENGTH], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(connection, &mut [IoSliceMut::new(&mut bytes)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    if bytes[..WORD] != *secret {
        return Ok(None);
    }
    let ring = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => HeapRing::map(&files.next()?),
        _ => None,
    });
    let pid = net::sockopt::socket_peercred(connection)?.pid.as_raw_nonzero().get();
    let ticks = u64::from_ne_bytes(std::array::from_fn(|index| bytes[WORD + index]));
    Ok(Some(Greeting { pid, ticks, flags: bytes[WORD + 8], ring }))
}
