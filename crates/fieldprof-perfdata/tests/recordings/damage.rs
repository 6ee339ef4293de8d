//! Recordings that are cut short, unfinished or wrong.

use fieldprof_perfdata::Warning;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::*;

fn three_samples(form: Form) -> Vec<u8> {
    recording(form, timer(), |writer| sample_at(writer, 1..=3))
}

#[test]
fn what_is_no_recording_is_refused() {
    assert!(matches!(open(b""), Err(Error::Empty)));
    assert!(matches!(open(b"\x7fELF"), Err(Error::NotARecording)));
    assert!(matches!(open(b"PERFILE2"), Err(Error::Damaged(_))));
    assert!(matches!(Reader::open(tempfile::tempdir().unwrap().path()), Err(Error::NotARecording)));
}

#[test]
fn a_file_cut_anywhere_yields_its_whole_samples_and_a_warning() {
    let bytes = three_samples(Form::File);
    let (start, size) = (word(&bytes, DATA_OFFSET) as usize, word(&bytes, DATA_SIZE) as usize);
    for length in 0..bytes.len() {
        let Ok((found, summary)) = addresses(open(&bytes[..length])) else {
            assert!(length < start);
            continue;
        };
        assert_eq!(found.len(), ((length - start) / (size / 3)).min(3), "{length}");
        let expected = if length < start + size { Warning::Truncated } else { Warning::BadDescription };
        assert_eq!(summary.warnings, [expected], "{length}");
    }
}

#[test]
fn a_killed_recorder_leaves_its_samples() {
    let mut bytes = three_samples(Form::File);
    bytes.truncate((word(&bytes, DATA_OFFSET) + word(&bytes, DATA_SIZE) - 1) as usize);
    set_word(&mut bytes, DATA_SIZE, 0);
    let (found, summary) = addresses(open(&bytes)).unwrap();
    assert_eq!((found, summary.warnings), (vec![1, 2], vec![Warning::Unfinished]));
}

#[test]
fn a_finished_file_may_have_no_records() {
    let (found, summary) = addresses(open(&recording(Form::File, timer(), |_| {}))).unwrap();
    assert_eq!((found, summary.warnings), (vec![], vec![]));
}

#[test]
fn a_bad_sample_costs_only_itself_and_a_bad_size_the_rest() {
    let bytes = recording(Form::Pipe, timer(), |writer| {
        writer.raw_records(&record(9, &[0; 16])).unwrap();
        sample_at(writer, [1]);
        writer.raw_records(&[0; 8]).unwrap();
        sample_at(writer, [2]);
    });
    let (found, summary) = addresses(open(&bytes)).unwrap();
    assert_eq!((found, summary.warnings), (vec![1], vec![Warning::SkippedRecords(1), Warning::Damaged]));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_claimed_size_makes_up_samples(
        pipe: bool,
        changes in vec((any::<Index>(), prop_oneof![0_u64..200, Just(u64::MAX), Just(1 << 40), any::<u64>()]), 1..4),
    ) {
        let mut bytes = three_samples(if pipe { Form::Pipe } else { Form::File });
        for (index, value) in changes {
            let index = index.index(bytes.len() / 8);
            set_word(&mut bytes, index, value);
        }
        prop_assert!(addresses(open(&bytes)).map_or(0, |found| found.0.len()) <= 3);
    }
}

#[test]
fn the_number_of_events_is_limited() {
    for form in FORMS {
        let with = |count| open(&recording(form, Header::new(vec![Event::timer(); count]), |_| {}));
        assert_eq!(with(16_384).unwrap().header().events.len(), 16_384);
        assert!(matches!(with(16_385), Err(Error::Limit(_))), "{form:?}");
    }
}
