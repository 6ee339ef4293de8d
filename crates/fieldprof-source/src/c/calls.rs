//! Notes what calls and initialisers do with pointers and members.

use tree_sitter::Node;

use super::declarator::template_arguments;
use super::events::{ANY, Deed, HEAP, MATCHED};
use super::parsed::INCLUDED;
use super::routines::{self, Routine};
use super::tables::{FUNCTION, Name, Ty, UNKNOWN};
use super::values::Value;
use super::walk::Walker;
use crate::syntax::Walk;

/// Functions of the standard library that go from one address to the next.
const RANGES: [&str; 9] =
    ["fill", "fill_n", "copy", "copy_n", "accumulate", "equal", "for_each", "transform", "span"];

impl Walker<'_> {
    /// Notes that an expression or a list of them gives something its value.
    pub fn give(&mut self, node: Node, target: &Value) {
        if self.parsed.text(node).contains(INCLUDED) {
            self.list_all_within(&target.ty, node);
        }
        match node.kind() {
            "initializer_list" => self.nested(node, |this| this.list(node, target)),
            "argument_list" if !self.tables.is_object(&target.ty) || target.ty.depth() > 0 => {
                node.parts().into_iter().for_each(|part| self.give(part, target));
            }
            "argument_list" => self.construct(&target.ty, node),
            _ => {
                let value = self.value(node);
                self.flow(&value, target, node);
            }
        }
    }

    /// For values that cannot be seen.
    fn list_all_within(&mut self, ty: &Ty, node: Node) {
        let (mut pending, mut seen) = (self.tables.held(ty), hashbrown::HashSet::new());
        while let Some(name) = pending.pop() {
            if seen.insert(name.clone()) {
                let fields = self.tables.records_named(&name).iter().flat_map(|it| &it.fields);
                pending.extend(fields.flat_map(|field| self.tables.held(&field.1)));
                self.note(&name, node, Deed::Listed { count: usize::MAX, needs_aggregate: true });
            }
        }
    }

    /// For `Row(a, b)` and its like.
    pub fn construct(&mut self, ty: &Ty, list: Node) {
        let mut values = self.arguments(list);
        if !matches!(&values[..], [only] if only.ty.name == ty.name) {
            self.note(&ty.name, list, Deed::Listed { count: longest(list), needs_aggregate: true });
        }
        self.pass(&ty.name, &mut values, list);
        list.parts().into_iter().for_each(|part| self.list_within(ty, part));
    }

    fn arguments(&mut self, list: Node) -> Vec<Value> {
        let value = |part: Node| match part.kind() {
            "initializer_list" => Value::default(),
            "parameter_declaration" => part.field("type").map(|name| self.value(name)).unwrap_or_default(),
            _ => self.value(part),
        };
        list.parts().into_iter().map(value).collect()
    }

    fn list(&mut self, list: Node, target: &Value) {
        let (ty, parts) = (&target.ty, list.parts());
        if (*ty.name == *UNKNOWN || self.is_unexpanded(&ty.name)) && ty.pointers == 0 {
            let count = if parts.iter().all(|part| is_designated(*part)) { 0 } else { longest(list) };
            self.note(ANY, list, Deed::Listed { count, needs_aggregate: true });
        }
        if ty.arrays > 0 {
            let element = Value { ty: ty.element(), ..target.clone() };
            let goes_on = |pair: &[Node]| pair[0].fields("designator").len() > 1 && !is_designated(pair[1]);
            if parts.windows(2).any(goes_on) {
                self.note(&ty.name, list, Deed::Listed { count: usize::MAX, needs_aggregate: false });
            }
            for part in
                parts.iter().map(|part| part.field("value").filter(|_| is_designated(*part)).unwrap_or(*part))
            {
                if part.kind() == "initializer_list" {
                    self.give(part, &element);
                } else {
                    self.element(part, &element, parts.len());
                }
            }
            return;
        }
        let Some(record) = self.tables.records_named(&ty.name).last().filter(|_| ty.pointers == 0) else {
            let mut values = self.arguments(list);
            if ty.name.contains('#') {
                self.note(&ty.name, list, Deed::Listed { count: longest(list), needs_aggregate: true });
            }
            match ty.pointers {
                0 => self.pass(&ty.name, &mut values, list),
                _ => values.iter().for_each(|value| self.flow(value, target, list)),
            }
            let is_elided = *ty.name == *"array" && values.iter().any(|value| value.length.literal.is_some());
            let count = if is_elided { longest(list) } else { 0 };
            self.tables
                .held(ty)
                .iter()
                .for_each(|it| self.note(it, list, Deed::Listed { count, needs_aggregate: true }));
            return parts.into_iter().for_each(|part| self.list_within(ty, part));
        };
        if record.has_constructor {
            return self.construct(ty, list);
        }
        let bases = record.bases.iter().map(|base| (Name::default(), base.clone()));
        let (fields, skipped): (Vec<_>, _) =
            (bases.chain(record.fields.iter().cloned()).collect(), record.bases.len());
        let (mut next, mut count, mut named) = (0, 0, Vec::new());
        for (position, &part) in parts.iter().enumerate() {
            let designators = part.fields("designator");
            let path: Vec<_> =
                designators.iter().map(|it| self.name(it.named_child(0).unwrap_or(*it))).collect();
            next = path
                .first()
                .and_then(|name| fields.iter().position(|field| *field.0 == **name))
                .unwrap_or(next);
            named.extend(path.first().map(|&name| Name::from(name)));
            let (name, own) = fields.get(next).cloned().unwrap_or_default();
            let mut field =
                if name.is_empty() { Value::of(self.tables.resolve(&own)) } else { self.member(ty, &name) };
            let goes_on = parts.get(position + 1).is_some_and(|it| !is_designated(*it));
            for (designator, name) in designators.iter().zip(&path).skip(usize::from(!name.is_empty())) {
                // In `{.inner.a = 1, 2}`, the next value is for the inner object too.
                if goes_on {
                    self.note(
                        &field.ty.name,
                        part,
                        Deed::Listed { count: usize::MAX, needs_aggregate: false },
                    );
                }
                let is_index = designator.kind() == "subscript_designator";
                field = if is_index { Value::of(field.ty.element()) } else { self.member(&field.ty, name) };
            }
            next += 1;
            match part.field("value").filter(|_| is_designated(part)).unwrap_or(part) {
                value if value.kind() == "initializer_list" => self.give(value, &field),
                value => {
                    let given = self.element(value, &field, parts.len());
                    let is_whole = given.ty.name == ty.name && given.ty.depth() == 0
                        || given.is_zero && !self.parsed.is_cpp;
                    if is_whole && parts.len() == 1 {
                        continue;
                    }
                }
            }
            count = if is_designated(part) { count } else { count.max(next) };
        }
        if count > 1
            && let Some(fillings) = super::lists::fillings(self.parsed, list, &fields)
        {
            return self.note(&ty.name, list, Deed::Filled(fillings));
        }
        self.note(
            &ty.name,
            list,
            Deed::Listed {
                count: if longest(list) > parts.len() { usize::MAX } else { count.saturating_sub(skipped) },
                needs_aggregate: false,
            },
        );
        if self.parsed.is_cpp && named.len() > 1 {
            self.note(&ty.name, list, Deed::Designated(named));
        }
    }

    /// Whether a type's name is a macro of some other file, which may define it before it includes this one.
    fn is_unexpanded(&self, name: &str) -> bool {
        self.tables.macros.contains(name) && self.tables.records_named(name).is_empty()
    }

    /// A value without braces of its own may be the first of several that fill an object.
    fn element(&mut self, node: Node, target: &Value, siblings: usize) -> Value {
        let value = self.value(node);
        self.flow(&value, target, node);
        let is_zeroing = value.is_zero && siblings == 1 && !self.parsed.is_cpp;
        if target.ty.pointers == 0
            && self.tables.is_object(&target.ty)
            && value.ty.name != target.ty.name
            && !is_zeroing
        {
            self.note(&target.ty.name, node, Deed::Listed { count: siblings, needs_aggregate: true });
        }
        value
    }

    /// A list that is given to a container may make any of the types that it holds.
    fn list_within(&mut self, container: &Ty, list: Node) {
        if list.kind() != "initializer_list" {
            return;
        }
        let held = self.tables.held(container).into_iter().skip(1);
        for ty in Vec::from_iter(held.filter(|name| self.tables.is_object(&Ty::named(name)))) {
            let lists = list.below().filter(|inner| inner.kind() == "initializer_list");
            lists.for_each(|inner| self.give(inner, &Value::of(Ty::named(&ty))));
        }
    }

    pub fn call(&mut self, node: Node) -> Option<Value> {
        let (callee, list) = (node.field("function")?, node.field("arguments")?);
        let receiver = callee.field("argument").filter(|_| callee.kind() == "field_expression");
        let named = if receiver.is_some() { callee.field("field")? } else { callee };
        let (name, first) = (self.name(named), list.named_child(0));
        let explicit = self.instantiate(named).into_iter().next();
        match (name, explicit) {
            ("static_cast" | "reinterpret_cast" | "const_cast" | "bit_cast", Some(ty)) => {
                let (value, ty) = (self.value(first?), self.tables.resolve(&ty));
                let is_pun = ty.depth() == 0
                    && value.ty.depth() == 0
                    && ["reinterpret_cast", "bit_cast"].contains(&name);
                if is_pun && ty.name != value.ty.name {
                    self.note(
                        &value.ty.name,
                        node,
                        Deed::Becomes { target: ty.name.clone(), is_shifted: false },
                    );
                }
                return Some(self.cast(value, &ty, node));
            }
            ("make_unique" | "make_shared", Some(ty)) => {
                self.give(list, &Value::of(self.tables.resolve(&ty)));
                return Some(Value::of(Ty {
                    arguments: vec![Ty { arrays: 0, ..ty }],
                    ..Ty::named("unique_ptr")
                }));
            }
            ("move" | "forward" | "launder", _) if list.named_child_count() == 1 => {
                return Some(self.value(first?));
            }
            ("addressof", _) => return Some(Value::of(self.value(first?).ty.pointer())),
            ("__builtin_offsetof" | "offsetof", _) => {
                let words: Vec<_> = list
                    .below()
                    .filter(|it| it.kind().ends_with("identifier"))
                    .map(|it| self.name(it))
                    .collect();
                return Some(self.offset_of(&Ty::named(words.first()?), words.get(1)?, node));
            }
            _ => {}
        }
        let mut called_on = if callee.kind() == "identifier" { self.class.clone() } else { Name::default() };
        if let Some(receiver) = receiver {
            let object = self.value(receiver).ty;
            let is_arrow = callee.field("operator").is_some_and(|it| it.kind() == "->");
            let object = if is_arrow { self.tables.resolve(&object.element()) } else { object };
            called_on = object.name.clone();
            if self.tables.field(&object.name, name).is_some() {
                return self.call_through(&self.member(&object, name), list);
            }
            if !object.arguments.is_empty() && !self.tables.records.contains_key(&object.name) {
                return Some(self.call_on_container(&object, name, list));
            }
        } else {
            let as_type = self.ty(Some(named)
                .filter(|it| it.kind().ends_with("identifier") || !template_arguments(*it).is_empty()));
            let as_type = self.tables.resolve(&as_type);
            if self.parsed.is_cpp
                && (self.tables.records.contains_key(&as_type.name) || as_type.name.contains('#'))
            {
                self.construct(&as_type, list);
                return Some(Value::of(as_type));
            }
            let variable = if as_type.name.is_empty() { Some(self.value(callee)) } else { self.lookup(name) };
            if let Some(pointer) = variable {
                return self.call_through(&pointer, list);
            }
        }
        self.note(&format!("{FUNCTION}{name}"), node, Deed::Called(called_on));
        let mut values = self.arguments(list);
        let known = self.tables.functions.get(name).and_then(|all| all.first()).map(|it| it.result.clone());
        let routine =
            routines::named(name).filter(|_| receiver.is_none() || known.is_none() || name.contains("lloc"));
        let is_measured = values.iter().any(|it| it.length.of.iter().any(|of| !of.starts_with('$')));
        let from =
            |source: &str| Value { sources: vec![source.into()], ..Value::of(Ty::named("void").pointer()) };
        match routine {
            Some(Routine::Harmless) => {
                let sizes = values.iter().filter(|it| it.length.is_bare && name.contains("printf"));
                sizes.flat_map(|it| &it.length.of).for_each(|ty| self.note(ty, node, Deed::Measured));
                return None;
            }
            Some(Routine::Sort) if known.is_none() => {
                let (callbacks, others): (Vec<_>, Vec<_>) =
                    values.iter().partition(|it| *it.ty.name == *FUNCTION);
                for (place, position) in
                    callbacks.iter().flat_map(|it| &it.sources).flat_map(|it| [(it, 0), (it, 1)])
                {
                    let passed = || Deed::PassedThrough { place: place.clone(), position };
                    others.iter().for_each(|value| self.note_all(value, node, passed));
                }
                let sources = others.iter().flat_map(|value| self.subjects(value)).collect();
                return Some(Value { sources, ..from("") });
            }
            Some(Routine::Allocate) if known.as_ref().is_none_or(|ty| self.tables.resolve(ty).is_bytes()) => {
                return Some(from(if name.contains("align") { "" } else { HEAP }));
            }
            Some(routine @ (Routine::Fill { .. } | Routine::Copy)) => {
                return self.touch(routine, name, values, node);
            }
            _ if ["mmap", "mmap64", "shmat", "dlsym"].contains(&name)
                && !self.parsed.text(list).contains("MAP_ANON") =>
            {
                let place = format!("${name}");
                self.note(&place, node, Deed::Transferred(name.into()));
                return Some(from(&place));
            }
            _ => {}
        }
        // Otherwise each caller would seem to get what any other has passed.
        let is_cast = self.tables.functions.get(name).is_some_and(|all| all.iter().all(|it| it.is_cast));
        if let (Some(ty), [only]) =
            (known.as_ref().filter(|ty| is_cast && ty.is_bytes() && ty.depth() == 1), &values[..])
        {
            return Some(self.cast(only.clone(), ty, node));
        }
        let has_pointer = values.iter().any(|value| value.ty.is_bytes() && value.ty.depth() > 0);
        self.pass(name, &mut values, list);
        let result = self.kept_in(&known?, &format!("{name}/"));
        // Whatever makes untyped memory of a given size is an allocator.
        Some(if is_measured && !has_pointer && result.ty.is_bytes() && result.ty.depth() == 1 {
            from(HEAP)
        } else {
            result
        })
    }

    fn call_through(&mut self, pointer: &Value, list: Node) -> Option<Value> {
        let mut values = self.arguments(list);
        let is_function = |source: &&Name| source.starts_with(FUNCTION);
        if let Some(function) = pointer.sources.iter().find(is_function) {
            self.pass(&function[FUNCTION.len()..], &mut values, list);
            return None;
        }
        self.pass("a function pointer", &mut values, list);
        for (position, value) in values.iter().enumerate() {
            for place in &pointer.sources {
                self.note_all(value, list, || Deed::PassedThrough { place: place.clone(), position });
            }
        }
        None
    }

    fn call_on_container(&mut self, container: &Ty, method: &str, list: Node) -> Value {
        let values = self.arguments(list);
        list.parts().into_iter().for_each(|part| self.list_within(container, part));
        if method.contains("emplace") {
            for ty in
                self.tables.held(container).iter().filter(|&ty| values.iter().all(|it| it.ty.name != *ty))
            {
                self.note(ty, list, Deed::Listed { count: longest(list), needs_aggregate: true });
            }
        }
        let element = self.tables.resolve(&container.element());
        if element.is_bytes() && element.depth() == 0 {
            values.iter().for_each(|value| self.note_all(value, list, || Deed::Transferred(method.into())));
        }
        Value::of(match method {
            "at" if container.name.contains("map") => {
                container.arguments.get(1).map(|it| self.tables.resolve(it)).unwrap_or_default()
            }
            "front" | "back" | "at" | "top" | "value" | "emplace_back" | "load" => element,
            "data" | "get" | "release" | "find" | "lower_bound" | "upper_bound" => element.pointer(),
            _ if method.ends_with("begin") || method.ends_with("end") => element.pointer(),
            _ => Ty::default(),
        })
    }

    /// For `memset`, `memcpy` and their like.
    fn touch(&mut self, routine: Routine, name: &str, mut values: Vec<Value>, node: Node) -> Option<Value> {
        let (pointers, length) = if let Routine::Fill { length } = routine { (1, length) } else { (2, 2) };
        settle_lengths(&mut values);
        let length = values.get(length)?.length.clone();
        for (place, value) in values[..pointers].iter().enumerate() {
            let touched = || Deed::Touched {
                routine: name.into(),
                length: length.clone(),
                is_shifted: value.is_shifted,
            };
            self.note_all(value, node, touched);
            let Some(other) =
                values[..pointers].get(1 - place).filter(|other| other.ty.name != value.ty.name)
            else {
                continue;
            };
            if *other.ty.name != *"void" && !self.tables.is_object(&other.ty) {
                let sides = self.subjects(value);
                sides
                    .iter()
                    .filter(|it| !it.starts_with('&'))
                    .for_each(|it| self.note(it, node, Deed::Transferred(name.into())));
            }
            for target in self.subjects(other).into_iter().filter(|it| !it.starts_with('&')) {
                let value = Value { address_of: None, ..value.clone() };
                self.note_all(&value, node, || Deed::Becomes { target: target.clone(), is_shifted: false });
            }
        }
        values.into_iter().next()
    }

    /// Notes what a function, which may be unknown, does with its arguments.
    fn pass(&mut self, name: &str, values: &mut [Value], list: Node) {
        let overloads = self.tables.functions.get(name).cloned().unwrap_or_default();
        let is_defined = overloads.iter().any(|function| function.is_defined);
        let has_size = values.iter().any(|it| it.length.of.iter().any(|of| !of.starts_with('$')));
        settle_lengths(values);
        let is_transfer = matches!(routines::named(name), Some(Routine::Transfer));
        for (position, (value, node)) in values.iter().zip(list.parts()).enumerate() {
            let mut is_typed = false;
            for ty in overloads.iter().filter_map(|function| function.parameters.get(position)) {
                let parameter = self.kept_in(ty, &format!("{name}/{position}"));
                is_typed |= self.tables.is_object(&parameter.ty);
                match node.kind() {
                    "initializer_list" => self.give(node, &parameter),
                    _ => self.flow(value, &parameter, node),
                }
            }
            let is_text = value.ty.is_bytes() && *value.ty.name != *"void";
            if is_typed && !is_defined {
                self.note(&value.ty.name, node, Deed::Exported(name.into()));
            } else if !is_typed && (is_transfer || !is_defined && (has_size || is_text)) {
                self.note_all(value, node, || Deed::Transferred(name.into()));
            } else if !is_defined && (RANGES.contains(&name) || name.starts_with("_mm")) {
                value.address_of.iter().for_each(|member| self.note(member, node, Deed::Stepped));
            }
            // A library that is given a callback hands it the other pointers.
            for callback in values
                .iter()
                .filter(|it| !is_defined && *it.ty.name == *FUNCTION && *value.ty.name != *FUNCTION)
            {
                for place in &callback.sources {
                    self.note_all(value, node, || Deed::PassedThrough { place: place.clone(), position: 0 });
                }
            }
        }
    }
}

/// A pointer that comes with the size of its own target cannot lead beyond that.
fn settle_lengths(values: &mut [Value]) {
    for pointer in 0..values.len() {
        let target =
            if values[pointer].ty.pointers > 1 { "pointer".into() } else { values[pointer].ty.name.clone() };
        let is_cast = values[pointer].ty.is_bytes();
        let names = [&[target], &values[pointer].sources[..]].concat();
        for length in 0..values.len() {
            let own = values[length].length.of.iter().any(|of| names.contains(of) && !of.starts_with('$'));
            if values[length].length.is_bare && (own || is_cast && values[pointer].sources.is_empty()) {
                values[pointer].address_of = None;
            }
            values[length].length.of.extend(own.then(|| MATCHED.into()));
        }
    }
}

/// How many values a list may hold. A template's pack stands for any number.
pub(super) fn longest(list: Node) -> usize {
    let parts = list.parts();
    if parts.iter().any(|part| part.kind() == "parameter_pack_expansion") { usize::MAX } else { parts.len() }
}

fn is_designated(node: Node) -> bool {
    node.kind() == "initializer_pair"
}
