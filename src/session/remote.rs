//! What the server needs of a database and of a session, beyond the public API.

use std::path::Path;
use std::sync::Arc;

use super::prepared::Execution;
use super::select::result_columns;
use super::{
    Column, Database, Effort, PreparedStatement, RunningStatement, Session, Sink, Summary,
};
use crate::error::{Error, Result};
use crate::exec::MemoryPool;
use crate::expr::Expr;
use crate::files::FileAccess;
use crate::parser::{self, Statement};
use crate::stack::on_large_stack;
use crate::system::{Client, History, Process};
use crate::types::Type;
use crate::variables::Variables;
use crate::write::WriteContext;

impl Database {
    /// Opens the session of a client.
    pub(crate) fn session_for(&self, client: Client, file_access: FileAccess) -> Session {
        let mut session = self.session();
        session.file_access = file_access;
        session.process.client.get_or_init(|| client);
        session
    }

    pub(crate) fn memory(&self) -> &Arc<MemoryPool> {
        &self.shared.memory
    }

    pub(crate) fn drop_kept_plans(&self) {
        self.shared.history.lock().drop_plans();
    }

    /// Empties the `sys` tables of statements, shapes and transactions.
    pub(crate) fn clear_history(&self) {
        *self.shared.history.lock() = History::default();
    }
}

impl Session {
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn process(&self) -> &Arc<Process> {
        &self.process
    }

    pub(crate) fn variables(&self) -> &Variables {
        &self.variables
    }

    /// Makes the session as good as new, for a client that uses `charset`. It keeps its id and its database.
    pub(crate) fn start_over(&mut self, charset: &str) {
        self.roll_back();
        self.lock_user().release_all();
        self.variables = self.database.shared.global_variables.lock().clone();
        for name in [
            "character_set_client",
            "character_set_connection",
            "character_set_results",
        ] {
            let set = self.variables.set(name, &Expr::text(charset));
            set.expect("the variable takes a character set's name");
        }
        self.user_variables.clear();
        self.prepared.clear();
        self.plan_cache.clear();
        self.diagnostics.clear();
        self.last_insert_id = 0;
        self.found_rows = 0;
        self.last_query = None;
        self.last_transaction = None;
    }

    /// Leaves the session with no current database.
    pub(crate) fn leave_database(&mut self) {
        self.current_database = None;
        self.plan_cache.clear();
        self.process.end_statement(&None);
    }

    /// Runs a prepared statement with a literal for each of its markers.
    pub(crate) fn execute(
        &mut self,
        prepared: &Arc<PreparedStatement>,
        values: Vec<Expr>,
        sink: &mut dyn Sink,
    ) -> Result<Summary> {
        let execution = Execution::new(prepared.clone(), values)?;
        self.run_with(&prepared.sql, Some(&execution), sink)
    }

    /// Runs a LOAD DATA LOCAL, whose file `name` the client has sent to `path`.
    pub(crate) fn load_uploaded(
        &mut self,
        sql: &str,
        name: &str,
        path: &Path,
        sink: &mut dyn Sink,
    ) -> Result<Summary> {
        self.uploaded_file = Some(path.into());
        let mut result = self.run(sql, sink);
        self.uploaded_file = None;

        // Messages are to speak of the client's file, and not of the server's copy.
        let copy = path.to_string_lossy();
        let warnings = self
            .diagnostics
            .iter_mut()
            .map(|diagnostic| &mut diagnostic.error);
        for error in warnings.chain(result.as_mut().err()) {
            *error = Error::new(error.kind(), error.message().replace(&*copy, name));
        }
        result
    }

    /// Returns the columns that a prepared query is expected to have. They are only a forecast, since a
    /// type may depend on a value. A statement that is no query has none.
    pub(crate) fn describe(&mut self, prepared: &Arc<PreparedStatement>) -> Vec<Column> {
        let mut columns_with = |value: Expr| {
            let Ok(Statement::Query(query, None)) = parser::parse(&prepared.sql) else {
                return Some(Vec::new());
            };
            let execution =
                Execution::new(prepared.clone(), vec![value; prepared.markers.len()]).ok()?;
            self.effort = Effort::begin(self.effort.number);
            let statement = RunningStatement::executing(self, &execution);
            let query = statement.binder().bind_query(&query).ok()?;
            Some(result_columns(&*statement.plan_query(query, None).ok()?))
        };

        // A marker is a string until it has a value, unless its place takes only a number.
        let values = [Expr::text("1"), Expr::int(1), Expr::null(Type::Null)];
        on_large_stack(|| values.into_iter().find_map(&mut columns_with)).unwrap_or_default()
    }
}
