//! Runs `shoal` without a subcommand: the scripts that the command line names, or else the prompt.

use std::io::{self, BufRead, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::backend::{Address, Backend};
use super::client::{self, Client, INTERRUPTED_STATUS, Mode};
use super::diagnostic::{Origin, UsageError};
use super::options::Options;
use super::{prompt, terminal};

/// A script that the command line asks for: a file, standard input, or the text of `-e`.
struct Input<'a> {
    reader: Box<dyn BufRead + 'a>,
    origin: Origin<'a>,
}

impl<'a> Input<'a> {
    fn standard_input() -> Self {
        Self {
            reader: Box::new(io::BufReader::new(io::stdin())),
            origin: Origin::Stream,
        }
    }

    /// Opens a SCRIPT argument, in which `-` means standard input.
    fn open(path: &'a Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::standard_input());
        }
        // The error for a missing file would quote the URL, which may hold a password.
        if path.starts_with("mysql:") {
            bail!("To connect to a server, put --connect before its URL");
        }
        Ok(Self {
            reader: Box::new(client::open_script(path)?),
            origin: Origin::File(path),
        })
    }
}

/// Runs the shell, and returns its exit status.
pub fn run(options: &Options) -> Result<ExitCode> {
    // Every script is opened first, so that a misspelt name runs nothing.
    let inputs = open_inputs(options).map_err(UsageError::wrap)?;
    let backend = open_backend(options)?;
    let mode = if inputs.is_empty() {
        Mode::Interactive
    } else {
        Mode::Batch
    };

    // Run statements until the input ends.
    let mut client = Client::new(&backend, options, mode)?;
    let outcome = match mode {
        Mode::Interactive => prompt::run(&mut client, &backend),
        Mode::Batch => run_batch(&mut client, inputs),
    };

    // A closed pipe is not a failure, but it does not excuse a statement that failed earlier.
    match outcome {
        Err(error) if !terminal::is_closed_pipe(&error) => Err(error),
        _ if mode == Mode::Batch && client.is_interrupted() => Ok(INTERRUPTED_STATUS.into()),
        _ => Ok(ExitCode::from(u8::from(client.has_failed()))),
    }
}

/// Opens the scripts, in the order that they will run. An empty list means the prompt.
fn open_inputs(options: &Options) -> Result<Vec<Input<'_>>> {
    let mut inputs = Vec::new();
    for path in &options.scripts {
        inputs.push(Input::open(path)?);
    }
    for sql in &options.execute {
        inputs.push(Input {
            reader: Box::new(sql.as_bytes()),
            origin: Origin::Argument,
        });
    }

    if inputs.is_empty() && (options.batch || !io::stdin().is_terminal()) {
        inputs.push(Input::standard_input());
    }
    if inputs.is_empty() && options.narrate {
        bail!("--narrate needs a script to run");
    }
    Ok(inputs)
}

fn open_backend(options: &Options) -> Result<Backend> {
    if let Some(url) = &options.connect {
        let address = Address::parse(url).map_err(UsageError::wrap)?;
        return Ok(Backend::Remote(Box::new(address)));
    }
    let database = options
        .cluster
        .start_with_model(options.model(), options.db.as_deref())?;
    Ok(Backend::Local(database))
}

fn run_batch(client: &mut Client, inputs: Vec<Input>) -> Result<()> {
    let mut inputs = inputs.into_iter();
    while let Some(input) = inputs.next() {
        match client.run_script(input.reader, input.origin) {
            Ok(flow) if flow.is_break() => break,
            Ok(_) => {}
            Err(error) if inputs.next().is_some() => {
                return Err(client::with_statements_left(error));
            }
            Err(error) => return Err(error),
        }
    }
    client.print_closing_summary();
    Ok(())
}
