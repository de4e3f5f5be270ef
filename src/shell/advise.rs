//! `shoal advise`, which loads the data, hands a workload to the library's advisor, and prints what
//! it finds.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueHint};
use shoal::{Advice, Script, ScriptCommand, Session};

use super::backend::{Connection, SqlError};
use super::client::SOURCE_DEPTH_LIMIT;
use super::diagnostic::UsageError;
use super::options::ClusterOptions;
use super::{client, terminal};

/// Recommend how to partition the tables for a workload
#[derive(Args)]
#[command(override_usage = "shoal advise [OPTIONS] <WORKLOAD> [--compare <DESIGN>...]")]
pub struct Advise {
    /// A file of the statements to design for; a comment `-- weight: 100` says how often the next
    /// one runs
    #[arg(value_hint = ValueHint::FilePath)]
    workload: Option<PathBuf>,

    /// The database file that holds the data; it is not changed
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    db: Option<PathBuf>,

    /// A script that creates the data, such as a dump; it runs in memory
    #[arg(long, value_name = "SCRIPT", value_hint = ValueHint::FilePath)]
    setup: Vec<PathBuf>,

    /// The database that the workload starts in
    #[arg(short = 'D', long, value_name = "NAME")]
    database: Option<String>,

    /// Print only the SQL script that applies the best design
    #[arg(long)]
    sql: bool,

    /// Measure your own designs, each a script of ALTER statements, instead of searching for one
    #[arg(long, value_name = "DESIGN", num_args = 1.., value_hint = ValueHint::FilePath)]
    compare: Vec<PathBuf>,

    #[command(flatten)]
    cluster: ClusterOptions,
}

/// A design that the user asked to compare.
struct DesignFile {
    name: String,
    script: String,
}

impl Advise {
    pub fn run(&self) -> Result<()> {
        // Read the small files first, so that a misspelt name is reported before the data loads.
        let (workload_path, design_paths) = self.workload_and_designs()?;
        let workload = read_file(workload_path)?;
        let mut designs = Vec::new();
        for path in design_paths {
            designs.push(DesignFile {
                name: path.display().to_string(),
                script: read_file(path)?,
            });
        }

        // Search for a design, or measure the given ones.
        let session = self.load_data()?;
        let advice = if designs.is_empty() {
            session.advise(&workload)
        } else {
            let named_scripts: Vec<(&str, &str)> = designs
                .iter()
                .map(|design| (design.name.as_str(), design.script.as_str()))
                .collect();
            session.compare(&workload, &named_scripts)
        };

        let advice = advice.map_err(SqlError::from)?;
        terminal::print_exact(&self.describe(advice))?;
        Ok(())
    }

    /// Returns the workload's path and the designs' paths. `--compare` takes every name after it,
    /// so in `--compare a.sql b.sql workload.sql` the workload is its last value.
    fn workload_and_designs(&self) -> Result<(&Path, &[PathBuf])> {
        if let Some(workload) = &self.workload {
            return Ok((workload, &self.compare));
        }
        if let Some((workload, designs)) = self.compare.split_last()
            && !designs.is_empty()
        {
            return Ok((workload, designs));
        }
        let error = anyhow!("advise needs a workload, which is a file of statements");
        Err(UsageError::wrap(error))
    }

    /// Returns a session that has the data. It works on a copy in memory, so that the setup scripts
    /// cannot change the file.
    fn load_data(&self) -> Result<Session> {
        let copy = self.cluster.start_existing(self.db.as_deref())?.fork();
        let mut session = copy.map_err(SqlError::from)?.session();
        let connection: &mut dyn Connection = &mut session;
        for path in &self.setup {
            if run_setup_script(connection, path, 0)?.is_break() {
                break;
            }
        }
        if let Some(name) = &self.database {
            connection.use_database(name)?;
        }
        Ok(session)
    }

    /// Returns the text to print. The advice has no script if the current design is the best.
    fn describe(&self, advice: Advice) -> String {
        let Advice { report, script, .. } = advice;
        if self.sql && script.is_empty() {
            "-- The current design is already the best of those tried.\n".into()
        } else if self.sql {
            script
        } else if script.is_empty() {
            report
        } else {
            format!("{report}\nTo apply it:\n{script}")
        }
    }
}

/// Runs a script that is inside `depth` `source` commands. It breaks if the script says `quit`.
fn run_setup_script(
    connection: &mut dyn Connection,
    path: &Path,
    depth: usize,
) -> Result<ControlFlow<()>> {
    let file = client::open_script(path).map_err(UsageError::wrap)?;
    for statement in Script::new(file) {
        let statement = statement.with_context(|| path.display().to_string())?;
        let place = || format!("{}:{}", path.display(), statement.line);
        match statement.command() {
            None => {
                connection.execute(&statement.text).with_context(place)?;
            }
            Some(ScriptCommand::Source(name)) => {
                ensure!(
                    depth < SOURCE_DEPTH_LIMIT,
                    "{}: source commands are nested more than {SOURCE_DEPTH_LIMIT} deep",
                    place()
                );
                if run_setup_script(connection, &client::expand_home(name), depth + 1)?.is_break() {
                    return Ok(Break(()));
                }
            }
            Some(ScriptCommand::Quit) => return Ok(Break(())),
            // The other commands concern only what is printed, and a setup script prints nothing.
            Some(_) => {}
        }
    }
    Ok(Continue(()))
}

fn read_file(path: &Path) -> Result<String> {
    std::fs::read_to_string(path)
        .with_context(|| format!("Cannot read '{}'", path.display()))
        .map_err(UsageError::wrap)
}
