//! Names the data that each use of a line touches.

use std::ops::Range;

use fieldprof_flow::{Storage, Target, member_of_global};
use fieldprof_types::{DebugInfo, Global, Language, TypeGraph, TypeId, without_indexes};

use crate::levels::{Level, aggregate, levels};
use crate::library;
use crate::lines::LINE;
use crate::watch::{Line, Party, Site, Sites};

/// A use of a line, with the name of its data.
#[derive(Clone)]
pub(crate) struct Contender<'w> {
    pub party: &'w Party,
    pub site: &'w Site,
    /// The addresses that it touches.
    pub bytes: Range<u64>,
    pub type_name: Option<String>,
    /// A member's path, or else a variable, or else the place in the line.
    pub field: String,
    pub is_member: bool,
    pub global: Option<String>,
    /// Where the object of that type starts.
    pub object: Option<u64>,
    pub is_rust: bool,
}

impl Contender<'_> {
    /// Among neighbouring globals, a member goes by its variable too.
    pub(super) fn told_by(&self, cause: super::Cause) -> Self {
        let variable = self.global.as_ref().filter(|_| self.is_member && cause == super::Cause::Globals);
        let field =
            variable.map_or_else(|| self.field.clone(), |variable| format!("{variable}.{}", self.field));
        Self { field, ..self.clone() }
    }
}

/// An aggregate at a known address.
struct Object<'w> {
    types: &'w DebugInfo,
    ty: TypeId,
    bytes: Range<u64>,
}

/// By address.
pub(super) fn contenders<'w>(sites: &'w Sites, line: &'w Line) -> Vec<Contender<'w>> {
    let mut parties = line.contenders();
    parties.sort_by_key(|party| (party.address, party.thread));
    let objects: Vec<_> = parties.iter().filter_map(|party| object(sites.get(party.site), party)).collect();
    parties.into_iter().map(|party| contender(sites.get(party.site), party, &objects)).collect()
}

fn object<'w>(site: &'w Site, party: &Party) -> Option<Object<'w>> {
    let (types, target) = (site.program.debug()?, site.access.target.as_ref().ok()?);
    aggregate(types, target.ty).filter(|_| !target.is_indexed)?;
    let start = party.address.checked_sub(target.member.offset)?;
    Some(Object { types, ty: target.ty, bytes: start..start.saturating_add(types.get(target.ty).size) })
}

fn contender<'w>(site: &'w Site, party: &'w Party, objects: &[Object<'w>]) -> Contender<'w> {
    let width = site.access.width.max(1);
    let mut contender = Contender {
        party,
        site,
        bytes: party.address..party.address.saturating_add(width.into()),
        type_name: None,
        field: format!("(byte {} of the line)", party.address % LINE),
        is_member: false,
        global: None,
        object: None,
        is_rust: false,
    };
    let Some((types, target, is_global)) = best_target(site, party, objects) else { return contender };
    contender.type_name = Some(types.name(target.ty).to_string());
    contender.global = target.variable.as_deref().filter(|_| is_global).map(without_array);
    contender.object = party.address.checked_sub(target.member.offset).filter(|_| !target.is_indexed);
    contender.is_rust = aggregate(types, target.ty).is_some_and(|it| it.language == Language::Rust);
    let path = own_path(types, &target);
    contender.is_member = path.is_some();
    if let Some(path) = path {
        contender.field = path;
    } else if let Some(variable) = &contender.global {
        contender.field.clone_from(variable);
    } else if let Some(variable) = &target.variable {
        contender.field = format!("*{variable}");
    } else if !target.member.text.is_empty() {
        contender.field = without_indexes(&target.member.text);
    }
    contender
}

/// The path as far as it is in the program's own types: `sent`, not `sent._M_i`.
fn own_path(types: &DebugInfo, target: &Target) -> Option<String> {
    let is_own = |level: &&Level| {
        let language = aggregate(types, level.ty).map_or(Language::C, |it| it.language);
        library::origin(&types.name(level.ty), language, types.declared_at(level.ty).as_ref()).is_none()
    };
    let (path, levels) = (without_indexes(&target.member.text), levels(types, target.ty, &target.member));
    if levels.last().is_none_or(|last| is_own(&last)) {
        return Some(path).filter(|path| !path.is_empty());
    }
    let last = levels.iter().rfind(is_own)?;
    let name = aggregate(types, last.ty)?.members[last.member].name.as_deref();
    let steps: Vec<_> = path.split('.').collect();
    let is_last = |step: &&str| step.trim_end_matches("[]").rsplit("::").next() == name;
    let Some(end) = steps.iter().position(is_last) else { return Some(path) };
    let has_index = steps[end + 1..].iter().any(|step| step.contains('['));
    Some(steps[..=end].join(".") + if has_index { "[]" } else { "" })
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
