//! A module that was built outside the kernel's tree.
//!
//! Its BTF continues `.BTF.base`, an excerpt that has only the name and size of each of the kernel's
//! structs. Their members come from the kernel's own BTF, where that has such a struct.

use std::sync::{Arc, OnceLock};

use fieldprof_image::Image;

use super::Btf;
use super::format::Table;
use crate::source::{NamedType, Source, definitions};
use crate::{Coverage, DebugInfo, Global, Kind, Prototype, Type, TypeId};

/// The ids of the kernel's types lie above any of the module's.
const KERNEL_IDS: u64 = 1 << 32;

pub(super) struct OutOfTree<'a> {
    module: Btf<'a>,
    kernel: Option<Btf<'a>>,
    named_types: OnceLock<Vec<NamedType>>,
}

impl<'a> OutOfTree<'a> {
    pub fn new(module: Btf<'a>, image: &'a Image) -> Self {
        let kernel = image.base_btf().and_then(|bytes| Table::parse(bytes.into(), || None).ok());
        let kernel = kernel.map(|mut table| {
            table.first_id = KERNEL_IDS;
            Btf::new(table, None)
        });
        Self { module, kernel, named_types: OnceLock::new() }
    }

    fn owner(&self, id: TypeId) -> &Btf<'a> {
        self.kernel.as_ref().filter(|_| id.0 >= KERNEL_IDS).unwrap_or(&self.module)
    }

    fn is_in_excerpt(&self, id: TypeId) -> bool {
        id.0 < self.module.table.own_numbers().start.into()
    }
}

impl Source for OutOfTree<'_> {
    fn expected_types(&self) -> usize {
        self.module.expected_types() + self.kernel.as_ref().map_or(0, Btf::expected_types)
    }

    fn read(&self, id: TypeId) -> Option<Type> {
        let ty = self.owner(id).read(id)?;
        Some(match &ty.kind {
            Kind::Aggregate(stub) if self.is_in_excerpt(id) => {
                Type { kind: Kind::Declaration(stub.keyword), ..ty }
            }
            _ => ty,
        })
    }

    fn named_types(&self) -> &[NamedType] {
        self.named_types.get_or_init(|| {
            let stubs = |named: &&NamedType| self.is_in_excerpt(named.id) && named.keyword.is_some();
            let own = self.module.named_types();
            // A struct of another size is not the one that the module was built with.
            let is_compatible = |named: &&NamedType| {
                let namesakes = named.keyword.into_iter().flat_map(|it| definitions(own, &named.name, it));
                let mut sizes = namesakes.filter(stubs).map(|stub| stub.size).peekable();
                sizes.peek().is_none() || sizes.any(|size| size == named.size)
            };
            let inherited = self.kernel.iter().flat_map(Btf::named_types).filter(is_compatible);
            let mut all: Vec<_> =
                own.iter().filter(|named| !stubs(named)).chain(inherited).cloned().collect();
            all.sort_by(|a, b| a.name.cmp(&b.name));
            all
        })
    }

    fn meant_by(&self, declaration: TypeId, _name: &str, mut namesakes: Vec<TypeId>) -> Vec<TypeId> {
        let size =
            |id| self.owner(id).table.record_of(id).and_then(|record| self.owner(id).table.size(record));
        if let Some(stated) = size(declaration) {
            namesakes.retain(|&id| id.0 >= KERNEL_IDS && size(id) == Some(stated));
        }
        namesakes
    }

    fn typedef_of(&self, id: TypeId) -> Option<TypeId> {
        self.owner(id).typedef_of(id)
    }

    fn is_variadic(&self, id: TypeId) -> bool {
        self.owner(id).is_variadic(id)
    }

    fn enumerators(&self, id: TypeId) -> Vec<(Arc<str>, i64)> {
        self.owner(id).enumerators(id)
    }

    fn coverage(&self, address: u64) -> Coverage {
        self.module.coverage(address)
    }

    fn prototype_at(&self, entry: u64, types: &DebugInfo) -> Option<Prototype> {
        self.module.prototype_at(entry, types)
    }

    fn prototype_named(&self, name: &str, from: u64) -> Option<Prototype> {
        self.module.prototype_named(name, from).or_else(|| self.kernel.as_ref()?.prototype_named(name, from))
    }

    fn global_at(&self, address: u64, from: u64) -> Option<Global> {
        self.module.global_at(address, from)
    }

    fn global_named(&self, name: &str, from: u64) -> Option<Global> {
        self.module.global_named(name, from).or_else(|| self.kernel.as_ref()?.global_named(name, from))
    }
}
