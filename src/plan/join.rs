//! Joins: their kinds, their sides and their keys.

use super::{FilterId, Strategy};
use crate::expr::{ColumnSet, Comparison, Expr, Op};
use crate::vector::ColumnId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The input that is built into a table.
    Left,
    /// The input that probes it.
    Right,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub fn index(self) -> usize {
        self as usize
    }

    pub fn other(self) -> Self {
        if self == Self::Left {
            Self::Right
        } else {
            Self::Left
        }
    }
}

/// A side here is the one whose rows are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Outer(Side),
    Full,
    Semi(Side),
    Anti(Side),
    /// Each row once, with a column that says whether it has a match.
    Mark(Side, ColumnId),
}

impl JoinKind {
    /// Whether a row of `side` that has no match still gives a row.
    pub fn keeps_unmatched(self, side: Side) -> bool {
        match self {
            Self::Inner | Self::Semi(_) => false,
            Self::Outer(kept) | Self::Anti(kept) | Self::Mark(kept, _) => kept == side,
            Self::Full => true,
        }
    }

    /// Whether what a row of `side` gives depends on all of its matches together. Such a side must
    /// not be copied to several tasks.
    pub fn tracks(self, side: Side) -> bool {
        self.keeps_unmatched(side) || self == Self::Semi(side)
    }

    /// Whether the columns of `side` may be made NULL.
    pub fn pads(self, side: Side) -> bool {
        self == Self::Full || self == Self::Outer(side.other())
    }

    pub fn gives_pairs(self) -> bool {
        matches!(self, Self::Inner | Self::Outer(_) | Self::Full)
    }

    pub fn may_give_rows(self, left: bool, right: bool) -> bool {
        (left && (right || self.keeps_unmatched(Side::Left)))
            || (right && self.keeps_unmatched(Side::Right))
    }

    fn flipped(self) -> Self {
        match self {
            Self::Inner | Self::Full => self,
            Self::Outer(side) => Self::Outer(side.other()),
            Self::Semi(side) => Self::Semi(side.other()),
            Self::Anti(side) => Self::Anti(side.other()),
            Self::Mark(side, column) => Self::Mark(side.other(), column),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    /// Equalities between the sides. The optimizer takes them out of `conditions`.
    pub keys: Vec<JoinKey>,
    pub conditions: Vec<Expr>,
    /// The comparison of IN, ANY or ALL, for an anti or mark join. Unlike a condition it has three
    /// outcomes: a row that it leaves unknown, and never makes true, is neither in nor out.
    pub test: Option<Expr>,
    /// The right input reads the left's columns. No such join is left after decorrelation.
    pub lateral: bool,
    /// The strategy that a hint asks for, and that hint's number.
    pub hinted: Option<(Strategy, usize)>,
    /// A hint forbids a hash table, so equalities stay among the conditions.
    pub nested_loop: bool,
    /// Every task has the same left input, so one table is built for them all.
    pub shared: bool,
    /// The filters that the built side publishes, each with the number of its key.
    pub publishes: Vec<(FilterId, usize)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JoinKey {
    /// By [`Side::index`].
    pub sides: [Expr; 2],
    /// NULL matches NULL.
    pub null_safe: bool,
}

impl JoinKey {
    /// The key that `condition` is, if it equates something of the left's columns with the right's.
    pub fn of(condition: &Expr, left: &ColumnSet, right: &ColumnSet) -> Option<Self> {
        let (op @ (Comparison::Eq | Comparison::NullSafeEq), a, b) = condition.as_comparison()?
        else {
            return None;
        };
        let fits = |a: &Expr, b: &Expr| {
            a.uses_any(left) && a.uses_only(left) && b.uses_any(right) && b.uses_only(right)
        };
        let sides = [[a, b], [b, a]]
            .into_iter()
            .find(|[a, b]| fits(a, b) && !condition.is_volatile())?;
        Some(Self {
            sides: sides.map(Expr::clone),
            null_safe: op == Comparison::NullSafeEq,
        })
    }
}

impl Join {
    pub fn new(kind: JoinKind, conditions: Vec<Expr>) -> Self {
        let (keys, publishes) = (Vec::new(), Vec::new());
        Self {
            kind,
            keys,
            conditions,
            test: None,
            lateral: false,
            hinted: None,
            nested_loop: false,
            shared: false,
            publishes,
        }
    }

    /// The same join, for its inputs exchanged.
    pub fn flipped(mut self) -> Self {
        self.keys.iter_mut().for_each(|key| key.sides.reverse());
        Self {
            kind: self.kind.flipped(),
            hinted: self.hinted.map(|(how, hint)| (how.flipped(), hint)),
            ..self
        }
    }

    pub(super) fn name(&self) -> String {
        let hashed = !self.keys.is_empty()
            || self.test.as_ref().is_some_and(|test| {
                test.clone()
                    .split(&Op::And)
                    .iter()
                    .all(|part| matches!(part.as_comparison(), Some((Comparison::Eq, ..))))
            });
        let kind = match self.kind {
            JoinKind::Inner => "",
            JoinKind::Full => "FULL OUTER ",
            JoinKind::Outer(_) => "OUTER ",
            JoinKind::Semi(_) => "SEMI ",
            JoinKind::Anti(_) => "ANTI ",
            JoinKind::Mark(..) => "MARK ",
        };
        let side = if self.kind != JoinKind::Full && self.kind.tracks(Side::Right) {
            "RIGHT "
        } else {
            ""
        };
        let note = match self.test {
            Some(_) => " NA",
            None if !hashed && self.conditions.is_empty() => " CARTESIAN",
            None => "",
        };
        format!(
            "{} {side}{kind}JOIN{note}",
            if hashed { "HASH" } else { "NESTED-LOOP" }
        )
    }

    pub fn keys_of(&self, side: Side) -> impl Iterator<Item = &Expr> + Clone {
        self.keys.iter().map(move |key| &key.sides[side.index()])
    }
}
