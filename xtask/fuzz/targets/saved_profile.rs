//! Any bytes as a saved profile, then merged and written in each format.
#![no_main]

use std::io::{ErrorKind, sink};

use fieldprof_export::{Labels, StackPart, Weight, from_bytes, merge, write, write_folded, write_pprof};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(profile) = from_bytes(bytes) else { return };
    let profile = merge(vec![profile.clone(), profile]);
    let frames =
        [StackPart::Type, StackPart::Field, StackPart::Function, StackPart::Source, StackPart::Binary];
    if let Err(error) = write_pprof(&profile, &frames, &Labels::new(), sink()) {
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "only too many events are refused");
    }
    write_folded(&profile, 0, &frames, Weight::Period, sink()).unwrap();
    let mut saved = Vec::new();
    write(&profile, &mut saved).unwrap();
    from_bytes(&saved).expect("what was written can be read");
});
