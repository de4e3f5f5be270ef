//! Sessions on a private copy of the database, in which the advisor tries designs.

use std::sync::Arc;

use super::Session;
use super::result::Unseen;
use super::run::Run;
use crate::catalog::Catalog;

use crate::error::Result;
use crate::explain::Network;
use crate::parser;
use crate::plan::JobGraph;
use crate::scheduler::Trace;

impl Session {
    /// A session like this one, on a cluster of its own. Nothing that it writes is kept or seen.
    pub(crate) fn sandbox(&self) -> Result<Self> {
        let mut session = self.database.forked_at(self.snapshot())?.session();
        session.reset_to(self);
        Ok(session)
    }

    /// Takes on another session's current database and variables.
    pub(crate) fn reset_to(&mut self, other: &Self) {
        self.current.clone_from(&other.current);
        self.variables.clone_from(&other.variables);
        self.user_variables.clone_from(&other.user_variables);
        self.monitor.clone_from(&other.monitor);
    }

    /// Puts `catalog` in the place of a sandbox's own.
    pub(crate) fn suppose(&mut self, catalog: Arc<Catalog>) {
        self.database.0.publish(catalog);
    }

    /// Runs a statement for its plan and its trace, if it has them.
    pub(crate) fn run_unseen(&mut self, sql: &str) -> Result<Option<(Arc<JobGraph>, Arc<Trace>)>> {
        self.last = None;
        self.run(sql, &mut Unseen)?;
        Ok(self.last.take())
    }

    pub(crate) fn network(&self) -> Network {
        self.variables.network()
    }

    /// The estimated cost of what a statement reads.
    pub(crate) fn cost(&mut self, sql: &str) -> Result<f64> {
        super::on_large_stack(|| {
            let run = Run::new(self, sql);
            Ok(run.plan(run.read_by(parser::parse(sql)?)?)?.jobs[0]
                .plan
                .cost)
        })
    }
}
