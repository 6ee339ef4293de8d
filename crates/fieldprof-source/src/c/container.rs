//! Turns a `std::map` or `std::set` that is only searched into a hash table.
//!
//! It goes by the type: every variable of that type has to qualify, and every spelling of it changes.

use hashbrown::HashSet;
use tree_sitter::Node;

use super::Index;
use super::construction::{Life, is_scalar, life};
use super::declarator::{Declarator, last_name, last_scope};
use super::events::Deed;
use super::parsed::Parsed;
use super::tables::{FUNCTION, Ty};
use crate::dependence::{Dependence, Hold, Reliance};
use crate::patch::Patch;
use crate::syntax::Walk;

const SEARCHES: [&str; 12] = [
    "find",
    "count",
    "contains",
    "at",
    "insert",
    "emplace",
    "try_emplace",
    "insert_or_assign",
    "erase",
    "clear",
    "size",
    "empty",
];
const ORDERED: [&str; 9] =
    ["begin", "cbegin", "rbegin", "crbegin", "rend", "crend", "lower_bound", "upper_bound", "equal_range"];
const DECLARATIONS: [&str; 3] = ["declaration", "field_declaration", "parameter_declaration"];

const MOST_WORDS: usize = 256;

type Found<'i> = (&'i Parsed, Node<'i>);

struct Survey<'i> {
    index: &'i Index,
    /// The tree's type without scopes, and its aliases.
    spellings: HashSet<String>,
    /// Each variable of the type, with the function that it is local to.
    variables: Vec<(&'i str, Option<Node<'i>>)>,
    /// The functions that take one.
    takers: HashSet<&'i str>,
    /// The variables that may be iterators.
    iterators: HashSet<&'i str>,
    objections: Vec<Dependence>,
}

impl Index {
    /// `None` if the variable is not found to be such a tree.
    pub fn hashed(&self, class: Option<&str>, variable: &str) -> Option<Result<Patch, Dependence>> {
        let declarations = self.nodes().filter_map(|(parsed, node)| {
            let declares =
                |it: Node| Declarator::of(Some(it)).name.is_some_and(|name| parsed.text(name) == variable);
            let is_declared =
                DECLARATIONS.contains(&node.kind()) && node.fields("declarator").into_iter().any(declares);
            let is_in_class = || class.is_none_or(|class| enclosing_class(parsed, node) == class);
            let tree =
                self.tree_behind(parsed, node.field("type").filter(|_| is_declared && is_in_class())?)?;
            Some((node.kind() == "parameter_declaration", tree))
        });
        let (_, (parsed, ty)) = declarations.min_by_key(|&(is_parameter, _)| is_parameter)?;
        let wanted = self.meaning((parsed, ty));
        let is_same = |&(other, node): &Found| {
            let is_kin =
                node.kind() == "template_type" && other.text(last_name(node)) == parsed.text(last_name(ty));
            is_kin && may_be_same(&self.meaning((other, node)), &wanted)
        };
        let mut survey = Survey {
            index: self,
            spellings: self.nodes().filter(is_same).map(|(parsed, tree)| spelling(parsed, tree)).collect(),
            variables: Vec::new(),
            takers: HashSet::new(),
            iterators: HashSet::new(),
            objections: Vec::new(),
        };
        survey.check_arguments((parsed, ty));
        let patch = survey.spellings();
        self.nodes().for_each(|found| survey.use_of_variable(found));
        self.nodes().for_each(|found| survey.step_of_iterator(found));
        let first = survey.objections.into_iter().min_by_key(|it| it.reliance != Reliance::Ordered);
        Some(first.map_or(Ok(patch), Err))
    }

    fn nodes(&self) -> impl Iterator<Item = Found<'_>> {
        let files = self.files.iter().filter(|parsed| parsed.is_cpp);
        files.flat_map(|parsed| parsed.tree.root_node().below().map(move |node| (parsed, node)))
    }

    /// The `map<K, V>` that a type is, or is an alias of.
    fn tree_behind<'i>(&'i self, parsed: &'i Parsed, ty: Node<'i>) -> Option<Found<'i>> {
        let tree = |(parsed, ty): Found<'i>| {
            let inner = std::iter::successors(Some(ty), |it| it.field("name").or(it.field("type")));
            let template = inner.into_iter().find(|it| it.kind() == "template_type")?;
            ["map", "set"].contains(&parsed.text(last_name(template))).then_some((parsed, template))
        };
        let name = parsed.text(last_name(ty));
        let aliased = |(parsed, node): Found<'i>| {
            tree((parsed, node.field("type").filter(|_| alias(parsed, node) == Some(name))?))
        };
        tree((parsed, ty))
            .or_else(|| self.tables.typedefs.contains_key(name).then(|| self.nodes().find_map(aliased))?)
    }

    /// The words of a type's arguments, with aliases resolved and with one spelling for each integer.
    fn meaning(&self, (parsed, tree): Found) -> Vec<String> {
        let mut words = Vec::new();
        let mut pending = Vec::from_iter(tree.field("arguments").map(|list| (parsed, list)));
        while let Some((parsed, node)) = pending.pop().filter(|_| words.len() < MOST_WORDS) {
            let text = parsed.text(node);
            match node.kind() {
                "namespace_identifier" => {}
                "sized_type_specifier" | "primitive_type" | "type_identifier" => {
                    let is_alias = |&(other, it): &Found| alias(other, it) == Some(text);
                    let target = self
                        .tables
                        .typedefs
                        .contains_key(text)
                        .then(|| self.nodes().find(is_alias))
                        .flatten();
                    let target = target.and_then(|(other, it)| Some((other, it.field("type")?)));
                    // An empty word counts the step, so that aliases cannot lead round for ever.
                    words.push(if target.is_some() { String::new() } else { plain_integer(text) });
                    pending.extend(target);
                }
                kind => {
                    words.extend(kind.contains("pointer").then(|| "*".into()));
                    pending.extend(node.parts().into_iter().map(|part| (parsed, part)));
                }
            }
        }
        words.retain(|word| !word.is_empty());
        words
    }

    /// Whether a node lies in a function that nothing calls.
    fn is_dead(&self, (parsed, node): Found) -> bool {
        let Some(function) = enclosing_function(node) else { return false };
        let Some(name) = Declarator::of(function.field("declarator")).name else { return false };
        let class = last_scope(name)
            .map_or_else(|| enclosing_class(parsed, function), |it| parsed.text(last_name(it)));
        let (class, is_plain, name) =
            (class.into(), last_name(name).kind().ends_with("identifier"), parsed.text(last_name(name)));
        let may_reach = |receiver| {
            !self.tables.records.contains_key(receiver)
                || self.tables.family(receiver).contains(&class)
                || self.tables.family(&class).contains(receiver)
        };
        // A class of a library may call any virtual function.
        let has_bases = self.tables.records_named(&class).iter().any(|record| !record.bases.is_empty());
        let calls = format!("{FUNCTION}{name}");
        let is_called = self
            .events
            .of(&calls)
            .any(|it| matches!(&it.deed, Deed::Called(on) if class.is_empty() || may_reach(on)));
        is_plain && !has_bases && !is_called && name != "main" && *name != *class
    }
}

impl<'i> Survey<'i> {
    fn object(&mut self, (parsed, node): Found, reliance: Reliance) {
        if reliance != Reliance::Ordered || !self.index.is_dead((parsed, node)) {
            self.objections.push(Dependence {
                place: parsed.place(node.start_byte()),
                reliance,
                hold: Hold::Everything,
            });
        }
    }

    /// The key needs a standard hash, and the order in which values are destroyed must not matter.
    fn check_arguments(&mut self, (parsed, tree): Found) {
        let arguments = tree.field("arguments").map(|list| list.parts()).unwrap_or_default();
        let ty = |&node: &Node| {
            let name = parsed
                .text(last_name(node.field("type").unwrap_or(node)))
                .rsplit(' ')
                .next()
                .unwrap_or_default();
            self.index.tables.resolve(&Ty {
                pointers: Declarator::of(node.field("declarator")).pointers,
                ..Ty::named(name)
            })
        };
        let types: Vec<_> = arguments.iter().map(ty).collect();
        let is_hashable =
            |key: &Ty| key.pointers > 0 || is_scalar(&key.name) || key.name.starts_with("string");
        let words = arguments.iter().flat_map(|it| it.below()).filter(|it| it.kind() == "type_identifier");
        let is_active =
            |word: Node| life(&self.index.tables, &Ty::named(parsed.text(word)), 0) == Life::Active;
        let has_active_value = types.last().is_some_and(|it| it.pointers == 0)
            && words.skip(usize::from(types[0].pointers > 0)).any(is_active);
        let expected = if parsed.text(last_name(tree)) == "map" { 2 } else { 1 };
        if types.len() != expected || !is_hashable(&types[0]) || has_active_value {
            self.object((parsed, tree), Reliance::Unrewritable);
        }
    }

    /// Respells the type everywhere, and finds its variables.
    fn spellings(&mut self) -> Patch {
        for (parsed, node) in self.index.nodes() {
            let is_ours = |ty: Node| self.spellings.contains(&spelling(parsed, ty));
            let name = alias(parsed, node).filter(|_| node.field("type").is_some_and(is_ours));
            self.spellings.extend(name.map(str::to_owned));
        }
        let mut patch = Patch::default();
        for (parsed, node) in self.index.nodes() {
            let is_type = ["template_type", "type_identifier", "namespace_identifier"].contains(&node.kind());
            if !is_type || !self.spellings.contains(&spelling(parsed, node)) {
                continue;
            }
            if node.kind() == "template_type" && respell(parsed, node, &mut patch).is_none() {
                self.object((parsed, node), Reliance::Unrewritable);
            }
            let is_name = |it: &Node| ["qualified_identifier", "type_descriptor"].contains(&it.kind());
            let Some(user) = node.above().find(|it| !is_name(it)).filter(|&it| alias(parsed, it).is_none())
            else {
                continue;
            };
            let inner = node
                .parent()
                .filter(|it| it.field("scope") == Some(node))
                .map(|it| parsed.text(last_name(it)));
            match inner {
                Some("value_type" | "size_type" | "key_type" | "mapped_type") => {}
                Some("iterator" | "const_iterator") => {
                    let declaration = node
                        .above()
                        .find(|it| DECLARATIONS.contains(&it.kind()) || it.kind() == "function_definition");
                    let names = declaration.and_then(|it| declared(parsed, it));
                    names.is_none().then(|| self.object((parsed, node), Reliance::Unrewritable));
                    self.iterators.extend(names.into_iter().flatten());
                }
                Some(_) => self.object((parsed, node), Reliance::Ordered),
                None => match declared(parsed, user) {
                    Some(names) => self.add_variables((parsed, user), names),
                    None => self.object((parsed, node), Reliance::Unrewritable),
                },
            }
        }
        patch
    }

    fn add_variables(&mut self, (parsed, declaration): Found<'i>, names: Vec<&'i str>) {
        let is_parameter = declaration.kind() == "parameter_declaration";
        let function =
            declaration.above().find(|it| it.kind() == "function_declarator").filter(|_| is_parameter);
        self.takers.extend(function.and_then(|it| Some(parsed.text(last_name(it.field("declarator")?)))));
        let scope = enclosing_function(declaration).filter(|_| declaration.kind() != "field_declaration");
        self.variables
            .extend(names.into_iter().filter(|_| scope.is_some() || !is_parameter).map(|name| (name, scope)));
    }

    fn use_of_variable(&mut self, (parsed, name): Found<'i>) {
        let is_this = |(own, scope): &(&str, Option<Node>)| {
            *own == parsed.text(name) && scope.is_none_or(|scope| name.above().any(|it| it == scope))
        };
        if !["identifier", "field_identifier"].contains(&name.kind()) || !self.variables.iter().any(is_this) {
            return;
        }
        let is_wrapper = |inner: Node, outer: &Node| {
            ["pointer_expression", "parenthesized_expression", "qualified_identifier"].contains(&outer.kind())
                || outer.field("field") == Some(inner)
        };
        let whole =
            std::iter::successors(Some(name), |&it| it.parent().filter(|outer| is_wrapper(it, outer)))
                .last()
                .unwrap_or(name);
        let Some(user) = whole.parent() else { return };
        let call = user.parent().filter(|it| it.kind() == "call_expression");
        let objection = match user.kind() {
            "subscript_expression" | "field_initializer" => None,
            kind if DECLARATIONS.contains(&kind)
                || kind.ends_with("declarator") && user.field("value") != Some(whole) =>
            {
                None
            }
            "for_range_loop" => Some(Reliance::Ordered),
            "argument_list" => {
                let callee =
                    call.and_then(|it| it.field("function")).map(|it| it.field("field").unwrap_or(it));
                callee
                    .is_none_or(|it| !self.takers.contains(parsed.text(last_name(it))))
                    .then_some(Reliance::Unrewritable)
            }
            "field_expression" => {
                let method = user.field("field").map_or("", |it| parsed.text(it));
                let outer = call.and_then(|it| it.parent());
                let is_compared = outer
                    .and_then(|it| it.field("operator"))
                    .is_some_and(|it| ["==", "!="].contains(&it.kind()));
                let is_single =
                    call.and_then(|it| it.field("arguments")).is_some_and(|it| it.named_child_count() == 1);
                let is_dropped = outer.is_some_and(|it| it.kind() == "expression_statement");
                let declaration = name.above().find(|it| it.kind() == "declaration");
                let is_deduced =
                    |it: &Node| it.field("type").is_some_and(|ty| ty.kind() == "placeholder_type_specifier");
                self.iterators.extend(
                    declaration.filter(is_deduced).and_then(|it| declared(parsed, it)).into_iter().flatten(),
                );
                match method {
                    "end" | "cend" => (!is_compared).then_some(Reliance::Ordered),
                    // `erase` returns the next element.
                    "erase" => (!is_single || !is_dropped).then_some(Reliance::Ordered),
                    _ if ORDERED.contains(&method) => Some(Reliance::Ordered),
                    _ => (!SEARCHES.contains(&method)).then_some(Reliance::Unrewritable),
                }
            }
            _ => Some(Reliance::Unrewritable),
        };
        objection.into_iter().for_each(|reliance| self.object((parsed, name), reliance));
    }

    fn step_of_iterator(&mut self, (parsed, node): Found<'i>) {
        let is_step = |function: Node| {
            ["next", "prev", "advance", "distance"].contains(&parsed.text(last_name(function)))
        };
        let operand = match node.kind() {
            "update_expression" => node.field("argument"),
            "call_expression" if node.field("function").is_some_and(is_step) => {
                node.field("arguments").and_then(|it| it.named_child(0))
            }
            _ => None,
        };
        // `it->second++` steps the value.
        let Some(words) =
            operand.map(|it| parsed.text(it)).filter(|text| !text.contains("second") && !text.contains('['))
        else {
            return;
        };
        let is_variable = |word: &str| self.variables.iter().any(|variable| variable.0 == word);
        let is_near = || {
            enclosing_function(node).is_some_and(|it| {
                parsed.text(it).split_whitespace().any(is_variable)
                    || it.below().any(|ty| {
                        ty.kind() == "template_type" && self.spellings.contains(&spelling(parsed, ty))
                    })
            })
        };
        if words.split(' ').any(|word| self.iterators.contains(word) || is_variable(word)) && is_near() {
            self.object((parsed, node), Reliance::Ordered);
        }
    }
}

/// `long int` and `int64_t` are both `long`. Any other name stays.
fn plain_integer(name: &str) -> String {
    let sized = |bits: &str| name.strip_prefix('u').unwrap_or(name).strip_prefix("int") == Some(bits);
    let has = |word: &str| name.split(' ').any(|it| it == word);
    let size = match () {
        () if name.matches("long").count() == 2 && has("long") => "long long",
        () if has("long") || sized("64_t") || sized("ptr_t") || name == "size_t" => "long",
        () if has("short") || sized("16_t") => "short",
        () if has("char") || sized("8_t") => "char",
        () if has("int") || has("unsigned") || has("signed") || sized("32_t") => "int",
        () => return name.into(),
    };
    if name.starts_with('u') || has("unsigned") || name == "size_t" {
        format!("unsigned {size}")
    } else {
        size.into()
    }
}

/// The system's own aliases, such as `pid_t`, may be any number.
fn may_be_same(one: &[String], other: &[String]) -> bool {
    let is_number = |word: &str| is_scalar(word.rsplit(' ').next().unwrap_or_default());
    let agree = |(a, b): (&String, &String)| {
        a == b || (a.ends_with("_t") || b.ends_with("_t")) && is_number(a) && is_number(b)
    };
    one.len() == other.len() && one.iter().zip(other).all(agree)
}

/// A type's words without their scopes.
fn spelling(parsed: &Parsed, ty: Node) -> String {
    let mut words: Vec<&str> = Vec::new();
    for word in parsed.text(ty).split_whitespace() {
        if word == "::" { words.truncate(words.len().saturating_sub(1)) } else { words.push(word) }
    }
    words.concat()
}

fn respell(parsed: &Parsed, tree: Node, patch: &mut Patch) -> Option<()> {
    let (file, name) = (&parsed.file, tree.field("name")?);
    let (start, kind) = (parsed.written(name)?.start, parsed.text(name));
    let scope = if file.bytes[..start].trim_ascii_end().ends_with(b"::") { "" } else { "std::" };
    patch.insert(file, start, format!("{scope}unordered_"));
    // Its own `#include`, or else the first, is not within a function.
    let includes = regex::bytes::Regex::new(r"(?m-u)^#\s*include\s*[<\x22]([^>\x22\n]*)[^\n]*\n").ok()?;
    let all: Vec<_> = includes.captures_iter(&file.bytes[..start]).collect();
    if all.iter().all(|it| it[1] != *format!("unordered_{kind}").as_bytes()) {
        let own = all.iter().find(|it| it[1] == *kind.as_bytes()).or(all.first());
        patch.insert(file, own?.get(0)?.end(), format!("#include <unordered_{kind}>{}", file.newline(start)));
    }
    Some(())
}

fn alias<'p>(parsed: &'p Parsed, node: Node) -> Option<&'p str> {
    let is_alias = ["type_definition", "alias_declaration"].contains(&node.kind());
    is_alias.then(|| node.field("declarator").or(node.field("name")).map(|name| parsed.text(name)))?
}

/// The variables of a declaration; `None` if it is none, or declares a function.
fn declared<'p>(parsed: &'p Parsed, node: Node) -> Option<Vec<&'p str>> {
    let declarators: Vec<_> =
        node.fields("declarator").into_iter().map(|it| Declarator::of(Some(it))).collect();
    let are_variables =
        DECLARATIONS.contains(&node.kind()) && declarators.iter().all(|it| it.parameters.is_none());
    let names = declarators.iter().filter_map(|it| it.name).flat_map(|name| name.below());
    are_variables
        .then(|| names.filter(|it| it.kind().ends_with("identifier")).map(|it| parsed.text(it)).collect())
}

pub(super) fn enclosing_function(node: Node) -> Option<Node> {
    node.above().find(|it| it.kind() == "function_definition")
}

fn enclosing_class<'p>(parsed: &'p Parsed, node: Node) -> &'p str {
    let class = node
        .above()
        .find(|it| it.kind() == "field_declaration_list")
        .and_then(|it| it.parent()?.field("name"));
    class.map_or("", |name| parsed.text(last_name(name)))
}
