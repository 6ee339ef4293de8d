//! The allocator's functions. C++'s `new` and Rust's default allocator call them too.
//!
//! Each passes its arguments on to the function that it hides, and returns what that returns.

use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::machine::{Caller, pass_caller};
use super::{marks, session, stack, system};

/// All of them take at most three words, and return at most one.
type Function = unsafe extern "C" fn(usize, usize, usize) -> usize;

struct Hidden {
    address: AtomicUsize,
    name: &'static CStr,
}

impl Hidden {
    const fn new(name: &'static CStr) -> Self {
        Self { address: AtomicUsize::new(0), name }
    }

    #[inline(always)]
    fn known(&self) -> Option<Function> {
        // SAFETY: 0, or the address of the function with this name.
        unsafe { core::mem::transmute(self.address.load(Relaxed)) }
    }

    /// # Safety
    /// The arguments must be the program's own.
    unsafe fn call(&self, [first, second, third]: [usize; 3]) -> usize {
        find_all();
        // SAFETY: left to the caller.
        self.known().map_or(0, |function| unsafe { function(first, second, third) })
    }
}

/// All at the first call, because `dlsym` would later call `free` for the message of an earlier failure.
///
/// An old `dlsym` calls `calloc`, and copes with getting nothing. No second thread starts without `calloc`.
fn find_all() {
    static IS_SOUGHT: AtomicBool = AtomicBool::new(false);
    if !IS_SOUGHT.load(Relaxed) {
        IS_SOUGHT.store(true, Relaxed);
        for hidden in [&FREE, &REALLOC, &DLCLOSE].iter().chain(ALLOCATING) {
            hidden
                .address
                .store(system::next_symbol(hidden.name).map_or(0, |it| it.as_ptr() as usize), Relaxed);
        }
    }
}

/// Defines an allocating function: its arguments, the size that they ask for, and where it leaves the block.
macro_rules! allocating {
    ($($name:ident $symbol:literal: |$arguments:pat_param, $result:pat_param| ($size:expr, $block:expr);)*) => {
        $(mod $name {
            use super::*;

            pub static HIDDEN: Hidden = Hidden::new($symbol);

            #[unsafe(naked)]
            #[cfg_attr(preloaded, unsafe(no_mangle))]
            pub unsafe extern "C" fn $name() {
                pass_caller!(enter)
            }

            #[allow(unused_variables)]
            pub unsafe extern "C" fn enter(a: usize, b: usize, c: usize, stack: usize, frame: usize, address: usize) -> usize {
                let $arguments = [a, b, c];
                // SAFETY: the program's own call, passed on.
                unsafe {
                    match HIDDEN.known() {
                        Some(hidden) if session::gate(Caller { stack, frame, address }).lets_pass($size) => hidden(a, b, c),
                        _ => picked(a, b, c, stack, frame, address),
                    }
                }
            }

            #[inline(never)]
            unsafe extern "C" fn picked(a: usize, b: usize, c: usize, stack: usize, frame: usize, address: usize) -> usize {
                // SAFETY: the program's own call, passed on. A place for the block is read only once it is filled.
                unsafe {
                    let result = HIDDEN.call([a, b, c]);
                    let ($arguments, $result) = ([a, b, c], result);
                    session::allocated($block, $size, Caller { stack, frame, address });
                    result
                }
            }
        })*

        static ALLOCATING: &[&Hidden] = &[$(&$name::HIDDEN),*];
    };
}

allocating! {
    malloc c"malloc": |[size, ..], block| (size, block);
    calloc c"calloc": |[count, size, _], block| (count.saturating_mul(size), block);
    memalign c"memalign": |[_, size, _], block| (size, block);
    aligned_alloc c"aligned_alloc": |[_, size, _], block| (size, block);
    valloc c"valloc": |[size, ..], block| (size, block);
    pvalloc c"pvalloc": |[size, ..], block| (size, block);
    posix_memalign c"posix_memalign": |[place, _, size], error| (size, if error as u32 == 0 { *(place as *const usize) } else { 0 });
}

static REALLOC: Hidden = Hidden::new(c"realloc");
static FREE: Hidden = Hidden::new(c"free");
static DLCLOSE: Hidden = Hidden::new(c"dlclose");

#[unsafe(naked)]
#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn realloc() {
    pass_caller!(resize)
}

unsafe extern "C" fn resize(
    old: usize,
    size: usize,
    _: usize,
    stack: usize,
    frame: usize,
    address: usize,
) -> usize {
    let (caller, is_marked) = (Caller { stack, frame, address }, marks::has(old));
    is_marked.then(|| session::freed(old));
    // SAFETY: the program's own call, passed on.
    let block = unsafe { REALLOC.call([old, size, 0]) };
    if block == 0 && size != 0 && is_marked {
        session::kept(old);
    } else if !session::gate(caller).lets_pass(size) {
        session::allocated(block, size, caller);
    }
    block
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn free(block: usize, second: usize, third: usize) -> usize {
    #[inline(never)]
    unsafe extern "C" fn slowly(block: usize) -> usize {
        marks::has(block).then(|| session::freed(block));
        // SAFETY: the program's own call, passed on.
        unsafe { FREE.call([block, 0, 0]) }
    }
    // SAFETY: as above.
    unsafe {
        FREE.known()
            .filter(|_| !marks::has(block))
            .map_or_else(|| slowly(block), |it| it(block, second, third))
    }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn dlclose(handle: usize) -> usize {
    // SAFETY: the program's own call, passed on.
    let result = unsafe { DLCLOSE.call([handle, 0, 0]) };
    stack::forget_rules();
    result
}

/// AddressSanitizer would refuse to run behind another library.
#[cfg_attr(preloaded, unsafe(no_mangle))]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

/// Greets the recorder even if the program never allocates, so that it knows the program is followed.
#[cfg_attr(preloaded, unsafe(link_section = ".init_array"), used)]
static AT_START: extern "C" fn() = at_start;

extern "C" fn at_start() {
    find_all();
    session::ring();
}
