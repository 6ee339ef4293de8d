//! perf's event syntax: `cycles:pp`, `r1a8`, `cpu/event=0xcd,ldlat=30/u`, `mem:0x1000/8:w`, `{a,b}:S`.

use std::str::FromStr;

use fieldprof_perfdata::abi::breakpoint;

use crate::error::Error;

const MAX_EVENTS: usize = 1024;

/// Events and groups, as given to `-e`.
#[derive(Clone, Debug, Default)]
pub struct EventList(pub(crate) Vec<Vec<Spec>>);

#[derive(Clone, Debug)]
pub(crate) struct Spec {
    /// As typed, without its group's modifiers.
    pub text: String,
    pub head: Head,
    pub terms: Vec<Term>,
    pub modifiers: Modifiers,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Head {
    /// An event, or a PMU if terms follow.
    Name(String),
    Breakpoint {
        address: u64,
        length: Option<u64>,
        access: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Term {
    pub key: String,
    pub value: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Modifiers {
    pub user: bool,
    pub kernel: bool,
    pub hypervisor: bool,
    pub host: bool,
    pub guest: bool,
    pub non_idle: bool,
    pub precise: u8,
    pub most_precise: bool,
    pub read_group: bool,
    pub pinned: bool,
    pub exclusive: bool,
}

impl Modifiers {
    /// Adds `letters`, of which the `p`s are a level and not an increase.
    fn add(&mut self, letters: &str) -> Result<(), String> {
        let precise = letters.matches('p').count();
        if precise > 3 {
            return Err("the highest precision is :ppp".into());
        }
        self.precise = self.precise.max(precise as u8);
        for letter in letters.chars().filter(|&letter| letter != 'p') {
            *match letter {
                'u' => &mut self.user,
                'k' => &mut self.kernel,
                'h' => &mut self.hypervisor,
                'H' => &mut self.host,
                'G' => &mut self.guest,
                'I' => &mut self.non_idle,
                'P' => &mut self.most_precise,
                'S' => &mut self.read_group,
                'D' => &mut self.pinned,
                'e' => &mut self.exclusive,
                _ if letters.len() > 4 => {
                    return Err(format!(
                        "`{letters}` is no list of modifiers, and tracepoints, which name no data access, \
                         are not supported"
                    ));
                }
                _ => return Err(format!("`{letter}` is no modifier; they are u k h H G I p P S D e")),
            } = true;
        }
        Ok(())
    }
}

impl EventList {
    /// Adds the events of another `-e`.
    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl FromStr for EventList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Parser { rest: text }.list().map(Self).map_err(Error::Usage)
    }
}

/// A decimal or `0x` number.
pub(crate) fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// Terms as sysfs lists them for a named event.
pub(crate) fn terms(text: &str) -> Result<Vec<Term>, String> {
    Parser { rest: text }.terms()
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.trim_start().strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c)).unwrap_or(text.len());
        self.rest = &text[end..];
        &text[..end]
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} before `{rest}`"),
        }
    }

    fn required_word(&mut self, what: &str) -> Result<&'a str, String> {
        Some(self.word()).filter(|word| !word.is_empty()).ok_or_else(|| self.expected(what))
    }

    fn separated<T>(&mut self, item: impl Fn(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn list(&mut self) -> Result<Vec<Vec<Spec>>, String> {
        let groups = self.separated(Self::group)?;
        if !self.rest.trim().is_empty() {
            return Err(self.expected("a comma"));
        }
        if groups.iter().map(Vec::len).sum::<usize>() > MAX_EVENTS {
            return Err(format!("there are more than {MAX_EVENTS} events"));
        }
        Ok(groups)
    }

    fn group(&mut self) -> Result<Vec<Spec>, String> {
        let start = self.rest;
        // A group may have a name, which means nothing to us.
        self.word();
        if !self.eat("{") {
            self.rest = start;
            return Ok(vec![self.event()?]);
        }
        let mut members = self.separated(Self::event)?;
        if !self.eat("}") {
            return Err(self.expected("`}`"));
        }
        if self.eat(":") {
            let letters = self.required_word("modifiers")?;
            members.iter_mut().try_for_each(|member| member.modifiers.add(letters))?;
        }
        Ok(members)
    }

    fn event(&mut self) -> Result<Spec, String> {
        let start = self.rest;
        let head = if self.eat("mem:") {
            self.breakpoint()?
        } else {
            Head::Name(self.required_word("an event")?.into())
        };
        let (mut terms, mut modifiers) = (Vec::new(), Modifiers::default());
        if self.eat("/") {
            if !self.eat("/") {
                terms = self.terms()?;
                if !self.eat("/") {
                    return Err(self.expected("`/`"));
                }
            }
            modifiers.add(self.word())?;
        }
        if self.eat(":") {
            modifiers.add(self.required_word("modifiers")?)?;
        }
        Ok(Spec { text: start[..start.len() - self.rest.len()].trim().into(), head, terms, modifiers })
    }

    /// `ADDRESS[/LENGTH][:ACCESS]`
    fn breakpoint(&mut self) -> Result<Head, String> {
        let address = number(self.word()).ok_or("a breakpoint looks like mem:0x404040/8:w")?;
        let length = self.optional("/", number);
        let access = self.optional(":", |letters| {
            let bit = |letter| match letter {
                'r' => Some(breakpoint::READ),
                'w' => Some(breakpoint::WRITE),
                'x' => Some(breakpoint::EXECUTE),
                _ => None,
            };
            letters
                .chars()
                .try_fold(0, |access, letter| Some(access | bit(letter)?))
                .filter(|&bits| bits != 0)
        });
        Ok(Head::Breakpoint {
            address,
            length,
            access: access.unwrap_or(breakpoint::READ | breakpoint::WRITE),
        })
    }

    /// The word after `prefix`, consumed only if `parse` accepts it.
    fn optional<T>(&mut self, prefix: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let start = self.rest;
        let value = if self.eat(prefix) { parse(self.word()) } else { None };
        if value.is_none() {
            self.rest = start;
        }
        value
    }

    fn terms(&mut self) -> Result<Vec<Term>, String> {
        self.separated(|parser| {
            let key = parser.required_word("a term")?.into();
            let value = if parser.eat("=") { Some(parser.value()?.into()) } else { None };
            Ok(Term { key, value })
        })
    }

    fn value(&mut self) -> Result<&'a str, String> {
        if !self.eat("'") {
            return self.required_word("a value");
        }
        let (quoted, rest) = self.rest.split_once('\'').ok_or("a quote is not closed")?;
        self.rest = rest;
        Ok(quoted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Vec<Vec<Spec>> {
        text.parse::<EventList>().unwrap().0
    }

    #[test]
    fn commas_inside_terms_and_groups_do_not_split_the_list() {
        let groups = parse("cycles:pp, g{cpu/event=0xcd,ldlat=30/P,r1a8:u}:S,ibs_op//");
        let texts: Vec<Vec<_>> =
            groups.iter().map(|group| group.iter().map(|e| &*e.text).collect()).collect();
        assert_eq!(texts, [vec!["cycles:pp"], vec!["cpu/event=0xcd,ldlat=30/P", "r1a8:u"], vec!["ibs_op//"]]);
        assert_eq!(groups[0][0].modifiers.precise, 2);
        assert!(groups[1].iter().all(|event| event.modifiers.read_group));
        assert_eq!(groups[1][0].terms[1], Term { key: "ldlat".into(), value: Some("30".into()) });
    }

    #[test]
    fn breakpoints_have_optional_parts() {
        let head = |text| parse(text).remove(0).remove(0).head;
        assert_eq!(head("mem:0x10/4:w:u"), Head::Breakpoint { address: 16, length: Some(4), access: 2 });
        assert_eq!(head("mem:16:u"), Head::Breakpoint { address: 16, length: None, access: 3 });
        assert_eq!(head("mem:16/period=9/"), head("mem:16"));
    }

    #[test]
    fn mistakes_are_located() {
        let error = |text: &str| text.parse::<EventList>().unwrap_err().to_string();
        assert_eq!(error("{a,b"), "expected `}` at the end");
        assert_eq!(error("cpu/event=1"), "expected `/` at the end");
        assert_eq!(error("a,,b"), "expected an event before `,b`");
        assert_eq!(error("{a,{b}}"), "expected an event before `{b}}`");
        assert!(error("cycles:z").starts_with("`z` is no modifier"));
        assert!(error("cycles:pppp").contains(":ppp"));
        assert!(error("sched:sched_switch").contains("tracepoints"));
    }
}
