//! The columns of figures to the left of a layout.

use fieldprof_profile::{Counts, Event, Profile};

use crate::output::terminal::Style;
use crate::output::text::{safe, thousands, width};
use crate::tree::Heat;

const GAP: &str = "  ";
/// Follows a percentage whose samples may as well belong to a neighbouring access.
const APPROXIMATE: char = '~';

/// One line's figures, as plain text.
#[derive(Clone, Default)]
pub struct Figures(Vec<(String, Style)>);

/// Which figures a profile has.
pub struct Columns<'p> {
    pub events: &'p [Event],
    /// By event.
    has_latency: Vec<bool>,
}

impl<'p> Columns<'p> {
    pub fn of(profile: &'p Profile) -> Self {
        let mut has_latency = vec![false; profile.events.len()];
        profile.rows.iter().for_each(|row| has_latency[row.event] |= row.counts.latency() > 0);
        Self { events: &profile.events, has_latency }
    }

    pub fn titles(&self) -> Figures {
        let mut titles = Vec::new();
        for (event, &has_latency) in self.events.iter().zip(&self.has_latency) {
            let first = if self.events.len() == 1 { "percent".into() } else { safe(&event.name) };
            titles.extend([format!("{first} "), "samples".into(), "loads".into(), "stores".into()]);
            titles.extend(event.counters.iter().map(|counter| safe(counter).into_owned()));
            titles.extend(has_latency.then(|| "mean latency".to_owned()));
        }
        Figures(titles.into_iter().map(|title| (title, Style::Dim)).collect())
    }

    pub fn figures(&self, heat: &Heat) -> Figures {
        let mut cells = Vec::new();
        for (index, event) in self.events.iter().enumerate().filter(|_| !heat.is_empty()) {
            let counts = heat.counts(index);
            cells.push(percent(event, &counts));
            let counters =
                counts.counters.iter().copied().chain(std::iter::repeat(0)).take(event.counters.len());
            let latency = counts.memory.as_ref().and_then(|memory| memory.mean_latency());
            let latency = self.has_latency[index].then(|| latency.unwrap_or(0.0).round() as u64);
            let numbers =
                [counts.samples, counts.loads, counts.stores].into_iter().chain(counters).chain(latency);
            cells.extend(numbers.map(|n| (if n == 0 { String::new() } else { thousands(n) }, Style::Plain)));
        }
        Figures(cells)
    }
}

fn percent(event: &Event, counts: &Counts) -> (String, Style) {
    if counts.samples == 0 {
        return Default::default();
    }
    let percent = event.percent(counts);
    let mark = if counts.approximate > counts.samples / 2 { APPROXIMATE } else { ' ' };
    (format!("{percent:.1}%{mark}"), Style::heat(percent))
}

impl Figures {
    pub fn is_approximate(&self) -> bool {
        self.0.iter().any(|(text, style)| *style != Style::Dim && text.ends_with(APPROXIMATE))
    }

    /// Without the colours of heat, for sums that other lines already show.
    pub fn dimmed(self) -> Self {
        Self(self.0.into_iter().map(|(text, _)| (text, Style::Dim)).collect())
    }

    /// Grows the columns' widths to fit.
    pub fn widen(&self, widths: &mut Vec<usize>) {
        widths.resize(widths.len().max(self.0.len()), 0);
        widths.iter_mut().zip(&self.0).for_each(|(widest, (text, _))| *widest = width(text).max(*widest));
    }

    pub fn render(&self, widths: &[usize]) -> String {
        let cell = |(column, &widest): (usize, &usize)| {
            let (text, style) = self.0.get(column).map_or(("", Style::Plain), |(text, style)| (text, *style));
            format!("{}{}{GAP}", " ".repeat(widest - width(text)), style.paint(text))
        };
        widths.iter().enumerate().map(cell).collect()
    }
}
