//! One function asks about the same few types again and again, so the answers are kept at hand.

use std::cell::Cell;
use std::sync::Arc;

use fieldprof_types::{Signature, Type, TypeGraph, TypeId};

const SLOT_BITS: u32 = 8;

/// A direct-mapped cache in front of a binary's types, which threads share.
pub(crate) struct RecentTypes<'a> {
    all: &'a dyn TypeGraph,
    described: [Cell<Option<(TypeId, &'a Type)>>; 1 << SLOT_BITS],
    resolved: [Cell<(TypeId, TypeId)>; 1 << SLOT_BITS],
}

impl<'a> RecentTypes<'a> {
    pub fn new(all: &'a dyn TypeGraph) -> Self {
        Self {
            all,
            described: [const { Cell::new(None) }; _],
            resolved: [const { Cell::new((TypeId::VOID, TypeId::VOID)) }; _],
        }
    }
}

/// Fibonacci hashing.
fn slot(id: TypeId) -> usize {
    (id.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS)) as usize
}

impl TypeGraph for RecentTypes<'_> {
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
