//! Shows plans and traces to people: as text, JSON and HTML.
//!
//! Nothing here decides or measures anything. The planner records its reasons in the plan, the
//! scheduler records its figures in the trace, and this module puts both into words and tables.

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
pub mod wording;

pub use plan::plan;
pub use trace::{Network, chrome_trace, html_report, trace};
