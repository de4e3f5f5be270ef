//! Estimates the share of groups that pass a HAVING, by trying it on a sample of whole groups.
//!
//! A formula would have to assume how large the groups are, and that a group's values are unrelated.
//! Where that is wrong it predicts almost no rows, and the planner then picks lookups for thousands.
//! A sample of whole groups assumes neither, and never claims less than it can show.

use std::cmp::Ordering;

use itertools::Itertools;

use crate::expr::{ColumnSet, Expr, evaluate, filter};
use crate::plan::{Aggregate, AggregateCall, AggregateFunction, Operator, Plan, Projection};
use crate::types::Value;
use crate::vector::{Batch, ColumnId, KeyTable, Vector};

/// With fewer groups than this, a guess is off by few rows, and a sample says little.
const MIN_GROUPS: usize = 16;

/// The share of the rows of `input` that pass `conditions`, if it groups the rows of one table by at
/// least one plain column.
pub fn sampled_selectivity(conditions: &[Expr], input: &Plan) -> Option<f64> {
    if input.rows() < MIN_GROUPS as f64 || conditions.iter().any(Expr::is_pinned) {
        return None;
    }
    let read = conditions.iter().flat_map(Expr::columns).collect();
    let groups = run_on_sample(input, read, None)?;
    if groups.rows < MIN_GROUPS {
        return None;
    }

    // A condition that no sampled group passes is taken to pass half of one.
    let sampled = groups.rows as f64;
    let passing = keep_passing(conditions, groups)?.rows as f64;
    Some(passing.max(0.5) / sampled)
}

/// The columns `wanted` of the rows that `plan` gives for a sample of its table. `group_keys` are the
/// plain columns that an aggregate above `plan` groups by, if there is one.
fn run_on_sample(
    plan: &Plan,
    mut wanted: ColumnSet,
    group_keys: Option<&[ColumnId]>,
) -> Option<Batch> {
    if plan.operator.exprs().any(Expr::is_pinned) {
        return None;
    }

    match &plan.operator {
        // Sampling by any one key keeps the groups whole. The one with the most values gives the most.
        Operator::Scan(scan) => {
            let values_at = |&position: &usize| scan.statistics.distinct_values(position) as u64;
            let positions = group_keys?.iter().filter_map(|&id| scan.position_of(id));
            let key_position = positions.max_by_key(values_at)?;
            let sample = scan.statistics.group_sample(key_position)?;

            wanted.extend(scan.filters.iter().flat_map(Expr::columns));
            let read = scan
                .columns
                .iter()
                .filter(|column| wanted.contains(&column.id));
            let vectors =
                read.map(|column| (column.id, sample.column(column.position).into_owned()));
            keep_passing(&scan.filters, Batch::new(vectors, sample.rows))
        }
        Operator::Filter(conditions) => {
            wanted.extend(conditions.iter().flat_map(Expr::columns));
            keep_passing(
                conditions,
                run_on_sample(&plan.inputs[0], wanted, group_keys)?,
            )
        }
        Operator::Compute(projections) => {
            let is_wanted = |projection: &&Projection| wanted.contains(&projection.id);
            let computed: Vec<&Projection> = projections.iter().filter(is_wanted).collect();
            wanted.extend(computed.iter().flat_map(|column| column.value.columns()));
            let rows = run_on_sample(&plan.inputs[0], wanted, group_keys)?;

            let mut columns = Vec::new();
            for projection in computed {
                columns.push((projection.id, evaluate(&projection.value, &rows).ok()?));
            }
            Some(rows.with_columns(columns))
        }
        Operator::Aggregate(aggregate) if group_keys.is_none() => {
            group_sample(aggregate, &plan.inputs[0], &wanted)
        }
        _ => None,
    }
}

fn keep_passing(conditions: &[Expr], rows: Batch) -> Option<Batch> {
    match filter(conditions, &rows, None).ok()? {
        Some(passing) => Some(rows.take(&passing)),
        None => Some(rows),
    }
}

/// Groups a sample of `input`, and gives each group's keys and the results of the `wanted` calls.
fn group_sample(aggregate: &Aggregate, input: &Plan, wanted: &ColumnSet) -> Option<Batch> {
    let calls = aggregate
        .calls
        .iter()
        .filter(|column| wanted.contains(&column.id));
    let keys = aggregate.keys.iter().map(|key| &key.value);
    let args = calls.clone().flat_map(|column| &column.call.args);
    let read = keys.clone().chain(args).flat_map(Expr::columns).collect();
    let plain_keys: Vec<ColumnId> = keys.clone().filter_map(Expr::as_column).collect();
    let rows = run_on_sample(input, read, Some(&plain_keys))?;

    // List the rows of each group.
    let key_vectors: Vec<Vector> = keys
        .clone()
        .map(|key| evaluate(key, &rows))
        .try_collect()
        .ok()?;
    let collations = keys.map(|key| key.ty.collation());
    let (table, group_of_row) = KeyTable::build(collations, &key_vectors, rows.rows);
    let mut groups = vec![Vec::new(); table.len()];
    for (row, &group) in group_of_row.iter().enumerate() {
        groups.get_mut(group as usize)?.push(row);
    }

    // Work out a row for each.
    let first_rows: Vec<u32> = groups.iter().map(|group| group[0] as u32).collect();
    let mut columns = Vec::new();
    for (key, vector) in aggregate.keys.iter().zip(&key_vectors) {
        columns.push((key.id, vector.take(&first_rows)));
    }
    for column in calls {
        columns.push((column.id, call_results(&column.call, &rows, &groups)?));
    }
    Some(Batch::new(columns, groups.len()))
}

/// The result of a call for each group of `rows`, if it is one of the common aggregates.
fn call_results(call: &AggregateCall, rows: &Batch, groups: &[Vec<usize>]) -> Option<Vector> {
    let count_star = Expr::int(1);
    let arg = match &call.args[..] {
        [] => &count_star,
        [arg] => arg,
        _ => return None,
    };
    if call.function != AggregateFunction::Count && arg.ty.family() != call.ty.family() {
        return None;
    }
    let arg_values = evaluate(arg, rows).ok()?;
    let order = |a: &Value, b: &Value| a.compare(b, arg.ty.collation());

    let mut results = Vec::new();
    let mut values = Vec::new();
    for group in groups {
        values.extend(group.iter().map(|&row| arg_values.value(row)));
        values.retain(|value| !value.is_null());
        if call.distinct {
            values.sort_by(order);
            values.dedup_by(|a, b| order(a, b) == Ordering::Equal);
        }

        let mut values = values.drain(..);
        let result = match call.function {
            AggregateFunction::Count => Some(Value::int(values.len() as u64)),
            AggregateFunction::Sum => values.reduce(add),
            AggregateFunction::Min => values.min_by(order),
            AggregateFunction::Max => values.max_by(order),
            AggregateFunction::AnyValue => values.next(),
            _ => return None,
        };
        results.push(result.unwrap_or(Value::Null));
    }
    Some(Vector::from_values(call.ty.family(), &results))
}

/// The sum of two numbers of one type. It is NULL if it overflows.
fn add(a: Value, b: Value) -> Value {
    match (a, b) {
        (Value::Exact(a), Value::Exact(b)) => a.checked_add(b).map_or(Value::Null, Value::Exact),
        (Value::Float(a), Value::Float(b)) if (a + b).is_finite() => Value::Float(a + b),
        _ => Value::Null,
    }
}
