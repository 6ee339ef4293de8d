//! The relocations of the x86-64 psABI.

use object::elf;

use crate::linking::RelocationKind::{self, *};

pub fn relocation_kind(number: elf::RelocationType) -> Option<RelocationKind> {
    Some(match number {
        elf::R_X86_64_64 | elf::R_X86_64_DTPOFF64 | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT => {
            Absolute(8)
        }
        elf::R_X86_64_32 | elf::R_X86_64_32S | elf::R_X86_64_DTPOFF32 => Absolute(4),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => Relative(4),
        elf::R_X86_64_PC64 => Relative(8),
        elf::R_X86_64_GOTPCREL
        | elf::R_X86_64_GOTPCRELX
        | elf::R_X86_64_REX_GOTPCRELX
        | elf::R_X86_64_GOTTPOFF => SlotRelative,
        elf::R_X86_64_RELATIVE => Rebased,
        elf::R_X86_64_IRELATIVE => Resolved,
        elf::R_X86_64_TPOFF32 => ThreadOffset(4),
        elf::R_X86_64_TPOFF64 => ThreadOffset(8),
        elf::R_X86_64_DTPMOD64 => TlsModule,
        elf::R_X86_64_TLSDESC => TlsDescriptor,
        _ => return None,
    })
}
