//! Runs the statements of scripts and of the prompt on one connection, and reports on each.
//!
//! This file has the loop over a script and the running of SQL. `commands.rs` has the client
//! commands, such as `source` and `help`, which the shell answers itself.

mod commands;

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::num::NonZeroUsize;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use shoal::{Script, ScriptCharset, ScriptStatement};

use super::backend::{Backend, Connection, SqlError, StatementOutcome};
use super::diagnostic::{self, ClosingSummary, Location, Origin};
use super::format::{Format, FormatSettings, Printer};
use super::narrate::{CommentReader, Narrator};
use super::options::{Options, Verbosity};
use super::progress::ProgressBar;
use super::terminal::{self, counted, escape_controls, print_escaped, write_stderr};

/// The rows of a table that the prompt shows, until the `maxrows` command changes it.
const PROMPT_MAX_ROWS: Option<NonZeroUsize> = NonZeroUsize::new(40);

/// The most `source` commands that may run one inside another.
pub const SOURCE_DEPTH_LIMIT: usize = 32;

/// The exit status after Ctrl-C, which is what shells report for a process that SIGINT ends.
pub const INTERRUPTED_STATUS: u8 = 130;

/// How long Ctrl-C in a batch waits for the cancelled statement to end. One that is writing to a
/// full pipe may never do so.
const CANCEL_WAIT: Duration = Duration::from_secs(3);

/// Whether a person is typing the statements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Interactive,
    Batch,
}

/// The reason that a script ended early.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Failed,
    Quit,
    /// The connection is lost, and with it any open transaction. The shell does not reconnect,
    /// because that would hide the loss.
    Disconnected,
}

/// Whether to go on to the next statement.
///
/// A statement that fails is reported on the spot, and gives a `Flow` like any other. An `Err` from
/// a function that returns `Result<Flow>` means that the shell itself cannot go on, as when its
/// output is closed.
type Flow = ControlFlow<Stop>;

/// The state that lasts from one statement to the next.
pub struct Client<'a> {
    backend: &'a Backend,
    options: &'a Options,
    mode: Mode,
    connection: Box<dyn Connection>,
    /// The character set that the scripts have declared, which lasts from each to the next.
    charset: ScriptCharset,
    settings: FormatSettings,
    progress: ProgressBar,
    /// Ctrl-C sets this, so that the statements after the cancelled one do not run.
    interrupted: Arc<AtomicBool>,
    closing_summary: ClosingSummary,
    /// This prints the lesson under `--narrate`, and is idle otherwise.
    narrator: Narrator,
    /// The number of `source` commands that are running, one inside another.
    source_depth: usize,
    /// This is held while a statement runs, so that Ctrl-C can wait for it to remove its files.
    running: Arc<Mutex<()>>,
    failed: bool,
}

impl<'a> Client<'a> {
    /// Connects to the backend, and applies the options.
    pub fn new(backend: &'a Backend, options: &'a Options, mode: Mode) -> Result<Self> {
        let connection = backend.connect()?;
        let control = connection.control();

        // Tables are cut down to fit only when a person is there to ask for the rest.
        let fits_tables = mode == Mode::Interactive && *terminal::STDOUT_IS_TERMINAL;
        let settings = FormatSettings {
            format: options.format(),
            column_names: !options.skip_column_names,
            raw: options.raw,
            max_rows: if fits_tables { PROMPT_MAX_ROWS } else { None },
        };

        let mut client = Self {
            backend,
            options,
            mode,
            connection,
            charset: ScriptCharset::default(),
            settings,
            progress: ProgressBar::new(move || control.progress()),
            interrupted: Arc::default(),
            closing_summary: ClosingSummary::default(),
            narrator: Narrator::default(),
            source_depth: 0,
            running: Arc::default(),
            failed: false,
        };
        client.configure_connection()?;
        client.cancel_on_ctrl_c()?;
        Ok(client)
    }

    /// Applies the options that concern the connection.
    fn configure_connection(&mut self) -> Result<(), SqlError> {
        if let Some(name) = &self.options.database {
            self.connection.use_database(name)?;
        }
        if self.options.trace {
            self.connection.execute("SET ob_enable_show_trace = 1")?;
        }
        // The footer counts the warnings, so it needs them too.
        if self.shows_warnings() || self.shows_footer() {
            self.connection.enable_warnings();
        }
        Ok(())
    }

    /// Makes Ctrl-C cancel the running statement. In a batch it then ends the process, which may be
    /// waiting for its input.
    fn cancel_on_ctrl_c(&self) -> Result<(), ctrlc::Error> {
        let interrupted = self.interrupted.clone();
        let control = self.connection.control();
        let running = self.running.clone();
        let ends_process = !self.is_interactive();
        ctrlc::set_handler(move || {
            interrupted.store(true, Ordering::Relaxed);
            control.cancel();
            if ends_process {
                let _idle = running.try_lock_for(CANCEL_WAIT);
                std::process::exit(INTERRUPTED_STATUS.into());
            }
        })
    }

    pub fn current_database(&self) -> Option<&str> {
        self.connection.current_database()
    }

    /// Whether the exit status should say that something failed. Mistakes at the prompt do not
    /// count.
    pub fn has_failed(&self) -> bool {
        self.failed
    }

    /// Whether Ctrl-C has been pressed since the batch, or the prompt's latest entry, began.
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    /// Prints the summary of the features that statements asked for and did not get.
    pub fn print_closing_summary(&self) {
        self.closing_summary.print();
    }

    fn is_interactive(&self) -> bool {
        self.mode == Mode::Interactive
    }

    fn shows_warnings(&self) -> bool {
        self.is_interactive() || self.options.show_warnings || self.options.narrate
    }

    fn shows_footer(&self) -> bool {
        self.is_interactive() || self.options.verbosity() >= Verbosity::RowCounts
    }

    fn shows_time(&self) -> bool {
        self.is_interactive() || self.options.verbosity() >= Verbosity::Times
    }

    /// Runs what was entered at the prompt, which may be several statements.
    pub fn run_entry(&mut self, entry: &mut Script<impl BufRead>) -> Result<Flow> {
        self.interrupted.store(false, Ordering::Relaxed);
        self.run_statements(entry, None, Origin::Prompt)
    }

    /// Runs a script to its end, or until a statement stops it.
    pub fn run_script(&mut self, reader: impl BufRead, origin: Origin) -> Result<Flow> {
        // A script that is sourced from a quiet section is quiet throughout, whatever its comments
        // say.
        if !self.options.narrate || self.narrator.is_quiet() {
            return self.run_statements(&mut Script::new(reader), None, origin);
        }

        let mut comments = CommentReader::default();
        let mut script = Script::new(comments.record(reader));
        let flow = self.run_statements(&mut script, Some(&mut comments), origin)?;
        if flow.is_continue() {
            self.narrator.narrate(comments.at_end())?;
        }
        self.narrator.end_script();
        Ok(flow)
    }

    /// Runs each statement in turn. If `comments` is given, those before each statement are
    /// narrated.
    fn run_statements(
        &mut self,
        script: &mut Script<impl BufRead>,
        mut comments: Option<&mut CommentReader>,
        origin: Origin,
    ) -> Result<Flow> {
        if matches!(origin, Origin::Prompt | Origin::Argument) {
            script.assume_utf8();
        }
        while let Some(statement) = self.read_statement(script) {
            if self.is_interrupted() {
                write_stderr("Interrupted; the remaining statements were not run.\n");
                return Ok(Break(Stop::Failed));
            }

            // Run the statement, or report why it could not be read.
            let line = script.line();
            let location = Location { origin, line };
            if let Some(comments) = &mut comments {
                self.narrator
                    .narrate(comments.before(line))
                    .map_err(with_statements_left)?;
            }
            let flow = match statement {
                Ok(statement) => self.run_statement(&statement, location),
                Err(error) => Ok(self.fail_with(&error.into(), location)),
            };
            let flow = match flow {
                Err(error) if terminal::is_closed_pipe(&error) && script.next().is_some() => {
                    return Err(with_statements_left(error));
                }
                flow => flow?,
            };

            // A person who pasted several statements may not expect that an error drops the rest.
            let failed_at_prompt = flow == Break(Stop::Failed) && origin == Origin::Prompt;
            if failed_at_prompt && script.next().is_some() {
                write_stderr("The statements after the failed one were not run.\n");
            }
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(Continue(()))
    }

    /// Reads a statement in the character set that the session's scripts have declared.
    fn read_statement(
        &mut self,
        script: &mut Script<impl BufRead>,
    ) -> Option<io::Result<ScriptStatement>> {
        script.set_charset(self.charset.clone());
        let statement = script.next_with(|query| {
            self.connection.binary_columns(query).map_err(|error| {
                let message = format!("Cannot tell the statement's text from its blobs: {error}");
                io::Error::new(io::ErrorKind::InvalidInput, message)
            })
        });
        self.charset = script.charset().clone();
        statement
    }

    fn run_statement(&mut self, statement: &ScriptStatement, location: Location) -> Result<Flow> {
        if self.options.narrate {
            self.narrator
                .echo(statement)
                .map_err(with_statements_left)?;
        }
        if let Some(command) = statement.command() {
            self.run_command(command, location)
        } else if self.narrator.is_quiet() {
            Ok(self.run_sql_quietly(statement, location.origin))
        } else {
            self.run_sql(statement, location.origin)
        }
    }

    /// Runs a SQL statement, and prints its result or its error.
    fn run_sql(&mut self, statement: &ScriptStatement, origin: Origin) -> Result<Flow> {
        if self.options.verbosity() >= Verbosity::Statements {
            const RULE: &str = "--------------";
            print_escaped(&format!("{RULE}\n{}\n{RULE}\n\n", statement.text))
                .map_err(with_statements_left)?;
        }

        // Ending a statement with `\G` changes the format for that statement alone.
        let mut settings = self.settings;
        if statement.vertical {
            settings.format = Format::Vertical;
        }

        // The printer writes the rows as they arrive.
        let mut printer = Printer::new(settings, &self.progress);
        let started = Instant::now();
        self.progress.start();
        let running = self.running.lock();
        let result = self.connection.run(&statement.text, &mut printer);
        drop(running);
        let elapsed = started.elapsed();
        self.progress.stop();

        // If the output failed, the statement failed because of it, so that error comes first.
        let context = "Cannot write the result";
        match result {
            Ok(outcome) => {
                let row_count = printer.finish().context(context)?;
                self.report(&outcome, statement.line, row_count, elapsed)?;
                Ok(Continue(()))
            }
            Err(error) => {
                printer.abandon().context(context)?;
                Ok(self.fail_statement(&error, statement, origin))
            }
        }
    }

    /// Runs a SQL statement of a lesson's quiet section, and prints only its warnings or its error.
    fn run_sql_quietly(&mut self, statement: &ScriptStatement, origin: Origin) -> Flow {
        self.progress.start();
        let running = self.running.lock();
        let result = self.connection.execute(&statement.text);
        drop(running);
        self.progress.stop();
        match result {
            Ok(outcome) => {
                diagnostic::print_warnings(&outcome.warnings);
                Continue(())
            }
            Err(error) => self.fail_statement(&error, statement, origin),
        }
    }

    /// Prints what follows a statement's result: the footer, the warnings and the trace.
    /// `row_count` is `None` for a statement that has no result.
    fn report(
        &mut self,
        outcome: &StatementOutcome,
        line: usize,
        row_count: Option<u64>,
        elapsed: Duration,
    ) -> io::Result<()> {
        // A lesson has no footers, but an empty table would print nothing at all.
        if self.shows_footer() {
            let time = self.shows_time().then_some(elapsed);
            print_escaped(&footer(outcome, row_count, time))?;
        } else if self.options.narrate && row_count == Some(0) {
            print_escaped("Empty set\n")?;
        }

        // A batch that hides its warnings still ends with a summary of them.
        if self.shows_warnings() {
            diagnostic::print_warnings(&outcome.warnings);
        } else {
            self.closing_summary.add(outcome, line);
        }

        if let Some(trace) = &outcome.trace {
            self.print_trace(trace)?;
        }
        if self.shows_footer() {
            print_escaped("\n")?;
        }
        Ok(())
    }

    /// Prints a trace after the result, or on standard error if a program may be parsing the
    /// output.
    fn print_trace(&self, trace: &str) -> io::Result<()> {
        let trace = format!("{}\n", trace.trim_end());
        let is_for_people = matches!(self.settings.format, Format::Table | Format::Vertical);
        if is_for_people && !self.options.batch {
            return print_escaped(&trace);
        }
        write_stderr(&escape_controls(&trace));
        Ok(())
    }

    /// Reports a SQL statement's error, and decides whether to go on.
    fn fail_statement(
        &mut self,
        error: &SqlError,
        statement: &ScriptStatement,
        origin: Origin,
    ) -> Flow {
        diagnostic::print_statement_error(error, statement, origin);
        if error.is_connection_lost() {
            self.failed = true;
            return Break(Stop::Disconnected);
        }
        self.record_failure()
    }

    /// Reports an error in a client command or in a script's text, and decides whether to go on.
    fn fail_with(&mut self, error: &anyhow::Error, location: Location) -> Flow {
        diagnostic::print_script_error(error, location);
        self.record_failure()
    }

    /// Notes a failure for the exit status. The script goes on only under `--force`.
    fn record_failure(&mut self) -> Flow {
        if !self.is_interactive() {
            self.failed = true;
        }
        if self.options.force {
            Continue(())
        } else {
            Break(Stop::Failed)
        }
    }
}

/// Makes a closed pipe a failure, for when statements remain. The reader of the output may leave when
/// it has enough, but it may not know that the rest of the script is then lost.
pub fn with_statements_left(error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    if terminal::is_closed_pipe(&error) {
        return anyhow!("The output was closed, so the remaining statements were not run");
    }
    error
}

/// Opens a script file. An error names the file.
pub fn open_script(path: &Path) -> Result<BufReader<File>> {
    let name = path.display();
    ensure!(!path.is_dir(), "Cannot open '{name}': it is a directory");
    let file = File::open(path).with_context(|| format!("Cannot open '{name}'"))?;
    Ok(BufReader::new(file))
}

/// Replaces a leading `~/` with the home directory, if there is one.
pub fn expand_home(name: &str) -> PathBuf {
    if let Some(rest) = name.strip_prefix("~/")
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest);
    }
    PathBuf::from(name)
}

/// Returns the line that the `mysql` client prints after a statement, such as
/// `2 rows in set, 1 warning (0.003 sec)`. `row_count` is `None` if the statement had no result.
fn footer(outcome: &StatementOutcome, row_count: Option<u64>, time: Option<Duration>) -> String {
    let mut text = match row_count {
        None => format!(
            "Query OK, {} affected",
            counted(outcome.affected_rows, "row")
        ),
        Some(0) => "Empty set".into(),
        Some(count) => format!("{} in set", counted(count, "row")),
    };
    if !outcome.warnings.is_empty() {
        text += &format!(", {}", counted(outcome.warnings.len() as u64, "warning"));
    }
    if let Some(time) = time {
        text += &format!(" ({:.3} sec)", time.as_secs_f64());
    }
    text + "\n"
}
