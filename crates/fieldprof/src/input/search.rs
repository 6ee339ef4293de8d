//! The options that say where binaries and debug info are.

use std::path::PathBuf;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Finding binaries")]
pub struct Search {
    /// The kernel image, with debug info or BTF
    #[arg(short = 'k', long, value_name = "FILE")]
    pub vmlinux: Option<PathBuf>,
    /// A copy of the recorded machine's /proc/kallsyms
    #[arg(long, value_name = "FILE")]
    pub kallsyms: Option<PathBuf>,
    /// A folder that mirrors the recorded machine's root
    #[arg(long, value_name = "DIR")]
    pub symfs: Option<PathBuf>,
    /// Another folder of binaries and debug files; may be repeated
    #[arg(long = "debug-dir", value_name = "DIR")]
    pub debug_dirs: Vec<PathBuf>,
}
