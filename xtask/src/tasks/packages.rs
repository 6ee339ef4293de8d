//! `packages`: tries each way in which Cargo delivers fieldprof.

pub mod trial;

use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{self, root};

/// Runs `cargo install` from the path and from git, tries both, and packages every published crate
#[derive(clap::Args)]
pub struct Args {
    /// Only these steps [default: all]
    steps: Vec<Step>,
    /// Install unoptimised builds, which take less time
    #[arg(long)]
    debug: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Step {
    /// cargo install --path
    Path,
    /// cargo install --git, which takes the last commit
    Git,
    /// cargo package
    Crates,
}

pub fn run(args: Args) -> Result<()> {
    let is_wanted = |step| args.steps.is_empty() || args.steps.contains(&step);
    let path = root().join("crates/fieldprof").display().to_string();
    let url = format!("file://{}", root().display());
    for (step, source) in [(Step::Path, &["--path", &path][..]), (Step::Git, &["--git", &url, "fieldprof"])] {
        if is_wanted(step) {
            let prefix = tempfile::tempdir()?;
            let mut install = Command::new(env!("CARGO"));
            install.current_dir(prefix.path()).args(["install", "--locked"]).args(source);
            install.args(args.debug.then_some("--debug")).arg("--root").arg(prefix.path());
            shell::run(install.arg("--target-dir").arg(shell::work_dir("packages")?))?;
            trial::main_job(&prefix.path().join("bin/fieldprof"))?;
        }
    }
    if is_wanted(Step::Crates) {
        package_crates()?;
    }
    Ok(())
}

/// Cargo builds each crate from its archive, against the archives of the others.
fn package_crates() -> Result<()> {
    let cargo = || {
        let mut command = Command::new(env!("CARGO"));
        command.current_dir(root());
        command
    };
    let metadata = shell::read(cargo().args(["metadata", "--no-deps", "--format-version", "1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().context("cargo lists no packages")?;
    let published = packages.iter().filter(|package| package["publish"].is_null());
    let names: Vec<&str> = published.filter_map(|package| package["name"].as_str()).collect();
    let mut package = cargo();
    package.args(["package", "--locked", "--allow-dirty"]);
    shell::run(package.args(names.iter().flat_map(|name| ["--package", name])))?;
    println!("packaged {}", names.join(", "));
    Ok(())
}
