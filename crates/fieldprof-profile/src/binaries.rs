//! The files that samples fall in, each opened once and only if it is needed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use fieldprof_flow::Reason;
use fieldprof_image::{AddressSpaces, Backing, FileId, Image, Locator, LocatorOptions, MappedFile};
use fieldprof_perfdata::Header;
use fieldprof_perfdata::heap::LIBRARY_NAME;
use fieldprof_program::Program;

use crate::Build;
use crate::untyped::Untyped;

/// Why a mapped file has no image.
pub(crate) struct Failure {
    pub cause: Untyped,
    /// Names the file and the fix; `None` if nothing is amiss, as for generated code.
    pub message: Option<String>,
}

struct Finder {
    locator: Locator,
    /// The recording's architecture, if that is not decoded.
    foreign_architecture: Option<String>,
    /// The recorded machine, if it is another one and no copy of its files was named.
    foreign_host: Option<String>,
}

pub(crate) struct Binary {
    pub mapped: MappedFile,
    finder: Arc<Finder>,
    image: OnceLock<Result<Arc<Image>, Failure>>,
    program: OnceLock<Arc<Program>>,
    is_opening: AtomicBool,
}

impl Binary {
    pub fn image(&self) -> Result<&Arc<Image>, &Failure> {
        self.image.get_or_init(|| self.finder.find(&self.mapped)).as_ref()
    }

    pub fn program(&self) -> Result<&Arc<Program>, &Failure> {
        let image = self.image()?;
        Ok(self.program.get_or_init(|| Arc::new(Program::new(image.clone()))))
    }

    pub fn opened_program(&self) -> Option<&Arc<Program>> {
        self.program.get()
    }

    /// Starts opening the program and its debug info, so that this overlaps the reading of samples.
    pub fn open_in_background(self: &Arc<Self>) {
        if !self.is_opening.swap(true, Ordering::Relaxed) {
            let binary = self.clone();
            rayon::spawn(move || binary.open());
        }
    }

    /// A failure is kept, and becomes the reason of the binary's samples.
    pub fn open(&self) {
        let _ = self.program().map(|program| program.debug());
    }

    /// The program and link-time address of an offset in the mapped file.
    pub fn locate(&self, offset: u64) -> Result<(&Arc<Program>, u64), Untyped> {
        let program = self.program().map_err(|failure| failure.cause)?;
        Ok((program, program.image().address_of_offset(offset).ok_or(Reason::NoFunction)?))
    }

    pub fn build(&self) -> Build {
        let found = self.image.get().and_then(|image| image.as_ref().ok()?.build_id());
        let build_id = found.or(self.mapped.build_id.as_ref()).map(ToString::to_string);
        let fingerprint = self.mapped.fingerprint.map(|fingerprint| fingerprint.to_string());
        Build { path: self.mapped.path.to_string_lossy().into_owned(), build_id, fingerprint }
    }
}

impl Finder {
    fn find(&self, mapped: &MappedFile) -> Result<Arc<Image>, Failure> {
        let silent = |cause| Err(Failure { cause, message: None });
        let name = mapped.path.file_name().unwrap_or_default().as_encoded_bytes();
        match (mapped.backing, &self.foreign_architecture) {
            _ if name.starts_with(LIBRARY_NAME.as_bytes()) => return silent(Untyped::HeapRecorder),
            (Backing::Bpf, _) => return silent(Untyped::Bpf),
            (backing, _) if !backing.has_binary() => return silent(Untyped::GeneratedCode),
            (_, Some(architecture)) => {
                let decoded = fieldprof_isa::ALL.map(|known| known.platform().names[0]);
                let message = format!(
                    "the recording is of {architecture} code, and only {} is decoded",
                    decoded.join(", ")
                );
                return Err(Failure {
                    cause: Reason::UnsupportedArchitecture.into(),
                    message: Some(message),
                });
            }
            _ => {}
        }
        let found = self.locator.find(mapped);
        let image =
            found.map_err(|error| Failure { cause: (&error).into(), message: Some(error.to_string()) })?;
        let is_identified =
            mapped.build_id.is_some() || mapped.stamp.is_some() || mapped.fingerprint.is_some();
        match &self.foreign_host {
            // The same path on two machines is seldom the same build.
            Some(host) if !is_identified && mapped.backing == Backing::File => Err(Failure {
                cause: Untyped::BuildUnverified,
                message: Some(format!(
                    "{} was recorded on {host} without a build id, so the file here may be another build; \
                     name a copy of that machine's files with --symfs (`--symfs /` trusts this machine's)",
                    mapped.path.display()
                )),
            }),
            _ => Ok(image),
        }
    }
}

pub(crate) struct Binaries {
    finder: Arc<Finder>,
    by_file: Vec<Option<Arc<Binary>>>,
}

impl Binaries {
    pub fn new(mut search: LocatorOptions, header: &Header) -> Self {
        search.kernel_release = search.kernel_release.or_else(|| header.os_release.clone());
        let stated = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let is_elsewhere = |host: &String| {
            std::fs::read_to_string("/proc/sys/kernel/hostname").is_ok_and(|own| own.trim_end() != host)
        };
        let finder = Finder {
            foreign_architecture: stated(&header.arch).filter(|name| fieldprof_isa::named(name).is_none()),
            foreign_host: stated(&header.hostname)
                .filter(|host| search.symfs.is_none() && is_elsewhere(host)),
            locator: Locator::new(search),
        };
        Self { finder: Arc::new(finder), by_file: Vec::new() }
    }

    /// The binary of a file. It is a new one if the file's identity has arrived since last time.
    pub fn enter(&mut self, file: FileId, spaces: &AddressSpaces) -> &Arc<Binary> {
        if self.by_file.len() <= file.index() {
            self.by_file.resize(file.index() + 1, None);
        }
        let (slot, mapped) = (&mut self.by_file[file.index()], spaces.file(file));
        slot.take_if(|binary| {
            (&binary.mapped.build_id, binary.mapped.fingerprint) != (&mapped.build_id, mapped.fingerprint)
        });
        slot.get_or_insert_with(|| {
            let (image, program, is_opening) = Default::default();
            Arc::new(Binary {
                mapped: mapped.clone(),
                finder: self.finder.clone(),
                image,
                program,
                is_opening,
            })
        })
    }

    pub fn get(&self, file: FileId) -> &Arc<Binary> {
        self.by_file[file.index()].as_ref().expect("a file is entered with its first site")
    }
}
