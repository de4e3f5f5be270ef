//! The profile of a workload: which rows each sampled transaction reads and writes.
//!
//! It is made by running the sample once, on the current design, and holds under every other. Where a row
//! lies under a design follows from its values, so the profile lets a design be costed without being built.
//!
//! | Module | Job |
//! |---|---|
//! | this file | the profile as data |
//! | `record` | running the sample |
//! | `touches` | the rows of one statement |
//! | `usage` | the columns that a shape of statement filters, joins and groups by |

mod record;
mod touches;
mod usage;

use std::collections::{BTreeMap, BTreeSet};

use super::tables::TableId;
use crate::error::Error;
use crate::workload::{ShapeId, Statement};

pub use record::{OutlinedKind, record};
pub use touches::{Check, KnownRow, RowNumber, Touches, Write};
pub use usage::Usage;

#[derive(Default)]
pub struct Profile {
    pub kinds: Vec<Kind>,
    pub shapes: BTreeMap<ShapeId, ShapeProfile>,
    /// For each table, the rows that statements touch.
    pub rows: Vec<Vec<KnownRow>>,
    /// The tables that statements touch.
    pub tables: BTreeSet<TableId>,
    /// The statements that failed, by their shapes.
    pub skipped: BTreeMap<ShapeId, Skipped>,
    /// Whether any statement had markers, for which values were drawn.
    pub has_markers: bool,
    /// Whether any transaction was also run with other keys than its own.
    pub has_redrawn_literals: bool,
}

/// The samples of one kind of transaction.
pub struct Kind {
    pub samples: Vec<Sample>,
    pub tables: BTreeSet<TableId>,
}

/// One transaction that stands for `weight` others.
pub struct Sample {
    pub weight: f64,
    pub steps: Vec<Step>,
    pub is_rolled_back: bool,
    /// Whether the data has the rows that it writes and refers to. If not, running it does not show
    /// what it does in production, and it can only be estimated.
    pub is_measurable: bool,
}

/// One statement of a sample.
pub struct Step {
    pub shape: ShapeId,
    /// It has all its values.
    pub statement: Statement,
    /// The id that it has to generate.
    pub insert_id: Option<u64>,
    /// The DELETEs that make room for its rows, if the data has them already.
    pub clearing: Vec<String>,
    pub touches: Touches,
    /// The rows that it read under the current design.
    pub rows_scanned: usize,
}

pub struct ShapeProfile {
    pub weight: f64,
    /// The statement that is planned for all those of the shape. It reads a middling number of rows.
    pub example: Statement,
    pub usage: Usage,
}

pub struct Skipped {
    pub weight: f64,
    pub statement: Statement,
    pub error: Error,
}

impl Profile {
    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.kinds.iter().flat_map(|kind| &kind.samples)
    }

    /// Lists every statement that ran, with its weight.
    pub fn steps(&self) -> impl Iterator<Item = (f64, &Step)> {
        self.samples()
            .flat_map(|sample| sample.steps.iter().map(|step| (sample.weight, step)))
    }
}
