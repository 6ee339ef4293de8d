//! Finds the few callers that can change what a sample is charged to.

use fieldprof_image::FrameRule;
use fieldprof_perfdata::abi::x86;
use fieldprof_perfdata::{CpuMode, Precision, Sample};

use super::{Fold, SiteId};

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

impl Fold<'_> {
    /// The number of a sample's [`Callers`]; 0 if they cannot matter.
    pub(super) fn callers_of(&mut self, sample: &Sample, site: SiteId) -> u32 {
        let facts = self.facts(site);
        let may_be_in_routine = facts.is_none_or(|facts| facts.may_be_in_routine);
        let may_follow_call =
            facts.is_some_and(|facts| facts.is_near_entry) && sample.precision != Precision::Exact;
        if self.sites.place(site).file().is_none() || !(may_be_in_routine || may_follow_call) {
            return 0;
        }
        let depth = if may_be_in_routine { DEPTH } else { 1 };
        let mut callers = Callers { is_complete: true, ..Callers::default() };
        self.unwind(sample, depth, &mut callers);
        if callers.count == 0 {
            callers.is_complete = sample.mode == CpuMode::Kernel && self.has_unwind_tables(site);
            let frames = sample.callchain.frames().skip_while(|&(mode, _)| mode != sample.mode);
            for (_, address) in frames.take_while(|&(mode, _)| mode == sample.mode).skip(1).take(depth) {
                if self.push_caller(sample, address, &mut callers).is_none() {
                    break;
                }
            }
        }
        if callers.count == 0 { 0 } else { self.callers.id(callers) }
    }

    /// Whether the kernel walks its stack by ORC tables, which know every instruction's frame.
    fn has_unwind_tables(&self, site: SiteId) -> bool {
        let image = self.sites.place(site).file().and_then(|file| self.binaries.get(file).image().ok());
        image.is_some_and(|image| image.section(".orc_unwind").is_some())
    }

    /// Walks the sampled stack bytes by the binaries' frame rules, as far as they lead.
    fn unwind(&mut self, sample: &Sample, depth: usize, callers: &mut Callers) -> Option<()> {
        // Precise samples have the registers of a later instruction, maybe even of another function.
        const NEARBY: u64 = 64;
        let registers =
            sample.user_registers.filter(|registers| sample.mode == CpuMode::User && !registers.is_32_bit)?;
        let top = registers.get(x86::SP)?;
        let read =
            |address: u64| sample.user_stack.get(usize::try_from(address.checked_sub(top)? / WORD).ok()?);
        let ip = Some(registers.get(x86::IP).unwrap_or(sample.ip))
            .filter(|ip| ip.abs_diff(sample.ip) <= NEARBY)?;
        let site = self.site(sample.mode, sample.pid, ip);
        let mut facts = self.facts(site).filter(|facts| facts.rule.is_some() || facts.is_near_entry)?;
        let mut frame = Frame { rsp: top, rbp: registers.get(x86::BP) };
        for _ in 0..depth {
            let caller = self.push_caller(sample, frame.leave(facts.rule, read)?, callers)?;
            facts = self.facts(caller).filter(|facts| facts.rule.is_some())?;
        }
        Some(())
    }

    /// Adds a caller, and gives its site if that caller's own callers can matter.
    fn push_caller(&mut self, sample: &Sample, return_address: u64, callers: &mut Callers) -> Option<SiteId> {
        let site = self.site(sample.mode, sample.pid, return_address.wrapping_sub(1));
        self.sites.place(site).file()?;
        callers.sites[usize::from(callers.count)] = site;
        callers.count += 1;
        self.facts(site).is_none_or(|facts| facts.may_be_in_routine).then_some(site)
    }
}
