//! Numbers the distinct places in code that samples and return addresses name.

use fieldprof_flow::may_be_part_of_routine;
use fieldprof_image::{FileId, FrameAddress, Image};
use fieldprof_isa::{Architecture, Interest};
use fieldprof_perfdata::CpuMode;
use hashbrown::HashMap;

use super::Fold;
use crate::untyped::Untyped;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SiteId(u32);

impl SiteId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Spot {
    /// An offset in a mapped file.
    In(FileId, u64),
    Nowhere(Untyped),
}

impl Spot {
    pub fn file(self) -> Option<FileId> {
        match self {
            Self::In(file, _) => Some(file),
            Self::Nowhere(_) => None,
        }
    }
}

/// What a binary says of a site without any analysis.
#[derive(Clone, Copy)]
pub(super) struct Landmarks {
    /// The link-time address.
    pub address: u64,
    /// Where its function starts.
    pub entry: Option<u64>,
    pub frame: Option<FrameAddress>,
    /// Whether nothing but a branch marker or a tracing hook can precede it in its function.
    pub is_near_entry: bool,
    /// Whether its function never changes the register in which a call leaves the return address.
    pub keeps_link: bool,
    /// Whether it may be part of `memcpy`, a lock function or their like.
    pub may_be_in_routine: bool,
    /// Whether other functions may have been folded into its own.
    pub may_be_shared: bool,
}

impl Landmarks {
    fn new(image: &Image, offset: u64, architecture: &dyn Architecture) -> Option<Self> {
        let preamble = architecture.sampling().longest_preamble;
        let address = image.address_of_offset(offset)?;
        let symbol = image.function_at(address);
        let entry = symbol.map(|symbol| symbol.address).or_else(|| Some(image.unwind_range(address)?.start));
        let is_stub =
            symbol.is_none() && image.section_at(address).is_some_and(|(name, _)| name.starts_with(".plt"));
        Some(Self {
            address,
            entry,
            frame: image.frame_address(address),
            is_near_entry: is_stub || entry.is_some_and(|entry| address.wrapping_sub(entry) <= preamble),
            keeps_link: symbol
                .is_some_and(|it| keeps_link(image, it.address, it.size, architecture) == Some(true)),
            may_be_in_routine: symbol.is_none_or(|symbol| may_be_part_of_routine(symbol.name, architecture)),
            may_be_shared: symbol.is_some_and(|symbol| {
                is_rust_symbol(symbol.name) || image.aliases_at(symbol.address).nth(1).is_some()
            }),
        })
    }
}

fn keeps_link(image: &Image, entry: u64, size: u64, architecture: &dyn Architecture) -> Option<bool> {
    /// Bytes. A larger function is not read for each of its sites.
    const LARGEST: u64 = 4096;
    let (link, mut is_kept) = (architecture.registers().link?, true);
    let code = image.bytes_at(entry).filter(|_| size <= LARGEST)?.get(..size as usize)?;
    architecture.skim(code, entry, &mut |instruction| {
        is_kept = !instruction.writes.contains(link);
        if is_kept { Interest::Everything } else { Interest::Nothing }
    });
    Some(is_kept)
}

/// Rust's older mangling differs from that of C++ by the hash at its end.
fn is_rust_symbol(symbol: &str) -> bool {
    symbol.starts_with("_R") || (symbol.starts_with("_ZN") && symbol.contains("17h"))
}

/// A run-time address whose site was looked up lately.
#[derive(Clone, Copy, Default)]
struct Recent {
    address: u64,
    /// The process, the mode and the machine's generation; never 0 once it is filled.
    owner: (i32, u8, u64),
    site: SiteId,
}

pub(crate) struct Sites {
    spots: Vec<Spot>,
    ids: HashMap<Spot, SiteId>,
    landmarks: Vec<Option<Option<Landmarks>>>,
    /// For each site, the position of its first tally.
    pub(super) first_tally: Vec<Option<u32>>,
    recent: Box<[Recent]>,
}

const RECENT_BITS: u32 = 13;

#[inline]
fn recent_slot(address: u64, pid: i32) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    ((address ^ (pid as u64) << 32).wrapping_mul(GOLDEN_RATIO) >> (64 - RECENT_BITS)) as usize
}

impl Default for Sites {
    fn default() -> Self {
        let (spots, ids, landmarks, first_tally) = Default::default();
        Self { spots, ids, landmarks, first_tally, recent: vec![Recent::default(); 1 << RECENT_BITS].into() }
    }
}

impl Sites {
    pub fn spot(&self, site: SiteId) -> Spot {
        self.spots[site.index()]
    }

    /// Makes room for so many in all.
    pub(super) fn expect(&mut self, count: usize) {
        self.ids.reserve(count.saturating_sub(self.ids.len()));
    }
}

impl Fold<'_> {
    #[inline]
    pub(super) fn site(&mut self, mode: CpuMode, pid: i32, address: u64) -> SiteId {
        let slot = recent_slot(address, pid);
        let owner = (pid, mode as u8 + 1, self.processes.generation);
        let recent = self.sites.recent[slot];
        if recent.address == address && recent.owner == owner {
            return recent.site;
        }
        let site = self.look_up(mode, pid, address);
        self.sites.recent[slot] = Recent { address, owner, site };
        site
    }

    fn look_up(&mut self, mode: CpuMode, pid: i32, address: u64) -> SiteId {
        let spaces = &self.processes.spaces;
        let spot = match mode {
            CpuMode::GuestKernel | CpuMode::GuestUser | CpuMode::Hypervisor => Spot::Nowhere(Untyped::Guest),
            _ => match self.processes.lookup(mode, pid, address) {
                Some(at) if spaces.file(at.file).backing.has_binary() => Spot::In(at.file, at.offset),
                // Generated code has no end of addresses, and nothing tells them apart.
                Some(at) => Spot::In(at.file, 0),
                None => Spot::Nowhere(Untyped::NoMapping),
            },
        };
        *self.sites.ids.entry(spot).or_insert_with(|| {
            if let Some(file) = spot.file() {
                self.binaries.enter(file, spaces).open_in_background();
            }
            self.sites.spots.push(spot);
            self.sites.first_tally.push(None);
            SiteId(self.sites.spots.len() as u32 - 1)
        })
    }

    /// A pipe says what a binary held only after its first samples, and a copy may then be found.
    pub(super) fn seek_missing_binaries(&mut self) {
        for (landmarks, spot) in self.sites.landmarks.iter_mut().zip(&self.sites.spots) {
            if let (Some(None), Some(file)) = (&landmarks, spot.file()) {
                self.binaries.enter(file, &self.processes.spaces);
                *landmarks = None;
            }
        }
    }

    /// `None` if the site's binary is not at hand.
    pub(super) fn landmarks(&mut self, site: SiteId) -> Option<Landmarks> {
        let Spot::In(file, offset) = self.sites.spot(site) else { return None };
        if self.sites.landmarks.len() <= site.index() {
            self.sites.landmarks.resize(self.sites.spots.len(), None);
        }
        *self.sites.landmarks[site.index()].get_or_insert_with(|| {
            Landmarks::new(self.binaries.get(file).image().ok()?, offset, self.architecture)
        })
    }
}
