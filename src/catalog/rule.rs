//! One level of a table's partitioning, and the function that routes rows within it by HASH, KEY,
//! RANGE or LIST. `scheme` puts two such levels together.
//!
//! Here a *part* is a partition or a subpartition, whichever the level has, and it is known by its
//! position in the level.

use std::cmp::Ordering;
use std::sync::OnceLock;

use super::key_hash::{hash_key_column, oceanbase_word};
use crate::error::Result;
use crate::expr::{Expr, evaluate_all};
use crate::types::{Type, Value};
use crate::vector::{ABSENT, Batch, KeyTable, Vector};

/// The word after PARTITION BY or SUBPARTITION BY.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartitionMethod {
    /// The absolute value of an integer expression, modulo the number of parts, picks the part.
    Hash,
    /// A hash of some columns, modulo the number of parts, picks the part.
    Key,
    Range,
    RangeColumns,
    List,
    ListColumns,
}

impl PartitionMethod {
    /// Whether the method takes a list of columns, and not one integer expression.
    pub fn takes_columns(self) -> bool {
        matches!(self, Self::Key | Self::RangeColumns | Self::ListColumns)
    }

    pub fn is_hash_or_key(self) -> bool {
        matches!(self, Self::Hash | Self::Key)
    }

    pub fn is_range(self) -> bool {
        matches!(self, Self::Range | Self::RangeColumns)
    }

    /// Returns the method as SQL spells it, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hash => "hash",
            Self::Key => "key",
            Self::Range => "range",
            Self::RangeColumns => "range columns",
            Self::List => "list",
            Self::ListColumns => "list columns",
        }
    }
}

/// One part of a level: a partition or a subpartition, as its definition declares it.
#[derive(Clone, Debug)]
pub struct DeclaredPartition {
    pub name: String,
    pub bound: PartitionBound,
}

impl DeclaredPartition {
    /// Returns the rows of values in the part's `VALUES IN` clause. Any other part has none.
    pub fn listed_values(&self) -> &[Vec<Value>] {
        match &self.bound {
            PartitionBound::Listed(rows) => rows,
            PartitionBound::Hashed | PartitionBound::LessThan(_) | PartitionBound::Default => &[],
        }
    }
}

/// Which rows a part holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PartitionBound {
    /// The part holds whatever hashes to its position.
    Hashed,
    /// `VALUES LESS THAN`, with one limit for each key. `None` stands for MAXVALUE.
    LessThan(Vec<Option<Value>>),
    /// `VALUES IN`. Each row of the list has one value for each key.
    Listed(Vec<Vec<Value>>),
    /// `VALUES IN (DEFAULT)`, which holds what no other part lists.
    Default,
}

/// How one level of partitioning divides rows among its parts.
#[derive(Debug)]
pub struct PartitionRule {
    pub method: PartitionMethod,
    /// The partition key, as expressions over the table's columns, whose ids are their positions.
    pub keys: Vec<Expr>,
    /// The keys as SQL.
    pub keys_sql: String,
    /// A *part* is a partition as declared at one level: a PARTITION at the first, or a SUBPARTITION
    /// at the second. The parts of a RANGE are in the order of their bounds.
    pub parts: Vec<DeclaredPartition>,
    /// The lookup for a LIST, which is made when the first row is routed.
    list_lookup: OnceLock<ListLookup>,
}

/// All the values that the parts of a LIST name, in a form for finding a row's part.
#[derive(Debug)]
struct ListLookup {
    table: KeyTable,
    /// The part that lists each key of `table`, by the key's number.
    part_of_key: Vec<u32>,
}

impl PartitionRule {
    pub fn new(
        method: PartitionMethod,
        keys: Vec<Expr>,
        keys_sql: String,
        parts: Vec<DeclaredPartition>,
    ) -> Self {
        Self {
            method,
            keys,
            keys_sql,
            parts,
            list_lookup: OnceLock::new(),
        }
    }

    /// Returns each row's part, or [`ABSENT`] for a row that no part holds. The column ids of
    /// `batch` are positions in the table.
    pub fn route(&self, batch: &Batch) -> Result<Vec<u32>> {
        let keys = evaluate_all(&self.keys, batch)?;
        Ok(self.route_keys(&keys, batch.rows))
    }

    /// Does the same as [`Self::route`], given the values of the keys.
    pub fn route_keys(&self, keys: &[Vector], rows: usize) -> Vec<u32> {
        match self.method {
            PartitionMethod::Hash => self.route_by_hash(&keys[0], rows),
            PartitionMethod::Key => self.route_by_key(keys, rows),
            PartitionMethod::Range | PartitionMethod::RangeColumns => {
                self.route_by_range(keys, rows)
            }
            PartitionMethod::List | PartitionMethod::ListColumns => self.route_by_list(keys, rows),
        }
    }

    /// Whether both rules have the same method and bounds, as a table group demands. Their keys
    /// may differ.
    pub fn has_same_bounds(&self, other: &Self) -> bool {
        let bounds = self.parts.iter().map(|part| &part.bound);
        let other_bounds = other.parts.iter().map(|part| &part.bound);
        self.method == other.method && bounds.eq(other_bounds)
    }

    /// Orders the values of the keys against a range's bound, lexicographically. If there are
    /// fewer values than keys, only that prefix is compared. NULL is below every limit.
    pub fn compare_to_bound(&self, values: &[Value], bound: &[Option<Value>]) -> Ordering {
        for ((value, limit), key) in values.iter().zip(bound).zip(&self.keys) {
            let order = match limit {
                Some(limit) => value.compare(limit, key.ty.collation()),
                None => Ordering::Less,
            };
            if order.is_ne() {
                return order;
            }
        }
        Ordering::Equal
    }

    /// HASH takes the key's value itself for the hash, as OceanBase stores it. NULL counts as 0.
    fn route_by_hash(&self, key: &Vector, rows: usize) -> Vec<u32> {
        // Of the types that HASH allows, only a YEAR is stored differently in OceanBase.
        let ty = self.keys[0].ty;
        if key.nulls.is_none()
            && ty != Type::Year
            && let Some(values) = key.i64s()
        {
            return self.parts_by_modulo(values.iter().copied());
        }
        self.parts_by_modulo((0..rows).map(|row| {
            if key.is_null(row) {
                0
            } else {
                oceanbase_word(key.exact(row).as_i128() as i64, ty)
            }
        }))
    }

    fn route_by_key(&self, keys: &[Vector], rows: usize) -> Vec<u32> {
        let mut hashes = vec![0; rows];
        for (values, key) in keys.iter().zip(&self.keys) {
            hash_key_column(values, key.ty, &mut hashes);
        }
        self.parts_by_modulo(hashes.into_iter().map(|hash| hash as i64))
    }

    /// Returns the absolute value of each hash, modulo the number of parts.
    fn parts_by_modulo(&self, hashes: impl Iterator<Item = i64>) -> Vec<u32> {
        let count = self.parts.len() as u64;
        let hashes = hashes.map(|hash| hash.saturating_abs() as u64);
        // A mask is much cheaper than a division.
        if count.is_power_of_two() {
            hashes.map(|hash| (hash & (count - 1)) as u32).collect()
        } else {
            hashes.map(|hash| (hash % count) as u32).collect()
        }
    }

    /// Finds for each row, by binary search, the first part whose bound is above the row's key.
    fn route_by_range(&self, keys: &[Vector], rows: usize) -> Vec<u32> {
        let part_or_absent = |position: usize| {
            if position < self.parts.len() {
                position as u32
            } else {
                ABSENT
            }
        };

        // One key without NULLs is searched for among plain integers, if there are enough rows to
        // repay listing those.
        if let [key] = keys
            && key.nulls.is_none()
            && rows > self.parts.len()
            && let Some(values) = key.i64s()
            && let Some(bounds) = self.integer_bounds()
        {
            return values
                .iter()
                .map(|value| part_or_absent(bounds.partition_point(|bound| bound <= value)))
                .collect();
        }

        // Any other key is compared as a row of values.
        let mut destinations = Vec::with_capacity(rows);
        let mut values: Vec<Value> = Vec::new();
        for row in 0..rows {
            values.clear();
            values.extend(keys.iter().map(|key| key.value(row)));
            let position = self.parts.partition_point(|part| match &part.bound {
                PartitionBound::LessThan(bound) => self.compare_to_bound(&values, bound).is_ge(),
                _ => unreachable!("every part of a RANGE has an upper bound"),
            });
            destinations.push(part_or_absent(position));
        }
        destinations
    }

    /// Returns a RANGE's bounds other than MAXVALUE, if each is one integer of up to 64 bits.
    fn integer_bounds(&self) -> Option<Vec<i64>> {
        let mut bounds = Vec::with_capacity(self.parts.len());
        for part in &self.parts {
            let PartitionBound::LessThan(limits) = &part.bound else {
                unreachable!("every part of a RANGE has an upper bound");
            };
            match limits.as_slice() {
                [Some(limit)] => bounds.push(limit.as_i64()?),
                [None] => {}
                _ => return None,
            }
        }
        Some(bounds)
    }

    /// Finds the part that lists each row's key, or else the DEFAULT part if there is one.
    fn route_by_list(&self, keys: &[Vector], rows: usize) -> Vec<u32> {
        let lookup = self.list_lookup.get_or_init(|| self.make_list_lookup());
        let is_default = |part: &DeclaredPartition| part.bound == PartitionBound::Default;
        let default_part = match self.parts.iter().rposition(is_default) {
            Some(position) => position as u32,
            None => ABSENT,
        };

        // The number of a key that is not in the table is `ABSENT`, which is beyond all the others.
        let part_of = |key_number: u32| match lookup.part_of_key.get(key_number as usize) {
            Some(&part) => part,
            None => default_part,
        };
        let key_numbers = lookup.table.find(keys, rows);
        key_numbers.into_iter().map(part_of).collect()
    }

    fn make_list_lookup(&self) -> ListLookup {
        let mut listed_rows: Vec<&[Value]> = Vec::new();
        let mut part_of_key = Vec::new();
        for (position, part) in self.parts.iter().enumerate() {
            for row in part.listed_values() {
                listed_rows.push(row);
                part_of_key.push(position as u32);
            }
        }

        // No row is listed twice, so the key table numbers the rows in the order that they have
        // here.
        let mut columns = Vec::new();
        for (position, key) in self.keys.iter().enumerate() {
            let values = listed_rows.iter().map(|row| &row[position]);
            columns.push(Vector::from_values(key.ty.family(), values));
        }
        let collations = self.keys.iter().map(|key| key.ty.collation());
        let (table, _) = KeyTable::build(collations, &columns, listed_rows.len());
        ListLookup { table, part_of_key }
    }
}
