//! Layout advice, false sharing, profile comparison and layout checks.
