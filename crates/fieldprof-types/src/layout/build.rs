//! From the type graph to a [`Layout`].

use std::sync::Arc;

use hashbrown::HashMap;

use super::{ArrayShape, Layout, LayoutMember, MAX_LAYOUT_DEPTH, MAX_LAYOUT_MEMBERS};
use crate::packing::packing;
use crate::spelling::split_declaration;
use crate::{DebugInfo, Keyword, Kind, Language, MAX_TYPE_DEPTH, Member, Role, Type, TypeGraph, TypeId};

type Weighed = (Arc<Layout>, u64);

struct Builder<'t> {
    types: &'t DebugInfo,
    /// By type and depth left.
    built: HashMap<(TypeId, usize), Weighed>,
}

impl DebugInfo {
    /// The layout of the aggregate under any typedefs; `None` for other types.
    pub fn layout(&self, id: TypeId) -> Option<Layout> {
        let id = self.resolve(id);
        // A type that contains itself shows only its own members.
        let mut depth = if self.structure(id).is_some() { MAX_LAYOUT_DEPTH } else { 0 };
        loop {
            let (layout, members) = Builder { types: self, built: HashMap::new() }.layout(id, depth)?;
            if members <= MAX_LAYOUT_MEMBERS || depth == 0 {
                return Some(Arc::unwrap_or_clone(layout));
            }
            depth /= 2;
        }
    }

    /// The two halves of a declaration of `name`: see [`LayoutMember::specifier`].
    pub fn declaration(&self, id: TypeId, name: &str) -> (String, String) {
        split_declaration(self, id, name)
    }
}

impl Builder<'_> {
    fn layout(&mut self, id: TypeId, depth: usize) -> Option<Weighed> {
        if let Some(built) = self.built.get(&(id, depth)) {
            return Some(built.clone());
        }
        let types = self.types;
        let ty = types.get(id);
        let Kind::Aggregate(aggregate) = &ty.kind else { return None };
        let mut weight = (aggregate.members.len() + aggregate.run_time_members.len()) as u64;
        let members =
            aggregate.members.iter().map(|m| self.member(m, aggregate.language, depth, &mut weight));
        let mut members: Vec<_> = members.collect();
        let run_time_members = aggregate.run_time_members.iter();
        let mut run_time_members: Vec<_> =
            run_time_members.map(|m| self.member(m, aggregate.language, 0, &mut weight)).collect();
        if aggregate.has_run_time_size {
            let open = |member: &&mut LayoutMember| member.size == 0 && member.array.is_some();
            members
                .iter_mut()
                .chain(&mut run_time_members)
                .filter(open)
                .for_each(|m| m.has_run_time_size = true);
        }
        if aggregate.keyword == Keyword::Enum {
            let variants = members.iter_mut().filter(|member| matches!(member.role, Role::Variant { .. }));
            variants.zip(types.source().variant_tags(id)).for_each(|(variant, tag)| variant.tag = tag);
        }
        self.mark_packed(ty, &aggregate.members, &mut members);
        let fixed_end = members.iter().map(LayoutMember::end).max().unwrap_or(0);
        let natural =
            members.iter().chain(&run_time_members).map(|member| member.alignment).max().unwrap_or(1);
        let mut layout = Layout {
            name: types.name(id),
            is_nameless: ty.name.is_none(),
            keyword: aggregate.keyword,
            language: aggregate.language,
            identity: types.identity(id),
            size: if aggregate.has_run_time_size { fixed_end } else { ty.size },
            alignment: types.alignment(id),
            forced_alignment: forced(ty.stated_alignment, natural, aggregate.language),
            is_packed: types.structure(id).is_some_and(|structure| structure.is_packed),
            declared_at: types.declared_at(id),
            members,
            run_time_members,
            has_run_time_size: aggregate.has_run_time_size,
        };
        if !layout.overlaps() {
            fit_between_neighbours(&mut layout);
        }
        Some(self.built.entry((id, depth)).or_insert((Arc::new(layout), weight)).clone())
    }

    /// Marks the members that are packed, or whose types are, in an aggregate that is not.
    fn mark_packed(&self, ty: &Type, described: &[Member], members: &mut [LayoutMember]) {
        let parts: Option<Vec<_>> = described.iter().map(|member| self.types.structure(member.ty)).collect();
        let Some(parts) = parts else { return };
        for (index, alignment) in packing(ty, described, &parts).packed_members {
            let member = &mut members[index];
            member.alignment = alignment;
            member.is_packed = alignment < parts[index].least_alignment;
            if member.is_packed {
                member.forced_alignment = Some(alignment).filter(|&alignment| alignment > 1);
            } else if let Some(nested) = member.nested.as_mut().map(Arc::make_mut) {
                (nested.is_packed, nested.alignment) = (true, alignment);
            }
        }
    }

    fn member(
        &mut self,
        member: &Member,
        language: Language,
        depth: usize,
        weight: &mut u64,
    ) -> LayoutMember {
        let types = self.types;
        let (specifier, declarator) = match member.role {
            Role::VtablePointer => ("void".into(), "**_vptr".into()),
            _ => split_declaration(types, member.ty, member.name.as_deref().unwrap_or_default()),
        };
        let (element, dimensions, mut first_indexes) = self.element_of(member.ty);
        if first_indexes.iter().all(|&first| first == 0) {
            first_indexes.clear();
        }
        let count = dimensions.iter().copied().reduce(u64::saturating_mul);
        let nested =
            depth.checked_sub(1).and_then(|depth| self.layout(element, depth)).map(|(layout, members)| {
                *weight = weight.saturating_add(members);
                layout
            });
        let natural = types.alignment(member.ty);
        let whole = types.get(types.complete(member.ty));
        let mut built = LayoutMember {
            name: member.name.clone(),
            role: member.role,
            is_inline: nested.as_ref().is_some_and(|nested| {
                nested.is_nameless && specifier.ends_with('}') && specifier.ends_with(&*nested.name)
            }),
            specifier,
            declarator,
            bit_offset: member.bit_offset,
            bit_size: member.bit_size,
            size: if member.role == Role::Bitfield { whole.size } else { member.bit_size / 8 },
            alignment: member.stated_alignment.unwrap_or(natural),
            forced_alignment: forced(member.stated_alignment, natural, language),
            is_pointer: matches!(whole.kind, Kind::Pointer(_) | Kind::Reference(_)),
            is_opaque: matches!(types.get(element).kind, Kind::Declaration(_) | Kind::Void)
                && member.bit_size == 0,
            array: count.map(|count| ArrayShape::new(count, types.get(element).size)),
            dimensions: if dimensions.len() > 1 { dimensions } else { Vec::new() },
            first_indexes,
            is_column_major: whole.subscripts.is_column_major,
            has_run_time_size: whole.has_run_time_size(),
            is_packed: false,
            tag: None,
            nested,
        };
        if built.is_base() {
            as_base(&mut built);
        }
        built
    }

    /// The type itself, or the innermost element of an array with the counts and first indexes that lead to it.
    fn element_of(&self, ty: TypeId) -> (TypeId, Vec<u64>, Vec<i64>) {
        let mut element = self.types.complete(ty);
        let (mut dimensions, mut first_indexes) = (Vec::new(), Vec::new());
        for _ in 0..MAX_TYPE_DEPTH {
            let Kind::Array { element: inner, count } = self.types.get(element).kind else { break };
            dimensions.push(count.unwrap_or(0));
            first_indexes.push(self.types.get(element).subscripts.first);
            element = self.types.complete(inner);
        }
        (element, dimensions, first_indexes)
    }
}

/// rustc states every alignment; other compilers state those that the source asks for.
fn forced(stated: Option<u64>, natural: u64, language: Language) -> Option<u64> {
    stated.filter(|&stated| language != Language::Rust || stated > natural)
}

fn is_empty(layout: &Layout) -> bool {
    layout.language == Language::Cpp
        && layout.members.iter().all(|member| member.bit_size == 0 && !member.is_opaque)
}

fn as_base(base: &mut LayoutMember) {
    let Some(nested) = &mut base.nested else { return };
    let is_virtual = |member: &LayoutMember| matches!(member.role, Role::VirtualBase { .. });
    if nested.members.iter().any(is_virtual) {
        let nested = Arc::make_mut(nested);
        nested.size = base.size;
        for member in nested.members.iter_mut().filter(|member| is_virtual(member)) {
            (member.bit_size, member.nested) = (0, None);
        }
        base.bit_size = base.size.saturating_mul(8);
    } else if is_empty(nested) {
        base.bit_size = 0;
    }
}

/// Gives each bit to one member, where C++ lets members share and where a size is unknown.
fn fit_between_neighbours(layout: &mut Layout) {
    let mut next = layout.size.saturating_mul(8);
    let starts: Vec<_> = layout.members.iter().map(|member| member.bit_offset..member.bit_end()).collect();
    for (index, member) in layout.members.iter_mut().enumerate().rev() {
        // An empty member with `[[no_unique_address]]` lies on top of another.
        let shares = |other: Option<&std::ops::Range<u64>>| {
            other.is_some_and(|other| other.contains(&member.bit_offset))
        };
        if member.nested.as_deref().is_some_and(is_empty)
            && member.array.is_none()
            && (shares(starts.get(index + 1)) || shares(index.checked_sub(1).map(|before| &starts[before])))
        {
            member.bit_size = 0;
        }
        let room = next.saturating_sub(member.bit_offset);
        if member.is_opaque {
            (member.bit_size, member.size) = (room, room / 8);
        }
        member.bit_size = member.bit_size.min(room);
        if member.bit_size > 0 {
            next = member.bit_offset;
        }
    }
}
