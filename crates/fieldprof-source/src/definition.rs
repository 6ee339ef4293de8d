//! A type's definition in the source, and the edits that give it another layout.

use std::ops::Range;
use std::path::Path;

use fieldprof_types::{Layout, LayoutMember};

use crate::body::{Body, Entry};
use crate::dependence::{Dependence, Hold, Place, Reliance};
use crate::patch::Patch;
use crate::{c, comments, go, rust};

pub struct Definition {
    /// All that relies on the type as it is.
    pub dependences: Vec<Dependence>,
    pub(crate) body: Body,
    /// With its attributes, and any `typedef` or template parameters.
    pub(crate) whole: Range<usize>,
    pub(crate) dialect: Dialect,
}

pub(crate) enum Dialect {
    C(c::Extras),
    Rust(rust::Extras),
    /// How far the types of fields stand from the start of their names.
    Go {
        type_column: usize,
    },
}

/// What a new layout has at one place.
pub enum Slot {
    /// By its position in today's layout.
    Member(usize),
    Padding {
        name: String,
        bytes: u64,
    },
    /// The pointer to the cold part.
    Link,
}

pub struct Parting<'a> {
    pub hot: &'a [Slot],
    pub cold: &'a [usize],
    pub cold_type: &'a str,
    pub pointer: &'a str,
}

pub struct Rewritten {
    /// The definition as it then reads.
    pub declaration: String,
    /// The whole change, or what keeps it from being mechanical.
    pub patch: Result<Patch, Dependence>,
}

impl Definition {
    pub(crate) fn new(
        body: Body,
        whole: Range<usize>,
        dialect: Dialect,
        dependences: Vec<Dependence>,
    ) -> Self {
        let (file, mut dependences) = (&body.file, dependences);
        let start = comments::start_above(&file.bytes, file.line_start(whole.start));
        dependences.extend(comments::about_position(&file.bytes[start..whole.end]).map(|at| Dependence {
            place: file.place(start + at),
            reliance: Reliance::Comment,
            hold: Hold::Everything,
        }));
        Self { dependences, body, whole, dialect }
    }

    pub fn path(&self) -> &Path {
        &self.body.file.path
    }

    pub fn place(&self) -> Place {
        self.body.file.place(self.whole.start)
    }

    /// The positions of its members in the layout, as they are declared.
    pub fn declared_order(&self) -> impl Iterator<Item = usize> {
        self.body.pieces.iter().flat_map(|piece| piece.members.iter().copied())
    }

    /// The slots have to respect the dependences.
    pub fn rearranged(&self, slots: &[Slot], alignment: Option<u64>) -> Rewritten {
        let mut patch = Patch::default();
        let outcome = match &self.dialect {
            Dialect::C(extras) => {
                extras.rearrange(self, slots, alignment, &mut patch);
                Ok(())
            }
            Dialect::Rust(extras) => extras.rearrange(self, slots, alignment, &mut patch),
            Dialect::Go { .. } => {
                go::rearrange(self, slots, "", &mut patch);
                Ok(())
            }
        };
        Rewritten { declaration: self.text(&patch), patch: outcome.map(|()| patch) }
    }

    /// Moves some members to a new type, which a new member leads to.
    pub fn split(&self, parting: &Parting) -> Rewritten {
        let mut patch = Patch::default();
        let outcome = match &self.dialect {
            Dialect::C(extras) => Err(extras.split(self, parting, &mut patch)),
            Dialect::Rust(extras) => extras.split(self, parting, &mut patch),
            Dialect::Go { .. } => Err(go::split(self, parting, &mut patch)),
        };
        Rewritten { declaration: self.text(&patch), patch: outcome.map(|()| patch) }
    }

    /// Replaces the body. `declare` spells a member that is added. `edits` may lie within the body or not.
    pub(crate) fn arrange(
        &self,
        slots: &[Slot],
        declare: impl Fn(&Slot) -> String,
        edits: Patch,
        patch: &mut Patch,
    ) {
        let entry = |slot: &Slot| {
            if let Slot::Member(member) = slot { Entry::Member(*member) } else { Entry::New(declare(slot)) }
        };
        let text = self.body.arranged(&Vec::from_iter(slots.iter().map(entry)), &edits);
        *patch = edits;
        patch.replace(&self.body.file, self.body.range.clone(), text);
    }

    fn text(&self, patch: &Patch) -> String {
        let text = patch.edited(&self.body.file, self.whole.clone());
        let text = self.body.file.indent(self.whole.start) + &String::from_utf8_lossy(&text);
        text.lines().flat_map(|line| [line, "\n"]).collect()
    }
}

/// What source code calls a member: its name, or else the first name within it.
pub(crate) fn key(member: &LayoutMember) -> Option<&str> {
    let inner = || member.nested.as_ref().filter(|_| !member.is_base())?.members.iter().find_map(key);
    member.name.as_deref().or_else(inner)
}

/// The position of the member that has or holds a name.
pub(crate) fn member_named(layout: &Layout, name: &str) -> Option<usize> {
    layout.members.iter().position(|member| match (&member.name, &member.nested) {
        (Some(own), _) => **own == *name,
        (None, Some(inner)) => !member.is_base() && member_named(inner, name).is_some(),
        (None, None) => false,
    })
}

/// A type's name without its keyword, namespaces and arguments.
pub(crate) fn plain_name(layout: &Layout) -> &str {
    fieldprof_types::declaration::own_name(&layout.name).split(['<', '[']).next().unwrap_or_default()
}
