//! Each cause of waiting gets its remedy, and each patch leaves the program's output as it was.

use fieldprof_test_support::{Sandbox, testdata};
use serde_json::Value;

use crate::{apply_patch, items, project, record};

struct Case {
    sandbox: Sandbox,
    build: String,
    remedies: Vec<Value>,
}

impl Case {
    fn new(file: &str, change: (&str, &str)) -> Option<Self> {
        let sandbox = Sandbox::default();
        let build = project(&sandbox, file, change)?;
        record(&sandbox, &["./app"])?;
        Some(Self { remedies: items(&sandbox.json(&["advise"])["remedies"]).to_vec(), sandbox, build })
    }

    fn remedy(&self, kind: &str) -> Option<&Value> {
        self.remedies.iter().find(|it| it["kind"] == kind)
    }

    /// The remedy of a kind, which must be first or second.
    fn leading(&self, kind: &str) -> &Value {
        self.remedies
            .iter()
            .take(2)
            .find(|it| it["kind"] == kind)
            .unwrap_or_else(|| panic!("{:#?}", self.remedies))
    }

    /// Returns the patch.
    fn keeps_its_output(&self) -> String {
        let before = self.sandbox.run("./app", &[]);
        apply_patch(&self.sandbox, &[]);
        self.sandbox.run("sh", &["-c", &self.build]);
        assert_eq!(self.sandbox.run("./app", &[]), before);
        std::fs::read_to_string(self.sandbox.path("advice.patch")).unwrap()
    }
}

fn the_loop(file: &str) -> String {
    let source = std::fs::read_to_string(testdata("remedies").join(file)).unwrap();
    format!("{file}:{}\"", 1 + source.lines().position(|line| line.contains("/* the loop */")).unwrap())
}

#[test]
fn independent_reads_get_a_prefetch() {
    let Some(case) = Case::new("gather.c", ("", "")) else { return };
    let remedy = case.leading("prefetch");
    assert!(
        remedy["where"].to_string().ends_with(&the_loop("gather.c")) && remedy["distance"] == 16,
        "{remedy}"
    );
    assert!(
        case.keeps_its_output()
            .contains("if (i + 16 < count) __builtin_prefetch(&accounts[orders[i + 16]].balance);")
    );
}

#[test]
fn no_patch_reads_further_than_a_loop_that_may_end_early() {
    let Some(case) = Case::new("gather.c", ("/* the loop */", "if (orders[i] == ~0u) break;")) else {
        return;
    };
    let remedy = case.leading("prefetch");
    assert!(
        remedy["patch"].is_null() && remedy["sketch"].to_string().contains("__builtin_prefetch"),
        "{remedy}"
    );
}

#[test]
fn the_loop_of_some_look_ups_may_be_in_their_caller() {
    let Some(case) = Case::new("multiget.c", ("", "")) else { return };
    let remedy = case.leading("prefetch");
    assert!(
        remedy["where"].to_string().ends_with(&the_loop("multiget.c")) && remedy["function"] == "get_all",
        "{remedy}"
    );
    assert!(case.remedy("container").is_some() && case.remedy("reorder").is_none());
}

#[test]
fn chained_reads_get_huge_pages_until_they_have_them() {
    let Some(case) = Case::new("chain.c", ("", "")) else { return };
    assert!(case.remedy("prefetch").is_none(), "{:#?}", case.remedies);
    let modes = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap_or_default();
    if !modes.contains("[madvise]") {
        return fieldprof_test_support::skip("huge pages are not given on request here");
    }
    assert_eq!(case.leading("huge_pages")["environment"]["GLIBC_TUNABLES"], "glibc.malloc.hugetlb=1");
    record(&case.sandbox, &["env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1", "./app"]);
    assert_eq!(items(&case.sandbox.json(&["advise"])["remedies"]), [] as [Value; 0]);
}

#[test]
fn a_tree_that_is_only_searched_becomes_a_hash_table() {
    let Some(case) = Case::new("tree.cpp", ("", "")) else { return };
    assert_eq!(case.leading("container")["owner"], "Prices.by_item_");
    assert!(case.keeps_its_output().contains("+    std::unordered_map<long, long> by_item_;"));
}

#[test]
fn a_tree_whose_order_is_used_keeps_it() {
    for change in [
        ("// IN_ORDER", "sum += prices.first();"),
        ("return found ==", "if (!item) ++found; return found =="),
    ] {
        let Some(case) = Case::new("tree.cpp", change) else { return };
        let remedy = case.leading("container");
        assert!(
            remedy["patch"].is_null() && remedy["evidence"].to_string().contains("goes through it in order"),
            "{remedy}"
        );
    }
}

#[test]
fn a_scattered_list_gets_an_array_or_a_pool() {
    let Some(case) = Case::new("list.c", ("", "")) else { return };
    assert_eq!(
        (&case.leading("container")["owner"], &case.leading("pool")["type"]),
        (&"queue.jobs".into(), &"struct job".into())
    );
}

#[test]
fn the_allocators_own_list_gets_no_container() {
    let Some(case) = Case::new("frees.c", ("", "")) else { return };
    assert_eq!(case.remedy("container"), None);
    assert!(case.sandbox.text(&["report"]).contains("waits for memory"));
}

#[test]
fn a_struct_within_a_generic_element_is_split() {
    let Some(case) = Case::new("roads.rs", ("", "")) else { return };
    assert_eq!(case.leading("split")["type"], "roads::Road");
    assert!(case.keeps_its_output().contains("cold: Box<RoadCold>,"));
}

#[test]
fn a_split_that_would_not_compile_has_no_patch() {
    let Some(case) = Case::new("roads.rs", ("#[derive(Clone)]", "#[derive(Clone, Copy)]")) else { return };
    assert!(case.leading("split")["patch"].is_null());
}

#[test]
fn a_cached_program_gets_none() {
    let Some(case) = Case::new("divisions.c", ("", "")) else { return };
    assert_eq!(case.remedies, [] as [Value; 0]);
    assert_eq!(case.sandbox.text(&["advise", "--patch"]), "");
}

#[test]
fn a_new_order_keeps_the_output() {
    for file in ["flows.c", "ledger.rs"] {
        let Some(case) = Case::new(file, ("", "")) else { return };
        assert!(case.leading("reorder")["gain_percent"].as_f64() < Some(40.0));
        case.keeps_its_output();
    }
}
