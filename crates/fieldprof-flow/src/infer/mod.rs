//! Gives types to the values of a trace, and members to its accesses.
//!
//! 1. `gather` notes what the debug info says outright, as claims on values.
//! 2. `solve` carries those claims to other values, each step by one [`rule::Rule`].
//! 3. `rank` picks among the claims on an address, since casts make several true at once.
//! 4. `answer` turns the pick into an access, a call's arguments or a chain of evidence.

pub(crate) mod answer;
mod calls;
mod casts;
mod claim;
mod coroutine;
mod gather;
mod globals;
mod go;
mod inference;
mod knowledge;
mod opaque;
mod order;
mod prefix;
mod rank;
mod residue;
mod rule;
mod solve;
mod variants;

pub(crate) use self::inference::Inference;
use self::order::{ingredients, telling_values, wanted_values};
use self::residue::Residues;
use self::rule::Rule;
use crate::answer::Reason;
use crate::binary::FunctionCode;
use crate::code::Code;
use crate::trace::{Call, Trace, Value};
use crate::types::Types;

/// How many callers up a chain of clones are analysed.
const MOST_CALLERS: u32 = 2;

/// The types of the addresses that a function uses.
pub(crate) fn infer<'a>(
    code: &'a Code<'a>,
    trace: &'a Trace,
    types: &'a Types<'a>,
) -> Result<Inference<'a>, Reason> {
    run(code, trace, types, &[], Some(MOST_CALLERS))
}

/// The types of what a function passes in its calls, by its own variables alone.
pub(crate) fn infer_arguments<'a>(
    code: &'a Code<'a>,
    trace: &'a Trace,
    types: &'a Types<'a>,
) -> Result<Inference<'a>, Reason> {
    run(code, trace, types, &Vec::from_iter(trace.calls.iter().flat_map(Call::values)), None)
}

/// Like [`infer`], and also the types of values that are only handed on.
pub(crate) fn infer_also<'a>(
    code: &'a Code<'a>,
    trace: &'a Trace,
    types: &'a Types<'a>,
    values: &[Value],
) -> Result<Inference<'a>, Reason> {
    run(code, trace, types, values, Some(0))
}

/// Without `callers_left`, other functions play no part, callees included.
fn run<'a>(
    code: &'a Code<'a>,
    trace: &'a Trace,
    types: &'a Types<'a>,
    also_wanted: &[Value],
    callers_left: Option<u32>,
) -> Result<Inference<'a>, Reason> {
    let order = ingredients(code, trace, wanted_values(code, trace).chain(also_wanted.iter().copied()));
    let telling =
        ingredients(code, trace, telling_values(trace).chain(order.iter().map(|&symbol| symbol.into())));
    let mut cx = Inference::new(code, trace, types, Residues::new(&trace.symbols, &order));
    gather::variables(&mut cx);
    gather::prototype(&mut cx);
    if go::is_go(&cx) {
        go::goroutine(&mut cx);
    }
    if let Some(left @ 1..) = callers_left {
        ask_caller(&mut cx, left - 1);
    }
    solve::solve(&mut cx, &order, &telling, callers_left.is_some())?;
    Ok(cx)
}

fn ask_caller(cx: &mut Inference<'_>, callers_left: u32) -> Option<()> {
    let wanted = Some(gather::undescribed_parameters(cx)).filter(|wanted| !wanted.is_empty())?;
    let (address, function) = gather::caller(cx.code)?;
    let code =
        Code::new(cx.code.binary, FunctionCode::new(function.entry, &function.ranges, Some(&function)))
            .ok()?;
    let types = Types::new(code.binary.types());
    let trace = Trace::new(&code, &types).ok()?;
    let call = trace.call_at(code.body.index_of(address)?)?;
    let caller = run(&code, &trace, &types, &Vec::from_iter(call.values()), Some(callers_left)).ok()?;
    for register in wanted {
        if let Some(ty) = gather::passed(&caller, call.argument(register), call.at) {
            gather::parameter(cx, register, ty, Rule::Caller { address });
        }
    }
    Some(())
}
