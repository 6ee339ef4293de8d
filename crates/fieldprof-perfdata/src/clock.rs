//! How the ticks of a processor's counter, which traces hold, become the nanoseconds of the records.

use crate::bytes::{Input, Output};

/// The kernel publishes these in each ring buffer's control page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub shift: u16,
    pub multiplier: u32,
    pub zero: u64,
    /// For a counter of fewer than 64 bits: a recent count, and the mask of those bits.
    pub wraps: Option<(u64, u64)>,
}

impl Clock {
    pub fn nanoseconds(self, ticks: u64) -> u64 {
        let ticks =
            self.wraps.map_or(ticks, |(recent, mask)| recent.wrapping_add(ticks.wrapping_sub(recent) & mask));
        let scaled = (u128::from(ticks) * u128::from(self.multiplier)).unbounded_shr(self.shift.into());
        self.zero.wrapping_add(scaled as u64)
    }

    pub(crate) fn parse(mut input: Input) -> Option<Self> {
        let (shift, multiplier, zero) = (input.u64()? as u16, input.u64()? as u32, input.u64()?);
        let wraps = input.u64().zip(input.u64()).filter(|_| input.rest.get(1) == Some(&1));
        (multiplier != 0).then_some(Self { shift, multiplier, zero, wraps })
    }

    pub(crate) fn encode(self, out: &mut Output) {
        let (recent, mask) = self.wraps.unwrap_or_default();
        out.words(&[self.shift.into(), self.multiplier.into(), self.zero, recent, mask]);
        out.raw(&[1, self.wraps.is_some().into()]).zeros(6);
    }
}
