//! Finding vmlinux and modules where Debian, Ubuntu, Fedora and a kernel build put them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hashbrown::HashMap;

use super::options::under;
use super::{DebugSearch, Locator, open_build};
use crate::spaces::module_name;
use crate::{Error, Image, MappedFile, Result};

/// How deep a tree of modules is searched.
const DEEPEST_MODULE: usize = 10;

/// The files of every module name, made on first use.
pub(super) type ModuleIndex = OnceLock<HashMap<String, Vec<PathBuf>>>;

impl Locator {
    pub(super) fn find_kernel(&self, mapped: &MappedFile) -> Result<Image> {
        let recorded = mapped.build_id.as_ref();
        let remedy = self.kernel_remedy("pass its vmlinux with --vmlinux");
        let file = match &self.options.vmlinux {
            Some(path) => open_build(path, recorded, &remedy)?,
            None => {
                let mut places = self.vmlinux_places(recorded.is_some());
                places.extend(recorded.iter().flat_map(|id| self.options.places_by_build_id(id)));
                self.first_match(Path::new("vmlinux"), recorded, places, &remedy)?
            }
        };
        let mut search = DebugSearch::new(&self.options, &file.path, None);
        search.hints = self.vmlinux_places(true);
        let mut image = Image::new(file, search);
        let anchor = mapped.anchor.as_deref().ok_or(Error::KernelAddressHidden)?;
        let start_of_code = || Some(image.code_ranges().next()?.start);
        image.origin = image.symbol_named(anchor).map(|symbol| symbol.address).or_else(start_of_code);
        Ok(image)
    }

    pub(super) fn find_module(&self, mapped: &MappedFile) -> Result<Image> {
        let recorded = mapped.build_id.as_ref();
        let name = module_name(&mapped.path.to_string_lossy()).unwrap_or_default();
        let mut places = self.module_index().get(&name).cloned().unwrap_or_default();
        if mapped.path.is_absolute() {
            places.push(self.options.rooted(&mapped.path));
        }
        places.extend(recorded.iter().flat_map(|id| self.options.places_by_build_id(id)));
        let remedy = self.kernel_remedy("name the directory of the module with --debug-dir");
        let file = self.first_match(&mapped.path, recorded, places.clone(), &remedy)?;
        let mut search = DebugSearch::new(&self.options, &file.path, None);
        search.hints = places;
        Ok(Image::new(file, search))
    }

    /// The recorded release, if it is safe as part of a path.
    fn release(&self) -> Option<&str> {
        self.options.kernel_release.as_deref().filter(|release| !release.is_empty() && !release.contains('/'))
    }

    fn kernel_remedy(&self, alternative: &str) -> String {
        let release = self.release().unwrap_or("RELEASE");
        format!(
            "install the recorded kernel's debug package (Debian: linux-image-{release}-dbg, \
             Ubuntu: linux-image-{release}-dbgsym, Fedora: kernel-debuginfo), or {alternative}"
        )
    }

    /// Places that are not named after the release are only tried if a build id can confirm them.
    fn vmlinux_places(&self, has_build_id: bool) -> Vec<PathBuf> {
        let options = &self.options;
        let mut places = Vec::new();
        if let Some(release) = self.release() {
            let names = [
                format!("boot/vmlinux-{release}"),
                format!("lib/modules/{release}/vmlinux"),
                format!("usr/lib/modules/{release}/vmlinux"),
                format!("lib/modules/{release}/build/vmlinux"),
                format!("vmlinux-{release}"),
            ];
            for root in options.debug_roots().into_iter().chain([options.rooted("/")]) {
                places.extend(names.iter().map(|name| under(&root, name)));
            }
        }
        places.extend(options.debug_dirs.iter().chain(&options.symfs).map(|dir| dir.join("vmlinux")));
        if has_build_id {
            places.extend(["vmlinux".into(), options.rooted("/boot/vmlinux")]);
        }
        places
    }

    fn module_index(&self) -> &HashMap<String, Vec<PathBuf>> {
        self.modules.get_or_init(|| {
            let options = &self.options;
            let mut trees = options.debug_dirs.clone();
            if let Some(release) = self.release() {
                for root in options.debug_roots().into_iter().chain([options.rooted("/")]) {
                    trees.extend(
                        ["lib/modules", "usr/lib/modules"].map(|dir| under(&root.join(dir), release)),
                    );
                }
            }
            // In a build tree, the modules lie below vmlinux.
            let build_tree = options.vmlinux.iter().filter_map(|vmlinux| vmlinux.canonicalize().ok());
            trees.extend(build_tree.filter_map(|vmlinux| {
                Some(vmlinux.parent()?.to_path_buf()).filter(|tree| tree.join("modules.order").exists())
            }));
            let mut index = HashMap::new();
            for tree in trees {
                add_modules(&tree, DEEPEST_MODULE, &mut index);
            }
            index
        })
    }
}

fn add_modules(directory: &Path, depth: usize, index: &mut HashMap<String, Vec<PathBuf>>) {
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
