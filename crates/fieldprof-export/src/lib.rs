//! Saved profiles, and profiles as pprof, folded stacks and Parquet.
