//! Types as their languages write them.

use std::sync::Arc;

use crate::{DebugInfo, Keyword, Kind, Language, Type, TypeId, go_names, shorten};

/// A spelling stops after this many types; function pointers can make it grow exponentially.
const MAX_PARTS: usize = 200;

/// A nameless aggregate is told by this many of its members.
const TELLING_MEMBERS: usize = 3;

/// Declares `name` with the type, as in `int (*name)[4]`. An empty name gives the type alone.
pub(crate) fn declaration(types: &DebugInfo, id: TypeId, name: &str) -> String {
    let (specifier, declarator) = split_declaration(types, id, name);
    join(specifier, &declarator)
}

/// A declaration's two halves: `const char` and `*name[4]`. Rust and Go have only the first.
pub(crate) fn split_declaration(types: &DebugInfo, id: TypeId, name: &str) -> (String, String) {
    let mut speller = Speller { types, language: types.source().language(id), parts_left: MAX_PARTS };
    match speller.language {
        Language::Rust => (speller.rust(id), name.to_owned()),
        Language::Go => (speller.go(id), name.to_owned()),
        _ => speller.c(id, name.to_owned()),
    }
}

pub(crate) fn join(specifier: String, declarator: &str) -> String {
    match declarator.as_bytes().first() {
        None | Some(b'[') => specifier + declarator,
        _ => specifier + " " + declarator,
    }
}

impl Keyword {
    pub fn text(self) -> &'static str {
        match self {
            Self::Struct => "struct",
            Self::Class => "class",
            Self::Union => "union",
            Self::Enum => "enum",
        }
    }
}

struct Speller<'t> {
    types: &'t DebugInfo,
    language: Language,
    parts_left: usize,
}

impl<'t> Speller<'t> {
    fn next_part(&mut self, id: TypeId) -> Option<&'t Type> {
        self.parts_left = self.parts_left.checked_sub(1)?;
        Some(self.types.described(id))
    }

    fn rust(&mut self, id: TypeId) -> String {
        let Some(ty) = self.next_part(id) else { return "...".into() };
        match (&ty.name, &ty.kind) {
            (Some(name), _) => shorten(name).into_owned(),
            (_, Kind::Pointer(target) | Kind::Reference(target)) => format!("*const {}", self.rust(*target)),
            (_, Kind::Array { element, count: Some(count) }) => format!("[{}; {count}]", self.rust(*element)),
            (_, Kind::Array { element, count: None }) => format!("[{}]", self.rust(*element)),
            (_, Kind::Typedef(target) | Kind::Qualified(_, target)) => self.rust(*target),
            (_, Kind::Function(_)) => "fn".into(),
            (_, Kind::Void) => "()".into(),
            _ => self.specifier(id, ty),
        }
    }

    fn go(&mut self, id: TypeId) -> String {
        match self.next_part(id).map(|ty| (&ty.name, &ty.kind)) {
            Some((Some(name), _)) => go_names::spelled(name),
            Some((_, Kind::Pointer(target))) => format!("*{}", self.go(*target)),
            _ => "...".into(),
        }
    }

    fn c(&mut self, mut id: TypeId, mut declarator: String) -> (String, String) {
        let mut qualifiers: Vec<&str> = Vec::new();
        while let Some(ty) = self.next_part(id) {
            if matches!(ty.kind, Kind::Array { .. } | Kind::Function(_))
                && ty.name.is_none()
                && declarator.starts_with(['*', '&'])
            {
                declarator = format!("({declarator})");
            }
            id = match &ty.kind {
                Kind::Typedef(target) if ty.name.is_none() => *target,
                Kind::Qualified(qualifier, target) => {
                    if !qualifiers.contains(qualifier) {
                        qualifiers.push(qualifier);
                    }
                    *target
                }
                Kind::Pointer(target) | Kind::Reference(target) => {
                    let sign = if matches!(ty.kind, Kind::Pointer(_)) { '*' } else { '&' };
                    let own = std::mem::take(&mut qualifiers).join(" ");
                    let gap = if own.is_empty() || declarator.is_empty() { "" } else { " " };
                    declarator = format!("{sign}{own}{gap}{declarator}");
                    *target
                }
                Kind::Descriptor { element, rank } => {
                    declarator += &format!("({})", vec![":"; (*rank).min(MAX_PARTS)].join(","));
                    *element
                }
                Kind::Array { .. } if ty.subscripts.is_column_major => {
                    let (bounds, element) = self.fortran_bounds(id);
                    declarator += &bounds;
                    element
                }
                Kind::Array { element, count } if ty.name.is_none() => {
                    declarator += &count.map_or_else(|| "[]".to_owned(), |count| format!("[{count}]"));
                    *element
                }
                Kind::Function(signature) => {
                    declarator +=
                        &self.parameters(&signature.parameters, self.types.source().is_variadic(id));
                    signature.result
                }
                _ => {
                    let specifier = self.specifier(id, ty);
                    qualifiers.push(&specifier);
                    return (qualifiers.join(" "), declarator);
                }
            };
        }
        ("...".into(), declarator)
    }

    /// `(2,-1:1)`, and the type of the elements.
    fn fortran_bounds(&mut self, mut id: TypeId) -> (String, TypeId) {
        let mut bounds = Vec::new();
        while let Some(&Type { kind: Kind::Array { element, count }, subscripts, .. }) = self.next_part(id)
            && subscripts.is_column_major
        {
            let first = subscripts.first;
            let last =
                count.map_or("*".to_owned(), |count| (i128::from(first) + i128::from(count) - 1).to_string());
            bounds.insert(0, if first == 1 { last } else { format!("{first}:{last}") });
            id = element;
        }
        (format!("({})", bounds.join(",")), id)
    }

    fn parameters(&mut self, parameters: &[TypeId], is_variadic: bool) -> String {
        if parameters.is_empty() && self.language == Language::C {
            return if is_variadic { "()" } else { "(void)" }.into();
        }
        let spell = |&parameter| {
            let (specifier, declarator) = self.c(parameter, String::new());
            join(specifier, &declarator)
        };
        let mut spelled: Vec<_> = parameters.iter().take(MAX_PARTS).map(spell).collect();
        spelled.extend(is_variadic.then(|| "...".to_owned()));
        format!("({})", spelled.join(", "))
    }

    fn enumerators(&self, id: TypeId) -> String {
        let all = self.types.source().enumerators(id);
        let mut implied = 0;
        let spell =
            |(name, value): &(Arc<str>, i64)| match std::mem::replace(&mut implied, value.wrapping_add(1)) {
                implied if implied == *value => name.to_string(),
                _ => format!("{name} = {value}"),
            };
        let mut spelled: Vec<_> = all.iter().take(MAX_PARTS).map(spell).collect();
        spelled.extend((all.len() > MAX_PARTS).then(|| "...".to_owned()));
        spelled.join(", ")
    }

    fn specifier(&self, id: TypeId, ty: &Type) -> String {
        let keyword = match &ty.kind {
            Kind::Aggregate(aggregate) => aggregate.keyword.text(),
            Kind::Declaration(keyword) => keyword.text(),
            Kind::Enumeration => "enum",
            _ => return ty.name.as_deref().map_or("void".into(), shorten).into_owned(),
        };
        let typedef = || self.types.described(self.types.source().typedef_of(id)?).name.as_deref();
        match ty.name.as_deref() {
            Some(name) if self.language == Language::C => format!("{keyword} {name}"),
            name => match name.or_else(typedef) {
                Some(name) => shorten(name).into_owned(),
                None if ty.kind == Kind::Enumeration => format!("enum {{{}}}", self.enumerators(id)),
                None => format!("{keyword} {{{}}}", telling_members(ty)),
            },
        }
    }
}

fn telling_members(ty: &Type) -> String {
    let Kind::Aggregate(aggregate) = &ty.kind else { return "...".into() };
    let mut names: Vec<&str> =
        aggregate.members.iter().filter_map(|member| member.name.as_deref()).take(TELLING_MEMBERS).collect();
    if names.len() < aggregate.members.len() {
        names.push("...");
    }
    names.join(", ")
}
