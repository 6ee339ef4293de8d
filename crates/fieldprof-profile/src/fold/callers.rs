//! Finds the few callers that can change what a sample is charged to.

use fieldprof_image::FrameRule;
use fieldprof_perfdata::abi::x86;
use fieldprof_perfdata::{CpuMode, Precision, Sample};

use super::sites::Landmarks;
use super::{Fold, SiteId, Spot};

/// A lock's slow path lies at most this many calls below the caller that names the lock.
const DEPTH: usize = 5;
const RBP: u16 = 6;
const RSP: u16 = 7;
const WORD: u64 = 8;

/// The last byte of each call that led to a sample, innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Callers {
    sites: [SiteId; DEPTH],
    count: u8,
    /// False for a chain of frame pointers, which misses the caller of a function that has no frame yet.
    is_complete: bool,
    /// Whether the sample may lie in `memcpy`, a lock function or their like.
    pub may_lead_to_routine: bool,
    /// Whether they may be the callers of a later moment than the sample's.
    pub may_be_late: bool,
}

impl Callers {
    pub fn sites(&self) -> &[SiteId] {
        &self.sites[..self.count.into()]
    }

    /// The call to the sampled function itself.
    pub fn immediate(&self) -> Option<SiteId> {
        self.sites().first().copied().filter(|_| self.is_complete)
    }
}

/// The registers that unwinding needs.
struct Frame {
    rsp: u64,
    rbp: Option<u64>,
}

impl Frame {
    /// Moves to the caller's frame, and gives the return address.
    fn leave(&mut self, rule: Option<FrameRule>, read: impl Fn(u64) -> Option<u64>) -> Option<u64> {
        let frame_address = match rule {
            None => self.rsp.wrapping_add(WORD),
            Some(rule) if !rule.has_caller => return None,
            Some(rule) if rule.cfa_register == RSP => self.rsp.wrapping_add_signed(rule.cfa_offset),
            Some(rule) if rule.cfa_register == RBP => self.rbp?.wrapping_add_signed(rule.cfa_offset),
            Some(_) => return None,
        };
        // Once an epilogue has popped `rbp`, its rule still points below the stack pointer.
        let saved =
            rule.and_then(|rule| rule.rbp_offset).map(|offset| frame_address.wrapping_add_signed(offset));
        if let Some(saved) = saved.filter(|&saved| saved >= self.rsp) {
            self.rbp = read(saved);
        }
        self.rsp = frame_address;
        read(frame_address.wrapping_sub(WORD))
    }
}

/// What a sample's callers are wanted for.
#[derive(Clone, Copy)]
struct Purpose {
    routine: bool,
    shared_code: bool,
}

impl Purpose {
    /// Whether the callers of a site can matter.
    fn goes_past(self, landmarks: Option<Landmarks>) -> bool {
        (self.routine && landmarks.is_none_or(|landmarks| landmarks.may_be_in_routine))
            || (self.shared_code && landmarks.is_some_and(|landmarks| landmarks.may_be_shared))
    }
}

impl Fold<'_> {
    /// The number of a sample's [`Callers`]; 0 if they cannot matter or cannot be known.
    pub(super) fn callers_of(&mut self, sample: &Sample, site: SiteId) -> u32 {
        let landmarks = self.landmarks(site);
        let purpose = Purpose {
            routine: landmarks.is_none_or(|landmarks| landmarks.may_be_in_routine),
            shared_code: landmarks.is_some_and(|landmarks| landmarks.may_be_shared),
        };
        let may_follow_call = landmarks.is_some_and(|landmarks| landmarks.is_near_entry)
            && sample.precision != Precision::Exact;
        if self.sites.spot(site).file().is_none() || !(purpose.goes_past(landmarks) || may_follow_call) {
            return 0;
        }
        let frames = sample.callchain.frames().skip_while(|&(mode, _)| mode != sample.mode);
        let mut chain = frames.take_while(|&(mode, _)| mode == sample.mode).map(|frame| frame.1);
        // The stack of a precise sample is that of a later interrupt. The kernel overwrites the sampled
        // IP register with the precise address, so only the chain's first frame says where that was.
        let interrupted = chain.next();
        let late_site =
            interrupted.filter(|&ip| ip != sample.ip).map(|ip| self.site(sample.mode, sample.pid, ip));
        if late_site.is_some_and(|late| !self.is_in_same_function(site, late)) {
            return 0;
        }
        let is_precise = sample.precision != Precision::UnknownSkid;
        let mut callers = Callers {
            is_complete: true,
            may_lead_to_routine: purpose.routine,
            may_be_late: is_precise && interrupted.is_none(),
            ..Callers::default()
        };
        if !is_precise || self.keeps_its_frame(sample, site, late_site) {
            self.unwind(sample, site, purpose, &mut callers);
        }
        if callers.count == 0 {
            callers.is_complete = sample.mode == CpuMode::Kernel && self.has_unwind_tables(site);
            for address in chain.take(DEPTH) {
                if self.push_caller(sample, address, purpose, &mut callers).is_none() {
                    break;
                }
            }
        }
        if callers.count == 0 { 0 } else { self.callers.id(callers) }
    }

    fn is_in_same_function(&mut self, site: SiteId, other: SiteId) -> bool {
        /// Bytes. Without the binary, addresses this close are taken to be in one function.
        const NEARBY: u64 = 64;
        let (Spot::In(file, offset), Spot::In(other_file, other_offset)) =
            (self.sites.spot(site), self.sites.spot(other))
        else {
            return false;
        };
        let [entry, other_entry] =
            [site, other].map(|site| self.landmarks(site).and_then(|landmarks| landmarks.entry));
        file == other_file
            && entry == other_entry
            && (entry.is_some() || offset.abs_diff(other_offset) <= NEARBY)
    }

    /// Whether one rule finds the frame whichever registers a precise sample has: those before its
    /// instruction, those after it, or the interrupt's.
    fn keeps_its_frame(&mut self, sample: &Sample, site: SiteId, late_site: Option<SiteId>) -> bool {
        /// Bytes of the longest push or pop.
        const PUSH: u64 = 2;
        let after = self.site(sample.mode, sample.pid, sample.ip.wrapping_add(PUSH));
        let after = Some(after)
            .filter(|&after| sample.precision == Precision::Exact && self.is_in_same_function(site, after));
        let mut frame = |site| self.landmarks(site)?.rule.map(|rule| (rule.cfa_register, rule.cfa_offset));
        let own = frame(site);
        after.into_iter().chain(late_site).all(|other| frame(other) == own)
    }

    /// Whether the kernel walks its stack by ORC tables, which know every instruction's frame.
    fn has_unwind_tables(&self, site: SiteId) -> bool {
        let image = self.sites.spot(site).file().and_then(|file| self.binaries.get(file).image().ok());
        image.is_some_and(|image| image.section(".orc_unwind").is_some())
    }

    /// Walks the sampled stack bytes by the binaries' frame rules, as far as they lead.
    fn unwind(
        &mut self,
        sample: &Sample,
        site: SiteId,
        purpose: Purpose,
        callers: &mut Callers,
    ) -> Option<()> {
        let registers =
            sample.user_registers.filter(|registers| sample.mode == CpuMode::User && !registers.is_32_bit)?;
        let top = registers.get(x86::SP)?;
        let read =
            |address: u64| sample.user_stack.get(usize::try_from(address.checked_sub(top)? / WORD).ok()?);
        // Registers that name another address are those of that address.
        let named = registers
            .get(x86::IP)
            .filter(|&ip| ip != sample.ip)
            .map(|ip| self.site(sample.mode, sample.pid, ip));
        let site =
            named.map_or(Some(site), |named| self.is_in_same_function(site, named).then_some(named))?;
        let mut landmarks =
            self.landmarks(site).filter(|landmarks| landmarks.rule.is_some() || landmarks.is_near_entry)?;
        let mut frame = Frame { rsp: top, rbp: registers.get(x86::BP) };
        for _ in 0..DEPTH {
            let caller = self.push_caller(sample, frame.leave(landmarks.rule, read)?, purpose, callers)?;
            landmarks = self.landmarks(caller).filter(|landmarks| landmarks.rule.is_some())?;
        }
        Some(())
    }

    /// Adds a caller, and gives its site if that caller's own callers can matter.
    fn push_caller(
        &mut self,
        sample: &Sample,
        return_address: u64,
        purpose: Purpose,
        callers: &mut Callers,
    ) -> Option<SiteId> {
        let site = self.site(sample.mode, sample.pid, return_address.wrapping_sub(1));
        self.sites.spot(site).file()?;
        callers.sites[usize::from(callers.count)] = site;
        callers.count += 1;
        purpose.goes_past(self.landmarks(site)).then_some(site)
    }
}
