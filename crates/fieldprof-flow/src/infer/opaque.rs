//! The objects in the frame whose class the binary only declares, as it does for a `std::stringstream`.

use fieldprof_types::{Kind, TypeGraph};

use super::claim::Closeness;
use super::inference::Inference;
use crate::trace::{Symbol, Value};

/// Bytes. Their size is not known, but the standard streams are all smaller.
const LARGEST: i64 = 640;

/// Whether the nearest live object at or before an address is such a one. Other objects that use the
/// same bytes at other times would then give a wrong member.
pub(crate) fn covers(cx: &Inference<'_>, address: Value, at: u32) -> bool {
    let (Some(offset), frame) =
        (address.from(Symbol::FRAME).map(i64::from), &cx.known.of(Symbol::FRAME).given)
    else {
        return false;
    };
    let is_opaque = |ty| matches!(cx.types.get(ty).kind, Kind::Declaration(_));
    if !cx.has_opaque_local.get_or_init(|| frame.iter().any(|given| is_opaque(given.claim.ty))) {
        return false;
    }
    let before = frame.iter().filter(|given| (0..LARGEST).contains(&(offset + given.claim.offset)));
    let live = before.filter(|given| cx.known.closest(given, at).closeness <= Closeness::Live);
    live.min_by_key(|given| given.claim.offset).is_some_and(|nearest| is_opaque(nearest.claim.ty))
}
