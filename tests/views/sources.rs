//! Source text is quoted only if it is what was compiled, and only to those who could read it.

use std::os::unix::fs::MetadataExt;

use fieldprof_test_support::{Sandbox, tool};

use crate::fixture;

const PROGRAM: &str = "struct conn { long id, hits; };
__attribute__((noinline)) long walk(struct conn *c)
{
    return c->hits; /* as built */
}
int main(int argc, char **argv) { return walk((struct conn *)argv); }
";

fn shell(sandbox: &Sandbox, script: &str) {
    sandbox.run("sh", &["-ec", &format!("umask 022; {script}")]);
}

/// Builds and records app.c, after a script has prepared it.
fn project(compiler: &str, preparation: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("app.c", PROGRAM);
    shell(&sandbox, &format!("chmod 644 app.c; : > fieldprof.html; {preparation}"));
    shell(&sandbox, &format!("{compiler} -O2 -no-pie app.c -o app"));
    fixture::record(&sandbox, "app", "perf.data", &[(0, "walk", "hits", 9)]);
    sandbox
}

fn page(sandbox: &Sandbox) -> String {
    sandbox.text(&["html"]);
    std::fs::read_to_string(sandbox.path("fieldprof.html")).unwrap()
}

fn assert_views(sandbox: &Sandbox, has: &str, lacks: &str) {
    for view in [page(sandbox), sandbox.text(&["annotate"])] {
        assert!(view.contains(has) && !view.contains(lacks), "expected {has:?} and no {lacks:?}");
    }
}

#[test]
fn an_edited_file_is_not_quoted() {
    for compiler in ["gcc -gdwarf-4", "gcc -gdwarf-5"] {
        let sandbox = project(compiler, "");
        assert_views(&sandbox, "as built", "not quoted:");
        shell(&sandbox, "sed -i 's/as built/as edited/' app.c; touch -r app -d '1 second' app.c");
        assert_views(&sandbox, "modified after the build", "as edited");
        shell(&sandbox, "sed -i '1i /* moved */' app.c; touch -d 2001-01-01 app.c");
        assert_views(&sandbox, "differs from the one that was compiled", "as edited");
    }
}

#[test]
fn a_rebuild_does_not_vouch_for_the_source_of_an_earlier_recording() {
    let sandbox = project("gcc -g", "");
    sandbox.text(&["export"]);
    shell(&sandbox, "mkdir kept; cp -p app kept; sed -i 's/hits; .. as built/id; \\/* as edited/' app.c");
    shell(&sandbox, "touch -r app -d '1 second' app.c; gcc -g -O2 -no-pie app.c -o app");
    let page = sandbox.text(&["html", "-o", "-", "-i", "profile.fieldprof", "--debug-dir", "kept"]);
    assert!(page.contains("modified after the build") && !page.contains("as edited"));
}

#[test]
fn a_checksum_counts_for_more_than_times() {
    let Some(clang) = tool("clang") else { return };
    let sandbox = project(&format!("{} -gdwarf-5", clang.display()), "");
    shell(&sandbox, "touch -r app -d '1 hour' app.c");
    assert_views(&sandbox, "as built", "not quoted:");
    shell(&sandbox, "sed -i 's/as built/as edited/' app.c; touch -d 2001-01-01 app.c");
    assert_views(&sandbox, "differs from the one that was compiled", "as edited");
}

#[test]
fn a_line_directive_leads_only_to_source_code() {
    let naming = |file: &str| {
        let directive = format!("sed -i '4i #line 1 \"{file}\"' app.c");
        project(
            "gcc -g",
            &format!("printf 'the first line\\n}}' | tee notes > parser.y; ln -s notes link.c; {directive}"),
        )
    };
    assert_views(&naming("parser.y"), "the first line", "not quoted:");
    for file in ["notes", "link.c"] {
        assert_views(&naming(file), "not the program's source code", "the first line");
    }
}

#[test]
fn a_page_quotes_nothing_that_is_more_private_than_itself() {
    let sandbox = project("gcc -g", "chmod 600 app.c");
    let public = page(&sandbox);
    assert!(public.contains("more private than the page") && !public.contains("as built"));
    assert!(!sandbox.text(&["html", "-o", "-"]).contains("as built"));
    shell(&sandbox, "chmod 600 fieldprof.html");
    assert_views(&sandbox, "as built", "not quoted:");

    let hidden =
        "mkdir -m 700 closed; echo 'the first line' > closed/a.y; sed -i '4i #line 1 \"closed/a.y\"' app.c";
    assert!(!page(&project("gcc -g", hidden)).contains("the first line"));
}

#[test]
fn a_page_that_leaves_a_private_project_is_private() {
    let (sandbox, elsewhere) = (project("gcc -g", "chmod 700 ."), Sandbox::default());
    shell(&elsewhere, ": > page.html");
    sandbox.text(&["html", "-o", elsewhere.path("page.html").to_str().unwrap()]);
    assert!(std::fs::read_to_string(elsewhere.path("page.html")).unwrap().contains("as built"));
    assert!(page(&sandbox).contains("as built"));
    let modes = [elsewhere.path("page.html"), sandbox.path("fieldprof.html")];
    assert_eq!(modes.map(|page| page.metadata().unwrap().mode() & 0o777), [0o600, 0o644]);
}
