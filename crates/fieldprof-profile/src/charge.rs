//! Decides which access, and which member, the samples of one tally are charged to.

use std::borrow::Cow;
use std::sync::Arc;

use fieldprof_flow::{Access, Blame, Facts, Operand, Reason, Skid, Target, is_collector};
use fieldprof_image::FileId;
use fieldprof_perfdata::Precision;
use fieldprof_program::{Program, Readings};
use fieldprof_types::{Kind, Language, Step, TypeGraph};

use crate::fold::{Datum, Fold, Key, Side, SiteId, Spot};
use crate::untyped::Untyped;

#[derive(Clone)]
pub(crate) struct Charge<'a> {
    /// The binary that holds the instruction.
    pub file: Option<FileId>,
    /// The instruction's link-time address, or its offset if the binary is not at hand.
    pub address: u64,
    pub access: Result<Cow<'a, Access>, Untyped>,
    /// The routine that the instruction calls, and in which the samples fell.
    pub via: Option<&'static str>,
    pub is_approximate: bool,
    pub earlier_stores: Vec<&'a Access>,
    /// The operand that, with the sampled registers, gives the data's address.
    pub operand: Option<Operand>,
    /// The access of the sampled function that the samples stand for, wherever they are charged.
    pub own: Result<u64, Untyped>,
    /// How many calls above the sampled function the instruction lies.
    pub height: usize,
    /// For a routine, the access through each pointer that it is passed.
    pub sides: Vec<(u8, Access)>,
}

/// The member that samples count for.
pub(crate) struct Answer<'a> {
    /// The binary whose types describe it.
    pub file: FileId,
    pub target: &'a Target,
    /// The other object of a copy or comparison.
    pub counterpart: Option<&'a Target>,
    pub element: Option<u64>,
    pub variable: Option<&'a Arc<str>>,
}

impl<'a> Charge<'a> {
    fn new(file: Option<FileId>, address: u64, access: Result<Cow<'a, Access>, Untyped>) -> Self {
        let own = match access.as_ref().map(|access| (access.address, &access.target)) {
            Ok((_, &Err(reason @ (Reason::Stack | Reason::StackCanary)))) => Err(reason.into()),
            Ok((address, _)) => Ok(address),
            Err(&reason) => Err(reason),
        };
        Self {
            own,
            height: 0,
            sides: Vec::new(),
            file,
            address,
            access,
            via: None,
            is_approximate: false,
            earlier_stores: Vec::new(),
            operand: None,
        }
    }

    /// `analysis` is that of the sampled function, if its binary is at hand.
    pub fn of(fold: &Fold, key: &Key, analysis: Option<Result<&'a Facts<'_>, Reason>>) -> Self {
        let own = match fold.sites.spot(key.site) {
            Spot::Nowhere(cause) => return Self::new(None, 0, Err(cause)),
            Spot::In(file, offset) => match (fold.binaries.get(file).locate(offset), analysis) {
                (Err(cause), _) => Self::new(Some(file), offset, Err(cause)),
                (Ok((_, address)), _) if key.side == Side::Fetched => {
                    return Self::new(Some(file), address, Err(Untyped::InstructionFetch));
                }
                (Ok((program, address)), _)
                    if program.language() == Language::Go && is_collecting(fold, key) =>
                {
                    return Self::new(Some(file), address, Err(Reason::Collector.into()));
                }
                (Ok((_, address)), Some(Ok(analysis))) => Self::within(fold, key, file, address, analysis),
                (Ok((_, address)), Some(Err(reason))) => Self::new(Some(file), address, Err(reason.into())),
                (Ok((_, address)), None) => Self::new(Some(file), address, Err(Reason::NoFunction.into())),
            },
        };
        match Self::to_routine(fold, key) {
            Some(call) if call.is_typed() || !own.is_member(fold) => {
                Self { operand: own.operand, own: own.own, ..call }
            }
            _ => own,
        }
    }

    fn within(fold: &Fold, key: &Key, file: FileId, address: u64, analysis: &'a Facts<'_>) -> Self {
        let nothing = |address, reason: Reason| Self::new(Some(file), address, Err(reason.into()));
        match analysis.blame(address, skid(key)) {
            Blame::Access { access, is_approximate, earlier_stores, registers_hold, .. } => Self {
                is_approximate,
                earlier_stores,
                operand: registers_hold.then(|| access.operand_afterwards()),
                ..Self::new(Some(file), access.address, Ok(Cow::Borrowed(access)))
            },
            Blame::Nothing { address, reason, .. } => nothing(address, reason),
            _ => {
                let caller =
                    fold.callers.get(key.callers).immediate().and_then(|site| Caller::at(fold, site));
                match caller.map(|it| (it.file, it.program.call_returning_to(it.return_address))) {
                    Some((file, Ok(Some(call)))) => {
                        let charge = Self::new(Some(file), call.address, Ok(Cow::Owned(call)));
                        Self { own: Err(Reason::UnknownCaller.into()), height: 1, ..charge }
                    }
                    Some((_, Ok(None))) => nothing(address, Reason::NoMemoryAccess),
                    _ => nothing(address, Reason::UnknownCaller),
                }
            }
        }
    }

    /// The outermost call wins: a mutex's slow path takes a spinlock of its own.
    fn to_routine(fold: &Fold, key: &Key) -> Option<Self> {
        let callers = Some(fold.callers.get(key.callers)).filter(|callers| callers.may_lead_to_routine)?;
        let callees = std::iter::once(&key.site).chain(callers.sites());
        let calls = callers.sites().iter().zip(callees).zip(1..).filter_map(|((&site, &callee), height)| {
            let caller @ Caller { program, return_address, .. } = Caller::at(fold, site)?;
            let tail_call = || match fold.sites.spot(callee) {
                // A chain that may skip a frame cannot tell a tail call from a call.
                _ if callers.immediate().is_none() => None,
                Spot::In(file, offset) if file == caller.file => {
                    let running = program.image().address_of_offset(offset)?;
                    program.tail_routine_returning_to(return_address, Some(running))
                }
                _ => program.tail_routine_returning_to(return_address, None),
            };
            let call = program.routine_returning_to(return_address).or_else(tail_call)?;
            let charge = Self::new(Some(caller.file), call.access.address, Ok(Cow::Owned(call.access)));
            Some(Self {
                via: Some(call.name),
                is_approximate: callers.may_be_late,
                height,
                sides: call.sides,
                ..charge
            })
        });
        calls.max_by_key(Self::is_typed)
    }

    fn is_typed(&self) -> bool {
        self.access.as_ref().is_ok_and(|access| access.target.is_ok() || access.source.is_some())
    }

    fn is_member(&self, fold: &Fold) -> bool {
        let target = self.access.as_ref().ok().and_then(|access| access.target.as_ref().ok());
        target.zip(self.file).is_some_and(|(target, file)| has_members(fold, file, target))
    }

    /// Whether the samples count as stores, and their member. `None` if there is no access.
    pub fn answer<'s>(&'s self, fold: &'s Fold, key: Key) -> (Option<bool>, Result<Answer<'s>, Untyped>) {
        let (access, file) = match (&self.access, self.file) {
            (Ok(access), Some(file)) => (access, file),
            (access, _) => return (None, Err(access.as_ref().err().copied().unwrap_or(Untyped::NoMapping))),
        };
        let (destination, source) =
            (access.target.as_ref().map_err(|&reason| reason), access.source.as_deref());
        let is_copy = access.is_store && access.has_source;
        let is_member =
            |target: Option<&Target>| target.is_some_and(|target| has_members(fold, file, target));
        // Between a member and a bare buffer, only the member is something to act on.
        let only_source_is_member = self.via.is_some() && is_member(source) && !is_member(destination.ok());
        let takes_source = match key.side {
            Side::Read if is_copy => true,
            Side::Written if is_copy => false,
            _ => only_source_is_member,
        };
        let (target, counterpart) = match source {
            Some(source) if takes_source => (Ok(source), destination.ok()),
            None if takes_source => (Err(Reason::UntrackedRegister), destination.ok()),
            _ => (destination, source),
        };
        let answer = |file, target: &'s Target, element| Answer {
            file,
            target,
            counterpart,
            element,
            variable: target.variable.as_ref(),
        };
        let answer = match (target, fold.data.get(key.datum).filter(|datum| datum.file == file)) {
            (Ok(target), Some(datum)) if is_overlay(fold, target, datum) => {
                Ok(Answer { variable: datum.target.variable.as_ref(), ..answer(file, target, None) })
            }
            (_, Some(datum)) => Ok(answer(datum.file, &datum.target, datum.element)),
            (target, None) => target.map(|target| answer(file, target, None)).map_err(Untyped::from),
        };
        (Some(access.is_store && !takes_source), answer)
    }
}

/// Whether a sample lies in Go's garbage collector, or in what that has called.
fn is_collecting(fold: &Fold, key: &Key) -> bool {
    let sites = std::iter::once(&key.site).chain(fold.callers.get(key.callers).sites());
    sites.filter_map(|&site| Caller::at(fold, site)).any(|Caller { program, return_address, .. }| {
        program.image().function_at(return_address.wrapping_sub(1)).is_some_and(|it| is_collector(it.name))
    })
}

/// Whether the code knows better than the address: it has cast a struct onto a global buffer or
/// union, or has narrowed the same bytes down to one arm or bitfield.
fn is_overlay(fold: &Fold, known: &Target, datum: &Datum) -> bool {
    let found = &datum.target;
    if known.ty == found.ty {
        return known.member.offset == found.member.offset && found.member.steps.arms().len() > 1;
    }
    let is_plain_storage =
        matches!(found.member.steps.last(), None | Some(Step::Element(_) | Step::OneOf { .. }));
    is_plain_storage && has_members(fold, datum.file, known) && !is_same_type(fold, known, datum)
}

fn is_same_type(fold: &Fold, known: &Target, datum: &Datum) -> bool {
    let debug = program(fold, datum.file).and_then(|program| program.debug());
    debug.is_some_and(|debug| debug.identity(known.ty) == debug.identity(datum.target.ty))
}

fn has_members(fold: &Fold, file: FileId, target: &Target) -> bool {
    let debug = program(fold, file).and_then(|program| program.debug());
    debug.is_some_and(|debug| matches!(debug.get(target.ty).kind, Kind::Aggregate(_)))
}

/// What the sampled function, which has this entry, was running as.
pub(crate) fn readings(fold: &Fold, key: &Key, program: &Program, entry: u64) -> Readings {
    let callers = fold.callers.get(key.callers);
    let file = fold.sites.spot(key.site).file();
    let sites = callers.sites().iter().take_while(|_| callers.immediate().is_some());
    let in_binary =
        sites.map_while(|&site| Caller::at(fold, site).filter(|caller| Some(caller.file) == file));
    program.readings(entry, &Vec::from_iter(in_binary.map(|caller| caller.return_address)))
}

/// The return addresses on a sample's stack, innermost first, as far as their binaries are at hand.
pub(crate) fn returns<'f>(fold: &'f Fold, key: &Key, most: usize) -> Vec<(&'f Program, u64)> {
    let callers =
        fold.callers.get(key.callers).all().iter().take(most).map_while(|&site| Caller::at(fold, site));
    callers.map(|caller| (caller.program, caller.return_address)).collect()
}

pub(crate) fn skid(key: &Key) -> Skid {
    match key.precision {
        Precision::Exact => Skid::Exact,
        Precision::ConstantSkid => Skid::OneInstruction,
        Precision::UnknownSkid => Skid::Interrupt,
    }
}

pub(crate) fn program<'f>(fold: &'f Fold, file: FileId) -> Option<&'f Arc<Program>> {
    fold.binaries.get(file).program().ok()
}

/// A call that a sample's stack leads back to.
#[derive(Clone, Copy)]
struct Caller<'f> {
    file: FileId,
    program: &'f Program,
    return_address: u64,
}

impl<'f> Caller<'f> {
    fn at(fold: &'f Fold, site: SiteId) -> Option<Self> {
        let Spot::In(file, offset) = fold.sites.spot(site) else { return None };
        let (program, address) = fold.binaries.get(file).locate(offset).ok()?;
        Some(Self { file, program, return_address: address.wrapping_add(1) })
    }
}
