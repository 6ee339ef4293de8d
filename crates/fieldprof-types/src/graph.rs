//! The cached graph of types, whichever format describes them.
//!
//! Answers are built in layers, each using only those before it, so cycles in the debug info cannot
//! become cycles here: a type as described, then its [`Structure`], then the public answers.

use std::sync::{Arc, OnceLock};

use crate::hash::StableHash;
use crate::memo::remember;
use crate::packing::packing;
use crate::source::{definitions, sized_definition};
use crate::{
    Aggregate, DebugInfo, Keyword, Kind, Language, MAX_TYPE_DEPTH, Role, Signature, Type, TypeGraph, TypeId,
    spelling,
};

#[derive(Default)]
pub(crate) struct TypeSlot {
    described: OnceLock<Option<Type>>,
    /// Differs from `described` only for some C++ classes.
    finished: OnceLock<Option<Box<Type>>>,
    structure: OnceLock<Option<Structure>>,
    resolved: OnceLock<TypeId>,
    identity: OnceLock<u64>,
    name: OnceLock<Arc<str>>,
    pub extensions: OnceLock<Vec<TypeId>>,
    pub headers: OnceLock<Vec<(TypeId, u64)>>,
}

/// What follows from everything that a type contains by value.
#[derive(Clone, Copy)]
pub(crate) struct Structure {
    pub hash: u64,
    /// A hash of what leaves the layout as it is: signs, enumerations and what pointers lead to.
    pub detail: u64,
    pub alignment: u64,
    /// What its alignment would be if it were packed without a trace.
    pub least_alignment: u64,
    /// Levels of nesting within it.
    height: u16,
    pub is_packed: bool,
    pub passed_by_reference: bool,
    pub has_virtual_bases: bool,
}

impl DebugInfo {
    /// The type exactly as its source reads it.
    pub(crate) fn described(&self, id: TypeId) -> &Type {
        self.described_in(self.types.slot(id.0), id)
    }

    fn described_in<'s>(&self, slot: &'s TypeSlot, id: TypeId) -> &'s Type {
        remember(&slot.described, || self.source().read(id)).as_ref().unwrap_or(Type::void())
    }

    /// The type under any typedefs and qualifiers. Unlike [`TypeGraph::resolve`] it leaves a
    /// declaration alone, so it never needs the index of the whole binary.
    pub fn strip(&self, mut id: TypeId) -> TypeId {
        for _ in 0..MAX_TYPE_DEPTH {
            match self.described(id).kind {
                Kind::Typedef(target) | Kind::Qualified(_, target) => id = target,
                Kind::Void => break,
                _ => return id,
            }
        }
        TypeId::VOID
    }

    /// The definition of a type that is held by value, which the one-definition rule makes unique.
    pub(crate) fn complete(&self, id: TypeId) -> TypeId {
        let id = self.strip(id);
        match self.described(id) {
            Type { name: Some(name), kind: Kind::Declaration(keyword), .. } => {
                sized_definition(self.source().named_types(), name, *keyword).map_or(id, |found| found.id)
            }
            _ => id,
        }
    }

    pub(crate) fn alignment(&self, id: TypeId) -> u64 {
        self.structure(id).map_or(1, |structure| structure.alignment)
    }

    /// `None` if the type contains itself or nests deeper than [`MAX_TYPE_DEPTH`].
    pub(crate) fn structure(&self, id: TypeId) -> Option<Structure> {
        // Only from here is a failure the type's own, whatever was asked before.
        *remember(&self.types.slot(id.0).structure, || self.structure_within(id, MAX_TYPE_DEPTH))
    }

    fn structure_within(&self, id: TypeId, levels: usize) -> Option<Structure> {
        let slot = self.types.slot(id.0);
        if let Some(known) = slot.structure.get() {
            return known.filter(|known| usize::from(known.height) <= levels);
        }
        let ty = self.described_in(slot, id);
        let inner = |id| {
            let inner = self.structure_within(id, levels.checked_sub(1)?)?;
            Some(Structure { height: inner.height + 1, ..inner })
        };
        let scalar = |class: u64, detail: u64| Structure {
            hash: StableHash(class).number(ty.size).number(detail).0,
            detail: self.detail(id),
            alignment: natural_alignment(ty),
            least_alignment: natural_alignment(ty),
            height: 0,
            is_packed: false,
            passed_by_reference: false,
            has_virtual_bases: false,
        };
        let mut structure = match &ty.kind {
            Kind::Typedef(target) | Kind::Qualified(_, target) => inner(*target)?,
            Kind::Declaration(_) if self.complete(id) != id => inner(self.complete(id))?,
            Kind::Declaration(_) => scalar(1, StableHash(0).text(ty.name.as_deref()).0),
            Kind::Pointer(target) | Kind::Reference(target) => scalar(2, self.target_name_hash(*target)),
            Kind::Array { element, count } => {
                let element = inner(*element)?;
                let hash = StableHash(3).number(element.hash).number(count.unwrap_or(0)).0;
                Structure { hash, has_virtual_bases: false, is_packed: false, ..element }
            }
            Kind::Aggregate(aggregate) => self.aggregate_structure(ty, aggregate, inner)?,
            Kind::Descriptor { element, .. } => {
                Structure { alignment: 8, least_alignment: 8, ..scalar(8, self.target_name_hash(*element)) }
            }
            Kind::Float => scalar(4, 0),
            Kind::Integer | Kind::Enumeration => scalar(5, 0),
            Kind::Void | Kind::Function(_) => scalar(6, 0),
        };
        if matches!(ty.kind, Kind::Qualified("_Atomic", _)) && ty.size.is_power_of_two() && ty.size <= 16 {
            structure.alignment = structure.alignment.max(ty.size);
        }
        structure.alignment = ty.stated_alignment.unwrap_or(structure.alignment).max(1);
        structure.least_alignment = ty.stated_alignment.unwrap_or(structure.least_alignment).max(1);
        *slot.structure.get_or_init(|| Some(structure))
    }

    fn aggregate_structure(
        &self,
        ty: &Type,
        aggregate: &Aggregate,
        inner: impl Fn(TypeId) -> Option<Structure>,
    ) -> Option<Structure> {
        let mut hash = StableHash(7).text(ty.name.as_deref()).number(ty.size);
        let mut detail = StableHash(0);
        let mut passed_by_reference = aggregate.passed_by_reference;
        let (mut has_virtual_bases, mut height, mut alignment) = (false, 0, 1);
        let mut parts = Vec::with_capacity(aggregate.members.len());
        for member in aggregate.members.iter().chain(&aggregate.run_time_members) {
            let part = inner(member.ty)?;
            let (bit_size, type_hash) = match self.described(member.ty).kind {
                _ if member.role == Role::VtablePointer => (member.bit_size, 0),
                // A slice counts as the one element that rustc describes: not every unit reveals it.
                Kind::Array { element, count: None } if aggregate.language == Language::Rust => {
                    (self.described(element).size * 8, inner(element)?.hash)
                }
                _ => (member.bit_size, part.hash),
            };
            hash = hash
                .text(member.name.as_deref())
                .number(member.bit_offset)
                .number(bit_size)
                .number(type_hash);
            detail = detail.number(if member.role == Role::VtablePointer { 0 } else { part.detail });
            height = height.max(part.height);
            passed_by_reference |= part.passed_by_reference;
            has_virtual_bases |= matches!(member.role, Role::VirtualBase { .. })
                || member.role == Role::Base && part.has_virtual_bases;
            if parts.len() < aggregate.members.len() {
                parts.push(part);
            } else {
                alignment = alignment.max(part.alignment);
            }
        }
        let packing = packing(ty, &aggregate.members, &parts);
        Some(Structure {
            hash: hash.0,
            detail: detail.0,
            alignment: packing.alignment.max(alignment),
            least_alignment: packing.least_alignment,
            height,
            is_packed: packing.is_packed,
            passed_by_reference,
            has_virtual_bases,
        })
    }

    fn detail(&self, mut id: TypeId) -> u64 {
        let mut hash = StableHash(0);
        for _ in 0..MAX_TYPE_DEPTH {
            let ty = self.described(self.strip(id));
            let name = ty.name.as_deref().unwrap_or_default();
            let is_unsigned =
                || ["unsigned", "ool", "char16_t", "char32_t"].iter().any(|it| name.contains(it));
            (hash, id) = match ty.kind {
                Kind::Pointer(target) | Kind::Reference(target) => (hash.number(1), target),
                Kind::Array { element, .. } => (hash.number(2), element),
                Kind::Integer => return hash.number(3 + u64::from(is_unsigned())).number(ty.size).0,
                Kind::Float => return hash.number(5).number(ty.size).0,
                Kind::Function(_) => return hash.number(6).0,
                // C has no scopes for the types that it shares with C++.
                _ => return hash.text(name.rsplit("::").next().filter(|_| !name.contains('<'))).0,
            };
        }
        hash.0
    }

    /// Compilers spell `long` differently, so only the names of aggregates count.
    fn target_name_hash(&self, target: TypeId) -> u64 {
        let target = self.described(self.strip(target));
        match target.kind {
            Kind::Aggregate(_) | Kind::Declaration(_) => StableHash(0).text(target.name.as_deref()).0,
            _ => 0,
        }
    }

    /// Adds what a C++ class inherits from its parts.
    fn finish(&self, id: TypeId, ty: &Type, aggregate: &Aggregate) -> Option<Box<Type>> {
        let Structure { passed_by_reference, has_virtual_bases, .. } = self.structure(id)?;
        if !has_virtual_bases && passed_by_reference == aggregate.passed_by_reference {
            return None;
        }
        let members =
            if has_virtual_bases { self.place_virtual_bases(id) } else { aggregate.members.clone() };
        let kind = Kind::Aggregate(Aggregate { members, passed_by_reference, ..aggregate.clone() });
        Some(Box::new(Type { name: ty.name.clone(), kind, ..*ty }))
    }

    fn only_definition(&self, id: TypeId) -> Option<TypeId> {
        let Type { name: Some(name), kind: Kind::Declaration(keyword), .. } = self.described(id) else {
            return None;
        };
        let namesakes = definitions(self.source().named_types(), name, *keyword).map(|found| found.id);
        let namesakes = Some(Vec::from_iter(namesakes)).filter(|all| !all.is_empty())?;
        self.the_only(self.source().meant_by(id, name, namesakes).into_iter())
    }

    pub(crate) fn only_definition_of(&self, name: &str, keyword: Keyword) -> Option<TypeId> {
        self.the_only(definitions(self.source().named_types(), name, keyword).map(|found| found.id))
    }

    /// The first of some definitions, if the others are copies of it.
    fn the_only(&self, mut all: impl Iterator<Item = TypeId>) -> Option<TypeId> {
        all.next().filter(|&first| all.all(|other| self.own_identity(other) == self.own_identity(first)))
    }

    fn own_identity(&self, id: TypeId) -> u64 {
        let ty = self.described(id);
        let hash = StableHash(self.structure(id).map_or(ty.size, |structure| structure.hash));
        match ty.kind {
            Kind::Aggregate(_) if ty.name.is_some() => hash.0,
            _ => hash.text(Some(&self.name(id))).0,
        }
    }
}

fn natural_alignment(ty: &Type) -> u64 {
    if matches!(ty.kind, Kind::Declaration(_)) {
        return 1;
    }
    let is_complex = ty.kind == Kind::Float && ty.name.as_deref().is_some_and(|name| name.contains("omplex"));
    let size = if is_complex { ty.size / 2 } else { ty.size };
    // A pointer to a member function is two words.
    let most =
        if ty.kind == Kind::Integer && ty.name.as_deref().is_some_and(|n| n.ends_with('*')) { 3 } else { 4 };
    if size == 0 { 1 } else { 1 << size.trailing_zeros().min(most) }
}

impl TypeGraph for DebugInfo {
    #[inline]
    fn get(&self, id: TypeId) -> &Type {
        let slot = self.types.slot(id.0);
        let ty = self.described_in(slot, id);
        match &ty.kind {
            Kind::Aggregate(aggregate) if aggregate.language == Language::Cpp => {
                remember(&slot.finished, || self.finish(id, ty, aggregate)).as_deref().unwrap_or(ty)
            }
            _ => ty,
        }
    }

    #[inline]
    fn resolve(&self, id: TypeId) -> TypeId {
        *remember(&self.types.slot(id.0).resolved, || {
            let stripped = self.strip(id);
            self.only_definition(stripped).unwrap_or(stripped)
        })
    }

    fn identity(&self, id: TypeId) -> u64 {
        *remember(&self.types.slot(id.0).identity, || self.own_identity(self.resolve(id)))
    }

    fn name(&self, id: TypeId) -> Arc<str> {
        remember(&self.types.slot(id.0).name, || spelling::declaration(self, id, "").into()).clone()
    }

    fn virtual_method(&self, class: TypeId, slot: u64) -> Option<Signature> {
        let mut class = self.complete(class);
        for _ in 0..MAX_TYPE_DEPTH {
            if let Some(signature) = self.source().own_virtual_method(class, slot) {
                return Some(signature);
            }
            let Kind::Aggregate(aggregate) = &self.get(class).kind else { return None };
            // The primary base lies at offset 0, among any empty bases.
            let primary = aggregate.members.iter().find(|member| {
                matches!(member.role, Role::Base | Role::VirtualBase { .. })
                    && member.bit_offset == 0
                    && member.bit_size >= 64
            })?;
            class = self.complete(primary.ty);
        }
        None
    }
}
