//! Tells by its callers which function some shared code runs as.

use std::sync::{Arc, OnceLock};

use fieldprof_flow::Outgoing;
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
    outgoing: Memo<(u64, Option<Parameters>), Arc<[Outgoing]>>,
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
        self.callers.twins.get_or_insert(entry, || Twins::of(&View::new(self)?, debug, entry).map(Arc::new))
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
        let calls = self.outgoing(caller, None);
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
        if !matches!(suspect.twins, Twins::Named(all) if all.len() == readings.len()) {
            let references = self.references_to(suspect.entry).iter();
            let mut callers: Vec<_> = references.filter_map(|it| Some(self.extent(it.from)?.0)).collect();
            callers.dedup();
            callers.retain(|&caller| caller != suspect.entry);
            for &caller in callers.iter().take(MOST_CALLERS.get(suspect.height).copied().unwrap_or(0)) {
                let calls = self.calls_to(suspect.entry, caller, |_| true);
                let meant = calls.into_iter().filter_map(|call| self.by_call(suspect, caller, call, &[]));
                readings.extend(meant.flatten().filter(|reading| reading.stand_in.is_some()));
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
        let described = self.outgoing(caller, None);
        let is_named = matches!(suspect.twins, Twins::Named(_));
        let may_differ =
            suspect.height < MOST_CALLERS.len() && (is_named || described[call].follows_from_parameters);
        let readings = if may_differ {
            self.readings_at(caller, returns, suspect.height + 1)
        } else {
            Readings::default()
        };
        let meant = |reading: &Reading| {
            let calls = self.outgoing(caller, reading.stand_in.clone());
            let site = described[call].return_address.filter(|_| is_named && reading.stand_in.is_none());
            let origin = site.and_then(|site| debug.callee_before(site)).map(|callee| callee.name);
            suspect.twins.meant_by(debug, calls.get(call)?, origin.as_ref())
        };
        let meant: Vec<_> = readings.iter().map(meant).collect();
        // With a sampled caller, one reading that tells nothing leaves the question open.
        let is_told = if returns.is_empty() {
            meant.iter().any(Option::is_some)
        } else {
            meant.iter().all(Option::is_some)
        };
        is_told.then(|| meant.into_iter().flatten().flatten().collect())
    }

    fn calls_to(&self, entry: u64, caller: u64, is_wanted: impl Fn(&Outgoing) -> bool) -> Vec<usize> {
        let calls = self.outgoing(caller, None);
        (0..calls.len()).filter(|&at| calls[at].callee == Some(entry) && is_wanted(&calls[at])).collect()
    }

    fn outgoing(&self, caller: u64, stand_in: Option<Parameters>) -> Arc<[Outgoing]> {
        self.callers.outgoing.get_or_insert((caller, stand_in.clone()), || {
            let calls = View::new(self).zip(self.locate(caller).ok()).and_then(|(view, located)| {
                fieldprof_flow::outgoing(&view, located.subject(stand_in.as_deref())).ok()
            });
            calls.unwrap_or_default().into()
        })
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
