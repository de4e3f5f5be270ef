//! Shows plans and traces to people: as text, JSON and HTML.
//!
//! Nothing here decides or measures anything. The planner records its reasons in the plan, the
//! scheduler records its figures in the trace, and this module puts both into words and tables.
//!
//! | Files | Job |
//! |---|---|
//! | `outline`, `names` | the plan as a list of lines; what to call its columns |
//! | `plan`, `json` | the output of EXPLAIN, as text and as JSON |
//! | `operators`, `details`, `reasons`, `extended` | the sections of that output |
//! | `access`, `write` | what those sections say of indexes and of writes |
//! | `ob4` | the names and the tree of OceanBase 4 |
//! | `trace` | the views of a trace |
//! | `grid`, `html`, `wording` | tables of text; the parts of a web page; figures and lists as people read them |

mod access;
mod details;
mod extended;
pub mod grid;
pub mod html;
mod json;
mod names;
mod ob4;
mod operators;
mod outline;
mod plan;
mod reasons;
mod trace;
pub mod wording;
mod write;

pub use plan::plan;
pub use trace::{Network, chrome_trace, html_report, trace, trace_without_plan, transaction};
