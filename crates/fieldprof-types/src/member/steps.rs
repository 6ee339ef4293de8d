//! A member's path as data, and the only code that turns one into text or back.

use std::fmt::{self, Write};
use std::ops::Deref;
use std::sync::Arc;

use crate::Role;

const HOLE: &str = "(hole)";
const MORE: &str = "…";

/// The steps from a type to one of its members at any depth. Anonymous members make no step.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Steps(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Member(Named),
    /// The base class that declares the next member.
    Base(Arc<str>),
    /// An element of an array, by the source's own index; `None` if the index varies.
    Element(Option<i64>),
    Hole,
    /// Union arms or bitfields that cannot be told apart. It is always the last step.
    OneOf {
        /// The rest of the path through each.
        arms: Box<[Steps]>,
        has_more: bool,
    },
}

/// A member in a path. Only the name counts in comparisons, since text does not record the role.
#[derive(Clone, Debug)]
pub struct Named {
    pub name: Arc<str>,
    /// `None` in a path that was parsed.
    pub role: Option<Role>,
}

impl PartialEq for Named {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Named {}

impl PartialOrd for Named {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Named {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.name.cmp(&other.name)
    }
}

impl std::hash::Hash for Named {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Step {
    /// The step to a base class: `Pos` for `geo::Pos<int>`, and none for a library's private class.
    pub fn base(class: &str) -> Option<Self> {
        let short = class.split('<').next()?.rsplit([':', ' ']).next()?;
        (!short.starts_with('_')).then(|| Self::Base(short.into()))
    }

    pub fn name(&self) -> Option<&str> {
        if let Self::Member(member) = self { Some(&member.name) } else { None }
    }

    fn follows_dot(&self, before: &Self) -> bool {
        !matches!((before, self), (Self::Base(_), _) | (_, Self::Element(_)))
    }
}

impl Deref for Steps {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.0
    }
}

impl Steps {
    /// Reads the `field` of a saved profile, or a path that a user typed: `slots[3].key`, `Pos::y`,
    /// `conn->id`, `u.{i|p}`. What fits no rule becomes part of a name, which then names no member.
    pub fn parse(text: &str) -> Self {
        let text = text.trim().replace("->", ".");
        let list = text.strip_suffix('}').and_then(|text| text.split_once('{'));
        let Some((shared, arms)) = list.filter(|(shared, _)| shared.is_empty() || shared.ends_with('.'))
        else {
            return Self::parse_plain(&text);
        };
        let listed = arms.strip_suffix(MORE).and_then(|arms| arms.strip_suffix('|'));
        let arms = listed.unwrap_or(arms).split('|').map(Self::parse_plain).collect();
        let mut steps = Self::parse_plain(shared);
        steps.0.push(Step::OneOf { arms, has_more: listed.is_some() });
        steps
    }

    fn parse_plain(text: &str) -> Self {
        let mut steps = Vec::new();
        for mut part in text.split('.').filter(|part| !part.is_empty()) {
            if let Some((class, member)) = part.rsplit_once("::") {
                steps.push(Step::Base(class.into()));
                part = member;
            }
            let name_at = steps.len();
            while let Some((name, index)) = part.strip_suffix(']').and_then(|part| part.rsplit_once('['))
                && let Ok(index) = (!index.is_empty()).then(|| index.parse()).transpose()
            {
                steps.push(Step::Element(index));
                part = name;
            }
            steps.extend(match part {
                "" => None,
                HOLE => Some(Step::Hole),
                name => Some(Step::Member(Named { name: name.into(), role: None })),
            });
            steps[name_at..].reverse();
        }
        Self(steps)
    }

    /// The steps of each member: its base class if it has one, itself, and its indexes.
    pub fn parts(&self) -> impl Iterator<Item = &[Step]> + Clone {
        self.chunk_by(|before, step| !step.follows_dot(before))
    }

    /// The names of the members on the way, up to any alternatives.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().filter_map(Step::name)
    }

    /// The alternatives in which it ends; none if it names one member.
    pub fn arms(&self) -> &[Steps] {
        if let Some(Step::OneOf { arms, .. }) = self.last() { arms } else { &[] }
    }

    /// Whether it, or any of its alternatives, leads through an array.
    pub fn has_elements(&self) -> bool {
        self.iter().any(|step| matches!(step, Step::Element(_))) || self.arms().iter().any(Self::has_elements)
    }

    /// `slots[].key` for `slots[3].key`.
    pub fn in_any_element(&self) -> Self {
        let general = |step: &Step| match step {
            Step::Element(_) => Step::Element(None),
            Step::OneOf { arms, has_more } => {
                Step::OneOf { arms: arms.iter().map(Self::in_any_element).collect(), has_more: *has_more }
            }
            step => step.clone(),
        };
        Self(self.iter().map(general).collect())
    }

    /// The path as far as the first member of that name, with its indexes, and the rest.
    pub fn split_after(&self, name: &str) -> Option<(Self, Self)> {
        let found = self.iter().position(|step| step.name() == Some(name))? + 1;
        let indexes = self[found..].iter().take_while(|step| matches!(step, Step::Element(_))).count();
        let (head, rest) = self.split_at(found + indexes);
        Some((Self(head.to_vec()), Self(rest.to_vec())))
    }

    /// One path for several from the same type: `u.i` and `u.p` become `u.{i|p}`. At most `most` are listed.
    pub(super) fn one_of(mut paths: Vec<Self>, most: usize) -> Self {
        if paths.len() < 2 {
            return paths.pop().unwrap_or_default();
        }
        // Every arm keeps at least its last member.
        let shared_with = |path: &Self| -> usize {
            let depth = path.parts().count().min(paths[0].parts().count()).saturating_sub(1);
            let pairs = path.parts().zip(paths[0].parts()).take(depth);
            pairs.take_while(|(a, b)| a == b).map(|(part, _)| part.len()).sum()
        };
        let shared = paths.iter().map(shared_with).min().unwrap_or(0);
        let arms = paths.iter_mut().take(most).map(|path| Self(path.0.split_off(shared))).collect();
        let has_more = paths.len() > most;
        let mut steps = paths.swap_remove(0);
        steps.0.push(Step::OneOf { arms, has_more });
        steps
    }

    pub(super) fn write(&self, out: &mut impl Write) -> fmt::Result {
        for (at, step) in self.iter().enumerate() {
            if at > 0 && step.follows_dot(&self[at - 1]) {
                out.write_char('.')?;
            }
            match step {
                Step::Member(member) => out.write_str(&member.name)?,
                Step::Base(class) => write!(out, "{class}::")?,
                Step::Element(None) => out.write_str("[]")?,
                Step::Element(Some(index)) => write!(out, "[{index}]")?,
                Step::Hole => out.write_str(HOLE)?,
                Step::OneOf { arms, has_more } => {
                    for (at, arm) in arms.iter().enumerate() {
                        out.write_char(if at == 0 { '{' } else { '|' })?;
                        arm.write(out)?;
                    }
                    if *has_more {
                        write!(out, "|{MORE}")?;
                    }
                    out.write_char('}')?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Steps {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.write(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_survives_parsing() {
        let texts = "work.arg grid[1][-2].x body.Pos::y slots[].(hole) u[2].{i|p.q[]|…} {|a} a[x] Some.0";
        texts.split(' ').chain([""]).for_each(|text| assert_eq!(Steps::parse(text).to_string(), text));
    }

    #[test]
    fn steps_answer_what_text_only_suggests() {
        let path = Steps::parse("a->Pos::slots[3].{key[1]|raw}");
        assert_eq!(Vec::from_iter(path.names()), ["a", "slots"]);
        assert_eq!((path.parts().count(), path.arms().len()), (3, 2));
        assert_eq!(path.in_any_element().to_string(), "a.Pos::slots[].{key[]|raw}");
        let (head, rest) = path.split_after("slots").unwrap();
        assert!(head == Steps::parse("a.Pos::slots[3]") && rest.has_elements());
    }

    #[test]
    fn alternatives_share_whole_members_only() {
        let one_of = |texts: &[&str]| Steps::one_of(texts.iter().map(|it| Steps::parse(it)).collect(), 2);
        assert_eq!(one_of(&["u.a", "u.a.b"]), Steps::parse("u.{a|a.b}"));
        assert_eq!(one_of(&["B::x[0]", "B::x[1]", "y"]), Steps::parse("{B::x[0]|B::x[1]|…}"));
    }
}
