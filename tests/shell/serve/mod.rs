//! Tests of `shoal serve` that need no other program.

mod bad_clients;
mod commands;
mod crash;
mod files;
mod fuzz;
mod limits;
mod login;
mod monitoring;
mod parameters;
mod recording;
mod results;
pub mod served;
mod soak;
mod wire;

/// Returns the number in an environment variable, if it is set.
fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().expect(name))
}
