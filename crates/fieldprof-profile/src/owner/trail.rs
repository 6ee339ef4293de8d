//! The members that lie between an access and its owner, and which of them that owner is.

use std::sync::Arc;

use fieldprof_types::declaration::{own_name, without_keyword};
use fieldprof_types::{DebugInfo, TypeGraph, TypeId, without_template_arguments};

use super::level::{Level, Part, holds_pointer, part_of, telling_name};
use crate::Owner;

/// Bytes. An array that is as large is data in its own right, and not just a member of its object.
const LARGE_ARRAY: u64 = 1024;

#[derive(Clone)]
struct Step<'a> {
    level: Level<'a>,
    part: Part,
    /// Whether the next step inward lies behind the pointer in this member, and whether at an index.
    is_followed: bool,
    is_indexed: bool,
}

/// A variable at which a trail ends.
pub(super) struct Root<'a> {
    pub debug: &'a DebugInfo,
    pub name: Arc<str>,
    pub ty: TypeId,
    pub is_global: bool,
    /// Whether another variable near it has the same type.
    pub has_twin: bool,
}

/// It grows outward from the access.
#[derive(Clone, Default)]
pub(super) struct Trail<'a> {
    /// Innermost first.
    steps: Vec<Step<'a>>,
    /// Whether the data lies in another object than the present one.
    pub has_followed: bool,
    /// Whether the next step holds the pointer to the present object.
    is_following: bool,
    /// Whether the present object is picked from an array.
    pub is_indexed: bool,
    /// The outermost type that is known of the present object.
    seen: Option<(&'a DebugInfo, TypeId)>,
    /// Whether the last step was in a container's header.
    is_in_header: bool,
    /// The step that owns the data unless something further out does.
    fallback: Option<usize>,
    /// Whether that step is final, unless its struct turns out to have a twin.
    is_nearly_sure: bool,
}

impl<'a> Trail<'a> {
    /// Goes on to the place that the present object's address was read from.
    pub fn follow(&mut self) {
        (self.has_followed, self.is_following, self.seen) = (true, true, None);
    }

    /// Goes on to a pointer that was put in the present object, which is then no container but a cursor.
    pub fn forget_container(&mut self) {
        let start = self.steps.iter().rposition(|step| step.is_followed).unwrap_or(self.steps.len());
        self.steps.truncate(start);
        self.fallback = self.fallback.filter(|&step| step < start);
        self.is_nearly_sure &= self.fallback.is_some();
        self.seen = self.steps.last().map(|step| (step.level.debug, step.level.container));
    }

    pub fn seen(&self) -> Option<(&'a DebugInfo, TypeId)> {
        self.seen
    }

    /// Takes in the members around a place, and gives the owner if it is among them. `is_exact` is false
    /// for a pointer to the present object, whose levels then run on into that object's first member.
    pub fn enter(&mut self, mut levels: &[Level<'a>], is_exact: bool) -> Option<Owner> {
        if let (false, Some((debug, ty))) = (is_exact, self.seen) {
            let name = debug.name(ty);
            let known = levels.iter().position(|level| level.debug.name(level.container) == name);
            let holds = || levels.iter().position(|level| level.debug.name(level.element()) == name);
            levels = &levels[..known.or_else(|| Some(holds()? + 1)).unwrap_or(0)];
        } else if !is_exact && !self.has_followed {
            // Only the passed member is known to be meant, which may be any of these.
            levels = &levels[..levels.iter().position(|level| level.is_array()).map_or(0, |at| at + 1)];
        }
        let found = levels.iter().rev().find_map(|&level| self.step(level));
        self.seen = levels.first().map(|level| (level.debug, level.container)).or(self.seen);
        // A pointer without a member has led here: an element of an array of pointers.
        self.is_following &= !is_exact || levels.is_empty();
        found
    }

    fn step(&mut self, level: Level<'a>) -> Option<Owner> {
        let is_followed = std::mem::take(&mut self.is_following);
        let part = match part_of(level.debug, level.container) {
            Part::Object if is_followed && level.is_link() => Part::Node,
            part => part,
        };
        let is_indexed = level.is_array() || (is_followed && std::mem::take(&mut self.is_indexed));
        self.steps.push(Step { level, part, is_followed, is_indexed });
        let here = self.steps.len() - 1;
        self.has_followed |= level.is_array() && level.debug.get(level.member.ty).size >= LARGE_ARRAY;
        if part == Part::Library {
            self.is_in_header = true;
        }
        if matches!(part, Part::Library | Part::Nameless)
            || (level.name().is_none() && self.inner_name(here).is_none())
        {
            return None;
        }
        let holds_header =
            std::mem::replace(&mut self.is_in_header, part != Part::Object && part != Part::Node);
        if !self.has_followed {
            // The header of a container belongs to the object around it, if anything is known to own that.
            let is_collection =
                level.is_array() || (holds_header && holds_pointer(level.debug, level.member.ty));
            self.fallback = self.fallback.or(is_collection.then_some(here));
            return None;
        }
        if self.is_nearly_sure {
            return if level.has_twin() { Some(self.member(here)) } else { self.fallback() };
        }
        let holds_collection = holds_header && !is_indexed && !level.is_sole_member();
        // A string that has its bytes within itself is a node's key, and no collection of its own.
        let is_key = is_followed && !self.steps[..here].iter().any(|inner| inner.is_followed);
        match part {
            Part::Node if holds_collection && !is_key && level.leads_to_another_struct() => {
                return Some(self.member(here));
            }
            Part::Container { has_one_lead } if holds_collection && !level.is_generic() => {
                if !has_one_lead || level.has_twin() {
                    return Some(self.member(here));
                }
                self.is_nearly_sure = true;
            }
            Part::Node | Part::Container { .. } => {}
            _ => return Some(self.member(here)),
        }
        self.fallback = Some(here);
        None
    }

    /// The owner, if nothing further out is known.
    pub fn fallback(&self) -> Option<Owner> {
        self.fallback.map(|step| self.member(step))
    }

    /// The owner, given the variable that holds the outermost step.
    pub fn ending_in(&self, root: &Root<'_>) -> Owner {
        let Some(step) = self.fallback.filter(|&step| self.steps[step].part != Part::Node) else {
            return self.variable(root);
        };
        let is_one_collection = self.steps[step].part == Part::Container { has_one_lead: true };
        let Owner { name, type_name, path } = self.member(step);
        match self.inner_name(step) {
            _ if self.is_nearly_sure && !root.has_twin => Owner { name, type_name, path },
            _ if is_one_collection && self.has_followed && (root.has_twin || root.is_global) => {
                self.variable(root)
            }
            // A name such as `g` says less than that of its type.
            Some(member) if root.has_twin || root.name.len() > 2 => {
                let name = format!("{}.{member}{}", root.name, self.suffix(step));
                Owner { path: self.path(&name, step), name: name.into(), type_name }
            }
            _ => Owner { name, type_name, path },
        }
    }

    fn variable(&self, root: &Root<'_>) -> Owner {
        let is_indirect = self.is_following
            || !matches!(
                root.debug.get(root.debug.resolve(root.ty)).kind,
                fieldprof_types::Kind::Aggregate(_)
            );
        let start =
            if is_indirect && self.is_indexed { format!("{}[]", root.name) } else { root.name.to_string() };
        let path = self.path_from(start, self.steps.len(), is_indirect && !self.is_indexed);
        Owner { name: root.name.clone(), type_name: telling_name(root.debug, root.ty), path }
    }

    fn member(&self, step: usize) -> Owner {
        let level = self.steps[step].level;
        let ty = without_template_arguments(&level.debug.name(level.container)).to_string();
        let member = self.inner_name(step).map_or("", |name| name);
        let holder = own_name(without_keyword(&ty));
        // `Value::Object.0` says more than `Object.0`.
        let scope = ty.strip_suffix(holder).and_then(|scope| scope.strip_suffix("::"));
        let scope =
            scope.filter(|_| member.parse::<u32>().is_ok()).map(|scope| format!("{}::", own_name(scope)));
        let name = format!("{}{holder}.{member}{}", scope.unwrap_or_default(), self.suffix(step));
        let named = self.steps[..=step]
            .iter()
            .rev()
            .find(|it| it.level.name().is_some())
            .unwrap_or(&self.steps[step]);
        Owner {
            path: self.path(&name, step),
            name: name.into(),
            type_name: telling_name(level.debug, named.level.member.ty),
        }
    }

    fn suffix(&self, step: usize) -> &'static str {
        if self.steps[step].level.leads_to_bare_data() { "[]" } else { "" }
    }

    /// The name of a step's member, or for an anonymous union or struct that of the member within.
    fn inner_name(&self, step: usize) -> Option<&Arc<str>> {
        let within = self.steps[..step].iter().rev().take_while(|inner| inner.part == Part::Nameless);
        self.steps[step].level.name().or_else(|| within.filter_map(|inner| inner.level.name()).next())
    }

    fn path(&self, name: &str, step: usize) -> Arc<str> {
        let Step { is_followed, is_indexed, .. } = self.steps[step];
        let index = if is_indexed && !name.ends_with("[]") { "[]" } else { "" };
        self.path_from(format!("{name}{index}"), step, is_followed && !is_indexed)
    }

    /// Adds the steps below `end`. Of a library's members, only the accessed one is named.
    fn path_from(&self, mut path: String, end: usize, mut is_followed: bool) -> Arc<str> {
        let mut last = None;
        for (at, step) in self.steps[..end].iter().enumerate().rev() {
            let name =
                step.level.name().filter(|_| step.part != Part::Library || (at == 0 && !step.is_followed));
            if let Some(name) = name.filter(|&name| last.replace(name) != Some(name)) {
                path.extend([if std::mem::take(&mut is_followed) { "->" } else { "." }, name]);
            }
            if step.is_indexed && !path.ends_with("[]") {
                path.push_str("[]");
            }
            is_followed |= step.is_followed && !step.is_indexed;
        }
        path.into()
    }
}
