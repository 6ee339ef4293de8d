//! What part a struct plays between some data and the member that owns it.
//!
//! The rules go by shape, so that a hand-written table is told from the program's own objects as
//! well as a library's is.

use std::sync::Arc;

use fieldprof_types::{
    Aggregate, Author, DebugInfo, Kind, Member, Role, TypeGraph, TypeId, innermost_element, is_standard_type,
};

/// A struct with more members, or more that lead to other data, is more than a container's part.
const MOST_MEMBERS: usize = 10;
const MOST_LEADS: usize = 4;
/// Wrappers are opened this deep.
const MOST_DEPTH: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// A type of a library.
    Library,
    /// A struct or union without a name, which is named by what holds it.
    Nameless,
    /// A small struct that points to its own kind, as in a list or tree.
    Node,
    /// A small struct that holds one collection: a table's header, a slot, a string.
    Container { has_one_lead: bool },
    /// One of the program's own objects.
    Object,
}

/// One member on the way from a type to a place in it.
#[derive(Clone, Copy)]
pub(crate) struct Level<'a> {
    pub debug: &'a DebugInfo,
    pub container: TypeId,
    pub member: &'a Member,
}

/// Outermost first.
pub(crate) fn levels<'a>(debug: &'a DebugInfo, outermost: TypeId, indexes: &[u32]) -> Vec<Level<'a>> {
    let mut container = debug.resolve(outermost);
    let level = |&index: &u32| {
        let member = aggregate(debug, container)?.members.get(index as usize)?;
        let level = Level { debug, container, member };
        container = innermost_element(debug, member.ty);
        Some(level)
    };
    indexes.iter().map_while(level).collect()
}

impl Level<'_> {
    /// `None` for a base class, a variant or its tag, or a member without a name.
    pub fn name(&self) -> Option<&Arc<str>> {
        self.member
            .name
            .as_ref()
            .filter(|_| !matches!(self.member.role, Role::Variant { .. } | Role::Discriminant))
    }

    /// The member's type, or that of its elements.
    pub fn element(&self) -> TypeId {
        innermost_element(self.debug, self.member.ty)
    }

    /// Whether its struct is only another name for it, as a Rust newtype is.
    pub fn is_sole_member(&self) -> bool {
        self.debug.get(self.member.ty).size == self.debug.get(self.container).size
            && self.name().is_some_and(|name| name.parse::<u32>().is_ok())
    }

    pub fn is_generic(&self) -> bool {
        self.debug.name(self.container).ends_with(['>', ']'])
    }

    pub fn leads_to_another_struct(&self) -> bool {
        lead(self.debug, self.member.ty)
            .flatten()
            .is_some_and(|ty| self.debug.identity(ty) != self.debug.identity(self.container))
    }

    /// Whether it points to another object of its own struct.
    pub fn is_link(&self) -> bool {
        let is_own = |ty| self.debug.identity(ty) == self.debug.identity(self.container);
        matches!(self.debug.get(self.debug.resolve(self.member.ty)).kind, Kind::Pointer(ty) if is_own(ty))
    }

    pub fn is_void_pointer(&self) -> bool {
        let kind = |ty| &self.debug.get(self.debug.resolve(ty)).kind;
        matches!(kind(self.member.ty), &Kind::Pointer(target) if *kind(target) == Kind::Void)
    }

    pub fn is_array(&self) -> bool {
        matches!(self.debug.get(self.debug.resolve(self.member.ty)).kind, Kind::Array { .. })
    }

    /// Whether it points to, or is an array of, numbers or bytes.
    pub fn leads_to_bare_data(&self) -> bool {
        let ty = self.debug.resolve(self.member.ty);
        let (Kind::Pointer(target) | Kind::Array { element: target, .. }) = self.debug.get(ty).kind else {
            return false;
        };
        matches!(self.debug.get(innermost_element(self.debug, target)).kind, Kind::Integer | Kind::Float)
    }

    /// Whether its struct is a library's wrapper around this member alone.
    pub fn is_transparent(&self) -> bool {
        let is_only =
            |all: &Aggregate| all.members.iter().filter(|it| has_data(self.debug, it.ty)).count() == 1;
        aggregate(self.debug, self.container).is_some_and(is_only) && is_library(self.debug, self.container)
    }

    /// Whether its struct has another member of the same type.
    pub fn has_twin(&self) -> bool {
        let name = self.debug.name(self.member.ty);
        let members = aggregate(self.debug, self.container).map_or(&[][..], |it| &it.members);
        members.iter().filter(|other| self.debug.name(other.ty) == name).count() > 1
    }
}

fn aggregate(debug: &DebugInfo, ty: TypeId) -> Option<&Aggregate> {
    if let Kind::Aggregate(aggregate) = &debug.get(debug.resolve(ty)).kind { Some(aggregate) } else { None }
}

/// An empty C++ class has a size of 1.
fn has_data(debug: &DebugInfo, ty: TypeId) -> bool {
    let is_base = |member: &Member| member.role == Role::Base;
    debug.get(ty).size > 1
        || (debug.get(ty).size == 1 && aggregate(debug, ty).is_none_or(|it| !it.members.iter().all(is_base)))
}

pub(crate) fn is_library(debug: &DebugInfo, ty: TypeId) -> bool {
    aggregate(debug, ty).is_some_and(|aggregate| {
        is_standard_type(&debug.name(ty), aggregate.language)
            || aggregate.is_go_header()
            || debug.declared_at(ty).is_some_and(|place| Author::of_file(&place.file) == Author::System)
    })
}

/// A program's own alias for a library's container says less than that container's name.
pub(super) fn telling_name(debug: &DebugInfo, ty: TypeId) -> Arc<str> {
    let (name, container) = (debug.name(ty), debug.resolve(ty));
    let is_standard = aggregate(debug, ty).is_some_and(|it| is_standard_type(&name, it.language));
    let is_alias = is_library(debug, container) && !is_standard && debug.name(container).ends_with('>');
    if is_alias { debug.name(container) } else { name }
}

pub(crate) fn part_of(debug: &DebugInfo, ty: TypeId) -> Part {
    let Some(own) = aggregate(debug, ty) else { return Part::Object };
    if is_library(debug, ty) {
        return Part::Library;
    }
    if debug.name(ty).ends_with('}') {
        return Part::Nameless;
    }
    if own.members.len() > MOST_MEMBERS {
        return Part::Object;
    }
    let leads: Vec<_> = own.members.iter().filter_map(|member| lead(debug, member.ty)).collect();
    if leads.len() > MOST_LEADS {
        return Part::Object;
    }
    let mut kinds: Vec<_> = leads.iter().flatten().map(|&kind| debug.identity(kind)).collect();
    kinds.sort_unstable();
    kinds.dedup();
    match kinds.len() {
        _ if kinds.contains(&debug.identity(ty)) => Part::Node,
        count @ (0 | 1) => Part::Container {
            has_one_lead: leads.len() == 1 || leads.len() == leads.iter().flatten().count() * count,
        },
        _ => Part::Object,
    }
}

/// Whether a member leads to other data, and if so to which struct. Numbers and bytes are none.
fn lead(debug: &DebugInfo, ty: TypeId) -> Option<Option<TypeId>> {
    let (mut ty, mut is_indirect) = (debug.resolve(ty), false);
    for _ in 0..MOST_DEPTH {
        let next = match &debug.get(ty).kind {
            Kind::Pointer(target) | Kind::Reference(target) => Some(*target).inspect(|_| is_indirect = true),
            Kind::Array { element, .. } => Some(*element),
            Kind::Function(_) => return None,
            Kind::Aggregate(own)
                if own.members.iter().any(|it| is_function_pointer(debug, it.ty)) && is_indirect =>
            {
                // A table of functions is no data, but an object with a callback is.
                let functions = own.members.iter().filter(|it| is_function_pointer(debug, it.ty)).count();
                return (2 * functions <= own.members.len()).then_some(Some(ty));
            }
            // `Option<Box<Node>>` and `unique_ptr<Node>` lead to a node, and `Vec<u8>` to bytes.
            Kind::Aggregate(_) if is_library(debug, ty) => {
                is_indirect |= holds_pointer(debug, ty);
                debug.template_argument(ty, 0)
            }
            Kind::Aggregate(_) | Kind::Declaration(_) => {
                return (is_indirect || holds_pointer(debug, ty)).then_some(Some(ty));
            }
            _ => None,
        };
        let Some(next) = next else { break };
        ty = debug.resolve(next);
    }
    is_indirect.then_some(None)
}

fn is_function_pointer(debug: &DebugInfo, ty: TypeId) -> bool {
    let Kind::Pointer(target) = debug.get(debug.resolve(ty)).kind else { return false };
    matches!(debug.get(debug.resolve(target)).kind, Kind::Function(_))
}

pub(crate) fn holds_pointer(debug: &DebugInfo, ty: TypeId) -> bool {
    let mut budget = MOST_DEPTH * MOST_MEMBERS;
    let mut pending = vec![ty];
    while let Some((ty, left)) = pending.pop().zip(budget.checked_sub(1)) {
        budget = left;
        match &debug.get(innermost_element(debug, ty)).kind {
            Kind::Pointer(_) | Kind::Reference(_) => return true,
            Kind::Aggregate(own) => pending.extend(own.members.iter().take(MOST_MEMBERS).map(|it| it.ty)),
            _ => {}
        }
    }
    false
}
