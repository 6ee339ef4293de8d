//! The analysis makes many small, short-lived allocations on every thread, which mimalloc serves best.

use mimalloc::{MiMalloc, option_set, sys};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

// The options decide how the first allocation maps memory, and Rust's run-time allocates before `main`.
// SAFETY: the loader calls each entry of this section as a C function. mimalloc's own entry has a
// priority, so it has run by then.
#[allow(unsafe_code)]
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = set_options;

extern "C" fn set_options() {
    // Reserving the default of 1 GiB would leave no room for binaries under `ulimit -v`.
    const ARENA_KIB: std::ffi::c_long = 64 << 10;
    option_set(sys::mi_option_arena_reserve, ARENA_KIB);
    // Huge pages are slow to fault in on virtual machines. The crate's `no_thp` feature will not do:
    // it also takes them from the programs that `record` starts.
    option_set(sys::mi_option_allow_thp, 0);
}
