//! What rows can be told apart by.

use fieldprof_profile::{Context, Profile, Row, Site};

use crate::output::json::Hex;

/// A value of `--by`. The aliases are perf's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Key {
    Type,
    #[value(alias = "typeoff", alias = "member")]
    Field,
    #[value(alias = "typecln")]
    Cacheline,
    #[value(alias = "symoff")]
    Instruction,
    #[value(alias = "symbol", alias = "sym")]
    Function,
    Owner,
    Cause,
    Caller,
    Site,
    Variable,
    Element,
    #[value(alias = "srcline", alias = "line")]
    Source,
    #[value(alias = "dso")]
    Binary,
    Comm,
    Pid,
    Tid,
    Cpu,
    #[value(alias = "mem")]
    Level,
    Snoop,
    Tlb,
    #[value(alias = "locked")]
    Lock,
    /// perf's way to ask for `--order latency`.
    #[value(hide = true, alias = "local_weight")]
    Weight,
}

/// One column that says what a row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Field {
    Type,
    Offset,
    #[strum(serialize = "field")]
    Member,
    Cacheline,
    Owner,
    #[strum(serialize = "owner_type")]
    OwnerType,
    /// That of the hottest row; it tells no rows apart.
    Path,
    Cause,
    Caller,
    Site,
    #[strum(serialize = "site_function")]
    SiteFunction,
    #[strum(serialize = "site_file")]
    SiteFile,
    #[strum(serialize = "site_line")]
    SiteLine,
    Variable,
    Element,
    Address,
    Function,
    Instruction,
    File,
    Line,
    Binary,
    Comm,
    Pid,
    Tid,
    Cpu,
    Level,
    Snoop,
    Tlb,
    Lock,
}

impl Key {
    fn fields(self) -> &'static [Field] {
        use Field::*;
        match self {
            Self::Type => &[Type],
            Self::Field => &[Type, Offset, Member],
            Self::Cacheline => &[Type, Cacheline],
            Self::Instruction => &[Type, Offset, Member, Address, Function, Instruction, Binary],
            Self::Function => &[Function, Binary],
            Self::Owner => &[Owner, OwnerType, Path],
            Self::Cause => &[Cause],
            Self::Caller => &[Caller],
            Self::Site => &[Site, SiteFunction, SiteFile, SiteLine],
            Self::Variable => &[Variable, Type],
            Self::Element => &[Variable, Element, Type],
            Self::Source => &[File, Line],
            Self::Binary => &[Binary],
            Self::Comm => &[Comm],
            Self::Pid => &[Pid],
            Self::Tid => &[Tid],
            Self::Cpu => &[Cpu],
            Self::Level => &[Level],
            Self::Snoop => &[Snoop],
            Self::Tlb => &[Tlb],
            Self::Lock => &[Lock],
            Self::Weight => &[],
        }
    }
}

/// The columns of each level of keys. A column appears once, at the first level that has it.
pub fn fields(levels: &[Vec<Key>]) -> Vec<Vec<Field>> {
    let mut seen = Vec::new();
    let mut columns = Vec::new();
    for keys in levels {
        let before = seen.len();
        for &field in keys.iter().flat_map(|key| key.fields()) {
            if !seen.contains(&field) {
                seen.push(field);
            }
        }
        columns.extend((seen.len() > before).then(|| seen[before..].to_vec()));
    }
    columns
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    Missing,
    Text(&'a str),
    Number(u64),
    Address(Hex),
    Site(#[serde(serialize_with = "as_text")] &'a Site),
}

fn as_text<S: serde::Serializer>(site: &Site, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(site)
}

impl<'a> From<Option<&'a str>> for Value<'a> {
    fn from(text: Option<&'a str>) -> Self {
        text.map_or(Self::Missing, Self::Text)
    }
}

impl Value<'_> {
    fn number(number: Option<impl Into<u64>>) -> Self {
        number.map_or(Self::Missing, |number| Self::Number(number.into()))
    }

    fn flag(flag: Option<bool>, yes: &'static str, no: &'static str) -> Self {
        flag.map(|flag| if flag { yes } else { no }).into()
    }

    pub fn text(self) -> String {
        match self {
            Self::Missing => String::new(),
            Self::Text(text) => text.to_owned(),
            Self::Number(number) => number.to_string(),
            Self::Address(address) => address.to_string(),
            Self::Site(site) => site.to_string(),
        }
    }
}

impl Field {
    /// Its key in JSON and its title in CSV.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn value<'a>(self, profile: &'a Profile, row: &'a Row) -> Value<'a> {
        let context = row.context.as_deref();
        let flag = |part: fn(&Context) -> Option<bool>| context.and_then(part);
        match self {
            Self::Type => profile.type_of(row).map(|ty| &*ty.name).into(),
            Self::Offset => Value::number(row.hit().map(|hit| hit.member.offset)),
            Self::Member => row.hit().map(|hit| &*hit.member.field).into(),
            Self::Cacheline => {
                Value::number(row.hit().map(|hit| profile.cache_line.holding(hit.member.offset)))
            }
            Self::Owner => row.owner.as_ref().map(|owner| &*owner.name).into(),
            Self::OwnerType => row.owner.as_ref().map(|owner| &*owner.type_name).into(),
            Self::Path => row.owner.as_ref().map(|owner| &*owner.path).into(),
            Self::Cause => Value::Text(row.locality.cause.key()),
            Self::Caller => row.callers.first().map(|caller| &**caller).into(),
            Self::Site => row.site.as_deref().map_or(Value::Missing, Value::Site),
            Self::SiteFunction => row.site.as_ref().map(|site| &*site.function).into(),
            Self::SiteFile => row.site.as_ref().and_then(|site| Some(&*site.source.as_ref()?.file)).into(),
            Self::SiteLine => {
                Value::number(row.site.as_ref().and_then(|site| Some(site.source.as_ref()?.line)))
            }
            Self::Variable => row.hit().and_then(|hit| hit.variable.as_deref()).into(),
            Self::Element => Value::number(row.hit().and_then(|hit| hit.element)),
            Self::Address => Value::Address(Hex(row.address)),
            Self::Function => row.function.as_deref().into(),
            Self::Instruction => row.instruction.as_deref().into(),
            Self::File => row.place().1.map(|source| &*source.file).into(),
            Self::Line => Value::number(row.place().1.map(|source| source.line)),
            Self::Binary => profile.build_of(row).map(|build| build.name()).into(),
            Self::Comm => context.and_then(|context| context.comm.as_deref()).into(),
            Self::Pid => Value::number(context.and_then(|context| context.pid)),
            Self::Tid => Value::number(context.and_then(|context| context.tid)),
            Self::Cpu => Value::number(context.and_then(|context| context.cpu)),
            Self::Level => context.and_then(|context| context.level).map(|level| level.key()).into(),
            Self::Snoop => Value::flag(flag(|context| context.contended), "contended", "uncontended"),
            Self::Tlb => Value::flag(flag(|context| context.tlb_miss), "miss", "hit"),
            Self::Lock => Value::flag(flag(|context| context.locked), "locked", "plain"),
        }
    }
}
