//! Adds a prefetch to a counted loop, where the address of a later pass can be worked out safely.
//!
//! A prefetch never faults, but working out its address could. So that may only read `array[i]`, and
//! only where the loop is certain to read the same element later.

use std::path::Path;

use tree_sitter::Node;

use super::Index;
use super::container::enclosing_function;
use super::declarator::Declarator;
use super::parsed::Parsed;
use super::tables::Ty;
use crate::patch::Patch;
use crate::syntax::Walk;

const JUMPS: [&str; 6] = [
    "break_statement",
    "return_statement",
    "goto_statement",
    "continue_statement",
    "throw_statement",
    "co_return_statement",
];
/// Variables are replaced by their values this deep.
const MOST_DEPTH: usize = 24;

struct Loop<'i> {
    index: &'i Index,
    parsed: &'i Parsed,
    whole: Node<'i>,
    body: Node<'i>,
    counter: &'i str,
    distance: u64,
}

/// An expression as it will be so many passes later.
#[derive(Default)]
struct Ahead {
    text: String,
    moves: bool,
    /// Whether it comes from memory or a hash, so that the processor cannot foresee it.
    is_scattered: bool,
}

impl Index {
    pub fn prefetching(&self, path: &Path, line: u32, distance: u64) -> Option<Patch> {
        let parsed = self.files.iter().find(|parsed| parsed.file.path == path)?;
        let file = &parsed.file;
        let start = file
            .bytes
            .split_inclusive(|&it| it == b'\n')
            .take(line.checked_sub(1)? as usize)
            .map(<[u8]>::len)
            .sum();
        let line = start..start + file.bytes[start..].iter().position(|&it| it == b'\n')?;
        let is_access =
            |node: &Node| pointer_of(*node).is_some() && line.contains(&parsed.origin(*node).start);
        parsed.tree.root_node().below().filter(is_access).find_map(|access| {
            let whole = access.above().find(|it| {
                it.kind() == "for_statement"
                    && it.field("body").is_some_and(|body| body.start_byte() <= access.start_byte())
            })?;
            let update = parsed.text(whole.field("update")?).split(' ').collect::<Vec<_>>();
            let (["++", counter] | [counter, "++"] | [counter, "+=", "1"]) = update[..] else { return None };
            Loop { index: self, parsed, whole, body: whole.field("body")?, counter, distance }.patch(access)
        })
    }
}

/// What an expression reads through, if it reads memory.
fn pointer_of(node: Node) -> Option<Node> {
    let operator = node.field("operator").map(|it| it.kind());
    let reads = node.kind() == "subscript_expression"
        || matches!(
            (node.kind(), operator),
            ("field_expression", Some("->")) | ("pointer_expression", Some("*"))
        );
    node.field("argument").filter(|_| reads)
}

fn index_of(subscript: Node) -> Option<Node> {
    subscript.field("index").or_else(|| subscript.field("indices")?.named_child(0))
}

impl<'i> Loop<'i> {
    fn patch(&self, access: Node<'i>) -> Option<Patch> {
        let (parsed, file, condition) = (self.parsed, &self.parsed.file, self.whole.field("condition")?);
        let is_bounded = ["<", "<=", "!="].contains(&condition.field("operator")?.kind())
            && parsed.text(condition.field("left")?) == self.counter;
        let leaves = |it: Node| {
            let is_inner = || it.above().take_while(|&outer| outer != self.body).any(is_breakable);
            JUMPS.contains(&it.kind())
                && !(it.kind() == "break_statement" && is_inner())
                && !(it.kind() == "continue_statement" && it.start_byte() > access.end_byte())
        };
        (is_bounded
            && !self.body.below().any(leaves)
            && self.writes(self.counter) == 0
            && self.is_certain(access))
        .then_some(())?;
        let bound = self.ahead(condition.field("right")?, 0).filter(|bound| !bound.moves)?;
        let address = self.address(access, 0).filter(|address| address.is_scattered)?;
        let (counter, distance) = (self.counter, self.distance);
        let element = address
            .text
            .strip_prefix("(&")
            .and_then(|it| it.rsplit_once(")->"))
            .filter(|it| grouped(it.0) == it.0);
        let place =
            element.map_or_else(|| address.text.clone(), |(object, member)| format!("{object}.{member}"));
        let code =
            format!("if ({counter} + {distance} < {}) __builtin_prefetch(&{place});", grouped(&bound.text));

        let mut patch = Patch::default();
        if self.body.kind() == "compound_statement" {
            let first = parsed.origin(self.body.named_child(0)?).start;
            let brace = parsed.written(self.body.child(0)?)?.end;
            let (at, has_lines) = (crate::body::line_end(file, brace), file.line_start(first) > brace);
            patch.insert(
                file,
                at,
                if has_lines {
                    [&*file.indent(first), &code, file.newline(first)].concat()
                } else {
                    format!(" {code}")
                },
            );
        } else {
            let statement = parsed.owns_its_text(self.body).then(|| parsed.origin(self.body))?;
            patch.insert(file, statement.start, format!("{{ {code} "));
            patch.insert(file, statement.end, " }");
        }
        Some(patch)
    }

    /// Whether every pass works an expression out.
    fn is_certain(&self, node: Node) -> bool {
        let path: Vec<_> =
            [node].into_iter().chain(node.above()).take_while(|&it| it != self.whole).collect();
        path.last() == Some(&self.body)
            && path.windows(2).all(|pair| match pair[1].kind() {
                "if_statement" | "conditional_expression" | "while_statement" | "switch_statement" => {
                    pair[1].field("condition") == Some(pair[0])
                }
                "for_statement" => pair[1].field("initializer") == Some(pair[0]),
                "binary_expression" if pair[1].field("right") == Some(pair[0]) => {
                    pair[1].field("operator").is_some_and(|it| !["&&", "||"].contains(&it.kind()))
                }
                kind => {
                    !["lambda_expression", "sizeof_expression", "for_range_loop"].contains(&kind)
                        && !kind.starts_with("preproc")
                }
            })
    }

    /// How often the body may change a variable or field.
    fn writes(&self, name: &str) -> usize {
        let names = |target: Node| {
            let own = target.field("field").filter(|_| target.kind() == "field_expression").unwrap_or(target);
            self.parsed.text(own) == name
        };
        let changes = |node: &Node| match node.kind() {
            "assignment_expression" => node.field("left").is_some_and(names),
            "update_expression" => node.field("argument").is_some_and(names),
            "pointer_expression" => pointer_of(*node).is_none() && node.field("argument").is_some_and(names),
            _ => false,
        };
        self.body.below().filter(changes).count()
    }

    /// The declaration of a local variable or parameter.
    fn declaration(&self, name: &str, within: Node<'i>) -> Option<(Node<'i>, Declarator<'i>)> {
        within.below().filter(|it| it.kind().ends_with("declaration")).find_map(|declaration| {
            let mut declarators =
                declaration.fields("declarator").into_iter().map(|it| Declarator::of(Some(it)));
            Some((
                declaration,
                declarators.find(|it| it.name.is_some_and(|own| self.parsed.text(own) == name))?,
            ))
        })
    }

    /// Whether reading through an expression runs no code of a class, but a vector's.
    fn is_plain(&self, pointer: Node) -> bool {
        let name = self.parsed.text(pointer.field("field").unwrap_or(pointer));
        let tables = &self.index.tables;
        let is_flat = |ty: &str| {
            ["vector", "array", "span"].iter().any(|it| ty.split(' ').any(|word| word == *it))
                && !ty.contains("bool")
        };
        let local = enclosing_function(self.whole).and_then(|function| self.declaration(name, function));
        let is_local_plain = |(declaration, it): (Node, Declarator)| {
            let ty = declaration.field("type").map_or("", |ty| self.parsed.text(ty));
            !self.parsed.text(declaration).contains("volatile")
                && (!self.parsed.is_cpp || it.pointers + it.arrays > 0 || is_flat(ty))
        };
        let other = || {
            tables
                .globals
                .get(name)
                .or_else(|| Some(tables.field(tables.owners.get(name)?.first()?, name)?.1))
        };
        let is_other_plain = |ty: &Ty| tables.resolve(ty).depth() > 0 || is_flat(&tables.resolve(ty).name);
        local.map_or_else(|| other().map_or(!self.parsed.is_cpp, is_other_plain), is_local_plain)
    }

    /// An expression that names a place in memory, which is not read.
    fn address(&self, place: Node<'i>, depth: usize) -> Option<Ahead> {
        match (pointer_of(place), place.kind()) {
            (Some(pointer), _)
                if self.is_plain(pointer)
                    || pointer.kind() == "subscript_expression" && place.kind() != "subscript_expression" =>
            {
                self.stitched(place, &|part| self.ahead(part, depth + 1))
            }
            (None, "field_expression" | "parenthesized_expression") => {
                self.stitched(place, &|part| self.address(part, depth + 1))
            }
            _ => None,
        }
    }

    fn ahead(&self, node: Node<'i>, depth: usize) -> Option<Ahead> {
        let parts = |part| self.ahead(part, depth + 1);
        let operator = node.field("operator").map_or("", |it| it.kind());
        match node.kind() {
            _ if depth > MOST_DEPTH => None,
            "identifier" => self.variable(node, depth),
            "number_literal" | "char_literal" | "sizeof_expression" | "type_descriptor" | "this" => {
                self.as_written(node)
            }
            "pointer_expression" if operator == "&" => {
                self.stitched(node, &|part| self.address(part, depth + 1))
            }
            "subscript_expression" | "field_expression" | "pointer_expression" => {
                let read = if pointer_of(node).is_some() {
                    self.address(node, depth)
                } else {
                    self.stitched(node, &parts)
                }?;
                let is_element = index_of(node).is_some_and(|it| self.parsed.text(it) == self.counter)
                    && node.field("argument").is_some_and(|array| self.keeps_its_length(array, depth));
                let is_safe = !read.moves || pointer_of(node).is_none() || is_element;
                let is_constant =
                    node.field("field").is_none_or(|field| self.writes(self.parsed.text(field)) == 0);
                (is_safe && is_constant).then_some(Ahead { is_scattered: read.moves, ..read })
            }
            "binary_expression" if ["/", "%"].contains(&operator) && parts(node.field("right")?)?.moves => {
                None
            }
            "binary_expression" => {
                let value = self.stitched(node, &parts)?;
                Some(Ahead {
                    is_scattered: value.is_scattered
                        || value.moves && ["%", "&", "^", ">>"].contains(&operator),
                    ..value
                })
            }
            "parenthesized_expression"
            | "unary_expression"
            | "cast_expression"
            | "subscript_argument_list"
            | "argument_list" => self.stitched(node, &parts),
            "call_expression" => {
                let function = node.field("function")?;
                if function.field("field").is_some_and(|it| self.parsed.text(it) == "size") {
                    return self.is_plain(function.field("argument")?).then(|| {
                        self.stitched(node, &|part| {
                            parts(part.field("argument").unwrap_or(part)).and(self.as_written(part))
                        })
                    })?;
                }
                self.is_arithmetic(self.parsed.text(function)).then_some(())?;
                let call = self.stitched(node, &|part| {
                    if part == function { self.as_written(part) } else { parts(part) }
                })?;
                Some(Ahead { is_scattered: call.moves, ..call })
            }
            _ => None,
        }
    }

    /// Whether the loop only reads elements of an array, and has no way to make it longer meanwhile.
    fn keeps_its_length(&self, array: Node<'i>, depth: usize) -> bool {
        let (parsed, text) = (self.parsed, self.parsed.text(array));
        let is_read =
            |it: Node| {
                let element = it
                    .parent()
                    .filter(|outer| outer.kind() == "subscript_expression" && pointer_of(*outer) == Some(it));
                element.is_some_and(|element| {
                    element.parent().and_then(|outer| outer.field("left")).filter(|_| {
                        element.parent().is_some_and(|outer| outer.kind() == "assignment_expression")
                    }) != Some(element)
                })
            };
        let is_local =
            enclosing_function(self.whole).is_some_and(|function| self.declaration(text, function).is_some());
        let is_measured = self
            .whole
            .field("condition")
            .is_some_and(|it| parsed.text(it).contains(&format!("{text} . size")));
        let is_harmless =
            |call: Node| call.field("function").is_some_and(|it| self.is_arithmetic(parsed.text(it)));
        self.ahead(array, depth + 1).is_some_and(|it| !it.moves)
            && self
                .body
                .below()
                .filter(|it| it.kind() == array.kind() && parsed.text(*it) == text)
                .all(is_read)
            && (is_local
                || is_measured
                || self.body.below().filter(|it| it.kind() == "call_expression").all(is_harmless))
    }

    fn variable(&self, node: Node<'i>, depth: usize) -> Option<Ahead> {
        let name = self.parsed.text(node);
        if name == self.counter {
            return Some(Ahead {
                text: format!("({name} + {})", self.distance),
                moves: true,
                is_scattered: false,
            });
        }
        let Some((declaration, declarator)) = self.declaration(name, self.body) else {
            let assigns = |it: &Node| {
                it.kind() == "assignment_expression"
                    && self.parsed.text(*it).starts_with(&format!("{name} = "))
            };
            // A later correction, such as wrapping round, only makes some prefetches miss their mark.
            let mut earlier =
                self.body.below().filter(assigns).filter(|it| it.end_byte() < node.start_byte());
            return match (self.writes(name), earlier.next().filter(|_| earlier.next().is_none())) {
                (0, _) => self.as_written(node),
                (_, Some(it)) if self.is_certain(it) => {
                    let value = self.ahead(it.field("right")?, depth + 1).filter(|value| value.moves)?;
                    Some(Ahead { text: grouped(&value.text), ..value })
                }
                _ => None,
            };
        };
        let is_settled = |it: Node| {
            let changes = ["assignment_expression", "update_expression"].contains(&it.kind());
            !changes
                || it.start_byte() > node.end_byte()
                || it.named_child(0).is_none_or(|target| self.parsed.text(target) != name)
        };
        let is_fresh = self.is_certain(declaration)
            && self.body.below().all(is_settled)
            && !super::walk::is_static(self.parsed, declaration);
        let value = self.ahead(declarator.value.filter(|_| is_fresh)?, depth + 1)?;
        let ty = declaration.field("type")?;
        let is_cut = declarator.pointers == 0
            && declarator.value?.kind() != "subscript_expression"
            && ty.kind() != "placeholder_type_specifier";
        let cast = if is_cut { format!("({})", self.as_written(ty)?.text) } else { String::new() };
        // A cast that C leaves unsaid has to be said.
        let is_implied = declarator.pointers > 0
            && !self.parsed.is_cpp
            && declarator.value?.kind() != "pointer_expression";
        let cast = if is_implied {
            format!("({} {})", self.as_written(ty)?.text, "*".repeat(declarator.pointers.into()))
        } else {
            cast
        };
        let text =
            if cast.is_empty() { grouped(&value.text) } else { format!("({cast}{})", grouped(&value.text)) };
        Some(Ahead { text, ..value })
    }

    /// Whether a function of the program only computes with its arguments.
    fn is_arithmetic(&self, name: &str) -> bool {
        let definitions = self.index.files.iter().flat_map(|parsed| {
            let is_it = move |it: &Node| {
                it.kind() == "function_definition"
                    && Declarator::of(it.field("declarator")).name.is_some_and(|own| parsed.text(own) == name)
            };
            parsed.tree.root_node().below().filter(is_it).map(move |function| (parsed, function))
        });
        let mut verdicts = definitions.map(|(parsed, function): (&Parsed, Node)| {
            let declarators = function
                .below()
                .filter(|it| it.kind().ends_with("declaration"))
                .flat_map(|it| it.fields("declarator"));
            let locals: Vec<_> =
                declarators.filter_map(|it| Some(parsed.text(Declarator::of(Some(it)).name?))).collect();
            let is_by_value =
                !function.field("declarator").is_some_and(|it| parsed.text(it).contains(['&', '*']));
            is_by_value
                && function.field("body").iter().flat_map(|it| it.below()).all(|it| match it.kind() {
                    "assignment_expression" | "update_expression" => {
                        it.named_child(0).is_some_and(|target| locals.contains(&parsed.text(target)))
                    }
                    "call_expression" | "static" | "gnu_asm_expression" | "ERROR" | "new_expression" => false,
                    _ => pointer_of(it).is_none(),
                })
        });
        verdicts.next().is_some_and(|first| first && verdicts.all(|it| it))
    }

    fn as_written(&self, node: Node) -> Option<Ahead> {
        let text =
            self.parsed.owns_its_text(node).then(|| &self.parsed.file.bytes[self.parsed.origin(node)])?;
        Some(Ahead { text: std::str::from_utf8(text).ok()?.to_owned(), ..Ahead::default() })
    }

    /// A node's own text, with each of its parts rewritten.
    fn stitched(&self, node: Node<'i>, rewrite: &dyn Fn(Node<'i>) -> Option<Ahead>) -> Option<Ahead> {
        let is_constant = node.below().all(|it| it.kind() != "identifier" && it.kind() != "this");
        let (mut whole, origin) = (
            self.as_written(node).filter(|it| !it.text.contains('\n') && !it.text.contains("//"))?,
            self.parsed.origin(node),
        );
        for part in
            node.parts().into_iter().rev().filter(|it| it.kind() != "field_identifier" && !is_constant)
        {
            let (new, place) = (rewrite(part)?, self.parsed.origin(part));
            // Within brackets, the counter needs no parentheses.
            let is_alone = index_of(node) == Some(part) || node.kind().ends_with("argument_list");
            let text = if is_alone
                && part.kind() == "identifier"
                && new.text.starts_with(&format!("({} + ", self.counter))
            {
                &new.text[1..new.text.len() - 1]
            } else {
                &new.text
            };
            whole.text.replace_range(place.start - origin.start..place.end - origin.start, text);
            (whole.moves, whole.is_scattered) =
                (whole.moves || new.moves, whole.is_scattered || new.is_scattered);
        }
        Some(whole)
    }
}

fn is_breakable(node: Node) -> bool {
    ["for_statement", "while_statement", "do_statement", "switch_statement", "for_range_loop"]
        .contains(&node.kind())
}

/// In parentheses, unless it is a name with subscripts, members and calls.
fn grouped(text: &str) -> String {
    let mut depth = 0;
    let is_tight = text.replace("->", ".").chars().all(|it| {
        depth += i32::from("([".contains(it)) - i32::from(")]".contains(it));
        depth > 0 || it.is_alphanumeric() || "_.)]".contains(it)
    });
    if is_tight && !text.starts_with('(') { text.to_owned() } else { format!("({text})") }
}
