//! Stack space for deeply nested statements.
//!
//! Syntax trees, plans and expressions are walked and dropped by recursion, so a deeply nested
//! statement needs more stack than an ordinary thread has.

/// The size of a large stack. It is only address space: a page takes memory once it is used.
pub const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on the current thread with at least half of [`STACK_BYTES`] free. It switches to a
/// new stack if the current one has less, so the library's callers need not size their threads.
pub fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}
