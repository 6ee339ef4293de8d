//! Arrays: their bounds, the order of their dimensions, and Fortran's descriptors and strings.

use gimli::Operation;
use smallvec::SmallVec;

use super::entry::Entry;
use super::{Dwarf, id};
use crate::source::MAX_TYPE_SIZE;
use crate::{Kind, Subscripts, Type, TypeId};

#[derive(Clone, Copy)]
pub(super) struct Dimension {
    first: i64,
    /// `None` where a bound is open or variable.
    pub count: Option<u64>,
}

impl<'a> Dwarf<'a> {
    /// One dimension of an array, counted from the one that changes most slowly in memory.
    pub(super) fn read_array(&self, entry: Entry<'_, 'a>, dimension: u64) -> Option<Type> {
        let dimensions = entry.dimensions();
        if entry.is_descriptor() {
            let kind = Kind::Descriptor { element: entry.ty(), rank: dimensions.len() };
            return Some(Type::new(self.size_of(entry, false), kind));
        }
        let rest = dimensions.get(dimension as usize..)?;
        let (&Dimension { first, count }, inner) = rest.split_first()?;
        let element = match inner {
            [] => entry.ty(),
            _ if dimension + 1 < id::POINTER_FACET => id::with_facet(entry.id(), dimension + 1),
            _ => return None,
        };
        let element_size = entry.follow(gimli::DW_AT_type).map_or(0, |element| self.size_of(element, true));
        let size = entry.byte_size().filter(|&size| dimension == 0 && size <= MAX_TYPE_SIZE);
        let size = size.or_else(|| scale(element_size, rest)).unwrap_or(0);
        let vector =
            entry.flag(gimli::DW_AT_GNU_vector).then_some(size).filter(|size| size.is_power_of_two());
        Some(Type {
            stated_alignment: entry.alignment().or(vector),
            subscripts: Subscripts { first, is_column_major: entry.is_column_major() },
            ..Type::new(size, Kind::Array { element, count })
        })
    }
}

/// A Fortran string is an array, whose character is the next facet of the same entry.
pub(super) fn read_string(entry: Entry<'_, '_>, facet: u64) -> Type {
    let count = entry.byte_size().filter(|&size| size <= MAX_TYPE_SIZE);
    let string = || Type {
        name: Some(count.map_or("character(len=:)".into(), |count| format!("character(len={count})").into())),
        subscripts: Subscripts { first: 1, is_column_major: false },
        ..Type::new(count.unwrap_or(0), Kind::Array { element: id::with_facet(entry.id(), 1), count })
    };
    if facet == 0 { string() } else { Type { name: Some("character".into()), ..Type::new(1, Kind::Integer) } }
}

/// The slice at the end of a Rust struct has no entry, so it goes by that of its member.
pub(super) fn slice_of(element: TypeId) -> Type {
    Type::new(0, Kind::Array { element, count: None })
}

pub(super) fn scale(size: u64, dimensions: &[Dimension]) -> Option<u64> {
    dimensions
        .iter()
        .try_fold(size, |size, dimension| size.checked_mul(dimension.count?))
        .filter(|&size| size <= MAX_TYPE_SIZE)
}

impl<'d, 'a> Entry<'d, 'a> {
    fn subranges(&self) -> impl Iterator<Item = Self> + use<'d, 'a> {
        self.children().filter(|child| child.tag() == gimli::DW_TAG_subrange_type)
    }

    fn is_column_major(&self) -> bool {
        self.number(gimli::DW_AT_ordering)
            .map_or(self.unit.subscripts.is_column_major, |order| order == gimli::DW_ORD_col_major.0.into())
    }

    /// The dimensions of an array, outermost in memory first.
    pub fn dimensions(&self) -> SmallVec<[Dimension; 2]> {
        let dimension = |range: Self| {
            let lower = match range.has(gimli::DW_AT_lower_bound) {
                true => range.number(gimli::DW_AT_lower_bound),
                false => Some(self.unit.subscripts.first as u64),
            };
            let from_bounds =
                || Some(range.intact(gimli::DW_AT_upper_bound)?.wrapping_sub(lower?).wrapping_add(1));
            let count = range.intact(gimli::DW_AT_count).or_else(from_bounds);
            Dimension { first: lower.unwrap_or(0) as i64, count: count.filter(|&n| n <= i64::MAX as u64) }
        };
        let mut dimensions: SmallVec<_> = self.subranges().map(dimension).collect();
        if dimensions.is_empty() {
            dimensions.push(Dimension { first: 0, count: None });
        } else if dimensions.len() > 1 && self.is_column_major() {
            dimensions.reverse();
        }
        dimensions
    }

    /// Whether an object of this array type only says where the elements are.
    pub fn is_descriptor(&self) -> bool {
        self.has(gimli::DW_AT_data_location)
    }

    /// No compiler states it, but a descriptor ends with the last word that its bounds are read from.
    pub fn descriptor_size(&self) -> Option<u64> {
        let bounds = [
            gimli::DW_AT_lower_bound,
            gimli::DW_AT_upper_bound,
            gimli::DW_AT_count,
            gimli::DW_AT_byte_stride,
        ];
        let offset = |operation| match operation {
            Operation::PlusConstant { value } => Some(value),
            _ => None,
        };
        let operations = self.subranges().flat_map(|range| bounds.map(|name| range.operations(name)));
        operations.flatten().filter_map(offset).max().unwrap_or(0).checked_add(self.pointer_size())
    }
}
