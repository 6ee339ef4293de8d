//! Any bytes as a binary with debug info, down to the members that its instructions access.
#![no_main]

mod layouts;

use std::hint::black_box;
use std::sync::Arc;

use fieldprof_flow::Skid;
use fieldprof_image::Image;
use fieldprof_program::Program;

/// More would only slow each run down.
const MOST_FUNCTIONS: usize = 8;
const MOST_ACCESSES: usize = 32;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(image) = Image::from_bytes("fuzzed", bytes.to_vec()) else { return };
    let program = Program::new(Arc::new(image));
    for entry in program.function_entries().into_iter().take(MOST_FUNCTIONS) {
        black_box((program.function_at(entry), program.image().address_of_offset(entry)));
        let Ok(analysis) = program.analyse(entry) else { continue };
        for address in analysis.accesses.iter().take(MOST_ACCESSES).map(|access| access.address) {
            black_box((analysis.blame(address, Skid::Interrupt), program.disassemble(address)));
            black_box(program.debug().map(|debug| debug.source_at(address)));
        }
        black_box(analysis.accesses.last().map(|access| program.explain(access.address)));
    }
    program.debug().into_iter().for_each(layouts::visit);
});
