//! The terminal browser, the page, the exports and the habits that all commands share.

mod browser;
mod exports;
mod fixture;
mod habits;
mod page;
mod saved;
mod schema;
