//! The views of a trace: the text of SHOW TRACE, the end of EXPLAIN ANALYZE, and the exports.
//!
//! | Files | Job |
//! |---|---|
//! | `query` | a plan beside its trace, which every view starts from |
//! | `text`, `html`, `chrome` | the three whole views |
//! | `brief`, `tables`, `notes`, `scheduling`, `timeline`, `traffic`, `writes` | the sections of the text |
//! | `what_if`, `what_if_ob4` | the modelled times on separate machines, under each model |
//! | `transaction` | the text for a whole transaction, and how it commits |
//! | `lanes` | the attempts on each server or by each PX worker, laid out for drawing |
//! | `findings`, `skew`, `heavy_hitter`, `estimates`, `serial_join` | what is worth acting on |

mod brief;
mod chrome;
mod estimates;
mod findings;
mod heavy_hitter;
mod html;
mod lanes;
mod notes;
mod query;
mod scheduling;
mod serial_join;
mod skew;
mod tables;
mod text;
mod timeline;
mod traffic;
mod transaction;
mod what_if;
mod what_if_ob4;
mod writes;

pub use chrome::chrome_trace;
pub use html::html_report;
pub use text::{summary, trace, trace_without_plan};
pub use transaction::transaction;
pub use what_if::Network;
