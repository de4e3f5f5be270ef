//! Settles how each join runs: which input is built into a hash table, and on which keys. This is
//! also where the hints about one table find the join that they apply to.

use super::estimate::annotate;
use crate::error::Result;
use crate::expr::{ColumnSet, ScalarOp};
use crate::plan::{
    HintKind, HintNumber, HintedStrategy, Hints, Join, JoinKey, JoinKind, JoinMethod, JoinStrategy,
    JoinTree, Operator, Plan, Query, Side, TableRef,
};

/// Makes the smaller input of each join its build side, which is the left, unless a hint has a say.
pub fn choose_build_sides(query: &mut Query) -> Result<()> {
    annotate(&mut query.plan, &query.columns);
    let mut join_hints = JoinHints {
        hints: &mut query.hints,
        claimed: Vec::new(),
    };

    query.plan.rewrite(&mut |plan| {
        let Operator::Join(join) = &mut plan.operator else {
            return;
        };
        let right_is_smaller = plan.inputs[1].rows() < plan.inputs[0].rows();
        let smaller = if right_is_smaller {
            Side::Right
        } else {
            Side::Left
        };
        let build_side = join_hints.apply(join, &plan.inputs).unwrap_or(smaller);
        if build_side == Side::Right {
            swap_inputs(plan);
        }
    });
    Ok(())
}

/// Moves each join's equalities from its conditions to its keys, which makes it a hash join.
pub fn find_keys(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        // A null-aware join must keep its probe side, whatever the sizes: a row's outcome is known
        // only once that row has met all of the other side.
        if let Operator::Join(join) = &plan.operator
            && join.null_aware.is_some()
            && join.kind.tracks_matches(Side::Left)
        {
            swap_inputs(plan);
        }

        if let Operator::Join(join) = &mut plan.operator
            && join.hinted_method != Some(JoinMethod::NestedLoop)
        {
            extract_keys(join, &plan.inputs[0].columns(), &plan.inputs[1].columns());
        }
    });
    Ok(())
}

pub fn extract_keys(join: &mut Join, left: &ColumnSet, right: &ColumnSet) {
    let conditions = std::mem::take(&mut join.conditions);
    for condition in conditions
        .into_iter()
        .flat_map(|condition| condition.split(&ScalarOp::And))
    {
        match JoinKey::of(&condition, left, right) {
            Some(key) => join.keys.push(key),
            None => join.conditions.push(condition),
        }
    }
}

pub fn swap_inputs(plan: &mut Plan) {
    let Operator::Join(join) = &mut plan.operator else {
        unreachable!("only a join has inputs to swap");
    };
    *join = join.clone().flipped();
    plan.inputs.reverse();
}

/// Hands out hints to joins. A hint about a table goes to the lowest join that has the table in one
/// of its inputs, so the joins must be offered from the leaves up.
struct JoinHints<'a> {
    hints: &'a mut Hints,
    /// Each hint, and table of that hint, that a lower join has taken.
    claimed: Vec<(HintNumber, TableRef)>,
}

/// The columns of a join's left and right inputs.
type InputColumns = [ColumnSet; 2];

impl JoinHints<'_> {
    /// Applies the hints that are about `join`, and returns the side that they put first, if any.
    fn apply(&mut self, join: &mut Join, inputs: &[Plan]) -> Option<Side> {
        if self.hints.0.is_empty() {
            return None;
        }
        let columns = Side::BOTH.map(|side| inputs[side.index()].columns());

        let mut first_by_order = None;
        let mut first_by_distribution = None;
        for number in 0..self.hints.0.len() {
            match self.hints.0[number].kind.clone() {
                Some(HintKind::Order(trees)) => {
                    let first = self.apply_order(number, &trees, join, &columns);
                    first_by_order = first_by_order.or(first);
                }
                Some(HintKind::Distribute(table, strategy)) => {
                    let first = self.apply_distribution(number, &table, strategy, join, &columns);
                    first_by_distribution = first_by_distribution.or(first);
                }
                Some(HintKind::Method { tables, hash }) => {
                    self.apply_method(number, &tables, hash, join, &columns)
                }
                Some(HintKind::Parallel(_) | HintKind::Index(..)) | None => {}
            }
        }
        first_by_order.or(first_by_distribution)
    }

    /// Under `leading`, the side that has the earliest named table comes first.
    fn apply_order(
        &mut self,
        number: HintNumber,
        trees: &[JoinTree],
        join: &Join,
        columns: &InputColumns,
    ) -> Option<Side> {
        // Join ordering has obeyed or refused the hint already, except that it leaves full joins alone.
        if !self.hints.is_obeyed(number) && join.kind != JoinKind::Full {
            return None;
        }
        let first = side_of_first_table(trees, columns)?;
        self.hints.mark_obeyed(number);
        Some(first)
    }

    /// Under `pq_distribute`, the named table's side comes second. Distribution later tries the
    /// strategy, and says whether the hint was obeyed.
    fn apply_distribution(
        &mut self,
        number: HintNumber,
        table: &TableRef,
        strategy: JoinStrategy,
        join: &mut Join,
        columns: &InputColumns,
    ) -> Option<Side> {
        let side = self.claim(number, table, columns)?;
        if join.hinted.is_some() {
            self.hints
                .mark_refused(number, "another hint is about the same join");
            return None;
        }

        let strategy = if side == Side::Right {
            strategy
        } else {
            strategy.flipped()
        };
        join.hinted = Some(HintedStrategy {
            strategy,
            hint: number,
        });
        Some(side.other())
    }

    /// `use_hash` and `use_nl` choose between a hash table and a nested loop.
    fn apply_method(
        &mut self,
        number: HintNumber,
        tables: &[TableRef],
        hash: bool,
        join: &mut Join,
        columns: &InputColumns,
    ) {
        let mut is_about_join = false;
        for table in tables {
            is_about_join |= self.claim(number, table, columns).is_some();
        }
        if !is_about_join {
            return;
        }

        join.hinted_method = Some(if hash {
            JoinMethod::Hash
        } else {
            JoinMethod::NestedLoop
        });
        let [left, right] = columns;
        let has_equality = join
            .predicates()
            .any(|condition| JoinKey::of(condition, left, right).is_some());
        if hash && !has_equality {
            self.hints
                .mark_refused(number, "the join has no equality to hash on");
        } else {
            self.hints.mark_obeyed(number);
        }
    }

    /// Takes one table of a hint for this join, and returns its side, unless a lower join has it.
    fn claim(
        &mut self,
        number: HintNumber,
        table: &TableRef,
        columns: &InputColumns,
    ) -> Option<Side> {
        let side = side_of(table, columns)?;
        let claim = (number, table.clone());
        if self.claimed.contains(&claim) {
            return None;
        }
        self.claimed.push(claim);
        Some(side)
    }
}

fn side_of(table: &TableRef, columns: &InputColumns) -> Option<Side> {
    Side::BOTH
        .into_iter()
        .find(|side| columns[side.index()].is_superset(table))
}

fn side_of_first_table(trees: &[JoinTree], columns: &InputColumns) -> Option<Side> {
    trees.iter().find_map(|tree| match tree {
        JoinTree::Table(table) => side_of(table, columns),
        JoinTree::Nested(inner) => side_of_first_table(inner, columns),
    })
}
