//! Branches, exceptions and system instructions.

use super::abi::LINK;
use super::lower::Lowering;
use crate::effect::{Control, Destination, Effect, MemoryOperand, Origin, Sum};

const NOP: u32 = 0xd503_201f;
/// Bytes that `dc zva` clears on nearly every core.
const ZEROED_BLOCK: u32 = 64;

impl Lowering<'_> {
    pub fn branch_or_system(&mut self) -> Option<()> {
        let (word, address) = (self.word, self.operation.address);
        let to = |high, low| address.wrapping_add_signed(word.signed(high, low) * 4);
        self.operation.control = match word.bits(31, 24) {
            0x14..=0x17 => Control::Jump(Destination::Direct(to(25, 0))),
            0x94..=0x97 => {
                self.call(Destination::Direct(to(25, 0)));
                return Some(());
            }
            0x34..=0x37 | 0xb4..=0xb7 => {
                self.source(word.d());
                Control::Branch(if word.bit(25) { to(18, 5) } else { to(23, 5) })
            }
            0x54 => {
                self.operation.traits.reads_flags = true;
                Control::Branch(to(23, 5))
            }
            // A return that checks a signature against the address of its signing.
            0x55 => Control::Return,
            // A comparison and a branch in one.
            0x74 | 0x75 | 0xf4 | 0xf5 => {
                self.source(word.d());
                (!word.bit(24)).then(|| self.source(word.m()));
                Control::Branch(to(13, 5))
            }
            0xd4 => return self.exception(),
            0xd5 => return self.system(),
            0xd6 | 0xd7 => match word.bits(23, 21) {
                0 => Control::Jump(Destination::Indirect(self.held(word.n()))),
                1 => {
                    let target = self.held(word.n());
                    self.call(Destination::Indirect(target));
                    return Some(());
                }
                2 | 4 | 5 => Control::Return,
                _ => return None,
            },
            _ => return None,
        };
        Some(())
    }

    fn exception(&mut self) -> Option<()> {
        match (self.word.bits(23, 21), self.word.bits(4, 0)) {
            (0, 1) => self.unknown(0),
            // Calls to the hypervisor and the firmware.
            (0, 2 | 3) => (0..18).for_each(|register| self.unknown(register)),
            (1 | 2, 0) => self.operation.control = Control::Trap,
            (3 | 5, _) => {}
            _ => return None,
        }
        Some(())
    }

    fn system(&mut self) -> Option<()> {
        let word = self.word;
        let origin = match word.0 & !31 {
            0xd53b_d040 => Some(Origin::Thread),
            // Boot patches the first into the second where the kernel runs as a hypervisor.
            0xd538_d080 | 0xd53c_d040 => Some(Origin::Cpu),
            0xd538_4100 => Some(Origin::Task),
            _ => None,
        };
        if let Some(origin) = origin {
            let to = self.target(word.d());
            self.push(Effect::Set(to, Sum { origin, ..Sum::default() }));
        } else if word.bit(21) {
            self.unknown(word.d());
            (word.bit(22) && word.d() < LINK).then(|| self.unknown(word.d() + 1));
        } else if word.is(0xffff_f000, 0xd50b_7000) && matches!(word.bits(11, 8), 4 | 10..=14) {
            let zeroes = word.bits(11, 8) == 4 && word.bits(7, 5) != 3;
            let address = self.value(word.d());
            let width = if zeroes { ZEROED_BLOCK } else { 0 };
            self.operation.memory = Some(MemoryOperand::new(address, width, zeroes));
        } else {
            // Signing a pointer, or checking it, leaves it pointing where it did.
            self.source(word.d());
            self.operation.traits.is_padding = word.0 == NOP;
        }
        Some(())
    }
}
