//! One module per task.

pub mod accuracy;
pub mod bench;
pub mod deb;
pub mod demo;
pub mod fleet;
pub mod fuzz;
pub mod generated;
pub mod guest;
pub mod heap;
pub mod packages;
pub mod pahole;
pub mod speedups;
pub mod workloads;

#[derive(clap::Subcommand)]
pub enum Task {
    Demo(demo::Args),
    Accuracy(accuracy::Args),
    Generated(generated::Args),
    Pahole(pahole::Args),
    Guest(guest::Args),
    Speedups(speedups::Args),
    Workloads(workloads::Args),
    Heap(heap::Args),
    Fleet(fleet::Args),
    Deb(deb::Args),
    Packages(packages::Args),
    Bench(bench::Args),
    Fuzz(fuzz::Args),
}

impl Task {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Accuracy(args) => accuracy::run(args),
            Self::Generated(args) => generated::run(args),
            Self::Pahole(args) => pahole::run(args),
            Self::Guest(args) => guest::run(args),
            Self::Speedups(args) => speedups::run(args),
            Self::Workloads(args) => workloads::run(args),
            Self::Heap(args) => heap::run(args),
            Self::Fleet(args) => fleet::run(args),
            Self::Deb(args) => deb::run(args),
            Self::Packages(args) => packages::run(args),
            Self::Bench(args) => bench::run(args),
            Self::Fuzz(args) => fuzz::run(args),
        }
    }
}
