//! What `memcpy`, lock functions and their like touch for their callers.

use fieldprof_types::{Hop, MemberPath, Via};

use super::facts::Facts;
use super::fit::{Probe, is_member};
use super::members::covered_after;
use crate::known::routine::Routine;
use crate::trace::{Call, Symbol};
use crate::{Access, Reason, RoutineCall, Target};

impl Facts<'_> {
    pub fn routine_calls(&self) -> Vec<RoutineCall> {
        self.trace
            .calls
            .iter()
            .filter(|call| self.returns_here(call))
            .filter_map(|call| self.routine_call(call))
            .collect()
    }

    pub fn tail_routine(&self) -> Option<RoutineCall> {
        let mut tail_calls = self
            .trace
            .calls
            .iter()
            .filter(|call| !self.returns_here(call))
            .map(|call| self.routine_call(call));
        let first = tail_calls.next()??;
        let member = |call: &RoutineCall| {
            (call.name, call.access.target.as_ref().ok().map(|target| (target.ty, target.member.offset)))
        };
        tail_calls.all(|other| other.as_ref().map(member) == Some(member(&first))).then_some(first)
    }

    pub fn routine_of(&self, call: &Call) -> Option<&'static Routine> {
        self.code
            .callees
            .get(&call.at)
            .map_or_else(|| self.callee_in_register(call)?.routine, |callee| callee.routine)
    }

    fn returns_here(&self, call: &Call) -> bool {
        self.code.body.operations[call.at as usize].traits.is_call
    }

    fn routine_call(&self, call: &Call) -> Option<RoutineCall> {
        let routine = self.routine_of(call)?;
        let operation = &self.code.body.operations[call.at as usize];
        let length = routine
            .length
            .and_then(|position| call.arguments[position].from(Symbol::ZERO))
            .map_or(0, |length| length.max(0) as u32);
        let first = self.passed(call, 0, routine, length);
        let has_member = |target: &Target| !target.member.text.is_empty();
        let access =
            match routine.source.and_then(|position| self.passed(call, position, routine, length).ok()) {
                // A copy to a nameless buffer is better charged to what it reads.
                Some(source) if has_member(&source) && !first.as_ref().is_ok_and(has_member) => {
                    self.blank(call.at, Ok(source))
                }
                source => Access {
                    is_store: routine.writes,
                    has_source: routine.source.is_some(),
                    source: source.map(Box::new),
                    ..self.blank(call.at, first)
                },
            };
        Some(RoutineCall {
            name: routine.name,
            return_address: operation.end(),
            access: Access { width: length, ..access },
        })
    }

    /// A routine works on a whole lock, array or struct, not on its first byte.
    fn passed(&self, call: &Call, position: usize, routine: &Routine, length: u32) -> Result<Target, Reason> {
        let (address, probe) = (call.arguments[position], Probe { at: call.at, ..Probe::default() });
        let (mut fit, candidates) = self.resolve(address, &probe)?;
        let mut target = self.target_of(address, &probe, &mut fit, &candidates)?;
        let mut route = fit.routes[0].clone();
        let is_whole = |hop: &Hop| {
            let is_filled = hop.offset == 0 && u64::from(length) == self.types.get(hop.container).size;
            match hop.via {
                Via::Member(_) if routine.is_lock => {
                    hop.offset == 0 && routine.is_lock_type(&self.types.name(hop.container))
                }
                Via::Member(_) => is_filled,
                Via::Element { .. } => !routine.is_lock && (is_filled || route.hops.last() == Some(hop)),
            }
        };
        let inside =
            route.hops.iter().position(is_member).map_or(route.hops.len(), |outermost| outermost + 1);
        if let Some(depth) = route.hops[inside..].iter().position(is_whole) {
            route.hops.truncate(inside + depth);
            target.member = MemberPath::of_routes(self.types, &[route]);
        }
        target.also = covered_after(self.types, target.ty, &target.member, length.into());
        target.also.retain(|other| !other.indexes.starts_with(&target.member.indexes));
        Ok(target)
    }
}
