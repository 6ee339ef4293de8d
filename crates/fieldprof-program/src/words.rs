//! Evidence in words, which [`Program::explain`] gives.

use fieldprof_flow::Storage;
use fieldprof_flow::evidence::{Action, Basis, Carry, DeadEnd, Finding, Link, Pointee};
use fieldprof_image::demangle;
use fieldprof_types::{TypeGraph, TypeId};

use crate::{Code, Program, Readings};

/// One link in the chain of evidence for an access.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    pub address: u64,
    /// What is learnt there, as a sentence without its full stop.
    pub text: String,
}

pub(crate) fn shared(program: &Program, readings: &Readings, code: &Code) -> Option<Step> {
    let candidates = readings.candidates(&code.name, program.debug().filter(|_| !readings.is_described())?);
    let text = format!("the code is shared by {candidates}; what follows holds for {}", code.name);
    Some(Step { address: code.entry, text })
}

pub(crate) fn step(program: &Program, link: &Link) -> Step {
    let name = |ty: &TypeId| program.debug().map_or("void".to_owned(), |debug| debug.name(*ty).to_string());
    let register = |register: &u8| {
        program
            .architecture()
            .and_then(|it| it.registers().name(*register))
            .unwrap_or("the operand".to_owned())
    };
    let pointee = |pointee: &Pointee| match pointee {
        Pointee::Object { ty, offset, strides } => {
            let sign = if *offset < 0 { '-' } else { '+' };
            let offset =
                if *offset == 0 { String::new() } else { format!("{sign}{:#x}", offset.unsigned_abs()) };
            name(ty) + &offset + &String::from_iter(strides.iter().map(|stride| format!("+n*{stride}")))
        }
        Pointee::EndOfArray(ty) => format!("the end of an array of {}", name(ty)),
        Pointee::Vtable(ty) => format!("the vtable of {}", name(ty)),
    };
    let text = match &link.finding {
        Finding::Touches { action, member: Some((ty, path)), content } => {
            let content =
                content.filter(|_| *action == Action::Loads).map(|ty| format!(", of type {}", name(&ty)));
            format!(
                "{} {}+{:#x} ({}){}",
                verb(*action),
                name(ty),
                path.offset,
                path.text,
                content.unwrap_or_default()
            )
        }
        Finding::Touches { action, content, .. } => {
            format!("{} a value of type {}", verb(*action), name(&content.unwrap_or(TypeId::VOID)))
        }
        Finding::Untyped(action, reason) => {
            format!("{} memory of no known type: {}", verb(*action), reason.label())
        }
        Finding::Types(basis, ty) => rule(basis, &name(ty), name),
        Finding::MayPointTo(all) => {
            format!("the address may point to {}", Vec::from_iter(all.iter().map(pointee)).join(" or "))
        }
        Finding::Carries(carry, to) => format!("{} {}", carrying(*carry), register(to)),
        Finding::Ends(end) => {
            "the trail ends: ".to_owned()
                + &match end {
                    DeadEnd::Entry(at) => format!("{} has no known type on entry", register(at)),
                    DeadEnd::Result => "the call's result has no known pointer type".to_owned(),
                    DeadEnd::Paths(paths) if paths.is_empty() => "no known path reaches this code".to_owned(),
                    DeadEnd::Paths(paths) => {
                        let input = |path: &Option<Pointee>| {
                            path.as_ref().map_or("an untyped value".to_owned(), pointee)
                        };
                        let inputs: std::collections::BTreeSet<_> = paths.iter().map(input).collect();
                        format!("paths meet with {}", Vec::from_iter(inputs).join(" and "))
                    }
                    DeadEnd::Arithmetic => "this arithmetic is not followed".to_owned(),
                }
        }
    };
    Step { address: link.address, text }
}

fn verb(action: Action) -> String {
    match action {
        Action::Reads => "reads".to_owned(),
        Action::Writes => "writes".to_owned(),
        Action::Loads => "loads".to_owned(),
        Action::Passes(routine) => format!("passes to {routine} the address of"),
    }
}

fn carrying(carry: Carry) -> &'static str {
    match carry {
        Carry::Constant => "puts a constant in",
        Carry::Copy => "copies the value to",
        Carry::Arithmetic => "computes",
        Carry::Load => "loads",
        Carry::CpuBase => "loads a CPU's per-cpu base into",
        Carry::Spill => "spills",
        Carry::Reload => "reloads from the stack",
        Carry::Choice => "chooses between two values for",
        Carry::Mask => "masks",
    }
}

fn rule(basis: &Basis, ty: &str, type_name: impl Fn(&TypeId) -> String) -> String {
    let function = |symbol: &Option<String>| {
        symbol.as_deref().map_or("the callee".into(), |it| demangle(it).to_string())
    };
    match basis {
        Basis::Variable { name, is_object } => {
            let relation = if *is_object {
                "is in memory, with type"
            } else {
                "holds the pointer from here, and points to"
            };
            format!(
                "by the debug info, variable `{}` {relation} {ty}",
                name.as_deref().unwrap_or("(unnamed)")
            )
        }
        Basis::Global { name, storage } => {
            let kind = match storage {
                Storage::Cpu => "per-cpu",
                Storage::Thread => "thread-local",
                _ => "global",
            };
            format!(
                "the address lies in {kind} variable `{}`, of type {ty}",
                name.as_deref().unwrap_or("(unnamed)")
            )
        }
        Basis::Parameter => format!("by the prototype, the parameter points to {ty}"),
        Basis::Caller { address } => format!("the call at {address:#x} passes a pointer to {ty}"),
        Basis::Argument { callee } => {
            format!("the pointer is passed to {}, which takes a pointer to {ty}", function(callee))
        }
        Basis::Returned => format!("the pointer is returned as a pointer to {ty}"),
        Basis::Result { callee } => format!("{} returns a pointer to {ty}", function(callee)),
        Basis::Merged => format!("on the path through here, the value points into {ty}"),
        Basis::PageArray => format!("the address counts from vmemmap, the array of {ty}"),
        Basis::CurrentTask => format!("the kernel keeps the address of the current {ty} in this register"),
        Basis::Stored => format!("the pointer is stored where a pointer to {ty} belongs"),
        Basis::FlowsInto => format!("the value goes on to be a pointer into {ty}"),
        Basis::Inlined => format!("this is read in an inlined function that returns a pointer to {ty}"),
        Basis::Asserted => format!("the interface is read here, and only one that holds a {ty} leads on"),
        Basis::Prefix => format!("the pointer's typedef stands beside {ty}, whose bytes follow its members"),
        Basis::Extension { base } => {
            format!("of the structs that begin with {}, only {ty} fits the accesses here", type_name(base))
        }
        Basis::Suspended => {
            format!(
                "of the types that this coroutine points to, only {ty} fits all uses of this part of its frame"
            )
        }
        Basis::Stride => {
            format!("of the types that this function points to, only {ty} has the size of the index's step")
        }
        Basis::Convention => format!("in the kernel, this sum of members points to {ty}"),
        Basis::Container { inner } => format!(
            "the address lies outside a {}, and of the types that this function points to only {ty} embeds one so that a member lies there",
            type_name(inner)
        ),
    }
}
