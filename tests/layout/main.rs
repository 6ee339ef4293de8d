//! End-to-end tests: layout.
