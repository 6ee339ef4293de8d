//! End-to-end tests: views.
