//! Cuts a trace into records of packets, one for each sampled operation.

use crate::sample::CpuMode;

const PADDING: u8 = 0x00;
const END: u8 = 0x01;
const TIMESTAMP: u8 = 0x71;
const INSTRUCTION_ADDRESS: u8 = 0xb0;
/// The architecture allows no longer one.
const LONGEST_RECORD: usize = 2048;
const ADDRESS_BITS: u64 = (1 << 56) - 1;

pub(super) mod event {
    pub const RETIRED: u64 = 1 << 1;
    pub const L1_ACCESS: u64 = 1 << 2;
    pub const L1_MISS: u64 = 1 << 3;
    pub const TLB_ACCESS: u64 = 1 << 4;
    pub const TLB_WALK: u64 = 1 << 5;
    pub const LAST_LEVEL_ACCESS: u64 = 1 << 8;
    pub const LAST_LEVEL_MISS: u64 = 1 << 9;
    pub const REMOTE: u64 = 1 << 10;
    pub const L2_ACCESS: u64 = 1 << 19;
    pub const L2_MISS: u64 = 1 << 20;
    pub const MODIFIED: u64 = 1 << 21;
    pub const SNOOPED: u64 = 1 << 23;
}

/// The payloads of one record's packets.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Operation {
    instruction: Option<u64>,
    data: Option<u64>,
    physical: Option<u64>,
    /// The class above the low eight bits.
    kind: Option<u64>,
    pub events: Option<u64>,
    pub source: Option<u64>,
    /// Cycles.
    pub latency: Option<u64>,
    pub context: Option<u64>,
    pub ticks: Option<u64>,
}

enum Trouble {
    /// More bytes may complete it.
    Unfinished,
    Damaged,
}

impl Operation {
    /// The record at the start of `bytes`, and its length.
    fn parse(bytes: &[u8]) -> Result<(Self, usize), Trouble> {
        let (mut operation, mut at) = (Self::default(), 0);
        let mut take = |length: usize| {
            at += length;
            let taken = bytes.get(at - length..at).ok_or(Trouble::Unfinished)?;
            let value = taken.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
            if at > LONGEST_RECORD { Err(Trouble::Damaged) } else { Ok((value, at)) }
        };
        let length = loop {
            let (mut header, mut high_index) = (take(1)?, 0);
            if header.0 & 0xfc == 0x20 {
                (high_index, header) = (header.0 & 3, take(1)?);
                if header.0 != 0 && header.0 & 0xf8 != 0xb0 && header.0 & 0xf8 != 0x98 {
                    return Err(Trouble::Damaged);
                }
            }
            let (header, length) = (header.0 as u8, header.1);
            let field = match header {
                PADDING => continue,
                END => break length,
                TIMESTAMP => Some(&mut operation.ticks),
                0xb0..=0xb7 | 0x98..=0x9f if high_index != 0 => None,
                INSTRUCTION_ADDRESS => Some(&mut operation.instruction),
                0xb2 => Some(&mut operation.data),
                0xb3 => Some(&mut operation.physical),
                0x98 => Some(&mut operation.latency),
                0xb0..=0xb7 | 0x98..=0x9f => None,
                // A kernel writes the thread into the register of its own level, and only that is sampled.
                0x64..=0x67 => operation.context.is_none().then_some(&mut operation.context),
                0x48..=0x4b => Some(&mut operation.kind),
                _ if header & 0xcf == 0x42 => Some(&mut operation.events),
                _ if header & 0xcf == 0x43 => Some(&mut operation.source),
                _ => return Err(Trouble::Damaged),
            };
            let (payload, length) = take(1 << (header >> 4 & 3))?;
            let class = if header & 0xfc == 0x48 { u64::from(header & 3) << 8 } else { 0 };
            // A packet that comes twice shows that the end of a record is gone.
            if field.is_some_and(|field| field.replace(class | payload).is_some()) {
                return Err(Trouble::Damaged);
            }
            if header == TIMESTAMP {
                break length;
            }
        };
        let is_whole = operation.instruction.is_some() && operation.kind.is_some();
        if is_whole { Ok((operation, length)) } else { Err(Trouble::Damaged) }
    }

    /// Whether it ran only on a path that was mispredicted.
    pub fn was_discarded(&self) -> bool {
        self.events.is_some_and(|events| events & event::RETIRED == 0)
    }

    pub fn instruction(&self) -> (u64, CpuMode) {
        let payload = self.instruction.unwrap_or(0);
        match payload >> 61 & 3 {
            0 => (payload & ADDRESS_BITS, CpuMode::User),
            _ => (payload | !ADDRESS_BITS, CpuMode::Kernel),
        }
    }

    /// Without its tag.
    pub fn data_address(&self) -> Option<u64> {
        self.data.map(|payload| ((payload << 8) as i64 >> 8) as u64)
    }

    pub fn physical_address(&self) -> Option<u64> {
        self.physical.map(|payload| payload & ADDRESS_BITS)
    }

    /// For a load or store: whether it stores, and whether it is atomic or exclusive.
    pub fn access(&self) -> Option<(bool, bool)> {
        let kind = self.kind.filter(|kind| kind >> 8 == 1)?;
        Some((kind & 1 != 0, kind & 0xe2 == 2 && kind & 0x0c != 0))
    }
}

/// Reads one stream, which arrives in pieces.
pub(super) struct Scanner {
    unread: Vec<u8>,
    /// The header with which this stream's records begin.
    opening: u8,
    is_lost: bool,
    damaged: u64,
}

impl Default for Scanner {
    fn default() -> Self {
        Self { unread: Vec::new(), opening: INSTRUCTION_ADDRESS, is_lost: false, damaged: 0 }
    }
}

impl Scanner {
    /// After damage it goes on at the next byte at which a whole record begins as the others do.
    pub fn feed(&mut self, bytes: &[u8], mut visit: impl FnMut(Operation)) {
        self.unread.extend_from_slice(bytes);
        let mut rest = &self.unread[..];
        while let Some(start) =
            rest.iter().position(|&it| if self.is_lost { it == self.opening } else { it != PADDING })
        {
            rest = &rest[start..];
            match Operation::parse(rest) {
                Ok((operation, length)) => {
                    (self.opening, self.is_lost) = (rest[0], false);
                    rest = &rest[length..];
                    visit(operation);
                }
                Err(Trouble::Unfinished) => return self.unread = rest.to_vec(),
                Err(Trouble::Damaged) => {
                    self.damaged += u64::from(!std::mem::replace(&mut self.is_lost, true));
                    rest = &rest[1..];
                }
            }
        }
        self.unread = Vec::new();
    }

    /// How many places were damaged, the end included.
    pub fn damaged(self) -> u64 {
        self.damaged + u64::from(!self.is_lost && !self.unread.is_empty())
    }
}
