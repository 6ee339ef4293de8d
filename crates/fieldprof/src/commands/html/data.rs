//! What the page's script reads. It is made for that script alone, and may change with it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Result;
use fieldprof_advice::LINE;
use fieldprof_profile::{Profile, ProfiledType, Row, Subject};
use hashbrown::HashMap;
use serde::Serialize;

use super::advice::Advice;
use super::figures::{Figures, Sites};
use super::sharing::Sharing;
use crate::commands::report::header;
use crate::input::Loaded;
use crate::outline::{Node, Open, Outline, rows_by_type};
use crate::output::side_by_side;
use crate::output::text::{counted, safe};
use crate::picture::{self, Picture};
use crate::sources::Sources;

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
    sharing: Sharing,
    texts: Vec<String>,
}

/// For the events that have samples.
type ByEvent<T> = BTreeMap<usize, T>;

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
    size: u64,
    facts: Vec<String>,
    figures: ByEvent<Figures>,
    pictures: ByEvent<String>,
    /// Depth first.
    members: Vec<Member>,
    advice: Option<Advice>,
}

#[derive(Serialize)]
struct Member {
    path: String,
    #[serde(rename = "type")]
    type_name: String,
    depth: usize,
    offset: u64,
    #[serde(flatten)]
    size: Size,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    figures: ByEvent<Figures>,
}

#[derive(Serialize)]
enum Size {
    #[serde(rename = "size")]
    Bytes(u64),
    #[serde(rename = "bits")]
    Bits(u64),
}

pub fn shown(text: impl AsRef<str>) -> String {
    safe(text.as_ref()).into_owned()
}

impl Page {
    pub fn new(
        loaded: &Loaded,
        advice: &[fieldprof_advice::Advice],
        sharing: Sharing,
        title: Option<String>,
        sources: Option<&mut Sources>,
    ) -> Result<Self> {
        let profile = &loaded.profile;
        let mut sites = Sites::new(loaded, sources);
        let mut subjects: Vec<_> =
            profile.types.iter().map(Cow::Borrowed).zip(rows_by_type(profile)).collect();
        for layout in advice.iter().map(|advice| &advice.layout) {
            if !profile.types.iter().any(|ty| ty.identity == layout.identity) {
                let mut ty = ProfiledType::default();
                (ty.name, ty.identity, ty.size) = (layout.name.clone(), layout.identity, layout.size);
                ty.layout = Some(layout.clone());
                subjects.push((Cow::Owned(ty), Vec::new()));
            }
        }
        let mut uses: HashMap<&str, usize> = HashMap::new();
        subjects.iter().for_each(|(ty, _)| *uses.entry(&ty.name).or_default() += 1);
        let (mut types, mut boxes) = (Vec::new(), 0);
        for (ty, rows) in &subjects {
            let outline = Outline::new(ty.size, ty.layout.as_ref(), rows, Open::Hot);
            // Each of the type's events has a picture of its own.
            boxes += outline.root().events().len() * outline.nodes.len();
            side_by_side::check_total(profile.events.len(), boxes)?;
            let advice = advice.iter().find(|advice| advice.layout.identity == ty.identity);
            types.push(Type {
                id: (uses[&*ty.name] > 1).then(|| format!("{:016x}", ty.identity)),
                advice: advice.map(|advice| Advice::new(advice, &outline)),
                ..Type::new(ty, &outline, &mut sites)
            });
        }

        let builds = profile.builds.iter().zip(sums(profile, profile.builds.len(), |row| row.build));
        let build = |(build, figures): (&fieldprof_profile::Build, _)| Build {
            path: shown(&build.path),
            id: build.build_id.as_ref().map(shown),
            figures,
        };
        let reason_of =
            |row: &Row| if let Subject::Unknown(reason) = row.subject { Some(reason) } else { None };
        let reasons = profile.reasons.iter().zip(sums(profile, profile.reasons.len(), reason_of));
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
            warnings: profile.warnings.iter().map(shown).collect(),
            line_size: LINE,
            events: profile.events.iter().map(event).collect(),
            builds: builds.map(build).collect(),
            unknown: reasons.map(reason).collect(),
            types,
            sharing,
            texts: sites.texts,
        })
    }
}

/// What was sampled, and what the page lacks.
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
        .chain(no_code)
        .collect()
}

/// The figures of each item of a list that rows refer to.
fn sums(profile: &Profile, items: usize, item_of: impl Fn(&Row) -> Option<usize>) -> Vec<ByEvent<Figures>> {
    let mut sums: Vec<ByEvent<Figures>> = (0..items).map(|_| BTreeMap::new()).collect();
    for group in profile.group(item_of) {
        sums[group.key].insert(group.event, Figures::new(&profile.events[group.event], &group.counts));
    }
    sums
}

impl Type {
    fn new(ty: &ProfiledType, outline: &Outline, sites: &mut Sites) -> Self {
        let picture = |event| {
            let picture = Picture { outline, event, line_size: LINE, is_narrow: false };
            (event, picture.element(&|node| node.checked_sub(1)))
        };
        let root = outline.root();
        let pictures = root.events().chain((!root.is_hot()).then_some(0)).map(picture);
        let mut figures = |node: &Node| -> ByEvent<Figures> {
            node.events().filter_map(|event| Some((event, sites.figures(outline, node, event)?))).collect()
        };
        let mut facts = picture::facts(ty.size, ty.layout.as_ref(), LINE);
        let declared_at = ty.layout.as_ref().and_then(|layout| layout.declared_at.as_ref());
        facts.extend(
            declared_at
                .map(|at| shown(format!("{}:{}", at.file.rsplit('/').next().unwrap_or_default(), at.line))),
        );
        let own_figures = figures(root);
        let member = |node: &Node| Member {
            path: shown(&node.path),
            type_name: shown(node.type_name()),
            depth: node.depth - 1,
            offset: node.offset(),
            size: if node.is_in_bits() {
                Size::Bits(node.bit_size())
            } else {
                Size::Bytes(node.bit_size() / 8)
            },
            figures: figures(node),
        };
        Self {
            name: shown(&ty.name),
            id: None,
            size: ty.size,
            facts,
            figures: own_figures,
            pictures: pictures.collect(),
            members: outline.nodes[1..].iter().map(member).collect(),
            advice: None,
        }
    }
}
