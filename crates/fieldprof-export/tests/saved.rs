//! Saving and merging, on profiles made up for the purpose.

use std::io::Write;

use fieldprof_export::{Error, StackPart, Weight, from_bytes, merge, write, write_folded};
use fieldprof_profile::{Counts, Profile};
use flate2::{Compression, write::GzEncoder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn profile(value: Value) -> Profile {
    from_bytes(format!(r#"{{"fieldprof_profile": 1, "profile": {value}}}"#).as_bytes()).unwrap()
}

fn saved(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(profile, &mut bytes).unwrap();
    bytes
}

/// Profiles whose lists overlap in part, and hold what they share at different places.
fn profiles() -> impl Strategy<Value = Profile> {
    let row = (0..2usize, 0..2usize, 0..4u64, 0..3usize, 0..2u64, 1..100u64);
    (0..3u64, prop::collection::vec(row, 0..20)).prop_map(|(shift, rows)| {
        let list = |item: fn(u64) -> Value| json!([item(shift), item((shift + 1) % 3)]);
        let row = |(event, build, address, ty, offset, samples): (usize, usize, u64, usize, u64, u64)| {
            let hit = json!({"hit": {"ty": ty, "member": {"offset": offset, "field": format!("f{offset}")}}});
            let subject = if ty < 2 { hit } else { json!({"unknown": offset}) };
            let counts = json!({"samples": samples, "period": samples * 7, "counters": [samples, 1]});
            json!({"event": event, "build": build, "address": address, "subject": subject, "counts": counts})
        };
        let mut events = list(|n| json!({"name": format!("e{n}")}));
        for event in events.as_array_mut().unwrap() {
            event["counters"] = list(|n| json!(format!("c{n}")));
        }
        profile(json!({
            "events": events,
            "builds": list(|n| json!({"path": "/bin/x", "build_id": n.to_string()})),
            "types": list(|n| json!({"name": "struct s", "identity": n, "size": 8})),
            "reasons": list(|n| json!({"key": format!("r{n}")})),
            "rows": rows.into_iter().map(row).collect::<Vec<_>>(),
        }))
    })
}

/// Every figure by what it is a figure of, with no index left in the key.
fn totals(profiles: &[&Profile]) -> std::collections::BTreeMap<String, u64> {
    let mut totals = std::collections::BTreeMap::new();
    for (profile, row) in
        profiles.iter().flat_map(|profile| profile.rows.iter().map(move |row| (profile, row)))
    {
        let (event, Counts { samples, period, counters, .. }) = (&profile.events[row.event], &row.counts);
        let subject = (profile.type_of(row), row.hit().map(|hit| &hit.member), profile.reason_of(row));
        let key = format!("{} {:?} {} {subject:?}", event.name, profile.build_of(row), row.address);
        let counters = event.counters.iter().map(String::as_str).zip(counters);
        for (name, figure) in
            counters.chain([("samples", samples), ("period", period)]).filter(|pair| *pair.1 > 0)
        {
            *totals.entry(format!("{key} {name}")).or_default() += figure;
        }
    }
    totals
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_is_read(profile in profiles()) {
        prop_assert_eq!(from_bytes(&saved(&profile)).unwrap(), profile);
    }

    #[test]
    fn merging_keeps_every_figure_with_its_owner(a in profiles(), b in profiles(), c in profiles()) {
        let sum = merge(vec![a.clone(), b.clone(), c.clone()]);
        prop_assert!(sum.is_consistent());
        prop_assert_eq!(sum.samples(), a.samples() + b.samples() + c.samples());
        prop_assert_eq!(totals(&[&sum]), totals(&[&a, &b, &c]));
        prop_assert_eq!(merge(vec![sum.clone(), a]).rows.len(), sum.rows.len());
    }

    #[test]
    fn a_file_cut_short_is_refused(profile in profiles(), part in 0.0..1.0) {
        let bytes = saved(&profile);
        prop_assert!(from_bytes(&bytes[..(bytes.len() as f64 * part) as usize]).is_err());
    }
}

#[test]
fn each_kind_of_bad_file_has_its_error() {
    let error = |text: &str| from_bytes(text.as_bytes()).unwrap_err();
    assert!(matches!(error(""), Error::NotAProfile));
    assert!(matches!(error(r#"{"schema": 1}"#), Error::NotAProfile));
    assert!(matches!(error(r#"{"fieldprof_profile": 2, "anything": []}"#), Error::Version(2)));
    assert!(matches!(
        error(r#"{"fieldprof_profile":1,"profile":{"rows":[{"event":9}]}}"#),
        Error::Damaged(_)
    ));
}

#[test]
fn keys_of_later_releases_are_passed_over() {
    assert_eq!(profile(json!({"lost": 3, "later": [{"a": 1}]})).lost, 3);
}

#[test]
fn a_bomb_is_refused() {
    let mut bomb = GzEncoder::new(Vec::new(), Compression::fast());
    bomb.write_all(br#"{"fieldprof_profile":1,"profile":{"rows":["#).unwrap();
    bomb.write_all(&b"{},".repeat(500_000)).unwrap();
    assert!(matches!(from_bytes(&bomb.finish().unwrap()), Err(Error::TooLarge)));
}

#[test]
fn folded_frames_hold_no_separator() {
    let profile = profile(json!({
        "events": [{"name": "e"}],
        "types": [{"name": "Wrap<[u8; 4]>\nx"}],
        "rows": [{"subject": {"hit": {"member": {"field": "0"}}}, "counts": {"samples": 5}}],
    }));
    let mut text = Vec::new();
    write_folded(&profile, 0, &[StackPart::Type, StackPart::Field], Weight::Samples, &mut text).unwrap();
    assert_eq!(String::from_utf8(text).unwrap(), "Wrap<[u8, 4]>\\nx;0 5\n");
}

#[test]
fn formats_with_a_place_for_every_figure_limit_their_number() {
    for (counters, fits) in [(254, true), (255, false)] {
        let profile =
            profile(json!({"events": [{"name": "a"}, {"name": "b", "counters": vec!["c"; counters]}]}));
        let labels = Default::default();
        assert_eq!(fieldprof_export::write_pprof(&profile, &[], &labels, Vec::new()).is_ok(), fits);
        #[cfg(feature = "parquet")]
        assert_eq!(fieldprof_export::write_parquet(&profile, &labels, Vec::new()).is_ok(), fits);
    }
}

#[test]
fn merging_keeps_a_limited_number_of_counters() {
    let part = |first: usize| {
        let (mut profile, mut event) = (Profile::default(), fieldprof_profile::Event::default());
        event.counters = (first..first + 200).map(|number| number.to_string()).collect();
        profile.events.push(event);
        profile
    };
    assert!(merge([part(0), part(56)]).warnings.is_empty());
    let sum = merge([part(0), part(57)]);
    assert!(sum.events[0].counters.len() == 256 && sum.warnings[0].contains("256"));
}
