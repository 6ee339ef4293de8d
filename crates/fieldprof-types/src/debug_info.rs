//! The one door to a binary's debug info.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use fieldprof_image::Image;

use crate::btf::Btf;
use crate::dwarf::Dwarf;
use crate::graph::TypeSlot;
use crate::memo::{Memo, remember};
use crate::source::Source;
use crate::{
    Coverage, Function, Global, Keyword, Language, Prototype, RuntimeType, SourceFrame, SourceLine, Twin,
    TypeGraph, TypeId,
};

/// Why debug info cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl From<gimli::Error> for Error {
    fn from(error: gimli::Error) -> Self {
        Self(format!("damaged DWARF: {error}"))
    }
}

impl From<fieldprof_image::Error> for Error {
    fn from(error: fieldprof_image::Error) -> Self {
        Self(error.to_string())
    }
}

type BoxedSource<'a> = Box<dyn Source + 'a>;

self_cell::self_cell!(
    struct OwnedSource {
        owner: Option<Arc<Image>>,
        #[covariant]
        dependent: BoxedSource,
    }
);

/// The types, functions and variables of one binary, read on demand from any thread.
///
/// Addresses are link-time addresses. `from` is always an address in the code that asks: its unit
/// is consulted first, which usually saves indexing the whole binary.
pub struct DebugInfo {
    source: OwnedSource,
    pub(crate) types: Memo<TypeSlot>,
    prototypes: Memo<OnceLock<Option<Arc<Prototype>>>>,
}

impl DebugInfo {
    /// Opens an image's DWARF, or else its BTF; `None` if it has neither.
    pub fn new(image: Arc<Image>) -> Result<Option<Self>, Error> {
        let source = OwnedSource::try_new(Some(image), |image| {
            let image = image.as_deref().ok_or(None)?;
            let source = match image.dwarf().map_err(Error::from)? {
                Some(sections) => Dwarf::new(image, sections).map(|dwarf| Box::new(dwarf) as BoxedSource<'_>),
                None => Btf::of_image(image, image.btf().ok_or(None)?),
            };
            source.map_err(|error| Some(Error(format!("{}: {error}", image.path().display()))))
        });
        match source {
            Ok(source) => Ok(Some(Self::from_source(source))),
            Err(error) => error.map_or(Ok(None), Err),
        }
    }

    /// Reads raw BTF, such as `/sys/kernel/btf/vmlinux`. For a module's, `base` gives the kernel's.
    pub fn from_btf(bytes: Vec<u8>, base: impl FnOnce() -> Option<Vec<u8>>) -> Result<Self, Error> {
        let btf: BoxedSource<'static> = Box::new(Btf::of_bytes(bytes, base)?);
        Ok(Self::from_source(OwnedSource::new(None, |_| btf)))
    }

    fn from_source(source: OwnedSource) -> Self {
        let expected = source.borrow_dependent().expected_types();
        Self { source, types: Memo::new(expected), prototypes: Memo::new(expected / 8) }
    }

    /// Frees what has been read, if that is much. It is read again when it is needed, and ids stay valid.
    pub fn trim(&mut self) {
        const MANY_TYPES: usize = 200_000;
        if self.types.keys() < MANY_TYPES {
            return;
        }
        self.source.with_dependent_mut(|_, source| source.forget());
        let expected = self.source().expected_types();
        (self.types, self.prototypes) = (Memo::new(expected), Memo::new(expected / 8));
    }

    pub(crate) fn source(&self) -> &dyn Source {
        &**self.source.borrow_dependent()
    }

    pub fn coverage(&self, address: u64) -> Coverage {
        self.source().coverage(address)
    }

    /// The function whose code, cold parts included, holds the address. It is read on every call.
    pub fn function_at(&self, address: u64) -> Result<Option<Function>, Error> {
        self.source().function_at(address, self)
    }

    /// The entry and the ranges of [`Self::function_at`], without the cost of its variables.
    pub fn extent_at(&self, address: u64) -> Option<(u64, Vec<Range<u64>>)> {
        self.source().extent_at(address)
    }

    /// The prototype of the function that is entered at an address. `entry_registers` is `None`
    /// for unoptimised code, whose debug info does not say where parameters arrive.
    pub fn prototype_at(&self, entry: u64) -> Option<Arc<Prototype>> {
        remember(self.prototypes.slot(entry), || self.source().prototype_at(entry, self).map(Arc::new))
            .clone()
    }

    /// The declared prototype of a symbol, such as an import or a function written in assembly.
    pub fn prototype_named(&self, symbol: &str, from: u64) -> Option<Arc<Prototype>> {
        self.source().prototype_named(symbol, from).map(Arc::new)
    }

    /// The C or C++ functions that may all be entered at an address, first the one that the debug
    /// info describes there. It is empty if there is no other.
    pub fn twins_at(&self, entry: u64) -> Vec<Twin> {
        self.source().twins_at(entry)
    }

    /// The function that the compiler meant by the call which returns to an address.
    pub fn callee_before(&self, return_address: u64) -> Option<Twin> {
        self.source().callee_before(return_address)
    }

    /// The Rust types whose vtables hold the function that is entered at an address.
    pub fn implementors_at(&self, entry: u64) -> &[TypeId] {
        self.source().implementors_at(entry)
    }

    /// The variable with static storage that covers an address.
    pub fn global_at(&self, address: u64, from: u64) -> Option<Global> {
        let symbol = self.source.borrow_owner().as_ref().and_then(|image| image.symbol_at(address));
        match symbol.filter(|symbol| symbol.is_import) {
            Some(import) => Some(Global { address: import.address, ..self.global_named(import.name, from)? }),
            None => self.source().global_at(address, from),
        }
    }

    /// The variable that covers an offset in this binary's thread-local block.
    pub fn thread_local_at(&self, offset: u64, from: u64) -> Option<Global> {
        self.source().thread_local_at(offset, from)
    }

    /// The variable that a symbol names, whether defined or only declared here.
    pub fn global_named(&self, symbol: &str, from: u64) -> Option<Global> {
        self.source().global_named(symbol, from)
    }

    /// The source line of an instruction, within the innermost inlined function.
    pub fn line_at(&self, address: u64) -> Option<SourceLine> {
        self.source().line_at(address)
    }

    /// The inlined calls at an instruction, innermost first, ending with the real function.
    pub fn source_at(&self, address: u64) -> Vec<SourceFrame> {
        self.source().source_at(address)
    }

    /// For each unit, the files that its code and declarations come from.
    pub fn source_files(&self) -> Vec<Vec<Arc<str>>> {
        self.source().source_files()
    }

    pub fn source_evidence(&self, address: u64, file: &str) -> crate::SourceEvidence {
        self.source().source_evidence(address, file)
    }

    /// The struct or class of exactly this [`Type::name`](crate::Type::name): the one that the asking
    /// unit defines, or else the binary's only one.
    pub fn struct_named(&self, name: &str, from: u64) -> Option<TypeId> {
        self.source().aggregate_in_unit(name, from).or_else(|| self.only_definition_of(name, Keyword::Struct))
    }

    /// A type among the arguments of a template or generic type. `position` counts only types.
    pub fn template_argument(&self, id: TypeId, position: usize) -> Option<TypeId> {
        self.source().template_argument(self.resolve(id), position)
    }

    /// The structs whose flexible tail a type of pointer may point to, each with that tail's offset.
    pub fn headers_before(&self, pointer: TypeId) -> &[(TypeId, u64)] {
        remember(&self.types.slot(pointer.0).headers, || self.source().headers_before(pointer)).as_slice()
    }

    /// The structs of a type's unit that begin with it.
    pub fn extensions_of(&self, base: TypeId) -> &[TypeId] {
        remember(&self.types.slot(base.0).extensions, || self.source().extensions_of(base)).as_slice()
    }

    /// The names and values of an enumeration.
    pub fn enumerators(&self, enumeration: TypeId) -> Vec<(Arc<str>, i64)> {
        self.source().enumerators(enumeration)
    }

    /// The Go type whose descriptor lies at an address.
    pub fn runtime_type(&self, descriptor: u64) -> Option<RuntimeType> {
        self.source().runtime_type(descriptor)
    }

    /// The address of a Go type's descriptor, if the binary has one.
    pub fn descriptor_of(&self, id: TypeId) -> Option<u64> {
        self.source().descriptor_of(self.resolve(id))
    }

    pub fn language_of(&self, id: TypeId) -> Language {
        self.source().language(id)
    }

    /// That of the unit which holds some code.
    pub fn language_at(&self, address: u64) -> Option<Language> {
        self.source().language_at(address)
    }

    /// Where the type under any typedefs is defined.
    pub fn declared_at(&self, id: TypeId) -> Option<SourceLine> {
        self.source().declared_at(self.resolve(id))
    }
}

impl std::fmt::Debug for DebugInfo {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("DebugInfo").finish_non_exhaustive()
    }
}
