//! Seeded choices, and the columns and values that tables and queries share.

use fastrand::Rng;
use itertools::Itertools;

/// What a column holds. Its exact type differs from table to table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Fraction,
    /// Under `utf8mb4_general_ci`.
    Text,
    /// Under `utf8mb4_bin`.
    ExactText,
    Date,
}

pub type Column = (&'static str, Kind);

/// Every table and derived table has these, so an alias is all that a query needs to know of one.
/// In a table `id` is unique.
pub const COLUMNS: [Column; 7] = [
    ("id", Kind::Integer),
    ("a", Kind::Integer),
    ("b", Kind::Integer),
    ("n", Kind::Fraction),
    ("s", Kind::Text),
    ("u", Kind::ExactText),
    ("d", Kind::Date),
];

impl Kind {
    /// Distinct values in ascending order, to be the bounds of partitions.
    pub fn bounds(self) -> &'static [&'static str] {
        match self {
            Self::Integer | Self::Fraction => &["0", "1", "2", "3", "4", "5", "7", "12"],
            Self::Text => &["'1'", "'a'", "'AB'", "'b'", "'E'", "'z'"],
            Self::ExactText => &["'1'", "'A'", "'B'", "'a'", "'ab'", "'e'"],
            Self::Date => &[
                "'2021-12-31'",
                "'2022-01-01'",
                "'2022-06-15'",
                "'2023-01-01'",
                "'2024-02-29'",
            ],
        }
    }

    /// Few, so that joins match. Fractions are exact in binary, so a sum does not depend on its order.
    pub fn values(self) -> &'static [&'static str] {
        match self {
            Self::Integer => &["0", "1", "2", "3", "4", "5", "7", "12", "-1", "-3"],
            Self::Fraction => &["0", "1", "1.5", "2", "2.5", "3", "7", "-1", "-0.5"],
            Self::Text | Self::ExactText => &[
                "''", "'1'", "'2'", "'a'", "'A'", "'a '", "'ab'", "'Ab'", "'b'", "'B'", "'e'",
                "'é'", "'z'",
            ],
            Self::Date => &[
                "'2020-05-05'",
                "'2021-12-31'",
                "'2021-12-31 23:59:59'",
                "'2022-01-01'",
                "'2022-01-01 10:30:00'",
                "'2022-06-15'",
                "'2023-01-01'",
                "'2024-02-29'",
            ],
        }
    }
}

/// The same text for values that compare equal, since any of them may stand for a group.
pub fn canonical(value: &str) -> String {
    if value == "-0" {
        "0".into()
    } else {
        value.trim_end().to_lowercase().replace('é', "e")
    }
}

pub trait Choose {
    fn percent(&mut self, chance: u32) -> bool;
    fn pick<T: Clone>(&mut self, items: &[T]) -> T;
    /// At least one of `items`, in their order.
    fn some<T: Clone>(&mut self, items: &[T]) -> Vec<T>;
}

impl Choose for Rng {
    fn percent(&mut self, chance: u32) -> bool {
        self.u32(..100) < chance
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.usize(..items.len())].clone()
    }

    fn some<T: Clone>(&mut self, items: &[T]) -> Vec<T> {
        let certain = self.usize(..items.len());
        (0..items.len())
            .filter(|&at| at == certain || self.bool())
            .map(|at| items[at].clone())
            .collect_vec()
    }
}
