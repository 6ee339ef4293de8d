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
