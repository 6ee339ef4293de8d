//! A C or C++ file, parsed with its macros expanded, and the way back to its own text.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use tree_sitter::{Node, Tree};

use super::macros::{Expander, Macros, nesting};
use super::tokens::{self, Line, Token};
use crate::dependence::{Lack, Place};
use crate::project::{File, has_ending};
use crate::syntax;

pub(crate) const UNITS: [&str; 6] = ["c", "cc", "cpp", "cxx", "c++", "cp"];
/// Words that the grammars do not know, and that change no meaning that matters here.
const NOISE: [&str; 7] =
    ["_Complex", "__complex__", "__extension__", "__restrict", "__restrict__", "__volatile__", "__inline__"];
/// Stands for the values that an `#include` puts into an initialiser.
pub(super) const INCLUDED: &str = "__included";
const ANNOTATIONS: [&str; 5] = ["__attribute__", "__attribute", "__declspec", "_Alignas", "alignas"];

pub(super) struct Parsed {
    pub file: Arc<File>,
    pub is_cpp: bool,
    pub tree: Tree,
    expanded: String,
    /// For each token, where it starts in `expanded`, and its text in the file.
    origins: Vec<(u32, Range<u32>)>,
}

fn is_c(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "c")
}

pub(crate) fn is_cpp_unit(path: &Path) -> bool {
    has_ending(path, &UNITS) && !is_c(path)
}

pub(super) fn parse_all(files: &[Arc<File>], is_cpp: bool) -> Result<Vec<Parsed>, Lack> {
    let lines: Vec<_> = files.par_iter().map(|file| tokens::lines(&file.bytes)).collect();
    // A C++ compiler may have been given a `.c` file.
    let is_mixed = files.iter().any(|file| is_cpp_unit(&file.path));
    let mut shared = Macros::default();
    for (_, lines) in files.iter().zip(&lines).filter(|(file, _)| !has_ending(&file.path, &UNITS)) {
        shared.add(lines);
    }
    let parse = |(file, lines): (&Arc<File>, &Vec<Line>)| {
        let mut own = Macros::default();
        own.add(lines);
        let budget = 1_000_000 + 2 * file.bytes.len();
        let mut expander = Expander { macros: [&own, &shared], budget, active: Vec::new() };
        let is_cpp = is_cpp && !(is_mixed && is_c(&file.path));
        Parsed::new(file, lines, &mut expander, is_cpp).ok_or_else(|| Lack::Different(file.name()))
    };
    files.par_iter().zip(&lines).map(parse).collect()
}

impl Parsed {
    fn new<'a>(
        file: &Arc<File>,
        lines: &[Line<'a>],
        expander: &mut Expander<'_, 'a>,
        is_cpp: bool,
    ) -> Option<Self> {
        let (mut expanded, mut origins) = (String::new(), Vec::new());
        let mut write = |text: &str, origin: Range<usize>| {
            origins.push((expanded.len() as u32, origin.start as u32..origin.end as u32));
            expanded.extend([text, if [";", "{", "}"].contains(&text) { "\n" } else { " " }]);
        };
        let mut last = [""; 2];
        for line in lines {
            match line {
                Line::Code(tokens) => {
                    tokens.iter().for_each(|token| last = [last[1], &token.text]);
                    plain(expander.expand(tokens, 0)?)
                        .iter()
                        .for_each(|it| write(&it.text, it.origin.clone()));
                }
                Line::Directive(tokens) => {
                    let word =
                        |place: usize| tokens.get(place).filter(|it| it.is_word()).map_or("_", |it| &it.text);
                    let text = match word(1) {
                        "if" | "ifdef" | "ifndef" => "\n#if 1\n".to_owned(),
                        "elif" | "elifdef" | "elifndef" => "\n#elif 1\n".to_owned(),
                        kept @ ("else" | "endif") => format!("\n#{kept}\n"),
                        "define" | "undef" => format!("\n#define {}\n", word(2)),
                        "include" if last[1] == "=" => format!("{INCLUDED} "),
                        "include" if last[1] == "," || last == ["=", "{"] => format!("{INCLUDED} ,"),
                        // Such a line could change what the members after it mean.
                        "include" | "pragma" => "\n#define __barrier\n".to_owned(),
                        _ => continue,
                    };
                    write(&text, tokens[0].origin.start..tokens[tokens.len() - 1].origin.end);
                }
            }
        }
        let grammar = if is_cpp { tree_sitter_cpp::LANGUAGE } else { tree_sitter_c::LANGUAGE };
        let tree = syntax::parse(grammar, expanded.as_bytes());
        Some(Self { file: file.clone(), is_cpp, tree, expanded, origins })
    }

    /// With a space between any two tokens.
    pub fn text(&self, node: Node) -> &str {
        self.expanded.get(node.byte_range()).unwrap_or_default()
    }

    fn token_at(&self, offset: usize) -> usize {
        self.origins.partition_point(|origin| origin.0 as usize <= offset).saturating_sub(1)
    }

    /// The text in the file that a node comes from.
    pub fn origin(&self, node: Node) -> Range<usize> {
        let last = node.start_byte() + self.text(node).trim_end().len().saturating_sub(1);
        let origin = |offset| self.origins.get(self.token_at(offset)).map_or(0..0, |it| it.1.clone());
        origin(node.start_byte()).start as usize..origin(last).end as usize
    }

    /// The same, if no macro has made any of it.
    pub fn written(&self, node: Node) -> Option<Range<usize>> {
        let origin = self.origin(node);
        let Line::Code(own) = tokens::lines(&self.file.bytes[origin.clone()]).swap_remove(0) else {
            return None;
        };
        own.iter().map(|it| &*it.text).eq(self.text(node).split_whitespace()).then_some(origin)
    }

    /// Whether a node is all that its text in the file stands for, so that the text can be moved.
    pub fn owns_its_text(&self, node: Node) -> bool {
        let last = node.start_byte() + self.text(node).trim_end().len().saturating_sub(1);
        let is_cut = |token: usize| {
            let pair = token.checked_sub(1).and_then(|before| self.origins.get(before..=token));
            pair.is_none_or(|pair| pair[0].1.end <= pair[1].1.start)
        };
        is_cut(self.token_at(node.start_byte())) && is_cut(self.token_at(last) + 1)
    }

    pub fn place(&self, offset: usize) -> Place {
        self.file.place(self.origins.get(self.token_at(offset)).map_or(0, |it| it.1.start as usize))
    }
}

/// The tokens without attributes, and with pointers to members as plain pointers.
fn plain(tokens: Vec<Token>) -> Vec<Token> {
    let (mut kept, mut skipped): (Vec<Token>, Option<i32>) = (Vec::with_capacity(tokens.len()), None);
    for token in tokens {
        if let Some(depth) = skipped {
            skipped = Some(depth + nesting(&token)).filter(|&depth| depth > 0);
        } else if token.text == "]"
            && kept.last().is_some_and(|last| last.text == "]")
            && let Some(start) = attribute_start(&kept)
        {
            kept.truncate(start);
        } else if ANNOTATIONS.contains(&&*token.text) {
            skipped = Some(0);
        } else if token.text == "*" && kept.last().is_some_and(|last| last.text == "::") {
            while kept.pop_if(|last| last.text == "::").is_some() {
                kept.pop_if(|last| last.is_word());
            }
            kept.push(token);
        } else if !NOISE.contains(&&*token.text) {
            kept.push(token);
        }
    }
    kept
}

/// Where the `[[` is that the last token begins to close.
fn attribute_start(tokens: &[Token]) -> Option<usize> {
    let inner =
        tokens[..tokens.len() - 1].iter().rposition(|token| token.text == "[" || token.text == "]")?;
    inner.checked_sub(1).filter(|&outer| tokens[outer].text == "[" && tokens[inner].text == "[")
}
