//! Takes declarators apart.

use tree_sitter::Node;

use crate::syntax::Walk;

#[derive(Default)]
pub(super) struct Declarator<'t> {
    /// `None` for an abstract declarator or an unnamed bitfield.
    pub name: Option<Node<'t>>,
    pub pointers: u8,
    pub arrays: u8,
    /// The parameters, if it declares a function. `pointers` are then those of the result.
    pub parameters: Option<Node<'t>>,
    pub is_function_pointer: bool,
    pub value: Option<Node<'t>>,
}

impl<'t> Declarator<'t> {
    pub fn of(node: Option<Node<'t>>) -> Self {
        let (mut found, mut next) = (Self::default(), node);
        while let Some(node) = next {
            let kind = node.kind().trim_start_matches("abstract_");
            let is_indirect =
                ["pointer_declarator", "reference_declarator", "array_declarator"].contains(&kind);
            if is_indirect && found.parameters.take().is_some() {
                found = Self { is_function_pointer: true, value: found.value, ..Self::default() };
            }
            match kind {
                "init_declarator" => found.value = node.field("value"),
                "pointer_declarator" => found.pointers = found.pointers.saturating_add(1),
                "array_declarator" => found.arrays = found.arrays.saturating_add(1),
                "function_declarator" => found.parameters = node.field("parameters"),
                "reference_declarator"
                | "parenthesized_declarator"
                | "attributed_declarator"
                | "variadic_declarator" => {}
                _ => {
                    found.name = Some(node).filter(|node| !node.is_missing());
                    break;
                }
            }
            let is_inner =
                |part: &Node| part.kind().ends_with("declarator") || part.kind().ends_with("identifier");
            let is_wrapper =
                !["pointer_declarator", "array_declarator", "function_declarator"].contains(&kind);
            let is_name = |part: &Node| is_inner(part) || part.kind() == "operator_name";
            next = node
                .field("declarator")
                .or_else(|| node.parts().into_iter().filter(|_| is_wrapper).find(is_name));
        }
        found
    }
}

/// The last part of a name that may have scopes and template arguments.
pub(super) fn last_name(mut node: Node) -> Node {
    while let Some(inner) = node.field("name").filter(|_| is_compound(node)) {
        node = inner;
    }
    node
}

/// The scope just before the last part of a name.
pub(super) fn last_scope(node: Node) -> Option<Node> {
    let parts = std::iter::successors(Some(node), |node| node.field("name"));
    parts.take_while(|node| node.kind() == "qualified_identifier").last()?.field("scope")
}

/// The template arguments of the last part of a name.
pub(super) fn template_arguments(node: Node) -> Vec<Node> {
    let parts =
        std::iter::successors(Some(node), |node| node.field("name")).take_while(|&node| is_compound(node));
    parts.last().and_then(|node| node.field("arguments")).map_or_else(Vec::new, |list| list.parts())
}

fn is_compound(node: Node) -> bool {
    ["qualified_identifier", "template_type", "template_function", "template_method"].contains(&node.kind())
}
