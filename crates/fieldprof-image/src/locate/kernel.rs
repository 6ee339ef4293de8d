//! Finding vmlinux and modules where Debian, Ubuntu, Fedora and a kernel build put them.

use std::fs;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;

use super::options::under;
use super::{DebugSearch, Locator, LocatorOptions, open_build, running};
use crate::elf::ElfFile;
use crate::file::Bytes;
use crate::kallsyms::Kallsyms;
use crate::spaces::{KERNEL_NAME, module_name};
use crate::symbols::SymbolTable;
use crate::{BuildId, Error, Image, MappedFile, Result};

/// How deep a tree of modules is searched.
const DEEPEST_MODULE: usize = 10;

pub(super) type ModuleIndex = HashMap<String, Vec<PathBuf>>;

impl Locator {
    pub(super) fn find_kernel(&self, mapped: &MappedFile) -> Result<Image> {
        let recorded = mapped.build_id.as_ref();
        let mut image = match self.find_vmlinux(recorded) {
            Ok(image) => image,
            Err(error) if self.options.vmlinux.is_some() => return Err(error),
            Err(error) => {
                self.names_only(recorded).inspect(|image| image.warn(error.to_string())).ok_or(error)?
            }
        };
        if let Some(path) = self.options.kallsyms.as_ref().filter(|_| image.path() != Path::new(KERNEL_NAME))
            && Kallsyms::read(path)?.into_table(&image.file).is_none()
        {
            let (list, kernel) = (path.display(), image.path().display());
            image.warn(format!("{list} lists another kernel than {kernel}, so it is not used"));
            mapped.anchor.as_ref().ok_or(Error::KernelAddressHidden)?;
        }
        let start_of_code = || Some(image.code_ranges().next()?.start);
        let linked = |name| image.symbol_named(name).map(|symbol| symbol.address).or_else(start_of_code);
        image.origin = match (&mapped.anchor, &self.options.kallsyms) {
            (Some(anchor), _) => linked(anchor),
            // The offsets are then run-time addresses.
            (None, Some(path)) => {
                let loaded = Kallsyms::read(path)?.text.start;
                linked("_text").map(|linked| linked.wrapping_sub(loaded))
            }
            (None, None) => return Err(Error::KernelAddressHidden),
        };
        Ok(image)
    }

    fn find_vmlinux(&self, recorded: Option<&BuildId>) -> Result<Image> {
        let options = &self.options;
        let remedy = self.kernel_remedy("pass its vmlinux with --vmlinux");
        let mut places = options.vmlinux_places(self.release(), None);
        if recorded.is_some() {
            places.extend(["vmlinux".into(), options.rooted("/boot/vmlinux")]);
        }
        let file = match &options.vmlinux {
            Some(path) => open_build(path, recorded, &remedy)?,
            None => {
                let by_id = recorded.iter().flat_map(|id| options.places_by_build_id(id));
                let all =
                    places.iter().cloned().chain(by_id).chain(options.boot_images(self.release(), None));
                self.first_match(Path::new("vmlinux"), recorded, all, &remedy)?
            }
        };
        let mut search = DebugSearch::new(options, &file.path, None);
        search.hints = places;
        let image = Image::new(file, search);
        self.check_release(&image, recorded, &remedy)?;
        if image.debug_path().is_none() && image.btf().is_some() {
            let path = image.path().display();
            image.warn(format!("{path} has BTF but no DWARF, so fewer accesses get a type; {remedy}"));
        }
        Ok(image)
    }

    /// A kernel of which only the function names are known.
    fn names_only(&self, recorded: Option<&BuildId>) -> Option<Image> {
        let kallsyms =
            self.options.kallsyms_places(recorded).iter().find_map(|path| Kallsyms::read(path).ok())?;
        let file = ElfFile::outline(Path::new(KERNEL_NAME), kallsyms.text.clone());
        let symbols = kallsyms.into_table(&file)?;
        let mut image = Image::new(file, DebugSearch::nowhere());
        image.symbols = symbols.into();
        Some(image)
    }

    pub(super) fn find_module(&self, mapped: &MappedFile) -> Result<Image> {
        let recorded = mapped.build_id.as_ref();
        let name = module_name(&mapped.path.to_string_lossy()).unwrap_or_default();
        let index = self.modules.get_or_init(|| self.index_modules());
        let mut places = index.get(&name).cloned().unwrap_or_default();
        if mapped.path.is_absolute() {
            places.push(self.options.rooted(&mapped.path));
        }
        places.extend(recorded.iter().flat_map(|id| self.options.places_by_build_id(id)));
        let remedy = self.kernel_remedy("name the directory of the module with --debug-dir");
        let file = self.first_match(&mapped.path, recorded, places.clone(), &remedy)?;
        let mut search = DebugSearch::new(&self.options, &file.path, None);
        search.hints = places;
        let image = Image::new(file, search);
        self.check_release(&image, recorded, &remedy)?;
        Ok(image)
    }

    /// Without a build id, the release is all that can tell two kernels apart.
    fn check_release(&self, image: &Image, build_id: Option<&BuildId>, remedy: &str) -> Result<()> {
        if build_id.is_none()
            && let Some(recorded) = self.release()
            && let Some(found) = release_of(image).filter(|found| *found != recorded)
        {
            let (path, remedy) = (image.path().into(), remedy.into());
            return Err(Error::ReleaseDiffers {
                path,
                recorded: recorded.into(),
                found: found.into(),
                remedy,
            });
        }
        Ok(())
    }

    fn release(&self) -> Option<&str> {
        self.options.kernel_release.as_deref().filter(|release| is_release(release))
    }

    fn kernel_remedy(&self, alternative: &str) -> String {
        let release = self.release().unwrap_or("RELEASE");
        format!(
            "install the recorded kernel's debug package (Debian: linux-image-{release}-dbg, \
             Ubuntu: linux-image-{release}-dbgsym, Fedora: kernel-debuginfo), or {alternative}"
        )
    }

    fn index_modules(&self) -> ModuleIndex {
        let options = &self.options;
        let mut trees = options.debug_dirs.clone();
        let vmlinux = options.vmlinux.as_ref().and_then(|vmlinux| vmlinux.canonicalize().ok());
        if let Some(release) = self.release() {
            // An unpacked debug package has its modules beside `boot`.
            let package = vmlinux.as_ref().and_then(|vmlinux| vmlinux.ancestors().nth(2));
            for root in options.kernel_roots(package) {
                trees.extend(
                    ["lib/modules", "usr/lib/modules"].map(|modules| root.join(modules).join(release)),
                );
            }
        }
        // A build tree, and Fedora's package, have them below vmlinux.
        let beside = vmlinux.as_ref().and_then(|vmlinux| vmlinux.parent());
        trees.extend(beside.filter(|tree| tree.join("kernel").is_dir()).map(PathBuf::from));
        let mut index = HashMap::new();
        for tree in trees {
            add_modules(&tree, DEEPEST_MODULE, &mut index);
        }
        index
    }
}

impl LocatorOptions {
    /// The directories below which a kernel's files are laid out as in `/` or `/usr/lib/debug`.
    fn kernel_roots(&self, extra: Option<&Path>) -> Vec<PathBuf> {
        extra.map(PathBuf::from).into_iter().chain(self.debug_roots()).chain([self.rooted("/")]).collect()
    }

    fn in_kernel_roots(&self, names: &[String], extra: Option<&Path>) -> Vec<PathBuf> {
        self.kernel_roots(extra)
            .iter()
            .flat_map(|root| names.iter().map(move |name| under(root, name)))
            .collect()
    }

    fn vmlinux_places(&self, release: Option<&str>, extra_root: Option<&Path>) -> Vec<PathBuf> {
        let names = release.map(|release| {
            [
                format!("boot/vmlinux-{release}"),
                format!("lib/modules/{release}/vmlinux"),
                format!("usr/lib/modules/{release}/vmlinux"),
                format!("lib/modules/{release}/build/vmlinux"),
                format!("vmlinux-{release}"),
            ]
        });
        let mut places = names.map_or(Vec::new(), |names| self.in_kernel_roots(&names, extra_root));
        places.extend(self.debug_dirs.iter().chain(&self.symfs).map(|directory| directory.join("vmlinux")));
        places
    }

    fn boot_images(&self, release: Option<&str>, extra_root: Option<&Path>) -> Vec<PathBuf> {
        let names = release
            .map(|release| [format!("boot/vmlinuz-{release}"), format!("lib/modules/{release}/vmlinuz")]);
        names.map_or(Vec::new(), |names| self.in_kernel_roots(&names, extra_root))
    }

    fn kallsyms_places(&self, build_id: Option<&BuildId>) -> Vec<PathBuf> {
        if let Some(path) = &self.kallsyms {
            return vec![path.clone()];
        }
        let Some(build_id) = build_id else { return Vec::new() };
        let is_running = running::kernel_build_id().is_some_and(|running| running.matches(build_id));
        let cached = self.perf_cache.iter().map(|cache| cache.join(build_id.link("/kallsyms")));
        is_running.then(|| "/proc/kallsyms".into()).into_iter().chain(cached).collect()
    }

    pub(super) fn kernel_symbols(&self, image: &Image) -> Option<SymbolTable> {
        let path = image.path().display();
        let mut problem = format!("{path} has no symbols; pass a copy of its /proc/kallsyms with --kallsyms");
        for place in self.kallsyms_places(image.build_id()) {
            match Kallsyms::read(&place).map(|kallsyms| kallsyms.into_table(&image.file)) {
                Ok(Some(table)) => return Some(table),
                Ok(None) => {
                    problem =
                        format!("{} lists another kernel than {path}, so it is not used", place.display())
                }
                Err(error) if self.kallsyms.is_some() => problem = error.to_string(),
                Err(_) => {}
            }
        }
        image.warn(problem);
        None
    }

    pub(super) fn base_btf(&self, module: &Image) -> Option<Bytes> {
        // A copy, so that the rest of an unpacked boot image is freed.
        let btf_of = |path: &PathBuf| Some(ElfFile::open(path).ok()?.contents_of(".BTF")?.to_vec().into());
        if let Some(vmlinux) = &self.vmlinux {
            return btf_of(vmlinux);
        }
        let release = release_of(module)?;
        let path = module.path().canonicalize().ok()?;
        let own_root = path
            .ancestors()
            .find(|tree| tree.ends_with("lib/modules"))
            .and_then(|tree| tree.ancestors().nth(2));
        let places =
            [self.vmlinux_places(Some(release), own_root), self.boot_images(Some(release), own_root)];
        running::kernel_btf(release).or_else(|| places.iter().flatten().find_map(btf_of))
    }
}

/// Whether the text can be a release, and so is safe as part of a path.
fn is_release(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit()) && !text.contains('/')
}

/// The release that vmlinux is, or that a module was built for.
fn release_of(image: &Image) -> Option<&str> {
    let text = match image.section(".modinfo") {
        Some((_, info)) => {
            info.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(b"vermagic="))?
        }
        None => {
            image.bytes_at(image.symbol_named("linux_banner")?.address)?.strip_prefix(b"Linux version ")?
        }
    };
    str::from_utf8(text.split(|&byte| byte == b' ' || byte == 0).next()?).ok().filter(|text| is_release(text))
}

fn add_modules(directory: &Path, depth: usize, index: &mut ModuleIndex) {
    let mut entries: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().collect();
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if depth > 0 {
                add_modules(&entry.path(), depth - 1, index);
            }
        } else if let Some(name) = module_name(&entry.file_name().to_string_lossy()) {
            index.entry(name).or_default().push(entry.path());
        }
    }
}
