//! One table under one design: the site of each of its partitions, and of each row that the workload touches.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;

use super::sites::{FIXED, GroupId, Site, Spread};
use crate::advisor::profile::{KnownRow, Profile, RowNumber};
use crate::advisor::tables::{ColumnRef, TableId, Tables};
use crate::catalog::{PartitionRule, Sharding, Store, Table};
use crate::error::Result;
use crate::types::Value;
use crate::vector::{ABSENT, Batch, ColumnId, Vector};

/// A value is hot if it alone has this much of one server's even share of a table's accesses.
const HOT_SHARE: f64 = 0.75;

/// Production has clearly more values of a column if it has this many times as many as are seen here.
const MANY_MORE_VALUES: f64 = 4.0;

/// How the partitions of a table are assigned to servers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// They are where the table says.
    Actual,
    /// They are dealt out in turn from an unknown start, in units that this sharding makes.
    Dealt(Sharding),
}

pub struct PlacedTable {
    /// No other table under any design has this number.
    pub number: usize,
    /// A real table, or a stand-in for one.
    pub table: Arc<Table>,
    /// The table's own rows, and then those of each global index.
    pub stores: Vec<PlacedStore>,
    pub row_bytes: f64,
    pub storage: Spread,
    /// The size of one copy.
    pub bytes: f64,
}

/// A table's rows or a global index's entries.
pub struct PlacedStore {
    /// The position of the index among the table's.
    pub index: Option<usize>,
    pub group: GroupId,
    /// The slot of each partition.
    pub slots: Vec<usize>,
    /// Each slot's share of the rows.
    pub shares: Vec<f64>,
    /// Whether the work on it follows its rows. It does if they are hashed by a key that has no hot value.
    /// The sampled keys then say nothing of the load but their own luck.
    pub spreads_load: bool,
    /// The slot of each known row whose key is known.
    row_slots: Vec<Option<u16>>,
}

impl PlacedTable {
    /// The store in whose partitions an index's entries are. Those of a local one are in the table's.
    pub fn store(&self, index: Option<usize>) -> &PlacedStore {
        let global = self.stores.iter().find(|store| store.index == index);
        global.unwrap_or(&self.stores[0])
    }

    pub fn is_duplicate(&self) -> bool {
        self.table.schema.duplicate
    }
}

impl PlacedStore {
    pub fn site_at(&self, slot: usize) -> Site {
        Site::At {
            group: self.group,
            slot,
        }
    }

    pub fn slot_of(&self, row: RowNumber) -> Option<usize> {
        self.row_slots[row].map(usize::from)
    }

    pub fn site_of(&self, row: RowNumber) -> Site {
        self.slot_of(row)
            .map_or(Site::Unknown, |slot| self.site_at(slot))
    }
}

/// Makes [`PlacedTable`]s, whose groups it numbers.
pub struct Placer<'a> {
    tables: &'a Tables,
    profile: &'a Profile,
    groups: HashMap<GroupName, GroupId>,
    hot_columns: HashMap<ColumnRef, bool>,
    placed_count: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum GroupName {
    TableGroup(String),
    Table(TableId),
    GlobalIndex(TableId, String),
}

impl<'a> Placer<'a> {
    pub fn new(tables: &'a Tables, profile: &'a Profile) -> Self {
        Self {
            tables,
            profile,
            groups: HashMap::default(),
            hot_columns: HashMap::default(),
            placed_count: 0,
        }
    }

    /// Places `table`, which is what a design makes of the table `id`.
    pub fn place(
        &mut self,
        id: TableId,
        table: Arc<Table>,
        placement: Placement,
    ) -> Result<PlacedTable> {
        let mut stores = vec![self.place_store(id, &table, None, placement)?];
        for index in 0..table.indexes.len() {
            if table.indexes[index].layout.is_global {
                stores.push(self.place_store(id, &table, Some(index), placement)?);
            }
        }

        let servers = self.tables.servers();
        let bytes = self.tables.bytes(id);
        let mut storage = Spread::default();
        if table.schema.duplicate {
            storage.add_evenly(bytes * servers as f64);
        } else {
            for (sum, share) in storage
                .slots_of(stores[0].group, servers)
                .iter_mut()
                .zip(&stores[0].shares)
            {
                *sum += bytes * share;
            }
        }

        self.placed_count += 1;
        Ok(PlacedTable {
            number: self.placed_count,
            row_bytes: self.tables[id].statistics().row_bytes(),
            table,
            stores,
            storage,
            bytes,
        })
    }

    fn place_store(
        &mut self,
        id: TableId,
        table: &Arc<Table>,
        index: Option<usize>,
        placement: Placement,
    ) -> Result<PlacedStore> {
        let servers = &self.tables.catalog.servers;
        let store = table.store(index);
        let stored = store.stored();
        let slot_of = |partition: usize| match placement {
            Placement::Actual => stored.leader(partition, servers),
            Placement::Dealt(sharding) if index.is_none() => {
                sharding.unit_of(&stored.schema.scheme, partition) % servers.count
            }
            Placement::Dealt(_) => partition % servers.count,
        };
        let slots = (0..stored.partition_count()).map(slot_of).collect_vec();

        // An index's entries are taken to be spread evenly, and so are the rows that an empty table will get.
        let statistics = table.statistics();
        let mut shares = vec![0.0; servers.count];
        for (partition, &slot) in slots.iter().enumerate() {
            shares[slot] += match statistics.rows() {
                rows if rows > 0 && index.is_none() => {
                    statistics.partition_rows(partition) as f64 / rows as f64
                }
                _ => 1.0 / slots.len() as f64,
            };
        }

        let level = deciding_level(store, &slots);
        let spreads_load = level.as_ref().is_some_and(|level| {
            let mut key = level.positions(store).into_iter();
            level.rule.method.is_hash_or_key()
                && key.any(|position| !self.is_hot(id, &table.schema.columns[position].name))
        });
        Ok(PlacedStore {
            index,
            group: self.group_of(id, store, placement),
            row_slots: self.route_known_rows(id, store, level, &slots)?,
            slots,
            shares,
            spreads_load,
        })
    }

    fn group_of(&mut self, id: TableId, store: Store, placement: Placement) -> GroupId {
        let name = match (store.index, &store.table.schema.table_group) {
            _ if placement == Placement::Actual => return FIXED,
            (Some(index), _) => GroupName::GlobalIndex(id, index.name().into()),
            (None, Some(name)) => GroupName::TableGroup(name.clone()),
            (None, None) => GroupName::Table(id),
        };
        let next = FIXED + 1 + self.groups.len();
        *self.groups.entry(name).or_insert(next)
    }

    /// Returns the slot of each known row that has all the values which decide it.
    fn route_known_rows(
        &self,
        id: TableId,
        store: Store,
        level: Option<Level>,
        slots: &[usize],
    ) -> Result<Vec<Option<u16>>> {
        let rows = &self.profile.rows[id];
        if slots.iter().all_equal() {
            return Ok(vec![Some(slots[0] as u16); rows.len()]);
        }

        // A user's design may have moved or changed columns, so they are matched by name and type.
        let mut row_slots = vec![None; rows.len()];
        let positions = match &level {
            Some(level) => level.positions(store),
            None => store.partition_key().collect(),
        };
        let now = &self.tables[id].schema;
        let position_now = |&position: &usize| {
            let column = &store.table.schema.columns[position];
            let found = now.column_position(&column.name)?;
            (now.columns[found].ty.encoding() == column.ty.encoding()).then_some(found)
        };
        let Some(positions_now) = positions
            .iter()
            .map(position_now)
            .collect::<Option<Vec<usize>>>()
        else {
            return Ok(row_slots);
        };

        let has_key = |&row: &usize| {
            positions_now
                .iter()
                .all(|&position| rows[row].values[position].is_some())
        };
        let keyed = (0..rows.len()).filter(has_key).collect_vec();
        if keyed.is_empty() {
            return Ok(row_slots);
        }
        let columns = positions
            .iter()
            .zip(&positions_now)
            .map(|(&position, &position_now)| {
                let values = keyed
                    .iter()
                    .flat_map(|&row| &rows[row].values[position_now]);
                let stored_at = store
                    .slot_of(position)
                    .expect("a store has its partition key");
                (
                    ColumnId(stored_at as u32),
                    Vector::from_values(now.columns[position_now].ty.family(), values),
                )
            });
        let keys = Batch::new(columns, keyed.len());
        let (parts, part_slots) = match &level {
            Some(level) => (level.rule.route(&keys)?, &level.slots[..]),
            None => (store.stored().schema.scheme.route(&keys)?, slots),
        };
        for (&row, part) in keyed.iter().zip(parts) {
            if part != ABSENT {
                row_slots[row] = Some(part_slots[part as usize] as u16);
            }
        }
        Ok(row_slots)
    }

    /// Whether one value of a column gets so many of the accesses that it matters where it lies.
    fn is_hot(&mut self, table: TableId, name: &str) -> bool {
        let Some(position) = self.tables[table].schema.column_position(name) else {
            return false;
        };
        let column = ColumnRef { table, position };
        let is_hot = || {
            let weights = value_weights(&self.profile.rows[table], position);
            let total: f64 = weights.values().sum();
            let greatest = weights.values().copied().fold(0.0, f64::max);

            // Two warehouses share all the work of a sample, and little of that of a thousand.
            let statistics = self.tables[table].statistics();
            let values_here = statistics
                .stored_distinct_values(position)
                .max(weights.len() as f64);
            let is_few_of_many = weights.len() as f64 >= values_here / 2.0
                && statistics.distinct_values(position) > MANY_MORE_VALUES * values_here;
            !is_few_of_many && greatest > HOT_SHARE * total / self.tables.servers() as f64
        };
        *self.hot_columns.entry(column).or_insert_with(is_hot)
    }
}

/// Sums the weights of the known rows by their values in a column.
pub fn value_weights(rows: &[KnownRow], position: usize) -> IndexMap<&Value, f64> {
    let mut weights = IndexMap::new();
    for row in rows {
        if let Some(value) = &row.values[position] {
            *weights.entry(value).or_default() += row.weight;
        }
    }
    weights
}

/// A level of a partitioning that by itself decides a row's slot.
struct Level<'s> {
    rule: &'s PartitionRule,
    /// The slot of each of its parts.
    slots: Vec<usize>,
}

impl Level<'_> {
    /// The positions, in the table, of the columns that it reads.
    fn positions(&self, store: Store) -> Vec<usize> {
        let ids = self.rule.keys.iter().flat_map(|key| key.columns()).unique();
        ids.map(|id| store.position_at(id.0 as usize)).collect()
    }
}

/// Finds such a level. A device's readings are on one server if its subpartition of every month is.
fn deciding_level<'s>(store: Store<'s>, slots: &[usize]) -> Option<Level<'s>> {
    let scheme = &store.stored().schema.scheme;
    let first = scheme.first_level.as_ref()?;
    let under_each_part =
        || (0..first.parts.len()).map(|part| &slots[scheme.partitions_under(part)]);
    if under_each_part().all(|under| under.iter().all_equal()) {
        let slots = under_each_part().map(|under| under[0]).collect();
        return Some(Level { rule: first, slots });
    }
    let under = under_each_part()
        .all_equal_value()
        .ok()
        .filter(|_| scheme.templated)?;
    Some(Level {
        rule: &scheme.second_level[0],
        slots: under.to_vec(),
    })
}
