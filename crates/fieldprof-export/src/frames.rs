//! A row as a stack, for viewers that were made for call stacks.

use fieldprof_profile::{Profile, Row};
use hashbrown::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackPart {
    Type,
    /// The member, or the reason why there is no type.
    Field,
    Function,
    /// The instruction's file and line.
    Source,
    Binary,
    Owner,
    Cause,
    /// Where the object was allocated.
    Site,
    /// The function and its callers, outermost first.
    Stack,
}

/// Names the frames of one profile.
pub(crate) struct Namer<'a> {
    profile: &'a Profile,
    types: Vec<String>,
}

impl<'a> Namer<'a> {
    /// Viewers sum frames by name, so types that share one get their identity added.
    pub fn new(profile: &'a Profile) -> Self {
        let mut uses: HashMap<&str, usize> = HashMap::new();
        profile.types.iter().for_each(|ty| *uses.entry(&ty.name).or_default() += 1);
        let name = |ty: &fieldprof_profile::ProfiledType| match uses[&*ty.name] {
            1 => ty.name.to_string(),
            _ => format!("{}#{:08x}", ty.name, ty.identity >> 32),
        };
        Self { profile, types: profile.types.iter().map(name).collect() }
    }

    /// `None` where the row has no such level, as an `int` has no member.
    pub fn name(&self, row: &Row, frame: StackPart) -> Option<String> {
        match (frame, row.hit()) {
            (StackPart::Type, Some(hit)) => self.types.get(hit.ty).cloned(),
            (StackPart::Type, None) => Some("(unknown)".to_owned()),
            (StackPart::Field, Some(hit)) => Some(hit.member.field.clone()).filter(|field| !field.is_empty()),
            (StackPart::Field, None) => {
                self.profile.reason_of(row).map(|reason| format!("({})", reason.label))
            }
            (StackPart::Function | StackPart::Stack, _) => row.function.as_deref().map(str::to_owned),
            (StackPart::Source, _) => row.place().1.map(|source| source.short()),
            (StackPart::Binary, _) => self.profile.build_of(row).map(|build| build.name().to_owned()),
            (StackPart::Owner, _) => row.owner.as_ref().map(|owner| owner.name.to_string()),
            (StackPart::Site, _) => row.site.as_ref().map(|site| site.short()),
            (StackPart::Cause, _) => Some(row.locality.cause.key().to_owned()),
        }
    }

    /// A row's frames from the root, each named by `name`.
    pub fn stack(
        &self,
        row: &Row,
        parts: &[StackPart],
        name: fn(&Self, &Row, StackPart) -> Option<String>,
    ) -> Vec<(String, Option<StackPart>)> {
        let frames = |&part: &StackPart| {
            let callers = row.callers.iter().rev().filter(move |_| part == StackPart::Stack);
            callers
                .map(|caller| (caller.to_string(), None))
                .chain(name(self, row, part).map(|name| (name, Some(part))))
        };
        parts.iter().flat_map(frames).collect()
    }

    /// Like [`Self::name`], but a member is led by its type: `struct conn.state`.
    pub fn full_name(&self, row: &Row, frame: StackPart) -> Option<String> {
        let name = self.name(row, frame)?;
        match row.hit().filter(|_| frame == StackPart::Field) {
            Some(hit) => Some(format!("{}.{name}", self.types.get(hit.ty)?)),
            None => Some(name),
        }
    }
}
