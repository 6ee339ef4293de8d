//! `deb`: a Debian package.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::packages::trial;
use crate::shell::{self, read, root};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DESCRIPTION: &str = "\
data-type profiler for C, C++, Rust and the Linux kernel
 fieldprof finds the struct members where an unmodified, optimised program
 spends its time, and proposes a faster layout. It needs neither hardware
 counters nor root, and it also reads recordings made by perf.";
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "usr/share/bash-completion/completions/fieldprof"),
    ("zsh", "usr/share/zsh/vendor-completions/_fieldprof"),
    ("fish", "usr/share/fish/vendor_completions.d/fieldprof.fish"),
];

/// Builds a .deb with the manual pages and completions, then unpacks and tries it; needs dpkg-dev
#[derive(clap::Args)]
pub struct Args {
    /// The package's Maintainer field
    #[arg(long, default_value = "The fieldprof project <root@localhost>")]
    maintainer: String,
    /// Do not try the package, as on a machine that forbids sampling
    #[arg(long)]
    no_trial: bool,
}

pub fn run(args: Args) -> Result<()> {
    let fieldprof = shell::fieldprof()?;
    let work = shell::work_dir("deb")?;
    let tree = work.join("debian/fieldprof");
    let _ = fs::remove_dir_all(&tree);
    install(&fieldprof, &tree)?;

    let architecture = read(Command::new("dpkg").arg("--print-architecture"))?.trim().to_owned();
    let size = read(Command::new("du").args(["-sk", "--apparent-size", "usr"]).current_dir(&tree))?;
    let control = [
        ("Package", "fieldprof"),
        ("Version", VERSION),
        ("Architecture", &architecture),
        ("Maintainer", &args.maintainer),
        ("Installed-Size", size.split_whitespace().next().unwrap_or_default()),
        ("Depends", &libraries(&work)?),
        ("Suggests", "less, libc6-dbg"),
        ("Section", "devel"),
        ("Priority", "optional"),
        ("Description", DESCRIPTION),
    ];
    let sums = "find usr -type f -print0 | sort -z | xargs -0 md5sum";
    write(&tree.join("DEBIAN/md5sums"), read(Command::new("sh").args(["-c", sums]).current_dir(&tree))?)?;
    write(&tree.join("DEBIAN/control"), control.map(|(key, value)| format!("{key}: {value}\n")).concat())?;
    // The builder's umask must not reach the package.
    shell::run(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(&tree))?;

    let package = work.join(format!("fieldprof_{VERSION}_{architecture}.deb"));
    read(Command::new("dpkg-deb").args(["--root-owner-group", "--build"]).arg(&tree).arg(&package))?;
    if !args.no_trial {
        let unpacked = tempfile::tempdir()?;
        shell::run(Command::new("dpkg-deb").arg("--extract").arg(&package).arg(unpacked.path()))?;
        trial::main_job(&unpacked.path().join("usr/bin/fieldprof"))?;
    }
    println!("{}", package.display());
    Ok(())
}

fn install(fieldprof: &Path, tree: &Path) -> Result<()> {
    let binary = tree.join("usr/bin/fieldprof");
    write(&binary, fs::read(fieldprof)?)?;
    fs::set_permissions(&binary, Permissions::from_mode(0o755))?;
    shell::run(Command::new("strip").arg(&binary))?;

    for (name, path) in COMPLETIONS {
        write(&tree.join(path), read(Command::new(&binary).args(["completions", name]))?)?;
    }
    let pages = tree.join("usr/share/man/man1");
    shell::run(Command::new(&binary).args(["man", "-o"]).arg(&pages))?;
    shell::run(Command::new("gzip").arg("-9nr").arg(&pages))?;

    let docs = tree.join("usr/share/doc/fieldprof");
    let terms = "fieldprof may be used under the Apache License 2.0, found in\n\
                 /usr/share/common-licenses/Apache-2.0, or under the MIT licence:\n\n";
    write(&docs.join("copyright"), terms.to_owned() + &fs::read_to_string(root().join("LICENSE-MIT"))?)?;
    shell::run(Command::new("cp").args(["-r", "README.md", "docs"]).arg(&docs).current_dir(root()))
}

/// The packages of the shared libraries that the binary needs.
fn libraries(work: &Path) -> Result<String> {
    // dpkg-shlibdeps runs only inside a source package.
    write(&work.join("debian/control"), "Source: fieldprof\n\nPackage: fieldprof\nArchitecture: any\n")?;
    fs::create_dir_all(work.join("debian/fieldprof/DEBIAN"))?;
    let mut command = Command::new("dpkg-shlibdeps");
    let line = read(command.args(["-O", "debian/fieldprof/usr/bin/fieldprof"]).current_dir(work));
    Ok(line.context("is dpkg-dev installed?")?.trim().trim_start_matches("shlibs:Depends=").to_owned())
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file needs a folder")?)?;
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}
