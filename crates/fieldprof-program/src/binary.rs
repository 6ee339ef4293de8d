//! A program as the analysis sees it.

use std::ops::Range;
use std::sync::Arc;

use fieldprof_flow::{Binary, Kernel, KernelImage, Sketch, Slot};
use fieldprof_image::{GotEntry, Image, Kind};
use fieldprof_isa::{Architecture, CodeSource};
use fieldprof_types::{
    DebugInfo, Function, Global, Prototype, RuntimeType, Signature, Type, TypeGraph, TypeId,
};

use crate::Program;

pub(crate) struct View<'a> {
    program: &'a Program,
    architecture: &'static dyn Architecture,
    image: &'a Image,
    debug: Option<&'a DebugInfo>,
    kernel: Option<&'a Kernel>,
    kind: Kind,
}

impl<'a> View<'a> {
    /// `None` if its instructions are not decoded.
    pub fn new(program: &'a Program) -> Option<Self> {
        let architecture = program.architecture()?;
        let (image, kind) = (&*program.image, program.image.kind());
        let kernel = program.kernel.get_or_init(|| {
            matches!(kind, Kind::Kernel | Kind::Module).then(|| Kernel::read(&Tables(image), architecture))
        });
        Some(Self { program, architecture, image, debug: program.debug(), kernel: kernel.as_ref(), kind })
    }
}

impl CodeSource for View<'_> {
    fn is_position_independent(&self) -> bool {
        self.kind == Kind::PositionIndependent || !self.architecture.platform().has_absolute_addresses
    }

    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.image.bytes_at(address)
    }

    fn pointer_at(&self, address: u64) -> Option<u64> {
        self.image.pointer_at(address)
    }
}

impl Binary for View<'_> {
    fn architecture(&self) -> &'static dyn Architecture {
        self.architecture
    }

    fn types(&self) -> &dyn TypeGraph {
        self.debug.map_or(&NoTypes, |debug| debug)
    }

    fn kernel(&self) -> Option<&Kernel> {
        self.kernel
    }

    fn section_around(&self, address: u64) -> Option<Range<u64>> {
        Some(self.image.section_at(address)?.1)
    }

    fn is_read_only(&self, address: u64) -> bool {
        self.image.is_read_only(address)
    }

    fn slot_at(&self, address: u64) -> Option<Slot<'_>> {
        Some(match self.image.got_entry(address)? {
            GotEntry::Address(address) => Slot::Address(address),
            GotEntry::Import(name) => Slot::Import(name),
            // The resolver bears the name of the function that it chooses.
            GotEntry::Resolver(address) => Slot::Import(self.image.function_at(address)?.name),
            GotEntry::ThreadOffset(offset) => Slot::ThreadOffset(offset),
            GotEntry::TlsIndex(offset) => Slot::TlsIndex(offset),
            GotEntry::TlsDescriptor(offset) => Slot::TlsDescriptor(offset),
            _ => return None,
        })
    }

    fn symbol_at(&self, address: u64) -> Option<(&str, Range<u64>)> {
        self.image
            .symbol_at(address)
            .map(|symbol| (symbol.name, symbol.address..symbol.address.saturating_add(symbol.size)))
    }

    fn demangle(&self, symbol: &str) -> String {
        fieldprof_image::demangle(symbol).to_string()
    }

    fn frame_height(&self, address: u64) -> Option<i64> {
        self.image
            .frame_address(address)
            .filter(|frame| frame.register == u16::from(self.architecture.registers().stack_pointer))
            .map(|frame| frame.offset)
    }

    fn landing_pads(&self, function: u64) -> Vec<(Range<u64>, u64)> {
        if self.kernel.is_some() { Vec::new() } else { self.image.landing_pads(function) }
    }

    fn type_named(&self, name: &str, from: u64) -> Option<TypeId> {
        self.debug?.struct_named(name, from)
    }

    fn template_argument(&self, ty: TypeId, position: usize) -> Option<TypeId> {
        self.debug?.template_argument(ty, position)
    }

    fn headers_before(&self, pointer: TypeId) -> &[(TypeId, u64)] {
        self.debug.map_or(&[], |debug| debug.headers_before(pointer))
    }

    fn enumerators(&self, ty: TypeId) -> Vec<(Arc<str>, i64)> {
        self.debug.map_or_else(Vec::new, |debug| debug.enumerators(ty))
    }

    fn extensions_of(&self, base: TypeId) -> &[TypeId] {
        self.debug.map_or(&[], |debug| debug.extensions_of(base))
    }

    fn runtime_type(&self, descriptor: u64) -> Option<RuntimeType> {
        self.debug?.runtime_type(descriptor)
    }

    fn global_at(&self, address: u64, from: u64) -> Option<Global> {
        self.debug?.global_at(address, from)
    }

    fn global_named(&self, name: &str, from: u64) -> Option<Global> {
        self.debug?.global_named(name, from)
    }

    fn thread_local_at(&self, offset: u64, from: u64) -> Option<Global> {
        self.debug?.thread_local_at(offset, from)
    }

    fn thread_block_start(&self) -> i64 {
        self.image.tls_block_start()
    }

    fn prototype(&self, entry: Option<u64>, name: Option<&str>, from: u64) -> Option<Arc<Prototype>> {
        let is_unclear =
            entry.is_some_and(|entry| entry != from && self.program.has_several_prototypes(entry));
        let debug = self.debug.filter(|_| !is_unclear)?;
        entry.and_then(|entry| debug.prototype_at(entry)).or_else(|| debug.prototype_named(name?, from))
    }

    fn function_at(&self, address: u64) -> Option<Function> {
        self.debug?.function_at(address).ok()?
    }

    fn sketch(&self, entry: u64) -> Arc<Sketch> {
        self.program.sketches.get_or_insert(entry, || Arc::new(Sketch::read(self, entry)))
    }
}

struct Tables<'a>(&'a Image);

impl KernelImage for Tables<'_> {
    fn section(&self, name: &str) -> Option<(u64, &[u8])> {
        self.0.section(name)
    }

    fn symbol(&self, name: &str) -> Option<Range<u64>> {
        self.0.symbol_named(name).map(|symbol| symbol.address..symbol.address.saturating_add(symbol.size))
    }

    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.0.bytes_at(address)
    }
}

/// The types of a binary without debug info.
struct NoTypes;

impl TypeGraph for NoTypes {
    fn get(&self, _: TypeId) -> &Type {
        Type::void()
    }

    fn resolve(&self, _: TypeId) -> TypeId {
        TypeId::VOID
    }

    fn identity(&self, _: TypeId) -> u64 {
        0
    }

    fn name(&self, _: TypeId) -> Arc<str> {
        "void".into()
    }

    fn virtual_method(&self, _: TypeId, _: u64) -> Option<Signature> {
        None
    }
}
