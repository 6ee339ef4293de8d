//! Draws the screen on show: title, list, what there is to say of the chosen item, and keys.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Paragraph, Wrap};

use super::app::{App, Mode, Page};
use super::help;
use super::list::{Hint, Piece, SEARCH, Tone};
use super::style::span;
use super::table::{self, Table};
use crate::output::text::{self, counted, thousands};

/// Items that stay on show beyond the chosen one.
const CONTEXT: usize = 2;

pub fn screen(frame: &mut Frame, app: &mut App) {
    let page = &app.page;
    let description = page.chosen().map(|id| page.screen.describe(&app.data, id)).unwrap_or_default();
    let description_height = if frame.area().height >= 16 { description.len().max(2) as u16 + 1 } else { 0 };
    let heights = [1, 1, 1].map(Constraint::Length).into_iter().chain([Constraint::Fill(1)]);
    let heights = heights.chain([description_height, 1].map(Constraint::Length));
    let [title, caption, header, body, about, footer] = Layout::vertical(heights).areas(frame.area());

    draw_title(frame, title, app);
    let place = match page.list.items.len() {
        0 => String::new(),
        items => format!(
            "by {} · {}/{}",
            page.order.label(),
            thousands(page.cursor as u64 + 1),
            thousands(items as u64)
        ),
    };
    draw_ends(frame, caption, &page.list.caption, &place, Style::new());
    draw_list(frame, header, body, &mut app.page);
    draw_description(frame, about, &description);
    draw_footer(frame, footer, app);
    match app.mode {
        Mode::Help => help::keys(frame, !app.data.profile.warnings.is_empty()),
        Mode::Warnings => help::warnings(frame, &app.data.profile.warnings),
        Mode::Browse | Mode::Search => {}
    }
}

fn draw_title(frame: &mut Frame, area: Rect, app: &App) {
    let event = &app.data.profile.events[app.data.event];
    let right = format!("{} · {}", text::shorten(&event.name, 24), counted(event.samples, "sample"));
    let room = usize::from(area.width).saturating_sub(text::width(&right) + 4);
    let mut steps: Vec<String> =
        app.behind.iter().chain([&app.page]).map(|page| page.screen.name()).collect();
    let mut lead = "";
    while steps.len() > 1 && text::width(&steps.join(" › ")) + lead.len() > room {
        steps.remove(0);
        lead = "… › ";
    }
    draw_ends(frame, area, &format!("{lead}{}", steps.join(" › ")), &right, Style::new().reversed().bold());
}

/// A line with text at each end. The left gives way.
fn draw_ends(frame: &mut Frame, area: Rect, left: &str, right: &str, style: Style) {
    let (left, right) = (text::safe(left), text::safe(right));
    let room = usize::from(area.width).saturating_sub(text::width(&right) + 4);
    let left = table::shorten(&left, room);
    let line = format!(" {left}{}  {right} ", " ".repeat(room.saturating_sub(text::width(&left))));
    frame.render_widget(Line::from(span(&line, Tone::Plain)).style(style), area);
}

fn draw_list(frame: &mut Frame, header: Rect, body: Rect, page: &mut Page) {
    let (items, height) = (&page.list.items, usize::from(body.height));
    if items.is_empty() {
        let why = if page.search.is_empty() {
            "No samples of this event; e switches it"
        } else {
            "Nothing matches"
        };
        return frame.render_widget(span(&format!(" {why}"), Tone::Quiet), body);
    }
    let context = CONTEXT.min(height.saturating_sub(1) / 2);
    let top = page.top.unwrap_or(page.cursor.saturating_sub(height / 2));
    let top =
        top.max((page.cursor + context + 1).saturating_sub(height)).min(page.cursor.saturating_sub(context));
    let top = top.min(items.len().saturating_sub(height));
    (page.top, page.height) = (Some(top), height.max(1));

    let table = Table::new(&page.list, body.width.into());
    frame.render_widget(table.header(), header);
    for ((place, item), area) in items.iter().enumerate().skip(top).zip(body.rows()) {
        let is_chosen = place == page.cursor;
        frame.render_widget(table.line(item, is_chosen), area);
        if is_chosen {
            // The figures before it keep their colour, which would turn into a block.
            let rest = Rect { x: area.x + table.heat_width().min(area.width), ..area }.intersection(area);
            let style = Style::new().fg(Color::Reset).remove_modifier(Modifier::DIM).reversed();
            frame.buffer_mut().set_style(rest, style);
        }
    }
}

fn draw_description(frame: &mut Frame, area: Rect, description: &[Vec<Piece>]) {
    let rule = Block::new().borders(Borders::TOP).border_style(Style::new().dim());
    let inner = rule.inner(area).inner(Margin::new(1, 0));
    frame.render_widget(rule, area);
    let line =
        |pieces: &Vec<Piece>| pieces.iter().map(|Piece(text, tone)| span(text, *tone)).collect::<Line>();
    let paragraph = Paragraph::new(description.iter().map(line).collect::<Vec<_>>());
    frame.render_widget(
        if description.len() == 1 { paragraph.wrap(Wrap { trim: true }) } else { paragraph },
        inner,
    );
}

fn draw_footer(frame: &mut Frame, area: Rect, app: &App) {
    let search = &app.page.search;
    if app.mode == Mode::Search {
        let prompt = span(&format!(" /{search}"), Tone::Strong);
        frame.set_cursor_position((
            prompt.width().min(usize::from(area.width.saturating_sub(1))) as u16,
            area.y,
        ));
        return frame.render_widget(prompt, area);
    }
    if let Some(message) = app.message {
        return frame.render_widget(span(&format!(" {message}"), Tone::Strong), area);
    }
    let shown_search = format!("/{}", text::shorten(search, 16).replace(' ', "␣"));
    let mut keys = app.page.screen.keys().to_vec();
    if !search.is_empty() {
        keys.retain(|&hint| hint != SEARCH);
        keys.insert(0, (&shown_search, "Esc clears"));
    }
    keys.extend((app.data.profile.events.len() > 1).then_some(("e", "event")));
    let always = [if app.behind.is_empty() { ("q", "quit") } else { ("Esc", "back") }, ("?", "help")];
    let length = |(key, action): &Hint| key.len() + action.len() + 3;
    while keys.iter().chain(&always).map(length).sum::<usize>() > area.width.into() && keys.pop().is_some() {}
    let key = |(key, action): &Hint| {
        [span(&format!(" {key}"), Tone::Accent), span(&format!(" {action} "), Tone::Plain)]
    };
    frame.render_widget(keys.iter().chain(&always).flat_map(key).collect::<Line>(), area);
}
