//! Walks the calling thread's stack, by rules that are looked up once for each call.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use super::frames::{self, Saved};
use super::machine::{Caller, FRAME_POINTER, plain};
use super::{GOLDEN_RATIO, system};

const INDEX_BITS: u32 = 13;
/// Each of a packed rule's three distances has so many bits. A larger frame ends a stack.
const BITS: u32 = 21;
const LOST: u64 = (1 << BITS) - 1;
const BY_FRAME_POINTER: u64 = 1 << 63;

/// A packed rule, and a check that ties it to its address. A pair that two threads have mixed fails the check.
static RULES: [[AtomicU64; 2]; 1 << INDEX_BITS] = [const { [const { AtomicU64::new(0) }; 2] }; _];
static FIND_OBJECT: AtomicUsize = AtomicUsize::new(0);

/// `dl_find_object`.
#[derive(Default)]
#[repr(C)]
struct Object {
    flags: u64,
    start: usize,
    end: usize,
    link_map: usize,
    unwind_header: usize,
    reserved: [u64; 7],
}

/// False if the C library is too old.
pub fn prepare() -> bool {
    system::next_symbol(c"_dl_find_object")
        .map(|it| FIND_OBJECT.store(it.as_ptr() as usize, Relaxed))
        .is_some()
}

fn object_at(address: usize) -> Option<Object> {
    type Find = Option<unsafe extern "C" fn(*const c_void, *mut Object) -> c_int>;
    let mut object = Object::default();
    // SAFETY: that is the function's type. It takes any address, and writes only `object`.
    let result =
        unsafe { core::mem::transmute::<usize, Find>(FIND_OBJECT.load(Relaxed))?(address as _, &mut object) };
    (result == 0).then_some(object)
}

pub fn are_in_one_binary(one: usize, other: usize) -> bool {
    object_at(one).is_some_and(|object| (object.start..object.end).contains(&other))
}

/// Other code may come to lie where a library was.
pub fn forget_rules() {
    RULES.iter().filter(|[_, check]| check.load(Relaxed) != 0).for_each(|[_, check]| check.store(0, Relaxed));
}

#[cold]
fn look_up(return_address: usize) -> Option<u64> {
    let header = Some(object_at(return_address - 1)?.unwind_header).filter(|&header| header != 0)?;
    // SAFETY: the binary's code is on this thread's stack, so it stays loaded.
    let rule = unsafe { frames::rule_at(header, return_address - 1) }?;
    let packed = |saved| match saved {
        Saved::Unchanged => 0,
        Saved::Below(bytes @ 8..) if bytes <= rule.size || rule.base == FRAME_POINTER => bytes.min(LOST),
        _ => LOST,
    };
    let return_at =
        Some(packed(rule.return_address)).filter(|&it| it != 0 && it != LOST && rule.size < LOST)?;
    let base = if rule.base == FRAME_POINTER { BY_FRAME_POINTER } else { 0 };
    Some(base | packed(rule.frame_pointer) << (2 * BITS) | return_at << BITS | rule.size)
}

/// 0 if the stack ends there.
#[inline]
fn rule_for(return_address: usize) -> u64 {
    let key = return_address as u64;
    let [rule, check] = &RULES[(key.wrapping_mul(GOLDEN_RATIO) >> (64 - INDEX_BITS)) as usize];
    let known = rule.load(Relaxed);
    if check.load(Relaxed) == key ^ known.wrapping_mul(GOLDEN_RATIO) {
        return known;
    }
    let found = look_up(return_address).unwrap_or(0);
    rule.store(found, Relaxed);
    check.store(key ^ found.wrapping_mul(GOLDEN_RATIO), Relaxed);
    found
}

#[inline]
fn caller_of(callee: Caller) -> Option<Caller> {
    let rule = Some(rule_for(callee.address)).filter(|&rule| rule != 0)?;
    let [size, return_at, frame_at] = [0, 1, 2].map(|index| (rule >> (index * BITS) & LOST) as usize);
    let stack = (if rule & BY_FRAME_POINTER == 0 { callee.stack } else { callee.frame }).wrapping_add(size);
    let room = Some(stack.wrapping_sub(callee.stack)).filter(|&room| room < LOST as usize)?;
    // SAFETY: within the frame of a function that is running on this thread.
    let read =
        |below: usize| (below <= room).then(|| unsafe { ((stack - below) as *const usize).read_unaligned() });
    let frame = if frame_at == 0 { callee.frame } else { read(frame_at).unwrap_or(0) };
    Some(Caller { stack, frame, address: plain(read(return_at)?) }).filter(|caller| caller.address != 0)
}

/// Fills `frames` with return addresses, innermost first. Returns their number and their hash.
#[inline]
pub fn walk(first: Caller, frames: &mut [u64]) -> (usize, u64) {
    let (mut caller, mut hash) = (Caller { address: plain(first.address), ..first }, 0_u64);
    let most = frames.len();
    for (count, frame) in (1..).zip(frames) {
        *frame = caller.address as u64;
        hash = (hash.rotate_left(29) ^ *frame).wrapping_mul(GOLDEN_RATIO);
        match (count < most).then(|| caller_of(caller)).flatten() {
            Some(next) => caller = next,
            None => return (count, hash),
        }
    }
    (0, hash)
}
