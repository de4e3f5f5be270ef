//! Predicate pushdown: moves each condition as far down the plan as it can go, so that rows are
//! dropped early and partitions can be pruned. On the way it turns outer joins into inner ones
//! where a condition rejects their padded rows.

use itertools::Itertools;

use super::implied::{implied_by_or, tested_column, transitive_conditions};
use super::simplify::simplify;
use crate::error::Result;
use crate::expr::{ColumnSet, Expr, ScalarOp};
use crate::plan::{Join, JoinKind, Operator, Plan, Projection, Query, Side, Union};
use crate::types::Value;

/// A condition is not rewritten in terms of a projection if that would add more nodes than this.
const MAX_GROWTH: usize = 200;

/// Where the conditions that arrive at an operator go.
struct Destinations {
    /// The conditions that stay in a filter above the operator.
    above: Vec<Expr>,
    /// The conditions that go on down, for each input.
    below: Vec<Vec<Expr>>,
}

impl Destinations {
    /// Sends each condition to the only input, in the form that `lower` gives it, or keeps it above.
    fn lower_each(&mut self, conditions: Vec<Expr>, lower: impl Fn(&Expr) -> Option<Expr>) {
        for condition in conditions {
            match lower(&condition) {
                Some(lowered) => self.below[0].push(lowered),
                None => self.above.push(condition),
            }
        }
    }
}

pub fn run(query: &mut Query) -> Result<()> {
    query.plan = push(query.plan.take(), Vec::new());
    Ok(())
}

/// Returns `plan` filtered by `conditions`, with those and its own pushed down.
pub fn push(mut plan: Plan, conditions: Vec<Expr>) -> Plan {
    // A volatile condition, such as `RAND() < 0.5`, must run once for each row at its own place.
    // So must one that could fail for a row that a join below it drops.
    let (pinned, movable): (Vec<Expr>, Vec<Expr>) = conditions
        .into_iter()
        .flat_map(|condition| condition.split(&ScalarOp::And))
        .filter(|condition| condition.as_literal() != Some(&Value::int(true)))
        .partition(Expr::is_pinned);
    let mut destinations = Destinations {
        above: pinned,
        below: vec![Vec::new(); plan.inputs.len()],
    };

    // Each kind of operator lets different conditions through.
    match &mut plan.operator {
        Operator::Filter(existing) => {
            let all = [std::mem::take(existing), movable].concat();
            return push(plan.inputs.remove(0), all).filter(destinations.above);
        }
        Operator::Scan(scan) => {
            let all = [std::mem::take(&mut scan.filters), movable].concat();
            scan.filters = in_evaluation_order(all);
        }
        Operator::Compute(projections) => {
            destinations.lower_each(movable, |condition| inline(condition, projections));
        }
        Operator::Sort(_) => destinations.below[0] = movable,
        Operator::Aggregate(aggregate) if !aggregate.keys.is_empty() => {
            let keys: ColumnSet = aggregate.keys.iter().map(|key| key.id).collect();
            destinations.lower_each(movable, |condition| {
                if !treats_groups_alike(condition, &keys) {
                    return None;
                }
                inline(condition, &aggregate.keys)
            });
        }
        Operator::Window(window) => {
            let keys: ColumnSet = window
                .partition
                .iter()
                .filter_map(Expr::as_column)
                .collect();
            destinations.lower_each(movable, |condition| {
                treats_groups_alike(condition, &keys).then(|| condition.clone())
            });
        }
        Operator::Union(union) => push_into_branches(union, movable, &mut destinations),
        Operator::Join(join) => {
            push_through_join(join, &plan.inputs, movable, &mut destinations);
            for side in Side::BOTH {
                if !join.kind.keeps_unmatched(side) {
                    simplify_outer_joins_in(&mut plan.inputs[side.index()], &join.conditions);
                }
            }
        }
        _ => destinations.above.extend(movable),
    }

    for (input, conditions) in plan.inputs.iter_mut().zip(destinations.below) {
        *input = push(input.take(), conditions);
    }
    plan.filter(in_evaluation_order(destinations.above))
}

/// Rewrites `condition` to read the values of `projections` in place of their columns. It gives
/// `None` if that would evaluate a volatile value again, or make the condition too large.
pub fn inline(condition: &Expr, projections: &[Projection]) -> Option<Expr> {
    let mut inlined = condition.clone();
    let mut growth = 0;
    inlined.substitute(|id, ty| {
        let value = Projection::find(projections, id)?;
        growth += value.size() - 1;
        if growth > MAX_GROWTH {
            return None;
        }

        // The condition may read the column as another type that is stored alike.
        if value.as_column().is_some() {
            Some(Expr {
                ty,
                ..value.clone()
            })
        } else {
            Some(value.clone().cast_exactly(ty))
        }
    });

    inlined.rewrite(&mut simplify);
    if growth > MAX_GROWTH || inlined.is_pinned() {
        return None;
    }
    Some(inlined)
}

/// Whether `condition` keeps or drops all rows with equal `keys` together. Strings need care: `'a'`
/// and `'A'` may be one group, yet a condition such as `ASCII(k) = 97` tells them apart.
fn treats_groups_alike(condition: &Expr, keys: &ColumnSet) -> bool {
    let reads_text = condition.any(&mut |part| part.as_column().is_some() && part.ty.is_string());
    condition.uses_only(keys) && (!reads_text || tested_column(condition).is_some())
}

/// Drops repeated conditions, and orders the rest. Those on numbers come before those on strings,
/// which are dearer. Those that may fail come last, so they see no row that another rules out.
fn in_evaluation_order(conditions: Vec<Expr>) -> Vec<Expr> {
    let rank = |condition: &Expr| {
        let reads_strings = condition.any(&mut |part| part.ty.is_string());
        (condition.may_fail(), reads_strings)
    };
    conditions
        .into_iter()
        .unique()
        .sorted_by_cached_key(rank)
        .collect()
}

/// Sends each condition into all of a union's branches, or into none.
fn push_into_branches(union: &Union, conditions: Vec<Expr>, destinations: &mut Destinations) {
    let branches: Vec<Vec<Projection>> = (0..union.sources.len())
        .map(|branch| union.projections(branch))
        .collect();
    for condition in conditions {
        let lowered: Option<Vec<Expr>> = branches
            .iter()
            .map(|branch| inline(&condition, branch))
            .collect();
        let Some(lowered) = lowered else {
            destinations.above.push(condition);
            continue;
        };
        for (below, condition) in destinations.below.iter_mut().zip(lowered) {
            below.push(condition);
        }
    }
}

/// Shares out the conditions from `above` a join, and the join's own, among its inputs.
fn push_through_join(
    join: &mut Join,
    inputs: &[Plan],
    mut above: Vec<Expr>,
    destinations: &mut Destinations,
) {
    let columns = Side::BOTH.map(|side| inputs[side.index()].columns());
    let kind = simplify_outer_join(join.kind, &above, &columns);
    join.kind = kind;

    // For an inner join, WHERE and ON mean the same.
    if kind == JoinKind::Inner {
        join.conditions.append(&mut above);
    }
    join.conditions = join
        .conditions
        .drain(..)
        .flat_map(|condition| condition.split(&ScalarOp::And))
        .collect();

    // Derive further conditions from all that is known of the rows that match. A condition from
    // above says nothing of a padded side's own rows: dropping one makes NULLs, which may pass it.
    let reads_padded_side = |condition: &Expr| {
        Side::BOTH
            .into_iter()
            .any(|side| kind.pads(side) && condition.uses_any(&columns[side.index()]))
    };
    let mut facts: Vec<&Expr> = join.conditions.iter().collect();
    facts.extend(
        above
            .iter()
            .filter(|condition| !reads_padded_side(condition)),
    );
    for input in inputs {
        collect_facts(input, &mut facts);
    }
    let derived = transitive_conditions(&facts);

    for side in Side::BOTH {
        let side_columns = &columns[side.index()];
        let fits = |condition: &Expr| condition.uses_only(side_columns) && !condition.is_pinned();
        let below = &mut destinations.below[side.index()];

        // A row that cannot match may be dropped early, unless the join keeps unmatched rows.
        if !kind.keeps_unmatched(side) {
            below.extend(join.conditions.extract_if(.., |condition| fits(condition)));
            below.extend(derived.iter().filter(|condition| fits(condition)).cloned());
            below.extend(
                join.conditions
                    .iter()
                    .filter_map(|condition| implied_by_or(condition, side_columns)),
            );
        }

        // A condition from above may go to a side whose rows come out of the join unchanged.
        let comes_out = kind.gives_pairs() || kind.kept_side() == Some(side);
        if comes_out && !kind.pads(side) {
            below.extend(above.extract_if(.., |condition| fits(condition)));
        }
    }
    destinations.above.extend(above);
}

/// Outer join simplification: a join need not pad a side with NULLs that a condition above rejects.
fn simplify_outer_join(mut kind: JoinKind, above: &[Expr], columns: &[ColumnSet; 2]) -> JoinKind {
    for side in Side::BOTH {
        if kind.pads(side)
            && above
                .iter()
                .any(|condition| rejects_nulls(condition, &columns[side.index()]))
        {
            kind = match kind {
                JoinKind::Full => JoinKind::Outer(side),
                _ => JoinKind::Inner,
            };
        }
    }
    kind
}

/// Simplifies the outer joins whose rows reach the top of `plan`, given that a join above drops the
/// rows that fail its `conditions`. Those read both of its sides, and so are not pushed down.
fn simplify_outer_joins_in(plan: &mut Plan, conditions: &[Expr]) {
    match &mut plan.operator {
        Operator::Join(join) if join.kind.gives_pairs() => {
            if join.kind != JoinKind::Inner {
                let columns = Side::BOTH.map(|side| plan.inputs[side.index()].columns());
                join.kind = simplify_outer_join(join.kind, conditions, &columns);
            }
            for side in Side::BOTH.into_iter().filter(|&side| !join.kind.pads(side)) {
                simplify_outer_joins_in(&mut plan.inputs[side.index()], conditions);
            }
        }
        Operator::Filter(_) | Operator::Compute(_) => {
            simplify_outer_joins_in(&mut plan.inputs[0], conditions)
        }
        _ => {}
    }
}

/// Whether `condition` cannot be true when all of `columns` are NULL.
fn rejects_nulls(condition: &Expr, columns: &ColumnSet) -> bool {
    match condition.as_call() {
        Some((ScalarOp::And, args)) => args.iter().any(|arg| rejects_nulls(arg, columns)),
        Some((ScalarOp::Or, args)) => args.iter().all(|arg| rejects_nulls(arg, columns)),
        Some((ScalarOp::Not, [negated]))
            if let Some((ScalarOp::IsNull, [tested])) = negated.as_call() =>
        {
            tested.propagates_nulls_of(columns)
        }
        _ => condition.propagates_nulls_of(columns),
    }
}

/// Collects the conditions inside `plan` that hold for every row that it gives.
fn collect_facts<'a>(plan: &'a Plan, facts: &mut Vec<&'a Expr>) {
    match &plan.operator {
        Operator::Filter(conditions)
        | Operator::Join(Join {
            kind: JoinKind::Inner,
            conditions,
            ..
        }) => {
            facts.extend(conditions);
            for input in &plan.inputs {
                collect_facts(input, facts);
            }
        }
        Operator::Join(join) if let Some(kept) = join.kind.kept_side() => {
            collect_facts(plan.input(kept), facts)
        }
        Operator::Compute(_) => collect_facts(&plan.inputs[0], facts),
        _ => {}
    }
}
