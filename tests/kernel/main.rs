//! End-to-end tests: kernel.
