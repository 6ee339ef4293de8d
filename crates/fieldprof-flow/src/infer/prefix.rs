//! The header that lies before a pointer to bytes, as in a string that knows its length.

use fieldprof_types::TypeGraph;

use super::claim::{Candidate, Claim, Closeness};
use super::inference::Inference;
use super::rank::Probe;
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
    let holders = cx.known.of(address.symbol).given.iter().flat_map(|given| {
        let offset = given.claim.offset + i64::from(address.offset);
        given.sites.iter().filter(move |_| offset < 0 && given.claim.strides.is_empty()).filter_map(
            move |site| {
                if let Rule::Variable(index) = site.rule {
                    Some((&function.variables[index as usize], offset))
                } else {
                    None
                }
            },
        )
    });
    let mut fitting = holders.flat_map(|(variable, offset)| {
        cx.code.binary.headers_before(variable.ty).iter().filter_map(move |&(header, length)| {
            let claim = Claim {
                is_single: true,
                ..Claim::object(cx.types.resolve(header)).plus(offset + length as i64)
            };
            let candidate = Candidate { claim, closeness: Closeness::Likely, rule: Rule::Prefix { at } };
            cx.fitter.fit(&candidate, &probe).is_some_and(|fit| fit.is_exact()).then_some(candidate)
        })
    });
    fitting.next().filter(|first| fitting.all(|other| other.claim.is_same(&first.claim, cx.types)))
}
