//! How the tables of each domain are hashed. They must all have the same method and the same number of
//! partitions, or they could not share a table group.

use std::collections::BTreeSet;

use foldhash::HashSet;
use itertools::Itertools;

use crate::advisor::tables::{ColumnRef, TableId, Tables};
use crate::catalog::{PartitionMethod, PartitionRule, Sharding};

/// A table gets at least this many partitions for each server, so that servers can be added.
const MIN_PARTITIONS_PER_SERVER: usize = 2;

/// It gets enough to keep each under this size, which a cluster can still move and rebuild in minutes.
pub const PARTITION_BYTES: f64 = 8e9;
pub const PARTITION_ROWS: f64 = 5e7;

/// No table is hashed more ways than this.
const MAX_HASH_PARTITIONS: usize = 1024;

/// HASH is given up if it puts this many times an even share of a key's values on one server.
const MAX_VALUE_SKEW: f64 = 1.5;

/// That is judged only on at least this many values for each server.
const MIN_VALUES_PER_SERVER: usize = 16;

/// OceanBase allows no longer name than 127 characters, and a number may be added to this one.
const MAX_GROUP_NAME: usize = 60;

pub struct Hashing {
    pub method: PartitionMethod,
    pub partitions: usize,
    /// The name of the table group, which may be one that exists.
    pub group: String,
    pub sharding: Sharding,
}

impl Hashing {
    /// Chooses the hashing of `columns`, which are of one domain. A new group's name joins `taken_names`.
    pub fn new(columns: &[ColumnRef], tables: &Tables, taken_names: &mut BTreeSet<String>) -> Self {
        let by_size = columns
            .iter()
            .copied()
            .sorted_by(|a, b| tables.bytes(b.table).total_cmp(&tables.bytes(a.table)));
        let by_size = by_size.collect_vec();
        let largest = by_size[0];
        let mut hashing = Self {
            method: method_for(largest, tables),
            partitions: partitions_for(largest.table, 1, tables),
            group: String::new(),
            sharding: Sharding::Partition,
        };

        // A table that is well hashed already sets the pattern, so that its rows need not move.
        let is_good = |rule: &PartitionRule| {
            let count = rule.parts.len();
            let needed = needed_partitions(largest.table, tables);
            count.is_multiple_of(tables.servers())
                && count >= needed
                && (rule.method == PartitionMethod::Key || hashing.method == rule.method)
        };
        let hashed = by_size
            .iter()
            .filter_map(|&column| Some((column, hash_rule(column, tables)?)));
        let hashed = hashed.filter(|(_, rule)| is_good(rule)).collect_vec();
        let group_of = |column: ColumnRef| {
            let schema = &tables[column.table].schema;
            let sharding = tables.catalog.sharding_of(schema).ok()?;
            let can_join = sharding == Sharding::Partition
                || (sharding == Sharding::Adaptive && schema.scheme.second_level.is_empty());
            can_join.then_some((schema.table_group.clone()?, sharding))
        };
        let grouped = hashed
            .iter()
            .find(|(column, _)| group_of(*column).is_some());
        let is_largest = |(column, _): &&(ColumnRef, _)| column.table == largest.table;
        if let Some(&(column, rule)) = grouped.or(hashed.iter().find(is_largest)) {
            hashing.method = rule.method;
            hashing.partitions = rule.parts.len();
            if let Some((name, sharding)) = group_of(column) {
                hashing.group = name;
                hashing.sharding = sharding;
                return hashing;
            }
        }

        hashing.group = unused_name(&format!("by_{}", subject_of(columns, tables)), taken_names);
        hashing
    }
}

/// Returns the rule of a table's first level, if that hashes the plain column and no other.
fn hash_rule(column: ColumnRef, tables: &Tables) -> Option<&PartitionRule> {
    let rule = tables[column.table].schema.scheme.first_level.as_ref()?;
    let [key] = &rule.keys[..] else {
        return None;
    };
    let is_column = key
        .as_column()
        .is_some_and(|id| id.0 as usize == column.position);
    (rule.method.is_hash_or_key() && is_column).then_some(rule)
}

/// HASH takes an integer's own value for its hash. It is even on consecutive ids, and is useless on ids
/// that go up in tens. KEY mixes the bits, and takes any type.
pub fn method_for(column: ColumnRef, tables: &Tables) -> PartitionMethod {
    if !tables.column(column).ty.is_integer() {
        return PartitionMethod::Key;
    }
    let statistics = tables[column.table].statistics();
    let Some(sample) = statistics.sample() else {
        return PartitionMethod::Hash;
    };
    let vector = sample.column(column.position);
    let values: HashSet<i128> = (0..sample.rows)
        .filter_map(|row| vector.value(row).as_i128())
        .collect();

    let servers = tables.servers();
    let on_each_server = values
        .iter()
        .counts_by(|value| value.unsigned_abs() % servers as u128);
    let most = on_each_server.values().copied().max().unwrap_or(0);
    let is_skewed = (most * servers) as f64 > MAX_VALUE_SKEW * values.len() as f64;
    if is_skewed && values.len() >= MIN_VALUES_PER_SERVER * servers {
        PartitionMethod::Key
    } else {
        PartitionMethod::Hash
    }
}

/// The fewest partitions that keep each of a table's within the limits on size.
pub fn needed_partitions(table: TableId, tables: &Tables) -> usize {
    let rows = tables[table].statistics().rows() as f64;
    f64::max(tables.bytes(table) / PARTITION_BYTES, rows / PARTITION_ROWS).ceil() as usize
}

/// Chooses how many ways to hash a table that is also cut into `ranges`. Each server gets as many.
pub fn partitions_for(table: TableId, ranges: usize, tables: &Tables) -> usize {
    let servers = tables.servers();
    let needed = needed_partitions(table, tables).div_ceil(ranges);
    let least = if ranges > 1 {
        1
    } else {
        MIN_PARTITIONS_PER_SERVER
    };
    let per_server = needed
        .div_ceil(servers)
        .max(least)
        .min((MAX_HASH_PARTITIONS / servers).max(1));
    per_server.next_power_of_two() * servers
}

/// Names what a domain's values identify: the table whose whole primary key they are, or else the
/// commonest name of its columns.
fn subject_of(columns: &[ColumnRef], tables: &Tables) -> String {
    let is_whole_key = |column: &&ColumnRef| matches!(tables[column.table].schema.primary_key(), [only] if only.position == column.position);
    if let Some(owner) = columns.iter().find(is_whole_key) {
        return tables.name(owner.table).into();
    }
    let names = columns
        .iter()
        .map(|&column| tables.column(column).name.to_lowercase());
    let counted = names.sorted().dedup_with_count();
    counted.max().expect("a domain has a column").1
}

/// Returns `name`, with a number after it if it is taken, and takes it.
pub fn unused_name(name: &str, taken: &mut BTreeSet<String>) -> String {
    let name: String = name.chars().take(MAX_GROUP_NAME).collect();
    let mut unused = name.clone();
    let mut number = 1;
    while !taken.insert(unused.clone()) {
        number += 1;
        unused = format!("{name}_{number}");
    }
    unused
}
