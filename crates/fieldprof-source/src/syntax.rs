//! Small helps for walking tree-sitter's trees.

use std::sync::Arc;

use rayon::prelude::*;
use tree_sitter::{Language, Node, Parser, Tree};

use crate::project::File;

pub(crate) fn parse(language: impl Into<Language>, text: &[u8]) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&language.into()).expect("the grammar fits the library");
    parser.parse(text, None).expect("nothing cancels the parser")
}

pub(crate) struct Parsed {
    pub file: Arc<File>,
    pub tree: Tree,
}

pub(crate) type Found<'i> = (&'i Parsed, Node<'i>);

impl Parsed {
    pub fn all(language: &Language, files: &[Arc<File>]) -> Vec<Self> {
        files
            .par_iter()
            .map(|file| Self { file: file.clone(), tree: parse(language.clone(), &file.bytes) })
            .collect()
    }

    pub fn text(&self, node: Node) -> &str {
        node.utf8_text(&self.file.bytes).unwrap_or_default()
    }
}

pub(crate) fn nodes(files: &[Parsed]) -> impl Iterator<Item = Found<'_>> {
    files.iter().flat_map(|parsed| parsed.tree.root_node().below().map(move |node| (parsed, node)))
}

pub(crate) trait Walk<'t>: Sized {
    fn field(&self, name: &str) -> Option<Node<'t>>;
    fn fields(&self, name: &str) -> Vec<Node<'t>>;
    /// Its named children.
    fn parts(&self) -> Vec<Node<'t>>;
    /// Itself and all below it, in the order of the text.
    fn below(self) -> impl Iterator<Item = Node<'t>>;
    fn above(&self) -> impl Iterator<Item = Node<'t>>;

    fn part(&self, kind: &str) -> Option<Node<'t>> {
        self.parts().into_iter().find(|part| part.kind() == kind)
    }
}

impl<'t> Walk<'t> for Node<'t> {
    fn field(&self, name: &str) -> Option<Self> {
        self.child_by_field_name(name)
    }

    fn fields(&self, name: &str) -> Vec<Self> {
        self.children_by_field_name(name, &mut self.walk()).collect()
    }

    fn parts(&self) -> Vec<Self> {
        self.named_children(&mut self.walk()).collect()
    }

    fn below(self) -> impl Iterator<Item = Self> {
        let (mut cursor, mut is_done) = (self.walk(), false);
        std::iter::from_fn(move || {
            let node = (!is_done).then(|| cursor.node())?;
            if !cursor.goto_first_child() {
                while !is_done && !cursor.goto_next_sibling() {
                    is_done = !cursor.goto_parent();
                }
            }
            Some(node)
        })
    }

    fn above(&self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), Node::parent)
    }
}
