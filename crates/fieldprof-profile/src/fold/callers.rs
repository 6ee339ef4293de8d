//! Finds the callers of a sample.

use fieldprof_image::{FrameAddress, Saved};
use fieldprof_isa::POINTER_SIZE;
use fieldprof_perfdata::{CpuMode, Precision, Sample};
use smallvec::SmallVec;

use super::recent_stacks::{Origin, Words};
use super::sites::Landmarks;
use super::{Fold, SiteId, Spot};

/// A lock's slow path lies at most this many calls below the caller that names the lock.
const DEPTH: usize = 5;
pub(super) const DEEPEST: usize = 64;
/// Recursion makes no end of stacks. After so many, new ones keep only the callers that decide a charge.
const MOST_STACKS: usize = 1 << 16;

/// The last byte of each call that led to a sample, innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Callers {
    sites: SmallVec<[SiteId; 12]>,
    /// How many of them can change what the sample is charged to.
    count: u8,
    /// Whether the next one can.
    is_open: bool,
    /// False for a chain of frame pointers, which misses the caller of a function that has no frame yet.
    is_complete: bool,
    /// Whether the sample may lie in `memcpy`, a lock function or their like.
    pub may_lead_to_routine: bool,
    /// Whether they may be the callers of a later moment than the sample's.
    pub may_be_late: bool,
}

impl Callers {
    pub fn all(&self) -> &[SiteId] {
        &self.sites
    }

    /// Those that can change what the sample is charged to.
    pub fn sites(&self) -> &[SiteId] {
        &self.sites[..self.count.into()]
    }

    /// The call to the sampled function itself.
    pub fn immediate(&self) -> Option<SiteId> {
        self.sites().first().copied().filter(|_| self.is_complete)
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
    /// The number of a sample's [`Callers`]; 0 if they cannot be known.
    pub(super) fn callers_of(&mut self, sample: &Sample, site: SiteId) -> u32 {
        let pointer = self.architecture.sampling().instruction_pointer;
        let goes_by_stack = sample.precision == Precision::UnknownSkid
            && sample.mode == CpuMode::User
            && sample.callchain.is_empty()
            && sample.user_registers.is_some_and(|it| !it.is_32_bit && it.get(pointer) == Some(sample.ip));
        let (&Sample { pid, tid, .. }, generation) = (sample, self.processes.generation);
        let origin = Origin { site, pid, tid, generation, stack_words: sample.user_stack.len() };
        if goes_by_stack && let Some(callers) = self.recent_stacks.get(origin, sample) {
            return callers;
        }
        let mut words = goes_by_stack.then(Words::new);
        let callers = self.find_callers(sample, site, &mut words);
        if let Some(words) = words {
            self.recent_stacks.keep(origin, words, callers);
        }
        callers
    }

    /// Notes the `words` that decide the result, and takes them away if a register does too.
    fn find_callers(&mut self, sample: &Sample, site: SiteId, words: &mut Option<Words>) -> u32 {
        let landmarks = self.landmarks(site);
        let purpose = Purpose {
            routine: landmarks.is_none_or(|landmarks| landmarks.may_be_in_routine),
            shared_code: landmarks.is_some_and(|landmarks| landmarks.may_be_shared),
        };
        let may_follow_call = landmarks.is_some_and(|landmarks| landmarks.is_near_entry)
            && sample.precision != Precision::Exact;
        if self.sites.spot(site).file().is_none() {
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
            is_open: purpose.goes_past(landmarks) || may_follow_call,
            is_complete: true,
            may_lead_to_routine: purpose.routine,
            may_be_late: is_precise && interrupted.is_none(),
            ..Callers::default()
        };
        if !is_precise || self.keeps_its_frame(sample, site, late_site) {
            self.unwind(sample, site, purpose, &mut callers, words);
        }
        // A chain of frame pointers goes on where the stack bytes end, if it has the last frame of those.
        let last = callers.sites.last().copied();
        let is_leaf = landmarks.is_some_and(|landmarks| landmarks.keeps_link) && !is_precise;
        let link = self.link(sample).filter(|_| is_leaf && callers.sites.len() <= 1);
        if last.is_none() {
            callers.is_complete =
                link.is_some() || sample.mode == CpuMode::Kernel && self.has_unwind_tables(site);
            words.take_if(|_| link.is_some());
        }
        // It lacks the caller of a function that has no frame, which is still in its register.
        let mut chain = link.into_iter().chain(chain);
        if last.is_none()
            || chain.any(|address| Some(self.site(sample.mode, sample.pid, address.wrapping_sub(1))) == last)
        {
            callers.is_open &= last.is_none() || link.is_some();
            chain.try_for_each(|address| self.push_caller(sample, address, purpose, &mut callers).map(drop));
        }
        callers.is_open = false;
        if self.callers.values().len() >= MOST_STACKS && !self.callers.has(&callers) {
            callers.sites.truncate(callers.count.max(1).into());
        }
        if callers.sites.is_empty() { 0 } else { self.callers.id(callers) }
    }

    /// What the register holds in which calls leave their return address.
    fn link(&self, sample: &Sample) -> Option<u64> {
        let sampling = self.architecture.sampling();
        let number = sampling.number(self.architecture.registers().link?)?;
        Some(sampling.unsigned(sample.registers()?.get(number)?))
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
        let push = self.architecture.sampling().longest_push;
        let after = self.site(sample.mode, sample.pid, sample.ip.wrapping_add(push));
        let after = Some(after)
            .filter(|&after| sample.precision == Precision::Exact && self.is_in_same_function(site, after));
        let mut frame = |site| self.landmarks(site)?.frame.map(|frame| (frame.register, frame.offset));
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
        words: &mut Option<Words>,
    ) -> Option<()> {
        let registers =
            sample.user_registers.filter(|registers| sample.mode == CpuMode::User && !registers.is_32_bit)?;
        let (sampling, names) = (self.architecture.sampling(), self.architecture.registers());
        let [top, frame] =
            [names.stack_pointer, names.frame_pointer].map(|it| registers.get(sampling.number(it)?));
        let top = top?;
        let position =
            |address: u64| usize::try_from(address.checked_sub(top)? / u64::from(POINTER_SIZE)).ok();
        // Registers that name another address are those of that address.
        let named = registers
            .get(sampling.instruction_pointer)
            .filter(|&ip| ip != sample.ip)
            .map(|ip| self.site(sample.mode, sample.pid, ip));
        let mut site =
            named.map_or(Some(site), |named| self.is_in_same_function(site, named).then_some(named))?;
        let (mut stack, mut frame, mut link) = (top, frame, self.link(sample));
        loop {
            let landmarks = self.landmarks(site)?;
            let is_entering = callers.sites.is_empty() && landmarks.is_near_entry;
            let rule = landmarks.frame.or(is_entering.then(|| FrameAddress::on_entry(names)))?;
            let base = match u8::try_from(rule.register).ok()? {
                register if register == names.stack_pointer => stack,
                register if register == names.frame_pointer => frame.inspect(|_| *words = None)?,
                _ => return None,
            };
            stack = Some(base.wrapping_add_signed(rule.offset)).filter(|&caller| caller >= stack)?;
            let saved_at = |offset: i32| position(stack.wrapping_add_signed(offset.into()));
            let return_address = match (rule.return_address, link.take()) {
                (Saved::At(offset), _) => {
                    let at = saved_at(offset)?;
                    let word = sample.user_stack.get(at)?;
                    words.iter_mut().for_each(|words| words.push((at, word)));
                    sampling.unsigned(word)
                }
                (Saved::InItsRegister, link) => link.inspect(|_| *words = None)?,
                (Saved::Lost, _) => return None,
            };
            frame = match rule.frame_pointer {
                // One that lies below the stack's top has been popped already.
                Saved::At(offset) => saved_at(offset).map_or(frame, |at| sample.user_stack.get(at)),
                Saved::InItsRegister => frame,
                Saved::Lost => None,
            };
            site = self.push_caller(sample, return_address, purpose, callers)?;
        }
    }

    /// Adds a caller, and gives its site if there is room for more.
    fn push_caller(
        &mut self,
        sample: &Sample,
        return_address: u64,
        purpose: Purpose,
        callers: &mut Callers,
    ) -> Option<SiteId> {
        let site = self.site(sample.mode, sample.pid, return_address.wrapping_sub(1));
        self.sites.spot(site).file()?;
        callers.sites.push(site);
        if callers.is_open {
            callers.count += 1;
            callers.is_open = usize::from(callers.count) < DEPTH && purpose.goes_past(self.landmarks(site));
        }
        (callers.sites.len() < self.stack_depth).then_some(site)
    }
}
