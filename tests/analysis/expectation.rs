//! Checks a binary against the answers written in its source.
//!
//! `//= f: struct a+8 x; struct b+0 y` lists every member that function `f` touches, in any order.
//! `//~` lists some of them. A `?` marks an answer that only some compilers need, and a `*` stands
//! for any start.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use fieldprof_flow::{Analysis, Target};
use fieldprof_image::Image;
use fieldprof_program::Program;
use fieldprof_test_support::{Sandbox, testdata, tool};
use fieldprof_types::TypeGraph;

pub fn open(path: &Path) -> Program {
    Program::new(Arc::new(Image::open(path).unwrap()))
}

/// Compiles a file of testdata/analysis, unless the compiler is missing.
pub fn build(sandbox: &Sandbox, compiler: &str, source: &str, flags: &str) -> Option<Program> {
    let path = testdata("analysis").join(source);
    let arguments: Vec<_> =
        ["-g", path.to_str().unwrap(), "-o", "program"].into_iter().chain(flags.split_whitespace()).collect();
    sandbox.run(tool(compiler)?, &arguments);
    Some(open(&sandbox.path("program")))
}

pub fn function(program: &Program, name: &str) -> Arc<Analysis> {
    let is_named = |entry: &u64| {
        let full = program.function_at(*entry).unwrap().name;
        let starts = full.match_indices(name).filter(|(at, _)| *at == 0 || full[..*at].ends_with([':', ' ']));
        starts
            .into_iter()
            .any(|(at, _)| full[at + name.len()..].chars().next().is_none_or(|next| "(<.".contains(next)))
    };
    let entry =
        program.function_entries().into_iter().find(is_named).unwrap_or_else(|| panic!("no function {name}"));
    program.analyse(entry).unwrap()
}

pub fn spell(program: &Program, target: &Target) -> String {
    let also: Vec<_> = target.also.iter().map(|member| &*member.text).collect();
    let also = if also.is_empty() { String::new() } else { format!(" (also {})", also.join(", ")) };
    format!(
        "{}+{} {}{also}",
        program.debug().unwrap().name(target.ty),
        target.member.offset,
        target.member.text
    )
}

pub fn members(program: &Program, name: &str) -> BTreeSet<String> {
    let analysis = function(program, name);
    let targets = analysis.accesses.iter().filter_map(|access| access.target.as_ref().ok());
    targets.filter(|target| !target.member.text.is_empty()).map(|target| spell(program, target)).collect()
}

/// Panics with every line of the source that the program does not bear out.
pub fn verify(program: &Program, source: &str, build: &str) {
    let text = std::fs::read_to_string(testdata("analysis").join(source)).unwrap();
    let lines: Vec<_> =
        text.lines().filter(|line| line.starts_with("//=") || line.starts_with("//~")).collect();
    assert!(!lines.is_empty(), "{source} expects nothing");
    let mut failures = String::new();
    for line in lines {
        let (name, answers) = line[4..].split_once(": ").unwrap_or((line[4..].trim_end_matches(':'), ""));
        let answers: Vec<_> = answers.split("; ").filter(|answer| !answer.is_empty()).collect();
        let found = members(program, name);
        let is = |answer: &str, member: &str| {
            answer
                .strip_prefix('*')
                .map_or(answer.trim_start_matches('?') == member, |end| member.ends_with(end))
        };
        let has_all = answers
            .iter()
            .all(|answer| answer.starts_with('?') || found.iter().any(|member| is(answer, member)));
        let has_no_more = line.starts_with("//~")
            || found.iter().all(|member| answers.iter().any(|answer| is(answer, member)));
        if !has_all || !has_no_more {
            failures += &format!("\n{line}\n    found {found:?}");
        }
    }
    assert!(failures.is_empty(), "{source} built with {build}:{failures}");
}

/// Builds and verifies a source with each set of flags.
pub fn check(compiler: &str, source: &str, flag_sets: &[&str]) {
    for flags in flag_sets {
        let sandbox = Sandbox::default();
        let Some(program) = build(&sandbox, compiler, source, flags) else { return };
        verify(&program, source, &format!("{compiler} {flags}"));
    }
}
