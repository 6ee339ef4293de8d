//! Any bytes as a binary with debug info, down to the members that it accesses and a profile of them.
#![no_main]

mod layouts;

use std::fs;
use std::hint::black_box;
use std::io::Cursor;
use std::sync::Arc;

use fieldprof_image::{Image, LocatorOptions};
use fieldprof_perfdata::{Event, Header, Mmap, NewSample, Reader, Writer};
use fieldprof_profile::{Detail, Profiler};
use fieldprof_program::Program;

/// More would only slow each run down.
const MOST_FUNCTIONS: usize = 8;
const MOST_SAMPLES: usize = 64;
const BASE: u64 = 0x1000_0000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(image) = Image::from_bytes("fuzzed", bytes.to_vec()) else { return };
    let program = Program::new(Arc::new(image));
    for entry in program.function_entries().into_iter().take(MOST_FUNCTIONS) {
        black_box(program.function_at(entry));
        if let Some(access) = program.analyse(entry).iter().find_map(|analysis| analysis.accesses.last()) {
            black_box(program.explain(access.address));
        }
    }
    program.debug().into_iter().for_each(layouts::visit);
    profile(bytes, program.image());
});

/// Samples the code, and checks that the profile counts each sample once.
fn profile(bytes: &[u8], image: &Image) {
    let is_code =
        |&offset: &u64| image.address_of_offset(offset).is_some_and(|address| image.is_code(address));
    let offsets: Vec<_> =
        (0..bytes.len().min(4096) as u64).step_by(7).filter(is_code).take(MOST_SAMPLES).collect();
    let mut writer = Writer::pipe(Vec::new(), Header::new(vec![Event::timer()])).unwrap();
    writer.mmap(&Mmap::code(0, BASE, bytes.len() as u64, 0, "/fuzzed".as_ref())).unwrap();
    for offset in &offsets {
        let mut sample = NewSample::new(0, 0, BASE + offset);
        sample.exact_ip = offset % 2 == 0;
        writer.sample(&sample).unwrap();
    }
    let recording = Reader::from_stream(Cursor::new(writer.finish().unwrap())).unwrap();

    let (root, mut search) = (tempfile::tempdir().unwrap(), LocatorOptions::default());
    fs::write(root.path().join("fuzzed"), bytes).unwrap();
    search.symfs = Some(root.path().into());
    let mut profiler = Profiler::new(search);
    profiler.detail = Detail::all();
    let profile = profiler.run(recording).unwrap().profile;
    assert!(profile.is_consistent());
    assert_eq!(profile.samples(), offsets.len() as u64);
}
