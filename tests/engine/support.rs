//! A session whose results are text.

use std::io;

use shoal::{Column, Database, Error, Rows, Script, Session, Sink};

/// Rows as the shell prints them under `-B`.
#[derive(Default)]
pub struct Text(pub Option<Vec<Vec<String>>>, usize);

impl Sink for Text {
    fn start(&mut self, columns: &[Column]) -> io::Result<()> {
        self.0.get_or_insert_default();
        self.1 = columns.len();
        Ok(())
    }

    fn rows(&mut self, rows: &Rows) -> io::Result<()> {
        let cell = |row, column| {
            let mut text = Vec::new();
            match rows.write(row, column, &mut text) {
                true => String::from_utf8_lossy(&text)
                    .replace('\\', "\\\\")
                    .replace('\t', "\\t")
                    .replace('\n', "\\n")
                    .replace('\0', "\\0"),
                false => "NULL".into(),
            }
        };
        self.0.get_or_insert_default().extend(
            (0..rows.len()).map(|row| (0..self.1).map(|column| cell(row, column)).collect()),
        );
        Ok(())
    }
}

pub struct Client(pub Session);

impl Client {
    pub fn new(servers: usize, workers: usize) -> Self {
        Self(Database::new(servers, workers).unwrap().session())
    }

    /// The rows of all of a script's results; `None` if it has no result.
    pub fn try_run(&mut self, script: &str) -> Result<Option<Vec<Vec<String>>>, Error> {
        let mut text = Text::default();
        for statement in Script::new(script.as_bytes()) {
            self.0.run(&statement.unwrap().text, &mut text)?;
        }
        Ok(text.0)
    }

    /// Each row, with a bar between its values.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> Vec<String> {
        match self.try_run(script) {
            Ok(rows) => rows
                .into_iter()
                .flatten()
                .map(|row| row.join("|"))
                .collect(),
            Err(error) => panic!("{error}\nin: {script:.300}"),
        }
    }

    #[track_caller]
    pub fn number(&mut self, query: &str) -> u64 {
        self.run(query).concat().parse().unwrap()
    }

    #[track_caller]
    pub fn fails(&mut self, script: &str) -> Error {
        self.try_run(script).expect_err("it should fail")
    }

    /// Runs a query over `jobs` and `tasks`: the last statement's part of the `sys` tables.
    #[track_caller]
    pub fn trace(&mut self, query: &str) -> Vec<String> {
        let own = |table| {
            format!("{table} AS (SELECT * FROM sys.{table} WHERE query_id = LAST_QUERY_ID())")
        };
        self.run(&format!("WITH {}, {} {query}", own("jobs"), own("tasks")))
    }

    /// Makes a table `name (k, v)` whose `k` counts from 0.
    pub fn numbers(&mut self, name: &str, rows: usize, v: &str, partitioning: &str) {
        let values: Vec<String> = (0..rows).map(|k| format!("({k})")).collect();
        self.run(&format!("CREATE TABLE {name} (k INT, v INT) {partitioning}; INSERT INTO {name} (k) VALUES {}; UPDATE {name} SET v = {v}", values.join(",")));
    }
}

/// A number from the environment, by which `make soak` lengthens a test; 0 if it is not set.
pub fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(0, |value| value.parse().unwrap())
}
