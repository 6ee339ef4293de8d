//! The description of a recording, compression, and what other versions of perf write.

use std::io::Write;

use fieldprof_perfdata::{Attr, BuildId, BuildIdEntry, ByteOrder, CpuMode, Group, Warning};

use crate::*;

const COMPRESSED: u32 = 81;
const COMPRESSED2: u32 = 83;

#[test]
fn the_description_is_read_back_in_both_forms_and_byte_orders() {
    let mut header = Header::new(vec![Event::timer(), Event::precise("cpu/mem-loads,ldlat=30/P")]);
    (header.events[0].ids, header.events[1].ids) = (vec![1, 2], vec![3, 4]);
    header.groups = vec![Group::new(0, 2)];
    let id = BuildId::new(&[1, 2, 3, 4, 0, 0, 0, 0]).unwrap();
    header.build_ids = vec![BuildIdEntry::new("/bin/true", id, CpuMode::User)];
    (header.hostname, header.arch) = (Some("host".into()), Some("s390x".into()));
    (header.cpus_online, header.cpus_available) = (Some(3), Some(4));
    header.command_line = vec!["record".into(), String::new(), "12345678".into()];
    header.pmus = vec![(4, "cpu".into())];
    for order in [ByteOrder::Little, ByteOrder::Big] {
        header.byte_order = order;
        for form in FORMS {
            assert_eq!(open(&recording(form, header.clone(), |_| {})).unwrap().header(), &header, "{form:?}");
        }
    }
}

#[test]
fn a_pipe_holds_more_ids_than_fit_a_record() {
    let mut header = Header::new(vec![Event::timer(), Event::timer()]);
    (header.events[0].ids, header.events[1].ids) = ((1..=8000).collect(), (8001..30_000).collect());
    header.events[1].name = "twin".into();
    assert!(open(&recording(Form::Pipe, header.clone(), |_| {})).unwrap().header() == &header);
}

#[test]
fn attributes_of_any_size_are_read() {
    let mut attr = Event::timer().attr;
    (attr.user_registers, attr.user_stack_size) = (0, 0);
    let samples = bare_records(|writer| sample_at(writer, [1]));
    for size in [64_u32, 96, 136, 512] {
        let mut bytes = attr.to_native_bytes();
        bytes.resize(Attr::SIZE.min(size as usize), 0);
        bytes.resize(size as usize, 0xff);
        bytes[4..8].copy_from_slice(&size.to_ne_bytes());
        let (magic, size) = (u64::from_le_bytes(*b"PERFILE2"), u64::from(size));
        let header =
            [magic, 104, size + 16, 104, size + 16, 120 + size, samples.len() as u64, 0, 0, 0, 0, 0, 0];
        let file = [header.map(u64::to_ne_bytes).as_flattened(), &bytes, &[0; 16], &samples].concat();
        let pipe = [[magic, 16].map(u64::to_ne_bytes).as_flattened(), &record(64, &bytes), &samples].concat();
        for recording in [file, pipe] {
            let reader = open(&recording).unwrap();
            assert_eq!(reader.header().events[0].attr, attr);
            assert!(reader.header().events[0].name.starts_with("cpu-clock"));
            assert_eq!(addresses(Ok(reader)).unwrap().0, [1]);
        }
    }
}

#[test]
fn unknown_records_and_payloads_are_passed_over() {
    let bytes = recording(Form::Pipe, timer(), |writer| {
        sample_at(writer, [1]);
        let tracing_data = [record(66, &[5, 0].map(u32::to_ne_bytes).concat()), vec![0; 8]].concat();
        let trace = [record(71, &300_000_u64.to_ne_bytes()), vec![0; 300_000]].concat();
        writer.raw_records(&[record(63, &[1; 16]), record(999, &[]), tracing_data, trace].concat()).unwrap();
        sample_at(writer, [2]);
    });
    let (found, summary) = addresses(open(&bytes)).unwrap();
    assert_eq!((found, summary.warnings), (vec![1, 2], vec![Warning::HardwareTrace]));
}

/// As perf does it: one frame that is never ended, cut into records at any byte.
fn compressed(kind: u32, piece: usize, fill: impl FnOnce(&mut dyn Write)) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    fill(&mut encoder);
    encoder.flush().unwrap();
    recording(Form::File, timer(), |writer| {
        for piece in encoder.get_ref().chunks(piece) {
            let padded = [&(piece.len() as u64).to_ne_bytes(), piece, &[0; 8][piece.len() % 8..]].concat();
            writer.raw_records(&record(kind, if kind == COMPRESSED { piece } else { &padded })).unwrap();
            writer.finish_round().unwrap();
        }
    })
}

#[test]
fn records_may_span_compressed_ones() {
    let records = bare_records(|writer| sample_at(writer, 1..5000));
    for (kind, piece) in [(COMPRESSED, 13), (COMPRESSED2, 13), (COMPRESSED2, 60_000)] {
        let (found, summary) =
            addresses(open(&compressed(kind, piece, |out| out.write_all(&records).unwrap()))).unwrap();
        assert_eq!((found, summary.warnings), (Vec::from_iter(1..5000), vec![]));
    }
}

#[test]
fn a_compression_bomb_is_refused() {
    // Every byte is the same, which is still a record of an unknown kind, and compresses best of all.
    let bomb =
        compressed(COMPRESSED, 60_000, |out| (0..128).for_each(|_| out.write_all(&[0xf8; 1 << 20]).unwrap()));
    assert!(matches!(addresses(open(&bomb)), Err(Error::Limit(_))));
}

#[test]
fn only_its_owner_may_read_a_created_file() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let [new, old] = ["new", "old"].map(|name| folder.path().join(name));
    std::fs::File::create(&old).unwrap().set_permissions(PermissionsExt::from_mode(0o644)).unwrap();
    for path in [new, old] {
        Writer::create(&path, timer()).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_ring_splits_into_its_whole_records() {
    let ring = bare_records(|writer| {
        writer.lost(1, 1).unwrap();
        sample_at(writer, [2, 3]);
    });
    let records: Vec<_> = fieldprof_perfdata::RawRecord::split(&ring[..ring.len() - 1]).collect();
    let [lost, sample] = records[..] else { panic!("{records:?}") };
    assert_eq!((lost.sample_mode, sample.sample_mode), (None, Some(CpuMode::User)));
    assert_eq!(sample.bytes, bare_records(|writer| sample_at(writer, [2])));
}
