//! The text between a type's braces, cut into pieces that can be put together in another order.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;

use crate::patch::Patch;
use crate::project::File;

static REST_OF_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)\A(?:[ \t]*/\*.*?\*/)*(?:[ \t]*(?://[^\n]*)?\r?\n)?").expect("a valid pattern")
});
/// Comments that a blank line follows head a section, and belong to no one member.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)\A(?:(?:[ \t\r\n]|//[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/)*\n)?[ \t\r]*\n")
        .expect("a valid pattern")
});

/// A declaration with its comments, or one name of a declaration that has several.
#[derive(Clone, Debug, Default)]
pub(crate) struct Piece {
    pub range: Range<usize>,
    /// Its members, by their positions in the layout.
    pub members: Vec<usize>,
    /// Whether it has to stay between the same other text.
    pub is_fixed: bool,
    /// The C++ access specifier in force after it.
    pub access: &'static str,
    pub name_in_list: Option<Listed>,
    /// Where a comma has to be added if anything is to follow it.
    pub comma: Option<usize>,
}

/// `*b` in `int a, *b;`
#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub specifier: Range<usize>,
    pub declarator: Range<usize>,
    /// From the semicolon on.
    pub ending: Range<usize>,
    pub is_first: bool,
    pub is_last: bool,
}

pub(crate) enum Entry {
    Member(usize),
    /// A declaration that is added.
    New(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Body {
    pub file: Arc<File>,
    pub pieces: Vec<Piece>,
    pub range: Range<usize>,
    /// The access specifier in force at the start.
    access: &'static str,
}

impl Body {
    /// `start` is just after the opening brace.
    pub fn new(file: &Arc<File>, start: usize, access: &'static str) -> Self {
        let start = line_end(file, start);
        Self { file: file.clone(), pieces: Vec::new(), range: start..start, access }
    }

    /// Adds a piece that reaches from the last one to the end of some code and its comment.
    pub fn push(&mut self, code_end: usize, piece: Piece) {
        let (bytes, code_end) = (&self.file.bytes, code_end.max(self.range.end));
        if let Some(heading) = HEADING.find(&bytes[self.range.end..code_end]) {
            let range = self.range.end..self.range.end + heading.end();
            self.range.end = range.end;
            self.pieces.push(Piece { range, access: self.access(), ..Piece::default() });
        }
        let end = if bytes[..code_end].ends_with(b"\n") { code_end } else { line_end(&self.file, code_end) };
        self.pieces.push(Piece { range: self.range.end..end, ..piece });
        self.range.end = end;
    }

    /// Lets the last piece reach to the end of some more code.
    pub fn extend(&mut self, code_end: usize) {
        self.range.end = line_end(&self.file, code_end);
        self.pieces.last_mut().into_iter().for_each(|last| last.range.end = self.range.end);
    }

    pub fn access(&self) -> &'static str {
        self.pieces.last().map_or(self.access, |piece| piece.access)
    }

    pub fn piece_of(&self, member: usize) -> Option<usize> {
        self.pieces.iter().position(|piece| piece.members.contains(&member))
    }

    /// The text with the members in a new order. Those that are not listed are left out.
    /// `edits` may change the text within a piece.
    pub fn arranged(&self, entries: &[Entry], edits: &Patch) -> Vec<u8> {
        let mut wanted: Vec<Result<usize, &str>> = Vec::new();
        for entry in entries {
            wanted.extend(match entry {
                Entry::Member(member) => self.piece_of(*member).map(Ok),
                Entry::New(text) => Some(Err(&**text)),
            });
        }
        wanted.dedup();
        let staying = self.staying(&Vec::from_iter(wanted.iter().copied().flatten()));
        let last = self.pieces.iter().rposition(|piece| !piece.members.is_empty());
        let (mut wanted, mut writer) = (wanted.into_iter(), Writer::new(self, edits));
        for (place, piece) in self.pieces.iter().enumerate() {
            if staying.contains(&place) {
                wanted.by_ref().take_while(|&it| it != Ok(place)).for_each(|it| writer.guest(it));
            }
            if staying.contains(&place) || piece.members.is_empty() {
                writer.host(piece);
            }
            if Some(place) == last {
                wanted.by_ref().for_each(|it| writer.guest(it));
            }
        }
        writer.finish()
    }

    /// The text of some members alone, as they are declared.
    pub fn extract(&self, members: &[usize]) -> Vec<u8> {
        let edits = Patch::default();
        let mut writer = Writer::new(self, &edits);
        let is_wanted = |piece: &&Piece| piece.members.iter().any(|member| members.contains(member));
        self.pieces.iter().filter(is_wanted).for_each(|piece| writer.piece(piece));
        writer.finish()
    }

    /// The most pieces that can stay where they are, with all that must. Of equals, the earlier stay.
    fn staying(&self, order: &[usize]) -> Vec<usize> {
        let mut runs: Vec<(u64, Option<usize>)> = Vec::new();
        for &place in order {
            let weight = if self.pieces[place].is_fixed { 1 << 32 } else { 1 };
            let before = (0..runs.len()).filter(|&at| order[at] < place).max_by_key(|&at| runs[at].0);
            runs.push((weight + before.map_or(0, |at| runs[at].0), before));
        }
        let last = (0..runs.len()).max_by_key(|&at| runs[at].0);
        std::iter::successors(last, |&at| runs[at].1).map(|at| order[at]).collect()
    }
}

/// After any comments and the newline that follow some code on its line.
pub(crate) fn line_end(file: &File, from: usize) -> usize {
    from + REST_OF_LINE.find(&file.bytes[from..]).map_or(0, |rest| rest.end())
}

struct Writer<'b> {
    body: &'b Body,
    edits: &'b Patch,
    text: Vec<u8>,
    /// The access specifier in force, and the one that the text which stays expects.
    access: &'static str,
    expected: &'static str,
    /// The last name written, of a declaration that is not ended yet.
    open: Option<&'b Listed>,
    indent: String,
    /// What ends a declaration that is added.
    newline: &'static str,
}

impl<'b> Writer<'b> {
    fn new(body: &'b Body, edits: &'b Patch) -> Self {
        let file = &body.file;
        let first = body.pieces.iter().find(|piece| !piece.members.is_empty() && !piece.is_fixed);
        let start = first.map_or(body.range.start, |piece| piece.range.start);
        let has_lines = file.line_start(body.range.start) == body.range.start;
        let (indent, newline) =
            if has_lines { (file.indent(start), file.newline(start)) } else { (" ".into(), "") };
        Self {
            body,
            edits,
            text: Vec::new(),
            access: body.access,
            expected: body.access,
            open: None,
            indent,
            newline,
        }
    }

    fn copy(&mut self, range: Range<usize>) {
        self.text.extend(self.edits.edited(&self.body.file, range));
    }

    /// Writes a piece in its own place.
    fn host(&mut self, piece: &'b Piece) {
        if piece.access == self.expected {
            self.grant(self.expected);
        }
        self.piece(piece);
        (self.access, self.expected) = (piece.access, piece.access);
    }

    /// Writes a piece from elsewhere, or a new declaration.
    fn guest(&mut self, entry: Result<usize, &str>) {
        match entry.map(|place| &self.body.pieces[place]) {
            Ok(piece) => {
                self.grant(piece.access);
                self.piece(piece);
            }
            Err(code) => {
                self.close();
                self.text.extend(format!("{}{code}{}", self.indent, self.newline).bytes());
            }
        }
    }

    fn grant(&mut self, access: &'static str) {
        if std::mem::replace(&mut self.access, access) != access {
            self.close();
            let indent = &self.indent[..self.indent.len() / 2];
            self.text.extend(format!("{indent}{access}:{}", self.newline).bytes());
        }
    }

    fn piece(&mut self, piece: &'b Piece) {
        let file = &self.body.file;
        let Some(listed) = &piece.name_in_list else {
            self.close();
            let has_directive = file.bytes[piece.range.clone()].trim_ascii_start().starts_with(b"#");
            if has_directive && piece.comma.is_none() && !self.text.is_empty() && !self.text.ends_with(b"\n")
            {
                self.text.extend(file.newline(piece.range.start).bytes());
            }
            self.copy(piece.range.start..piece.comma.unwrap_or(piece.range.end));
            self.text.extend(piece.comma.map(|_| b','));
            return self.copy(piece.comma.unwrap_or(piece.range.end)..piece.range.end);
        };
        let follows = |open: &&Listed| {
            open.specifier == listed.specifier && open.declarator.end < listed.declarator.start
        };
        if let Some(open) = self.open.filter(follows) {
            let between = &file.bytes[open.declarator.end..listed.declarator.start];
            self.text.extend(if between.trim_ascii() == b"," { between } else { b", " });
        } else {
            self.close();
            match listed.is_first {
                true => self.copy(piece.range.start..listed.specifier.start),
                false => self.text.extend(self.indent.bytes()),
            }
            self.copy(listed.specifier.clone());
            let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
            let would_join = is_word(file.bytes[listed.specifier.end - 1]) && !listed.is_first;
            self.text.extend(would_join.then_some(b' '));
        }
        self.copy(listed.declarator.clone());
        self.open = Some(listed);
    }

    fn close(&mut self) {
        match self.open.take() {
            Some(listed) if listed.is_last => self.copy(listed.ending.clone()),
            Some(_) => self.text.extend(format!(";{}", self.newline).bytes()),
            None => {}
        }
    }

    fn finish(mut self) -> Vec<u8> {
        self.close();
        self.text
    }
}
