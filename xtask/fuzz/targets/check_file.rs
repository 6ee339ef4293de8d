//! Any bytes as the rules of `check`: what is accepted is written back with the same meaning.
#![no_main]

use fieldprof_advice::CheckFile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match CheckFile::parse(bytes) {
        Ok(file) => assert_eq!(CheckFile::parse(file.to_toml().as_bytes()).unwrap().types, file.types),
        Err(error) => assert!((1..=bytes.len() + 1).contains(&error.line)),
    }
});
