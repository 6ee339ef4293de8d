//! Where virtual bases lie in a complete object. DWARF only says how to ask the vtable at run time,
//! so this follows the allocation rules of the Itanium C++ ABI, section 2.4.

use hashbrown::{HashMap, HashSet};

use crate::{DebugInfo, Kind, Member, Role, TypeId};

const POINTER_SIZE: u64 = 8;

/// A class without its virtual bases.
#[derive(Clone, Copy)]
struct Core {
    /// Bytes up to the end of its last member.
    size: u64,
    alignment: u64,
    /// Whether it has a vtable pointer, and so no tail padding of its own.
    is_dynamic: bool,
}

/// A virtual base somewhere in the hierarchy.
struct Found {
    member: Member,
    /// The offset of the class that names it, if that is known without placing virtual bases.
    within: Option<u64>,
    /// Whether it shares the vtable pointer of the class that names it.
    is_primary: bool,
}

struct Hierarchy<'t> {
    types: &'t DebugInfo,
    cores: HashMap<TypeId, Core>,
    visited: HashSet<TypeId>,
    found: Vec<Found>,
}

impl DebugInfo {
    /// The members of a class whose `structure` is known, with every virtual base, direct or not, in
    /// its place. If the rules do not account for the class's size, the virtual bases are left out.
    pub(crate) fn place_virtual_bases(&self, class: TypeId) -> Box<[Member]> {
        let mut hierarchy =
            Hierarchy { types: self, cores: HashMap::new(), visited: HashSet::new(), found: Vec::new() };
        hierarchy.collect(class, Some(0));
        let mut members: Vec<Member> =
            hierarchy.members(class).iter().filter(|m| !is_virtual(m)).cloned().collect();
        for base in members.iter_mut().filter(|member| member.role == Role::Base) {
            if self.structure(base.ty).is_some_and(|structure| structure.has_virtual_bases) {
                base.bit_size = hierarchy.core(base.ty).size.saturating_mul(8);
            }
        }
        members.extend(hierarchy.place(class).unwrap_or_default());
        members.sort_by_key(|member| member.bit_offset);
        members.into()
    }
}

fn is_virtual(member: &Member) -> bool {
    matches!(member.role, Role::VirtualBase { .. })
}

impl<'t> Hierarchy<'t> {
    fn members(&self, class: TypeId) -> &'t [Member] {
        match &self.types.described(self.types.complete(class)).kind {
            Kind::Aggregate(aggregate) => &aggregate.members,
            _ => &[],
        }
    }

    fn core(&mut self, class: TypeId) -> Core {
        let class = self.types.complete(class);
        if let Some(core) = self.cores.get(&class) {
            return *core;
        }
        let alignment = self.types.described(class).stated_alignment.unwrap_or(1);
        let mut core = Core { size: 0, alignment, is_dynamic: false };
        for member in self.members(class) {
            let part = match member.role {
                Role::VirtualBase { .. } | Role::VtablePointer => {
                    Core { size: POINTER_SIZE, alignment: POINTER_SIZE, is_dynamic: true }
                }
                Role::Base => self.core(member.ty),
                _ => Core {
                    size: member.end() - member.offset(),
                    alignment: member.stated_alignment.unwrap_or_else(|| self.types.alignment(member.ty)),
                    is_dynamic: false,
                },
            };
            core.size = core.size.max(member.offset().saturating_add(part.size));
            core.alignment = core.alignment.max(part.alignment);
            core.is_dynamic |= part.is_dynamic;
        }
        self.cores.insert(class, core);
        core
    }

    /// Finds the virtual bases in inheritance graph order.
    fn collect(&mut self, class: TypeId, offset: Option<u64>) {
        if !self.visited.insert(self.types.complete(class)) {
            return;
        }
        let members = self.members(class);
        let mut needs_pointer = !members.iter().any(|member| {
            member.role == Role::VtablePointer || member.role == Role::Base && self.core(member.ty).is_dynamic
        });
        for member in members {
            if member.role == Role::Base {
                self.collect(member.ty, offset.map(|offset| offset.saturating_add(member.offset())));
            } else if is_virtual(member) {
                let core = self.core(member.ty);
                let is_primary = needs_pointer && core.is_dynamic && core.size == POINTER_SIZE;
                needs_pointer &= !is_primary;
                let name = |ty| &self.types.described(self.types.strip(ty)).name;
                match self.found.iter_mut().find(|found| name(found.member.ty) == name(member.ty)) {
                    Some(found) if offset == Some(0) => found.member.role = member.role,
                    Some(_) => {}
                    None => {
                        // Only the primary vtable's slots are known by their offsets.
                        let role = if offset == Some(0) {
                            member.role
                        } else {
                            Role::VirtualBase { vtable_offset: 0 }
                        };
                        self.found.push(Found {
                            member: Member { role, ..member.clone() },
                            within: offset,
                            is_primary,
                        });
                    }
                }
                self.collect(member.ty, None);
            }
        }
    }

    fn place(&mut self, class: TypeId) -> Option<Vec<Member>> {
        // Default member initialisers also make a base lend its padding, and DWARF omits them.
        self.place_with(class, false).or_else(|| self.place_with(class, true))
    }

    fn is_plain_data(&self, class: TypeId) -> bool {
        let class = self.types.complete(class);
        self.types.structure(class).is_some_and(|structure| !structure.passed_by_reference)
            && self.types.source().is_declared_plainly(class)
    }

    fn place_with(&mut self, class: TypeId, all_lend_padding: bool) -> Option<Vec<Member>> {
        let mut end = self.core(class).size;
        let mut placed = Vec::new();
        for index in 0..self.found.len() {
            let Found { member, within, is_primary } = &self.found[index];
            let (member, within, is_primary) = (member.clone(), *within, *is_primary);
            let core = self.core(member.ty);
            let ty = self.types.described(self.types.complete(member.ty));
            let lends_padding = all_lend_padding || core.is_dynamic || !self.is_plain_data(member.ty);
            let size = if lends_padding { core.size } else { ty.size };
            let offset = match (core.size, is_primary) {
                (_, true) => within?,
                (0, _) if ty.size == 0 => return None,
                (0, _) => 0,
                _ => {
                    let offset = end.checked_next_multiple_of(core.alignment)?;
                    end = offset.checked_add(size)?;
                    offset
                }
            };
            let bit_size = if core.is_dynamic { core.size } else { ty.size }.checked_mul(8)?;
            placed.push(Member { bit_offset: offset.checked_mul(8)?, bit_size, ..member });
        }
        let size = end.checked_next_multiple_of(self.types.alignment(class))?;
        (size == self.types.described(class).size).then_some(placed)
    }
}
