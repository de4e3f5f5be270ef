//! Drives the real binary: scripts over pipes, and the prompt through a pseudo-terminal.

mod batch;
mod file;
mod formats;
#[cfg(unix)]
mod prompt;
#[cfg(unix)]
mod terminal;

use std::io::{Seek, Write};
use std::process::{Child, Command, Stdio};

const SHOAL: &str = env!("CARGO_BIN_EXE_shoal");

/// A run of the binary that has ended.
#[derive(Debug)]
struct Run {
    status: i32,
    out: String,
    err: String,
}

fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    let mut script = tempfile::tempfile().unwrap();
    script.write_all(input.as_ref()).unwrap();
    script.rewind().unwrap();
    let output = Command::new(SHOAL).args(arguments).stdin(script).output().unwrap();
    Run {
        status: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

fn spawn(arguments: &[&str]) -> Child {
    let mut command = Command::new(SHOAL);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

/// The output of a run that has to succeed without a word on standard error.
#[track_caller]
fn output(arguments: &[&str], input: impl AsRef<[u8]>) -> String {
    let Run { status, out, err } = run(arguments, input);
    assert_eq!((status, err.as_str()), (0, ""));
    out
}

/// Statements that make a table `numbers` whose column `n` holds 0 to 10^digits - 1.
fn numbers(digits: u32) -> String {
    let terms: Vec<_> = (0..digits).map(|place| format!("d{place}.d * {}", 10u32.pow(place))).collect();
    let tables: Vec<_> = (0..digits).map(|place| format!("digits d{place}")).collect();
    format!(
        "CREATE TABLE digits (d INT); INSERT INTO digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9); \
         CREATE TABLE numbers (n INT); INSERT INTO numbers SELECT {} FROM {};",
        terms.join(" + "),
        tables.join(", ")
    )
}
