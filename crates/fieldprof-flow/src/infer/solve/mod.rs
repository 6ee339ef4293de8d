//! Carries claims back and forth through a function until nothing changes.

mod backward;
mod forward;
mod merge;

pub(crate) use self::forward::loaded_for;
use super::calls::learn_from_call;
use super::inference::Inference;
use super::order::sources;
use crate::answer::Reason;
use crate::trace::Symbol;

/// Given claims only accumulate, but derived ones can chase each other round a loop. A symbol whose
/// derived claims have changed so often is a conflict from then on.
const MOST_CHANGES: u32 = 16;
const MOST_ROUNDS: usize = 200;

/// `order` has the symbols to type, definitions before their uses. `telling` has those whose uses may type others.
pub(crate) fn solve(
    cx: &mut Inference<'_>,
    order: &[Symbol],
    telling: &[Symbol],
    learns_from_calls: bool,
) -> Result<(), Reason> {
    let (code, trace) = (cx.code, cx.trace);
    // When each thing was last looked at, so that only news is worked on.
    let mut updated = vec![(0, 0); order.len()];
    let mut handed_back = vec![0; telling.len()];
    let mut calls_seen = vec![0; trace.calls.len()];
    let mut stores_seen = vec![0; trace.stores.len()];
    let is_news =
        |seen: &mut u32, change: u32, now: u32| (change > *seen || *seen == 0).then(|| *seen = now).is_some();
    for _ in 0..MOST_ROUNDS {
        let start = cx.known.clock;
        for (call, seen) in trace.calls.iter().zip(&mut calls_seen).filter(|_| learns_from_calls) {
            if is_news(
                seen,
                call.target.map_or(0, |target| cx.known.last_change(target.symbol)),
                cx.known.clock,
            ) {
                learn_from_call(cx, call);
            }
        }
        for (&symbol, seen) in telling.iter().zip(&mut handed_back).rev() {
            if cx.known.of(symbol).changed > *seen {
                *seen = cx.known.clock;
                backward::learn_from_result(cx, symbol);
            }
        }
        for (&symbol, (seen, changes)) in order.iter().zip(&mut updated).filter(|it| it.1.1 < MOST_CHANGES) {
            let change =
                sources(code, trace, symbol).iter().map(|it| cx.known.last_change(it.0.symbol)).max();
            if is_news(seen, change.unwrap_or(0), cx.known.clock) {
                forward::update(cx, symbol);
                *changes += u32::from(cx.known.clock != *seen);
                if *changes == MOST_CHANGES {
                    cx.known.derive(symbol, None);
                }
            }
        }
        for (store, seen) in trace.stores.iter().zip(&mut stores_seen) {
            let can_learn = !store.value.symbol.is_fixed() || store.value.symbol == Symbol::FRAME;
            if can_learn && is_news(seen, cx.known.last_change(store.address.symbol), cx.known.clock) {
                backward::learn_from_store(cx, store);
            }
        }
        if cx.known.clock == start || !code.effort.spend(order.len()) {
            return code.check();
        }
    }
    Err(Reason::TooLarge)
}
