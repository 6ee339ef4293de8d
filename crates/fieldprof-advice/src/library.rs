//! Tells a library's types from those that the program's author can change.

use fieldprof_types::{Language, SourceLine};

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
pub(crate) fn origin(name: &str, language: Language, declared_at: Option<&SourceLine>) -> Option<String> {
    let plain = name.split('<').next().unwrap_or(name);
    // Rust's standard types are spelled without a path, and all others with their crate's.
    let is_builtin = language == Language::Rust && (!plain.contains("::") || plain.starts_with(['&', '(']));
    let is_standard = is_builtin
        || ["std::", "core::", "alloc::", "hashbrown::"].iter().any(|path| plain.starts_with(path));
    match declared_at
        .map(|place| &*place.file)
        .filter(|file| FOLDERS.iter().any(|folder| file.contains(folder)))
    {
        None if is_standard => Some("the standard library".to_owned()),
        file => file.map(str::to_owned),
    }
}
