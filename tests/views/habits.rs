//! What every command does alike.

use std::process::Command;

use fieldprof_test_support::{Sandbox, stdout, tool};

use crate::fixture;

/// The commands that `--help` lists.
pub fn commands() -> Vec<String> {
    let help = Sandbox::default().text(&["--help"]);
    let lines =
        help.lines().skip_while(|&line| line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names =
        lines.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|&name| name != "help").map(str::to_owned).collect();
    assert!(names.len() >= 17, "{help}");
    names
}

#[test]
fn every_command_has_an_example_and_a_manual_page() {
    let sandbox = Sandbox::default();
    sandbox.text(&["man", "-o", "man1"]);
    for command in commands() {
        let help = sandbox.text(&[&command, "--help"]);
        let examples = help.split_once("\nExample").unwrap_or_default().1;
        assert!(examples.contains(&format!("fieldprof {command}")), "{command} has no example");
        let page = std::fs::read_to_string(sandbox.path(&format!("man1/fieldprof-{command}.1"))).unwrap();
        assert!(page.split_once(".SH EXAMPLES").unwrap().1.contains(&format!("fieldprof {command}")));
    }
    let Some(man) = tool("man") else { return };
    let page = stdout(Command::new(man).arg("-l").arg(sandbox.path("man1/fieldprof.1")));
    assert!(page.contains("fieldprof-report(1)"), "{page}");
}

#[test]
fn bash_completes_commands_and_options() {
    let sandbox = Sandbox::default();
    sandbox.write("completions", sandbox.text(&["completions", "bash"]));
    let complete = |words: &str| {
        let script = format!(
            "source completions; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _fieldprof fieldprof ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        sandbox.run("bash", &["-c", &script])
    };
    assert_eq!(complete("fieldprof lay"), "layout\n");
    assert_eq!(complete("fieldprof export --format par"), "parquet\n");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = fixture::server();
    let commands = [
        "report",
        "report --format json",
        "report --format csv",
        "layout",
        "layout --format svg",
        "annotate",
        "scan server",
        "info",
        "advise",
        "sharing",
        "diff perf.data perf.data",
        "html -o -",
        "export -o -",
        "export -o - --format pprof",
        "export -o - --format parquet",
        "export --format folded --event mem-loads",
        "completions zsh",
        "man",
    ];
    for command in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            sandbox.fieldprof(&command.split(' ').collect::<Vec<_>>()).stdout(writer).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !message.contains("pipe"), "{command}: {message}");
    }
}

#[test]
fn perfs_spellings_work() {
    let sandbox = fixture::server();
    let same = |perf: &[&str], ours: &[&str]| assert_eq!(sandbox.text(perf), sandbox.text(ours));
    same(&["report", "-s", "type,typeoff", "--stdio"], &["report", "--by", "field"]);
    same(&["annotate", "--data-type=conn", "--stdio"], &["layout", "conn"]);
    same(
        &["report", "--dsos", "server", "-k", "server", "-s", "sym"],
        &["report", "--dso", "server", "--by", "function"],
    );
}

#[test]
fn names_stay_text() {
    let sandbox = fixture::server();
    fixture::record_contention(&sandbox, "perf.data");
    const ACTIVE: [char; 3] = ['\x1b', '\u{202e}', '\u{61c}'];
    let mut bytes = std::fs::read(sandbox.path("server")).unwrap();
    for (name, patched) in [("requests\0", "requ\x1b[Jx\0"), ("expire\0", "e\u{202e}\u{61c}\0")] {
        while let Some(at) = bytes.windows(name.len()).position(|window| window == name.as_bytes()) {
            bytes[at..at + name.len()].copy_from_slice(patched.as_bytes());
        }
    }
    sandbox.write("server", bytes);
    // A binary that is newer than its recording would be refused.
    sandbox.write("perf.data", std::fs::read(sandbox.path("perf.data")).unwrap());
    sandbox.write("breach", "[[type]]\nname = 'conn'\nmax_size = 1");
    let report = sandbox.json(&["report", "--by", "instruction", "--event", "mem-stores"]);
    let explain = format!("explain {}", report["rows"][0]["address"].as_str().unwrap());
    let commands = [
        "annotate",
        &explain,
        "scan server --type conn",
        "advise conn",
        "sharing",
        "diff perf.data perf.data",
        "check breach -b server",
    ];
    for (command, format) in
        commands.into_iter().flat_map(|it| ["text", "json", "csv"].map(|format| (it, format)))
    {
        let arguments: Vec<_> = command.split(' ').chain(["--format", format]).collect();
        let output = sandbox.fieldprof(&arguments).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!text.contains(ACTIVE), "{arguments:?}: {text:?}");
        assert!(format != "text" || text.contains("[Jx"), "{command}: {text}");
    }
    sandbox.text(&["export", "-o", "out.pb.gz", "--frames", "field,function"]);
    let texts = [
        sandbox.run("gzip", &["-dc", "out.pb.gz"]).replace('\x1b', ""),
        sandbox.text(&["export", "--format", "folded"]),
        sandbox.text(&["html", "-o", "-"]),
    ];
    assert!(texts.iter().all(|text| text.contains("u{202e}") && !text.contains(ACTIVE)));
}

#[test]
fn threads_on_one_processor_are_not_said_to_be_free_of_contention() {
    let sandbox = fixture::server();
    fixture::record_time_slices(&sandbox, "perf.data");
    assert!(sandbox.text(&["sharing"]).contains("ran on one processor"));
    assert!(sandbox.text(&["html", "-o", "-"]).contains("ran on one processor"));
}

#[test]
fn no_csv_cell_is_a_formula() {
    let sandbox = Sandbox::default();
    let member =
        r#"{"name": "@SUM(1)", "specifier": "+cmd", "declarator": "@SUM(1)", "bit_size": 64, "size": 8}"#;
    let profile = format!(
        r#"{{"fieldprof_profile": 1, "profile": {{
            "events": [{{"name": "-2+3"}}],
            "types": [{{"name": "=1+1", "size": 8, "is_aggregate": true,
                        "layout": {{"name": "=1+1", "size": 8, "members": [{member}]}}}}],
            "rows": [{{"subject": {{"hit": {{"member": {{"field": "@SUM(1)", "indexes": [0]}}}}}},
                       "counts": {{"samples": 1}}}}]}}}}"#
    );
    sandbox.write("perf.data", profile);
    for command in [&["report"][..], &["layout"], &["diff", "perf.data", "perf.data"]] {
        let csv = sandbox.text(&[command, &["--format", "csv"]].concat());
        assert!(csv.contains("'=1+1"), "{csv}");
        assert!(
            !csv.split([',', '\n']).any(|cell| cell.trim_matches('"').starts_with(['=', '@', '+'])),
            "{csv}"
        );
    }
}
