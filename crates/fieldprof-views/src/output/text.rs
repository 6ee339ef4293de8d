//! Names and numbers as a reader sees them.

use std::borrow::Cow;

pub use fieldprof_export::text::{is_active, safe};
use fieldprof_profile::Source;
use fieldprof_types::declaration::without_keyword;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// Text of at most `columns`, without its middle: the ends of a long name say the most.
pub fn shorten(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return text.into();
    }
    let room = columns.saturating_sub(1);
    let head = bytes_that_fit(text.chars(), room - room / 3);
    let tail = bytes_that_fit(text.chars().rev(), room / 3);
    format!("{}…{}", &text[..head], &text[text.len() - tail..]).into()
}

pub fn bytes_that_fit(characters: impl Iterator<Item = char>, columns: usize) -> usize {
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= columns
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}

/// Breaks a sentence into indented lines that fit the terminal, each with its newline.
pub fn wrap(text: &str, indent: usize) -> String {
    wrap_within(text, indent, super::terminal::width().unwrap_or(usize::MAX))
}

pub fn wrap_within(text: &str, indent: usize, columns: usize) -> String {
    let room = columns.saturating_sub(indent).max(20);
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if width(line) + 1 + width(word) <= room => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.iter().map(|line| format!("{:indent$}{line}\n", "")).collect()
}

/// `1,234,567`
pub fn thousands(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// Like [`thousands`], but nothing for 0.
pub fn figure(number: u64) -> String {
    if number == 0 { String::new() } else { thousands(number) }
}

/// `1 sample`, `2,000 samples`
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

/// A word of a command that a reader may paste into a shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:+=,@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", safe(word).replace('\'', r"'\''"))
}

/// A type's name for a command that a reader may paste. It never looks like an option.
pub fn type_word(name: &str) -> String {
    shell_word(
        Some(without_keyword(name))
            .filter(|bare| !bare.starts_with('-'))
            .unwrap_or(name.trim_start_matches('-')),
    )
}

/// `name.c:12`, or nothing.
pub fn short_source(source: Option<&Source>) -> String {
    source.map(Source::short).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(safe("a\x1b[2J\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\n\u{9b}\u{202e}é");
    }

    #[test]
    fn shortened_text_fits() {
        assert_eq!(shorten("std::vector<int>::push_back", 13), "std::vec…back");
        assert!((1..12).all(|columns| width(&shorten("構造体のメンバー名", columns)) <= columns));
    }

    #[test]
    fn numbers_are_grouped() {
        assert_eq!([0, 999, 1000, 1_234_567].map(thousands), ["0", "999", "1,000", "1,234,567"]);
    }

    #[test]
    fn shell_words_stay_one_word() {
        assert_eq!(shell_word("re2::DFA"), "re2::DFA");
        assert_eq!(shell_word("Ref<'a>; rm"), r"'Ref<'\''a>; rm'");
    }
}
