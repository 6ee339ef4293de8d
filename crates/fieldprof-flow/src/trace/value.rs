//! Symbolic values: a symbol for something unknown, plus a constant.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use hashbrown::HashMap;
use smallvec::SmallVec;

use fieldprof_isa::{MOST_REGISTERS, Register};

/// Sums of more symbols are not kept.
const MOST_TERMS: usize = 4;

/// A run-time quantity that keeps its value wherever it is copied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Symbol(u32);

impl Symbol {
    pub const ZERO: Self = Self(0);
    /// The run-time address of a place in the binary: see `Code::image_start`.
    pub const IMAGE: Self = Self(1);
    /// The canonical frame address.
    pub const FRAME: Self = Self(2);
    /// The thread pointer.
    pub const THREAD: Self = Self(3);
    /// Some CPU's per-cpu base.
    pub const CPU: Self = Self(4);
    /// What a clobbered register holds. Correct code never uses it, so joins ignore it.
    pub const DEAD: Self = Self(5);
    /// Some number that general registers do not tell.
    pub const UNSAMPLED: Self = Self(6);
    /// The kernel's current task. Unlike those before, it has a type.
    pub const TASK: Self = Self(7);
    const FIRST_ENTRY: u32 = 8;
    const FIRST_EFFECT: u32 = Self::FIRST_ENTRY + MOST_REGISTERS as u32;

    pub fn on_entry(register: Register) -> Self {
        Self(Self::FIRST_ENTRY + u32::from(register))
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_fixed(self) -> bool {
        self.0 < Self::TASK.0
    }
}

#[derive(Clone, Copy, Debug, Eq)]
#[repr(C)]
pub(crate) struct Value {
    pub symbol: Symbol,
    pub offset: i32,
}

impl Value {
    pub const DEAD: Self = Self { symbol: Symbol::DEAD, offset: 0 };

    #[inline]
    fn word(self) -> u64 {
        u64::from(self.offset as u32) << 32 | u64::from(self.symbol.0)
    }

    pub fn plus(self, constant: i32) -> Self {
        Self { offset: self.offset.wrapping_add(constant), ..self }
    }

    pub fn is_dead(self) -> bool {
        self.symbol == Symbol::DEAD
    }

    /// Its offset, if it counts from this symbol.
    pub fn from(self, symbol: Symbol) -> Option<i32> {
        (self.symbol == symbol).then_some(self.offset)
    }
}

// States are compared all the time, so a value is compared as one word.
impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.word() == other.word()
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.word());
    }
}

impl From<Symbol> for Value {
    fn from(symbol: Symbol) -> Self {
        Self { symbol, offset: 0 }
    }
}

/// A register, or a pointer-sized stack slot by its offset from the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Holder {
    Register(Register),
    Slot(i32),
}

pub(crate) type Terms = SmallVec<[(Symbol, i32); MOST_TERMS]>;

/// What a symbol stands for. `at` is an instruction's index.
#[derive(Clone, Debug)]
pub(crate) enum Definition {
    Fixed,
    Task,
    Entry(Register),
    Integer {
        at: u32,
    },
    Unknown {
        at: u32,
    },
    Load {
        at: u32,
        address: Value,
    },
    Result {
        at: u32,
        register: Register,
    },
    Masked {
        at: u32,
        value: Value,
        mask: i32,
    },
    Select {
        at: u32,
        values: [Value; 2],
    },
    /// One of several values, by the way that a block was entered. `inputs` indexes `Symbols::inputs`.
    Merge {
        block: u32,
        inputs: Range<u32>,
    },
    /// Indexes `Symbols::sums`.
    Sum(u32),
    /// A constant beyond 32 bits.
    Large(i64),
}

#[derive(Debug)]
pub(crate) struct Symbols {
    definitions: Vec<Definition>,
    sums: Vec<Terms>,
    /// The inputs of merges, each with the block that it comes from.
    inputs: Vec<(Value, u32)>,
    sum_symbols: HashMap<Terms, Symbol>,
    merge_symbols: HashMap<(u32, Holder), Symbol>,
    large_symbols: HashMap<i64, Symbol>,
}

impl Symbols {
    /// Each effect has a symbol of its own, so that running it again gives the same one.
    pub fn new(effects: usize) -> Self {
        let mut definitions = Vec::with_capacity(effects * 3 / 2 + 128);
        definitions.resize(Symbol::TASK.index(), Definition::Fixed);
        definitions.push(Definition::Task);
        definitions.extend((0..MOST_REGISTERS as u8).map(Definition::Entry));
        definitions.resize(definitions.len() + effects, Definition::Fixed);
        Self {
            definitions,
            sums: Vec::new(),
            inputs: Vec::new(),
            sum_symbols: HashMap::new(),
            merge_symbols: HashMap::new(),
            large_symbols: HashMap::new(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = Symbol> {
        (0..self.count() as u32).map(Symbol)
    }

    pub fn count(&self) -> usize {
        self.definitions.len()
    }

    pub fn definition(&self, symbol: Symbol) -> &Definition {
        &self.definitions[symbol.index()]
    }

    pub fn define(&mut self, effect: u32, definition: Definition) -> Value {
        let symbol = Symbol(Symbol::FIRST_EFFECT + effect);
        self.definitions[symbol.index()] = definition;
        symbol.into()
    }

    fn add(definitions: &mut Vec<Definition>, definition: Definition) -> Symbol {
        definitions.push(definition);
        Symbol(definitions.len() as u32 - 1)
    }

    pub fn merge(&mut self, block: u32, place: Holder) -> Symbol {
        *self
            .merge_symbols
            .entry((block, place))
            .or_insert_with(|| Self::add(&mut self.definitions, Definition::Merge { block, inputs: 0..0 }))
    }

    pub fn is_merge(&self, value: Value, block: u32, place: Holder) -> bool {
        matches!(self.definition(value.symbol), Definition::Merge { block: own, .. } if *own == block)
            && self.merge_symbols.get(&(block, place)) == Some(&value.symbol)
    }

    pub fn set_inputs(&mut self, merge: Symbol, values: impl Iterator<Item = (Value, u32)>) {
        let start = self.inputs.len() as u32;
        self.inputs.extend(values);
        if let Definition::Merge { inputs, .. } = &mut self.definitions[merge.index()] {
            *inputs = start..self.inputs.len() as u32;
        }
    }

    pub fn inputs(&self, range: &Range<u32>) -> &[(Value, u32)] {
        &self.inputs[range.start as usize..range.end as usize]
    }

    pub fn constant(&self, value: Value) -> Option<i64> {
        match *self.definition(value.symbol) {
            Definition::Large(large) => Some(large.wrapping_add(value.offset.into())),
            _ => value.from(Symbol::ZERO).map(i64::from),
        }
    }

    /// A symbol as a sum of multiples of symbols that are no sums.
    pub fn terms(&self, symbol: Symbol) -> Terms {
        match self.definition(symbol) {
            Definition::Sum(index) => Terms::from_slice(&self.sums[*index as usize]),
            _ if symbol == Symbol::ZERO => Terms::new(),
            _ => Terms::from_slice(&[(symbol, 1)]),
        }
    }

    /// The symbol for these terms, if any value has had it.
    pub fn existing(&self, terms: &Terms) -> Option<Symbol> {
        match terms[..] {
            [] => Some(Symbol::ZERO),
            [(symbol, 1)] => Some(symbol),
            _ => self.sum_symbols.get(terms).copied(),
        }
    }

    /// The sum of multiples of values and a constant, unless it grows too long or too large.
    pub fn combine(&mut self, parts: &[(Value, i64)], constant: i64) -> Option<Value> {
        self.combine_or_fold(parts, constant, |_| None)
    }

    /// In a sum that grows too long, a multiple of some `number` stands for all that can be no pointer.
    pub fn combine_or_fold(
        &mut self,
        parts: &[(Value, i64)],
        constant: i64,
        number: impl FnOnce(&mut Self) -> Option<Symbol>,
    ) -> Option<Value> {
        let total = parts.iter().fold(constant, |total, &(value, factor)| {
            total.wrapping_add(factor.wrapping_mul(value.offset.into()))
        });
        let fitting = i32::try_from(total).ok();
        match (parts, fitting) {
            ([], Some(offset)) => return Some(Value { symbol: Symbol::ZERO, offset }),
            (&[(value, 1)], Some(offset)) => return Some(Value { offset, ..value }),
            _ => {}
        }
        let large = fitting.is_none().then(|| {
            *self
                .large_symbols
                .entry(total)
                .or_insert_with(|| Self::add(&mut self.definitions, Definition::Large(total)))
        });
        let mut terms: Terms = large.map(|symbol| (symbol, 1)).into_iter().collect();
        for &(value, factor) in parts {
            for (symbol, own) in self.terms(value.symbol) {
                let factor = i32::try_from(factor.checked_mul(own.into())?).ok()?;
                match terms.binary_search_by_key(&symbol, |term| term.0) {
                    Ok(at) => terms[at].1 = terms[at].1.checked_add(factor)?,
                    Err(at) => terms.insert(at, (symbol, factor)),
                }
            }
        }
        terms.retain(|term| term.1 != 0);
        if terms.len() > MOST_TERMS {
            let is_index = |&(symbol, factor): &(Symbol, i32)| {
                factor != 1 || matches!(self.definition(symbol), Definition::Integer { .. })
            };
            let factor = terms
                .iter()
                .filter(|term| is_index(term))
                .fold(0, |all, term| gcd(all, term.1.unsigned_abs().into()));
            terms.retain(|term| !is_index(term));
            (terms.len() < MOST_TERMS).then_some(())?;
            terms.push((number(self)?, factor.try_into().ok()?));
            terms.sort_unstable();
        }
        let symbol = self.existing(&terms).unwrap_or_else(|| {
            let symbol = Self::add(&mut self.definitions, Definition::Sum(self.sums.len() as u32));
            self.sums.push(terms.clone());
            self.sum_symbols.insert(terms, symbol);
            symbol
        });
        Some(Value { symbol, offset: fitting.unwrap_or(0) })
    }
}

pub(crate) fn gcd(mut left: u64, mut right: u64) -> u64 {
    while right != 0 {
        (left, right) = (right, left % right);
    }
    left
}
