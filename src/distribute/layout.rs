//! How an operator's rows are divided among tasks.

use std::sync::Arc;

use crate::catalog::{ServerId, Table};
use crate::expr::Expr;
use crate::plan::{Home, Lying, Obstacle};

#[derive(Clone)]
pub enum Layout {
    /// One task has them all.
    Whole(ServerId),
    /// Any task can have them all with no exchange: constants, or a duplicate table.
    Everywhere,
    Spread(Spread),
}

/// A task for each group of rows.
#[derive(Clone)]
pub struct Spread {
    /// The table whose partitions the groups are. Without one they are the buckets of a hash.
    pub table: Option<Arc<Table>>,
    /// For each value that decides a row's group, the expressions that are known to equal it.
    pub keys: Vec<Vec<Expr>>,
    pub homes: Arc<[Home]>,
}

/// Whether two expressions give values that are stored, compared and hashed alike.
pub fn same_value(a: &Expr, b: &Expr) -> bool {
    a.kind == b.kind && a.ty.encoding() == b.ty.encoding()
}

impl Layout {
    pub fn is_at(&self, server: ServerId) -> bool {
        matches!(self, Self::Everywhere) || matches!(self, Self::Whole(own) if *own == server)
    }

    /// Whether nothing above could use one and not the other.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Everywhere, _) => true,
            (Self::Whole(a), Self::Whole(b)) => a == b,
            (Self::Spread(a), Self::Spread(b)) => {
                a.keys == b.keys
                    && a.table.as_ref().map(Arc::as_ptr) == b.table.as_ref().map(Arc::as_ptr)
            }
            _ => false,
        }
    }

    pub fn tasks(&self) -> usize {
        match self {
            Self::Spread(spread) => spread
                .homes
                .iter()
                .filter(|&&home| home != Home::Pruned)
                .count(),
            _ => 1,
        }
    }

    pub fn lying(&self, root: ServerId) -> Lying {
        match self {
            Self::Whole(server) => Lying::On(*server),
            Self::Everywhere => Lying::On(root),
            Self::Spread(spread) => spread
                .table
                .clone()
                .map_or(Lying::Hashed, Lying::Partitioned),
        }
    }
}

impl Spread {
    /// For each of its keys, the place of an equal value among `values`.
    pub fn keys_among<'a>(
        &self,
        values: impl Iterator<Item = &'a Expr> + Clone,
    ) -> Option<Vec<usize>> {
        self.keys
            .iter()
            .map(|equals| {
                values
                    .clone()
                    .position(|value| equals.iter().any(|key| same_value(key, value)))
            })
            .collect()
    }

    pub fn divides_like(&self, other: &Self) -> bool {
        match (&self.table, &other.table) {
            (Some(a), Some(b)) => a.schema.scheme.routes_like(&b.schema.scheme),
            (a, b) => a.is_none() && b.is_none() && self.keys.len() == other.keys.len(),
        }
    }

    /// Where tasks that read a group of each would run. `has_task` says, of whether each side has the
    /// group, whether there is one. It fails if a task would scan two servers' partitions.
    pub fn homes_with(
        &self,
        other: &Self,
        has_task: impl Fn(bool, bool) -> bool,
    ) -> Result<Arc<[Home]>, Obstacle> {
        let each =
            self.homes
                .iter()
                .zip(other.homes.iter())
                .enumerate()
                .map(|(group, (&a, &b))| match (a, b) {
                    _ if !has_task(a != Home::Pruned, b != Home::Pruned) => Ok(Home::Pruned),
                    (Home::At(x), Home::At(y)) if x != y => {
                        let name = self
                            .table
                            .as_ref()
                            .map(|table| table.schema.scheme.names[group].clone());
                        Err(Obstacle::Leaders(name.unwrap_or_default(), x, y))
                    }
                    (Home::At(_), _) | (_, Home::Pruned) => Ok(a),
                    _ => Ok(b),
                });
        each.collect()
    }
}
