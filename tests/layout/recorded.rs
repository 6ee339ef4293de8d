//! Layouts with samples.

use fieldprof_profile::{Event, Hit, Member, Profile, ProfiledType, Row, Source, Subject};
use fieldprof_test_support::Sandbox;

use crate::{open, shapes};

const CONN: usize = 0;
const BOARD: usize = 1;

fn member(offset: u64, field: &str, indexes: &[u32]) -> Member {
    let mut member = Member::default();
    (member.offset, member.field, member.indexes) = (offset, field.into(), indexes.into());
    member
}

fn row(ty: usize, member: Member, also: &[Member], [loads, stores]: [u64; 2], line: u32) -> Row {
    let (mut row, mut hit, mut source) = (Row::default(), Hit::default(), Source::default());
    (hit.ty, hit.member, hit.also) = (ty, member, also.into());
    (source.file, source.line) = ("/src/serve.c".into(), line);
    (row.subject, row.source, row.function) = (Subject::Hit(hit), Some(source), Some("serve".into()));
    (row.counts.loads, row.counts.stores) = (loads, stores);
    (row.counts.samples, row.counts.period) = (loads + stores, loads + stores);
    row
}

/// `program`, and a profile of it in `saved` with 200 samples of its first event.
fn saved(events: &[&str]) -> Sandbox {
    let sandbox = shapes("gcc", &[]);
    let (_, types) = open(&sandbox.path("program"));
    let mut profile = Profile::default();
    for name in ["conn", "board"] {
        let (mut ty, layout) = (ProfiledType::default(), types.layout(types.types_named(name)[0]).unwrap());
        (ty.name, ty.identity, ty.size, ty.is_aggregate) =
            (layout.name.clone(), layout.identity, layout.size, true);
        ty.layout = Some(layout);
        profile.types.push(ty);
    }
    profile.rows = vec![
        row(CONN, member(0, "state", &[0]), &[], [60, 0], 10),
        row(CONN, member(0, "state", &[0]), &[], [0, 20], 11),
        row(CONN, member(88, "counts.hits", &[6, 0]), &[member(96, "counts.miss", &[6, 1])], [0, 40], 12),
        row(CONN, member(128, "users", &[7]), &[], [0, 28], 13),
        row(CONN, member(84, "(hole)", &[]), &[], [2, 0], 14),
        row(BOARD, member(28, "lamp[2].off", &[1, 1]), &[], [50, 0], 15),
    ];
    for (index, name) in events.iter().enumerate() {
        profile.events.push(Event { name: (*name).into(), ..Event::default() });
        if index > 0 {
            let mut other = row(CONN, member(136, "last", &[8]), &[], [7, 0], 16);
            other.event = index;
            profile.rows.push(other);
        }
    }
    profile.recount();
    fieldprof_export::write(&profile, std::fs::File::create(sandbox.path("saved")).unwrap()).unwrap();
    sandbox
}

/// The lines of a print, each with single spaces.
fn print(sandbox: &Sandbox, options: &[&str]) -> Vec<String> {
    let text = sandbox.text(&[&["layout", "-i", "saved"], options].concat());
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn assert_in_order(lines: &[String], expected: &[&str]) {
    let mut rest = lines.iter();
    for start in expected {
        assert!(rest.any(|line| line.starts_with(start)), "no `{start}` in its place in {lines:#?}");
    }
}

#[test]
fn the_hottest_type_has_figures_subtotals_and_hot_members_expanded() {
    let sandbox = saved(&["cycles"]);
    let lines = print(&sandbox, &["--lines"]);
    let expected = [
        "200 samples of cycles",
        "percent samples loads stores",
        "75.0% 150 62 88 struct conn {",
        "40.0% 80 60 20 char state; /* 0 1 */",
        "30.0% 60 60 // serve.c:10 in serve",
        "10.0% 20 20 // serve.c:11 in serve",
        "40.0% 80 60 20 /* cacheline 0 subtotal */",
        "/* --- cacheline 1 boundary",
        "20.0% 40 40 long int hits; /* 88 8 */",
        "long int miss; /* 96 8 */ // also covered by 40 samples",
        "21.0% 42 2 40 /* cacheline 1 subtotal */",
        "14.0% 28 28 _Atomic long int users",
        "1.0% 2 2 /* (hole) at 84 */",
        "14.0% 28 28 /* cacheline 2 subtotal */",
    ];
    assert_in_order(&lines, &expected);
    assert!(!lines.iter().any(|line| line.contains("struct board")));
    assert_in_order(&print(&sandbox, &["--depth", "0"]), &["20.0% 40 40 tally counts; /* 88 16 */"]);
    assert_in_order(
        &print(&sandbox, &["--top", "2"]),
        &["75.0% 150", "25.0% 50 50 struct board", "25.0% 50 50 int off;"],
    );
    assert!(sandbox.text(&["layout", "-i", "saved", "--color", "always"]).contains("\x1b[1;31m40.0%"));
}

#[test]
fn every_format_counts_each_sample_once() {
    let sandbox = saved(&["cycles"]);
    let samples = |list: &serde_json::Value| {
        list.as_array().unwrap().iter().map(|item| item["samples"].as_u64().unwrap()).sum::<u64>()
    };
    let conn = &sandbox.json(&["layout", "conn", "-i", "saved"])["types"][0];
    assert_eq!(conn["samples"], 150);
    assert_eq!(
        [samples(&conn["members"]) + samples(&conn["unplaced"]), samples(&conn["cachelines"])],
        [150; 2]
    );
    for options in [&["--all"][..], &["--all", "-E", "--lines"]] {
        let csv = print(&sandbox, &[options, &["--format", "csv"]].concat());
        let column = |row: &String| row.split_once(",cycles,")?.1.split(',').next()?.parse::<u64>().ok();
        assert_eq!(csv.iter().filter_map(column).sum::<u64>(), 200);
    }
    let svg = print(&sandbox, &["--format", "svg"]).concat();
    assert!(svg.contains("<svg") && svg.contains("state"));
}

#[test]
fn events_stand_side_by_side() {
    let sandbox = saved(&["cycles", "page-faults"]);
    let expected =
        ["cycles samples loads stores page-faults samples", "75.0% 150 62 88 100.0% 7 7 struct conn {"];
    assert_in_order(&print(&sandbox, &["conn"]), &expected);
    let json = sandbox.json(&["layout", "conn", "-i", "saved"]);
    assert_eq!([0, 1].map(|event| json["types"][event]["samples"].as_u64()), [Some(150), Some(7)]);
}

#[test]
fn a_binary_supplies_typedefs_and_types_without_samples() {
    let sandbox = saved(&["cycles"]);
    let lines = print(&sandbox, &["conn_t", "job", "--binary", "program"]);
    assert_in_order(&lines, &["75.0% 150 62 88 struct conn {", "struct job {"]);
    assert!(lines.iter().any(|line| line.ends_with("shapes.c:4, no samples */")));
    assert!(sandbox.error(&["layout", "con", "-i", "saved"], 1).contains("did you mean `struct conn`?"));
    assert!(sandbox.error(&["layout", "conn"], 1).contains("--binary"));
}
