//! Small programs of the kinds that trip data-type profilers, each with its right answers.

mod aarch64;
mod blame;
mod expectation;
mod kernel;
mod languages;
mod limits;
mod rules;
mod shared_code;
