//! What a running statement offers to the modules below it. The binder, writes and definitions each
//! declare a trait for what they need, so that none of them depends on the session.

use std::sync::Arc;

use foldhash::HashSet;
use sqlparser::ast;

use super::RunningStatement;
use super::record::RanQuery;
use crate::binder::{self, AssignedVariables, Binder, Discarded, PlanLimits, SystemTableContents};
use crate::catalog::{Catalog, LockKey, QualifiedName, Table, WriteScope};
use crate::definition::DefinitionContext;
use crate::error::{Error, Result};
use crate::expr::{Expr, Truncations};
use crate::files::FileTable;
use crate::function::Environment;
use crate::parser::Variable;
use crate::plan::{JobGraph, Query, Write};
use crate::scheduler::{Progress, Trace};
use crate::system::{self, SystemState};
use crate::types::{Type, Value};
use crate::variables::{MAX_WARNINGS, Variables};
use crate::write::{RowConsumer, WriteContext};

impl binder::Context for RunningStatement<'_> {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn environment(&self) -> &Environment {
        &self.environment
    }

    fn variable(&self, variable: &Variable) -> Result<Expr> {
        let session = &self.session;
        match variable {
            // A few names report on earlier statements, and are no settings.
            Variable::Session(name) => match name.as_str() {
                "last_insert_id" | "identity" => Ok(Expr::literal(
                    Value::int(session.last_insert_id),
                    Type::UNSIGNED,
                )),
                "warning_count" => Ok(Expr::int(session.diagnostics.len() as i64)),
                _ => session.variables.get(name),
            },
            Variable::Global(name) => session.database.shared.global_variables.lock().get(name),
            // The statement's own assignment comes first. A variable that was never set is NULL.
            Variable::User(name) => {
                let assigned = self.assigned.lock();
                let value = assigned.get(name).or(session.user_variables.get(name));
                Ok(value.cloned().unwrap_or(Expr::null(Type::Null)))
            }
        }
    }

    fn assigned_variables(&self) -> &AssignedVariables {
        &self.assigned
    }

    fn system_table(&self, database: &str, name: &str) -> Result<Option<SystemTableContents>> {
        let shared = &self.session.database.shared;
        let state = SystemState {
            statement: self,
            cluster: &shared.cluster,
            session_variables: &self.session.variables,
            global_variables: &shared.global_variables,
            history: &shared.history,
            sessions: &shared.sessions,
            has_client: self.session.process.has_client(),
            diagnostics: &self.session.diagnostics,
            subject: self.subject.as_ref(),
        };
        system::read_table(&state, database, name)
    }

    fn open_files(&self, pattern: &str) -> Result<FileTable> {
        FileTable::open(pattern, &self.session.file_access)
    }

    fn plan_limits(&self) -> Result<PlanLimits> {
        Ok(self.session.variables.plan_limits())
    }

    fn parameter(&self, offset: usize) -> Option<Expr> {
        self.execution?.value_at(offset)
    }

    fn keys_locked_by_others(&self, table: &Table) -> HashSet<LockKey> {
        let locks = &self.session.database.shared.locks;
        locks.held_keys(table.id, self.session.transaction.trace.id)
    }

    fn has_discarded(&self, object: &Discarded) -> bool {
        self.session.discarded.contains(object)
    }

    fn warn(&self, warning: Error) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}

impl WriteContext for RunningStatement<'_> {
    fn write_scope(&self) -> Arc<WriteScope> {
        let scope = self.write_scope.clone();
        scope.expect("a statement opens its scope before it writes")
    }

    fn keep_table(&mut self, table: Table) {
        self.written.push(table.schema.clone());
        Arc::make_mut(&mut self.catalog).put_table(table);
    }

    fn variables(&self) -> &Variables {
        &self.session.variables
    }

    fn truncations(&self) -> &Arc<Truncations> {
        &self.truncations
    }

    fn check_interrupt(&self) -> Result<()> {
        self.limits.check()
    }

    fn report_progress(&self, progress: Progress) {
        *self.session.monitor.progress.lock() = Some(progress);
    }

    fn binder(&self) -> Binder<'_> {
        Binder::new(self, self.sql)
    }

    fn plan(&self, query: Query, write: Option<Write>) -> Result<Arc<JobGraph>> {
        self.plan_query(query, write)
    }

    fn trace_own_rows(&mut self, graph: Arc<JobGraph>) {
        let trace = Trace::of_own_work(
            &graph,
            self.next_query_id(),
            self.parallel_degree(&graph.hints),
        );
        self.queries.push(RanQuery { graph, trace });
    }

    fn execute(&mut self, graph: &Arc<JobGraph>, consume: RowConsumer) -> Result<()> {
        self.run_query(graph, consume)?;
        Ok(())
    }

    fn evaluate(&mut self, value: &ast::Expr) -> Result<Expr> {
        let query = self.binder().bind_value(value)?;
        self.scalar_result(query)
    }
}

impl DefinitionContext for RunningStatement<'_> {
    fn catalog_mut(&mut self) -> &mut Catalog {
        let catalog = Arc::make_mut(&mut self.catalog);
        catalog.track_displaced_tables();
        catalog
    }

    fn note_new_parent(&mut self, parent: QualifiedName) {
        self.new_parents.push(parent);
    }

    fn note_discarded(&mut self, object: Discarded) {
        self.session.discarded.insert(object);
    }
}
