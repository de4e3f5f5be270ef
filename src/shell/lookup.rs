//! Fetches the names that completion and `help` offer, by running SQL.
//!
//! A query that fails gives no names and no message, so that it does not disturb the line being
//! typed.

use std::cell::{OnceCell, RefCell};

use shoal::Database;

use super::backend::{Backend, Connection};

/// A column of some table, as `information_schema.columns` lists it.
pub struct ListedColumn {
    pub database: String,
    pub table: String,
    pub name: String,
}

/// A function or an operator, as `sys.functions` lists it.
pub struct ListedFunction {
    pub name: String,
    pub family: String,
    pub help: String,
}

/// A source of names. A new one is made for each entry at the prompt, so its cache never goes
/// stale.
pub struct Lookup<'a> {
    backend: &'a Backend,
    /// This is opened on first use. It is separate from the user's connection, whose warnings and
    /// `ROW_COUNT()` have to stay as they are.
    connection: RefCell<Option<Box<dyn Connection>>>,
    columns: OnceCell<Vec<ListedColumn>>,
}

impl<'a> Lookup<'a> {
    pub fn new(backend: &'a Backend) -> Self {
        Self {
            backend,
            connection: RefCell::default(),
            columns: OnceCell::new(),
        }
    }

    pub fn databases(&self) -> Vec<String> {
        self.first_column("SHOW DATABASES")
    }

    pub fn variables(&self) -> Vec<String> {
        self.first_column("SHOW VARIABLES")
    }

    /// Returns the columns of every table in every database.
    pub fn columns(&self) -> &[ListedColumn] {
        self.columns.get_or_init(|| self.fetch_columns())
    }

    /// Returns shoal's functions, ordered by family and then by name.
    pub fn functions(&self) -> Vec<ListedFunction> {
        // A real server has no such list, so it comes from an empty database in this process.
        if let Backend::Remote(_) = self.backend {
            let Ok(database) = Database::new(1, 1) else {
                return Vec::new();
            };
            return Lookup::new(&Backend::Local(database)).functions();
        }

        self.query("SELECT name, family, help FROM sys.functions ORDER BY family, name")
            .into_iter()
            .map(|[name, family, help]| ListedFunction { name, family, help })
            .collect()
    }

    fn fetch_columns(&self) -> Vec<ListedColumn> {
        self.query("SELECT table_schema, table_name, column_name FROM information_schema.columns")
            .into_iter()
            .map(|[database, table, name]| ListedColumn {
                database,
                table,
                name,
            })
            .collect()
    }

    fn first_column(&self, sql: &str) -> Vec<String> {
        self.query(sql).into_iter().map(|[name]| name).collect()
    }

    /// Returns the first `N` columns of a query's rows, or no rows after any failure.
    fn query<const N: usize>(&self, sql: &str) -> Vec<[String; N]> {
        let mut connection = self.connection.borrow_mut();
        if connection.is_none() {
            *connection = self.backend.connect().ok();
        }
        match connection.as_mut() {
            Some(connection) => connection.query_text(sql).unwrap_or_default(),
            None => Vec::new(),
        }
    }
}
