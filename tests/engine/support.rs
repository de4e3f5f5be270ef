//! A session whose results are text.

use std::io;

use shoal::{Column, Database, Error, Rows, Script, Session, Sink};

/// Rows as the shell prints them under `-B`.
#[derive(Default)]
pub struct Text {
    /// This is `None` until a statement gives a result.
    rows: Option<Vec<Vec<String>>>,
    width: usize,
}

impl Sink for Text {
    fn start(&mut self, columns: &[Column]) -> io::Result<()> {
        self.rows.get_or_insert_default();
        self.width = columns.len();
        Ok(())
    }

    fn rows(&mut self, rows: &Rows) -> io::Result<()> {
        let cell = |row, column| {
            let mut text = Vec::new();
            if !rows.write(row, column, &mut text) {
                return "NULL".into();
            }
            String::from_utf8_lossy(&text)
                .replace('\\', "\\\\")
                .replace('\t', "\\t")
                .replace('\n', "\\n")
                .replace('\0', "\\0")
        };
        let kept = self.rows.get_or_insert_default();
        for row in 0..rows.len() {
            kept.push((0..self.width).map(|column| cell(row, column)).collect());
        }
        Ok(())
    }
}

pub struct Client(pub Session);

impl Client {
    pub fn new(servers: usize, workers: usize) -> Self {
        Self(Database::new(servers, workers).unwrap().session())
    }

    /// Gives the rows of all of a script's results, or `None` if it has no result.
    pub fn try_run(&mut self, script: &str) -> Result<Option<Vec<Vec<String>>>, Error> {
        let mut text = Text::default();
        for statement in Script::new(script.as_bytes()) {
            self.0.run(&statement.unwrap().text, &mut text)?;
        }
        Ok(text.rows)
    }

    /// Gives each row, with a bar between its values.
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
        let values = values.join(",");
        self.run(&format!(
            "CREATE TABLE {name} (k INT, v INT) {partitioning}"
        ));
        self.run(&format!("INSERT INTO {name} (k) VALUES {values}"));
        self.run(&format!("UPDATE {name} SET v = {v}"));
    }
}

/// Reads a number by which `make soak` lengthens a test. It is 0 if the variable is not set.
pub fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(0, |value| value.parse().unwrap())
}
