//! What a design may do with one table.

/// A table's layout, and a place for each of its keys and indexes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Choice {
    pub layout: Layout,
    /// There is one for each of the table's present indexes. That of the primary key is for the index
    /// that keeps it unique, if the layout needs one.
    pub indexes: Vec<IndexPlace>,
}

/// How a table is partitioned. The numbers are the positions of columns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layout {
    /// It stays as it is.
    Keep,
    /// It stays whole, on one server with the other small tables that it is used with.
    Together,
    /// Every server gets a full copy.
    Duplicate,
    /// It is hashed, in the table group of the column's domain.
    Hash(usize),
    /// Each period of time has a partition, which is hashed into subpartitions.
    RangeThenHash { time: usize, key: usize },
    /// The same levels the other way round, which lets it join the table group of its key.
    HashThenRange { key: usize, time: usize },
}

impl Layout {
    /// The column that it hashes.
    pub fn key(self) -> Option<usize> {
        match self {
            Self::Hash(key) | Self::RangeThenHash { key, .. } | Self::HashThenRange { key, .. } => {
                Some(key)
            }
            Self::Keep | Self::Together | Self::Duplicate => None,
        }
    }

    /// The column that it cuts into ranges.
    pub fn time(self) -> Option<usize> {
        match self {
            Self::RangeThenHash { time, .. } | Self::HashThenRange { time, .. } => Some(time),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum IndexPlace {
    /// It stays as it is defined.
    Unchanged,
    Local,
    /// It is global, and in one partition.
    Global,
    /// It is global, and hashed by the column at this position.
    Partitioned(usize),
    /// No index keeps the old primary key unique. That is only ever suggested, since it gives up a constraint.
    Omitted,
}
