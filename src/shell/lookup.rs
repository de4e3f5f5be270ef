//! Names for completion and help, read by SQL. A failure gives none: it must not disturb the line being typed.

use std::cell::{OnceCell, RefCell};

use shoal::Database;

use super::backend::{Backend, Session};

/// Serves one entry at the prompt, and so never goes stale.
pub struct Lookup<'a> {
    backend: &'a Backend,
    /// Apart from the user's, whose warnings and `ROW_COUNT()` have to stay as they are.
    session: RefCell<Option<Box<dyn Session>>>,
    columns: OnceCell<Vec<[String; 3]>>,
}

impl<'a> Lookup<'a> {
    pub fn new(backend: &'a Backend) -> Self {
        Self {
            backend,
            session: RefCell::default(),
            columns: OnceCell::new(),
        }
    }

    pub fn databases(&self) -> Vec<String> {
        self.rows("SHOW DATABASES")
            .into_iter()
            .map(|[name]| name)
            .collect()
    }

    pub fn variables(&self) -> Vec<String> {
        self.rows("SHOW VARIABLES")
            .into_iter()
            .map(|[name]| name)
            .collect()
    }

    /// Database, table and column.
    pub fn columns(&self) -> &[[String; 3]] {
        let sql = "SELECT table_schema, table_name, column_name FROM information_schema.columns";
        self.columns.get_or_init(|| self.rows(sql))
    }

    /// Name, family and help. A server has no such list, so these are always shoal's.
    pub fn functions(&self) -> Vec<[String; 3]> {
        let sql = "SELECT name, family, help FROM sys.functions ORDER BY family, name";
        match self.backend {
            Backend::Local(_) => self.rows(sql),
            Backend::Remote(_) => Database::new(1, 1)
                .map(|own| Lookup::new(&Backend::Local(own)).rows(sql))
                .unwrap_or_default(),
        }
    }

    fn rows<const N: usize>(&self, sql: &str) -> Vec<[String; N]> {
        let mut session = self.session.borrow_mut();
        *session = session.take().or_else(|| self.backend.session().ok());
        session
            .as_mut()
            .and_then(|session| session.texts(sql).ok())
            .unwrap_or_default()
    }
}
