//! What relocations store, whatever an architecture calls them.

/// The target is the symbol's value plus the addend. Widths are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    Absolute(usize),
    /// The target, from the place that is relocated.
    Relative(usize),
    /// The symbol's slot in the GOT, from the place that is relocated, in 4 bytes.
    SlotRelative,
    /// The addend, moved with the image.
    Rebased,
    /// The function that the resolver at the target chooses.
    Resolved,
    /// The target's distance from the thread pointer.
    ThreadOffset(usize),
    /// The first half of the argument of `__tls_get_addr`.
    TlsModule,
    TlsDescriptor,
}
