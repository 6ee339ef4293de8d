//! What a run printed and wrote, and whether that differs from the original's by more than the
//! original's own runs differ from each other.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::ExitStatus;

use twox_hash::XxHash3_64;

/// The words after so many count as one.
const MOST_WORDS: usize = 100_000;

#[derive(Clone, Copy)]
struct Word {
    /// With the blanks after it.
    hash: u64,
    line: u32,
}

impl PartialEq for Word {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

#[derive(PartialEq)]
pub(crate) struct Transcript {
    pub status: ExitStatus,
    /// By the name of the stream or file.
    outputs: BTreeMap<String, Vec<Word>>,
}

impl Transcript {
    pub fn new(status: ExitStatus) -> Self {
        Self { status, outputs: BTreeMap::new() }
    }

    pub fn add(&mut self, name: String, path: &Path) -> io::Result<()> {
        self.add_from(name, BufReader::with_capacity(1 << 20, std::fs::File::open(path)?))
    }

    fn add_from(&mut self, name: String, mut input: impl BufRead) -> io::Result<()> {
        // Digits are words of their own, so that `sum=7,time=3` has two numbers.
        let class = |byte: u8| {
            if byte.is_ascii_digit() || byte == b'.' {
                0
            } else if byte == b'\n' {
                1
            } else {
                2
            }
        };
        let (mut words, mut line, mut last) = (Vec::<Word>::new(), 1, None);
        loop {
            let chunk = input.fill_buf()?;
            let mut rest = chunk;
            while let Some(&first) = rest.first() {
                let is_full = words.len() == MOST_WORDS;
                let length =
                    if is_full { None } else { rest.iter().position(|&byte| class(byte) != class(first)) };
                let (word, after) = rest.split_at(length.unwrap_or(rest.len()));
                match words.last_mut().filter(|_| is_full || last == Some(class(first))) {
                    Some(open) => open.hash = XxHash3_64::oneshot_with_seed(open.hash, word),
                    None => words.push(Word { hash: XxHash3_64::oneshot(word), line }),
                }
                (rest, last, line) = (
                    after,
                    Some(class(first)),
                    line.saturating_add(if first == b'\n' { word.len() as u32 } else { 0 }),
                );
            }
            match chunk.len() {
                0 => break,
                length => input.consume(length),
            }
        }
        self.outputs.insert(name, words);
        Ok(())
    }
}

/// The different transcripts that the original has given.
#[derive(Default)]
pub(crate) struct Norm(Vec<Transcript>);

pub(crate) enum Difference {
    Status { was: ExitStatus, is: ExitStatus },
    Output { name: String, line: u32 },
}

impl Norm {
    pub fn add(&mut self, transcript: Transcript) {
        if !self.0.contains(&transcript) {
            self.0.push(transcript);
        }
    }

    pub fn varies(&self) -> bool {
        self.0.len() > 1
    }

    /// The first thing that is the same in all of the original's runs, but not in this one.
    pub fn difference(&self, run: &Transcript) -> Option<Difference> {
        let first = self.0.first()?;
        if self.0.iter().all(|it| it.status != run.status) {
            return Some(Difference::Status { was: first.status, is: run.status });
        }
        first.outputs.keys().find_map(|name| {
            let usual: Vec<&[Word]> =
                self.0.iter().map(|it| Some(&it.outputs.get(name)?[..])).collect::<Option<_>>()?;
            let line = differing_line(&usual, run.outputs.get(name).map_or(&[], Vec::as_slice))?;
            Some(Difference::Output { name: name.clone(), line })
        })
    }
}

fn differing_line(usual: &[&[Word]], words: &[Word]) -> Option<u32> {
    let model = usual[0];
    let line_of = |at: usize| words.get(at).or(words.last()).map_or(1, |word| word.line);
    let is_steady = |&at: &usize| usual.iter().all(|it| it.get(at) == model.get(at));
    if usual.iter().all(|it| it.len() == model.len())
        && (words.len() == model.len() || (0..model.len()).all(|at| is_steady(&at)))
    {
        return (0..=model.len()).filter(is_steady).find(|&at| words.get(at) != model.get(at)).map(line_of);
    }
    // Where the number of words varies, only the two ends line up.
    let from_end = |words: &[Word], back: usize| words.len().checked_sub(back).map(|at| words[at]);
    let at_start = (0..model.len()).take_while(is_steady).find(|&at| words.get(at) != model.get(at));
    let mut steady_end = (1..=model.len())
        .take_while(|&back| usual.iter().all(|it| from_end(it, back) == from_end(model, back)));
    let at_end = steady_end.find(|&back| from_end(words, back) != from_end(model, back));
    at_start.or(at_end.map(|back| words.len().saturating_sub(back))).map(line_of)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line_that_differs(usual: &[&str], changed: &str) -> Option<u32> {
        let transcript = |text: &str| {
            let mut transcript = Transcript::new(ExitStatus::default());
            transcript.add_from("out".into(), text.as_bytes()).unwrap();
            transcript
        };
        let mut norm = Norm::default();
        usual.iter().for_each(|text| norm.add(transcript(text)));
        norm.difference(&transcript(changed))
            .map(|it| if let Difference::Output { line, .. } = it { line } else { 0 })
    }

    #[test]
    fn only_what_is_steady_in_the_original_counts() {
        assert_eq!(line_that_differs(&["a\nb\n"], "a\nb\n"), None);
        assert_eq!(line_that_differs(&["a\nb\n"], "a\nc\n"), Some(2));
        assert_eq!(line_that_differs(&["a\n"], "a\nmore\n"), Some(2));
        assert_eq!(line_that_differs(&["a\n"], ""), Some(1));
        let timed = ["sum=7,time=0.52\n", "sum=7,time=0.61\n"];
        assert_eq!(line_that_differs(&timed, "sum=7,time=0.3\n"), None);
        assert_eq!(line_that_differs(&timed, "sum=8,time=0.52\n"), Some(1));
        let ragged = ["start\nx\nsum 7\n", "start\ny\nz\nsum 7\n"];
        assert_eq!(line_that_differs(&ragged, "start\nq\nr\ns\nsum 7\n"), None);
        assert_eq!(line_that_differs(&ragged, "start\nx\nsum 8\n"), Some(3));
    }

    #[test]
    fn the_end_of_a_long_output_counts() {
        let long = "1 ".repeat(MOST_WORDS);
        assert!(line_that_differs(&[&format!("{long}a")], &format!("{long}b")).is_some());
    }
}
