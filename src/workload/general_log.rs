//! Reads MySQL's general query log.
//!
//! An entry has a time, a connection's id, a command and its argument, which may run over several
//! lines. MySQL 5.6 and MariaDB write a shorter time, and only when it has changed.
//!
//! ```text
//! 2025-03-01T09:00:00.000001Z⇥   12 Connect⇥app@localhost on shop using Socket
//! 250301  9:00:00⇥   12 Query⇥BEGIN
//! ⇥⇥   12 Execute⇥SELECT * FROM orders WHERE id = 5
//! ```

use std::io::BufRead;

use memchr::memchr;

use super::collector::Collector;
use super::connection::{Entry, Source};
use super::lines::{Lines, append_line, is_banner};
use super::recorder::{Recorder, statements_of};
use crate::error::Result;

/// The commands that have no bearing on a workload. An Execute has its statement's whole text, with
/// the values, so a Prepare is one of them.
const IDLE_COMMANDS: &[&str] = &[
    "Prepare",
    "Close stmt",
    "Reset stmt",
    "Long Data",
    "Fetch",
    "Field List",
    "Ping",
    "Statistics",
    "Set option",
    "Processlist",
    "Refresh",
    "Kill",
    "Debug",
    "Shutdown",
    "Create DB",
    "Drop DB",
    "Binlog Dump",
    "Binlog Dump GTID",
    "Table Dump",
    "Connect Out",
    "Register Slave",
    "Register Replica",
    "Sleep",
    "Time",
    "Delayed insert",
    "Daemon",
    "Error",
    "clone",
    "Bulk_execute",
];

#[derive(Clone, Copy)]
enum Command {
    Run,
    Connect,
    InitDb,
    Reset,
    Quit,
    Idle,
}

/// The start of an entry.
#[derive(Clone, Copy)]
struct Heading {
    connection: u64,
    command: Command,
}

pub fn read(input: &mut dyn BufRead, collector: Collector) -> Result<()> {
    let mut lines = Lines::new(input, &collector.name);
    let mut recorder = Recorder::new(collector, Source::Log);

    // An entry ends where the next starts. Lines before the first are the tail of one that is cut off.
    let mut heading = None;
    let mut first_line = 0;
    let mut argument = Vec::new();
    while let Some(line) = lines.next()? {
        let next = split_entry(line.text);
        if next.is_none() && !is_banner(line.text) {
            append_line(&mut argument, line.text);
            continue;
        }

        if let Some(finished) = heading.take() {
            record(finished, &argument, first_line, &mut recorder);
        }
        argument.clear();
        if let Some((next_heading, text)) = next {
            heading = Some(next_heading);
            first_line = line.number;
            argument.extend_from_slice(text);
        }
    }
    if let Some(finished) = heading {
        record(finished, &argument, first_line, &mut recorder);
    }
    recorder.finish();
    Ok(())
}

fn record(heading: Heading, argument: &[u8], line: usize, recorder: &mut Recorder) {
    let id = heading.connection;
    let text = || String::from_utf8_lossy(argument.trim_ascii());
    match heading.command {
        Command::Run => recorder.with_connection(id, line, |connection, collector| {
            for sql in statements_of(argument) {
                let action = connection.action_of(&sql);
                connection.run(Entry::unweighted(&sql, line), action, collector);
            }
        }),
        Command::Connect if argument.starts_with(b"Access denied") => recorder.quit(id),
        Command::Connect => recorder.connect(id, line, database_of_login(&text())),
        Command::InitDb => recorder.with_connection(id, line, |connection, _| {
            connection.use_database(&text());
        }),
        Command::Reset => recorder.reset(id, line),
        Command::Quit => recorder.quit(id),
        Command::Idle => {}
    }
}

/// Returns the `shop` of `app@localhost on shop using Socket`. It may be empty.
fn database_of_login(login: &str) -> &str {
    let Some((_, rest)) = login.split_once(" on ") else {
        return "";
    };
    let database = rest.rsplit_once(" using ");
    database.map_or(rest, |(database, _)| database).trim()
}

pub fn starts_entry(line: &[u8]) -> bool {
    split_entry(line).is_some()
}

/// Returns the heading and the argument of a line that starts an entry.
fn split_entry(line: &[u8]) -> Option<(Heading, &[u8])> {
    let rest = skip_time(line)?.trim_ascii_start();
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let connection = str::from_utf8(&rest[..digits]).ok()?.parse().ok()?;

    let rest = rest[digits..].strip_prefix(b" ")?;
    let name_end = memchr(b'\t', rest).unwrap_or(rest.len());
    let command = match str::from_utf8(&rest[..name_end]).ok()?.trim_end() {
        "Query" | "Execute" => Command::Run,
        "Connect" | "Change user" => Command::Connect,
        "Init DB" => Command::InitDb,
        "Reset Connection" | "Reset connection" => Command::Reset,
        "Quit" => Command::Quit,
        name if IDLE_COMMANDS.contains(&name) => Command::Idle,
        _ => return None,
    };
    let heading = Heading {
        connection,
        command,
    };
    Some((heading, rest.get(name_end + 1..).unwrap_or_default()))
}

/// Returns what follows the time that the line starts with, or the tab that stands for one.
fn skip_time(line: &[u8]) -> Option<&[u8]> {
    match line {
        [b'\t', rest @ ..] => Some(rest),
        // In some releases of 5.7, a long id comes directly after the Z.
        [
            b'0'..=b'9',
            _,
            _,
            _,
            b'-',
            _,
            _,
            b'-',
            _,
            _,
            b'T' | b' ',
            rest @ ..,
        ] => {
            let is_in_time = |byte: &&u8| matches!(byte, b'0'..=b'9' | b':' | b'.' | b'+' | b'-');
            let rest = &rest[rest.iter().take_while(is_in_time).count()..];
            Some(rest.strip_prefix(b"Z").unwrap_or(rest))
        }
        [
            b'0'..=b'9',
            _,
            _,
            _,
            _,
            _,
            b' ',
            _,
            _,
            b':',
            _,
            _,
            b':',
            _,
            _,
            rest @ ..,
        ] => Some(rest),
        _ => None,
    }
}
