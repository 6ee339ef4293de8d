//! Source and disassembly, each access with its member.

mod listing;
mod render;

use fieldprof_profile::Profile;

use crate::output::{self, Format};
use crate::report::header;
pub use listing::{Line, Listing};
pub use render::Options;

pub fn print(
    listings: &[Listing],
    profile: Option<&Profile>,
    options: Options,
    format: Format,
) -> anyhow::Result<()> {
    let events = profile.map_or(&[][..], |profile| &profile.events);
    match format {
        Format::Text => {
            let functions = listings.iter().map(|listing| render::text(listing, events, options));
            output::page(
                &profile.map(header::render).into_iter().chain(functions).collect::<Vec<_>>().join("\n"),
            )
        }
        Format::Json => render::print_json(listings, events),
        Format::Csv => render::print_csv(listings, events),
    }
}
