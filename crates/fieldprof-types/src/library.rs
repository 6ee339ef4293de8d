//! Tells the code and types of libraries from those that the program's author can change.

use crate::Language;

const STANDARD_FOLDERS: [&str; 8] = [
    "/usr/include/",
    "/lib/gcc/",
    "/lib/llvm",
    "/lib/clang/",
    "/include/c++/",
    "/rustc/",
    "/rustlib/src/",
    "/rust/deps/",
];
const DEPENDENCY_FOLDERS: [&str; 3] = ["/usr/local/include/", "/uapi/", "/.cargo/registry/"];

/// Whose a source file is, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Author {
    User,
    Dependency,
    System,
}

impl Author {
    pub fn of_file(path: &str) -> Self {
        let is_in = |folders: &[&str]| folders.iter().any(|folder| path.contains(folder));
        match (is_in(&STANDARD_FOLDERS), is_in(&DEPENDENCY_FOLDERS)) {
            (true, _) => Self::System,
            (_, true) => Self::Dependency,
            _ => Self::User,
        }
    }
}

/// Whether a type's name is that of its language's standard library.
pub fn is_standard_type(name: &str, language: Language) -> bool {
    let plain = name.split('<').next().unwrap_or(name);
    // Rust's standard types are spelled without a path, and all others with their crate's.
    let is_builtin =
        language == Language::Rust && (!plain.contains("::") || plain.starts_with(['&', '(', '*']));
    is_builtin
        || ["std::", "__gnu_cxx::", "core::", "alloc::", "hashbrown::"].iter().any(|it| plain.starts_with(it))
}
