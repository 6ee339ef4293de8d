//! Records come out in time order, however they were stored.

use std::fs;
use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fieldprof_perfdata::{Mmap, Reader, Warning};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::*;

proptest! {
    #![proptest_config(seeded())]

    /// A ring that is read late in a pass holds records newer than some that the next pass finds.
    #[test]
    fn passes_over_several_rings_are_merged(rounds in vec(vec(vec(1_u64..20, 0..6), 3), 1..8), marked: bool) {
        let mut expected = Vec::new();
        let bytes = recording(Form::Pipe, timer(), |writer| {
            let (mut now, mut read_at) = (0, [0; 3]);
            for rings in &rounds {
                for (ring, steps) in rings.iter().enumerate() {
                    let mut times: Vec<_> = steps.iter().map(|step| read_at[ring] + step).collect();
                    times.sort();
                    now = times.last().map_or(now, |&last| last.max(now));
                    read_at[ring] = now;
                    sample_at(writer, times.clone());
                    expected.extend(times);
                }
                if marked {
                    writer.finish_round().unwrap();
                }
            }
        });
        expected.sort();
        prop_assert_eq!(addresses(open(&bytes)).unwrap().0, expected);
    }
}

#[test]
fn a_broken_promise_of_order_is_reported() {
    let bytes = recording(Form::File, timer(), |writer| {
        for time in [10, 20] {
            sample_at(writer, [time]);
            writer.finish_round().unwrap();
        }
        let mut late = Mmap::code(1, 0, 1, 0, "late".as_ref());
        late.time = 5;
        writer.mmap(&late).unwrap();
    });
    assert_eq!(addresses(open(&bytes)).unwrap().1.warnings, [Warning::LateRecords(1)]);
}

#[test]
fn the_files_of_a_directory_are_merged() {
    let folder = tempfile::tempdir().unwrap();
    let mut main = recording(Form::File, timer(), |writer| sample_at(writer, [4]));
    let features = word(&main, FEATURES);
    set_word(&mut main, FEATURES, features | 1 << 24);
    fs::write(folder.path().join("data"), main).unwrap();
    for (name, times) in [("data.0", [2, 5]), ("data.10", [1, 3]), ("data.old", [8, 9])] {
        fs::write(folder.path().join(name), bare_records(|writer| sample_at(writer, times))).unwrap();
    }
    fs::create_dir(folder.path().join("data.1")).unwrap();
    for path in [folder.path().to_owned(), folder.path().join("data")] {
        assert_eq!(addresses(Reader::open(path)).unwrap().0, [1, 2, 3, 4, 5]);
    }
}

/// Counts the bytes that have been read.
struct Metered(Cursor<Vec<u8>>, Arc<AtomicU64>);

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.store(self.0.position(), Ordering::Relaxed);
        self.0.read(buffer)
    }
}

#[test]
fn a_recording_without_marks_is_not_held_whole() {
    let bytes = recording(Form::Pipe, timer(), |writer| {
        sample_at(writer, [1]);
        for time in 2..1200_u64 {
            // A 32 KiB sample, made without encoding each word.
            let mut large = bare_records(|writer| sample_at(writer, [time ^ 1])).split_off(8);
            large.resize(32 << 10, 0);
            writer.raw_records(&record(9, &large)).unwrap();
        }
    });
    let (size, position) = (bytes.len() as u64, Arc::new(AtomicU64::new(0)));
    let mut reader = Reader::from_stream(Metered(Cursor::new(bytes), position.clone())).unwrap();
    let (mut first_at, mut times) = (None, Vec::new());
    let visit = |record: Record| {
        first_at.get_or_insert(position.load(Ordering::Relaxed));
        if let Record::Sample(sample) = record {
            times.extend(sample.time);
        }
    };
    reader.read(visit).unwrap();
    assert!(first_at.unwrap() < size / 2);
    assert_eq!(times, Vec::from_iter(1..1200));
}
