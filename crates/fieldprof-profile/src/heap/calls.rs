//! What the binaries say of each call on the stacks of allocations.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fieldprof_flow::Use;
use fieldprof_image::FileId;
use fieldprof_program::Program;
use fieldprof_types::{Author, SourceFrame};
use hashbrown::HashMap;
use rayon::prelude::*;

use crate::fold::{Fold, SiteId, Spot};
use crate::{Site, Source};

/// How the languages' own functions begin, for those that have no source line.
const SYSTEM_NAMES: [&str; 8] =
    ["std::", "operator new", "__gnu_cxx::", "core::", "alloc::", "hashbrown::", "__rust", "_start"];

/// A binary, and the entry of a function if that binary is at hand.
type Function = (FileId, Option<u64>);

pub(super) struct Call<'f> {
    pub file: FileId,
    /// `None` if the binary is not at hand.
    pub program: Option<&'f Program>,
    /// The inlined calls, innermost first, and then the real function. Never empty.
    pub levels: Vec<Level>,
    pub usage: Option<Arc<Use>>,
    /// Whether the function may stand in for others with the same code, so that its types may be theirs.
    pub is_shared: bool,
}

pub(super) struct Level {
    pub site: Arc<Site>,
    pub author: Author,
    pub frame: Option<SourceFrame>,
}

pub(super) fn describe<'f>(fold: &'f Fold, sites: impl Iterator<Item = SiteId>) -> HashMap<SiteId, Call<'f>> {
    let mut functions: BTreeMap<Function, BTreeSet<(u64, SiteId)>> = BTreeMap::new();
    for site in sites.collect::<hashbrown::HashSet<_>>() {
        let Spot::In(file, offset) = fold.sites.spot(site) else { continue };
        let located = fold.binaries.get(file).locate(offset).ok();
        let (entry, address) =
            located.map_or((None, offset), |(program, address)| (Some(program.entry_of(address)), address));
        functions.entry((file, entry)).or_default().insert((address, site));
    }
    let of_function = |((file, entry), calls): (Function, BTreeSet<(u64, SiteId)>)| {
        let binary = fold.binaries.get(file);
        let (build, function) = (binary.build(), binary.opened_program().map(|it| &**it).zip(entry));
        let returns = Vec::from_iter(calls.iter().map(|call| call.0 + 1));
        let mut uses = function
            .map(|(program, entry)| program.uses_of_results(entry, &returns))
            .unwrap_or_default()
            .into_iter();
        let is_shared = function.is_some_and(|(program, entry)| !program.readings(entry, &[]).is_described());
        let program = function.map(|it| it.0);
        let call = |(address, site)| {
            let levels = levels(program, address, build.name(), build.is_system_library());
            (site, Call { file, program, levels, usage: uses.next().flatten(), is_shared })
        };
        Vec::from_iter(calls.into_iter().map(call))
    };
    functions.into_par_iter().flat_map_iter(of_function).collect::<Vec<_>>().into_iter().collect()
}

fn levels(program: Option<&Program>, address: u64, binary: &str, is_system: bool) -> Vec<Level> {
    let symbol = || {
        let code =
            program.and_then(|program| program.function_at(address)).filter(|it| !it.name.starts_with("0x"));
        code.map_or_else(|| format!("{binary}+{address:#x}").into(), |code| code.name)
    };
    let level = |frame: Option<SourceFrame>| {
        let place = frame.as_ref().and_then(|it| it.place.clone());
        let function = frame.as_ref().and_then(|it| it.function.clone()).unwrap_or_else(symbol);
        let by_name = SYSTEM_NAMES.iter().any(|it| function.trim_start_matches('<').starts_with(it));
        let author = match &place {
            _ if is_system => Author::System,
            Some(place) => Author::of_file(&place.file),
            None if by_name => Author::System,
            None => Author::User,
        };
        let source = place.filter(|it| it.line != 0).map(|it| Source { file: it.file, line: it.line });
        Level { site: Arc::new(Site { function, source }), author, frame }
    };
    let frames = program.and_then(Program::debug).map(|debug| debug.source_at(address)).unwrap_or_default();
    if frames.is_empty() { vec![level(None)] } else { frames.into_iter().map(Some).map(level).collect() }
}
