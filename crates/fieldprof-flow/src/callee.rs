//! What a call does to its caller's registers, and what it says of their types.

use std::rc::Rc;

use fieldprof_types::{Prototype, TypeId};
use hashbrown::HashMap;

use crate::effect::{Body, Control, Destination, Register};
use crate::routine::{self, Routine};
use crate::x86::abi::{self, CALLER_SAVED, Passing};
use crate::{Binary, Origin, Slot, x86};

/// How many functions are looked at to learn which registers a call leaves alone.
const MOST_OUTLINES: usize = 24;

/// What a function's own instructions do that matters to its callers.
#[derive(Clone, Debug)]
pub struct Outline {
    pub(crate) writes: u16,
    pub(crate) callees: Vec<u64>,
    pub(crate) may_return: bool,
    /// For a PLT entry, the slot that it jumps through.
    pub(crate) slot: Option<u64>,
}

impl Outline {
    /// Looks at the function with this entry.
    pub fn read(binary: &dyn Binary, entry: u64) -> Self {
        x86::read_outline(binary, entry)
    }
}

/// Functions that the compiler calls for its own purposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intrinsic {
    /// A retpoline: a call through this register.
    IndirectThunk(Register),
    ReturnThunk,
    /// A tracing hook, which keeps every register.
    Hook,
    TlsAddress,
}

impl Intrinsic {
    fn named(name: &str) -> Option<Self> {
        match name {
            "__fentry__" | "mcount" | "_mcount" | "__rust_probestack" => return Some(Self::Hook),
            "__x86_return_thunk" => return Some(Self::ReturnThunk),
            "__tls_get_addr" => return Some(Self::TlsAddress),
            // The first thunk shares its address with the array of them all.
            "__x86_indirect_thunk_array" => return Some(Self::IndirectThunk(abi::RAX)),
            _ => {}
        }
        let register = ["__x86_indirect_thunk_", "__llvm_retpoline_"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))?;
        abi::REGISTER_NAMES
            .iter()
            .position(|&known| known == register)
            .map(|number| Self::IndirectThunk(number as u8))
    }
}

#[derive(Debug)]
pub(crate) struct Callee<'a> {
    /// `None` for a function of another binary.
    pub entry: Option<u64>,
    pub name: Option<&'a str>,
    /// `None` without a prototype.
    pub passing: Option<Passing>,
    pub clobbers: u16,
    pub never_returns: bool,
    pub intrinsic: Option<Intrinsic>,
    pub routine: Option<&'static Routine>,
}

impl<'a> Callee<'a> {
    pub fn at(binary: &'a dyn Binary, address: u64, from: u64) -> Self {
        let outline = binary.outline(address);
        let symbol = binary.symbol_at(address).filter(|(_, range)| range.start == address);
        if let Some(callee) =
            outline.slot.filter(|_| symbol.is_none()).and_then(|slot| Self::through(binary, slot, from))
        {
            return callee;
        }
        let callee = Self::describe(binary, Some(address), symbol.map(|symbol| symbol.0), from);
        Self {
            clobbers: if callee.intrinsic.is_some() { callee.clobbers } else { clobbers(binary, address) },
            never_returns: callee.never_returns || (!outline.may_return && callee.intrinsic.is_none()),
            ..callee
        }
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

    fn describe(binary: &'a dyn Binary, entry: Option<u64>, name: Option<&'a str>, from: u64) -> Self {
        let intrinsic = name.and_then(Intrinsic::named);
        let routine = name.and_then(routine::named);
        let never_returns = name.is_some_and(routine::never_returns);
        let needs_prototype = intrinsic.is_none() && !routine.is_some_and(|routine| routine.takes_bytes);
        let prototype = needs_prototype.then(|| binary.prototype(entry, name, from)).flatten();
        Self {
            entry,
            name,
            passing: prototype.as_deref().map(|prototype| passing(binary, prototype, name)),
            clobbers: if intrinsic == Some(Intrinsic::Hook) { 0 } else { CALLER_SAVED },
            never_returns: never_returns || prototype.is_some_and(|prototype| prototype.never_returns),
            intrinsic,
            routine,
        }
    }
}

fn passing(binary: &dyn Binary, prototype: &Prototype, symbol: Option<&str>) -> Passing {
    match symbol.map_or(Derivation::None, Derivation::of) {
        Derivation::CoroutinePart => Passing::default(),
        derivation => Passing::of_prototype(binary.types(), prototype, derivation == Derivation::Clone),
    }
}

/// The registers (DWARF numbers) in which the code at an entry takes pointers if it has this
/// prototype, each with the type pointed to.
pub fn pointer_parameters(binary: &dyn Binary, entry: u64, prototype: &Prototype) -> Vec<(u8, TypeId)> {
    passing(binary, prototype, binary.symbol_at(entry).map(|symbol| symbol.0)).arguments
}

/// A call that names a function of its own binary.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DirectCall {
    /// That function's entry.
    pub callee: u64,
    /// Whether the function is a known routine, or a thunk that may lead to one.
    pub may_reach_routine: bool,
}

impl DirectCall {
    /// The one that returns to an address. It takes no analysis of the calling function.
    pub fn returning_to(binary: &dyn Binary, return_address: u64) -> Option<Self> {
        let callee = x86::direct_call_before(binary, return_address)?;
        let (name, _) = binary.symbol_at(callee).filter(|(_, range)| range.start == callee)?;
        Some(Self {
            callee,
            may_reach_routine: routine::named(name).is_some() || Intrinsic::named(name).is_some(),
        })
    }
}

/// How the compiler made a function from the one that its debug info describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Derivation {
    /// It is that function.
    None,
    /// A copy or part, whose parameters may have changed.
    Clone,
    /// A coroutine after its first suspension. It takes only its frame, and returns nothing.
    CoroutinePart,
}

impl Derivation {
    /// Goes by the suffixes of a symbol. An unknown one may stand for any change.
    fn of(symbol: &str) -> Self {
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

/// The registers that a local function and all that it calls may write.
fn clobbers(binary: &dyn Binary, entry: u64) -> u16 {
    let (mut reached, mut next, mut writes) = (vec![entry], 0, 0);
    while let Some(&function) = reached.get(next) {
        next += 1;
        let intrinsic = binary.symbol_at(function).and_then(|(name, _)| Intrinsic::named(name));
        if matches!(intrinsic, Some(Intrinsic::Hook | Intrinsic::ReturnThunk)) {
            continue;
        }
        let outline = binary.outline(function);
        writes |= outline.writes;
        if writes == CALLER_SAVED
            || intrinsic.is_some()
            || reached.len() + outline.callees.len() > MOST_OUTLINES
        {
            return CALLER_SAVED;
        }
        for &callee in &outline.callees {
            if !reached.contains(&callee) {
                reached.push(callee);
            }
        }
    }
    writes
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
        match (callee.intrinsic, *control) {
            (Some(Intrinsic::IndirectThunk(register)), Control::Call(_)) => {
                *control = Control::Call(Destination::Indirect(register))
            }
            (Some(Intrinsic::IndirectThunk(register)), Control::Jump(_)) => {
                *control = Control::Jump(Destination::Indirect(register))
            }
            (Some(Intrinsic::ReturnThunk), Control::Jump(_)) => *control = Control::Return,
            _ => drop(callees.insert(index as u32, Rc::clone(callee))),
        }
    }
    callees
}
