//! One event on one PMU, and the terms that encode it.

use fieldprof_perfdata::Attr;

use super::syntax::{self, Modifiers, Term};
use crate::host::{CpuList, Pmu};
use crate::options::Rate;

/// One event on one PMU. `attr` holds only what identifies it.
#[derive(Clone, Debug)]
pub(crate) struct Member<'m> {
    pub name: String,
    pub attr: Attr,
    /// `None` for the kernel's own events, and for hardware ones on a machine that lists no PMU.
    pub pmu: Option<&'m Pmu>,
    pub modifiers: Modifiers,
    pub rate: Option<Rate>,
    /// Whether it is there for the sake of other members, and must not sample.
    pub is_helper: bool,
}

impl Member<'_> {
    pub fn is_trace(&self) -> bool {
        self.pmu.is_some_and(|pmu| crate::aarch64::is_trace(&pmu.name))
    }
}

pub(crate) fn set_term(member: &mut Member, key: &str, value: u64) -> Result<(), String> {
    set_field(&mut member.attr, member.pmu, &Term { key: key.into(), value: Some(value.to_string()) })
}

pub(crate) fn named_event(pmu: &Pmu, name: &str) -> Option<Attr> {
    let mut attr = Attr::new(pmu.number, 0);
    for term in syntax::terms(pmu.events.get(name)?).ok()? {
        set_field(&mut attr, Some(pmu), &term).ok()?;
    }
    Some(attr)
}

pub(super) fn value(term: &Term) -> Result<u64, String> {
    let text = term.value.as_deref().unwrap_or("1");
    syntax::number(text).ok_or_else(|| format!("{} needs a number, not `{text}`", term.key))
}

/// Spreads a term's value over the bits that its format names, such as `config:0-7,32-35`.
pub(crate) fn set_field(attr: &mut Attr, pmu: Option<&Pmu>, term: &Term) -> Result<(), String> {
    let key = term.key.as_str();
    let format = pmu.and_then(|pmu| pmu.formats.get(key)).and_then(|format| format.split_once(':'));
    let (word, bits) = match format.unwrap_or((key, "0-63")) {
        ("config", bits) => (&mut attr.config, bits),
        ("config1", bits) => (&mut attr.config1, bits),
        ("config2", bits) => (&mut attr.config2, bits),
        _ => {
            let known = pmu.into_iter().flat_map(|pmu| pmu.formats.keys()).map(String::as_str);
            let known: Vec<_> = known.chain(["config", "period", "freq", "name"]).collect();
            return Err(format!("{key} is no event or term here; the terms are {}", known.join(", ")));
        }
    };
    // Bits are listed as CPUs are.
    let bits =
        bits.parse::<CpuList>().map_err(|_| format!("the kernel's format for {key} is not understood"))?;
    let mut rest = value(term)?;
    for bit in bits.0.range(..64) {
        *word = *word & !(1 << bit) | (rest & 1) << bit;
        rest >>= 1;
    }
    if rest == 0 { Ok(()) } else { Err(format!("{key} has only {} bits", bits.0.len())) }
}
