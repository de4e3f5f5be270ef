//! Settles how each join runs: which input is built into a table, and by which keys.

use itertools::Itertools;

use super::estimate::annotate;
use crate::error::Result;
use crate::expr::{ColumnSet, Op};
use crate::plan::{
    HintKind, Hints, Join, JoinKey, JoinTree, Operator, Plan, Query, Side, TableRef,
};

fn flip(plan: &mut Plan) {
    if let Operator::Join(join) = &mut plan.operator {
        *join = join.clone().flipped();
        plan.inputs.reverse();
    }
}

/// The smaller input is built, unless a hint says otherwise.
pub fn choose(query: &mut Query) -> Result<()> {
    annotate(&mut query.plan, &query.columns);
    let (hints, mut settled) = (&mut query.hints, Vec::new());
    query.plan.rewrite(&mut |plan| {
        if let Operator::Join(join) = &mut plan.operator {
            let hinted = (!hints.0.is_empty())
                .then(|| obey(join, &plan.inputs, hints, &mut settled))
                .flatten();
            if hinted.map_or(plan.inputs[1].rows < plan.inputs[0].rows, |first| {
                first == Side::Right
            }) {
                flip(plan);
            }
        }
    });
    Ok(())
}

fn tables<'a>(trees: &'a [JoinTree], all: &mut Vec<&'a TableRef>) {
    for tree in trees {
        match tree {
            JoinTree::Table(table) => all.push(table),
            JoinTree::Group(inner) => tables(inner, all),
        }
    }
}

/// Applies the hints about a table to the lowest join that has it in one input, and gives the side
/// that they put first. `settled` holds the hints and tables that a lower join has taken.
fn obey(
    join: &mut Join,
    inputs: &[Plan],
    hints: &mut Hints,
    settled: &mut Vec<(usize, TableRef)>,
) -> Option<Side> {
    let columns: Vec<ColumnSet> = inputs.iter().map(Plan::columns).collect();
    let side_of = |table: &TableRef| {
        Side::BOTH
            .into_iter()
            .find(|side| columns[side.index()].is_superset(table))
    };
    let (mut first, mut ordered) = (None, None);
    for (number, kind) in hints
        .iter()
        .map(|(number, kind)| (number, kind.clone()))
        .collect_vec()
    {
        let mut claim = |table: &TableRef| {
            let side = side_of(table).filter(|_| !settled.contains(&(number, table.clone())))?;
            settled.push((number, table.clone()));
            Some(side)
        };
        match &kind {
            HintKind::Order(trees)
                if hints.0[number].refusal.is_none()
                    || join.kind == crate::plan::JoinKind::Full =>
            {
                let mut named = Vec::new();
                tables(trees, &mut named);
                ordered = ordered.or(named
                    .into_iter()
                    .find_map(side_of)
                    .inspect(|_| hints.obeyed(number)));
            }
            HintKind::Distribute(table, strategy) if let Some(side) = claim(table) => {
                if join.hinted.is_some() {
                    hints.refused(number, "another hint is about the same join");
                    continue;
                }
                join.hinted = Some((
                    if side == Side::Right {
                        *strategy
                    } else {
                        strategy.flipped()
                    },
                    number,
                ));
                first = Some(side.other());
            }
            HintKind::Method { tables, hash }
                if tables.iter().filter_map(&mut claim).count() > 0 =>
            {
                join.nested_loop = !hash;
                match *hash
                    && !join
                        .conditions
                        .iter()
                        .chain(&join.test)
                        .any(|test| JoinKey::of(test, &columns[0], &columns[1]).is_some())
                {
                    true => hints.refused(number, "the join has no equality to hash on"),
                    false => hints.obeyed(number),
                }
            }
            _ => {}
        }
    }
    ordered.or(first)
}

pub fn find_keys(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        // A three-valued test is decided for a probing row, when it has met the whole table.
        if matches!(&plan.operator, Operator::Join(join) if join.test.is_some() && join.kind.tracks(Side::Left)) {
            flip(plan);
        }
        if let Operator::Join(join @ Join { nested_loop: false, .. }) = &mut plan.operator {
            let (left, right) = (plan.inputs[0].columns(), plan.inputs[1].columns());
            for condition in std::mem::take(&mut join.conditions).into_iter().flat_map(|condition| condition.split(&Op::And)) {
                match JoinKey::of(&condition, &left, &right) {
                    Some(key) => join.keys.push(key),
                    None => join.conditions.push(condition),
                }
            }
        }
    });
    Ok(())
}
