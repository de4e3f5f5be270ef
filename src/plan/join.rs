//! Joins: their kinds, their sides and their keys.

use super::{FilterId, HintNumber, JoinStrategy};
use crate::expr::{ColumnSet, Comparison, Expr, ScalarOp};
use crate::vector::ColumnId;

/// One of a join's two inputs. The optimizer swaps them freely, so they need not be as written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The build side, which is read whole into a hash table.
    Left,
    /// The probe side, which streams past that table.
    Right,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    /// The side's position among a join's inputs, and in any pair that has an item for each side.
    pub fn index(self) -> usize {
        self as usize
    }

    pub fn other(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }
}

/// What a join gives. The side in a variant is the kept side: the one whose rows it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    /// It gives each pair of rows that match.
    Inner,
    /// It also gives the kept side's rows that have no match, padded with NULLs.
    Outer(Side),
    /// It does that for both sides.
    Full,
    /// It gives, once, each kept row that has a match, as EXISTS and IN need.
    Semi(Side),
    /// It gives each kept row that has no match, as NOT EXISTS and NOT IN need.
    Anti(Side),
    /// It gives each kept row once, with a new column that says whether it has a match. This serves
    /// a subquery whose truth is needed as a value, such as one under OR.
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

    /// Whether the join must know, for each row of `side`, if it has any match at all. Such a side
    /// cannot be broadcast, since each copy of a row would meet only some of its matches.
    pub fn tracks_matches(self, side: Side) -> bool {
        self.keeps_unmatched(side) || self == Self::Semi(side)
    }

    /// Whether the join may give NULLs in place of a row of `side`.
    pub fn pads(self, side: Side) -> bool {
        self == Self::Full || self == Self::Outer(side.other())
    }

    /// The kept side of an outer, semi, anti or mark join. Inner and full joins have none.
    pub fn kept_side(self) -> Option<Side> {
        match self {
            Self::Inner | Self::Full => None,
            Self::Outer(kept) | Self::Semi(kept) | Self::Anti(kept) | Self::Mark(kept, _) => {
                Some(kept)
            }
        }
    }

    /// Whether the join's rows have the columns of both sides.
    pub fn gives_pairs(self) -> bool {
        matches!(self, Self::Inner | Self::Outer(_) | Self::Full)
    }

    /// Whether the join may give any row, given whether each input has one.
    pub fn may_give_rows(self, left_has_rows: bool, right_has_rows: bool) -> bool {
        match (left_has_rows, right_has_rows) {
            (true, true) => true,
            (true, false) => self.keeps_unmatched(Side::Left),
            (false, true) => self.keeps_unmatched(Side::Right),
            (false, false) => false,
        }
    }

    fn flipped(self) -> Self {
        match self {
            Self::Inner | Self::Full => self,
            Self::Outer(kept) => Self::Outer(kept.other()),
            Self::Semi(kept) => Self::Semi(kept.other()),
            Self::Anti(kept) => Self::Anti(kept.other()),
            Self::Mark(kept, mark) => Self::Mark(kept.other(), mark),
        }
    }
}

/// Two rows match when all of a join's `keys` are equal and all of its `conditions` hold.
#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    /// The equalities to hash on. The optimizer moves them here from `conditions`.
    pub keys: Vec<JoinKey>,
    pub conditions: Vec<Expr>,
    /// The comparison of IN, ANY or ALL, which makes an anti or mark join null-aware.
    ///
    /// A match needs it to be true, but it has three outcomes where a condition has two. If it is
    /// true for no pair and NULL for some, the row is neither in nor out: `1 NOT IN (2, NULL)` is
    /// NULL, so an anti join drops that row, and a mark join marks it NULL.
    pub null_aware: Option<Expr>,
    /// The right input reads the left's columns. Decorrelation leaves no such join.
    pub lateral: bool,
    pub hinted: Option<HintedStrategy>,
    /// The method that a hint asks for. Under a nested loop the equalities stay among the conditions,
    /// unless they can be looked up.
    pub hinted_method: Option<JoinMethod>,
    /// The right input is a scan that looks up the left input's keys, and reads no other rows.
    pub is_lookup: bool,
    /// Every task has the same left input, so the job builds one hash table for them all.
    pub shared_build: bool,
    /// The runtime filters to make from the hash table, for scans on the probe side.
    pub publishes: Vec<JoinFilter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinMethod {
    Hash,
    NestedLoop,
}

/// The strategy that a `pq_distribute` hint asks of a join.
#[derive(Clone, Copy, Debug)]
pub struct HintedStrategy {
    pub strategy: JoinStrategy,
    pub hint: HintNumber,
}

/// A runtime filter that holds the build side's values of one of a join's keys.
#[derive(Clone, Copy, Debug)]
pub struct JoinFilter {
    pub id: FilterId,
    /// The key's position in [`Join::keys`].
    pub key: usize,
    /// Under PX, a scan in a job below uses it too, and so needs the keys of all the workers.
    pub crosses_jobs: bool,
}

/// An equality between a value of the left input and a value of the right.
#[derive(Clone, Debug, PartialEq)]
pub struct JoinKey {
    pub sides: [Expr; 2],
    /// The equality is `<=>`, for which NULL matches NULL.
    pub null_safe: bool,
}

impl JoinKey {
    /// The key that `condition` amounts to, if it equates a value of the `left` columns with a
    /// value of the `right` ones.
    pub fn of(condition: &Expr, left: &ColumnSet, right: &ColumnSet) -> Option<Self> {
        let (comparison, first, second) = condition.as_comparison()?;
        if !matches!(comparison, Comparison::Eq | Comparison::NullSafeEq) || condition.is_volatile()
        {
            return None;
        }

        let is_value_of =
            |expr: &Expr, columns: &ColumnSet| expr.uses_any(columns) && expr.uses_only(columns);
        let sides = if is_value_of(first, left) && is_value_of(second, right) {
            [first.clone(), second.clone()]
        } else if is_value_of(second, left) && is_value_of(first, right) {
            [second.clone(), first.clone()]
        } else {
            return None;
        };
        Some(Self {
            sides,
            null_safe: comparison == Comparison::NullSafeEq,
        })
    }

    pub fn side(&self, side: Side) -> &Expr {
        &self.sides[side.index()]
    }
}

impl Join {
    pub fn new(kind: JoinKind, conditions: Vec<Expr>) -> Self {
        Self {
            kind,
            keys: Vec::new(),
            conditions,
            null_aware: None,
            lateral: false,
            hinted: None,
            hinted_method: None,
            is_lookup: false,
            shared_build: false,
            publishes: Vec::new(),
        }
    }

    /// The same join for inputs that have been swapped.
    pub fn flipped(mut self) -> Self {
        self.kind = self.kind.flipped();
        for key in &mut self.keys {
            key.sides.reverse();
        }
        if let Some(hinted) = &mut self.hinted {
            hinted.strategy = hinted.strategy.flipped();
        }
        self
    }

    /// One side's value in each key.
    pub fn keys_of(&self, side: Side) -> impl Iterator<Item = &Expr> + Clone {
        self.keys.iter().map(move |key| key.side(side))
    }

    /// The conditions, and the null-aware comparison if there is one.
    pub fn predicates(&self) -> impl Iterator<Item = &Expr> {
        self.conditions.iter().chain(&self.null_aware)
    }

    /// The join's name in EXPLAIN, such as `HASH RIGHT ANTI JOIN NA`.
    pub(super) fn name(&self) -> String {
        let is_hashed = self.is_hashed();
        let method = if is_hashed && !self.is_lookup {
            "HASH"
        } else {
            "NESTED-LOOP"
        };
        let side = if self.kind.kept_side() == Some(Side::Right) {
            "RIGHT "
        } else {
            ""
        };
        let kind = match self.kind {
            JoinKind::Inner => "",
            JoinKind::Full => "FULL OUTER ",
            JoinKind::Outer(_) => "OUTER ",
            JoinKind::Semi(_) => "SEMI ",
            JoinKind::Anti(_) => "ANTI ",
            JoinKind::Mark(..) => "MARK ",
        };

        let suffix = if self.null_aware.is_some() {
            " NA"
        } else if !is_hashed && self.conditions.is_empty() {
            " CARTESIAN"
        } else {
            ""
        };
        format!("{method} {side}{kind}JOIN{suffix}")
    }

    /// Whether there are equalities to hash on, as keys or as the null-aware comparison.
    fn is_hashed(&self) -> bool {
        let is_equality = |part: &Expr| matches!(part.as_comparison(), Some((Comparison::Eq, ..)));
        let is_all_equalities =
            |test: &Expr| test.clone().split(&ScalarOp::And).iter().all(is_equality);
        !self.keys.is_empty() || self.null_aware.as_ref().is_some_and(is_all_equalities)
    }
}
