//! Counts what is left out of a file or changed in it, and puts that into words.

use std::collections::BTreeMap;

use super::MAX_STATEMENT_BYTES;
use super::collector::MAX_DEFINITION_BYTES;
use super::connection::{MAX_TRANSACTION_BYTES, MAX_TRANSACTION_STATEMENTS};
use super::recorder::{MAX_CONNECTIONS, MAX_OPEN_BYTES};
use super::settings::{MAX_SETTING_BYTES, MAX_SETTINGS};
use super::shapes::{MAX_SHAPE_BYTES, MAX_SHAPES};

/// Something that may happen many times in a file, and gets one note.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    Call,
    Load,
    Definition,
    WriteFile,
    Unknown,
    UnknownPrepared,
    Failed,
    BadRow,
    NoDigest,
    NoBegin,
    NoEnd,
    LongStatement,
    LongTransaction,
    TooManyShapes,
    TooManySettings,
    TooManyDefinitions,
    TooManyConnections,
}

#[derive(Default)]
pub struct Remarks(BTreeMap<Remark, Tally>);

struct Tally {
    count: u64,
    first_line: usize,
}

impl Remarks {
    pub fn add(&mut self, remark: Remark, line: usize, count: u64) {
        let tally = self.0.entry(remark).or_insert(Tally {
            count: 0,
            first_line: line,
        });
        tally.count = tally.count.saturating_add(count);
        tally.first_line = tally.first_line.min(line);
    }

    /// Returns a note for each kind of remark on the file `name`.
    pub fn notes(&self, name: &str) -> Vec<String> {
        let mut notes = Vec::new();
        for (remark, tally) in &self.0 {
            let Tally { count, first_line } = tally;
            let (noun, explanation) = remark.wording();
            let counted = match count {
                1 => format!("1 {noun}, at line {first_line},"),
                _ => format!("{count} {noun}s, the first at line {first_line},"),
            };
            let was = if *count == 1 { "was" } else { "were" };
            notes.push(format!("In {name}, {counted} {was} {explanation}."));
        }
        notes
    }
}

impl Remark {
    /// Returns what is counted, and what was done with it.
    fn wording(self) -> (&'static str, String) {
        let left_out = |reason: &str| format!("left out, because {reason}");
        match self {
            Self::Call => (
                "CALL statement",
                left_out("the file does not show what a procedure runs"),
            ),
            Self::Load => (
                "LOAD DATA statement",
                left_out("the file does not show the rows"),
            ),
            Self::Definition => (
                "DDL statement",
                left_out("the advice is for the tables as they are"),
            ),
            Self::WriteFile => (
                "SELECT INTO OUTFILE statement",
                left_out("a workload cannot write a file"),
            ),
            Self::Unknown => (
                "statement",
                left_out("the first word is not one that shoal knows"),
            ),
            Self::UnknownPrepared => (
                "EXECUTE statement",
                left_out("the prepared text is not known"),
            ),
            Self::Failed => ("statement", left_out("the server reported an error")),
            Self::BadRow => ("row", left_out("the cells do not match the header")),
            Self::NoDigest => (
                "statement",
                left_out("the server kept no text, as happens when its table of digests is full"),
            ),
            Self::NoBegin => (
                "connection",
                "already in a transaction or had autocommit off, so the statements before a COMMIT \
                 or ROLLBACK count as one transaction"
                    .into(),
            ),
            Self::NoEnd => (
                "transaction",
                "still open at the end, and taken as committed".into(),
            ),
            Self::LongStatement => (
                "statement",
                format!("cut off at {} MiB, and will fail", MAX_STATEMENT_BYTES >> 20),
            ),
            Self::LongTransaction => (
                "transaction",
                format!(
                    "counted as several, because one may hold {MAX_TRANSACTION_STATEMENTS} \
                     statements or {} MiB, and all the open ones {} MiB",
                    MAX_TRANSACTION_BYTES >> 20,
                    MAX_OPEN_BYTES >> 20
                ),
            ),
            Self::TooManyShapes => (
                "statement",
                left_out(&format!(
                    "a workload may have {MAX_SHAPES} shapes, or {} MiB of them",
                    MAX_SHAPE_BYTES >> 20
                )),
            ),
            Self::TooManySettings => (
                "SET statement",
                format!(
                    "beyond a connection's limit of {MAX_SETTINGS} settings or {} KiB, so the \
                     oldest settings were forgotten",
                    MAX_SETTING_BYTES >> 10
                ),
            ),
            Self::TooManyDefinitions => (
                "CREATE statement",
                left_out(&format!(
                    "a workload may have {} MiB of them",
                    MAX_DEFINITION_BYTES >> 20
                )),
            ),
            Self::TooManyConnections => (
                "idle connection",
                format!(
                    "taken as closed, because {MAX_CONNECTIONS} may be open, with {} MiB in all",
                    MAX_OPEN_BYTES >> 20
                ),
            ),
        }
    }
}
