//! Predicts the rows that a join will move under OceanBase 4 at degree 1, for the choice of join order.
//!
//! With no broadcast, the order decides whether a large table stays where it is. This follows the rules of
//! `distribute` roughly: it knows partition keys of one column, and takes it that tables which are
//! partitioned alike have the same leaders.

use std::sync::Arc;

use crate::catalog::TableSchema;
use crate::expr::{ColumnSet, Expr};
use crate::plan::{Operator, Plan};
use crate::vector::ColumnId;

/// Where the rows of a relation, or of a join of relations, are.
#[derive(Clone)]
pub enum Site {
    /// Every server has them.
    Everywhere,
    /// One task has them.
    Gathered,
    /// They are divided by a value that each of `key` equals: as `table` is partitioned, or by a hash.
    Divided {
        key: ColumnSet,
        table: Option<Arc<TableSchema>>,
    },
}

/// One side of a join.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub site: &'a Site,
    pub rows: f64,
}

/// A way to bring a join's matching rows together.
pub struct Meeting {
    pub moved_rows: f64,
    pub site: Site,
}

impl Site {
    pub fn of(plan: &Plan) -> Self {
        match &plan.operator {
            Operator::Scan(scan) if scan.table.schema.duplicate => Self::Everywhere,
            Operator::Scan(scan) if scan.partitions.len() > 1 => {
                let schema = &scan.table.schema;
                let key = match schema.scheme.columns[..] {
                    [position] => scan.id_of(position),
                    _ => None,
                };
                Self::Divided {
                    key: key.into_iter().collect(),
                    table: Some(schema.clone()),
                }
            }
            Operator::Values(_) => Self::Everywhere,
            Operator::Filter(_) | Operator::Compute(_) | Operator::Window(_) => {
                Self::of(&plan.inputs[0])
            }
            Operator::Aggregate(aggregate) if !aggregate.keys.is_empty() => {
                let Self::Divided { key, table } = Self::of(&plan.inputs[0]) else {
                    return Self::Gathered;
                };

                // The groups stay where they are if they include the key, and are hashed otherwise.
                let is_key = |value: &Expr| value.as_column().is_some_and(|id| key.contains(&id));
                if let Some(kept) = aggregate.keys.iter().find(|group| is_key(&group.value)) {
                    let key = [kept.id].into_iter().collect();
                    return Self::Divided { key, table };
                }
                let key = match &aggregate.keys[..] {
                    [only] => Some(only.id),
                    _ => None,
                };
                Self::Divided {
                    key: key.into_iter().collect(),
                    table: None,
                }
            }
            _ => Self::Gathered,
        }
    }

    /// The key and the table, if the rows are divided as some table is.
    fn partitioning(&self) -> Option<(&ColumnSet, &Arc<TableSchema>)> {
        match self {
            Self::Divided { key, table } => Some((key, table.as_ref()?)),
            Self::Everywhere | Self::Gathered => None,
        }
    }

    /// Whether a later join would move as much from the one as from the other.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Divided { key: ours, .. }, Self::Divided { key: theirs, .. }) => ours == theirs,
            (Self::Everywhere, Self::Everywhere) | (Self::Gathered, Self::Gathered) => true,
            _ => false,
        }
    }
}

/// Lists the ways that the rules leave for a join. `equated` has pairs of columns that it equates, one of
/// each input.
pub fn meetings(inputs: [Input; 2], equated: &[[ColumnId; 2]]) -> Vec<Meeting> {
    if let Some(site) = site_in_place(inputs[0].site, inputs[1].site, equated) {
        return vec![Meeting {
            moved_rows: 0.0,
            site,
        }];
    }

    // A side that is divided by one of the join's keys can stay, and have the other sent to it.
    let mut ways = Vec::new();
    for (staying, moving) in [(0, 1), (1, 0)] {
        if let Site::Divided { key, table } = inputs[staying].site
            && let Some(pair) = equated.iter().find(|pair| key.contains(&pair[staying]))
        {
            let mut key = key.clone();
            key.insert(pair[moving]);
            let table = table.clone();
            ways.push(Meeting {
                moved_rows: inputs[moving].rows,
                site: Site::Divided { key, table },
            });
        }
    }

    // Gathering is the last resort.
    if ways.is_empty() {
        let divided = inputs
            .iter()
            .filter(|input| matches!(input.site, Site::Divided { .. }));
        ways.push(Meeting {
            moved_rows: divided.map(|input| input.rows).sum(),
            site: Site::Gathered,
        });
    }
    ways
}

/// Where a join's rows are if it needs no exchange: one side is everywhere, or it is partition-wise.
fn site_in_place(left: &Site, right: &Site, equated: &[[ColumnId; 2]]) -> Option<Site> {
    if let (Site::Everywhere, other) | (other, Site::Everywhere) = (left, right) {
        return Some(other.clone());
    }
    let (left_key, left_table) = left.partitioning()?;
    let (right_key, right_table) = right.partitioning()?;
    let is_on_keys = equated
        .iter()
        .any(|[x, y]| left_key.contains(x) && right_key.contains(y));
    if !is_on_keys || !left_table.scheme.routes_like(&right_table.scheme) {
        return None;
    }
    Some(Site::Divided {
        key: left_key.union(right_key).copied().collect(),
        table: Some(left_table.clone()),
    })
}
