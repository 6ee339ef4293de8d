//! Finds out why a program's allocations were not all followed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fieldprof_image::Image;
use fieldprof_perfdata::heap::Gap;
use hashbrown::HashMap;

/// No more programs are looked into.
const MOST_PROGRAMS: usize = 256;
/// A program that defines one of these has an allocator within it.
const ALLOCATORS: [&str; 8] = [
    "malloc",
    "mi_malloc",
    "mi_malloc_aligned",
    "je_malloc",
    "_rjem_malloc",
    "_rjem_mallocx",
    "tc_malloc",
    "sn_rust_alloc",
];

#[derive(Default)]
pub struct Gaps {
    found: BTreeSet<(Gap, PathBuf)>,
    /// Whether each has ever failed to greet us.
    programs: HashMap<PathBuf, bool>,
}

impl Gaps {
    pub fn add(&mut self, why: Gap, program: impl Into<PathBuf>) {
        self.found.extend((self.found.len() < MOST_PROGRAMS).then(|| (why, program.into())));
    }

    pub fn note_program(&mut self, program: &Path, has_greeted: bool) {
        if self.programs.len() < MOST_PROGRAMS || self.programs.contains_key(program) {
            *self.programs.entry(program.into()).or_default() |= !has_greeted;
        }
    }

    pub fn finish(mut self) -> BTreeSet<(Gap, PathBuf)> {
        for (program, was_silent) in self.programs {
            let by_file = Image::open(&program).ok().and_then(|image| by_file(&image, was_silent));
            self.found.extend(by_file.or(was_silent.then_some(Gap::NotLoaded)).map(|why| (why, program)));
        }
        self.found
    }
}

fn by_file(image: &Image, was_silent: bool) -> Option<Gap> {
    let defines =
        |name: &&str| image.symbol_named(name).is_some_and(|it| !it.is_import && image.is_code(it.address));
    if image.section(".go.buildinfo").is_some() {
        Some(Gap::Go)
    } else if was_silent && image.section(".interp").is_none() {
        Some(Gap::Static)
    } else {
        ALLOCATORS.iter().any(defines).then_some(Gap::OwnAllocator)
    }
}
