//! What the test knows of each table: its columns, its partitioning and its random indexes.

use fastrand::Rng;
use itertools::Itertools;

use crate::partitioning::{Partitioning, date_types};
use crate::random::{COLUMNS, Choose, Field, Kind};

/// Every table's indexes have these names, so that a hint can name one without knowing the table.
pub const INDEX_NAMES: [&str; 3] = ["i0", "i1", "i2"];

/// Every table has a CHECK against this value of `b`, by which a write can be made to fail at any row.
pub const FORBIDDEN: &str = "99";

pub struct Table {
    pub name: &'static str,
    /// These are in the order of `COLUMNS`.
    pub columns: [Definition; 7],
    /// This is empty if the table has none.
    pub primary_key: Vec<&'static str>,
    pub partitioning: Option<Partitioning>,
    pub is_in_group: bool,
    pub indexes: Vec<Index>,
}

impl Table {
    /// Gives the values of a new row, other than its `id`.
    pub fn values(&self, rng: &mut Rng) -> Vec<&'static str> {
        let rest = self.columns[1..].iter();
        rest.map(|column| rng.pick(&column.values)).collect()
    }

    /// Draws a partitioning that suits the type of `d`.
    pub fn draw_partitioning(&self, rng: &mut Rng, has_two_levels: bool) -> Partitioning {
        let date_type = self.columns[Field::position("d")].ty;
        loop {
            let drawn = Partitioning::with_levels(rng, has_two_levels);
            if date_types(&drawn.clause).contains(&date_type) && (has_two_levels || drawn.one_level)
            {
                return drawn;
            }
        }
    }

    /// Whether each unique key that is partitioned with the table has all of these columns.
    pub fn keys_allow(&self, partitioning: &Partitioning) -> bool {
        let has_all = |key: &[&str]| {
            partitioning
                .columns
                .iter()
                .all(|column| key.contains(column))
        };
        let mut local_keys = self
            .indexes
            .iter()
            .filter(|index| index.is_unique && !index.is_global);
        (self.primary_key.is_empty() || has_all(&self.primary_key))
            && local_keys.all(|index| has_all(&index.whole_columns()))
    }

    /// Whether a column may decide the partition of a row or of an index's entry.
    pub fn is_partitioned_by(&self, column: &str) -> bool {
        let mut partitioned = self
            .indexes
            .iter()
            .filter(|index| !index.partition_clause.is_empty());
        self.partitioning
            .iter()
            .any(|it| it.columns.contains(&column))
            || partitioned.any(|index| index.columns.contains(&column))
    }

    /// Gives the columns of one of the table's keys, or any column if it has no key.
    pub fn any_key(&self, rng: &mut Rng) -> Key {
        let choice = rng.usize(..=self.indexes.len());
        match self.indexes.get(choice) {
            Some(index) => Key {
                name: index.name,
                columns: index.columns.clone(),
            },
            None if self.primary_key.is_empty() && !self.indexes.is_empty() => self.any_key(rng),
            None if self.primary_key.is_empty() => Key {
                name: "primary",
                columns: vec![rng.pick(&COLUMNS).name],
            },
            None => Key {
                name: "primary",
                columns: self.primary_key.clone(),
            },
        }
    }
}

/// An index or a primary key, as a query sees it.
pub struct Key {
    pub name: &'static str,
    pub columns: Vec<&'static str>,
}

pub struct Index {
    pub name: &'static str,
    pub is_unique: bool,
    pub is_global: bool,
    pub columns: Vec<&'static str>,
    /// The index is on only the first character of this column.
    pub prefixed: Option<&'static str>,
    pub storing: Vec<&'static str>,
    /// A global index may have a PARTITION BY clause of its own.
    pub partition_clause: String,
}

impl Index {
    pub fn new(rng: &mut Rng, name: &'static str, table: &Table) -> Self {
        let is_unique = rng.percent(30);
        let is_global = rng.bool();
        let own = (is_global && rng.percent(70)).then(|| table.draw_partitioning(rng, false));

        // An index starts with its own partition key. A unique one is wider, or few rows would fit.
        let leading = own.as_ref().map_or(Vec::new(), |own| own.columns.clone());
        let mut columns = leading.clone();
        let width = rng.pick(if is_unique {
            &[1, 2, 2, 3]
        } else {
            &[1, 1, 2, 3]
        });
        while columns.len() < width {
            columns.push(rng.pick(&COLUMNS).name);
        }

        // A local unique index must have the table's partition key. No partition key may be cut short.
        let mut whole = leading;
        if is_unique
            && !is_global
            && let Some(partitioning) = &table.partitioning
        {
            columns.extend(&partitioning.columns);
            whole.extend(&partitioning.columns);
        }
        let columns = columns.into_iter().unique().collect_vec();
        let may_be_cut = |column: &&str| ["s", "u"].contains(column) && !whole.contains(column);
        let prefixed = columns
            .iter()
            .copied()
            .find(may_be_cut)
            .filter(|_| rng.percent(35));

        let mut storing = Vec::new();
        if rng.percent(35) {
            storing = rng.some(&COLUMNS.map(|column| column.name));
            storing.retain(|column| !columns.contains(column));
        }
        Self {
            name,
            is_unique,
            is_global,
            columns,
            prefixed,
            storing,
            partition_clause: own.map_or(String::new(), |own| own.clause),
        }
    }

    pub fn whole_columns(&self) -> Vec<&'static str> {
        let columns = self.columns.iter().copied();
        columns
            .filter(|&column| Some(column) != self.prefixed)
            .collect()
    }

    /// Gives the index as CREATE TABLE and ALTER TABLE ... ADD take it.
    pub fn definition(&self) -> String {
        let scope = if self.is_global { "GLOBAL" } else { "LOCAL" };
        let mut text = format!("{} {scope}", self.bare_definition());
        if !self.storing.is_empty() {
            text += &format!(" STORING ({})", self.storing.join(", "));
        }
        format!("{text} {}", self.partition_clause)
    }

    /// Gives what the reference has in the index's place, which is only a unique one's constraint.
    pub fn constraint(&self) -> Option<String> {
        self.is_unique.then(|| self.bare_definition())
    }

    fn bare_definition(&self) -> String {
        let unique = if self.is_unique { "UNIQUE " } else { "" };
        let parts = self.columns.iter().map(|&column| {
            let length = if Some(column) == self.prefixed {
                "(1)"
            } else {
                ""
            };
            format!("{column}{length}")
        });
        format!("{unique}KEY {} ({})", self.name, parts.format(", "))
    }
}

/// A column of one table.
pub struct Definition {
    pub text: String,
    ty: &'static str,
    /// The rows draw their values from this list.
    pub values: Vec<&'static str>,
}

impl Definition {
    pub fn new(
        rng: &mut Rng,
        Field { name, kind }: Field,
        required: bool,
        date_types: &[&'static str],
    ) -> Self {
        let ty = rng.pick(match kind {
            Kind::Integer => &[
                "INT",
                "INT",
                "BIGINT",
                "TINYINT",
                "INT UNSIGNED",
                "BIGINT UNSIGNED",
            ][..],
            Kind::Fraction => &["DECIMAL(6,2)", "DECIMAL(6,2)", "DECIMAL(24,1)", "DOUBLE"],
            Kind::Text => &["VARCHAR(8)", "VARCHAR(20)", "CHAR(4)"],
            Kind::ExactText => &["VARCHAR(8) COLLATE utf8mb4_bin"],
            Kind::Date => date_types,
        });

        // The column holds the values that fit its type. At times it has fewer, or is skewed to one.
        let fits = |value: &&str| {
            !(ty.ends_with("UNSIGNED") && value.starts_with('-')
                || ty == "DATE" && value.contains(':'))
        };
        let mut values = kind.values().iter().copied().filter(fits).collect_vec();
        match rng.u32(..6) {
            0 => values = rng.some(&values),
            1 => values.extend([rng.pick(&values); 10]),
            _ => {}
        }
        if !required {
            values.extend(vec!["NULL"; rng.pick(&[0, 1, 2, 5])]);
        }
        Self {
            text: format!("{name} {ty}{}", if required { " NOT NULL" } else { "" }),
            ty,
            values,
        }
    }
}
