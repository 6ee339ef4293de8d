//! Names that depend on an entry's surroundings: its namespaces, and the typedef that names it.

use std::sync::{Arc, OnceLock};

use gimli::DwTag;
use hashbrown::HashMap;

use super::entry::Entry;
use super::files::Files;
use super::templates::Namer;
use super::unit::Unit;
use super::walk::Tags;
use crate::text::LONGEST_NAME;
use crate::{Language, TypeId};

#[derive(Default)]
pub(super) struct Names {
    containers: OnceLock<Vec<Container>>,
    typedefs: OnceLock<HashMap<TypeId, TypeId>>,
    aggregates: OnceLock<HashMap<Arc<str>, TypeId>>,
}

/// An entry whose name qualifies those of its descendants.
struct Container {
    offset: usize,
    /// The offset of the first entry that is no descendant.
    end: usize,
    parent: Option<u32>,
}

pub(super) const CONTAINERS: Tags = Tags::NONE.with(&[
    gimli::DW_TAG_structure_type,
    gimli::DW_TAG_class_type,
    gimli::DW_TAG_union_type,
    gimli::DW_TAG_namespace,
    gimli::DW_TAG_subprogram,
]);

pub(super) fn is_aggregate(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type)
}

pub(super) fn is_container(tag: DwTag) -> bool {
    CONTAINERS.has(tag)
}

impl<'a> Unit<'a> {
    /// The aggregate of a qualified name that the unit defines outside any function.
    pub fn aggregate_named(&self, files: &Files<'a>, name: &str) -> Option<TypeId> {
        let aggregates = self.names.aggregates.get_or_init(|| {
            let mut aggregates = HashMap::new();
            let mut walk = self.walk(files);
            while let Some(entry) = walk.next() {
                if is_aggregate(entry.tag()) && !entry.is_incomplete() && !entry.has(gimli::DW_AT_signature) {
                    aggregates.extend(entry.qualified_name().map(|name| (name, entry.id())));
                }
                if entry.tag() == gimli::DW_TAG_subprogram || entry.holds_only_members() {
                    walk.skip_children(&entry);
                }
            }
            aggregates
        });
        aggregates.get(name).copied()
    }
}

impl<'d, 'a> Entry<'d, 'a> {
    /// Its name within its namespaces, classes and functions.
    pub fn qualified_name(&self) -> Option<Arc<str>> {
        if matches!(self.language(), Language::C | Language::Go) {
            return self.with(gimli::DW_AT_name)?.name();
        }
        let name = Namer::default().qualified(*self)?;
        Some(name[..name.floor_char_boundary(LONGEST_NAME)].into())
    }

    /// The entry that stands where the source declares this one.
    pub fn declaration(&self) -> Self {
        self.follow(gimli::DW_AT_signature).unwrap_or(*self).origins().last().unwrap_or(*self)
    }

    pub fn container(&self) -> Option<Self> {
        let containers = self.unit.names.containers.get_or_init(|| self.list_containers());
        let mut container = containers[..containers.partition_point(|c| c.offset < self.offset)].last()?;
        while container.end <= self.offset {
            container = &containers[container.parent? as usize];
        }
        Self::at(self.files, self.unit, container.offset)
    }

    fn list_containers(&self) -> Vec<Container> {
        let mut containers: Vec<Container> = Vec::new();
        let mut open: Vec<(usize, u32)> = Vec::new();
        let mut walk = self.unit.walk(self.files);
        while let Some(entry) = walk.next() {
            while let Some((_, index)) = open.pop_if(|(depth, _)| *depth >= walk.depth) {
                containers[index as usize].end = entry.offset;
            }
            if entry.has_children() && is_container(entry.tag()) {
                let parent = open.last().map(|&(_, index)| index);
                open.push((walk.depth, containers.len() as u32));
                containers.push(Container { offset: entry.offset, end: usize::MAX, parent });
            }
        }
        containers
    }

    /// The first typedef of this nameless type in its own unit.
    pub fn typedef_in_unit(&self) -> Option<TypeId> {
        let typedefs = self.unit.names.typedefs.get_or_init(|| {
            let mut typedefs = HashMap::new();
            let mut walk = self.unit.walk(self.files);
            let entries =
                std::iter::from_fn(|| walk.next_of(&const { Tags::NONE.with(&[gimli::DW_TAG_typedef]) }));
            for (typedef, _) in entries.filter(|(entry, _)| entry.tag() == gimli::DW_TAG_typedef) {
                let target = typedef.typedef_target();
                if typedef.in_unit(target).is_some_and(|target| !target.has(gimli::DW_AT_name)) {
                    typedefs.entry(target).or_insert(typedef.id());
                }
            }
            typedefs
        });
        typedefs.get(&self.id()).copied()
    }

    /// What a typedef names, behind a qualifier or a type unit's stand-in, without leaving the unit.
    pub fn typedef_target(&self) -> TypeId {
        let mut target = self.ty();
        if let Some(entry) = self.in_unit(target)
            && matches!(entry.tag(), gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type)
        {
            target = entry.ty();
        }
        self.in_unit(target).and_then(|entry| entry.reference(gimli::DW_AT_signature)).unwrap_or(target)
    }
}
