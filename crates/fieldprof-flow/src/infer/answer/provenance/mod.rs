//! Reads a function's [`Provenance`] off its values and their types.

mod motion;

use fieldprof_isa::{Origin, POINTER_SIZE};
use fieldprof_types::{MemberPath, TypeGraph};
use hashbrown::HashMap;

use super::access::{probe_of, resolve};
use crate::answer::Operand;
use crate::infer::calls::callee_in_register;
use crate::infer::inference::Inference;
use crate::infer::order::sources;
use crate::infer::rank::Probe;
use crate::provenance::*;
use crate::trace::{Call, Definition, Sighting, Symbol, Value};
use crate::types::reported_type;

/// Bytes. An access that is further away lies on another cache line.
const NEAR: u32 = 256;
const MOST_NEIGHBOURS: usize = 24;
const MOST_INPUTS: usize = 16;
/// A kernel has its per-cpu variables at addresses below this, which cannot be told from offsets.
const LOWEST_IMAGE: u64 = 1 << 20;

pub(crate) fn provenance(cx: &Inference<'_>) -> Provenance {
    let mut builder = Builder { cx, symbols: Vec::new(), ids: HashMap::new(), pointers: HashMap::new() };
    let mut touches = builder.touches();
    add_neighbours(cx, &mut touches);
    let calls = cx.trace.calls.iter().map(|call| builder.handover(call)).collect();
    let mut returns = Vec::new();
    for (at, values) in &cx.trace.returns {
        for (&register, &value) in cx.code.own.convention.results.iter().zip(values) {
            returns.extend(builder.passed(value, *at).map(|cell| (register, cell)));
        }
    }
    let stores = cx.trace.stores.iter().filter_map(|store| {
        let value = builder.passed(store.value, store.at)?;
        Some((builder.cell(store.address, &Probe::pointer(store.at)), value))
    });
    let stores = stores.collect();
    let mut bases = Vec::new();
    while let Some(&symbol) = builder.symbols.get(bases.len()) {
        bases.push(builder.base(symbol));
    }
    let locals = cx.trace.sightings.iter().filter_map(|sighting| builder.local(sighting)).collect();
    Provenance {
        image_start: cx.code.image_start,
        bases,
        touches: touches.into_iter().map(|it| it.1).collect(),
        calls,
        returns,
        stores,
        locals,
    }
}

struct Builder<'c, 'a> {
    cx: &'c Inference<'a>,
    /// The symbol of each base.
    symbols: Vec<Symbol>,
    ids: HashMap<Symbol, u32>,
    pointers: HashMap<Symbol, (u32, Motion)>,
}

impl Builder<'_, '_> {
    fn touches(&mut self) -> Vec<(u32, Touch)> {
        let (cx, trace) = (self.cx, self.cx.trace);
        let touch = |(at, operation): (u32, &fieldprof_isa::Operation)| {
            let memory = operation.memory.as_ref()?;
            let probe = probe_of(cx, at, memory);
            let own = Operand::from(memory.address);
            let is_sampled = matches!(own.origin, Origin::Absolute | Origin::Image);
            let locator = match trace.locators.binary_search_by_key(&at, |it| it.0) {
                Ok(found) => trace.locators[found].1,
                Err(_) => is_sampled.then_some(Locator::Address(own)),
            };
            let source = trace.sources.binary_search_by_key(&at, |source| source.0).ok().zip(memory.source);
            let touch = Touch {
                address: operation.address,
                cell: self.cell(trace.addresses[at as usize], &probe),
                width: memory.width,
                is_store: memory.is_store,
                locator,
                source: source
                    .map(|(found, from)| Box::new((self.cell(trace.sources[found].1, &probe), from))),
                neighbours: Vec::new(),
            };
            Some((at, touch))
        };
        (0..).zip(&cx.code.body.operations).filter_map(touch).collect()
    }

    fn handover(&mut self, call: &Call) -> Handover {
        let operation = &self.cx.code.body.operations[call.at as usize];
        let known = self.cx.code.callees.get(&call.at).map(|callee| callee.entry);
        let callee = match known.or_else(|| Some(callee_in_register(self.cx, call)?.entry)) {
            Some(entry) => entry.map_or(Callee::Import, Callee::Entry),
            None => Callee::Indirect,
        };
        let passed = call.convention.arguments.iter().zip(&call.arguments);
        Handover {
            return_address: operation.traits.is_call.then(|| operation.end()),
            callee,
            arguments: passed.filter_map(|(&it, &value)| Some((it, self.passed(value, call.at)?))).collect(),
        }
    }

    /// Where a value points, unless it is plainly no pointer.
    fn passed(&mut self, value: Value, at: u32) -> Option<Cell> {
        let is_number = match self.cx.trace.symbols.definition(value.symbol) {
            Definition::Integer { .. } | Definition::Large(_) => true,
            _ if value.symbol == Symbol::ZERO => !self.is_in_image(value),
            _ => value.is_dead(),
        };
        (!is_number).then(|| self.cell(value, &Probe { at, ..Probe::default() }))
    }

    fn is_in_image(&self, value: Value) -> bool {
        let binary = self.cx.code.binary;
        let address = i64::from(value.offset) as u64;
        !binary.is_position_independent()
            && address >= LOWEST_IMAGE
            && binary.section_around(address).is_some()
    }

    fn cell(&mut self, address: Value, probe: &Probe) -> Cell {
        let member = resolve(self.cx, address, probe)
            .ok()
            .map(|(fit, _)| (reported_type(&fit.routes[0]), MemberPath::indexes_of(&fit.routes)));
        self.bare(address, probe.at, member)
    }

    fn bare(
        &mut self,
        value: Value,
        at: u32,
        member: Option<(fieldprof_types::TypeId, smallvec::SmallVec<[u32; 4]>)>,
    ) -> Cell {
        let (base, motion) = match self.pointers.get(&value.symbol) {
            _ if self.is_in_image(value) => {
                (self.id(Symbol::IMAGE), motion::of(self.cx, value.symbol, Symbol::ZERO))
            }
            Some(&known) => known,
            None => {
                let base = self.base_symbol(value.symbol, at);
                let found = (self.id(base), motion::of(self.cx, value.symbol, base));
                self.pointers.insert(value.symbol, found);
                found
            }
        };
        let pointer = Pointer { base, offset: value.offset, motion };
        Cell { pointer, at: self.cx.code.body.operations[at as usize].address, member }
    }

    fn id(&mut self, symbol: Symbol) -> u32 {
        *self.ids.entry(symbol).or_insert_with(|| {
            self.symbols.push(symbol);
            self.symbols.len() as u32 - 1
        })
    }

    /// The term of a sum that is the pointer, as opposed to what is added to it.
    fn base_symbol(&self, sum: Symbol, at: u32) -> Symbol {
        let (cx, symbols) = (self.cx, &self.cx.trace.symbols);
        let terms = symbols.terms(sum);
        if let [(only, 1)] = terms[..] {
            return only;
        }
        // `p + (q - start)` points into `q`, while `p` walks on from `start`.
        let has_difference = terms.iter().any(|term| term.1 == -1);
        let rank = |&(symbol, _): &(Symbol, i32)| {
            let definition = symbols.definition(symbol);
            let is_merge = matches!(definition, Definition::Merge { .. });
            (
                symbol.is_fixed(),
                !matches!(definition, Definition::Integer { .. } | Definition::Large(_)),
                !(has_difference && is_merge),
                !cx.candidates(symbol.into(), at).is_empty(),
                !motion::is_counter(cx, symbol),
                matches!(
                    definition,
                    Definition::Entry(_) | Definition::Load { .. } | Definition::Result { .. }
                ),
            )
        };
        terms
            .into_iter()
            .filter(|term| term.1 == 1)
            .rev()
            .max_by_key(rank)
            .map_or(Symbol::DEAD, |term| term.0)
    }

    fn base(&mut self, symbol: Symbol) -> Base {
        let (code, trace) = (self.cx.code, self.cx.trace);
        match *trace.symbols.definition(symbol) {
            _ if symbol == Symbol::FRAME => Base::Frame,
            _ if symbol == Symbol::IMAGE => Base::Image,
            Definition::Entry(register) => Base::Parameter(register),
            Definition::Load { at, address } => Base::Load(self.cell(address, &Probe::pointer(at))),
            Definition::Result { at, register } => {
                let call = trace.calls.binary_search_by_key(&at, |call| call.at);
                call.map_or(Base::Unknown, |call| Base::Result(call, register))
            }
            Definition::Masked { .. } | Definition::Select { .. } | Definition::Merge { .. } => {
                let mut inputs = sources(code, trace, symbol);
                inputs.sort_by_key(|input| (input.0.symbol, input.0.offset));
                inputs.dedup_by_key(|input| input.0.symbol);
                inputs.retain(|input| input.0.symbol != symbol);
                Base::Any(
                    inputs
                        .into_iter()
                        .filter_map(|(value, at)| self.passed(value, at))
                        .take(MOST_INPUTS)
                        .collect(),
                )
            }
            _ => Base::Unknown,
        }
    }

    fn local(&self, sighting: &Sighting) -> Option<Local> {
        let function = self.cx.code.subject.debug?;
        let variable = &function.variables[sighting.variable as usize];
        let in_frame = sighting.value.from(Symbol::FRAME).map(i64::from);
        // A parameter is the caller's data, and so is whatever a pointer into the frame points to.
        if variable.is_parameter || (in_frame.is_some() && !sighting.is_object) {
            return None;
        }
        let symbol = sighting.value.symbol;
        let base = self.pointers.get(&symbol).map(|known| known.0).or(self.ids.get(&symbol).copied())?;
        let scope_at = |index: u32| function.scopes.get(index as usize);
        let scopes = std::iter::successors(scope_at(variable.scope), |scope| scope_at(scope.parent?));
        let operations = &self.cx.code.body.operations;
        let size = self.cx.types.get(self.cx.types.resolve(variable.ty)).size.max(POINTER_SIZE.into());
        Some(Local {
            name: variable.name.clone()?,
            ty: variable.ty,
            base,
            bytes: in_frame.map(|start| start..start.saturating_add_unsigned(size)),
            code: operations.get(sighting.operations.start as usize)?.address
                ..operations.get(sighting.operations.end as usize - 1)?.end(),
            inline_depth: scopes.filter(|scope| scope.inlined_result.is_some()).count(),
        })
    }
}

fn add_neighbours(cx: &Inference<'_>, touches: &mut [(u32, Touch)]) {
    let address = |at: u32| cx.trace.addresses[at as usize];
    let is_data = |at: u32| !matches!(address(at).symbol, Symbol::FRAME | Symbol::DEAD);
    // A prefetch has no width, and does not wait for its line.
    let mut all: Vec<_> = (touches.iter().enumerate())
        .filter(|(_, (at, touch))| is_data(*at) && touch.width > 0)
        .map(|(position, (at, touch))| (address(*at).symbol, *at, position, touch.width, touch.is_store))
        .collect();
    all.sort_unstable();
    for group in all.chunk_by(|a, b| a.0 == b.0) {
        for (index, &(_, at, position, ..)) in group.iter().enumerate() {
            let around = group[index.saturating_sub(MOST_NEIGHBOURS)..].iter().take(2 * MOST_NEIGHBOURS);
            let neighbour = |&(_, other, _, width, is_store): &(Symbol, u32, usize, u32, bool)| {
                let distance = address(other).offset.checked_sub(address(at).offset)?;
                (other != at && distance.unsigned_abs() < NEAR).then(|| Neighbour {
                    distance: distance as i16,
                    width: width.min(u8::MAX.into()) as u8,
                    is_store,
                    is_earlier: cx.code.graph.dominates(other, at),
                })
            };
            touches[position].1.neighbours = around.filter_map(neighbour).collect();
        }
    }
}
