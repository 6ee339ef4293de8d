//! Checks every struct of a binary against pahole, which shares no code with us.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell;

/// Compares offsets, sizes and holes with pahole's for every struct and union of C programs
#[derive(clap::Args)]
pub struct Args {
    /// Programs, kernels or BTF files
    #[arg(required = true)]
    binaries: Vec<PathBuf>,
}

/// What is compared of a type. Offsets and sizes are in bits.
#[derive(Debug, Default, PartialEq)]
struct Shape {
    size: u64,
    /// The offset and size of each direct member.
    members: Vec<(u64, u64)>,
    /// The bits in all holes between direct members, and in the padding.
    holes: u64,
    padding: u64,
}

/// By name; a binary may have several types of one name.
type Shapes = BTreeMap<String, Vec<Shape>>;

pub fn run(args: Args) -> Result<()> {
    let fieldprof = shell::fieldprof()?;
    let mut differing = 0;
    for binary in &args.binaries {
        let listing = shell::read(Command::new("pahole").arg("--show_private_classes").arg(binary));
        let theirs = parse_pahole(&listing.context("pahole failed; Debian has it in the package `pahole`")?);
        let ours = read_ours(&fieldprof, binary)?;
        ensure!(!theirs.is_empty(), "pahole found no struct in {}", binary.display());
        let (mut types, mut members, mut different) = (0, 0, 0);
        for (name, shape) in
            theirs.iter().flat_map(|(name, shapes)| shapes.iter().map(move |shape| (name, shape)))
        {
            types += 1;
            members += shape.members.len();
            let namesakes = ours.get(name).map_or(&[][..], Vec::as_slice);
            if !namesakes.iter().any(|ours| agree(name, ours, shape)) {
                different += 1;
                println!("{name}\n  pahole:    {shape:?}\n  fieldprof: {namesakes:?}");
            }
        }
        println!("{}: {types} types with {members} members, {different} different", binary.display());
        differing += different;
    }
    ensure!(differing == 0, "{differing} types differ");
    Ok(())
}

/// pahole prints no totals for a union.
fn agree(name: &str, ours: &Shape, theirs: &Shape) -> bool {
    (ours.size, &ours.members, ours.holes) == (theirs.size, &theirs.members, theirs.holes)
        && ours.padding == theirs.padding
        || name.starts_with("union ") && ours.members == theirs.members
}

fn read_ours(fieldprof: &Path, binary: &Path) -> Result<Shapes> {
    let json =
        shell::read(Command::new(fieldprof).args(["layout", "--format", "json", "--binary"]).arg(binary))?;
    let json: Value = serde_json::from_str(&json)?;
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let number = |value: &Value| value.as_u64().unwrap_or(0);
    let mut shapes = Shapes::new();
    for ty in list(&json["types"]) {
        shapes.entry(ty["type"].as_str().unwrap_or_default().to_owned()).or_default().push(Shape {
            size: 8 * number(&ty["size"]),
            members: list(&ty["members"])
                .iter()
                .map(|m| (number(&m["bit_offset"]), number(&m["bit_size"])))
                .collect(),
            holes: list(&ty["holes"]).iter().map(|hole| number(&hole["bit_size"])).sum(),
            padding: number(&ty["padding"]["bit_size"]),
        });
    }
    Ok(shapes)
}

fn parse_pahole(listing: &str) -> Shapes {
    let mut shapes = Shapes::new();
    let mut open: Option<(&str, Shape)> = None;
    for line in listing.lines() {
        if let Some(name) = line.strip_suffix(" {").filter(|_| line.starts_with(['s', 'u'])) {
            open = Some((name, Shape::default()));
        } else if line.starts_with('}') {
            open.take()
                .into_iter()
                .for_each(|(name, shape)| shapes.entry(name.to_owned()).or_default().push(shape));
        } else if let Some((_, shape)) = &mut open
            && let Some(direct) = line.strip_prefix('\t').filter(|line| !line.starts_with('\t'))
        {
            shape.members.extend(parse_member(direct));
            add_totals(direct, shape);
        }
    }
    shapes
}

/// `int x; /* 8 4 */` or `int x:3; /* 8: 5 4 */`
fn parse_member(line: &str) -> Option<(u64, u64)> {
    let (declaration, comment) = line.strip_suffix("*/")?.rsplit_once("/*")?;
    let declaration = declaration.trim_end().strip_suffix(';')?;
    let numbers = comment.split([' ', ':']).filter(|word| !word.is_empty()).map(|word| word.parse().ok());
    match numbers.collect::<Option<Vec<u64>>>()?[..] {
        [offset, size] => Some((8 * offset, 8 * size)),
        [unit, bit, _] => {
            Some((8 * unit + bit, declaration.rsplit_once(':')?.1.split(' ').next()?.parse().ok()?))
        }
        _ => None,
    }
}

/// `/* sum members: 240, holes: 3, sum holes: 16 */`
fn add_totals(line: &str, shape: &mut Shape) {
    let figures = line.strip_prefix("/* ").into_iter().flat_map(|comment| comment.split(", "));
    for (name, value) in figures.filter_map(|figure| figure.split_once(": ")) {
        match (name, value.split(' ').next().and_then(|number| number.parse::<u64>().ok())) {
            ("size", Some(bytes)) => shape.size = 8 * bytes,
            ("sum holes", Some(bytes)) => shape.holes += 8 * bytes,
            ("sum bit holes", Some(bits)) => shape.holes += bits,
            ("padding", Some(bytes)) => shape.padding += 8 * bytes,
            ("bit_padding", Some(bits)) => shape.padding += bits,
            _ => {}
        }
    }
}
