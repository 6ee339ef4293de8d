//! What the analysis asks of types. One function asks about the same few again and again, so the answers are kept at hand.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use fieldprof_types::{
    Hop, Keyword, Kind, Language, Leaf, Role, Route, Signature, Type, TypeGraph, TypeId, Via,
};
use hashbrown::HashMap;
use smallvec::SmallVec;

const SLOT_BITS: u32 = 7;
/// How deep members are searched for links and embedded objects.
const MOST_DEPTH: u32 = 5;
/// Bounds the members looked at in one search.
const MOST_MEMBERS: u32 = 4096;

/// A direct-mapped cache in front of a binary's types, which threads share.
pub(crate) struct Types<'a> {
    all: &'a dyn TypeGraph,
    described: [Cell<Option<(TypeId, &'a Type)>>; 1 << SLOT_BITS],
    resolved: [Cell<(TypeId, TypeId)>; 1 << SLOT_BITS],
    headers: RefCell<HashMap<TypeId, bool>>,
}

impl<'a> Types<'a> {
    pub fn new(all: &'a dyn TypeGraph) -> Self {
        Self {
            all,
            described: [const { Cell::new(None) }; _],
            resolved: [const { Cell::new((TypeId::VOID, TypeId::VOID)) }; _],
            headers: RefCell::default(),
        }
    }

    pub fn same_type(&self, left: TypeId, right: TypeId) -> bool {
        // An identity costs a reading of all that the type contains.
        let may_be_same = || {
            let (left, right) = (self.get(left), self.get(right));
            let has_members = |ty: &Type| matches!(ty.kind, Kind::Aggregate(_));
            left.size == right.size && (left.name == right.name || !(has_members(left) || has_members(right)))
        };
        left == right || (may_be_same() && self.identity(left) == self.identity(right))
    }

    /// What a type points to, resolved.
    pub fn pointee(&self, ty: TypeId) -> Option<TypeId> {
        match self.get(ty).kind {
            Kind::Pointer(target) | Kind::Reference(target) => Some(self.resolve(target)),
            _ => None,
        }
    }

    /// Whether a pointer to it says anything of the memory behind the pointer.
    pub fn is_informative(&self, ty: TypeId) -> bool {
        !matches!(self.get(ty).kind, Kind::Void | Kind::Declaration(_))
    }

    pub fn is_rust(&self, ty: TypeId) -> bool {
        matches!(&self.get(ty).kind, Kind::Aggregate(aggregate) if aggregate.language == Language::Rust)
    }

    /// Whether a type has members of its own to report.
    pub fn is_aggregate(&self, ty: TypeId) -> bool {
        matches!(self.get(ty).kind, Kind::Aggregate(_))
    }

    pub fn role(&self, hop: &Hop) -> Option<Role> {
        hop.member(self).map(|member| member.role)
    }

    /// Whether a route goes through an object of this type at this offset.
    pub fn passes(&self, hops: &[Hop], leaf: &Leaf, ty: TypeId, offset: u64) -> bool {
        hops.iter().any(|hop| hop.offset == offset && self.same_type(hop.container, ty))
            || (!leaf.is_hole && leaf.offset == offset && self.same_type(leaf.ty, ty))
    }

    /// Whether objects of a type are linked to each other or inherited from. Such objects are parts
    /// of larger ones far more often than they are elements of arrays.
    pub fn is_header(&self, ty: TypeId) -> bool {
        if let Some(&known) = self.headers.borrow().get(&ty) {
            return known;
        }
        let mut is_header = false;
        self.each_part(ty, &mut |container, member_type, offset| {
            let is_link = self.pointee(member_type).is_some_and(|target| {
                target == container || target == ty || (offset == 0 && self.is_method_table(target))
            });
            is_header |=
                is_link || matches!(self.get(member_type).kind, Kind::Array { count: None | Some(0), .. });
        });
        self.headers.borrow_mut().insert(ty, is_header);
        is_header
    }

    /// Whether a struct is mostly function pointers, as C programs write their vtables.
    fn is_method_table(&self, ty: TypeId) -> bool {
        let Kind::Aggregate(table) = &self.get(ty).kind else { return false };
        let targets = table.members.iter().filter_map(|member| self.pointee(self.resolve(member.ty)));
        targets.filter(|&target| matches!(self.get(target).kind, Kind::Function(_))).count() * 2
            > table.members.len()
    }

    /// Whether the padding at the end of a type may hold the members of a type that extends it.
    pub fn shares_tail(&self, ty: TypeId) -> bool {
        matches!(&self.get(ty).kind, Kind::Aggregate(aggregate) if aggregate.language == Language::Cpp || self.is_header(ty))
    }

    /// Visits the members of a type at any depth, arrays apart: each with its container, type and offset.
    pub fn each_part(&self, ty: TypeId, visit: &mut dyn FnMut(TypeId, TypeId, u64)) {
        let mut pending: SmallVec<[_; 16]> = smallvec::smallvec![(ty, 0u64, 0)];
        let mut budget = MOST_MEMBERS;
        while let Some((container, start, depth)) = pending.pop() {
            let Kind::Aggregate(aggregate) = &self.get(container).kind else { continue };
            for member in
                aggregate.members.iter().take(budget as usize).filter(|_| aggregate.keyword != Keyword::Enum)
            {
                budget -= 1;
                let (part, offset) = (self.resolve(member.ty), start.saturating_add(member.offset()));
                visit(container, part, offset);
                pending.extend((depth < MOST_DEPTH).then_some((part, offset, depth + 1)));
            }
        }
    }
}

pub(crate) fn is_member(hop: &Hop) -> bool {
    matches!(hop.via, Via::Member(_))
}

/// Fibonacci hashing.
fn slot(id: TypeId) -> usize {
    (id.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS)) as usize
}

impl TypeGraph for Types<'_> {
    fn get(&self, id: TypeId) -> &Type {
        let slot = &self.described[slot(id)];
        let entry = slot.get().filter(|entry| entry.0 == id).unwrap_or_else(|| (id, self.all.get(id)));
        slot.set(Some(entry));
        entry.1
    }

    fn resolve(&self, id: TypeId) -> TypeId {
        let slot = &self.resolved[slot(id)];
        if slot.get().0 != id {
            slot.set((id, self.all.resolve(id)));
        }
        slot.get().1
    }

    fn identity(&self, id: TypeId) -> u64 {
        self.all.identity(id)
    }

    fn name(&self, id: TypeId) -> Arc<str> {
        self.all.name(id)
    }

    fn virtual_method(&self, class: TypeId, slot: u64) -> Option<Signature> {
        self.all.virtual_method(class, slot)
    }
}

/// The type to report: arrays give way to their elements.
pub(crate) fn reported_type(route: &Route) -> TypeId {
    route.hops.iter().find(|hop| is_member(hop)).map_or(route.leaf.ty, |hop| hop.container)
}
