//! How large a layout can be.

use super::Layout;
use crate::text::LONGEST_MEMBER_NAME;

/// Members nested deeper than this have no `nested` layout.
pub const MAX_LAYOUT_DEPTH: usize = 32;

/// A layout that would hold more members than this, at all depths together, is nested less deeply.
/// A few hundred bytes of debug info can describe billions.
pub const MAX_LAYOUT_MEMBERS: u64 = 100_000;

impl Layout {
    /// Whether its depth, its number of members and their names are within the limits that hold
    /// for every layout made from debug info. Check this of one that was read from a file.
    pub fn is_within_limits(&self) -> bool {
        let is_flat = self.members.iter().all(|member| member.nested.is_none());
        let mut members_left = if is_flat { u64::MAX } else { MAX_LAYOUT_MEMBERS };
        self.fits(MAX_LAYOUT_DEPTH, &mut members_left)
    }

    fn fits(&self, depth: usize, members_left: &mut u64) -> bool {
        let Some(left) = members_left.checked_sub((self.members.len() + self.run_time_members.len()) as u64)
        else {
            return false;
        };
        *members_left = left;
        self.members.iter().chain(&self.run_time_members).all(|member| {
            member.name.as_ref().is_none_or(|name| name.len() <= LONGEST_MEMBER_NAME)
                && member.nested.as_ref().is_none_or(|inner| depth > 0 && inner.fits(depth - 1, members_left))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LayoutMember;

    fn around(count: u64, nested: Option<Layout>) -> Layout {
        let member = LayoutMember { nested: nested.map(Into::into), ..LayoutMember::default() };
        Layout { members: vec![member; count as usize], ..Layout::default() }
    }

    #[test]
    fn each_limit_can_be_reached_but_not_passed() {
        let deep = |depth| (0..depth).fold(around(1, None), |inner, _| around(1, Some(inner)));
        assert!(deep(MAX_LAYOUT_DEPTH).is_within_limits() && !deep(MAX_LAYOUT_DEPTH + 1).is_within_limits());

        let wide = |count| around(1, Some(around(count - 1, None))).is_within_limits();
        assert!(wide(MAX_LAYOUT_MEMBERS) && !wide(MAX_LAYOUT_MEMBERS + 1));
        assert!(around(MAX_LAYOUT_MEMBERS + 1, None).is_within_limits());

        let named = |name: String| {
            let member = LayoutMember { name: Some(name.into()), ..LayoutMember::default() };
            Layout { members: vec![member], ..Layout::default() }.is_within_limits()
        };
        assert!(named("a".repeat(1024)) && !named("a".repeat(1025)));
    }
}
