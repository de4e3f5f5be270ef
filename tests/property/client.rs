//! A session whose answers can be compared.

use std::io;

use itertools::Itertools;
use shoal::{Column, Database, Error, Rows, Session, Sink};

use crate::query::Form;
use crate::random::canonical;
use crate::world::Setup;

/// The rows, or an error's code and message.
pub type Answer = Result<Vec<String>, (u16, String)>;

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

    pub fn run(&mut self, statement: &str) -> Vec<String> {
        self.try_run(statement)
            .unwrap_or_else(|error| panic!("{statement}\n-- {error}"))
    }

    /// For a query on `sys`, which must not be refused under the last statement's memory limit.
    pub fn number(&mut self, query: &str) -> u64 {
        self.run("SET shoal_memory_limit = DEFAULT");
        self.run(query).concat().parse().unwrap()
    }

    /// What a write changes is rolled back, so that a failure needs no earlier statement to show.
    pub fn answer(&mut self, script: &str, form: Form) -> Answer {
        let results: Result<Vec<_>, _> = script
            .split("; ")
            .map(|statement| self.try_run(statement))
            .collect();
        if form == Form::Write {
            self.run("ROLLBACK");
        }
        let mut rows = results
            .map_err(|error| (error.code(), error.message().into()))?
            .concat();
        if form != Form::Ordered {
            rows.sort();
        }
        Ok(rows)
    }
}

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
        let line = |row| (0..self.width).map(|column| value(row, column)).join("|");
        self.rows.extend((0..rows.len()).map(line));
        Ok(())
    }
}
