//! An access as each of the nested types around it sees it.

use fieldprof_types::{Aggregate, Kind, MemberPath, TypeGraph, TypeId, innermost_element};

/// One aggregate on the way from the outermost type to a member.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Nesting {
    pub ty: TypeId,
    /// The direct member that the path goes through.
    pub member: usize,
    /// Bytes from the start of this aggregate.
    pub offset: u64,
    /// Whether that member is an array, or leads through one.
    pub has_array: bool,
}

/// Outermost first.
pub(crate) fn nestings(types: &dyn TypeGraph, outermost: TypeId, path: &MemberPath) -> Vec<Nesting> {
    let mut levels: Vec<Nesting> = Vec::new();
    let (mut ty, mut offset) = (types.resolve(outermost), path.offset);
    for &index in &path.indexes {
        let Some(member) = aggregate(types, ty).and_then(|outer| outer.members.get(index as usize)) else {
            break;
        };
        levels.push(Nesting { ty, member: index as usize, offset, has_array: false });
        (ty, offset) = (innermost_element(types, member.ty), offset.saturating_sub(member.offset()));
        if ty != types.resolve(member.ty) {
            levels.iter_mut().for_each(|level| level.has_array = true);
            offset %= types.get(ty).size.max(1);
        }
    }
    levels
}

pub(crate) fn aggregate(types: &dyn TypeGraph, ty: TypeId) -> Option<&Aggregate> {
    match &types.get(types.resolve(ty)).kind {
        Kind::Aggregate(aggregate) => Some(aggregate),
        _ => None,
    }
}
