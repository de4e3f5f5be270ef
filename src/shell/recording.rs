//! Rebuilds an application's tables from a log of `shoal serve --record`, when the advisor has no other data.
//!
//! A test suite makes its tables, rolls back what it writes, and drops the tables at its end, so it leaves
//! nothing to design for. Therefore each write is committed at once, and the replay ends with the last
//! statement that makes or changes something. With no transaction open, no connection waits for another.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use shoal::scanner::{LexemeKind, Scanner, VersionComments};
use shoal::{Database, Model, Session};

use super::backend::Connection;
use super::{diagnostic, terminal};

/// The server starts a recording with these words, and does so again each time that it is started.
const BANNER_START: &str = "shoal, Version:";

/// What a statement means for the data.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Builds,
    Removes,
    /// It changes how the connection's later statements run.
    Configures,
    Nothing,
}

/// One line of a recording.
struct Entry<'a> {
    connection: &'a str,
    command: &'a str,
    argument: &'a str,
}

/// Runs the definitions and writes of the file at `path`, if it is a recording.
pub fn replay(database: &Database, model: Model, path: &Path) -> Result<()> {
    if !is_recording(path)? {
        return Ok(());
    }

    // Find where the cleaning up begins.
    let mut line_count = 0;
    for (position, line) in lines(path)?.enumerate() {
        if Entry::read(&line?).is_some_and(|entry| entry.effect() == Effect::Builds) {
            line_count = position + 1;
        }
    }

    let mut sessions: HashMap<String, Session> = HashMap::new();
    let mut failures = Vec::new();
    for (position, line) in lines(path)?.take(line_count).enumerate() {
        let line = line?;
        if line.starts_with(BANNER_START) {
            sessions.clear();
        }
        let Some(entry) = Entry::read(&line) else {
            continue;
        };
        if matches!(entry.command, "Quit" | "Change user") {
            sessions.remove(entry.connection);
        }
        if entry.command == "Quit" {
            continue;
        }
        let session = sessions
            .entry(entry.connection.into())
            .or_insert_with(|| database.session());
        if entry.run(session, model).is_err() {
            failures.push(position + 1);
        }
    }

    if let Some(first) = failures.first() {
        diagnostic::warn(&format!(
            "{} failed as the tables were rebuilt from {}, the first at line {first}",
            terminal::counted(failures.len() as u64, "statement"),
            path.display()
        ));
    }
    Ok(())
}

/// A pipe does not count, since it cannot be read again.
fn is_recording(path: &Path) -> io::Result<bool> {
    if path == Path::new("-") || !path.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    let mut file = File::open(path)?.take(BANNER_START.len() as u64);
    file.read_to_end(&mut start)?;
    Ok(start == BANNER_START.as_bytes())
}

fn lines(path: &Path) -> io::Result<impl Iterator<Item = io::Result<String>>> {
    let lines = BufReader::new(File::open(path)?).split(b'\n');
    Ok(lines.map(|line| Ok(String::from_utf8_lossy(&line?).into_owned())))
}

impl<'a> Entry<'a> {
    fn read(line: &'a str) -> Option<Self> {
        let (_time, rest) = line.split_once('\t')?;
        let (heading, argument) = rest.split_once('\t')?;
        let (connection, command) = heading.trim_start().split_once(' ')?;
        Some(Self {
            connection,
            command,
            argument,
        })
    }

    fn effect(&self) -> Effect {
        if !matches!(self.command, "Query" | "Execute") {
            return Effect::Nothing;
        }
        let scanner = Scanner::new(VersionComments::ReadUpTo(u32::MAX));
        let mut words = scanner
            .lexemes(self.argument.as_bytes())
            .filter(|lexeme| matches!(lexeme.kind, LexemeKind::Word))
            .map(|lexeme| self.argument[lexeme.range()].to_ascii_uppercase());
        match words.next().as_deref() {
            Some("CREATE" | "ALTER" | "RENAME" | "INSERT" | "REPLACE" | "UPDATE") => Effect::Builds,
            Some("DROP" | "TRUNCATE" | "DELETE") => Effect::Removes,
            Some("SET") if words.next().as_deref() == Some("TRANSACTION") => Effect::Nothing,
            Some("SET" | "USE") => Effect::Configures,
            _ => Effect::Nothing,
        }
    }

    fn run(&self, connection: &mut dyn Connection, model: Model) -> Result<()> {
        match (self.command, self.effect()) {
            ("Connect" | "Change user", _) => {
                let model = model.name();
                connection.execute(&format!("SET autocommit = 1, shoal_model = '{model}'"))?;
                if let Some(name) = database_of_login(self.argument) {
                    connection.use_database(name)?;
                }
            }
            ("Init DB", _) => connection.use_database(self.argument)?,
            (_, Effect::Builds | Effect::Removes) => {
                connection.execute(self.argument)?;
            }
            (_, Effect::Configures) => {
                connection.execute(self.argument)?;
                connection.execute("SET autocommit = 1")?;
            }
            (_, Effect::Nothing) => {}
        }
        Ok(())
    }
}

/// Returns the `shop` of `root@localhost on shop using TCP/IP`.
fn database_of_login(login: &str) -> Option<&str> {
    let (_, rest) = login.split_once(" on ")?;
    let (name, _) = rest.rsplit_once(" using ")?;
    Some(name).filter(|name| !name.is_empty())
}
