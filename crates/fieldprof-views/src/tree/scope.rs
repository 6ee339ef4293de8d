//! What every view of a layout calls its members, and where it sees gaps.

use fieldprof_types::{Gap, Layout, LayoutMember, Role, base_qualifier};

/// Each member has a copy of what leads its path, so that is cut after this many bytes.
const LONGEST_PREFIX: usize = 1024;

/// The surroundings of one layout's members. The default is that of the outermost type.
#[derive(Clone, Default)]
pub struct Scope {
    /// As in a report: `work.`, `slots[].`, `body.Pos::`.
    prefix: String,
    /// Its length without the base class.
    base_start: usize,
    is_variant: bool,
}

impl Scope {
    /// What leads the paths of its members.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The scope of a member's own members.
    pub fn inside(&self, member: &LayoutMember) -> Self {
        let (mut prefix, base_start) = match (&member.name, &member.nested) {
            (Some(name), _) => {
                let element = if member.array.is_some() { "[]" } else { "" };
                (format!("{}{name}{element}.", self.prefix), usize::MAX)
            }
            (None, Some(class)) if member.is_base() => {
                (self.prefix[..self.base_start].to_owned() + &base_qualifier(&class.name), self.base_start)
            }
            (None, _) => (self.prefix.clone(), self.base_start),
        };
        if prefix.len() > LONGEST_PREFIX {
            prefix = format!("{}…", &prefix[..prefix.floor_char_boundary(LONGEST_PREFIX)]);
        }
        let base_start = prefix.floor_char_boundary(base_start);
        Self { prefix, base_start, is_variant: matches!(member.role, Role::Variant { .. }) }
    }

    /// A Rust variant has none: what its fields leave is the tag's or other variants'.
    pub fn gaps(&self, layout: &Layout) -> Vec<Gap> {
        if self.is_variant { Vec::new() } else { layout.gaps() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_does_not_grow_with_depth() {
        let mut member = LayoutMember::default();
        member.name = Some("é".repeat(500).into());
        let scope = (0..32).fold(Scope::default(), |scope, _| scope.inside(&member));
        assert!(scope.prefix().len() <= LONGEST_PREFIX + '…'.len_utf8());
    }
}
