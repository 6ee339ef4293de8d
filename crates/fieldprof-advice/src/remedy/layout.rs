//! The remedies that change one type: `reorder`, `shrink`, `pad` and `split`.

use fieldprof_profile::{Profile, Source};
use fieldprof_source::Place;

use super::{Remedy, RemedyKind, words};
use crate::advise::{Advice, Advised, Change, gain};
use crate::sharing::{Finding, SharingKind};
use crate::words::Verdict;

pub(super) fn remedies(
    advised: &Advised,
    findings: &[Finding],
    profile: &Profile,
    contended: f64,
) -> Vec<Remedy> {
    let mut remedies = Vec::new();
    for advice in &advised.advice {
        let whole = advice.change.as_ref().zip(advice.declaration.as_ref());
        let split = advice
            .split
            .as_ref()
            .filter(|it| it.is_advised)
            .and_then(|it| Some((it.change.as_ref()?, &it.declaration)));
        remedies.extend(
            whole.into_iter().chain(split).map(|(change, code)| of_type(advice, change, code, profile)),
        );
    }
    // Globals and arrays of numbers have no type to change.
    for finding in findings.iter().filter(|it| it.kind == SharingKind::False) {
        let is_its = |name: &str| finding.type_name.as_deref() == Some(name);
        let is_bound = advised
            .unchanged
            .iter()
            .any(|it| is_its(&it.type_name) && matches!(it.verdict, Verdict::Bound(_)));
        let is_covered = |it: &Remedy| {
            it.kind == RemedyKind::Pad
                && it.edits.is_some()
                && (finding.variables.is_empty() || it.type_name.as_deref().is_some_and(is_its))
        };
        if !is_bound && !remedies.iter().any(is_covered) {
            let access = finding.accesses.iter().filter(|it| it.writes).max_by_key(|it| it.samples);
            remedies.push(Remedy {
                type_name: finding.type_name.clone(),
                owner: finding.variables.first().cloned(),
                place: access.and_then(|it| it.source.clone()),
                function: access.and_then(|it| it.function.as_deref()).map(words::function),
                evidence: vec![words::false_sharing(finding)],
                sketch: Some(words::padding_sketch(
                    access.and_then(|it| it.source.as_ref()),
                    profile.cache_line.bytes(),
                )),
                ..Remedy::new(
                    RemedyKind::Pad,
                    gain::CONTENTION * finding.percent.min(contended),
                    finding.fix.to_string(),
                )
            });
        }
    }
    remedies
}

fn of_type(advice: &Advice, change: &Change, code: &str, profile: &Profile) -> Remedy {
    let kind = match change.verdict {
        Verdict::Split => RemedyKind::Split,
        Verdict::FillHoles => RemedyKind::Shrink,
        Verdict::PartMembers | Verdict::PartObjects => RemedyKind::Pad,
        _ => RemedyKind::Reorder,
    };
    let accessed =
        advice.split.as_ref().and_then(|it| it.wrapper.as_ref()).map_or(&advice.type_name, |it| &it.0);
    let rows = profile.group(|row| {
        row.hit().filter(|hit| *profile.types[hit.ty].name == **accessed)?;
        Some((row.owner.as_ref().map(|owner| &owner.name), row.build))
    });
    let (owner, build) = rows.first().map(|group| group.key).unwrap_or_default();
    let obstacle = change.patch.as_ref().err().filter(|it| Some(&it.place) != advice.place.as_ref());
    Remedy {
        type_name: Some(advice.type_name.clone()),
        owner: owner.map(|name| name.to_string()),
        place: advice
            .place
            .clone()
            .and_then(|it| if let Place::Line(file, line) = it { Some(Source { file, line }) } else { None }),
        evidence: words::layout_evidence(kind, advice)
            .into_iter()
            .chain(obstacle.map(words::no_patch))
            .collect(),
        saved_bytes: advice.saved_bytes.filter(|_| kind != RemedyKind::Split),
        sketch: Some(code.to_owned()),
        edits: change.patch.clone().ok(),
        build,
        ..Remedy::new(kind, change.gain_percent, words::layout_action(kind, advice))
    }
}
