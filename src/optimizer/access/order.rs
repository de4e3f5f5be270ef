//! Finds out whether an index has its rows in the order of an ORDER BY with a LIMIT. A scan of it can
//! then stop after its first few rows.

use crate::catalog::Store;
use crate::expr::Expr;
use crate::optimizer::interval::is_zone_shift;
use crate::plan::{Projection, Scan, Sort, SortKey};
use crate::storage::Direction;

/// Says that only the first `count` rows by `keys` are wanted.
pub struct WantedOrder {
    keys: Vec<SortKey>,
    pub count: usize,
}

impl WantedOrder {
    pub fn of(sort: &Sort) -> Option<Self> {
        Some(Self {
            count: sort.top.filter(|&count| count <= u32::MAX as usize)?,
            keys: sort.keys.clone(),
        })
    }

    /// The same order, in terms of the columns from which `projections` are computed.
    pub fn below(mut self, projections: &[Projection]) -> Self {
        for key in &mut self.keys {
            key.value
                .substitute(|id, _| Projection::find(projections, id).cloned());
        }
        self
    }

    /// The direction in which `store` gives this order within each of its partitions, if it does.
    pub fn direction_in(&self, scan: &Scan, store: Store) -> Option<Direction> {
        // A column that a filter fixes has no bearing on the order.
        let is_fixed = |position: usize| {
            scan.id_of(position).is_some() && scan.constant_at(position).is_some()
        };
        let mut stored_order = store.sort_key().filter(|column| !is_fixed(column.position));
        let declared = store.definition().map_or(&[][..], |index| &index.columns);
        if declared.iter().any(|column| column.prefix.is_some()) {
            return None;
        }

        let mut descending = None;
        for key in &self.keys {
            let position = scan.position_of(stored_column(&key.value).as_column()?)?;
            let collation = key.value.ty.collation();
            if is_fixed(position)
                && collation == scan.table.schema.stored_type(position).collation()
            {
                continue;
            }
            let next = stored_order.next()?;
            let is_same_way = *descending.get_or_insert(key.descending) == key.descending;
            if next.position != position || next.collation != collation || !is_same_way {
                return None;
            }
        }
        if descending? {
            Some(Direction::Descending)
        } else {
            Some(Direction::Ascending)
        }
    }
}

/// The stored column by which `key` sorts. A TIMESTAMP is read through a shift to the session's time
/// zone, which keeps its order.
fn stored_column(key: &Expr) -> &Expr {
    if is_zone_shift(key) {
        &key.args()[0]
    } else {
        key
    }
}
