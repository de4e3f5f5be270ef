//! The views of a trace: the text of SHOW TRACE, the end of EXPLAIN ANALYZE, and the exports.

mod brief;
mod chrome;
mod estimates;
mod findings;
mod heavy_hitter;
mod html;
mod lanes;
mod notes;
mod query;
mod skew;
mod tables;
mod text;
mod timeline;
mod traffic;
mod what_if;

pub use chrome::chrome_trace;
pub use html::html_report;
pub use text::{summary, trace};
pub use what_if::Network;
