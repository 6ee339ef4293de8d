//! Walks a file's declarations and statements, first to fill the tables and then to note events.

use hashbrown::HashMap;
use tree_sitter::Node;

use super::declarator::{Declarator, last_name, last_scope, template_arguments};
use super::deduced::or_unknown;
use super::events::{ANY, Deed, Event, Initialiser};
use super::parsed::Parsed;
use super::tables::{At, FUNCTION, Function, Name, Record, Tables, Ty};
use super::values::Value;
use crate::syntax::Walk;

/// Code that nests deeper counts as unparsed.
const MOST_DEPTH: usize = 250;

pub(super) struct Walker<'a> {
    pub parsed: &'a Parsed,
    pub tables: &'a mut Tables,
    /// `None` in the first pass, which enters no function.
    pub events: Option<&'a mut Vec<Event>>,
    file: usize,
    pub scopes: Vec<HashMap<Name, Value>>,
    /// Each parameter of the templates around, with the name that it goes by.
    parameters: Vec<(Name, Name)>,
    pub class: Name,
    /// Where `return` puts its value.
    pub result: Value,
    depth: usize,
}

impl<'a> Walker<'a> {
    pub fn run(parsed: &'a Parsed, file: usize, tables: &'a mut Tables, events: Option<&'a mut Vec<Event>>) {
        let (scopes, parameters, class, result) = Default::default();
        Self { parsed, tables, events, file, scopes, parameters, class, result, depth: 0 }
            .visit(parsed.tree.root_node());
    }

    pub fn at(&self, node: Node) -> At {
        At { file: self.file, offset: node.start_byte() }
    }

    pub fn name(&self, node: Node) -> &'a str {
        self.parsed.text(last_name(node))
    }

    pub fn note(&mut self, subject: &str, node: Node, deed: Deed) {
        let at = self.at(node);
        if let Some(events) = self.events.as_mut().filter(|_| !subject.is_empty()) {
            events.push(Event { subject: subject.into(), at, deed });
        }
    }

    /// Whether a declaration that is met now is not in the tables yet.
    fn registers(&self) -> bool {
        self.events.is_none() || !self.scopes.is_empty()
    }

    pub fn nested<T: Default>(&mut self, node: Node, walk: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth == MOST_DEPTH {
            self.note(ANY, node, Deed::Unparsed);
            return T::default();
        }
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        result
    }

    pub fn scoped(&mut self, node: Node, walk: impl FnOnce(&mut Self)) {
        self.scopes.push(HashMap::new());
        self.nested(node, walk);
        self.scopes.pop();
    }

    pub fn visit(&mut self, node: Node) {
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match node.kind() {
                "function_definition" => self.function(node),
                "declaration" | "field_declaration" => self.declaration(node),
                "preproc_def" => self
                    .tables
                    .macros
                    .extend(node.field("name").map(|name| self.parsed.text(name).trim().into())),
                "type_definition" | "alias_declaration" => self.typedef(node),
                "struct_specifier" | "union_specifier" | "class_specifier" | "enum_specifier" => {
                    drop(self.ty(Some(node)))
                }
                "template_declaration" => self.template(node),
                "compound_statement" | "for_statement" => {
                    self.scoped(node, |this| node.parts().into_iter().for_each(|part| this.visit(part)));
                }
                "for_range_loop" => self.scoped(node, |this| this.range_loop(node)),
                "return_statement" => {
                    node.parts().into_iter().for_each(|value| self.give(value, &self.result.clone()))
                }
                kind if kind.ends_with("_expression") => drop(self.value(node)),
                kind => {
                    let parts = node.parts();
                    if kind == "ERROR" {
                        self.unparsed(&parts);
                    }
                    pending.extend(parts.into_iter().rev());
                }
            }
        }
    }

    /// A type or pointer beside a brace or an `offsetof` that fits no rule may be anything.
    fn unparsed(&mut self, parts: &[Node]) {
        let is_risky = |part: &Node| {
            part.kind() == "initializer_list"
                || ["offsetof", "memset", "memcpy"].contains(&self.parsed.text(*part))
        };
        if parts.iter().any(is_risky) {
            for &part in parts.iter().filter(|part| part.kind().ends_with("identifier")) {
                let named = self.tables.resolve(&Ty::named(self.name(part))).name;
                [named, self.value(part).ty.name]
                    .iter()
                    .for_each(|name| self.note(name, part, Deed::Unparsed));
            }
        }
    }

    fn template(&mut self, node: Node) {
        let Some((&inner, list)) = node.parts().last().zip(node.field("parameters")) else { return };
        let declared = Declarator::of(inner.field("declarator")).name;
        let class = declared.and_then(last_scope).filter(|scope| scope.kind() == "template_type");
        let owner = class.or(declared).or(inner.field("name")).map_or("", |name| self.name(name));
        let outer = self.parameters.len();
        for (place, parameter) in list.parts().into_iter().enumerate() {
            let name =
                parameter.part("type_identifier").filter(|_| parameter.kind().contains("type_parameter"));
            self.parameters
                .extend(name.map(|name| (self.name(name).into(), format!("{owner}#{place}").into())));
        }
        self.nested(node, |this| this.visit(inner));
        self.parameters.truncate(outer);
    }

    /// The type that a specifier names, before typedefs are resolved.
    pub fn ty(&mut self, node: Option<Node>) -> Ty {
        let Some(node) = node else { return Ty::default() };
        self.nested(node, |this| match node.kind() {
            "type_descriptor" => {
                let base = this.ty(node.field("type"));
                declared(base, &Declarator::of(node.field("declarator")))
            }
            "struct_specifier" | "union_specifier" | "class_specifier" => this.record(node),
            "enum_specifier" => {
                if let Some(name) = node.field("name").filter(|_| this.registers()) {
                    this.tables.typedefs.insert(this.name(name).into(), Ty::named("int"));
                }
                Ty::named("int")
            }
            "sized_type_specifier" => {
                Ty::named(this.parsed.text(node).rsplit(' ').next().unwrap_or_default())
            }
            "decltype" => or_unknown(node.parts().first().map(|&inner| this.value(inner).ty)),
            "dependent_type" => this.ty(node.parts().first().copied()),
            "placeholder_type_specifier" => Ty::default(),
            _ => this.named_type(node),
        })
    }

    fn named_type(&mut self, node: Node) -> Ty {
        let name = self.name(node);
        if let Some(ty) = self.deduced(node) {
            return ty;
        } else if let Some(scope) =
            last_scope(node).filter(|_| name.ends_with("iterator") || name == "value_type")
        {
            let container = self.ty(Some(scope));
            let element = self.tables.resolve(&container).element();
            return if name == "value_type" { element } else { element.pointer() };
        }
        let parameter = self.parameters.iter().rfind(|known| *known.0 == *name);
        let name = parameter.map_or_else(|| name.into(), |known| known.1.clone());
        Ty { arguments: self.instantiate(node), name, ..Ty::default() }
    }

    /// The template arguments of a name, each of which becomes a parameter of that template.
    pub fn instantiate(&mut self, node: Node) -> Vec<Ty> {
        let arguments: Vec<_> = template_arguments(node).into_iter().map(|it| self.ty(Some(it))).collect();
        for (place, argument) in arguments.iter().enumerate() {
            let (argument, target) = (self.tables.resolve(argument), format!("{}#{place}", self.name(node)));
            if argument.pointers == 0 {
                self.note(&argument.name, node, Deed::Becomes { target: target.into(), is_shifted: false });
            }
        }
        arguments
    }

    fn record(&mut self, node: Node) -> Ty {
        let (at, name) = (self.at(node), node.field("name").map(|name| self.name(name)));
        let ty = Ty::named(&name.map_or_else(|| anonymous(at), str::to_owned));
        let Some(body) = node.field("body") else { return ty };
        let bases = node.part("base_class_clause").map(|clause| clause.parts()).unwrap_or_default();
        let bases = bases.into_iter().filter(|base| base.kind() != "access_specifier");
        let bases = bases.map(|base| self.ty(Some(base))).collect();
        if self.registers() {
            let record =
                Record { at, bases, is_union: node.kind() == "union_specifier", ..Record::default() };
            self.tables.records.entry(ty.name.clone()).or_default().push(record);
        }
        let outer = std::mem::replace(&mut self.class, ty.name.clone());
        self.visit(body);
        self.class = outer;
        ty
    }

    fn current_record(&mut self) -> Option<&mut Record> {
        self.registers().then(|| self.tables.records.get_mut(&self.class)?.last_mut())?
    }

    fn typedef(&mut self, node: Node) {
        let base = self.ty(node.field("type"));
        for declarator in node.fields("declarator").into_iter().chain(node.field("name")) {
            let declarator = Declarator::of(Some(declarator));
            let ty = if declarator.parameters.is_some() {
                Ty::named(FUNCTION)
            } else {
                declared(base.clone(), &declarator)
            };
            if let Some(name) = declarator.name.filter(|_| self.registers()) {
                let (name, new) = (Name::from(self.name(name)), ty.name.clone());
                let old = self.tables.typedefs.insert(name.clone(), ty).map(|old| old.name);
                self.tables
                    .confusable
                    .extend(old.filter(|old| *old != new).into_iter().flat_map(|old| [old, new.clone()]));
                self.tables.confusable.extend((name != new).then_some(name));
            }
        }
    }

    fn declaration(&mut self, node: Node) {
        let (base, declarators) = (self.ty(node.field("type")), node.fields("declarator"));
        let is_field = node.kind() == "field_declaration" && !is_static(self.parsed, node);
        if declarators.is_empty() && is_field && base.name.starts_with('@') {
            self.add_field("".into(), base.clone());
        }
        for (place, &whole) in declarators.iter().enumerate() {
            let declarator = Declarator::of(Some(whole));
            let Some(name) = declarator.name else { continue };
            let next = declarators.get(place + 1).map_or(usize::MAX, Node::start_byte);
            let is_own = |value: &Node| (whole.end_byte()..next).contains(&value.start_byte());
            let value = declarator
                .value
                .or(node.field("value"))
                .or(node.fields("default_value").into_iter().find(is_own));
            let ty = declared(base.clone(), &declarator);
            match declarator.parameters {
                // `Row row(a, b);` in a function reads like a prototype.
                Some(list) if self.parsed.is_cpp && !self.scopes.is_empty() => {
                    self.variable(name, ty.clone(), None);
                    self.construct(&self.tables.resolve(&ty), list);
                }
                Some(_) => drop(self.signature(node, ty, &declarator)),
                None if is_field => self.field(name, ty, value),
                None => self.variable(name, ty, value),
            }
        }
    }

    fn add_field(&mut self, name: Name, ty: Ty) {
        let Some(record) = self.current_record() else { return };
        record.fields.push((name.clone(), ty));
        self.tables.owners.entry(name).or_default().push(self.class.clone());
    }

    fn field(&mut self, name: Node, ty: Ty, value: Option<Node>) {
        self.add_field(self.name(name).into(), ty);
        if let Some(value) = value.filter(|_| self.events.is_some()) {
            let initialiser = self.initialiser(name, value, None);
            self.note(&self.class.clone(), value, Deed::Initialised(vec![initialiser]));
        }
    }

    fn initialiser(&mut self, member: Node, value: Node, whole: Option<Node>) -> Initialiser {
        let target = self.member(&Ty::named(&self.class), self.name(member));
        self.give(value, &target);
        let names =
            value.below().filter(|it| ["identifier", "field_identifier", "this"].contains(&it.kind()));
        Initialiser {
            member: self.name(member).into(),
            reads: names.map(|name| self.name(name).into()).collect(),
            has_effects: has_effects(value),
            text: whole.filter(|&it| self.parsed.owns_its_text(it)).map(|it| self.parsed.origin(it)),
        }
    }

    fn variable(&mut self, name: Node, ty: Ty, value: Option<Node>) {
        if self.scopes.is_empty() && self.registers() {
            self.tables.globals.insert(self.name(name).into(), ty.clone());
        }
        if self.events.is_none() {
            return;
        }
        match value {
            Some(value) if ty.name.is_empty() => {
                let value = self.value(value);
                self.bind(name, value);
            }
            _ => {
                let own = if self.scopes.is_empty() {
                    self.name(name).to_owned()
                } else {
                    anonymous(self.at(name))
                };
                let variable = self.kept_in(&ty, &own);
                self.bind(name, variable.clone());
                value.into_iter().for_each(|value| self.give(value, &variable));
            }
        }
    }

    fn bind(&mut self, name: Node, value: Value) {
        if name.kind() == "structured_binding_declarator" {
            self.note(&value.ty.name, name, Deed::Listed { count: usize::MAX, needs_aggregate: false });
            for (part, ty) in name.parts().into_iter().zip(&value.ty.arguments) {
                self.bind(part, Value::of(self.tables.resolve(ty)));
            }
        }
        let name = self.name(name).into();
        self.scopes.last_mut().map(|scope| scope.insert(name, value));
    }

    fn range_loop(&mut self, node: Node) {
        let declarator = Declarator::of(node.field("declarator"));
        let stated = declared(self.ty(node.field("type")), &declarator);
        let element = node.field("right").map(|range| self.value(range).ty.element()).unwrap_or_default();
        let ty = self.tables.resolve(if stated.name.is_empty() { &element } else { &stated });
        declarator.name.into_iter().for_each(|name| self.bind(name, Value::of(ty.clone())));
        node.field("body").into_iter().for_each(|body| self.visit(body));
    }

    /// Enters a function in the tables, and returns its parameters.
    fn signature<'t>(
        &mut self,
        node: Node,
        result: Ty,
        declarator: &Declarator<'t>,
    ) -> Vec<(Option<Node<'t>>, Ty)> {
        let name = declarator.name.map_or("", |name| self.name(name));
        let parameters = self.parameters_in(declarator.parameters, name);
        let is_made = node.part("default_method_clause").or(node.part("delete_method_clause")).is_some();
        if is_made && name.ends_with("<=>") {
            let first =
                parameters.first().map(|first| self.tables.resolve(&first.1).name).unwrap_or_default();
            [first, self.class.clone()].iter().for_each(|name| self.note(name, node, Deed::Compared));
        }
        let is_constructor = *self.class == *name;
        if let Some(record) = self.current_record().filter(|_| !is_made) {
            record.methods.push(name.into());
            record.has_constructor |= is_constructor;
            record.has_destructor |= name.starts_with('~');
        }
        if self.registers() {
            let types = parameters.iter().map(|parameter| parameter.1.clone()).collect();
            let is_defined = node.kind() == "function_definition" || !self.class.is_empty();
            self.tables.functions.entry(name.into()).or_default().push(Function {
                result,
                parameters: types,
                is_defined,
                is_cast: matches!(&parameters[..], [(Some(only), _)] if only_result(node).is_some_and(|it| self.parsed.text(it) == self.parsed.text(*only))),
            });
        }
        parameters
    }

    fn parameters_in<'t>(&mut self, list: Option<Node<'t>>, function: &str) -> Vec<(Option<Node<'t>>, Ty)> {
        let parameter = |(place, parameter): (usize, Node<'t>)| {
            let (declarator, mut ty) =
                (Declarator::of(parameter.field("declarator")), self.ty(parameter.field("type")));
            ty.name = if ty.name.is_empty() { format!("{function}#auto{place}").into() } else { ty.name };
            (declarator.name, declared(ty, &declarator))
        };
        list.map(|list| list.parts()).unwrap_or_default().into_iter().enumerate().map(parameter).collect()
    }

    fn function(&mut self, node: Node) {
        let declarator = Declarator::of(node.field("declarator"));
        let trailing = declarator
            .parameters
            .and_then(|list| list.parent()?.part("trailing_return_type")?.named_child(0));
        let result = declared(self.ty(trailing.or(node.field("type"))), &declarator);
        let parameters = self.signature(node, result.clone(), &declarator);
        if self.events.is_some() {
            let name = declarator.name.map_or("", |name| self.name(name));
            let class =
                declarator.name.and_then(last_scope).map_or(self.class.clone(), |it| self.name(it).into());
            let outer = std::mem::replace(&mut self.class, class);
            self.body(node, name, parameters, &result);
            self.class = outer;
        }
    }

    /// Walks a lambda, and returns the name that it goes by.
    pub fn lambda(&mut self, node: Node) -> String {
        let (name, declarator) = (anonymous(self.at(node)), node.field("declarator"));
        let parameters = self.parameters_in(declarator.and_then(|it| it.field("parameters")), &name);
        let result = self.ty(declarator.and_then(|it| it.part("trailing_return_type")?.named_child(0)));
        let types = parameters.iter().map(|parameter| parameter.1.clone()).collect();
        let function =
            Function { result: result.clone(), parameters: types, is_defined: true, is_cast: false };
        self.tables.functions.insert(name.as_str().into(), vec![function]);
        self.body(node, &name, parameters, &result);
        name
    }

    fn body(&mut self, node: Node, name: &str, parameters: Vec<(Option<Node>, Ty)>, result: &Ty) {
        let result = self.kept_in(result, &format!("{name}/"));
        let outer = std::mem::replace(&mut self.result, result);
        self.scoped(node, |this| {
            for (place, (parameter, ty)) in parameters.iter().enumerate() {
                let value = this.kept_in(ty, &format!("{name}/{place}"));
                parameter.iter().for_each(|&parameter| this.bind(parameter, value.clone()));
            }
            if let Some(list) = node.part("field_initializer_list") {
                let read = |whole: Node| {
                    Some(this.initialiser(*whole.parts().first()?, *whole.parts().last()?, Some(whole)))
                };
                let initialisers = list.parts().into_iter().filter_map(read).collect();
                this.note(&this.class.clone(), list, Deed::Initialised(initialisers));
            }
            node.field("body").or(node.part("try_statement")).into_iter().for_each(|body| this.visit(body));
        });
        self.result = outer;
    }
}

/// What a function of one `return` statement returns, without a cast.
fn only_result(function: Node) -> Option<Node> {
    let [statement] = function.field("body")?.parts()[..] else { return None };
    let value = statement.named_child(0).filter(|_| statement.kind() == "return_statement")?;
    if value.kind() == "cast_expression" { value.field("value") } else { Some(value) }
}

pub(super) fn anonymous(at: At) -> String {
    format!("@{}:{}", at.file, at.offset)
}

pub(super) fn is_static(parsed: &Parsed, declaration: Node) -> bool {
    declaration
        .parts()
        .iter()
        .any(|it| it.kind() == "storage_class_specifier" && parsed.text(*it) == "static")
}

fn declared(base: Ty, declarator: &Declarator) -> Ty {
    let base = if declarator.is_function_pointer { Ty::named(FUNCTION) } else { base };
    let (pointers, arrays) = (declarator.pointers, declarator.arrays);
    Ty {
        pointers: base.pointers.saturating_add(pointers),
        arrays: base.arrays.saturating_add(arrays),
        ..base
    }
}

fn has_effects(value: Node) -> bool {
    let effects = [
        "call_expression",
        "update_expression",
        "assignment_expression",
        "new_expression",
        "lambda_expression",
    ];
    value.below().any(|it| effects.contains(&it.kind()))
}
