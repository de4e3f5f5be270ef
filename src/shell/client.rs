//! Runs a script's statements and client commands on one session, and reports on each.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use itertools::Itertools;
use shoal::{Script, ScriptCommand, ScriptStatement};

use super::backend::{Backend, Session, Summary};
use super::diagnostic::{self, Origin, Unhonoured};
use super::format::{Format, Printer, Settings};
use super::lookup::Lookup;
use super::options::{ClusterOptions, Options};
use super::progress::ProgressBar;
use super::terminal::{self, complain, counted, one_line, visible};
use super::{help, token};

const SOURCE_DEPTH_LIMIT: usize = 32;
const PROMPT_MAX_ROWS: usize = 40;

/// Why a script ended early.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Failed,
    Quit,
    /// The connection is lost, and with it any transaction. Nothing reconnects in silence.
    Disconnected,
}

/// An `Err` means that the shell itself cannot go on, as when its output is closed.
type Outcome = Result<ControlFlow<Stop>>;

pub struct Client<'a> {
    backend: &'a Backend,
    options: &'a Options,
    interactive: bool,
    session: Box<dyn Session>,
    settings: Settings,
    progress: ProgressBar,
    interrupted: Arc<AtomicBool>,
    unhonoured: Unhonoured,
    source_depth: usize,
    failed: bool,
}

impl<'a> Client<'a> {
    pub fn new(backend: &'a Backend, options: &'a Options, interactive: bool) -> Result<Self> {
        let session = backend.session()?;
        let monitor = session.monitor();
        let mut client = Self {
            backend,
            options,
            interactive,
            settings: Settings {
                format: options.format(),
                column_names: !options.skip_column_names,
                raw: options.raw,
                max_rows: if interactive && *terminal::ATTACHED {
                    PROMPT_MAX_ROWS
                } else {
                    0
                },
            },
            progress: ProgressBar::new(move || monitor.progress()),
            session,
            interrupted: Arc::default(),
            unhonoured: Unhonoured::default(),
            source_depth: 0,
            failed: false,
        };
        client.set_up().map(|()| client)
    }

    /// Applies the options that concern the session.
    fn set_up(&mut self) -> Result<()> {
        let database = self
            .options
            .database
            .as_ref()
            .map(|name| format!("USE {}", token::quote_name(name)));
        let trace = self
            .options
            .trace
            .then(|| "SET ob_enable_show_trace = 1".into());
        for sql in database.into_iter().chain(trace) {
            self.session.execute(&sql)?;
        }
        if self.interactive || self.options.show_warnings || self.options.verbose >= 2 {
            self.session.want_warnings();
        }
        if self.interactive {
            let (interrupted, monitor) = (self.interrupted.clone(), self.session.monitor());
            ctrlc::set_handler(move || {
                interrupted.store(true, Ordering::Relaxed);
                monitor.cancel();
            })?;
        }
        Ok(())
    }

    pub fn current_database(&self) -> Option<&str> {
        self.session.database()
    }

    /// Whether the exit status should say that something failed. Mistakes at the prompt do not count.
    pub fn has_failed(&self) -> bool {
        self.failed
    }

    pub fn report_unhonoured(&self) {
        self.unhonoured.print();
    }

    pub fn run_script(&mut self, script: &mut Script<impl BufRead>, origin: Origin) -> Outcome {
        if matches!(origin, Origin::Prompt) {
            self.interrupted.store(false, Ordering::Relaxed);
        }
        while let Some(statement) = script.next() {
            if self.interrupted.load(Ordering::Relaxed) {
                complain("Interrupted; the statements that remain were not run.\n");
                return Ok(Break(Stop::Failed));
            }
            let flow = match statement {
                Ok(statement) => match statement.command() {
                    Some(command) => self.run_command(command, statement.line, origin)?,
                    None => self.run_sql(&statement, origin)?,
                },
                Err(error) => self.refuse(&error.into(), script.line(), origin),
            };
            if flow == Break(Stop::Failed)
                && matches!(origin, Origin::Prompt)
                && script.next().is_some()
            {
                complain("The statements after it were not run.\n");
            }
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(Continue(()))
    }

    fn run_sql(&mut self, statement: &ScriptStatement, origin: Origin) -> Outcome {
        if self.options.verbose > 0 {
            say(&format!(
                "--------------\n{}\n--------------\n\n",
                statement.text
            ))?;
        }
        let format = if statement.vertical {
            Format::Vertical
        } else {
            self.settings.format
        };
        let mut printer = Printer::new(
            Settings {
                format,
                ..self.settings
            },
            &self.progress,
        );
        let started = Instant::now();
        self.progress.start();
        let result = self.session.run(&statement.text, &mut printer);
        let elapsed = started.elapsed();
        self.progress.stop();
        let rows = printer
            .finish(result.is_ok())
            .context("Cannot write the result")?;
        match result {
            Ok(summary) => {
                self.report(&summary, rows, elapsed)?;
                Ok(Continue(()))
            }
            Err(error) => {
                diagnostic::print_error(&error, statement, origin);
                self.failed |= error.ends_session();
                Ok(if error.ends_session() {
                    Break(Stop::Disconnected)
                } else {
                    self.fail()
                })
            }
        }
    }

    /// Prints what follows a statement's result.
    fn report(
        &mut self,
        summary: &Summary,
        rows: Option<u64>,
        elapsed: Duration,
    ) -> io::Result<()> {
        let has_footer = self.interactive || self.options.verbose >= 2;
        if has_footer {
            let timed = self.interactive || self.options.verbose >= 3;
            say(&footer(summary, rows, timed.then_some(elapsed)))?;
        }
        if self.interactive || self.options.show_warnings {
            diagnostic::print_warnings(&summary.warnings);
        } else {
            self.unhonoured.note(&summary.warnings);
        }
        if let Some(trace) = &summary.trace {
            let trace = format!("{}\n", trace.trim_end());
            match self.settings.format {
                Format::Table | Format::Vertical if !self.options.batch => say(&trace)?,
                _ => complain(&visible(&trace)),
            }
        }
        if has_footer { say("\n") } else { Ok(()) }
    }

    fn run_command(&mut self, command: ScriptCommand, line: usize, origin: Origin) -> Outcome {
        let answer = match command {
            ScriptCommand::Quit => return Ok(Break(Stop::Quit)),
            ScriptCommand::Source(name) => return self.source(name, line, origin),
            ScriptCommand::Help(topic) => help::page(topic, &Lookup::new(self.backend)),
            ScriptCommand::Status => Ok(self.status()),
            ScriptCommand::Format(name) => self.set_format(name).map(|()| String::new()),
            ScriptCommand::MaxRows(count) => self.set_max_rows(count).map(|()| String::new()),
        };
        match answer {
            Ok(text) => say(&text)?,
            Err(error) => return Ok(self.refuse(&error, line, origin)),
        }
        Ok(Continue(()))
    }

    fn source(&mut self, name: &str, line: usize, origin: Origin) -> Outcome {
        if self.source_depth == SOURCE_DEPTH_LIMIT {
            // Not even --force goes on: a file that sources itself twice would never end.
            self.failed |= !self.interactive;
            let error = anyhow!("source is nested more than {SOURCE_DEPTH_LIMIT} deep");
            diagnostic::print_script_error(&error, line, origin);
            return Ok(Break(Stop::Failed));
        }
        let in_home = name
            .strip_prefix("~/")
            .and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let path = in_home.unwrap_or_else(|| PathBuf::from(name));
        let file = match open(&path) {
            Ok(file) => file,
            Err(error) => return Ok(self.refuse(&error, line, origin)),
        };
        self.source_depth += 1;
        let outcome = self.run_script(&mut Script::new(file), Origin::File(&path));
        self.source_depth -= 1;
        outcome
    }

    fn set_format(&mut self, name: &str) -> Result<()> {
        let expected = || {
            anyhow!(
                "format takes one of {}",
                Format::value_variants().iter().join(", ")
            )
        };
        self.settings.format = Format::from_str(name, true).map_err(|_| expected())?;
        Ok(())
    }

    fn set_max_rows(&mut self, count: &str) -> Result<()> {
        self.settings.max_rows = count
            .parse()
            .ok()
            .context("maxrows takes a number, or 0 for no limit")?;
        Ok(())
    }

    fn status(&self) -> String {
        let Settings {
            format, max_rows, ..
        } = self.settings;
        let ClusterOptions { servers, workers } = self.options.cluster;
        let place = match self.backend {
            Backend::Local(_) => (
                "Cluster",
                format!(
                    "{}, {} each",
                    counted(servers as u64, "server"),
                    counted(workers as u64, "worker")
                ),
            ),
            Backend::Remote(address) => ("Connected to", one_line(&address.to_string())),
        };
        let lines = [
            ("Version", env!("CARGO_PKG_VERSION").into()),
            (
                "Current database",
                one_line(self.current_database().unwrap_or("(none)")),
            ),
            place,
            ("Format", format.to_string()),
            (
                "Rows shown",
                if max_rows == 0 {
                    "all".into()
                } else {
                    max_rows.to_string()
                },
            ),
        ];
        lines
            .map(|(name, value)| format!("{:<18}{value}\n", format!("{name}:")))
            .concat()
    }

    fn refuse(&mut self, error: &anyhow::Error, line: usize, origin: Origin) -> ControlFlow<Stop> {
        diagnostic::print_script_error(error, line, origin);
        self.fail()
    }

    fn fail(&mut self) -> ControlFlow<Stop> {
        self.failed |= !self.interactive;
        if self.options.force {
            Continue(())
        } else {
            Break(Stop::Failed)
        }
    }
}

/// Opens a script.
pub fn open(path: &Path) -> Result<BufReader<File>> {
    ensure!(
        !path.is_dir(),
        "Cannot open '{}': it is a directory",
        path.display()
    );
    Ok(BufReader::new(File::open(path).with_context(|| {
        format!("Cannot open '{}'", path.display())
    })?))
}

fn say(text: &str) -> io::Result<()> {
    terminal::write(visible(text).as_bytes())
}

/// The `mysql` client's line about a statement. `rows` is `None` if it had no result.
fn footer(summary: &Summary, rows: Option<u64>, elapsed: Option<Duration>) -> String {
    let mut text = match rows {
        None => format!(
            "Query OK, {} affected",
            counted(summary.affected_rows, "row")
        ),
        Some(0) => "Empty set".into(),
        Some(rows) => format!("{} in set", counted(rows, "row")),
    };
    if !summary.warnings.is_empty() {
        text += &format!(", {}", counted(summary.warnings.len() as u64, "warning"));
    }
    if let Some(elapsed) = elapsed {
        text += &format!(" ({:.3} sec)", elapsed.as_secs_f64());
    }
    text + "\n"
}
