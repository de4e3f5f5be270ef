//! A statement's hints, and what became of each.

use super::Strategy;
use crate::expr::ColumnSet;

/// A table that a hint names, known by its columns.
pub type TableRef = ColumnSet;

#[derive(Clone, Debug, Default)]
pub struct Hints(pub Vec<Hint>);

#[derive(Clone, Debug)]
pub struct Hint {
    pub text: String,
    /// `None` if it could not be understood.
    pub kind: Option<HintKind>,
    /// Why it was not obeyed; `None` once it has been.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug)]
pub enum HintKind {
    Parallel(usize),
    /// `leading` or `ordered`.
    Order(Vec<JoinTree>),
    Method {
        tables: Vec<TableRef>,
        hash: bool,
    },
    Distribute(TableRef, Strategy),
}

#[derive(Clone, Debug)]
pub enum JoinTree {
    Table(TableRef),
    /// Joined from left to right.
    Group(Vec<JoinTree>),
}

impl Hints {
    /// The hints that were understood, with their numbers.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &HintKind)> {
        self.0
            .iter()
            .enumerate()
            .filter_map(|(number, hint)| Some((number, hint.kind.as_ref()?)))
    }

    pub fn degree(&self) -> Option<usize> {
        self.iter()
            .filter_map(|(_, kind)| {
                if let HintKind::Parallel(degree) = kind {
                    Some(*degree)
                } else {
                    None
                }
            })
            .max()
    }

    pub fn obeyed(&mut self, number: usize) {
        self.0[number].refusal = None;
    }

    pub fn refused(&mut self, number: usize, why: impl Into<String>) {
        self.0[number].refusal = Some(why.into());
    }
}
