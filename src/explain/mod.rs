//! Plans and traces as text, JSON and HTML.

mod details;
mod extended;
pub mod grid;
mod json;
mod names;
mod operators;
mod outline;
mod plan;
mod reasons;
mod trace;

pub use plan::plan;
pub use trace::{Network, chrome_trace, html_report, trace};
