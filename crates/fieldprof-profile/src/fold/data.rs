//! What a sampled data address says: which global, which element, which of two operands.

use std::sync::Arc;

use fieldprof_flow::Target;
use fieldprof_image::{FileId, Kind};
use fieldprof_isa::{Architecture, Sampling};
use fieldprof_perfdata::{Operation, Precision, Sample};
use fieldprof_types::{self as types, DebugInfo, MemberPath, TypeGraph, TypeId};
use hashbrown::HashMap;

use super::{Fold, SiteId};

/// An instruction that touches more elements of an array than this sweeps it, and names none.
const MOST_ELEMENTS: usize = 16;

/// Which of an instruction's accesses a sample is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    Unknown,
    Read,
    Written,
    /// None: the instruction itself was being fetched.
    Fetched,
}

impl Side {
    #[inline]
    pub(super) fn of(sample: &Sample, architecture: &dyn Architecture) -> Self {
        match (sample.data_source.and_then(|source| source.operation()), sample.data_address) {
            (Some(Operation::Load), _) => Self::Read,
            (Some(Operation::Store), _) => Self::Written,
            (Some(Operation::Execute), _) => Self::Fetched,
            (_, None) => Self::Unknown,
            (_, Some(address))
                if address.wrapping_sub(sample.ip) < architecture.sampling().longest_instruction =>
            {
                Self::Fetched
            }
            (_, Some(address)) => {
                Self::of_copy(address, sample, architecture.sampling()).unwrap_or(Self::Unknown)
            }
        }
    }

    /// An instruction that copies has one register for each side.
    fn of_copy(address: u64, sample: &Sample, sampling: &Sampling) -> Option<Self> {
        const NEAR: u64 = 4096;
        let distance =
            |register| Some(sample.registers()?.get(sampling.number(register)?)?.abs_diff(address));
        let [Some(read), Some(written)] = sampling.copy_operands?.map(distance) else { return None };
        (read.min(written) < NEAR && read != written).then_some(if read < written {
            Self::Read
        } else {
            Self::Written
        })
    }
}

/// A member of a global variable, found by its address.
pub(crate) struct Datum {
    /// The binary whose types describe it.
    pub file: FileId,
    pub target: Target,
    /// Its position, if the variable is an array.
    pub element: Option<u64>,
    /// The number of the datum that stands for the same member of any element.
    general: u32,
}

/// A member of a variable at a site, with every index left out.
type General = (SiteId, TypeId, Option<Arc<str>>, MemberPath);

/// The globals that each site has touched. Number 0 is none.
#[derive(Default)]
pub(crate) struct Data {
    all: Vec<Datum>,
    general: HashMap<General, u32>,
    /// The elements seen of each general datum: one more than [`MOST_ELEMENTS`] at most.
    elements: HashMap<u32, Vec<u32>>,
}

impl Data {
    /// The datum with a number, or the general one if its site has swept the array.
    pub fn get(&self, id: u32) -> Option<&Datum> {
        let datum = self.all.get(id.checked_sub(1)? as usize)?;
        let is_swept = self.elements.get(&datum.general).is_some_and(|seen| seen.len() > MOST_ELEMENTS);
        Some(if is_swept { &self.all[datum.general as usize - 1] } else { datum })
    }

    fn id(&mut self, site: SiteId, mut datum: Datum, debug: &DebugInfo) -> u32 {
        let member = datum.target.member.in_any_element(debug, datum.target.ty);
        let key = (site, datum.target.ty, datum.target.variable.clone(), member);
        datum.general = *self.general.entry(key).or_insert_with_key(|(.., member)| {
            let mut target = datum.target.clone();
            if target.member.steps != member.steps {
                target.also.clear();
                target.is_indexed = true;
            }
            target.member = member.clone();
            let general = self.all.len() as u32 + 1;
            self.all.push(Datum { file: datum.file, target, element: None, general });
            general
        });
        let seen = self.elements.entry(datum.general).or_default();
        let is_same = |&&id: &&u32| {
            let other = &self.all[id as usize - 1];
            (other.element, other.target.member.offset) == (datum.element, datum.target.member.offset)
        };
        if seen.len() > MOST_ELEMENTS {
            datum.general
        } else if let Some(&id) = seen.iter().find(is_same) {
            id
        } else {
            self.all.push(datum);
            seen.push(self.all.len() as u32);
            self.all.len() as u32
        }
    }
}

impl Fold<'_> {
    /// The number of the global at a sample's data address; 0 if there is none.
    pub(super) fn datum_at(&mut self, address: u64, sample: &Sample, site: SiteId) -> u32 {
        self.find_datum(address, sample, site).unwrap_or(0)
    }

    fn find_datum(&mut self, address: u64, sample: &Sample, site: SiteId) -> Option<u32> {
        if sample.precision == Precision::UnknownSkid {
            return None;
        }
        let (file, code) = (self.sites.spot(site).file()?, self.landmarks(site)?.address);
        let binary = self.binaries.get(file);
        // A module's data is not loaded at a fixed distance from its code.
        let image = binary.image().ok().filter(|image| image.kind() != Kind::Module)?;
        let address = address.wrapping_sub(sample.ip).wrapping_add(code);
        image.section_at(address).filter(|_| !image.is_code(address))?;

        let program = binary.program().ok()?;
        // The width picks among the arms of a union.
        let instruction = image.bytes_at(code).filter(|_| sample.precision == Precision::Exact);
        let target =
            program.data_at(address, instruction.map_or(0, |code| self.architecture.access_width(code)))?;
        let debug = program.debug()?;
        let element = debug.global_at(address, code).and_then(|global| {
            let is_array = matches!(debug.get(debug.resolve(global.ty)).kind, types::Kind::Array { .. });
            address.checked_sub(global.address).filter(|_| is_array)?.checked_div(debug.get(target.ty).size)
        });
        Some(self.data.id(site, Datum { file, target, element, general: 0 }, debug))
    }
}
