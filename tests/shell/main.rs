//! Tests of the real `shoal` binary. Scripts go to it over pipes, and the prompt is driven through
//! a pseudo-terminal. This file has the helpers that the other files share.

mod advise;
mod allocation;
mod batch;
#[cfg(unix)]
mod clients;
mod connect;
#[cfg(unix)]
mod docs;
mod dump;
mod file;
mod formats;
#[cfg(unix)]
mod inputs;
mod narrate;
#[cfg(unix)]
mod oceanbase;
#[cfg(unix)]
mod prompt;
#[cfg(unix)]
mod serve;
#[cfg(unix)]
mod terminal;

use std::io::{Seek, Write};
use std::process::{Child, Command, Output, Stdio};

const SHOAL: &str = env!("CARGO_BIN_EXE_shoal");

/// The exit status, standard output and standard error of a run that has ended.
#[derive(Debug)]
struct Run {
    status: i32,
    out: String,
    err: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    /// Checks that the run had this status and exactly one error, and returns the error's line.
    #[track_caller]
    fn only_error(&self, status: i32) -> &str {
        let errors: Vec<_> = self
            .err
            .lines()
            .filter(|line| line.starts_with("ERROR"))
            .collect();
        assert_eq!((self.status, errors.len()), (status, 1), "{}", self.err);
        errors[0]
    }
}

/// Runs the binary to its end, with `input` as its standard input.
fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    finish(shoal().args(arguments), input)
}

/// Returns a command for the binary that inherits no password from the environment.
fn shoal() -> Command {
    let mut command = Command::new(SHOAL);
    command.env_remove("SHOAL_PASSWORD").env_remove("MYSQL_PWD");
    command
}

/// Runs any command to its end, with `input` as its standard input.
fn finish(command: &mut Command, input: impl AsRef<[u8]>) -> Run {
    let mut script = tempfile::tempfile().unwrap();
    script.write_all(input.as_ref()).unwrap();
    script.rewind().unwrap();
    command.stdin(script).output().unwrap().into()
}

/// Starts the binary with pipes on all three of its streams.
fn spawn(arguments: &[&str]) -> Child {
    let mut command = Command::new(SHOAL);
    command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command.spawn().unwrap()
}

/// Returns the output of a run that has to succeed and print nothing on standard error.
#[track_caller]
fn output(arguments: &[&str], input: impl AsRef<[u8]>) -> String {
    let Run { status, out, err } = run(arguments, input);
    assert_eq!((status, err.as_str()), (0, ""));
    out
}

fn testdata(name: &str) -> String {
    std::fs::read_to_string(format!("{}/testdata/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A directory that is removed after the test.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    /// Writes a file, and returns its path.
    fn write(&self, name: &str, text: &str) -> String {
        std::fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Runs `script` on the database file `name`, and returns the file's path.
    #[track_caller]
    fn database(&self, name: &str, script: &str) -> String {
        let loaded = run(&["--db", &self.path(name)], script);
        assert_eq!(loaded.status, 0, "{}", loaded.err);
        self.path(name)
    }
}

/// Returns statements that make a table `numbers` whose column `n` holds 0 to 10^digits - 1.
fn numbers(digits: u32) -> String {
    let terms: Vec<_> = (0..digits)
        .map(|place| format!("d{place}.d * {}", 10u32.pow(place)))
        .collect();
    let tables: Vec<_> = (0..digits)
        .map(|place| format!("digits d{place}"))
        .collect();
    format!(
        "CREATE TABLE digits (d INT); INSERT INTO digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9); \
         CREATE TABLE numbers (n INT); INSERT INTO numbers SELECT {} FROM {};",
        terms.join(" + "),
        tables.join(", ")
    )
}
