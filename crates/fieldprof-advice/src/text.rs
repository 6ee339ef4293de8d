//! Pieces of the sentences in reasons and fixes.

/// A list stops after this many names.
const MOST_NAMES: usize = 6;

/// `a, b and c`
pub(crate) fn list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    if names.len() > MOST_NAMES {
        let more = names.drain(MOST_NAMES - 1..).count();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// `slots[].key` for `slots[3].key`.
pub(crate) fn without_indexes(path: &str) -> String {
    let mut is_in_brackets = false;
    let is_kept = |&character: &char| {
        is_in_brackets = character == '[' || (is_in_brackets && character != ']');
        !(is_in_brackets && character.is_ascii_digit())
    };
    path.chars().filter(is_kept).collect()
}
