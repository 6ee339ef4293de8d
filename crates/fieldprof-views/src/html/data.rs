//! What the page's script reads. It is made for that script alone, and may change with it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use fieldprof_profile::{Group, Profile, ProfiledType, Row, Subject};
use hashbrown::HashMap;
use serde::Serialize;

use super::advice::Advice;
use super::figures::{Figures, Sites};
use super::heap::Heap;
use super::members::{self, Member};
use super::owners::{Owner, owners};
use super::parts::{ByEvent, Drawings, drawings, pictured_events, shown};
use super::remedies::Remedy;
use super::sharing::Sharing;
use crate::Loaded;
use crate::output::side_by_side;
use crate::output::text::counted;
use crate::picture::{self, Picture, Width};
use crate::report::header;
use crate::sources::Sources;
use crate::tree::{Open, Tree, rows_by_type};

/// After this many, to keep the page small, colder types get one picture and only the members in it.
const MEMBERS_IN_FULL: usize = 20_000;

#[derive(Serialize)]
pub struct Page {
    version: &'static str,
    title: String,
    header: Vec<String>,
    warnings: Vec<String>,
    line_size: u64,
    events: Vec<Event>,
    builds: Vec<Build>,
    unknown: Vec<Reason>,
    /// The profile's, in its order; then those that have advice only as parts of others.
    types: Vec<Type>,
    remedies: Vec<Remedy>,
    sharing: Sharing,
    heap: Option<Heap>,
    /// For each event.
    owners: Vec<Vec<Owner>>,
    headlines: Vec<Option<String>>,
    texts: Vec<String>,
}

#[derive(Serialize)]
struct Event {
    name: String,
    samples: u64,
}

#[derive(Serialize)]
struct Build {
    path: String,
    id: Option<String>,
    figures: ByEvent<Figures>,
}

#[derive(Serialize)]
struct Reason {
    label: String,
    remedy: Option<String>,
    figures: ByEvent<Figures>,
}

#[derive(Serialize)]
struct Type {
    name: String,
    /// Set if another type has the same name.
    id: Option<String>,
    /// Its typedefs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<String>,
    size: u64,
    facts: Vec<String>,
    figures: ByEvent<Figures>,
    pictures: ByEvent<Drawings>,
    /// Those in the picture, depth first; then the others.
    members: Vec<Member>,
    advice: Option<Advice>,
}

impl Page {
    pub fn new(
        loaded: &Loaded,
        advised: &fieldprof_advice::Advised,
        sharing: Sharing,
        title: Option<String>,
        mut sources: Option<&mut Sources>,
    ) -> Result<Self> {
        let (profile, advice) = (&loaded.profile, &advised.advice);
        // A declaration is the program's own text.
        let mut may_quote = |advice: &fieldprof_advice::Advice| match (&advice.place, &mut sources) {
            (Some(fieldprof_source::Place::Line(file, _)), Some(sources)) => sources.admits(file),
            _ => false,
        };
        let advice: Vec<_> = advice.iter().map(|it| (it, may_quote(it))).collect();
        let mut sites = Sites::new(loaded, sources);
        let mut subjects: Vec<_> =
            profile.types.iter().map(Cow::Borrowed).zip(rows_by_type(profile)).collect();
        for layout in advice.iter().map(|advice| &advice.0.layout) {
            if !profile.types.iter().any(|ty| ty.identity == layout.identity) {
                let mut ty = ProfiledType::default();
                (ty.name, ty.identity, ty.size) = (layout.name.clone(), layout.identity, layout.size);
                ty.layout = Some(layout.clone());
                subjects.push((Cow::Owned(ty), Vec::new()));
            }
        }
        let mut uses: HashMap<&str, usize> = HashMap::new();
        subjects.iter().for_each(|(ty, _)| *uses.entry(&ty.name).or_default() += 1);
        let (mut types, mut boxes, mut members) = (Vec::new(), 0, 0);
        let mut aliases = aliases(loaded, |name| uses.contains_key(name));
        for (ty, rows) in &subjects {
            let tree = Tree::of_profiled(ty, rows, Open::Sampled, profile.cache_line.bytes());
            // Each of the type's events has a picture of its own.
            boxes += tree.root().heat.events().len() * tree.nodes.len();
            side_by_side::check_total(profile.events.len(), boxes)?;
            let advice = advice.iter().find(|advice| advice.0.layout.identity == ty.identity);
            types.push(Type {
                id: (uses[&*ty.name] > 1).then(|| format!("{:016x}", ty.identity)),
                advice: advice.map(|&(advice, may_quote)| Advice::new(advice, &tree, may_quote)),
                aliases: aliases.remove(&ty.identity).unwrap_or_default(),
                ..Type::new(ty, &tree, &mut sites, members < MEMBERS_IN_FULL)
            });
            let stock = profile.heap.as_ref().and_then(|heap| crate::heap::text::stock(heap, ty.identity));
            types.last_mut().into_iter().zip(stock).for_each(|(ty, stock)| ty.facts.push(shown(stock)));
            members += types.last().map_or(0, |ty| ty.members.len());
        }

        let builds = profile.builds.iter().zip(sums(
            profile,
            profile.builds.len(),
            |row| row.build,
            |group| Figures::new(&profile.events[group.event], &group.counts),
        ));
        let build = |(build, figures): (&fieldprof_profile::Build, _)| Build {
            path: shown(&build.path),
            id: build.build_id.as_ref().map(shown),
            figures,
        };
        let reason_of =
            |row: &Row| if let Subject::Unknown(reason) = row.subject { Some(reason) } else { None };
        let reasons = profile.reasons.iter().zip(sums(profile, profile.reasons.len(), reason_of, |group| {
            sites.of_rows(group.event, &group.counts, group.rows)
        }));
        let reason = |(reason, figures): (&fieldprof_profile::Unknown, _)| Reason {
            label: shown(&reason.label),
            remedy: reason.remedy.as_ref().map(shown),
            figures,
        };
        let event =
            |event: &fieldprof_profile::Event| Event { name: shown(&event.name), samples: event.samples };
        let hottest = profile.group(|row| profile.build_of(row)).first().map(|group| group.key.name());
        Ok(Self {
            version: env!("CARGO_PKG_VERSION"),
            title: shown(title.as_deref().or(hottest).unwrap_or("profile")),
            header: header_lines(loaded),
            remedies: advised.remedies.iter().map(Remedy::new).collect(),
            warnings: profile.warnings.iter().map(shown).collect(),
            line_size: profile.cache_line.bytes(),
            events: profile.events.iter().map(event).collect(),
            builds: builds.map(build).collect(),
            unknown: reasons.map(reason).collect(),
            types,
            sharing,
            heap: Heap::of(profile),
            owners: owners(profile),
            headlines: (0..profile.events.len().min(16))
                .map(|event| crate::locality::headline(profile, event))
                .collect(),
            texts: sites.texts,
        })
    }
}

/// The typedefs of each type's identity.
fn aliases(loaded: &Loaded, is_wanted: impl Fn(&str) -> bool) -> HashMap<u64, Vec<String>> {
    let builds: BTreeSet<_> = loaded.profile.rows.iter().filter_map(|row| row.hit().and(row.build)).collect();
    let binaries = builds.into_iter().filter_map(|build| loaded.program(build)?.debug());
    let mut aliases = HashMap::<_, Vec<_>>::new();
    for (alias, identity) in binaries.flat_map(|debug| debug.aliases(&is_wanted)) {
        aliases.entry(identity).or_default().push(shown(fieldprof_types::shorten(alias)));
    }
    aliases
}

fn header_lines(loaded: &Loaded) -> Vec<String> {
    let profile = &loaded.profile;
    let has_code = (0..profile.builds.len()).any(|build| loaded.program(build).is_some());
    let no_code = (!has_code)
        .then(|| "The binaries were not at hand, so there is no advice and no source text.".to_owned());
    let event = |event: &fieldprof_profile::Event| {
        shown(format!("{} of {}, {}", counted(event.samples, "sample"), event.name, header::precision(event)))
    };
    let gaps = [
        (profile.lost, "sample", "lost"),
        (profile.filtered, "sample", "filtered out"),
        (profile.throttled, "pause", "by throttling"),
    ];
    let gaps = gaps.into_iter().filter(|&(count, ..)| count > 0);
    profile
        .events
        .iter()
        .map(event)
        .chain(gaps.map(|(count, noun, what)| format!("{} {what}", counted(count, noun))))
        .chain(
            header::unsampled(profile.cpu_time, profile.unsampled_time)
                .map(|time| format!("Not counted: {time}")),
        )
        .chain(no_code)
        .collect()
}

/// The figures of each item of a list that rows refer to.
fn sums(
    profile: &Profile,
    items: usize,
    item_of: impl Fn(&Row) -> Option<usize>,
    mut figures: impl FnMut(Group<usize>) -> Figures,
) -> Vec<ByEvent<Figures>> {
    let mut sums: Vec<ByEvent<Figures>> = (0..items).map(|_| BTreeMap::new()).collect();
    for group in profile.group(item_of) {
        sums[group.key].insert(group.event, figures(group));
    }
    sums
}

impl Type {
    fn new(ty: &ProfiledType, tree: &Tree, sites: &mut Sites, is_in_full: bool) -> Self {
        let widths: &[_] =
            if is_in_full { &[Width::Full, Width::Half, Width::Phone] } else { &[Width::Full] };
        let picture = |event| {
            let picture = Picture { tree, event, width: Width::Full, has_legend: true };
            (event, drawings(picture, widths, &|node| node.checked_sub(1)))
        };
        let mut figures = |node: usize| -> ByEvent<Figures> {
            tree.nodes[node]
                .heat
                .events()
                .filter_map(|event| Some((event, sites.figures(tree, node, event)?)))
                .collect()
        };
        let mut facts = picture::facts(ty.size, ty.layout.as_ref(), tree.line_size);
        let declared_at = ty.layout.as_ref().and_then(|layout| layout.declared_at.as_ref());
        facts.extend(
            declared_at
                .map(|at| shown(format!("{}:{}", at.file.rsplit('/').next().unwrap_or_default(), at.line))),
        );
        let own_figures = figures(0);
        let mut members: Vec<_> =
            (1..tree.nodes.len()).map(|node| Member::new(&tree.nodes[node], figures(node))).collect();
        members.extend(
            ty.layout.iter().filter(|_| is_in_full).flat_map(|layout| members::undrawn(layout, tree)),
        );
        Self {
            name: shown(&ty.name),
            id: None,
            aliases: Vec::new(),
            size: ty.size,
            facts,
            figures: own_figures,
            pictures: pictured_events(tree).map(picture).collect(),
            members,
            advice: None,
        }
    }
}
