//! Edits a test program's source as the advice says, with no judgement of its own.

use std::ops::Range;

use anyhow::{Context, Result};
use serde_json::Value;

/// The source with the advised declaration in place of the type's.
pub fn advice(source: &str, advice: &Value) -> Result<String> {
    let name = advice["type"]
        .as_str()
        .and_then(|name| name.rsplit([' ', ':']).next())
        .context("advice has a type")?;
    let split = Some(&advice["split"]).filter(|split| split["advised"] == true);
    let mut source = match split {
        Some(split) => through_pointer(source, name, split)?,
        None => source.to_owned(),
    };
    let declaration = split.unwrap_or(advice)["declaration"].as_str().context("advice has a declaration")?;
    let place = definition(&source, name).with_context(|| format!("the source does not define {name}"))?;
    source.replace_range(place, declaration);
    Ok(source)
}

/// The lines from `struct NAME … {` to the next that starts with `}`.
fn definition(source: &str, name: &str) -> Option<Range<usize>> {
    let opens =
        |&(at, _): &(usize, &str)| source[at + 1..].lines().next().is_some_and(|line| line.ends_with('{'));
    let start = source.match_indices(&format!("\nstruct {name} ")).find(opens)?.0 + 1;
    let closing = start + source[start..].find("\n}")? + 1;
    Some(start..closing + source[closing..].find('\n')? + 1)
}

/// Sends each use of a cold member in a C program through the new pointer. The first function that
/// takes an object sets it up, and so allocates the cold part.
fn through_pointer(source: &str, name: &str, split: &Value) -> Result<String> {
    let pointer = split["pointer"].as_str().context("a split has a pointer")?;
    let mut source = source.to_owned();
    for member in split["cold"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        source = source.replace(&format!("->{member}"), &format!("->{pointer}->{member}"));
    }
    let parameter = format!("(struct {name} *");
    let start = source.find(&parameter).context("no function takes the type")? + parameter.len();
    let object = source[start..].split([',', ')']).next().unwrap_or_default().to_owned();
    let body = start + source[start..].find("{\n").context("the function has no body")? + 2;
    source.insert_str(body, &format!("\t{object}->{pointer} = calloc(1, sizeof *{object}->{pointer});\n"));
    Ok(source)
}
