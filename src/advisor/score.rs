//! What is counted of a workload under a design, and the score that is made of the counts.
//!
//! The weights are a judgement, and no measurement. A point is about the time of one round trip within a
//! data centre. Time itself is left out, so that the advice does not depend on the machine.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use super::report::ScoreTerm;
use crate::workload::ShapeId;

const STATEMENT: f64 = 1.0;
/// Besides its round trips, each participant logs three times, and holds its locks for longer.
const TWO_PHASE_COMMIT: f64 = 4.0;
/// A commit waits, with its locks held, until every copy of a duplicate table has replayed it.
const DUPLICATE_COPY: f64 = 50.0;
/// The proxy has to carry a transaction's state to each further server that it reads or writes on.
const FURTHER_SERVER: f64 = 1.0;
const ROUND_TRIP: f64 = 1.0;
const TASK: f64 = 0.5;
const PARTITION: f64 = 0.25;
const BYTE: f64 = 0.001;
const ROW_READ: f64 = 0.0005;
const ROW_WRITTEN: f64 = 0.2;

/// A server may have this many times its even share of the work, and of the bytes, at no cost.
const TOLERATED_LOAD: f64 = 1.2;
const TOLERATED_STORAGE: f64 = 1.3;

/// Each further even share of the bytes adds this many times the points of all the work.
const STORAGE_PENALTY: f64 = 2.0;

/// The names of the terms that the findings single out.
pub mod term {
    pub const BYTES: &str = "bytes across servers";
    pub const ROUND_TRIPS: &str = "round trips";
    pub const PARTITIONS: &str = "partitions probed";
    pub const ROWS_READ: &str = "rows read";
    pub const UNEVEN_LOAD: &str = "uneven load";
    pub const UNEVEN_STORAGE: &str = "uneven storage";
}

/// The work of a statement or of many. The counts are floats, since they are weighted and expected.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub statements: f64,
    pub two_phase_commits: f64,
    /// For each commit that writes a duplicate table, the copies that it waits for.
    pub duplicate_copies: f64,
    /// The servers that each transaction uses, besides its first.
    pub further_servers: f64,
    pub round_trips: f64,
    /// The tasks of jobs other than the root.
    pub tasks: f64,
    pub partitions: f64,
    /// The bytes that went from one server to another.
    pub bytes: f64,
    pub rows_read: f64,
    /// The rows and index entries that were added or removed. An update does both.
    pub rows_written: f64,
}

impl Work {
    pub fn times(self, factor: f64) -> Self {
        Self {
            statements: self.statements * factor,
            two_phase_commits: self.two_phase_commits * factor,
            duplicate_copies: self.duplicate_copies * factor,
            further_servers: self.further_servers * factor,
            round_trips: self.round_trips * factor,
            tasks: self.tasks * factor,
            partitions: self.partitions * factor,
            bytes: self.bytes * factor,
            rows_read: self.rows_read * factor,
            rows_written: self.rows_written * factor,
        }
    }

    /// The points for what keeps a server busy.
    pub fn server_points(self) -> f64 {
        STATEMENT * self.statements
            + TASK * self.tasks
            + PARTITION * self.partitions
            + ROW_READ * self.rows_read
            + ROW_WRITTEN * self.rows_written
    }

    pub fn byte_points(self) -> f64 {
        BYTE * self.bytes
    }

    /// The points for all of the work, with the waiting for other servers.
    pub fn points(self) -> f64 {
        self.server_points()
            + TWO_PHASE_COMMIT * self.two_phase_commits
            + DUPLICATE_COPY * self.duplicate_copies
            + FURTHER_SERVER * self.further_servers
            + ROUND_TRIP * self.round_trips
            + self.byte_points()
    }
}

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        self.statements += other.statements;
        self.two_phase_commits += other.two_phase_commits;
        self.duplicate_copies += other.duplicate_copies;
        self.further_servers += other.further_servers;
        self.round_trips += other.round_trips;
        self.tasks += other.tasks;
        self.partitions += other.partitions;
        self.bytes += other.bytes;
        self.rows_read += other.rows_read;
        self.rows_written += other.rows_written;
    }
}

/// What one run of a transaction does.
#[derive(Default)]
pub struct TransactionCost {
    /// The work of each statement. The commit counts with the statements that bring its servers in.
    pub statements: Vec<(ShapeId, Work)>,
    /// The chance that it reads and writes on one server only.
    pub on_one_server: f64,
    /// The chance that it commits in one phase, if it commits any writes.
    pub in_one_phase: Option<f64>,
}

/// The weighted sums over many transactions.
#[derive(Clone, Default)]
pub struct Totals {
    pub work: Work,
    pub work_by_shape: BTreeMap<ShapeId, Work>,
    pub transactions: f64,
    pub on_one_server: f64,
    pub writing: f64,
    pub in_one_phase: f64,
}

impl Totals {
    pub fn add(&mut self, cost: &TransactionCost, weight: f64) {
        for &(shape, work) in &cost.statements {
            self.work += work.times(weight);
            *self.work_by_shape.entry(shape).or_default() += work.times(weight);
        }
        self.transactions += weight;
        self.on_one_server += weight * cost.on_one_server;
        if let Some(chance) = cost.in_one_phase {
            self.writing += weight;
            self.in_one_phase += weight * chance;
        }
    }

    pub fn one_server_share(&self) -> f64 {
        self.on_one_server / self.transactions
    }

    pub fn one_phase_share(&self) -> Option<f64> {
        (self.writing > 0.0).then(|| self.in_one_phase / self.writing)
    }
}

/// All that a design's score is made of.
#[derive(Clone, Copy)]
pub struct Score {
    pub work: Work,
    /// How many times its even share the busiest server has of the work, and the fullest of the bytes.
    pub load_skew: f64,
    pub storage_skew: f64,
}

impl Score {
    /// Less is better.
    pub fn points(self) -> f64 {
        self.work.points() + self.uneven_load() + self.uneven_storage()
    }

    /// A cluster is as fast as its busiest server. So the time that the others stand idle counts as work.
    fn uneven_load(self) -> f64 {
        self.work.server_points() * (self.load_skew - TOLERATED_LOAD).max(0.0)
    }

    /// A cluster is also only as large as its fullest server. Without this, the winner would be a design
    /// that puts every row on one server, or on all of them.
    fn uneven_storage(self) -> f64 {
        STORAGE_PENALTY * self.work.points() * (self.storage_skew - TOLERATED_STORAGE).max(0.0)
    }

    pub fn terms(self) -> Vec<ScoreTerm> {
        let work = self.work;
        let terms = [
            ("statements", work.statements, STATEMENT),
            (
                "two-phase commits",
                work.two_phase_commits,
                TWO_PHASE_COMMIT,
            ),
            (
                "waits for duplicate tables",
                work.duplicate_copies,
                DUPLICATE_COPY,
            ),
            (
                "visits to further servers",
                work.further_servers,
                FURTHER_SERVER,
            ),
            (term::ROUND_TRIPS, work.round_trips, ROUND_TRIP),
            ("tasks", work.tasks, TASK),
            (term::PARTITIONS, work.partitions, PARTITION),
            (term::BYTES, work.bytes, BYTE),
            (term::ROWS_READ, work.rows_read, ROW_READ),
            ("rows written", work.rows_written, ROW_WRITTEN),
            (term::UNEVEN_LOAD, self.uneven_load(), 1.0),
            (term::UNEVEN_STORAGE, self.uneven_storage(), 1.0),
        ];
        let terms = terms.into_iter().map(|(name, amount, weight)| ScoreTerm {
            name,
            amount,
            weight,
        });
        terms.collect()
    }
}
