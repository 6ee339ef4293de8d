//! The check file: TOML with a version, and a table of rules for each type.

use fieldprof_profile::CacheLine;
use serde::Deserialize;
use toml::Spanned;

use super::rules::TypeRules;

const VERSION: u32 = 1;

/// The rules of a check file.
///
/// ```
/// let text = "[[type]]\nname = 'struct conn'\nmax_size = 128\nsame_line = [['fd', 'state']]";
/// let file = fieldprof_advice::CheckFile::parse(text.as_bytes()).unwrap();
/// assert_eq!(file.types[0].max_size, Some(128));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckFile {
    /// The binary to check, from the file's folder.
    pub binary: Option<String>,
    /// In the file's order.
    pub types: Vec<TypeRules>,
    /// For each type, the line of its name, and the lines of its sets' members.
    lines: Vec<(usize, Vec<(String, usize)>)>,
}

/// What is wrong with a check file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
#[non_exhaustive]
pub struct FileError {
    /// From 1.
    pub line: usize,
    pub cause: String,
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    #[serde(rename = "version")]
    _version: Option<u32>,
    binary: Option<String>,
    #[serde(default)]
    cache_line: CacheLine,
    #[serde(default, rename = "type")]
    types: Vec<StoredType>,
}

type Sets = Vec<Spanned<Vec<String>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[type]] table")]
struct StoredType {
    name: Spanned<String>,
    max_size: Option<u64>,
    min_align: Option<u64>,
    #[serde(default)]
    no_holes: bool,
    starts: Option<Spanned<Vec<u64>>>,
    #[serde(default)]
    same_line: Sets,
    #[serde(default)]
    different_lines: Sets,
}

impl CheckFile {
    /// Reads a file's bytes: UTF-8, or UTF-16 after a byte order mark.
    pub fn parse(bytes: &[u8]) -> Result<Self, FileError> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_at = |offset: usize| 1 + breaks.partition_point(|&at| at < offset);
        let error = |offset: usize, cause: &str| FileError { line: line_at(offset), cause: cause.to_owned() };
        let from_toml = |fault: toml::de::Error| {
            error(fault.span().map_or(0, |span| span.start), &explain(&fault, &text))
        };
        if let Some(version) = toml::from_str::<Versioned>(&text).map_err(from_toml)?.version
            && *version.get_ref() != VERSION
        {
            let cause =
                format!("this fieldprof reads version {VERSION}, not {}; use a newer one", version.get_ref());
            return Err(error(version.span().start, &cause));
        }
        let stored: Stored = toml::from_str(&text).map_err(from_toml)?;
        if stored.types.is_empty() {
            return Err(error(0, "the file checks nothing; add a [[type]] table with a name and a rule"));
        }
        let lines_of = |ty: &StoredType| {
            let sets = ty
                .same_line
                .iter()
                .chain(&ty.different_lines)
                .map(|set| (set.get_ref(), line_at(set.span().start)));
            let members = sets.flat_map(|(set, line)| set.iter().map(move |name| (name.clone(), line)));
            (line_at(ty.name.span().start), members.collect())
        };
        let lines = stored.types.iter().map(lines_of).collect();
        let types = stored
            .types
            .into_iter()
            .map(|ty| ty.validated(stored.cache_line).map_err(|(at, cause)| error(at, &cause)));
        Ok(Self { binary: stored.binary, types: types.collect::<Result<_, _>>()?, lines })
    }

    /// The line at which one of `types` is named, or has a set with some member.
    pub fn line_of(&self, index: usize, member: Option<&str>) -> usize {
        let Some((named_at, members)) = self.lines.get(index) else { return 1 };
        members.iter().find(|(name, _)| Some(name.as_str()) == member).map_or(*named_at, |&(_, line)| line)
    }

    /// The text that [`Self::parse`] reads.
    pub fn to_toml(&self) -> String {
        let quoted = |text: &String| toml::Value::from(text.as_str()).to_string();
        let mut text = format!("# Layout rules for `fieldprof check`.\nversion = {VERSION}\n");
        text.extend(self.binary.iter().map(|binary| format!("binary = {}\n", quoted(binary))));
        let line = self.types.first().map(|ty| ty.cache_line).filter(|&line| line != CacheLine::default());
        text.extend(line.map(|line| format!("cache_line = {}\n", line.bytes())));
        for ty in &self.types {
            text += &format!("\n[[type]]\nname = {}\n", quoted(&ty.name));
            text.extend(ty.max_size.map(|size| format!("max_size = {size}\n")));
            text.extend(ty.min_align.map(|alignment| format!("min_align = {alignment}\n")));
            text.extend(ty.no_holes.then_some("no_holes = true\n"));
            text.extend((!ty.starts.is_empty()).then(|| format!("starts = {:?}\n", ty.starts)));
            for (key, sets) in [("same_line", &ty.same_line), ("different_lines", &ty.different_lines)] {
                let set = |set: &Vec<String>| {
                    format!("    [{}],\n", set.iter().map(quoted).collect::<Vec<_>>().join(", "))
                };
                text.extend(
                    (!sets.is_empty())
                        .then(|| format!("{key} = [\n{}]\n", sets.iter().map(set).collect::<String>())),
                );
            }
        }
        text
    }
}

/// The parser's message, in the file's terms rather than in Rust's.
fn explain(fault: &toml::de::Error, text: &str) -> String {
    let message = fault
        .message()
        .trim()
        .replace("unknown field", "unknown key")
        .replace("missing field", "missing key");
    let message = message
        .replace("expected u64", "expected a whole number")
        .replace("expected u32", "expected a whole number");
    let start = fault.span().map_or(0, |span| span.start);
    let line = text.get(..start).map_or(0, |before| before.rfind('\n').map_or(0, |at| at + 1));
    let line = text[line..].lines().next().unwrap_or_default().trim();
    let hint = if !message.contains("expected a sequence") {
        ""
    } else if line.starts_with("[type") || line.starts_with("type") {
        "; write [[type]] above each type"
    } else if line.starts_with("starts") {
        "; write a list, such as [0, 32]"
    } else {
        "; write a list of sets, such as [[\"a\", \"b\"]]"
    };
    format!("{message}{hint}")
}

impl StoredType {
    fn validated(self, cache_line: CacheLine) -> Result<TypeRules, (usize, String)> {
        let named_at = self.name.span().start;
        for set in self.same_line.iter().chain(&self.different_lines) {
            if set.get_ref().is_empty() || set.get_ref().iter().any(|name| name.trim().is_empty()) {
                return Err((set.span().start, "a set or one of its names is empty".into()));
            }
        }
        if let Some(set) = self.different_lines.iter().find(|set| set.get_ref().len() < 2) {
            return Err((set.span().start, "a set in different_lines needs two members or more".into()));
        }
        if let Some(starts) = self
            .starts
            .as_ref()
            .filter(|starts| starts.get_ref().iter().any(|&start| start >= cache_line.bytes()))
        {
            return Err((
                starts.span().start,
                format!("starts are offsets within a cache line, from 0 to {}", cache_line.bytes() - 1),
            ));
        }
        let sets = |sets: Sets| sets.into_iter().map(Spanned::into_inner).collect();
        let rules = TypeRules {
            // A name that was pasted from a page may have spaces of another kind.
            name: self.name.get_ref().split_whitespace().collect::<Vec<_>>().join(" "),
            max_size: self.max_size,
            min_align: self.min_align,
            no_holes: self.no_holes,
            starts: self.starts.map(Spanned::into_inner).unwrap_or_default(),
            same_line: sets(self.same_line),
            different_lines: sets(self.different_lines),
            cache_line,
        };
        match rules.count() {
            _ if rules.name.trim().is_empty() => Err((named_at, "the name is empty".into())),
            0 => Err((
                named_at,
                "this type has no rule; add max_size, min_align, no_holes, same_line or different_lines"
                    .into(),
            )),
            _ => Ok(rules),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "version = 1\nbinary = 'a b'\n[[type]]\nname = 'Box<\"x\">'\nmax_size = 64\nmin_align = 8\n\
        no_holes = true\nstarts = [16, 48]\nsame_line = [['a', 'b.c']]\ndifferent_lines = [['a', 'd']]\n";

    #[test]
    fn what_is_written_is_read() {
        let file = CheckFile::parse(FILE.as_bytes()).unwrap();
        let again = CheckFile::parse(file.to_toml().as_bytes()).unwrap();
        assert_eq!((again.binary, again.types), (file.binary, file.types));
    }

    #[test]
    fn files_from_windows_mean_the_same() {
        let text = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(CheckFile::parse(bytes), CheckFile::parse(FILE.as_bytes()));
        }
    }

    #[test]
    fn faults_have_a_line_and_a_cause() {
        for (from, to, line, cause) in [
            ("version = 1", "version = 2\nnews = 1", 1, "not 2"),
            ("max_size", "maxsize", 5, "unknown key `maxsize`"),
            ("64", "'64'", 5, "expected a whole number"),
            ("[[type]]", "[type]", 3, "write [[type]]"),
            ("[['a', 'b.c']]", "['a', 'b.c']", 9, "list of sets"),
            ("['a', 'd']", "['a']", 10, "two members"),
            ("48", "64", 8, "from 0 to 63"),
            ("no_holes = true", "no_holes", 7, "`=`"),
        ] {
            let error = CheckFile::parse(FILE.replacen(from, to, 1).as_bytes()).unwrap_err();
            assert!(error.line == line && error.cause.contains(cause), "{to}: {error}");
        }
        assert!(CheckFile::parse(b"").is_err() && CheckFile::parse(b"[[type]]\nname = 'a'").is_err());
    }
}
