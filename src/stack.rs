//! Syntax trees, plans and expressions are walked, and dropped, by recursion.

/// Only the pages that are used take memory.
pub const STACK_BYTES: usize = 256 << 20;

pub fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}
