//! Tells a library's types from those that the program's author can change.

use fieldprof_types::{Language, SourceLine};

use crate::words::Library;

const FOLDERS: [&str; 8] = [
    "/usr/include/",
    "/usr/local/include/",
    "/lib/gcc/",
    "/lib/clang/",
    "/include/c++/",
    "/uapi/",
    "/rustc/",
    "/.cargo/registry/",
];

/// The system header or library that declares a type, if one does.
pub(crate) fn origin(name: &str, language: Language, declared_at: Option<&SourceLine>) -> Option<Library> {
    let plain = name.split('<').next().unwrap_or(name);
    // Rust's standard types are spelled without a path, and all others with their crate's.
    let is_builtin = language == Language::Rust && (!plain.contains("::") || plain.starts_with(['&', '(']));
    let is_standard = is_builtin
        || ["std::", "core::", "alloc::", "hashbrown::"].iter().any(|path| plain.starts_with(path));
    let header = declared_at.filter(|place| FOLDERS.iter().any(|folder| place.file.contains(folder)));
    header.map(|place| Library::Header(place.file.clone())).or(is_standard.then_some(Library::Standard))
}
