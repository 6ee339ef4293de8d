//! Lays a list out in columns that fit the terminal.

use std::borrow::Cow;

use ratatui::text::{Line, Span};

use super::list::{Item, List, Piece, Tone};
use super::style::span;
use crate::output::text::{self, thousands};
use crate::picture::{palette, percent};
use crate::tree::mean_latency;

/// From this width there is room for everything.
const WIDE: usize = 100;

pub struct Table<'l> {
    list: &'l List,
    width: usize,
    bar: usize,
    figures: Vec<Figure>,
    texts: Vec<usize>,
}

struct Figure {
    title: &'static str,
    width: usize,
    value: Box<dyn Fn(&Item) -> String>,
}

impl<'l> Table<'l> {
    pub fn new(list: &'l List, width: usize) -> Self {
        let mut figures = Vec::new();
        let mut add_count = |title: &'static str, figure: fn(&Item) -> u64| {
            let most = list.items.iter().map(figure).max().unwrap_or(0);
            if most > 0 {
                let width = thousands(most).len().max(title.len());
                figures.push(Figure {
                    title,
                    width,
                    value: Box::new(move |item| text::figure(figure(item))),
                });
            }
        };
        add_count("samples", |item| item.counts.samples);
        if width >= WIDE || width >= 80 && !list.needs_room {
            add_count("loads", |item| item.counts.loads);
            add_count("stores", |item| item.counts.stores);
            add_count("latency", |item| mean_latency(&item.counts).unwrap_or(0));
        }
        for (place, &title) in list.number_titles.iter().enumerate() {
            let widths = list.items.iter().filter_map(|item| item.numbers.get(place)).map(String::len);
            let value = Box::new(move |item: &Item| item.numbers.get(place).cloned().unwrap_or_default());
            figures.push(Figure { title, width: widths.fold(title.len(), usize::max), value });
        }
        let bar = if width >= WIDE { 10 } else { 3 };
        let used = 9 + bar + figures.iter().map(|figure| figure.width + 1).sum::<usize>() + 2;
        Self { list, width, bar, figures, texts: share_room(list, width.saturating_sub(used)) }
    }

    /// The columns that the percentage and its bar take.
    pub fn heat_width(&self) -> u16 {
        9 + self.bar as u16
    }

    pub fn header(&self) -> Line<'static> {
        let mut text = format!(" {:<width$}", self.list.share_title, width = 8 + self.bar);
        text.extend(self.figures.iter().map(|figure| format!(" {:>1$}", figure.title, figure.width)));
        text.extend(self.list.text_titles.iter().zip(&self.texts).map(|(title, &width)| fit(title, width)));
        span(&text, Tone::Quiet).into()
    }

    pub fn line(&self, item: &Item, is_chosen: bool) -> Line<'static> {
        if item.id.is_none() {
            let title = format!(" ── {} ", item.texts.first().map_or("", |piece| &piece.0));
            return span(&format!("{title:─<0$}", self.width.saturating_sub(1).min(1000)), Tone::Quiet)
                .into();
        }
        let is_hot = item.counts.samples > 0;
        let heat = Tone::Heat(palette::level(item.share));
        let share = if is_hot { percent(item.share) } else { String::new() };
        let mut spans: Vec<Span> = vec![
            span(if is_chosen { "›" } else { " " }, Tone::Strong),
            span(&format!("{share:>6}  "), heat),
            span(
                &format!("{:<1$}", if is_hot { bar(item.share, self.bar) } else { String::new() }, self.bar),
                heat,
            ),
        ];
        let figure =
            |figure: &Figure| span(&format!(" {:>1$}", (figure.value)(item), figure.width), Tone::Plain);
        spans.extend(self.figures.iter().map(figure));
        for (place, Piece(text, tone)) in item.texts.iter().enumerate().take(self.texts.len()) {
            let is_last = item.texts[place + 1..].iter().all(|piece| piece.0.is_empty());
            let widths = self.texts.iter().skip(place).take(if is_last { usize::MAX } else { 1 });
            spans.push(span(
                &fit(text, widths.map(|width| width + 2).sum::<usize>().saturating_sub(2)),
                *tone,
            ));
            if is_last {
                break;
            }
        }
        Line::from(spans)
    }
}

/// Text within a width. A list loses its last items, and a name its middle.
pub fn shorten(text: &str, width: usize) -> Cow<'_, str> {
    let is_list = text::width(text) > width && !text.contains(['<', '{']);
    let ends =
        text.match_indices(" · ").chain(text.match_indices(", ")).map(|(at, _)| at).filter(|_| is_list);
    match ends.filter(|&at| text::width(&text[..at]) + 2 <= width).max() {
        Some(end) => format!("{} …", &text[..end]).into(),
        None => text::shorten(text, width),
    }
}

/// Text in a column, after the gap before it.
fn fit(text: &str, width: usize) -> String {
    let text = text::safe(text);
    let text = shorten(&text, width);
    format!("  {text}{}", " ".repeat(width.saturating_sub(text::width(&text))))
}

/// Gives each text the width that nearly all its items need, as far as there is room. The last
/// gives way first, and takes what is left.
fn share_room(list: &List, room: usize) -> Vec<usize> {
    const LEAST: usize = 12;
    let need = |(place, title): (usize, &&str)| {
        let is_followed = |item: &&Item| item.texts.get(place + 1).is_some_and(|next| !next.0.is_empty());
        let texts = list.items.iter().filter(is_followed).take(2000);
        let mut widths: Vec<usize> = texts.map(|item| text::width(&item.texts[place].0)).collect();
        widths.sort_unstable();
        widths.get(widths.len() * 99 / 100).map_or(0, |&width| width).max(title.len())
    };
    let columns = list.text_titles.len();
    let room = room.saturating_sub(2 * columns.saturating_sub(1));
    let mut widths: Vec<usize> =
        list.text_titles.iter().enumerate().take(columns.saturating_sub(1)).map(need).collect();
    // Where two texts would both be unreadable, the name gets it all.
    if columns == 2 && !list.needs_room && room < 3 * LEAST + 4 && widths[0] + LEAST > room {
        return vec![room + 2];
    }
    let for_last = (room / 3).max(LEAST).min(room / 2);
    while widths.iter().sum::<usize>() + for_last > room {
        let Some(widest) = widths.iter_mut().max() else { break };
        *widest = (*widest - 1).min(room);
    }
    widths.push(room - widths.iter().sum::<usize>());
    widths
}

fn bar(share: f64, width: usize) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = ((share / 100.0 * 8.0 * width as f64).round() as usize).clamp(1, 8 * width);
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}
