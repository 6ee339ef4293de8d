//! One instruction's access, as `annotate`, `explain` and `scan` show it.

use std::fmt;
use std::sync::Arc;

use fieldprof_flow::{Access, Analysis, Reason, Target};
use fieldprof_program::Program;
use fieldprof_types::TypeGraph;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Description {
    pub access: &'static str,
    pub width: u32,
    #[serde(rename = "type")]
    pub type_name: Option<Arc<str>>,
    pub offset: Option<u64>,
    pub field: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<Arc<str>>,
    /// The routine that the instruction calls, and that makes the access.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routine: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "reason_key")]
    pub reason: Option<Reason>,
}

fn reason_key<S: serde::Serializer>(reason: &Option<Reason>, serializer: S) -> Result<S::Ok, S::Error> {
    reason.map(Reason::key).serialize(serializer)
}

/// What the instruction at an address touches, or has a routine such as `memcpy` touch.
pub fn at(analysis: &Analysis, address: u64) -> Option<(&Access, Option<&'static str>)> {
    let place = analysis.routine_calls.binary_search_by_key(&address, |call| call.access.address);
    let call = place.ok().map(|place| &analysis.routine_calls[place]);
    match call.or(analysis.tail_routine.as_ref().filter(|call| call.access.address == address)) {
        Some(call) => Some((&call.access, Some(call.name))),
        None => Some((analysis.access_at(address)?, None)),
    }
}

impl Description {
    pub fn new(program: &Program, access: &Access, routine: Option<&'static str>) -> Self {
        let mut description =
            Self::of_side(program, access, access.target.as_ref(), access.is_store, routine);
        if let Some((source, debug)) = access.source.as_ref().zip(program.debug()) {
            let dot = if source.member.text.is_empty() { "" } else { "." };
            description.also.push(format!("{}{dot}{}", debug.name(source.ty), source.member.text));
        }
        description
    }

    /// One of the two objects of a copy.
    pub fn of_side(
        program: &Program,
        access: &Access,
        side: Result<&Target, &Reason>,
        is_store: bool,
        routine: Option<&'static str>,
    ) -> Self {
        let target = side.ok();
        Self {
            access: if is_store { "store" } else { "load" },
            width: access.width,
            type_name: target.zip(program.debug()).map(|(target, debug)| debug.name(target.ty)),
            offset: target.map(|target| target.member.offset),
            field: target.map(|target| target.member.text.clone()),
            also: target.iter().flat_map(|target| &target.also).map(|member| member.text.clone()).collect(),
            variable: target.and_then(|target| target.variable.clone()),
            routine,
            reason: side.err().copied(),
        }
    }

    pub const COLUMNS: [&str; 9] =
        ["access", "width", "type", "offset", "field", "also", "variable", "routine", "reason"];

    pub fn cells(&self) -> [String; 9] {
        let text = |text: Option<&str>| text.unwrap_or_default().to_owned();
        [
            self.access.to_owned(),
            self.width.to_string(),
            text(self.type_name.as_deref()),
            self.offset.map(|offset| offset.to_string()).unwrap_or_default(),
            text(self.field.as_deref()),
            self.also.join(" "),
            text(self.variable.as_deref()),
            text(self.routine),
            text(self.reason.map(Reason::key)),
        ]
    }
}

/// `struct rq+0xa60 (work.arg)`, or the reason in brackets.
impl fmt::Display for Description {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (&self.type_name, self.field.as_deref().unwrap_or_default(), &self.variable) {
            (None, ..) => write!(out, "({})", self.reason.map_or("unknown", Reason::label))?,
            (Some(name), "", None) => write!(out, "{name}")?,
            (Some(name), "", Some(variable)) => write!(out, "{name} [{variable}]")?,
            (Some(name), field, _) => write!(out, "{name}+{:#x} ({field})", self.offset.unwrap_or(0))?,
        }
        if !self.also.is_empty() {
            write!(out, " also {}", self.also.join(", "))?;
        }
        self.routine.map_or(Ok(()), |routine| write!(out, " via {routine}"))
    }
}
