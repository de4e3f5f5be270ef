//! Lets scans drop rows that a join above them will not match.
//!
//! The keys come from the join's built table, for a scan in the same task, or from a job that has
//! finished: jobs run one at a time and left inputs first, so its keys are all known.

use crate::expr::Expr;
use crate::plan::{Columns, FilterId, Join, Operator, Plan, Scan, Side};
use crate::types::Family;
use crate::vector::ColumnId;

/// A filter is made only if its rows are fewer than this share of the scanned column's values.
const MAX_SHARE: f64 = 0.8;

/// An operator, by the inputs taken to reach it, and the column that carries the key there.
struct Place {
    path: Vec<usize>,
    column: ColumnId,
    rows: f64,
    /// Rows do not pass from it to the join within one task.
    apart: bool,
}

pub fn place(plan: &mut Plan, columns: &Columns) {
    visit(plan, columns, true, &mut 0);
}

fn visit(plan: &mut Plan, columns: &Columns, in_root: bool, next: &mut FilterId) {
    let below = in_root && !matches!(plan.operator, Operator::ExchangeOut(_));
    plan.inputs
        .iter_mut()
        .for_each(|input| visit(input, columns, below, next));
    let Operator::Join(join) = &plan.operator else {
        return;
    };
    let usable = join.keys.iter().enumerate().filter(|(_, key)| {
        !key.null_safe
            && key.sides[1].ty.family() == Family::Exact
            && !join.kind.keeps_unmatched(Side::Right)
    });
    let usable: Vec<_> = usable
        .filter_map(|(at, key)| Some((at, key.sides[0].as_column(), key.sides[1].as_column()?)))
        .collect();
    for (key, built, probing) in usable {
        let (mut sources, mut scans) = (Vec::new(), Vec::new());
        follow(
            &plan.inputs[1],
            probing,
            &mut vec![1],
            false,
            &mut |operator, place| {
                scans.extend(if let Operator::Scan(scan) = operator {
                    values_of(scan, place.column).map(|values| (place, values))
                } else {
                    None
                });
            },
        );
        if let Some(column) = built {
            follow(
                &plan.inputs[0],
                column,
                &mut vec![0],
                false,
                &mut |operator, place| {
                    sources.extend(matches!(operator, Operator::ExchangeOut(_)).then_some(place));
                },
            );
        }
        let (source, built_rows) = (
            sources.into_iter().min_by(|a, b| a.rows.total_cmp(&b.rows)),
            plan.inputs[0].rows,
        );
        let (local, finished) = (*next, *next + 1);
        *next += 2;
        for (scan, values) in scans {
            // The root job starts before any other has finished.
            let source = source
                .as_ref()
                .filter(|source| scan.apart || (!in_root && source.rows < built_rows));
            let id = match source {
                Some(source) if source.rows < MAX_SHARE * values => {
                    if let Operator::ExchangeOut(exchange) = &mut at(plan, &source.path).operator {
                        publish(
                            &mut exchange.publishes,
                            finished,
                            columns.expr(source.column),
                        );
                    }
                    finished
                }
                None if !scan.apart && built_rows < MAX_SHARE * values => {
                    if let Operator::Join(join) = &mut plan.operator {
                        publish(&mut join.publishes, local, key);
                    }
                    local
                }
                _ => continue,
            };
            if let Operator::Scan(target) = &mut at(plan, &scan.path).operator {
                target.runtime_filters.push((id, scan.column));
            }
        }
    }
}

fn values_of(scan: &Scan, column: ColumnId) -> Option<f64> {
    scan.position_of(column)
        .filter(|_| scan.lookup().is_none())
        .map(|position| scan.table.distinct(position))
}

fn publish<T>(published: &mut Vec<(FilterId, T)>, id: FilterId, key: T) {
    if published.iter().all(|(own, _)| *own != id) {
        published.push((id, key));
    }
}

fn at<'a>(plan: &'a mut Plan, path: &[usize]) -> &'a mut Plan {
    path.iter()
        .fold(plan, |plan, &input| &mut plan.inputs[input])
}

/// Calls `found` at each operator where every value of `column` that reaches the top is present, and
/// where dropping the rows with some value drops nothing else from the top.
fn follow(
    plan: &Plan,
    column: ColumnId,
    path: &mut Vec<usize>,
    apart: bool,
    found: &mut impl FnMut(&Operator, Place),
) {
    found(
        &plan.operator,
        Place {
            path: path.clone(),
            column,
            rows: plan.rows,
            apart,
        },
    );
    let source = |defined: &[(ColumnId, Expr)]| {
        defined
            .iter()
            .find(|(id, _)| *id == column)
            .map(|(_, value)| value.as_column())
    };
    let next: Vec<(usize, Option<ColumnId>)> = match &plan.operator {
        Operator::Filter(_) | Operator::ExchangeIn(_) | Operator::ExchangeOut(_) => {
            vec![(0, Some(column))]
        }
        Operator::Compute(defined) => vec![(0, source(defined).unwrap_or(Some(column)))],
        Operator::Aggregate(aggregate) => vec![(0, source(&aggregate.keys).flatten())],
        Operator::Join(join) => through_join(join, plan, column),
        _ => Vec::new(),
    };
    for (input, column) in next
        .into_iter()
        .filter_map(|(input, column)| Some((input, column?)))
    {
        // A shared table serves other tasks too, whose keys are not this one's.
        let leaves_task =
            matches!(&plan.operator, Operator::Join(join) if join.shared && input == 0);
        if !leaves_task || matches!(plan.inputs[0].operator, Operator::ExchangeIn(_)) {
            path.push(input);
            follow(
                &plan.inputs[input],
                column,
                path,
                apart || matches!(plan.operator, Operator::ExchangeIn(_)),
                found,
            );
            path.pop();
        }
    }
}

fn through_join(join: &Join, plan: &Plan, column: ColumnId) -> Vec<(usize, Option<ColumnId>)> {
    let own = Side::BOTH
        .into_iter()
        .find(|side| plan.inputs[side.index()].output.contains(&column));
    let Some(side) = own.filter(|&side| !join.kind.pads(side)) else {
        return Vec::new();
    };
    let equal = join.keys.iter().find(|key| {
        key.sides[side.index()].as_column() == Some(column) && !join.kind.keeps_unmatched(side)
    });
    vec![
        (side.index(), Some(column)),
        (
            side.other().index(),
            equal.and_then(|key| key.sides[side.other().index()].as_column()),
        ),
    ]
}
