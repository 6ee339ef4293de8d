//! Follows a pointer back, through loads, loops and callers, to the member or variable that owns its data.

mod frames;
mod level;
mod pattern;
mod trail;

use std::rc::Rc;

use fieldprof_flow::provenance::{Base, Cell, Local, Motion};
use fieldprof_isa::Register;
use fieldprof_program::Program;
use fieldprof_types::{Author, Kind, TypeGraph};
use hashbrown::HashSet;

use crate::Owner;
pub(crate) use frames::{Activation, Return};
use level::Level;
pub(crate) use level::{is_library, levels};
pub(crate) use pattern::{Course, course, parameter_behind};
use trail::{Root, Trail};

/// Places that one search looks at, and how many of them may lie in a row.
const MOST_VISITS: usize = 256;
const MOST_DEPTH: usize = 48;
/// Functions that have returned are entered this deep.
const MOST_RETURNS: usize = 3;
/// So many neighbours of a global are searched for another of its type.
const NEARBY_GLOBALS: usize = 8;
/// So many owners are named together, as `Table.array or Table.node`.
const MOST_ALTERNATIVES: usize = 2;

enum Outcome {
    /// The way leads to a place that has been looked at.
    Loop,
    /// The way ends, with the best owner on it.
    Lost(Option<Owner>),
    /// It is one of these, by the path that the program takes.
    Found(Vec<Owner>),
    /// The data lies within this variable itself, as that of a short string may.
    Within(Owner),
}

impl Outcome {
    fn found(owner: Owner) -> Self {
        Self::Found(vec![owner])
    }

    fn at(root: &Root<'_>, way: &Way<'_>) -> Self {
        let is_array = matches!(root.debug.get(root.debug.resolve(root.ty)).kind, Kind::Array { .. });
        let owner = way.trail.ending_in(root);
        if way.trail.has_followed || is_array { Self::found(owner) } else { Self::Within(owner) }
    }

    fn is_found(&self) -> bool {
        matches!(self, Self::Found(_) | Self::Within(_))
    }
}

/// The owner of the data that a function accesses at a place.
pub(crate) fn owner<'a>(function: &Rc<Activation<'a>>, cell: &Cell) -> Option<Owner> {
    let mut search = Search { visited: HashSet::new() };
    match search.place(function, cell, true, Way::default()) {
        Outcome::Found(owners) => owners.into_iter().reduce(either),
        Outcome::Within(owner) => Some(owner),
        Outcome::Lost(owner) => owner,
        Outcome::Loop => None,
    }
}

fn levels_at<'a>(function: &Activation<'a>, cell: &Cell) -> Vec<Level<'a>> {
    let typed = function.program.debug().zip(cell.member.as_ref());
    typed.map(|(debug, (ty, indexes))| levels(debug, *ty, indexes)).unwrap_or_default()
}

/// The global that holds all of some link-time addresses, as the owner of data whose pointer is lost.
pub(crate) fn global_around(program: &Program, addresses: &[u64], from: u64) -> Option<Owner> {
    let (debug, first) = (program.debug()?, program.image().symbol_at(*addresses.first()?)?);
    addresses.iter().all(|address| address.wrapping_sub(first.address) < first.size).then_some(())?;
    let global = debug.global_at(addresses[0], from)?;
    Some(Owner {
        name: global.name.clone(),
        type_name: level::telling_name(debug, global.ty),
        path: global.name,
    })
}

fn either(one: Owner, other: Owner) -> Owner {
    let join = |a: &str, b: &str| if a == b { a.into() } else { format!("{a} or {b}").into() };
    Owner {
        name: join(&one.name, &other.name),
        type_name: join(&one.type_name, &other.type_name),
        path: join(&one.path, &other.path),
    }
}

#[derive(Clone, Default)]
struct Way<'a> {
    trail: Trail<'a>,
    /// Bytes from the present pointer to the place that was read or written.
    offset: i64,
    /// The outermost variable that is known to hold the present pointer.
    variable: Option<(Rc<Activation<'a>>, usize)>,
    /// Whether the present pointer was passed to a callback.
    is_context: bool,
    depth: usize,
    returns: usize,
}

impl Way<'_> {
    fn lost(&self) -> Outcome {
        Outcome::Lost(self.trail.fallback())
    }
}

struct Search {
    /// By binary, function, base, offset if that is the frame, and whether the function has returned.
    visited: HashSet<(usize, u64, u32, Option<i64>, bool)>,
}

impl Search {
    fn place<'a>(
        &mut self,
        function: &Rc<Activation<'a>>,
        cell: &Cell,
        is_exact: bool,
        mut way: Way<'a>,
    ) -> Outcome {
        let levels = levels_at(function, cell);
        // Whoever hands a callback its `void *`, as a new thread's is, only keeps that for the owner.
        if is_exact
            && std::mem::take(&mut way.is_context)
            && levels.last().is_some_and(Level::is_void_pointer)
        {
            return way.lost();
        }
        if let Some(owner) = way.trail.enter(&levels, is_exact) {
            return Outcome::found(owner);
        }
        way.trail.is_indexed |=
            cell.pointer.motion != Motion::Fixed && !levels.iter().any(|level| level.is_array());
        way.offset = i64::from(cell.pointer.offset) + if is_exact { 0 } else { way.offset };
        way.depth += 1;
        let (provenance, base) = (&function.provenance, cell.pointer.base);
        let slot = matches!(provenance.base_of(cell.pointer), Base::Frame).then_some(way.offset);
        let key = (
            std::ptr::from_ref(function.program).addr(),
            function.entry,
            base,
            slot,
            function.has_returned(),
        );
        match provenance.base_of(cell.pointer) {
            _ if self.visited.len() > MOST_VISITS || way.depth > MOST_DEPTH => way.lost(),
            Base::Frame if way.trail.has_followed && !self.visited.insert(key) => Outcome::Loop,
            Base::Frame => self.in_frame(function, cell, way),
            Base::Image => in_image(function, provenance.image_start, &way)
                .map_or_else(|| way.lost(), |root| Outcome::at(&root, &way)),
            _ if !self.visited.insert(key) => Outcome::Loop,
            Base::Unknown => way.lost(),
            &Base::Parameter(register) => match function.argument(register) {
                Some((caller, passed)) => self.place(
                    caller,
                    passed,
                    false,
                    Way { is_context: way.is_context || function.is_callback(), ..way },
                ),
                None => way.lost(),
            },
            Base::Load(source) => {
                way.trail.follow();
                self.place(function, source, true, Way { variable: None, ..way })
            }
            Base::Any(inputs) => {
                note_variable(function, base, &mut way);
                agree(inputs.iter().map(|input| self.place(function, input, false, way.clone())), &way)
            }
            &Base::Result(call, register) => {
                note_variable(function, base, &mut way);
                self.result(function, base, call, register, way)
            }
        }
    }

    /// A pointer that a call has returned: it was found in something, or else it is new.
    fn result<'a>(
        &mut self,
        function: &Rc<Activation<'a>>,
        base: u32,
        call: usize,
        register: Register,
        way: Way<'a>,
    ) -> Outcome {
        let within = self.returned(function, call, register, way.clone());
        if within.is_found() {
            return within;
        }
        let stores = function.provenance.stores.iter().filter(|(_, value)| value.pointer.base == base);
        let mut kept = Way { variable: None, ..way.clone() };
        kept.trail.follow();
        let homes = stores.filter(|(home, _)| home.member.is_some());
        let homes = agree(homes.map(|(home, _)| self.place(function, home, true, kept.clone())), &way);
        match (homes, within, &way.variable) {
            (found, ..) if found.is_found() => found,
            (_, Outcome::Loop, _) => Outcome::Loop,
            (_, within @ Outcome::Lost(Some(_)), _) if !is_fallback(&within, &way) => within,
            (.., Some((holder, local))) if !function.has_returned() => {
                local_root(holder, *local).map_or_else(|| way.lost(), |root| Outcome::at(&root, &way))
            }
            (_, within, _) => within,
        }
    }

    fn returned<'a>(
        &mut self,
        function: &Rc<Activation<'a>>,
        call: usize,
        register: Register,
        mut way: Way<'a>,
    ) -> Outcome {
        way.returns += 1;
        let Some(callee) = (way.returns <= MOST_RETURNS).then(|| function.callee(call)).flatten() else {
            // A function without code here, such as one that steps through a tree, is taken to stay in
            // the structure that it is given, if it returns the type that it takes.
            let first = function.provenance.calls[call].arguments.first().map(|passed| &passed.1);
            let is_same = |cell: &&Cell| {
                let seen = way.trail.seen().zip(function.program.debug()).zip(cell.member.as_ref());
                seen.is_some_and(|(((theirs, seen), debug), (ty, _))| theirs.name(seen) == debug.name(*ty))
            };
            return first
                .filter(is_same)
                .map_or_else(|| way.lost(), |cell| self.place(function, cell, false, way.clone()));
        };
        let exits = callee.provenance.returns.iter().filter(|exit| exit.0 == register);
        let mut outcomes: Vec<_> =
            exits.map(|(_, cell)| self.place(&callee, cell, false, way.clone())).collect();
        let jumps =
            callee.provenance.calls.iter().enumerate().filter(|(_, call)| call.return_address.is_none());
        outcomes.extend(jumps.map(|(jump, _)| self.returned(&callee, jump, register, way.clone())));
        agree(outcomes.into_iter(), &way)
    }

    fn in_frame<'a>(&mut self, function: &Rc<Activation<'a>>, cell: &Cell, way: Way<'a>) -> Outcome {
        let provenance = &function.provenance;
        // An iterator in the frame holds a pointer to what another owns.
        let is_here = |home: &Cell| {
            home.pointer.base == cell.pointer.base && i64::from(home.pointer.offset) == way.offset
        };
        let stores = provenance.stores.iter().filter(|(home, _)| way.trail.has_followed && is_here(home));
        let mut copied = Way { offset: 0, ..way.clone() };
        copied.trail.forget_container();
        let stored = agree(stores.map(|(_, value)| self.place(function, value, false, copied.clone())), &way);
        let covers = |local: &Local| local.bytes.as_ref().is_some_and(|bytes| bytes.contains(&way.offset));
        let locals = provenance.locals.iter().enumerate().filter(|(_, local)| covers(local));
        let in_scope = locals.filter(|(_, local)| local.code.contains(&cell.at) || local.inline_depth == 0);
        let local = in_scope.min_by_key(|(_, local)| (!local.code.contains(&cell.at), local.inline_depth));
        match (stored, local.and_then(|(index, _)| local_root(function, index))) {
            (found, _) if found.is_found() => found,
            (_, Some(root)) => Outcome::at(&root, &way),
            (stored, None) => stored,
        }
    }
}

fn is_fallback(outcome: &Outcome, way: &Way<'_>) -> bool {
    matches!(outcome, Outcome::Lost(owner) if *owner == way.trail.fallback())
}

/// What several ways say together. If they name many owners, none is known beyond their fork.
fn agree(outcomes: impl Iterator<Item = Outcome>, fork: &Way<'_>) -> Outcome {
    let (mut found, mut within, mut lost) = (Vec::new(), Vec::new(), Vec::new());
    let (mut has_loop, mut has_end) = (false, false);
    for outcome in outcomes {
        (has_loop, has_end) =
            (has_loop || matches!(outcome, Outcome::Loop), has_end || !matches!(outcome, Outcome::Loop));
        match outcome {
            Outcome::Found(owners) => found.extend(owners),
            Outcome::Within(owner) => within.push(owner),
            Outcome::Lost(Some(owner)) if !is_fallback(&outcome, fork) => lost.push(owner),
            _ => {}
        }
    }
    for owners in [&mut found, &mut within, &mut lost] {
        owners.sort_by(|a, b| (&a.name, a.path.len()).cmp(&(&b.name, b.path.len())));
        owners.dedup_by(|a, b| a.name == b.name);
    }
    match (found.len(), within.len(), lost.len()) {
        _ if has_loop && !has_end => Outcome::Loop,
        (1..=MOST_ALTERNATIVES, ..) => Outcome::Found(found),
        (0, 1, _) => Outcome::Within(within.remove(0)),
        (0, 0, 1) => Outcome::Lost(lost.pop()),
        _ => fork.lost(),
    }
}

/// Of the variables that hold a pointer, the one that is in scope longest is no mere cursor.
fn note_variable<'a>(function: &Rc<Activation<'a>>, base: u32, way: &mut Way<'a>) {
    let locals = function.provenance.locals.iter().enumerate().filter(|(_, local)| local.base == base);
    let best =
        locals.min_by_key(|(_, local)| (local.inline_depth, local.code.start.wrapping_sub(local.code.end)));
    let depth = |(holder, local): &(Rc<Activation<'_>>, usize)| holder.provenance.locals[*local].inline_depth;
    let Some((index, local)) = best.filter(|_| !function.has_returned()) else { return };
    let known = way.variable.as_ref().filter(|known| Rc::ptr_eq(&known.0, function));
    if known.is_none_or(|known| local.inline_depth <= depth(known)) {
        way.variable = Some((function.clone(), index));
    }
}

/// `None` for a variable of a library's code.
fn local_root<'a>(function: &Activation<'a>, index: usize) -> Option<Root<'a>> {
    let (debug, locals) = (function.program.debug()?, &function.provenance.locals);
    let local = &locals[index];
    let frames = debug.source_at(local.code.start);
    let place = frames.iter().rev().nth(local.inline_depth)?.place.as_ref()?;
    let name = debug.name(local.ty);
    let is_twin = |other: &Local| {
        other.name != local.name
            && other.inline_depth == local.inline_depth
            && (other.base, &other.bytes) != (local.base, &local.bytes)
            && debug.name(other.ty) == name
    };
    let has_twin = locals.iter().any(is_twin);
    let root = Root { debug, name: local.name.clone(), ty: local.ty, is_global: false, has_twin };
    (Author::of_file(&place.file) != Author::System).then_some(root)
}

fn in_image<'a>(function: &Activation<'a>, start: u64, way: &Way<'_>) -> Option<Root<'a>> {
    let debug = function.program.debug()?;
    let global = debug.global_at(start.wrapping_add(way.offset as u64), function.entry)?;
    // A constant that is handed on in place of a found object owns none of the data.
    let is_single = !way.trail.has_followed && !way.trail.is_indexed;
    if way.depth > 1 && is_single && function.program.image().is_read_only(global.address) {
        return None;
    }
    // Go's constants, such as errors, lie in writable memory. Its allocator's variables lead to every object.
    let is_interface = matches!(&debug.get(debug.resolve(global.ty)).kind, Kind::Aggregate(it) if it.is_go_header() && it.members[1].name.as_deref() == Some("data"));
    if way.depth > 1 && (is_interface || global.name.starts_with("runtime.")) {
        return None;
    }
    let (name, size) = (debug.name(global.ty), debug.get(global.ty).size);
    let others = function.program.image().variables_around(global.address, NEARBY_GLOBALS);
    let mut others = others.filter(|other| other.size == size && other.address != global.address);
    let has_twin = others.any(|other| {
        debug.global_at(other.address, function.entry).is_some_and(|it| debug.name(it.ty) == name)
    });
    Some(Root { debug, name: global.name, ty: global.ty, is_global: true, has_twin })
}
