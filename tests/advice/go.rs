//! A Go program, from its report to its patch.

use fieldprof_test_support::{Sandbox, testdata, tool};
use serde_json::Value;

use crate::sharing::both_cores;
use crate::{apply_patch, items, record};

/// Builds `testdata/go/store.go` with a statement added, and records one of its modes.
fn recorded(mode: &str, statement: &str) -> Option<Sandbox> {
    let (sandbox, source) = (Sandbox::default(), std::fs::read_to_string(testdata("go/store.go")).unwrap());
    sandbox.write("store.go", source.replace("// AFTER THE AUDIT", &format!("; {statement}")));
    sandbox.run(tool("go")?, &["build", "-o", "app", "store.go"]);
    record(&sandbox, &["./app", mode])?;
    Some(sandbox)
}

fn percent(report: &Value, is_wanted: impl Fn(&Value) -> bool) -> f64 {
    items(&report["rows"])
        .iter()
        .filter(|row| is_wanted(row))
        .map(|row| row["percent"].as_f64().unwrap())
        .sum()
}

#[test]
fn a_look_up_is_charged_to_its_map() {
    let Some(sandbox) = recorded("find", "") else { return };
    let report = sandbox.json(&["report", "--by", "owner,type,function"]);
    let in_find = |row: &Value| row["function"] == "main.(*Bank).find";
    let is_map = |row: &Value| {
        row["type"] == "map[string]int" && row["owner"].as_str().is_some_and(|it| it.ends_with(".byName"))
    };
    assert!(
        percent(&report, |row| in_find(row) && is_map(row)) > 0.8 * percent(&report, in_find).max(20.0),
        "{report}"
    );
}

#[test]
fn the_collector_is_a_reason_of_its_own() {
    let Some(sandbox) = recorded("collect", "") else { return };
    let report = sandbox.json(&["report", "--by", "type"]);
    assert!(percent(&report, |row| row["reason"] == "garbage_collector") > 70.0, "{report}");
}

#[test]
fn goroutines_share_falsely_whichever_threads_they_run_on() {
    let Some(sandbox) = both_cores().and_then(|_cores| recorded("count", "")) else { return };
    let document = sandbox.json(&["sharing"]);
    let finding = &document["findings"][0];
    assert_eq!([&finding["kind"], &finding["type"]], ["false", "main.Counters"], "{document}");
    assert_eq!(items(&document["findings"]).len(), 1, "{document}");
    apply_patch(&sandbox, &["Counters"]);
    sandbox.run("go", &["vet", "store.go"]);
    let source = std::fs::read_to_string(sandbox.path("store.go")).unwrap();
    assert!(source.contains("\treceived int64\n\t_        ["), "{source}");
}

#[test]
fn layouts_and_patches_are_in_go() {
    let Some(sandbox) = recorded("audit", "") else { return };
    let layout = sandbox.text(&["layout", "Account"]);
    let words = Vec::from_iter(layout.split_whitespace()).join(" ");
    assert!(words.contains("type main.Account struct {") && words.contains("Notes [200]uint8"), "{layout}");
    let before = sandbox.run("./app", &["audit"]);
    apply_patch(&sandbox, &["Account"]);
    let source = std::fs::read_to_string(sandbox.path("store.go")).unwrap();
    assert!(source.contains("\tBalance int64 `unit:\"cents\"`\n\tLimit   int64\n"), "{source}");
    assert!(source.contains("holder.\n\tNotes "), "{source}");
    assert_eq!(sandbox.run("go", &["run", "store.go", "audit"]), before);
}

#[test]
fn an_order_that_shows_is_kept() {
    for (statement, why) in [
        ("fmt.Sprint(bank.accounts[0])", "reach an interface"),
        ("fmt.Sprint(bank)", "reach an interface"),
        ("type View Account; fmt.Sprint(View(bank.accounts[0]))", "may be converted"),
        ("fmt.Sprint(func(Account) {})", "reach an interface"),
        ("bank.accounts = []Account{{1, [200]byte{}, 2, [200]byte{}, 3}}", "by position"),
    ] {
        let Some(sandbox) = recorded("audit", &format!("if len(os.Args) > 5 {{ {statement} }}")) else {
            return;
        };
        assert!(
            sandbox.fieldprof(&["advise", "--patch", "Account"]).output().unwrap().stdout.is_empty(),
            "{statement}"
        );
        let advice = sandbox.text(&["advise", "Account"]);
        assert!(Vec::from_iter(advice.split_whitespace()).join(" ").contains(why), "{advice}");
    }
}

#[test]
fn code_that_is_not_in_the_binary_counts_too() {
    let Some(sandbox) = recorded("audit", "") else { return };
    assert_eq!(sandbox.json(&["report", "--by", "owner"])["rows"][0]["owner"], "Bank.accounts");
    let has_patch =
        || !sandbox.fieldprof(&["advise", "--patch", "Account"]).output().unwrap().stdout.is_empty();
    for (file, text, is_harmless) in [
        ("store_test.go", "package main\nfunc sum() int64 { return new(Bank).audit() }\n", true),
        ("store_test.go", "package main\nimport \"fmt\"\nfunc Example() { fmt.Println(Bank{}) }\n", false),
        ("fast_amd64.s", "", false),
    ] {
        let path = sandbox.write(file, text);
        assert_eq!(has_patch(), is_harmless, "{file}: {text}");
        std::fs::remove_file(path).unwrap();
    }
}
