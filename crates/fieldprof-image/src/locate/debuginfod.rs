//! A client for debuginfod servers, sharing its cache and settings with elfutils and gdb.

use std::fs::{self, DirBuilder};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ureq::tls::{RootCerts, TlsConfig};

use super::options::{cache_home, number_from_env, path_from_env};
use super::{Download, Progress};
use crate::BuildId;
use crate::elf::ElfFile;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(90);
const DEFAULT_LARGEST_FILE: u64 = 16 << 30;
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
    /// Set once it fails to answer, so that it costs one time-out and not one for each binary.
    is_down: AtomicBool,
}

pub(crate) struct Debuginfod {
    servers: Vec<Server>,
    cache: PathBuf,
    timeout: Option<Duration>,
    longest_download: Option<Duration>,
    largest_file: u64,
    agent: OnceLock<ureq::Agent>,
}

impl Debuginfod {
    /// `None` unless `DEBUGINFOD_URLS` names a server.
    pub fn from_env() -> Option<Self> {
        let urls = std::env::var("DEBUGINFOD_URLS").ok()?;
        let server = |url: &str| Server { url: url.trim_end_matches('/').into(), is_down: false.into() };
        // Words such as `ima:enforcing` are policies, not servers.
        let servers: Vec<_> =
            urls.split_whitespace().filter(|url| !url.starts_with("ima:")).map(server).collect();
        let old_cache =
            || Some(path_from_env("HOME")?.join(".debuginfod_client_cache")).filter(|dir| dir.is_dir());
        let cache = path_from_env("DEBUGINFOD_CACHE_PATH")
            .or_else(old_cache)
            .or_else(|| Some(cache_home()?.join("debuginfod_client")))?;
        let seconds = |count: u64| (count > 0).then(|| Duration::from_secs(count.min(u32::MAX.into())));
        (!servers.is_empty()).then(|| Self {
            servers,
            cache,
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
        if let Some(file) = cached() {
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
                Ok(true) => return Ok(cached()),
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
            let _ = tempfile::NamedTempFile::new_in(&directory).map(|empty| empty.persist(&path));
        }
        problem.map_or(Ok(None), Err)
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
        let scheme = if server.url.contains("://") { "" } else { "http://" };
        let url = format!("{scheme}{}/buildid/{}/{}", server.url, request.build_id, request.artifact.name());
        let body = match self.agent().get(url).call() {
            Ok(response) => response.into_body(),
            Err(ureq::Error::StatusCode(404)) => return Ok(false),
            Err(ureq::Error::Timeout(_)) => {
                server.is_down.store(true, Ordering::Relaxed);
                return Err(no_answer());
            }
            Err(error) => return Err(error.into_io()),
        };
        let mut status =
            Download { name: request.name, received: 0, total: body.content_length(), finished: false };
        let report = |status| request.progress.iter().for_each(|progress| progress(status));
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        let copied = self.copy(body.into_reader(), &mut file, &mut status, report);
        report(Download { finished: true, ..status });
        copied?;
        if !ElfFile::open(file.path()).is_ok_and(|file| file.is_build(request.build_id)) {
            return Err(io::Error::other(format!("what it sent is not build {}", request.build_id)));
        }
        file.persist(path)?;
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
