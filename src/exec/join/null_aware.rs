//! The null-aware anti join, and the null-aware mark join.
//!
//! `x NOT IN (SELECT y FROM t)` is not true of a row just because no `y` equals its `x`. If `x = y` is
//! NULL for some row of `t`, the outcome is unknown. The join's own hash table finds the pairs for
//! which the comparison is true, and this finds those for which it is NULL.
//!
//! An equality is NULL only if one of its sides is. So the rows of both sides are divided by their
//! *pattern*, which says in which equalities they have a NULL. For `(a, b) NOT IN (SELECT x, y ...)`,
//! a probe row that lacks `a` meets the build rows that lack nothing through a hash table on `b = y`.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use arrow::buffer::{BooleanBuffer, NullBuffer};
use parking_lot::Mutex;

use super::hash_table::JoinHashTable;
use crate::error::Result;
use crate::exec::{Reservation, StatementLimits};
use crate::expr::{ColumnSet, Expr, ScalarOp, evaluate};
use crate::plan::{Join, JoinKey, Plan, Side};
use crate::vector::{Batch, mask_of};

/// Patterns cover this many equalities at most, since each one doubles their number.
const MAX_PATTERN_KEYS: usize = 4;

/// A bit for each equality, which is set if the row has a NULL there.
type Pattern = usize;

/// Finds the pairs that meet the join's keys and conditions, and for which the comparison is NULL.
pub struct NullAware {
    keys: Vec<JoinKey>,
    conditions: Vec<Expr>,
    /// The equalities that patterns cover.
    equalities: Vec<JoinKey>,
    /// The comparison is only those equalities, so it is not NULL for two rows that have no NULL.
    is_covered: bool,
    parts: Vec<BuildPart>,
    /// This covers the parts' rows, and grows with each table that is made.
    reservation: Mutex<Reservation>,
}

/// The build rows that have one pattern.
struct BuildPart {
    pattern: Pattern,
    rows: Batch,
    /// For each pattern, a table on the equalities that it has no bit for. It is made when first needed.
    tables: Vec<OnceLock<Result<JoinHashTable>>>,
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

/// The rows of one side that have each pattern, among those that are listed in `wanted`.
fn rows_by_pattern(
    rows: &Batch,
    wanted: impl Iterator<Item = usize>,
    equalities: &[JoinKey],
    side: Side,
) -> Result<BTreeMap<Pattern, Vec<u32>>> {
    let mut patterns: Vec<Pattern> = vec![0; rows.rows];
    for (bit, equality) in equalities.iter().enumerate() {
        if let Some(nulls) = evaluate(equality.side(side), rows)?.nulls {
            for row in (!nulls.inner()).set_indices() {
                patterns[row] |= 1 << bit;
            }
        }
    }

    let mut lists = vec![Vec::new(); 1 << equalities.len()];
    for row in wanted {
        lists[patterns[row]].push(row as u32);
    }
    Ok(lists
        .into_iter()
        .enumerate()
        .filter(|(_, list)| !list.is_empty())
        .collect())
}

impl NullAware {
    pub fn new(
        build_rows: &Batch,
        join: &Join,
        comparison: &Expr,
        equalities: Option<&[JoinKey]>,
        mut reservation: Reservation,
    ) -> Result<Self> {
        // `<=>` is never NULL, so it has no place in a pattern.
        let can_be_null = equalities
            .unwrap_or_default()
            .iter()
            .filter(|key| !key.null_safe);
        let covered: Vec<JoinKey> = can_be_null.take(MAX_PATTERN_KEYS).cloned().collect();

        let mut parts = Vec::new();
        for (pattern, rows) in
            rows_by_pattern(build_rows, 0..build_rows.rows, &covered, Side::Left)?
        {
            let rows = build_rows.take(&rows);
            reservation.grow(rows.memory_bytes())?;
            parts.push(BuildPart {
                pattern,
                rows,
                tables: (0..1 << covered.len()).map(|_| OnceLock::new()).collect(),
            });
        }

        let mut conditions = join.conditions.clone();
        conditions.push(comparison.clone().null_test());
        Ok(Self {
            keys: join.keys.clone(),
            conditions,
            is_covered: equalities.is_some_and(|all| all.len() == covered.len()),
            equalities: covered,
            parts,
            reservation: Mutex::new(reservation),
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
        let mut is_unknown = vec![false; probe.rows];
        let unmatched = !matched;
        let lists = rows_by_pattern(
            probe,
            unmatched.set_indices(),
            &self.equalities,
            Side::Right,
        )?;
        for (probe_pattern, mut undecided) in lists {
            for part in &self.parts {
                let either = probe_pattern | part.pattern;
                if undecided.is_empty() || (either == 0 && self.is_covered) {
                    continue;
                }
                limits.check()?;
                let table =
                    part.tables[either].get_or_init(|| self.table_without(either, &part.rows));
                let table = table.as_ref().map_err(Clone::clone)?;
                for position in table
                    .has_match(&probe.take(&undecided), limits)?
                    .set_indices()
                {
                    is_unknown[undecided[position] as usize] = true;
                }
                undecided.retain(|&row| !is_unknown[row as usize]);
            }
        }
        Ok(NullBuffer::new(mask_of(&is_unknown, |is_unknown| {
            !is_unknown
        })))
    }

    /// A table of `rows` on the join's keys, and on the equalities that have no bit in `pattern`.
    fn table_without(&self, pattern: Pattern, rows: &Batch) -> Result<JoinHashTable> {
        let mut keys = self.keys.clone();
        for (bit, equality) in self.equalities.iter().enumerate() {
            if pattern & (1 << bit) == 0 {
                keys.push(equality.clone());
            }
        }
        let table = JoinHashTable::new(rows.clone(), keys, self.conditions.clone())?;
        self.reservation.lock().grow(table.index_bytes())?;
        Ok(table)
    }
}
