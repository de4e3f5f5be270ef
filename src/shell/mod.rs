//! The shell: scripts and the prompt in, formatted results out. It uses only the library's public API.

mod advise;
mod backend;
mod client;
mod copy;
mod diagnostic;
mod format;
mod help;
mod lookup;
mod options;
mod progress;
mod prompt;
mod start;
mod terminal;
mod token;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use diagnostic::WrongCall;
use options::Options;

const WRONG_CALL: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  shoal                                   open the prompt; type `help` there
  shoal schema.sql queries.sql            run scripts
  shoal --servers 8 --trace load.sql      show the jobs and tasks of each statement
  shoal --format csv -e 'CALL dbgen(0.01); SELECT * FROM nation' > nation.csv
  shoal advise --setup dump.sql workload.sql
  shoal dump --db shop.db | shoal --connect mysql://user@tenant@host:2881

Exit status: 0 on success, 1 if a statement failed, 2 for a wrong call.";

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

/// Each subcommand is a struct of its arguments, whose comment is its help, with a `run` method.
#[derive(Subcommand)]
enum Command {
    Advise(advise::Advise),
    Dump(copy::Dump),
    Pull(copy::Pull),
}

impl CommandLine {
    pub fn run(&self) -> ExitCode {
        self.dispatch().unwrap_or_else(|error| report(&error))
    }

    fn dispatch(&self) -> Result<ExitCode> {
        match (&self.command, self.options.completions) {
            (Some(Command::Advise(advise)), _) => advise.run()?,
            (Some(Command::Dump(dump)), _) => dump.run()?,
            (Some(Command::Pull(pull)), _) => pull.run()?,
            (None, Some(shell)) => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "shoal", &mut script);
                terminal::write(&script)?;
            }
            (None, None) => return start::run(&self.options),
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn report(error: &anyhow::Error) -> ExitCode {
    if let Some(WrongCall(error)) = error.downcast_ref() {
        diagnostic::print_failure(error);
        ExitCode::from(WRONG_CALL)
    } else if terminal::is_closed_pipe(error) {
        ExitCode::SUCCESS
    } else {
        diagnostic::print_failure(error);
        ExitCode::FAILURE
    }
}
