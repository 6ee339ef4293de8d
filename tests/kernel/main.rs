//! Recordings of a kernel and its modules, on miniatures of both.

mod machine;
mod modules;
#[path = "../packaging/recording.rs"]
mod recording;
mod vmlinux;
