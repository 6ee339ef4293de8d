//! Ranks the claims on an address by how well each explains an access. It knows nothing of how they were found.

mod choose;
mod cost;
mod fit;
mod surroundings;

pub(crate) use choose::choose;
pub(crate) use fit::{Fit, Fitter, Probe};
