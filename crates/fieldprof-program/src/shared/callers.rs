//! Tells by its callers which function some shared code runs as.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use fieldprof_flow::{Interface, Outgoing};
use fieldprof_image::Kind;
use fieldprof_isa::{Reference, ReferenceKind};

use super::twins::Twins;
use super::{Parameters, Reading, Readings};
use crate::Program;
use crate::binary::View;
use crate::memo::Memo;

/// How many calling functions are looked at where no sample names the caller, for each step up.
const MOST_CALLERS: [usize; 3] = [64, 8, 4];

/// What has been found out about calls.
#[derive(Default)]
pub(crate) struct Callers {
    twins: Memo<u64, Option<Arc<Twins>>>,
    interfaces: Memo<(u64, Option<Parameters>), Arc<Interface>>,
    by_any_caller: Memo<(u64, usize), Readings>,
    /// Sorted.
    references: OnceLock<Vec<Reference>>,
}

/// A function that may have twins, so many calls above the one that was asked about.
#[derive(Clone, Copy)]
struct Suspect<'a> {
    entry: u64,
    twins: &'a Twins,
    height: usize,
}

impl Program {
    /// What the function with this entry may be running as. `returns` are the return addresses of
    /// the calls that led to it, innermost first, as far as they are known and in this binary.
    pub fn readings(&self, entry: u64, returns: &[u64]) -> Readings {
        self.readings_at(entry, returns, 0)
    }

    /// Whether functions that take different types are known to be entered at an address.
    pub(crate) fn has_several_prototypes(&self, entry: u64) -> bool {
        let differs = |twins: Arc<Twins>| match &*twins {
            Twins::Named(all) => {
                all[1..].iter().any(|twin| twin.is_certain && twin.reading.subject.is_some())
            }
            Twins::Nameless(_) => false,
        };
        self.image.aliases_at(entry).nth(1).is_some() && self.twins(entry).is_some_and(differs)
    }

    /// The name of the function that the debug info describes at an entry, if its symbol may be a twin's.
    pub(crate) fn described_name(&self, entry: u64) -> Option<Arc<str>> {
        self.image.aliases_at(entry).nth(1)?;
        match &*self.twins(entry)? {
            Twins::Named(all) if all[1..].iter().any(|twin| twin.is_certain) => all[0].reading.name.clone(),
            _ => None,
        }
    }

    fn twins(&self, entry: u64) -> Option<Arc<Twins>> {
        let debug = self.debug()?;
        let used = || self.interface(entry, None).parameters.clone();
        let find = || Twins::of(&View::new(self)?, debug, entry, used).map(Arc::new);
        self.callers.twins.get_or_insert(entry, find)
    }

    fn readings_at(&self, entry: u64, returns: &[u64], height: usize) -> Readings {
        let Some(twins) = self.twins(entry) else { return Readings::default() };
        let suspect = Suspect { entry, twins: &twins, height };
        match self.by_sampled_caller(suspect, returns) {
            Some(readings) => Readings::of(readings),
            None => self.callers.by_any_caller.get_or_insert((entry, height), || self.by_any_caller(suspect)),
        }
    }

    fn by_sampled_caller(&self, suspect: Suspect<'_>, returns: &[u64]) -> Option<Vec<Reading>> {
        let (&return_address, outer) = returns.split_first()?;
        let caller = self.extent(return_address.wrapping_sub(1))?.0;
        let calls = &self.interface(caller, None).calls;
        let call = calls.iter().position(|call| call.return_address == Some(return_address))?;
        match calls[call].callee {
            Some(callee) if callee == suspect.entry => self.by_call(suspect, caller, call, outer),
            // The function that was called has left by a tail call.
            Some(callee) => {
                let jumps = self.calls_to(suspect.entry, callee, |call| call.return_address.is_none());
                let meant: Option<Vec<_>> =
                    jumps.iter().map(|&jump| self.by_call(suspect, callee, jump, returns)).collect();
                meant.filter(|meant| !meant.is_empty()).map(|meant| meant.concat())
            }
            None if self.references_to(suspect.entry).iter().any(|it| it.kind == ReferenceKind::Jump) => None,
            None => self.by_call(suspect, caller, call, outer),
        }
    }

    fn by_any_caller(&self, suspect: Suspect<'_>) -> Readings {
        let Some(debug) = self.debug() else { return Readings::default() };
        let mut readings = suspect.twins.certain(debug, suspect.entry);
        let are_all_known = match suspect.twins {
            Twins::Named(all) if suspect.height == 0 && all.len() > readings.len() => {
                let own = self.infer(suspect.entry, None, |facts| facts.into_analysis()).flatten();
                own.is_ok_and(|own| {
                    !all.iter().any(|twin| !twin.is_certain && twin.fits(debug, &all[0], &own))
                })
            }
            Twins::Named(all) => all.len() == readings.len(),
            Twins::Nameless(_) => false,
        };
        if !are_all_known {
            for (caller, call) in self.calls_into(suspect.entry, suspect.height) {
                let meant = self.by_call(suspect, caller, call, &[]).unwrap_or_default();
                readings.extend(meant.into_iter().filter(|reading| reading.stand_in.is_some()));
            }
        }
        Readings::of(readings)
    }

    /// `call` is a position among the caller's calls. The caller may be shared code itself.
    fn by_call(
        &self,
        suspect: Suspect<'_>,
        caller: u64,
        call: usize,
        returns: &[u64],
    ) -> Option<Vec<Reading>> {
        let debug = self.debug()?;
        let described = &self.interface(caller, None).calls[call];
        let is_named = matches!(suspect.twins, Twins::Named(_));
        let may_differ =
            suspect.height < MOST_CALLERS.len() && (is_named || described.follows_from_parameters);
        let meant = |stand_in: Option<Parameters>| {
            let site = described.return_address.filter(|_| is_named && stand_in.is_none());
            let origin = site.and_then(|site| debug.callee_before(site)).map(|callee| callee.name);
            suspect.twins.meant_by(debug, self.interface(caller, stand_in).calls.get(call)?, origin.as_ref())
        };
        let readings = may_differ.then(|| self.readings_at(caller, returns, suspect.height + 1));
        let readings = readings.unwrap_or_default();
        let mut all: Vec<_> = readings.iter().map(|reading| meant(reading.stand_in.clone())).collect();
        if may_differ && !is_named && all.iter().all(Option::is_none) {
            all = self
                .handed_to(caller, returns, suspect.height + 1)
                .into_iter()
                .map(Some)
                .map(meant)
                .collect();
        }
        // With a sampled caller, one reading that tells nothing leaves the question open.
        let is_told =
            all.iter().any(Option::is_some) && (returns.is_empty() || all.iter().all(Option::is_some));
        is_told.then(|| all.into_iter().flatten().flatten().collect())
    }

    /// What each caller passes to a function that has no types of its own for it.
    fn handed_to(&self, entry: u64, returns: &[u64], height: usize) -> Vec<Parameters> {
        let sampled = returns.first().and_then(|&to| {
            let caller = self.extent(to.wrapping_sub(1))?.0;
            Some((caller, *self.calls_to(entry, caller, |call| call.return_address == Some(to)).first()?))
        });
        let outer = if sampled.is_some() { &returns[1..] } else { &[] };
        let handed = |(caller, call): (u64, usize)| {
            let passed = |stand_in| -> Option<Parameters> {
                let arguments = &self.interface(caller, stand_in).calls.get(call)?.arguments.clone();
                Some(arguments.iter().map(|(register, types)| (*register, types[0])).collect())
            };
            let goes_on = height < MOST_CALLERS.len()
                && self.interface(caller, None).calls[call].follows_from_parameters;
            let higher = if goes_on { self.handed_to(caller, outer, height + 1) } else { Vec::new() };
            let by_callers: Vec<_> = higher.into_iter().filter_map(|it| passed(Some(it))).collect();
            // A caller that is shared code too has the types of just one of its functions.
            if by_callers.iter().any(|it| !it.is_empty()) { by_callers } else { Vec::from_iter(passed(None)) }
        };
        let calls = sampled.map_or_else(|| self.calls_into(entry, height), |call| vec![call]);
        calls.into_iter().flat_map(handed).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn calls_into(&self, entry: u64, height: usize) -> Vec<(u64, usize)> {
        let references = self.references_to(entry).iter();
        let mut callers: Vec<_> = references.filter_map(|it| Some(self.extent(it.from)?.0)).collect();
        callers.dedup();
        callers.retain(|&caller| caller != entry);
        callers.truncate(MOST_CALLERS.get(height).copied().unwrap_or(0));
        let calls =
            |caller| self.calls_to(entry, caller, |_| true).into_iter().map(move |call| (caller, call));
        callers.into_iter().flat_map(calls).collect()
    }

    fn calls_to(&self, entry: u64, caller: u64, is_wanted: impl Fn(&Outgoing) -> bool) -> Vec<usize> {
        let calls = &self.interface(caller, None).calls;
        (0..calls.len()).filter(|&at| calls[at].callee == Some(entry) && is_wanted(&calls[at])).collect()
    }

    /// What the function with this entry takes and passes on, by its own types or by a twin's.
    pub fn interface(&self, entry: u64, stand_in: Option<Parameters>) -> Arc<Interface> {
        self.callers.interfaces.get_or_insert((entry, stand_in.clone()), || {
            let found = View::new(self).zip(self.locate(entry).ok()).and_then(|(view, located)| {
                fieldprof_flow::interface(&view, located.subject(stand_in.as_deref())).ok()
            });
            found.unwrap_or_default().into()
        })
    }

    /// The entry of the one other function whose code names this one. Others may call a library's functions.
    pub fn only_caller(&self, entry: u64) -> Option<u64> {
        let is_program = self.image.kind() == Kind::Executable
            || (self.image.kind() == Kind::PositionIndependent && self.image.section(".interp").is_some());
        let references = is_program.then(|| self.references_to(entry))?;
        let mut others =
            references.iter().map(|it| (self.entry_of(it.from), it.kind)).filter(|it| it.0 != entry);
        let (caller, kind) = others.next()?;
        (kind != ReferenceKind::Address && others.next().is_none()).then_some(caller)
    }

    fn references_to(&self, entry: u64) -> &[Reference] {
        let all = self.callers.references.get_or_init(|| {
            let (mut all, Some(view)) = (Vec::new(), View::new(self)) else { return Vec::new() };
            let is_entry = |address| self.image.aliases_at(address).any(|symbol| symbol.is_function);
            for code in self.image.code_ranges() {
                fieldprof_flow::references(&view, code.start, |it| {
                    all.extend((self.image.is_code(it.target) && is_entry(it.target)).then_some(it));
                });
            }
            all.sort_unstable();
            all
        });
        &all[all.partition_point(|it| it.target < entry)..all.partition_point(|it| it.target <= entry)]
    }
}
