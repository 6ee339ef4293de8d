//! Recordings are written, changed byte by byte where need be, and read back.

mod containers;
mod damage;
mod ordering;
mod samples;

use std::io::Cursor;

use fieldprof_perfdata::{Error, Event, Header, NewSample, Reader, Record, Summary, Writer};
use proptest::test_runner::{Config, RngSeed};

type Memory = Writer<Cursor<Vec<u8>>>;

#[derive(Clone, Copy, Debug)]
enum Form {
    File,
    Pipe,
}

const FORMS: [Form; 2] = [Form::File, Form::Pipe];

fn seeded() -> Config {
    Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn recording(form: Form, header: Header, fill: impl FnOnce(&mut Memory)) -> Vec<u8> {
    let start = match form {
        Form::File => Writer::file,
        Form::Pipe => Writer::pipe,
    };
    let mut writer = start(Cursor::default(), header).unwrap();
    fill(&mut writer);
    writer.finish().unwrap().into_inner()
}

fn timer() -> Header {
    Header::new(vec![Event::timer()])
}

/// Writes a sample at each time, with that time as its address.
fn sample_at(writer: &mut Memory, times: impl IntoIterator<Item = u64>) {
    for time in times {
        let mut sample = NewSample::new(0, 0, time);
        sample.time = time;
        writer.sample(&sample).unwrap();
    }
}

/// The records that `fill` writes for [`timer`], with nothing around them.
fn bare_records(fill: impl FnOnce(&mut Memory)) -> Vec<u8> {
    recording(Form::Pipe, timer(), fill).split_off(recording(Form::Pipe, timer(), |_| {}).len())
}

fn record(kind: u32, body: &[u8]) -> Vec<u8> {
    [&kind.to_ne_bytes()[..], &[0, 0], &(8 + body.len() as u16).to_ne_bytes(), body].concat()
}

fn open(bytes: &[u8]) -> Result<Reader, Error> {
    Reader::from_stream(Cursor::new(bytes.to_vec()))
}

/// Each sample's address.
fn addresses(reader: Result<Reader, Error>) -> Result<(Vec<u64>, Summary), Error> {
    let mut addresses = Vec::new();
    let summary = reader?.read(|record| {
        if let Record::Sample(sample) = record {
            addresses.push(sample.ip);
        }
    })?;
    Ok((addresses, summary))
}

fn word(bytes: &[u8], index: usize) -> u64 {
    u64::from_ne_bytes(bytes.as_chunks().0[index])
}

fn set_word(bytes: &mut [u8], index: usize, value: u64) {
    bytes.as_chunks_mut().0[index] = value.to_ne_bytes();
}

/// Words of the file header.
const DATA_OFFSET: usize = 5;
const DATA_SIZE: usize = 6;
const FEATURES: usize = 9;
