//! The shell: scripts and the prompt in, formatted results out. It uses only the library's public API.

mod client;
mod diagnostic;
mod format;
mod help;
mod lookup;
mod options;
mod progress;
mod prompt;
mod terminal;

use std::io::{self, BufRead, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use shoal::{Database, Script};

use client::Client;
use diagnostic::Origin;
pub use options::Options;

const WRONG_CALL: u8 = 2;

/// A script that the command line names.
struct Input<'a> {
    reader: Box<dyn BufRead + 'a>,
    origin: Origin<'a>,
}

/// Does what the command line asks.
pub fn run(options: &Options) -> ExitCode {
    if let Some(shell) = options.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Options::command(), "shoal", &mut script);
        return exit_code(terminal::write(&script).map_err(Into::into), false);
    }
    let prepared = inputs(options).and_then(|inputs| Ok((inputs, start(options)?)));
    let (inputs, database) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => {
            diagnostic::print_failure(&error);
            return ExitCode::from(WRONG_CALL);
        }
    };
    // The system takes memory back much faster than dropping the tables would, but a file must be closed.
    if options.db.is_none() {
        std::mem::forget(database.clone());
    }
    let mut client = Client::new(&database, options, inputs.is_empty());
    let outcome = client.set_up().and_then(|()| match inputs.is_empty() {
        true => prompt::run(&mut client, &database),
        false => run_batch(&mut client, inputs),
    });
    exit_code(outcome, client.has_failed())
}

fn start(options: &Options) -> shoal::Result<Database> {
    match &options.db {
        Some(path) => Database::open(path, options.servers, options.workers),
        None => Database::new(options.servers, options.workers),
    }
}

/// Opens every script before any runs. An empty list means the prompt.
fn inputs(options: &Options) -> Result<Vec<Input<'_>>> {
    let standard_input =
        || Input { reader: Box::new(io::BufReader::new(io::stdin())), origin: Origin::Stream };
    let mut inputs = Vec::new();
    for path in &options.scripts {
        inputs.push(match path == Path::new("-") {
            true => standard_input(),
            false => Input { reader: Box::new(client::open(path)?), origin: Origin::File(path) },
        });
    }
    for sql in &options.execute {
        inputs.push(Input { reader: Box::new(sql.as_bytes()), origin: Origin::Stream });
    }
    if inputs.is_empty() && (options.batch || !io::stdin().is_terminal()) {
        inputs.push(standard_input());
    }
    Ok(inputs)
}

fn run_batch(client: &mut Client, inputs: Vec<Input>) -> Result<()> {
    for Input { reader, origin } in inputs {
        if client.run_script(&mut Script::new(reader), origin)?.is_break() {
            break;
        }
    }
    client.report_unhonoured();
    Ok(())
}

fn exit_code(outcome: Result<()>, failed: bool) -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match outcome {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            diagnostic::print_failure(&error);
            ExitCode::FAILURE
        }
        _ => ExitCode::from(u8::from(failed)),
    }
}
