//! Exchanges: how rows move from one job to the next, and why they have to.

use std::sync::Arc;

use super::{FilterId, Side};
use crate::catalog::{ServerId, Table};
use crate::expr::Expr;

/// An `EXCHANGE OUT`, which is the top operator of every job but the root.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub route: Route,
    /// The values that decide a row's slice, for a route that has several.
    pub keys: Vec<Expr>,
    /// Where each granule of this exchange's job is worked on.
    pub placements: Arc<[Placement]>,
    pub reason: ExchangeReason,
    /// The runtime filters to build from the rows that pass, once the job has finished.
    pub publishes: Vec<ExchangeFilter>,
}

/// A runtime filter that holds every value of `key` that passed through an exchange.
#[derive(Clone, Debug)]
pub struct ExchangeFilter {
    pub id: FilterId,
    pub key: Expr,
}

/// How `EXCHANGE OUT` divides rows into slices. Where there are several, slice `n` is read by the
/// parent job's task for granule `n`.
#[derive(Clone, Debug)]
pub enum Route {
    /// There is one slice, and the parent job has one task.
    Gather,
    /// There is one slice, which every task of the parent job reads.
    Broadcast,
    /// A hash of the keys picks the slice.
    Hash { buckets: usize },
    /// The same, except for the keys that have one of the `popular` hashes. The join's build side
    /// copies their rows to every slice, and its probe side deals them out in turn.
    HybridHash {
        buckets: usize,
        popular: Arc<[u64]>,
        side: Side,
    },
    /// PKEY: there is a slice for each partition of this table, picked by its partition function.
    PartitionKey(Arc<Table>),
    /// The rows of a temp table stay as they are divided. Each task writes one slice, which has the
    /// number of its own granule, and any number of jobs may read it.
    Keep { granules: usize },
}

impl Route {
    /// The number of slices that each task divides its rows into.
    pub fn slices(&self) -> usize {
        match self {
            Self::Gather | Self::Broadcast => 1,
            Self::Hash { buckets } | Self::HybridHash { buckets, .. } => *buckets,
            Self::Keep { granules } => *granules,
            Self::PartitionKey(table) => table.partition_count(),
        }
    }
}

/// Where the task for one granule of a job runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Static pruning ruled the granule out, so it has no task.
    Pruned,
    /// The task reads only slices or duplicate tables, which any server can read.
    AnyServer,
    /// The task must run on this server, which leads the partitions that it scans.
    OnServer(ServerId),
}

/// How a join's matching rows are brought into the same task: its distribution method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinStrategy {
    /// Nothing moves, as the inputs are already co-located. This is a partition-wise join.
    InPlace,
    /// This side is sent to the other side's partitions.
    Partition(Side),
    /// This side is hashed as an earlier exchange has hashed the other.
    Hash(Side),
    /// Both sides are hashed on the join's keys.
    HashBoth,
    /// This side is copied to every task of the other.
    Broadcast(Side),
    /// Both sides are sent to one task.
    Gather,
}

impl JoinStrategy {
    /// The same strategy for a join whose inputs have been swapped.
    pub fn flipped(self) -> Self {
        match self {
            Self::Partition(side) => Self::Partition(side.other()),
            Self::Hash(side) => Self::Hash(side.other()),
            Self::Broadcast(side) => Self::Broadcast(side.other()),
            Self::InPlace | Self::HashBoth | Self::Gather => self,
        }
    }
}

/// Identifies a join in a logical plan. Joins are counted from 0, each after those in its inputs.
pub type JoinNumber = usize;

/// Why an exchange is in the plan. It is kept as data, and only EXPLAIN puts it into words.
#[derive(Clone, Debug)]
pub enum ExchangeReason {
    /// The session reads the result in one task.
    Result,
    /// One task divides the rows of a write among the partitions that they go to.
    Write,
    /// The root job learns that the tasks of a write have ended. No row moves.
    WriteEnded,
    /// One task merges the runs that the tasks below have sorted.
    MergeSort,
    /// One task counts the rows for a LIMIT.
    Limit,
    /// A semi join that looks up the rows that it gives must do so from one task.
    SemiJoinLookup,
    /// A join has so many keys to look up that they go to the rows, in place of calls for the rows.
    ManyLookups,
    /// A recursive CTE runs in one task.
    Recursion,
    /// This many operators read a subquery that could give each of them different rows.
    TempTable { readers: usize },
    /// A union's branches are gathered into one task.
    UnionInOneTask,
    /// A union's branches are hashed, so that they are all divided alike.
    UnionByHash,
    /// An aggregate with no GROUP BY gives its one row in one task.
    ScalarAggregate,
    /// A window with no PARTITION BY needs all rows in one task.
    UnpartitionedWindow,
    /// The rows of one group may be in several tasks, as the input is distributed by another key.
    Grouping(Distribution),
    /// The same holds for the rows of one window partition.
    Window(Distribution),
    /// The exchange is part of a join's strategy.
    Join {
        join: JoinNumber,
        strategy: JoinStrategy,
        /// It is `None` if the join could have run in place.
        obstacle: Option<Obstacle>,
        /// A hint asked for this strategy, so its cost did not decide.
        hinted: bool,
    },
}

/// What keeps a join from running where its inputs already are.
#[derive(Clone, Debug)]
pub enum Obstacle {
    /// The join has no equality, so any row may match a row in any other task.
    NoEquality,
    /// These inputs are distributed by keys that the join does not equate.
    NotOnKeys(Vec<Distribution>),
    /// The left and right inputs are divided in different ways.
    DifferentDistributions([Distribution; 2]),
    /// The inputs are partitioned alike, but a pair of partitions is led by two servers.
    LeadersApart {
        partition: String,
        servers: [ServerId; 2],
    },
}

/// How an operator's rows are divided among tasks, as far as a reason needs to say.
#[derive(Clone, Debug)]
pub enum Distribution {
    /// There is a task for each partition of this table.
    Partitioned(Arc<Table>),
    /// An earlier exchange has hashed the rows.
    Hashed,
    /// One task on this server has all the rows.
    OnServer(ServerId),
}
