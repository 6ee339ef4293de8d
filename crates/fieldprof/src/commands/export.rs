//! `export`: a profile as a file, for fieldprof or for other tools.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fieldprof_export::{Labels, StackPart, Weight};
use fieldprof_profile::{Detail, Profile};
use fieldprof_views::output;
use fieldprof_views::output::progress::Progress;
use fieldprof_views::output::text::{counted, shell_word};

use crate::exit::Usage;
use crate::file::{self, Kind, Output};
use crate::input::{self, Input};

const EXAMPLE: &str = "\
Examples:
  fieldprof export -o web1.fieldprof                 Save a profile that needs no binaries
  fieldprof export -i hosts/ -o all.fieldprof        Merge a folder of profiles
  fieldprof export --format pprof -o types.pb.gz     For `go tool pprof -top types.pb.gz`
  fieldprof export --format folded | flamegraph.pl > types.svg
  fieldprof export -o web1.parquet --label host=web1 --label service=api";

/// Save a profile, or convert it for pprof, flame graphs or SQL engines
///
/// A saved profile holds its types' layouts. Give it to `-i` on any machine, with or without the
/// binaries.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// Where to write; `-` is standard output [default: profile.fieldprof, profile.pb.gz or
    /// profile.parquet; folded stacks go to standard output]. An earlier export is kept as FILE.old
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: by the ending of the file's name, or else profile]
    #[arg(long)]
    format: Option<Format>,
    /// A tag for every row of Parquet or sample of pprof; may be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// The levels of a stack, from the root [default: stack,type,field; without callers, type,field
    /// for pprof and type,field,function for folded]
    #[arg(long, value_name = "FRAME,…", value_delimiter = ',', value_parser = one_of(FRAMES))]
    frames: Vec<StackPart>,
    /// What folded stacks count [default: samples]
    #[arg(long, value_name = "FIGURE", value_parser = one_of(WEIGHTS))]
    weight: Option<Weight>,
    /// Make a saved profile smaller by not telling processes, threads, CPUs and callers apart
    #[arg(long)]
    compact: bool,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// fieldprof's own, for `-i` (.fieldprof)
    Profile,
    /// For pprof and the viewers that read its files (.pb.gz, .pprof)
    Pprof,
    /// Folded stacks, for flame graphs (.folded)
    Folded,
    /// A table for DuckDB, Spark and their like (.parquet)
    Parquet,
}

const FRAMES: &[(&str, StackPart)] = &[
    ("type", StackPart::Type),
    ("field", StackPart::Field),
    ("function", StackPart::Function),
    ("source", StackPart::Source),
    ("binary", StackPart::Binary),
    ("stack", StackPart::Stack),
    ("owner", StackPart::Owner),
    ("cause", StackPart::Cause),
    ("site", StackPart::Site),
];
const WITH_CALLERS: &[StackPart] = &[StackPart::Stack, StackPart::Type, StackPart::Field];
const FOLDED_FRAMES: &[StackPart] = &[StackPart::Type, StackPart::Field, StackPart::Function];
const WEIGHTS: &[(&str, Weight)] =
    &[("samples", Weight::Samples), ("period", Weight::Period), ("latency", Weight::Latency)];

fn one_of<T: Copy + Send + Sync>(choices: &'static [(&str, T)]) -> impl TypedValueParser<Value = T> {
    let chosen = |name: String| choices.iter().find(|choice| choice.0 == name).expect("it was offered").1;
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).map(chosen)
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("give a key and its value, such as host=web1"),
    }
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        let endings = [
            (".pb.gz", Self::Pprof),
            (".pprof", Self::Pprof),
            (".folded", Self::Folded),
            (".parquet", Self::Parquet),
        ];
        let name = path.to_string_lossy();
        endings.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Profile => "a saved profile",
            Self::Pprof => "a pprof file from fieldprof",
            Self::Folded => "a file of folded stacks from fieldprof",
            Self::Parquet => "a Parquet file from fieldprof",
        }
    }

    fn default_path(self) -> &'static Path {
        Path::new(match self {
            Self::Profile => "profile.fieldprof",
            Self::Pprof => "profile.pb.gz",
            Self::Folded => "-",
            Self::Parquet => "profile.parquet",
        })
    }
}

impl Args {
    /// An option that would be ignored is a mistake.
    fn check(&self, format: Format, path: &Path) -> Result<(), Usage> {
        use Format::{Folded, Parquet, Pprof, Profile};
        let options: [(bool, &[Format], &str); 4] = [
            (!self.labels.is_empty(), &[Parquet, Pprof], "--label goes with --format parquet or pprof"),
            (!self.frames.is_empty(), &[Pprof, Folded], "--frames goes with --format pprof or folded"),
            (self.weight.is_some(), &[Folded], "--weight goes with --format folded"),
            (self.compact, &[Profile], "--compact goes with --format profile"),
        ];
        if let Some((.., message)) =
            options.iter().find(|(is_given, own, _)| *is_given && !own.contains(&format))
        {
            return Err(Usage(format!("{message}; choose that, or leave the option out")));
        }
        if format != Folded && path == Path::new("-") && std::io::stdout().is_terminal() {
            return Err(Usage(
                "this format is not text; name a file with -o, or redirect the output".to_owned(),
            ));
        }
        Ok(())
    }

    fn labels(&self) -> Result<Labels, Usage> {
        let mut labels = Labels::new();
        for (key, value) in &self.labels {
            if labels.insert(key.clone(), value.clone()).is_some() {
                return Err(Usage(format!("the label {key} is given twice; give each key once")));
            }
        }
        Ok(labels)
    }

    fn frames<'a>(&'a self, profile: &Profile, usual: &'a [StackPart]) -> &'a [StackPart] {
        match self.frames[..] {
            [] if profile.rows.iter().any(|row| !row.callers.is_empty()) => WITH_CALLERS,
            [] => usual,
            _ => &self.frames,
        }
    }

    fn detail(&self, format: Format) -> Detail {
        let mut detail = Detail::all();
        detail.callers = match format {
            Format::Profile => !self.compact,
            Format::Parquet => false,
            Format::Pprof | Format::Folded => {
                self.frames.is_empty() || self.frames.contains(&StackPart::Stack)
            }
        };
        detail.layouts = format == Format::Profile;
        detail.instructions = matches!(format, Format::Profile | Format::Parquet);
        if format == Format::Profile {
            let split = &mut detail.split;
            (split.comm, split.data_source) = (true, true);
            (split.pid, split.tid, split.cpu) = (!self.compact, !self.compact, !self.compact);
        }
        detail
    }

    fn write_folded(&self, profile: &Profile, out: impl std::io::Write) -> Result<()> {
        let weight = self.weight.unwrap_or(Weight::Samples);
        if weight == Weight::Latency
            && profile.rows.iter().all(|row| row.event != 0 || row.counts.latency() == 0)
        {
            bail!(Usage("these samples have no latency; use --weight samples or period".to_owned()))
        }
        if let [first, second, ..] = &profile.events[..] {
            output::warn(format_args!(
                "folded stacks hold one event, here {}; choose another as in --event {}",
                first.name,
                shell_word(&second.name)
            ));
        }
        Ok(fieldprof_export::write_folded(profile, 0, self.frames(profile, FOLDED_FRAMES), weight, out)?)
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let format = args.format.or(args.output.as_deref().and_then(Format::of)).unwrap_or(Format::Profile);
    let path = args.output.as_deref().unwrap_or(format.default_path());
    args.check(format, path)?;
    let labels = args.labels()?;
    let mut input = args.input.clone();
    input.inputs = input::files::expand_without(&input.inputs, Some(path))?;
    let mut profile = input.load(args.detail(format))?.profile;
    if args.compact {
        profile = fieldprof_profile::compact(profile);
    }
    let recognises = |path: &Path| match format {
        Format::Profile => fieldprof_export::is_profile(path),
        Format::Pprof => fieldprof_export::is_pprof(path),
        Format::Folded => fieldprof_export::is_folded(path, &profile, args.frames(&profile, FOLDED_FRAMES)),
        Format::Parquet => fieldprof_export::is_parquet(path),
    };
    let mut output =
        Output::claim(path, Kind { name: format.name(), recognises: &recognises }, &input.inputs)?;
    output.expect_samples(profile.samples())?;
    if input::files::is_left_out(path, &args.input.inputs, &input.inputs) {
        // It may be an earlier merge of this folder, or the only copy of its samples.
        output.keeps_every_version = true;
        output::note(format_args!("{} is not merged into itself", path.display()));
    }
    let is_file = !file::is_standard_output(path);
    let progress = is_file.then(|| Progress::start(format!("Writing {}", path.display())));
    output.write(|out| match format {
        Format::Profile => Ok(fieldprof_export::write(&profile, out)?),
        Format::Pprof => {
            let frames = args.frames(&profile, &[StackPart::Type, StackPart::Field]);
            Ok(fieldprof_export::write_pprof(&profile, frames, &labels, out)?)
        }
        Format::Folded => args.write_folded(&profile, out),
        Format::Parquet => Ok(fieldprof_export::write_parquet(&profile, &labels, out)?),
    })?;
    drop(progress);
    if is_file {
        let events = if format == Format::Folded { 1 } else { usize::MAX };
        let samples =
            profile.events.iter().take(events).fold(0, |sum, event| event.samples.saturating_add(sum));
        output::note(format_args!("wrote {} to {}", counted(samples, "sample"), path.display()));
    }
    Ok(ExitCode::SUCCESS)
}
