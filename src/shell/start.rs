//! `shoal` without a subcommand: a batch of scripts, or the prompt.

use std::io::{self, BufRead, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use shoal::Script;

use super::backend::{Address, Backend};
use super::client::{self, Client};
use super::diagnostic::{Origin, WrongCall};
use super::options::Options;
use super::{prompt, terminal};

/// A script that the command line names.
struct Input<'a> {
    reader: Box<dyn BufRead + 'a>,
    origin: Origin<'a>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let inputs = inputs(options).map_err(WrongCall::wrap)?;
    let backend = match &options.connect {
        Some(url) => Backend::Remote(Address::parse(url).map_err(WrongCall::wrap)?.into()),
        None => Backend::Local(options.cluster.start(options.db.as_deref())?),
    };
    let mut client = Client::new(&backend, options, inputs.is_empty())?;
    let outcome = if inputs.is_empty() {
        prompt::run(&mut client, &backend)
    } else {
        run_batch(&mut client, inputs)
    };
    match outcome {
        Err(error) if !terminal::is_closed_pipe(&error) => Err(error),
        _ => Ok(ExitCode::from(u8::from(client.has_failed()))),
    }
}

/// Opens every script before any runs. An empty list means the prompt.
fn inputs(options: &Options) -> Result<Vec<Input<'_>>> {
    let standard_input = || Input {
        reader: Box::new(io::BufReader::new(io::stdin())),
        origin: Origin::Stream,
    };
    let mut inputs = Vec::new();
    for path in &options.scripts {
        inputs.push(match path {
            _ if path == Path::new("-") => standard_input(),
            _ if path.starts_with("mysql:") => bail!("A server's URL goes after --connect"),
            _ => Input {
                reader: Box::new(client::open(path)?),
                origin: Origin::File(path),
            },
        });
    }
    for sql in &options.execute {
        inputs.push(Input {
            reader: Box::new(sql.as_bytes()),
            origin: Origin::Stream,
        });
    }
    if inputs.is_empty() && (options.batch || !io::stdin().is_terminal()) {
        inputs.push(standard_input());
    }
    Ok(inputs)
}

fn run_batch(client: &mut Client, inputs: Vec<Input>) -> Result<()> {
    for Input { reader, origin } in inputs {
        if client
            .run_script(&mut Script::new(reader), origin)?
            .is_break()
        {
            break;
        }
    }
    client.report_unhonoured();
    Ok(())
}
