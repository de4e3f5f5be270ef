//! Runs a workload's statements in a sandbox, each with the database and the settings of its connection.

use std::sync::Arc;

use super::refusal::unless_refused;
use crate::catalog::Catalog;
use crate::error::Result;
use crate::session::{Sandbox, Session};
use crate::workload::Statement;

pub struct Replayer {
    pub sandbox: Sandbox,
    catalog: Arc<Catalog>,
    /// The database and the settings that the sandbox has.
    database: Option<Arc<str>>,
    settings: Arc<[String]>,
}

impl Replayer {
    pub fn new(original: &Session, catalog: Arc<Catalog>) -> Result<Self> {
        Ok(Self {
            sandbox: original.sandbox(catalog.clone())?,
            catalog,
            database: None,
            settings: Arc::default(),
        })
    }

    /// Gives the sandbox the database and the settings that `statement` ran with.
    pub fn prepare_for(&mut self, statement: &Statement) -> Result<()> {
        if self.database != statement.database || !statement.settings.starts_with(&self.settings) {
            self.sandbox
                .reset_settings(known_database(statement, &self.catalog));
            self.database = statement.database.clone();
            self.settings = Arc::default();
        }

        // A SET that fails here is mostly of a variable that only the real server has.
        for setting in &statement.settings[self.settings.len()..] {
            unless_refused(self.sandbox.run(setting))?;
        }
        self.settings = statement.settings.clone();
        Ok(())
    }
}

/// Returns the database that a statement ran in, unless the data has been loaded under another name.
pub fn known_database<'s>(statement: &'s Statement, catalog: &Catalog) -> Option<&'s str> {
    let database = statement.database.as_deref();
    database.filter(|&name| {
        catalog
            .databases
            .get(name)
            .is_some_and(|found| !found.relations.is_empty())
    })
}
