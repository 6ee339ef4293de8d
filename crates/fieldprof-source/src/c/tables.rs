//! A program's declarations, by their names without namespaces.
//!
//! Namesakes are taken together. That may find a dependence which is none, but misses none.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

pub(super) type Name = Arc<str>;

const BYTES: [&str; 9] =
    ["void", "char", "uint8_t", "int8_t", "byte", "u_char", "caddr_t", "uintptr_t", "intptr_t"];
pub(super) const FUNCTION: &str = "()";
/// The type of an expression that could not be worked out.
pub(super) const UNKNOWN: &str = "?";
/// Typedefs and base classes are followed this far.
const MOST_STEPS: usize = 32;

/// A type, as far as it tells where a pointer leads. A reference is its target.
#[derive(Clone, Debug, Default)]
pub(super) struct Ty {
    /// Empty if it is not known. A template's parameter is `Template#0`.
    pub name: Name,
    pub pointers: u8,
    pub arrays: u8,
    pub arguments: Vec<Ty>,
}

impl Ty {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn depth(&self) -> u8 {
        self.pointers.saturating_add(self.arrays)
    }

    pub fn pointer(self) -> Self {
        Self { pointers: self.pointers.saturating_add(1), ..self }
    }

    pub fn is_bytes(&self) -> bool {
        BYTES.contains(&&*self.name)
    }

    /// What it points to, or holds as a container or smart pointer.
    pub fn element(&self) -> Self {
        match (self.arrays, self.pointers) {
            (1.., _) => Self { arrays: self.arrays - 1, ..self.clone() },
            (_, 1..) => Self { pointers: self.pointers - 1, ..self.clone() },
            _ if self.name.contains("map") => Self { name: "pair".into(), ..self.clone() },
            _ => self.arguments.first().cloned().unwrap_or_default(),
        }
    }
}

/// A place in the expanded text of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct At {
    pub file: usize,
    pub offset: usize,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub at: At,
    pub is_union: bool,
    pub bases: Vec<Ty>,
    /// An anonymous member has an empty name.
    pub fields: Vec<(Name, Ty)>,
    pub methods: Vec<Name>,
    pub has_constructor: bool,
    pub has_destructor: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Function {
    pub result: Ty,
    pub parameters: Vec<Ty>,
    pub is_defined: bool,
    /// Whether all it does is return its one parameter, perhaps with a cast.
    pub is_cast: bool,
}

#[derive(Default)]
pub(super) struct Tables {
    pub records: HashMap<Name, Vec<Record>>,
    pub typedefs: HashMap<Name, Ty>,
    /// Names that are an alias of another type somewhere, and the types that one alias stands for in different places.
    pub confusable: hashbrown::HashSet<Name>,
    pub macros: hashbrown::HashSet<Name>,
    pub functions: HashMap<Name, Vec<Function>>,
    pub globals: HashMap<Name, Ty>,
    /// The records that have a field of each name.
    pub owners: HashMap<Name, Vec<Name>>,
}

impl Tables {
    /// The type under any typedefs.
    pub fn resolve(&self, ty: &Ty) -> Ty {
        let (mut ty, mut steps) = (ty.clone(), 0);
        while let Some(target) =
            self.typedefs.get(&ty.name).filter(|it| it.name != ty.name && steps < MOST_STEPS)
        {
            // A name that is also a record's means that record.
            if self.records.contains_key(&ty.name) {
                break;
            }
            let arguments = if ty.arguments.is_empty() { target.arguments.clone() } else { ty.arguments };
            let (pointers, arrays) =
                (ty.pointers.saturating_add(target.pointers), ty.arrays.saturating_add(target.arrays));
            (ty, steps) = (Ty { name: target.name.clone(), pointers, arrays, arguments }, steps + 1);
        }
        ty
    }

    /// Every type that may lie within one, through typedefs.
    pub fn held(&self, ty: &Ty) -> Vec<Name> {
        let (mut names, mut pending) = (Vec::new(), vec![ty.clone()]);
        while let Some(ty) = pending.pop().map(|ty| self.resolve(&ty)).filter(|_| names.len() < MOST_STEPS) {
            if ty.pointers == 0 {
                names.push(ty.name);
                pending.extend(ty.arguments);
            }
        }
        names
    }

    /// Whether a resolved type is, or points to, something with members.
    pub fn is_object(&self, ty: &Ty) -> bool {
        self.records.contains_key(&ty.name) || ty.name.contains('#') || !ty.arguments.is_empty()
    }

    pub fn records_named(&self, name: &str) -> &[Record] {
        self.records.get(name).map_or(&[], Vec::as_slice)
    }

    /// A record, and those whose members it has as its own: bases and anonymous members.
    pub fn family(&self, name: &Name) -> Vec<Name> {
        let (mut family, mut seen, mut next) = (vec![name.clone()], HashSet::new(), 0);
        while let Some(name) = family.get(next).cloned().filter(|_| next < MOST_STEPS) {
            for record in self.records_named(&name) {
                let anonymous = record.fields.iter().filter(|field| field.0.is_empty()).map(|field| &field.1);
                let inner = record.bases.iter().chain(anonymous).map(|ty| self.resolve(ty).name);
                family.extend(inner.filter(|name| seen.insert(name.clone())));
            }
            next += 1;
        }
        family
    }

    /// The record that declares a field of a type, and the field's type.
    pub fn field(&self, of: &Name, name: &str) -> Option<(Name, &Ty)> {
        let owners = self.owners.get(name)?;
        let owner = match &owners[..] {
            _ if owners.contains(of) => of.clone(),
            _ => self.family(of).into_iter().find(|kin| owners.contains(kin))?,
        };
        let mut fields = self.records_named(&owner).iter().flat_map(|record| &record.fields);
        Some((owner.clone(), &fields.find(|field| *field.0 == *name)?.1))
    }
}
