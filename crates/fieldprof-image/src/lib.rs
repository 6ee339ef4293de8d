//! ELF files, symbols, address spaces and the search for debug info.
