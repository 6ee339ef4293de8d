//! The accesses that a tally's samples may stand for. Their addresses later decide between them.

use std::borrow::Cow;

use fieldprof_flow::provenance::{Locator, Provenance};
use fieldprof_flow::{Access, Facts, Operand, Reason};
use fieldprof_isa::Register;
use fieldprof_perfdata::Precision;

use crate::cause::Probe;
use crate::charge::Charge;
use crate::fold::{Fold, Key, Side};
use crate::owner::parameter_behind;
use crate::untyped::Untyped;

/// Where the pointer of an access is found, in the function that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Start {
    Operand,
    /// The second operand of a string instruction.
    Source,
    /// What the call passes to a routine in this register.
    Argument(Register),
}

pub(super) struct Suspect<'a> {
    pub charge: Charge<'a>,
    pub side: Side,
    pub start: Start,
    pub probe: Option<Probe>,
    /// Whether the sampled instruction is known not to wait for data.
    pub is_idle: bool,
    /// Whether the access is yet to come, so that the samples only tell its address.
    pub is_ahead: bool,
}

/// The first is what the samples are charged to, unless another is found to wait for its data.
pub(super) fn suspects<'a>(
    fold: &Fold,
    key: &Key,
    charge: Charge<'a>,
    function: Option<(&'a Facts<'_>, &Provenance, u64)>,
) -> Vec<Suspect<'a>> {
    use Reason::{NoMemoryAccess, Stack, StackCanary};
    let is_idle = matches!(charge.own, Err(Untyped::Analysis(NoMemoryAccess | Stack | StackCanary)));
    let answer = charge.answer(fold, *key).1.ok();
    let charged_side =
        charge.sides.iter().find(|side| side.1.target.as_ref().ok() == answer.as_ref().map(|it| it.target));
    let start = charged_side.or(charge.sides.first()).map_or(Start::Operand, |side| Start::Argument(side.0));
    let mut all = vec![Suspect { charge, side: key.side, start, probe: None, is_idle, is_ahead: false }];
    let Some((facts, provenance, sampled)) = function else { return all };
    let charge = all[0].charge.clone();
    let alternative = |access: Cow<'a, Access>, side, start, probe| Suspect {
        charge: Charge {
            address: access.address,
            access: Ok(access),
            earlier_stores: Vec::new(),
            ..charge.clone()
        },
        side,
        start,
        probe: Some(probe),
        is_idle: false,
        is_ahead: false,
    };

    if let Some(touch) = charge.own.ok().and_then(|address| provenance.touch_at(address)) {
        let own = Probe::new(touch, touch.locator, sampled, key.precision != Precision::UnknownSkid);
        all[0].probe = Some(own.clone());
        let source = touch.source.as_deref().filter(|_| key.side == Side::Unknown).map(|(cell, register)| {
            let operand = Operand { base: Some(*register), ..Operand::default() };
            (cell, Probe::new(touch, Some(Locator::Address(operand)), sampled, false))
        });
        if charge.via.is_some() {
            for (cell, probe) in source.into_iter().chain([(&touch.cell, own)]).filter(|_| charge.height == 1)
            {
                let register = parameter_behind(provenance, cell.pointer);
                let side =
                    charge.sides.iter().find(|side| Some(side.0) == register && charge.sides.len() > 1);
                all.extend(side.map(|(register, access)| {
                    alternative(Cow::Owned(access.clone()), Side::Unknown, Start::Argument(*register), probe)
                }));
            }
        } else if let (Some((_, probe)), Ok(access)) = (source, &charge.access) {
            all.push(alternative(access.clone(), Side::Read, Start::Source, probe));
        }
    }
    if charge.height == 0 && key.precision == Precision::UnknownSkid {
        for store in facts.stores_around(sampled).into_iter().filter(|store| store.address != charge.address)
        {
            let Some(touch) = provenance.touch_at(store.address) else { continue };
            let probe = Probe::new(touch, touch.locator, sampled, false);
            all.push(alternative(Cow::Borrowed(store), Side::Unknown, Start::Operand, probe));
            all.last_mut().expect("one was pushed").charge.is_approximate = true;
        }
        for access in facts.self_erasing_from(sampled) {
            let Some(touch) = provenance.touch_at(access.address) else { continue };
            let probe = Probe::new(touch, Some(Locator::Address(access.operand)), sampled, false);
            let suspect = alternative(Cow::Borrowed(access), Side::Unknown, Start::Operand, probe);
            all.push(Suspect { is_ahead: true, ..suspect });
        }
    }
    all
}
