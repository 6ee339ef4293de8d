//! The colours of heat. Each step differs from the last in lightness, so none depends on hue.

use std::fmt::Write;

/// The share of a type's samples, in percent, at which each level after the first starts.
const STEPS: [f64; 4] = [1.0, 5.0, 15.0, 40.0];
pub const LEGEND: [&str; 6] = ["no samples", "<1%", "1–5%", "5–15%", "15–40%", "≥40%"];

/// For a light page, and for a dark one.
type Colour = (&'static str, &'static str);

const PAPER: Colour = ("#ffffff", "#0f1319");
const TEXT: Colour = ("#1b2028", "#e4e8ee");
const QUIET: Colour = ("#5b6675", "#98a3b3");
const EDGE: Colour = ("#cdd4de", "#343d4b");
const HATCH: Colour = ("#9aa5b5", "#566274");
/// The fill of each level, and the ink that is readable on it.
const LEVELS: [(Colour, Colour); 6] = [
    (("#f1f4f8", "#1b212b"), QUIET),
    (("#ffeeb0", "#45284f"), ("#3d2c00", "#f3e4f5")),
    (("#fecf66", "#7d2c5e"), ("#3a2500", "#ffffff")),
    (("#f99b3a", "#bd3f4c"), ("#2b1400", "#ffffff")),
    (("#c9491b", "#f28233"), ("#ffffff", "#1f0d00")),
    (("#7e1533", "#fcd750"), ("#ffffff", "#1f1600")),
];

/// From 1 to 5, for a share of a type's samples. Level 0 is for no samples at all.
pub fn level(share: f64) -> usize {
    1 + STEPS.iter().filter(|&&step| share >= step).count()
}

/// The style sheet of a page, which may switch between light and dark.
pub fn for_page() -> String {
    let either = |(light, dark): Colour| format!("light-dark({light},{dark})");
    let mut css = rules(either);
    for (name, colour) in [("paper", PAPER), ("text", TEXT), ("quiet", QUIET), ("edge", EDGE)] {
        let _ = write!(css, ":root{{--{name}:{}}}", either(colour));
    }
    for (level, (fill, _)) in LEVELS.into_iter().enumerate() {
        let _ = write!(css, ".h{level}{{--fill:{}}}", either(fill));
    }
    css + SHAPES
}

/// The style sheet of a picture alone, in the plain CSS that image viewers know.
pub fn for_file() -> String {
    let (light, dark) = (rules(|colour| colour.0.to_owned()), rules(|colour| colour.1.to_owned()));
    format!("{light}@media(prefers-color-scheme:dark){{{dark}}}{SHAPES}")
}

const SHAPES: &str = "\
.picture text{font-family:ui-monospace,'SF Mono',Menlo,Consolas,'DejaVu Sans Mono',monospace;font-size:11px;\
text-anchor:middle}\
.picture .start{text-anchor:start}.picture .end{text-anchor:end}.picture .small{font-size:9px}\
.picture .bold{font-weight:700}.picture .title{font-size:17px}\
.picture .hole rect{fill:url(#hatch)}.picture .faint rect{fill-opacity:.45;stroke-dasharray:3 2}";

fn rules(choose: impl Fn(Colour) -> String) -> String {
    let [paper, text, quiet, edge, hatch] = [PAPER, TEXT, QUIET, EDGE, HATCH].map(&choose);
    let mut css = format!(
        ".picture .paper{{fill:{paper}}}.picture text{{fill:{quiet}}}.picture .ink{{fill:{text}}}\
         .picture .h0 rect,.picture .hole rect,.picture .faint rect{{stroke:{edge}}}\
         .picture pattern path{{stroke:{hatch}}}"
    );
    for (level, (fill, ink)) in LEVELS.into_iter().enumerate() {
        let (fill, ink) = (choose(fill), choose(ink));
        let _ = write!(css, ".picture .h{level} rect{{fill:{fill}}}.picture .h{level} text{{fill:{ink}}}");
    }
    css + &format!(".picture .faint:not(.h0) text{{fill:{text}}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As WCAG defines it.
    fn luminance(colour: &str) -> f64 {
        let linear = |at: usize| {
            let value = f64::from(u8::from_str_radix(&colour[at..at + 2], 16).unwrap()) / 255.0;
            if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
        };
        0.2126 * linear(1) + 0.7152 * linear(3) + 0.0722 * linear(5) + 0.05
    }

    #[test]
    fn heat_can_be_read_without_hue() {
        for pair in LEVELS[1..].windows(2) {
            let (colder, hotter) = (pair[0].0, pair[1].0);
            assert!(luminance(colder.0) / luminance(hotter.0) > 1.2, "{colder:?}");
            assert!(luminance(hotter.1) / luminance(colder.1) > 1.2, "{colder:?}");
        }
    }

    #[test]
    fn labels_have_the_contrast_that_wcag_asks_for() {
        for (fill, ink) in LEVELS {
            for ratio in [luminance(fill.0) / luminance(ink.0), luminance(fill.1) / luminance(ink.1)] {
                assert!(ratio.max(1.0 / ratio) >= 4.5, "{fill:?}");
            }
        }
    }
}
