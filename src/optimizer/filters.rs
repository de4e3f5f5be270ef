//! Moves each condition as far down as it can go, and derives others that can go further.

use itertools::Itertools;

use super::simplify::simplify;
use crate::error::Result;
use crate::expr::{ColumnSet, Comparison, Expr, Kind, Op};
use crate::plan::{Join, JoinKind, Operator, Plan, Query, Side};
use crate::types::Value;
use crate::vector::ColumnId;

/// Writing a column's definition into a condition stops when that would grow it by this many parts.
const MAX_GROWTH: usize = 200;

pub fn run(query: &mut Query) -> Result<()> {
    query.plan = push(query.plan.take(), Vec::new());
    Ok(())
}

/// `condition` in terms of what the `defined` columns are made from, if that is safe.
pub fn inlined(condition: &Expr, defined: &[(ColumnId, Expr)]) -> Option<Expr> {
    let (mut copy, mut growth) = (condition.clone(), 0);
    copy.substitute(|id, ty| {
        let (_, value) = defined.iter().find(|(own, _)| *own == id)?;
        growth += value.size() - 1;
        // A column may be read as another type that is stored alike.
        (growth <= MAX_GROWTH).then(|| {
            if value.as_column().is_some() {
                Expr {
                    ty,
                    ..value.clone()
                }
            } else {
                value.clone().retype(ty)
            }
        })
    });
    copy.rewrite(&mut simplify);
    (growth <= MAX_GROWTH && !copy.is_volatile()).then_some(copy)
}

/// The column that a condition tests against constants, so that equal values pass or fail alike.
fn tested_column(condition: &Expr) -> Option<&Expr> {
    match condition.as_call()? {
        (Op::Compare(_), [column, value]) if value.as_literal().is_some() => {
            column.as_column().map(|_| column)
        }
        (Op::In(_), [column]) => column.as_column().map(|_| column),
        (Op::Or | Op::And | Op::Not, args) => {
            args.iter().map(tested_column).all_equal_value().ok()?
        }
        _ => None,
    }
}

/// Whether a condition keeps or drops whole groups of equal `keys`.
fn respects_groups(condition: &Expr, keys: &ColumnSet) -> bool {
    let reads_text = condition.any(&mut |part| part.as_column().is_some() && part.ty.is_string());
    condition.uses_only(keys) && (!reads_text || tested_column(condition).is_some())
}

fn push(mut plan: Plan, conditions: Vec<Expr>) -> Plan {
    let conditions = conditions
        .into_iter()
        .flat_map(|condition| condition.split(&Op::And));
    let conditions = conditions.filter(|condition| condition.as_literal() != Some(&Value::int(1)));
    let (mut stay, mut moving): (Vec<_>, Vec<_>) = conditions.partition(Expr::is_volatile);
    let mut below = vec![Vec::new(); plan.inputs.len()];
    let mut pass = |moving: Vec<Expr>, through: &dyn Fn(&Expr) -> Option<Expr>| {
        for condition in moving {
            match through(&condition) {
                Some(lowered) => below[0].push(lowered),
                None => stay.push(condition),
            }
        }
    };
    match &mut plan.operator {
        Operator::Filter(own) => {
            return push(
                plan.inputs.remove(0),
                [std::mem::take(own), moving].concat(),
            )
            .filter(stay);
        }
        Operator::Scan(scan) => {
            scan.filters = in_order([std::mem::take(&mut scan.filters), moving].concat())
        }
        Operator::Compute(defined) => pass(moving, &|condition| inlined(condition, defined)),
        Operator::Sort(_) => below[0] = moving,
        Operator::Aggregate(aggregate) if !aggregate.keys.is_empty() => {
            let keys = aggregate.keys.iter().map(|(id, _)| *id).collect();
            pass(moving, &|condition| {
                inlined(condition, &aggregate.keys).filter(|_| respects_groups(condition, &keys))
            });
        }
        Operator::Window(window) => {
            let keys = window
                .partition
                .iter()
                .filter_map(Expr::as_column)
                .collect();
            pass(moving, &|condition| {
                respects_groups(condition, &keys).then(|| condition.clone())
            });
        }
        Operator::Union(union) => {
            let defined = union
                .sources
                .iter()
                .map(|source| {
                    union
                        .columns
                        .iter()
                        .copied()
                        .zip(source.clone())
                        .collect_vec()
                })
                .collect_vec();
            for condition in moving {
                match defined
                    .iter()
                    .map(|defined| inlined(&condition, defined))
                    .collect::<Option<Vec<_>>>()
                {
                    Some(each) => below
                        .iter_mut()
                        .zip(each)
                        .for_each(|(own, lowered)| own.push(lowered)),
                    None => stay.push(condition),
                }
            }
        }
        Operator::Join(join) => {
            below = through_join(join, &plan.inputs, &mut moving).into();
            stay.extend(moving);
        }
        _ => stay.extend(moving),
    }
    plan.inputs = std::mem::take(&mut plan.inputs)
        .into_iter()
        .zip(below)
        .map(|(input, own)| push(input, own))
        .collect();
    plan.filter(in_order(stay))
}

/// Cheap tests first, and last those that may fail, which then see no row that another rules out.
fn in_order(conditions: Vec<Expr>) -> Vec<Expr> {
    let cost = |condition: &Expr| {
        (
            condition.may_fail(),
            condition.any(&mut |part| part.ty.is_string()),
        )
    };
    conditions
        .into_iter()
        .unique()
        .sorted_by_cached_key(cost)
        .collect()
}

/// Whether a condition fails when all of `columns` are NULL.
fn rejects_nulls(condition: &Expr, columns: &ColumnSet) -> bool {
    match condition.as_call() {
        Some((Op::And, args)) => args.iter().any(|arg| rejects_nulls(arg, columns)),
        Some((Op::Or, args)) => args.iter().all(|arg| rejects_nulls(arg, columns)),
        Some((
            Op::Not,
            [
                Expr {
                    kind: Kind::Call(Op::IsNull, tested),
                    ..
                },
            ],
        )) => tested[0].is_null_with(columns),
        _ => condition.is_null_with(columns),
    }
}

/// Gives the conditions for each input, and leaves in `above` those that must stay there.
fn through_join(join: &mut Join, inputs: &[Plan], above: &mut Vec<Expr>) -> [Vec<Expr>; 2] {
    let columns = [inputs[0].columns(), inputs[1].columns()];
    for side in Side::BOTH {
        if join.kind.pads(side)
            && above
                .iter()
                .any(|condition| rejects_nulls(condition, &columns[side.index()]))
        {
            join.kind = if join.kind == JoinKind::Full {
                JoinKind::Outer(side)
            } else {
                JoinKind::Inner
            };
        }
    }
    let kind = join.kind;
    if kind == JoinKind::Inner {
        join.conditions.append(above);
    }
    join.conditions = join
        .conditions
        .drain(..)
        .flat_map(|condition| condition.split(&Op::And))
        .collect();
    // A test above says nothing of a padded side's own rows: dropping one makes NULLs that may pass.
    let padded = |test: &Expr| {
        Side::BOTH
            .into_iter()
            .any(|side| kind.pads(side) && test.uses_any(&columns[side.index()]))
    };
    let mut facts: Vec<&Expr> = join
        .conditions
        .iter()
        .chain(above.iter().filter(|test| !padded(test)))
        .collect();
    inputs.iter().for_each(|input| add_facts(input, &mut facts));
    let carried = carried_across_equalities(&facts);
    let mut below = [Vec::new(), Vec::new()];
    for (side, own) in Side::BOTH.into_iter().zip(&columns) {
        let fits = |condition: &Expr| condition.uses_only(own) && !condition.is_volatile();
        let lowered = &mut below[side.index()];
        if !kind.keeps_unmatched(side) {
            lowered.extend(join.conditions.extract_if(.., |condition| fits(condition)));
            lowered.extend(carried.iter().filter(|condition| fits(condition)).cloned());
            lowered.extend(
                join.conditions
                    .iter()
                    .filter_map(|condition| part_of_or(condition, own)),
            );
        }
        if !kind.pads(side) && (kind.gives_pairs() || kind.tracks(side)) {
            lowered.extend(above.extract_if(.., |condition| fits(condition)));
        }
    }
    below
}

/// Conditions that hold for every row of `plan`.
fn add_facts<'a>(plan: &'a Plan, facts: &mut Vec<&'a Expr>) {
    match &plan.operator {
        Operator::Filter(conditions)
        | Operator::Join(Join {
            kind: JoinKind::Inner,
            conditions,
            ..
        }) => facts.extend(conditions),
        Operator::Join(join) => {
            let kept = Side::BOTH
                .into_iter()
                .filter(|&side| join.kind.tracks(side) && !join.kind.pads(side));
            return kept.for_each(|side| add_facts(&plan.inputs[side.index()], facts));
        }
        Operator::Compute(_) => {}
        _ => return,
    }
    plan.inputs.iter().for_each(|input| add_facts(input, facts));
}

/// From `a = b` and `a < 5` comes `b < 5`, which may prune another table.
fn carried_across_equalities(facts: &[&Expr]) -> Vec<Expr> {
    let pairs = facts.iter().filter_map(|fact| match fact.as_comparison()? {
        (Comparison::Eq, a, b) if a.as_column().and(b.as_column()).is_some() => {
            Some([(a, b), (b, a)])
        }
        _ => None,
    });
    let (pairs, mut carried) = (pairs.flatten().into_group_map(), Vec::new());
    for (test, column) in facts
        .iter()
        .filter_map(|&fact| Some((fact, tested_column(fact)?)))
    {
        let mut reached = indexmap::IndexSet::from([column]);
        for at in 0.. {
            let Some(next) = reached.get_index(at) else {
                break;
            };
            reached.extend(pairs.get(next).into_iter().flatten());
        }
        for other in reached.into_iter().skip(1) {
            let mut copy = test.clone();
            copy.substitute(|_, _| Some(other.clone()));
            carried.extend((!facts.contains(&&copy)).then_some(copy));
        }
    }
    carried
}

/// From `(a AND x) OR (b AND y)` comes `a OR b`, where those read only `columns`.
fn part_of_or(condition: &Expr, columns: &ColumnSet) -> Option<Expr> {
    let (Op::Or, branches) = condition.as_call()? else {
        return None;
    };
    let parts = branches.iter().map(|branch| {
        let own = branch
            .clone()
            .split(&Op::And)
            .into_iter()
            .filter(|part| part.uses_only(columns) && !part.may_fail())
            .collect_vec();
        (!own.is_empty()).then(|| Expr::and(own))
    });
    let mut implied = Expr::or(parts.collect::<Option<_>>()?);
    simplify(&mut implied);
    Some(implied)
}
