//! Cuts C and C++ into the tokens and directives that the preprocessor sees.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"\\\r?\n|\n|//(?:\\\r?\n|[^\n])*|/\*.*?\*/",
        r#"(?:u8|[uUL])?(?:R"[^ ()\\\n]{0,16}\(|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+')"#,
        r"\.?[0-9](?:[eEpP][+-]|'?\w|\.)*|[\w$\x80-\xff]+",
        r"<=>|\.\.\.|->\*?|<<=?|>>=?|\+\+|--|&&|\|\||::|##|[-+*/%&|^<>=!]=|[!-~]",
    ];
    Regex::new(&format!("(?s-u){}", kinds.join("|"))).expect("a valid pattern")
});

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub text: Cow<'a, str>,
    /// In the file. For a token that a macro made, it is the whole use of the macro.
    pub origin: Range<usize>,
}

impl Token<'_> {
    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| first.is_alphabetic() || first == '_' || first == '$')
    }
}

pub(super) enum Line<'a> {
    Code(Vec<Token<'a>>),
    /// From the `#` on.
    Directive(Vec<Token<'a>>),
}

/// Comments are left out, and strings are emptied.
pub(super) fn lines(bytes: &[u8]) -> Vec<Line<'_>> {
    let (mut lines, mut current, mut is_line_start) = (Vec::new(), Line::Code(Vec::new()), true);
    let mut at = if bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    while let Some(found) = TOKEN.find_at(bytes, at) {
        at = found.end();
        let text = match found.as_bytes() {
            b"\n" => {
                if matches!(current, Line::Directive(_)) {
                    lines.push(std::mem::replace(&mut current, Line::Code(Vec::new())));
                }
                is_line_start = true;
                continue;
            }
            [b'\\', _, ..] | [b'/', b'/' | b'*', ..] => continue,
            b"#" if is_line_start => {
                lines.push(std::mem::replace(&mut current, Line::Directive(Vec::new())));
                "#".into()
            }
            [opening @ .., b'('] if !opening.is_empty() => {
                let tag = opening.rsplit(|&byte| byte == b'"').next().unwrap_or_default();
                let closing = [b")", tag, b"\""].concat();
                let length = bytes[at..].windows(closing.len()).position(|window| window == closing);
                at = length.map_or(bytes.len(), |length| at + length + closing.len());
                "\"\"".into()
            }
            [_, .., b'"'] => "\"\"".into(),
            [_, .., b'\''] => "'c'".into(),
            other => String::from_utf8_lossy(other),
        };
        let (Line::Code(tokens) | Line::Directive(tokens)) = &mut current;
        tokens.push(Token { text, origin: found.start()..at });
        is_line_start = false;
    }
    lines.push(current);
    lines
}
