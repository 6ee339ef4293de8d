//! Reads and writes perf.data recordings.
