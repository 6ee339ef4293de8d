//! Boots Debian's kernel in QEMU, records it from inside, and checks the report on the host.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell;

/// Loaded in this order. The load runs on overlayfs; brd is there as a neighbour in memory.
const MODULES: [&str; 2] = ["drivers/block/brd", "fs/overlayfs/overlay"];
/// The types that must be in the report. A name that ends in `_` is a prefix.
const WANTED: [(&str, &str); 2] = [("the scheduler", "struct rq"), ("the overlay module", "struct ovl_")];

/// Record Debian's kernel inside QEMU, and check the report
#[derive(clap::Args)]
pub struct Args {
    /// A folder in which a Debian kernel and its -dbg package are unpacked [default: download them]
    #[arg(long, value_name = "DIR")]
    kernel: Option<PathBuf>,
    /// How often the load is repeated
    #[arg(long, default_value_t = 10)]
    rounds: u32,
}

pub fn run(args: Args) -> Result<()> {
    for (program, package) in [("qemu-system-x86_64", "qemu-system-x86"), ("busybox", "busybox-static")] {
        installed(program).with_context(|| format!("{program} is missing: apt-get install {package}"))?;
    }
    let (work, fieldprof) = (shell::work_dir("guest")?, shell::fieldprof()?);
    let root = args.kernel.map_or_else(|| download_kernel(&work), |root| Ok(std::path::absolute(root)?))?;
    let release = release(&root)?;
    write_initramfs(&work, &root.join("lib/modules").join(&release), &fieldprof)?;
    println!("Booting {release}; its console goes to {}", work.join("console.log").display());
    boot(&work, &root.join(format!("boot/vmlinuz-{release}")), args.rounds)?;

    let report = || {
        let mut command = Command::new(&fieldprof);
        command.current_dir(&work).arg("report").arg("--symfs").arg(&root);
        command.args(["--debug-dir", "initramfs/bin"]).env_remove("DEBUGINFOD_URLS");
        command
    };
    shell::run(&mut report())?;
    check(&serde_json::from_str(&shell::read(report().args(["--by", "field", "--format", "json"]))?)?)?;
    println!("The recording is {}", work.join("perf.data").display());
    Ok(())
}

fn installed(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

/// Unpacks the newest 6.12 cloud kernel and its debug package, without installing them.
fn download_kernel(work: &Path) -> Result<PathBuf> {
    let root = work.join("kernel");
    if root.exists() {
        return Ok(root);
    }
    let pattern = r"^linux-image-6\.12\.[0-9]+.*-cloud-amd64-dbg$";
    let listing = shell::read(Command::new("apt-cache").args(["search", "--names-only", pattern]))?;
    let patch_level =
        |name: &&str| name.split(['.', '+', '-']).nth(4).and_then(|level| level.parse::<u32>().ok());
    let debug_package = listing.lines().filter_map(|line| line.split(' ').next()).max_by_key(patch_level);
    let debug_package =
        debug_package.context("apt has no 6.12 cloud kernel: run apt-get update, or pass --kernel")?;
    let partial = empty_folder(&work.join("download"))?;
    let packages = [debug_package, debug_package.trim_end_matches("-dbg")];
    shell::run(Command::new("apt-get").current_dir(&partial).arg("download").args(packages))?;
    for package in fs::read_dir(&partial)?.collect::<Result<Vec<_>, _>>()? {
        shell::run(Command::new("dpkg-deb").arg("-x").arg(package.path()).arg(partial.join("root")))?;
    }
    // Newer packages have everything below /usr.
    if !partial.join("root/lib").exists() {
        std::os::unix::fs::symlink("usr/lib", partial.join("root/lib"))?;
    }
    fs::rename(partial.join("root"), &root)?;
    fs::remove_dir_all(partial)?;
    Ok(root)
}

fn empty_folder(path: &Path) -> Result<PathBuf> {
    if path.exists() {
        fs::remove_dir_all(path)?;
    }
    fs::create_dir_all(path)?;
    Ok(path.into())
}

fn release(root: &Path) -> Result<String> {
    let names =
        fs::read_dir(root.join("boot")).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let releases = names.filter_map(|name| Some(name.to_str()?.strip_prefix("vmlinuz-")?.to_owned()));
    releases.max().with_context(|| format!("{} has no boot/vmlinuz-RELEASE", root.display()))
}

fn write_initramfs(work: &Path, modules: &Path, fieldprof: &Path) -> Result<()> {
    let tree = empty_folder(&work.join("initramfs"))?;
    let add = |from: &Path, to: &str| -> Result<()> {
        let to = tree.join(to.trim_start_matches('/'));
        fs::create_dir_all(to.parent().context("a file has a folder")?)?;
        fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
        Ok(())
    };
    add(&shell::root().join("testdata/kernel/guest-init.sh"), "init")?;
    for (program, name) in
        [(&*installed("busybox").context("no busybox")?, "busybox"), (fieldprof, "fieldprof")]
    {
        add(program, &format!("bin/{name}"))?;
        // ldd fails on a static program, which needs nothing.
        let libraries = Command::new("ldd").arg(program).output()?.stdout;
        for library in
            String::from_utf8_lossy(&libraries).split_whitespace().filter(|word| word.starts_with('/'))
        {
            add(Path::new(library), library)?;
        }
    }
    for (index, module) in MODULES.iter().enumerate() {
        add(&modules.join(format!("kernel/{module}.ko.xz")), &format!("modules/{index}.ko.xz"))?;
    }
    let pack = "chmod +x init && busybox unxz modules/* && find . | busybox cpio -o -H newc";
    shell::run(
        Command::new("sh")
            .current_dir(&tree)
            .args(["-c", pack])
            .stdout(File::create(work.join("initramfs.cpio"))?),
    )
}

/// Runs the guest, which has no network, and unpacks what it sends out of its second serial port.
fn boot(work: &Path, vmlinuz: &Path, rounds: u32) -> Result<()> {
    for stale in ["perf.data", "result.tar.gz"] {
        let _ = fs::remove_file(work.join(stale));
    }
    let mut qemu = Command::new("timeout");
    qemu.current_dir(work).args([&(900 + 30 * u64::from(rounds)).to_string(), "qemu-system-x86_64"]);
    // A clock that counts instructions lets the timer strike anywhere, not just after a branch, and
    // makes the recording independent of how busy the host is.
    qemu.args(["-accel", "tcg", "-icount", "shift=2,sleep=off", "-cpu", "max", "-m", "1024"]);
    // One CPU is started, but /proc/stat reads the run queues of all, with interrupts on.
    qemu.args(["-smp", "32", "-nic", "none", "-display", "none"]);
    qemu.args(["-no-reboot", "-serial", "file:console.log", "-serial", "file:result.tar.gz"]);
    qemu.args([
        "-initrd",
        "initramfs.cpio",
        "-append",
        &format!("console=ttyS0 quiet panic=-1 maxcpus=1 init_on_alloc=0 rounds={rounds}"),
    ]);
    shell::run(qemu.arg("-kernel").arg(vmlinuz))?;
    let unpacked = shell::run(Command::new("tar").current_dir(work).args([
        "-xzf",
        "result.tar.gz",
        "--no-overwrite-dir",
    ]));
    ensure!(
        unpacked.is_ok() && work.join("perf.data").exists(),
        "the guest sent no recording:\n{}",
        String::from_utf8_lossy(&fs::read(work.join("console.log"))?)
    );
    Ok(())
}

fn check(report: &Value) -> Result<()> {
    let rows = report["rows"].as_array().context("the report has no rows")?;
    for (owner, wanted) in WANTED {
        let is_wanted = |name: &str| name == wanted || wanted.ends_with('_') && name.starts_with(wanted);
        let member = |row: &Value| {
            let name = row["type"].as_str().filter(|name| is_wanted(name))?;
            Some(format!("{:>8}  {name}: {}", row["samples"].as_u64()?, row["field"].as_str()?))
        };
        let members: Vec<_> = rows.iter().filter_map(member).take(5).collect();
        ensure!(!members.is_empty(), "the report names no member of a type of {owner}");
        println!("\nThe hottest members of {owner}:\n{}", members.join("\n"));
    }
    Ok(())
}
