//! The entry point of the `shoal` command. The command itself is in [`shell`].

mod allocator;
mod shell;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: allocator::CachingAllocator = allocator::CachingAllocator;

/// The size of the stack that the shell runs on. On a smaller stack, the library would map a new
/// one for every statement.
const STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
    stacker::grow(STACK_BYTES, || shell::CommandLine::parse().run())
}
