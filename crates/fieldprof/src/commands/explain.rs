//! `explain`: why this member, or why none.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use fieldprof_profile::{CacheLine, Detail, Group};
use fieldprof_program::Program;
use fieldprof_views::explain::{Explanation, Share};
use fieldprof_views::output::{self, json};

use crate::input::{Input, Loaded, functions_named, no_such_function};

const EXAMPLE: &str = "\
Examples:
  fieldprof explain 0x11a4                  An address from `fieldprof report --by instruction`
  fieldprof explain expire_idle+0x1c --binary ./server";

/// Show the evidence for an instruction's member, or where the trail ends
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A link-time address in hexadecimal, or FUNCTION+OFFSET
    #[arg(value_parser = Place::parse)]
    address: Place,
    /// Read this file and no recording
    #[arg(long, value_name = "ELF", conflicts_with = "inputs")]
    binary: Option<PathBuf>,
    /// Text for reading; JSON for scripts
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone)]
enum Place {
    Address(u64),
    InFunction(String, u64),
}

impl Place {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let hexadecimal = |text: &str| u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok();
        let offset = |text: &str| if text.starts_with("0x") { hexadecimal(text) } else { text.parse().ok() };
        let place = match text.rsplit_once('+') {
            Some((function, rest)) => {
                offset(rest).map(|offset| Self::InFunction(function.to_owned(), offset))
            }
            None => hexadecimal(text).map(Self::Address),
        };
        place.ok_or(
            "give an address such as 0x11a4, or FUNCTION+OFFSET; `fieldprof annotate FUNCTION` lists them",
        )
    }

    fn within(&self, program: &Program) -> Option<u64> {
        let address = match self {
            Self::Address(address) => *address,
            Self::InFunction(name, offset) => {
                functions_named(program, name).first()?.entry.checked_add(*offset)?
            }
        };
        program.image().is_code(address).then_some(address)
    }

    fn not_found<'p>(&self, programs: impl Iterator<Item = &'p Program> + Clone) -> anyhow::Error {
        let address = match self {
            Self::InFunction(name, _)
                if programs.clone().all(|program| functions_named(program, name).is_empty()) =>
            {
                return no_such_function(programs, name);
            }
            Self::InFunction(name, offset) => format!("{name}+{offset:#x}"),
            Self::Address(address) => format!("{address:#x}"),
        };
        anyhow::anyhow!(
            "there is no code at {address}; give a link-time address, as `fieldprof report --by instruction` prints"
        )
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let kernel = args.input.search.vmlinux.as_ref().filter(|_| !args.input.is_available());
    let explanation = if let Some(path) = args.binary.as_ref().or(kernel) {
        let program = args.input.search.open(path)?;
        let address =
            args.address.within(&program).ok_or_else(|| args.address.not_found([&program].into_iter()))?;
        let line = args.input.chosen_line()?.unwrap_or_else(CacheLine::of_this_machine);
        let explanation = Explanation::new(&program, address, line);
        program.warnings().iter().for_each(output::warn);
        explanation?
    } else if args.input.is_available() {
        let mut loaded = args.input.load(Detail::default())?;
        loaded.find_programs(|build| args.input.search.find(build));
        in_profile(&loaded, &args.address)?
    } else {
        bail!("there is no perf.data here; name the program with --binary, or a recording with -i");
    };
    match args.format {
        Format::Text => output::page(&explanation.render())?,
        Format::Json => json::print(&explanation)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// An address may be code in several binaries: the one with most samples there, or overall, is meant.
fn in_profile(loaded: &Loaded, place: &Place) -> Result<Explanation> {
    let profile = &loaded.profile;
    let programs = (0..profile.builds.len()).filter_map(|build| Some((build, &**loaded.program(build)?)));
    let candidates: Vec<_> = programs
        .clone()
        .filter_map(|(build, program)| Some((build, program, place.within(program)?)))
        .collect();
    let heat = |&&(build, _, address): &&(usize, &Program, u64)| {
        let rows = profile.rows.iter().filter(|row| row.build == Some(build));
        rows.fold((0u128, 0u128), |(here, all), row| {
            let samples = u128::from(row.counts.samples);
            (here + if row.address == address { samples } else { 0 }, all + samples)
        })
    };
    let Some(&(build, program, address)) = candidates.iter().max_by_key(heat) else {
        return Err(place.not_found(programs.map(|(_, program)| program)));
    };
    let path = &profile.builds[build].path;
    if candidates.iter().filter(|candidate| heat(candidate).0 > 0).count() > 1 {
        output::note(format_args!(
            "several binaries have samples at {address:#x}; choose another than {path} with --dso"
        ));
    }
    let mut explanation =
        Explanation::new(program, address, profile.cache_line).with_context(|| format!("in {path}"))?;
    let rows = profile.rows.iter().filter(|row| row.build == Some(build) && row.address == address);
    let share = |group: Group<()>| {
        let event = &profile.events[group.event];
        Share {
            event: event.name.clone(),
            samples: group.counts.samples,
            percent: event.percent(&group.counts),
        }
    };
    explanation.events = Group::all(rows, |_| Some(())).into_iter().map(share).collect();
    Ok(explanation)
}
