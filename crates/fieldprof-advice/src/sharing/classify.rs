//! Tells false sharing from true on one line.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hashbrown::HashMap;

use super::label::Contender;
use crate::lines::overlap;
use crate::watch::ThreadId;

/// Beside the other kind of sharing, a kind needs one in this many of the line's samples.
const MINOR: u64 = 10;

/// What has put the data on one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Members,
    /// Neighbouring elements of an array, or neighbouring objects of one type.
    Elements,
    Globals,
    /// Neighbouring objects of different or unknown types.
    Neighbours,
    SameData,
}

/// The uses of one line that contend for one reason.
pub(super) struct Clash<'w> {
    pub cause: Cause,
    pub type_name: Option<String>,
    /// By address.
    pub contenders: Vec<Contender<'w>>,
}

/// The threads that use some bytes.
struct Company {
    users: BTreeSet<ThreadId>,
    writers: BTreeSet<ThreadId>,
}

/// `may_coincide` says whether one thread may use some addresses while another thread uses others.
pub(super) fn clashes<'w>(
    all: &[Contender<'w>],
    may_coincide: impl Fn(&Range<u64>, &Range<u64>) -> bool,
) -> Vec<Clash<'w>> {
    let known = RefCell::new(HashMap::new());
    let coincide = |a: &Contender, b: &Contender| {
        let key = (a.bytes.clone(), b.bytes.clone());
        *known.borrow_mut().entry(key).or_insert_with(|| may_coincide(&a.bytes, &b.bytes))
    };
    // A recording of loads alone shows a writer only through the snoops.
    let has_writer = all.iter().any(|each| each.party.writes);
    let writes = |each: &Contender| if has_writer { each.party.writes } else { each.party.snoops > 0 };
    let company = |of: &Contender| {
        let same = all.iter().filter(|other| {
            overlap(&other.bytes, &of.bytes) && (other.party.thread == of.party.thread || coincide(of, other))
        });
        let writers = same.clone().filter(|other| writes(other)).map(|other| other.party.thread).collect();
        Company { users: same.map(|other| other.party.thread).collect(), writers }
    };
    let companies: Vec<_> = all.iter().map(company).collect();
    let is_true = |index: usize| companies[index].users.len() > 1 && !companies[index].writers.is_empty();
    let total: u64 = all.iter().map(|each| each.party.samples).sum();
    let is_major = |samples: u64| samples * MINOR >= total;
    let cost_of = |of: &Contender| -> u64 {
        all.iter().filter(|other| overlap(&other.bytes, &of.bytes)).map(|other| other.party.samples).sum()
    };
    let costs: Vec<u64> = all.iter().map(cost_of).collect();

    let mut groups: BTreeMap<(Cause, Option<&String>), BTreeSet<usize>> = BTreeMap::new();
    for (a, writer) in all.iter().enumerate().filter(|(_, each)| writes(each)) {
        for (b, victim) in all.iter().enumerate() {
            let thread = victim.party.thread;
            let is_apart = thread != writer.party.thread
                && !overlap(&writer.bytes, &victim.bytes)
                && coincide(writer, victim);
            // A thread that needs the written bytes too has to fetch the line anyway.
            let fetches_anyway = companies[a].users.contains(&thread);
            let are_written_together = companies[a].writers == companies[b].writers;
            if is_apart && (!fetches_anyway || (!are_written_together && is_major(costs[b]))) {
                groups.entry(cause(writer, victim)).or_default().extend([a, b]);
            }
        }
    }
    let truly: Vec<usize> = (0..all.len()).filter(|&index| is_true(index)).collect();
    if groups.is_empty() || is_major(truly.iter().map(|&index| all[index].party.samples).sum()) {
        for index in truly {
            groups.entry((Cause::SameData, all[index].type_name.as_ref())).or_default().insert(index);
        }
    }
    let clash = |((cause, type_name), members): ((Cause, Option<&String>), BTreeSet<usize>)| Clash {
        cause,
        type_name: type_name.cloned(),
        contenders: members
            .into_iter()
            .map(|index| if cause == Cause::Globals { all[index].by_variable() } else { all[index].clone() })
            .collect(),
    };
    groups.into_iter().map(clash).collect()
}

fn cause<'c>(a: &'c Contender, b: &Contender) -> (Cause, Option<&'c String>) {
    let common = a.type_name.as_ref().filter(|_| a.type_name == b.type_name);
    if a.global.is_some() && b.global.is_some() && a.global != b.global {
        (Cause::Globals, None)
    } else if common.is_none() {
        (Cause::Neighbours, None)
    } else if a.datum == b.datum || a.object.zip(b.object).is_some_and(|(a, b)| a != b) {
        (Cause::Elements, common)
    } else {
        (Cause::Members, common)
    }
}
