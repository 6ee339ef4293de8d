//! The typedefs by which a type also goes.

use crate::{DebugInfo, Kind, TypeGraph};

/// Nearly all typedefs of one name are copies from one header.
const MOST_OF_A_NAME: usize = 4;

impl DebugInfo {
    /// The typedefs of the aggregates whose names are wanted, each with its aggregate's identity.
    pub fn aliases(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<(&str, u64)> {
        let names = self.source().named_types().chunk_by(|a, b| a.name == b.name);
        let typedefs =
            names.flat_map(|same| same.iter().filter(|named| named.keyword.is_none()).take(MOST_OF_A_NAME));
        let mut aliases: Vec<_> = typedefs
            .map(|named| (&*named.name, self.resolve(named.id)))
            .filter(|&(_, id)| {
                matches!(self.described(id).kind, Kind::Aggregate(_)) && is_wanted(&self.name(id))
            })
            .map(|(name, id)| (name, self.identity(id)))
            .collect();
        aliases.dedup();
        aliases
    }
}
