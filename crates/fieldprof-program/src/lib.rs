//! One binary ready for questions: its types, its code and what each instruction accesses.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use fieldprof_image::Image;
//! use fieldprof_program::Program;
//! use fieldprof_types::TypeGraph;
//!
//! let program = Program::new(Arc::new(Image::open("server")?));
//! let address = 0x11a4;
//! if let (Ok(analysis), Some(debug)) = (program.analyse(address), program.debug())
//!     && let Some(Ok(target)) = analysis.access_at(address).map(|access| &access.target)
//! {
//!     println!("{}.{}", debug.name(target.ty), target.member.text);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod binary;
mod calls;
mod memo;

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fieldprof_flow::{Analysis, Kernel, Outline, Reason, Skid, Step, Subject, Target};
use fieldprof_image::{Architecture, Image, demangle};
use fieldprof_types::{Coverage, DebugInfo, Function};

use self::binary::View;
use self::memo::Memo;

/// A binary with its debug info. Functions are analysed when first asked for.
pub struct Program {
    image: Arc<Image>,
    debug: OnceLock<Result<Option<DebugInfo>, String>>,
    kernel: OnceLock<Option<Kernel>>,
    outlines: Memo<Arc<Outline>>,
    analyses: Memo<Result<Arc<Analysis>, Reason>>,
    warnings: Mutex<Vec<String>>,
}

/// A function's name and place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Code {
    /// Demangled.
    pub name: Arc<str>,
    /// Where calls enter it.
    pub entry: u64,
    /// Its code, cold parts included.
    pub ranges: Vec<Range<u64>>,
}

/// A function as the analysis takes it.
struct Located {
    entry: u64,
    ranges: Vec<Range<u64>>,
    debug: Option<Function>,
    /// What to say of an access that gets no type, if the debug info is to blame.
    shortcoming: Option<Reason>,
}

impl Located {
    fn subject(&self) -> Subject<'_> {
        Subject::new(self.entry, &self.ranges, self.debug.as_ref())
    }
}

impl Program {
    /// Reads nothing yet.
    pub fn new(image: Arc<Image>) -> Self {
        Self {
            image,
            debug: OnceLock::new(),
            kernel: OnceLock::new(),
            outlines: Memo::default(),
            analyses: Memo::default(),
            warnings: Mutex::default(),
        }
    }

    /// The ELF file.
    pub fn image(&self) -> &Arc<Image> {
        &self.image
    }

    /// Its types and variables, if it has any that can be read.
    pub fn debug(&self) -> Option<&DebugInfo> {
        self.debug
            .get_or_init(|| DebugInfo::new(Arc::clone(&self.image)).map_err(|error| error.to_string()))
            .as_ref()
            .ok()?
            .as_ref()
    }

    /// The problems met so far, sorted.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.image.warnings();
        warnings.extend(self.debug.get().and_then(|debug| debug.as_ref().err().cloned()));
        warnings.extend(self.warnings.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned());
        warnings.sort();
        warnings.dedup();
        warnings
    }

    fn warn(&self, text: String) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&text) {
            warnings.push(text);
        }
    }

    /// The function that holds an address. A cold part belongs to its function.
    pub fn function_at(&self, address: u64) -> Option<Code> {
        let (entry, ranges) = self.extent(address)?;
        let name = self
            .image
            .function_at(entry)
            .map_or_else(|| format!("{entry:#x}").into(), |symbol| Arc::from(&*demangle(symbol.name)));
        Some(Code { name, entry, ranges })
    }

    /// The entry of every function, in order.
    pub fn function_entries(&self) -> Vec<u64> {
        let named =
            self.image.functions().filter(|symbol| !symbol.is_import && self.image.is_code(symbol.address));
        let own_entry = |symbol: fieldprof_image::Symbol<'_>| match is_cold_part(symbol.name) {
            true => self.extent(symbol.address).map(|extent| extent.0),
            false => Some(symbol.address),
        };
        let is_nameless = |range: &Range<u64>| {
            self.image.function_at(range.start).is_none()
                && self.image.section_at(range.start).is_some_and(|(name, _)| !name.starts_with(".plt"))
        };
        let mut entries: Vec<_> = named
            .filter_map(own_entry)
            .chain(self.image.unwind_ranges().filter(is_nameless).map(|range| range.start))
            .collect();
        entries.sort_unstable();
        entries.dedup();
        entries
    }

    /// The entry and code of the function at an address: by the debug info, else by symbols or unwind tables.
    fn extent(&self, address: u64) -> Option<(u64, Vec<Range<u64>>)> {
        if let Some(extent) = self.debug().and_then(|debug| debug.extent_at(address)) {
            return Some(extent);
        }
        let symbol = self
            .image
            .function_at(address)
            .map(|symbol| symbol.address..symbol.address.saturating_add(symbol.size));
        let range = symbol.or_else(|| self.image.unwind_range(address))?;
        Some((range.start, vec![range]))
    }

    fn locate(&self, address: u64) -> Result<Located, Reason> {
        if self.image.architecture() != Architecture::X86_64 {
            return Err(Reason::UnsupportedArchitecture);
        }
        let mut shortcoming = match self.debug().map(|debug| debug.coverage(address)) {
            Some(Coverage::Types | Coverage::Prototypes) => None,
            Some(Coverage::Assembly) => Some(Reason::Assembly),
            Some(Coverage::LinesOnly(_)) => Some(Reason::LineTablesOnly),
            Some(Coverage::Unreadable(why)) => {
                self.warn(why);
                Some(Reason::BadDebugInfo)
            }
            None if self.debug.get().is_some_and(Result::is_err) => Some(Reason::BadDebugInfo),
            _ => Some(Reason::NoDebugInfo),
        };
        let debug = self.debug().filter(|_| shortcoming.is_none()).and_then(|debug| {
            debug.function_at(address).unwrap_or_else(|error| {
                self.warn(error.to_string());
                shortcoming = Some(Reason::BadDebugInfo);
                None
            })
        });
        let (entry, ranges) = match &debug {
            Some(function) => (function.entry, function.ranges.clone()),
            None => self.extent(address).ok_or(shortcoming.unwrap_or(Reason::NoFunction))?,
        };
        Ok(Located { entry, ranges, debug, shortcoming })
    }

    /// The accesses of the function that holds an address. The result is kept for the next caller.
    pub fn analyse(&self, address: u64) -> Result<Arc<Analysis>, Reason> {
        let entry = self.extent(address).map_or(address, |extent| extent.0);
        self.analyses.get_or_insert(entry, || self.analyse_uncached(entry).map(Arc::new))
    }

    /// Like [`Self::analyse`], for a single pass over many functions: nothing is kept.
    pub fn analyse_uncached(&self, address: u64) -> Result<Analysis, Reason> {
        self.analyse_some(address, None)
    }

    /// Like [`Self::analyse_uncached`], with only the accesses that these samples can be charged to.
    pub fn analyse_for(&self, address: u64, samples: &[(u64, Skid)]) -> Result<Analysis, Reason> {
        self.analyse_some(address, Some(samples))
    }

    fn analyse_some(&self, address: u64, samples: Option<&[(u64, Skid)]>) -> Result<Analysis, Reason> {
        let located = self.locate(address)?;
        let mut subject = located.subject();
        subject.samples = samples;
        let mut analysis = fieldprof_flow::analyse(&View::new(self), subject)?;
        if let Some(shortcoming) = located.shortcoming {
            let routines = analysis
                .routine_calls
                .iter_mut()
                .chain(&mut analysis.tail_routine)
                .map(|call| &mut call.access);
            for access in analysis.accesses.iter_mut().chain(routines) {
                if let Err(
                    reason @ (Reason::UntrackedRegister
                    | Reason::UnknownGlobal
                    | Reason::ConflictingTypes
                    | Reason::VoidPointer),
                ) = &mut access.target
                {
                    *reason = shortcoming;
                }
            }
        }
        Ok(analysis)
    }

    /// The evidence for the access at an address, from its start; or where the trail ends.
    pub fn explain(&self, address: u64) -> Vec<Step> {
        self.locate(address)
            .and_then(|located| fieldprof_flow::explain(&View::new(self), located.subject(), address))
            .unwrap_or_default()
    }

    /// The member of the global variable at a link-time address.
    pub fn data_at(&self, address: u64, width: u32) -> Option<Target> {
        let debug = self.debug()?;
        fieldprof_flow::member_of_global(debug, &debug.global_at(address, 0)?, address, width)
    }

    /// The instruction at an address in AT&T syntax, with the symbol that it refers to.
    pub fn disassemble(&self, address: u64) -> Option<String> {
        let view = (self.image.architecture() == Architecture::X86_64).then(|| View::new(self))?;
        fieldprof_flow::disassemble(&view, address)
    }

    /// The name of the instruction at an address.
    pub fn mnemonic(&self, address: u64) -> Option<String> {
        let view = (self.image.architecture() == Architecture::X86_64).then(|| View::new(self))?;
        fieldprof_flow::mnemonic(&view, address)
    }
}

fn is_cold_part(symbol: &str) -> bool {
    symbol.split('.').skip(1).any(|suffix| suffix == "cold")
}
