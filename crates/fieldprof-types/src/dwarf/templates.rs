//! Qualified names, with the template arguments that `-gsimple-template-names` leaves to children.
//!
//! Arguments are spelled as clang spells them otherwise, so that both builds have the same types.

use super::entry::Entry;
use super::names::is_aggregate;
use crate::Language;
use crate::text::LONGEST_NAME;

/// Outer namespaces beyond this many are left out.
const MAX_QUALIFIERS: usize = 64;
/// Arguments can refer to each other, so that a name grows exponentially or without end.
const MAX_PARTS: usize = 4000;
const MAX_NESTING: usize = 48;

const PACK: gimli::DwTag = gimli::DW_TAG_GNU_template_parameter_pack;

fn is_template_parameter(entry: &Entry<'_, '_>) -> bool {
    matches!(
        entry.tag(),
        gimli::DW_TAG_template_type_parameter
            | gimli::DW_TAG_template_value_parameter
            | gimli::DW_TAG_GNU_template_template_param
            | PACK
    )
}

impl Entry<'_, '_> {
    /// Whether it is an instance of a template whose own name does not say which.
    pub fn omits_arguments(&self) -> bool {
        let is_plain = || self.bytes(gimli::DW_AT_name).is_some_and(|name| !name.contains(&b'<'));
        // clang lists a class's parameters first, and a function's anywhere.
        let is_template = || match self.tag() {
            gimli::DW_TAG_subprogram => {
                is_plain() && self.children().any(|child| is_template_parameter(&child))
            }
            _ => self.first_child().is_some_and(|child| is_template_parameter(&child)) && is_plain(),
        };
        self.has_children() && self.language() == Language::Cpp && is_template()
    }
}

#[derive(Default)]
pub(super) struct Namer {
    parts: usize,
    nesting: usize,
}

impl Namer {
    /// An entry's name within its namespaces and classes, and unless it is an argument, its functions.
    pub fn qualified<'d, 'a>(&mut self, entry: Entry<'d, 'a>) -> Option<String> {
        let name = self.own(entry.with(gimli::DW_AT_name)?)?;
        let is_argument = self.nesting > 0;
        let outer = |entry: &Entry<'d, 'a>| {
            entry
                .declaration()
                .container()
                .filter(|outer| !is_argument || outer.tag() != gimli::DW_TAG_subprogram)
        };
        let qualifiers = std::iter::successors(outer(&entry), outer).take(MAX_QUALIFIERS);
        let mut parts: Vec<_> = qualifiers.filter_map(|entry| self.qualifier(entry)).collect();
        parts.reverse();
        parts.push(name);
        Some(parts.join("::"))
    }

    fn qualifier(&mut self, entry: Entry<'_, '_>) -> Option<String> {
        self.parts += 1;
        let named = entry
            .with(gimli::DW_AT_name)
            .or_else(|| entry.follow(gimli::DW_AT_signature)?.with(gimli::DW_AT_name));
        match named {
            None if entry.tag() == gimli::DW_TAG_namespace => Some("(anonymous namespace)".into()),
            named => self.own(named?),
        }
    }

    pub fn own(&mut self, entry: Entry<'_, '_>) -> Option<String> {
        // A type unit's stand-in has no parameters.
        let entry =
            entry.follow(gimli::DW_AT_signature).filter(|ty| ty.has(gimli::DW_AT_name)).unwrap_or(entry);
        let mut name = entry.name()?.to_string();
        if entry.omits_arguments() {
            name.push('<');
            let mut separator = "";
            let parameters =
                entry.unpacked_children(PACK).filter(|p| is_template_parameter(p) && p.tag() != PACK);
            for parameter in parameters {
                if name.len() > LONGEST_NAME {
                    break;
                }
                name += std::mem::replace(&mut separator, ", ");
                name += &self.argument(parameter);
            }
            name += if name.ends_with('>') { " >" } else { ">" };
        }
        name.truncate(name.floor_char_boundary(LONGEST_NAME));
        Some(name)
    }

    fn argument(&mut self, parameter: Entry<'_, '_>) -> String {
        let ty = self.type_of(parameter, String::new());
        match parameter.tag() {
            gimli::DW_TAG_template_type_parameter => ty,
            gimli::DW_TAG_template_value_parameter => value(parameter, &ty).unwrap_or_else(|| "...".into()),
            _ => String::from_utf8_lossy(parameter.bytes(gimli::DW_AT_GNU_template_name).unwrap_or_default())
                .into(),
        }
    }

    /// The type that an entry refers to, around a declarator such as `*` or `[3]`.
    fn type_of(&mut self, typed: Entry<'_, '_>, declarator: String) -> String {
        self.parts += 1;
        if self.parts > MAX_PARTS || self.nesting == MAX_NESTING {
            return "...".into();
        }
        self.nesting += 1;
        let text = match typed.follow(gimli::DW_AT_type) {
            Some(ty) => self.spell(ty, declarator),
            None => join("void", &declarator),
        };
        self.nesting -= 1;
        text
    }

    fn spell(&mut self, ty: Entry<'_, '_>, declarator: String) -> String {
        let is_indirect = !declarator.is_empty() && !declarator.starts_with(['[', '(']);
        let enclosed = || if is_indirect { format!("({declarator})") } else { declarator.clone() };
        let behind = |sign: &str| format!("{sign}{declarator}");
        match ty.tag() {
            gimli::DW_TAG_pointer_type => self.type_of(ty, behind("*")),
            gimli::DW_TAG_reference_type => self.type_of(ty, behind("&")),
            gimli::DW_TAG_rvalue_reference_type => self.type_of(ty, behind("&&")),
            gimli::DW_TAG_ptr_to_member_type => {
                let class = ty.follow(gimli::DW_AT_containing_type).and_then(|class| self.qualified(class));
                self.type_of(ty, behind(&format!("{}::*", class.unwrap_or_default())))
            }
            tag @ (gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type) => {
                let word = if tag == gimli::DW_TAG_const_type { "const" } else { "volatile" };
                match ty.follow(gimli::DW_AT_type).map(|target| target.tag()) {
                    Some(gimli::DW_TAG_pointer_type | gimli::DW_TAG_ptr_to_member_type) => {
                        self.type_of(ty, join(word, &declarator))
                    }
                    _ => format!("{word} {}", self.type_of(ty, declarator)),
                }
            }
            gimli::DW_TAG_array_type => {
                let bound = |count: Option<u64>| count.map_or("[]".to_owned(), |count| format!("[{count}]"));
                let bounds: String =
                    ty.dimensions().iter().take(MAX_NESTING).map(|it| bound(it.count)).collect();
                self.type_of(ty, enclosed() + &bounds)
            }
            gimli::DW_TAG_subroutine_type => {
                let parameters = self.parameters(ty);
                self.type_of(ty, enclosed() + &parameters)
            }
            gimli::DW_TAG_unspecified_type => join("std::nullptr_t", &declarator),
            gimli::DW_TAG_base_type => join(&ty.name().unwrap_or_default(), &declarator),
            // clang has no typedefs in arguments, but keeps them in the parameters of function types.
            tag if !is_aggregate(tag) && tag != gimli::DW_TAG_enumeration_type => {
                self.type_of(ty, declarator)
            }
            _ => {
                let named = ty.follow(gimli::DW_AT_signature).unwrap_or(ty);
                join(self.qualified(named).as_deref().unwrap_or("(unnamed)"), &declarator)
            }
        }
    }

    fn parameters(&mut self, function: Entry<'_, '_>) -> String {
        let (mut spelled, mut constness) = (Vec::new(), "");
        for child in function.children().take(MAX_NESTING) {
            if child.flag(gimli::DW_AT_artificial) {
                let object = child.follow(gimli::DW_AT_type).and_then(|this| this.follow(gimli::DW_AT_type));
                constness =
                    if object.is_some_and(|it| it.tag() == gimli::DW_TAG_const_type) { " const" } else { "" };
            } else if child.tag() == gimli::DW_TAG_unspecified_parameters {
                spelled.push("...".to_owned());
            } else {
                spelled.push(self.type_of(child, String::new()));
            }
        }
        format!("({}){constness}", spelled.join(", "))
    }
}

fn join(specifier: &str, declarator: &str) -> String {
    crate::spelling::join(specifier.to_owned(), declarator)
}

/// A constant argument of the type that is spelled `ty`.
fn value(parameter: Entry<'_, '_>, ty: &str) -> Option<String> {
    let bits = parameter.number(gimli::DW_AT_const_value)?;
    let number = match parameter.value(gimli::DW_AT_const_value)? {
        gimli::AttributeValue::Sdata(number) => number.to_string(),
        _ => bits.to_string(),
    };
    let character = || match bits as u8 {
        b'"' => "'\"'".to_owned(),
        byte => format!("'{}'", byte.escape_ascii()),
    };
    Some(match ty {
        "bool" => (bits != 0).to_string(),
        "char" => character(),
        "signed char" | "unsigned char" => format!("({ty}){}", character()),
        "int" => number,
        "long" => number + "L",
        "long long" => number + "LL",
        "unsigned int" => number + "U",
        "unsigned long" => number + "UL",
        "unsigned long long" => number + "ULL",
        _ => format!("({ty}){number}"),
    })
}
