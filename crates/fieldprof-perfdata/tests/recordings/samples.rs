//! Every field of a sample, and the records around it.

use std::io::Cursor;
use std::path::Path;

use fieldprof_perfdata::abi::{context, flag, pmu, read, sample as field, software};
use fieldprof_perfdata::*;
use linux_perf_data::linux_perf_event_reader::EventRecord;
use linux_perf_data::{PerfFileReader, PerfFileRecord};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{FORMS, Form, open, recording, seeded};

const REGISTERS: u64 = 0b1010_0101;

prop_compose! {
    fn any_sample()(
        (ip, pid, tid, time, cpu) in (any::<u64>(), any::<i32>(), any::<i32>(), 1..u64::MAX, any::<u32>()),
        (data_address, period, source) in (1..u64::MAX, any::<u64>(), any::<u64>()),
        (exact_ip, latency, registers) in (any::<bool>(), any::<u32>(), any::<[u64; 2]>()),
        callchain in vec(0..context::LOWEST, 0..5),
        user_stack in vec(any::<u64>(), 0..5),
    ) -> NewSample {
        let mut new = NewSample::new(pid, tid, ip);
        (new.time, new.cpu, new.data_address, new.exact_ip) = (time, cpu, data_address, exact_ip);
        (new.callchain, new.user_stack, new.period) = (callchain, user_stack, Some(period));
        new.registers = vec![(2, registers[0]), (7, registers[1])];
        (new.weight.latency, new.data_source) = (latency.into(), Some(DataSource(source)));
        new
    }
}

fn header_with(sample_type: u64, big_endian: bool) -> Header {
    let mut attr = Attr::new(pmu::HARDWARE, 0);
    (attr.sample_type, attr.user_registers, attr.interrupt_registers) = (sample_type, REGISTERS, REGISTERS);
    attr.set_precise_ip(2);
    let mut header = Header::new(vec![Event::new("cycles", attr)]);
    header.byte_order = if big_endian { ByteOrder::Big } else { ByteOrder::Little };
    header
}

fn each_sample(bytes: &[u8], mut check: impl FnMut(&Sample)) -> Result<u64, Error> {
    let summary = open(bytes)?.read(|record| {
        if let Record::Sample(sample) = record {
            check(sample);
        }
    });
    Ok(summary?.samples())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_set_of_fields_is_read_back(fields in 0_u64..1 << 20, big: bool, pipe: bool, new in any_sample()) {
        let form = if pipe { Form::Pipe } else { Form::File };
        let bytes = recording(form, header_with(fields, big), |writer| writer.sample(&new).unwrap());
        let given = |bit| fields & bit != 0;
        let count = each_sample(&bytes, |sample| {
            let pair = |registers: Registers| vec![(2, registers.get(2).unwrap()), (7, registers.get(7).unwrap())];
            let callchain: Vec<_> = sample.callchain.frames().map(|frame| frame.1).collect();
            assert_eq!(sample.ip, if given(field::IP) { new.ip } else { 0 });
            assert_eq!((sample.pid, sample.tid), if given(field::TID) { (new.pid, new.tid) } else { (-1, -1) });
            assert_eq!(sample.time, given(field::TIME).then_some(new.time));
            assert_eq!(sample.data_address, given(field::ADDR).then_some(new.data_address));
            assert_eq!(sample.cpu, given(field::CPU).then_some(new.cpu));
            assert_eq!(sample.period, new.period.filter(|_| given(field::PERIOD)).unwrap_or(1));
            assert_eq!(callchain, if given(field::CALLCHAIN) { &new.callchain[..] } else { &[] });
            assert_eq!(sample.user_registers.map(pair), given(field::REGS_USER).then(|| new.registers.clone()));
            assert_eq!(sample.interrupt_registers.map(pair), given(field::REGS_INTR).then(|| new.registers.clone()));
            let stack: Vec<_> = sample.user_stack.iter().collect();
            assert_eq!(stack, if given(field::STACK_USER) { &new.user_stack[..] } else { &[] });
            assert_eq!(sample.weight, given(field::WEIGHT).then_some(new.weight));
            assert_eq!(sample.data_source, new.data_source.filter(|_| given(field::DATA_SRC)));
            assert_eq!(sample.precision, if new.exact_ip { Precision::Exact } else { Precision::ConstantSkid });
        });
        prop_assert_eq!(count.unwrap(), 1);
    }

    /// That reader cannot parse counter values, so they are left out.
    #[test]
    fn an_independent_reader_agrees(fields in 0_u64..1 << 20, new in any_sample()) {
        let fields = fields & !field::READ;
        let bytes = recording(Form::File, header_with(fields, false), |writer| writer.sample(&new).unwrap());
        let PerfFileReader { mut perf_file, mut record_iter } = PerfFileReader::parse_file(Cursor::new(&bytes)).unwrap();
        prop_assert_eq!(perf_file.event_attributes()[0].name(), Some("cycles"));
        let Some(PerfFileRecord::EventRecord { record, .. }) = record_iter.next_record(&mut perf_file).unwrap() else {
            panic!("no record")
        };
        let EventRecord::Sample(theirs) = record.parse().unwrap() else { panic!("no sample") };
        let count = each_sample(&bytes, |ours| {
            assert_eq!((theirs.ip.unwrap_or(0), theirs.tid.unwrap_or(-1)), (ours.ip, ours.tid));
            assert_eq!((theirs.timestamp, theirs.addr, theirs.cpu), (ours.time, ours.data_address, ours.cpu));
            assert_eq!(theirs.period.unwrap_or(1), ours.period);
            assert_eq!(theirs.callchain.map_or(0, |chain| chain.len()), ours.callchain.frames().count());
            let (user, interrupt) = (ours.user_registers, ours.interrupt_registers);
            assert_eq!(theirs.user_regs.as_ref().and_then(|all| all.get(7)), user.and_then(|all| all.get(7)));
            assert_eq!(theirs.intr_regs.as_ref().and_then(|all| all.get(2)), interrupt.and_then(|all| all.get(2)));
            assert_eq!(theirs.user_stack.map_or(0, |stack| stack.1), 8 * ours.user_stack.len() as u64);
        });
        prop_assert_eq!(count.unwrap(), 1);
    }
}

#[test]
fn a_weight_struct_has_three_parts() {
    let mut weight = Weight::default();
    (weight.latency, weight.instruction_latency, weight.retire_latency) = (300, 310, 7);
    for big_endian in [false, true] {
        let header = header_with(field::WEIGHT_STRUCT | field::DATA_SRC, big_endian);
        let mut new = NewSample::default();
        new.weight = weight;
        let bytes = recording(Form::File, header, |writer| writer.sample(&new).unwrap());
        let check = |sample: &Sample| {
            assert_eq!((sample.weight, sample.data_source), (Some(weight), Some(DataSource::UNKNOWN)))
        };
        assert_eq!(each_sample(&bytes, check).unwrap(), 1);
    }
}

#[test]
fn precision_follows_the_event_and_the_processor() {
    let precision = |mut event: Event, level, cpu: &str| {
        event.attr.set_precise_ip(level);
        let mut header = Header::new(vec![event]);
        header.cpu_id = Some(cpu.into());
        let mut found = None;
        let bytes = recording(Form::Pipe, header, |writer| writer.sample(&NewSample::default()).unwrap());
        each_sample(&bytes, |sample| found = Some(sample.precision)).unwrap();
        found.unwrap()
    };
    let (intel, amd) = ("GenuineIntel,6,85,4", "AuthenticAMD,25,17,1");
    let faults = Event::new("page-faults", Attr::new(pmu::SOFTWARE, software::PAGE_FAULTS));
    assert_eq!(precision(faults, 0, amd), Precision::Exact);
    assert_eq!(precision(Event::timer(), 2, intel), Precision::UnknownSkid);
    assert_eq!(precision(Event::precise("loads"), 0, intel), Precision::UnknownSkid);
    assert_eq!(precision(Event::precise("loads"), 1, intel), Precision::ConstantSkid);
    assert_eq!(precision(Event::precise("cycles:p"), 1, amd), Precision::UnknownSkid);
}

/// A group of two on each of two CPUs.
fn group(pmu: u32, inherits: bool) -> Header {
    let mut event = Event::timer();
    event.attr.pmu = pmu;
    event.attr.sample_type |= field::READ;
    event.attr.read_format = read::GROUP | read::ID | read::TIME_ENABLED | read::TIME_RUNNING | read::LOST;
    event.attr.set(flag::INHERIT, inherits);
    let mut header = Header::new(vec![event; 4]);
    header.groups.push(Group::new(0, 2));
    header
}

/// The second member's scaled and raw gains, for samples of (thread, CPU, total, enabled, running).
fn gains(header: Header, samples: &[(i32, usize, u64, u64, u64)]) -> Vec<(u64, u64)> {
    let bytes = recording(Form::File, header, |writer| {
        for &(tid, cpu, total, enabled, running) in samples {
            let mut sample = NewSample::new(0, tid, 0);
            sample.counters = vec![(2 * cpu, enabled), (2 * cpu + 1, total)];
            (sample.time_enabled, sample.time_running) = (enabled, running);
            writer.sample(&sample).unwrap();
        }
    });
    let mut gains = Vec::new();
    each_sample(&bytes, |sample| gains.push((sample.counters[1].delta, sample.counters[1].raw_delta)))
        .unwrap();
    gains
}

#[test]
fn counters_are_scaled_by_each_interval_on_the_pmu() {
    let samples = [(1, 0, 10, 100, 100), (1, 0, 30, 200, 125), (2, 0, 30, 300, 225)];
    assert_eq!(gains(group(pmu::HARDWARE, false), &samples), [(10, 10), (80, 20), (0, 0)]);
    assert_eq!(gains(group(pmu::SOFTWARE, false), &samples), [(10, 10), (20, 20), (0, 0)]);
}

#[test]
fn a_task_that_moves_between_cpus_keeps_its_scale() {
    // It runs for 100 ns on the first CPU, for 200 on the second, and again on the first.
    let moves = |share: u64| {
        [(0, 10, 100, 100), (1, 10, 200, 100), (1, 20, 300, 200), (0, 20, 400, 200)]
            .map(|(cpu, total, enabled, running)| (1, cpu, total, enabled, running / share))
    };
    for inherits in [true, false] {
        assert_eq!(gains(group(pmu::HARDWARE, inherits), &moves(1)), [(10, 10); 4]);
        assert_eq!(gains(group(pmu::HARDWARE, inherits), &moves(2)), [(20, 10); 4]);
    }
}

#[test]
fn the_counter_of_a_whole_cpu_keeps_its_own_scale() {
    let samples = [(2, 1, 10, 100, 50), (1, 0, 10, 100, 100), (1, 1, 20, 200, 100)];
    assert_eq!(gains(group(pmu::HARDWARE, false), &samples), [(20, 10), (10, 10), (20, 10)]);
}

#[test]
fn inherited_counters_run_for_each_thread() {
    let samples = [(1, 0, 10, 1, 1), (2, 0, 50, 1, 1), (1, 0, 12, 2, 2), (2, 0, 3, 1, 1)];
    assert_eq!(gains(group(pmu::HARDWARE, true), &samples), [(10, 10), (50, 50), (2, 2), (3, 3)]);
}

#[test]
fn a_reading_must_match_its_group() {
    let mut short = NewSample::default();
    short.counters.push((0, 1));
    let bytes = recording(Form::File, group(pmu::SOFTWARE, false), |writer| writer.sample(&short).unwrap());
    assert!(matches!(each_sample(&bytes, |_| {}), Err(Error::GroupSize { found: 1, expected: 2, .. })));
}

#[test]
fn context_records_are_read_back() {
    let mut code = Mmap::code(7, 0x1000, 0x2000, 0x3000, Path::new("/bin/exactly8"));
    (code.time, code.build_id) = (2, BuildId::new(&[9; 16]));
    let mut data = Mmap::data(7, 0x5000, 0x1000, 0, Path::new("/dev/shm"));
    (data.time, data.shared, data.inode) =
        (3, true, Some(Inode { major: 1, minor: 2, number: 3, generation: 4 }));
    let (mut comm, mut task) = (Comm::new(7, 8, "worker"), Task::new(9, 10, 7));
    (comm.time, comm.exec, task.time, task.parent_tid) = (1, true, 4, 8);
    let mut symbol = Ksymbol::new(1, 2, "bpf_prog");
    (symbol.is_bpf, symbol.removed, symbol.time) = (true, true, 5);
    let expected = [
        Record::Comm(comm.clone()),
        Record::Mmap(code.clone()),
        Record::Mmap(data.clone()),
        Record::Fork(task),
        Record::Exit(task),
        Record::Ksymbol(symbol.clone()),
    ];
    for (form, order) in FORMS.into_iter().zip([ByteOrder::Big, ByteOrder::Little]) {
        let mut header = crate::timer();
        header.byte_order = order;
        let bytes = recording(form, header, |writer| {
            writer.ksymbol(&symbol).unwrap();
            writer.mmap(&data).unwrap();
            writer.mmap(&code).unwrap();
            writer.comm(&comm).unwrap();
            writer.fork(&task).unwrap();
            writer.exit(&task).unwrap();
        });
        let mut found = Vec::new();
        open(&bytes).unwrap().read(|record| found.push(format!("{record:?}"))).unwrap();
        assert_eq!(found, expected.each_ref().map(|record| format!("{record:?}")));
    }
}

#[test]
fn a_loss_that_is_told_twice_counts_once() {
    let bytes = recording(Form::File, crate::timer(), |writer| {
        writer.lost(5, 1).unwrap();
        writer.throttle(2).unwrap();
        writer.lost_in_total(7).unwrap();
    });
    let summary = open(&bytes).unwrap().read(|_| {}).unwrap();
    assert_eq!((summary.lost, summary.throttles), (7, 1));
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

#[test]
fn deferred_call_chains_are_joined_to_their_samples() {
    let mut header = header_with(field::IP | field::TIME | field::CALLCHAIN, false);
    header.events[0].attr.set(flag::SAMPLE_ID_ALL, true);
    let bytes = recording(Form::File, header, |writer| {
        let chains = [
            &[context::KERNEL, 0xf0, context::USER_DEFERRED, 7][..],
            &[context::USER_DEFERRED, 7],
            &[context::USER_DEFERRED, 8],
        ];
        for (callchain, time) in chains.into_iter().zip(1..) {
            let mut sample = NewSample::new(1, 1, 0x10);
            (sample.time, sample.callchain) = (time, callchain.to_vec());
            writer.sample(&sample).unwrap();
        }
        writer.finish_round().unwrap();
        writer.raw_records(&crate::record(22, &words(&[7, 2, 0x10, 0x20, 4]))).unwrap();
        writer.finish_round().unwrap();
    });
    let mut chains = Vec::new();
    each_sample(&bytes, |sample| chains.push(sample.callchain.frames().collect::<Vec<_>>())).unwrap();
    let whole = [(CpuMode::Kernel, 0xf0), (CpuMode::User, 0x10), (CpuMode::User, 0x20)];
    assert_eq!(chains, [&whole[..], &whole[1..], &[]]);
}

#[test]
fn samples_that_a_filter_dropped_are_not_lost() {
    let bytes = recording(Form::File, header_with(field::IP, false), |writer| {
        let mut filtered = crate::record(13, &words(&[90_000]));
        filtered[4..6].copy_from_slice(&(1_u16 << 15).to_ne_bytes());
        writer.raw_records(&filtered).unwrap();
        writer.lost_in_total(3).unwrap();
    });
    let summary = open(&bytes).unwrap().read(|_| {}).unwrap();
    assert_eq!((summary.lost, summary.warnings), (3, vec![]));
}

#[test]
fn nothing_is_read_past_registers_of_an_unknown_form() {
    let bytes =
        recording(Form::File, header_with(field::IP | field::REGS_USER | field::WEIGHT, false), |writer| {
            writer.raw_records(&crate::record(9, &words(&[0x10, 2, 1, 2, 3, 4, 55]))).unwrap();
            writer
                .raw_records(&crate::record(9, &words(&[0x20, 2 | 4, 1, 2, 3, 4, 0x1_0001, 99, 66])))
                .unwrap();
        });
    let mut found = Vec::new();
    each_sample(&bytes, |sample| found.push((sample.ip, sample.weight.map(|weight| weight.latency))))
        .unwrap();
    assert_eq!(found, [(0x10, Some(55)), (0x20, None)]);
    assert_eq!(open(&bytes).unwrap().read(|_| {}).unwrap().warnings, [Warning::UnknownRegisters]);
}

#[test]
fn a_timers_closing_count_tells_the_time_without_samples() {
    for (form, format) in
        FORMS.into_iter().zip([read::ID | read::LOST, read::GROUP | read::ID | read::TIME_ENABLED])
    {
        let mut header = Header::new(vec![Event::precise("loads"), Event::timer()]);
        header.events[1].attr.read_format = format;
        let bytes = recording(form, header, |writer| {
            let mut sample = NewSample::new(1, 1, 0x10);
            sample.event_index = 1;
            writer.sample(&sample).unwrap();
            writer.cpu_time(1, 1_000_000).unwrap();
        });
        let time = open(&bytes).unwrap().read(|_| {}).unwrap().cpu_time.unwrap();
        assert_eq!((time.total, time.unsampled), (1_000_000, 750_000));
    }
}
