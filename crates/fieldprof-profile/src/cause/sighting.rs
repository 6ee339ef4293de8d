//! Where one sample's access went.

use fieldprof_flow::Operand;
use fieldprof_flow::provenance::{Locator, Neighbour, Touch};

use crate::CacheLine;
use crate::fold::Witness;

/// How to find the address of one access in a sample.
#[derive(Clone)]
pub(crate) struct Probe {
    locator: Option<Locator>,
    /// The link-time address that was sampled.
    sampled: u64,
    /// Whether a sampled data address is that of this access.
    is_sampled_access: bool,
    width: u32,
    is_store: bool,
    neighbours: Vec<Neighbour>,
}

pub(crate) struct Sighting {
    pub space: u64,
    pub address: u64,
    /// As its own process has it.
    pub own_address: u64,
    /// False for what only moves as the address does: an index, or the pointer that was read.
    pub is_address: bool,
    /// Whether it is the pointer that was read.
    pub is_content: bool,
    /// What the address would be at link time, if it lies in the sampled binary.
    pub link_address: Option<u64>,
    pub thread: i32,
    pub cpu: Option<u32>,
    pub time: Option<u64>,
    /// Whether the function has used the same line before.
    pub is_warm: bool,
    /// Whether the function writes to the line.
    pub is_written: bool,
    /// The bytes of the line that the function uses; 0 if not known.
    pub used: u16,
    /// Bytes from the start of its array, if the operand adds an index to that.
    pub reach: Option<u64>,
}

impl Probe {
    pub fn new(touch: &Touch, locator: Option<Locator>, sampled: u64, is_sampled_access: bool) -> Self {
        let Touch { width, is_store, .. } = *touch;
        Self { locator, sampled, is_sampled_access, width, is_store, neighbours: touch.neighbours.clone() }
    }

    pub fn has_lost_address(&self) -> bool {
        !matches!(self.locator, Some(Locator::Address(_)))
    }

    /// `space_of` gives the space and address that all processes which share an address agree on.
    pub fn sight(
        &self,
        witness: &Witness,
        line: CacheLine,
        space_of: impl Fn(u64) -> (u64, u64),
    ) -> Option<Sighting> {
        let (address, is_address) =
            match (witness.data_address.filter(|_| self.is_sampled_access), self.locator) {
                (Some(address), _) => (address, true),
                (_, Some(Locator::Address(operand))) => {
                    (witness.sampling.untagged(self.evaluate(operand, witness)?), true)
                }
                (_, Some(Locator::Offset(operand))) => (self.evaluate(operand, witness)?, false),
                // A null pointer says nothing of where it was read.
                (_, Some(Locator::Content(register))) => {
                    (witness.register(register).filter(|&pointer| pointer >= 1 << 16)?, false)
                }
                (_, None) => return None,
            };
        let offset = line.offset_of(address) as i64;
        // Without the address, only an access to the very same bytes is known to share the line.
        let shares_line = |other: &&Neighbour| match (is_address, i64::from(other.distance)) {
            (true, distance) => {
                offset + distance + i64::from(other.width) > 0 && offset + distance < line.bytes() as i64
            }
            (false, distance) => distance.unsigned_abs() < line.bytes() / 4,
        };
        let near = || self.neighbours.iter().filter(shares_line);
        // A load that follows a store to its line still has to wait for that line.
        let is_warm = near().any(|other| other.is_earlier && (self.is_store || !other.is_store));
        let mut bytes: Vec<_> = near().map(|it| (i64::from(it.distance), i64::from(it.width))).collect();
        bytes.push((0, self.width.into()));
        bytes.sort_unstable();
        let (used, _) = bytes.into_iter().fold((0, i64::MIN), |(used, end), (start, width)| {
            (used + (start + width - start.max(end)).max(0), end.max(start + width))
        });
        let link_address = is_address.then(|| address.wrapping_sub(witness.ip.wrapping_sub(self.sampled)));
        let own_address = address;
        let (space, address) = if is_address { space_of(address) } else { (!witness.space, address) };
        Some(Sighting {
            space,
            address,
            own_address,
            is_address,
            is_content: !is_address && matches!(self.locator, Some(Locator::Content(_))),
            link_address,
            thread: witness.tid,
            cpu: witness.cpu,
            time: witness.time,
            is_warm,
            is_written: self.is_store || near().any(|other| other.is_store),
            reach: self.reach(witness),
            used: used.min(line.bytes() as i64) as u16,
        })
    }

    fn reach(&self, witness: &Witness) -> Option<u64> {
        let Some(Locator::Address(operand)) = self.locator else { return None };
        let base = witness.register(operand.base.filter(|_| operand.index.is_some())?)?;
        let index = operand.scaled_index(|it| witness.register(it))?;
        // Either register may be the index.
        (index != base).then_some(index.min(base))
    }

    fn evaluate(&self, operand: Operand, witness: &Witness) -> Option<u64> {
        (!witness.registers.is_empty()).then_some(())?;
        operand.evaluate(witness.ip.wrapping_sub(self.sampled), |it| witness.register(it))
    }
}
