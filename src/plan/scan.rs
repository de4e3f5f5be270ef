//! The leaves of a plan that read a table, a file or constants.

use std::sync::Arc;

use super::{AccessPath, Granule};
use crate::catalog::{Statistics, Store, Table};
use crate::expr::{Comparison, Expr};
use crate::files::FileTable;
use crate::storage::KeyColumn;
use crate::types::Value;
use crate::vector::{Batch, ColumnId};

/// Reads some partitions of a stored table.
#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Arc<Table>,
    /// All that planning knows about the table's rows.
    pub statistics: Statistics,
    pub alias: String,
    /// Tells this use of the table from any other. A table that is written earlier has a lower one.
    pub identity: ColumnId,
    pub columns: Vec<ScanColumn>,
    /// The column that holds where each row is stored, for an UPDATE or a DELETE.
    pub row_id: Option<ColumnId>,
    /// The conditions that the optimizer has pushed into the scan, cheapest first.
    pub filters: Vec<Expr>,
    pub path: AccessPath,
    /// The physical partitions to read, in ascending order. They are the index's if that is global.
    pub partitions: Vec<usize>,
    pub pruning: Pruning,
    pub runtime_filters: Vec<ScanFilter>,
}

/// A column that a scan reads.
#[derive(Clone, Copy, Debug)]
pub struct ScanColumn {
    pub id: ColumnId,
    /// The column's position in the table or the file.
    pub position: usize,
}

/// Why a scan reads the partitions that it does, for EXPLAIN.
#[derive(Clone, Debug, Default)]
pub struct Pruning {
    /// The statement named partitions in a PARTITION clause.
    pub named: bool,
    /// The filters that narrowed the partition key.
    pub used: Vec<Expr>,
    /// The filters that read the partition key and could not narrow it.
    pub unused: Vec<Expr>,
    /// Pruning had to invert a function of the key, which OceanBase does not do.
    pub beyond_oceanbase: bool,
    /// Pruning goes only as far as OceanBase's does.
    pub like_oceanbase: bool,
    /// The number of partitions that full pruning would leave, if the scan reads more.
    pub needed_partitions: Option<usize>,
}

/// Identifies a runtime filter: a set of join keys that is known only once the query is running.
pub type FilterId = usize;

/// Has a scan drop the rows whose `column` is not in a runtime filter.
#[derive(Clone, Copy, Debug)]
pub struct ScanFilter {
    pub id: FilterId,
    pub column: ColumnId,
}

impl Scan {
    /// A scan of these partitions that has no filters yet.
    pub fn new(
        table: Arc<Table>,
        alias: String,
        columns: Vec<ScanColumn>,
        row_id: ColumnId,
        partitions: Vec<usize>,
    ) -> Self {
        Self {
            statistics: table.statistics(),
            table,
            alias,
            columns,
            identity: row_id,
            row_id: Some(row_id),
            path: AccessPath::default(),
            filters: Vec::new(),
            partitions,
            pruning: Pruning::default(),
            runtime_filters: Vec::new(),
        }
    }

    /// What the scan searches: the table's own rows, or an index.
    pub fn store(&self) -> Store<'_> {
        self.table.store(self.path.index)
    }

    /// The table whose partitions [`Self::partitions`] are, which is a global index's hidden one.
    pub fn partitioned_table(&self) -> &Arc<Table> {
        match self.store().index {
            Some(index) if index.layout.is_global => &index.entries,
            _ => &self.table,
        }
    }

    /// The id of the table's column at `position`, if the scan reads that column.
    pub fn id_of(&self, position: usize) -> Option<ColumnId> {
        let column = self
            .columns
            .iter()
            .find(|column| column.position == position)?;
        Some(column.id)
    }

    /// The position in the table of the column `id`, if it is one of the scan's.
    pub fn position_of(&self, id: ColumnId) -> Option<usize> {
        let column = self.columns.iter().find(|column| column.id == id)?;
        Some(column.position)
    }

    /// The rows that the scan is expected to read, by the table's statistics.
    pub fn rows_before_filters(&self) -> usize {
        if let Some(rows) = self.path.rows_read {
            return rows as usize;
        }
        self.partitions
            .iter()
            .map(|&partition| self.statistics.partition_rows(partition))
            .sum()
    }

    /// The constant that a filter such as `id = 7` requires of the column at `position`.
    pub fn constant_at(&self, position: usize) -> Option<&Value> {
        let ty = self.table.schema.columns[position].ty;
        let column = Expr::column(self.id_of(position)?, ty);
        self.filters
            .iter()
            .find_map(|filter| match filter.as_comparison()? {
                (Comparison::Eq, subject, value) if *subject == column => value.as_literal(),
                _ => None,
            })
    }

    /// Whether the filters fix every column of a unique key. The scan then gives one row at most.
    pub fn fixes_unique_key(&self) -> bool {
        let is_fixed = |column: &KeyColumn| {
            let value = self.constant_at(column.position);
            value.is_some_and(|value| !value.is_null())
        };
        let mut keys = self.table.schema.unique_keys();
        keys.any(|index| index.columns.iter().all(is_fixed))
    }

    /// Whether several workers could each read some blocks of one of its partitions.
    pub fn is_divisible(&self) -> bool {
        let path = &self.path;
        let needs_one_reader = path.is_get
            || path.is_distributed
            || path.first_rows.is_some()
            || path.lookup().is_some();
        !needs_one_reader && !self.table.schema.duplicate && !self.partitions.is_empty()
    }

    /// The partition that the scan reads in one granule of a job that has `granule_count`.
    pub fn partition_in(&self, granule: Granule, granule_count: usize) -> Option<usize> {
        if self.path.is_distributed {
            return None;
        }

        // A lone partition is read by a job's only task, or by every task if each server has a copy.
        if let [only] = self.partitions[..]
            && (granule_count == 1 || self.table.schema.duplicate)
        {
            return Some(only);
        }

        // Otherwise the job's granules are this table's partitions.
        let is_read = self.partitions.binary_search(&granule).is_ok();
        is_read.then_some(granule)
    }
}

/// Rows that are part of the plan, such as those of a system table.
#[derive(Clone, Debug)]
pub struct Values {
    pub name: String,
    /// It stands for the file of a LOAD DATA, whose rows the statement reads by itself.
    pub is_file: bool,
    pub rows: Batch,
}

/// Reads CSV or Parquet files as a table.
#[derive(Clone, Debug)]
pub struct FileScan {
    pub name: String,
    pub file: Arc<FileTable>,
    pub columns: Vec<ScanColumn>,
}
