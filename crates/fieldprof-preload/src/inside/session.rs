//! One process's link to the recorder.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use super::gates::{Gate, Gates};
use super::machine::{Caller, plain, ticks};
use super::system::{self, Advice};
use super::{marks, stack};
use crate::protocol::{DEEPEST, Event, Ring, SLOTS, VARIABLE, WORD, greeting};

const UNSTARTED: usize = 0;
const STARTING: usize = 1;
const ENDED: usize = 2;
const NAP_NANOSECONDS: usize = 200_000;
/// A recorder that reads nothing for so many naps, about a second, is taken for dead.
const MOST_NAPS: u32 = 4000;

/// The kernel zeroes this in a child, however it was forked, so the child starts a link of its own.
#[repr(C, align(65536))]
struct State {
    /// The ring's address, or one of the stages above.
    ring: AtomicUsize,
    /// The hashes of stacks that the recorder has been told.
    told: [AtomicU64; 1 << 13],
    gates: Gates,
}

static STATE: State =
    State { ring: AtomicUsize::new(UNSTARTED), told: [const { AtomicU64::new(0) }; _], gates: Gates::new() };
/// The socket's name and the secret. A program may clear its environment before it forks.
static SETTING: [AtomicU8; 2 * WORD] = [const { AtomicU8::new(0) }; _];
/// The flags of `greeting` that hold for the whole program.
static FLAGS: AtomicU8 = AtomicU8::new(0);

#[inline(always)]
pub fn gate(caller: Caller) -> &'static Gate {
    STATE.gates.of(caller)
}

#[inline]
pub fn ring() -> Option<&'static Ring> {
    let ring = match STATE.ring.load(Acquire) {
        UNSTARTED => start(),
        ring => ring,
    };
    // SAFETY: a mapping of that size, which stays for the life of the process.
    let ring = (ring > ENDED).then(|| unsafe { &*(ring as *const Ring) })?;
    (ring.orders.0.has_ended.load(Relaxed) == 0).then_some(ring)
}

#[cold]
fn start() -> usize {
    // The loader's own first allocations come before the environment can be read.
    let is_new_program = SETTING[0].load(Relaxed) == 0;
    let setting = is_new_program.then(|| system::variable(VARIABLE)).flatten();
    if is_new_program && setting.is_none() && !system::has_environment() {
        return UNSTARTED;
    } else if let Err(stage) = STATE.ring.compare_exchange(UNSTARTED, STARTING, AcqRel, Acquire) {
        return stage;
    }
    let ring = setting.map_or(Some(()), prepare).and_then(|()| link()).unwrap_or(ENDED);
    STATE.ring.store(ring, Release);
    ring
}

/// What is done once for each program. It uses the loader, which a forked child could find locked.
fn prepare(setting: &[u8]) -> Option<()> {
    // SAFETY: `STATE` has whole pages to itself, and zeros are its first value.
    unsafe { system::advise(&raw const STATE as usize, size_of::<State>(), Advice::ZeroInChildren) }?;
    let is_recent = stack::prepare();
    let [allocator, library] = [c"malloc", c"gnu_get_libc_version"]
        .map(|it| system::next_symbol(it).map_or(0, |it| it.as_ptr() as usize));
    let uses_glibc = if stack::are_in_one_binary(allocator, library) { greeting::USES_GLIBC } else { 0 };
    FLAGS.store(if is_recent { uses_glibc } else { greeting::HAS_OLD_LIBRARY }, Relaxed);
    SETTING.iter().zip(setting).for_each(|(kept, &byte)| kept.store(byte, Relaxed));
    Some(())
}

fn link() -> Option<usize> {
    let name = core::array::from_fn(|index| SETTING[index].load(Relaxed));
    let socket = (name[0] != 0).then(|| system::connect(&name)).flatten()?;
    let flags = FLAGS.load(Relaxed);
    let mut bytes = [flags; greeting::LENGTH];
    bytes.iter_mut().zip(&SETTING[WORD..]).for_each(|(byte, secret)| *byte = secret.load(Relaxed));
    bytes[WORD..][..8].copy_from_slice(&ticks().to_ne_bytes());
    let file =
        (flags & greeting::HAS_OLD_LIBRARY == 0).then(|| system::sealed_file(size_of::<Ring>())).flatten();
    let ring = file.as_ref().and_then(|file| system::map(size_of::<Ring>(), Some(file)));
    // SAFETY: a child forgets the ring along with `STATE`.
    ring.and_then(|ring| unsafe { system::advise(ring, size_of::<Ring>(), Advice::AbsentInChildren) });
    system::send(&socket, &bytes, ring.and(file.as_ref())).and(ring)
}

/// The first of some positions in the ring, once they are free.
#[inline]
fn reserve(ring: &Ring, count: u64) -> Option<u64> {
    let first = ring.written.0.head.fetch_add(count, Relaxed);
    let (mut tail, mut naps) = (ring.tail.0.load(Acquire), 0);
    while (first + count).saturating_sub(tail) > SLOTS {
        if naps == MOST_NAPS || ring.orders.0.has_ended.load(Relaxed) != 0 {
            return give_up(ring);
        }
        naps += u32::from(system::sleep(NAP_NANOSECONDS));
        let later = ring.tail.0.load(Acquire);
        (tail, naps) = (later, if later == tail { naps } else { 0 });
    }
    Some(first)
}

fn give_up<T>(ring: &Ring) -> Option<T> {
    ring.orders.0.has_ended.store(1, Relaxed);
    None
}

/// Tells of a block that its gate has picked. Call it once the allocator has returned the block.
pub fn allocated(address: usize, size: usize, caller: Caller) -> Option<()> {
    let Some(ring) = ring() else {
        (STATE.ring.load(Relaxed) >= ENDED).then(|| gate(caller).open());
        return None;
    };
    let (orders, ticks) = (&ring.orders.0, ticks());
    let thinning = gate(caller).draw(orders.thinning.load(Relaxed) as u8, ticks ^ (address as u64) << 20);
    (address != 0).then_some(())?;
    let mut frames = [0; DEEPEST];
    let depth = DEEPEST - (ring.orders.0.shortening.load(Relaxed) as usize).min(DEEPEST - 1);
    let (count, stack) = stack::walk(caller, &mut frames[..depth]);
    let told = &STATE.told[(stack >> 32) as usize % STATE.told.len()];
    if told.load(Acquire) != stack {
        let parts = frames.as_chunks().0.iter().take(count.div_ceil(3)).copied().map(Event::Frames);
        let first = reserve(ring, parts.len() as u64 + 1)?;
        (first..)
            .zip(parts.chain([Event::Stack { ticks, stack }]))
            .for_each(|(at, event)| ring.put(at, event));
        told.store(stack, Release);
    }
    marks::set(address).or_else(|| give_up(ring))?;
    let (address, size) = (plain(address) as u64, size as u64);
    ring.put(reserve(ring, 1)?, Event::Allocated { ticks, address, size, thinning, stack });
    let picks = &ring.written.0.picks;
    picks.store(picks.load(Relaxed) + 1, Relaxed);
    Some(())
}

/// Tells of a block again, after an attempt to resize it has failed.
pub fn kept(address: usize) -> Option<()> {
    let ring = ring()?;
    marks::set(address).or_else(|| give_up(ring))?;
    ring.put(reserve(ring, 1)?, Event::Kept { ticks: ticks(), address: plain(address) as u64 });
    Some(())
}

/// Tells of the end of a marked block. Call it before the allocator can give the address to another thread.
pub fn freed(address: usize) -> Option<()> {
    marks::clear(address);
    let ring = ring()?;
    ring.put(reserve(ring, 1)?, Event::Freed { ticks: ticks(), address: plain(address) as u64 });
    Some(())
}
