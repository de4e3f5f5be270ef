//! ALTER TABLE: the table's definition is read back, edited, and checked as a new one would be.
//! Its rows are rewritten only if they must be.

use std::sync::Arc;

use super::Run;
use super::define::definition_of;
use crate::catalog::{KeyKind, Schema, Table};
use crate::error::{Error, Result, bail, error};
use crate::parser::{
    Alteration, PartDefinition, PartValues, Partitioning, Position, TableDefinition, TableName,
    TableOptions,
};
use crate::types::{Collation, quote_name, same_name};

struct Draft {
    definition: TableDefinition,
    /// For each column, its position in the old table, if it was there.
    origins: Vec<Option<usize>>,
    repartitioned: bool,
    emptied: Vec<usize>,
}

impl Run<'_> {
    pub(super) fn alter(&mut self, name: &TableName, alterations: Vec<Alteration>) -> Result<()> {
        let old = self.table(name)?;
        let origins = (0..old.schema.columns.len()).map(Some).collect();
        let (mut draft, mut later) = (
            Draft {
                definition: definition_of(&old)?,
                origins,
                repartitioned: false,
                emptied: Vec::new(),
            },
            Vec::new(),
        );
        for alteration in alterations {
            later.extend(draft.apply(alteration, &old)?);
        }
        let schema = self.binder().define_table(
            &old.schema.database,
            &old.schema.name,
            &draft.definition,
        )?;
        let (homes, next) = (
            self.catalog.homes_for(&schema)?,
            draft.definition.options.auto_increment.unwrap_or(1),
        );
        let mut table = Table::new(schema, homes, next.max(old.next_auto_increment));
        // A partition that keeps its name keeps its leader and, where nothing forbids it, its chunks.
        let (schema, keeps_rows) = (
            table.schema.clone(),
            !draft.repartitioned && stores_alike(&old.schema, &table.schema, &draft.origins),
        );
        let places: foldhash::HashMap<&String, usize> =
            old.schema.scheme.names.iter().zip(0..).collect();
        let kept = schema
            .scheme
            .names
            .iter()
            .enumerate()
            .filter_map(|(at, name)| Some((at, *places.get(name)?)))
            .filter(|_| !draft.repartitioned);
        let mut source = if draft.repartitioned {
            old.partitions.clone()
        } else {
            vec![Arc::default(); schema.scheme.len()]
        };
        for (at, before) in kept {
            if schema.table_group.is_none() || schema.table_group == old.schema.table_group {
                Arc::make_mut(&mut table.homes)[at] = old.homes[before];
            }
            if !draft.emptied.contains(&before) {
                source[at] = old.partitions[before].clone();
            }
        }
        if keeps_rows {
            table.partitions = source;
            table.refresh_statistics();
        } else {
            table = self.rewrite(table, &old.schema, &source, &draft.origins)?;
        }
        self.edit().put(table);
        later
            .into_iter()
            .try_for_each(|alteration| match alteration {
                Alteration::MovePartition(partition, server) => self
                    .table(name)
                    .and_then(|table| self.edit().move_partition(&table, &partition, server)),
                Alteration::Rename(new) => self.rename(name, &new),
                _ => Ok(()),
            })
    }
}

/// Whether the old table's chunks are valid as they are in the new.
fn stores_alike(old: &Schema, new: &Schema, origins: &[Option<usize>]) -> bool {
    let columns = old.columns.iter().zip(&new.columns).all(|(a, b)| {
        (a.ty, a.unsigned, &a.generated, a.auto_increment)
            == (b.ty, b.unsigned, &b.generated, b.auto_increment)
            && (b.nullable || !a.nullable)
    });
    origins.iter().copied().eq((0..old.columns.len()).map(Some))
        && columns
        && old.primary_key() == new.primary_key()
        && new
            .unique_keys()
            .all(|key| old.unique_keys().any(|own| own.columns == key.columns))
        && new.checks.iter().all(|check| {
            old.checks
                .iter()
                .any(|own| own.condition == check.condition)
        })
}

impl Draft {
    /// Gives back an alteration that is not about the definition, to be done afterwards.
    fn apply(&mut self, alteration: Alteration, old: &Table) -> Result<Option<Alteration>> {
        match alteration {
            Alteration::Add(added, position) => {
                self.add(*added, position, None, self.origins.len())?
            }
            Alteration::Modify(name, added, position) => {
                let at = self.position(&name)?;
                self.rename_column(at, &added.columns[0].name);
                self.definition.columns.remove(at);
                let origin = self.origins.remove(at);
                self.add(*added, position, origin, at)?;
            }
            Alteration::RenameColumn(name, new) => self.rename_column(self.position(&name)?, &new),
            Alteration::SetDefault(name, default) => self
                .position(&name)
                .map(|at| self.definition.columns[at].default = default)?,
            Alteration::DropColumn(name) => self.drop_column(&name)?,
            Alteration::DropKey(name) => {
                drop(self.key(&name).map(|at| self.definition.keys.remove(at))?)
            }
            Alteration::DropConstraint(name) => {
                match self
                    .definition
                    .checks
                    .iter()
                    .position(|(own, _)| own.as_ref().is_some_and(|own| same_name(own, &name)))
                {
                    Some(at) => drop(self.definition.checks.remove(at)),
                    None => return self.apply(Alteration::DropKey(name), old),
                }
            }
            Alteration::RenameKey(name, new) => self
                .key(&name)
                .map(|at| self.definition.keys[at].name = Some(new))?,
            Alteration::Options(new) => {
                let own = std::mem::take(&mut self.definition.options);
                self.definition.options = TableOptions {
                    collation: new.collation.or(own.collation),
                    auto_increment: new.auto_increment.or(own.auto_increment),
                    comment: new.comment.or(own.comment),
                    table_group: new.table_group.or(own.table_group),
                    duplicate: new.duplicate.or(own.duplicate),
                };
            }
            Alteration::Convert(collation) => {
                let textual = self
                    .definition
                    .columns
                    .iter_mut()
                    .filter(|column| column.ty.ty.collation() != Collation::Binary);
                textual.for_each(|column| column.ty.collation = None);
                self.definition.options.collation = Some(collation);
            }
            Alteration::Repartition(partitioning) => {
                (self.definition.partitioning, self.repartitioned) =
                    (partitioning.map(|own| *own), true)
            }
            Alteration::AddPartitions(parts) => self.add_partitions(parts)?,
            Alteration::DropPartitions(names) => names
                .iter()
                .try_for_each(|name| self.drop_partition(name))?,
            Alteration::TruncatePartitions(names) => {
                let names = if names.len() == 1 && same_name(&names[0], "all") {
                    Vec::new()
                } else {
                    names
                };
                self.emptied.extend(old.named(&names)?);
                let partitioning = self.definition.partitioning.as_ref();
                if partitioning.is_none_or(|own| own.second.is_none()) {
                    self.listed_partitioning("TRUNCATE")?;
                }
            }
            later @ (Alteration::MovePartition(..) | Alteration::Rename(_)) => {
                return Ok(Some(later));
            }
        }
        Ok(None)
    }

    fn position(&self, name: &str) -> Result<usize> {
        let found = self
            .definition
            .columns
            .iter()
            .position(|column| same_name(&column.name, name));
        found.ok_or_else(|| {
            error!(
                UnknownColumn,
                "Unknown column '{name}' in 'table definition'"
            )
        })
    }

    fn key(&self, name: &str) -> Result<usize> {
        let own_name = |kind: KeyKind, own: &Option<String>| {
            if kind == KeyKind::Primary {
                "PRIMARY".into()
            } else {
                own.clone().unwrap_or_default()
            }
        };
        let found = self
            .definition
            .keys
            .iter()
            .position(|key| same_name(&own_name(key.kind, &key.name), name));
        found.ok_or_else(|| {
            error!(
                CannotDrop,
                "Can't DROP '{name}'; check that column/key exists"
            )
        })
    }

    fn add(
        &mut self,
        added: TableDefinition,
        position: Option<Position>,
        origin: Option<usize>,
        usual: usize,
    ) -> Result<()> {
        let at = match position {
            None => usual,
            Some(Position::First) => 0,
            Some(Position::After(name)) => self.position(&name)? + 1,
        };
        self.origins
            .splice(at..at, added.columns.iter().map(|_| origin));
        self.definition.columns.splice(at..at, added.columns);
        self.definition.keys.extend(added.keys);
        self.definition.checks.extend(added.checks);
        self.definition.unhonoured.extend(added.unhonoured);
        Ok(())
    }

    /// An expression that names the column is not rewritten, and then fails to bind.
    fn rename_column(&mut self, at: usize, new: &str) {
        let old = std::mem::replace(&mut self.definition.columns[at].name, new.into());
        let keyed = self
            .definition
            .keys
            .iter_mut()
            .flat_map(|key| &mut key.columns)
            .map(|(name, _)| name);
        keyed
            .filter(|name| same_name(name, &old))
            .for_each(|name| *name = new.into());
        for level in self
            .definition
            .partitioning
            .iter_mut()
            .flat_map(|own| [&mut own.first].into_iter().chain(&mut own.second))
        {
            let written = if level.method.takes_columns() {
                new.into()
            } else {
                quote_name(new)
            };
            level
                .keys
                .iter_mut()
                .filter(|key| same_name(key.trim_matches('`'), &old))
                .for_each(|key| key.clone_from(&written));
        }
    }

    fn drop_column(&mut self, name: &str) -> Result<()> {
        let at = self.position(name).map_err(|_| {
            error!(
                CannotDrop,
                "Can't DROP '{name}'; check that column/key exists"
            )
        })?;
        if self.origins.len() == 1 {
            bail!(
                CannotRemoveAllColumns,
                "You can't delete all columns with ALTER TABLE; use DROP TABLE instead"
            );
        }
        self.origins.remove(at);
        self.definition.columns.remove(at);
        self.definition
            .keys
            .iter_mut()
            .for_each(|key| key.columns.retain(|(own, _)| !same_name(own, name)));
        self.definition.keys.retain(|key| !key.columns.is_empty());
        Ok(())
    }

    /// The partitioning, if its first level is RANGE or LIST.
    fn listed_partitioning(&mut self, verb: &str) -> Result<&mut Partitioning> {
        match &mut self.definition.partitioning {
            None => bail!(
                NotPartitioned,
                "Partition management on a not partitioned table is not possible"
            ),
            Some(own) if own.first.method.hashes() => Err(Error::unsupported(format!(
                "{verb} PARTITION on a HASH or KEY table, and nor does OceanBase"
            ))),
            Some(own) => Ok(own),
        }
    }

    fn add_partitions(&mut self, added: Vec<PartDefinition>) -> Result<()> {
        let parts = &mut self.listed_partitioning("ADD")?.first.parts;
        if parts
            .iter()
            .any(|part| matches!(part.values, PartValues::Default))
        {
            bail!(
                PartitionAfterDefault,
                "Cannot add a partition when the DEFAULT partition exists"
            );
        }
        parts.extend(added);
        Ok(())
    }

    fn drop_partition(&mut self, name: &str) -> Result<()> {
        let named =
            |part: &PartDefinition| part.name.as_ref().is_some_and(|own| same_name(own, name));
        let Partitioning { first, second } = self.listed_partitioning("DROP")?;
        let droppable = second.as_ref().is_some_and(|level| !level.method.hashes());
        let parts = match first
            .parts
            .iter()
            .position(|part| droppable && part.subparts.iter().any(named))
        {
            Some(owner) => &mut first.parts[owner].subparts,
            None => &mut first.parts,
        };
        let at = parts
            .iter()
            .position(named)
            .ok_or_else(|| error!(DropUnknownPartition, "Error in list of partitions to DROP"))?;
        if parts.len() == 1 {
            bail!(
                DropLastPartition,
                "Cannot remove all partitions, use DROP TABLE instead"
            );
        }
        parts.remove(at);
        Ok(())
    }
}
