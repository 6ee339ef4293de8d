//! Types that are worked out from others: by `typeof`, which the parsers lack, and by C++'s traits.

use tree_sitter::Node;

use super::declarator::{last_scope, template_arguments};
use super::macros::nesting;
use super::tables::{Ty, UNKNOWN};
use super::tokens::Token;
use super::walk::Walker;

pub(super) const KEYWORDS: [&str; 5] =
    ["typeof", "__typeof", "__typeof__", "typeof_unqual", "__typeof_unqual__"];
/// Starts the word that stands for a `typeof`. A variable follows, and then each field, or nothing for an element.
const MARK: &str = "typeof$";
const SAME: [&str; 10] = [
    "remove_reference",
    "remove_const",
    "remove_volatile",
    "remove_cv",
    "remove_cvref",
    "add_const",
    "add_cv",
    "add_lvalue_reference",
    "decay",
    "type_identity",
];
const ELEMENT: [&str; 5] =
    ["remove_pointer", "remove_extent", "remove_all_extents", "range_value", "iter_value"];
const CHOSEN: [&str; 5] = ["conditional", "enable_if", "common_type", "tuple_element", "invoke_result"];

/// What stands for a `typeof` of these tokens, which are in their parentheses: the type, or else one word.
pub(super) fn spelled<'a>(keyword: Token<'a>, operand: &[Token<'a>]) -> Vec<Token<'a>> {
    let origin =
        keyword.origin.start..operand.last().map_or(0, |last| last.origin.end).max(keyword.origin.end);
    let is_type = |it: &Token| {
        ["struct", "union", "enum", "const", "unsigned", "int", "long", "char"].contains(&&*it.text)
    };
    if let [_, inner @ .., _] = operand
        && inner.first().is_some_and(is_type)
    {
        return inner.iter().map(|it| Token { origin: origin.clone(), ..it.clone() }).collect();
    }
    let text = format!("{MARK}{}", path(operand).unwrap_or_default());
    vec![Token { text: text.into(), origin }]
}

/// For a variable with stars before it, and fields and subscripts after it.
fn path(operand: &[Token]) -> Option<String> {
    let (mut steps, mut stars, mut tokens) = (Vec::new(), vec![0], operand.iter());
    while let Some(token) = tokens.next() {
        match &*token.text {
            "(" if steps.is_empty() => stars.push(0),
            "*" if steps.is_empty() => *stars.last_mut()? += 1,
            ")" => steps.extend(std::iter::repeat_n("", stars.pop()?)),
            "." => steps.push(&*tokens.next()?.text),
            "->" => steps.extend(["", &*tokens.next()?.text]),
            "[" => {
                tokens
                    .find(|it| it.text == "]" || it.text == "[" || nesting(it) != 0)
                    .filter(|it| it.text == "]")?;
                steps.push("");
            }
            name if steps.is_empty() && token.is_word() => steps.push(name),
            _ => return None,
        }
    }
    Some(steps.join("$"))
}

pub(super) fn or_unknown(ty: Option<Ty>) -> Ty {
    ty.filter(|ty| !ty.name.is_empty()).unwrap_or_else(|| Ty::named(UNKNOWN))
}

impl Walker<'_> {
    /// `None` if the name is that of no such type.
    pub fn deduced(&mut self, node: Node) -> Option<Ty> {
        let name = self.name(node);
        if let Some(path) = name.strip_prefix(MARK) {
            let mut steps = path.split('$');
            let first = steps.next()?;
            let start = self.lookup(first).map_or_else(|| Ty::named(first), |variable| variable.ty);
            let step = |ty: Ty, field: &str| match self.tables.resolve(&ty) {
                ty if field.is_empty() => ty.element(),
                ty => self.member(&ty, field).ty,
            };
            return Some(or_unknown(Some(steps.fold(start, step))));
        }
        let template =
            if name == "type" { last_scope(node)? } else { name.ends_with("_t").then_some(node)? };
        let (name, &first) =
            (self.name(template).trim_end_matches("_t"), template_arguments(template).first()?);
        if CHOSEN.contains(&name) {
            return Some(or_unknown(None));
        }
        let ty = (SAME.contains(&name) || ELEMENT.contains(&name)).then(|| self.ty(Some(first)))?;
        let ty = self.tables.resolve(&ty);
        Some(or_unknown(Some(if SAME.contains(&name) { ty } else { ty.element() })))
    }
}
