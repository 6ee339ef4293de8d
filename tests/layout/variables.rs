//! Functions, variables and source lines, as the analysis asks for them.

use std::path::Path;

use fieldprof_test_support::{Sandbox, tool};
use fieldprof_types::{Atom, Coverage, Global, Kind, Language, TypeGraph};

use crate::{open, source};

const RSI: u16 = 4;

pub fn build(compiler: impl AsRef<Path>, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::default();
    let sources = [source("variables_callees.cpp"), source("variables.cpp")];
    let common =
        ["-O2", "-g", "-fdata-sections", "-Wl,--gc-sections", "-o", "program", &sources[0], &sources[1]];
    sandbox.run(compiler, &[&common[..], flags].concat());
    sandbox
}

fn assert_answers(sandbox: &Sandbox) {
    let (image, types) = open(&sandbox.path("program"));
    let address = |name| image.symbol_named(name).expect(name).address;
    let (by_pieces, with_static) = (address("by_pieces"), address("with_static"));
    assert_eq!(types.coverage(by_pieces), Coverage::Types);
    assert_eq!(types.coverage(address("_start")), Coverage::Nothing);

    let registers = |name| {
        let registers = types.prototype_at(address(name)).unwrap().entry_registers.clone().unwrap();
        registers.into_iter().map(|(register, ty)| (register, types.name(ty).to_string())).collect::<Vec<_>>()
    };
    assert_eq!(registers("by_pieces"), [(RSI, "Row *".into())]);
    assert!(matches!(&registers("by_reference")[..], [(RSI, name)] if name.starts_with("Owner")));
    assert_eq!(types.prototype_at(by_pieces + 1), None);
    assert!(types.prototype_named("give_up", with_static).unwrap().never_returns);
    let imported = types.prototype_named("imported", with_static).unwrap();
    assert_eq!(&*types.name(imported.signature.result), "Row *");

    let function = types.function_at(with_static + 1).unwrap().unwrap();
    assert_eq!(types.extent_at(with_static + 1), Some((with_static, function.ranges.clone())));
    let variable = |name| function.variables.iter().find(|variable| variable.name.as_deref() == Some(name));
    assert_eq!((function.entry, variable("cache")), (with_static, None));
    let local = &variable("local").unwrap().locations[0];
    assert!(local.in_memory && matches!(local.expression.terms[..], [(Atom::Frame | Atom::Register(7), 1)]));
    let Kind::Pointer(hidden) = types.get(variable("hidden").unwrap().ty).kind else { panic!("no pointer") };
    assert!(matches!(types.get(hidden).kind, Kind::Declaration(_)));
    assert_eq!(types.get(types.resolve(hidden)).size, 12);

    assert_eq!(types.struct_named("Hidden", with_static), Some(types.resolve(hidden)));

    let spell =
        |global: Option<Global>| global.map(|global| format!("{} {}", types.name(global.ty), global.name));
    let cache = address("_ZZ11with_staticE5cache");
    for from in [with_static, address("imported")] {
        assert_eq!(
            spell(types.global_at(address("_ZN3app5tableE") + 63, from)).unwrap(),
            "Row[4] app::table"
        );
        assert_eq!(spell(types.global_at(cache + 8, from)).unwrap(), "Row[8] with_static::cache");
        assert_eq!(spell(types.thread_local_at(8, from)).unwrap(), "View per_thread");
        assert_eq!(types.global_named("filter", from).unwrap().address, address("filter"));
        assert_eq!(types.global_at(8, from), None, "a discarded variable is not at address 0");
    }

    let class = |name| types.types_named(name)[0];
    let by_reference =
        |name| matches!(&types.get(class(name)).kind, Kind::Aggregate(a) if a.passed_by_reference);
    assert_eq!(["View", "Owner", "Filter"].map(by_reference), [false, true, true]);
    assert_eq!(&*types.name(types.virtual_method(class("Filter"), 3).unwrap().result), "Row *");

    let stacks = (by_pieces..by_pieces + 8).map(|address| types.source_at(address));
    let stack = stacks.into_iter().find(|stack| stack.len() == 2).expect("an inlined load");
    let places =
        stack.iter().map(|frame| (frame.function.as_deref().unwrap(), frame.place.as_ref().unwrap()));
    let places: Vec<_> = places
        .map(|(function, place)| (function, place.line, place.file.ends_with("/variables.cpp")))
        .collect();
    assert_eq!(places, [("value_of", 19, true), ("by_pieces", 22, true)]);
}

#[test]
fn gcc_answers() {
    for flags in [
        &[][..],
        &["-gdwarf-2"],
        &["-gdwarf-4", "-gsplit-dwarf"],
        &["-gsplit-dwarf"],
        &["-fdebug-types-section"],
    ] {
        assert_answers(&build("g++", flags));
    }
}

#[test]
fn clang_answers() {
    let Some(clang) = tool("clang++") else { return };
    for flags in [&[][..], &["-gdwarf-4", "-fdebug-types-section"], &["-gsplit-dwarf"]] {
        assert_answers(&build(&clang, flags));
    }
}

#[test]
fn dwz_changes_no_answer() {
    let Some(dwz) = tool("dwz") else { return };
    let sandbox = build("g++", &[]);
    std::fs::copy(sandbox.path("program"), sandbox.path("twin")).unwrap();
    sandbox.run(dwz, &["-m", "shared.debug", "program", "twin"]);
    assert_answers(&sandbox);

    std::fs::remove_file(sandbox.path("shared.debug")).unwrap();
    let (image, types) = open(&sandbox.path("program"));
    let coverage = types.coverage(image.symbol_named("by_pieces").unwrap().address);
    assert!(matches!(coverage, Coverage::Unreadable(why) if why.contains("dwz")));
}

#[test]
fn weaker_debug_info_says_so() {
    let sandbox = build("g++", &["-g1"]);
    let (image, types) = open(&sandbox.path("program"));
    let address = image.symbol_named("by_pieces").unwrap().address;
    assert_eq!(
        (types.coverage(address), types.prototype_at(address)),
        (Coverage::LinesOnly(Language::Cpp), None)
    );
    assert!(types.line_at(address).is_some());

    let sandbox = build("g++", &["-O0"]);
    let (image, types) = open(&sandbox.path("program"));
    assert_eq!(
        types.prototype_at(image.symbol_named("by_pieces").unwrap().address).unwrap().entry_registers,
        None
    );
}
