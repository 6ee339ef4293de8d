//! What `layout --binary` prints, and how it fails.

use crate::shapes;

#[test]
fn text_has_holes_boundaries_and_a_summary() {
    let text = shapes("gcc", &[]).text(&["layout", "struct conn", "job", "--binary", "program"]);
    let lines: Vec<_> = text.lines().filter(|line| !line.contains("shapes.c:")).collect();
    assert_eq!(lines.join("\n") + "\n", include_str!("../../testdata/layout/shapes.expected"));
    assert!(text.lines().next().unwrap().ends_with("layout/shapes.c:22 */"));
}

#[test]
fn options_change_the_print() {
    let sandbox = shapes("gcc", &[]);
    let print = |options: &[&str]| sandbox.text(&[&["layout", "conn", "-b", "program"], options].concat());
    assert!(print(&["--hex"]).contains("/*  0x58  0x10 */"));
    assert!(!print(&[]).contains("miss") && print(&["-E"]).contains("miss"));
    assert!(print(&["--cacheline", "128"]).contains("cacheline 1 boundary (128 bytes) ---"));
    assert!(!print(&[]).contains('\x1b') && print(&["--color", "always"]).contains('\x1b'));
    let csv = print(&["--format", "csv", "--depth", "1"]);
    assert!(csv.starts_with("type,field,role,member_type,offset,size,bit_offset,bit_size\n"), "{csv}");
    assert!(
        csv.contains("\nstruct conn,,hole,,1,7,8,56\n")
            && csv.contains("\nstruct conn,counts.miss,field,long int,96,8,")
    );
    assert_eq!(sandbox.json(&["layout", "-b", "program"])["types"].as_array().unwrap().len(), 10);
}

#[test]
fn errors_name_the_cause_and_the_remedy() {
    let sandbox = shapes("gcc", &[]);
    let error = |name, binary| sandbox.error(&["layout", name, "--binary", binary], 1);
    assert!(error("baord", "program").contains("did you mean `struct board`?"));
    assert!(error("union conn", "program").contains("`struct conn`"));
    assert!(error("zzzzzz", "program").contains("defines no struct, class or union named `zzzzzz`"));
    assert!(error("conn", "absent").contains("absent"));
    sandbox.run("strip", &["-o", "stripped", "program"]);
    assert!(error("conn", "stripped").contains("stripped has no debug info; build with -g"));
    assert!(sandbox.error(&["layout", "-b", "program", "--lines"], 2).contains("needs a recording"));
    assert!(sandbox.error(&["layout", "-b", "program", "--cacheline", "0"], 2).contains("power of two"));
    assert!(
        shapes("gcc", &["-g1"]).error(&["layout", "conn", "-b", "program"], 1).contains("only line tables")
    );
}

#[test]
fn names_stay_text() {
    let sandbox = shapes("gcc", &[]);
    let mut bytes = std::fs::read(sandbox.path("program")).unwrap();
    let at = bytes.windows(7).position(|window| window == b"window\0").unwrap();
    bytes[at..at + 6].copy_from_slice(b"=\x1b[2Jx");
    sandbox.write("program", bytes);
    for format in ["text", "csv", "json"] {
        let text = sandbox.text(&["layout", "conn", "-b", "program", "--format", format]);
        assert!(text.contains("[2Jx") && !text.contains('\x1b') && !text.contains(",="), "{text}");
    }
}
