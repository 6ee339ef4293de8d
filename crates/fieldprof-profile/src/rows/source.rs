//! The source line that a row shows.

use fieldprof_program::Program;

use crate::Source;

/// An instruction's source line. Code inlined from a standard library counts for the line that uses it.
pub fn source_at(program: &Program, address: u64) -> Option<Source> {
    const LIBRARIES: [&str; 7] = [
        "/usr/include/",
        "/lib/gcc/",
        "/lib/llvm",
        "/lib/clang/",
        "/include/c++/",
        "/rustc/",
        "/rustlib/src/",
    ];
    let is_library =
        |file: &str| file.starts_with("/rust/deps/") || LIBRARIES.iter().any(|part| file.contains(part));
    let debug = program.debug()?;
    let mut place = debug.line_at(address)?;
    if is_library(&place.file) || place.line == 0 {
        let mut outer = debug.source_at(address).into_iter().filter_map(|frame| frame.place);
        place = outer.find(|place| !is_library(&place.file) && place.line != 0).unwrap_or(place);
    }
    (place.line != 0).then_some(Source { file: place.file, line: place.line })
}
