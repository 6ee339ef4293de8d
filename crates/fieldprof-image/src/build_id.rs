//! The identity of one build of a binary.

use std::fmt;
use std::path::PathBuf;

use object::NativeEndian;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;

use crate::elf::build_id_in;

/// The longest id that a recording can hold; it pads shorter ones with zeros.
const RECORDED_LENGTH: usize = 20;

/// The contents of a binary's GNU build-id note. It prints as hexadecimal.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BuildId(Box<[u8]>);

impl BuildId {
    /// Returns `None` for bytes that identify nothing: all zero, or of an absurd length.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let plausible = (2..=64).contains(&bytes.len()) && bytes.iter().any(|&byte| byte != 0);
        plausible.then(|| Self(bytes.into()))
    }

    /// The id among ELF notes in this machine's byte order, as sysfs shows the kernel's and each module's.
    pub fn from_notes(notes: &[u8]) -> Option<Self> {
        let notes = NoteIterator::<FileHeader64<NativeEndian>>::new(NativeEndian, 4, notes).ok()?;
        build_id_in(notes, NativeEndian)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Whether this id, from a file, is the `recorded` one, which may be padded or cut short.
    pub fn matches(&self, recorded: &BuildId) -> bool {
        match recorded.0.strip_prefix(&*self.0) {
            Some(padding) => padding.iter().all(|&byte| byte == 0),
            None => recorded.0.len() == RECORDED_LENGTH && self.0.starts_with(&recorded.0),
        }
    }

    /// This id, and the shorter ids that a recording may have padded to it.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = BuildId> {
        let unpadded = [16, 8].into_iter().filter_map(|length| BuildId::new(self.0.get(..length)?));
        std::iter::once(self.clone()).chain(unpadded.filter(move |id| id != self && id.matches(self)))
    }

    /// `.build-id/ab/cdef…` and a suffix: the place of this build under a debug directory.
    pub(crate) fn link(&self, suffix: &str) -> PathBuf {
        let hex = self.to_string();
        format!(".build-id/{}/{}{suffix}", &hex[..2], &hex[2..]).into()
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(bytes: &[u8]) -> BuildId {
        BuildId::new(bytes).unwrap()
    }

    #[test]
    fn a_recording_may_pad_or_cut_an_id() {
        let padded = id(&[&[7; 8][..], &[0; 12]].concat());
        assert!(id(&[7; 8]).matches(&padded));
        assert!(padded.spellings().any(|spelling| spelling == id(&[7; 8])));
        assert!(id(&[7; 32]).matches(&id(&[7; 20])));
    }

    #[test]
    fn a_mere_prefix_is_another_build() {
        assert!(!id(&[7; 8]).matches(&id(&[7; 20])));
        assert!(!id(&[7; 20]).matches(&id(&[7; 8])));
    }

    #[test]
    fn other_notes_are_passed_over() {
        let note = |name: &[u8], value: &[u8], sizes: [u32; 3]| {
            [sizes.map(u32::to_ne_bytes).as_flattened(), name, value].concat()
        };
        let notes =
            [note(b"Xen\0", b"abcde\0\0\0", [4, 5, 3]), note(b"GNU\0", &[7; 20], [4, 20, 3])].concat();
        assert_eq!(BuildId::from_notes(&notes), Some(id(&[7; 20])));
        assert_eq!(BuildId::from_notes(&notes[..40]), None);
    }

    #[test]
    fn zeros_identify_nothing() {
        assert_eq!(BuildId::new(&[0; 20]), None);
        assert_eq!(BuildId::new(&[]), None);
    }
}
