//! Walking over entries. Its few instructions run for every entry of a binary that is indexed.

use gimli::DwTag;

use super::entry::{Entry, Next};
use super::files::Files;
use super::id;
use super::unit::Unit;

#[derive(Clone, Copy)]
pub(super) struct Tags([bool; 128]);

impl Tags {
    pub const NONE: Self = Self([false; _]);

    pub const fn with(mut self, mut tags: &[DwTag]) -> Self {
        while let [tag, rest @ ..] = tags {
            (self.0[tag.0 as usize], tags) = (true, rest);
        }
        self
    }

    #[inline(always)]
    pub fn has(&self, tag: DwTag) -> bool {
        self.0.get(usize::from(tag.0)) == Some(&true)
    }
}

/// The descendants of an entry, parents first. It ends early at damage.
pub(super) struct Walk<'d, 'a> {
    files: &'d Files<'a>,
    unit: &'d Unit<'a>,
    /// Where the next entry lies, and its depth; 0 after the last.
    next: usize,
    next_depth: usize,
    /// Of the entry last given. The children of the first entry have depth 1.
    pub depth: usize,
    pub failed: bool,
}

impl<'d, 'a> Walk<'d, 'a> {
    pub fn below(parent: &Entry<'d, 'a>) -> Self {
        let (next, next_depth) = (parent.end().unwrap_or(usize::MAX), parent.has_children().into());
        Self { files: parent.files, unit: parent.unit, next, next_depth, depth: 0, failed: false }
    }

    /// Every entry below a unit's root.
    pub fn of_unit(files: &'d Files<'a>, unit: &'d Unit<'a>) -> Self {
        let nothing = Self { files, unit, next: 0, next_depth: 0, depth: 0, failed: true };
        unit.root(files).map_or(nothing, |root| Self::below(&root))
    }

    /// The next entry that has a wanted tag, or one before it that is not quickly stepped over.
    /// With it comes the least depth on the way: entries of that depth or more have ended.
    #[inline(always)]
    pub fn next_of(&mut self, wanted: &Tags) -> Option<(Entry<'d, 'a>, usize)> {
        let (bytes, steps) = (self.unit.bytes, &self.unit.abbreviations.steps[..]);
        let (mut at, mut depth) = (self.next, self.next_depth);
        let mut least = depth;
        while depth > 0
            && let Some(step) = bytes.get(at).and_then(|&code| steps.get(usize::from(code)))
            && (step.size != 0) & !wanted.0[usize::from(step.tag % 128)]
        {
            (at, depth) = (at + usize::from(step.size), depth.wrapping_add_signed(step.descent.into()));
            least = least.min(depth);
        }
        (self.next, self.next_depth) = (at, depth);
        self.next().map(|entry| (entry, least))
    }

    /// Takes the childless entries of one tag that come next.
    #[inline(always)]
    pub fn take_run(&mut self, tag: DwTag, mut take: impl FnMut(&Entry<'d, 'a>)) {
        let mut at = self.next;
        while let Some(Next::Entry(ref entry)) = Entry::next_at(self.files, self.unit, at)
            && entry.tag() == tag
            && !entry.has_children()
        {
            take(entry);
            at = entry.end().unwrap_or(usize::MAX);
        }
        self.next = at;
    }

    /// Leaves out the descendants of the entry last given.
    #[inline(always)]
    pub fn skip_children(&mut self, entry: &Entry<'d, 'a>) {
        let depth = self.depth;
        self.jump_over(entry);
        if self.next_depth > depth {
            while let Some(inner) = self.next_below(depth) {
                self.jump_over(&inner);
            }
            self.depth = depth;
        }
    }

    /// Moves to the sibling of the entry last given, if that says where it is.
    #[inline(always)]
    fn jump_over(&mut self, entry: &Entry<'d, 'a>) {
        if self.next_depth > self.depth
            && let Some(sibling) = entry.reference(gimli::DW_AT_sibling)
            && let Some(sibling) = id::offset(sibling).checked_sub(self.unit.offset)
            && sibling as usize >= self.next
        {
            (self.next, self.next_depth) = (sibling as usize, self.depth);
        }
    }

    /// The next entry, unless the lists of children deeper than `depth` have ended.
    #[inline(always)]
    fn next_below(&mut self, depth: usize) -> Option<Entry<'d, 'a>> {
        while self.next_depth > depth {
            match Entry::next_at(self.files, self.unit, self.next) {
                Some(Next::End(after)) => (self.next, self.next_depth) = (after, self.next_depth - 1),
                Some(Next::Entry(entry)) => {
                    self.depth = self.next_depth;
                    self.next_depth += usize::from(entry.has_children());
                    self.next = entry.end().unwrap_or(usize::MAX);
                    return Some(entry);
                }
                // Some producers leave out the last ends.
                None => (self.failed, self.next_depth) = (self.next != self.unit.bytes.len(), 0),
            }
        }
        None
    }
}

impl<'d, 'a> Iterator for Walk<'d, 'a> {
    type Item = Entry<'d, 'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.next_below(0)
    }
}
