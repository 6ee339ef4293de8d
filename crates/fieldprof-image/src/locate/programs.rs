//! Finding the build of a program or library that a process mapped.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::options::under;
use super::{DebugSearch, Locator, without_deleted_mark};
use crate::elf::ElfFile;
use crate::{Error, Fingerprint, Image, MappedFile, Result, Stamp};

const REMEDY: &str =
    "record again, or name a directory that holds the recorded build with --symfs or --debug-dir";

impl Locator {
    pub(super) fn find_program(&self, mapped: &MappedFile) -> Result<Image> {
        let path = without_deleted_mark(&mapped.path);
        let places = self.places_of(mapped, path);
        let file = self.first_accepted(path, mapped.build_id.as_ref(), places, REMEDY, |file| {
            match (mapped.stamp, mapped.fingerprint) {
                (Some(stamp), _) if fs::metadata(&file.path).is_ok_and(|now| Stamp::of(&now) == stamp) => {
                    Ok(())
                }
                (_, Some(fingerprint)) => self.check_contents(file, mapped, fingerprint),
                _ if self.is_named(file, mapped) => Ok(()),
                (Some(_), None) => self.check_unread(file, mapped),
                (None, None) if mapped.build_id.is_some() => self.check_id_is_unique(file, mapped),
                (None, None) => self.check_is_unchanged(file, mapped),
            }
        })?;
        let mut image = Image::new(file, DebugSearch::for_mapped(&self.options, mapped));
        image.built_at = mapped.built_at;
        Ok(image)
    }

    fn places_of(&self, mapped: &MappedFile, path: &Path) -> Vec<PathBuf> {
        let options = &self.options;
        let by_name = |directory: &PathBuf| Some(directory.join(path.file_name()?));
        let mut places = vec![options.rooted(path)];
        places.extend(options.symfs.iter().filter_map(by_name));
        // Anywhere else, only an identity can tell that it is the same file.
        if mapped.build_id.is_some() || mapped.fingerprint.is_some() {
            places.extend(mapped.process_root().map(|root| under(&root, path)));
            places.push(path.into());
            places.extend(options.debug_dirs.iter().filter_map(by_name));
        }
        if let Some((cache, fingerprint)) = options.cache.as_ref().zip(mapped.fingerprint) {
            places.push(cache.entry(mapped.build_id.as_ref(), fingerprint).binary());
        }
        places.extend(mapped.build_id.iter().flat_map(|id| options.places_by_build_id(id)));
        places.dedup();
        places
    }

    /// Whether the user vouches for the file, by having named its directory.
    fn is_named(&self, file: &ElfFile, mapped: &MappedFile) -> bool {
        let is_recorded_path = file.path == without_deleted_mark(&mapped.path);
        let debug_dirs = self.options.debug_dirs.iter().filter(|_| !is_recorded_path);
        let is_cached = self.options.cache.as_ref().is_some_and(|cache| cache.holds(&file.path));
        !is_cached && self.options.symfs.iter().chain(debug_dirs).any(|named| file.path.starts_with(named))
    }

    fn check_contents(&self, file: &ElfFile, mapped: &MappedFile, recorded: Fingerprint) -> Result<()> {
        let kept = self.options.cache.as_ref().map(|cache| cache.entry(mapped.build_id.as_ref(), recorded));
        if kept.is_some_and(|kept| kept.binary() == file.path) {
            return Ok(());
        }
        // The same code comes from sources whose members have other names.
        let has_unproven_types = file.has_dwarf()
            && !recorded.knows_dwarf()
            && mapped.build_id.is_none()
            && !self.is_named(file, mapped);
        match !has_unproven_types && recorded.fits_binary(file) {
            true => Ok(()),
            false => Err(Error::ContentsDiffer { path: file.path.clone(), remedy: REMEDY.into() }),
        }
    }

    /// The recorder never read the file, which has changed since. Only a published build will do.
    fn check_unread(&self, file: &ElfFile, mapped: &MappedFile) -> Result<()> {
        let is_local = self.is_at_recorded_path(file, mapped)
            || self.options.cache.as_ref().is_some_and(|cache| cache.holds(&file.path));
        match is_local {
            true => Err(unconfirmed(file, format!("it changed before the recorder had read it; {REMEDY}"))),
            false => Ok(()),
        }
    }

    /// The recording has only the build id, which tools such as BOLT give to many builds.
    fn check_id_is_unique(&self, file: &ElfFile, mapped: &MappedFile) -> Result<()> {
        if self.is_at_recorded_path(file, mapped) && !self.is_newer_than_recording(&file.path) {
            return Ok(());
        }
        let kept = self.options.cache.iter().zip(&file.build_id).flat_map(|(cache, id)| cache.entries(id));
        let others = kept.map(|entry| entry.binary()).chain([without_deleted_mark(&mapped.path).into()]);
        let mut others = others
            .filter(|other| *other != file.path)
            .filter_map(|other| ElfFile::open(&other).ok())
            .filter(|other| other.build_id == file.build_id);
        let fits = |a: &ElfFile, b: &ElfFile| Fingerprint::of_file(a).is_ok_and(|a| a.fits_binary(b));
        match others.find(|other| !fits(file, other) && !fits(other, file)) {
            Some(other) => {
                let other = other.path.display();
                Err(unconfirmed(file, format!("{other} is another build with the same build id; {REMEDY}")))
            }
            None => Ok(()),
        }
    }

    /// The recording has nothing but the path, and perhaps the inode.
    fn check_is_unchanged(&self, file: &ElfFile, mapped: &MappedFile) -> Result<()> {
        let is_replaced = without_deleted_mark(&mapped.path) != mapped.path
            || mapped.inode.is_some_and(|inode| inode.is_replaced_by(&file.path));
        if !is_replaced && !self.is_newer_than_recording(&file.path) {
            return Ok(());
        }
        let why = "it may have been rebuilt, and the recording has no build id to tell; record again with \
                   `fieldprof record`, or link with -Wl,--build-id (`--symfs /` trusts the file as it is)";
        Err(unconfirmed(file, why.into()))
    }

    fn is_at_recorded_path(&self, file: &ElfFile, mapped: &MappedFile) -> bool {
        let path = without_deleted_mark(&mapped.path);
        file.path == path || mapped.process_root().is_some_and(|root| file.path == under(&root, path))
    }

    /// By the change time too, which no build tool can set back.
    fn is_newer_than_recording(&self, path: &Path) -> bool {
        let Some((recorded, file)) = self.options.recorded_at.zip(fs::metadata(path).ok()) else {
            return false;
        };
        let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        let times = [SystemTime::UNIX_EPOCH.checked_add(changed), file.modified().ok()];
        times.into_iter().flatten().any(|time| time > recorded)
    }
}

fn unconfirmed(file: &ElfFile, why: String) -> Error {
    Error::BuildUnconfirmed { path: file.path.clone(), why }
}
