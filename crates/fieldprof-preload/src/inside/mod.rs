//! All that runs inside a followed process. It is the boundary with that process's allocator.

mod frames;
mod gates;
mod hooks;
pub mod machine;
mod marks;
mod session;
mod stack;
mod system;

/// Spreads a number's bits upwards.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

#[cfg(preloaded)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    system::abort()
}
