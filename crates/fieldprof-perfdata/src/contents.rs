//! What `fieldprof record` adds to a recording to tell builds apart, in places that perf passes over.

use crate::bytes::{Input, Output};
use crate::header::BuildId;

/// Starts each addition: "fieldprf". It is no pair of process and thread ids, and no kind of event update.
pub(crate) const MARK: u64 = 0x6672_7064_6c65_6966;

/// What the recorder read in the file whose mappings carry a [stamp](crate::Mmap::stamp).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contents {
    pub stamp: u64,
    /// When the file was written, in nanoseconds since 1970.
    pub built_at: u64,
    /// A digest of its code and debug info.
    pub fingerprint: [u8; 20],
    pub build_id: Option<BuildId>,
}

impl Contents {
    /// As an event update, whose kind is the mark and which perf wants to name an event.
    pub(crate) fn encode(&self, event_id: u64, out: &mut Output) {
        let id = self.build_id.as_ref().map_or(&[][..], BuildId::as_bytes);
        out.words(&[MARK, event_id, self.stamp, self.built_at]).raw(&self.fingerprint);
        out.u64(id.len() as u64).raw(id).zeros(20 - id.len());
    }

    pub(crate) fn parse(input: &mut Input) -> Option<Self> {
        let head = input.words(4).filter(|head| head.get(0) == Some(MARK))?;
        let (fingerprint, length) = (input.take(20)?.try_into().ok()?, input.u64()?);
        let build_id = BuildId::new(input.take(20)?.get(..length.try_into().ok()?)?);
        Some(Self { stamp: head.get(2)?, built_at: head.get(3)?, fingerprint, build_id })
    }
}
