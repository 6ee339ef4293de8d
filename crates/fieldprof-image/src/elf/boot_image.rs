//! The stripped vmlinux inside an x86 boot image (`vmlinuz`), as the boot protocol places it.

const SECTOR: usize = 512;
const SETUP_SECTORS: usize = 0x1f1;
const MAGIC: usize = 0x202;
const PAYLOAD_OFFSET: usize = 0x248;
const PAYLOAD_LENGTH: usize = 0x24c;

/// The compressed ELF file, if `bytes` are a boot image.
pub(super) fn payload(bytes: &[u8]) -> Option<&[u8]> {
    if bytes.starts_with(b"\x7fELF") || !bytes.get(MAGIC..)?.starts_with(b"HdrS") {
        return None;
    }
    let word = |offset| Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize);
    let start = (usize::from(bytes[SETUP_SECTORS]) + 1) * SECTOR + word(PAYLOAD_OFFSET)?;
    let payload = bytes.get(start..)?.get(..word(PAYLOAD_LENGTH)?)?;
    // The last word is the uncompressed size, which only gzip counts as part of its stream.
    if payload.starts_with(&[0x1f, 0x8b]) {
        Some(payload)
    } else {
        payload.get(..payload.len().checked_sub(4)?)
    }
}
