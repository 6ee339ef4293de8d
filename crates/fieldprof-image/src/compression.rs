//! Decompression within a limit. Memory grows with what is decoded, never with what is claimed.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Any file may expand to this much.
const ALWAYS_ALLOWED: u64 = 64 << 20;
/// Beyond that, the expansion allowed. Real debug info expands 3 to 20 times.
const LARGEST_RATIO: u64 = 200;
/// Nothing may expand to more.
const LARGEST_OUTPUT: u64 = 8 << 30;

/// xz allocates the window that the stream claims. Its strongest preset uses 64 MiB.
const LARGEST_XZ_WINDOW_KIB: u32 = 160 << 10;

/// What one file may still expand to, as a whole and in all its sections together.
pub(crate) struct Budget {
    limit: u64,
    left: AtomicU64,
}

impl Budget {
    pub fn for_file(size: usize) -> Self {
        let limit = (size as u64).saturating_mul(LARGEST_RATIO).clamp(ALWAYS_ALLOWED, LARGEST_OUTPUT);
        Self { limit, left: limit.into() }
    }

    fn spend(&self, size: u64) -> io::Result<()> {
        let spent = self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(size));
        let limit = self.limit;
        spent
            .map(drop)
            .map_err(|_| io::Error::other(format!("the file expands beyond the limit of {limit} bytes")))
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Codec {
    Zlib,
    Gzip,
    Zstd,
    Xz,
}

impl Codec {
    pub fn of_file(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ => None,
        }
    }

    /// Expands `input`, which must come to exactly the `claimed` size if there is one.
    pub fn expand(self, input: &[u8], claimed: Option<u64>, budget: &Budget) -> io::Result<Vec<u8>> {
        let limit = match claimed {
            // Spent first, since threads expand sections side by side.
            Some(size) => budget.spend(size).map(|()| size)?,
            None => budget.left.load(Relaxed),
        };
        let decoder: Box<dyn Read + '_> = match self {
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(input)),
            Self::Gzip => Box::new(flate2::bufread::GzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(input, false, LARGEST_XZ_WINDOW_KIB)),
        };
        let mut output = Vec::new();
        let size = decoder.take(limit + 1).read_to_end(&mut output)? as u64;
        if claimed.is_none() {
            budget.spend(size)?;
        } else if size != limit {
            return Err(io::Error::other(format!("it does not expand to the {limit} bytes that it claims")));
        }
        output.shrink_to_fit();
        Ok(output)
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
        let (input, budget) = (zeros(100), Budget::for_file(0));
        assert_eq!(Codec::Zstd.expand(&input, Some(100), &budget).unwrap(), [0; 100]);
        for claimed in [99, 101, 1 << 60, u64::MAX] {
            assert!(Codec::Zstd.expand(&input, Some(claimed), &budget).is_err(), "{claimed}");
        }
    }

    #[test]
    fn a_bomb_stops_at_the_limit() {
        let bomb = zeros(1 << 20).repeat(4096);
        let error = Codec::Zstd.expand(&bomb, None, &Budget::for_file(bomb.len())).unwrap_err();
        assert!(error.to_string().contains("beyond the limit"), "{error}");
    }
}
