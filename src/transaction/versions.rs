//! The committed catalogs, one after another.
//!
//! A commit has two steps. It first builds on the *head*, the latest catalog of all, which takes
//! microseconds. It then waits until that catalog is durable, and only then do statements see it. The
//! commits that reach the head while a sync is under way share the next one. That is *group commit*.

use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

use super::Workspace;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::persist::DatabaseFile;

/// Counts the commits.
pub type Version = u64;

/// A committed catalog.
#[derive(Clone)]
pub struct Snapshot {
    pub catalog: Arc<Catalog>,
    pub version: Version,
    /// The last version in which anything changed besides rows.
    defined_in: Version,
}

pub struct Versions {
    head: Mutex<Snapshot>,
    /// The latest catalog that is durable.
    visible: RwLock<Snapshot>,
    /// The database file, if there is one.
    file: Option<Mutex<DatabaseFile>>,
    /// This is set once a write to the file has failed. The head then has changes whose transactions
    /// were rolled back, so nothing more may be built on it.
    failure: OnceLock<Error>,
}

impl Versions {
    pub fn new(catalog: Arc<Catalog>, file: Option<DatabaseFile>) -> Self {
        let first = Snapshot {
            catalog,
            version: 0,
            defined_in: 0,
        };
        Self {
            head: Mutex::new(first.clone()),
            visible: RwLock::new(first),
            file: file.map(Mutex::new),
            failure: OnceLock::new(),
        }
    }

    /// Returns the catalog that a statement starting at this moment reads.
    pub fn latest(&self) -> Snapshot {
        self.visible.read().clone()
    }

    #[cfg(test)]
    pub fn head_version(&self) -> Version {
        self.head.lock().version
    }

    /// Commits a transaction's writes, and returns their version.
    pub fn commit(&self, workspace: Workspace) -> Result<Version> {
        self.check_not_failed()?;
        let mut head = self.head.lock();
        head.catalog = workspace.into_committed(&head);
        head.version += 1;
        let version = head.version;
        drop(head);
        self.make_visible(version)
    }

    /// Commits `defined`, which a definition has made from `base`. The definition must have locked each
    /// table that it changed. It returns `None`, and commits nothing, if another definition came first.
    pub fn commit_definition(
        &self,
        base: &Snapshot,
        mut defined: Arc<Catalog>,
    ) -> Result<Option<Version>> {
        self.check_not_failed()?;
        if self.file.is_some() {
            DatabaseFile::check_can_hold(&base.catalog, &defined)?;
        }
        let mut head = self.head.lock();
        if head.defined_in != base.defined_in {
            // The next attempt must see that definition, or else learn that it could not be saved.
            let other = head.defined_in;
            drop(head);
            self.make_visible(other)?;
            return Ok(None);
        }

        // Keep what transactions have committed to the other tables meanwhile.
        if head.version != base.version {
            for (then, now) in base.catalog.tables().zip(head.catalog.tables()) {
                if !Arc::ptr_eq(then, now) {
                    Arc::make_mut(&mut defined).put_table((**now).clone());
                }
            }
        }

        head.catalog = defined;
        head.version += 1;
        head.defined_in = head.version;
        let version = head.version;
        drop(head);
        self.make_visible(version).map(Some)
    }

    fn check_not_failed(&self) -> Result<()> {
        match self.failure.get() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Waits until `version` is durable and visible. If no other commit has seen to that, this one does
    /// it, for itself and for all that have reached the head since.
    fn make_visible(&self, version: Version) -> Result<Version> {
        let mut file = self.file.as_ref().map(Mutex::lock);
        if self.visible.read().version >= version {
            return Ok(version);
        }
        let mut head = self.head.lock().clone();
        if let Some(file) = &mut file
            && let Err(error) = file.commit(head.catalog.clone())
        {
            self.failure.get_or_init(|| error.clone());
            return Err(error);
        }

        // Dropping the old catalog may free many chunks, so that waits until the lock is released.
        let mut visible = self.visible.write();
        if visible.version < head.version {
            std::mem::swap(&mut *visible, &mut head);
        }
        drop(visible);
        Ok(version)
    }
}
