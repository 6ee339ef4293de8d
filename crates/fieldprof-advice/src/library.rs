//! Names the library that a type belongs to.

use fieldprof_types::{Author, Language, SourceLine, is_standard_type};

use crate::words::Library;

/// The system header or library that declares a type, if one does.
pub(crate) fn origin(name: &str, language: Language, declared_at: Option<&SourceLine>) -> Option<Library> {
    let header = declared_at.filter(|place| Author::of_file(&place.file) != Author::User);
    let standard = is_standard_type(name, language).then_some(Library::Standard);
    header.map(|place| Library::Header(place.file.clone())).or(standard)
}
