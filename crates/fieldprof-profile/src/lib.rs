//! Turns samples into hot struct members.
