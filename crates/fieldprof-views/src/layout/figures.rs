//! The columns of figures to the left of a layout.

use fieldprof_profile::{Event, Profile};

use crate::output::terminal::Style;
use crate::output::text::{figure, safe, width};
use crate::tree::{Heat, counters, mean_latency};

const GAP: &str = "  ";

/// One line's figures, as plain text.
#[derive(Clone, Default)]
pub struct Figures {
    cells: Vec<(String, Style)>,
    /// Whether some are marked `~`, since their samples may as well belong to a neighbouring access.
    pub is_approximate: bool,
}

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
        Figures {
            cells: titles.into_iter().map(|title| (title, Style::Dim)).collect(),
            is_approximate: false,
        }
    }

    pub fn figures(&self, heat: &Heat) -> Figures {
        let mut figures = Figures::default();
        for (index, event) in self.events.iter().enumerate().filter(|_| !heat.is_empty()) {
            let counts = heat.counts(index);
            let (percent, is_approximate) = (event.percent(&counts), counts.approximate > counts.samples / 2);
            let text = format!("{percent:.1}%{}", if is_approximate { '~' } else { ' ' });
            figures.cells.push(if counts.samples > 0 {
                (text, Style::heat(percent))
            } else {
                Default::default()
            });
            figures.is_approximate |= is_approximate;
            let latency = self.has_latency[index].then(|| mean_latency(&counts).unwrap_or(0));
            let numbers =
                [counts.samples, counts.loads, counts.stores].into_iter().chain(counters(event, &counts));
            figures.cells.extend(numbers.chain(latency).map(|number| (figure(number), Style::Plain)));
        }
        figures
    }
}

impl Figures {
    /// Without the colours of heat, for sums that other lines already show.
    pub fn dimmed(self) -> Self {
        Self {
            cells: self.cells.into_iter().map(|(text, _)| (text, Style::Dim)).collect(),
            is_approximate: false,
        }
    }

    /// Grows the columns' widths to fit.
    pub fn widen(&self, widths: &mut Vec<usize>) {
        widths.resize(widths.len().max(self.cells.len()), 0);
        widths.iter_mut().zip(&self.cells).for_each(|(widest, (text, _))| *widest = width(text).max(*widest));
    }

    pub fn render(&self, widths: &[usize]) -> String {
        let cell = |(column, &widest): (usize, &usize)| {
            let (text, style) =
                self.cells.get(column).map_or(("", Style::Plain), |(text, style)| (text, *style));
            format!("{}{}{GAP}", " ".repeat(widest - width(text)), style.paint(text))
        };
        widths.iter().enumerate().map(cell).collect()
    }
}
