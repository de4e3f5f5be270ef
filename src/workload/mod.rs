//! A workload: what an application runs, and how often.

use std::io::Read;
use std::sync::Arc;

use crate::error::Result;

/// The statements to design for, which are read from scripts and logs.
#[derive(Default)]
pub struct Workload {
    /// Each shape of statement that reads or writes rows.
    pub(crate) shapes: Vec<Shape>,
    /// The statements with which a script makes tables and views for its own use.
    pub(crate) definitions: Vec<Statement>,
    /// What the files could not show or what was left out of them, in whole sentences.
    pub(crate) notes: Vec<String>,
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
    /// Adds a script or a log. `name` is what messages call it.
    pub fn read(&mut self, name: &str, file: impl Read) -> Result<()> {
        todo!()
    }

    /// Draws about `budget` statements, in whole transactions, that stand for the whole workload.
    pub(crate) fn sample(&self, budget: usize) -> Vec<TransactionKind> {
        todo!()
    }
}
