//! How rows move between jobs, and why.

use std::sync::Arc;

use super::FilterId;
use crate::catalog::{ServerId, Table};
use crate::expr::Expr;

#[derive(Clone, Debug)]
pub struct Exchange {
    pub route: Route,
    /// The values that the route goes by.
    pub keys: Vec<Expr>,
    /// Where each group of the job below runs.
    pub homes: Arc<[Home]>,
    pub why: Why,
    /// Filters to make from all of its rows, each with its key.
    pub publishes: Vec<(FilterId, Expr)>,
}

/// Where `EXCHANGE OUT` puts a row: slice `n` is read by the parent's task for group `n`.
#[derive(Clone, Debug)]
pub enum Route {
    /// One slice, for a parent with one task.
    Gather,
    /// One slice, which every task of the parent reads.
    Broadcast,
    Hash(usize),
    /// As this table is partitioned.
    PartitionKey(Arc<Table>),
}

impl Route {
    pub fn slices(&self) -> usize {
        match self {
            Self::Gather | Self::Broadcast => 1,
            Self::Hash(count) => *count,
            Self::PartitionKey(table) => table.partitions.len(),
        }
    }
}

/// Where one group of a job's inputs is worked on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// Ruled out at planning.
    Pruned,
    /// It reads only slices, which any server can fetch.
    Anywhere,
    /// It scans partitions that this server leads.
    At(ServerId),
}

/// How a join's inputs meet, named as `pq_distribute` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Nothing moves.
    InPlace,
    /// The side goes to the other's partitions.
    Partition(super::Side),
    /// The side is hashed as the other already is.
    Hash(super::Side),
    HashBoth,
    Broadcast(super::Side),
    Gather,
}

impl Strategy {
    pub fn flipped(self) -> Self {
        match self {
            Self::Partition(side) => Self::Partition(side.other()),
            Self::Hash(side) => Self::Hash(side.other()),
            Self::Broadcast(side) => Self::Broadcast(side.other()),
            same => same,
        }
    }

    pub fn name(self) -> &'static str {
        use super::Side::{Left, Right};
        match self {
            Self::InPlace => "NONE NONE",
            Self::Partition(Left) => "PARTITION NONE",
            Self::Partition(Right) => "NONE PARTITION",
            Self::Hash(Left) => "HASH NONE",
            Self::Hash(Right) => "NONE HASH",
            Self::HashBoth => "HASH HASH",
            Self::Broadcast(Left) => "BROADCAST NONE",
            Self::Broadcast(Right) => "NONE BROADCAST",
            Self::Gather => "LOCAL LOCAL",
        }
    }
}

/// The reason for an exchange, kept as data: most statements are never asked for it.
#[derive(Clone, Debug)]
pub enum Why {
    /// Said in full, as in "the result goes to the session".
    Plainly(&'static str),
    /// A grouping or a window, by name, lacks the key by which the rows lie.
    Lacks(&'static str, Lying),
    Join {
        obstacle: Obstacle,
        chosen: Strategy,
        costs: Vec<(Strategy, f64)>,
    },
}

/// What keeps a join from running where its inputs lie.
#[derive(Clone, Debug)]
pub enum Obstacle {
    NoEquality,
    /// The join does not match the key by which these inputs lie.
    Lacks(Vec<Lying>),
    /// The inputs are divided differently.
    Unlike([Lying; 2]),
    /// This partition's leaders are on two servers.
    Leaders(String, ServerId, ServerId),
    /// Nothing does.
    None,
}

/// How an operator's rows are divided among tasks.
#[derive(Clone, Debug)]
pub enum Lying {
    Partitioned(Arc<Table>),
    Hashed,
    On(ServerId),
}
