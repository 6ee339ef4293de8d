//! Functions that a compiler or linker has folded into one, and coroutines.

use fieldprof_flow::Reason;
use fieldprof_program::Program;
use fieldprof_test_support::{Sandbox, tool};

use crate::expectation::{build, function, members, spell};

/// The members that some code touches when `main` reaches it through `caller` and so many further calls.
fn as_called_by(program: &Program, main: &str, caller: &str, depth: usize) -> Vec<String> {
    let (mut entry, mut returns) = (function(program, main).entry, Vec::new());
    for wanted in std::iter::once(Some(function(program, caller).entry)).chain(vec![None; depth]) {
        let calls = &program.interface(entry, None).calls;
        let call =
            calls.iter().find(|call| call.callee.is_some_and(|it| it == wanted.unwrap_or(it))).unwrap();
        returns.insert(0, call.return_address.unwrap());
        entry = call.callee.unwrap();
    }
    let analysis = program.analyse_as(entry, &program.readings(entry, &returns)).unwrap();
    let targets = analysis.accesses.iter().filter_map(|access| access.target.as_ref().ok());
    let mut found: Vec<_> =
        targets.filter(|it| !it.member.text.is_empty()).map(|target| spell(program, target)).collect();
    found.dedup();
    found
}

fn is_shared(program: &Program, name: &str) -> bool {
    let analysis = function(program, name);
    members(program, name).is_empty()
        && analysis.accesses.iter().any(|it| it.target == Err(Reason::SharedCode))
}

#[test]
fn callers_tell_folded_c_functions_apart() {
    let Some(_) = tool("ld.lld") else { return };
    let sandbox = Sandbox::default();
    let flags = "-O1 -ffunction-sections -fuse-ld=lld -Wl,--icf=all";
    let Some(program) = build(&sandbox, "clang", "twins.c", flags) else { return };
    assert_eq!(as_called_by(&program, "main", "use_apples", 1), ["struct apple+8 weight"]);
    assert_eq!(as_called_by(&program, "main", "use_invoices", 1), ["struct invoice+8 total"]);
    assert_eq!(
        as_called_by(&program, "main", "use_bills", 1),
        ["struct bill+4 cents", "struct bill+8 later"]
    );
    let weigh = program.image().symbol_named("weigh").unwrap().address;
    assert!(is_shared(&program, &program.function_at(weigh).unwrap().name));
}

#[test]
fn callers_tell_merged_rust_functions_apart() {
    let sandbox = Sandbox::default();
    let Some(program) = build(&sandbox, "rustc", "twins.rs", "-O -A warnings") else { return };
    assert_eq!(as_called_by(&program, "twins::main", "use_customers", 2), ["twins::Customer+0 age"]);
    assert_eq!(as_called_by(&program, "twins::main", "use_orders", 2), ["twins::Order+0 price"]);
    assert!(is_shared(&program, "total") && is_shared(&program, "extent"));
}

#[test]
fn a_coroutines_frame_is_not_its_first_parameter() {
    for compiler in ["clang++", "g++"] {
        let sandbox = Sandbox::default();
        let Some(program) = build(&sandbox, compiler, "coroutine.cc", "-O2 -std=c++20") else { continue };
        let analyses: Vec<_> =
            program.function_entries().into_iter().flat_map(|at| program.analyse(at)).collect();
        let accesses = analyses.iter().flat_map(|analysis| &analysis.accesses);
        let named = accesses.filter_map(|it| Some((it.is_store, spell(&program, it.target.as_ref().ok()?))));
        let mut of_config = named.filter(|(_, member)| member.starts_with("Config+"));
        assert!(
            analyses.iter().any(|analysis| analysis.accesses.iter().filter(|it| it.is_store).count() > 2)
        );
        assert_eq!(of_config.find(|it| *it != (false, "Config+56 step".to_owned())), None, "{compiler}");
    }
}
