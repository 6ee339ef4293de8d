//! Go. Fields lie as they are declared, and literals, conversions and `unsafe` may go by that order.

use std::collections::BTreeSet;
use std::sync::Arc;

use fieldprof_types::Layout;
use hashbrown::HashSet;
use tree_sitter::Node;

use crate::body::{Body, Piece};
use crate::definition::{Definition, Dialect, Parting, Slot, plain_name};
use crate::dependence::{Dependence, Hold, Place, Reliance};
use crate::patch::Patch;
use crate::project::{File, files_in};
use crate::syntax::{self, Found, Parsed, Walk};

pub(crate) struct Index {
    files: Vec<Parsed>,
}

impl Parsed {
    /// The last word of a type's name, without its package, arguments or star.
    fn type_name(&self, ty: Node) -> &str {
        let inner = |it: &Node<'_>| matches!(it.kind(), "type_identifier");
        let is_named =
            ["type_identifier", "qualified_type", "generic_type", "pointer_type", "parenthesized_type"]
                .contains(&ty.kind());
        ty.below().find(inner).filter(|_| is_named).map_or("", |name| self.text(name))
    }

    /// An embedded field is named after its type.
    fn names(&self, field: Node) -> Vec<&str> {
        let names = Vec::from_iter(field.fields("name").into_iter().map(|name| self.text(name)));
        if names.is_empty() {
            Vec::from_iter(field.field("type").map(|ty| self.type_name(ty)))
        } else {
            names
        }
    }

    fn words<'p>(&'p self, node: Node<'p>) -> impl Iterator<Item = &'p str> {
        node.below().filter(|it| it.kind().ends_with("identifier")).map(|it| self.text(it))
    }

    fn is_command(&self) -> bool {
        self.tree.root_node().part("package_clause").is_some_and(|it| self.words(it).eq(["main"]))
    }

    /// The names of the imported packages that may list a value's fields: some standard ones, and any from elsewhere.
    fn reflecting_packages(&self) -> Vec<&str> {
        const STANDARD: [&str; 8] = ["fmt", "reflect", "log", "encoding", "text", "html", "expvar", "net"];
        let name = |import: Node| {
            let path = self.text(import.field("path")?).trim_matches(['"', '`']);
            let root = path.split('/').next().filter(|root| root.contains('.') || STANDARD.contains(root))?;
            let is_version = |part: &&str| part.strip_prefix('v').is_some_and(|it| it.parse::<u32>().is_ok());
            let last = path.rsplit('/').find(|part| !is_version(part)).unwrap_or(root).split('.').next()?;
            Some(import.field("name").map_or(last.trim_start_matches("go-"), |name| self.text(name)))
        };
        self.tree.root_node().below().filter(|node| node.kind() == "import_spec").filter_map(name).collect()
    }

    fn has_members_of(&self, ty: Node, layout: &Layout) -> bool {
        let names = fields(ty).into_iter().flat_map(|field| self.names(field));
        ty.kind() == "struct_type" && names.eq(layout.members.iter().map(|member| member.label()))
    }

    fn holding(&self, node: Node, reliance: Reliance, hold: Hold) -> Dependence {
        Dependence { place: self.file.place(node.start_byte()), reliance, hold }
    }
}

fn fields(ty: Node) -> Vec<Node> {
    let parts = ty.part("field_declaration_list").map(|list| list.parts()).unwrap_or_default();
    parts.into_iter().filter(|part| part.kind() == "field_declaration").collect()
}

impl Index {
    pub fn new(files: &[Arc<File>]) -> Self {
        Self { files: Parsed::all(&tree_sitter_go::LANGUAGE.into(), files) }
    }

    fn nodes(&self) -> impl Iterator<Item = Found<'_>> {
        syntax::nodes(&self.files)
    }

    /// Go does not say where a type is declared, so its name and fields have to.
    pub fn definition(&self, layout: &Layout) -> Option<Definition> {
        let (mut own, others): (Vec<_>, Vec<_>) = self
            .nodes()
            .filter(|&(parsed, node)| parsed.has_members_of(node, layout))
            .partition(|&(parsed, ty)| {
                let name = ty.parent().filter(|it| it.kind() == "type_spec").and_then(|it| it.field("name"));
                name.is_some_and(|name| parsed.text(name) == plain_name(layout))
            });
        let (parsed, ty) = own.pop().filter(|_| own.is_empty())?;
        let mut dependences = vec![parsed.holding(ty, Reliance::Unalignable, Hold::Alignment)];
        let mut body = Body::new(&parsed.file, ty.part("field_declaration_list")?.start_byte() + 1, "");
        let (mut count, mut last_row) = (0, ty.start_position().row);
        for field in fields(ty) {
            let members = count..count + parsed.names(field).len();
            if std::mem::replace(&mut last_row, field.end_position().row) == field.start_position().row {
                dependences.push(parsed.holding(field, Reliance::Declared, Hold::Everything));
            } else if members.len() > 1 {
                dependences.push(parsed.holding(field, Reliance::Declared, Hold::Together(members.clone())));
            }
            count = members.end;
            body.push(field.end_byte(), Piece { members: members.collect(), ..Piece::default() });
        }
        let shares_last_row = last_row == ty.end_position().row;
        dependences.extend(shares_last_row.then(|| parsed.holding(ty, Reliance::Declared, Hold::Everything)));
        // Values convert between structs whose fields are the same and in the same order.
        let twin = |(parsed, ty): Found| parsed.holding(ty, Reliance::Convertible, Hold::Everything);
        dependences.extend(others.into_iter().map(twin));
        dependences.extend(self.of_literals(layout).chain(self.of_raw_memory(parsed, layout)));
        dependences.extend(self.of_derived_types(layout).chain(self.of_other_programs(parsed, layout)));
        let spec = ty.parent()?;
        // Only this instance has been looked at.
        dependences.extend(
            spec.field("type_parameters").map(|it| parsed.holding(it, Reliance::Instances, Hold::Everything)),
        );
        let first = fields(ty).into_iter().find(|field| field.field("name").is_some());
        let type_column =
            first.and_then(|field| Some(field.field("type")?.start_byte() - field.start_byte())).unwrap_or(0);
        let is_alone = |declaration: &Node| declaration.child(1) == Some(spec);
        let whole = spec.parent().filter(is_alone).unwrap_or(spec).byte_range();
        Some(Definition::new(body, whole, Dialect::Go { type_column }, dependences))
    }

    /// Such a type has the same fields under a descriptor of its own.
    fn of_derived_types<'i>(&'i self, layout: &'i Layout) -> impl Iterator<Item = Dependence> {
        let names = self.names_for(layout);
        let is_derived = move |&(parsed, node): &Found| {
            node.kind() == "type_spec"
                && node.field("type").is_some_and(|ty| names.contains(&parsed.type_name(ty)))
        };
        self.nodes()
            .filter(is_derived)
            .map(|(parsed, it)| parsed.holding(it, Reliance::Convertible, Hold::Everything))
    }

    /// The binary says nothing of tests and of the module's other commands. If there are any, no function
    /// may use both a package that reflects and a name whose declaration leads to the type.
    fn of_other_programs(&self, home: &Parsed, layout: &Layout) -> Option<Dependence> {
        let is_user =
            |parsed: &Parsed| !home.is_command() || parsed.file.path.parent() == home.file.path.parent();
        let commands = BTreeSet::from_iter(
            self.files.iter().filter(|it| is_user(it) && it.is_command()).map(|it| it.file.path.parent()),
        );
        let is_test = |parsed: &Parsed| parsed.file.path.to_string_lossy().ends_with("_test.go");
        (commands.len() > 1 || self.files.iter().any(|it| is_user(it) && is_test(it))).then_some(())?;
        let names = self.names_leading_to(layout);
        let may_be_absent = |parsed: &&Parsed| is_user(parsed) && (is_test(parsed) || !home.is_command());
        self.files.iter().filter(may_be_absent).find_map(|parsed| {
            let packages = parsed.reflecting_packages();
            let reflects = |declaration: &Node| {
                parsed.words(*declaration).any(|word| names.contains(word))
                    && parsed.words(*declaration).any(|word| packages.contains(&word))
            };
            let declaration = parsed.tree.root_node().parts().into_iter().find(reflects)?;
            Some(parsed.holding(declaration, Reliance::Reflected, Hold::Everything))
        })
    }

    /// The type's name, and those of the types, variables and functions that are declared with one of these.
    fn names_leading_to<'i>(&'i self, layout: &'i Layout) -> HashSet<&'i str> {
        let mut declared = Vec::new();
        for (parsed, node) in self.nodes() {
            let part = match node.kind() {
                "function_declaration" | "method_declaration" => node.field("result"),
                "type_spec" | "type_alias" | "var_spec" => Some(node),
                _ => None,
            };
            declared
                .extend(part.map(|part| (parsed.names(node), HashSet::<_>::from_iter(parsed.words(part)))));
        }
        let (mut names, mut known) = (HashSet::from([plain_name(layout)]), 0);
        while std::mem::replace(&mut known, names.len()) < names.len() {
            for (own, used) in &declared {
                if !used.is_disjoint(&names) {
                    names.extend(own);
                }
            }
        }
        names
    }

    /// A literal whose type is left out, as in `[]Point{{1, 2}}`, may be of any type with as many fields.
    fn of_literals<'i>(&'i self, layout: &'i Layout) -> impl Iterator<Item = Dependence> {
        let names = self.names_for(layout);
        let is_positional = move |&(parsed, literal): &Found| {
            let values = Vec::from_iter(literal.parts().into_iter().filter(|it| !it.is_extra()));
            let stated = literal
                .parent()
                .filter(|it| it.kind() == "composite_literal")
                .and_then(|it| it.field("type"));
            values.len() == layout.members.len()
                && values.iter().all(|value| value.kind() != "keyed_element")
                && stated.is_none_or(|ty| names.contains(&parsed.type_name(ty)))
        };
        let literals = self.nodes().filter(|(_, node)| node.kind() == "literal_value");
        literals
            .filter(is_positional)
            .map(|(parsed, it)| parsed.holding(it, Reliance::Positional, Hold::Everything))
    }

    /// A type's own name, those of the types that are declared as it, and those of all type parameters.
    fn names_for<'i>(&'i self, layout: &'i Layout) -> Vec<&'i str> {
        let (mut names, mut declared) = (vec![plain_name(layout)], Vec::new());
        for (parsed, node) in self.nodes() {
            match (node.kind(), node.field("name").zip(node.field("type"))) {
                ("type_spec" | "type_alias", Some((name, ty))) => {
                    declared.push((parsed.text(name), parsed.type_name(ty)))
                }
                ("type_parameter_declaration", _) => names.extend(parsed.names(node)),
                _ => {}
            }
        }
        while let Some(at) = declared.iter().position(|(_, source)| names.contains(source)) {
            names.push(declared.swap_remove(at).0);
        }
        names
    }

    /// Any file of the type's package, or that names the type, may reach its bytes if it imports `unsafe` or C.
    /// So may the package's assembly.
    fn of_raw_memory<'i>(&'i self, home: &'i Parsed, layout: &'i Layout) -> impl Iterator<Item = Dependence> {
        let is_near = move |parsed: &&Parsed| {
            parsed.file.path.parent() == home.file.path.parent()
                || parsed.text(parsed.tree.root_node()).contains(plain_name(layout))
        };
        let folder = home.file.path.parent();
        let assembly = folder
            .into_iter()
            .flat_map(|it| files_in(it, &["s", "S"]))
            .filter(move |it| it.parent() == folder);
        let assembly = assembly.map(|path| Dependence {
            place: Place::Line(path.to_string_lossy().into(), 1),
            reliance: Reliance::Unsafe,
            hold: Hold::Everything,
        });
        assembly.chain(self.files.iter().filter(is_near).filter_map(|parsed| {
            let root = parsed.tree.root_node();
            let is_raw = |node: &Node| {
                node.kind() == "import_spec"
                    && node
                        .field("path")
                        .is_some_and(|it| matches!(parsed.text(it).trim_matches(['"', '`']), "unsafe" | "C"))
            };
            let raw = root.below().find(is_raw).map(|it| (it, Reliance::Unsafe));
            let (node, reliance) =
                raw.or_else(|| Some((root.below().find(Node::is_error)?, Reliance::Unparsed)))?;
            Some(parsed.holding(node, reliance, Hold::Everything))
        }))
    }
}

pub(crate) fn rearrange(definition: &Definition, slots: &[Slot], link: &str, patch: &mut Patch) {
    let width = if let Dialect::Go { type_column } = definition.dialect { type_column } else { 0 };
    let declare = |slot: &Slot| match slot {
        Slot::Padding { bytes, .. } => format!("{:width$}[{bytes}]byte", "_ "),
        _ => link.to_owned(),
    };
    definition.arrange(slots, declare, Patch::default(), patch);
}

/// Shows the two types. Copies of a value would share the cold part, so there is no patch.
pub(crate) fn split(definition: &Definition, parting: &Parting, patch: &mut Patch) -> Dependence {
    rearrange(definition, parting.hot, &format!("{} *{}", parting.pointer, parting.cold_type), patch);
    let head = format!("\n\ntype {} struct {{\n", parting.cold_type);
    let cold = [head.as_bytes(), &definition.body.extract(parting.cold), b"}"].concat();
    patch.insert(&definition.body.file, definition.whole.end, cold);
    Dependence { place: definition.place(), reliance: Reliance::Copied, hold: Hold::Everything }
}
