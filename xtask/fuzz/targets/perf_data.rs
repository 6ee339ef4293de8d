//! Any bytes as a recording: every sample is handed out once, and every view of it is in bounds.
#![no_main]

use std::hint::black_box;
use std::io::Cursor;

use fieldprof_perfdata::{Reader, Record};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(mut reader) = Reader::from_stream(Cursor::new(bytes.to_vec())) else { return };
    let (mut samples, mut highest_event) = (0, 0);
    let summary = reader.read(|record| {
        let Record::Sample(sample) = record else { return };
        samples += 1;
        highest_event = sample.counters.iter().map(|it| it.event_index).fold(sample.event_index, usize::max);
        black_box((sample.callchain.frames().last(), sample.user_stack.iter().last()));
        black_box(sample.registers().map(|registers| [0, 23, 63, 64].map(|number| registers.get(number))));
        black_box(sample.data_source.map(|source| (source.level(), source.snoop(), source.tlb())));
    });
    let header = reader.header();
    assert!(highest_event < header.events.len());
    assert!(header.groups.iter().all(|group| group.leader + group.size <= header.events.len()));
    if let Ok(summary) = summary {
        assert_eq!((summary.samples(), summary.events.len()), (samples, header.events.len()));
    }
});
