//! Follows typed values through machine instructions to the members they access.
