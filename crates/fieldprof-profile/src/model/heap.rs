//! The heap at its peak, by type and by the place that allocates.

use std::collections::BTreeMap;
use std::sync::Arc;

use fieldprof_types::Layout;
use serde::{Deserialize, Serialize};

use super::{Source, is_default};

/// The blocks of the followed processes, each process as it was at its own peak.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heap {
    pub types: Vec<HeapType>,
    pub stocks: Vec<Stock>,
    /// The runs of programs that allocated.
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub process: Process,
    pub nanoseconds: u64,
    /// How long after its start the most bytes were live.
    pub peak_after: u64,
    pub peak_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub name: Arc<str>,
    pub pid: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HeapType {
    pub name: Arc<str>,
    pub identity: u64,
    pub size: u64,
    pub is_library: bool,
    /// For a library's node or box, the identity of the program's own struct within it. That is among the heap's types too.
    #[serde(skip_serializing_if = "is_default")]
    pub payload: Option<u64>,
    /// In one object, at any depth, with the padding.
    pub hole_bytes: u64,
    /// The members of one object that hot code never touches. `None` if there are too few samples to say.
    pub cold: Option<Cold>,
    #[serde(skip_serializing_if = "is_default")]
    pub layout: Option<Layout>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cold {
    pub bytes: u64,
    pub members: Vec<String>,
}

/// The line that allocates, above any wrappers.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    pub function: Arc<str>,
    /// `None` without debug info.
    pub source: Option<Source>,
}

impl std::fmt::Display for Site {
    /// As `new_node (/src/tree.c:12)`.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.function)?;
        self.source.iter().try_for_each(|source| write!(out, " ({}:{})", source.file, source.line))
    }
}

impl Site {
    /// As `new_node (tree.c:12)`.
    pub fn short(&self) -> String {
        let function = crate::without_parameters(&self.function);
        self.source
            .as_ref()
            .map_or_else(|| function.to_owned(), |source| format!("{function} ({})", source.short()))
    }
}

/// How objects fill their blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// One object, and nothing else.
    #[default]
    Single,
    /// One object with a flexible array, or other data, after it.
    Tailed,
    /// As many as fit, used or not.
    Array,
    /// The slots of a hash table, each with a byte of its own elsewhere in the block.
    Table,
}

/// Blocks that are alike in all that this says.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct StockKind {
    /// Index into [`Heap::types`].
    pub ty: Option<usize>,
    pub form: Form,
    pub site: Arc<Site>,
    pub process: Process,
    /// The size of each block, if all have the same.
    pub block_size: Option<u64>,
    pub uses_glibc: bool,
    /// The functions that led to the site, innermost first; with [`Detail::callers`](crate::Detail::callers).
    #[serde(skip_serializing_if = "is_default")]
    pub callers: Box<[Arc<str>]>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stock {
    pub kind: StockKind,
    pub amounts: Amounts,
}

/// Figures that add up. They are estimates if `variance` is above 0.
#[derive(derive_more::AddAssign, Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Amounts {
    /// These are as at the peak. Blocks without a type count as one object each.
    pub objects: f64,
    pub blocks: f64,
    pub bytes: f64,
    /// What the allocator takes beyond `bytes`, for its headers and size classes.
    pub rounding: f64,
    pub variance: f64,
    /// These are of the whole run.
    pub allocations: f64,
    pub allocated_bytes: f64,
    /// The sum of the blocks' lifetimes, in seconds.
    pub lived: f64,
    pub never_freed: f64,
    /// Of the neighbours in memory of its sampled blocks, those from the same site and those from others.
    pub own_neighbours: f64,
    pub other_neighbours: f64,
}

impl<'a> std::iter::Sum<&'a Stock> for Amounts {
    fn sum<I: Iterator<Item = &'a Stock>>(stocks: I) -> Self {
        let mut sum = Self::default();
        stocks.for_each(|stock| sum += stock.amounts);
        sum
    }
}

impl Amounts {
    /// The true bytes lie within so many of `bytes`, 19 times in 20.
    pub fn error(&self) -> f64 {
        1.96 * self.variance.max(0.0).sqrt()
    }

    /// The mean, in seconds. A block that is never freed lives to the end of its process.
    pub fn lifetime(&self) -> f64 {
        self.lived / self.allocations.max(1.0)
    }

    /// What the allocator takes.
    pub fn footprint(&self) -> f64 {
        self.bytes + self.rounding
    }
}

impl Stock {
    /// By how many bytes the allocator's share would fall if each object lost some.
    pub fn saving(&self, less: u64) -> f64 {
        let footprint = |size| fieldprof_perfdata::heap::footprint(size, self.kind.uses_glibc) as f64;
        match self.kind.block_size.filter(|_| self.amounts.blocks > 0.0) {
            Some(size) => {
                let each = (self.amounts.objects / self.amounts.blocks).round() as u64;
                self.amounts.blocks
                    * (footprint(size) - footprint(size.saturating_sub(each.saturating_mul(less))))
            }
            // Blocks of many sizes cross the classes as often as not.
            None => self.amounts.objects * less as f64,
        }
    }
}

impl Heap {
    pub fn type_of(&self, stock: &Stock) -> Option<&HeapType> {
        self.types.get(stock.kind.ty?)
    }

    pub fn total(&self) -> Amounts {
        self.stocks.iter().sum()
    }

    pub fn typed(&self) -> Amounts {
        self.stocks.iter().filter(|stock| stock.kind.ty.is_some()).sum()
    }

    /// The stocks of the type with this identity, and of the library's types that hold it.
    pub fn stocks_of(&self, identity: u64) -> impl Iterator<Item = &Stock> + Clone {
        self.stocks.iter().filter(move |stock| {
            self.type_of(stock).is_some_and(|ty| ty.identity == identity || ty.payload == Some(identity))
        })
    }

    /// Sums stocks by a key, leaving out those without one. The most bytes come first.
    pub fn group<'a, K: Ord>(
        stocks: impl IntoIterator<Item = &'a Stock>,
        key: impl Fn(&'a Stock) -> Option<K>,
    ) -> Vec<(K, Amounts, Vec<&'a Stock>)> {
        let mut groups: BTreeMap<K, Vec<&Stock>> = BTreeMap::new();
        for (key, stock) in stocks.into_iter().filter_map(|stock| Some((key(stock)?, stock))) {
            groups.entry(key).or_default().push(stock);
        }
        let mut groups = Vec::from_iter(
            groups.into_iter().map(|(key, all)| (key, all.iter().copied().sum::<Amounts>(), all)),
        );
        groups.sort_by(|a, b| {
            b.1.bytes.total_cmp(&a.1.bytes).then(b.1.allocated_bytes.total_cmp(&a.1.allocated_bytes))
        });
        groups
    }

    pub(crate) fn add(&mut self, other: Self) {
        let mut places: hashbrown::HashMap<_, _> =
            self.types.iter().map(|ty| (ty.name.clone(), ty.identity)).zip(0..).collect();
        let place = |ty: HeapType| {
            *places.entry((ty.name.clone(), ty.identity)).or_insert_with(|| {
                self.types.push(ty);
                self.types.len() - 1
            })
        };
        let types = Vec::from_iter(other.types.into_iter().map(place));
        let renumbered = |stock: Stock| Stock {
            kind: StockKind { ty: stock.kind.ty.map(|ty| types[ty]), ..stock.kind },
            ..stock
        };
        self.stocks.extend(other.stocks.into_iter().map(renumbered));
        self.runs.extend(other.runs);
    }

    /// Sums the stocks of equal kinds.
    pub(crate) fn combine(&mut self) {
        self.stocks.sort_by(|a, b| a.kind.cmp(&b.kind));
        self.stocks.dedup_by(|stock, kept| {
            (stock.kind == kept.kind).then(|| kept.amounts += stock.amounts).is_some()
        });
    }

    pub(crate) fn narrow(&mut self, filter: &super::Filter) {
        let passes = |it: &Process| filter.accepts_process(&it.name, it.pid);
        self.stocks.retain(|stock| passes(&stock.kind.process));
        self.runs.retain(|run| passes(&run.process));
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.stocks.iter().all(|stock| stock.kind.ty.is_none_or(|ty| ty < self.types.len()))
            && self.types.iter().filter_map(|ty| ty.layout.as_ref()).all(Layout::is_within_limits)
    }
}
