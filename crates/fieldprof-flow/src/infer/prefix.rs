//! The header that lies before a pointer to bytes, as in a string that knows its length.

use fieldprof_types::TypeGraph;

use super::claim::{Candidate, Claim, Closeness};
use super::inference::Inference;
use super::knowledge::Site;
use super::rank::{Fit, Probe};
use super::rule::Rule;
use crate::trace::Value;

/// Bytes. No such header is larger.
const LARGEST: i32 = 256;

/// A variable's typedef tells which headers there may be, and the place and width of the access which one it is.
pub(crate) fn header_before(cx: &Inference<'_>, address: Value, at: u32) -> Option<Candidate> {
    let operation = &cx.code.body.operations[at as usize];
    let memory = operation.memory.filter(|_| cx.trace.addresses[at as usize] == address)?;
    let function = cx.code.subject.debug.filter(|_| (-LARGEST..LARGEST).contains(&address.offset))?;
    let probe = Probe { at, width: memory.first_width, ..Probe::default() };
    let holders = cx.known.of(address.symbol).given.iter().filter(|given| given.claim.strides.is_empty());
    let holders = holders.flat_map(|given| {
        let variable =
            |site: &Site| if let Rule::Variable(index) = site.rule { Some(index as usize) } else { None };
        given.sites.iter().filter_map(variable).map(|index| (&function.variables[index], given.claim.offset))
    });
    // The parameter of an inlined accessor often has no location.
    let inlined = function.variables.iter().filter(|_| address.offset < 0).filter(|variable| {
        let scope = &function.scopes[variable.scope as usize];
        variable.is_parameter && scope.inlined_result.is_some() && cx.code.holds(scope, operation.address)
    });
    let mut fits = Vec::new();
    for (variable, start) in holders.chain(inlined.map(|variable| (variable, 0))) {
        let offset = start + i64::from(address.offset);
        for &(header, length) in if offset < 0 { cx.code.binary.headers_before(variable.ty) } else { &[] } {
            let claim = Claim {
                is_single: true,
                ..Claim::object(cx.types.resolve(header)).plus(offset + length as i64)
            };
            let candidate = Candidate { claim, closeness: Closeness::Likely, rule: Rule::Prefix { at } };
            let is_at_start = |fit: &Fit| {
                fit.routes[0].leaf.offset == 0 && fit.routes[0].leaf.remaining >= probe.width.into()
            };
            fits.extend(cx.fitter.fit(&candidate, &probe).filter(is_at_start));
        }
    }
    // A cast to a narrower number reads only the start of a member.
    let has_exact = fits.iter().any(Fit::is_exact);
    let mut best = fits.iter().filter(|fit| fit.is_exact() || !has_exact).map(|fit| fit.candidate);
    best.next().filter(|first| best.all(|other| other.claim.is_same(&first.claim, cx.types)))
}
