//! End-to-end tests of types and their layouts.

mod btf;
mod c;
mod command;
mod cpp;
mod limits;
mod namesakes;
mod recorded;
mod rust;
mod unusual;
mod variables;

use std::path::Path;
use std::sync::Arc;

use fieldprof_image::Image;
use fieldprof_test_support::{Sandbox, testdata};
use fieldprof_types::{DebugInfo, Layout};
use serde_json::Value;

fn source(name: &str) -> String {
    testdata("layout").join(name).display().to_string()
}

/// Builds `testdata/layout/shapes.c` as `program`.
fn shapes(compiler: impl AsRef<Path>, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.run(compiler, &[&["-O2", "-g", "-o", "program", &source("shapes.c")], flags].concat());
    sandbox
}

fn open(path: &Path) -> (Arc<Image>, DebugInfo) {
    let image = Arc::new(Image::open(path).unwrap());
    (image.clone(), DebugInfo::new(image).unwrap().expect("debug info"))
}

/// The only type of a name in `program`, as JSON.
fn only(sandbox: &Sandbox, name: &str, options: &[&str]) -> Value {
    let json = sandbox.json(&[&["layout", name, "--binary", "program"], options].concat());
    let [only] = &json["types"].as_array().unwrap()[..] else { panic!("not one {name}: {json}") };
    only.clone()
}

/// Each member as `label@offset+size`, with the named figures; members of expanded ones in braces.
fn outline(ty: &Value, [offset, size]: [&str; 2]) -> String {
    let member = |member: &Value| {
        let label = member["name"].as_str().or(member["type"].as_str().filter(|ty| !ty.ends_with('}')));
        let inside = member.get("members").map(|_| format!("{{{}}}", outline(member, [offset, size])));
        format!(
            "{}@{}+{}{}",
            label.unwrap_or_default(),
            member[offset],
            member[size],
            inside.unwrap_or_default()
        )
    };
    ty["members"].as_array().unwrap().iter().map(member).collect::<Vec<_>>().join(" ")
}

/// The members that a function of `program` accesses, in the order of its instructions.
fn fields(sandbox: &Sandbox, function: &str) -> Vec<String> {
    let json = sandbox.json(&["scan", "program", "--list", "--function", function]);
    let accesses = json["rows"].as_array().unwrap().iter();
    accesses.filter_map(|access| Some(access["field"].as_str()?.to_owned())).collect()
}

const BYTES: [&str; 2] = ["offset", "size"];
const BITS: [&str; 2] = ["bit_offset", "bit_size"];

/// Members and gaps take up every bit of the size; in a struct, each bit once.
fn assert_covered(layout: &Layout) {
    let members =
        layout.members.iter().filter(|member| member.bit_size > 0).map(|m| (m.bit_offset, m.bit_size));
    let mut spans: Vec<_> =
        members.chain(layout.gaps().iter().map(|gap| (gap.bit_offset, gap.bit_size))).collect();
    spans.sort_unstable();
    let mut end = 0;
    for (start, bits) in spans {
        assert!(start == end || layout.overlaps() && start < end, "at bit {start} of {layout:#?}");
        end = end.max(start + bits);
    }
    assert_eq!(end, layout.size * 8, "{layout:#?}");
    assert!(layout.gaps().iter().all(|gap| gap.bytes * 8 + gap.bits == gap.bit_size));
}

fn assert_all_covered(program: &Path) {
    let (_, types) = open(program);
    let all = types.all_aggregates();
    assert!(all.len() > 5);
    all.into_iter().for_each(|id| assert_covered(&types.layout(id).unwrap()));
}
