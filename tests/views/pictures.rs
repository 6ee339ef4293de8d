//! The pictures and the page show a type as `report` and `layout` do.

use fieldprof_test_support::{Sandbox, tool};

use crate::fixture;

#[test]
fn a_variant_without_fields_has_a_label() {
    let (sandbox, Some(compiler)) = (Sandbox::default(), tool("rustc")) else { return };
    sandbox.write("e.rs", "pub enum E { Nothing, Some(u64) } #[no_mangle] pub static ONE: E = E::Some(1);");
    sandbox.run(compiler, &["-g", "--crate-type=lib", "--emit=obj", "e.rs"]);
    let svg = sandbox.text(&["layout", "E", "-b", "e.o", "--format", "svg"]);
    assert!(svg.contains(">Nothing</text>"), "{svg}");
}

#[test]
fn inherited_members_have_the_names_that_a_report_gives_them() {
    let (sandbox, Some(compiler)) = (Sandbox::default(), tool("g++")) else { return };
    sandbox.write(
        "body.cpp",
        "namespace ns { template <class T> struct Pos { T x, y; }; }
         struct Body : ns::Pos<long> { long mass; };
         long height(Body *body) { return body->y; }
         int main() {}",
    );
    sandbox.run(compiler, &["-O2", "-g", "-no-pie", "body.cpp", "-o", "body"]);
    fixture::record(&sandbox, "body", "perf.data", &[(0, "height", "y", 5)]);
    assert_eq!(sandbox.json(&["report", "--by", "field"])["rows"][0]["field"], "Pos::y");
    assert!(sandbox.text(&["html", "-o", "-"]).contains(r#""path":"Pos::y""#));
}
