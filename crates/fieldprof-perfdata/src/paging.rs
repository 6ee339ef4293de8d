//! How the recorded command got its memory, as `fieldprof record` notes it in a place that perf passes over.

use crate::bytes::{Input, Output};

/// "fieldpgs", which is no kind of event update.
const MARK: u64 = 0x7367_7064_6c65_6966;

/// When the kernel gives a program transparent huge pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HugePages {
    #[default]
    Never,
    OnRequest,
    Always,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Paging {
    pub huge_pages: HugePages,
    /// The most memory that one of the command's processes held; 0 unless the command ran to its end.
    pub peak_bytes: u64,
    /// The page faults of all of them that read no file.
    pub faults: u64,
}

impl Paging {
    pub(crate) fn encode(&self, event_id: u64, out: &mut Output) {
        out.words(&[MARK, event_id, self.huge_pages as u64, self.peak_bytes, self.faults]);
    }

    pub(crate) fn parse(input: &mut Input) -> Option<Self> {
        let words = input.words(5).filter(|words| words.get(0) == Some(MARK))?;
        let huge_pages =
            *[HugePages::Never, HugePages::OnRequest, HugePages::Always].get(words.get(2)? as usize)?;
        Some(Self { huge_pages, peak_bytes: words.get(3)?, faults: words.get(4)? })
    }
}
