//! What the call before a return address does. Most calls need no analysis of their function.

use fieldprof_flow::{Access, DirectCall, Reason, RoutineCall};

use crate::Program;
use crate::binary::View;

impl Program {
    /// The load of the function pointer by the call that returns to an address.
    pub fn call_returning_to(&self, return_address: u64) -> Result<Option<Access>, Reason> {
        if self.direct_call(return_address).is_some() {
            return Ok(None);
        }
        Ok(self.analyse(return_address.wrapping_sub(1))?.call_returning_to(return_address).cloned())
    }

    pub fn routine_returning_to(&self, return_address: u64) -> Option<RoutineCall> {
        if self.direct_call(return_address).is_some_and(|call| !call.may_reach_routine) {
            return None;
        }
        self.analyse(return_address.wrapping_sub(1)).ok()?.routine_returning_to(return_address).cloned()
    }

    /// The tail call to a known routine by the function whose call returns to an address. `running`
    /// is where that call has got to, if that is in this binary.
    pub fn tail_routine_returning_to(
        &self,
        return_address: u64,
        running: Option<u64>,
    ) -> Option<RoutineCall> {
        let (entry, ranges) = self.extent(self.direct_call(return_address)?.callee)?;
        let has_left = running.is_none_or(|address| !ranges.iter().any(|range| range.contains(&address)));
        has_left.then(|| self.analyse(entry).ok()?.tail_routine.clone())?
    }

    fn direct_call(&self, return_address: u64) -> Option<DirectCall> {
        DirectCall::returning_to(&View::new(self)?, return_address)
    }
}
