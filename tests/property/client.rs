//! A session whose answers can be compared.

use std::io;

use itertools::Itertools;
use shoal::{Column, Database, Error, Rows, Session, Sink};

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

pub struct Client {
    pub database: Database,
    pub session: Session,
}

impl Client {
    pub fn open(setup: &Setup) -> Self {
        let database = Database::new(setup.servers, setup.workers).unwrap();
        let mut client = Self {
            session: database.session(),
            database,
        };
        for statement in &setup.statements {
            client
                .try_run(statement)
                .unwrap_or_else(|error| panic!("{setup}\n-- {statement}\n-- {error}"));
        }
        client
    }

    fn try_run(&mut self, statement: &str) -> Result<Vec<String>, Error> {
        let mut lines = Lines::default();
        self.session.run(statement, &mut lines).map(|_| lines.rows)
    }

    /// Runs statements until one fails, and gives the rows of them all.
    fn try_script(&mut self, script: &str) -> Result<Vec<String>, Error> {
        let mut rows = Vec::new();
        for statement in script.split("; ") {
            rows.extend(self.try_run(statement)?);
        }
        Ok(rows)
    }

    pub fn run(&mut self, statement: &str) -> Vec<String> {
        self.try_run(statement)
            .unwrap_or_else(|error| panic!("{statement}\n-- {error}"))
    }

    /// Reads a number from `sys`. It first lifts the memory limit, which could refuse the query.
    pub fn number(&mut self, query: &str) -> u64 {
        self.run("SET shoal_memory_limit = DEFAULT");
        self.run(query).concat().parse().unwrap()
    }

    /// What a write changes is rolled back, so that a failure needs no earlier statement to show.
    pub fn answer(&mut self, script: &str, form: Form) -> Answer {
        let result = self.try_script(script);
        if form == Form::Write {
            self.run("ROLLBACK");
        }

        let mut rows = result.map_err(|error| Failure {
            code: error.code(),
            message: error.message().into(),
        })?;
        if form != Form::Ordered {
            rows.sort();
        }
        Ok(rows)
    }
}

/// A sink that keeps each row as a line of canonical values.
#[derive(Default)]
struct Lines {
    width: usize,
    rows: Vec<String>,
}

impl Sink for Lines {
    fn start(&mut self, columns: &[Column]) -> io::Result<()> {
        self.width = columns.len();
        Ok(())
    }

    fn rows(&mut self, rows: &Rows) -> io::Result<()> {
        let value = |row, column| {
            let mut text = Vec::new();
            let present = rows.write(row, column, &mut text);
            if present {
                canonical(&String::from_utf8_lossy(&text))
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
