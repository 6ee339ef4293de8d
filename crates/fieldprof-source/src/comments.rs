//! Finds the comments in which an author says that the order of members matters.

use std::sync::LazyLock;

use regex::bytes::Regex;

static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s-u)"(?:\\.|[^"\\\n])*"|(?://[^\n]*\s*)+|/\*.*?\*/"#).expect("a valid pattern")
});

/// `~` stands for a few words within a sentence.
const PHRASES: [&str; 12] = [
    r"(must|should|shall|ha(s|ve) to|needs? to|always|keep|kept)~(first|last)( in| at| (member|field|element|item|entry)|\s*[^\s\w]|\s*$)",
    r"(must|should|shall|ha(s|ve) to|needs? to) (always |immediately |directly )?(precede|follow|match|mirror|line up|(come|go|stay|remain|appear)s? (\w+ )?(before|after|at|in|here))",
    r"(must|should|ha(s|ve) to|needs? to) be (declared|defined|placed|listed|constructed|destroyed|dropped|at (the )?(start|end|top|beginning|offset))",
    r"(must|should|keep|kept|stay)~(together|adjacent|contiguous|consecutive|in (this|that|the same) order|in sync)",
    r"(first|last|leading|trailing|next) (\d+|two|three|four|five|six|eight|few) (bytes|words|fields|members)",
    r"(fields?|members?|everything|anything|all|entries) (\w+ ){0,3}(above|below|from here|(after|before|up to|past) (this|here|these))",
    r"(above|below|following|preceding|remaining) (\w+ )?(fields|members)~(zero|clear|cop(y|ied)|reset|memset|memcpy|initiali|saved|written)",
    r"(not|n't|never) (be )?(re-?order|re-?arrang|move\b|moved\b|change (the |their )?(order|position))",
    r"(order|ordering|position|placement|layout)~(matters?|important|significant|critical|fixed|relie[sd]|depends?|assumed)",
    r"(rel(y|ies)|depends?|assumes?)~(order|position|layout|offsets?)\b",
    r"(same (layout|order)|layout.compatible|binary.compatib|on.disk|wire (format|protocol)|file format|abi\b)",
    r"(add(ed)?|append(ed)?|go(es)?) (\w+ ){0,4}at the end",
];

static POSITION: LazyLock<Regex> = LazyLock::new(|| {
    let any = PHRASES.join("|").replace('~', r"\b[^.;]{0,40}\b").replace(' ', r"[\s*/]+");
    Regex::new(&format!(r"(?im-u)\b({any})")).expect("a valid pattern")
});

/// Where the first such comment in a text begins to say so.
pub(crate) fn about_position(text: &[u8]) -> Option<usize> {
    let mut comments = COMMENT.find_iter(text).filter(|found| text[found.start()] == b'/');
    comments.find_map(|comment| Some(comment.start() + POSITION.find(comment.as_bytes())?.start()))
}

/// Where the comments start that stand directly above a line.
pub(crate) fn start_above(text: &[u8], line_start: usize) -> usize {
    const LONGEST: usize = 4096;
    let from = line_start.saturating_sub(LONGEST);
    let last = COMMENT.find_iter(&text[from..line_start]).last();
    let is_next_to = |found: &regex::bytes::Match| {
        let rest = &text[from + found.start() + found.as_bytes().trim_ascii_end().len()..line_start];
        rest.trim_ascii().is_empty() && rest.iter().filter(|&&byte| byte == b'\n').count() <= 1
    };
    last.filter(is_next_to).map_or(line_start, |found| from + found.start())
}

#[cfg(test)]
mod tests {
    use super::about_position;

    #[test]
    fn position_is_told_from_other_talk() {
        for comment in [
            "/* MUST BE FIRST! */",
            "// must be the first member",
            "// keep last",
            "/* Only the first 8 bytes (above) are cleared */",
            "/* fields below this line\n * are reset */",
            "// Do not reorder.",
            "// The order of these\n// is important",
            "/* must match struct header */",
            "// keep x and y together",
            "// Must be declared after the pool.",
            "/* as stored on disk */",
            "// new members go at the end",
        ] {
            assert!(about_position(comment.as_bytes()).is_some(), "{comment}");
        }
        for comment in [
            "/* first child */",
            "// time of the last access",
            "/* order id */",
            "// must be positive",
            "/* offset into the file */",
            "// the position of the player",
            "// must hold the lock before use",
            "char *text = \"/* must be first */\";",
        ] {
            assert_eq!(about_position(comment.as_bytes()), None, "{comment}");
        }
    }
}
