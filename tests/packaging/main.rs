//! Every way to build a program and ship its debug info gives the same members.

mod builds;
mod cache;
mod debuginfod;
mod hostile;
mod images;
mod program;
mod recording;
mod separate;
mod split;
