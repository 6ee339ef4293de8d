//! Encodes parsed events for one machine's PMUs.

use fieldprof_perfdata::Attr;
use fieldprof_perfdata::abi::{breakpoint, pmu as fixed};

use super::generic;
use super::member::{Member, named_event, set_field, set_term, value};
use super::syntax::{EventList, Head, Spec, Term};
use crate::error::{Error, Result};
use crate::host::{CpuList, Host, Pmu};
use crate::options::Rate;
use crate::{aarch64, x86_64};

/// Loads quicker than this many cycles are mostly L1 hits.
const DEFAULT_LOAD_LATENCY: u16 = 30;

/// Members in the order to open them.
#[derive(Debug)]
pub(crate) struct Group<'m> {
    pub members: Vec<Member<'m>>,
    pub cpus: CpuList,
}

impl Host {
    /// The PMU number and configuration of each event, with the leaders that its group needs.
    pub fn encode(&self, events: &EventList) -> Result<Vec<Attr>> {
        let groups = resolve(self, events, None)?;
        Ok(groups.into_iter().flat_map(|group| group.members).map(|member| member.attr).collect())
    }
}

/// A group whose events exist on several types of core is repeated for each.
pub(crate) fn resolve<'m>(
    machine: &'m Host,
    events: &EventList,
    latency: Option<u16>,
) -> Result<Vec<Group<'m>>> {
    let resolver = Resolver { machine, latency };
    let mut groups = Vec::new();
    for specs in &events.0 {
        let choices = specs.iter().map(|spec| resolver.choices(spec)).collect::<Result<Vec<_>>>()?;
        let core_of = |member: &Member| member.pmu.filter(|pmu| pmu.is_core).map(|pmu| pmu.number);
        let on_core = |core: Option<u32>| -> Option<Vec<Member<'m>>> {
            let fits = |member: &&Member| core_of(member).is_none_or(|own| Some(own) == core);
            choices.iter().map(|members| members.iter().find(fits).cloned()).collect()
        };
        let mut copies: Vec<_> = match on_core(None) {
            Some(members) => vec![members],
            None => machine.cores().filter_map(|core| on_core(Some(core.number))).collect(),
        };
        if copies.is_empty() {
            let names: Vec<_> = specs.iter().map(|spec| spec.text.as_str()).collect();
            let names = names.join(" and ");
            return Err(Error::Unavailable(format!(
                "no online CPU has {names}; a group must fit one type of core"
            )));
        }
        copies.iter_mut().for_each(|members| resolver.add_leaders(members));
        groups.extend(copies.into_iter().map(|members| {
            let pmus = members.iter().filter_map(|member| member.pmu);
            let cpus =
                pmus.fold(machine.online.clone(), |cpus, pmu| cpus.intersection(&machine.cpus_of(pmu)));
            Group { members, cpus }
        }));
    }
    Ok(groups)
}

struct Resolver<'m> {
    machine: &'m Host,
    latency: Option<u16>,
}

impl<'m> Resolver<'m> {
    fn choices(&self, spec: &Spec) -> Result<Vec<Member<'m>>> {
        let member = |attr, pmu| Member {
            name: spec.text.clone(),
            attr,
            pmu,
            modifiers: spec.modifiers,
            rate: None,
            is_helper: false,
        };
        let mut members = match &spec.head {
            &Head::Breakpoint { address, length, access } => {
                vec![member(watch(address, length, access), None)]
            }
            Head::Name(name) => match self.machine.pmu(name).filter(|_| spec.text.contains('/')) {
                Some(pmu) => vec![member(Attr::new(pmu.number, 0), Some(pmu))],
                None => {
                    let found = self.find(name).ok_or_else(|| self.unknown(name, spec))?;
                    let mut members: Vec<_> =
                        found.into_iter().map(|(attr, pmu)| member(attr, pmu)).collect();
                    members.iter_mut().for_each(|member| self.qualify(member, name));
                    members
                }
            },
        };
        for member in &mut members {
            self.apply_terms(member, &spec.terms)
                .map_err(|why| Error::Usage(format!("{}: {why}", spec.text)))?;
        }
        Ok(members)
    }

    fn find(&self, name: &str) -> Option<Vec<(Attr, Option<&'m Pmu>)>> {
        let found: Vec<_> = match generic::lookup(name) {
            Some(attr) if attr.pmu == fixed::SOFTWARE || self.machine.cores().next().is_none() => {
                vec![(attr, None)]
            }
            Some(attr) => {
                self.machine.cores().map(|core| (self.on_core(attr.clone(), core), Some(core))).collect()
            }
            None => {
                let name = name.to_ascii_lowercase();
                self.machine
                    .pmus
                    .iter()
                    .filter_map(|pmu| Some((named_event(pmu, &name)?, Some(pmu))))
                    .collect()
            }
        };
        (!found.is_empty()).then_some(found)
    }

    fn is_hybrid(&self) -> bool {
        self.machine.cores().nth(1).is_some()
    }

    /// Where there are several types of core, a generic event names its PMU in the top of `config`.
    fn on_core(&self, mut attr: Attr, core: &Pmu) -> Attr {
        if attr.pmu == fixed::RAW {
            attr.pmu = core.number;
        } else if self.is_hybrid() {
            attr.config |= u64::from(core.number) << 32;
        }
        attr
    }

    /// Gives each core's copy of an event a name of its own.
    fn qualify(&self, member: &mut Member, name: &str) {
        if let Some(core) = member.pmu.filter(|pmu| pmu.is_core && self.is_hybrid()) {
            let rest = member.name.get(name.len()..).unwrap_or_default();
            member.name = match rest.strip_prefix('/') {
                Some(terms) => format!("{}/{name},{terms}", core.name),
                None => format!("{}/{name}/{}", core.name, rest.trim_start_matches(':')),
            };
        }
    }

    fn unknown(&self, name: &str, spec: &Spec) -> Error {
        let pmus: Vec<_> = self.machine.pmus.iter().map(|pmu| pmu.name.as_str()).collect();
        if spec.text.contains('/') {
            let pmus = pmus.join(", ");
            Error::Unavailable(format!("this machine has no PMU or event named {name} (its PMUs are {pmus})"))
        } else if name.contains('.') {
            Error::Usage(format!("{name}: give a vendor's event by number, as in cpu/event=0xd1,umask=0x20/"))
        } else {
            Error::Unavailable(format!(
                "this machine has no event named {name} (`fieldprof doctor` lists them)"
            ))
        }
    }

    /// A named event comes first, so that other terms change it wherever they stand.
    fn apply_terms(&self, member: &mut Member, terms: &[Term]) -> std::result::Result<(), String> {
        let named = |term: &Term| {
            let pmu =
                member.pmu.filter(|pmu| term.value.is_none() && !pmu.formats.contains_key(&term.key))?;
            let generic =
                || generic::lookup(&term.key).filter(|attr| pmu.is_core && attr.pmu != fixed::SOFTWARE);
            let raw = || Some(Attr::new(pmu.number, generic::raw_event(&term.key)?));
            generic().map(|attr| self.on_core(attr, pmu)).or_else(|| named_event(pmu, &term.key)).or_else(raw)
        };
        let named = terms.iter().enumerate().find_map(|(position, term)| Some((position, named(term)?)));
        if let Some((_, attr)) = &named {
            member.attr = attr.clone();
        }
        if x86_64::samples_loads(member) {
            set_term(member, x86_64::LATENCY_TERM, self.latency.unwrap_or(DEFAULT_LOAD_LATENCY).into())?;
        } else if member.is_trace() {
            aarch64::prepare(member, self.latency)?;
        }
        for (position, term) in terms.iter().enumerate() {
            let count = || {
                value(term).ok().filter(|&count| count > 0).ok_or(format!("{} must be 1 or more", term.key))
            };
            match term.key.as_str() {
                _ if named.as_ref().is_some_and(|named| named.0 == position) => {}
                "name" => member.name = term.value.clone().ok_or("name needs a value")?,
                "period" => member.rate = Some(Rate::Period(count()?)),
                "freq" => member.rate = Some(Rate::Frequency(count()?)),
                _ => set_field(&mut member.attr, member.pmu, term)?,
            }
        }
        Ok(())
    }

    /// Moves the leaders that the architecture asks for to the front, and adds those that are missing.
    fn add_leaders(&self, members: &mut Vec<Member<'m>>) {
        for x86_64::Leader { pmu, name } in x86_64::leaders(members).into_iter().rev() {
            let leader = match (
                members.iter().position(|member| x86_64::is_event(member, name)),
                named_event(pmu, name),
            ) {
                (Some(position), _) => members.remove(position),
                (None, Some(attr)) => {
                    let modifiers = members[0].modifiers;
                    let mut added = Member {
                        name: name.into(),
                        attr,
                        pmu: Some(pmu),
                        modifiers,
                        rate: None,
                        is_helper: true,
                    };
                    self.qualify(&mut added, name);
                    added
                }
                (None, None) => continue,
            };
            members.insert(0, Member { is_helper: true, ..leader });
        }
    }
}

fn watch(address: u64, length: Option<u64>, access: u32) -> Attr {
    let mut attr = Attr::new(fixed::BREAKPOINT, 0);
    let usual_length = if access == breakpoint::EXECUTE { size_of::<usize>() as u64 } else { 4 };
    (attr.breakpoint_type, attr.config1, attr.config2) = (access, address, length.unwrap_or(usual_length));
    attr
}
