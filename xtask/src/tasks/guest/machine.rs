//! The emulated machine: what it boots from, and what it sends back.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::packages;
use crate::shell;

/// Loaded in this order. The load runs on overlayfs; brd is there as a neighbour in memory.
const MODULES: [&str; 2] = ["drivers/block/brd", "fs/overlayfs/overlay"];
const LIBRARIES: [&str; 3] = ["libc.so.6", "libm.so.6", "libgcc_s.so.1"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Architecture {
    Amd64,
    Arm64,
}

pub struct Machine {
    pub folder: &'static str,
    pub debian: &'static str,
    pub compiler: &'static str,
    /// As `uname -m`, Rust and QEMU call it.
    name: &'static str,
    loader: &'static str,
    qemu_package: &'static str,
    qemu_options: &'static str,
    console: &'static str,
}

impl Architecture {
    pub fn machine(self) -> Machine {
        match self {
            Self::Amd64 => Machine {
                folder: "guest",
                debian: "amd64",
                compiler: "x86_64-linux-gnu-gcc",
                name: "x86_64",
                loader: "lib64/ld-linux-x86-64.so.2",
                qemu_package: "qemu-system-x86",
                qemu_options: "-cpu max",
                console: "ttyS0",
            },
            Self::Arm64 => Machine {
                folder: "guest-arm64",
                debian: "arm64",
                compiler: "aarch64-linux-gnu-gcc",
                name: "aarch64",
                loader: "lib/ld-linux-aarch64.so.1",
                qemu_package: "qemu-system-arm",
                // QEMU's own way to sign pointers is far quicker than the architecture's.
                qemu_options: "-machine virt,gic-version=3 -cpu max,pauth-impdef=on",
                console: "ttyAMA0",
            },
        }
    }
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("a file has a folder")?)?;
    fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display())).map(drop)
}

impl Machine {
    fn qemu(&self) -> String {
        format!("qemu-system-{}", self.name)
    }

    pub fn check_tools(&self) -> Result<()> {
        let compiler_package = format!("gcc-{}", self.compiler.trim_end_matches("-gcc").replace('_', "-"));
        let tools = [
            (&*self.qemu(), self.qemu_package),
            (self.compiler, &compiler_package),
            ("cpio", "cpio"),
            ("xz", "xz-utils"),
        ];
        for (program, package) in tools {
            let is_there = Command::new(program).arg("--version").output().is_ok();
            ensure!(is_there, "{program} is missing: apt-get install {package}");
        }
        Ok(())
    }

    pub fn fieldprof(&self) -> Result<PathBuf> {
        if self.name == std::env::consts::ARCH {
            return shell::fieldprof();
        }
        let (target, mut cargo) = (format!("{}-unknown-linux-gnu", self.name), Command::new(env!("CARGO")));
        cargo.env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace('-', "_")), self.compiler);
        shell::run(cargo.current_dir(shell::root()).args([
            "build",
            "--release",
            "-p",
            "fieldprof",
            "--target",
            &target,
        ]))
        .with_context(|| format!("is Rust's target installed? rustup target add {target}"))?;
        Ok(shell::target_dir().join(target).join("release/fieldprof"))
    }

    fn write_initramfs(&self, work: &Path, root: &Path, release: &str, fieldprof: &Path) -> Result<()> {
        let tree = work.join("initramfs");
        copy(&shell::root().join("testdata/kernel/guest-init.sh"), &tree.join("init"))?;
        copy(&root.join("bin/busybox"), &tree.join("bin/busybox"))?;
        copy(fieldprof, &tree.join("bin/fieldprof"))?;
        for place in LIBRARIES.map(|name| format!("lib/{name}")).into_iter().chain([self.loader.into()]) {
            let name = place.rsplit('/').next().unwrap_or_default();
            let path = shell::read(Command::new(self.compiler).arg(format!("-print-file-name={name}")))?;
            copy(Path::new(path.trim()), &tree.join(&place))?;
        }
        for (index, module) in MODULES.iter().enumerate() {
            let path = root.join(format!("lib/modules/{release}/kernel/{module}.ko.xz"));
            copy(&path, &tree.join(format!("modules/{index}.ko.xz")))?;
        }
        let pack = "chmod +x init lib*/* && xz -d modules/* && find . | cpio --quiet -o -H newc";
        shell::run(
            Command::new("sh")
                .current_dir(&tree)
                .args(["-c", pack])
                .stdout(File::create(work.join("initramfs.cpio"))?),
        )
    }

    /// Runs the guest, which has no network, and unpacks what it prints on its console.
    pub fn boot(&self, work: &Path, root: &Path, fieldprof: &Path, rounds: u32) -> Result<()> {
        let release = packages::release(root)?;
        self.write_initramfs(work, root, &release, fieldprof)?;
        let _ = fs::remove_file(work.join("perf.data"));
        let mut qemu = Command::new("timeout");
        qemu.current_dir(work).args([(900 + 30 * u64::from(rounds)).to_string(), self.qemu()]);
        // A clock that counts instructions lets the timer strike anywhere, not just after a branch, and
        // makes the recording independent of how busy the host is.
        qemu.args(["-accel", "tcg", "-icount", "shift=2,sleep=off", "-m", "1024"])
            .args(self.qemu_options.split(' '));
        // One CPU is started, but /proc/stat reads the run queues of all, with interrupts on.
        qemu.args([
            "-smp",
            "32",
            "-nic",
            "none",
            "-display",
            "none",
            "-no-reboot",
            "-serial",
            "file:console.log",
        ]);
        let settings =
            format!("console={} quiet panic=-1 maxcpus=1 init_on_alloc=0 rounds={rounds}", self.console);
        qemu.args(["-initrd", "initramfs.cpio", "-append", &settings]);
        shell::run(qemu.arg("-kernel").arg(root.join(format!("boot/vmlinuz-{release}"))))?;

        let console = String::from_utf8_lossy(&fs::read(work.join("console.log"))?).replace('\r', "");
        let mut parts = console.split("\nRESULT\n");
        let (log, archive) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        fs::write(work.join("console.log"), log)?;
        fs::write(work.join("result.base64"), archive)?;
        let unpack = "base64 -d result.base64 | tar -xz --no-overwrite-dir && rm result.base64";
        let unpacked = shell::run(Command::new("sh").current_dir(work).args(["-c", unpack]));
        ensure!(unpacked.is_ok() && work.join("perf.data").exists(), "the guest sent no recording:\n{log}");
        Ok(())
    }
}
