//! Profiles as files: fieldprof's own saved format, and the formats of other tools.
//!
//! A saved profile holds its types' layouts, so it can be read and [merged](merge()) where the
//! binaries are not at hand. The other formats are only written.
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut file = Vec::new();
//! fieldprof_export::write(&fieldprof_profile::Profile::default(), &mut file)?;
//! let profile = fieldprof_export::from_bytes(&file)?;
//! assert_eq!(fieldprof_export::merge(vec![profile.clone(), profile]).samples(), 0);
//! # Ok(()) }
//! ```
//!
//! Only the names that this page and the examples show are stable. The rest is internal.

mod folded;
mod frames;
#[cfg(feature = "parquet")]
mod parquet;
mod pprof;
mod recognise;
mod saved;
pub mod text;
mod width;

#[cfg(feature = "parquet")]
pub use self::parquet::write_parquet;
pub use fieldprof_profile::merge;
pub use folded::{Weight, write_folded};
pub use frames::StackPart;
pub use pprof::write_pprof;
pub use recognise::{is_folded, is_parquet, is_pprof};
pub use saved::{Error, from_bytes, is_profile, read, write};

/// The user's own tags for a profile, such as its host and service.
pub type Labels = std::collections::BTreeMap<String, String>;

/// Other tools' formats have signed numbers only.
fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}
