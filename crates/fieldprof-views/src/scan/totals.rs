//! How many accesses get a type, by reason and by mnemonic.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use fieldprof_flow::{Access, Reason, Storage};
use fieldprof_program::Program;
use fieldprof_types::Language;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::output::csv;
use crate::output::table::{Cell, Column, Table};
use crate::output::terminal::Style;
use crate::output::text::{counted, safe, thousands, wrap};

/// The default view has room for this many mnemonics.
const MNEMONICS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Member,
    Scalar,
    Local,
    Unknown(Reason),
}

impl Outcome {
    fn key(self) -> &'static str {
        match self {
            Self::Member => "member",
            Self::Scalar => "scalar",
            Self::Local => "local",
            Self::Unknown(reason) => reason.key(),
        }
    }

    /// Its label and meaning.
    fn words(self, language: Language) -> [&'static str; 2] {
        match self {
            Self::Member => ["typed: member", "a member of a struct, class, union or enum"],
            Self::Scalar => ["typed: no member", "a scalar, or an array of them"],
            Self::Local => ["typed: on the stack", "a local variable"],
            Self::Unknown(reason) => [reason.label(), reason.remedy(language)],
        }
    }

    fn is_stack(self) -> bool {
        matches!(self, Self::Local | Self::Unknown(Reason::Stack | Reason::StackCanary))
    }

    fn is_typed(self) -> bool {
        !matches!(self, Self::Unknown(_))
    }
}

/// Accesses that are not to the stack.
#[derive(Clone, Copy, Default)]
struct Share {
    all: u64,
    typed: u64,
}

impl Share {
    fn add(&mut self, other: Self) {
        self.all += other.all;
        self.typed += other.typed;
    }

    fn percent(self) -> f64 {
        percent(self.typed, self.all)
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

#[derive(Default)]
pub struct Totals {
    functions: u64,
    /// The functions that could not be analysed.
    skipped: BTreeMap<Reason, u64>,
    outcomes: BTreeMap<Outcome, u64>,
    mnemonics: BTreeMap<String, Share>,
}

impl Totals {
    pub fn count_function(&mut self, failure: Option<Reason>) {
        self.functions += 1;
        failure.into_iter().for_each(|reason| *self.skipped.entry(reason).or_default() += 1);
    }

    pub fn count_access(&mut self, program: &Program, access: &Access) {
        let outcome = match &access.target {
            Ok(target) if target.storage == Storage::Stack => Outcome::Local,
            Ok(target) if target.member.text.is_empty() => Outcome::Scalar,
            Ok(_) => Outcome::Member,
            Err(reason) => Outcome::Unknown(*reason),
        };
        *self.outcomes.entry(outcome).or_default() += 1;
        if !outcome.is_stack() {
            let share =
                self.mnemonics.entry(program.mnemonic(access.address).unwrap_or_default()).or_default();
            share.add(Share { all: 1, typed: outcome.is_typed().into() });
        }
    }

    pub fn add(&mut self, other: Self) {
        self.functions += other.functions;
        other
            .skipped
            .into_iter()
            .for_each(|(reason, count)| *self.skipped.entry(reason).or_default() += count);
        other
            .outcomes
            .into_iter()
            .for_each(|(outcome, count)| *self.outcomes.entry(outcome).or_default() += count);
        other
            .mnemonics
            .into_iter()
            .for_each(|(name, share)| self.mnemonics.entry(name).or_default().add(share));
    }

    fn accesses(&self) -> u64 {
        self.outcomes.values().sum()
    }

    fn off_stack(&self) -> Share {
        let mut sum = Share::default();
        self.mnemonics.values().for_each(|&share| sum.add(share));
        sum
    }

    fn by_outcome(&self) -> Vec<(Outcome, u64)> {
        let mut all: Vec<_> = self.outcomes.iter().map(|(&outcome, &count)| (outcome, count)).collect();
        all.sort_by_key(|&(outcome, count)| (!outcome.is_typed(), std::cmp::Reverse(count)));
        all
    }

    fn by_mnemonic(&self) -> Vec<(&str, Share)> {
        let mut all: Vec<_> = self.mnemonics.iter().map(|(name, &share)| (&**name, share)).collect();
        all.sort_by_key(|(_, share)| std::cmp::Reverse(share.all));
        all
    }

    /// What to tell the user if most of the binary lacks types.
    pub fn lack_of_debug_info(&self, language: Language) -> Option<String> {
        let is_common = |&reason: &Reason| {
            self.outcomes
                .get(&Outcome::Unknown(reason))
                .is_some_and(|&count| count > self.off_stack().all / 2)
        };
        let reason = [Reason::NoDebugInfo, Reason::LineTablesOnly, Reason::BadDebugInfo]
            .into_iter()
            .find(is_common)?;
        // Rust's standard library comes without types, whatever the program's own settings are.
        (language != Language::Rust || self.off_stack().typed == 0).then_some(())?;
        Some(format!("{}; {}", reason.label(), reason.remedy(language)))
    }

    pub fn render(&self, binary: &Path, language: Language, reasons: bool, mnemonics: bool) -> String {
        let (accesses, share) = (self.accesses(), self.off_stack());
        let name = binary.display().to_string();
        let mut out = format!(
            "{}: {} accesses in {}\n",
            safe(&name),
            thousands(accesses),
            counted(self.functions, "function")
        );
        let typed = Style::Bold.paint(&format!("{:.1}% typed", share.percent()));
        let _ = writeln!(
            out,
            "{typed}: {} of the {} non-stack accesses",
            thousands(share.typed),
            thousands(share.all)
        );
        for (reason, &count) in &self.skipped {
            out += &wrap(
                &format!(
                    "{} not analysed ({}): {}",
                    counted(count, "function"),
                    reason.label(),
                    reason.remedy(language)
                ),
                0,
            );
        }
        if reasons {
            let mut table = Table::new([
                Column::number("accesses"),
                Column::number("percent"),
                Column::text("answer"),
                Column::text("meaning"),
            ]);
            for (outcome, count) in self.by_outcome() {
                let [label, meaning] = outcome.words(language);
                let share = format!("{:.1}%", percent(count, accesses));
                table.push([
                    Cell::count(count),
                    share.into(),
                    label.into(),
                    Cell::styled(meaning, Style::Dim),
                ]);
            }
            out += &format!("\n{}", table.render());
        }
        if mnemonics {
            let numbers = ["non-stack", "typed", "unknown"].map(Column::number);
            let mut table = Table::new(numbers.into_iter().chain([Column::text("mnemonic")]));
            let all = self.by_mnemonic();
            let (shown, hidden) = all.split_at(if reasons { all.len().min(MNEMONICS) } else { all.len() });
            let mut rest = Share::default();
            hidden.iter().for_each(|&(_, share)| rest.add(share));
            let more = format!("… {} more: see --insn-stat", hidden.len());
            for (name, share) in shown.iter().copied().chain((rest.all > 0).then_some((&*more, rest))) {
                let typed = format!("{:.1}%", share.percent());
                table.push([
                    Cell::count(share.all),
                    typed.into(),
                    Cell::count(share.all - share.typed),
                    name.into(),
                ]);
            }
            out += &format!("\n{}", table.render());
        }
        out
    }

    pub fn print_csv(&self, reasons: bool, mnemonics: bool) -> anyhow::Result<()> {
        let row = |by: &str, key: &str, all: u64, typed: u64| {
            vec![by.to_owned(), key.to_owned(), all.to_string(), typed.to_string()]
        };
        let outcomes = self.by_outcome().into_iter().filter(|_| reasons);
        let outcomes = outcomes
            .map(|(outcome, n)| row("answer", outcome.key(), n, if outcome.is_typed() { n } else { 0 }));
        let names = self.by_mnemonic().into_iter().filter(|_| mnemonics);
        let names = names.map(|(name, share)| row("mnemonic", name, share.all, share.typed));
        csv::print(["by", "key", "accesses", "typed"], outcomes.chain(names))
    }
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let share = self.off_stack();
        let unknown = self.by_outcome().into_iter().filter(|(outcome, _)| !outcome.is_typed());
        let reasons = unknown.map(|(outcome, count)| json!({ "reason": outcome.key(), "accesses": count }));
        let mnemonic = |(name, share): (&str, Share)| json!({ "mnemonic": name, "non_stack": share.all, "non_stack_typed": share.typed });
        let skipped =
            self.skipped.iter().map(|(reason, count)| json!({ "reason": reason.key(), "functions": count }));
        let typed = self.outcomes.iter().filter(|(outcome, _)| outcome.is_typed()).map(|(_, count)| count);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("functions", &self.functions)?;
        map.serialize_entry("accesses", &self.accesses())?;
        map.serialize_entry("typed", &typed.sum::<u64>())?;
        map.serialize_entry("non_stack", &share.all)?;
        map.serialize_entry("non_stack_typed", &share.typed)?;
        map.serialize_entry("non_stack_typed_percent", &share.percent())?;
        map.serialize_entry("reasons", &reasons.collect::<Vec<_>>())?;
        map.serialize_entry("mnemonics", &self.by_mnemonic().into_iter().map(mnemonic).collect::<Vec<_>>())?;
        map.serialize_entry("not_analysed", &skipped.collect::<Vec<_>>())?;
        map.end()
    }
}
