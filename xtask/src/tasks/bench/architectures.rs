//! What the analysis costs for each instruction, on one program built for each architecture.

use std::process::Command;

use anyhow::Result;

use super::peers::corpus;
use super::{Bench, Table};
use crate::shell;

pub const TABLE: Table = Table {
    name: "architectures",
    titles: &["x86-64", "AArch64", "Times as long"],
    rows: &[
        ("lua_arm64", |bench| bench.per_instruction("lua")),
        ("re2_arm64", |bench| bench.per_instruction("re2")),
        ("sqlite_arm64", |bench| bench.per_instruction("sqlite")),
    ],
};

impl Bench {
    fn per_instruction(&self, name: &str) -> Result<Vec<String>> {
        let nanoseconds = |name: &str, objdump: &str| -> Result<f64> {
            let program = corpus(name)?;
            let listing = shell::read(Command::new(objdump).args(["-d", "-j", ".text"]).arg(&program))?;
            let instructions = listing.lines().filter(|line| line.split('\t').count() > 2).count();
            Ok(1e9 * self.fieldprof_cost(&[&"scan", &program])?.seconds / instructions as f64)
        };
        let x86 = nanoseconds(name, "objdump")?;
        let arm = nanoseconds(&format!("{name}_arm64"), "aarch64-linux-gnu-objdump")?;
        Ok(vec![format!("{x86:.0} ns"), format!("{arm:.0} ns"), format!("{:.2}", arm / x86)])
    }
}
