//! Finds functions by the names that people type.

use anyhow::anyhow;
use fieldprof_image::demangle;
use fieldprof_profile::{is_function_named, without_parameters};
use fieldprof_program::{Code, Program};
use fieldprof_types::{TypePattern, did_you_mean};
use rayon::prelude::*;

/// The functions of a program that a name may mean, by address.
pub fn functions_named(program: &Program, wanted: &str) -> Vec<Code> {
    let image = program.image();
    let symbols: Vec<_> = image.functions().filter(|symbol| !symbol.is_import).collect();
    let named = symbols.par_iter().filter(|symbol| is_function_named(&demangle(symbol.name), wanted));
    let mut addresses: Vec<u64> = named.map(|symbol| symbol.address).collect();
    addresses
        .extend(image.symbol_named(wanted).filter(|symbol| symbol.is_function).map(|symbol| symbol.address));
    addresses.extend(wanted.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok()));
    let in_code = addresses.into_iter().filter(|&address| image.is_code(address));
    let mut found: Vec<Code> = in_code.filter_map(|address| program.function_at(address)).collect();
    found.sort_by_key(|code| code.entry);
    found.dedup_by_key(|code| code.entry);
    found
}

pub fn no_such_function<'p>(programs: impl Iterator<Item = &'p Program>, wanted: &str) -> anyhow::Error {
    let symbols = programs.flat_map(|program| program.image().functions()).filter(|symbol| !symbol.is_import);
    let names: Vec<_> = symbols.map(|symbol| demangle(symbol.name)).collect();
    let near = TypePattern::new(wanted).nearest(names.iter().map(|name| without_parameters(name)));
    let remedy = "if it was inlined, name its caller (`fieldprof report --by function` lists them)";
    anyhow!("no function is named `{wanted}`; {}", did_you_mean(&near, remedy))
}
