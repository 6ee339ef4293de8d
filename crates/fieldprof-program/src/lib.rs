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
//!
//! Only the names that this page and the examples show are stable. The rest is internal.

mod allocation;
mod binary;
mod calls;
mod language;
mod memo;
mod reflection;
mod shared;
mod words;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fieldprof_flow::evidence::Link;
use fieldprof_flow::provenance::Provenance;
use fieldprof_flow::{Analysis, Binary, Facts, FunctionCode, Kernel, Reason, Sketch, Slot, Target};
use fieldprof_image::{Image, demangle};
use fieldprof_isa::{Architecture, Disassembly};
use fieldprof_types::{Coverage, DebugInfo, Function, Language, TypeId};

use self::binary::View;
use self::memo::Memo;
pub use self::reflection::Reflection;
pub use self::shared::Readings;
pub use self::words::Step;

/// A binary with its debug info. Functions are analysed when first asked for.
pub struct Program {
    image: Arc<Image>,
    debug: OnceLock<Result<Option<DebugInfo>, String>>,
    kernel: OnceLock<Option<Kernel>>,
    language: OnceLock<Language>,
    sketches: Memo<u64, Arc<Sketch>>,
    analyses: Memo<(u64, Readings), Result<Arc<Analysis>, Reason>>,
    provenances: Memo<(u64, Option<shared::Parameters>), Option<Arc<Provenance>>>,
    /// Whether each function that is analysed leaves its provenance, so that none is analysed twice.
    keeps_provenance: AtomicBool,
    callers: shared::Callers,
    warnings: Mutex<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct Code {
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
    fn subject<'a>(&'a self, stand_in: Option<&'a [(u8, TypeId)]>) -> FunctionCode<'a> {
        let mut subject =
            FunctionCode::new(self.entry, &self.ranges, self.debug.as_ref().filter(|_| stand_in.is_none()));
        (subject.stand_in, subject.lack) =
            (stand_in, self.shortcoming.or(stand_in.map(|_| Reason::SharedCode)));
        subject
    }
}

impl Program {
    /// Reads nothing yet.
    pub fn new(image: Arc<Image>) -> Self {
        Self {
            image,
            debug: OnceLock::new(),
            kernel: OnceLock::new(),
            language: OnceLock::new(),
            sketches: Memo::default(),
            analyses: Memo::default(),
            provenances: Memo::default(),
            keeps_provenance: AtomicBool::new(false),
            callers: shared::Callers::default(),
            warnings: Mutex::default(),
        }
    }

    pub fn image(&self) -> &Arc<Image> {
        &self.image
    }

    /// Its instruction set, if that is decoded.
    pub fn architecture(&self) -> Option<&'static dyn Architecture> {
        self.image.isa()
    }

    /// Its types and variables, if it has any that can be read.
    pub fn debug(&self) -> Option<&DebugInfo> {
        self.debug
            .get_or_init(|| DebugInfo::new(Arc::clone(&self.image)).map_err(|error| error.to_string()))
            .as_ref()
            .ok()?
            .as_ref()
    }

    /// Bounds the memory for types, of which each unit has its own copies, in a pass that has moved on to other code.
    pub fn trim(&mut self) {
        if let Some(Ok(Some(debug))) = self.debug.get_mut() {
            debug.trim();
        }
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
        let symbol = || self.image.function_at(entry).map(|symbol| Arc::from(&*demangle(symbol.name)));
        let name = self.described_name(entry).or_else(symbol).unwrap_or_else(|| format!("{entry:#x}").into());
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

    /// The entry of the function that holds an address, or else the address.
    pub fn entry_of(&self, address: u64) -> u64 {
        self.extent(address).map_or(address, |extent| extent.0)
    }

    /// The accesses of the function that holds an address. The result is kept for the next caller.
    ///
    /// Where several functions share the code, only what holds for all of them has a type.
    pub fn analyse(&self, address: u64) -> Result<Arc<Analysis>, Reason> {
        let entry = self.entry_of(address);
        self.analyse_as(entry, &self.readings(entry, &[]))
    }

    /// Like [`Self::analyse`], for code that is known to run as one of these functions.
    pub fn analyse_as(&self, entry: u64, readings: &Readings) -> Result<Arc<Analysis>, Reason> {
        self.analyses
            .get_or_insert((entry, readings.clone()), || self.analyse_afresh(entry, readings).map(Arc::new))
    }

    /// Like [`Self::analyse`], for a single pass over many functions: nothing is kept.
    pub fn analyse_uncached(&self, address: u64) -> Result<Analysis, Reason> {
        self.analyse_afresh(address, &self.readings(self.entry_of(address), &[]))
    }

    /// Lends the facts of a function, for a pass that asks about a few accesses of many functions.
    /// It uses an analysis that is kept, but keeps none, since that would take too much memory.
    pub fn with_facts<T>(
        &self,
        entry: u64,
        readings: &Readings,
        ask: impl FnOnce(Result<&Facts<'_>, Reason>) -> T,
    ) -> T {
        let shared = || (!readings.is_described()).then(|| self.analyse_as(entry, readings));
        if let Some(kept) = self.analyses.get(&(entry, readings.clone())).or_else(shared) {
            return ask(kept.as_deref().map(Facts::from).as_ref().map_err(|&&reason| reason));
        }
        let mut ask = Some(ask);
        let mut answer =
            |facts: Result<&Facts<'_>, Reason>| ask.take().expect("facts come or fail, but not both")(facts);
        self.infer(entry, None, |facts| answer(Ok(&facts))).unwrap_or_else(|reason| answer(Err(reason)))
    }

    fn infer<T>(
        &self,
        address: u64,
        stand_in: Option<&[(u8, TypeId)]>,
        ask: impl FnOnce(Facts<'_>) -> T,
    ) -> Result<T, Reason> {
        let view = View::new(self).ok_or(Reason::UnsupportedArchitecture)?;
        fieldprof_flow::with_facts(&view, self.locate(address)?.subject(stand_in), |facts| {
            if self.keeps_provenance.load(Ordering::Relaxed) {
                let key = (facts.entry, stand_in.map(Into::into));
                self.provenances.get_or_insert(key, || facts.provenance().map(Arc::new));
            }
            ask(facts)
        })
    }

    /// Says that [`Self::provenance`] will be asked for the functions that are analysed from now on.
    pub fn keep_provenance(&self) {
        self.keeps_provenance.store(true, Ordering::Relaxed);
    }

    /// Where the pointers of a function come from. Code that may be one of several functions has no types.
    pub fn provenance(&self, entry: u64, readings: &Readings) -> Option<Arc<Provenance>> {
        let stand_in = match Vec::from_iter(readings.iter())[..] {
            [only] => only.stand_in.clone(),
            _ => Some([].into()),
        };
        let key = (entry, stand_in.clone());
        self.provenances.get_or_insert(key.clone(), || {
            let find = |facts: Facts<'_>| {
                self.provenances.get(&key).unwrap_or_else(|| facts.provenance().map(Arc::new))
            };
            self.infer(entry, stand_in.as_deref(), find).ok()?
        })
    }

    fn analyse_afresh(&self, address: u64, readings: &Readings) -> Result<Analysis, Reason> {
        let mut analyses = readings.iter().map(|reading| {
            self.infer(address, reading.stand_in.as_deref(), |facts| facts.into_analysis())?
        });
        let first = analyses.next().unwrap_or(Err(Reason::NoFunction))?;
        analyses.try_fold(first, |all, next| {
            Ok(shared::agreed(self.debug().ok_or(Reason::NoDebugInfo)?, all, next?))
        })
    }

    /// The evidence for the access at an address, from its start; or where the trail ends.
    pub fn explain(&self, address: u64) -> Vec<Step> {
        let shared = self.function_at(address).map(|code| (self.readings(code.entry, &[]), code));
        let shared = shared.and_then(|(readings, code)| words::shared(self, &readings, &code));
        shared.into_iter().chain(self.evidence(address).iter().map(|link| words::step(self, link))).collect()
    }

    /// What [`Self::explain`] puts in words.
    pub fn evidence(&self, address: u64) -> Vec<Link> {
        self.infer(address, None, |facts| facts.evidence(address)).unwrap_or_default()
    }

    /// The member of the global variable at a link-time address.
    pub fn data_at(&self, address: u64, width: u32) -> Option<Target> {
        let debug = self.debug()?;
        fieldprof_flow::member_of_global(debug, &debug.global_at(address, 0)?, address, width)
    }

    /// The instruction at an address as text, with the symbol that it refers to.
    pub fn disassemble(&self, address: u64) -> Option<String> {
        let (view, Disassembly { text, target, is_transfer, .. }) =
            (View::new(self)?, self.instruction(address)?);
        let Some(target) = target else { return Some(text) };
        let place = |address| view.symbol_at(address).map(|(name, range)| (name, address - range.start));
        let imported = || match view.slot_at(if is_transfer { view.sketch(target).slot? } else { target })? {
            Slot::Import(name) => Some((name, 0)),
            Slot::Address(address) => place(address),
            _ => None,
        };
        Some(match place(target).or_else(imported) {
            Some((name, 0)) => format!("{text} <{}>", demangle(name)),
            Some((name, offset)) => format!("{text} <{}+{offset:#x}>", demangle(name)),
            None => text,
        })
    }

    pub fn mnemonic(&self, address: u64) -> Option<String> {
        Some(self.instruction(address)?.mnemonic)
    }

    fn instruction(&self, address: u64) -> Option<Disassembly> {
        self.architecture()?.disassemble(self.image.bytes_at(address)?, address)
    }
}

fn is_cold_part(symbol: &str) -> bool {
    symbol.split('.').skip(1).any(|suffix| suffix == "cold")
}
