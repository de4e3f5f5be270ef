//! OceanBase's placement of partitions, which the `ob4` model and ALTER SYSTEM REBALANCE use.
//!
//! Each table, table group and global index is dealt out over the servers in turn. The deal starts
//! where the fewest others start, so it takes a table group to be sure that two tables line up. What
//! is left after the last full round goes to the servers with the fewest partitions. An unpartitioned
//! table is the simplest case of that.
//!
//! ```text
//! server           0       1       2       3
//! a, 4 partitions  p0      p1      p2      p3
//! b, 6 partitions  p3      p0 p4   p1 p5   p2
//! c, unpartitioned                         p0
//! ```
//!
//! A choice depends only on the catalog, so a file that is reopened goes on in the same way. Stopped
//! servers get their share, which others lead until they start.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Catalog, IndexTable, ServerId, Sharding, Table};
use crate::error::Result;
use crate::types::same_name;

/// What each server is home to. The catalog keeps this current, so that placing a table does not
/// have to visit the others.
#[derive(Clone, Debug)]
pub(super) struct Loads {
    /// The number of partitions, of tables and of global indexes.
    partitions: Vec<usize>,
    /// The number of partitioned tables and global indexes whose first partition is there.
    starts: Vec<usize>,
}

impl Loads {
    pub fn new(servers: usize) -> Self {
        Self {
            partitions: vec![0; servers],
            starts: vec![0; servers],
        }
    }

    pub fn add_table(&mut self, table: &Table) {
        for homes in all_homes(table) {
            self.add(homes);
        }
    }

    pub fn remove_table(&mut self, table: &Table) {
        let servers = self.partitions.len();
        for homes in all_homes(table) {
            for home in homes.iter() {
                self.partitions[home % servers] -= 1;
            }
            if homes.len() > 1 {
                self.starts[homes[0] % servers] -= 1;
            }
        }
    }

    fn add(&mut self, homes: &[ServerId]) {
        let servers = self.partitions.len();
        for home in homes {
            self.partitions[home % servers] += 1;
        }
        if homes.len() > 1 {
            self.starts[homes[0] % servers] += 1;
        }
    }

    /// Returns a home for each of `count` units.
    fn deal(&self, count: usize) -> Vec<ServerId> {
        let servers = self.partitions.len();
        let start = self.starts.iter().position_min().unwrap_or(0);
        let turn = |&server: &ServerId| (server + servers - start) % servers;

        // The servers that come first in a round are those that the last, partial round reaches.
        let mut round = (0..servers).collect_vec();
        round.sort_by_key(|server| (self.partitions[*server], turn(server)));
        let (with_extra, others) = round.split_at_mut(count % servers);
        with_extra.sort_by_key(turn);
        others.sort_by_key(turn);
        round.into_iter().cycle().take(count).collect()
    }

    /// Returns a home for each unit of a table. A unit that has one keeps it, and each of the others
    /// goes where the table has the fewest.
    fn complete(&self, kept: &[Option<ServerId>]) -> Vec<ServerId> {
        if kept.iter().all(Option::is_none) {
            return self.deal(kept.len());
        }
        let servers = self.partitions.len();
        let mut units_on = vec![0_usize; servers];
        for home in kept.iter().flatten() {
            units_on[home % servers] += 1;
        }

        let mut choose = || {
            let emptiest = units_on.iter().zip(&self.partitions).position_min();
            let server = emptiest.expect("a cluster has a server");
            units_on[server] += 1;
            server
        };
        let homes = kept.iter().map(|home| home.unwrap_or_else(&mut choose));
        homes.collect()
    }
}

/// Lists the homes of a table's partitions, and then those of each global index's.
fn all_homes(table: &Table) -> impl Iterator<Item = &Arc<[ServerId]>> {
    let index_homes = global_indexes(table).map(|(_, index)| &index.entries.homes);
    std::iter::once(&table.homes).chain(index_homes)
}

/// Lists a table's global indexes, with their positions in [`Table::indexes`].
fn global_indexes(table: &Table) -> impl Iterator<Item = (usize, &IndexTable)> {
    let indexes = table.indexes.iter().enumerate();
    indexes.filter(|(_, index)| index.layout.is_global)
}

/// Whether two versions of a table share all their lists of homes, as they do after a write.
pub(super) fn share_homes(a: &Table, b: &Table) -> bool {
    let address = |homes: &Arc<[ServerId]>| Arc::as_ptr(homes).addr();
    all_homes(a).map(address).eq(all_homes(b).map(address))
}

/// What is dealt out as one: a table group's tables, a table outside any, or a global index.
struct BalanceGroup {
    sharding: Sharding,
    members: Vec<Member>,
}

/// A table, by its position among all tables, or one of its global indexes.
#[derive(Clone, Copy)]
struct Member {
    table: usize,
    index: Option<usize>,
}

impl Member {
    fn stored(self, tables: &[Table]) -> &Table {
        let table = &tables[self.table];
        self.index
            .map_or(table, |index| &table.indexes[index].entries)
    }
}

impl BalanceGroup {
    fn alone(member: Member) -> Self {
        Self {
            sharding: Sharding::Adaptive,
            members: vec![member],
        }
    }

    fn unit_count(&self, tables: &[Table]) -> usize {
        let count_of = |member: &Member| {
            let scheme = &member.stored(tables).schema.scheme;
            self.sharding.unit_count(scheme)
        };
        self.members.iter().map(count_of).max().unwrap_or(1)
    }

    /// The mean number of partitions in a unit.
    fn unit_size(&self, tables: &[Table]) -> usize {
        let members = self.members.iter().map(|member| member.stored(tables));
        let partitions: usize = members.map(Table::partition_count).sum();
        partitions.div_ceil(self.unit_count(tables))
    }
}

impl Catalog {
    /// Places what is new in `table`, which has the homes that [`Self::homes_for`] gave and is about
    /// to be put in the catalog.
    ///
    /// If it replaces a table, the partitions and global indexes that keep their names keep their
    /// homes. The partitions do not if the table `is_repartitioned` or joins a table group.
    pub fn balance_table(&self, table: &mut Table, is_repartitioned: bool) -> Result<()> {
        let schema = table.schema.clone();
        let namespace = self.database(&schema.database)?;
        let old = namespace.relations.get(schema.name.as_str());
        let old = old.and_then(|relation| relation.as_table());
        let mut loads = Loads::clone(&self.loads);
        if let Some(old) = old {
            loads.remove_table(old);
        }

        // A table that has peers in its table group is beside them already.
        if self.table_group_peers(&schema).next().is_none() {
            let sharding = self.sharding_of(&schema)?;
            let mut kept = vec![None; sharding.unit_count(&schema.scheme)];
            if let Some(old) = old
                && !is_repartitioned
                && (schema.table_group.is_none() || schema.table_group == old.schema.table_group)
            {
                let old_names = old.schema.scheme.names.iter();
                let old_homes: HashMap<&String, &ServerId> = old_names.zip(&*old.homes).collect();
                for (partition, name) in schema.scheme.names.iter().enumerate() {
                    if let Some(&&home) = old_homes.get(name) {
                        kept[sharding.unit_of(&schema.scheme, partition)] = Some(home);
                    }
                }
            }
            table.set_homes(sharding.spread(&schema.scheme, &loads.complete(&kept)));
        }
        loads.add(&table.homes);

        // The indexes that stay are counted before any new one is placed.
        let mut kept_indexes = Vec::new();
        let mut new_indexes = Vec::new();
        for (position, index) in global_indexes(table) {
            let count = index.entries.partition_count();
            let mut old_indexes = old.into_iter().flat_map(global_indexes);
            let same_index = old_indexes.find(|(_, other)| {
                same_name(other.name(), index.name()) && other.entries.partition_count() == count
            });
            match same_index {
                Some((_, other)) => kept_indexes.push((position, other.entries.homes.to_vec())),
                None => new_indexes.push((position, count)),
            }
        }
        for (position, homes) in kept_indexes {
            loads.add(&homes);
            table.set_index_homes(position, homes);
        }
        for (position, count) in new_indexes {
            let homes = loads.deal(count);
            loads.add(&homes);
            table.set_index_homes(position, homes);
        }
        Ok(())
    }

    /// Places every table and global index anew. The result does not depend on where they were.
    pub fn rebalance(&mut self) -> Result<()> {
        let mut tables = self.tables().map(|table| Table::clone(table)).collect_vec();

        // Large units go first, and unpartitioned tables last, so that the small even out the rest.
        let mut groups = self.balance_groups(&tables)?;
        groups.sort_by_cached_key(|group| {
            let is_whole = group.unit_count(&tables) == 1;
            (Reverse(group.unit_size(&tables)), is_whole)
        });

        // Deal each group's units. A table that stays where it is needs no lock and no saving.
        let mut loads = Loads::new(self.servers.count);
        let mut has_moved = vec![false; tables.len()];
        for group in groups {
            let unit_homes = loads.deal(group.unit_count(&tables));
            for member in group.members {
                let stored = member.stored(&tables);
                let homes = group.sharding.spread(&stored.schema.scheme, &unit_homes);
                loads.add(&homes);
                if *stored.homes == *homes {
                    continue;
                }
                has_moved[member.table] = true;
                match member.index {
                    Some(index) => tables[member.table].set_index_homes(index, homes),
                    None => tables[member.table].set_homes(homes),
                }
            }
        }

        for (table, has_moved) in tables.into_iter().zip(has_moved) {
            if has_moved {
                self.put_table(table);
            }
        }
        Ok(())
    }

    fn balance_groups(&self, tables: &[Table]) -> Result<Vec<BalanceGroup>> {
        let mut table_groups: BTreeMap<&String, BalanceGroup> = BTreeMap::new();
        let mut others = Vec::new();
        for (position, table) in tables.iter().enumerate() {
            let member = |index| Member {
                table: position,
                index,
            };
            if let Some(name) = &table.schema.table_group {
                let empty = BalanceGroup {
                    sharding: self.sharding_of(&table.schema)?,
                    members: Vec::new(),
                };
                let group = table_groups.entry(name).or_insert(empty);
                group.members.push(member(None));
            } else {
                others.push(BalanceGroup::alone(member(None)));
            }
            for (index, _) in global_indexes(table) {
                others.push(BalanceGroup::alone(member(Some(index))));
            }
        }
        Ok(table_groups.into_values().chain(others).collect())
    }
}
