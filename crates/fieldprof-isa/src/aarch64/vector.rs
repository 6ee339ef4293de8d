//! Floating-point and SIMD instructions, through whose two 64-bit lanes pointers may travel.

use super::abi::{SCRATCH, low_lane};
use super::lower::Lowering;
use crate::effect::{Effect, Sum};
use crate::registers::Register;

impl Lowering<'_> {
    pub fn vector(&mut self) -> Option<()> {
        let word = self.word;
        let [to, first, second] = [word.d(), word.n(), word.m()].map(low_lane);
        // In the instructions that copy an element, which of two 64-bit ones is meant.
        let half = u8::from(word.bit(20));
        match () {
            () if word.is(0x5f20_fc00, 0x1e20_0000) || word.is(0x5f20_0000, 0x1e00_0000) => self.convert(),
            // Comparisons.
            () if word.is(0x5f20_3c00, 0x1e20_2000) || word.is(0x5f20_0c00, 0x1e20_0400) => {
                (self.operation.traits.sets_flags, self.operation.traits.compares) = (true, true);
            }
            () if word.is(0xbfe0_8400, 0x0e00_0400) => self.copy_element(half),
            // ins, from a lane
            () if word.is(0xffef_8400, 0x6e08_0400) => self.copy(to + half, first + u8::from(word.bit(14))),
            // The scalar dup, and fmov.
            () if word.is(0xffef_fc00, 0x5e08_0400) => self.set_lanes(to, first + half, None),
            () if word.is(0xffff_fc00, 0x1e60_4000) => self.set_lanes(to, first, None),
            // mov
            () if word.is(0xbfe0_fc00, 0x0ea0_1c00) && first == second => {
                self.set_lanes(to, first, word.bit(30).then_some(first + 1))
            }
            // ext by 8 bytes
            () if word.is(0xffe0_fc00, 0x6e00_4000) => self.set_lanes(to, first + 1, Some(second)),
            // zip, uzp and trn, which are alike for two lanes
            () if word.is(0xffe0_8c00, 0x4ec0_0800) => {
                let half = u8::from(word.bit(14));
                self.set_lanes(to, first + half, Some(second + half));
            }
            () => self.discard(word.d()),
        }
        Some(())
    }

    fn set_lanes(&mut self, to: Register, low: Register, high: Option<Register>) {
        self.copy(SCRATCH, low);
        self.push(high.map_or(Effect::Discard(to + 1), |high| Effect::Set(to + 1, Sum::register(high))));
        self.copy(to, SCRATCH);
    }

    /// Conversions and moves between a general register and a vector one.
    fn convert(&mut self) {
        let word = self.word;
        match word.0 & !0x3ff {
            0x9e66_0000 | 0x9eae_0000 => {
                let to = self.target(word.d());
                self.copy(to, low_lane(word.n()) + u8::from(word.bit(19)));
            }
            0x9e67_0000 | 0x9eaf_0000 => {
                let from = self.held(word.n());
                self.copy(low_lane(word.d()) + u8::from(word.bit(19)), from);
                (!word.bit(19)).then(|| self.push(Effect::Discard(low_lane(word.d()) + 1)));
            }
            _ if matches!(word.bits(18, 16), 2 | 3 | 7) => {
                self.source(word.n());
                self.discard(word.d());
            }
            _ => self.integer(word.d()),
        }
    }

    /// dup, ins, smov and umov.
    fn copy_element(&mut self, half: u8) {
        let (word, is_lane) = (self.word, self.word.bits(19, 16) == 8);
        let (to, from) = (low_lane(word.d()), low_lane(word.n()) + half);
        match (word.bits(14, 11), is_lane) {
            (0, true) => self.set_lanes(to, from, Some(from)),
            (1, true) => {
                let from = self.held(word.n());
                self.set_lanes(to, from, Some(from));
            }
            (3, true) => {
                let from = self.held(word.n());
                self.copy(to + half, from);
            }
            (7, true) => {
                let to = self.target(word.d());
                self.copy(to, from);
            }
            (5 | 7, _) => self.integer(word.d()),
            (kind, _) => {
                (kind != 0).then(|| self.source(word.n()));
                self.discard(word.d());
            }
        }
    }
}
