//! Names for completion and help, read by SQL.

use std::cell::RefCell;
use std::io;

use shoal::{Column, Database, Rows, Session, Sink};

/// A session apart from the user's, whose warnings and `ROW_COUNT()` have to stay as they are.
pub struct Lookup(RefCell<Session>);

impl Lookup {
    pub fn new(database: &Database) -> Self {
        Self(RefCell::new(database.session()))
    }

    pub fn databases(&self) -> Vec<String> {
        self.rows("SHOW DATABASES").into_iter().map(|[name]| name).collect()
    }

    pub fn variables(&self) -> Vec<String> {
        self.rows("SHOW VARIABLES").into_iter().map(|[name]| name).collect()
    }

    /// Database, table and column.
    pub fn columns(&self) -> Vec<[String; 3]> {
        self.rows("SELECT table_schema, table_name, column_name FROM information_schema.columns")
    }

    /// Name, family and help.
    pub fn functions(&self) -> Vec<[String; 3]> {
        self.rows("SELECT name, family, help FROM sys.functions ORDER BY family, name")
    }

    /// The first `N` columns of a result. A failure gives no rows: it must not disturb the line being typed.
    fn rows<const N: usize>(&self, sql: &str) -> Vec<[String; N]> {
        let mut collector = Collector(Vec::new());
        self.0.borrow_mut().run(sql, &mut collector).map(|_| collector.0).unwrap_or_default()
    }
}

struct Collector<const N: usize>(Vec<[String; N]>);

impl<const N: usize> Sink for Collector<N> {
    fn start(&mut self, _: &[Column]) -> io::Result<()> {
        Ok(())
    }

    fn rows(&mut self, rows: &Rows) -> io::Result<()> {
        self.0.extend((0..rows.len()).map(|row| {
            std::array::from_fn(|column| {
                let mut text = Vec::new();
                rows.write(row, column, &mut text);
                String::from_utf8_lossy(&text).into_owned()
            })
        }));
        Ok(())
    }
}
