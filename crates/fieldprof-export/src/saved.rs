//! The saved profile: gzipped JSON whose first key gives the version of the format.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use fieldprof_image::open_regular;
use fieldprof_profile::{Origin, Profile};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

/// Rises only with a change that older releases would misread. New keys need none.
const VERSION: u32 = 1;
const FIRST_KEY: &str = "\"fieldprof_profile\"";
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// A file may unpack into this much memory, and [`GROWTH`] times its own size more.
const ALLOWANCE: u64 = 64 << 20;
const GROWTH: u64 = 500;

#[derive(Serialize, Deserialize)]
struct Document<P> {
    fieldprof_profile: u32,
    profile: P,
}

/// Why a saved profile cannot be read. The messages leave the file's name to the caller.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be read at all.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is something else.
    #[error("it is not a saved profile; `fieldprof export` writes one")]
    NotAProfile,
    /// A later release wrote it, in the given version of the format.
    #[error("it is a profile of version {0}, and this fieldprof reads version {VERSION}; upgrade fieldprof")]
    Version(u64),
    /// It is cut short or altered.
    #[error("the profile is damaged ({0}); copy or export it again")]
    Damaged(String),
    /// It would take far more memory than any profile of its size.
    #[error("it unpacks to over {GROWTH} times its size, which no exported profile does; export it again")]
    TooLarge,
}

/// Writes a profile that this and every later release reads.
pub fn write(profile: &Profile, mut out: impl Write) -> io::Result<()> {
    let (mut packed, cost) = pack(profile, Compression::default())?;
    if cost > budget(&packed) {
        // What packs too well would be refused as a bomb.
        (packed, _) = pack(profile, Compression::none())?;
    }
    out.write_all(&packed)
}

fn pack(profile: &Profile, level: Compression) -> io::Result<(Vec<u8>, u64)> {
    let mut meter = Meter { inner: GzEncoder::new(Vec::new(), level), cost: 0, limit: u64::MAX };
    let mut buffer = BufWriter::with_capacity(1 << 16, &mut meter);
    serde_json::to_writer(&mut buffer, &Document { fieldprof_profile: VERSION, profile })?;
    buffer.write_all(b"\n")?;
    buffer.into_inner().map_err(io::IntoInnerError::into_error)?;
    Ok((meter.inner.finish()?, meter.cost))
}

/// Whether a path names a regular file that starts as a saved profile does, of any version.
pub fn is_profile(path: &Path) -> bool {
    let mut start = Vec::new();
    open_regular(path).is_ok_and(|file| file.take(4096).read_to_end(&mut start).is_ok())
        && version(&start).is_some()
}

/// Reads a saved profile from a regular file.
pub fn read(path: &Path) -> Result<Profile, Error> {
    let mut bytes = Vec::new();
    open_regular(path)?.read_to_end(&mut bytes)?;
    from_bytes(&bytes)
}

/// Reads a saved profile, gzipped or not. The result [is consistent](Profile::is_consistent).
pub fn from_bytes(bytes: &[u8]) -> Result<Profile, Error> {
    match version(bytes).ok_or(Error::NotAProfile)? {
        0 => return Err(Error::Damaged("there is no version 0".to_owned())),
        newer if newer > VERSION.into() => return Err(Error::Version(newer)),
        _ => {}
    }
    // A first pass allocates nothing, so a bomb is refused before it costs memory.
    let mut meter = Meter { inner: io::sink(), cost: 0, limit: budget(bytes) };
    match io::copy(&mut unpacked(bytes), &mut meter) {
        Err(_) if meter.cost > meter.limit => return Err(Error::TooLarge),
        Err(error) => return Err(Error::Damaged(error.to_string())),
        Ok(_) => {}
    }
    let text = BufReader::with_capacity(1 << 16, unpacked(bytes));
    let Document::<Profile> { mut profile, .. } =
        serde_json::from_reader(text).map_err(|error| Error::Damaged(error.to_string()))?;
    if !profile.is_consistent() {
        return Err(Error::Damaged("its parts contradict each other".to_owned()));
    }
    profile.recount();
    if profile.origins.is_empty() {
        // It can then at least be told from a copy of itself.
        profile.origins.push(Origin::whole(twox_hash::XxHash3_64::oneshot(bytes)));
    }
    Ok(profile)
}

fn unpacked(bytes: &[u8]) -> Box<dyn Read + '_> {
    if bytes.starts_with(&GZIP_MAGIC) { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) }
}

fn version(bytes: &[u8]) -> Option<u64> {
    let mut start = Vec::new();
    // A damaged file still says what it is.
    let _ = unpacked(bytes).take(64).read_to_end(&mut start);
    let start = String::from_utf8_lossy(&start);
    let rest = ["{", FIRST_KEY, ":"]
        .iter()
        .try_fold(&*start, |rest, token| rest.trim_start().strip_prefix(token))?;
    rest.trim_start().split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

fn budget(file: &[u8]) -> u64 {
    GROWTH.saturating_mul(file.len() as u64).saturating_add(ALLOWANCE)
}

/// Estimates the memory that JSON text takes once parsed: `{}` may be a whole row.
struct Meter<W> {
    inner: W,
    cost: u64,
    limit: u64,
}

impl<W: Write> Write for Meter<W> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let count = |wanted: u8| text.iter().filter(|&&byte| byte == wanted).count() as u64;
        self.cost += text.len() as u64 + 200 * (count(b'{') + count(b'[')) + 16 * count(b',');
        if self.cost > self.limit {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.inner.write_all(text).map(|()| text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
