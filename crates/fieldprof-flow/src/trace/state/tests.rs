//! The laws of the join. For one place, a dead value is the bottom and the block's merge is the top.

use proptest::prelude::*;

use super::*;
use crate::trace::Definition;

const PLACES: [Holder; 5] =
    [Holder::Register(0), Holder::Register(1), Holder::Register(3), Holder::Slot(-24), Holder::Slot(-16)];

/// Few values, so that states often agree.
fn states() -> impl Strategy<Value = State> {
    let symbols = proptest::sample::select(vec![Symbol::ZERO, Symbol::on_entry(4), Symbol::on_entry(5)]);
    let live = (symbols, 0..2).prop_map(|(symbol, words)| Value { symbol, offset: 8 * words });
    proptest::array::uniform5(prop_oneof![1 => Just(Value::DEAD), 5 => live]).prop_map(state_with)
}

fn state_with(values: [Value; PLACES.len()]) -> State {
    let mut state = State::new(8, |register| Symbol::on_entry(register).into());
    for (place, value) in PLACES.into_iter().zip(values) {
        match place {
            Holder::Register(register) => state.set(register, value),
            Holder::Slot(offset) => state.write_slot(offset, POINTER_SIZE, Some(value)),
        }
    }
    state
}

fn join(forward: &[&State], keeps_merges: bool, symbols: &mut Symbols) -> State {
    Join { block: 1, stack_pointer: 7, forward, backward: &[], previous: None, keeps_merges }.result(symbols)
}

/// One step of a loop's body: the place that it writes, the place that it reads, and what it adds.
type Move = (usize, usize, i32);

fn run(body: &[Move], mut state: State) -> State {
    for &(to, from, added) in body {
        let value = Some(state.at(PLACES[from])).filter(|value| !value.is_dead()).map(|it| it.plus(added));
        state = state_with(std::array::from_fn(|at| match at == to {
            true => value.unwrap_or(Symbol::on_entry(6).into()),
            false => state.at(PLACES[at]),
        }));
    }
    state
}

/// The state at the top of a loop once it no longer changes, as the solver finds it.
fn settled(entry: &State, body: &[Move], symbols: &mut Symbols) -> Option<State> {
    let mut top = entry.clone();
    for pass in 0..super::super::MOST_PASSES {
        let (bottom, keeps_merges) = (run(body, top.clone()), pass >= super::super::OPTIMISTIC_PASSES);
        let (forward, backward) = (&[entry], &[&bottom]);
        let join = Join { block: 1, stack_pointer: 7, forward, backward, previous: Some(&top), keeps_merges };
        let next = join.result(symbols);
        if next == top {
            return Some(top);
        }
        top = next;
    }
    None
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn it_is_idempotent_and_commutative(a in states(), b in states(), keeps_merges: bool) {
        let symbols = &mut Symbols::new(0);
        prop_assert_eq!(&join(&[&a, &a], keeps_merges, symbols), &a);
        prop_assert_eq!(join(&[&a, &b], keeps_merges, symbols), join(&[&b, &a], keeps_merges, symbols));
    }

    #[test]
    fn dead_values_are_its_bottom(a in states(), keeps_merges: bool) {
        let dead = state_with([Value::DEAD; _]);
        prop_assert_eq!(join(&[&dead, &a], keeps_merges, &mut Symbols::new(0)), a);
    }

    /// Merges are kept once the iteration has to end, which it does because of these laws.
    #[test]
    fn with_merges_kept_it_is_associative_and_absorbs(a in states(), b in states(), c in states()) {
        let symbols = &mut Symbols::new(0);
        let mut join = |states: &[&State]| join(states, true, symbols);
        let (ab, bc, all) = (join(&[&a, &b]), join(&[&b, &c]), join(&[&a, &b, &c]));
        prop_assert_eq!(&join(&[&ab, &c]), &all);
        prop_assert_eq!(&join(&[&a, &bc]), &all);
        prop_assert_eq!(join(&[&all, &b]), all);
    }

    #[test]
    fn a_loop_settles_on_what_holds_in_every_round(
        entry in states(),
        body in proptest::collection::vec((0..PLACES.len(), 0..PLACES.len(), prop_oneof![Just(0), Just(8)]), 0..6),
    ) {
        prop_assume!(PLACES.iter().all(|&place| !entry.at(place).is_dead()));
        let symbols = &mut Symbols::new(0);
        let top = settled(&entry, &body, symbols).expect("a fixpoint");
        let is_merge = |value: Value| matches!(symbols.definition(value.symbol), Definition::Merge { .. });
        for round in std::iter::successors(Some(entry), |state| Some(run(&body, state.clone()))).take(12) {
            for place in PLACES {
                let (claimed, real) = (top.at(place), round.at(place));
                prop_assert!(is_merge(claimed) || claimed == real);
                for other in PLACES.into_iter().filter(|_| is_merge(claimed)) {
                    if let Some(offset) = top.at(other).from(claimed.symbol) {
                        prop_assert_eq!(round.at(other), real.plus(offset - claimed.offset));
                    }
                }
            }
        }
    }

    #[test]
    fn it_claims_only_what_holds_on_every_path(paths in proptest::array::uniform3(states())) {
        let symbols = &mut Symbols::new(0);
        let joined = join(&paths.each_ref(), false, symbols);
        let is_merge = |value: Value| matches!(symbols.definition(value.symbol), Definition::Merge { .. });
        for (path, place) in paths.iter().flat_map(|path| PLACES.map(|place| (path, place))) {
            let (claimed, real) = (joined.at(place), path.at(place));
            prop_assert!(real.is_dead() || is_merge(claimed) || claimed == real);
            for other in PLACES.into_iter().filter(|_| is_merge(claimed)) {
                if let Some(offset) = joined.at(other).from(claimed.symbol) {
                    prop_assert_eq!(path.at(other), real.plus(offset - claimed.offset));
                }
            }
        }
    }
}
