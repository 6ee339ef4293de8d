//! What the code around a call says of the block that the call allocates.

use std::sync::Arc;

use fieldprof_flow::Use;

use crate::Program;
use crate::binary::View;

impl Program {
    /// The use of each call's result, by the calls' return addresses. They lie in the function with this entry.
    pub fn uses_of_results(&self, entry: u64, return_addresses: &[u64]) -> Vec<Option<Arc<Use>>> {
        let uses = View::new(self).zip(self.locate(entry).ok()).and_then(|(view, located)| {
            fieldprof_flow::uses_of_results(&view, located.subject(None), return_addresses).ok()
        });
        let mut uses = uses.unwrap_or_default().into_iter();
        return_addresses.iter().map(|_| uses.next().flatten().map(Arc::new)).collect()
    }
}
