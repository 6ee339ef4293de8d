//! The source files of one binary, parsed when they are first needed.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use fieldprof_types::{Author, DebugInfo, Language, Layout, SourceLine};
use regex::bytes::Regex;

use crate::definition::Definition;
use crate::dependence::{Dependence, Lack};
use crate::patch::Patch;
use crate::project::{File, MOST_MEBIBYTES, Project, files_in, has_ending};
use crate::{c, go, rust};

const HEADERS: [&str; 10] = ["h", "hh", "hpp", "hxx", "h++", "inl", "ipp", "tcc", "inc", "def"];

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*["<](?:\.\.?/)*([^">\n]+)"#).expect("a valid pattern")
});

type CIndex = Result<Rc<c::Index>, Lack>;
type Files = BTreeMap<PathBuf, Arc<File>>;

pub struct Code<'a> {
    project: &'a Project,
    debug: &'a DebugInfo,
    built_at: Option<SystemTime>,
    units: OnceCell<Vec<Vec<Arc<str>>>>,
    c: RefCell<BTreeMap<(BTreeSet<PathBuf>, bool), CIndex>>,
    rust: OnceCell<Result<rust::Index, Lack>>,
    go: OnceCell<Result<go::Index, Lack>>,
}

impl<'a> Code<'a> {
    pub fn new(project: &'a Project, debug: &'a DebugInfo, built_at: Option<SystemTime>) -> Self {
        Self {
            project,
            debug,
            built_at,
            units: OnceCell::new(),
            c: RefCell::default(),
            rust: OnceCell::new(),
            go: OnceCell::new(),
        }
    }

    pub fn definition(&self, layout: &Layout) -> Result<Definition, Lack> {
        match layout.language {
            Language::Rust => return self.rust()?.definition(layout).ok_or(Lack::NoSource),
            Language::Go => return self.go()?.definition(layout).ok_or(Lack::NoSource),
            Language::C | Language::Cpp => {}
        }
        let named = &layout.declared_at.as_ref().ok_or(Lack::NoSource)?.file;
        let (path, index) = self.c_around(Some(named), layout.language == Language::Cpp)?;
        index.definition(&path, self.debug, layout).ok_or_else(|| Lack::Different(named.clone()))
    }

    /// The crate that a Rust type comes from, if that is a dependency.
    pub fn dependency_of(&self, layout: &Layout) -> Option<Arc<str>> {
        let name = layout.name.split("::").next().filter(|_| layout.language == Language::Rust)?;
        let is_its = |folder: &str| {
            folder
                .replace('-', "_")
                .strip_prefix(name)
                .and_then(|rest| rest.strip_prefix('_'))
                .is_some_and(|version| version.starts_with(|it: char| it.is_ascii_digit()))
        };
        let mut files = self.units().iter().flatten();
        files
            .any(|file| Author::of_file(file) == Author::Dependency && file.split('/').any(is_its))
            .then(|| name.into())
    }

    /// The edit that makes a hash table of a C++ tree, or what forbids it. `None` if the source does not say.
    pub fn hashed(&self, class: Option<&str>, variable: &str) -> Option<Result<Patch, Dependence>> {
        self.c_around(None, true).ok()?.1.hashed(class, variable)
    }

    /// Where Rust code goes through a variable or field in order.
    pub fn ordered_use(&self, variable: &str) -> Option<Dependence> {
        self.rust().ok()?.ordered_use(variable)
    }

    /// The edit that fetches what a line reads so many passes of its loop ahead.
    pub fn prefetching(&self, place: &SourceLine, distance: u64) -> Option<Patch> {
        let path =
            self.project.locate(Path::new(&*place.file)).filter(|path| !has_ending(path, &["rs", "go"]))?;
        // Lines may have moved since.
        (File::read(&path)?.modified <= self.built_at).then_some(())?;
        self.c_around(Some(&place.file), false).ok()?.1.prefetching(&path, place.line, distance)
    }

    fn units(&self) -> &[Vec<Arc<str>>] {
        self.units.get_or_init(|| self.debug.source_files())
    }

    /// The files of the program's author that the debug info names, and that are at hand.
    fn compiled(&self, endings: &[&str]) -> BTreeSet<PathBuf> {
        let names: BTreeSet<_> =
            self.units().iter().flatten().filter(|file| Author::of_file(file) == Author::User).collect();
        let paths = names.into_iter().map(|name| Path::new(&**name)).filter(|path| has_ending(path, endings));
        paths.filter_map(|path| self.project.locate(path)).collect()
    }

    fn rust(&self) -> Result<&rust::Index, Lack> {
        let index = self.rust.get_or_init(|| Ok(rust::Index::new(&self.packages("rs", "Cargo.toml")?)));
        index.as_ref().map_err(Lack::clone)
    }

    fn go(&self) -> Result<&go::Index, Lack> {
        let index = self.go.get_or_init(|| Ok(go::Index::new(&self.packages("go", "go.mod")?)));
        index.as_ref().map_err(Lack::clone)
    }

    /// The program's files with an ending, and the others of their packages, whose folders have a manifest.
    fn packages(&self, ending: &str, manifest: &str) -> Result<Vec<Arc<File>>, Lack> {
        let mut paths = self.compiled(&[ending]);
        let package = |path: &PathBuf| {
            let own = path.parent().filter(|_| ending == "go");
            path.ancestors().find(|it| it.join(manifest).is_file()).or(own).map(Path::to_owned)
        };
        let folders: BTreeSet<_> = paths.iter().filter_map(package).collect();
        paths.extend(folders.iter().flat_map(|folder| files_in(folder, &[ending])));
        Ok(read_all(paths)?.into_values().collect())
    }

    /// The program's files, what they include, and any other files nearby that include `named`.
    fn c_around(&self, named: Option<&Arc<str>>, is_cpp: bool) -> Result<(PathBuf, Rc<c::Index>), Lack> {
        let endings = [&c::UNITS[..], &HEADERS].concat();
        let mut wanted = self.compiled(&endings);
        let home = named
            .map_or(wanted.first().cloned(), |it| self.project.locate(Path::new(&**it)))
            .ok_or(Lack::NoSource)?;
        let is_at_hand = |file: &str| self.project.locate(Path::new(file)).is_some();
        let is_lost = |unit: &[Arc<str>], file: &str| {
            // Generated code names itself in `#line`, by a path that held where it was generated.
            let is_itself = |other: &Arc<str>| {
                Path::new(&**other).file_name() == Path::new(file).file_name() && is_at_hand(other)
            };
            has_ending(Path::new(file), &c::UNITS)
                && Author::of_file(file) == Author::User
                && !unit.iter().any(is_itself)
        };
        let mut users = self.units().iter().filter(|unit| named.is_some_and(|it| unit.contains(it)));
        if let Some(lost) = users.find_map(|unit| unit.iter().find(|file| is_lost(unit, file))) {
            return Err(Lack::Unreadable(lost.clone()));
        }
        wanted.insert(home.clone());
        let nearby: BTreeSet<_> =
            self.project.files_around(&home, &endings).into_iter().chain(wanted.clone()).collect();
        let mut graph = Includes::new(&nearby);
        if named.is_some() && !has_ending(&home, &c::UNITS) {
            wanted.extend(graph.users_of(&home));
        } else if named.is_none() {
            wanted.extend(
                wanted
                    .clone()
                    .iter()
                    .filter(|it| !has_ending(it, &c::UNITS))
                    .flat_map(|it| graph.users_of(it)),
            );
        }
        let paths = graph.closure(wanted);
        let is_cpp = is_cpp || paths.iter().any(|path| c::is_cpp_unit(path));
        let build =
            || c::Index::new(&Vec::from_iter(read_all(paths.clone())?.into_values()), is_cpp).map(Rc::new);
        Ok((home, self.c.borrow_mut().entry((paths.clone(), is_cpp)).or_insert_with(build).clone()?))
    }
}

fn read_all(paths: BTreeSet<PathBuf>) -> Result<Files, Lack> {
    let bytes: u64 = paths.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum();
    (bytes <= MOST_MEBIBYTES << 20).then_some(()).ok_or(Lack::TooLarge(MOST_MEBIBYTES))?;
    let read = |path: PathBuf| {
        Ok((path.clone(), File::read(&path).ok_or_else(|| Lack::Unreadable(path.to_string_lossy().into()))?))
    };
    paths.into_iter().map(read).collect()
}

/// Which files include which, going by the ends of their paths.
struct Includes<'p> {
    by_name: BTreeMap<&'p std::ffi::OsStr, Vec<&'p PathBuf>>,
    known: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl<'p> Includes<'p> {
    fn new(paths: &'p BTreeSet<PathBuf>) -> Self {
        let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
        paths
            .iter()
            .for_each(|path| by_name.entry(path.file_name().unwrap_or_default()).or_default().push(path));
        Self { by_name, known: BTreeMap::new() }
    }

    fn of(&mut self, path: &Path) -> &[PathBuf] {
        let resolve = |name: &Path| {
            let beside = path.with_file_name(name).canonicalize().ok().filter(|it| it.is_file());
            let namesakes =
                self.by_name.get(name.file_name()?).into_iter().flatten().filter(|it| it.ends_with(name));
            let nearness = |other: &&&PathBuf| other.iter().zip(path).take_while(|(a, b)| a == b).count();
            beside.or_else(|| namesakes.max_by_key(nearness).map(|it| (*it).clone()))
        };
        self.known.entry(path.to_owned()).or_insert_with(|| {
            let bytes = File::read(path).map(|file| file.bytes.clone()).unwrap_or_default();
            INCLUDE
                .captures_iter(&bytes)
                .filter_map(|it| resolve(Path::new(std::str::from_utf8(&it[1]).ok()?)))
                .collect()
        })
    }

    fn closure(&mut self, mut paths: BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let mut pending = Vec::from_iter(paths.clone());
        while let Some(path) = pending.pop() {
            pending.extend(self.of(&path).iter().filter(|&it| paths.insert(it.clone())).cloned());
        }
        paths
    }

    fn users_of(&mut self, header: &Path) -> BTreeSet<PathBuf> {
        let all: Vec<&PathBuf> = self.by_name.values().flatten().copied().collect();
        let (mut users, mut known) = (BTreeSet::from([header.to_owned()]), 0);
        while std::mem::replace(&mut known, users.len()) < users.len() {
            for &path in &all {
                if self.of(path).iter().any(|it| users.contains(it)) {
                    users.insert(path.clone());
                }
            }
        }
        users
    }
}
