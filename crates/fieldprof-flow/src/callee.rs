//! What a call does to its caller's registers, and what it says of their types.

use std::rc::Rc;

use fieldprof_isa::{Abi, Body, Control, Convention, Destination, Helper, Origin, RegisterSet};
use hashbrown::HashMap;

use crate::binary::{Binary, Slot};
use crate::known::go;
use crate::known::routine::{self, Routine};
use crate::passing::{Passing, convention_of};
use crate::sketch;

#[derive(Debug)]
pub(crate) struct Callee<'a> {
    /// `None` for a function of another binary.
    pub entry: Option<u64>,
    pub name: Option<&'a str>,
    pub convention: &'static Convention,
    /// `None` without a prototype.
    pub passing: Option<Passing>,
    pub clobbers: RegisterSet,
    pub never_returns: bool,
    pub helper: Option<Helper>,
    pub routine: Option<Routine>,
}

impl<'a> Callee<'a> {
    pub fn at(binary: &'a dyn Binary, address: u64, from: u64) -> Self {
        let mut sketch = binary.sketch(address);
        let address = sketch.veneer.inspect(|&target| sketch = binary.sketch(target)).unwrap_or(address);
        let is_hook = |name| binary.architecture().helper(name) == Some(Helper::Hook);
        let symbol =
            binary.symbol_at(address).filter(|(name, range)| range.start == address || is_hook(name));
        if let Some(callee) =
            sketch.slot.filter(|_| symbol.is_none()).and_then(|slot| Self::through(binary, slot, from))
        {
            return callee;
        }
        let mut callee = Self::describe(binary, Some(address), symbol.map(|symbol| symbol.0), from);
        if matches!(callee.helper, None | Some(Helper::Atomic { .. })) {
            // Go's compiler does not look at what a callee keeps.
            if callee.convention.abi != Abi::Go {
                callee.clobbers = sketch::clobbers(binary, address, callee.clobbers);
            }
            callee.never_returns |= !sketch.may_return;
        }
        callee
    }

    pub fn through(binary: &'a dyn Binary, slot: u64, from: u64) -> Option<Self> {
        Some(match binary.slot_at(slot)? {
            Slot::Import(name) => Self::describe(binary, None, Some(name), from),
            Slot::Address(entry) => {
                Self::describe(binary, Some(entry), binary.symbol_at(entry).map(|symbol| symbol.0), from)
            }
            _ => return None,
        })
    }

    pub fn describe(binary: &'a dyn Binary, entry: Option<u64>, name: Option<&'a str>, from: u64) -> Self {
        let architecture = binary.architecture();
        let helper = name.and_then(|name| architecture.helper(name));
        let routine = name.and_then(routine::named).or_else(|| Routine::of_helper(helper?));
        let needs_prototype = helper.is_none() && !routine.is_some_and(|routine| routine.takes_bytes);
        let prototype = needs_prototype.then(|| binary.prototype(entry, name, from)).flatten();
        let prototype = prototype.as_deref();
        let usual = if name.is_some_and(go::is_run_time) { Abi::Go } else { Abi::Platform };
        let convention = prototype.map_or(architecture.convention(usual), |it| convention_of(binary, it));
        Self {
            entry,
            name,
            convention,
            passing: prototype.map(|prototype| Passing::of_prototype(binary, prototype, name)),
            clobbers: match helper {
                Some(Helper::Hook) => RegisterSet::NONE,
                Some(Helper::WriteBarrier(buffer)) => RegisterSet::of(&[buffer]),
                _ => convention.clobbered,
            },
            never_returns: name.is_some_and(routine::never_returns)
                || prototype.is_some_and(|it| it.never_returns),
            helper,
            routine,
        }
    }
}

/// A call that names a function of its own binary.
#[derive(Clone, Copy, Debug)]
pub struct DirectCall {
    /// That function's entry.
    pub callee: u64,
    /// Whether the function is a known routine, or a thunk that may lead to one.
    pub may_reach_routine: bool,
}

impl DirectCall {
    /// The one that returns to an address. It takes no analysis of the calling function.
    pub fn returning_to(binary: &dyn Binary, return_address: u64) -> Option<Self> {
        let callee = sketch::direct_call_before(binary, return_address)?;
        let (name, _) = binary.symbol_at(callee).filter(|(_, range)| range.start == callee)?;
        Some(Self {
            callee,
            may_reach_routine: routine::named(name).is_some() || binary.architecture().helper(name).is_some(),
        })
    }
}

/// The known callee of each call and tail call, by instruction index.
pub(crate) type Callees<'a> = HashMap<u32, Rc<Callee<'a>>>;

/// Finds the callees of a function, and rewrites calls to thunks as what the thunks do.
pub(crate) fn resolve_calls<'a>(binary: &'a dyn Binary, body: &mut Body, from: u64) -> Callees<'a> {
    let mut by_address: HashMap<u64, Option<Rc<Callee<'a>>>> = HashMap::new();
    let mut callees = Callees::new();
    for index in 0..body.operations.len() {
        let operation = &body.operations[index];
        let callee = match operation.control {
            Control::Jump(Destination::Direct(target)) | Control::Branch(target)
                if body.index_of(target).is_some() =>
            {
                continue;
            }
            Control::Call(Destination::Direct(target))
            | Control::Jump(Destination::Direct(target))
            | Control::Branch(target) => {
                by_address.entry(target).or_insert_with(|| Some(Rc::new(Callee::at(binary, target, from))))
            }
            Control::Call(_) | Control::Jump(_) => {
                let Some(slot) = operation.memory.map(|memory| memory.address) else { continue };
                if slot.base.is_some()
                    || slot.index.is_some()
                    || !matches!(slot.origin, Origin::Absolute | Origin::Image)
                {
                    continue;
                }
                let slot = slot.constant as u64;
                by_address.entry(slot).or_insert_with(|| Callee::through(binary, slot, from).map(Rc::new))
            }
            _ => continue,
        };
        let Some(callee) = callee else { continue };
        let control = &mut body.operations[index].control;
        match (callee.helper, *control) {
            (Some(Helper::IndirectThunk(register)), Control::Call(_)) => {
                *control = Control::Call(Destination::Indirect(register))
            }
            (Some(Helper::IndirectThunk(register)), Control::Jump(_)) => {
                *control = Control::Jump(Destination::Indirect(register))
            }
            (Some(Helper::ReturnThunk), Control::Jump(_)) => *control = Control::Return,
            _ => drop(callees.insert(index as u32, Rc::clone(callee))),
        }
    }
    callees
}

/// Go returns results in many more registers than the decoder expects.
pub(crate) fn widen_results(body: &mut Body, callees: &Callees<'_>, convention: &Convention) {
    for at in 0..body.operations.len() as u32 {
        match callees.get(&at).and_then(|callee| callee.helper) {
            _ if !body.operations[at as usize].traits.is_call => {}
            Some(Helper::WriteBarrier(buffer)) => body.set_results(at, &[buffer]),
            _ => body.set_results(at, convention.results),
        }
    }
}
