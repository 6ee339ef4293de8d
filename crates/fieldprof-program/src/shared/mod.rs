//! Code that several functions share, because a compiler or linker found them identical.
//!
//! The debug info describes just one of them. The others have the same instructions and other
//! types, so each is a [`Reading`] of the code. The callers tell which readings are possible.

mod callers;
mod twins;

use std::sync::Arc;

use fieldprof_flow::{Access, Analysis, Reason, Target};
use fieldprof_types::{DebugInfo, TypeGraph, TypeId};

pub(crate) use self::callers::Callers;

/// The registers that hold pointers on entry, each with the type pointed to.
pub type Parameters = Arc<[(u8, TypeId)]>;

/// One of the functions that some code may be running as.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reading {
    /// `None` for the function that the debug info describes.
    pub stand_in: Option<Parameters>,
    /// `None` if nothing records it.
    pub name: Option<Arc<str>>,
    /// A type that tells it from the others.
    pub subject: Option<TypeId>,
}

/// The functions that some code may be running as. The default is the one that its debug info describes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Readings(Option<Arc<[Reading]>>);

impl Readings {
    fn of(mut all: Vec<Reading>) -> Self {
        all.sort();
        all.dedup_by(|next, kept| next.stand_in.is_none() || next == kept);
        Self(all.iter().any(|reading| reading.stand_in.is_some()).then(|| all.into()))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Reading> {
        static DESCRIBED: [Reading; 1] = [Reading { stand_in: None, name: None, subject: None }];
        self.0.as_deref().unwrap_or(&DESCRIBED).iter()
    }

    /// Whether the code surely runs as the function that its debug info describes, whose lines then hold.
    pub fn is_described(&self) -> bool {
        self.0.is_none()
    }

    /// A name for the running function, given the symbol's.
    pub fn function(&self, symbol: &str) -> String {
        let name = |reading: &Reading| match (&reading.name, &reading.stand_in) {
            (Some(name), _) => name.to_string(),
            (None, None) => symbol.to_owned(),
            (None, Some(_)) if self.iter().any(|other| other.stand_in.is_none()) => "a twin".to_owned(),
            (None, Some(_)) => format!("a twin of {symbol}"),
        };
        alternatives(self.iter().map(name))
    }

    /// The name of each function that has one, given the symbol's.
    pub fn names(&self, symbol: &Arc<str>) -> Arc<[Arc<str>]> {
        self.iter().map(|reading| reading.name.as_ref().unwrap_or(symbol).clone()).collect()
    }

    /// The types that the candidates work on, or else their names.
    pub fn candidates(&self, symbol: &str, debug: &DebugInfo) -> String {
        let subjects: Option<Vec<_>> = self.iter().map(|reading| reading.subject).collect();
        match subjects {
            Some(subjects) => alternatives(subjects.into_iter().map(|ty| debug.name(ty).to_string())),
            None => self.function(symbol),
        }
    }
}

fn alternatives(names: impl Iterator<Item = String>) -> String {
    const SHOWN: usize = 4;
    let mut distinct = Vec::new();
    for name in names {
        if !distinct.contains(&name) {
            distinct.push(name);
        }
    }
    if distinct.len() > SHOWN {
        let rest = distinct.drain(SHOWN - 1..).count();
        distinct.push(format!("{rest} more"));
    }
    distinct.join(" or ")
}

fn all_accesses(analysis: &mut Analysis) -> impl Iterator<Item = &mut Access> {
    let routines = analysis.routine_calls.iter_mut().chain(&mut analysis.tail_routine);
    analysis.accesses.iter_mut().chain(routines.map(|call| &mut call.access))
}

/// Keeps what two analyses of the same code agree on.
pub(crate) fn agreed(types: &dyn TypeGraph, mut one: Analysis, mut other: Analysis) -> Analysis {
    let is_same = |left: &Target, right: &Target| {
        left.member.indexes == right.member.indexes && types.identity(left.ty) == types.identity(right.ty)
    };
    if one.tail_routine.is_some() != other.tail_routine.is_some() {
        (one.tail_routine, other.tail_routine) = (None, None);
    }
    for (kept, other) in all_accesses(&mut one).zip(all_accesses(&mut other)) {
        match (&kept.target, &other.target) {
            (Ok(left), Ok(right)) if is_same(left, right) => {}
            (Err(_), Err(Reason::Stack | Reason::StackCanary | Reason::CompilerData)) => {}
            _ => kept.target = Err(Reason::SharedCode),
        }
        kept.source.take_if(|left| !other.source.as_ref().is_some_and(|right| is_same(left, right)));
    }
    one
}
