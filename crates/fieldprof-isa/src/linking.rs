//! What relocations store, whatever an architecture calls them.

/// The target is the symbol's value plus the addend. Widths are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    Absolute(usize),
    /// The target, from the place that is relocated.
    Relative(usize),
    /// The symbol's slot in the GOT, from the place that is relocated, in 4 bytes.
    SlotRelative,
    /// The addend, moved with the image.
    Rebased,
    /// The function that the resolver at the target chooses.
    Resolved,
    /// The target's distance from the thread pointer.
    ThreadOffset(usize),
    /// The first half of the argument of `__tls_get_addr`.
    TlsModule,
    TlsDescriptor,
    InInstruction(&'static Field),
}

/// Some bits of an instruction of 32 bits, which hold some bits of an address or a distance.
#[derive(Debug, PartialEq, Eq)]
pub struct Field {
    pub subject: Subject,
    pub(crate) measure: Measure,
    /// For each run of bits: where it starts in the value, its length, and where it starts in the instruction.
    pub(crate) pieces: &'static [(u8, u8, u8)],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Target,
    /// The symbol's slot in the GOT.
    Slot,
    /// The target's distance from the thread pointer.
    ThreadOffset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Whole,
    FromPlace,
    /// From the place's page of 4 KiB to the subject's.
    FromPage,
}

impl Field {
    /// The instruction at `place`, with the field filled in.
    pub fn fill(&self, instruction: u32, subject: u64, place: u64) -> u32 {
        let value = match self.measure {
            Measure::Whole => subject,
            Measure::FromPlace => subject.wrapping_sub(place),
            Measure::FromPage => (subject & !0xfff).wrapping_sub(place & !0xfff),
        };
        self.pieces.iter().fold(instruction, |instruction, &(from, length, to)| {
            let mask = (1 << length) - 1;
            instruction & !(mask << to) | ((value >> from) as u32 & mask) << to
        })
    }
}
