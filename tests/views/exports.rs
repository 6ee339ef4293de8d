//! Other tools' formats. `cargo xtask fleet` reads the Parquet files with other engines.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use fieldprof_test_support::{stdout, tool};

use crate::fixture;

#[test]
fn folded_stacks_count_every_sample_of_one_event() {
    let sandbox = fixture::server();
    let expected = "\
(unknown);(address not mapped) 2
struct conn;fd;poll_all 10
struct conn;idle.deadline;expire 20
struct conn;next;poll_all 60
struct stats;buckets[];account 8
";
    let text = sandbox.text(&["export", "--format", "folded"]);
    assert_eq!(text.replace(".constprop.0", "").replace(".isra.0", ""), expected);
    let arguments = ["export", "--format=folded", "--event=mem-stores", "--frames=type", "--weight=period"];
    assert_eq!(sandbox.text(&arguments), "struct conn 30000\nstruct stats 5000\n");
}

enum Field<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

fn varint(bytes: &mut &[u8]) -> u64 {
    let (number, rest) = bytes.split_at(bytes.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1);
    *bytes = rest;
    number.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f))
}

/// The values of one field of a protocol buffer.
fn fields(mut bytes: &[u8], tag: u64) -> Vec<Field<'_>> {
    let mut found = Vec::new();
    while !bytes.is_empty() {
        let (key, number) = (varint(&mut bytes), varint(&mut bytes));
        let field = match key & 7 {
            0 => Field::Number(number),
            _ => Field::Bytes(bytes.split_off(..number as usize).unwrap()),
        };
        found.extend((key >> 3 == tag).then_some(field));
    }
    found
}

fn messages(bytes: &[u8], tag: u64) -> Vec<&[u8]> {
    fields(bytes, tag)
        .into_iter()
        .map(|field| if let Field::Bytes(bytes) = field { bytes } else { &[] })
        .collect()
}

fn numbers(bytes: &[u8], tag: u64) -> Vec<usize> {
    let unpack = |field| match field {
        Field::Number(number) => vec![number],
        Field::Bytes(mut bytes) => {
            std::iter::from_fn(|| (!bytes.is_empty()).then(|| varint(&mut bytes))).collect()
        }
    };
    fields(bytes, tag).into_iter().flat_map(unpack).map(|number| number as usize).collect()
}

#[test]
fn pprof_has_types_and_members_as_frames() {
    let sandbox = fixture::server();
    sandbox.text(&["export", "-o", "types.pb.gz", "--label", "host=web1", "--event", "mem-loads"]);
    sandbox.run("gzip", &["-d", "types.pb.gz"]);
    let profile = fs::read(sandbox.path("types.pb")).unwrap();
    let text = |index: usize| std::str::from_utf8(messages(&profile, 6)[index]).unwrap();
    let with_id =
        |tag, id| messages(&profile, tag).into_iter().find(|item| numbers(item, 1) == [id]).unwrap();
    let frame = |&location: &usize| {
        let line = messages(with_id(4, location), 4)[0];
        text(numbers(with_id(5, numbers(line, 1)[0]), 2)[0])
    };
    let columns: Vec<_> = messages(&profile, 1).iter().map(|column| text(numbers(column, 1)[0])).collect();
    assert_eq!((text(0), &columns[..]), ("", &["mem-loads", "samples", "loads", "stores", "latency"][..]));

    let mut stacks = BTreeMap::new();
    for sample in messages(&profile, 2) {
        let label = |label: &&[u8]| (text(numbers(label, 1)[0]), text(numbers(label, 2)[0]));
        assert!(messages(sample, 3).iter().any(|each| label(each) == ("host", "web1")));
        stacks.insert(numbers(sample, 1).iter().map(frame).collect::<Vec<_>>(), numbers(sample, 2));
    }
    assert_eq!(stacks[&vec!["struct conn.idle.deadline", "struct conn"]], [20_000, 20, 20, 0, 5000]);
    assert_eq!(stacks.values().map(|values| values[1]).sum::<usize>(), 100);
}

#[test]
fn the_same_samples_give_the_same_bytes_on_any_number_of_threads() {
    let sandbox = fixture::server();
    for (command, file) in
        [("export", "a.fieldprof"), ("export", "a.parquet"), ("export", "a.pprof"), ("html", "a.html")]
    {
        let written = ["1", "4"].map(|threads| {
            stdout(sandbox.fieldprof(&[command, "-o", file]).env("RAYON_NUM_THREADS", threads));
            fs::read(sandbox.path(file)).unwrap()
        });
        assert!(written[0] == written[1], "{file}");
    }
    assert!(fs::read(sandbox.path("a.parquet")).unwrap().starts_with(b"PAR1"));
}

#[test]
fn an_option_of_another_format_is_bad_usage() {
    let sandbox = fieldprof_test_support::Sandbox::default();
    assert!(sandbox.error(&["export", "--label", "host=a"], 2).contains("--format parquet"));
    assert!(sandbox.error(&["export", "-o", "a.parquet", "-l", "a=1", "-l", "a=2"], 2).contains("twice"));
}

#[test]
fn the_picture_is_well_formed_xml_whatever_the_names() {
    let Some(python) = tool("python3") else { return };
    let sandbox = fieldprof_test_support::Sandbox::default();
    fixture::build(&sandbox, "names.cpp", "names", &[]);
    let picture = sandbox.text(&["layout", "script<script<int>>", "--binary", "names", "--format", "svg"]);
    let texts = "import sys, xml.etree.ElementTree as t; print(*t.parse(sys.argv[1]).getroot().itertext(), sep='\\n')";
    let texts = stdout(Command::new(python).args(["-c", texts]).arg(sandbox.write("a.svg", picture)));
    assert!(texts.contains("script<script<int>") && texts.lines().any(|line| line == "count"), "{texts}");
}
