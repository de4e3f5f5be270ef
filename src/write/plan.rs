//! Makes the write operator for each kind of statement, and so decides whether it may run where its
//! rows are. The rules are OceanBase's.

use std::sync::Arc;

use super::WriteContext;
use crate::binder::{BoundChange, ChangedTable};
use crate::catalog::Table;
use crate::error::{Error, Result};
use crate::parser::{Change, ChangeAction, InsertRows, InsertTarget, Statement};
use crate::plan::{
    JobGraph, Operator, Plan, Query, Values, Write, WriteObstacle, WriteSite, WriteTarget,
    WriteVerb,
};
use crate::vector::Batch;

/// Plans a statement that writes, without running it.
pub fn plan_write(context: &mut dyn WriteContext, statement: &Statement) -> Result<Arc<JobGraph>> {
    match statement {
        Statement::Change(change) => {
            let bound = context.binder().bind_change(change)?;
            let write = changing(change, &bound);
            context.plan(bound.query, Some(write))
        }
        Statement::Load(load) => {
            let table = context.table(&load.target.table)?;
            let write = inserting(table, &load.target, false);
            context.plan(file_rows(&load.path), Some(write))
        }
        Statement::Insert(insert) => {
            let table = context.table(&insert.target.table)?;
            let write = inserting(table, &insert.target, !insert.on_duplicate.is_empty());
            let query = match &insert.rows {
                InsertRows::Values { rows, .. } => listed_rows(*rows),
                InsertRows::Query(query) => context.binder().bind_query(query)?,
            };
            context.plan(query, Some(write))
        }
        _ => Err(Error::unsupported(
            "EXPLAIN of a statement that reads no table",
        )),
    }
}

/// The operator of an INSERT, a REPLACE or a LOAD DATA.
pub(super) fn inserting(
    table: Arc<Table>,
    target: &InsertTarget,
    updates_on_conflict: bool,
) -> Write {
    let verb = if updates_on_conflict {
        WriteVerb::Upsert
    } else if target.replace {
        WriteVerb::Replace
    } else {
        WriteVerb::Insert
    };
    let indexes = (0..table.indexes.len()).collect();
    Write {
        verb,
        targets: vec![WriteTarget {
            table,
            indexes,
            children: Vec::new(),
        }],
        site: WriteSite::Root(WriteObstacle::NewRows),
        first_partition: None,
    }
}

/// The operator of an UPDATE or a DELETE.
pub(super) fn changing(change: &Change, bound: &BoundChange) -> Write {
    let verb = match change.action {
        ChangeAction::Update(_) => WriteVerb::Update,
        ChangeAction::Delete(_) => WriteVerb::Delete,
    };
    let target_of = |changed: &ChangedTable| {
        let indexes = &changed.table.indexes;
        let is_kept_up = |&index: &usize| {
            verb == WriteVerb::Delete || may_change_any(changed, &indexes[index].layout.positions)
        };
        WriteTarget {
            table: changed.table.clone(),
            indexes: (0..indexes.len()).filter(is_kept_up).collect(),
            children: Vec::new(),
        }
    };
    let targets: Vec<WriteTarget> = bound.targets.iter().map(target_of).collect();

    let site = match (&bound.targets[..], &targets[..]) {
        ([changed], [target]) => {
            let table = &changed.table;
            let is_global = |&index: &usize| table.indexes[index].layout.is_global;
            if may_change_any(changed, &table.schema.scheme.columns) {
                WriteSite::Root(WriteObstacle::ChangesPartitionKey)
            } else if target.indexes.iter().any(is_global) {
                WriteSite::Root(WriteObstacle::GlobalIndex)
            } else if table.schema.duplicate {
                WriteSite::Root(WriteObstacle::DuplicateTable)
            } else {
                WriteSite::InPlace(changed.scan)
            }
        }
        _ => WriteSite::Root(WriteObstacle::SeveralTables),
    };
    Write {
        verb,
        targets,
        site,
        first_partition: None,
    }
}

/// Whether an UPDATE may change one of the columns at `positions`. A column that is generated, or has
/// `ON UPDATE CURRENT_TIMESTAMP`, is taken to depend on every other.
fn may_change_any(changed: &ChangedTable, positions: &[usize]) -> bool {
    let columns = &changed.table.schema.columns;
    let follows_others = |position: usize| {
        let column = columns.get(position);
        column
            .is_some_and(|column| column.generated.is_some() || column.on_update_current_timestamp)
    };
    positions.iter().any(|&position| {
        let mut assignments = changed.assignments.iter();
        assignments.any(|assigned| assigned.position == position || follows_others(position))
    })
}

/// The query that stands for a VALUES list in a plan. The statement converts the values by itself.
pub(super) fn listed_rows(count: usize) -> Query {
    own_rows(String::new(), false, count)
}

/// The same for the file of a LOAD DATA, whose rows are not counted beforehand.
pub(super) fn file_rows(path: &str) -> Query {
    own_rows(path.into(), true, 0)
}

fn own_rows(name: String, is_file: bool, count: usize) -> Query {
    let rows = Batch {
        rows: count,
        ..Batch::default()
    };
    let values = Values {
        name,
        is_file,
        rows,
    };
    Query {
        plan: Plan::new(Operator::Values(values), Vec::new()),
        temp_tables: Vec::new(),
        rules: Default::default(),
        outputs: Vec::new(),
        columns: Default::default(),
        hints: Default::default(),
    }
}
