//! Plans and traces as text.

mod details;
mod grid;
mod names;
mod outline;
mod plan;
mod reasons;
mod trace;

pub use plan::plan;
pub use trace::trace;
