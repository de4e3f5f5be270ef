//! Drops the GROUP BY keys that are functionally dependent on others.
//!
//! In `GROUP BY c.id, c.name, c.address`, the primary key `id` already decides the group. The other
//! two become `ANY_VALUE` calls, so that they are neither hashed nor compared for each row.

use crate::error::Result;
use crate::expr::{ColumnSet, Expr};
use crate::plan::{
    Aggregate, AggregateCall, AggregateColumn, Operator, Plan, Query, QueryColumns, Scan,
};
use crate::vector::ColumnId;

pub fn run(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        if let Operator::Aggregate(aggregate) = &mut plan.operator
            && !aggregate.partial
        {
            reduce_keys(aggregate, &plan.inputs[0], &query.columns);
        }
    });
    Ok(())
}

fn reduce_keys(aggregate: &mut Aggregate, input: &Plan, columns: &QueryColumns) {
    let key_columns: ColumnSet = aggregate
        .keys
        .iter()
        .filter_map(|key| plain_column(&key.value, columns))
        .collect();
    let dependent = dependent_columns(input, &key_columns);

    let is_dependent =
        |key: &Expr| plain_column(key, columns).is_some_and(|id| dependent.contains(&id));
    for key in aggregate
        .keys
        .extract_if(.., |key| is_dependent(&key.value))
    {
        aggregate.calls.push(AggregateColumn {
            id: key.id,
            call: AggregateCall::any_value(key.value),
        });
    }
}

/// The column that `key` is, unless it is read as another type, which may group differently.
fn plain_column(key: &Expr, columns: &QueryColumns) -> Option<ColumnId> {
    key.as_column().filter(|&id| columns[id].ty == key.ty)
}

/// The other columns of each table in `plan` whose whole primary key is among `keys`.
fn dependent_columns(plan: &Plan, keys: &ColumnSet) -> ColumnSet {
    let mut dependent = ColumnSet::new();
    let mut pending = vec![plan];
    while let Some(plan) = pending.pop() {
        pending.extend(plan.visible_inputs());
        if let Operator::Scan(scan) = &plan.operator
            && let Some(primary_key) = primary_key_columns(scan)
            && primary_key.is_subset(keys)
        {
            let scanned = scan.columns.iter().map(|column| column.id);
            dependent.extend(scanned.filter(|id| !primary_key.contains(id)));
        }
    }
    dependent
}

/// The scan's columns that make up its table's primary key, if that is a key of whole columns.
fn primary_key_columns(scan: &Scan) -> Option<ColumnSet> {
    let key = scan.table.schema.primary_key();
    if key.is_empty() || key.iter().any(|column| column.prefix.is_some()) {
        return None;
    }
    key.iter()
        .map(|column| scan.id_of(column.position))
        .collect()
}
