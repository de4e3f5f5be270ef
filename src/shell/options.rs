//! The options of the shell proper, and those that subcommands share with it.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::{ArgAction, Args, ValueHint};
use shoal::Database;

use super::backend::SqlError;
use super::diagnostic::WrongCall;
use super::format::Format;

// What `shoal` takes without a subcommand.
#[derive(Args)]
pub struct Options {
    /// Scripts to run in order; `-` is standard input
    #[arg(value_name = "SCRIPT", value_hint = ValueHint::FilePath)]
    pub scripts: Vec<PathBuf>,

    /// Run these statements, after any scripts
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    pub execute: Vec<String>,

    /// Keep everything in this file, which is created if need be
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub db: Option<PathBuf>,

    /// Run on a real server: mysql://user@host:port/database
    #[arg(long, value_name = "URL", conflicts_with_all = ["db", "servers", "workers", "trace"])]
    pub connect: Option<String>,

    /// Start in this database instead of `test`
    #[arg(short = 'D', long, value_name = "NAME")]
    pub database: Option<String>,

    /// Go on after an error; the exit status is still 1
    #[arg(short, long)]
    pub force: bool,

    /// Print a completion script for this shell and exit
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub completions: Option<clap_complete::Shell>,

    #[command(flatten)]
    pub cluster: ClusterOptions,

    /// Print the job and task trace after each statement
    #[arg(long, help_heading = "Cluster")]
    pub trace: bool,

    /// How to print results [default: table]
    #[arg(long, ignore_case = true, conflicts_with_all = ["table", "vertical"], help_heading = "Output")]
    format: Option<Format>,

    /// Print only result rows, tab-separated and escaped, and never prompt
    #[arg(short = 'B', long, help_heading = "Output")]
    pub batch: bool,

    /// Print results as tables, even with -B
    #[arg(short, long, help_heading = "Output")]
    table: bool,

    /// Print a line for each value, as \G does
    #[arg(short = 'E', long, help_heading = "Output")]
    vertical: bool,

    /// Leave out the column names
    #[arg(short = 'N', long, help_heading = "Output")]
    pub skip_column_names: bool,

    /// Do not escape values in tsv, or guard them against spreadsheets in csv
    #[arg(short, long, help_heading = "Output")]
    pub raw: bool,

    /// Flush after each statement (always on)
    #[arg(short = 'n', long, help_heading = "Output")]
    unbuffered: bool,

    /// Echo each statement; -vv adds row counts, -vvv times
    #[arg(short, long, action = ArgAction::Count, help_heading = "Output")]
    pub verbose: u8,

    /// Print each statement's warnings, as the prompt does
    #[arg(long, help_heading = "Output")]
    pub show_warnings: bool,
}

impl Options {
    pub fn format(&self) -> Format {
        match self.format {
            Some(format) => format,
            None if self.vertical => Format::Vertical,
            None if self.batch && !self.table => Format::Tsv,
            None => Format::Table,
        }
    }
}

#[derive(Args, Clone, Copy)]
pub struct ClusterOptions {
    /// Servers in the cluster
    #[arg(long, value_name = "N", default_value_t = 4, help_heading = "Cluster")]
    pub servers: usize,

    /// Worker threads on each server
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Cluster")]
    pub workers: usize,
}

impl ClusterOptions {
    /// As `start`, for a command that only reads, and so must not make the file.
    pub fn start_existing(self, file: Option<&Path>) -> Result<Database> {
        match file.filter(|path| !path.exists()) {
            Some(path) => Err(WrongCall::wrap(anyhow!(
                "Cannot open '{}': there is no such file",
                path.display()
            ))),
            None => self.start(file),
        }
    }

    /// Starts the cluster, on `file` or else in memory.
    pub fn start(self, file: Option<&Path>) -> Result<Database> {
        let started = match file {
            Some(path) => Database::open(path, self.servers, self.workers),
            // The system takes memory back much faster than dropping the tables would, but a file must be closed.
            None => Database::new(self.servers, self.workers)
                .inspect(|own| std::mem::forget(own.clone())),
        };
        started.map_err(|error| WrongCall::wrap(SqlError::from(error).into()))
    }
}
