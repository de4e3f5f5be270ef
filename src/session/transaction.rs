//! Transactions, at OceanBase's default level: each statement reads what is committed, and its own
//! transaction's writes. One session writes at a time, so its changed catalog can never conflict.

use std::sync::Arc;

use super::database::WriteLock;
use super::{Run, Session};
use crate::catalog::Catalog;
use crate::error::{Result, bail, error};
use crate::parser::Transaction as Command;
use crate::types::same_name;

#[derive(Default)]
pub struct Transaction {
    /// BEGIN has been given.
    explicit: bool,
    read_only: bool,
    lock: Option<WriteLock>,
    /// The catalog with its writes, if it has made any.
    changed: Option<Arc<Catalog>>,
    savepoints: Vec<(String, Option<Arc<Catalog>>)>,
}

impl Session {
    pub(crate) fn snapshot(&self) -> Arc<Catalog> {
        self.transaction
            .changed
            .clone()
            .unwrap_or_else(|| self.database.0.snapshot())
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        let Transaction { lock, changed, .. } = std::mem::take(&mut self.transaction);
        changed.zip(lock).map_or(Ok(()), |(catalog, lock)| {
            self.database.0.commit(catalog, lock)
        })
    }

    /// Takes the catalog that a statement changed, if it succeeded and changed one.
    pub(super) fn end_statement(&mut self, result: Result<Option<Arc<Catalog>>>) -> Result<()> {
        let result = result
            .map(|changed| self.transaction.changed = changed.or(self.transaction.changed.take()));
        if !self.transaction.explicit && self.variables.number("autocommit") == 1 {
            self.commit()?;
        } else if self.transaction.changed.is_none() {
            self.transaction.lock = None;
        }
        result
    }

    pub(super) fn control(&mut self, command: Command) -> Result<()> {
        let savepoints = &mut self.transaction.savepoints;
        let find = |name: &str| {
            savepoints
                .iter()
                .rposition(|(own, _)| same_name(own, name))
                .ok_or_else(|| error!(DoesNotExist, "SAVEPOINT {name} does not exist"))
        };
        match command {
            Command::Begin { read_only } => {
                self.commit()?;
                self.transaction = Transaction {
                    explicit: true,
                    read_only,
                    ..Transaction::default()
                };
            }
            Command::Commit => self.commit()?,
            Command::Rollback => self.transaction = Transaction::default(),
            Command::Savepoint(name) => {
                savepoints.retain(|(own, _)| !same_name(own, &name));
                savepoints.push((name, self.transaction.changed.clone()));
            }
            Command::RollbackTo(name) => {
                let at = find(&name)?;
                savepoints.truncate(at + 1);
                self.transaction.changed = savepoints[at].1.clone();
            }
            Command::Release(name) => {
                let at = find(&name)?;
                savepoints.truncate(at);
            }
        }
        Ok(())
    }
}

impl Run<'_> {
    /// Takes the write lock, and then the snapshot that the write will build on.
    pub(super) fn begin_write(&mut self) -> Result<()> {
        if self.session.transaction.read_only {
            bail!(
                ReadOnlyTransaction,
                "Cannot execute statement in a READ ONLY transaction"
            );
        } else if self.session.transaction.lock.is_none() {
            self.session.transaction.lock = Some(self.session.database.0.lock(&self.limits)?);
            self.catalog = self.session.snapshot();
        }
        Ok(())
    }

    /// For DDL, which commits what came before it and then itself.
    pub(super) fn outside_transaction(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.session.commit()?;
        self.begin_write()?;
        write(self)?;
        self.session.transaction.changed =
            std::mem::take(&mut self.wrote).then(|| self.catalog.clone());
        self.session.commit()
    }
}
