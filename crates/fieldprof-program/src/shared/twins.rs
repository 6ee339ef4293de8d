//! Which other functions may have been folded into one, and which of them a call fits.

use std::sync::Arc;

use fieldprof_flow::{Analysis, Outgoing, Target, pointer_parameters};
use fieldprof_types::{DebugInfo, Kind, Language, Signature, Twin, TypeGraph, TypeId, pointee_at, walk};

use super::{Parameters, Reading};
use crate::binary::View;

pub(super) struct Named {
    pub reading: Reading,
    parameters: Parameters,
    pub is_certain: bool,
}

impl Named {
    /// Whether the code uses a parameter in whose type the two differ, and this one's has a like member for each use.
    pub fn fits(&self, debug: &DebugInfo, described: &Self, analysis: &Analysis) -> bool {
        let theirs = |register| described.parameters.iter().find(|it| it.0 == register).map(|it| it.1);
        let pairs = self.parameters.iter().filter_map(|&(register, ty)| Some((ty, theirs(register)?)));
        let pairs: Vec<_> = pairs.filter(|&(own, theirs)| !is_same(debug, own, theirs)).collect();
        let targets = analysis.accesses.iter().filter_map(|access| access.target.as_ref().ok());
        let is_alike = |target: &Target| {
            let &(own, theirs) = pairs.iter().find(|pair| is_same(debug, pair.1, target.ty))?;
            let [own, theirs] = [own, theirs].map(|ty| {
                let mut places = Vec::new();
                walk(debug, ty, target.member.offset, &mut |_, leaf| {
                    places.push((leaf.offset, leaf.remaining))
                });
                places
            });
            Some(own.iter().any(|place| theirs.contains(place)))
        };
        targets.filter_map(is_alike).min() == Some(true)
    }
}

pub(super) enum Twins {
    /// C and C++ leave a trace of each. The described function is the first.
    Named(Vec<Named>),
    /// Rust leaves none, but has no casts either: a call that passes other types is meant for a twin.
    /// These are the described function's parameters.
    Nameless(Parameters),
}

impl Twins {
    /// `None` if the code can only be its own function's. `used` gives the parameters as the code uses them.
    pub fn of(
        view: &View<'_>,
        debug: &DebugInfo,
        entry: u64,
        used: impl FnOnce() -> Vec<(u8, TypeId)>,
    ) -> Option<Self> {
        let twins = debug.twins_at(entry);
        if twins.is_empty() {
            let prototype = debug.prototype_at(entry).filter(|it| it.language == Language::Rust)?;
            let mut parameters = pointer_parameters(view, entry, &prototype);
            let declared = prototype.signature.parameters.iter().map(|&ty| debug.resolve(ty));
            // An optimiser may pass what a reference leads to in its place.
            if declared.filter(|&ty| pointee_at(debug, ty, 0).is_some()).count() > parameters.len() {
                let mut others = used();
                others.retain(|other| parameters.iter().all(|known| known.0 != other.0));
                parameters.extend(others);
            }
            parameters.retain(|&(_, ty)| is_telling(debug, ty));
            return (!parameters.is_empty()).then(|| Self::Nameless(parameters.into()));
        }
        let mut named: Vec<Named> = Vec::new();
        for Twin { name, prototype, is_certain, .. } in &twins {
            let parameters: Parameters = pointer_parameters(view, entry, prototype).into();
            let has_same_types =
                |other: &Named| first_difference(debug, &parameters, &other.parameters).is_none();
            let is_repeat =
                named.iter().any(|other| other.reading.name.as_ref() == Some(name) && has_same_types(other));
            let has_same_shape =
                shape(debug, &prototype.signature).eq(shape(debug, &twins[0].prototype.signature));
            let own = named.first().map(|own| &own.parameters);
            let difference = own.and_then(|own| first_difference(debug, &parameters, own));
            // Only its types could show that an uncertain twin is meant, and a base class shows nothing.
            let can_be_told =
                difference.is_some_and(|(ty, own)| is_telling(debug, ty) && !starts_with(debug, own, ty));
            if is_repeat || !(*is_certain || has_same_shape && can_be_told) {
                continue;
            }
            let stand_in = own.map(|_| parameters.clone());
            if let Some((_, own_type)) = difference {
                named[0].reading.subject.get_or_insert(own_type);
            }
            let reading = Reading { stand_in, name: Some(name.clone()), subject: difference.map(|it| it.0) };
            named.push(Named { reading, parameters, is_certain: *is_certain });
        }
        (named.len() > 1).then_some(Self::Named(named))
    }

    /// The readings that need no caller to prove them.
    pub fn certain(&self, debug: &DebugInfo, entry: u64) -> Vec<Reading> {
        match self {
            Self::Named(all) => all.iter().filter(|it| it.is_certain).map(|it| it.reading.clone()).collect(),
            Self::Nameless(own) => {
                let implementors = debug.implementors_at(entry);
                let is_implementor = |ty| implementors.iter().any(|&other| is_same(debug, ty, other));
                let receiver = own.iter().find(|&&(_, ty)| is_implementor(ty)).copied();
                let others = receiver.into_iter().flat_map(|(receiver, own_type)| {
                    let others = implementors.iter().filter(move |&&ty| !is_same(debug, ty, own_type));
                    others.map(move |&ty| twin_with(debug, own, &[(receiver, Some(debug.resolve(ty)))]))
                });
                let subject = Some(receiver.unwrap_or(own[0]).1);
                others.chain([Reading { subject, ..Reading::default() }]).collect()
            }
        }
    }

    /// The readings that a call may be meant for; `None` if it does not tell. `origin` is the callee
    /// by the caller's debug info.
    pub fn meant_by(
        &self,
        debug: &DebugInfo,
        call: &Outgoing,
        origin: Option<&Arc<str>>,
    ) -> Option<Vec<Reading>> {
        let passed = |register| call.arguments.iter().find(|it| it.0 == register).map_or(&[][..], |it| &it.1);
        let is_passed =
            |&(register, ty): &(u8, TypeId)| passed(register).iter().any(|&it| is_same(debug, it, ty));
        match self {
            Self::Named(all) => {
                // gcc redirects the calls of what it folds, and then names the survivor as their origin.
                let is_origin = |twin: &Named| {
                    origin.is_some()
                        && twin.reading.name.as_ref() == origin
                        && (twin.reading.stand_in.is_some() || all.iter().all(|it| it.is_certain))
                };
                let fit = |twin: &Named| {
                    (twin.parameters.iter().filter(|it| is_passed(it)).count(), is_origin(twin))
                };
                let best = all.iter().map(fit).max()?;
                let fitting = all.iter().filter(|twin| fit(twin) == best);
                let is_unproven = |twin: &Named| !twin.is_certain && fit(&all[0]) == best;
                (best > (0, false)).then(|| {
                    fitting.filter(|twin| !is_unproven(twin)).map(|twin| twin.reading.clone()).collect()
                })
            }
            Self::Nameless(own) => {
                let found = |parameter @ &(register, ty): &(u8, TypeId)| match is_passed(parameter) {
                    true => (register, Some(ty)),
                    false => (register, replacement(debug, ty, passed(register))),
                };
                let found: Vec<_> = own.iter().map(found).collect();
                let is_unchanged =
                    found.iter().zip(&**own).all(|(it, own)| it.1.is_none_or(|ty| ty == own.1));
                let is_confirmed =
                    found.iter().zip(&**own).all(|(it, own)| it.1.is_some() || !is_aggregate(debug, own.1));
                match is_unchanged {
                    true => is_confirmed.then(|| vec![Reading::default()]),
                    false => Some(vec![twin_with(debug, own, &found)]),
                }
            }
        }
    }
}

/// The size of the result and of each parameter, and whether it is a pointer.
fn shape(debug: &DebugInfo, signature: &Signature) -> impl Iterator<Item = (u64, bool)> {
    let types = signature.parameters.iter().chain([&signature.result]).map(|&ty| debug.get(debug.strip(ty)));
    types.map(|ty| (ty.size, matches!(ty.kind, Kind::Pointer(_) | Kind::Reference(_))))
}

/// A nameless twin, of whose parameters some are known. Plain numbers are taken to be the same in both.
fn twin_with(debug: &DebugInfo, own: &[(u8, TypeId)], known: &[(u8, Option<TypeId>)]) -> Reading {
    let parameter = |&(register, ty): &(u8, TypeId)| {
        let known = known.iter().find(|it| it.0 == register).and_then(|it| it.1);
        Some((register, known.or((!is_aggregate(debug, ty)).then_some(ty))?))
    };
    let parameters: Parameters = own.iter().filter_map(parameter).collect();
    let subject = first_difference(debug, &parameters, own).map(|it| it.0);
    Reading { stand_in: Some(parameters), name: None, subject }
}

/// The type that a caller passes in place of the declared one. A part of the declared type is none:
/// that is how a header is cast to its whole.
fn replacement(debug: &DebugInfo, declared: TypeId, passed: &[TypeId]) -> Option<TypeId> {
    let size = debug.get(declared).size;
    let outermost = *passed.first().filter(|&&ty| is_telling(debug, ty))?;
    let is_part = starts_with(debug, declared, outermost);
    if is_part && (is_aggregate(debug, outermost) || debug.get(outermost).size != size) {
        return None;
    }
    let as_large = passed.iter().copied().find(|&ty| debug.get(ty).size == size);
    as_large.or(is_aggregate(debug, outermost).then_some(outermost))
}

fn starts_with(debug: &DebugInfo, whole: TypeId, part: TypeId) -> bool {
    let mut is_part = false;
    walk(debug, whole, 0, &mut |hops, leaf| {
        is_part |= hops.iter().map(|hop| hop.container).chain([leaf.ty]).any(|ty| is_same(debug, ty, part));
    });
    is_part
}

/// The two types of the first register in which both take a pointer, and to different types.
fn first_difference(
    debug: &DebugInfo,
    one: &[(u8, TypeId)],
    other: &[(u8, TypeId)],
) -> Option<(TypeId, TypeId)> {
    one.iter().find_map(|&(register, ty)| {
        other.iter().find(|it| it.0 == register && !is_same(debug, ty, it.1)).map(|it| (ty, it.1))
    })
}

fn is_same(debug: &DebugInfo, one: TypeId, other: TypeId) -> bool {
    one == other || debug.identity(one) == debug.identity(other)
}

fn is_aggregate(debug: &DebugInfo, ty: TypeId) -> bool {
    matches!(debug.get(ty).kind, Kind::Aggregate(_))
}

/// A pointer to bytes or to nothing may stand for any other.
fn is_telling(debug: &DebugInfo, ty: TypeId) -> bool {
    debug.get(ty).size > 1
}
