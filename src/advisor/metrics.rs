//! What a trial measures of each statement, and the score by which trials are compared.

use std::ops::AddAssign;

/// In the score, a task counts as this many bytes across servers. They stand for its messages.
const BYTES_PER_TASK: f64 = 256.0;

/// In the score, a scanned row counts as this many bytes across servers.
const BYTES_PER_SCANNED_ROW: f64 = 0.5;

/// The work of one statement or of a whole workload. The counts are floats, because they get
/// multiplied by weights.
#[derive(Clone, Copy, Default)]
pub struct Metrics {
    /// The bytes that went from one server to another.
    pub bytes_remote: f64,
    pub tasks: f64,
    /// The partitions that the scans were left with after static pruning.
    pub partitions_read: f64,
    pub rows_scanned: f64,
    /// The time that the tasks would take on separate machines, according to the network model.
    pub modelled_us: f64,
}

impl Metrics {
    /// Returns the work of running the statement `weight` times.
    pub fn weighted(self, weight: f64) -> Self {
        Self {
            bytes_remote: self.bytes_remote * weight,
            tasks: self.tasks * weight,
            partitions_read: self.partitions_read * weight,
            rows_scanned: self.rows_scanned * weight,
            modelled_us: self.modelled_us * weight,
        }
    }

    /// Sums the work up in one number, of which less is better. Time is left out, so that the
    /// advice is the same on every run.
    pub fn score(self) -> f64 {
        self.bytes_remote + BYTES_PER_TASK * self.tasks + BYTES_PER_SCANNED_ROW * self.rows_scanned
    }

    /// Says in words what [`Self::score`] computes.
    pub fn score_formula() -> String {
        format!(
            "The score is the bytes, plus {BYTES_PER_TASK} for each task and \
             {BYTES_PER_SCANNED_ROW} for each row scanned."
        )
    }
}

impl AddAssign for Metrics {
    fn add_assign(&mut self, other: Self) {
        self.bytes_remote += other.bytes_remote;
        self.tasks += other.tasks;
        self.partitions_read += other.partitions_read;
        self.rows_scanned += other.rows_scanned;
        self.modelled_us += other.modelled_us;
    }
}
