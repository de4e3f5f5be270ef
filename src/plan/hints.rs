//! A statement's optimizer hints, and whether each was obeyed.

use super::JoinStrategy;
use crate::expr::ColumnSet;
use crate::vector::ColumnId;

/// A table that a hint names. It is known by its columns, which stay the same under any rewrite.
pub type TableRef = ColumnSet;

/// A hint's position among the statement's hints.
pub type HintNumber = usize;

#[derive(Clone, Debug, Default)]
pub struct Hints(pub Vec<Hint>);

#[derive(Clone, Debug)]
pub struct Hint {
    /// The hint as the user wrote it.
    pub text: String,
    /// It is `None` for a hint that could not be understood.
    pub kind: Option<HintKind>,
    /// Why the hint was not obeyed. The pass that obeys it sets this to `None`.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug)]
pub enum HintKind {
    /// `parallel(n)`: the degree of parallelism.
    Parallel(usize),
    /// `leading` or `ordered`: the tables to join first, in this order.
    Order(Vec<JoinTree>),
    /// `use_hash` or `use_nl`: whether the joins of these tables use a hash table.
    Method { tables: Vec<TableRef>, hash: bool },
    /// `pq_distribute`: the strategy of the join that has this table as its right input.
    Distribute(TableRef, JoinStrategy),
    /// Which indexes the scan with this identity may use.
    Index(ColumnId, IndexHint),
}

/// A hint about a table's indexes. Each is given by its position among them, and `None` stands for the
/// table itself, which is in the order of its primary key.
#[derive(Clone, Debug)]
pub enum IndexHint {
    /// `index`, USE INDEX or FORCE INDEX: the scan must read one of these.
    Use(Vec<Option<usize>>),
    /// `no_index` or IGNORE INDEX: it must not search any of these.
    Ignore(Vec<Option<usize>>),
}

/// An item of a `leading` hint.
#[derive(Clone, Debug)]
pub enum JoinTree {
    Table(TableRef),
    /// Items in parentheses, which are joined to each other first, from left to right.
    Nested(Vec<JoinTree>),
}

impl Hints {
    /// The hints that were understood, with their numbers.
    pub fn understood(&self) -> impl Iterator<Item = (HintNumber, &HintKind)> {
        let numbered = self.0.iter().enumerate();
        numbered.filter_map(|(number, hint)| Some((number, hint.kind.as_ref()?)))
    }

    /// The greatest degree that a `parallel` hint asks for.
    pub fn degree(&self) -> Option<usize> {
        let degrees = self.understood().filter_map(|(_, kind)| match kind {
            HintKind::Parallel(degree) => Some(*degree),
            _ => None,
        });
        degrees.max()
    }

    pub fn is_obeyed(&self, number: HintNumber) -> bool {
        self.0[number].refusal.is_none()
    }

    pub fn mark_obeyed(&mut self, number: HintNumber) {
        self.0[number].refusal = None;
    }

    pub fn mark_refused(&mut self, number: HintNumber, reason: impl Into<String>) {
        self.0[number].refusal = Some(reason.into());
    }
}
