//! The `shoal` command, which reads SQL from scripts or from a prompt and prints the results. It
//! uses only the library's public API.
//!
//! This file parses the command line and picks what to run. The other modules are:
//!
//! | Module | Job |
//! |---|---|
//! | `options` | declares the flags |
//! | `start` | opens the scripts and the backend, then runs the scripts or the prompt |
//! | `prompt` | edits lines, with history, completion and highlighting |
//! | `client` | runs each statement or client command, and reports how it went |
//! | `narrate` | prints a script's comments and statements for `--narrate` |
//! | `backend` | hides whether statements run in this process or on a real server |
//! | `format` | prints results as tables, CSV, JSON and so on |
//! | `diagnostic` | prints errors and warnings |
//! | `progress` | draws the progress bar |
//! | `help`, `lookup` | answer the `help` command, and fetch names for it and for completion |
//! | `advise`, `copy`, `serve` | are the subcommands `advise`, `dump`, `pull` and `serve` |
//! | `setup` | runs the scripts that load a subcommand's data |
//! | `terminal`, `token` | write safely to a terminal, and split SQL into tokens |

mod advise;
mod backend;
mod client;
mod copy;
mod diagnostic;
mod format;
mod help;
mod lookup;
mod narrate;
mod options;
mod progress;
mod prompt;
mod recording;
mod serve;
mod setup;
mod start;
mod terminal;
mod token;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use diagnostic::UsageError;
use options::Options;

/// The exit status for a mistake in the command line. clap exits with the same one.
const USAGE_ERROR_STATUS: u8 = 2;

/// The text at the end of `shoal --help`.
const EXAMPLES: &str = "\
Examples:
  shoal                                   open the prompt; type `help` there
  shoal schema.sql queries.sql            run scripts
  shoal --servers 8 --trace load.sql      show the jobs and tasks of each statement
  shoal --model ob4 schema.sql            route, plan and run statements as OceanBase 4 does
  shoal --format csv -e 'CALL dbgen(0.01); SELECT * FROM nation' > nation.csv
  shoal advise --setup dump.sql general.log
  shoal serve --record app.log schema.sql  serve the MySQL protocol on 127.0.0.1:2881
  shoal dump --db shop.shoal | shoal --connect mysql://user@tenant@host:2881

The exit status is 0 on success, 1 if a statement failed, and 2 for a mistake in the command line.";

/// A SQL shell with an OceanBase-style cluster inside one process
#[derive(Parser)]
#[command(name = "shoal", version, after_help = EXAMPLES, args_override_self = true)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    options: Options,
}

/// Each subcommand is a struct of its arguments with a `run` method. The struct's doc comments are
/// the text of its `--help`.
#[derive(Subcommand)]
enum Command {
    Advise(advise::Advise),
    Dump(copy::Dump),
    Pull(copy::Pull),
    Serve(serve::Serve),
}

impl CommandLine {
    /// Does what the command line asks, prints any error, and returns the exit status.
    pub fn run(&self) -> ExitCode {
        match self.dispatch() {
            Ok(status) => status,
            Err(error) => report_failure(&error),
        }
    }

    fn dispatch(&self) -> Result<ExitCode> {
        match &self.command {
            Some(Command::Advise(advise)) => advise.run()?,
            Some(Command::Dump(dump)) => dump.run()?,
            Some(Command::Pull(pull)) => pull.run()?,
            Some(Command::Serve(serve)) => serve.run()?,
            None => match self.options.completions {
                Some(shell) => print_completions(shell)?,
                None => return start::run(&self.options),
            },
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints the script that teaches `shell` to complete shoal's flags.
fn print_completions(shell: clap_complete::Shell) -> io::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "shoal", &mut script);
    terminal::write_stdout(&script)
}

/// Prints the error that ended the command, and returns the exit status for it.
fn report_failure(error: &anyhow::Error) -> ExitCode {
    if let Some(UsageError(cause)) = error.downcast_ref() {
        diagnostic::print_failure(cause);
        ExitCode::from(USAGE_ERROR_STATUS)
    } else if terminal::is_closed_pipe(error) {
        ExitCode::SUCCESS
    } else {
        diagnostic::print_failure(error);
        ExitCode::FAILURE
    }
}
