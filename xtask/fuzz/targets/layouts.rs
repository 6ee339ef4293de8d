//! What `layout` asks of debug info, for the targets that read types.

use std::hint::black_box;

use fieldprof_types::{DebugInfo, shorten};

/// More types would only slow each run down.
const MOST_TYPES: usize = 16;

pub fn visit(debug: &DebugInfo) {
    black_box((debug.types_named("struct conn"), debug.suggestions("con")));
    for id in debug.all_aggregates().into_iter().take(MOST_TYPES) {
        let Some(layout) = debug.layout(id) else { continue };
        assert!(layout.is_within_limits());
        black_box((layout.gaps(), layout.summary(), debug.declared_at(id)));
        black_box(shorten(&layout.name));
    }
}
