//! Turns a scan's filters into ranges of an index's key.
//!
//! The range analysis is the one that prunes partitions. Each box of its region becomes one range: the
//! box's leading points, and then its first interval. For the key `(a, b, c)`:
//!
//! ```text
//! a IN (1, 2) AND b > 5 AND c = 0     two ranges, a = 1 AND b > 5, and a = 2 AND b > 5
//! b = 5                               no range, since the first column is free
//! ```

use std::ops::Bound::Included;

use crate::catalog::Store;
use crate::expr::{ColumnSet, Expr};
use crate::optimizer::region::{KeyBox, KeySpace};
use crate::plan::{Rejection, Scan};
use crate::storage::KeyRange;

/// The ranges that hold all the rows that can pass a scan's filters.
pub struct Ranges {
    pub ranges: Vec<KeyRange>,
    /// The filters that narrow them.
    pub conditions: Vec<Expr>,
}

/// Returns the ranges of the sort key of `store`, unless the filters leave its first column free.
pub fn ranges_of(scan: &Scan, store: Store) -> Option<Ranges> {
    // Only the key's leading columns that some filter reads are of use.
    let filtered: ColumnSet = scan.filters.iter().flat_map(Expr::columns).collect();
    let mut dimensions = Vec::new();
    for column in store.sort_key() {
        let Some(id) = scan
            .id_of(column.position)
            .filter(|id| filtered.contains(id))
        else {
            break;
        };
        let ty = scan.table.schema.stored_type(column.position);
        let dimension = Expr::column(id, ty);
        if dimensions.contains(&dimension) {
            break;
        }
        dimensions.push(dimension);
    }
    if dimensions.is_empty() {
        return None;
    }

    // OceanBase finds no range for a function of a column, such as YEAR(d) = 2024, so nor do we.
    let key_columns: ColumnSet = dimensions.iter().filter_map(Expr::as_column).collect();
    let mut space = KeySpace::new(dimensions);
    let mut region = space.everything();
    let mut conditions = Vec::new();
    for filter in scan
        .filters
        .iter()
        .filter(|filter| filter.uses_any(&key_columns))
    {
        space.inverted_a_function = false;
        if let Some(allowed) = space.region(filter)
            && !space.inverted_a_function
        {
            region = space.intersect(region, allowed);
            conditions.push(filter.clone());
        }
    }

    let mut ranges: Vec<KeyRange> = region
        .into_iter()
        .map(|key_box| range_of(key_box, &space))
        .collect();
    if ranges.iter().any(|range| range.column_count() == 0) {
        return None;
    }
    ranges.dedup();

    // A filter on a column after the first interval has narrowed nothing.
    let narrowed = ranges.iter().map(KeyRange::column_count).max();
    let narrowed_dimensions = &space.dimensions[..narrowed.unwrap_or(space.dimensions.len())];
    let narrowed_columns = narrowed_dimensions
        .iter()
        .filter_map(Expr::as_column)
        .collect();
    conditions.retain(|condition| condition.uses_any(&narrowed_columns));
    Some(Ranges { ranges, conditions })
}

fn range_of(key_box: KeyBox, space: &KeySpace) -> KeyRange {
    let mut range = KeyRange::starting_with(Vec::new());
    for (interval, dimension) in key_box.into_iter().zip(&space.dimensions) {
        if let (Included(low), Included(high)) = (&interval.low, &interval.high)
            && low.compare(high, dimension.ty.collation()).is_eq()
        {
            range.equal.push(low.clone());
            continue;
        }
        range.low = interval.low;
        range.high = interval.high;
        break;
    }
    range
}

/// Says why an index has no ranges.
pub fn why_none(scan: &Scan, index: usize) -> Rejection {
    let first_column = scan.table.store(Some(index)).position_at(0);
    let first_column: ColumnSet = scan.id_of(first_column).into_iter().collect();
    match scan
        .filters
        .iter()
        .find(|filter| filter.uses_any(&first_column))
    {
        Some(filter) => Rejection::NoRange(filter.clone()),
        None => Rejection::NoFilter,
    }
}
