//! Transactions, at OceanBase's default isolation level, READ COMMITTED.
//!
//! Each statement reads what was committed when it began, and its own transaction's writes. A
//! transaction's writes are a changed copy of the catalog, so a savepoint is a pointer to one such
//! copy and a rollback drops it. Only the holder of the write lock has a changed copy, which
//! therefore never conflicts with another.

use std::sync::Arc;

use super::Session;
use super::database::WriteGuard;
use crate::catalog::Catalog;
use crate::error::{Result, bail, error};
use crate::exec::StatementLimits;
use crate::parser::TransactionCommand as Command;
use crate::types::same_name;

/// A session's current transaction. The default is one that has done nothing yet.
#[derive(Default)]
pub struct Transaction {
    /// Whether it was started with BEGIN, so that autocommit does not end it.
    explicit: bool,
    /// Whether it was started READ ONLY or READ WRITE, if it was either.
    read_only: Option<bool>,
    write_guard: Option<WriteGuard>,
    /// The catalog with the transaction's writes, if it has made any.
    changed: Option<Arc<Catalog>>,
    /// The savepoints, oldest first. No two have the same name.
    savepoints: Vec<Savepoint>,
}

struct Savepoint {
    name: String,
    /// What [`Transaction::changed`] was when the savepoint was set.
    changed: Option<Arc<Catalog>>,
}

impl Transaction {
    /// Makes a statement's changed catalog part of the transaction.
    pub fn record_write(&mut self, catalog: Arc<Catalog>) {
        self.changed = Some(catalog);
    }

    /// Sets a savepoint, in place of any other of the same name.
    fn set_savepoint(&mut self, name: String) {
        self.savepoints
            .retain(|savepoint| !same_name(&savepoint.name, &name));
        let changed = self.changed.clone();
        self.savepoints.push(Savepoint { name, changed });
    }

    /// Undoes the writes since a savepoint. That savepoint is kept, and later ones are dropped.
    fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let position = self.find_savepoint(name)?;
        self.savepoints.truncate(position + 1);
        self.changed = self.savepoints[position].changed.clone();
        Ok(())
    }

    /// Drops a savepoint and all later ones.
    fn release_savepoint(&mut self, name: &str) -> Result<()> {
        let position = self.find_savepoint(name)?;
        self.savepoints.truncate(position);
        Ok(())
    }

    fn find_savepoint(&self, name: &str) -> Result<usize> {
        self.savepoints
            .iter()
            .rposition(|savepoint| same_name(&savepoint.name, name))
            .ok_or_else(|| error!(DoesNotExist, "SAVEPOINT {name} does not exist"))
    }
}

impl Session {
    /// Returns the catalog that a statement starting at this moment would read.
    pub(crate) fn snapshot(&self) -> Arc<Catalog> {
        match &self.transaction.changed {
            Some(changed) => changed.clone(),
            None => self.database.shared.snapshot(),
        }
    }

    /// Runs BEGIN, COMMIT, ROLLBACK or a statement about savepoints.
    pub(super) fn control_transaction(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Begin { read_only } => {
                self.commit()?;
                self.transaction.explicit = true;
                self.transaction.read_only = read_only;
            }
            Command::Commit => self.commit()?,
            Command::Rollback => self.transaction = Transaction::default(),
            Command::Savepoint(name) => self.transaction.set_savepoint(name),
            Command::RollbackTo(name) => self.transaction.roll_back_to(&name)?,
            Command::Release(name) => self.transaction.release_savepoint(&name)?,
        }
        Ok(())
    }

    /// Takes the write lock, unless the transaction already holds it.
    pub(super) fn lock_for_write(&mut self, limits: &StatementLimits) -> Result<()> {
        if self
            .transaction
            .read_only
            .unwrap_or(self.variables.transaction_read_only())
        {
            bail!(
                ReadOnlyTransaction,
                "Cannot execute statement in a READ ONLY transaction"
            );
        }
        if self.transaction.write_guard.is_none() {
            let guard = self.database.shared.write_lock.acquire(limits)?;
            self.transaction.write_guard = Some(guard);
        }
        Ok(())
    }

    /// Commits the transaction. It has ended afterwards even if the commit fails.
    pub(super) fn commit(&mut self) -> Result<()> {
        let transaction = std::mem::take(&mut self.transaction);
        let Some(catalog) = transaction.changed else {
            return Ok(());
        };
        let guard = transaction.write_guard;
        let guard = guard.expect("a transaction with writes holds the write lock");
        self.database.shared.commit(catalog, guard)
    }

    /// Ends a statement, whether or not it succeeded. Under autocommit this commits. Otherwise, a
    /// transaction that has no writes gives up the write lock, so that it holds nobody up.
    pub(super) fn end_statement(&mut self) -> Result<()> {
        if !self.transaction.explicit && self.variables.autocommit() {
            return self.commit();
        }
        if self.transaction.changed.is_none() {
            self.transaction.write_guard = None;
        }
        Ok(())
    }
}
