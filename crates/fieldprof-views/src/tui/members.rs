//! A type's layout, with members that fold.

use fieldprof_profile::{Counts, Row};

use super::list::{Data, Fold, Hint, Item, Link, List, Order, Piece, SEARCH, Screen, Tone, line};
use crate::output::text::counted;
use crate::picture::{self, palette};
use crate::report::figures::Notes;
use crate::tree::{Kind, Node, Open, Tree};

pub struct Members<'a> {
    name: String,
    caption: String,
    tree: Tree<'a>,
    is_open: Vec<bool>,
    start: Option<u64>,
}

impl<'a> Members<'a> {
    pub fn new(data: &Data<'a>, ty: usize, at: Option<&Row>) -> Self {
        let (ty, rows) = (&data.profile.types[ty], &data.rows_by_type[ty]);
        let tree = Tree::of_profiled(ty, rows, Open::ALL, data.profile.cache_line.bytes());
        let nodes = || tree.nodes.iter().enumerate().filter(|(_, node)| !node.rows.is_empty());
        let start = match at {
            Some(at) => nodes().find(|(_, node)| node.rows.iter().any(|&row| std::ptr::eq(row, at))),
            None => nodes().rev().max_by_key(|(_, node)| node.counts(data.event).map(Counts::heat)),
        };
        Self {
            name: fieldprof_types::shorten(&ty.name).into_owned(),
            caption: picture::facts(ty.size, ty.layout.as_ref(), tree.line_size).join(" · "),
            is_open: tree.nodes.iter().map(Node::is_hot).collect(),
            start: start.map(|(index, _)| index as u64),
            tree,
        }
    }

    /// Adds the nodes below one that are not folded away.
    fn unfold(&self, parent: usize, event: usize, order: Order, shown: &mut Vec<usize>) {
        let mut children = self.tree.nodes[parent].children.clone();
        self.sort(&mut children, event, order);
        for child in children {
            shown.push(child);
            if self.is_open[child] {
                self.unfold(child, event, order, shown);
            }
        }
    }

    fn sort(&self, nodes: &mut [usize], event: usize, order: Order) {
        nodes.sort_by_cached_key(|&node| {
            let node = &self.tree.nodes[node];
            let key = order.key(&node.heat.counts(event), node.bit_size(), &node.label);
            (key, node.bits.start)
        });
    }

    fn item(&self, index: usize, event: usize, is_flat: bool) -> Item {
        let node = &self.tree.nodes[index];
        let counts = node.heat.counts(event);
        let mark = match (node.children.is_empty(), self.is_open[index]) {
            (true, _) => ' ',
            (_, true) => '▾',
            (_, false) => '▸',
        };
        let name = match is_flat {
            true => node.path.clone(),
            false => format!("{}{mark} {}", "  ".repeat(node.depth - 1), node.label),
        };
        let tone = match node.kind {
            _ if counts.samples > 0 => Tone::Strong,
            Kind::Gap(_) => Tone::Quiet,
            _ => Tone::Plain,
        };
        let (offset, size) = match node.is_in_bits() {
            true => (format!("{}:{}", node.offset(), node.bits.start % 8), format!("{}b", node.bit_size())),
            false => (node.offset().to_string(), (node.bit_size() / 8).to_string()),
        };
        Item {
            id: Some(index as u64),
            share: self.tree.share(event, &counts),
            counts,
            numbers: vec![offset, size],
            texts: vec![Piece(name, tone), Piece(node.type_name(), Tone::Quiet)],
        }
    }

    /// Puts a rule with its subtotal before the first member that starts in each cache line.
    fn with_rules(&self, shown: &[usize], event: usize) -> Vec<Item> {
        let sums = self.tree.by_line();
        let (mut items, mut reached) = (Vec::new(), None);
        for &index in shown {
            let line = self.tree.nodes[index].offset() / self.tree.line_size;
            if reached < Some(line) {
                reached = Some(line);
                let sum = sums
                    .get(&line)
                    .and_then(|heat| heat.get(event))
                    .map(|counts| format!(" · {}", picture::percent(self.tree.share(event, counts))));
                let text = format!("cache line {line}{}", sum.unwrap_or_default());
                items.push(Item { texts: super::list::line(text, Tone::Quiet), ..Item::default() });
            }
            items.push(self.item(index, event, false));
        }
        items
    }

    /// The cache line in which a member starts, a column for each byte, with the member underlined.
    fn strip(&self, chosen: &Node, event: usize) -> [Vec<Piece>; 2] {
        const HEIGHTS: [&str; 6] = ["▁", "▃", "▄", "▅", "▇", "█"];
        let line_size = self.tree.line_size;
        let first = chosen.offset() / line_size * line_size;
        let bytes = |node: &Node| {
            let place = |byte: u64| byte.saturating_sub(first).min(line_size) as usize;
            place(node.offset())..place(node.bits.end.div_ceil(8))
        };
        let mut levels: Vec<Option<usize>> = vec![None; bytes(self.tree.root()).end];
        for node in self.tree.nodes.iter().skip(1).filter(|node| !node.is_gap()) {
            let counts = node.counts(event).filter(|_| node.children.is_empty());
            let level = counts.map_or(0, |counts| palette::level(self.tree.share(event, counts)));
            levels
                .iter_mut()
                .take(bytes(node).end)
                .skip(bytes(node).start)
                .for_each(|byte| *byte = Some(level).max(*byte));
        }
        let byte = |level: &Option<usize>| {
            Piece(level.map_or("╱", |level| HEIGHTS[level]).to_owned(), Tone::Heat(level.unwrap_or(0)))
        };
        let title = format!("line {:<6} ", first / line_size);
        let mark = " ".repeat(title.len() + bytes(chosen).start) + &"▔".repeat(bytes(chosen).len().max(1));
        [
            [Piece(title, Tone::Quiet)].into_iter().chain(levels.iter().map(byte)).collect(),
            line(mark, Tone::Accent),
        ]
    }
}

impl<'a> Screen<'a> for Members<'a> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn orders(&self) -> &'static [Order] {
        &[Order::Offset, Order::Heat, Order::Loads, Order::Stores, Order::Latency, Order::Size, Order::Name]
    }

    fn list(&self, data: &Data<'a>, order: Order, search: &str) -> List {
        let mut shown = Vec::new();
        if search.is_empty() {
            self.unfold(0, data.event, order, &mut shown);
        } else {
            let nodes = &self.tree.nodes;
            shown.extend((1..nodes.len()).filter(|&node| nodes[node].path.to_lowercase().contains(search)));
            self.sort(&mut shown, data.event, order);
        }
        let items = match order == Order::Offset
            && search.is_empty()
            && self.tree.root().bit_size() > self.tree.line_size * 8
        {
            true => self.with_rules(&shown, data.event),
            false => shown.iter().map(|&node| self.item(node, data.event, !search.is_empty())).collect(),
        };
        List {
            caption: self.caption.clone(),
            share_title: "of type",
            number_titles: &["offset", "size"],
            text_titles: &["  member", "type"],
            items,
            start: self.start,
            ..List::default()
        }
    }

    fn open(&self, _: &Data<'a>, id: u64) -> Result<Link<'a>, &'static str> {
        let node = &self.tree.nodes[id as usize];
        if !node.is_hot() {
            return Err("No sample names this member; Tab goes to the next that has any");
        }
        let about = format!("of offset {}, {}", node.offset(), picture::size_text(node.bit_size()));
        Ok(Link::Uses { name: node.path.clone(), about, rows: self.tree.rows_within(id as usize).collect() })
    }

    fn describe(&self, data: &Data<'a>, id: u64) -> Vec<Vec<Piece>> {
        let node = &self.tree.nodes[id as usize];
        let rows: Vec<_> = node.rows.iter().copied().filter(|row| row.event == data.event).collect();
        let memory = node.counts(data.event).and_then(|counts| counts.memory.as_deref());
        let levels = memory.iter().flat_map(|memory| memory.by_level());
        let mut facts = vec![node.type_name(), Notes::of(data.profile, &rows).joined()];
        facts.splice(1..1, crate::locality::facts(rows));
        facts.extend(
            levels.map(|(level, samples)| format!("{}: {}", level.label(), counted(samples, "sample"))),
        );
        facts.retain(|fact| !fact.is_empty());
        let [strip, mark] = self.strip(node, data.event);
        let name = Piece(format!("{}  ", node.path), Tone::Strong);
        vec![strip, mark, vec![name, Piece(facts.join(" · "), Tone::Quiet)]]
    }

    fn keys(&self) -> &'static [Hint<'static>] {
        &[("Enter", "code"), ("Space", "fold"), ("Tab", "next hot"), SEARCH, ("s", "sort")]
    }

    fn fold(&mut self, id: u64, how: Fold) -> Option<u64> {
        let (index, nodes) = (id as usize, &self.tree.nodes);
        let above =
            |depth: usize| (1..=index).rev().find(|&node| nodes[node].depth == depth).map(|node| node as u64);
        let (may_fold, is_open) = (!nodes[index].children.is_empty(), self.is_open[index]);
        match how {
            Fold::OpenAll | Fold::CloseAll => {
                self.is_open.fill(how == Fold::OpenAll);
                return if how == Fold::OpenAll { Some(id) } else { above(1) };
            }
            Fold::Reveal => {
                (1..nodes[index].depth).filter_map(above).for_each(|node| self.is_open[node as usize] = true)
            }
            Fold::Toggle if may_fold => self.is_open[index] = !is_open,
            Fold::Open if may_fold && !is_open => self.is_open[index] = true,
            Fold::Close if may_fold && is_open => self.is_open[index] = false,
            Fold::Close => return above(nodes[index].depth - 1),
            Fold::Toggle | Fold::Open => return None,
        }
        Some(id)
    }
}
