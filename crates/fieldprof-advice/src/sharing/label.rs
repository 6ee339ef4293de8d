//! Names the data that each use of a line touches.

use std::ops::Range;

use fieldprof_flow::{Storage, Target, member_of_global};
use fieldprof_profile::CacheLine;
use fieldprof_types::{DebugInfo, Global, Language, Step, Steps, TypeGraph, TypeId, without_indexes};

use crate::nesting::{Nesting, aggregate, nestings};
use crate::watch::{Line, Party, Site, Sites};
use crate::{library, words};

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Datum {
    /// A member of one of the program's own types.
    Member(Steps),
    /// The same, in a global variable.
    MemberOf(String, Steps),
    Global(String),
    /// What a variable points to.
    Pointee(String),
    /// A member of a library's type.
    Foreign(Steps),
    /// A position in the line.
    Byte(u64),
}

/// A use of a line, with the name of its data.
#[derive(Clone)]
pub(crate) struct Contender<'w> {
    pub party: Party,
    pub site: &'w Site,
    /// The addresses that it touches.
    pub bytes: Range<u64>,
    pub type_name: Option<String>,
    pub(super) datum: Datum,
    pub global: Option<String>,
    /// Where the object of that type starts.
    pub object: Option<u64>,
    pub language: Language,
}

impl Contender<'_> {
    pub(super) fn field(&self) -> String {
        match &self.datum {
            Datum::Member(path) | Datum::Foreign(path) => path.to_string(),
            Datum::MemberOf(variable, path) => format!("{variable}.{path}"),
            Datum::Global(variable) => variable.clone(),
            Datum::Pointee(variable) => format!("*{variable}"),
            Datum::Byte(byte) => words::unnamed(*byte),
        }
    }

    /// Among neighbouring globals, a member goes by its variable too.
    pub(super) fn by_variable(&self) -> Self {
        let (Some(variable), Datum::Member(path)) = (&self.global, &self.datum) else { return self.clone() };
        Self { datum: Datum::MemberOf(variable.clone(), path.clone()), ..self.clone() }
    }
}

/// An aggregate at a known address.
struct Object<'w> {
    types: &'w DebugInfo,
    ty: TypeId,
    bytes: Range<u64>,
}

/// By address.
pub(super) fn contenders<'w>(sites: &'w Sites, line: &Line, size: CacheLine) -> Vec<Contender<'w>> {
    let parties = line.contenders();
    let objects: Vec<_> = parties.iter().filter_map(|party| object(sites.get(party.site), party)).collect();
    parties.into_iter().map(|party| contender(sites.get(party.site), party, &objects, size)).collect()
}

fn object<'w>(site: &'w Site, party: &Party) -> Option<Object<'w>> {
    let (types, target) = (site.program.debug()?, site.access.target.as_ref().ok()?);
    aggregate(types, target.ty).filter(|_| !target.is_indexed)?;
    let start = party.address.checked_sub(target.member.offset)?;
    Some(Object { types, ty: target.ty, bytes: start..start.saturating_add(types.get(target.ty).size) })
}

fn contender<'w>(site: &'w Site, party: Party, objects: &[Object<'w>], line: CacheLine) -> Contender<'w> {
    let bytes = party.address..party.address.saturating_add(site.access.width.max(1).into());
    let unnamed = Datum::Byte(line.offset_of(party.address));
    let Some((types, target, is_global)) = best_target(site, &party, objects) else {
        let (type_name, global, object) = Default::default();
        return Contender {
            party,
            site,
            bytes,
            type_name,
            datum: unnamed,
            global,
            object,
            language: Language::C,
        };
    };
    let global = target.variable.as_deref().filter(|_| is_global).map(without_array);
    let datum = match (own_path(types, &target), &global, &target.variable) {
        (Some(path), ..) => Datum::Member(path),
        (_, Some(global), _) => Datum::Global(global.clone()),
        (.., Some(variable)) => Datum::Pointee(variable.to_string()),
        _ if target.member.steps.is_empty() => unnamed,
        _ => Datum::Foreign(target.member.steps.in_any_element()),
    };
    let type_name = Some(types.name(target.ty).to_string());
    let object = party.address.checked_sub(target.member.offset).filter(|_| !target.is_indexed);
    let language = types.language_of(target.ty);
    Contender { party, site, bytes, type_name, datum, global, object, language }
}

/// The path as far as it is in the program's own types: `sent`, not `sent._M_i`.
fn own_path(types: &DebugInfo, target: &Target) -> Option<Steps> {
    let is_own = |level: &&Nesting| {
        let language = aggregate(types, level.ty).map_or(Language::C, |it| it.language);
        library::origin(&types.name(level.ty), language, types.declared_at(level.ty).as_ref()).is_none()
    };
    let (path, levels) = (target.member.steps.in_any_element(), nestings(types, target.ty, &target.member));
    if levels.last().is_none_or(|last| is_own(&last)) {
        return Some(path).filter(|path| !path.is_empty());
    }
    let last = levels.iter().rfind(is_own)?;
    let name = aggregate(types, last.ty)?.members[last.member].name.as_deref();
    let Some((mut own, rest)) = name.and_then(|name| path.split_after(name)) else { return Some(path) };
    own.0.extend(rest.has_elements().then_some(Step::Element(None)));
    Some(own)
}

/// A global says most. A pointer to a mere `long` or mutex gets its name from the largest object
/// that other code shows to lie around it.
fn best_target<'w>(
    site: &'w Site,
    party: &Party,
    objects: &[Object<'w>],
) -> Option<(&'w DebugInfo, Target, bool)> {
    let width = site.access.width;
    let global = party.link_address.and_then(|address| site.program.data_at(address, width));
    let own = site.program.debug().zip(site.access.target.as_ref().ok());
    let own_size = own.map_or(0, |(types, target)| types.get(target.ty).size);
    if let Some((types, mut global)) = site.program.debug().zip(global) {
        // A global may be a pool of bytes in which the code keeps something else.
        if let Some((_, own)) = own.filter(|_| own_size >= types.get(global.ty).size)
            && aggregate(types, own.ty).is_some()
            && aggregate(types, global.ty).is_none()
        {
            let variable = global.variable.take();
            global = own.clone();
            global.variable = variable;
        }
        return Some((types, global, true));
    }
    let size = |object: &&Object| object.bytes.end - object.bytes.start;
    let around = objects.iter().filter(|object| object.bytes.contains(&party.address)).max_by_key(size);
    let named = around.filter(|object| size(object) > own_size).and_then(|object| {
        let place = Global::new("".into(), object.ty, object.bytes.start);
        Some((object.types, member_of_global(object.types, &place, party.address, width)?, false))
    });
    named.or_else(|| own.map(|(types, own)| (types, own.clone(), own.storage == Storage::Global)))
}

fn without_array(variable: &str) -> String {
    without_indexes(variable).trim_end_matches("[]").to_owned()
}
