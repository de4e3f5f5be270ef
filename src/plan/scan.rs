//! The leaves of a plan that read a table, a file or constants.

use std::sync::Arc;

use super::Granule;
use crate::catalog::{Statistics, Table};
use crate::expr::{Comparison, Expr};
use crate::files::FileTable;
use crate::storage::{Key, KeyColumn};
use crate::types::Value;
use crate::vector::{Batch, ColumnId};

/// Reads some partitions of a stored table.
#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Arc<Table>,
    /// All that planning knows about the table's rows.
    pub statistics: Statistics,
    pub alias: String,
    pub columns: Vec<ScanColumn>,
    /// The column that holds where each row is stored, for an UPDATE or a DELETE.
    pub row_id: Option<ColumnId>,
    /// The conditions that the optimizer has pushed into the scan, cheapest first.
    pub filters: Vec<Expr>,
    /// The physical partitions to read, in ascending order.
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
}

/// Identifies a runtime filter: a set of join keys that is known only once the query is running.
pub type FilterId = usize;

/// Has a scan drop the rows whose `column` is not in a runtime filter.
#[derive(Clone, Copy, Debug)]
pub struct ScanFilter {
    pub id: FilterId,
    pub column: ColumnId,
}

/// A unique key, and the value that a scan's filters give to each of its columns.
pub struct KeyLookup<'a> {
    pub key: &'a Key,
    pub values: Vec<&'a Value>,
}

impl Scan {
    /// A scan of these partitions that has no filters yet.
    pub fn new(
        table: Arc<Table>,
        alias: String,
        columns: Vec<ScanColumn>,
        partitions: Vec<usize>,
    ) -> Self {
        Self {
            statistics: table.statistics(),
            table,
            alias,
            columns,
            row_id: None,
            filters: Vec::new(),
            partitions,
            pruning: Pruning::default(),
            runtime_filters: Vec::new(),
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

    /// The rows in the partitions that the scan reads, by the table's statistics.
    pub fn rows_before_filters(&self) -> usize {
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

    /// A unique key whose columns the filters all fix. The scan then gives one row at most.
    pub fn key_lookup(&self) -> Option<KeyLookup<'_>> {
        let value_of = |column: &KeyColumn| match column.prefix {
            Some(_) => None,
            None => self.constant_at(column.position),
        };
        self.table.schema.unique_keys().find_map(|index| {
            let values = index.columns.iter().map(value_of).collect::<Option<_>>()?;
            Some(KeyLookup {
                key: &index.columns,
                values,
            })
        })
    }

    /// The partition that the scan reads in one granule of a job that has `granule_count`.
    pub fn partition_in(&self, granule: Granule, granule_count: usize) -> Option<usize> {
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
    pub rows: Batch,
}

/// Reads CSV or Parquet files as a table.
#[derive(Clone, Debug)]
pub struct FileScan {
    pub name: String,
    pub file: Arc<FileTable>,
    pub columns: Vec<ScanColumn>,
}
