//! Tests of `shoal serve` that need no other program.

pub mod served;
