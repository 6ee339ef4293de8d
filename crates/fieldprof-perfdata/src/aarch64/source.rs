//! Where an operation found its data. Each family of cores has its own numbers for that.

use super::packets::{Operation, event};
use crate::data_source::{self, DataSource, Level, Snoop, Tlb};

#[derive(Clone, Copy)]
pub(super) enum Core {
    /// Neoverse, and the later Cortex-A and Cortex-X.
    Arm,
    AmpereOne,
    HiSilicon,
    /// Only the events, which are alike on all cores, are understood.
    Other,
}

impl Core {
    /// By the implementer and the part number in the main ID register.
    pub fn with_id(id: u64) -> Self {
        match (id >> 24 & 0xff, id >> 4 & 0xfff) {
            (0x41, 0xd0c | 0xd40 | 0xd44 | 0xd49 | 0xd4b..=0xd4f | 0xd81..=0xd85 | 0xd87 | 0xd89 | 0xd8e) => {
                Self::Arm
            }
            (0x6d, 0xd49) | (0x4e, 0x010) => Self::Arm,
            (0xc0, 0xac3 | 0xac4) => Self::AmpereOne,
            (0x48, 0xd06) => Self::HiSilicon,
            _ => Self::Other,
        }
    }

    /// The level that held the data, whether that is on another chip, and what other cores answered.
    fn place(self, source: u64, is_store: bool) -> Option<(Level, bool, Option<Snoop>)> {
        use Level::{AnyCache, Io, L1, L2, L3, Ram};
        let (alone, peer) = (Some(Snoop::None), Some(Snoop::Peer));
        let modified_or = |snoop| if source & 1 == 1 { Some(Snoop::HitModified) } else { snoop };
        Some(match (self, source) {
            (Self::Arm | Self::AmpereOne, _) if is_store => return None,
            (Self::Arm, 0) | (Self::AmpereOne, 8) | (Self::HiSilicon, 18) => (L1, false, alone),
            (Self::Arm, 8) | (Self::AmpereOne, 9) => (L2, false, alone),
            (Self::Arm, 9) | (Self::AmpereOne, 0) => (L2, false, peer),
            (Self::Arm, 10 | 12) => (L3, false, peer),
            (Self::Arm, 11) | (Self::AmpereOne, 3) => (L3, false, Some(Snoop::Hit)),
            (Self::Arm, 13) | (Self::AmpereOne, 5) => (AnyCache, true, peer),
            (Self::Arm, 14) | (Self::AmpereOne, 7) | (Self::HiSilicon, 8) => (Ram, false, alone),
            (Self::HiSilicon, 0 | 1) => (L2, false, modified_or(peer)),
            (Self::HiSilicon, 2 | 3) => (L3, false, modified_or(Some(Snoop::Hit))),
            (Self::HiSilicon, 4 | 5) => (L3, false, modified_or(peer)),
            (Self::HiSilicon, 6 | 7) => (AnyCache, true, modified_or(peer)),
            (Self::HiSilicon, 16 | 17) => (L2, false, modified_or(alone)),
            (Self::HiSilicon, 9) => (Ram, true, None),
            (Self::HiSilicon, 13) => (Io, false, None),
            _ => return None,
        })
    }
}

/// `None` for an operation that neither loads nor stores.
pub(super) fn data_source(operation: &Operation, core: Core) -> Option<DataSource> {
    let (is_store, is_locked) = operation.access()?;
    let has = |event| operation.events.unwrap_or(0) & event != 0;
    let mut source =
        DataSource::of(if is_store { data_source::Operation::Store } else { data_source::Operation::Load });
    if let Some((level, is_remote, snoop)) = operation.source.and_then(|source| core.place(source, is_store))
    {
        source = source.at(level, false, is_remote).snooped(snoop);
    } else {
        let levels = [
            (Level::L3, event::LAST_LEVEL_ACCESS, event::LAST_LEVEL_MISS),
            (Level::L2, event::L2_ACCESS, event::L2_MISS),
            (Level::L1, event::L1_ACCESS, event::L1_MISS),
        ];
        if let Some((level, _, miss)) = levels.into_iter().find(|&(_, access, miss)| has(access | miss)) {
            source = source.at(level, has(miss), has(event::REMOTE));
        }
        let snoop = if has(event::MODIFIED) { Snoop::HitModified } else { Snoop::Peer };
        source = source.snooped(has(event::SNOOPED).then_some(snoop));
    }
    let tlb = [(event::TLB_WALK, Tlb::Miss), (event::TLB_ACCESS, Tlb::Hit)].into_iter().find(|it| has(it.0));
    Some(source.translated(tlb.map(|it| it.1)).locked(is_locked))
}
