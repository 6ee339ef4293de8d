//! What every screen is: a list of items with their figures, some of which lead to another screen.

use std::cell::RefCell;
use std::cmp::Reverse;

use fieldprof_profile::{Counts, Profile, Row};

use crate::Loaded;
use crate::sources::Sources;

pub struct Data<'a> {
    pub loaded: &'a Loaded,
    pub profile: &'a Profile,
    pub rows_by_type: Vec<Vec<&'a Row>>,
    pub event: usize,
    pub sources: RefCell<Sources>,
}

#[derive(Clone)]
pub enum Link<'a> {
    Owners,
    /// A type's layout, perhaps at the member of a row.
    Members {
        ty: usize,
        at: Option<&'a Row>,
    },
    Uses {
        name: String,
        about: String,
        rows: Vec<&'a Row>,
    },
    Code(&'a Row),
}

/// A key, and what it does.
pub type Hint<'h> = (&'h str, &'h str);
pub const SEARCH: Hint = ("/", "search");

pub trait Screen<'a> {
    fn name(&self) -> String;

    /// The orders that it offers, the usual one first.
    fn orders(&self) -> &'static [Order];

    /// `search` is in lower case. A screen that [hides nothing](Self::is_text) ignores it.
    fn list(&self, data: &Data<'a>, order: Order, search: &str) -> List;

    /// Where the item with this id leads, or why it leads nowhere.
    fn open(&self, data: &Data<'a>, id: u64) -> Result<Link<'a>, &'static str>;

    /// More about an item, in a few lines.
    fn describe(&self, data: &Data<'a>, id: u64) -> Vec<Vec<Piece>>;

    /// The keys that matter most here.
    fn keys(&self) -> &'static [Hint<'static>];

    /// Folds or unfolds, and gives the item to move to. `None` if there is nothing to do.
    fn fold(&mut self, _id: u64, _how: Fold) -> Option<u64> {
        None
    }

    /// Whether a search moves to its matches rather than hiding the rest.
    fn is_text(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Open,
    Close,
    Toggle,
    OpenAll,
    CloseAll,
    /// Opens what the item lies in.
    Reveal,
}

#[derive(Default)]
pub struct List {
    /// A line about the whole screen.
    pub caption: String,
    pub share_title: &'static str,
    pub number_titles: &'static [&'static str],
    /// The titles of the items' texts, which share the rest of the line.
    pub text_titles: &'static [&'static str],
    /// Whether loads and stores give way to the texts on a narrow terminal.
    pub needs_room: bool,
    pub items: Vec<Item>,
    pub start: Option<u64>,
}

#[derive(Default)]
pub struct Item {
    /// Stays the same when the list is made again. A rule has none, and cannot be chosen.
    pub id: Option<u64>,
    pub counts: Counts,
    pub share: f64,
    pub numbers: Vec<String>,
    /// The last takes the room of any that are left out.
    pub texts: Vec<Piece>,
}

#[derive(Clone, Default)]
pub struct Piece(pub String, pub Tone);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Quiet,
    Accent,
    /// A level of the palette.
    Heat(usize),
}

impl Item {
    pub fn matches(&self, search: &str) -> bool {
        self.texts.iter().any(|piece| piece.0.to_lowercase().contains(search))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Heat,
    Loads,
    Stores,
    Latency,
    Size,
    Name,
    Offset,
    Address,
}

impl Order {
    pub fn label(self) -> &'static str {
        ["heat", "loads", "stores", "latency", "size", "name", "offset", "address"][self as usize]
    }

    /// What to sort by. Items are made in order of offset or address, which a stable sort keeps.
    pub fn key(self, counts: &Counts, size: u64, name: &str) -> impl Ord + use<> {
        let (figures, name) = match self {
            Self::Heat => (counts.heat(), ""),
            Self::Loads => ((counts.loads, counts.period), ""),
            Self::Stores => ((counts.stores, counts.period), ""),
            Self::Latency => ((counts.latency(), counts.period), ""),
            Self::Size => ((size, counts.period), ""),
            Self::Name => ((0, 0), name),
            Self::Offset | Self::Address => ((0, 0), ""),
        };
        (Reverse(figures), name.to_lowercase())
    }
}

pub fn line(text: impl Into<String>, tone: Tone) -> Vec<Piece> {
    vec![Piece(text.into(), tone)]
}
