//! The members of a type, as the page lists and finds them.

use fieldprof_types::Layout;
use hashbrown::HashMap;
use serde::Serialize;

use super::figures::Figures;
use super::parts::{ByEvent, shown};
use crate::tree::{Node, Open, Tree};

#[derive(Serialize)]
pub struct Member {
    path: String,
    #[serde(rename = "type")]
    type_name: String,
    depth: usize,
    offset: u64,
    #[serde(flatten)]
    size: Size,
    #[serde(skip_serializing_if = "ByEvent::is_empty")]
    figures: ByEvent<Figures>,
    /// If it is not in the picture, the member there that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    within: Option<usize>,
}

#[derive(Serialize)]
enum Size {
    #[serde(rename = "size")]
    Bytes(u64),
    #[serde(rename = "bits")]
    Bits(u64),
}

impl Member {
    pub fn new(node: &Node, figures: ByEvent<Figures>) -> Self {
        Self {
            path: shown(&node.path),
            type_name: shown(node.type_name()),
            depth: node.depth - 1,
            offset: node.offset(),
            size: if node.is_in_bits() {
                Size::Bits(node.bit_size())
            } else {
                Size::Bytes(node.bit_size() / 8)
            },
            figures,
            within: None,
        }
    }
}

/// The members of the nested types that have no samples, and so are drawn as one box.
pub fn undrawn(layout: &Layout, drawn: &Tree) -> Vec<Member> {
    let places: HashMap<&str, usize> =
        drawn.nodes[1..].iter().map(|node| node.path.as_str()).zip(0..).collect();
    let (mut members, mut within) = (Vec::new(), None);
    for node in &Tree::new(layout, &[], Open::ALL, drawn.line_size).nodes[1..] {
        match places.get(node.path.as_str()) {
            Some(&place) => within = Some(place),
            None if node.is_gap() => {}
            None => members.push(Member { within, ..Member::new(node, ByEvent::new()) }),
        }
    }
    members
}
