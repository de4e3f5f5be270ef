//! How a table's rows are spread over partitions, where they cannot simply be counted: because more
//! are declared than are stored, or because the partitions are a stand-in's.
//!
//! Each partition gets the share that it has of the stored rows. A HASH or KEY level is taken as even
//! instead if production has clearly more values of its key, and so is any level of an empty table.

use std::sync::OnceLock;

use super::Statistics;
use crate::catalog::{PartitionRule, PartitionScheme, Store};
use crate::error::Result;
use crate::vector::{Batch, ColumnId};

/// The rows in each partition, as far as they have been worked out.
#[derive(Clone, Debug, Default)]
pub(super) struct Spreads {
    table: OnceLock<Vec<usize>>,
    /// There is one for each index, though only those of global indexes are filled.
    indexes: OnceLock<Vec<OnceLock<Vec<usize>>>>,
}

impl Statistics {
    /// The rows in each partition of the table, or of the index at position `index`.
    pub(super) fn spread(&self, index: Option<usize>) -> &[usize] {
        let spreads = &self.table.measurements.spreads;
        let store = self.table.store(index);
        let (cached, store) = match index {
            Some(index) if store.is_global_index() => {
                let unfilled = || vec![OnceLock::new(); self.table.indexes.len()];
                (&spreads.indexes.get_or_init(unfilled)[index], store)
            }
            _ => (&spreads.table, self.table.store(None)),
        };
        cached.get_or_init(|| {
            let unknown = |_| vec![0; store.stored().partition_count()];
            self.scale(store, &self.seen_rows(store).unwrap_or_else(unknown))
        })
    }

    /// Works out the rows in the table's own partitions now, and fails if the sample cannot be routed.
    pub(super) fn spread_sample(&self) -> Result<()> {
        let store = self.table.store(None);
        let seen_rows = self.seen_rows(store)?;
        let cached = &self.table.measurements.spreads.table;
        cached.get_or_init(|| self.scale(store, &seen_rows));
        Ok(())
    }

    /// The rows that each partition is seen to get, of the stored ones if possible, or else of the sample.
    fn seen_rows(&self, store: Store) -> Result<Vec<usize>> {
        let scheme = &store.stored().schema.scheme;
        let is_partitioned_alike = |other: &Store| {
            other.partition_key().eq(store.partition_key())
                && other.stored().schema.scheme.routes_like(scheme)
        };
        if let Some(alike) = self.source().stores().find(is_partitioned_alike) {
            let partitions = alike.stored().partitions.iter();
            return Ok(partitions.map(|partition| partition.rows()).collect());
        }

        let mut seen_rows = vec![0; scheme.len()];
        if scheme.first_level.is_none() {
            return Ok(seen_rows);
        }
        let Some(sample) = self.sample() else {
            return Ok(seen_rows);
        };
        let key = store.partition_key().map(|position| {
            let values = sample.column(position).into_owned();
            (ColumnId(position as u32), values)
        });
        for partition in store.route(&Batch::new(key, sample.rows))? {
            // A row that fits no partition is routed past the end.
            if let Some(count) = seen_rows.get_mut(partition as usize) {
                *count += 1;
            }
        }
        Ok(seen_rows)
    }

    /// Divides all the table's rows among the partitions of `store`.
    fn scale(&self, store: Store, seen_rows: &[usize]) -> Vec<usize> {
        let scheme = &store.stored().schema.scheme;
        let Some(first_level) = &scheme.first_level else {
            return vec![self.rows()];
        };
        let is_even = |rule: &PartitionRule| {
            let mut slots = rule.keys.iter().flat_map(|key| key.columns());
            rule.method.is_hash_or_key()
                && slots.any(|slot| self.has_unseen_values(store.position_at(slot.0 as usize)))
        };
        let is_second_even = scheme
            .second_level
            .first()
            .is_some_and(|rule| is_even(rule));

        // Divide the rows among the first level's parts.
        let parts = 0..first_level.parts.len();
        let seen_under = |part: usize| &seen_rows[scheme.partitions_under(part)];
        let part_weights: Vec<usize> = if is_even(first_level) {
            vec![1; parts.len()]
        } else {
            parts.map(|part| seen_under(part).iter().sum()).collect()
        };

        // Divide each part's rows among its subpartitions. A part in which no row was seen follows the
        // others, if they all have the same subpartitions.
        let seen_in_template = seen_in_template(scheme, seen_rows);
        let mut spread = Vec::new();
        for (part, rows) in divide(self.rows(), &part_weights).into_iter().enumerate() {
            let seen = seen_under(part);
            let is_unseen = seen.iter().all(|&rows| rows == 0);
            spread.extend(match &seen_in_template {
                _ if is_second_even => divide(rows, &vec![1; seen.len()]),
                Some(seen_in_template) if is_unseen => divide(rows, seen_in_template),
                _ => divide(rows, seen),
            });
        }
        spread
    }
}

/// The rows that were seen in each subpartition of a template, under all partitions together.
fn seen_in_template(scheme: &PartitionScheme, seen_rows: &[usize]) -> Option<Vec<usize>> {
    let template = scheme.second_level.first().filter(|_| scheme.templated)?;
    let mut totals = vec![0; template.parts.len()];
    for (partition, rows) in seen_rows.iter().enumerate() {
        totals[partition % template.parts.len()] += rows;
    }
    Some(totals)
}

/// Divides `rows` in proportion to `weights`, or evenly if those are all 0. Rounding the running total
/// makes the shares add up exactly.
fn divide(rows: usize, weights: &[usize]) -> Vec<usize> {
    let total_weight: usize = weights.iter().sum();
    if total_weight == 0 {
        return divide(rows, &vec![1; weights.len()]);
    }

    let mut shares = Vec::with_capacity(weights.len());
    let mut weight_so_far = 0;
    let mut rows_so_far = 0;
    for &weight in weights {
        weight_so_far += weight;
        let due = (rows as u128 * weight_so_far as u128 / total_weight as u128) as usize;
        shares.push(due - rows_so_far);
        rows_so_far = due;
    }
    shares
}
