//! End-to-end tests: packaging.
