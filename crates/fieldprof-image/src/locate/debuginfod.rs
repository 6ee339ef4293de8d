//! A client for debuginfod servers, sharing its cache and settings with elfutils and gdb.

use std::fs::{self, DirBuilder};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use fieldprof_files::Unnamed;
use ureq::tls::{RootCerts, TlsConfig};

use super::options::{cache_home, number_from_env, path_from_env};
use super::{Download, Progress};
use crate::elf::ElfFile;
use crate::{BuildId, open_regular};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(90);
const DEFAULT_LARGEST_FILE: u64 = 16 << 30;
const DEFAULT_ROOM_MIB: u64 = 4096;
/// Lists the files that fieldprof has downloaded, as links. The rest of the cache is other programs'.
const OWN_DOWNLOADS: &str = "fieldprof";
/// A download that brings less than this within the time-out is given up.
const LEAST_PROGRESS: u64 = 100 << 10;
/// How long an empty file in the cache means that no server has it.
const MISS_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub(super) enum Artifact {
    Executable,
    DebugInfo,
}

impl Artifact {
    fn name(self) -> &'static str {
        match self {
            Self::Executable => "executable",
            Self::DebugInfo => "debuginfo",
        }
    }
}

pub(super) struct Request<'a> {
    pub artifact: Artifact,
    pub build_id: &'a BuildId,
    /// The binary's name, for progress reports.
    pub name: &'a Path,
    pub progress: Option<&'a Progress>,
}

struct Server {
    url: String,
    /// Whether `ima:enforcing` demands signatures of it, which cannot be checked here.
    needs_signatures: bool,
    /// Set once it fails to answer, so that it costs one time-out and not one for each binary.
    is_down: AtomicBool,
}

pub(crate) struct Debuginfod {
    servers: Vec<Server>,
    cache: PathBuf,
    /// Bytes that the downloads of fieldprof may take in the cache.
    room: u64,
    headers: Vec<(String, String)>,
    timeout: Option<Duration>,
    longest_download: Option<Duration>,
    largest_file: u64,
    agent: OnceLock<ureq::Agent>,
}

impl Debuginfod {
    /// `None` unless `DEBUGINFOD_URLS` names a server.
    pub fn from_env() -> Option<Self> {
        let urls = std::env::var("DEBUGINFOD_URLS").ok()?;
        let (mut servers, mut needs_signatures) = (Vec::new(), false);
        for word in urls.split_whitespace() {
            let url = word.trim_end_matches('/').into();
            match word.strip_prefix("ima:") {
                Some(policy) => needs_signatures = policy == "enforcing",
                None => servers.push(Server { url, needs_signatures, is_down: false.into() }),
            }
        }
        let headers = path_from_env("DEBUGINFOD_HEADERS_FILE").and_then(|file| fs::read_to_string(file).ok());
        let header =
            |line: &str| line.split_once(':').map(|(name, value)| (name.trim().into(), value.trim().into()));
        let old_cache =
            || Some(path_from_env("HOME")?.join(".debuginfod_client_cache")).filter(|dir| dir.is_dir());
        let cache = path_from_env("DEBUGINFOD_CACHE_PATH")
            .or_else(old_cache)
            .or_else(|| Some(cache_home()?.join("debuginfod_client")))?;
        let seconds = |count: u64| (count > 0).then(|| Duration::from_secs(count.min(u32::MAX.into())));
        (!servers.is_empty()).then(|| Self {
            servers,
            cache,
            room: number_from_env("FIELDPROF_DEBUGINFOD_MIB")
                .unwrap_or(DEFAULT_ROOM_MIB)
                .saturating_mul(1 << 20),
            headers: headers.iter().flat_map(|text| text.lines()).filter_map(header).collect(),
            timeout: number_from_env("DEBUGINFOD_TIMEOUT").map_or(Some(DEFAULT_TIMEOUT), seconds),
            longest_download: number_from_env("DEBUGINFOD_MAXTIME").and_then(seconds),
            largest_file: number_from_env("DEBUGINFOD_MAXSIZE")
                .filter(|&size| size > 0)
                .unwrap_or(DEFAULT_LARGEST_FILE),
            agent: OnceLock::new(),
        })
    }

    /// The file from the cache or a server; `None` if no server has it; or else what went wrong.
    pub(super) fn fetch(&self, request: &Request<'_>) -> Result<Option<ElfFile>, String> {
        // The id is hexadecimal, so it cannot lead out of the cache.
        let directory = self.cache.join(request.build_id.to_string());
        let path = directory.join(request.artifact.name());
        let cached = || ElfFile::open(&path).ok().filter(|file| file.is_build(request.build_id));
        let link =
            self.cache.join(OWN_DOWNLOADS).join(format!("{}-{}", request.build_id, request.artifact.name()));
        if let Some(file) = cached() {
            if link.exists() {
                self.note_use(&link, &path);
            }
            return Ok(Some(file));
        }
        if is_recent_miss(&path) {
            return Ok(None);
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&directory).map_err(|error| {
            format!("cannot create {}: {error}; set DEBUGINFOD_CACHE_PATH", directory.display())
        })?;
        let mut problem = None;
        for server in &self.servers {
            match self.download(server, request, &directory, &path) {
                Ok(true) => {
                    self.note_use(&link, &path);
                    return Ok(cached());
                }
                Ok(false) => {}
                Err(error) => {
                    problem.get_or_insert(format!(
                        "debuginfod server {}: {error}; check DEBUGINFOD_URLS",
                        server.url
                    ));
                }
            }
        }
        if problem.is_none() {
            // Failing to note a miss only means asking again.
            let _ = Unnamed::new_in(&directory, 0o600).map(|empty| super::put_in_place(empty, &path));
        }
        problem.map_or(Ok(None), Err)
    }

    /// Marks one of our downloads as the latest used, and removes the earliest used that have no room.
    /// A failure only leaves a file in the cache.
    fn note_use(&self, link: &Path, file: &Path) -> Option<()> {
        let links = link.parent()?;
        fs::create_dir_all(links).ok()?;
        let _ = fs::remove_file(link);
        symlink(Path::new("..").join(file.strip_prefix(&self.cache).ok()?), link).ok()?;
        let measure = |entry: fs::DirEntry| {
            // The name says which file is meant, so that no link can lead out of the cache.
            let name = entry.file_name().into_string().ok()?;
            let (id, artifact) = name.split_once('-').filter(|(id, _)| !id.contains('.'))?;
            let download = self.cache.join(id).join(artifact);
            let size = download.metadata().map_or(0, |download| download.len());
            Some((
                entry.path() == link,
                entry.metadata().ok()?.modified().ok()?,
                size,
                entry.path(),
                download,
            ))
        };
        let mut downloads: Vec<_> = fs::read_dir(links).ok()?.flatten().filter_map(measure).collect();
        downloads.sort();
        let mut total: u64 = 0;
        for (is_in_use, _, size, link, download) in downloads.into_iter().rev() {
            total += size;
            if !is_in_use && (total > self.room || size == 0) {
                let _ = (
                    fs::remove_file(&download),
                    fs::remove_file(link),
                    download.parent().map(fs::remove_dir),
                );
            }
        }
        Some(())
    }

    /// Whether the server had the file, which is then at `path`.
    fn download(
        &self,
        server: &Server,
        request: &Request<'_>,
        directory: &Path,
        path: &Path,
    ) -> io::Result<bool> {
        let no_answer = || io::Error::other("it does not answer");
        if server.is_down.load(Ordering::Relaxed) {
            return Err(no_answer());
        }
        if server.needs_signatures {
            return Err(io::Error::other("ima:enforcing asks for signatures, which fieldprof cannot check"));
        }
        let scheme = if server.url.contains("://") { "" } else { "http://" };
        let url = format!("{scheme}{}/buildid/{}/{}", server.url, request.build_id, request.artifact.name());
        let (total, body): (_, Box<dyn Read>) =
            match url.strip_prefix("file://").map(Path::new).map(open_regular) {
                Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
                Some(file) => (None, Box::new(file?)),
                None => {
                    let get = self.agent().get(url);
                    match self.headers.iter().fold(get, |get, (name, value)| get.header(name, value)).call() {
                        Ok(response) => {
                            (response.body().content_length(), Box::new(response.into_body().into_reader()))
                        }
                        Err(ureq::Error::StatusCode(404)) => return Ok(false),
                        Err(ureq::Error::Timeout(_)) => {
                            server.is_down.store(true, Ordering::Relaxed);
                            return Err(no_answer());
                        }
                        Err(error) => return Err(error.into_io()),
                    }
                }
            };
        let mut status = Download { name: request.name, received: 0, total, finished: false };
        let report = |status| request.progress.iter().for_each(|progress| progress(status));
        let file = Unnamed::new_in(directory, 0o600)?;
        let copied = self.copy(body, &mut file.file(), &mut status, report);
        report(Download { finished: true, ..status });
        copied?;
        if !ElfFile::open(format!("/proc/self/fd/{}", file.file().as_raw_fd()).as_ref())
            .is_ok_and(|file| file.is_build(request.build_id))
        {
            return Err(io::Error::other(format!("what it sent is not build {}", request.build_id)));
        }
        super::put_in_place(file, path)?;
        Ok(true)
    }

    fn copy<'a>(
        &self,
        mut body: impl Read,
        file: &mut impl Write,
        status: &mut Download<'a>,
        report: impl Fn(Download<'a>),
    ) -> io::Result<()> {
        let mut buffer = vec![0; 128 << 10];
        let (mut checked_at, mut checked_size) = (Instant::now(), 0);
        loop {
            if status.received.max(status.total.unwrap_or(0)) > self.largest_file {
                let limit = self.largest_file;
                return Err(io::Error::other(format!("the file is over DEBUGINFOD_MAXSIZE ({limit} bytes)")));
            }
            if status.received - checked_size >= LEAST_PROGRESS {
                (checked_at, checked_size) = (Instant::now(), status.received);
            } else if self.timeout.is_some_and(|timeout| checked_at.elapsed() > timeout) {
                return Err(io::Error::other("it sends too slowly"));
            }
            report(*status);
            match body.read(&mut buffer)? {
                0 => return Ok(()),
                count => {
                    file.write_all(&buffer[..count])?;
                    status.received += count as u64;
                }
            }
        }
    }

    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far lighter to build")]
    fn agent(&self) -> &ureq::Agent {
        self.agent.get_or_init(|| {
            let tls = TlsConfig::builder()
                .root_certs(RootCerts::PlatformVerifier)
                .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
            let config = ureq::Agent::config_builder()
                .tls_config(tls.build())
                .user_agent(concat!("fieldprof/", env!("CARGO_PKG_VERSION")))
                .timeout_resolve(self.timeout)
                .timeout_connect(self.timeout)
                .timeout_per_read(self.timeout)
                .timeout_per_write(self.timeout)
                .timeout_global(self.longest_download);
            config.build().new_agent()
        })
    }
}

fn is_recent_miss(path: &Path) -> bool {
    let age = |miss: fs::Metadata| miss.modified().ok().filter(|_| miss.len() == 0)?.elapsed().ok();
    fs::metadata(path).ok().and_then(age).is_some_and(|age| age < MISS_LIFETIME)
}
