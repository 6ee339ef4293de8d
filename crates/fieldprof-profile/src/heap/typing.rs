//! Gives the blocks of one stack their type and their site.
//!
//! The pointer is followed up the stack for as long as each function returns it. Every type that it is
//! used as on the way is a candidate, and the one that explains the blocks' sizes best wins.

use std::sync::Arc;

use fieldprof_flow::{Reach, Role};
use fieldprof_image::FileId;
use fieldprof_perfdata::heap::Sizes;
use fieldprof_types::declaration::without_keyword;
use fieldprof_types::{Author, DebugInfo, Kind, Language, TypeGraph, TypeId, innermost_element};

use super::calls::{Call, Level};
use super::fit::{self, Grade};
use crate::{Form, Site};

/// `new[]` keeps its count in at most so many bytes before the elements.
const LONGEST_COOKIE: i64 = 16;

/// The generic functions of Rust's library that allocate, by a part of their names. Their first
/// type argument is what the block holds.
const RUST_CONTAINERS: [(&str, Form); 4] = [
    ("alloc::raw_vec::RawVec<", Form::Array),
    ("alloc::vec::Vec<", Form::Array),
    ("alloc::boxed::Box<", Form::Single),
    ("hashbrown::raw::RawTable<", Form::Table),
];
/// Libraries come with these compiled and without their types.
const TEXTS: [(&str, &str); 8] = [
    ("alloc::string::String", "u8"),
    ("alloc::fmt::format", "u8"),
    ("std::__cxx11::basic_string<char,", "char"),
    ("std::__cxx11::basic_string<char>", "char"),
    ("std::__1::basic_string<char,", "char"),
    ("std::__1::basic_string<char>", "char"),
    ("std::string::", "char"),
    ("strdup", "char"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Element {
    Described(FileId, TypeId),
    /// A type of one byte, known by its name alone.
    Character(&'static str),
}

#[derive(Clone, Copy)]
pub(super) struct Typed {
    pub element: Element,
    pub form: Form,
    /// The bytes of each block before its first object.
    pub header: u64,
}

pub(super) struct Verdict {
    pub typed: Option<Typed>,
    pub site: Arc<Site>,
    pub callers: Box<[Arc<str>]>,
}

#[derive(Clone, Copy)]
struct Candidate {
    grade: Grade,
    height: usize,
    ty: TypeId,
    header: u64,
    is_named: bool,
}

pub(super) fn judge(calls: &[&Call], sizes: Sizes) -> Verdict {
    let holders = calls.iter().position(|call| call.usage.as_ref().is_none_or(|it| it.returned.is_none()));
    let holders = &calls[..holders.map_or(calls.len(), |last| last + 1)];
    let by_use = best(holders, sizes);
    let typed = by_library(calls, sizes).unwrap_or_else(|| {
        let Candidate { grade, height, ty, header, .. } = by_use?;
        Some(Typed { element: Element::Described(calls[height].file, ty), form: grade.form(), header })
    });
    // Below the function that knows the struct, all are wrappers.
    let knowing = by_use.filter(|it| it.grade < Grade::Numbers).map(|it| it.height);
    let element = match typed {
        Some(Typed { element: Element::Described(file, ty), form: Form::Array, .. }) => calls
            .iter()
            .find(|call| call.file == file)
            .and_then(|call| debug_of(call))
            .map(|debug| debug.name(ty)),
        _ => None,
    };
    let mut levels = Vec::new();
    for (height, call) in calls.iter().enumerate().skip(knowing.unwrap_or(0)) {
        let is_holder = height < holders.len();
        let returns_it = is_holder && call.usage.as_ref().is_some_and(|it| it.returned.is_some());
        let real = call.levels.len() - 1;
        let wraps =
            returns_it && Some(height) != knowing && returns_bytes(call, &call.levels[real]).unwrap_or(true);
        for (depth, level) in call.levels.iter().enumerate() {
            let is_inlined_wrapper = is_holder && depth < real && returns_bytes(call, level) == Some(true);
            let is_container = element.as_ref().is_some_and(|it| is_container_of(&level.site.function, it));
            levels.push((level, wraps || is_inlined_wrapper || is_container));
        }
    }
    let chosen = (0..levels.len())
        .min_by_key(|&at| (levels[at].0.author, levels[at].1, levels[at].0.site.source.is_none()));
    Verdict {
        typed,
        site: chosen.map_or_else(
            || Arc::new(Site { function: "(unknown)".into(), source: None }),
            |at| levels[at].0.site.clone(),
        ),
        callers: levels
            .iter()
            .skip(chosen.map_or(0, |at| at + 1))
            .map(|it| it.0.site.function.clone())
            .collect(),
    }
}

/// Whether a function is a method of a generic type for this element, such as `vec<Clause>::push`.
fn is_container_of(function: &str, element: &str) -> bool {
    let class = function.rsplit_once(">::").and_then(|(class, _)| class.split_once('<'));
    class.is_some_and(|(_, arguments)| arguments.starts_with(without_keyword(element)) || arguments == "T")
}

fn debug_of<'f>(call: &Call<'f>) -> Option<&'f DebugInfo> {
    call.program?.debug()
}

fn result_of(debug: &DebugInfo, level: &Level) -> Option<TypeId> {
    match debug.get(debug.resolve(level.frame.as_ref()?.result)).kind {
        Kind::Pointer(target) => Some(debug.resolve(target)),
        _ => None,
    }
}

/// Whether a function returns a pointer to bytes or to `void`. `None` if nothing describes it.
fn returns_bytes(call: &Call, level: &Level) -> Option<bool> {
    let debug = debug_of(call).filter(|_| level.frame.as_ref().is_some_and(|it| it.function.is_some()))?;
    let target = result_of(debug, level).map(|target| debug.get(target));
    Some(target.is_some_and(|it| it.kind == Kind::Void || (it.kind == Kind::Integer && it.size == 1)))
}

fn best(holders: &[&Call], sizes: Sizes) -> Option<Candidate> {
    let (mut all, mut header) = (Vec::new(), 0_i64);
    for (height, call) in holders.iter().enumerate() {
        let usage = call.usage.as_ref()?;
        let debug = debug_of(call).filter(|_| !call.is_shared);
        // A wrapper that does not know the type may reach into the block for ends of its own.
        let reach = |ty| {
            let uses =
                holders.iter().enumerate().filter_map(|(at, it)| Some((at, it.file, it.usage.as_ref()?)));
            let knowing = uses.filter(|(at, file, it)| {
                *at >= height || (*file == call.file && it.roles.iter().any(|role| role.ty == ty))
            });
            knowing.map(|it| it.2.reach).max().unwrap_or(Reach::Nowhere)
        };
        let candidate = |role: &Role| {
            let (debug, header) = (debug?, u64::try_from(header + role.start).ok()?);
            let ty = innermost_element(debug, role.ty);
            let grade = fit::grade(debug, ty, fit::after_header(sizes, header)?, reach(role.ty));
            // A wrapper's own header, and its way of filling the block, say nothing of what the block is for.
            let is_wrappers = match usage.returned {
                Some(1..) => grade > Some(Grade::FlexibleTail),
                Some(_) => {
                    grade == Some(Grade::Numbers)
                        && call.levels.last().and_then(|it| returns_bytes(call, it)) == Some(true)
                }
                None => false,
            };
            Some(Candidate {
                grade: grade.filter(|_| !is_wrappers)?,
                height,
                ty,
                header,
                is_named: role.is_named,
            })
        };
        let after_cookie = |role: &Role| {
            let (debug, header) = (debug?, u64::try_from(header + role.start).ok()?);
            let is_array = fit::is_array_of(debug.get(role.ty).size, fit::after_header(sizes, header)?);
            let is_made_by_new =
                (1..=LONGEST_COOKIE).contains(&role.start) && debug.language_of(role.ty) == Language::Cpp;
            (is_array && is_made_by_new && role.is_named).then_some(Candidate {
                grade: Grade::Array,
                height,
                ty: role.ty,
                header,
                is_named: true,
            })
        };
        let before = all.len();
        all.extend(usage.roles.iter().filter(|role| role.start == 0).filter_map(candidate));
        if all[before..].iter().all(|it| it.grade >= Grade::Numbers) {
            all.extend(usage.roles.iter().filter_map(after_cookie));
        }
        header += i64::from(usage.returned.unwrap_or(0));
    }
    // Of plain numbers and bytes, the last word is the truest.
    let order = |it: &Candidate| (it.grade, if it.grade >= Grade::Numbers { !it.height } else { it.height });
    let first = all.iter().map(order).min()?;
    all.retain(|it| order(it) == first);
    let debug = debug_of(holders[all[0].height])?;
    let rivals = all.clone();
    all.retain(|it| !rivals.iter().any(|other| fit::is_cast_to(debug, it.ty, other.ty)));
    let covers_all = |all: &[Candidate]| {
        all.iter().find(|it| all.iter().all(|other| fit::begins_with(debug, it.ty, other.ty))).copied()
    };
    covers_all(&all).or_else(|| covers_all(&Vec::from_iter(all.iter().copied().filter(|it| it.is_named))))
}

/// What the library's own functions say, if the block is one of theirs. The inner `None` is a type that is not known.
fn by_library(calls: &[&Call], sizes: Sizes) -> Option<Option<Typed>> {
    let levels = calls.iter().flat_map(|call| call.levels.iter().map(move |level| (*call, level)));
    let mut is_container = false;
    for (call, level) in levels.take_while(|(_, level)| level.author != Author::User) {
        let function = &*level.site.function;
        if let Some(&(_, name)) = TEXTS
            .iter()
            .find(|it| function.trim_start_matches(['<', '_']).trim_start_matches("GI___").starts_with(it.0))
        {
            return Some(Some(Typed { element: Element::Character(name), form: Form::Array, header: 0 }));
        }
        let Some((debug, frame)) = debug_of(call).zip(level.frame.as_ref()) else { continue };
        let (ty, form) =
            match RUST_CONTAINERS.iter().find(|it| function.trim_start_matches('<').starts_with(it.0)) {
                Some(&(_, form)) => {
                    is_container = true;
                    (frame.first_type_argument, form)
                }
                None if function.starts_with("std::") || function.starts_with("__gnu_cxx::") => {
                    (result_of(debug, level).filter(|_| function.ends_with("::allocate")), Form::Array)
                }
                None => continue,
            };
        // Code that several types share has the name of just one, and its caller knows better.
        let Some(ty) =
            ty.map(|ty| debug.resolve(ty)).filter(|&ty| !call.is_shared || debug.get(ty).size == 1)
        else {
            continue;
        };
        let size = debug.get(ty).size;
        let form = match form {
            Form::Table => fit::is_table_of(size, sizes).then_some(form),
            _ if (sizes.least, sizes.most) == (size, size) => Some(Form::Single),
            _ => fit::is_array_of(size, sizes).then_some(Form::Array),
        };
        return Some(form.map(|form| Typed { element: Element::Described(call.file, ty), form, header: 0 }));
    }
    is_container.then_some(None)
}
