//! Cardinality estimation: how many rows each operator will give.
//!
//! It reads only the tables' statistics. A scan's filters are tried on the table's sample. Joins and
//! groups go by counts of distinct values, which are assumed to be uniform and independent of each
//! other. Any other condition gets a fixed guess.

use crate::error::Result;
use crate::expr::{ColumnSet, Comparison, Expr, ScalarOp, evaluate, filter};
use crate::plan::{
    Join, JoinKey, JoinKind, Operator, Plan, Projection, Query, QueryColumns, Scan, Side,
};
use crate::vector::{Batch, ColumnId, KeyTable};

/// The share of rows that is taken to pass a condition about which nothing is known.
const DEFAULT_SELECTIVITY: f64 = 0.25;

/// The same for an equality or an IS NULL.
const EQUALITY_SELECTIVITY: f64 = 0.05;

/// A recursive CTE is taken to run this many rounds, each on this many rows.
const RECURSION_ROUNDS: f64 = 10.0;
const WORK_TABLE_ROWS: f64 = 10.0;

pub fn run(query: &mut Query) -> Result<()> {
    annotate(&mut query.plan, &query.columns);
    Ok(())
}

/// Estimates each operator of `plan` that has no estimate yet.
pub fn annotate(plan: &mut Plan, columns: &QueryColumns) {
    for input in &mut plan.inputs {
        annotate(input, columns);
    }
    if plan.estimated_rows.is_none() {
        plan.estimated_rows = Some(operator_rows(plan, columns));
    }
}

/// Estimates the top operator of `plan`, whose inputs have their estimates.
fn operator_rows(plan: &Plan, columns: &QueryColumns) -> f64 {
    let input_rows = plan.inputs.first().map_or(0.0, Plan::rows);
    // An operator that has input is never estimated to drop all of it.
    let least_rows = input_rows.min(1.0);

    match &plan.operator {
        Operator::Scan(scan) => scan_rows(scan),
        Operator::Values(values) => values.rows.rows as f64,
        Operator::File(file) => file.file.estimated_rows() as f64,
        Operator::Filter(conditions) => {
            let passing_share: f64 = conditions.iter().map(selectivity).product();
            (input_rows * passing_share).max(least_rows)
        }
        Operator::Join(join) => join_rows(join, [&plan.inputs[0], &plan.inputs[1]], columns),
        Operator::Aggregate(aggregate) if aggregate.keys.is_empty() => 1.0,
        Operator::Aggregate(aggregate) => {
            let values_of =
                |key: &Projection| distinct_values(&key.value, &plan.inputs[0], columns);
            let combinations: f64 = aggregate.keys.iter().map(values_of).product();
            combinations.min(input_rows)
        }
        Operator::Sort(sort) => sort
            .top
            .map_or(input_rows, |top| input_rows.min(top as f64)),
        Operator::Limit(limit) => {
            let most_rows = limit
                .count
                .map_or(f64::INFINITY, |count| (count as f64).max(1.0));
            (input_rows - limit.offset as f64).clamp(least_rows, most_rows)
        }
        Operator::Union(_) => plan.inputs.iter().map(Plan::rows).sum(),
        Operator::Recursion(_) => input_rows + RECURSION_ROUNDS * plan.inputs[1].rows(),
        Operator::WorkTable(_) => WORK_TABLE_ROWS,
        Operator::TempTableAccess(access) => access.table_rows,
        Operator::Compute(_)
        | Operator::Window(_)
        | Operator::Shared(_)
        | Operator::Write(_)
        | Operator::Lock(_)
        | Operator::Px(_)
        | Operator::ExchangeIn(_)
        | Operator::ExchangeOut(_) => input_rows,
    }
}

/// Guesses the share of rows that pass `condition`, from its shape alone.
pub fn selectivity(condition: &Expr) -> f64 {
    match condition.as_call() {
        Some((ScalarOp::And, args)) => args.iter().map(selectivity).product(),
        Some((ScalarOp::Or, args)) => {
            let failing_all: f64 = args.iter().map(|arg| 1.0 - selectivity(arg)).product();
            1.0 - failing_all
        }
        Some((ScalarOp::Not, [inner])) => 1.0 - selectivity(inner),
        Some((
            ScalarOp::Compare(Comparison::Eq | Comparison::NullSafeEq) | ScalarOp::IsNull,
            _,
        )) => EQUALITY_SELECTIVITY,
        Some((ScalarOp::Compare(Comparison::Ne), _)) => 1.0 - EQUALITY_SELECTIVITY,
        _ => DEFAULT_SELECTIVITY,
    }
}

fn scan_rows(scan: &Scan) -> f64 {
    let rows_read = scan.rows_before_filters();
    if scan.filters.is_empty() || rows_read == 0 {
        return rows_read as f64;
    }
    if scan.fixes_unique_key() {
        return 1.0;
    }

    // The sample is of the whole table, pruned partitions included, so its share applies to that.
    let passing_share = sampled_selectivity(scan, &scan.filters).unwrap_or(DEFAULT_SELECTIVITY);
    (passing_share * scan.statistics.rows() as f64).clamp(1.0, rows_read as f64)
}

/// The share of the table's sample that passes some of a scan's filters, unless one fails on it.
pub fn sampled_selectivity(scan: &Scan, filters: &[Expr]) -> Option<f64> {
    let sample = sample_for(scan, filters)?;
    let Some(passing) = filter(filters, &sample, None).ok()? else {
        return Some(1.0);
    };
    // A filter that no sampled row passes is taken to pass half of one.
    Some((passing.len() as f64).max(0.5) / sample.rows as f64)
}

/// The table's sample, under the scan's column ids. It has only the columns that `exprs` read,
/// since each column is drawn when it is first used.
fn sample_for(scan: &Scan, exprs: &[Expr]) -> Option<Batch> {
    let sample = scan.statistics.sample()?;
    let read: ColumnSet = exprs.iter().flat_map(Expr::columns).collect();
    let wanted = scan
        .columns
        .iter()
        .filter(|column| read.contains(&column.id));
    let vectors = wanted.map(|column| (column.id, sample.column(column.position).into_owned()));
    Some(Batch::new(vectors, sample.rows))
}

/// How many distinct values `expr` can take in `plan`, before filters on other columns thin them.
pub fn distinct_values(expr: &Expr, plan: &Plan, columns: &QueryColumns) -> f64 {
    if let Some(id) = expr.as_column() {
        return column_distinct_values(id, plan, columns).max(1.0);
    }

    // An expression has at most a value for each combination of its columns. A sample may show fewer.
    sampled_distinct_values(expr, plan).unwrap_or_else(|| {
        let values_of = |id: ColumnId| distinct_values(&columns.expr(id), plan, columns);
        expr.columns().into_iter().map(values_of).product()
    })
}

/// Follows a column down to a table's statistics, or as near to them as it can.
fn column_distinct_values(id: ColumnId, plan: &Plan, columns: &QueryColumns) -> f64 {
    let Some(definer) = defining_operator(plan, id) else {
        return plan.rows();
    };

    let projections: &[Projection] = match &definer.operator {
        Operator::Scan(scan) if let Some(position) = scan.position_of(id) => {
            if scan.constant_at(position).is_some() {
                return 1.0;
            }
            return scan.statistics.distinct_values(position);
        }
        Operator::Compute(projections) => projections,
        Operator::Aggregate(aggregate) => &aggregate.keys,
        _ => &[],
    };
    match Projection::find(projections, id) {
        Some(value) => distinct_values(value, &definer.inputs[0], columns),
        None => definer.rows(),
    }
}

/// The operator at or below the top of `plan` that defines a column.
fn defining_operator(plan: &Plan, id: ColumnId) -> Option<&Plan> {
    if plan.operator.defined_columns().contains(&id) {
        return Some(plan);
    }
    plan.visible_inputs()
        .iter()
        .find_map(|input| defining_operator(input, id))
}

/// Counts the values of an expression over one table, such as `YEAR(d)`, in that table's sample.
fn sampled_distinct_values(expr: &Expr, plan: &Plan) -> Option<f64> {
    let first_column = *expr.columns().first()?;
    let Operator::Scan(scan) = &defining_operator(plan, first_column)?.operator else {
        return None;
    };
    let sample = sample_for(scan, std::slice::from_ref(expr))?;
    if !expr.columns().iter().all(|id| sample.ids.contains(id)) {
        return None;
    }

    let values = evaluate(expr, &sample).ok()?;
    let (distinct, _) = KeyTable::build([expr.ty.collation()], &[values], sample.rows);

    // The sample has probably missed few values only if it met each of them several times.
    let is_complete = distinct.len() * 4 < sample.rows;
    is_complete.then_some(distinct.len() as f64)
}

/// The rows of a relation before its filters. Its columns cannot have more combinations than that.
pub fn unfiltered_rows(plan: &Plan) -> f64 {
    let rows = match &plan.operator {
        Operator::Scan(scan) => scan.statistics.rows() as f64,
        Operator::Filter(_) | Operator::Compute(_) => unfiltered_rows(&plan.inputs[0]),
        _ => plan
            .inputs
            .iter()
            .map(unfiltered_rows)
            .fold(plan.rows(), f64::max),
    };
    rows.max(1.0)
}

/// The share of all pairs of rows from `inputs` that `join` matches.
///
/// It assumes containment: each key on the side with fewer distinct keys is also on the other side.
/// A pair then has equal keys once in as many times as that other side has keys.
pub fn join_selectivity(join: &Join, inputs: [&Plan; 2], columns: &QueryColumns) -> f64 {
    // Equalities count as keys even before the optimizer has taken them out of the conditions.
    let [left_columns, right_columns] = inputs.map(Plan::columns);
    let mut keys = join.keys.clone();
    let mut other_selectivity = 1.0;
    for condition in join.predicates() {
        match JoinKey::of(condition, &left_columns, &right_columns) {
            Some(key) => keys.push(key),
            None => other_selectivity *= selectivity(condition),
        }
    }

    let distinct_keys = |side: Side| {
        let input = inputs[side.index()];
        let combinations: f64 = keys
            .iter()
            .map(|key| distinct_values(key.side(side), input, columns))
            .product();
        combinations.min(unfiltered_rows(input))
    };
    other_selectivity / distinct_keys(Side::Left).max(distinct_keys(Side::Right))
}

/// The rows that a join gives for each row of its kept side, if that has `matches` on average.
pub fn rows_per_kept_row(kind: JoinKind, matches: f64) -> f64 {
    match kind {
        JoinKind::Inner => matches,
        JoinKind::Outer(_) | JoinKind::Full => matches.max(1.0),
        JoinKind::Semi(_) => matches.min(1.0),
        JoinKind::Anti(_) => (1.0 - matches).max(DEFAULT_SELECTIVITY),
        JoinKind::Mark(..) => 1.0,
    }
}

fn join_rows(join: &Join, inputs: [&Plan; 2], columns: &QueryColumns) -> f64 {
    let matching_share = join_selectivity(join, inputs, columns);
    let rows_keeping = |kept: Side| {
        let matches = inputs[kept.other().index()].rows() * matching_share;
        inputs[kept.index()].rows() * rows_per_kept_row(join.kind, matches)
    };
    let rows = match join.kind.kept_side() {
        Some(kept) => rows_keeping(kept),
        None => rows_keeping(Side::Left).max(rows_keeping(Side::Right)),
    };
    rows.max(1.0)
}
