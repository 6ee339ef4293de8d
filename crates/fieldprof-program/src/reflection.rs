//! Finds where Go code puts a type into an interface, from which reflection can list its members in order.
//!
//! Such code needs the type's descriptor, or that of a type which leads to it. Other code needs a
//! descriptor only to pass it to the allocator or to a map.

use std::ops::Range;

use fieldprof_flow::provenance::{Base, Callee, Cell, Handover};
use fieldprof_types::TypeId;
use hashbrown::{HashMap, HashSet};

use crate::Program;
use crate::binary::View;

/// Where a descriptor keeps its flags and its kind, and where the part starts that depends on the kind.
const FLAGS: u64 = 20;
const KIND: u64 = 23;
const PARTS: u64 = 48;
const MOST_FIELDS: u64 = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reflection {
    /// The instruction at this address may do so.
    Code(u64),
    /// A method table, a variable or generic code holds the descriptor, or the binary does not tell.
    Elsewhere,
}

impl Program {
    pub fn reflection_of(&self, ty: TypeId) -> Option<Reflection> {
        let own = self.debug()?.descriptor_of(ty)?;
        let symbol = |name| self.image.symbol_named(name).map(|it| it.address);
        // A template, for one, calls methods by name, and so gets whatever they return.
        if symbol("reflect.Value.call").is_some() {
            return Some(Reflection::Elsewhere);
        }
        let strings = symbol("go:string.*").or_else(|| symbol("go.string.*"));
        let Some(((start, end), view)) = symbol("runtime.types").zip(strings).zip(View::new(self)) else {
            return Some(Reflection::Elsewhere);
        };
        let mut search = Search { program: self, descriptors: start..end, own, known: HashMap::new() };
        let mut users = Vec::new();
        for code in self.image.code_ranges() {
            fieldprof_flow::references(&view, code.start, |it| {
                users.extend(search.leads_to_own(it.target).then_some((it.from, it.target)));
            });
        }
        let in_code = users.into_iter().find(|&(from, descriptor)| self.hands_on(from, descriptor));
        in_code
            .map(|(from, _)| Reflection::Code(from))
            .or_else(|| search.is_in_data().then_some(Reflection::Elsewhere))
    }

    /// Whether the function around an address stores a descriptor, or gives it to more than the run-time.
    fn hands_on(&self, address: u64, descriptor: u64) -> bool {
        let entry = self.entry_of(address);
        let Some(function) = self.provenance(entry, &self.readings(entry, &[])) else { return true };
        let is_it = |Cell { pointer, .. }: &Cell| {
            matches!(function.base_of(*pointer), Base::Image)
                && function.image_start.wrapping_add_signed(pointer.offset.into()) == descriptor
        };
        let is_blind = |call: &Handover| {
            let Callee::Entry(callee) = call.callee else { return false };
            let name = self.image.function_at(callee).and_then(|it| it.name.strip_prefix("runtime."));
            name.is_some_and(|name| ["conv", "assert", "gopanic"].iter().all(|it| !name.starts_with(it)))
        };
        let passed = function.calls.iter().filter(|call| !is_blind(call)).flat_map(|call| &call.arguments);
        let merged =
            function.bases.iter().flat_map(|base| if let Base::Any(all) = base { &all[..] } else { &[] });
        let stored = function.stores.iter().map(|store| &store.1);
        passed.chain(&function.returns).map(|it| &it.1).chain(stored).chain(merged).any(is_it)
    }
}

struct Search<'p> {
    program: &'p Program,
    descriptors: Range<u64>,
    own: u64,
    known: HashMap<u64, bool>,
}

impl Search<'_> {
    fn leads_to_own(&mut self, descriptor: u64) -> bool {
        if !self.descriptors.contains(&descriptor) {
            return false;
        }
        let (mut pending, mut seen) = (vec![descriptor], HashSet::new());
        while let Some(next) = pending.pop() {
            match self.known.get(&next) {
                known if known == Some(&true) || next == self.own => {
                    return *self.known.entry(descriptor).or_insert(true);
                }
                None if self.descriptors.contains(&next) && seen.insert(next) => {
                    pending.extend(self.parts(next).unwrap_or_default());
                }
                _ => {}
            }
        }
        self.known.extend(seen.into_iter().map(|it| (it, false)));
        false
    }

    /// The descriptors of what a value holds, points to, takes or returns.
    fn parts(&self, descriptor: u64) -> Option<Vec<u64>> {
        // As in `reflect.Kind`.
        const ARRAY: u8 = 17;
        const CHANNEL: u8 = 18;
        const FUNCTION: u8 = 19;
        const MAP: u8 = 21;
        const POINTER: u8 = 22;
        const SLICE: u8 = 23;
        const STRUCT: u8 = 25;
        let image = &self.program.image;
        let word = |number: u64| image.pointer_at(descriptor.wrapping_add(PARTS + 8 * number));
        Some(match image.bytes_at(descriptor.wrapping_add(KIND))?.first()? & 31 {
            ARRAY | CHANNEL | POINTER | SLICE => vec![word(0)?],
            FUNCTION => {
                // The parameters and results follow their counts, and two more words if the type has a name.
                let [low, high, results, variadic] =
                    *image.bytes_at(descriptor.wrapping_add(PARTS))?.first_chunk()?;
                let count = u16::from_le_bytes([low, high])
                    .saturating_add(u16::from_le_bytes([results, variadic & 0x7f]));
                let first =
                    if image.bytes_at(descriptor.wrapping_add(FLAGS))?.first()? & 1 == 0 { 1 } else { 3 };
                (first..first + u64::from(count).min(MOST_FIELDS)).filter_map(word).collect()
            }
            MAP => vec![word(0)?, word(1)?],
            STRUCT => {
                let (fields, count) = (word(1)?, word(2)?.min(MOST_FIELDS));
                (0..count).filter_map(|field| image.pointer_at(fields.wrapping_add(24 * field + 8))).collect()
            }
            _ => return None,
        })
    }

    fn is_in_data(&mut self) -> bool {
        let (image, descriptors) = (&self.program.image, self.descriptors.clone());
        let sections =
            [".rodata", ".data.rel.ro", ".data", ".noptrdata"].into_iter().filter_map(|it| image.section(it));
        let words =
            sections.flat_map(|(start, bytes)| (start..start.saturating_add(bytes.len() as u64)).step_by(8));
        let mut held =
            words.filter(|word| !descriptors.contains(word)).filter_map(|word| image.pointer_at(word));
        held.any(|descriptor| self.leads_to_own(descriptor))
    }
}
