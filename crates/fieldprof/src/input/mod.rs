//! What commands read: recordings, saved profiles and the binaries behind them.

mod filters;
mod search;

use std::path::PathBuf;

use fieldprof_profile::{Detail, Profile};

pub use filters::Filters;
pub use search::Search;

// The options of every command that reads samples.
#[derive(Clone, Default, clap::Args)]
pub struct Input {
    /// A recording, a saved profile or a folder of them; `-` is standard input. Repeat to merge
    /// [default: perf.data]
    #[arg(short, long = "input", value_name = "FILE")]
    pub inputs: Vec<PathBuf>,
    #[command(flatten)]
    pub filters: Filters,
    #[command(flatten)]
    pub search: Search,
}

/// A profile, with the binaries that are at hand.
pub struct Loaded {
    pub profile: Profile,
}

impl Input {
    /// Reads and merges the inputs, showing progress, and prints the profile's warnings.
    pub fn load(&self, _: Detail) -> anyhow::Result<Loaded> {
        anyhow::bail!("reading recordings is not written yet")
    }
}
