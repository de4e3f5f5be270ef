//! The flags of `shoal` without a subcommand, and the cluster flags that the subcommands share.
//!
//! clap turns the doc comments of the fields into the text of `--help`. It would take a doc comment
//! on one of these structs for a command's description, so the structs have ordinary comments.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::{ArgAction, Args, ValueEnum, ValueHint};
use shoal::{Database, Model};

use super::backend::SqlError;
use super::diagnostic::UsageError;
use super::format::Format;

// These are the arguments that `shoal` takes without a subcommand.
#[derive(Args)]
pub struct Options {
    /// SQL scripts to run in order; `-` means standard input
    #[arg(value_name = "SCRIPT", value_hint = ValueHint::FilePath)]
    pub scripts: Vec<PathBuf>,

    /// Run these statements, after any scripts
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    pub execute: Vec<String>,

    /// Store the data in this file, which is created if it does not exist
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub db: Option<PathBuf>,

    /// Run the statements on an OceanBase or MySQL server: mysql://user@host:port/database
    #[arg(long, value_name = "URL", conflicts_with_all = ["db", "servers", "workers", "model", "trace"])]
    pub connect: Option<String>,

    /// Start in this database instead of `test`
    #[arg(short = 'D', long, value_name = "NAME")]
    pub database: Option<String>,

    /// Continue after an error; the exit status is still 1
    #[arg(short, long)]
    pub force: bool,

    /// Print a tab-completion script for the given shell, and exit
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub completions: Option<clap_complete::Shell>,

    #[command(flatten)]
    pub cluster: ClusterOptions,

    /// The cluster to behave like, in routing, placement and the starting degree of parallelism
    #[arg(
        long,
        value_name = "NAME",
        ignore_case = true,
        default_value = "layered",
        help_heading = "Cluster"
    )]
    model: ModelName,

    /// After each statement, print the jobs and tasks that it ran
    #[arg(long, help_heading = "Cluster")]
    pub trace: bool,

    /// How to print results [default: table]
    #[arg(long, ignore_case = true, conflicts_with_all = ["table", "vertical"], help_heading = "Output")]
    format: Option<Format>,

    /// Print only results, as tab-separated text, and never open the prompt
    #[arg(short = 'B', long, help_heading = "Output")]
    pub batch: bool,

    /// Print results as tables, even with -B
    #[arg(short, long, help_heading = "Output")]
    table: bool,

    /// Print each value on a line of its own, as \G does
    #[arg(short = 'E', long, help_heading = "Output")]
    vertical: bool,

    /// Leave out the column names
    #[arg(short = 'N', long, help_heading = "Output")]
    pub skip_column_names: bool,

    /// Turn off the escapes in tsv and csv, and the guard against spreadsheet formulas in csv
    #[arg(short, long, help_heading = "Output")]
    pub raw: bool,

    /// Accepted as in the mysql client; output is always flushed after each statement
    #[arg(short = 'n', long, help_heading = "Output")]
    unbuffered: bool,

    /// Echo each statement; -vv also prints row counts, and -vvv also prints times
    #[arg(short, long, action = ArgAction::Count, help_heading = "Output")]
    verbose: u8,

    /// Run scripts as a lesson: print their `-- ` comments as prose, and each statement with its
    /// result
    #[arg(long, conflicts_with_all = ["format", "batch", "vertical", "verbose"], help_heading = "Output")]
    pub narrate: bool,

    /// Print each statement's warnings, as the prompt does
    #[arg(long, help_heading = "Output")]
    pub show_warnings: bool,
}

// These are the values of `--model`.
#[derive(Clone, Copy, ValueEnum)]
pub enum ModelName {
    Layered,
    Ob4,
}

impl From<ModelName> for Model {
    fn from(name: ModelName) -> Self {
        match name {
            ModelName::Layered => Self::Layered,
            ModelName::Ob4 => Self::Ob4,
        }
    }
}

/// How much is printed about each statement. Each level includes the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Results,
    /// `-v`
    Statements,
    /// `-vv`
    RowCounts,
    /// `-vvv`
    Times,
}

impl Options {
    /// Returns the format that the output flags add up to.
    pub fn format(&self) -> Format {
        if let Some(format) = self.format {
            format
        } else if self.vertical {
            Format::Vertical
        } else if self.batch && !self.table {
            Format::Tsv
        } else {
            Format::Table
        }
    }

    pub fn model(&self) -> Model {
        self.model.into()
    }

    pub fn verbosity(&self) -> Verbosity {
        match self.verbose {
            0 => Verbosity::Results,
            1 => Verbosity::Statements,
            2 => Verbosity::RowCounts,
            _ => Verbosity::Times,
        }
    }
}

// These flags give the size of the cluster in this process.
#[derive(Args, Clone, Copy)]
pub struct ClusterOptions {
    /// The number of servers in the simulated cluster
    #[arg(long, value_name = "N", default_value_t = 4, help_heading = "Cluster")]
    pub servers: usize,

    /// The number of worker threads on each server
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Cluster")]
    pub workers: usize,
}

impl ClusterOptions {
    /// Starts the cluster on `file`, which is created if it does not exist, or else in memory.
    pub fn start(self, file: Option<&Path>) -> Result<Database> {
        self.start_with_model(Model::Layered, file)
    }

    pub fn start_with_model(self, model: Model, file: Option<&Path>) -> Result<Database> {
        let mut builder = Database::builder()
            .servers(self.servers)
            .workers(self.workers)
            .model(model);
        if let Some(path) = file {
            builder = builder.file(path);
        }
        let started = builder.build();
        let database = started.map_err(|error| UsageError::wrap(SqlError::from(error).into()))?;

        // Leak a handle, so that the tables are never dropped: the operating system takes the
        // memory back much faster at exit. A database in a file cannot do this, since it must be
        // closed.
        if file.is_none() {
            std::mem::forget(database.clone());
        }
        Ok(database)
    }

    /// Starts the cluster for a command that only reads, and so must not create the file.
    pub fn start_existing(self, file: Option<&Path>) -> Result<Database> {
        if let Some(path) = file
            && !path.exists()
        {
            let error = anyhow!("Cannot open '{}': there is no such file", path.display());
            return Err(UsageError::wrap(error));
        }
        self.start(file)
    }
}
