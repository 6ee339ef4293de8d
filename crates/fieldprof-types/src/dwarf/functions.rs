//! Functions: their scopes, variables and prototypes.

use super::entry::{Entry, MAX_RANGES, Ranges};
use super::expression::{Evaluator, Piece};
use super::id;
use super::walk::Walk;
use crate::{
    Atom, DebugInfo, Error, Function, Kind, Language, Location, Prototype, Role, Scope, TypeGraph, TypeId,
    Variable,
};

/// How many members are looked at to find the pointer in a piece of a parameter.
const MAX_POINTER_SEARCH: usize = 256;

impl<'d, 'a> Entry<'d, 'a> {
    /// Compilers list the range with the entry first, even when a cold part lies before it.
    pub fn entry_address(&self, ranges: &Ranges) -> Option<u64> {
        self.address(gimli::DW_AT_entry_pc).or_else(|| Some(ranges.first()?.start))
    }

    pub fn function(&self, types: &DebugInfo) -> Result<Function, Error> {
        let ranges = self.ranges();
        let frame_base = self.frame_base();
        let evaluator = Evaluator { unit: self.unit, frame_base: frame_base.as_ref() };
        let mut function = Function {
            entry: self.entry_address(&ranges).unwrap_or(0),
            ranges: ranges.to_vec(),
            scopes: vec![Scope { parent: None, ranges, inlined_result: None }],
            variables: Vec::new(),
        };
        // The depth and index of each scope that the walk is inside.
        let mut open = vec![(0, 0)];
        let mut walk = Walk::below(self);
        let mut ranges_read = 0;
        while let Some(entry) = walk.next() {
            if ranges_read > MAX_RANGES {
                return Err(Error(format!("the DWARF of a function has more than {MAX_RANGES} ranges")));
            }
            while open.pop_if(|(depth, _)| *depth >= walk.depth).is_some() {}
            let scope = open.last().map_or(0, |&(_, scope)| scope);
            match entry.tag() {
                gimli::DW_TAG_formal_parameter | gimli::DW_TAG_variable => {
                    function.variables.extend(entry.variable(scope, evaluator, types, &mut ranges_read));
                }
                tag @ (gimli::DW_TAG_lexical_block
                | gimli::DW_TAG_inlined_subroutine
                | gimli::DW_TAG_try_block
                | gimli::DW_TAG_catch_block) => {
                    let states_ranges = entry.has(gimli::DW_AT_ranges) || entry.has(gimli::DW_AT_low_pc);
                    let ranges = if states_ranges {
                        entry.ranges()
                    } else {
                        function.scopes[scope as usize].ranges.clone()
                    };
                    let inlined_result =
                        (tag == gimli::DW_TAG_inlined_subroutine).then(|| entry.inherited_type());
                    ranges_read += ranges.len();
                    open.push((walk.depth, function.scopes.len() as u32));
                    function.scopes.push(Scope { parent: Some(scope), ranges, inlined_result });
                }
                gimli::DW_TAG_GNU_formal_parameter_pack => {}
                _ => walk.skip_children(&entry),
            }
        }
        if walk.failed { Err(self.unit.damaged()) } else { Ok(function) }
    }

    fn variable(
        &self,
        scope: u32,
        evaluator: Evaluator<'_, 'a>,
        types: &DebugInfo,
        ranges_read: &mut usize,
    ) -> Option<Variable> {
        let typed = self.with(gimli::DW_AT_type).filter(|typed| !typed.has(gimli::DW_AT_external))?;
        let ty = typed.ty();
        let is_number =
            matches!(types.described(types.strip(ty)).kind, Kind::Integer | Kind::Float | Kind::Enumeration);
        let mut locations: Vec<Location> = Vec::new();
        let mut is_static = false;
        self.each_location(|range, code| {
            // Long expressions take time, and may have many pieces.
            *ranges_read += 1 + code.len() / 8;
            let is_value = code.len() == 1 || code.last() == Some(&gimli::DW_OP_stack_value.0);
            if is_number && is_value {
                return;
            }
            evaluator.pieces(code, |piece| {
                is_static |= range.is_none() && piece.fixed_address().is_some();
                if !piece.is_thread_local && (piece.in_memory || !is_number) {
                    locations.push(piece.during(range.clone()));
                }
            });
        });
        let is_parameter = self.tag() == gimli::DW_TAG_formal_parameter && !self.is_go_result();
        let name = || typed.member_name().or_else(|| self.with(gimli::DW_AT_name)?.member_name());
        // Go describes a variable that lives on the heap by its address.
        let name = || name().map(|name| name.strip_prefix('&').map_or_else(|| name.clone(), Into::into));
        (!is_static).then(|| Variable { name: name(), ty, scope, is_parameter, locations })
    }

    pub fn prototype(&self) -> Prototype {
        Prototype {
            signature: self.signature(),
            results: match self.language() {
                Language::Go => {
                    self.parameters().filter(Self::is_go_result).map(|it| it.inherited_type()).collect()
                }
                _ => [].into(),
            },
            language: self.origins().last().unwrap_or(*self).language(),
            never_returns: self.origins().any(|entry| entry.flag(gimli::DW_AT_noreturn)),
            entry_registers: None,
        }
    }

    pub fn prototype_entered_at(
        &self,
        address: u64,
        types: &DebugInfo,
        frame_registers: &[u16],
    ) -> Option<Prototype> {
        (self.entry_address(&self.ranges()) == Some(address)).then(|| Prototype {
            entry_registers: self.entry_registers(address, types, frame_registers),
            ..self.prototype()
        })
    }

    fn entry_registers(
        &self,
        entry: u64,
        types: &DebugInfo,
        frame_registers: &[u16],
    ) -> Option<Vec<(u16, TypeId)>> {
        let mut registers: Vec<(u16, TypeId)> = Vec::new();
        let (mut any_in_register, mut any_in_frame) = (false, false);
        for parameter in self.parameters().filter(|it| !it.is_go_result()) {
            let ty = parameter.inherited_type();
            parameter.each_location(|range, code| {
                if range.as_ref().is_some_and(|range| range.start != entry && !range.contains(&entry)) {
                    return;
                }
                any_in_frame |= range.is_none() && code.first() == Some(&gimli::DW_OP_fbreg.0);
                Evaluator { unit: self.unit, frame_base: None }.pieces(code, |piece| {
                    let Some(register) = only_register(&piece).filter(|it| !frame_registers.contains(it))
                    else {
                        return;
                    };
                    any_in_register = true;
                    let offset = piece.bytes.as_ref().map_or(0, |bytes| bytes.start.into());
                    let pointer = match piece.in_memory {
                        true => (offset == 0).then(|| id::with_facet(ty, id::POINTER_FACET)),
                        false => pointer_within(types, ty, offset, &mut { MAX_POINTER_SEARCH }),
                    };
                    if registers.iter().all(|&(known, _)| known != register) {
                        registers.extend(pointer.map(|pointer| (register, pointer)));
                    }
                });
            });
        }
        // Unoptimised code describes only where its prologue puts the parameters.
        (any_in_register || !any_in_frame).then_some(registers)
    }
}

fn only_register(piece: &Piece) -> Option<u16> {
    match piece.expression.terms[..] {
        [(Atom::Register(register) | Atom::EntryValue(register), 1)] if piece.expression.constant == 0 => {
            Some(register)
        }
        _ => None,
    }
}

/// The type of the pointer that starts at an offset, if only one can.
fn pointer_within(types: &DebugInfo, ty: TypeId, offset: u64, steps: &mut usize) -> Option<TypeId> {
    *steps = steps.checked_sub(1)?;
    match &types.get(types.complete(ty)).kind {
        Kind::Pointer(_) | Kind::Reference(_) => (offset == 0).then_some(ty),
        Kind::Array { element, .. } => {
            pointer_within(types, *element, offset.checked_rem(types.get(*element).size)?, steps)
        }
        Kind::Aggregate(aggregate) => {
            let mut pointers = (aggregate.members.iter())
                .filter(|member| {
                    member.role != Role::Discriminant && (member.offset()..member.end()).contains(&offset)
                })
                .filter_map(|member| pointer_within(types, member.ty, offset - member.offset(), steps));
            pointers.next().filter(|&first| pointers.all(|other| other == first))
        }
        _ => None,
    }
}
