//! What may lie around an object: its neighbours in an array, or a struct that embeds it.

use fieldprof_types::{Keyword, Kind, Language, TypeId};
use smallvec::SmallVec;

use super::claim::{Candidate, Cause, Claim, Closeness, Referent, Strides};
use super::facts::Facts;
use super::fit::{Fit, Probe};
use crate::Storage;

/// How deep members are searched for links and embedded objects.
const MOST_DEPTH: u32 = 5;
/// Bounds the members looked at in one search.
const MOST_MEMBERS: u32 = 4096;

impl Facts<'_> {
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
            is_header |= is_link
                || matches!(self.types.get(member_type).kind, Kind::Array { count: None | Some(0), .. });
        });
        self.headers.borrow_mut().insert(ty, is_header);
        is_header
    }

    /// Whether a struct is mostly function pointers, as C programs write their vtables.
    fn is_method_table(&self, ty: TypeId) -> bool {
        let Kind::Aggregate(table) = &self.types.get(ty).kind else { return false };
        let targets = table.members.iter().filter_map(|member| self.pointee(self.types.resolve(member.ty)));
        targets.filter(|&target| matches!(self.types.get(target).kind, Kind::Function(_))).count() * 2
            > table.members.len()
    }

    /// Whether the padding at the end of a type may hold the members of a type that extends it.
    pub fn shares_tail(&self, ty: TypeId) -> bool {
        matches!(&self.types.get(ty).kind, Kind::Aggregate(aggregate) if aggregate.language == Language::Cpp || self.is_header(ty))
    }

    /// Visits the members of a type at any depth, arrays apart: each with its container, type and offset.
    fn each_part(&self, ty: TypeId, visit: &mut dyn FnMut(TypeId, TypeId, u64)) {
        let mut pending: SmallVec<[_; 16]> = smallvec::smallvec![(ty, 0u64, 0)];
        let mut budget = MOST_MEMBERS;
        while let Some((container, start, depth)) = pending.pop() {
            let Kind::Aggregate(aggregate) = &self.types.get(container).kind else { continue };
            for member in
                aggregate.members.iter().take(budget as usize).filter(|_| aggregate.keyword != Keyword::Enum)
            {
                budget -= 1;
                let (part, offset) = (self.types.resolve(member.ty), start.saturating_add(member.offset()));
                visit(container, part, offset);
                pending.extend((depth < MOST_DEPTH).then_some((part, offset, depth + 1)));
            }
        }
    }

    /// For an access outside the object pointed to: the struct around that object, if just one of the
    /// types that this function's variables point to embeds it so that the access meets a member.
    /// Such variables are often optimised away, as in `container_of`, but are still declared.
    pub fn container(&self, candidates: &[Candidate], probe: &Probe) -> Option<Fit> {
        let function = self.code.subject.debug?;
        let is_embeddable = |inner: &&Candidate| {
            let claim = &inner.claim;
            let is_plain = claim.referent == Referent::Object
                && claim.storage == Storage::Pointer
                && claim.strides == Strides::default();
            is_plain && inner.closeness <= Closeness::Likely && self.is_aggregate(claim.ty)
        };
        let inner = candidates
            .iter()
            .filter(is_embeddable)
            .max_by_key(|inner| self.types.get(inner.claim.ty).size)?;
        let declared = self.declared_pointees.get_or_init(|| {
            let results = function.scopes.iter().filter_map(|scope| scope.inlined_result);
            let types = function.variables.iter().map(|variable| variable.ty).chain(results);
            let mut pointees: Vec<_> = types.filter_map(|ty| self.pointee(self.types.resolve(ty))).collect();
            pointees.sort_unstable();
            pointees.dedup();
            pointees
        });
        let mut found: Option<Fit> = None;
        let mut is_unique = true;
        for &outer in
            declared.iter().filter(|&&outer| self.types.get(outer).size > self.types.get(inner.claim.ty).size)
        {
            self.each_part(outer, &mut |_, part, start| {
                if !is_unique || !self.same_type(part, inner.claim.ty) {
                    return;
                }
                let claim = Claim::object(outer).plus(inner.claim.offset).plus(start as i64);
                let candidate = Candidate {
                    claim,
                    closeness: Closeness::Likely,
                    cause: Cause::Container { inner: part },
                };
                let is_inside = (0..self.types.get(outer).size as i64).contains(&claim.offset);
                let Some(fit) = self.fit(&candidate, probe).filter(|fit| is_inside && fit.cost <= 1) else {
                    return;
                };
                // Of containers that embed each other, the innermost is the safest.
                match &found {
                    Some(known) if self.narrowed(&fit, known).is_some() => {}
                    Some(known) if self.narrowed(known, &fit).is_none() && !self.agree(known, &fit) => {
                        is_unique = false
                    }
                    _ => found = Some(fit),
                }
            });
        }
        found.filter(|_| is_unique)
    }
}
