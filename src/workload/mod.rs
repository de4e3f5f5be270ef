//! A workload: what an application runs, and how often.
//!
//! A file is read once, as a stream, and only a sample of its transactions is kept.
//!
//! ```text
//!            ┌ script ──────┐
//!            ├ general_log ─┤
//! format ────┼ slow_log ────┼── recorder ── connection ── collector ── kinds ── sample
//!            ├ digests ─────┤   which       which         which        a reservoir
//!            └ audit ───────┘   connection  transaction   shapes       for each kind
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `lines`, `export` | cut a log into lines, and a saved result into rows |
//! | `external_sort` | puts an audit's rows in order |
//! | `digest_text` | respells a digest as SQL |
//! | `tokens`, `action` | tell from a statement's first words what it does |
//! | `settings`, `prepared` | follow a connection's SET and PREPARE statements |
//! | `shapes` | numbers the shapes |
//! | `reservoir`, `thinning` | choose among one kind's transactions, and among the kinds |
//! | `notes` | counts what is left out, and puts that into words |

mod action;
mod audit;
mod collector;
mod connection;
mod digest_text;
mod digests;
mod export;
mod external_sort;
mod format;
mod general_log;
mod kinds;
mod lines;
mod notes;
mod prepared;
mod recorder;
mod reservoir;
mod sample;
mod script;
mod settings;
mod shapes;
mod slow_log;
#[cfg(test)]
mod tests;
mod thinning;
mod tokens;

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Result, error};
use collector::Collector;
use export::View;
use format::Format;
use kinds::Kinds;
use shapes::ShapeTable;

/// A statement is cut off at this many bytes.
const MAX_STATEMENT_BYTES: usize = 1 << 20;

/// Weights are limited so that the weighted totals stay finite.
const MAX_WEIGHT: f64 = 1e15;

/// The seed of every random choice, so that the same files give the same sample.
const SEED: u64 = 0x5A0A1;

/// The statements to design for, which are read from scripts and logs.
#[derive(Default)]
pub struct Workload {
    /// Each shape of statement that reads or writes rows.
    pub(crate) shapes: Vec<Shape>,
    /// The statements with which a script makes tables and views for its own use.
    pub(crate) definitions: Vec<Statement>,
    /// What the files could not show or what was left out of them, in whole sentences.
    pub(crate) notes: Vec<String>,
    definition_bytes: usize,
    shape_table: ShapeTable,
    kinds: Kinds,
}

/// A position in [`Workload::shapes`].
pub type ShapeId = usize;

/// The statements that differ only in their values.
pub struct Shape {
    pub text: String,
    /// The sum of the weights of its statements.
    pub weight: f64,
    /// Where the first of them is, as in `app.log:12`.
    pub origin: String,
}

/// A statement, with what it needs of its connection.
#[derive(Clone)]
pub struct Statement {
    /// It has `?` for each value that the file lacks, and `(...)` for a list that the file lacks.
    pub sql: String,
    pub origin: String,
    /// The current database, if the file tells it.
    pub database: Option<Arc<str>>,
    /// The SET statements that are in force, in the order in which to run them.
    pub settings: Arc<[String]>,
}

/// The transactions whose statements have the same shapes.
pub struct TransactionKind {
    /// How many transactions the samples stand for together.
    pub weight: f64,
    /// There is at least one.
    pub samples: Vec<Transaction>,
}

/// One transaction, without its BEGIN and COMMIT. An autocommitted statement is one.
#[derive(Clone)]
pub struct Transaction {
    /// The share of its kind's weight that it stands for.
    pub share: f64,
    pub statements: Vec<(ShapeId, Statement)>,
    pub is_rolled_back: bool,
}

impl Workload {
    /// Makes a workload that has no statements.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a script, a log, or an export of digests or of an audit. The content tells which it is.
    /// `name` is what messages call it.
    ///
    /// After an error, the workload may hold a part of the file.
    pub fn read(&mut self, name: &str, mut file: impl Read) -> Result<()> {
        self.read_stream(name, &mut file)
    }

    fn read_stream(&mut self, name: &str, file: &mut dyn Read) -> Result<()> {
        // A byte order mark is dropped, and UTF-16 that has one is decoded. Other bytes stay as they are.
        let mut file = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file);

        // The start of the file is read twice: to tell the format, and then with the rest.
        let mut head = Vec::new();
        let read = file
            .by_ref()
            .take(format::HEAD_BYTES)
            .read_to_end(&mut head);
        read.map_err(|cause| cannot_read(name, cause))?;
        let format = Format::detect(&head, name)?;
        let input = &mut BufReader::with_capacity(64 << 10, head.as_slice().chain(file));

        let collector = Collector::new(self, name);
        match format {
            Format::Script => script::read(input, collector),
            Format::GeneralLog => general_log::read(input, collector),
            Format::SlowLog => slow_log::read(input, collector),
            Format::Export(header) => match header.view {
                View::Digests => digests::read(input, &header, collector),
                View::Audit => audit::read(input, &header, collector),
            },
        }
    }

    /// Draws about `budget` statements, in whole transactions, that stand for the whole workload.
    ///
    /// The kinds, and the samples of each, are in the order of the files.
    pub(crate) fn sample(&self, budget: usize) -> Vec<TransactionKind> {
        sample::draw(&self.kinds, budget)
    }
}

fn cannot_read(name: &str, cause: io::Error) -> Error {
    error!(FileRead, "Cannot read {name}: {cause}")
}

/// Adds to an error the place in a file that caused it.
fn at_line(error: Error, name: &str, line: usize) -> Error {
    error.with_suffix(format!(" (in {name} at line {line})"))
}
