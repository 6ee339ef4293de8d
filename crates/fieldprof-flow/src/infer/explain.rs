//! The chain of evidence for one access.

use fieldprof_types::MemberPath;

use super::claim::{Candidate, Cause, Claim, Referent};
use super::facts::Facts;
use super::fit::Probe;
use super::members::reported_type;
use crate::trace::{Definition, Value};
use crate::{Reason, Step, Storage};

const MOST_LINKS: usize = 32;

/// Sentences by instruction index, from the access backwards.
pub(super) type Notes = Vec<(u32, String)>;

impl Facts<'_> {
    /// From where the type starts to the access, or from the point where the trail ends.
    pub fn explain(&self, at: u32) -> Vec<Step> {
        let Some((mut address, mut probe, action)) = self.subject_of(at) else { return Vec::new() };
        let (mut notes, mut links) = (Notes::new(), Vec::new());
        for link in 0..MOST_LINKS {
            links.extend((link > 0).then_some(probe.at));
            let verb = if link > 0 { "loads" } else { &action };
            let load = match self.resolve(address, &probe) {
                Ok((fit, _)) => {
                    let path = MemberPath::of_routes(self.types, &fit.routes);
                    let member = format!(
                        "{}+{:#x} ({})",
                        self.types.name(reported_type(&fit.routes[0])),
                        path.offset,
                        path.text
                    );
                    let leaf = self.types.name(fit.routes[0].leaf.ty);
                    let text = match fit.has_members() {
                        true if link > 0 && fit.routes.len() == 1 => {
                            format!("{verb} {member}, of type {leaf}")
                        }
                        true => format!("{verb} {member}"),
                        false => format!("{verb} a value of type {leaf}"),
                    };
                    notes.push((probe.at, text));
                    self.follow(fit.candidate, probe.at, &mut notes)
                }
                Err(reason) => {
                    notes.push((probe.at, format!("{verb} memory of no known type: {}", reason.label())));
                    self.dead_end(address, reason, probe.at, &mut notes)
                }
            };
            let Some((next, load)) = load else { break };
            (address, probe) = (next, Probe::pointer(load));
        }
        let step = |(at, text): (u32, String)| Step {
            address: self.code.body.operations[at as usize].address,
            text,
        };
        self.with_carriers(at, &links, notes).into_iter().rev().map(step).collect()
    }

    /// The address that an instruction accesses or passes to a known routine, and a verb for that.
    fn subject_of(&self, at: u32) -> Option<(Value, Probe, String)> {
        if let Some((call, routine)) =
            self.trace.call_at(at).and_then(|call| Some((call, self.routine_of(call)?)))
        {
            let probe = Probe { at, ..Probe::default() };
            let has_member =
                |&address: &Value| self.resolve(address, &probe).is_ok_and(|(fit, _)| fit.has_members());
            let passed = std::iter::once(0)
                .chain(routine.source)
                .map(|position| call.arguments[position])
                .find(has_member);
            return Some((
                passed.unwrap_or(call.arguments[0]),
                probe,
                format!("passes to {} the address of", routine.name),
            ));
        }
        let memory = self.code.body.operations[at as usize].memory.as_ref()?;
        let verb = if memory.is_store { "writes" } else { "reads" };
        Some((self.trace.addresses[at as usize], self.probe(at, memory), verb.to_owned()))
    }

    fn describe(&self, claim: &Claim) -> String {
        let name = self.types.name(claim.ty);
        let index: String = claim.strides.iter().map(|stride| format!("+n*{stride}")).collect();
        match (claim.referent, claim.offset) {
            (Referent::Object, 0) => format!("{name}{index}"),
            (Referent::Object, offset @ ..0) => format!("{name}-{:#x}{index}", offset.unsigned_abs()),
            (Referent::Object, offset) => format!("{name}+{offset:#x}{index}"),
            (Referent::Preceding, _) => format!("the end of an array of {name}"),
            _ => format!("the vtable of {name}"),
        }
    }

    /// Tells where a candidate comes from. Returns the load that continues the chain, if one does.
    fn follow(&self, mut candidate: Candidate, mut at: u32, notes: &mut Notes) -> Option<(Value, u32)> {
        let mut followed = Vec::new();
        while followed.len() < MOST_LINKS {
            let (value, place, relation) = match candidate.cause {
                Cause::Loaded { at, address } => return Some((address, at)),
                Cause::Merged { at, value } => (value, at, "on the path through here, the value points into"),
                Cause::FlowsInto { at, symbol } => {
                    (symbol.into(), at, "the value goes on to be a pointer into")
                }
                _ => {
                    notes.extend(self.origin(&candidate, at));
                    return None;
                }
            };
            notes.push((place, format!("{relation} {}", self.types.name(candidate.claim.ty))));
            followed.push(candidate.cause);
            let others =
                self.candidates(value, place).into_iter().filter(|other| !followed.contains(&other.cause));
            candidate = others
                .min_by_key(|other| (!self.same_type(other.claim.ty, candidate.claim.ty), other.closeness))?;
            at = place;
        }
        None
    }

    /// The note for a cause that rests on nothing else.
    fn origin(&self, candidate: &Candidate, at: u32) -> Option<(u32, String)> {
        let ty = self.types.name(candidate.claim.ty);
        let name = self.variable_name(candidate.cause).unwrap_or_else(|| "(unnamed)".into());
        let callee = |at| {
            self.code
                .callees
                .get(&at)
                .and_then(|callee| callee.name)
                .map_or_else(|| "the callee".into(), |name| self.code.binary.demangle(name))
        };
        Some(match candidate.cause {
            Cause::Variable(variable) => {
                let own = self.trace.sightings.iter().filter(|sighting| {
                    sighting.variable == variable && self.same_type(sighting.ty, candidate.claim.ty)
                });
                let sighting = own.min_by_key(|sighting| {
                    let start = sighting.operations.start;
                    (
                        !sighting.operations.contains(&at),
                        !self.code.graph.dominates(start, at),
                        start.abs_diff(at),
                    )
                })?;
                let relation = if sighting.is_object {
                    "is in memory, with type"
                } else {
                    "holds the pointer from here, and points to"
                };
                (sighting.operations.start, format!("by the debug info, variable `{name}` {relation} {ty}"))
            }
            Cause::Global(_) => {
                let kind = match candidate.claim.storage {
                    Storage::Cpu => "per-cpu",
                    Storage::Thread => "thread-local",
                    _ => "global",
                };
                (at, format!("the address lies in {kind} variable `{name}`, of type {ty}"))
            }
            Cause::Result { at } => (at, format!("{} returns a pointer to {ty}", callee(at))),
            Cause::Argument { at } => {
                (at, format!("the pointer is passed to {}, which takes a pointer to {ty}", callee(at)))
            }
            Cause::Returned { at } => (at, format!("the pointer is returned as a pointer to {ty}")),
            Cause::Stored { at, .. } => {
                (at, format!("the pointer is stored where a pointer to {ty} belongs"))
            }
            Cause::Container { inner } => (
                at,
                format!(
                    "the address lies outside a {}, and of the types that this function points to only {ty} embeds one so that a member lies there",
                    self.types.name(inner)
                ),
            ),
            Cause::Inlined { at } => {
                (at, format!("this is read in an inlined function that returns a pointer to {ty}"))
            }
            Cause::Convention { at } => (at, format!("in the kernel, this sum of members points to {ty}")),
            Cause::Caller { address } => (
                self.code.graph.first_operation(self.code.graph.entry),
                format!("the call at {address:#x} passes a pointer to {ty}"),
            ),
            Cause::PageArray => (at, format!("the address counts from vmemmap, the array of {ty}")),
            _ => (
                self.code.graph.first_operation(self.code.graph.entry),
                format!("by the prototype, the parameter points to {ty}"),
            ),
        })
    }

    /// Tells why an address has no type. Returns the load that continues the chain, if one does.
    fn dead_end(&self, address: Value, reason: Reason, at: u32, notes: &mut Notes) -> Option<(Value, u32)> {
        let candidates = self.candidates(address, at);
        if let Some(first) = candidates.first() {
            let list: Vec<_> = candidates.iter().map(|candidate| self.describe(&candidate.claim)).collect();
            notes.push((at, format!("the address may point to {}", list.join(" or "))));
            return self.follow(*first, at, notes);
        }
        let symbols = &self.trace.symbols;
        let mut bases = symbols
            .terms(address.symbol)
            .into_iter()
            .filter(|&(symbol, factor)| factor == 1 && !symbol.is_fixed() && reason != Reason::Stack);
        let (base, _) =
            bases.rfind(|term| !matches!(symbols.definition(term.0), Definition::Integer { .. }))?;
        let text = match *symbols.definition(base) {
            Definition::Load { at, address } => return Some((address, at)),
            Definition::Entry(register) => format!(
                "{} has no known type on entry",
                self.code.registers.name(register).unwrap_or_default()
            ),
            Definition::Result { .. } => "the call's result has no known pointer type".to_owned(),
            Definition::Merge { .. } | Definition::Select { .. } => {
                let input = |(value, at)| {
                    self.candidates(value, at)
                        .first()
                        .map_or("an untyped value".to_owned(), |first| self.describe(&first.claim))
                };
                let mut inputs: Vec<_> = self.sources(base).into_iter().map(input).collect();
                inputs.sort();
                inputs.dedup();
                if inputs.is_empty() {
                    "no known path reaches this code".to_owned()
                } else {
                    format!("paths meet with {}", inputs.join(" and "))
                }
            }
            _ => "this arithmetic is not followed".to_owned(),
        };
        let place = super::place_of(self.code, self.trace, base)
            .unwrap_or(self.code.graph.first_operation(self.code.graph.entry));
        notes.push((place, format!("the trail ends: {text}")));
        None
    }
}
