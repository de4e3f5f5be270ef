//! `shoal advise`, which loads the data, hands a workload to the library's advisor, and prints what
//! it finds.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueEnum, ValueHint};
use parking_lot::Mutex;
use shoal::{Advice, Database, Model, Session, Workload};

use super::backend::{Connection, ProgressUpdate, SqlError};
use super::diagnostic::UsageError;
use super::options::{ClusterOptions, ModelName};
use super::progress::ProgressBar;
use super::{recording, setup, terminal};

/// Recommend how to partition the tables and their indexes for a workload
#[derive(Args)]
#[command(override_usage = "shoal advise [OPTIONS] <WORKLOAD>... [--compare <DESIGN>...]")]
pub struct Advise {
    /// What to design for: scripts, MySQL's slow or general log, or exports of performance_schema's
    /// digests or of GV$OB_SQL_AUDIT; `-` means standard input
    #[arg(value_name = "WORKLOAD", value_hint = ValueHint::FilePath)]
    workloads: Vec<PathBuf>,

    /// The database file that holds the data; it is not changed
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    db: Option<PathBuf>,

    /// A script that creates the data, such as a dump; it runs in memory
    #[arg(long, value_name = "SCRIPT", value_hint = ValueHint::FilePath)]
    setup: Vec<PathBuf>,

    /// The database that the workload starts in
    #[arg(short = 'D', long, value_name = "NAME")]
    database: Option<String>,

    /// Print only the ALTER statements that apply the best design
    #[arg(long, group = "output")]
    sql: bool,

    /// Print only the CREATE statements of the best design, for a migration
    #[arg(long, group = "output")]
    schema: bool,

    /// How to print the report [default: text]
    #[arg(long, ignore_case = true, group = "output")]
    format: Option<ReportFormat>,

    /// Measure your own designs, each a script of ALTER statements, instead of searching for one
    #[arg(long, value_name = "DESIGN", num_args = 1.., value_hint = ValueHint::FilePath)]
    compare: Vec<PathBuf>,

    #[command(flatten)]
    cluster: ClusterOptions,

    /// The cluster to design for
    #[arg(
        long,
        value_name = "NAME",
        ignore_case = true,
        default_value = "ob4",
        help_heading = "Cluster"
    )]
    model: ModelName,
}

// These are the values of `--format`.
#[derive(Clone, Copy, ValueEnum)]
enum ReportFormat {
    Text,
    Json,
    Html,
}

/// How far the reading of a file has got, while one is being read.
type ReadingProgress = Arc<Mutex<Option<ProgressUpdate>>>;

/// A file that counts its bytes for the progress bar.
struct WatchedFile {
    file: Box<dyn Read>,
    progress: ReadingProgress,
}

impl WatchedFile {
    fn open(path: &Path, progress: &ReadingProgress) -> Result<Self> {
        let mut total = 0;
        let mut file: Box<dyn Read> = Box::new(io::stdin());
        if path != Path::new("-") {
            let opened =
                File::open(path).with_context(|| format!("Cannot read '{}'", path.display()));
            let opened = opened.map_err(UsageError::wrap)?;
            total = opened.metadata()?.len();
            file = Box::new(opened);
        }
        *progress.lock() = Some(ProgressUpdate {
            label: format!("bytes of {}", path.display()),
            done: 0,
            total,
        });
        let progress = progress.clone();
        Ok(Self { file, progress })
    }
}

impl Read for WatchedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if let Some(progress) = &mut *self.progress.lock() {
            progress.done += count as u64;
        }
        Ok(count)
    }
}

/// A design that the user asked to compare.
struct DesignFile {
    name: String,
    script: String,
}

impl Advise {
    pub fn run(&self) -> Result<()> {
        let database = self.start()?;
        let mut session = database.session();
        let reading = ReadingProgress::default();
        let bar = progress_bar(&session, reading.clone());
        bar.start();

        // Read these files first, so that a misspelt name is reported before the data loads.
        let (workload_paths, design_paths) = self.workloads_and_designs()?;
        let mut designs = Vec::new();
        for path in design_paths {
            designs.push(DesignFile {
                name: path.display().to_string(),
                script: read_file(path)?,
            });
        }

        let mut workload = Workload::new();
        for path in workload_paths {
            let file = WatchedFile::open(path, &reading)?;
            workload
                .read(&path.display().to_string(), file)
                .map_err(SqlError::from)?;
        }
        *reading.lock() = None;

        if self.db.is_none() && self.setup.is_empty() {
            for path in workload_paths {
                recording::replay(&database, self.model.into(), path)?;
            }
        }

        // Search for a design, or measure the given ones.
        self.load_data(&mut session)?;
        let advice = if designs.is_empty() {
            session.advise_on(&workload)
        } else {
            let named_scripts: Vec<(&str, &str)> = designs
                .iter()
                .map(|design| (design.name.as_str(), design.script.as_str()))
                .collect();
            session.compare_on(&workload, &named_scripts)
        };
        bar.stop();

        let advice = advice.map_err(SqlError::from)?;
        terminal::print_exact(&self.describe(advice))?;
        Ok(())
    }

    /// Returns the workloads' paths and the designs' paths. `--compare` takes every name after it,
    /// so in `--compare a.sql b.sql workload.sql` the workload is its last value.
    fn workloads_and_designs(&self) -> Result<(&[PathBuf], &[PathBuf])> {
        if !self.workloads.is_empty() {
            return Ok((&self.workloads, &self.compare));
        }
        if self.compare.len() > 1 {
            let (designs, workload) = self.compare.split_at(self.compare.len() - 1);
            return Ok((workload, designs));
        }
        let error = anyhow!("advise needs a workload, which is a script or a log");
        Err(UsageError::wrap(error))
    }

    /// Returns a copy of the data in memory, so that the setup scripts cannot change the file.
    fn start(&self) -> Result<Database> {
        let copy = self.cluster.start_existing(self.db.as_deref())?.fork();
        Ok(copy.map_err(SqlError::from)?)
    }

    fn load_data(&self, session: &mut Session) -> Result<()> {
        let connection: &mut dyn Connection = session;
        setup::run_scripts(connection, &self.setup)?;
        if let Some(name) = &self.database {
            connection.use_database(name)?;
        }
        let model = Model::from(self.model).name();
        connection.execute(&format!("SET shoal_model = '{model}'"))?;
        Ok(())
    }

    /// Returns the text to print. The advice has no script if the current design is the best.
    fn describe(&self, advice: Advice) -> String {
        let Advice { report, script, .. } = &advice;
        match self.format {
            Some(ReportFormat::Json) => advice.json,
            Some(ReportFormat::Html) => advice.html,
            _ if self.schema => advice.schema,
            _ if self.sql && script.is_empty() => {
                "-- The current design is already the best of those tried.\n".into()
            }
            _ if self.sql => advice.script,
            _ if script.is_empty() => advice.report,
            _ => format!("{report}\nTo apply it:\n{script}"),
        }
    }
}

/// Makes a bar that follows the reading of the files, and then the session.
fn progress_bar(session: &Session, reading: ReadingProgress) -> ProgressBar {
    let monitor = session.monitor();
    ProgressBar::new(move || {
        let of_session = monitor.progress().map(|progress| ProgressUpdate {
            label: progress.label,
            done: progress.done,
            total: progress.total,
        });
        reading.lock().clone().or(of_session)
    })
}

fn read_file(path: &Path) -> Result<String> {
    std::fs::read_to_string(path)
        .with_context(|| format!("Cannot read '{}'", path.display()))
        .map_err(UsageError::wrap)
}
