//! `shoal advise`: loads the data, and prints what the advisor finds.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueHint};
use shoal::{Advice, Script, Session};

use super::backend::{self, SqlError};
use super::client;
use super::diagnostic::WrongCall;
use super::options::ClusterOptions;
use super::terminal::{self, visible};
use super::token::quote_name;

/// Recommend a partitioning for a workload
#[derive(Args)]
#[command(override_usage = "shoal advise [OPTIONS] <WORKLOAD> [--compare <DESIGN>...]")]
pub struct Advise {
    /// The statements to design for; `-- weight: 100` says how often the next one runs
    #[arg(value_hint = ValueHint::FilePath)]
    workload: Option<PathBuf>,

    /// The database file that has the data; it is not changed
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    db: Option<PathBuf>,

    /// A script that makes the data, such as a dump; it runs in memory
    #[arg(long, value_name = "SCRIPT", value_hint = ValueHint::FilePath)]
    setup: Vec<PathBuf>,

    /// The database that the workload starts in
    #[arg(short = 'D', long, value_name = "NAME")]
    database: Option<String>,

    /// Print only the script that applies the best design
    #[arg(long)]
    sql: bool,

    /// Measure these scripts of ALTER statements, and derive no designs
    #[arg(long, value_name = "DESIGN", num_args = 1.., value_hint = ValueHint::FilePath)]
    compare: Vec<PathBuf>,

    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Advise {
    pub fn run(&self) -> Result<()> {
        // `--compare` takes every name after it, the workload's included.
        let (workload, designs) = match (&self.workload, self.compare.split_last()) {
            (Some(workload), _) => (workload, &self.compare[..]),
            (None, Some((workload, designs @ [_, ..]))) => (workload, designs),
            _ => {
                return Err(WrongCall::wrap(anyhow!(
                    "advise needs a workload: a file of statements"
                )));
            }
        };
        let workload = read(workload)?;
        let designs = designs
            .iter()
            .map(|path| Ok((path.display().to_string(), read(path)?)));
        let designs: Vec<(String, String)> = designs.collect::<Result<_>>()?;
        let designs: Vec<(&str, &str)> = designs
            .iter()
            .map(|(name, script)| (&name[..], &script[..]))
            .collect();

        let session = self.prepared()?;
        let advice = if designs.is_empty() {
            session.advise(&workload)
        } else {
            session.compare(&workload, &designs)
        };
        let Advice { report, script, .. } = advice.map_err(SqlError::from)?;
        let text = match (self.sql, script.is_empty()) {
            (true, true) => "-- The current design is already the best of those tried.\n".into(),
            (true, false) => script,
            (false, true) => report,
            (false, false) => format!("{report}\nTo apply it:\n{script}"),
        };
        Ok(terminal::write(
            if *terminal::ATTACHED {
                visible(&text)
            } else {
                text[..].into()
            }
            .as_bytes(),
        )?)
    }

    /// A session on a copy in memory, so that the setup scripts cannot change the file.
    fn prepared(&self) -> Result<Session> {
        let mut session = self
            .cluster
            .start_existing(self.db.as_deref())?
            .fork()
            .map_err(SqlError::from)?
            .session();
        for path in &self.setup {
            for statement in Script::new(client::open(path).map_err(WrongCall::wrap)?) {
                let statement = statement.with_context(|| path.display().to_string())?;
                let place = || format!("{}:{}", path.display(), statement.line);
                <dyn backend::Session>::execute(&mut session, &statement.text)
                    .with_context(place)?;
            }
        }
        if let Some(name) = &self.database {
            <dyn backend::Session>::execute(&mut session, &format!("USE {}", quote_name(name)))?;
        }
        Ok(session)
    }
}

fn read(path: &Path) -> Result<String> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("Cannot read '{}'", path.display()));
    text.map_err(WrongCall::wrap)
}
