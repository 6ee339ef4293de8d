//! What is known of a number that serves as an index: that it is a constant plus multiples of a stride.

use crate::trace::{Definition, Symbol, Symbols, Value, gcd};

/// After so many rounds every merge is taken to be any number, which is always true.
const MOST_ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Residue {
    pub start: i64,
    /// 0 for a constant.
    pub stride: u64,
    /// Whether `start` is a value that the number really takes.
    pub is_exact: bool,
}

impl Residue {
    const ANYTHING: Self = Self { start: 0, stride: 1, is_exact: false };

    fn join(self, other: Self) -> Self {
        let stride = gcd(gcd(self.stride, other.stride), self.start.abs_diff(other.start));
        Self { stride, is_exact: self.is_exact && other.is_exact, ..self }.reduced()
    }

    fn reduced(self) -> Self {
        match i64::try_from(self.stride) {
            Ok(stride @ 1..) if !self.is_exact => Self { start: self.start % stride, ..self },
            _ => self,
        }
    }
}

pub(crate) struct Residues {
    /// By symbol, for merges; `None` until an input is known.
    merges: Vec<Option<Residue>>,
}

impl Residues {
    /// `order` has the symbols of interest, definitions before their uses.
    pub fn new(symbols: &Symbols, order: &[Symbol]) -> Self {
        let mut residues = Self { merges: vec![None; symbols.count()] };
        for round in 0..=MOST_ROUNDS {
            let mut has_changed = false;
            for &symbol in order {
                let old = residues.merges[symbol.index()];
                let new = match symbols.definition(symbol) {
                    _ if old == Some(Residue::ANYTHING) => continue,
                    _ if round == MOST_ROUNDS => Some(Residue::ANYTHING),
                    Definition::Merge { inputs, .. } => {
                        residues.join(symbols, old, symbols.inputs(inputs).iter().map(|input| input.0))
                    }
                    Definition::Select { values, .. } => residues.join(symbols, old, values.iter().copied()),
                    _ => continue,
                };
                has_changed |= new != old;
                residues.merges[symbol.index()] = new;
            }
            if !has_changed {
                break;
            }
        }
        residues
    }

    fn join(
        &self,
        symbols: &Symbols,
        old: Option<Residue>,
        values: impl Iterator<Item = Value>,
    ) -> Option<Residue> {
        let of_value = |value: Value| {
            let mut sum = Residue { start: value.offset.into(), stride: 0, is_exact: true };
            for (symbol, factor) in symbols.terms(value.symbol) {
                let term = self.known(symbols, symbol)?;
                sum.start = sum.start.wrapping_add(term.start.wrapping_mul(factor.into()));
                sum.stride = gcd(sum.stride, term.stride.wrapping_mul(factor.unsigned_abs().into()));
                sum.is_exact &= term.is_exact;
            }
            Some(sum.reduced())
        };
        old.into_iter().chain(values.filter_map(of_value)).reduce(Residue::join)
    }

    fn known(&self, symbols: &Symbols, symbol: Symbol) -> Option<Residue> {
        match symbols.definition(symbol) {
            Definition::Merge { .. } | Definition::Select { .. } => self.merges[symbol.index()],
            Definition::Masked { mask, .. } => {
                Some(Residue { stride: 1 << mask.trailing_zeros(), ..Residue::ANYTHING })
            }
            _ => Some(Residue::ANYTHING),
        }
    }

    pub fn of(&self, symbols: &Symbols, symbol: Symbol) -> Residue {
        self.known(symbols, symbol).unwrap_or(Residue::ANYTHING)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Residue;

    fn residues() -> impl Strategy<Value = Residue> {
        (-40..40_i64, 0..25_u64, any::<bool>()).prop_map(|(start, stride, is_exact)| Residue {
            start,
            stride,
            is_exact,
        })
    }

    /// The small numbers that it allows. A join may pick any `start` among them.
    fn members(residue: Residue) -> Vec<i64> {
        (-200..200_i64)
            .filter(|number| number.abs_diff(residue.start).is_multiple_of(residue.stride))
            .collect()
    }

    fn is_within(inner: Residue, outer: Residue) -> bool {
        let outer = members(outer);
        members(inner).iter().all(|number| outer.contains(number))
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn joins_obey_the_lattice_laws(a in residues(), b in residues(), c in residues()) {
            prop_assert_eq!(members(a.join(a)), members(a));
            prop_assert_eq!(members(a.join(b)), members(b.join(a)));
            prop_assert_eq!(members(a.join(b).join(c)), members(a.join(b.join(c))));
            prop_assert_eq!(members(a.join(Residue::ANYTHING)), members(Residue::ANYTHING));
        }

        #[test]
        fn a_join_is_the_least_upper_bound(a in residues(), b in residues(), bound in residues()) {
            prop_assert!(is_within(a, a.join(b)) && is_within(b, a.join(b)));
            prop_assert_eq!(is_within(a, bound) && is_within(b, bound), is_within(a.join(b), bound));
        }
    }
}
