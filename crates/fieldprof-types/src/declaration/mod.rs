//! Spells the lines that declare a type and its members. Callers choose the members and align the lines.

mod names;

use names::{member_pointer, rust_name, rust_type, specifier};
pub use names::{own_name, without_keyword};

use crate::{Keyword, Language, Layout, LayoutMember, Role};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// For reading: names are in full, and bases and variants are listed as members.
    Listing,
    /// For a compiler, with the most alignment that the type gives its members if it is packed.
    Source(Option<u64>),
}

/// Whether a type's fields go by position.
pub fn is_tuple(layout: &Layout) -> bool {
    layout.members.iter().any(|member| member.label().starts_with(|first: char| first.is_ascii_digit()))
}

/// The typedef that names a nameless type.
fn typedef(layout: &Layout) -> Option<&str> {
    Some(&*layout.name).filter(|name| layout.is_nameless && !name.ends_with('}'))
}

fn base_label(member: &LayoutMember) -> &'static str {
    if member.role == Role::Base { "base" } else { "virtual base" }
}

impl Form {
    /// What opens the outermost type, and what closes it. Either may have several lines.
    pub fn outermost(self, layout: &Layout) -> (String, String) {
        let head = self.head(layout);
        if layout.language == Language::Rust {
            let (open, close) =
                if self != Self::Listing && is_tuple(layout) { ("(", ");") } else { (" {", "}") };
            return (format!("{}{head}{open}", self.representation(layout)), close.to_owned());
        }
        let attributes = self.type_attributes(layout);
        let (mut open, mut close) = match typedef(layout) {
            Some(name) => (format!("typedef {head}"), format!("}}{attributes} {};", self.name(name))),
            None => (head, format!("}}{attributes};")),
        };
        let Self::Source(packing) = self else { return (open + " {", close) };
        for (place, base) in layout.members.iter().filter(|member| member.is_base()).enumerate() {
            let (lead, kind) =
                (if place == 0 { " :" } else { "," }, if base.role == Role::Base { "" } else { "virtual " });
            open += &format!("{lead} public {kind}{}", base.specifier);
        }
        open += if layout.keyword == Keyword::Class { " {\npublic:" } else { " {" };
        if let Some(pack @ 2..) = packing {
            open.insert_str(0, &format!("#pragma pack(push, {pack})\n"));
            close += "\n#pragma pack(pop)";
        }
        (open, close)
    }

    /// A member of `outer` on one line, as two columns that a space or more must part. The second may be empty.
    pub fn member(self, member: &LayoutMember, outer: &Layout) -> (String, String) {
        let (declarator, language) = (&member.declarator, outer.language);
        let whole = match (self, language) {
            _ if member.is_base() => format!("/* {} {} */", base_label(member), member.specifier),
            _ if matches!(member.role, Role::Variant { .. }) => format!("{declarator},"),
            (Self::Listing, Language::Rust) => {
                return (format!("{declarator}:"), format!("{},", member.specifier));
            }
            (Self::Listing, _) => {
                // What makes it a pointer goes with the type, unless that is in parentheses.
                let plain = &declarator[..declarator.find(['(', '[']).unwrap_or(declarator.len())];
                let (signs, rest) = declarator.split_at(plain.rfind(['*', '&', ' ']).map_or(0, |at| at + 1));
                return (
                    format!("{} {signs}", member.specifier).trim_end().to_owned(),
                    self.tail(member, rest),
                );
            }
            (_, Language::Rust) if is_tuple(outer) => format!("{},", rust_type(&member.specifier)),
            (_, Language::Rust) => {
                format!("{}: {},", rust_name(member.label()), rust_type(&member.specifier))
            }
            _ => member_pointer(member).unwrap_or_else(|| {
                specifier(member, language) + &self.tail(member, format!(" {declarator}").trim_end())
            }),
        };
        (whole, String::new())
    }

    /// What opens a member of `outer` that shows the members of its type, and what closes it.
    pub fn opened(self, member: &LayoutMember, nested: &Layout, outer: &Layout) -> (String, String) {
        if matches!(member.role, Role::Variant { .. }) {
            return (format!("{} {{", member.declarator), "},".to_owned());
        }
        if outer.language == Language::Rust {
            return (format!("{}: {} {{", member.declarator, member.specifier), "},".to_owned());
        }
        let head = self.head(nested);
        let remark = match member.specifier.strip_suffix(&*nested.name).filter(|_| typedef(nested).is_none())
        {
            _ if member.is_base() => format!("/* {} */ ", base_label(member)),
            Some(qualifiers) => qualifiers.to_owned(),
            None if self != Self::Listing
                || head.split_once(' ').is_some_and(|(_, name)| name == member.specifier) =>
            {
                String::new()
            }
            None => format!("/* {} */ ", member.specifier),
        };
        // An array that a typedef names has no bounds in the member's own declarator.
        let array = member.array.filter(|_| !member.declarator.contains('[') && !member.is_column_major);
        let declarator = format!(
            " {}{}",
            member.declarator,
            array.map(|it| format!("[{}]", it.count)).unwrap_or_default()
        );
        let (attributes, tail) = match self {
            Self::Listing => {
                (self.attributes(nested.is_packed, None), self.tail(member, declarator.trim_end()))
            }
            _ if member.declarator.is_empty() => {
                (self.within(nested).type_attributes(nested), ";".to_owned())
            }
            _ => (self.within(nested).type_attributes(nested), self.tail(member, &declarator)),
        };
        (format!("{remark}{head} {{"), format!("}}{attributes}{tail}"))
    }

    /// The form for the members of an opened member. A pragma would reach beyond them, so none is used.
    pub fn within(self, nested: &Layout) -> Self {
        if self == Self::Listing { self } else { Self::Source(nested.is_packed.then_some(1)) }
    }

    /// The most alignment that a packed type gives its members.
    pub fn packing(self) -> Option<u64> {
        if let Self::Source(packing) = self { packing } else { None }
    }

    fn name(self, name: &str) -> &str {
        if self == Self::Listing { name } else { own_name(name) }
    }

    /// `struct conn`, `class re2::DFA`, or `struct` alone for a type without a name.
    fn head(self, layout: &Layout) -> String {
        let (keyword, name) = (layout.keyword.text(), self.name(&layout.name));
        match (self, layout.language) {
            (Self::Source(_), Language::Rust) => {
                format!("{keyword} {}", name.split('<').next().unwrap_or(name))
            }
            _ if layout.is_nameless => keyword.to_owned(),
            (Self::Listing, Language::C) => name.to_owned(),
            (Self::Source(_), _) if name.contains('<') => format!("template <> {keyword} {name}"),
            _ => format!("{keyword} {name}"),
        }
    }

    /// What follows a C member's type: `flags:3 __attribute__((__aligned__(8)));`.
    fn tail(self, member: &LayoutMember, declarator: &str) -> String {
        let colon = if self == Self::Listing { ":" } else { " : " };
        let width =
            if member.role == Role::Bitfield { format!("{colon}{}", member.bit_size) } else { String::new() };
        // gcc also states the alignment that a member has from its type.
        let is_needed = |to: &u64| {
            self != Self::Source(None) || member.nested.as_ref().is_none_or(|ty| ty.alignment < *to)
        };
        let aligned = self.attributes(false, member.forced_alignment.filter(is_needed));
        format!("{declarator}{width}{}{aligned};", self.attributes(member.is_packed, None))
    }

    fn type_attributes(self, layout: &Layout) -> String {
        let Self::Source(packing) = self else {
            return self.attributes(layout.is_packed, layout.forced_alignment);
        };
        let is_packed = packing == Some(1);
        let stated =
            if is_packed && layout.alignment > 1 { Some(layout.alignment) } else { layout.forced_alignment };
        let is_needed = |to: &u64| layout.members.iter().all(|member| member.forced_alignment != Some(*to));
        self.attributes(is_packed, stated.filter(is_needed))
    }

    fn attributes(self, is_packed: bool, alignment: Option<u64>) -> String {
        let (mark, between) = if self == Self::Listing { ("__", ")) __attribute__((") } else { ("", ", ") };
        let packed = is_packed.then(|| format!("{mark}packed{mark}"));
        let all = Vec::from_iter(
            packed.into_iter().chain(alignment.map(|to| format!("{mark}aligned{mark}({to})"))),
        );
        if all.is_empty() { String::new() } else { format!(" __attribute__(({}))", all.join(between)) }
    }

    /// Rust's `repr` attribute, with what parts it from the type.
    fn representation(self, layout: &Layout) -> String {
        let natural = layout.members.iter().map(|member| member.alignment).max().unwrap_or(1);
        match self {
            Self::Listing if layout.is_packed => "#[repr(packed)] ".to_owned(),
            Self::Listing => {
                layout.forced_alignment.map(|to| format!("#[repr(align({to}))] ")).unwrap_or_default()
            }
            Self::Source(Some(1)) => "#[repr(C, packed)]\n".to_owned(),
            Self::Source(Some(pack)) => format!("#[repr(C, packed({pack}))]\n"),
            Self::Source(None) if layout.alignment > natural => {
                format!("#[repr(C, align({}))]\n", layout.alignment)
            }
            Self::Source(None) => "#[repr(C)]\n".to_owned(),
        }
    }
}
