//! C ties no tag to an arm of a union, but programs name them alike, as `EVENT_RESIZE` and `resize`.

use fieldprof_types::{Aggregate, Hop, Keyword, Kind, TypeGraph};
use smallvec::SmallVec;

use crate::binary::Binary;

/// A tag with more values costs too much to follow.
const MOST_VALUES: usize = 64;

/// For the arm that `inner` takes through a union which `outer` leads to: where the tag lies from the
/// access, its bytes, and the values that it may have. Those are all but the ones named after other arms.
pub(crate) fn named_tag(
    binary: &dyn Binary,
    outer: &Hop,
    inner: &Hop,
) -> Option<(i64, u8, SmallVec<[u64; 6]>)> {
    let types = binary.types();
    let arms = aggregate(types, inner).filter(|it| it.keyword == Keyword::Union)?;
    let holder = aggregate(types, outer).filter(|it| it.keyword != Keyword::Union)?;
    let own = words(inner.member(types)?.name.as_deref()?);
    let tags = holder.members.iter().filter(|it| types.get(types.resolve(it.ty)).kind == Kind::Enumeration);
    let mut tags =
        tags.filter(|it| matches!(it.bit_size, 8 | 16 | 32) && it.bit_offset % 8 == 0).filter_map(|tag| {
            let named =
                Some(binary.enumerators(types.resolve(tag.ty))).filter(|all| all.len() <= MOST_VALUES)?;
            let arms = Vec::from_iter(arms.members.iter().filter_map(|arm| arm.name.as_deref()).map(words));
            let named = Vec::from_iter(named.iter().map(|(name, value)| (words(name), *value as u64)));
            // A word that all the names share, such as their prefix, tells no arm.
            let is_telling = |arm: &&Vec<String>| !named.iter().all(|(name, _)| holds(name, arm));
            let arms = Vec::from_iter(arms.iter().filter(is_telling));
            let used = arms.iter().filter(|arm| named.iter().any(|(name, _)| holds(name, arm))).count();
            // One likeness may be chance.
            (used >= 2).then_some(())?;
            let is_open = |name: &[String]| holds(name, &own) || !arms.iter().any(|arm| holds(name, arm));
            let has_name = arms.contains(&&own) && named.iter().any(|(name, _)| holds(name, &own));
            // An arm that no value is named after may serve any of them.
            let values = named.iter().filter(|(name, _)| !has_name || is_open(name)).map(|it| it.1).collect();
            Some((tag.offset() as i64 - outer.offset as i64, (tag.bit_size / 8) as u8, values))
        });
    tags.next().filter(|_| tags.next().is_none())
}

fn aggregate<'t>(types: &'t dyn TypeGraph, hop: &Hop) -> Option<&'t Aggregate> {
    match &types.get(hop.container).kind {
        Kind::Aggregate(aggregate) => Some(aggregate),
        _ => None,
    }
}

fn holds(name: &[String], part: &[String]) -> bool {
    !part.is_empty() && name.windows(part.len()).any(|window| window == part)
}

/// `stream`, `start` and `2` for `STREAM_START2` or `streamStart_2`.
fn words(name: &str) -> Vec<String> {
    let is_joined = |&left: &u8, &right: &u8| {
        left.is_ascii_alphabetic() == right.is_ascii_alphabetic()
            && left.is_ascii_digit() == right.is_ascii_digit()
            && !(left.is_ascii_lowercase() && right.is_ascii_uppercase())
    };
    let runs = name.as_bytes().chunk_by(is_joined).filter(|run| run[0].is_ascii_alphanumeric());
    runs.map(|run| String::from_utf8_lossy(run).to_ascii_lowercase()).collect()
}
