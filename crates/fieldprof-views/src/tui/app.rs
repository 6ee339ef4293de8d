//! The screens that are open, and what the keys do to them.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::code::Code;
use super::list::{Data, Fold, Link, List, Order, Screen};
use super::members::Members;
use super::owners::Owners;
use super::types::Types;
use super::uses::Uses;
use crate::Loaded;
use crate::tree::rows_by_type;

pub struct App<'a> {
    pub data: Data<'a>,
    /// The screens behind the one on show, the first one first.
    pub behind: Vec<Page<'a>>,
    pub page: Page<'a>,
    pub mode: Mode,
    /// Shown in place of the keys until the next is pressed.
    pub message: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Browse,
    Search,
    Help,
    Warnings,
}

pub enum Outcome {
    Continue,
    Redraw,
    Suspend,
    Quit,
}

/// A screen, and the reader's place in it.
pub struct Page<'a> {
    pub screen: Box<dyn Screen<'a> + 'a>,
    pub list: List,
    pub order: Order,
    pub search: String,
    pub cursor: usize,
    /// The first item on show, once it has been drawn.
    pub top: Option<usize>,
    /// How many items were on show.
    pub height: usize,
}

impl<'a> Page<'a> {
    fn new(screen: impl Screen<'a> + 'a, data: &Data<'a>) -> Self {
        let order = screen.orders()[0];
        let list = screen.list(data, order, "");
        let screen = Box::new(screen);
        let mut page = Self { screen, list, order, search: String::new(), cursor: 0, top: None, height: 1 };
        page.go_to(page.list.start);
        page
    }

    pub fn chosen(&self) -> Option<u64> {
        self.list.items.get(self.cursor)?.id
    }

    /// Makes the list again, and moves to an item, or else to the first.
    fn refresh(&mut self, data: &Data<'a>, id: Option<u64>) {
        self.list = self.screen.list(data, self.order, &self.search.to_lowercase());
        self.go_to(id);
    }

    fn go_to(&mut self, id: Option<u64>) {
        self.cursor = self.list.items.iter().position(|item| id.is_some() && item.id == id).unwrap_or(0);
        self.step(0);
    }

    /// Moves, passing over rules.
    fn step(&mut self, by: isize) {
        let items = &self.list.items;
        let aim = self.cursor.saturating_add_signed(by).min(items.len().saturating_sub(1));
        let may_choose = |&place: &usize| items.get(place).is_some_and(|item| item.id.is_some());
        let (down, up) = ((aim..items.len()).find(may_choose), (0..=aim).rev().find(may_choose));
        self.cursor = if by < 0 { up.or(down) } else { down.or(up) }.unwrap_or(0);
    }

    /// Moves to the nearest item that is wanted, at least `least` away, going round at the ends.
    fn seek(
        &mut self,
        is_forward: bool,
        least: usize,
        is_wanted: impl Fn(&super::list::Item) -> bool,
    ) -> bool {
        let (items, cursor) = (&self.list.items, self.cursor);
        let place =
            |by: usize| (if is_forward { cursor + by } else { cursor + items.len() - by }) % items.len();
        let mut places = (least..least + items.len()).map(place);
        let found = places.find(|&place| items[place].id.is_some() && is_wanted(&items[place]));
        self.cursor = found.unwrap_or(cursor);
        found.is_some()
    }

    fn seek_match(&mut self, is_forward: bool, least: usize) -> bool {
        let search = self.search.to_lowercase();
        self.seek(is_forward, least, |item| item.matches(&search))
    }
}

impl<'a> App<'a> {
    pub fn new(loaded: &'a Loaded, ty: Option<usize>) -> Self {
        let profile = &loaded.profile;
        let rows_by_type = rows_by_type(profile);
        let first_row = ty.map_or(profile.rows.iter().collect(), |ty| rows_by_type[ty].clone());
        let event = first_row.iter().map(|row| row.event).min().unwrap_or(0);
        let data = Data { loaded, profile, rows_by_type, event, sources: Default::default() };
        let page = Page::new(Types, &data);
        let message = (!profile.warnings.is_empty()).then_some("This profile has warnings; ? shows them");
        let mut app = Self { data, behind: Vec::new(), page, mode: Mode::Browse, message };
        if let Some(ty) = ty {
            app.page.go_to(Some(ty as u64));
            app.follow(Link::Members { ty, at: None });
        }
        app
    }

    pub fn press(&mut self, key: KeyEvent) -> Outcome {
        self.message = None;
        let code = match (key.modifiers.contains(KeyModifiers::CONTROL), key.code) {
            (true, KeyCode::Char('c')) => return Outcome::Quit,
            (true, KeyCode::Char('z')) => return Outcome::Suspend,
            (true, KeyCode::Char('l')) => return Outcome::Redraw,
            (true, KeyCode::Char('f' | 'd')) => KeyCode::PageDown,
            (true, KeyCode::Char('b' | 'u')) => KeyCode::PageUp,
            (true, KeyCode::Char('n')) => KeyCode::Down,
            (true, KeyCode::Char('p')) => KeyCode::Up,
            (true, KeyCode::Char('h')) => KeyCode::Backspace,
            (true, KeyCode::Char('j')) => KeyCode::Enter,
            (true, _) => return Outcome::Continue,
            (false, code) => code,
        };
        match self.mode {
            Mode::Help if code == KeyCode::Char('?') && !self.data.profile.warnings.is_empty() => {
                self.mode = Mode::Warnings
            }
            Mode::Help | Mode::Warnings => self.mode = Mode::Browse,
            Mode::Search => self.type_search(code),
            Mode::Browse if code == KeyCode::Char('q') => return Outcome::Quit,
            Mode::Browse => self.browse(code),
        }
        Outcome::Continue
    }

    fn browse(&mut self, code: KeyCode) {
        use KeyCode::{
            BackTab, Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up,
        };
        let page = &mut self.page;
        match code {
            Down | Char('j') => page.step(1),
            Up | Char('k') => page.step(-1),
            PageDown => page.step(page.height as isize),
            PageUp => page.step(-(page.height as isize)),
            Home | Char('g') => page.step(isize::MIN),
            End | Char('G') => page.step(isize::MAX),
            Tab | BackTab => drop(page.seek(code == Tab, 1, |item| item.counts.samples > 0)),
            Char('n' | 'N') if !page.search.is_empty() => {
                let is_found = page.seek_match(code == Char('n'), 1);
                self.message = (!is_found).then_some("Nothing matches");
            }
            Enter => self.open(),
            Right | Char('l') => self.fold(Fold::Open).unwrap_or_else(|| self.open()),
            Left | Char('h') => self.fold(Fold::Close).unwrap_or_else(|| self.back()),
            Char(' ') => self.fold(Fold::Toggle).unwrap_or_default(),
            Char('+' | '=') => self.fold(Fold::OpenAll).unwrap_or_default(),
            Char('-') => self.fold(Fold::CloseAll).unwrap_or_default(),
            Esc if !page.search.is_empty() => self.end_search(),
            Esc | Backspace => self.back(),
            Char('/') => {
                self.end_search();
                self.mode = Mode::Search;
            }
            Char('s') => self.next_order(),
            Char('o') => self.follow(Link::Owners),
            Char('e') => self.next_event(),
            Char('?') | KeyCode::F(1) => self.mode = Mode::Help,
            _ => {}
        }
    }

    fn type_search(&mut self, code: KeyCode) {
        match code {
            KeyCode::Char(character) => self.page.search.push(character),
            KeyCode::Backspace if self.page.search.pop().is_some() => {}
            KeyCode::Esc | KeyCode::Backspace => return self.end_search(),
            KeyCode::Enter => return self.mode = Mode::Browse,
            KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown => return self.browse(code),
            _ => return,
        }
        if self.page.screen.is_text() {
            self.page.seek_match(true, 0);
        } else {
            self.page.refresh(&self.data, None);
        }
    }

    fn end_search(&mut self) {
        self.mode = Mode::Browse;
        self.page.search.clear();
        if let Some(id) = self.page.chosen() {
            self.page.screen.fold(id, Fold::Reveal);
        }
        self.page.refresh(&self.data, self.page.chosen());
    }

    fn fold(&mut self, how: Fold) -> Option<()> {
        let id = self.page.chosen().filter(|_| self.page.search.is_empty())?;
        let id = self.page.screen.fold(id, how)?;
        self.page.refresh(&self.data, Some(id));
        Some(())
    }

    fn open(&mut self) {
        match self.page.chosen().map(|id| self.page.screen.open(&self.data, id)) {
            Some(Ok(link)) => self.follow(link),
            Some(Err(why)) => self.message = Some(why),
            None => {}
        }
    }

    fn follow(&mut self, link: Link<'a>) {
        let data = &self.data;
        let page = match link {
            Link::Members { ty, at } => Page::new(Members::new(data, ty, at), data),
            Link::Uses { name, about, rows } => Page::new(Uses::new(name, about, rows), data),
            Link::Owners => Page::new(Owners, data),
            Link::Code(row) => Page::new(Code::new(data, row), data),
        };
        self.behind.push(std::mem::replace(&mut self.page, page));
    }

    fn back(&mut self) {
        let Some(page) = self.behind.pop() else {
            return self.message = Some("This is the first screen; q quits");
        };
        self.page = page;
        // The event may have changed meanwhile.
        self.page.refresh(&self.data, self.page.chosen());
    }

    fn next_order(&mut self) {
        let page = &mut self.page;
        let has_latency = page.list.items.iter().any(|item| item.counts.latency() > 0);
        let later = page.screen.orders().iter().cycle().skip_while(|&&order| order != page.order).skip(1);
        let next = later.copied().find(|&order| has_latency || order != Order::Latency);
        if let Some(next) = next.filter(|&next| next != page.order) {
            page.order = next;
            page.refresh(&self.data, None);
        }
    }

    fn next_event(&mut self) {
        match self.data.profile.events.len() {
            ..=1 => self.message = Some("This profile has only one event"),
            events => {
                self.data.event = (self.data.event + 1) % events;
                self.page.refresh(&self.data, self.page.chosen());
            }
        }
    }
}
