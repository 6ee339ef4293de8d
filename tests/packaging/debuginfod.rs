//! Downloads, from Debian's server and from misbehaving ones, all on the loopback interface.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use fieldprof_test_support::{Sandbox, stdout, tool};

use crate::program::{gcc, move_file, split_off_debug_info, unshare};
use crate::recording::{Report, build_id_text};

fn report(sandbox: &Sandbox, urls: &str, settings: &[(&str, &str)]) -> Report {
    let mut command = sandbox.fieldprof(&["report"]);
    command.env("DEBUGINFOD_URLS", urls).env("NO_PROXY", "*").envs(settings.iter().copied());
    Report::from_command(&mut command)
}

fn stripped() -> Sandbox {
    let sandbox = gcc(&[]);
    split_off_debug_info(&sandbox);
    sandbox
}

fn cached(sandbox: &Sandbox) -> Vec<std::ffi::OsString> {
    let builds = fs::read_dir(sandbox.path(".cache/debuginfod_client")).unwrap().flatten();
    builds
        .filter(|build| build.file_name() != "fieldprof")
        .flat_map(|build| fs::read_dir(build.path()).unwrap().flatten())
        .map(|file| file.file_name())
        .collect()
}

/// A server that gives every request the same bytes. It then hangs up, or else waits for the client to.
fn serve(response: Vec<u8>, hangs_up: bool) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            count.fetch_add(1, Ordering::SeqCst);
            if stream.write_all(&response).is_ok() && !hangs_up {
                let _ = stream.read(&mut [0]);
            }
        }
    });
    (url, requests)
}

fn response(status: &str, length: usize, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n").as_bytes(), body]
        .concat()
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn has(port: u16, id: &str, artifact: &str) -> bool {
    let ask = || {
        let mut stream = TcpStream::connect(("127.0.0.1", port))?;
        write!(stream, "GET /buildid/{id}/{artifact} HTTP/1.0\r\n\r\n")?;
        let mut status = String::new();
        BufReader::new(stream).read_line(&mut status).map(|_| status)
    };
    ask().is_ok_and(|status| status.contains(" 200 "))
}

#[test]
fn the_real_server_supplies_binary_and_debug_info_once() {
    let (Some(debuginfod), Some(ip)) = (tool("debuginfod"), tool("ip")) else { return };
    // The server listens on every interface, so the test runs itself where there is only loopback.
    const ISOLATED: &str = "FIELDPROF_TEST_ISOLATED";
    if std::env::var_os(ISOLATED).is_none() {
        let Some(mut isolated) = unshare("--net") else { return };
        isolated.arg(std::env::current_exe().unwrap()).arg("the_real_server_supplies").env(ISOLATED, "1");
        let output = isolated.output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(printed.contains(" 1 passed"), "{printed}");
    }
    stdout(Command::new(ip).args(["link", "set", "lo", "up"]));
    let sandbox = stripped();
    let id = build_id_text(&sandbox, "program").unwrap();
    move_file(&sandbox, "program", "served/program");
    move_file(&sandbox, "program.dbg", "served/program.dbg");
    let port = 8002;
    let mut command = Command::new(debuginfod);
    command.args(["-F", "-d", "index.sqlite", "-p", &port.to_string(), "served"]);
    command.current_dir(sandbox.path("")).env_clear().env("HOME", sandbox.path("served"));
    let server = Server(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let is_indexed = |_| {
        thread::sleep(Duration::from_millis(100));
        has(port, &id, "debuginfo") && has(port, &id, "executable")
    };
    assert!((0..600).any(is_indexed), "debuginfod did not index the files");

    let url = format!("http://127.0.0.1:{port}/");
    Report::of(&sandbox, &[]).assert_members(&[]);
    report(&sandbox, &url, &[]).assert_complete();
    assert!(sandbox.path(&format!(".cache/debuginfod_client/{id}/debuginfo")).is_file());
    let asked_again = serve(response("500 Unwanted", 0, b""), true);
    drop(server);
    report(&sandbox, &asked_again.0, &[]).assert_complete();
    assert_eq!(asked_again.1.load(Ordering::SeqCst), 0);
}

#[test]
fn another_build_is_neither_used_nor_kept() {
    let sandbox = stripped();
    sandbox.run("gcc", &["-g", "-Wl,--build-id", "fault.c", "-o", "other"]);
    let other = fs::read(sandbox.path("other")).unwrap();
    let report = report(&sandbox, &serve(response("200 OK", other.len(), &other), true).0, &[]);
    report.assert_members(&[]);
    report.assert_says(&["what it sent is not build"]);
    assert!(cached(&sandbox).is_empty());
}

#[test]
fn a_broken_stalled_or_oversized_download_leaves_nothing() {
    let sandbox = stripped();
    let file = fs::read(sandbox.path("program.dbg")).unwrap();
    let half = response("200 OK", file.len(), &file[..file.len() / 2]);
    for (response, hangs_up, setting, phrase) in [
        (half.clone(), true, ("DEBUGINFOD_TIMEOUT", "60"), "debuginfod server"),
        (half.clone(), false, ("DEBUGINFOD_TIMEOUT", "1"), "debuginfod server"),
        (Vec::new(), false, ("DEBUGINFOD_TIMEOUT", "1"), "does not answer"),
        (half, false, ("DEBUGINFOD_MAXSIZE", "100"), "DEBUGINFOD_MAXSIZE"),
    ] {
        let report = report(&sandbox, &serve(response, hangs_up).0, &[setting]);
        report.assert_members(&[]);
        report.assert_says(&[phrase]);
        assert!(cached(&sandbox).is_empty());
    }
}

#[test]
fn the_next_server_is_tried() {
    let sandbox = stripped();
    let file = fs::read(sandbox.path("program.dbg")).unwrap();
    let responses =
        [response("404 No", 0, b""), response("503 Busy", 0, b""), response("200 OK", file.len(), &file)];
    report(&sandbox, &responses.map(|response| serve(response, true).0).join(" "), &[]).assert_complete();
}

#[test]
fn a_failure_to_fetch_a_rebuilt_binary_is_told() {
    let sandbox = gcc(&[]);
    sandbox.run("gcc", &["-Wl,--build-id", "fault.c", "-o", "program"]);
    let report = report(&sandbox, &serve(response("503 Busy", 0, b""), true).0, &[]);
    report.assert_says(&["program is not the build that was recorded", "debuginfod server", "503"]);
}

#[test]
fn a_miss_is_remembered() {
    let sandbox = stripped();
    let (url, requests) = serve(response("404 No", 0, b""), true);
    for _ in 0..2 {
        report(&sandbox, &url, &[]).assert_members(&[]);
        assert_eq!(requests.load(Ordering::SeqCst), 1);
    }
}

#[test]
fn a_server_whose_signatures_must_be_checked_is_not_asked() {
    let sandbox = stripped();
    let file = fs::read(sandbox.path("program.dbg")).unwrap();
    let (url, requests) = serve(response("200 OK", file.len(), &file), true);
    report(&sandbox, &format!("ima:enforcing {url}"), &[]).assert_says(&["ima:enforcing"]);
    assert_eq!(requests.load(Ordering::SeqCst), 0);
    report(&sandbox, &format!("ima:enforcing ima:ignore {url}"), &[]).assert_complete();
}

#[test]
fn a_full_cache_drops_only_our_own_earlier_downloads() {
    let sandbox = stripped();
    let [ours, foreign] =
        ["aa", "bb"].map(|id| sandbox.write(&format!(".cache/debuginfod_client/{id}/debuginfo"), "x"));
    sandbox.write(".cache/debuginfod_client/fieldprof/aa-debuginfo", "");
    let file = fs::read(sandbox.path("program.dbg")).unwrap();
    let url = serve(response("200 OK", file.len(), &file), true).0;
    report(&sandbox, &url, &[("FIELDPROF_DEBUGINFOD_MIB", "0")]).assert_complete();
    assert_eq!((ours.exists(), foreign.exists()), (false, true));
}
