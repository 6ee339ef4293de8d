//! `diff` across two builds.

use crate::items;
use crate::workload::{Loop, recorded};

#[test]
fn members_are_matched_by_name_across_builds() {
    let item = Loop::new("struct item", "sum += o->key");
    let before = recorded("gcc", "struct item { char old[64]; long key; };", &vec![item.clone(); 5]);
    let after = recorded("gcc", "struct item { long key; int fresh; };", &[item]);
    let (Some(before), Some(after)) = (before, after) else { return };
    let earlier = before.path("perf.data");
    let arguments = ["diff", earlier.to_str().unwrap(), "perf.data"];

    let event = &after.json(&arguments)["events"][0];
    assert_eq!(event["total"]["within_noise"], false);
    let ty = items(&event["types"]).iter().find(|ty| ty["type"] == "struct item").unwrap();
    let key = &ty["fields"][0];
    assert!(key["field"] == "key" && key["within_noise"] == false, "{ty}");
    assert!(
        key["after"]["period"].as_u64() < key["before"]["period"].as_u64() && key["after"]["samples"] != 0
    );
    let moves: Vec<_> = items(&ty["layout"]["members"])
        .iter()
        .map(|it| (it["member"].as_str().unwrap(), it["offset_before"].as_u64(), it["offset_after"].as_u64()))
        .collect();
    assert_eq!(moves, [("key", Some(64), Some(0)), ("fresh", None, Some(8)), ("old", Some(0), None)]);
    assert!(after.text(&arguments).contains("Layout of struct item: 72 -> 16 bytes"));

    let same = &after.json(&["diff", "perf.data", "perf.data"])["events"][0];
    assert!(items(&same["types"]).iter().all(|ty| ty["within_noise"] == true && ty["layout"].is_null()));
}
