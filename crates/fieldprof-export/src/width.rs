//! The limit on formats in which every row has a place for every figure.

use std::io;

use fieldprof_profile::Profile;

const MOST_EVENTS_AND_COUNTERS: usize = 256;

/// Refuses a profile whose output would grow with the square of its size.
pub fn check(profile: &Profile) -> io::Result<()> {
    let width: usize = profile.events.iter().map(|event| 1 + event.counters.len()).sum();
    if width <= MOST_EVENTS_AND_COUNTERS {
        return Ok(());
    }
    let message = format!(
        "the profile has {width} events and counters, and this format takes {MOST_EVENTS_AND_COUNTERS}; \
         export a saved profile or folded stacks"
    );
    Err(io::Error::new(io::ErrorKind::InvalidInput, message))
}
