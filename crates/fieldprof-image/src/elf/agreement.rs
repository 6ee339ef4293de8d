//! What two files with one build id must also agree on, to be of one build.

use super::{ElfFile, Section};

/// BOLT writes its command line here, and gives all its outputs from one input the same build id.
const REWRITER_NOTE: &str = ".note.bolt_info";

impl ElfFile {
    /// Whether the debug info in `self` can be that of the code in `binary`.
    ///
    /// A file of debug info alone keeps the headers of the code's sections, and its notes.
    pub fn can_describe(&self, binary: &ElfFile) -> bool {
        let has_same_contents = |own: &Section, other: &Section| {
            !(own.has_contents() && other.has_contents())
                || self.bytes.slice(own.offset, own.size).as_deref()
                    == binary.bytes.slice(other.offset, other.size).as_deref()
        };
        let has_code = |code: &Section| {
            self.section_at(code.address)
                .is_some_and(|own| own.range() == code.range() && has_same_contents(own, code))
        };
        let notes = self.section(REWRITER_NOTE).zip(binary.section(REWRITER_NOTE));
        // A section without a name stands for a whole segment.
        let mut code =
            binary.loaded_sections().filter(|section| section.is_code() && !section.name.is_empty());
        code.all(has_code) && notes.is_none_or(|(own, other)| has_same_contents(own, other))
    }

    pub fn has_compressed_dwarf(&self) -> bool {
        self.section(".debug_info")
            .is_some_and(|info| info.has(object::elf::SHF_COMPRESSED) || info.name.starts_with(".zdebug"))
    }
}
