//! What kind of samples a profile has, and how far they can be trusted.

use fieldprof_profile::{Event, Profile};
use serde::Serialize;

use crate::output::terminal::Style;
use crate::output::text::{counted, safe, thousands, wrap};

/// The lines that head a view, each with its newline.
pub fn render(profile: &Profile) -> String {
    let mut text = String::new();
    for event in &profile.events {
        let time = if event.is_timer && event.period > 0 {
            format!(" ({:.2} s)", event.period as f64 / 1e9)
        } else {
            String::new()
        };
        let title = format!("{} of {}", counted(event.samples, "sample"), safe(&event.name));
        text += &wrap(&format!("{title}{time}, {}", precision(event)), 0).replacen(
            &title,
            &Style::Bold.paint(&title),
            1,
        );
    }
    text.extend(headline(profile).map(|line| wrap(&safe(&line), 0)));
    if profile.events.is_empty() {
        text += "No samples\n";
    }
    let gaps = [
        (profile.lost, format!("{} lost", counted(profile.lost, "sample"))),
        (profile.throttled, format!("sampling throttled {}", counted(profile.throttled, "time"))),
        (profile.filtered, format!("{} filtered out", counted(profile.filtered, "sample"))),
    ];
    let gaps = gaps.into_iter().filter(|&(count, _)| count > 0).map(|(_, text)| text);
    let gaps: Vec<_> = gaps.chain(unsampled(profile.cpu_time, profile.unsampled_time)).collect();
    if !gaps.is_empty() {
        text += &wrap(&format!("Not counted: {}", gaps.join("; ")), 0);
    }
    text
}

/// How much of the first event that can be judged waits for data.
pub fn headline(profile: &Profile) -> Option<String> {
    (0..profile.events.len().min(4)).find_map(|event| crate::locality::headline(profile, event))
}

/// The CPU time that no sample stands for, if it is enough to matter.
pub fn unsampled(cpu_time: u64, unsampled_time: u64) -> Option<String> {
    const NOTABLE_PERCENT: f64 = 5.0;
    let percent = 100.0 * unsampled_time as f64 / cpu_time as f64;
    let seconds = unsampled_time as f64 / 1e9;
    (percent >= NOTABLE_PERCENT && seconds >= 0.005)
        .then(|| format!("{seconds:.2} s of CPU time ({percent:.0}%) in the kernel or in very short tasks"))
}

pub fn precision(event: &Event) -> String {
    let late = match event.is_timer {
        true => ("timer", "timer: charged to the access that stalled"),
        false => ("unknown skid (their members are approximate)", "unknown skid: members are approximate"),
    };
    let kinds = [
        (event.exact, ("exact", "all exact")),
        (event.constant_skid, ("constant skid", "constant skid: each is moved back one instruction")),
        (event.unknown_skid(), late),
    ];
    match kinds.iter().filter(|&&(samples, _)| samples > 0).collect::<Vec<_>>()[..] {
        [] => "none counted".to_owned(),
        [(_, (_, alone))] => (*alone).to_owned(),
        ref mix => {
            let part =
                |(samples, (name, _)): &&(u64, (&str, &str))| format!("{} {name}", thousands(*samples));
            mix.iter().map(part).collect::<Vec<_>>().join(", ")
        }
    }
}

/// An event in JSON.
#[derive(Serialize)]
pub struct EventData<'a> {
    name: &'a str,
    samples: u64,
    period: u64,
    timer: bool,
    exact_samples: u64,
    constant_skid_samples: u64,
    unknown_skid_samples: u64,
}

impl<'a> From<&'a Event> for EventData<'a> {
    fn from(event: &'a Event) -> Self {
        Self {
            name: &event.name,
            samples: event.samples,
            period: event.period,
            timer: event.is_timer,
            exact_samples: event.exact,
            constant_skid_samples: event.constant_skid,
            unknown_skid_samples: event.unknown_skid(),
        }
    }
}
