//! Any bytes as BTF, alone and as a module's BTF on top of itself, down to the layouts of its types.
#![no_main]

mod layouts;

use fieldprof_types::DebugInfo;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(debug) = DebugInfo::from_btf(bytes.to_vec(), || Some(bytes.to_vec())) {
        layouts::visit(&debug);
    }
});
