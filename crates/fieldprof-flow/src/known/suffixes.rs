//! What the suffixes of a symbol say of its function.

use fieldprof_types::{TypeGraph, TypeId};

/// How the compiler made a function from the one that its debug info describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Derivation {
    None,
    /// A copy or part, whose parameters may have changed.
    Clone,
    /// A coroutine after its first suspension. It takes only its frame, and returns nothing.
    CoroutinePart,
}

impl Derivation {
    /// Goes by the suffixes of a symbol. An unknown one may stand for any change.
    pub fn of(symbol: &str) -> Self {
        const RENAMINGS: [&str; 4] = ["llvm", "lto_priv", "localalias", "__uniq"];
        let mut suffixes = symbol.split('.').skip(1);
        let only_renames =
            |suffix: &str| RENAMINGS.contains(&suffix) || suffix.bytes().all(|byte| byte.is_ascii_digit());
        let is_coroutine_part = |suffix| matches!(suffix, "resume" | "destroy" | "cleanup");
        // gcc gives the parts of a coroutine prototypes of their own, under a name with `.Frame`.
        if symbol.starts_with("_Z") && !symbol.contains(".Frame") && suffixes.clone().any(is_coroutine_part) {
            Self::CoroutinePart
        } else if suffixes.all(only_renames) {
            Self::None
        } else {
            Self::Clone
        }
    }
}

/// Whether a type is the one that clang makes for a coroutine's frame.
pub(crate) fn is_coroutine_frame(types: &dyn TypeGraph, ty: TypeId) -> bool {
    types.get(ty).name.as_ref().is_some_and(|name| name.ends_with(".coro_frame_ty"))
}
