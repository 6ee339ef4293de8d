//! Whether a file is the source that a program was compiled from.

use std::path::Path;
use std::time::SystemTime;

use fieldprof_types::SourceEvidence;

use super::{SourceFile, Withheld};

/// Of compilers' inputs, of the fragments that those include, and of generators that write `#line`.
const ENDINGS: &str = "c h cc cp cpp cxx c++ hh hp hpp hxx h++ cppm ixx ipp tpp tcc txx inl inc def m mm \
                       cu cuh rs s asm go zig d f f90 adb ads y yy ypp l ll lpp rl re gperf pyx pxd pxi xs \
                       vala nim w";

/// A checksum settles it. GCC writes none, which leaves the time of the build and the places of functions.
pub fn check(
    file: &SourceFile,
    evidence: &SourceEvidence,
    built: Option<SystemTime>,
) -> Result<(), Withheld> {
    if let Some(md5) = evidence.md5 {
        return if md5 == file.md5 { Ok(()) } else { Err(Withheld::Different) };
    }
    let declarations =
        || evidence.functions.iter().map(|(name, line)| (name, file.line(*line).unwrap_or_default()));
    // `#line` can name any file at all.
    if !has_source_name(&file.path) && !declarations().any(|(name, line)| line.contains(&format!("{name}(")))
    {
        Err(Withheld::NotSource)
    } else if built.is_some() && file.metadata.modified().ok() > built {
        Err(Withheld::Newer)
    } else if !declarations().all(|(name, line)| may_declare(&line, name)) {
        // Copying the binary, or restoring an older source, defeats the times.
        Err(Withheld::Different)
    } else {
        Ok(())
    }
}

fn has_source_name(path: &Path) -> bool {
    match path.extension() {
        Some(ending) => ENDINGS.split(' ').any(|known| ending.eq_ignore_ascii_case(known)),
        None => path.iter().any(|folder| folder == "include"),
    }
}

/// Whether a line names a function, or holds a macro that could make its name.
fn may_declare(line: &str, function: &str) -> bool {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let is_part = |word: &str| {
        word == function
            || function.split('_').any(|part| part == word)
            || (word.len() > 3 && function.contains(word))
    };
    let pieces = || line.split_inclusive(|character| !is_in_word(character));
    let is_macro = |(place, piece): (usize, &str)| {
        let word = piece.trim_end_matches(|character| !is_in_word(character));
        let is_called = piece.ends_with('(') && !word.is_empty();
        let is_shouted =
            word.len() > 2 && word.contains(char::is_uppercase) && !word.contains(char::is_lowercase);
        (is_called && (place == 0 || is_shouted))
            || (is_shouted
                && (word == line.trim().trim_end_matches(';') || line.contains(&format!("{word} ("))))
            || (piece.ends_with('!') && !word.is_empty())
    };
    line.split(|character| !is_in_word(character)).any(|word| !word.is_empty() && is_part(word))
        || pieces().enumerate().any(is_macro)
        || line.contains('$')
        || line.trim_start().starts_with("#[")
}

#[cfg(test)]
mod tests {
    use super::may_declare;

    #[test]
    fn a_declaration_may_come_from_a_macro_but_not_from_other_code() {
        for (line, function) in [
            ("static int walk(struct conn *c)", "walk"),
            ("int inflate(z_streamp stream)", "z_inflate"),
            ("define_list(io);", "io_push"),
            ("  TEST_F(Table, Grows) {", "TestBody"),
            ("YY_DECL", "yylex"),
            ("        fn $name(&self) -> u32 {", "length"),
            ("    getters! { Conn }", "length"),
            ("#[derive(Clone)]", "clone"),
        ] {
            assert!(may_declare(line, function), "{line}");
        }
        for line in ["", "}", "    if (c != NULL)", "    count(c);", "static int other(void)", "TOKEN=abc"] {
            assert!(!may_declare(line, "walk"), "{line}");
        }
    }
}
