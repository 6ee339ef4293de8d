//! Decompression within a limit. Memory grows with what is decoded, never with what is claimed.

use std::io::{self, Read};

/// Any input may expand to this much.
const ALWAYS_ALLOWED: u64 = 64 << 20;
/// Beyond that, the expansion allowed. Real debug info expands 3 to 20 times.
const LARGEST_RATIO: u64 = 200;
/// Nothing may expand to more.
const LARGEST_OUTPUT: u64 = 8 << 30;

/// xz allocates the window that the stream claims. Its strongest preset uses 64 MiB.
const LARGEST_XZ_WINDOW_KIB: u32 = 160 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Codec {
    Zlib,
    Gzip,
    Zstd,
    Xz,
}

impl Codec {
    /// The codec of a compressed file, by its first bytes.
    pub fn of_file(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ => None,
        }
    }

    /// Expands `input`, which must come to exactly the `claimed` size if there is one.
    pub fn expand(self, input: &[u8], claimed: Option<u64>) -> io::Result<Vec<u8>> {
        let limit = (input.len() as u64).saturating_mul(LARGEST_RATIO).clamp(ALWAYS_ALLOWED, LARGEST_OUTPUT);
        let too_large = || {
            io::Error::other(format!("{} compressed bytes expand beyond the limit of {limit}", input.len()))
        };
        if claimed.is_some_and(|size| size > limit) {
            return Err(too_large());
        }
        let decoder: Box<dyn Read + '_> = match self {
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(input)),
            Self::Gzip => Box::new(flate2::bufread::GzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(input, false, LARGEST_XZ_WINDOW_KIB)),
        };
        let mut output = Vec::new();
        let size = decoder.take(claimed.unwrap_or(limit) + 1).read_to_end(&mut output)? as u64;
        match claimed {
            Some(claimed) if claimed != size => {
                Err(io::Error::other(format!("it does not expand to the {claimed} bytes that it claims")))
            }
            _ if size > limit => Err(too_large()),
            _ => {
                output.shrink_to_fit();
                Ok(output)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn zeros(count: u64) -> Vec<u8> {
        zstd::encode_all(io::repeat(0).take(count), 1).unwrap()
    }

    #[test]
    fn the_claimed_size_must_be_the_true_one() {
        let input = zeros(100);
        assert_eq!(Codec::Zstd.expand(&input, Some(100)).unwrap(), [0; 100]);
        for claimed in [99, 101, 1 << 60, u64::MAX] {
            assert!(Codec::Zstd.expand(&input, Some(claimed)).is_err(), "{claimed}");
        }
    }

    #[test]
    fn a_bomb_stops_at_the_limit() {
        let bomb = zeros(1 << 20).repeat(4096);
        let error = Codec::Zstd.expand(&bomb, None).unwrap_err();
        assert!(error.to_string().contains("beyond the limit"), "{error}");
    }
}
