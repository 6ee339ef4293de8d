//! Debian's packages for the guest, which are unpacked and not installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

/// Unpacks busybox, the newest 6.12 cloud kernel and its debug package.
pub fn download(work: &Path, architecture: &str) -> Result<PathBuf> {
    let root = work.join("kernel");
    if root.exists() {
        return Ok(root);
    }
    let partial = empty_folder(&work.join("download"))?;
    let lists = empty_folder(&partial.join("lists/partial"))?.join("..");
    // With lists of its own, apt needs neither root nor the architecture in dpkg.
    let apt = |program: &str| {
        let mut command = Command::new(program);
        let options = [
            format!("Dir::State::Lists={}", lists.display()),
            format!("APT::Architecture={architecture}"),
            format!("APT::Architectures={architecture}"),
        ];
        let plain = ["Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=", "Dir::State::status=/dev/null"];
        command
            .current_dir(&partial)
            .args(options.iter().map(String::as_str).chain(plain).flat_map(|it| ["-o", it]));
        command
    };
    shell::run(apt("apt-get").args(["update", "-qq"]))?;
    let pattern = format!(r"^linux-image-6\.12\.[0-9]+.*-cloud-{architecture}-dbg$");
    let listing = shell::read(apt("apt-cache").args(["search", "--names-only", &pattern]))?;
    let patch_level =
        |name: &&str| name.split(['.', '+', '-']).nth(4).and_then(|level| level.parse::<u32>().ok());
    let debug_package = listing.lines().filter_map(|line| line.split(' ').next()).max_by_key(patch_level);
    let debug_package = debug_package.context("apt has no 6.12 cloud kernel; pass --kernel")?;
    shell::run(apt("apt-get").args([
        "download",
        debug_package,
        debug_package.trim_end_matches("-dbg"),
        "busybox-static",
    ]))?;
    for package in fs::read_dir(&partial)?.collect::<Result<Vec<_>, _>>()? {
        if package.path().is_file() {
            shell::run(Command::new("dpkg-deb").arg("-x").arg(package.path()).arg(partial.join("root")))?;
        }
    }
    // Newer packages have everything below /usr.
    for folder in ["lib", "bin"].into_iter().filter(|folder| !partial.join("root").join(folder).exists()) {
        std::os::unix::fs::symlink(format!("usr/{folder}"), partial.join("root").join(folder))?;
    }
    fs::rename(partial.join("root"), &root)?;
    fs::remove_dir_all(partial)?;
    Ok(root)
}

pub fn empty_folder(path: &Path) -> Result<PathBuf> {
    if path.exists() {
        fs::remove_dir_all(path)?;
    }
    fs::create_dir_all(path)?;
    Ok(path.into())
}

pub fn release(root: &Path) -> Result<String> {
    let names =
        fs::read_dir(root.join("boot")).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let releases = names.filter_map(|name| Some(name.to_str()?.strip_prefix("vmlinuz-")?.to_owned()));
    releases.max().with_context(|| format!("{} has no boot/vmlinuz-RELEASE", root.display()))
}
