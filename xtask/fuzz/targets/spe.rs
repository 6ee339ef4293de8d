//! Any bytes as an Arm SPE trace: how they are cut into pieces makes no difference.
#![no_main]

use std::io::Cursor;

use fieldprof_perfdata::{Attr, Clock, Event, Header, Reader, Summary, Writer};

fn read(bytes: &[u8], piece: usize) -> Summary {
    const PMU: u32 = 9;
    let mut header = Header::new(vec![Event::new("arm_spe_0//", Attr::new(PMU, 0))]);
    header.cpu_id = Some("0x413fd0c1".into());
    let mut writer = Writer::pipe(Vec::new(), header).unwrap();
    writer.begin_trace(PMU, Some(Clock { shift: 21, multiplier: 40 << 21, ..Clock::default() })).unwrap();
    bytes.chunks(piece).for_each(|piece| writer.trace(0, 0, piece).unwrap());
    Reader::from_stream(Cursor::new(writer.finish().unwrap())).unwrap().read(|_| {}).unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| assert_eq!(read(bytes, 1 << 20), read(bytes, 24)));
