//! Finds the places that make a Rust struct, or take it apart.

use std::ops::Range;
use std::sync::Arc;

use tree_sitter::Node;

use super::{Found, Index, Parsed, type_name};
use crate::project::File;
use crate::syntax::{self, Walk};

/// `Road { length, name: n }`, as an expression or a pattern.
pub(super) struct Literal {
    pub file: Arc<File>,
    /// Just after the opening brace.
    pub start: usize,
    /// The modules before the type's name; `None` if it is imported, so that a new type would not be.
    pub path: Option<String>,
    pub entries: Vec<Given>,
    /// Whether it ends in `..`.
    pub has_rest: bool,
    /// Whether it is an expression that runs with the program, and so may allocate.
    pub may_allocate: bool,
    pub is_expression: bool,
}

pub(super) struct Given {
    pub field: String,
    pub text: Range<usize>,
    pub has_calls: bool,
    pub variables: Vec<String>,
    /// Whether it may change one of its variables.
    pub may_change: bool,
}

impl Index {
    /// `Err` has a place where the type goes by another name.
    pub(super) fn literals(&self, (home, item): Found) -> Result<Vec<Literal>, (Arc<File>, usize)> {
        let (name, mut all) = (home.name(item), Vec::new());
        let module = |node: Node| node.above().find(|it| it.kind() == "mod_item").map(|it| it.id());
        for (parsed, word) in
            self.nodes().filter(|(_, node)| ["identifier", "type_identifier"].contains(&node.kind()))
        {
            let is_self = || {
                let block = word.above().find(|it| it.kind() == "impl_item");
                block.and_then(|it| it.field("type")).is_some_and(|ty| type_name(parsed, ty) == name)
            };
            if parsed.text(word) != name && (parsed.text(word) != "Self" || !is_self()) {
                continue;
            }
            let is_path =
                |it: &Node| it.kind().starts_with("scoped_") || it.kind().starts_with("generic_type");
            let Some(user) = word.above().find(|it| !is_path(it)) else { continue };
            let braces = word
                .next_sibling()
                .filter(|it| it.kind().ends_with("tree") && parsed.text(*it).starts_with('{'));
            let mut literal = match (user.kind(), braces) {
                ("type_item" | "use_as_clause", _) => return Err((parsed.file.clone(), word.start_byte())),
                ("struct_expression" | "struct_pattern", _) => read(parsed, &parsed.file.bytes, user, 0),
                (_, Some(braces)) => reparse(parsed, word.start_byte()..braces.end_byte()),
                _ => continue,
            };
            let is_constant = |it: Node| {
                ["const_item", "static_item", "const_block"].contains(&it.kind())
                    || it.part("function_modifiers").is_some_and(|it| parsed.text(it).contains("const"))
            };
            literal.may_allocate = literal.is_expression && !word.above().any(is_constant);
            let is_at_home = Arc::ptr_eq(&parsed.file, &home.file) && module(word) == module(item);
            let scope = word.parent().filter(is_path).and_then(|it| it.field("path"));
            literal.path = scope.map(|it| format!("{}::", parsed.text(it))).or(is_at_home.then(String::new));
            all.push(literal);
        }
        Ok(all)
    }
}

/// A macro's arguments are only tokens to the parser.
fn reparse(parsed: &Parsed, text: Range<usize>) -> Literal {
    const OPENING: &[u8] = b"const _: _ = ";
    let code = [OPENING, &parsed.file.bytes[text.clone()], b";"].concat();
    let tree = syntax::parse(tree_sitter_rust::LANGUAGE, &code);
    let node =
        tree.root_node().below().find(|it| it.kind() == "struct_expression").unwrap_or(tree.root_node());
    let literal = read(parsed, &code, node, text.start as isize - OPENING.len() as isize);
    Literal { is_expression: literal.is_expression && !tree.root_node().has_error(), ..literal }
}

fn read(parsed: &Parsed, code: &[u8], node: Node, shift: isize) -> Literal {
    let text = |node: Node| node.utf8_text(code).unwrap_or_default().to_owned();
    let list = node.field("body").unwrap_or(node);
    let given = |part: Node| {
        let field = part.field("field").or(part.field("name")).or(part.part("identifier"))?;
        let value = part.field("value").unwrap_or(part);
        let is_method = |it: Node| it.field("function").is_some_and(|it| it.kind() != "scoped_identifier");
        Some(Given {
            field: text(field).trim_start_matches("r#").to_owned(),
            text: part.start_byte().wrapping_add_signed(shift)..part.end_byte().wrapping_add_signed(shift),
            has_calls: value.below().any(|it| {
                ["call_expression", "macro_invocation", "block", "try_expression"].contains(&it.kind())
            }),
            variables: value
                .below()
                .filter(|it| it.kind() == "identifier" || it.kind() == "self")
                .map(text)
                .collect(),
            may_change: value
                .below()
                .any(|it| is_method(it) || ["mutable_specifier", "block"].contains(&it.kind())),
        })
    };
    let parts = list
        .parts()
        .into_iter()
        .filter(|it| it.kind().ends_with("field_initializer") || it.kind().ends_with("field_pattern"));
    let (rest, parts): (Vec<_>, Vec<_>) =
        parts.partition(|it| it.kind().starts_with("base") || it.kind().starts_with("remaining"));
    Literal {
        file: parsed.file.clone(),
        start: (list.start_byte() + 1).wrapping_add_signed(shift).min(parsed.file.bytes.len()),
        path: None,
        entries: parts.into_iter().filter_map(given).collect(),
        has_rest: !rest.is_empty(),
        may_allocate: false,
        is_expression: node.kind() == "struct_expression",
    }
}
