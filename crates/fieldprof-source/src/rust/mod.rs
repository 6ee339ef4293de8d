//! Rust. No code may rely on where rustc puts a field, but derives and drops go by the declared order.

mod edits;
mod literals;

use std::sync::Arc;

use fieldprof_types::Layout;
use hashbrown::{HashMap, HashSet};
use tree_sitter::Node;

pub(crate) use self::edits::Extras;
use crate::body::{Body, Piece};
use crate::definition::{Definition, Dialect, member_named, plain_name};
use crate::dependence::{Dependence, Hold, Reliance};
use crate::project::File;
use crate::syntax::{self, Found, Parsed, Walk};

/// The derives that do the same in any order.
const BLIND: [&str; 5] = ["Clone", "Copy", "Default", "PartialEq", "Eq"];
/// Types that drop nothing but memory and their arguments.
const QUIET: &str = "String Vec VecDeque Box Option Result HashMap HashSet BTreeMap BTreeSet BinaryHeap LinkedList \
    Rc Arc Weak Cell RefCell UnsafeCell Mutex RwLock Condvar Cow PathBuf OsString CString Duration Instant SystemTime \
    Range PhantomData NonNull Wrapping OnceLock OnceCell MaybeUninit ManuallyDrop";

pub(crate) struct Index {
    files: Vec<Parsed>,
}

impl Parsed {
    fn name(&self, node: Node) -> &str {
        node.field("name").map_or("", |name| self.text(name).trim_start_matches("r#"))
    }

    fn dependence(&self, node: Node, reliance: Reliance, hold: Hold) -> Dependence {
        Dependence { place: self.file.place(node.start_byte()), reliance, hold }
    }
}

/// The attributes and comments before an item, nearest first.
fn preamble(item: Node) -> impl Iterator<Item = Node> {
    let before = std::iter::successors(item.prev_sibling(), Node::prev_sibling);
    before.take_while(|it| it.kind() == "attribute_item" || it.kind().ends_with("comment"))
}

fn attributes(item: Node) -> impl Iterator<Item = Node> {
    preamble(item).filter(|it| it.kind() == "attribute_item")
}

fn fields(item: Node) -> Vec<Node> {
    let parts = item.field("body").map(|body| body.parts()).unwrap_or_default();
    parts.into_iter().filter(|it| it.kind() == "field_declaration").collect()
}

/// The last word of a type's path.
fn type_name<'p>(parsed: &'p Parsed, ty: Node) -> &'p str {
    let inner = std::iter::successors(Some(ty), |it| it.field("type").or(it.field("name")));
    inner.last().map_or("", |name| parsed.text(name))
}

impl Index {
    pub fn new(files: &[Arc<File>]) -> Self {
        Self { files: Parsed::all(&tree_sitter_rust::LANGUAGE.into(), files) }
    }

    fn nodes(&self) -> impl Iterator<Item = Found<'_>> {
        syntax::nodes(&self.files)
    }

    fn mentions(&self, words: &[&str]) -> bool {
        let has =
            |parsed: &Parsed| words.iter().any(|word| parsed.text(parsed.tree.root_node()).contains(word));
        self.files.iter().any(has)
    }

    /// rustc does not say where a type is declared, so its name and fields have to.
    fn find(&self, layout: &Layout) -> Option<Found<'_>> {
        let fits = |&(parsed, item): &Found| {
            item.kind() == "struct_item" && parsed.name(item) == plain_name(layout) && {
                let is_optional = |field| attributes(field).any(|it| parsed.text(it).contains("cfg"));
                let (compiled, others): (Vec<_>, Vec<_>) =
                    fields(item).into_iter().partition(|&it| member_named(layout, parsed.name(it)).is_some());
                compiled.len() == layout.members.len() && others.into_iter().all(is_optional)
            }
        };
        let mut all: Vec<_> = self.nodes().filter(fits).collect();
        let module = layout.name.split('<').next()?.rsplit("::").nth(1)?;
        let is_in_module = |&(parsed, item): &Found| {
            let stems = parsed.file.path.with_extension("");
            stems.iter().any(|it| it.to_string_lossy().replace('-', "_") == module)
                || item.above().any(|it| parsed.name(it) == module)
        };
        if all.len() > 1 {
            all.retain(is_in_module);
        }
        all.pop().filter(|_| all.is_empty())
    }

    pub fn definition(&self, layout: &Layout) -> Option<Definition> {
        let (parsed, item) = self.find(layout)?;
        let (file, list) =
            (&parsed.file, item.field("body").filter(|it| it.kind() == "field_declaration_list")?);
        let mut body = Body::new(file, list.start_byte() + 1, "");
        for field in fields(item) {
            let after =
                std::iter::successors(field.next_sibling(), Node::next_sibling).find(|it| !it.is_extra());
            let comma = after.filter(|it| it.kind() == ",");
            let members = Vec::from_iter(member_named(layout, parsed.name(field)));
            let missing = comma.is_none().then_some(field.end_byte());
            body.push(
                comma.unwrap_or(field).end_byte(),
                Piece { members, comma: missing, ..Piece::default() },
            );
        }
        let whole = attributes(item).last().unwrap_or(item).start_byte()..item.end_byte();
        let dependences =
            [self.of_attributes((parsed, item)), self.of_drops((parsed, item), layout), self.of_size(layout)]
                .concat();
        Some(Definition::new(
            body,
            whole,
            Dialect::Rust(Extras::new(self, (parsed, item), layout)),
            dependences,
        ))
    }

    fn of_attributes(&self, (parsed, item): Found) -> Vec<Dependence> {
        let reliance = |attribute: Node| {
            let words: Vec<_> =
                attribute.below().filter(|it| it.kind() == "identifier").map(|it| parsed.text(it)).collect();
            let prints = || self.mentions(&["?}", "dbg!", "= ?", "(?"]);
            let is_blind = |word: &str| BLIND.contains(&word) || word == "Debug" && !prints();
            match *words.first()? {
                "repr" if words.contains(&"packed") => Some(Reliance::Packed),
                "repr" if words.contains(&"C") => self
                    .mentions(&["unsafe", "extern \"", "bytemuck", "zerocopy", "offset_of"])
                    .then_some(Reliance::Representation),
                "repr" | "allow" | "expect" | "warn" | "deny" | "doc" | "cfg" | "must_use"
                | "non_exhaustive" | "deprecated" => None,
                "derive" | "cfg_attr" => {
                    let traits = words.iter().filter(|word| word.starts_with(char::is_uppercase));
                    traits
                        .into_iter()
                        .find(|word| !is_blind(word))
                        .map(|word| Reliance::Derived(format!("derive({word})")))
                }
                other => Some(Reliance::Derived(format!("#[{other}]"))),
            }
        };
        let hold = |reliance: &Reliance| {
            if matches!(reliance, Reliance::Derived(_)) { Hold::First(usize::MAX) } else { Hold::Everything }
        };
        attributes(item)
            .filter_map(|it| reliance(it).map(|why| parsed.dependence(it, why.clone(), hold(&why))))
            .collect()
    }

    fn of_drops(&self, (parsed, item): Found, layout: &Layout) -> Vec<Dependence> {
        let types = self.types();
        let is_loud = |field: &Node| {
            field.field("type").is_some_and(|ty| !is_quiet(&types, (parsed, ty), &mut HashSet::new()))
        };
        let loud: Vec<_> = fields(item)
            .into_iter()
            .filter(|it| member_named(layout, parsed.name(*it)).is_some())
            .filter(is_loud)
            .collect();
        let dependence = |pair: &[Node]| {
            let [a, b] = [pair[0], pair[1]].map(|field| parsed.name(field));
            let hold = Hold::Before(member_named(layout, a)?, member_named(layout, b)?);
            Some(parsed.dependence(pair[0], Reliance::Drop(a.into(), b.into()), hold))
        };
        loud.windows(2).filter_map(dependence).collect()
    }

    fn of_size(&self, layout: &Layout) -> Vec<Dependence> {
        let pattern = regex::bytes::Regex::new(&format!(
            r"(?-u)(size|align)_of(_val\b|::<(\w+::)*{}\b)",
            regex::escape(plain_name(layout))
        ));
        let found = |parsed: &Parsed| {
            let at = pattern.as_ref().ok()?.find(&parsed.file.bytes)?.start();
            Some(Dependence { place: parsed.file.place(at), reliance: Reliance::Size, hold: Hold::Size })
        };
        self.files.iter().find_map(found).into_iter().collect()
    }

    /// The crate's own types by name. `None` stands for one that has a `Drop`.
    fn types(&self) -> Types<'_> {
        let mut types = Types::new();
        for (parsed, node) in self.nodes() {
            if ["struct_item", "enum_item", "type_item"].contains(&node.kind()) {
                types
                    .entry(parsed.name(node))
                    .or_default()
                    .extend(node.field("body").or(node.field("type")).map(|it| Some((parsed, it))));
            } else if node.kind() == "impl_item"
                && node.field("trait").is_some_and(|it| type_name(parsed, it) == "Drop")
            {
                types
                    .entry(node.field("type").map_or("", |ty| type_name(parsed, ty)))
                    .or_default()
                    .push(None);
            }
        }
        types
    }

    /// Where code goes through a variable or field in order, if any does.
    pub fn ordered_use(&self, name: &str) -> Option<Dependence> {
        let methods = "iter|iter_mut|into_iter|range|range_mut|keys|values|values_mut|into_keys|into_values|first\\w*|last\\w*|pop_\\w+|split_off";
        let name = regex::escape(name);
        let pattern =
            format!(r"(?-u)\b{name}\s*\.\s*({methods})\s*\(|\bin\s+(&\s*(mut\s+)?)?[\w.]*\b{name}\s*\{{");
        let pattern = regex::bytes::Regex::new(&pattern).ok()?;
        let found = |parsed: &Parsed| Some(parsed.file.place(pattern.find(&parsed.file.bytes)?.start()));
        self.files.iter().find_map(found).map(|place| Dependence {
            place,
            reliance: Reliance::Ordered,
            hold: Hold::Everything,
        })
    }
}

type Types<'i> = HashMap<&'i str, Vec<Option<Found<'i>>>>;

/// Whether dropping whatever some text names runs none of the program's code.
fn is_quiet<'i>(types: &Types<'i>, (parsed, node): Found<'i>, seen: &mut HashSet<&'i str>) -> bool {
    match node.kind() {
        "reference_type" | "pointer_type" | "function_type" | "attribute_item" => true,
        "dynamic_type" | "macro_invocation" => false,
        "type_identifier" => match (parsed.text(node), types.get(parsed.text(node))) {
            // A type that is met again, as in a list, adds nothing new.
            (name, Some(bodies)) => {
                !seen.insert(name)
                    || bodies.iter().all(|body| body.is_some_and(|body| is_quiet(types, body, seen)))
            }
            (name, None) => {
                name == "Self"
                    || name.starts_with("Atomic")
                    || name.starts_with("NonZero")
                    || QUIET.split_whitespace().any(|it| it == name)
            }
        },
        _ => node.parts().into_iter().all(|part| is_quiet(types, (parsed, part), seen)),
    }
}
