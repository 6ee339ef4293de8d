//! `annotate`, `explain` and `scan`.

use fieldprof_test_support::Sandbox;

use crate::shop::{Shop, columns};

#[test]
fn annotate_shows_source_instructions_samples_and_members() {
    let shop = Shop::build();
    shop.record_mixture();
    let text = shop.sandbox.text(&["annotate"]);
    let line = text.lines().position(|line| line.contains("struct item+0x8 (price)")).expect(&text);
    let lines: Vec<_> = text.lines().collect();
    assert!(lines[line].contains("50.0%") && lines[line].contains("0x8(%rdi),%rax"), "{text}");
    assert!(lines[..line].iter().any(|line| line.contains("return item->price;")), "{text}");

    let unsampled = shop.sandbox.text(&["annotate", "apply_discount"]);
    assert!(unsampled.contains("*0x90(%r") && unsampled.contains("(discount)"), "{unsampled}");
    assert!(shop.sandbox.text(&["annotate", "rename_item", "--binary", "shop"]).contains("(name)"));
    let listing = shop.sandbox.json(&["annotate", "write_price"]);
    assert_eq!(columns(&listing["instructions"], &["access", "field", "samples"])[0], "store price [10]");
    assert!(shop.sandbox.error(&["annotate", "read_prize"], 1).contains("`read_price`"));
}

#[test]
fn annotate_takes_perf_s_spelling_of_layout() {
    let shop = Shop::build();
    shop.record_mixture();
    let layout = shop.sandbox.text(&["layout", "item"]);
    assert_eq!(shop.sandbox.text(&["annotate", "--stdio", "--data-type=item"]), layout);
}

#[test]
fn explain_gives_the_chain_the_layout_and_the_build() {
    let shop = Shop::build();
    shop.record_mixture();
    let address = format!("{:#x}", shop.at("read_count", "(%rdi)"));
    let explanation = shop.sandbox.json(&["explain", &address]);
    assert_eq!(
        (&explanation["field"], &explanation["events"][0]["samples"]),
        (&"stock.count".into(), &20.into())
    );
    assert!(explanation["steps"][0]["text"].as_str().unwrap().contains("item"), "{explanation:#}");
    let text = shop.sandbox.text(&["explain", "read_count+0", "--binary", "shop"]);
    for part in ["struct item+0x80 (stock.count)", "struct item {", explanation["build_id"].as_str().unwrap()]
    {
        assert!(text.contains(part), "{part} in {text}");
    }
}

#[test]
fn explain_says_why_there_is_no_member() {
    let shop = Shop::build();
    let explain = |address: u64| {
        shop.sandbox.fieldprof(&["explain", &format!("{address:x}"), "--binary", "shop"]).output()
    };
    let said =
        |address| explain(address).map(|output| String::from_utf8([output.stdout, output.stderr].concat()));
    for (address, part) in [
        (shop.at("read_anything", "(%r"), "Where the trail ends"),
        (shop.at("halve", "sar"), "no memory access"),
        (shop.at("read_price", "(%rdi)") + 1, "no instruction starts"),
        (1 << 40, "there is no code"),
    ] {
        let text = said(address).unwrap().unwrap();
        assert!(text.contains(part), "{part} in {text}");
    }
}

#[test]
fn scan_finds_who_touches_a_member() {
    let shop = Shop::build();
    let functions = |query: &str| {
        let arguments: Vec<_> = ["scan", "shop"].into_iter().chain(query.split(' ')).collect();
        columns(&shop.sandbox.json(&arguments)["rows"], &["function"])
    };
    assert_eq!(functions("--member item.price --writes"), ["write_price"]);
    assert_eq!(functions("--type item --member price"), ["read_price", "write_price"]);
    assert_eq!(functions("--member name"), ["rename_item"]);
    assert_eq!(functions("--member stock.reserved --writes"), ["restock"]);
    assert_eq!(functions("--type stock --reads"), ["read_count", "restock", "read_slot"]);
    assert!(shop.sandbox.text(&["scan", "shop", "-m", "price", "-w"]).contains("shop.c:"));
    assert!(shop.sandbox.error(&["scan", "shop", "--type", "itme"], 1).contains("struct item"));
}

#[test]
fn scan_s_totals_add_up() {
    let shop = Shop::build();
    let scan = shop.sandbox.json(&["scan", "shop"]);
    let sum = |list: &str, key: &str| {
        scan[list].as_array().unwrap().iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>()
    };
    let own = scan["rows"].as_array().unwrap().iter().filter(|row| row["routine"].is_null());
    assert_eq!(scan["accesses"], own.count());
    assert_eq!(scan["accesses"], scan["typed"].as_u64().unwrap() + sum("reasons", "accesses"));
    assert_eq!(scan["non_stack"], sum("mnemonics", "non_stack"));
    let percent = format!("{:.1}% typed", scan["non_stack_typed_percent"].as_f64().unwrap());
    assert!(shop.sandbox.text(&["scan", "shop"]).contains(&percent));
    assert!(shop.sandbox.error(&["scan", "/dev/null"], 1).contains("/dev/null"));
}

#[test]
fn a_source_file_that_is_a_fifo_is_not_waited_for() {
    let sandbox = Sandbox::default();
    sandbox.write("a.c", "long first(long *all) { return *all; }");
    sandbox.run("gcc", &["-O2", "-g", "-shared", "a.c", "-o", "a.so"]);
    let annotate = || sandbox.text(&["annotate", "first", "--binary", "a.so"]);
    assert!(annotate().contains("return *all"));
    std::fs::remove_file(sandbox.path("a.c")).unwrap();
    sandbox.run("mkfifo", &["a.c"]);
    assert!(annotate().contains("a.c:1\n"));
}
