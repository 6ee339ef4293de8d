//! Types from a file that the user named.

use std::io::Read;
use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use fieldprof_flow::Reason;
use fieldprof_image::{Locator, open_regular};
use fieldprof_program::Program;
use fieldprof_types::{DebugInfo, Language, Layout, did_you_mean, is_btf};
use fieldprof_views::output;
use rayon::prelude::*;

use crate::input::Search;

const RUNNING_KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";

/// The layouts that some names mean, or all of them for no names.
pub fn layouts(path: &Path, names: &[String], search: &Search) -> Result<Vec<Layout>> {
    let locator = Locator::new(search.options()?);
    let (types, image) = match read_btf(path) {
        Some(bytes) => {
            let types = DebugInfo::from_btf(bytes, || base_btf(path, search, &locator));
            (Some(types.with_context(|| format!("cannot read {}", path.display()))?), None)
        }
        None => {
            let image = locator.open(path)?;
            (DebugInfo::new(image.clone())?, Some(image))
        }
    };
    // Freeing a kernel's types one by one would take longer than printing one.
    let types = ManuallyDrop::new(types);
    let layouts = choose(types.as_ref(), path, names, || {
        image.clone().map_or(Language::C, |it| Program::new(it).language())
    });
    image.iter().flat_map(|image| image.warnings()).for_each(output::warn);
    layouts
}

fn choose(
    types: Option<&DebugInfo>,
    path: &Path,
    names: &[String],
    language: impl Fn() -> Language,
) -> Result<Vec<Layout>> {
    let path = path.display();
    let types = types.with_context(|| {
        format!(
            "{path} has no debug info; {}; --debug-dir names a folder of debug files",
            Reason::NoDebugInfo.remedy(language())
        )
    })?;
    let mut ids = if names.is_empty() { types.all_aggregates() } else { Vec::new() };
    for name in names {
        let found = types.types_named(name);
        if found.is_empty() && types.has_aggregates() {
            return Err(not_found(name, &path.to_string(), &types.suggestions(name)));
        }
        ids.extend(found);
    }
    ensure!(
        !ids.is_empty(),
        "the debug info of {path} describes no struct, class or union; if it has only line tables, {}",
        Reason::LineTablesOnly.remedy(language())
    );
    Ok(ids.into_par_iter().filter_map(|id| types.layout(id)).collect())
}

pub fn not_found(name: &str, place: &str, near: &[impl AsRef<str>]) -> anyhow::Error {
    let hint = did_you_mean(near, "compilers leave out types that no code uses");
    anyhow!("{place} defines no struct, class or union named `{name}`; {hint}")
}

/// The file's contents, if it is raw BTF. Files in sysfs cannot be mapped.
fn read_btf(path: &Path) -> Option<Vec<u8>> {
    let mut file = open_regular(path).ok()?;
    let mut bytes = vec![0; 2];
    file.read_exact(&mut bytes).ok().filter(|()| is_btf(&bytes))?;
    // BTF's offsets have 32 bits.
    file.take(u32::MAX.into()).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The BTF that a module's continues: the named kernel's, the one beside it, or the running one's.
fn base_btf(module: &Path, search: &Search, locator: &Locator) -> Option<Vec<u8>> {
    let read = |path: &Path| read_btf(path).or_else(|| Some(locator.open(path).ok()?.btf()?.to_vec()));
    match &search.vmlinux {
        Some(kernel) => read(kernel),
        None => read(&module.with_file_name("vmlinux")).or_else(|| read(Path::new(RUNNING_KERNEL_BTF))),
    }
}
