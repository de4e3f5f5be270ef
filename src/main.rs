//! The `shoal` command.

mod shell;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// On a smaller stack than this, the library maps a new one for every statement.
const STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
    stacker::grow(STACK_BYTES, || shell::CommandLine::parse().run())
}
