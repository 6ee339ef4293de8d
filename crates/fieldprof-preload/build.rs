//! Compiles this crate a second time, as a shared library without `std`. The command carries that
//! within it, since `cargo install` installs nothing but programs.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(preloaded)");
    let setting = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.args(["src/lib.rs", "--crate-name=fieldprof_heap", "--crate-type=cdylib", "--edition=2024"]);
    rustc.args(["--cfg=preloaded", "-Copt-level=3", "-Clto", "-Cpanic=abort", "-Cstrip=debuginfo"]);
    rustc.args(["-Ctarget-feature=-crt-static", "--target", &setting("TARGET")]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    // Other flags, such as a sanitizer's, must not reach the programs that are recorded.
    let is_toolchain = |flag: &&str| flag.starts_with("--sysroot=") || flag.starts_with("-Clinker=");
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(is_toolchain));
    let status = rustc.arg("-o").arg(Path::new(&setting("OUT_DIR")).join("library.so")).status();
    assert!(status.expect("rustc starts").success(), "cannot compile the library that follows allocations");
}
