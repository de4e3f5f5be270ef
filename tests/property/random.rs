//! Seeded choices, and the columns and values that tables and queries share.
//!
//! Rows, partition bounds and the constants in queries all come from the short lists here, so a
//! condition often lands exactly on a bound. A list given to `pick` repeats an item to make it likelier.

use fastrand::Rng;

/// What a column holds. Its exact type differs from table to table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Fraction,
    /// The text is compared under the database's collation, which ignores case and accents.
    Text,
    /// The text is compared under `utf8mb4_bin`.
    ExactText,
    Date,
}

/// A column of a table, or of a query's result.
#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
}

impl Field {
    const fn new(name: &'static str, kind: Kind) -> Self {
        Self { name, kind }
    }

    /// Finds one of `COLUMNS` by its name.
    pub fn named(name: &str) -> Self {
        COLUMNS[Self::position(name)]
    }

    pub fn position(name: &str) -> usize {
        let found = COLUMNS.iter().position(|column| column.name == name);
        found.expect("the name is in COLUMNS")
    }
}

/// Every table and derived table has these, so an alias is all that a query needs to know of one.
/// In a table `id` is unique, until a history of writes begins.
pub const COLUMNS: [Field; 7] = [
    Field::new("id", Kind::Integer),
    Field::new("a", Kind::Integer),
    Field::new("b", Kind::Integer),
    Field::new("n", Kind::Fraction),
    Field::new("s", Kind::Text),
    Field::new("u", Kind::ExactText),
    Field::new("d", Kind::Date),
];

impl Kind {
    /// These values are distinct and ascending, so they can be the bounds of partitions.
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

    /// The values are few, so that joins find matches. The fractions are exact in binary, so
    /// a sum does not depend on its order.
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
                "'2022-00-00'",
                "'2022-01-00'",
                "'2022-06-00 10:30:00'",
                "'2022-01-01'",
                "'2022-01-01 10:30:00'",
                "'2022-06-15'",
                "'2023-01-01'",
                "'2024-02-29'",
            ],
        }
    }
}

/// Gives the same text for values that compare equal, since any of them may stand for a group.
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
    /// Returns `text` with the given chance in a hundred, and otherwise the empty string.
    fn maybe(&mut self, chance: u32, text: &'static str) -> &'static str;
    /// Chooses at least one of `items`, and keeps their order.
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
        let mut chosen = Vec::new();
        for (at, item) in items.iter().enumerate() {
            if at == certain || self.bool() {
                chosen.push(item.clone());
            }
        }
        chosen
    }

    fn maybe(&mut self, chance: u32, text: &'static str) -> &'static str {
        if self.percent(chance) { text } else { "" }
    }
}
