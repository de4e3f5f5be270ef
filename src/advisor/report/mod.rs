//! What the advisor found, as data. The text, the JSON and the HTML page are all views of it.
//!
//! | Files | Job |
//! |---|---|
//! | `text`, `json`, `html` | the three views |
//! | `content` | the sentences and the grids that the text and the page share |
//! | `pictures` | the page's charts, as SVG |
//! | `figures` | amounts and shares as people read them |

mod content;
pub mod figures;
mod html;
mod json;
mod pictures;
#[cfg(test)]
mod tests;
mod text;

use crate::catalog::Model;

pub struct Report {
    /// The conclusion, in a sentence.
    pub verdict: String,
    pub model: Model,
    pub servers: usize,
    pub coverage: Coverage,
    /// Whether the figures are estimates, and not measured on a copy of the data.
    pub is_estimated: bool,
    /// Says in a sentence or two where the figures come from.
    pub basis: String,
    /// The current design comes first.
    pub designs: Vec<DesignReport>,
    /// The position in `designs` of the one to use. It is 0 if nothing should change.
    pub best: usize,
    /// The tables that the workload uses.
    pub tables: Vec<TableAdvice>,
    /// The statements that the best design makes worse, with the greatest weighted loss first.
    pub regressions: Vec<Regression>,
    /// Changes to the application, with the greatest gain first.
    pub suggestions: Vec<Suggestion>,
    /// What the data or the workload could not show, in whole sentences.
    pub caveats: Vec<String>,
    /// The statements that apply the best design. There are none if that is the current one.
    pub script: String,
}

/// How much of the workload the advice rests on.
pub struct Coverage {
    /// The statements and the transactions that use tables. Each counts by its weight.
    pub statements: f64,
    pub transactions: f64,
    pub shapes: usize,
    /// The transactions that were run for each design, which stand for all the others.
    pub replayed_transactions: usize,
    /// The share of `statements` that could be run, from 0 to 1.
    pub covered_share: f64,
    /// The shapes that could not be run, the heaviest first.
    pub skipped: Vec<SkippedShape>,
}

pub struct SkippedShape {
    /// Where it was first seen, as in `app.log:12`.
    pub origin: String,
    pub statement: String,
    /// The weight of the statements that were skipped.
    pub weight: f64,
    pub error: String,
}

/// The figures of one design, for the whole workload.
pub struct DesignReport {
    pub name: String,
    /// The design with the lowest score has rank 1.
    pub rank: usize,
    /// How it lays out each of [`Report::tables`], as in `hash(customer_id) x8 in by_customer`.
    pub layouts: Vec<String>,
    /// Every design has the same terms, in the same order.
    pub terms: Vec<ScoreTerm>,
    /// The sum of the terms' points. Less is better.
    pub score: f64,
    /// The share of all transactions that read and write on one server only.
    pub one_server_share: f64,
    /// The share of the transactions that write whose writes are all on one server. It is `None` if
    /// none writes.
    pub one_phase_share: Option<f64>,
    /// Each server's share of the work, which is modelled, and of the stored bytes.
    pub load: Vec<f64>,
    pub storage: Vec<f64>,
    /// The bytes from each server to each other one, measured while the sample ran on a copy.
    pub traffic: Vec<Vec<f64>>,
}

/// One thing that the score counts.
pub struct ScoreTerm {
    /// Its name in the plural, as in `round trips`.
    pub name: &'static str,
    pub amount: f64,
    /// The points for each one of `amount`.
    pub weight: f64,
}

impl ScoreTerm {
    pub fn points(&self) -> f64 {
        self.amount * self.weight
    }
}

/// What the best design does with one table, and why.
pub struct TableAdvice {
    pub database: String,
    pub name: String,
    pub is_changed: bool,
    /// It is one or more whole sentences. A design of the user's own has none.
    pub reason: String,
    pub runner_up: Option<RunnerUp>,
}

/// The next best way to lay out a table, with the rest of the design as it is.
pub struct RunnerUp {
    pub layout: String,
    /// Why it lost, in a whole sentence.
    pub reason: String,
}

/// A shape of statement that costs more under the best design.
pub struct Regression {
    pub origin: String,
    pub statement: String,
    pub weight: f64,
    pub before: StatementFigures,
    pub after: StatementFigures,
}

/// The mean figures for one run of a statement.
#[derive(Clone, Copy)]
pub struct StatementFigures {
    pub partitions: f64,
    pub round_trips: f64,
    pub bytes: f64,
    pub points: f64,
}

/// A change to the application that would gain more than a design can.
pub struct Suggestion {
    /// The change, as an order in a whole sentence.
    pub change: String,
    /// The statement that it is about and where that was first seen, if it is about one.
    pub statement: Option<String>,
    pub origin: Option<String>,
    /// What it would gain, in a whole sentence. Its figures are estimates.
    pub gain: String,
    /// The share of the best design's score that it would save.
    pub saved_share: f64,
}
