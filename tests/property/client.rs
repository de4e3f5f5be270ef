//! A session whose answers can be compared.

use std::collections::HashMap;
use std::io;

use itertools::Itertools;
use shoal::{Column, Database, Error, Rows, Session, Sink};
use tempfile::TempDir;

use crate::query::Form;
use crate::random::canonical;
use crate::world::Setup;

/// A script gives either rows, each with bars between its values, or an error.
pub type Answer = Result<Vec<String>, Failure>;

#[derive(Debug, PartialEq)]
pub struct Failure {
    pub code: u16,
    pub message: String,
}

pub const OUT_OF_MEMORY: u16 = 4013;
pub const CANNOT_RUN_AGAIN: u16 = 4023;
const NULL_NOT_ALLOWED: u16 = 1048;
pub const LOCK_WAIT_TIMEOUT: u16 = 1205;
const DUPLICATE_KEY: u16 = 1062;
const OUT_OF_RANGE: u16 = 1264;
const CHECK_VIOLATED: u16 = 3819;

pub fn failed_with(answer: &Answer, code: u16) -> bool {
    answer.as_ref().is_err_and(|failure| failure.code == code)
}

/// Whether a write failed for a row that its table cannot hold. If there are several such rows, the
/// plan decides which error it gives.
pub fn is_refused(answer: &Answer) -> bool {
    let codes = [
        NULL_NOT_ALLOWED,
        DUPLICATE_KEY,
        OUT_OF_RANGE,
        CHECK_VIOLATED,
    ];
    codes.into_iter().any(|code| failed_with(answer, code))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            code: error.code(),
            message: error.message().into(),
        }
    }
}

pub struct Client {
    pub session: Session,
    pub database: Database,
    /// The database's file is in this folder, if it has one.
    folder: Option<TempDir>,
    /// A script for the shell that brings a new database to this one's state.
    pub script: String,
    /// The plans of the queries that have been explained since a definition last changed.
    plans: HashMap<String, String>,
}

impl Client {
    pub fn open(setup: &Setup) -> Self {
        let folder = setup.has_file.then(|| TempDir::new().unwrap());
        let mut client = Self::connect(setup, folder, setup.to_string());
        for statement in &setup.statements {
            client.run(statement);
        }
        client
    }

    /// Closes the database's file, with any transaction still open, and opens it again.
    pub fn reopen(&mut self, setup: &Setup) {
        self.database = Database::new(1, 1).unwrap();
        self.session = self.database.session();
        let script = format!(
            "{}\n-- The file is opened again.\n{};",
            self.script,
            setup.variables.join(";\n")
        );
        *self = Self::connect(setup, self.folder.take(), script);
    }

    fn connect(setup: &Setup, folder: Option<TempDir>, script: String) -> Self {
        let opened = match &folder {
            Some(folder) => Database::open(
                folder.path().join("new.shoal"),
                setup.servers,
                setup.workers,
            ),
            None => Database::new(setup.servers, setup.workers),
        };
        let database = opened.unwrap_or_else(|error| panic!("{script}\n-- {error}"));
        let mut client = Self {
            session: database.session(),
            database,
            folder,
            script,
            plans: HashMap::new(),
        };
        for statement in &setup.variables {
            client.run(statement);
        }
        client
    }

    /// Does some work in a new session, which gives up at once on a lock that the first one holds.
    pub fn in_second_session<T>(&mut self, setup: &Setup, work: impl FnOnce(&mut Self) -> T) -> T {
        let first = std::mem::replace(&mut self.session, self.database.session());
        self.script += "\n-- A second session starts.";
        for statement in &setup.variables {
            self.apply(statement).unwrap();
        }
        self.apply("SET ob_trx_lock_timeout = 1").unwrap();

        let result = work(self);
        self.script += "\n-- The second session ends.";
        self.session = first;
        result
    }

    /// Gives a statement's rows, with each value as `spell` writes it.
    fn try_run(
        &mut self,
        statement: &str,
        spell: fn(&str) -> String,
    ) -> Result<Vec<String>, Error> {
        let mut lines = Lines {
            spell,
            width: 0,
            rows: Vec::new(),
        };
        self.session.run(statement, &mut lines).map(|_| lines.rows)
    }

    /// Runs a statement whose effect lasts, and adds it to the script.
    pub fn apply(&mut self, statement: &str) -> Answer {
        self.script += &format!("\n{statement};");
        if statement.starts_with("ALTER TABLE") {
            self.plans.clear();
        }
        let mut rows = self.try_run(statement, str::to_owned)?;
        rows.sort();
        Ok(rows)
    }

    /// Runs statements until one fails, and gives the rows of them all.
    fn try_script(&mut self, script: &str) -> Result<Vec<String>, Error> {
        let mut rows = Vec::new();
        for statement in script.split("; ") {
            rows.extend(self.try_run(statement, canonical)?);
        }
        Ok(rows)
    }

    /// Runs a statement that must succeed, and gives its values exactly.
    pub fn run(&mut self, statement: &str) -> Vec<String> {
        self.try_run(statement, str::to_owned)
            .unwrap_or_else(|error| panic!("{}\n{statement};\n-- {error}", self.script))
    }

    /// Explains a query whose hints leave it one plan, whatever rows its tables have.
    pub fn forced_plan(&mut self, query: &str) -> String {
        if !self.plans.contains_key(query) {
            let plan = self.run(&format!("EXPLAIN {query}")).join("\n");
            self.plans.insert(query.into(), plan);
        }
        self.plans[query].clone()
    }

    /// Reads a number from `sys`. It first lifts the memory limit, which could refuse the query.
    pub fn number(&mut self, query: &str) -> u64 {
        self.run("SET shoal_memory_limit = DEFAULT");
        self.run(query).concat().parse().unwrap()
    }

    pub fn answer(&mut self, script: &str, form: Form) -> Answer {
        let mut rows = self.try_script(script)?;
        if form != Form::Ordered {
            rows.sort();
        }
        Ok(rows)
    }
}

/// A sink that keeps each row as a line of values.
struct Lines {
    spell: fn(&str) -> String,
    width: usize,
    rows: Vec<String>,
}

impl Sink for Lines {
    fn start(&mut self, columns: &[Column]) -> io::Result<()> {
        self.width = columns.len();
        Ok(())
    }

    fn rows(&mut self, rows: &Rows) -> io::Result<()> {
        let spell = self.spell;
        let value = |row, column| {
            let mut text = Vec::new();
            let present = rows.write(row, column, &mut text);
            if present {
                spell(&String::from_utf8_lossy(&text))
            } else {
                "NULL".into()
            }
        };
        for row in 0..rows.len() {
            let line = (0..self.width).map(|column| value(row, column)).join("|");
            self.rows.push(line);
        }
        Ok(())
    }
}
