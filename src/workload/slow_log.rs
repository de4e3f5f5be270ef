//! Reads MySQL's slow query log, and MariaDB's and Percona's.
//!
//! ```text
//! # Time: 2025-03-01T09:00:00.000001Z
//! # User@Host: app[app] @ localhost []  Id:    12
//! # Query_time: 0.000187  Lock_time: 0.000000 Rows_sent: 1  Rows_examined: 1
//! use shop;
//! SET timestamp=1740819600;
//! SELECT * FROM orders WHERE id = 5;
//! ```
//!
//! The server writes `use` when an entry's database is not that of the entry before, whichever
//! connection that was on.

use std::io::BufRead;

use super::action::Action;
use super::collector::Collector;
use super::connection::{Connection, Entry, Source};
use super::lines::{Line, Lines, append_line, is_banner};
use super::notes::Remark;
use super::recorder::{Recorder, statements_of};
use crate::error::Result;

/// A log that has every statement has some that took less than this many seconds.
const FAST_SECONDS: f64 = 0.001;

/// Which part of an entry the reader is in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Part {
    /// There is no entry, as before the first.
    #[default]
    Outside,
    Header,
    /// The header has ended, and the statement is next.
    BeforeStatement,
    Statement,
}

/// What an entry's header says.
#[derive(Default)]
struct Header {
    connection: u64,
    seconds: Option<f64>,
    has_failed: bool,
    /// The database, which MariaDB and Percona give for each entry.
    schema: Option<String>,
}

struct SlowLog<'a> {
    recorder: Recorder<'a>,
    part: Part,
    header: Header,
    statement: Vec<u8>,
    statement_line: usize,
    /// The database of the latest `use`.
    database: String,
    /// Whether an entry has shown that fast statements are logged too.
    is_complete: bool,
    fastest_seconds: Option<f64>,
    is_rate_limited: bool,
}

pub fn read(input: &mut dyn BufRead, collector: Collector) -> Result<()> {
    let mut lines = Lines::new(input, &collector.name);
    let mut log = SlowLog {
        recorder: Recorder::new(collector, Source::Log),
        part: Part::Outside,
        header: Header::default(),
        statement: Vec::new(),
        statement_line: 0,
        database: String::new(),
        is_complete: false,
        fastest_seconds: None,
        is_rate_limited: false,
    };
    while let Some(line) = lines.next()? {
        log.take_line(line);
    }
    log.finish();
    Ok(())
}

/// Whether the line is one that only an entry's header has.
pub fn is_header(line: &[u8]) -> bool {
    line.starts_with(b"# User@Host: ") || line.starts_with(b"# Query_time: ")
}

fn starts_entry(line: &[u8]) -> bool {
    is_header(line) || matches!(line.strip_prefix(b"# Time: "), Some([b'0'..=b'9', ..]))
}

impl SlowLog<'_> {
    fn take_line(&mut self, line: Line) {
        let text = line.text;
        if is_banner(text) {
            self.end_entry();
            return;
        }
        if self.part != Part::Header && starts_entry(text) {
            self.end_entry();
            self.part = Part::Header;
        }

        match self.part {
            Part::Outside => {}
            Part::Header if text.starts_with(b"#") && administrator_command(text).is_none() => {
                self.read_header(&String::from_utf8_lossy(text));
            }
            Part::Header if text.starts_with(b"use ") && text.ends_with(b";") => {
                let name = String::from_utf8_lossy(&text["use ".len()..text.len() - 1]);
                self.database = name.trim_matches('`').to_owned();
            }
            Part::Header if sets_timestamp(text) => self.part = Part::BeforeStatement,
            Part::Header | Part::BeforeStatement => {
                self.statement.extend_from_slice(text);
                self.statement_line = line.number;
                self.part = Part::Statement;
            }
            Part::Statement => append_line(&mut self.statement, text),
        }
    }

    /// Reads a line of pairs such as `Thread_id: 12  Schema: shop`.
    fn read_header(&mut self, line: &str) {
        let mut words = line.split_ascii_whitespace().peekable();
        while let Some(label) = words.next() {
            // A value may be empty, and the next label then follows at once.
            let value = words.peek().filter(|word| !word.ends_with(':'));
            let value = value.copied().unwrap_or("");
            match label {
                "Id:" | "Thread_id:" => self.header.connection = value.parse().unwrap_or(0),
                "Query_time:" => self.header.seconds = value.parse().ok(),
                "Schema:" => self.header.schema = Some(value.to_owned()),
                "Errno:" | "Last_errno:" => self.header.has_failed = !matches!(value, "0" | ""),
                "Log_slow_rate_limit:" => self.is_rate_limited |= !matches!(value, "0" | "1"),
                _ => {}
            }
        }
    }

    fn end_entry(&mut self) {
        let header = std::mem::take(&mut self.header);
        if self.part == Part::Statement {
            self.record(header);
        }
        self.statement.clear();
        self.part = Part::Outside;
    }

    fn record(&mut self, header: Header) {
        if let Some(seconds) = header.seconds {
            self.is_complete |= seconds < FAST_SECONDS;
            self.fastest_seconds = Some(self.fastest_seconds.map_or(seconds, |it| it.min(seconds)));
        }

        let id = header.connection;
        let line = self.statement_line;
        match administrator_command(&self.statement) {
            Some(b"Quit") => return self.recorder.quit(id),
            Some(b"Change user" | b"Reset Connection") => return self.recorder.reset(id, line),
            Some(_) => return,
            None => {}
        }

        let run = |connection: &mut Connection, collector: &mut Collector| {
            connection.use_database(header.schema.as_ref().unwrap_or(&self.database));
            for sql in statements_of(&self.statement) {
                let action = connection.action_of(&sql);
                self.is_complete |= matches!(action, Action::Begin | Action::Set);
                if header.has_failed && action == Action::Rows {
                    collector.remark(Remark::Failed, line);
                    continue;
                }

                // In a log with gaps, a slow COMMIT does not end the slow statements before it.
                let entry = Entry::unweighted(&sql, line);
                if self.is_complete {
                    connection.run(entry, action, collector);
                } else if !matches!(action, Action::End { .. }) {
                    connection.run(entry, action, collector);
                    connection.commit_implicitly(collector);
                }
            }
        };
        self.recorder.with_connection(id, line, run);
    }

    fn finish(mut self) {
        self.end_entry();

        let collector = &mut self.recorder.collector;
        let name = collector.name.clone();
        if !self.is_complete
            && let Some(seconds) = self.fastest_seconds
        {
            collector.note(format!(
                "{name} has no statement that took under {seconds} seconds, so it seems to lack the \
                 fast ones, and each statement counts as a transaction. Log with long_query_time = 0."
            ));
        }
        if self.is_rate_limited {
            collector.note(format!(
                "{name} was written under log_slow_rate_limit, so its transactions may lack statements."
            ));
        }
        self.recorder.finish();
    }
}

/// Returns the `Quit` of `# administrator command: Quit;`.
fn administrator_command(text: &[u8]) -> Option<&[u8]> {
    let command = text
        .strip_prefix(b"# administrator command: ")?
        .trim_ascii();
    Some(command.strip_suffix(b";").unwrap_or(command))
}

/// Whether it is the line that the server writes before a statement, as `SET insert_id=7,timestamp=1;`.
fn sets_timestamp(line: &[u8]) -> bool {
    let starts: [&[u8]; 3] = [b"SET timestamp=", b"SET insert_id=", b"SET last_insert_id="];
    starts.iter().any(|start| line.starts_with(start))
}
