//! Go's names for packages and types.

/// The first elements of the standard library's import paths.
const STANDARD_ROOTS: &str = "archive bufio bytes cmp compress container context crypto database debug embed \
    encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path \
    plugin reflect regexp runtime slices sort strconv strings sync syscall testing text time unicode unique \
    unsafe vendor weak";

fn is_path_character(character: char) -> bool {
    character.is_alphanumeric() || "_./-~%".contains(character)
}

/// Whether a qualified name or a relative file name starts with a package of the standard library.
pub(crate) fn starts_in_library(path: &str) -> bool {
    let root = path.split(['/', '.']).next().unwrap_or_default();
    // In `go.uber.org/zap`, the first element is a host.
    let is_host = path.split_once('/').is_some_and(|(first, _)| first.contains('.'));
    !is_host && STANDARD_ROOTS.split_whitespace().any(|it| it == root)
}

/// The qualified name that a type's name starts with: `main.Tree` for `main.Tree[int]`, and nothing for `[]main.Row`.
pub(crate) fn declared_name(name: &str) -> Option<&str> {
    name.split(|it| !is_path_character(it)).next().filter(|it| it.contains('.') && !it.starts_with("noalg."))
}

/// Whether some text is the start of a qualified name, as `main.` and `example.org/shop/` are.
pub fn is_package_prefix(text: &str) -> bool {
    text.ends_with(['.', '/']) && text.chars().all(is_path_character)
}

/// `map[string]*shop.Item` for `map[string]*example.org/shop.Item`. Names of the standard library stay
/// whole, and so do those that could then be taken for one.
pub fn without_import_paths(name: &str) -> String {
    let shorten = |part: &'_ str| -> String {
        let short = part.rsplit('/').next().unwrap_or(part);
        let qualified = |text: &str| declared_name(text).is_some_and(starts_in_library);
        if qualified(part) || qualified(short) { part } else { short }.to_owned()
    };
    name.split_inclusive(|it| !is_path_character(it)).map(shorten).collect()
}

/// A type's name as the source has it. The linker names the headers of maps and channels like templates.
pub(crate) fn spelled(name: &str) -> String {
    let name = without_import_paths(&name.replace("noalg.", ""));
    let header = name.strip_prefix('*').unwrap_or(&name).strip_suffix('>').and_then(|it| it.split_once('<'));
    match header {
        Some(("hchan", element)) => format!("chan {element}"),
        Some(("hash" | "map", both)) => {
            let mut depth = 0;
            let comma = both.find(|character| {
                depth += i32::from("([{".contains(character)) - i32::from(")]}".contains(character));
                character == ',' && depth == 0
            });
            comma.map_or_else(|| name.clone(), |at| format!("map[{}]{}", &both[..at], &both[at + 1..]))
        }
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::spelled;

    #[test]
    fn names_are_spelled_as_in_the_source() {
        for (linked, written) in [
            ("hash<string,*example.org/x/shop.Item>", "map[string]*shop.Item"),
            ("map<main.Pair[int,int],func(int, int)>", "map[main.Pair[int,int]]func(int, int)"),
            ("*hchan<main.Job>", "chan main.Job"),
            ("noalg.map.group[string]int", "map.group[string]int"),
            ("container/list.List", "container/list.List"),
            ("example.org/x/log.Entry", "example.org/x/log.Entry"),
            ("go.example.org/zap.Entry", "zap.Entry"),
        ] {
            assert_eq!(spelled(linked), written);
        }
    }
}
