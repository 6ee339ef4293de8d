//! JSON output: one object with the schema's version, and a line for each item of its lists.

use std::fmt;
use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Serializer;

use super::text::is_active;

const SCHEMA: u32 = 1;

/// Prints a struct or map, with `"schema"` as its first key.
pub fn print(body: &impl Serialize) -> anyhow::Result<()> {
    super::stdout::stream(|out| {
        start_document(&mut *out, body)?;
        out.write_all(b"\n}\n")
    })
}

/// Prints an object whose only other key is a list.
pub fn print_list(key: &str, items: &[impl Serialize + Sync]) -> anyhow::Result<()> {
    print_ending_with_list(&(), key, items)
}

/// Like [`print`], with a long list as the last key. One batch of its items is rendered, in parallel,
/// while the one before is written.
pub fn print_ending_with_list(
    head: &impl Serialize,
    key: &str,
    items: &[impl Serialize + Sync],
) -> anyhow::Result<()> {
    const BATCH: usize = 1024;
    const CHUNK: usize = 64;
    super::stdout::stream(|out| {
        start_document(&mut *out, head)?;
        write!(out, ",\n  \"{key}\": [")?;
        let mut rendered: Vec<Vec<u8>> = Vec::new();
        let mut is_first = true;
        for batch in items.chunks(BATCH).chain([&items[..0]]) {
            let mut next = Ok(Vec::new());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| next = batch.par_chunks(CHUNK).map(render_items).collect());
                // The first item has no comma before it.
                rendered
                    .iter()
                    .try_for_each(|text| out.write_all(&text[std::mem::take(&mut is_first).into()..]))
            })?;
            rendered = next?;
        }
        out.write_all(if items.is_empty() { b"]\n}\n" } else { b"\n  ]\n}\n" })
    })
}

/// Writes all but the closing brace.
fn start_document(out: impl Write, body: &impl Serialize) -> serde_json::Result<()> {
    #[derive(Serialize)]
    struct Document<T> {
        schema: u32,
        #[serde(flatten)]
        body: T,
    }
    Document { schema: SCHEMA, body }.serialize(&mut Serializer::with_formatter(out, LineBreaks::default()))
}

fn render_items(items: &[impl Serialize]) -> serde_json::Result<Vec<u8>> {
    let mut text = Vec::with_capacity(512 * items.len());
    for item in items {
        text.extend_from_slice(b",\n    ");
        let start = text.len();
        let within_list = LineBreaks { depth: LineBreaks::LEVELS, is_empty: false, is_escaped_later: true };
        item.serialize(&mut Serializer::with_formatter(&mut text, within_list))?;
        // One look at the whole line costs much less than one at each string.
        if !text[start..].is_ascii() {
            let line = text.split_off(start);
            write_inert(&mut text, &String::from_utf8_lossy(&line)).map_err(serde_json::Error::io)?;
        }
    }
    Ok(text)
}

/// An address as `"0x…"`, since JSON's numbers cannot hold one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hex(pub u64);

impl fmt::Display for Hex {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:#x}", self.0)
    }
}

impl Serialize for Hex {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Breaks lines in the two outermost levels only, and leaves the outermost open.
#[derive(Default)]
struct LineBreaks {
    depth: usize,
    is_empty: bool,
    is_escaped_later: bool,
}

impl LineBreaks {
    const LEVELS: usize = 2;

    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        self.is_empty = true;
        out.write_all(bracket)
    }

    fn item<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.is_empty = false;
        match (first, self.depth <= Self::LEVELS) {
            (true, true) => self.break_line(out),
            (false, true) => out.write_all(b",").and_then(|()| self.break_line(out)),
            (true, false) => Ok(()),
            (false, false) => out.write_all(b", "),
        }
    }

    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        if self.depth == 0 {
            return Ok(());
        }
        if !std::mem::take(&mut self.is_empty) && self.depth < Self::LEVELS {
            self.break_line(out)?;
        }
        out.write_all(bracket)
    }

    fn break_line<W: ?Sized + Write>(&self, out: &mut W) -> io::Result<()> {
        out.write_all(&b"\n    "[..1 + 2 * self.depth])
    }
}

impl serde_json::ser::Formatter for LineBreaks {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"[")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.item(out, first)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.item(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }

    #[inline(always)]
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if self.is_escaped_later { out.write_all(fragment.as_bytes()) } else { write_inert(out, fragment) }
    }
}

/// JSON allows some characters that a terminal acts on.
fn write_inert<W: ?Sized + Write>(out: &mut W, text: &str) -> io::Result<()> {
    if text.is_ascii() {
        return out.write_all(text.as_bytes());
    }
    let mut written = 0;
    for (at, active) in
        text.char_indices().filter(|&(_, character)| !character.is_ascii() && is_active(character))
    {
        out.write_all(&text.as_bytes()[written..at])?;
        active.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
        written = at + active.len_utf8();
    }
    out.write_all(&text.as_bytes()[written..])
}
