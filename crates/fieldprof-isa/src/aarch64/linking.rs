//! The relocations of the ELF ABI for AArch64.

use object::elf;

use crate::linking::RelocationKind::{self, *};
use crate::linking::{Field, Measure, Subject};

const fn field(subject: Subject, measure: Measure, pieces: &'static [(u8, u8, u8)]) -> Field {
    Field { subject, measure, pieces }
}

const PAGE: &[(u8, u8, u8)] = &[(12, 2, 29), (14, 19, 5)];
const LOW_WORDS: &[(u8, u8, u8)] = &[(3, 9, 10)];

pub fn relocation_kind(number: elf::RelocationType) -> Option<RelocationKind> {
    use Measure::{FromPage, FromPlace, Whole};
    use Subject::{Slot, Target, ThreadOffset as Thread};
    macro_rules! within {
        ($subject:expr, $measure:expr, $pieces:expr) => {
            InInstruction(&const { field($subject, $measure, $pieces) })
        };
    }
    Some(match number {
        elf::R_AARCH64_ABS64
        | elf::R_AARCH64_GLOB_DAT
        | elf::R_AARCH64_JUMP_SLOT
        | elf::R_AARCH64_TLS_DTPREL => Absolute(8),
        elf::R_AARCH64_ABS32 => Absolute(4),
        elf::R_AARCH64_PREL32 => Relative(4),
        elf::R_AARCH64_PREL64 => Relative(8),
        elf::R_AARCH64_RELATIVE => Rebased,
        elf::R_AARCH64_IRELATIVE => Resolved,
        elf::R_AARCH64_TLS_TPREL => ThreadOffset(8),
        elf::R_AARCH64_TLS_DTPMOD => TlsModule,
        elf::R_AARCH64_TLSDESC => TlsDescriptor,
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => within!(Target, FromPlace, &[(2, 26, 0)]),
        elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_LD_PREL_LO19 => within!(Target, FromPlace, &[(2, 19, 5)]),
        elf::R_AARCH64_TSTBR14 => within!(Target, FromPlace, &[(2, 14, 5)]),
        elf::R_AARCH64_ADR_PREL_LO21 => within!(Target, FromPlace, &[(0, 2, 29), (2, 19, 5)]),
        elf::R_AARCH64_ADR_PREL_PG_HI21 | elf::R_AARCH64_ADR_PREL_PG_HI21_NC => {
            within!(Target, FromPage, PAGE)
        }
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => {
            within!(Target, Whole, &[(0, 12, 10)])
        }
        elf::R_AARCH64_LDST16_ABS_LO12_NC => within!(Target, Whole, &[(1, 11, 10)]),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => within!(Target, Whole, &[(2, 10, 10)]),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => within!(Target, Whole, LOW_WORDS),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => within!(Target, Whole, &[(4, 8, 10)]),
        elf::R_AARCH64_ADR_GOT_PAGE | elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => {
            within!(Slot, FromPage, PAGE)
        }
        elf::R_AARCH64_LD64_GOT_LO12_NC | elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => {
            within!(Slot, Whole, LOW_WORDS)
        }
        elf::R_AARCH64_TLSLE_ADD_TPREL_HI12 => within!(Thread, Whole, &[(12, 12, 10)]),
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12 | elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC => {
            within!(Thread, Whole, &[(0, 12, 10)])
        }
        _ => return None,
    })
}
