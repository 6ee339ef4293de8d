//! Finding types by the names that people type.

use std::sync::Arc;

use hashbrown::HashSet;

use crate::source::NamedType;
use crate::{DebugInfo, Keyword, Kind, TypeGraph, TypeId, go_names, shorten};

const MAX_SUGGESTIONS: usize = 5;

/// A type's name as a person typed it: `conn`, `struct conn`, `DFA::State`, `Box<int>` or `Box`.
#[derive(Clone, Debug)]
pub struct TypePattern {
    keyword: Option<Keyword>,
    /// Shortened, and without spaces.
    name: String,
}

/// How well a name fits a pattern; the best is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Exact,
    /// The name without some of its namespaces.
    Unqualified,
    /// A template's name without its arguments.
    Template,
}

impl TypePattern {
    pub fn new(text: &str) -> Self {
        let (keyword, name) = split_keyword(text.trim());
        Self { keyword, name: compact(name) }
    }

    /// Whether the pattern means a type of this name, as [`TypeGraph::name`] spells it.
    pub fn fit(&self, name: &str) -> Option<Fit> {
        let (keyword, name) = split_keyword(name);
        if keyword.is_some_and(|keyword| !self.allows(keyword)) {
            return None;
        }
        let name = compact(name);
        let ends_with_pattern = |name: &str| {
            // A wide pointer of Rust is a struct too, but not the one that it points to.
            let is_path = |path: &str| path.ends_with("::") && !path.starts_with(['&', '*']);
            name.strip_suffix(&self.name)
                .is_some_and(|path| path.is_empty() || is_path(path) || go_names::is_package_prefix(path))
        };
        if name == self.name {
            Some(Fit::Exact)
        } else if ends_with_pattern(&name) {
            Some(Fit::Unqualified)
        } else {
            ends_with_pattern(&without_template_arguments(&name)).then_some(Fit::Template)
        }
    }

    pub fn best<'n, K>(&self, names: impl IntoIterator<Item = (K, &'n str)>) -> Vec<K> {
        let fits: Vec<_> = names.into_iter().filter_map(|(key, name)| Some((self.fit(name)?, key))).collect();
        let best = fits.iter().map(|&(fit, _)| fit).min();
        fits.into_iter().filter(|&(fit, _)| Some(fit) == best).map(|(_, key)| key).collect()
    }

    /// The names that are nearest to the pattern, nearest first.
    pub fn nearest<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Vec<&'n str> {
        let wanted = last_word(&self.name).to_lowercase();
        let distance = |name: &str| {
            let word = last_word(split_keyword(name).1).to_lowercase();
            let allowed = wanted.len().div_ceil(4).min(3);
            let edits = (word.len().abs_diff(wanted.len()) <= allowed)
                .then(|| strsim::osa_distance(&word, &wanted))
                .filter(|&edits| edits <= allowed);
            let extra = || allowed + word.len() - wanted.len();
            edits.or_else(|| (wanted.len() >= 3 && word.contains(&wanted)).then(extra))
        };
        let mut near: Vec<_> =
            names.into_iter().filter_map(|name| Some((distance(name)?, name.len(), name))).collect();
        near.sort_unstable();
        near.dedup();
        near.into_iter().take(MAX_SUGGESTIONS).map(|(_, _, name)| name).collect()
    }

    fn allows(&self, keyword: Keyword) -> bool {
        self.keyword.is_none_or(|wanted| (wanted == Keyword::Union) == (keyword == Keyword::Union))
    }
}

/// The end of a message about a wrong name: it offers the `near` names, or else `remedy`.
pub fn did_you_mean(near: &[impl AsRef<str>], remedy: &str) -> String {
    let near: Vec<_> = near.iter().map(AsRef::as_ref).collect();
    if near.is_empty() { remedy.to_owned() } else { format!("did you mean `{}`?", near.join("`, `")) }
}

fn split_keyword(text: &str) -> (Option<Keyword>, &str) {
    let keyword = match text.split_once(' ') {
        Some(("struct", name)) => Some((Keyword::Struct, name)),
        Some(("class", name)) => Some((Keyword::Class, name)),
        Some(("union", name)) => Some((Keyword::Union, name)),
        Some(("enum", name)) => Some((Keyword::Enum, name)),
        _ => None,
    };
    keyword.map_or((None, text), |(keyword, name)| (Some(keyword), name))
}

fn compact(name: &str) -> String {
    let name = shorten(name).replace(' ', "");
    if name.contains('/') { go_names::without_import_paths(&name) } else { name }
}

/// `Pool::take` for `Pool<int>::take`, and `main.Pool` for `main.Pool[int]`.
pub fn without_template_arguments(name: &str) -> String {
    let is_go = go_names::declared_name(name).is_some();
    let mut depth = 0usize;
    let mut plain = String::new();
    for character in name.chars() {
        match character {
            // Rust's `<Type as Trait>::f` and `<Type>::f` open with a bracket.
            '<' if plain.is_empty() => {}
            '<' => depth += 1,
            '[' if is_go => depth += 1,
            ']' if is_go => depth = depth.saturating_sub(1),
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(character),
            _ => {}
        }
    }
    plain
}

/// `State` for `re2::DFA<int>::State<long>`.
fn last_word(name: &str) -> String {
    without_template_arguments(name).rsplit([':', '.']).next().unwrap_or_default().to_owned()
}

impl DebugInfo {
    /// The distinct aggregates that a [`TypePattern`] means, directly or through a typedef. Only
    /// those that fit it best are given.
    pub fn types_named(&self, name: &str) -> Vec<TypeId> {
        let pattern = TypePattern::new(name);
        let word = last_word(&pattern.name);
        let word = word.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        let mut found: Vec<_> = (self.source().named_types().iter())
            .filter(|named| named.name.contains(word) && named.keyword.is_none_or(|k| pattern.allows(k)))
            .filter_map(|named| {
                let fit = pattern.fit(&named.name)?;
                // In C, `struct a` is not the typedef `a`.
                let is_second_choice = pattern.keyword.is_some() && named.keyword.is_none();
                Some(((fit, is_second_choice), self.aggregate_of(named)?))
            })
            .collect();
        let best = found.iter().map(|(rank, _)| *rank).min();
        found.retain(|(rank, _)| Some(*rank) == best);
        self.distinct(found.into_iter().map(|(_, id)| id))
    }

    /// Every distinct aggregate that has a name or a typedef, ordered by that name.
    pub fn all_aggregates(&self) -> Vec<TypeId> {
        let is_nameless = |named: &NamedType| {
            let target = self.described(self.strip(named.id));
            target.name.is_none() && matches!(target.kind, Kind::Aggregate(_))
        };
        let named = self.source().named_types().iter().filter(|n| n.keyword.is_some() || is_nameless(n));
        self.distinct(named.filter_map(|named| self.aggregate_of(named)))
    }

    /// Whether the binary names any aggregate. Line tables alone name none.
    pub fn has_aggregates(&self) -> bool {
        self.source().named_types().iter().any(|named| self.aggregate_of(named).is_some())
    }

    /// The names of aggregates that a mistyped name may have meant, likeliest first.
    pub fn suggestions(&self, mistyped: &str) -> Vec<Arc<str>> {
        let all = self.source().named_types();
        let mut suggestions: Vec<Arc<str>> = Vec::new();
        for name in TypePattern::new(mistyped).nearest(all.iter().map(|named| &*named.name)) {
            let same = all.iter().filter(|named| &*named.name == name);
            let name =
                same.filter(|named| self.aggregate_of(named).is_some()).map(|n| self.name(n.id)).next();
            suggestions.extend(name.filter(|name| !suggestions.contains(name)));
        }
        suggestions
    }

    fn aggregate_of(&self, named: &NamedType) -> Option<TypeId> {
        let id = self.resolve(named.id);
        matches!(self.described(id).kind, Kind::Aggregate(_)).then_some(id)
    }

    fn distinct(&self, ids: impl Iterator<Item = TypeId>) -> Vec<TypeId> {
        let mut seen = HashSet::new();
        let detail = |id| self.structure(id).map(|structure| (structure.detail, structure.alignment));
        ids.filter(|&id| seen.insert((self.identity(id), detail(id)))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_fit_whole_path_components() {
        let fit = |pattern, name| TypePattern::new(pattern).fit(name);
        assert_eq!(fit("conn", "struct conn"), Some(Fit::Exact));
        assert_eq!(fit("union conn", "struct conn"), None);
        assert_eq!(fit("DFA::State", "re2::DFA::State"), Some(Fit::Unqualified));
        assert_eq!(fit("State", "re2::DFAState"), None);
        assert_eq!(fit("Box", "geo::Box<a::B>"), Some(Fit::Template));
        assert_eq!(fit("B", "geo::Box<a::B>"), None);
        assert_eq!(fit("User", "example.org/shop.User"), Some(Fit::Unqualified));
        assert_eq!(fit("shop.Tree", "example.org/shop.Tree[int]"), Some(Fit::Template));
        assert_eq!(fit("User", "[]main.User"), None);
        assert_eq!(fit("Pair<int,long>", "Pair<int, long>"), Some(Fit::Exact));
    }

    #[test]
    fn near_names_come_first() {
        let names = ["struct connection_pool", "struct conn", "struct tree", "net::Conn"];
        assert_eq!(TypePattern::new("cnon").nearest(names), ["net::Conn", "struct conn"]);
        assert_eq!(TypePattern::new("pool").nearest(names), ["struct connection_pool"]);
    }
}
