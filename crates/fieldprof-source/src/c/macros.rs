//! Expands a project's own macros, which hide members, casts and initialisers from a parser.
//!
//! The compiler's flags are not known, so every branch of an `#if` stays, and of a macro's several
//! definitions the longest counts.

use hashbrown::HashMap;

use super::tokens::{Line, Token};
use super::{deduced, routines};

/// Macros may be used this deep within the arguments of others.
const MOST_DEPTH: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct Macro<'a> {
    parameters: Option<&'a [Token<'a>]>,
    body: &'a [Token<'a>],
}

/// A parameter's name, and its argument as written and, once that is needed, expanded.
type Argument<'t, 'a> = (&'a str, &'t [Token<'a>], Option<Vec<Token<'a>>>);

#[derive(Default)]
pub(super) struct Macros<'a>(HashMap<&'a str, Macro<'a>>);

impl<'a> Macros<'a> {
    pub fn add(&mut self, lines: &'a [Line<'a>]) {
        for line in lines {
            let Line::Directive(tokens) = line else { continue };
            let [_, word, name, rest @ ..] = &tokens[..] else { continue };
            if word.text != "define" || routines::keeps_its_name(&name.text) {
                continue;
            }
            let takes_arguments =
                rest.first().is_some_and(|it| it.text == "(" && it.origin.start == name.origin.end);
            let new = match rest.iter().position(|token| token.text == ")").filter(|_| takes_arguments) {
                Some(end) => Macro { parameters: Some(&rest[1..end]), body: &rest[end + 1..] },
                None => Macro { parameters: None, body: rest },
            };
            let known = self.0.entry(&name.text).or_insert(new);
            *known = if new.body.len() > known.body.len() { new } else { *known };
        }
    }
}

pub(super) struct Expander<'m, 'a> {
    /// The file's own, and those of all headers.
    pub macros: [&'m Macros<'a>; 2],
    /// How many more tokens may be made.
    pub budget: usize,
    /// The macros that are being expanded.
    pub active: Vec<&'a str>,
}

impl<'a> Expander<'_, 'a> {
    /// `None` if the result would be too large.
    pub fn expand(&mut self, tokens: &[Token<'a>], depth: usize) -> Option<Vec<Token<'a>>> {
        // `None` marks the end of a macro's body.
        let mut pending: Vec<Option<Token>> = tokens.iter().rev().cloned().map(Some).collect();
        let mut done = Vec::with_capacity(tokens.len());
        while let Some(token) = self.next(&mut pending) {
            let known = self.macros.iter().find_map(|macros| macros.0.get_key_value(&*token.text));
            let is_called = || pending.iter().rev().flatten().next().is_some_and(|next| next.text == "(");
            if deduced::KEYWORDS.contains(&&*token.text) && is_called() {
                let (operand, _) = self.parenthesised(&mut pending);
                let operand = self.expand(&operand, Some(depth + 1).filter(|&it| it < MOST_DEPTH)?)?;
                done.extend(deduced::spelled(token, &operand));
                continue;
            }
            let Some((&name, &found)) = known.filter(|(name, found)| {
                !self.active.contains(name) && (found.parameters.is_none() || is_called())
            }) else {
                done.push(token);
                continue;
            };
            let mut origin = token.origin.clone();
            let mut arguments = Vec::new();
            if found.parameters.is_some() {
                let (taken, end) = self.parenthesised(&mut pending);
                // An `#if` within the arguments has cut them off.
                let Some(end) = end else {
                    done.push(token);
                    pending.extend(taken.into_iter().rev().map(Some));
                    continue;
                };
                (arguments, origin.end) = (taken, origin.end.max(end));
            }
            let made = self.substitute(found, &arguments, depth)?;
            self.budget = self.budget.checked_sub(made.len() + 1)?;
            self.active.push(name);
            pending.push(None);
            pending.extend(made.into_iter().rev().map(|it| Some(Token { origin: origin.clone(), ..it })));
        }
        Some(done)
    }

    fn next(&mut self, pending: &mut Vec<Option<Token<'a>>>) -> Option<Token<'a>> {
        loop {
            match pending.pop()? {
                Some(token) => return Some(token),
                None => drop(self.active.pop()),
            }
        }
    }

    /// The tokens up to the closing parenthesis, and where that ends.
    fn parenthesised(&mut self, pending: &mut Vec<Option<Token<'a>>>) -> (Vec<Token<'a>>, Option<usize>) {
        let (mut taken, mut depth) = (Vec::new(), 0);
        while let Some(token) = self.next(pending) {
            depth += nesting(&token);
            let end = token.origin.end;
            taken.push(token);
            if depth == 0 {
                return (taken, Some(end));
            }
        }
        (taken, None)
    }

    fn substitute(&mut self, found: Macro<'a>, call: &[Token<'a>], depth: usize) -> Option<Vec<Token<'a>>> {
        let inner = call.get(1..call.len().saturating_sub(1)).filter(|_| depth < MOST_DEPTH);
        let mut arguments: Vec<Argument> = Vec::new();
        let mut rest = inner.or(found.parameters.is_none().then_some(&[]))?;
        for parameter in found.parameters.unwrap_or_default().split(|token| token.text == ",") {
            let (Some(first), Some(last)) = (parameter.first(), parameter.last()) else { continue };
            let mut level = 0;
            let is_end = |token: &Token| {
                level += nesting(token);
                level == 0 && token.text == "," && last.text != "..."
            };
            let end = rest.iter().position(is_end).unwrap_or(rest.len());
            arguments.push((
                if first.text == "..." { "__VA_ARGS__" } else { &first.text },
                &rest[..end],
                None,
            ));
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        let (mut made, mut was_empty): (Vec<Token>, _) = (Vec::new(), false);
        for (place, token) in found.body.iter().enumerate() {
            let beside = |step| found.body.get(place.wrapping_add_signed(step)).map_or("", |it| &it.text);
            let new = match arguments.iter_mut().find(|argument| argument.0 == token.text) {
                _ if token.text == "#" || token.text == "##" => continue,
                _ if beside(-1) == "#" => &[Token { text: "\"\"".into(), ..token.clone() }],
                Some((_, raw, _)) if beside(-1) == "##" || beside(1) == "##" => *raw,
                Some((_, _, Some(expanded))) => expanded,
                Some((_, raw, expanded)) => expanded.insert(self.expand(raw, depth + 1)?),
                None => std::slice::from_ref(token),
            };
            match (made.last_mut().filter(|_| beside(-1) == "##" && !was_empty), new) {
                (Some(last), []) if last.text == "," => drop(made.pop()),
                (Some(last), [first, others @ ..]) if last.text != "," => {
                    last.text = format!("{}{}", last.text, first.text).into();
                    made.extend_from_slice(others);
                }
                _ => made.extend_from_slice(new),
            }
            was_empty = new.is_empty() && (was_empty || beside(-1) != "##");
            (made.len() <= self.budget).then_some(())?;
        }
        Some(made)
    }
}

pub(super) fn nesting(token: &Token) -> i32 {
    i32::from(token.text == "(") - i32::from(token.text == ")")
}
