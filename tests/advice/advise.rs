//! What gets advice, and what does not.

use std::sync::LazyLock;

use fieldprof_test_support::{Sandbox, skip};
use serde_json::Value;

use crate::workload::{Loop, recorded};
use crate::{items, strings};

const TYPES: &str = "
#include <sys/stat.h>
struct scattered { long a; char x[64]; long b; char y[64]; long c; char z[40]; };
struct two_jobs { long a; long p; char x[48]; long b; long q; char y[48]; };
struct good { long d, e, f; char x[40]; };
struct rarely { long g, h; char x[48]; long errors; char y[56]; };
struct shifted { long i, j, k, l; long x[4]; };
struct bulky { float u, v; char x[248]; };
struct holes { char m; long n; char o; long p; char q; long r; char s; long t; char u; };
struct wire { char kind[60]; long stamp; char rest[60]; } __attribute__((packed));
struct base { long kind; };
struct derived { struct base base; char x[64]; long a; char y[64]; long b; };
struct inner { long v; char x[120]; long w; };
struct outer { int count; struct inner inner; };
struct called { long r; char x[120]; long s; char y[56]; };
struct unused { long a, b; } unused;
__attribute__((noinline)) long get_s(struct called *called) { return called->s * called->s; }
";

static RECORDED: LazyLock<Option<Sandbox>> = LazyLock::new(|| {
    let loops = [
        Loop::new("struct scattered", "o->c += o->a + o->b"),
        Loop::new("struct two_jobs", "sum += o->a + o->b"),
        Loop::new("struct two_jobs", "sum += o->p * o->q"),
        Loop::new("struct good", "o->f += o->d + o->e"),
        Loop::new("struct rarely", "sum += o->g + o->h; if (__builtin_expect(sum == 12345, 0)) o->errors++"),
        Loop { start: 48, ..Loop::new("struct shifted", "sum += o->i + o->j + o->k + o->l") },
        Loop {
            is_in_order: true,
            ..Loop::new(
                "struct bulky",
                "for (int n = 0; n < 200; n++) *(volatile float *)&o->u += *(volatile float *)&o->v",
            )
        },
        Loop::new("struct holes", "sum += o->m + o->n + o->o + o->p + o->q + o->r + o->s + o->t + o->u"),
        Loop::new("struct wire", "sum += o->stamp"),
        Loop::new("struct derived", "sum += o->a + o->b"),
        Loop::new("struct outer", "sum += o->inner.v + o->inner.w"),
        Loop::new("struct called", "sum += o->r; sum ^= get_s(&all[ANY ^ 1])"),
        Loop::new("struct stat", "sum += o->st_dev + o->st_ctim.tv_nsec"),
    ];
    recorded("gcc -fno-ipa-sra", TYPES, &loops)
});

fn recording() -> Option<&'static Sandbox> {
    if RECORDED.is_none() {
        skip("this machine does not let a program be recorded, or has no compiler");
    }
    RECORDED.as_ref()
}

/// Runs `test` on the advice for a type, which must have some.
fn with_advice(name: &str, test: impl Fn(&Value)) {
    let Some(sandbox) = recording() else { return };
    let document = sandbox.json(&["advise", name]);
    assert_eq!(items(&document["advice"]).len(), 1, "{document}");
    test(&document["advice"][0]);
}

fn offset(advice: &Value, member: &str) -> u64 {
    let place = strings(&advice["order"]).iter().position(|&name| name == member).unwrap();
    advice["offsets"][place].as_u64().unwrap()
}

fn hot_lines(advice: &Value) -> (u64, u64) {
    (advice["hot_lines_before"].as_u64().unwrap(), advice["hot_lines_after"].as_u64().unwrap())
}

#[test]
fn scattered_members_come_together_with_reasons() {
    with_advice("scattered", |advice| {
        assert_eq!(strings(&advice["order"]), ["a", "b", "c", "x", "y", "z"]);
        assert_eq!(hot_lines(advice), (3, 1));
        let group = &advice["groups"][0];
        assert_eq!((strings(&group["reads"]), strings(&group["writes"])), (vec!["a", "b"], vec!["c"]));
        assert_eq!(advice["moves"][1]["reason"], "written in use0, which also uses a and b");
    });
}

#[test]
fn each_loop_gets_its_own_group() {
    with_advice("two_jobs", |advice| {
        assert_eq!(items(&advice["groups"]).len(), 2);
        assert!(
            items(&advice["groups"])
                .iter()
                .all(|group| group["lines_before"] == 2.0 && group["lines_after"] == 1.0)
        );
    });
}

#[test]
fn good_layouts_are_left_alone() {
    let Some(sandbox) = recording() else { return };
    let document = sandbox.json(&["advise", "good", "rarely", "unused"]);
    assert_eq!((items(&document["advice"]).len(), items(&document["unchanged"]).len()), (0, 3), "{document}");
    assert!(sandbox.text(&["advise", "good"]).contains("nothing is worth changing"));
}

#[test]
fn the_sampled_start_of_objects_counts() {
    with_advice("shifted", |advice| {
        assert_eq!((&advice["starts"], hot_lines(advice)), (&serde_json::json!([48]), (2, 1)));
        assert!(offset(advice, "i") >= 16, "{advice}");
    });
}

#[test]
fn cold_bulk_in_an_array_is_split_off() {
    with_advice("bulky", |advice| {
        let split = &advice["split"];
        assert_eq!((strings(&split["hot"]), strings(&split["cold"])), (vec!["u", "v"], vec!["x"]));
        assert!(split["advised"] == true && split["hot_size"] == 16);
    });
}

#[test]
fn holes_are_filled() {
    with_advice("holes", |advice| {
        assert!(advice["size_before"] == 72 && advice["size_after"] == 40, "{advice}")
    });
}

#[test]
fn contracts_are_kept() {
    with_advice("derived", |advice| assert_eq!(advice["order"][0], "base"));
    let Some(sandbox) = recording() else { return };
    let document = sandbox.json(&["advise", "wire", "stat"]);
    let unchanged = |name: &str| items(&document["unchanged"]).iter().find(|it| it["type"] == name).unwrap();
    assert!(unchanged("struct wire")["verdict"].to_string().contains("is packed"), "{document}");
    assert_eq!(unchanged("struct wire")["straddles"][0]["member"], "stamp");
    assert!(unchanged("struct stat")["verdict"].to_string().contains("/usr/include/"));
}

#[test]
fn a_nested_type_gets_advice_of_its_own() {
    with_advice("inner", |advice| assert_eq!(offset(advice, "v").abs_diff(offset(advice, "w")), 8));
}

#[test]
fn a_called_function_joins_its_callers_group() {
    with_advice("called", |advice| assert_eq!(hot_lines(advice), (2, 1)));
}

#[test]
fn the_ranking_is_by_gain_and_leaves_out_system_types() {
    let Some(sandbox) = recording() else { return };
    let document = sandbox.json(&["advise"]);
    let advice = items(&document["advice"]);
    assert!(
        advice.len() > 3
            && advice.is_sorted_by(|a, b| a["gain_percent"].as_f64() >= b["gain_percent"].as_f64())
    );
    assert!(advice.iter().all(|advice| advice["type"] != "struct stat" && advice["type"] != "struct good"));
    assert!(sandbox.error(&["advise", "scatered"], 1).contains("did you mean `struct scattered`"));
}

#[test]
fn written_rules_hold_once_the_advice_is_taken() {
    let Some(sandbox) = recording() else { return };
    let advice = sandbox.json(&["advise", "scattered", "--write-check", "rules.toml"]);
    sandbox.error(&["check", "rules.toml"], 3);
    sandbox.write(
        "taken.c",
        format!("{} struct scattered one;", advice["advice"][0]["declaration"].as_str().unwrap()),
    );
    sandbox.run("gcc", &["-g", "-shared", "taken.c", "-o", "taken.so"]);
    assert!(sandbox.text(&["check", "rules.toml", "--binary", "taken.so"]).starts_with("ok"));
}
