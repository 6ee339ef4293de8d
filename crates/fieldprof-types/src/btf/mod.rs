//! BTF as a [`Source`]: types, prototypes and per-cpu variables, tied to code by symbols' names.

mod format;
mod out_of_tree;
mod types;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use fieldprof_image::Image;
use hashbrown::{HashMap, HashSet};

use self::format::{Record, Table, Tag};
use self::out_of_tree::OutOfTree;
use self::types::keyword;
use crate::ranges::RangeMap;
use crate::source::{NamedType, Source};
use crate::{Coverage, DebugInfo, Error, Global, Language, Prototype, Type, TypeId};

/// Whether bytes start as raw BTF of either byte order does.
pub fn is_btf(bytes: &[u8]) -> bool {
    bytes.starts_with(&format::MAGIC.to_le_bytes()) || bytes.starts_with(&format::MAGIC.to_be_bytes())
}

/// The types of functions and variables; `None` for a name that has several.
type Symbols = HashMap<Box<str>, Option<(Tag, u32)>>;

pub(crate) struct Btf<'a> {
    table: Table<'a>,
    image: Option<&'a Image>,
    named_types: OnceLock<Vec<NamedType>>,
    typedefs: OnceLock<HashMap<TypeId, TypeId>>,
    symbols: OnceLock<Symbols>,
    /// Names that several of the image's functions have. BTF describes only one of them.
    namesakes: OnceLock<HashSet<&'a str>>,
    /// The address and number of each variable.
    variables: OnceLock<RangeMap<(u64, u32)>>,
}

impl<'a> Btf<'a> {
    pub fn of_image(image: &'a Image, bytes: &'a [u8]) -> Result<Box<dyn Source + 'a>, Error> {
        let excerpt = image.section(".BTF.base").map(|(_, bytes)| bytes);
        let base = || excerpt.or_else(|| image.base_btf()).map(Cow::from);
        let own = Self::new(Table::parse(bytes.into(), base)?, Some(image));
        Ok(if excerpt.is_some() { Box::new(OutOfTree::new(own, image)) } else { Box::new(own) })
    }

    pub fn of_bytes(bytes: Vec<u8>, base: impl FnOnce() -> Option<Vec<u8>>) -> Result<Self, Error> {
        Ok(Self::new(Table::parse(bytes.into(), || base().map(Cow::from))?, None))
    }

    fn new(table: Table<'a>, image: Option<&'a Image>) -> Self {
        Self {
            table,
            image,
            named_types: OnceLock::new(),
            typedefs: OnceLock::new(),
            symbols: OnceLock::new(),
            namesakes: OnceLock::new(),
            variables: OnceLock::new(),
        }
    }

    fn symbol_type(&self, name: &str, tag: Tag) -> Option<u32> {
        let symbols = self.symbols.get_or_init(|| {
            let (mut inherited, mut own) = (HashMap::new(), HashMap::new());
            for (number, record) in self.table.records() {
                if matches!(record.tag, Tag::Function | Tag::Variable)
                    && let Some(name) = self.table.string(record.name)
                {
                    let symbols =
                        if self.table.own_numbers().contains(&number) { &mut own } else { &mut inherited };
                    let ty = Some((record.tag, record.value));
                    let known = symbols.entry(name.into()).or_insert(ty);
                    *known = ty.filter(|_| *known == ty);
                }
            }
            inherited.extend(own);
            inherited
        });
        (*symbols.get(name)?).filter(|(found, _)| *found == tag).map(|(_, ty)| ty)
    }

    fn has_namesake(&self, image: &'a Image, function: &str) -> bool {
        let namesakes = self.namesakes.get_or_init(|| {
            let mut seen = HashSet::new();
            image.functions().map(|function| function.name).filter(|name| !seen.insert(*name)).collect()
        });
        namesakes.contains(function)
    }

    fn place_variables(&self, image: &Image) -> RangeMap<(u64, u32)> {
        let mut variables = Vec::new();
        let records = self.table.own_numbers().filter_map(|number| self.table.record(number));
        for section in records.filter(|record| record.tag == Tag::Section) {
            let Some((start, _)) = self.table.string(section.name).and_then(|name| image.section(&name))
            else {
                continue;
            };
            for [variable, offset, size] in section.items() {
                let address = start.wrapping_add(offset.into());
                variables.push((address..address.saturating_add(size.into()), (address, variable)));
            }
        }
        RangeMap::new(variables)
    }

    fn named_type(&self, number: u32, record: Record<'_>) -> Option<NamedType> {
        let name = matches!(record.tag, Tag::Struct | Tag::Union | Tag::Typedef)
            .then(|| self.table.string(record.name))??;
        let size = self.table.size(record).unwrap_or(0);
        Some(NamedType {
            name: name.into(),
            id: self.table.id(number),
            keyword: keyword(&record),
            size,
            is_local: false,
        })
    }
}

impl Source for Btf<'_> {
    fn expected_types(&self) -> usize {
        self.table.own_numbers().end as usize / 4
    }

    fn read(&self, id: TypeId) -> Option<Type> {
        self.table.read_type(id)
    }

    fn named_types(&self) -> &[NamedType] {
        self.named_types.get_or_init(|| {
            let mut named: Vec<_> =
                self.table.records().filter_map(|(number, record)| self.named_type(number, record)).collect();
            named.sort_by(|a, b| a.name.cmp(&b.name));
            named
        })
    }

    fn typedef_of(&self, target: TypeId) -> Option<TypeId> {
        let typedefs = self.typedefs.get_or_init(|| {
            let mut typedefs = HashMap::new();
            for (number, typedef) in self.table.records().filter(|(_, record)| record.tag == Tag::Typedef) {
                let qualifier =
                    self.table.record(typedef.value).filter(|r| matches!(r.tag, Tag::Const | Tag::Volatile));
                typedefs
                    .entry(self.table.id(qualifier.unwrap_or(typedef).value))
                    .or_insert(self.table.id(number));
            }
            typedefs
        });
        typedefs.get(&target).copied()
    }

    fn is_variadic(&self, id: TypeId) -> bool {
        self.table
            .record_of(id)
            .and_then(|prototype| prototype.items().next_back())
            .is_some_and(|[_, ty, _]| ty == 0)
    }

    fn enumerators(&self, id: TypeId) -> Vec<(Arc<str>, i64)> {
        let Some(record) = self.table.record_of(id) else { return Vec::new() };
        let value = |low: u32, high: u32| match record.tag {
            Tag::Enum if record.flag => i64::from(low as i32),
            _ => i64::from(high) << 32 | i64::from(low),
        };
        record
            .items()
            .filter_map(|[name, low, high]| Some((self.table.string(name)?.into(), value(low, high))))
            .collect()
    }

    fn coverage(&self, _address: u64) -> Coverage {
        Coverage::Prototypes
    }

    fn prototype_at(&self, entry: u64, _types: &DebugInfo) -> Option<Prototype> {
        // A clone such as `f.isra.0` has other parameters than `f`, and no name in BTF.
        let image = self.image?;
        let mut names = image.aliases_at(entry).filter(|symbol| !self.has_namesake(image, symbol.name));
        names.find_map(|symbol| self.prototype_named(symbol.name, entry))
    }

    fn prototype_named(&self, name: &str, _from: u64) -> Option<Prototype> {
        let prototype =
            self.table.record(self.symbol_type(name, Tag::Function)?).filter(|r| r.tag == Tag::Prototype)?;
        let signature = self.table.signature(&prototype);
        Some(Prototype {
            signature,
            results: [].into(),
            language: Language::C,
            never_returns: false,
            entry_registers: None,
        })
    }

    fn global_at(&self, address: u64, _from: u64) -> Option<Global> {
        let image = self.image?;
        let &(start, number) =
            self.variables.get_or_init(|| self.place_variables(image)).covering(address).next()?;
        let variable = self.table.record(number).filter(|record| record.tag == Tag::Variable)?;
        Some(Global {
            name: self.table.string(variable.name)?.into(),
            ty: self.table.id(variable.value),
            address: start,
        })
    }

    fn global_named(&self, name: &str, _from: u64) -> Option<Global> {
        let symbol = self.image.and_then(|image| image.symbol_named(name)).filter(|symbol| !symbol.is_import);
        let ty = self.table.id(self.symbol_type(name, Tag::Variable)?);
        Some(Global { name: name.into(), ty, address: symbol.map_or(0, |symbol| symbol.address) })
    }
}
