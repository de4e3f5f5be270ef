//! The null-aware anti join, and the null-aware mark join.
//!
//! `x NOT IN (SELECT y FROM t)` is not true of a row just because no `y` equals its `x`. If `x = y` is
//! NULL for some row of `t`, the outcome is unknown. The join's own hash table finds the pairs for
//! which the comparison is true, and this finds those for which it is NULL.
//!
//! An equality is NULL only if one of its sides is. So a probe row with no NULL need meet only the
//! build rows that have one, which are usually few or none.

use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::hash_table::JoinHashTable;
use crate::error::Result;
use crate::exec::StatementLimits;
use crate::expr::{ColumnSet, Expr, ScalarOp, evaluate};
use crate::plan::{Join, JoinKey, Plan, Side};
use crate::vector::{Batch, mask_of, rows_in_mask};

/// Two hash tables in which a pair matches if it meets the join's keys and conditions, and the
/// comparison is NULL for it.
pub struct NullAware {
    /// This has the build rows with a NULL in the comparison. Every probe row meets it.
    rows_with_nulls: JoinHashTable,
    /// This has all build rows. Only the probe rows that pass `must_meet_all_rows` meet it.
    all_rows: JoinHashTable,
    /// This is true of a probe row with a NULL in the comparison. If the comparison is not made of
    /// equalities, it may be NULL for other reasons, and this is true of every row.
    must_meet_all_rows: Expr,
}

/// The comparison as join keys, if it consists only of equalities between the two sides.
pub fn equalities_in(comparison: &Expr, build_input: &Plan) -> Option<Vec<JoinKey>> {
    let build_columns: ColumnSet = build_input.output.iter().copied().collect();
    let probe_columns = &comparison.columns() - &build_columns;
    let parts = comparison.clone().split(&ScalarOp::And);
    parts
        .iter()
        .map(|part| JoinKey::of(part, &build_columns, &probe_columns))
        .collect()
}

/// The condition that a row of `side` has a NULL in any of `keys`.
fn has_null_key(keys: &[JoinKey], side: Side) -> Expr {
    let tests = keys.iter().map(|key| key.side(side).clone().null_test());
    Expr::or(tests.collect())
}

impl NullAware {
    pub fn new(
        build_rows: &Batch,
        join: &Join,
        comparison: &Expr,
        equalities: Option<&[JoinKey]>,
    ) -> Result<Self> {
        let (must_meet_all_rows, build_row_has_null) = match equalities {
            Some(keys) => (
                has_null_key(keys, Side::Right),
                has_null_key(keys, Side::Left),
            ),
            // Every probe row meets all build rows, so none of those need be set apart.
            None => (Expr::bool(true), Expr::bool(false)),
        };
        let has_null = evaluate(&build_row_has_null, build_rows)?.true_mask();

        let mut conditions = join.conditions.clone();
        conditions.push(comparison.clone().null_test());
        let table_of =
            |rows: Batch| JoinHashTable::new(rows, join.keys.clone(), conditions.clone());
        Ok(Self {
            rows_with_nulls: table_of(build_rows.take(&rows_in_mask(&has_null)))?,
            all_rows: table_of(build_rows.clone())?,
            must_meet_all_rows,
        })
    }

    /// Marks as NULL the probe rows whose outcome is unknown: those that are not `matched`, and for
    /// which the comparison is NULL with some build row.
    pub fn unknown_rows(
        &self,
        probe: &Batch,
        matched: &BooleanBuffer,
        limits: &StatementLimits,
    ) -> Result<NullBuffer> {
        let mut met_null: Vec<bool> = self
            .rows_with_nulls
            .has_match(probe, limits)?
            .iter()
            .collect();

        // Meeting all build rows is dear, so spare the rows that have a true match already.
        let must_meet_all = evaluate(&self.must_meet_all_rows, probe)?.true_mask();
        let undecided = rows_in_mask(&(&must_meet_all & &!matched));
        for position in self
            .all_rows
            .has_match(&probe.take(&undecided), limits)?
            .set_indices()
        {
            met_null[undecided[position] as usize] = true;
        }

        let is_known = matched | &mask_of(&met_null, |met_null| !met_null);
        Ok(NullBuffer::new(is_known))
    }
}
