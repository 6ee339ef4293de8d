//! `try`: its verdicts, and that the project stays as it is. No test here depends on a time, but for a `sleep`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use fieldprof_test_support::{Sandbox, skip, stdout, tool};
use serde_json::Value;

use crate::{items, project, record};

/// A project whose build copies `source` to `app`, by absolute paths, and `mine.patch`, which changes its last line.
fn scripted(before: &str, after: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("work/source", format!("#!/bin/sh\n{before}\n"));
    sandbox.write("work/make", format!("install {0}/source {0}/app\n", sandbox.path("work").display()));
    sandbox.write(
        "mine.patch",
        format!("--- a/source\n+++ b/source\n@@ -1,2 +1,2 @@\n #!/bin/sh\n-{before}\n+{after}\n"),
    );
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    sandbox
}

fn command(sandbox: &Sandbox, options: &[&str]) -> Command {
    let mut command =
        sandbox.fieldprof(&["try", "--build", "sh make", "--patch", "../mine.patch", "--format", "json"]);
    command
        .args(options)
        .args(["--", "./app"])
        .current_dir(sandbox.path("work"))
        .env("TMPDIR", sandbox.path("tmp"));
    command
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .map(|path| {
            (
                path.clone(),
                (std::fs::read(&path).unwrap_or_default(), path.metadata().unwrap().modified().unwrap()),
            )
        })
        .collect()
}

fn tried(before: &str, after: &str, options: &[&str]) -> Value {
    let sandbox = scripted(before, after);
    let files = contents(&sandbox.path("work"));
    let document = serde_json::from_str(&stdout(&mut command(&sandbox, options))).unwrap();
    assert_eq!(contents(&sandbox.path("work")), files);
    assert!(contents(&sandbox.path("tmp")).is_empty());
    document
}

#[test]
fn a_change_in_behaviour_is_broken() {
    for (before, after, reason) in [
        ("echo 1; echo 2", "echo 1; echo 3", "standard output differs from the original's at line 2"),
        ("echo 1 >result", "echo 2 >result", "the file result differs"),
        ("exit 1", "exit 0", "it ends with exit status: 0"),
        ("echo sum=7,at=$$", "echo sum=8,at=$$", "standard output differs"),
        ("true", "true # fails", "the tests fail"),
    ] {
        let trial = &tried(before, after, &["--test", "! grep fails app", "--runs", "5"])["trials"][0];
        assert!(trial["verdict"] == "broken" && trial["reason"].to_string().contains(reason), "{trial}");
    }
}

#[test]
fn output_that_varies_by_itself_is_told_apart() {
    let document = tried("echo sum=7,at=$$", "echo  sum=7,at=$$", &["--runs", "4"]);
    assert!(document["output_varies"] == true && document["trials"][0]["verdict"] != "broken", "{document}");
}

#[test]
fn a_gain_and_a_loss_are_found() {
    assert_eq!(tried("sleep 0.3", "sleep 0.05", &[])["trials"][0]["verdict"], "faster");
    assert_eq!(tried("sleep 0.05", "sleep 0.3", &[])["trials"][0]["verdict"], "slower");
}

#[test]
fn it_says_first_how_often_the_command_runs() {
    let sandbox = scripted("echo >>../count", "echo  >>../count");
    sandbox.write("count", "");
    let output = command(&sandbox, &["--runs", "4"]).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).starts_with("fieldprof: the command will run up to 11 times")
    );
    assert_eq!(sandbox.path("count").metadata().unwrap().len(), 10);
}

#[test]
fn a_project_that_fails_as_it_is_stops_it() {
    let sandbox = scripted("true", "false");
    let output = command(&sandbox, &["--test", "echo the cause; false"]).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1)
            && message.contains("without any change, the tests fail:\n  the cause"),
        "{message}"
    );
}

#[test]
fn a_kill_leaves_the_project_as_it_was() {
    let sandbox = scripted("true", "touch ../running; sleep 5");
    sandbox.write("running", "");
    let (files, untouched) =
        (contents(&sandbox.path("work")), sandbox.path("running").metadata().unwrap().modified().unwrap());
    let mut child = command(&sandbox, &[]).stderr(Stdio::null()).spawn().unwrap();
    while sandbox.path("running").metadata().unwrap().modified().unwrap() == untouched {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(contents(&sandbox.path("work")), files);
    assert_eq!(contents(&sandbox.path("tmp")).len(), 1);
    command(&sandbox, &["--test", "false"]).output().unwrap();
    assert!(contents(&sandbox.path("tmp")).is_empty());
}

#[test]
fn absolute_paths_lead_to_the_copy_without_a_mount_namespace_too() {
    let (sandbox, Some(unshare)) = (scripted("echo 1", "echo 2"), tool("unshare")) else { return };
    // A user without a mapping can make no further namespace.
    if !Command::new(&unshare).args(["-U", "true"]).status().unwrap().success() {
        return skip("there are no user namespaces here, so the other tests have taken this way");
    }
    let (inner, files) = (command(&sandbox, &["--runs", "4"]), contents(&sandbox.path("work")));
    let mut outer = Command::new(unshare);
    outer.arg("-U").arg(inner.get_program()).args(inner.get_args());
    let document = stdout(outer.current_dir(sandbox.path("work")).env("TMPDIR", sandbox.path("tmp")));
    assert!(document.contains("standard output differs"), "{document}");
    assert_eq!(contents(&sandbox.path("work")), files);
}

#[test]
fn a_remedy_is_built_measured_and_saved() {
    let sandbox = Sandbox::default();
    // The sleep makes the verdict certain on any machine.
    let Some(build) = project(&sandbox, "tree.cpp", ("4 * items", "items")) else { return };
    let Some(()) = record(&sandbox, &["true"]) else { return };
    let program = ["sh", "-c", "./app; grep -q unordered tree.cpp || sleep 1"];
    let source = std::fs::read(sandbox.path("tree.cpp")).unwrap();
    let mut command = sandbox.fieldprof(&["try", "--format", "json", "--runs", "8", "--build", &build, "--"]);
    let document: Value = serde_json::from_str(&stdout(command.args(program))).unwrap();
    let trial = items(&document["trials"]).iter().find(|it| it["kind"] == "container").unwrap();
    assert!(trial["verdict"] == "faster" && trial["low"].as_f64() < trial["high"].as_f64(), "{trial}");
    assert_eq!(std::fs::read(sandbox.path("tree.cpp")).unwrap(), source);
    sandbox.run("patch", &["-p1", "-i", document["saved"].as_str().unwrap()]);
    assert!(std::fs::read_to_string(sandbox.path("tree.cpp")).unwrap().contains("unordered_map"));
}
