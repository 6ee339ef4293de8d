//! Names as source code has them, where debug info has them otherwise.

/// `Link` for `struct net::Link`, and `Box<a::B>` for `geo::Box<a::B>`.
pub fn own_name(name: &str) -> &str {
    if ["[", "map[", "chan ", "interface {"].iter().any(|go_type| name.starts_with(go_type)) {
        return name;
    }
    let mut depth = 0usize;
    let mut start = 0;
    for (at, character) in name.char_indices() {
        match character {
            '<' | '(' | '{' | '[' => depth += 1,
            '>' | ')' | '}' | ']' => depth = depth.saturating_sub(1),
            ':' | ' ' | '.' if depth == 0 => start = at + 1,
            _ => {}
        }
    }
    &name[start..]
}

pub fn without_keyword(name: &str) -> &str {
    ["struct ", "union ", "class "].iter().find_map(|keyword| name.strip_prefix(keyword)).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_paths() {
        assert_eq!(own_name("geo::Box<a::B, unsigned int>"), "Box<a::B, unsigned int>");
        assert_eq!(own_name("struct conn"), "conn");
        assert_eq!(own_name("main.Tree[main.Key]"), "Tree[main.Key]");
    }
}
