//! Cardinality estimation: how many rows each operator will give.
//!
//! It reads only the tables' statistics. A scan's filters are tried on the table's sample, and a
//! HAVING on a sample of whole groups. Joins and groups go by counts of distinct values, which are
//! assumed to be uniform and independent of each other. Any other condition gets a fixed guess.

use itertools::Itertools;

use super::declared::declared_selectivity;
use super::having;
use crate::error::Result;
use crate::expr::{ColumnSet, Comparison, Expr, ScalarOp, evaluate, filter};
use crate::plan::{
    Join, JoinKey, JoinKind, Operator, Plan, Projection, Query, QueryColumns, Scan, Side,
};
use crate::types::{Collation, Value};
use crate::vector::{Batch, ColumnId, KeyTable, Vector};

/// The share of rows that is taken to pass a condition about which nothing is known.
const DEFAULT_SELECTIVITY: f64 = 0.25;

/// The same for an equality or an IS NULL.
const EQUALITY_SELECTIVITY: f64 = 0.05;

/// A join's input is taken to span all the keys of the other if it has more than this share of them.
const MAX_NARROW_SHARE: f64 = 0.5;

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
            let passing_share = having::sampled_selectivity(conditions, &plan.inputs[0])
                .unwrap_or_else(|| conditions.iter().map(selectivity).product());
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
        Operator::Rollup(rollup) => {
            let mut groups = least_rows;
            let mut all_groups = groups;
            for key in &rollup.finest.keys {
                groups =
                    input_rows.min(groups * distinct_values(&key.value, &plan.inputs[0], columns));
                all_groups += groups;
            }
            all_groups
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
    let passing_share = if scan.statistics.is_declared() {
        declared_selectivity(scan, &scan.filters)
    } else {
        sampled_selectivity(scan, &scan.filters).unwrap_or(DEFAULT_SELECTIVITY)
    };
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
    let values_of = |id: ColumnId| distinct_values(&columns.expr(id), plan, columns);
    let combinations: f64 = expr.columns().into_iter().map(values_of).product();
    match sampled_distinct_values(expr, plan) {
        Some(sampled) => sampled.min(combinations),
        None => combinations,
    }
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
        Operator::Rollup(rollup) => &rollup.finest.keys,
        Operator::TempTableAccess(access)
            if let Some(column) = access.columns.iter().find(|column| column.id == id) =>
        {
            return column.distinct_values;
        }

        // A union's branches are taken to draw on the same values.
        Operator::Union(union)
            if let Some(position) = union.columns.iter().position(|&column| column == id) =>
        {
            let branches = union.sources.iter().zip(&definer.inputs);
            let values =
                branches.map(|(source, input)| distinct_values(&source[position], input, columns));
            return values.fold(0.0, f64::max);
        }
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
    let mut distinct = KeyTable::new([expr.ty.collation()], sample.rows);
    let (key_ids, _) = distinct.insert(&[values], sample.rows);

    // The sample has probably missed few values if it met each of them several times.
    if distinct.len() * 4 < sample.rows {
        return Some(distinct.len() as f64);
    }

    // Otherwise the values that it met once and twice tell how many it missed. This is Chao's estimator.
    const MIN_MET_TWICE: usize = 64;
    let values_by_count = key_ids.into_iter().counts().into_values().counts();
    let met_once = *values_by_count.get(&1).unwrap_or(&0) as f64;
    let met_twice = *values_by_count.get(&2)?;
    let missed = met_once * met_once / (2.0 * met_twice as f64);
    (met_twice >= MIN_MET_TWICE).then_some(distinct.len() as f64 + missed)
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

    if let [key] = &keys[..] {
        let [left, right] = [Side::Left, Side::Right].map(|side| {
            let plan = inputs[side.index()];
            let expr = key.side(side);
            let distinct_values = distinct_values(expr, plan, columns).min(unfiltered_rows(plan));
            JoinedKey {
                expr,
                plan,
                distinct_values,
            }
        });
        let divisor = if left.distinct_values < right.distinct_values {
            right.values_against(&left)
        } else {
            left.values_against(&right)
        };
        return other_selectivity / divisor;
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

/// One side of a join's equality.
pub struct JoinedKey<'a> {
    pub expr: &'a Expr,
    pub plan: &'a Plan,
    pub distinct_values: f64,
}

impl JoinedKey<'_> {
    /// The number of values by which to divide the pairs of rows, in a join to a side that has fewer.
    ///
    /// That is this side's distinct values, unless its filters favour or avoid the keys that the other
    /// side has. A year is 1 in 200 of a calendar's days, but 1 in 5 of those on which there were sales.
    pub fn values_against(&self, narrow: &JoinedKey) -> f64 {
        match self.filter_bias(narrow) {
            Some(bias) => (self.distinct_values / bias).max(narrow.distinct_values),
            None => self.distinct_values,
        }
    }

    /// How many times likelier this side's rows are to pass its filters within the range of the
    /// `narrow` side's keys than in the whole table.
    fn filter_bias(&self, narrow: &JoinedKey) -> Option<f64> {
        if narrow.distinct_values > MAX_NARROW_SHARE * self.distinct_values {
            return None;
        }
        let (scan, position) = scanned_column(self.expr, self.plan)?;
        if scan.filters.is_empty() {
            return None;
        }

        // Find the rows of this side's sample that lie in the range of the other's.
        let (narrow_scan, narrow_position) = scanned_column(narrow.expr, narrow.plan)?;
        if !scan.statistics.is_sample_representative(position)
            || !narrow_scan
                .statistics
                .is_sample_representative(narrow_position)
        {
            return None;
        }
        let narrow_keys = narrow_scan.statistics.sample()?.column(narrow_position);
        let keys = scan.statistics.sample()?.column(position);
        let is_inside = within_range_of(&keys, &narrow_keys, self.expr.ty.collation())?;
        let inside = is_inside.iter().filter(|&&is_inside| is_inside).count() as f64;
        let sampled = is_inside.len() as f64;
        if inside > MAX_NARROW_SHARE * sampled {
            return None;
        }

        // Compare the shares that pass. As for a scan, half a row is taken to pass where none does.
        let passing = filter(&scan.filters, &sample_for(scan, &scan.filters)?, None).ok()??;
        let passing_inside = passing
            .iter()
            .filter(|&&row| is_inside[row as usize])
            .count();
        let share = (passing.len() as f64).max(0.5) / sampled;
        let share_inside = (passing_inside as f64).max(0.5) / inside.max(1.0);
        let bias = share_inside / share;

        // A filter too narrow for the sample is taken to ask for keys that the other side has. One that
        // is seen to pass only other keys is not.
        if passing_inside == 0 && !passing.is_empty() {
            return Some(bias.min(1.0));
        }
        Some(bias)
    }
}

/// Says for each of `keys` whether it lies between the least and the greatest of `others`.
fn within_range_of(keys: &Vector, others: &Vector, collation: Collation) -> Option<Vec<bool>> {
    if let (Some((least, greatest)), Some(values)) = (others.range(), keys.i64s()) {
        let is_inside =
            |row: usize| !keys.is_null(row) && (least..=greatest).contains(&values[row]);
        return Some((0..keys.len()).map(is_inside).collect());
    }

    let order = |a: &Value, b: &Value| a.compare(b, collation);
    let known = (0..others.len())
        .map(|row| others.value(row))
        .filter(|other| !other.is_null());
    let (least, greatest) = known.minmax_by(order).into_option()?;
    let is_inside = |key: Value| {
        !key.is_null() && order(&least, &key).is_le() && order(&key, &greatest).is_le()
    };
    Some(
        (0..keys.len())
            .map(|row| is_inside(keys.value(row)))
            .collect(),
    )
}

/// The scan whose column `expr` is a plain copy of, and that column's position in the table.
fn scanned_column<'p>(expr: &Expr, plan: &'p Plan) -> Option<(&'p Scan, usize)> {
    let id = expr.as_column()?;
    let definer = defining_operator(plan, id)?;
    let projections = match &definer.operator {
        Operator::Scan(scan) => return Some((scan, scan.position_of(id)?)),
        Operator::Compute(projections) => projections,
        Operator::Aggregate(aggregate) => &aggregate.keys,
        // The first branch stands for them all.
        Operator::Union(union) => &union.projections(0),
        _ => return None,
    };
    scanned_column(Projection::find(projections, id)?, &definer.inputs[0])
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
