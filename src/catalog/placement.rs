//! Chooses each partition's *home*: the server that leads it whenever that server is running.
//!
//! A table's partitions go to the servers in turn. A table group co-locates the partitions of its
//! tables, so that joins between them need not move rows. Its sharding divides each table into
//! *units*, and units with the same number share a home.
//!
//! Here every table starts at server 0, as the layered model has it. `balance.rs` has OceanBase's way.

use std::sync::Arc;

use super::{Catalog, PartitionScheme, ServerId, Table, TableSchema};
use crate::error::{Result, bail};

/// What a table group keeps together: OceanBase's `SHARDING` option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharding {
    /// All partitions of all its tables are on one server.
    None,
    /// Matching first-level partitions are on one server, with all their subpartitions.
    Partition,
    /// Matching physical partitions are on one server.
    Adaptive,
}

impl Sharding {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Partition => "PARTITION",
            Self::Adaptive => "ADAPTIVE",
        }
    }

    /// Reads the value of a `SHARDING` option, ignoring case.
    pub fn from_name(name: &str) -> Result<Self> {
        for sharding in [Self::None, Self::Partition, Self::Adaptive] {
            if sharding.name().eq_ignore_ascii_case(name) {
                return Ok(sharding);
            }
        }
        bail!(
            WrongArguments,
            "SHARDING is 'NONE', 'PARTITION' or 'ADAPTIVE', not '{name}'"
        )
    }

    /// Returns the unit that a physical partition is in.
    pub fn unit_of(self, scheme: &PartitionScheme, partition: usize) -> usize {
        match self {
            Self::None => 0,
            Self::Partition => {
                let (part, _) = scheme.level_positions(partition);
                part
            }
            Self::Adaptive => partition,
        }
    }

    pub(super) fn unit_count(self, scheme: &PartitionScheme) -> usize {
        self.unit_of(scheme, scheme.len() - 1) + 1
    }

    /// Returns the home of each physical partition, given that of each unit.
    pub(super) fn spread(self, scheme: &PartitionScheme, unit_homes: &[ServerId]) -> Vec<ServerId> {
        let home_of = |partition| unit_homes[self.unit_of(scheme, partition)];
        (0..scheme.len()).map(home_of).collect()
    }

    /// Returns the first physical partition of a unit.
    fn first_partition_of(self, scheme: &PartitionScheme, unit: usize) -> usize {
        match self {
            Self::Partition => scheme.partitions_under(unit).start,
            Self::None | Self::Adaptive => unit,
        }
    }

    /// Whether two tables are partitioned enough alike to share a table group with this sharding.
    fn allows_together(self, a: &PartitionScheme, b: &PartitionScheme) -> bool {
        match self {
            Self::None => true,
            Self::Partition => first_levels_match(a, b),
            Self::Adaptive => first_levels_match(a, b) && second_levels_match(a, b),
        }
    }
}

fn first_levels_match(a: &PartitionScheme, b: &PartitionScheme) -> bool {
    match (&a.first_level, &b.first_level) {
        (Some(a), Some(b)) => a.has_same_bounds(b),
        (None, None) => true,
        _ => false,
    }
}

fn second_levels_match(a: &PartitionScheme, b: &PartitionScheme) -> bool {
    let mut pairs = a.second_level.iter().zip(&b.second_level);
    a.second_level.len() == b.second_level.len() && pairs.all(|(a, b)| a.has_same_bounds(b))
}

impl Catalog {
    /// Returns the home of each physical partition of a new table. Fails if the table is not
    /// partitioned as its table group demands.
    pub fn homes_for(&self, schema: &TableSchema) -> Result<Vec<ServerId>> {
        let sharding = self.sharding_of(schema)?;
        let scheme = &schema.scheme;
        let units = (0..scheme.len()).map(|partition| sharding.unit_of(scheme, partition));

        // With no table to follow, a unit's number is its home. Homes are read modulo the number
        // of servers, so this deals the units out round-robin.
        let Some(peer) = self.table_group_peers(schema).next() else {
            return Ok(units.collect());
        };

        // Otherwise each unit joins the same unit of a table that is in the table group already.
        let peer_scheme = &peer.schema.scheme;
        if !sharding.allows_together(scheme, peer_scheme) {
            let name = &schema.name;
            let peer_name = &peer.schema.name;
            bail!(
                TableGroup,
                "'{name}' is not partitioned like '{peer_name}', as their tablegroup's sharding demands"
            );
        }
        let home_of = |unit: usize| peer.homes[sharding.first_partition_of(peer_scheme, unit)];
        Ok(units.map(home_of).collect())
    }

    /// Makes `server` the home of the partition or subpartition called `name`, and of all that the
    /// table's table group keeps beside it.
    pub fn move_partition(&mut self, table: &Table, name: &str, server: ServerId) -> Result<()> {
        self.servers.check_exists(server)?;
        if !self.servers.is_running(server) {
            bail!(WrongArguments, "Server {server} is stopped");
        }

        // Whole units move, so find those that the name touches.
        let schema = &table.schema;
        let sharding = self.sharding_of(schema)?;
        let moved_units: Vec<usize> = table
            .partitions_named(&[name])?
            .into_iter()
            .map(|partition| sharding.unit_of(&schema.scheme, partition))
            .collect();

        // Move them in every table of the table group.
        let peers = self.table_group_peers(schema);
        let mut members: Vec<Table> = peers.map(|peer| Table::clone(peer)).collect();
        members.push(table.clone());
        for mut member in members {
            let mut homes = member.homes.to_vec();
            for (partition, home) in homes.iter_mut().enumerate() {
                if moved_units.contains(&sharding.unit_of(&member.schema.scheme, partition)) {
                    *home = server;
                }
            }
            member.set_homes(homes);
            self.put_table(member);
        }
        Ok(())
    }

    /// Returns the sharding of a table's table group. A table outside any is placed as if it were
    /// alone in an ADAPTIVE one.
    pub fn sharding_of(&self, schema: &TableSchema) -> Result<Sharding> {
        let Some(name) = &schema.table_group else {
            return Ok(Sharding::Adaptive);
        };
        match self.table_groups.get(name) {
            Some(&sharding) => Ok(sharding),
            None => bail!(TableGroup, "Tablegroup '{name}' does not exist"),
        }
    }

    /// Lists the other tables in this table's table group. A table outside any has no peers.
    pub(super) fn table_group_peers<'a>(
        &'a self,
        schema: &'a TableSchema,
    ) -> impl Iterator<Item = &'a Arc<Table>> {
        // The `Option` yields the table group's name or nothing, so only a member scans the
        // catalog.
        schema.table_group.iter().flat_map(move |table_group| {
            self.tables().filter(move |table| {
                let other = &table.schema;
                let is_same_table = other.database == schema.database && other.name == schema.name;
                other.table_group.as_ref() == Some(table_group) && !is_same_table
            })
        })
    }
}
