//! Sandboxes: sessions on a private copy of the database, in which the advisor tries designs.

use std::sync::Arc;

use super::result::DiscardRows;
use super::select::bind_reading_query;
use super::{Effort, RunningStatement, Session};
use crate::catalog::{Catalog, Model};
use crate::distribute::fetch_cost;
use crate::error::Result;
use crate::explain::Network;
use crate::parser;
use crate::plan::JobGraph;
use crate::scheduler::Trace;
use crate::stack::on_large_stack;

impl Session {
    /// Returns a session that has this one's tables and settings, on a cluster of its own. Nothing
    /// that it writes is saved, or seen by any other session. It is on the layered model, which is
    /// the one that the advisor designs for.
    pub(crate) fn sandbox(&self) -> Result<Self> {
        let mut sandbox = self.database.fork_with(self.snapshot())?.session();
        sandbox.copy_settings_from(self);
        sandbox.variables.set_model(Model::Layered);
        Ok(sandbox)
    }

    /// Copies another session's current database and variables, and shares its monitor.
    pub(crate) fn copy_settings_from(&mut self, other: &Self) {
        self.current_database.clone_from(&other.current_database);
        self.variables.clone_from(&other.variables);
        self.user_variables.clone_from(&other.user_variables);
        self.prepared.clone_from(&other.prepared);
        self.monitor.clone_from(&other.monitor);
    }

    /// Replaces a sandbox's catalog. This takes no locks, so it is only for a sandbox.
    pub(crate) fn set_catalog(&mut self, catalog: Arc<Catalog>) {
        let versions = &self.database.shared.versions;
        let committed = versions.commit_definition(&versions.latest(), catalog);
        committed.expect("a sandbox has no file to fail");
    }

    /// Runs a statement and discards its rows. Returns its plan and its trace, if it read a table
    /// or a file.
    pub(crate) fn run_for_trace(
        &mut self,
        sql: &str,
    ) -> Result<Option<(Arc<JobGraph>, Arc<Trace>)>> {
        self.last_query = None;
        self.run(sql, &mut DiscardRows)?;
        Ok(self
            .last_query
            .take()
            .map(|query| (query.graph, query.trace)))
    }

    /// Returns the network that the session's variables describe.
    pub(crate) fn network(&self) -> Network {
        self.variables.network()
    }

    /// Plans the query with which a statement reads its rows, and returns its estimated cost. Fetching
    /// rows through indexes is left out, as it is from the advisor's score, which this has to predict.
    pub(crate) fn estimate_cost(&mut self, sql: &str) -> Result<f64> {
        on_large_stack(|| {
            self.effort = Effort::begin(self.effort.number);
            let statement = RunningStatement::new(self, sql);
            let query = bind_reading_query(&statement, parser::parse(sql)?)?;
            let graph = statement.plan_query(query, None)?;
            let fetching: f64 = graph.scans().into_iter().map(fetch_cost).sum();
            Ok(graph.jobs[0].plan.cost - fetching)
        })
    }
}
