//! How the address of an access changes from one time to the next.

use std::rc::Rc;

use fieldprof_flow::provenance::{Base, Cell, Motion, Pointer, Provenance};
use fieldprof_isa::Register;
use fieldprof_types::TypeGraph;

use super::{Activation, levels_at};

/// Values and calls that a pointer is followed through.
const MOST_VISITS: usize = 24;
/// Bytes.
const SHORT_ARRAY: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Course {
    /// It moves by so many bytes.
    Steps(i64),
    Indexed,
    /// It is read from memory.
    Chased,
    /// It is read from where it pointed before, as in `node = node->next`.
    Linked,
}

/// Other functions are analysed only if the access `is_hot`.
pub(crate) fn course(function: &Rc<Activation<'_>>, cell: &Cell, is_hot: bool) -> Option<Course> {
    // A search through a node's few keys goes where the node does.
    let walks_short_array = |step: i64| {
        levels_at(function, cell).iter().any(|level| {
            let [whole, element] = [level.member.ty, level.element()].map(|ty| level.debug.get(ty).size);
            level.is_array() && element == step.unsigned_abs() && (element + 1..=SHORT_ARRAY).contains(&whole)
        })
    };
    let along = |pointer| follow(function, pointer, is_hot, &mut { MOST_VISITS });
    match along(cell.pointer) {
        Some(Course::Steps(step)) if walks_short_array(step) => {
            let of_node = along(Pointer { motion: Motion::Fixed, ..cell.pointer });
            of_node.filter(|course| *course != Course::Steps(step)).or(Some(Course::Indexed))
        }
        course => course,
    }
}

fn follow(
    function: &Rc<Activation<'_>>,
    pointer: Pointer,
    is_hot: bool,
    visits: &mut usize,
) -> Option<Course> {
    *visits = visits.checked_sub(1)?;
    let is_link = |input: &Cell| matches!(function.provenance.base_of(input.pointer), Base::Load(from) if from.pointer.base == pointer.base);
    match (pointer.motion, function.provenance.base_of(pointer)) {
        (Motion::Steps(bytes), _) => Some(Course::Steps(bytes)),
        (Motion::Indexed, _) => Some(Course::Indexed),
        (_, Base::Load(_)) => Some(Course::Chased),
        (_, Base::Any(inputs)) if inputs.iter().any(is_link) => Some(Course::Linked),
        (_, Base::Any(inputs)) => {
            inputs.iter().filter_map(|input| follow(function, input.pointer, is_hot, visits)).max()
        }
        (_, &Base::Parameter(register)) if is_hot => {
            let (caller, passed) = function.argument(register)?;
            follow(caller, passed.pointer, is_hot, visits)
        }
        (_, &Base::Result(call, register)) if is_hot => {
            let callee = function.callee(call)?;
            let exits = callee.provenance.returns.iter().filter(|exit| exit.0 == register);
            exits.filter_map(|exit| follow(&callee, exit.1.pointer, is_hot, visits)).max()
        }
        _ => None,
    }
}

/// The one argument that a pointer is computed from, with no load between.
pub(crate) fn parameter_behind(provenance: &Provenance, pointer: Pointer) -> Option<Register> {
    let (mut pending, mut seen, mut found) = (vec![pointer], Vec::new(), None);
    while let Some(pointer) = pending.pop().filter(|_| seen.len() < MOST_VISITS) {
        match provenance.base_of(pointer) {
            _ if seen.contains(&pointer.base) => continue,
            &Base::Parameter(register) if *found.get_or_insert(register) != register => return None,
            Base::Any(inputs) => pending.extend(inputs.iter().map(|input| input.pointer)),
            _ => {}
        }
        seen.push(pointer.base);
    }
    found
}
