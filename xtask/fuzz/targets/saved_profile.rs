//! Any bytes as a saved profile, then merged and written in each format.
#![no_main]

use std::io::sink;

use fieldprof_export::{Frame, Labels, Weight, from_bytes, merge, write, write_folded, write_pprof};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(profile) = from_bytes(bytes) else { return };
    let profile = merge(vec![profile.clone(), profile]);
    let frames = [Frame::Type, Frame::Field, Frame::Function, Frame::Source, Frame::Binary];
    write_pprof(&profile, &frames, &Labels::new(), sink()).unwrap();
    write_folded(&profile, 0, &frames, Weight::Period, sink()).unwrap();
    let mut saved = Vec::new();
    write(&profile, &mut saved).unwrap();
    from_bytes(&saved).expect("what was written can be read");
});
