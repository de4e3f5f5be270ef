//! Which server leads each partition, and the table groups that keep leaders together.

use std::sync::Arc;

use super::{Catalog, Schema, Scheme, Table};
use crate::error::{Result, bail, error};

pub type ServerId = usize;

/// The cluster's servers, as planning needs to know them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Servers {
    pub count: usize,
    /// Those that are not stopped, in order. There is always one.
    pub running: Arc<[ServerId]>,
}

impl Servers {
    pub fn new(count: usize) -> Self {
        Self {
            count,
            running: (0..count).collect(),
        }
    }

    /// Where the root job runs.
    pub fn root(&self) -> ServerId {
        self.running[0]
    }

    pub fn is_running(&self, server: ServerId) -> bool {
        self.running.binary_search(&server).is_ok()
    }

    /// Who leads a partition that belongs on `home`. A stopped server's partitions spread over the
    /// rest by number alone, so those that were together stay together, and return when it starts.
    pub fn leader(&self, home: ServerId, partition: usize) -> ServerId {
        let home = home % self.count;
        if self.is_running(home) {
            home
        } else {
            self.running[(home + partition / self.count) % self.running.len()]
        }
    }

    pub fn check(&self, server: ServerId) -> Result<()> {
        if server >= self.count {
            bail!(
                WrongArguments,
                "There is no server {server}: they are numbered from 0 to {}",
                self.count - 1
            );
        }
        Ok(())
    }

    pub fn set_running(&mut self, server: ServerId, running: bool) -> Result<()> {
        self.check(server)?;
        let after: Vec<_> = (0..self.count)
            .filter(|&own| {
                if own == server {
                    running
                } else {
                    self.is_running(own)
                }
            })
            .collect();
        if after.is_empty() {
            bail!(
                WrongArguments,
                "Server {server} is the last one running, and cannot be stopped"
            );
        }
        self.running = after.into();
        Ok(())
    }
}

/// What a table group keeps together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharding {
    /// Everything, on one server.
    None,
    /// Each first-level partition, with all its subpartitions.
    Partition,
    /// Each physical partition.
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

    pub fn named(name: &str) -> Result<Self> {
        let known = [Self::None, Self::Partition, Self::Adaptive]
            .into_iter()
            .find(|own| own.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| {
            error!(
                WrongArguments,
                "SHARDING is 'NONE', 'PARTITION' or 'ADAPTIVE', not '{name}'"
            )
        })
    }

    /// A number that partitions share when they must share a leader.
    fn unit(self, scheme: &Scheme, partition: usize) -> usize {
        match self {
            Self::None => 0,
            Self::Partition => scheme.path(partition).0,
            Self::Adaptive => partition,
        }
    }

    fn admits(self, a: &Scheme, b: &Scheme) -> bool {
        let firsts = match (&a.first, &b.first) {
            (Some(a), Some(b)) => a.divides_like(b),
            (a, b) => a.is_none() && b.is_none(),
        };
        let seconds = a.second.len() == b.second.len()
            && a.second
                .iter()
                .zip(&b.second)
                .all(|(a, b)| a.divides_like(b));
        self == Self::None || (firsts && (self == Self::Partition || seconds))
    }
}

impl Catalog {
    /// A table outside any group is kept together with nothing, like a group of its own.
    fn sharding(&self, schema: &Schema) -> Result<Sharding> {
        let Some(group) = &schema.table_group else {
            return Ok(Sharding::Adaptive);
        };
        self.table_groups
            .get(group)
            .copied()
            .ok_or_else(|| error!(TableGroup, "Tablegroup '{group}' does not exist"))
    }

    /// The other tables of this one's group.
    fn companions<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = &'a Arc<Table>> {
        let grouped = schema
            .table_group
            .is_some()
            .then(|| self.tables())
            .into_iter()
            .flatten();
        grouped.filter(move |other| {
            other.schema.table_group == schema.table_group
                && (&other.schema.database, &other.schema.name) != (&schema.database, &schema.name)
        })
    }

    /// Where a new table's partitions belong: beside its group's, or else in turn on each server.
    pub fn homes_for(&self, schema: &Schema) -> Result<Vec<ServerId>> {
        let sharding = self.sharding(schema)?;
        let units =
            (0..schema.scheme.len()).map(|partition| sharding.unit(&schema.scheme, partition));
        let Some(model) = self.companions(schema).next() else {
            return Ok(units.collect());
        };
        if !sharding.admits(&schema.scheme, &model.schema.scheme) {
            let (name, other) = (&schema.name, &model.schema.name);
            bail!(
                TableGroup,
                "'{name}' is not partitioned like '{other}', as their tablegroup's sharding demands"
            );
        }
        let first_of = |unit: usize| {
            if sharding == Sharding::Partition {
                model.schema.scheme.under(unit).start
            } else {
                unit
            }
        };
        Ok(units.map(|unit| model.homes[first_of(unit)]).collect())
    }

    /// Moves a partition's leader, and with it those that its table group keeps beside it.
    pub fn move_partition(&mut self, table: &Table, name: &str, server: ServerId) -> Result<()> {
        self.servers.check(server)?;
        if !self.servers.is_running(server) {
            bail!(WrongArguments, "Server {server} is stopped");
        }
        let (schema, sharding) = (&table.schema, self.sharding(&table.schema)?);
        let units: Vec<usize> = table
            .named(&[name])?
            .into_iter()
            .map(|at| sharding.unit(&schema.scheme, at))
            .collect();
        let members: Vec<Table> = self
            .companions(schema)
            .map(Arc::as_ref)
            .chain([table])
            .cloned()
            .collect();
        for mut member in members {
            for (partition, home) in Arc::make_mut(&mut member.homes).iter_mut().enumerate() {
                if units.contains(&sharding.unit(&member.schema.scheme, partition)) {
                    *home = server;
                }
            }
            self.put(member);
        }
        Ok(())
    }
}
