//! The terminal browser, the page, the exports and the habits that all commands share.

mod browser;
mod exports;
mod fixture;
mod habits;
mod hostile;
mod outputs;
mod page;
mod pictures;
mod saved;
mod schema;
mod sources;
