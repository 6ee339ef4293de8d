//! What the parts of the page have in common.

use std::collections::BTreeMap;

use crate::output::text::safe;
use crate::picture::{Picture, Width};
use crate::tree::Tree;

/// For the events that have samples.
pub type ByEvent<T> = BTreeMap<usize, T>;

/// One picture in several widths, widest first: its pixels and its markup.
pub type Drawings = Vec<(f64, String)>;

pub fn drawings(picture: Picture, widths: &[Width], links: &dyn Fn(usize) -> Option<usize>) -> Drawings {
    let pictures = widths.iter().map(|&width| Picture { width, ..picture });
    pictures.map(|picture| (picture.width(), picture.element(links))).collect()
}

/// The events that have samples; or the first, if none has.
pub fn pictured_events(tree: &Tree) -> impl Iterator<Item = usize> {
    tree.root().heat.events().chain((!tree.root().is_hot()).then_some(0))
}

pub fn shown(text: impl AsRef<str>) -> String {
    safe(text.as_ref()).into_owned()
}
