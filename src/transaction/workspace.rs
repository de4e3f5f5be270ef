//! A transaction's uncommitted writes.

use std::sync::Arc;

use super::{Snapshot, Version};
use crate::catalog::{Catalog, TableSchema};

/// A committed catalog, with the changes that one transaction has made to some of its tables' rows.
/// A copy is cheap, and serves as a savepoint.
#[derive(Clone)]
pub struct Workspace {
    pub catalog: Arc<Catalog>,
    /// The version of the committed catalog.
    pub base: Version,
    /// The tables that have changes, each once.
    pub written: Vec<Arc<TableSchema>>,
}

impl Workspace {
    /// Carries the changes over to the `latest` catalog.
    pub fn rebase(&mut self, latest: &Snapshot) {
        if self.base == latest.version {
            return;
        }
        let mut catalog = Catalog::clone(&latest.catalog);
        for schema in &self.written {
            let [ours, theirs] = [&self.catalog, &latest.catalog].map(|catalog| {
                let table = catalog.table(&schema.database, &schema.name);
                table.expect("a table that is written is locked against being dropped")
            });
            catalog.put_table(ours.rebased(theirs));
        }
        self.catalog = Arc::new(catalog);
        self.base = latest.version;
    }

    /// Returns the catalog that follows `latest` when the changes are committed.
    pub(super) fn into_committed(mut self, latest: &Snapshot) -> Arc<Catalog> {
        self.rebase(latest);
        let catalog = Arc::make_mut(&mut self.catalog);
        for schema in &self.written {
            catalog
                .table_mut(schema)
                .expect("the table was written")
                .commit();
        }
        self.catalog
    }
}
