//! Types that follow from how a value was made.

use fieldprof_types::{Hop, Kind, Role, Route, TypeId};

use super::claim::{Candidate, Candidates, Cause, Claim, Closeness, Referent};
use super::facts::Facts;
use super::fit::Probe;
use crate::Slot;
use crate::callee::Callee;
use crate::passing::Passing;
use crate::trace::{Call, Definition, Symbol, Value};
use fieldprof_isa::{POINTER_SIZE, Register};

/// A mask that clears no more than these bits takes a tag off a pointer.
const TAG_BITS: i32 = 15;

impl Facts<'_> {
    pub fn sources(&self, symbol: Symbol) -> super::Sources {
        super::sources(self.code, self.trace, symbol)
    }

    /// Works out a symbol's type anew.
    pub fn update(&mut self, symbol: Symbol) {
        let found = match *self.trace.symbols.definition(symbol) {
            Definition::Load { at, address } => {
                let mut found = self.loaded(address, at);
                if found.iter().all(|candidate| !self.is_informative(&candidate.claim)) && !found.is_empty() {
                    found.extend(self.held_before(address, at));
                }
                found
            }
            Definition::Result { at, register } => self.result(at, register),
            Definition::Masked { at, value, mask } if !mask <= TAG_BITS => {
                let untagged = |candidate: Candidate| Candidate {
                    claim: Claim { offset: candidate.claim.offset & i64::from(mask), ..candidate.claim },
                    ..candidate.carried(value, at)
                };
                // Of a union's arms, a mask is meant for the number.
                self.candidates(value, at)
                    .into_iter()
                    .filter(|candidate| candidate.closeness < Closeness::Possible)
                    .map(untagged)
                    .collect()
            }
            Definition::Merge { .. } | Definition::Select { .. } => {
                let common = self.meet(symbol);
                self.knowledge[symbol.index()].is_conflicting = common.is_none();
                return self.derive(symbol, &common.unwrap_or_default());
            }
            Definition::Large(constant)
                if self.code.binary.kernel().is_some_and(|kernel| kernel.is_page_array(constant)) =>
            {
                self.page_array()
            }
            _ => return,
        };
        // A loop's first round typed this rightly, even if later rounds bring a conflict.
        if !found.is_empty() {
            self.derive(symbol, &found);
        }
    }

    fn page_array(&self) -> Candidates {
        let page = self.code.binary.type_named("page", self.code.subject.entry);
        page.map(|page| Candidate::defined(Claim::object(page), Cause::PageArray)).into_iter().collect()
    }

    /// What the pointer in memory at an address points to.
    pub fn loaded(&self, address: Value, at: u32) -> Candidates {
        let binary = self.code.binary;
        if let Some(address) = address.address() {
            if let Some(Slot::Import(name)) = binary.slot_at(address) {
                return self.imported(name).into_iter().collect();
            } else if binary.kernel().is_some_and(|kernel| kernel.holds_page_array(address)) {
                return self.page_array();
            }
        }
        let cause = Cause::Loaded { at, address };
        let candidates = self.candidates(address, at);
        let mut found = Candidates::new();
        if let Ok(fit) = self.choose(&candidates, &Probe::pointer(at)) {
            let fit = self.stored_element(&fit, &Probe::pointer(at)).unwrap_or(fit);
            let closeness = Some(fit.candidate.closeness)
                .filter(|&closeness| closeness > Closeness::Later)
                .unwrap_or(Closeness::Defined);
            for claim in fit.routes.iter().filter_map(|route| self.content(route)) {
                self.add(Candidate { claim, closeness, cause }, &mut found);
            }
            let elements = fit
                .routes
                .first()
                .filter(|_| found.len() == 1 && self.types.get(found[0].claim.ty).size == 1)
                .and_then(|route| self.erased_elements(route));
            if let Some(claim) = elements {
                found.retain(|_| claim.referent == Referent::Preceding);
                found.push(Candidate { claim, closeness, cause });
            } else if found.len() > 1 || fit.routes.iter().any(|route| self.is_number_arm(route)) {
                found.iter_mut().for_each(|arm| arm.closeness = Closeness::Possible);
            }
        }
        for candidate in &candidates {
            let claim = match candidate.claim {
                Claim { referent: Referent::Vtable, offset: 0.., .. } => {
                    Some(Claim { referent: Referent::Method, ..candidate.claim })
                }
                Claim { referent: Referent::Vtable, ty, offset, .. } => self
                    .virtual_base(ty, offset)
                    .map(|base| Claim { referent: Referent::BaseDistance, ..Claim::object(base) }),
                // A variable that lives in this very cell may know better than the member does.
                Claim { referent: Referent::Object, ty, offset: 0, .. }
                    if candidate.closeness <= Closeness::Live =>
                {
                    self.pointee(ty).map(Claim::object)
                }
                _ => None,
            };
            claim.into_iter().for_each(|claim| self.add(Candidate::defined(claim, cause), &mut found));
        }
        found
    }

    pub fn role(&self, hop: &Hop) -> Option<Role> {
        hop.member(self.types).map(|member| member.role)
    }

    /// Whether a route ends in a number, other than the tag that a Rust enum keeps in a pointer.
    fn is_number_arm(&self, route: &Route) -> bool {
        self.pointee(route.leaf.ty).is_none()
            && route
                .hops
                .iter()
                .all(|hop| !matches!(self.role(hop), Some(Role::Discriminant | Role::Variant { .. })))
    }

    /// What the pointer at the end of a route points to.
    fn content(&self, route: &Route) -> Option<Claim> {
        let target = self.pointee(route.leaf.ty).filter(|_| route.leaf.offset == 0 && !route.leaf.is_hole)?;
        if let Some((last, outer)) =
            route.hops.split_last().filter(|(last, _)| self.role(last) == Some(Role::VtablePointer))
        {
            let derived = outer
                .iter()
                .rev()
                .take_while(|hop| hop.offset == 0 && self.role(hop) == Some(Role::Base))
                .last();
            return Some(Claim {
                referent: Referent::Vtable,
                ..Claim::object(derived.unwrap_or(last).container)
            });
        }
        Some(Claim::object(target))
    }

    /// The virtual base whose distance a class's vtable holds at an offset.
    fn virtual_base(&self, class: TypeId, offset: i64) -> Option<TypeId> {
        let members = |class| match &self.types.get(class).kind {
            Kind::Aggregate(aggregate) => &aggregate.members[..],
            _ => &[],
        };
        let primary_base = |&class: &TypeId| {
            members(class)
                .first()
                .filter(|first| first.role == Role::Base)
                .map(|base| self.types.resolve(base.ty))
        };
        let mut all = std::iter::successors(Some(class), primary_base).take(16).flat_map(members);
        all.find(|member| member.role == Role::VirtualBase { vtable_offset: offset })
            .map(|base| self.types.resolve(base.ty))
    }

    fn result(&self, at: u32, register: Register) -> Candidates {
        let own = |passing: &Passing| {
            passing.results.iter().find(|result| result.0 == register).map(|result| result.1)
        };
        let pointee = self.trace.call_at(at).and_then(|call| self.with_passing(call, own)).flatten();
        pointee.map(|ty| Candidate::defined(Claim::object(ty), Cause::Result { at })).into_iter().collect()
    }

    /// Applies a function to the pointers that a call passes, if its prototype is known.
    pub fn with_passing<T>(&self, call: &Call, function: impl FnOnce(&Passing) -> T) -> Option<T> {
        // What a stand-in calls is as likely to be another function than it seems.
        let is_trusted = self.code.subject.stand_in.is_none();
        if let Some(callee) = self.code.callees.get(&call.at) {
            return callee.passing.as_ref().filter(|_| is_trusted).map(function);
        }
        if let Some(callee) = self.callee_in_register(call) {
            return callee.passing.as_ref().filter(|_| is_trusted).map(function);
        }
        let signature = self.candidates(call.target?, call.at).iter().find_map(|candidate| {
            match (candidate.claim, &self.types.get(candidate.claim.ty).kind) {
                (Claim { referent: Referent::Method, ty, offset, .. }, _) => {
                    self.types.virtual_method(ty, offset as u64 / u64::from(POINTER_SIZE))
                }
                (_, Kind::Function(signature)) if candidate.closeness < Closeness::Possible => {
                    Some(signature.clone())
                }
                _ => None,
            }
        })?;
        Some(function(&Passing::of_signature(self.types, &signature, call.convention)))
    }

    /// The function that a call reaches through a register which was loaded with its address.
    pub fn callee_in_register(&self, call: &Call) -> Option<Callee<'_>> {
        let (binary, from, target) = (self.code.binary, self.code.subject.entry, call.target?);
        match self.trace.symbols.definition(target.symbol) {
            Definition::Load { address, .. } => Callee::through(binary, address.address()?, from),
            _ => Some(Callee::at(binary, target.address()?, from)),
        }
    }
}
