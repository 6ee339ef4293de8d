//! Which accesses a scan is about.

use anyhow::{Result, bail};
use fieldprof_flow::Target;
use fieldprof_program::Program;
use fieldprof_types::{DebugInfo, Kind, MemberPath, Steps, TypeGraph, TypeId, TypePattern, did_you_mean};
use hashbrown::HashMap;

#[derive(clap::Args)]
#[command(next_help_heading = "Choosing accesses")]
pub struct Selection {
    /// Only accesses to this type, on its own or embedded in another
    #[arg(short = 't', long = "type", alias = "data-type", value_name = "NAME")]
    type_name: Option<String>,
    /// Only accesses to this member or its parts, such as `state` or `conn.lock`
    #[arg(short, long, alias = "field", value_name = "[TYPE.]PATH")]
    member: Option<String>,
    /// Only accesses in this function
    #[arg(short, long, alias = "symbol", value_name = "NAME")]
    pub function: Option<String>,
    /// Only stores and read-modify-writes
    #[arg(short, long, alias = "stores", conflicts_with = "reads")]
    writes: bool,
    /// Only loads
    #[arg(short, long, alias = "loads")]
    reads: bool,
}

impl Selection {
    /// Whether it asks about some accesses rather than about the whole binary.
    pub fn is_narrow(&self) -> bool {
        self.type_name.is_some() || self.member.is_some() || self.function.is_some()
    }
}

pub struct Query<'a> {
    pub selection: &'a Selection,
    /// The type in which the member's path starts.
    owner: Option<TypePattern>,
    path: Vec<String>,
}

impl<'a> Query<'a> {
    pub fn new(selection: &'a Selection, program: &Program) -> Result<Self> {
        let debug = program.debug();
        let (mut owner, mut path) =
            (selection.type_name.as_deref(), selection.member.as_deref().unwrap_or_default());
        let file = program.image().path().display();
        if owner.is_some() || !path.is_empty() {
            let Some(debug) = debug else {
                bail!("{file} has no debug info, so no types to choose; {}", program.debug_info_hint())
            };
            let prefixed = path
                .split_once('.')
                .filter(|(name, _)| owner.is_none() && !debug.types_named(name).is_empty());
            match (prefixed, owner) {
                (Some((name, rest)), _) => (owner, path) = (Some(name), rest),
                (None, Some(name)) if debug.types_named(name).is_empty() => {
                    let hint = did_you_mean(&debug.suggestions(name), "check the spelling");
                    bail!("{file} has no struct, class or union named `{name}`; {hint}")
                }
                _ => {}
            }
        }
        // A typedef's name stands for the type's own.
        let spelled = |name| Some(debug?.name(*debug?.types_named(name).first()?));
        let owner = owner.map(|name| match (TypePattern::new(name), spelled(name)) {
            (pattern, Some(own)) if pattern.fit(&own).is_none() => TypePattern::new(&own),
            (pattern, _) => pattern,
        });
        let path = Steps::parse(path).names().map(String::from).collect();
        Ok(Self { selection, owner, path })
    }
}

/// Applies a query, remembering which types its name fits.
pub struct Matcher<'q> {
    query: &'q Query<'q>,
    debug: Option<&'q DebugInfo>,
    fits: HashMap<TypeId, bool>,
}

impl<'q> Matcher<'q> {
    pub fn new(query: &'q Query, program: &'q Program) -> Self {
        Self { query, debug: program.debug(), fits: HashMap::new() }
    }

    pub fn accepts(&mut self, target: Option<&Target>, is_store: bool) -> bool {
        let Query { selection, owner, path } = self.query;
        if if is_store { selection.reads } else { selection.writes } {
            return false;
        }
        (owner.is_none() && path.is_empty())
            || target.zip(self.debug).is_some_and(|(target, debug)| {
                std::iter::once(&target.member)
                    .chain(&target.also)
                    .any(|member| self.leads_through(debug, target.ty, member))
            })
    }

    /// Whether the wanted path starts at some level of a member's own.
    fn leads_through(&mut self, debug: &DebugInfo, outermost: TypeId, member: &MemberPath) -> bool {
        let mut levels: Vec<(TypeId, Vec<&str>)> = Vec::new();
        let mut ty = outermost;
        for &index in &member.indexes {
            let Kind::Aggregate(aggregate) = &debug.get(ty).kind else { break };
            let Some(part) = aggregate.members.get(index as usize) else { break };
            levels.push((ty, part.name.as_deref().into_iter().collect()));
            ty = fieldprof_types::innermost_element(debug, part.ty);
        }
        // The arms of a union that cannot be told apart may each be the one.
        levels.push((ty, member.steps.arms().iter().filter_map(|arm| arm.names().next()).collect()));

        (0..levels.len()).any(|start| {
            let mut named = levels[start..].iter().map(|(_, names)| names).filter(|names| !names.is_empty());
            self.query
                .path
                .iter()
                .all(|wanted| named.next().is_some_and(|names| names.contains(&wanted.as_str())))
                && self.query.owner.as_ref().is_none_or(|pattern| {
                    let ty = levels[start].0;
                    *self.fits.entry(ty).or_insert_with(|| pattern.fit(&debug.name(ty)).is_some())
                })
        })
    }
}
