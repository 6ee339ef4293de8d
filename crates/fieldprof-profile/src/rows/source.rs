//! The source line and the callers that a row shows.

use std::sync::Arc;

use fieldprof_program::Program;
use fieldprof_types::Author;

use crate::owner::Return;
use crate::{Call, Source};

/// An instruction's source line. Code inlined from a library counts for the line that uses it.
pub fn source_at(program: &Program, address: u64) -> Option<Source> {
    let debug = program.debug()?;
    let mut place = debug.line_at(address)?;
    if Author::of_file(&place.file) != Author::User || place.line == 0 {
        let outer = debug.source_at(address).into_iter().filter_map(|frame| frame.place);
        place = outer
            .filter(|place| place.line != 0)
            .min_by_key(|place| Author::of_file(&place.file))
            .unwrap_or(place);
    }
    (place.line != 0).then_some(Source { file: place.file, line: place.line })
}

/// The nearest call that is more the user's own than the code at `source`.
pub(super) fn users_call(source: Option<&Source>, stack: &[Return<'_>]) -> Option<Call> {
    // A system library's own debug info has paths that are relative to its build.
    let author = |source: &Source| {
        if source.file.starts_with('/') { Author::of_file(&source.file) } else { Author::Dependency }
    };
    let (mut best, mut found) = (source.map_or(Author::System, author), None);
    for &(program, return_address) in stack {
        if best == Author::User {
            break;
        }
        if let Some(source) =
            source_at(program, return_address.wrapping_sub(1)).filter(|it| author(it) < best)
        {
            (best, found) =
                (author(&source), Some(Call { function: function_at(&(program, return_address)), source }));
        }
    }
    found
}

/// The function that a return address lies in.
pub(super) fn function_at(&(program, return_address): &Return<'_>) -> Arc<str> {
    program.function_at(return_address.wrapping_sub(1)).map_or_else(|| "(unknown)".into(), |code| code.name)
}
