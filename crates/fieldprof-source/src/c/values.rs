//! Works out where the pointer that an expression gives may lead, and notes what is done with it.

use tree_sitter::Node;

use super::events::{Deed, Length};
use super::tables::{FUNCTION, Name, Ty, UNKNOWN};
use super::walk::Walker;
use crate::syntax::Walk;

#[derive(Clone, Debug, Default)]
pub(super) struct Value {
    /// Without typedefs.
    pub ty: Ty,
    /// Where it comes from, if its type does not say.
    pub sources: Vec<Name>,
    /// Where a value that is assigned to it is kept.
    pub place: Option<Name>,
    /// The member that it is, as the name of that member's address.
    pub member: Option<Name>,
    /// The member that it points to.
    pub address_of: Option<Name>,
    /// Whether a constant number of bytes has been added.
    pub is_shifted: bool,
    pub is_zero: bool,
    pub length: Length,
}

impl Value {
    pub fn of(ty: Ty) -> Self {
        Self { ty, ..Self::default() }
    }
}

impl Walker<'_> {
    /// A variable, field, parameter or result.
    pub fn kept_in(&self, ty: &Ty, name: &str) -> Value {
        let mut value = Value::of(self.tables.resolve(ty));
        if !self.tables.is_object(&value.ty) {
            let place: Name = format!("${name}").into();
            let is_pointer = value.ty.depth() > 0 || value.ty.name.ends_with("ptr_t");
            if is_pointer { &mut value.sources } else { &mut value.length.of }.push(place.clone());
            value.place = Some(place);
        }
        value
    }

    /// What the memory that a pointer leads to may be.
    pub fn subjects(&self, value: &Value) -> Vec<Name> {
        let is_typed = value.ty.depth() == 1 && self.tables.is_object(&value.ty);
        let own =
            if is_typed { self.tables.held(&Ty { pointers: 0, ..value.ty.clone() }) } else { Vec::new() };
        let is_number =
            value.ty.depth() == 1 && !is_typed && !value.ty.is_bytes() && *value.ty.name != *FUNCTION;
        let sources = value
            .sources
            .iter()
            .filter(|_| value.ty.depth() <= 1)
            .chain((is_number && value.address_of.is_none()).then_some(&value.ty.name));
        own.into_iter().chain(sources.chain(&value.address_of).cloned()).collect()
    }

    pub fn note_all(&mut self, value: &Value, node: Node, deed: impl Fn() -> Deed) {
        self.subjects(value).iter().for_each(|subject| self.note(subject, node, deed()));
    }

    pub fn member(&self, of: &Ty, name: &str) -> Value {
        let by_position =
            ["first", "second"].iter().position(|it| *it == name).and_then(|at| of.arguments.get(at));
        // If the object's type is not known, the name of the field may tell it.
        let guessed = || self.tables.field(self.tables.owners.get(name)?.first()?, name);
        match (self.tables.field(&of.name, name), by_position) {
            (None, Some(ty)) => Value::of(self.tables.resolve(ty)),
            (found, _) => found.or_else(guessed).map_or_else(Value::default, |(owner, ty)| {
                let (value, member) =
                    (self.kept_in(ty, &format!(".{name}")), Some(format!("&{owner}.{name}").into()));
                Value { address_of: member.clone().filter(|_| value.ty.arrays > 0), member, ..value }
            }),
        }
    }

    pub fn lookup(&self, name: &str) -> Option<Value> {
        let local = self.scopes.iter().rev().find_map(|scope| scope.get(name)).cloned();
        let member =
            || self.tables.field(&self.class, name).map(|_| self.member(&Ty::named(&self.class), name));
        local.or_else(member).or_else(|| Some(self.kept_in(self.tables.globals.get(name)?, name)))
    }

    pub fn value(&mut self, node: Node) -> Value {
        self.nested(node, |this| this.evaluate(node).unwrap_or_default())
    }

    fn operand(&mut self, node: Node, field: &str) -> Value {
        node.field(field).map(|operand| self.value(operand)).unwrap_or_default()
    }

    fn evaluate(&mut self, node: Node) -> Option<Value> {
        let operator = || node.field("operator").map_or("", |operator| operator.kind());
        Some(match node.kind() {
            "identifier" | "qualified_identifier" | "type_identifier" => {
                let name = self.name(node);
                self.lookup(name).or_else(|| {
                    self.tables.functions.get(name)?;
                    self.note(&format!("{FUNCTION}{name}"), node, Deed::Called(Name::default()));
                    Some(function(name))
                })?
            }
            "this" => Value::of(Ty::named(&self.class).pointer()),
            "null" => Value { is_zero: true, ..Value::default() },
            "number_literal" => {
                let text = self.parsed.text(node).trim_end_matches(['u', 'U', 'l', 'L']);
                let literal = text
                    .strip_prefix("0x")
                    .map_or_else(|| text.parse().ok(), |it| u64::from_str_radix(it, 16).ok());
                Value {
                    length: Length { literal, ..Length::default() },
                    is_zero: literal == Some(0),
                    ..Value::default()
                }
            }
            "parenthesized_expression" | "comma_expression" => {
                node.parts().into_iter().map(|it| self.value(it)).last()?
            }
            "lambda_expression" => function(&self.lambda(node)),
            "call_expression" => self.call(node)?,
            "field_expression" => {
                let (object, name) = (self.operand(node, "argument"), self.name(node.field("field")?));
                let of =
                    if operator() == "->" { self.tables.resolve(&object.ty.element()) } else { object.ty };
                let mut member = self.member(&of, name);
                member.length.offset = object.is_zero.then(|| (of.name, name.into()));
                member
            }
            "pointer_expression" if operator() == "&" => {
                let value = self.operand(node, "argument");
                let ty = if value.ty.arrays > 0 || *value.ty.name == *FUNCTION {
                    value.ty
                } else {
                    value.ty.pointer()
                };
                let length = Length { offset: value.length.offset, ..Length::default() };
                length
                    .offset
                    .iter()
                    .for_each(|(ty, member)| self.note(ty, node, Deed::Offset(member.clone())));
                match node
                    .field("argument")
                    .filter(|it| it.kind() == "subscript_expression" && ty.depth() == 1)
                {
                    Some(element) => self.element_address(element, ty),
                    None => Value { ty, address_of: value.member.clone(), member: None, length, ..value },
                }
            }
            "pointer_expression" => {
                let pointer = self.operand(node, "argument");
                self.dereference(pointer, node)
            }
            "subscript_expression" => {
                let (base, index) = self.subscript(node);
                if base.ty.depth() == 0 && base.ty.name.contains("map") {
                    return Some(Value::of(self.tables.resolve(base.ty.arguments.get(1)?)));
                }
                let moved = self.step(base, &index, node);
                self.dereference(moved, node)
            }
            "update_expression" => {
                let value = self.operand(node, "argument");
                self.alter(&value, node)
            }
            "assignment_expression" => {
                let (target, right) = (self.operand(node, "left"), node.field("right")?);
                if node.field("left").is_some_and(|left| self.parsed.text(left).ends_with(" iov_base")) {
                    let value = self.value(right);
                    self.note_all(&value, node, || Deed::Transferred("an iovec".into()));
                } else if operator() == "=" {
                    self.give(right, &target);
                } else {
                    self.value(right);
                    self.alter(&target, node);
                }
                target
            }
            "binary_expression" => self.binary(node, operator()),
            "conditional_expression" => {
                let [_, one, other] =
                    ["condition", "consequence", "alternative"].map(|part| self.operand(node, part));
                let (mut value, other) = if one.ty.name.is_empty() { (other, one) } else { (one, other) };
                value.sources.extend(other.sources);
                Value { length: Length::default(), is_zero: false, ..value }
            }
            "cast_expression" => {
                let (ty, value) = (self.ty(node.field("type")), self.operand(node, "value"));
                self.cast(value, &ty, node)
            }
            "sizeof_expression" => {
                let ty = self.measured(node.field("type").or(node.field("value"))?);
                let name = if ty.pointers > 0 { "pointer".into() } else { ty.name };
                Value {
                    length: Length { of: vec![name], is_bare: true, ..Length::default() },
                    ..Value::default()
                }
            }
            "offsetof_expression" => {
                let (ty, member) = (self.ty(node.field("type")), self.name(node.field("member")?));
                self.offset_of(&ty, member, node)
            }
            "compound_literal_expression" | "new_expression" => {
                let ty = self.ty(node.field("type"));
                let mut ty = self.tables.resolve(&ty);
                ty.arrays = ty.arrays.saturating_add(node.field("declarator").is_some().into());
                let value = node.field("value").or(node.field("arguments"));
                value.into_iter().for_each(|value| self.give(value, &Value::of(ty.clone())));
                Value::of(if node.kind() == "new_expression" { Ty { arrays: 0, ..ty }.pointer() } else { ty })
            }
            _ => {
                node.parts().into_iter().for_each(|part| self.visit(part));
                return None;
            }
        })
    }

    pub fn offset_of(&mut self, ty: &Ty, member: &str, node: Node) -> Value {
        let record = self.tables.resolve(ty).name;
        self.note(&record, node, Deed::Offset(member.into()));
        Value {
            length: Length { offset: Some((record, member.into())), ..Length::default() },
            ..Value::default()
        }
    }

    /// The type of what `sizeof` is given, which is not run.
    fn measured(&mut self, operand: Node) -> Ty {
        let name = operand
            .named_child(0)
            .filter(|it| it.kind().ends_with("identifier") && operand.named_child_count() == 1);
        let named = name
            .filter(|_| operand.kind() != "pointer_expression")
            .map(|name| (name, self.lookup(self.name(name))));
        let events = self.events.take();
        let ty = match named {
            Some((_, Some(variable))) => variable.ty,
            Some((name, None)) => self.ty(Some(name)),
            None if operand.kind() == "type_descriptor" => self.ty(Some(operand)),
            None => self.value(operand).ty,
        };
        self.events = events;
        self.tables.resolve(&ty)
    }

    fn subscript(&mut self, node: Node) -> (Value, Value) {
        let index = node.field("index").or_else(|| node.field("indices")?.named_child(0));
        (self.operand(node, "argument"), index.map(|index| self.value(index)).unwrap_or_default())
    }

    /// `&bytes[at]` reads no byte.
    fn element_address(&mut self, element: Node, ty: Ty) -> Value {
        let at = self.at(element);
        let mut sources = Vec::new();
        while let Some(event) = self
            .events
            .as_mut()
            .and_then(|all| all.pop_if(|it| it.at == at && matches!(it.deed, Deed::Peeked)))
        {
            sources.push(event.subject);
        }
        let index = element.field("index").or_else(|| element.field("indices")?.named_child(0));
        let is_shifted = index.is_some_and(|it| it.kind() == "number_literal" && self.parsed.text(it) != "0");
        Value { is_shifted: is_shifted && !sources.is_empty(), ty, sources, ..Value::default() }
    }

    fn dereference(&mut self, pointer: Value, node: Node) -> Value {
        if pointer.ty.depth() == 1 && pointer.ty.is_bytes() {
            self.note_all(&pointer, node, || Deed::Peeked);
        }
        let ty = self.tables.resolve(&pointer.ty.element());
        match ty.depth() > 0 || *ty.name == *FUNCTION {
            true => Value { ty, sources: pointer.sources, place: pointer.place, ..Value::default() },
            false => Value::of(ty),
        }
    }

    fn step(&mut self, pointer: Value, by: &Value, node: Node) -> Value {
        if !by.is_zero && pointer.ty.depth() == 1 {
            self.note_all(&pointer, node, || Deed::Stepped);
        }
        let is_shifted =
            pointer.ty.is_bytes() && pointer.ty.depth() <= 1 && by.length.literal.is_some_and(|it| it > 0);
        Value {
            is_shifted: pointer.is_shifted || is_shifted,
            member: None,
            length: Length::default(),
            ..pointer
        }
    }

    /// For `x++` and `x += y`.
    fn alter(&mut self, target: &Value, node: Node) -> Value {
        if let Some(place) = target.place.as_ref().filter(|_| target.ty.depth() == 0) {
            self.note(place, node, Deed::Counts(Length::default()));
        }
        self.step(target.clone(), &Value::default(), node)
    }

    fn binary(&mut self, node: Node, operator: &str) -> Value {
        let [left, right] = ["left", "right"].map(|side| self.operand(node, side));
        let is_pointer = |value: &Value| value.ty.depth() > 0 || !value.sources.is_empty();
        let (left, right) = if operator == "+" && !is_pointer(&left) { (right, left) } else { (left, right) };
        match operator {
            "-" | "<" | "<=" | ">" | ">=" if is_pointer(&left) && is_pointer(&right) => {
                left.address_of
                    .iter()
                    .chain(&right.address_of)
                    .for_each(|it| self.note(it, node, Deed::Stepped));
                Value::default()
            }
            "+" | "-" if is_pointer(&left) && right.length.offset.is_some() && operator == "-" => {
                // The way from a member to its object follows the member wherever it goes.
                if let Some(events) = self.events.as_mut() {
                    events.pop_if(|last| matches!(last.deed, Deed::Offset(_)));
                }
                Value::of(left.ty)
            }
            "+" | "-" if is_pointer(&left) => self.step(left, &right, node),
            "+" | "*" => {
                let offset = left.length.offset.or(right.length.offset);
                let of = [left.length.of, right.length.of].concat();
                let literal = left.length.literal.zip(right.length.literal);
                let literal = literal
                    .and_then(|(a, b)| if operator == "+" { a.checked_add(b) } else { a.checked_mul(b) });
                Value { length: Length { of, offset, literal, is_bare: false }, ..Value::default() }
            }
            _ => {
                let is_shown = operator == "<<" && left.length.literal.is_none();
                for (size, other) in
                    [(&left, &right), (&right, &left)].into_iter().filter(|it| it.0.length.is_bare)
                {
                    if is_shown || other.length.literal.is_some() || other.length.is_bare && operator != "/" {
                        size.length.of.iter().for_each(|ty| self.note(ty, node, Deed::Measured));
                    }
                }
                let offset = left.length.offset.or(right.length.offset);
                Value { length: Length { offset, ..Length::default() }, ..Value::default() }
            }
        }
    }

    pub fn cast(&mut self, value: Value, to: &Ty, node: Node) -> Value {
        let ty = self.tables.resolve(to);
        if ty.name == value.ty.name && ty.depth() == value.ty.depth() || *ty.name == *UNKNOWN {
            return value;
        }
        if ty.depth() == 1 && !ty.is_bytes() && *ty.name != *FUNCTION {
            self.note_all(&value, node, || Deed::Becomes {
                target: ty.name.clone(),
                is_shifted: value.is_shifted,
            });
            return Value { is_zero: value.is_zero, ..Value::of(ty) };
        }
        let sources = if value.ty.depth() > 1 && ty.depth() > 1 {
            value.sources.clone()
        } else {
            self.subjects(&value)
        };
        let sources =
            sources.into_iter().filter(|source| Some(source) != value.address_of.as_ref()).collect();
        Value { ty, sources, member: None, ..value }
    }

    /// Notes that a value is assigned, passed or returned.
    pub fn flow(&mut self, value: &Value, target: &Value, node: Node) {
        let becomes = |target: &Name| Deed::Becomes { target: target.clone(), is_shifted: value.is_shifted };
        match &target.place {
            Some(place) if target.sources.is_empty() => {
                self.note(place, node, Deed::Counts(value.length.clone()))
            }
            Some(place) if target.ty.depth() > 1 && value.ty.depth() > 1 => {
                // Either side may store through a pointer to a pointer.
                for source in &value.sources {
                    self.note(source, node, becomes(place));
                    self.note(place, node, becomes(source));
                }
            }
            Some(place) => {
                if target.ty.depth() == 1 && !target.ty.is_bytes() {
                    self.cast(value.clone(), &target.ty, node);
                }
                self.note_all(value, node, || becomes(place));
            }
            None if target.ty.name.contains('#')
                && !value.ty.is_bytes()
                && value.ty.depth() == target.ty.depth() =>
            {
                self.note(&value.ty.name, node, becomes(&target.ty.name));
            }
            None if target.ty.depth() == 1 && value.ty.is_bytes() => {
                drop(self.cast(value.clone(), &target.ty, node))
            }
            // C, unlike C++, lets one pointer stand for another.
            None if target.ty.depth() == 1 && !self.parsed.is_cpp => {
                drop(self.cast(value.clone(), &target.ty, node))
            }
            None => {}
        }
    }
}

fn function(name: &str) -> Value {
    Value {
        ty: Ty::named(FUNCTION).pointer(),
        sources: vec![format!("{FUNCTION}{name}").into()],
        ..Value::default()
    }
}
