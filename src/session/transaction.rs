//! A session's transaction: how it begins and ends, and its savepoints. The `transaction` module has
//! the locks and the versions that it is made of.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{EndedTransaction, Session};
use crate::catalog::Catalog;
use crate::error::{Result, bail, error};
use crate::parser::TransactionCommand as Command;
use crate::scheduler::{TransactionId, TransactionState, TransactionTrace};
use crate::transaction::{LockHolder, Snapshot, Workspace};
use crate::types::same_name;

/// A session's current transaction. The default is one that has done nothing yet.
#[derive(Default)]
pub struct Transaction {
    /// Whether it was started with BEGIN, so that autocommit does not end it.
    explicit: bool,
    /// Whether it was started READ ONLY or READ WRITE, if it was either.
    read_only: Option<bool>,
    /// What it reads, if it was started WITH CONSISTENT SNAPSHOT and has yet to write or lock anything.
    pub pinned: Option<Snapshot>,
    /// Its writes, if it has made any.
    pub workspace: Option<Workspace>,
    pub locks: Option<LockHolder>,
    /// The savepoints, oldest first. No two have the same name.
    savepoints: Vec<Savepoint>,
    /// Its id is 0 until it first reads or writes a table.
    pub trace: TransactionTrace,
}

struct Savepoint {
    name: String,
    /// The number of the statement that set it.
    statement: usize,
    workspace: Option<Workspace>,
}

impl Transaction {
    /// Returns `latest` with the transaction's own writes.
    pub fn view_of(&mut self, latest: &Snapshot) -> Arc<Catalog> {
        let Some(workspace) = &mut self.workspace else {
            return latest.catalog.clone();
        };
        workspace.rebase(latest);
        workspace.catalog.clone()
    }

    /// Sets a savepoint, in place of any other of the same name.
    fn set_savepoint(&mut self, name: String, statement: usize) {
        self.savepoints
            .retain(|savepoint| !same_name(&savepoint.name, &name));
        self.savepoints.push(Savepoint {
            name,
            statement,
            workspace: self.workspace.clone(),
        });
    }

    /// Undoes the writes since a savepoint, and releases their locks. That savepoint is kept, and later
    /// ones are dropped.
    fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let position = self.find_savepoint(name)?;
        self.savepoints.truncate(position + 1);
        let savepoint = &self.savepoints[position];
        self.workspace = savepoint.workspace.clone();
        if let Some(locks) = &self.locks {
            locks.release_from(savepoint.statement);
        }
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
        let latest = self.database.shared.versions.latest();
        let Some(mut workspace) = self.transaction.workspace.clone() else {
            return latest.catalog;
        };
        workspace.rebase(&latest);
        workspace.catalog
    }

    /// Whether a transaction is open, which a COMMIT or a ROLLBACK has to end.
    #[cfg(feature = "cli")]
    pub(crate) fn is_in_transaction(&self) -> bool {
        self.transaction.explicit || self.transaction.trace.statements > 0
    }

    /// Returns the transaction's id, which it gets when it first needs one.
    pub(super) fn transaction_id(&mut self) -> TransactionId {
        let trace = &mut self.transaction.trace;
        if trace.id == 0 {
            let next_id = &self.database.shared.next_transaction_id;
            trace.id = next_id.fetch_add(1, Ordering::Relaxed);
            trace.session = self.id;
        }
        trace.id
    }

    /// Runs BEGIN, COMMIT, ROLLBACK or a statement about savepoints.
    pub(super) fn control_transaction(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Begin {
                read_only,
                pins_snapshot,
            } => {
                self.commit()?;
                self.transaction.explicit = true;
                self.transaction.read_only = read_only;
                if pins_snapshot {
                    self.transaction.pinned = Some(self.database.shared.versions.latest());
                }
            }
            Command::Commit => self.commit()?,
            Command::Rollback => self.roll_back(),
            Command::Savepoint(name) => self.transaction.set_savepoint(name, self.effort.number),
            Command::RollbackTo(name) => self.transaction.roll_back_to(&name)?,
            Command::Release(name) => self.transaction.release_savepoint(&name)?,
        }
        Ok(())
    }

    /// Fails if the transaction may not write.
    pub(super) fn check_writable(&self) -> Result<()> {
        let default = self.variables.transaction_read_only();
        if self.transaction.read_only.unwrap_or(default) {
            bail!(
                ReadOnlyTransaction,
                "Cannot execute statement in a READ ONLY transaction"
            );
        }
        Ok(())
    }

    /// Whether each statement is a transaction of its own.
    pub(super) fn commits_each_statement(&self) -> bool {
        !self.transaction.explicit && self.variables.autocommit()
    }

    /// Commits the transaction. It has ended afterwards even if the commit fails.
    pub(super) fn commit(&mut self) -> Result<()> {
        if let Some(workspace) = self.transaction.workspace.take() {
            let committed = self.database.shared.versions.commit(workspace);
            let version = committed.inspect_err(|_| self.roll_back())?;
            let locks = self.transaction.locks.take();
            locks
                .expect("a write takes locks")
                .release_after_commit(version);
        }
        self.end_transaction(TransactionState::Committed);
        Ok(())
    }

    pub(super) fn roll_back(&mut self) {
        self.end_transaction(TransactionState::RolledBack);
    }

    /// Drops what the transaction still has, and records how it ended.
    fn end_transaction(&mut self, state: TransactionState) {
        let was_automatic = self.commits_each_statement();
        let Transaction { mut trace, .. } = std::mem::take(&mut self.transaction);
        if trace.statements == 0 {
            return;
        }
        trace.state = state;
        let summary = trace.summary();
        self.database
            .shared
            .history
            .lock()
            .record_transaction(summary);
        self.effort.commit_round_trips += trace.commit_round_trips();
        self.effort.has_ended_transaction = true;
        self.last_transaction = Some(EndedTransaction {
            trace,
            was_automatic,
        });
    }
}
