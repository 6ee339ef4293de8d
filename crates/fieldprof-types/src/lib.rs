//! Types, struct layouts and variable locations from DWARF or BTF.
