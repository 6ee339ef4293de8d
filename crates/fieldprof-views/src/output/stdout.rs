//! Standard output, buffered.

use std::io::{self, BufWriter, StdoutLock, Write};

pub type Stdout = BufWriter<StdoutLock<'static>>;

/// Writes to standard output, without a pager.
pub fn stream(write: impl FnOnce(&mut Stdout) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out)
        .and_then(|()| out.flush())
        .map_err(|error| anyhow::Error::new(error).context("cannot write the output"))
}
