//! The leaves of a plan that read a table, a file or constants.

use std::sync::Arc;

use crate::catalog::Table;
use crate::expr::{Comparison, Expr};
use crate::files::FileTable;
use crate::storage::{Key, KeyColumn};
use crate::types::Value;
use crate::vector::{Batch, ColumnId};

#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Arc<Table>,
    pub alias: String,
    /// Each with its position in the table.
    pub columns: Vec<(ColumnId, usize)>,
    pub row_id: Option<ColumnId>,
    pub filters: Vec<Expr>,
    /// The physical partitions to read, in order.
    pub partitions: Vec<usize>,
    pub pruning: Pruning,
    /// Join keys that become known at run time, and the column that must be among each.
    pub runtime_filters: Vec<(FilterId, ColumnId)>,
}

/// Why a scan reads the partitions that it does.
#[derive(Clone, Debug, Default)]
pub struct Pruning {
    /// The statement named partitions.
    pub named: bool,
    /// The filters that narrowed the partition key.
    pub by: Vec<Expr>,
    /// The filters that mention the key and could not narrow it.
    pub unused: Vec<Expr>,
    /// It took seeing through a function of the key, which OceanBase does not do.
    pub beyond_oceanbase: bool,
}

pub type FilterId = usize;

impl Scan {
    /// The id that it gives the table's column at `position`, if it reads that.
    pub fn id_of(&self, position: usize) -> Option<ColumnId> {
        self.columns
            .iter()
            .find(|(_, own)| *own == position)
            .map(|(id, _)| *id)
    }

    pub fn position_of(&self, id: ColumnId) -> Option<usize> {
        self.columns
            .iter()
            .find(|(own, _)| *own == id)
            .map(|(_, position)| *position)
    }

    /// The constant that a filter makes the column at `position` equal.
    pub fn constant_at(&self, position: usize) -> Option<&Value> {
        let (id, ty) = (
            self.id_of(position)?,
            self.table.schema.columns[position].ty,
        );
        self.filters
            .iter()
            .find_map(|filter| match filter.as_comparison()? {
                (Comparison::Eq, column, value) if *column == Expr::column(id, ty) => {
                    value.as_literal()
                }
                _ => None,
            })
    }

    /// A unique key that the filters fix whole, and its values.
    pub fn lookup(&self) -> Option<(&Key, Vec<&Value>)> {
        self.table.schema.unique_keys().find_map(|index| {
            let value = |column: &KeyColumn| {
                self.constant_at(column.position)
                    .filter(|_| column.prefix.is_none())
            };
            Some((
                &index.columns[..],
                index.columns.iter().map(value).collect::<Option<_>>()?,
            ))
        })
    }

    /// The partition that it reads in one of a job's `groups`.
    pub fn partition_in(&self, group: usize, groups: usize) -> Option<usize> {
        match self.partitions[..] {
            [only] if groups == 1 || self.table.schema.duplicate => Some(only),
            _ => self.partitions.binary_search(&group).ok().map(|_| group),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Values {
    pub name: String,
    pub rows: Batch,
}

#[derive(Clone, Debug)]
pub struct FileScan {
    pub name: String,
    pub file: Arc<FileTable>,
    /// Each with its position in the file.
    pub columns: Vec<(ColumnId, usize)>,
}
