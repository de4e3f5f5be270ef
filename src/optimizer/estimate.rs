//! How many rows each operator gives. A scan's filters are tried on a sample of the table, and
//! joins and groups go by counts of distinct values, taken to be independent.

use crate::error::Result;
use crate::expr::{ColumnSet, Comparison, Expr, Op, evaluate, filter};
use crate::plan::{Columns, Join, JoinKey, JoinKind, Operator, Plan, Query, Scan, Side};
use crate::vector::{Batch, ColumnId, KeyTable};

/// The share of rows that pass a test of which nothing is known.
const GUESS: f64 = 0.25;
const EQUALITY_GUESS: f64 = 0.05;

pub fn run(query: &mut Query) -> Result<()> {
    annotate(&mut query.plan, &query.columns);
    Ok(())
}

/// Estimates each operator that has no estimate yet.
pub fn annotate(plan: &mut Plan, columns: &Columns) {
    plan.inputs
        .iter_mut()
        .for_each(|input| annotate(input, columns));
    if plan.rows == 0.0 {
        plan.rows = rows(plan, columns);
    }
}

fn rows(plan: &Plan, columns: &Columns) -> f64 {
    let input = plan.inputs.first().map_or(0.0, |input| input.rows);
    match &plan.operator {
        Operator::Scan(scan) => scan_rows(scan),
        Operator::Values(values) => values.rows.rows as f64,
        Operator::File(file) => file.file.estimated_rows() as f64,
        Operator::Filter(conditions) => {
            (input * conditions.iter().map(selectivity).product::<f64>()).max(input.min(1.0))
        }
        Operator::Join(join) => join_rows(join, [&plan.inputs[0], &plan.inputs[1]], columns),
        Operator::Aggregate(aggregate) if aggregate.keys.is_empty() => 1.0,
        Operator::Aggregate(aggregate) => {
            let possible: f64 = aggregate
                .keys
                .iter()
                .map(|(_, key)| distinct(key, &plan.inputs[0], columns))
                .product();
            possible.min(input)
        }
        Operator::Sort(sort) => sort.top.map_or(input, |top| input.min(top as f64)),
        Operator::Limit(limit) => {
            (input - limit.offset as f64).clamp(input.min(1.0), (limit.count as f64).max(1.0))
        }
        Operator::Union(_) => plan.inputs.iter().map(|input| input.rows).sum(),
        Operator::Recursion(_) => input + 10.0 * plan.inputs[1].rows,
        Operator::LastRows(..) => 10.0,
        _ => input,
    }
}

pub fn selectivity(condition: &Expr) -> f64 {
    match condition.as_call() {
        Some((Op::And, args)) => args.iter().map(selectivity).product(),
        Some((Op::Or, args)) => {
            1.0 - args
                .iter()
                .map(|arg| 1.0 - selectivity(arg))
                .product::<f64>()
        }
        Some((Op::Not, [inner])) => 1.0 - selectivity(inner),
        Some((Op::Compare(Comparison::Eq | Comparison::NullSafeEq) | Op::IsNull, _)) => {
            EQUALITY_GUESS
        }
        Some((Op::Compare(Comparison::Ne), _)) => 1.0 - EQUALITY_GUESS,
        _ => GUESS,
    }
}

/// Only the columns that `exprs` read, as drawing one decompresses it in every chunk.
fn sample_of(scan: &Scan, exprs: &[Expr]) -> Option<Batch> {
    let (sample, mut read) = (scan.table.sample()?, ColumnSet::new());
    exprs.iter().for_each(|expr| expr.add_columns(&mut read));
    Some(Batch::new(
        scan.columns
            .iter()
            .filter(|(id, _)| read.contains(id))
            .map(|&(id, position)| (id, sample.columns[position].clone())),
        sample.rows,
    ))
}

fn scan_rows(scan: &Scan) -> f64 {
    let stored = scan
        .partitions
        .iter()
        .map(|&partition| scan.table.partitions[partition].rows())
        .sum::<usize>() as f64;
    if scan.filters.is_empty() || stored == 0.0 {
        return stored;
    } else if scan.lookup().is_some() {
        return 1.0;
    }
    let tried = sample_of(scan, &scan.filters).and_then(|sample| {
        Some((
            filter(&scan.filters, &sample, None).ok()?,
            sample.rows as f64,
        ))
    });
    let share = match tried {
        Some((None, _)) => 1.0,
        Some((Some(passed), size)) => (passed.len() as f64).max(0.5) / size,
        None => GUESS,
    };
    (share * scan.table.rows() as f64).clamp(1.0, stored)
}

/// The operator at or below `plan` that makes the column.
fn maker(plan: &Plan, id: ColumnId) -> Option<&Plan> {
    let here = plan.operator.made_columns().contains(&id).then_some(plan);
    here.or_else(|| {
        plan.visible_inputs()
            .iter()
            .find_map(|input| maker(input, id))
    })
}

/// How many values `expr` can take in `plan`, before filters on other columns thin them.
pub fn distinct(expr: &Expr, plan: &Plan, columns: &Columns) -> f64 {
    let Some(id) = expr.as_column() else {
        let read = expr.columns();
        let product = || {
            read.iter()
                .map(|&id| distinct(&columns.expr(id), plan, columns))
                .product::<f64>()
        };
        return read
            .first()
            .and_then(|&id| sampled_distinct(expr, maker(plan, id)?))
            .unwrap_or_else(product);
    };
    let Some(made) = maker(plan, id) else {
        return plan.rows.max(1.0);
    };
    let defined = match &made.operator {
        Operator::Scan(scan) => {
            let free = |position: usize| {
                if scan.constant_at(position).is_some() {
                    1.0
                } else {
                    scan.table.distinct(position)
                }
            };
            return scan.position_of(id).map_or(made.rows, free).max(1.0);
        }
        Operator::Compute(defined) => &defined[..],
        Operator::Aggregate(aggregate) => &aggregate.keys,
        _ => &[],
    };
    let value = defined.iter().find(|(own, _)| *own == id);
    value
        .map_or(made.rows, |(_, value)| {
            distinct(value, &made.inputs[0], columns)
        })
        .max(1.0)
}

/// The values of an expression such as `YEAR(d)` in a sample, if it has seen nearly all of them.
fn sampled_distinct(expr: &Expr, made: &Plan) -> Option<f64> {
    let Operator::Scan(scan) = &made.operator else {
        return None;
    };
    let sample = sample_of(scan, std::slice::from_ref(expr))?;
    let count = KeyTable::of(
        [expr.ty.collation()],
        &[evaluate(expr, &sample).ok()?],
        sample.rows,
    )
    .0
    .len();
    (count * 4 < sample.rows).then_some(count as f64)
}

/// The rows of a relation before its filters, which bounds the combinations of its columns.
pub fn unfiltered_rows(plan: &Plan) -> f64 {
    match (&plan.operator, &plan.inputs[..]) {
        (Operator::Scan(scan), _) => scan.table.rows() as f64,
        (Operator::Filter(_) | Operator::Compute(_), [input]) => unfiltered_rows(input),
        (_, inputs) => inputs.iter().map(unfiltered_rows).fold(plan.rows, f64::max),
    }
    .max(1.0)
}

/// The share of all pairs of rows that match.
pub fn match_share(join: &Join, inputs: [&Plan; 2], columns: &Columns) -> f64 {
    let (left, right) = (inputs[0].columns(), inputs[1].columns());
    let (mut keys, mut share) = (join.keys.clone(), 1.0);
    for condition in join.conditions.iter().chain(&join.test) {
        match JoinKey::of(condition, &left, &right) {
            Some(key) => keys.push(key),
            None => share *= selectivity(condition),
        }
    }
    let values = |side: usize| {
        let product: f64 = keys
            .iter()
            .map(|key| distinct(&key.sides[side], inputs[side], columns))
            .product();
        product.min(unfiltered_rows(inputs[side]))
    };
    share / values(0).max(values(1))
}

/// The rows that each row of the kept side gives, if it has `matches` on average.
pub fn rows_per_kept(kind: JoinKind, matches: f64) -> f64 {
    match kind {
        JoinKind::Inner => matches,
        JoinKind::Outer(_) | JoinKind::Full => matches.max(1.0),
        JoinKind::Semi(_) => matches.min(1.0),
        JoinKind::Anti(_) => (1.0 - matches).max(GUESS),
        JoinKind::Mark(..) => 1.0,
    }
}

fn join_rows(join: &Join, inputs: [&Plan; 2], columns: &Columns) -> f64 {
    let share = match_share(join, inputs, columns);
    let from = |side: Side| {
        inputs[side.index()].rows
            * rows_per_kept(join.kind, inputs[side.other().index()].rows * share)
    };
    let kept = Side::BOTH
        .into_iter()
        .filter(|&side| join.kind == JoinKind::Inner || join.kind.tracks(side));
    kept.map(from).fold(1.0, f64::max)
}
