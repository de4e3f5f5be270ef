//! Makes the definition that a choice gives a table, and a stand-in that has it.
//!
//! OceanBase demands that the primary key and every LOCAL unique index include the partition key. No
//! constraint is given up for that:
//!
//! - A primary key that lacks the partition key is widened, and a GLOBAL unique index keeps the old one.
//! - A column that joins the primary key becomes NOT NULL. If it holds NULLs it cannot, and the table is
//!   left with that unique index and no primary key.
//! - A unique index that lacks the partition key becomes GLOBAL.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::candidates::{Candidates, Evidence};
use super::choice::{Choice, IndexPlace, Layout};
use super::hashing::{method_for, partitions_for, unused_name};
use crate::advisor::estimate::{PlacedTable, Placement, Placer};
use crate::advisor::refusal::unless_refused;
use crate::advisor::tables::{ColumnRef, TableId};
use crate::catalog::{
    Index, KeyKind, MAX_PARTITIONS, Model, PartitionMethod, PartitionScheme, Sharding, Table,
    TableSchema,
};
use crate::error::Result;
use crate::session::{Sandbox, Session};
use crate::storage::KeyColumn;
use crate::types::quote_name;

/// The name of the index that keeps a table's old primary key unique.
const FORMER_PRIMARY_KEY: &str = "uk_former_primary";

pub struct StandIns<'a> {
    evidence: &'a Evidence<'a>,
    candidates: &'a Candidates,
    model: Model,
    placer: Placer<'a>,
    sandbox: Sandbox,
    /// A choice that the table does not accept has `None`.
    made: HashMap<(TableId, Choice), Option<Rc<PlacedTable>>>,
    /// The same for each table's PARTITION BY clauses.
    schemes: HashMap<(TableId, String), Option<Arc<PartitionScheme>>>,
    nulls: HashMap<ColumnRef, bool>,
    index_keys: HashMap<ColumnRef, bool>,
}

impl<'a> StandIns<'a> {
    pub fn new(
        original: &Session,
        evidence: &'a Evidence<'a>,
        candidates: &'a Candidates,
    ) -> Result<Self> {
        Ok(Self {
            evidence,
            candidates,
            model: original.model(),
            placer: Placer::new(evidence.tables, evidence.profile),
            sandbox: original.sandbox(evidence.tables.catalog.clone())?,
            made: HashMap::default(),
            schemes: HashMap::default(),
            nulls: HashMap::default(),
            index_keys: HashMap::default(),
        })
    }

    /// Lists the places that each of a table's indexes could have under a layout, the plainest first.
    pub fn index_places(&mut self, table: TableId, layout: Layout) -> Vec<Vec<IndexPlace>> {
        let tables = self.evidence.tables;
        let schema = &tables[table].schema;
        let key = match layout {
            Layout::Keep => schema.scheme.columns.clone(),
            _ => layout.key().into_iter().chain(layout.time()).collect(),
        };
        let is_whole = key.is_empty()
            || (layout == Layout::Keep && (schema.duplicate || schema.scheme.len() == 1));

        let mut all_places = Vec::new();
        for index in &schema.indexes {
            let can_be_local = index.kind == KeyKind::NonUnique
                || key.iter().all(|&position| has_column(index, position));
            let mut places = Vec::new();
            if layout == Layout::Keep || (index.kind == KeyKind::Primary && can_be_local) {
                places.push(IndexPlace::Unchanged);
            }
            let is_settled = index.kind == KeyKind::Primary && !places.is_empty();
            if !is_settled && can_be_local && (layout != Layout::Keep || index.global) {
                places.push(IndexPlace::Local);
            }

            // Dropping a partition rebuilds every global index, so a purged table has none that it can do without.
            let is_purged = layout.time().is_some()
                || (layout == Layout::Keep && self.candidates.tables[&table].purge.is_some());
            let must_be_local = is_whole || (is_purged && can_be_local);
            if !is_settled && !must_be_local {
                let key = self.index_key(table, index);
                places.extend(key.map(IndexPlace::Partitioned));

                // One partition is a hot spot in waiting. It pays only where a hash would not help a search.
                let is_sought =
                    |position: usize| self.evidence.is_sought(ColumnRef { table, position });
                let is_never_ranged = index.kind == KeyKind::Primary;
                if !key.is_some_and(|position| is_never_ranged || is_sought(position)) {
                    places.push(IndexPlace::Global);
                }
            }
            all_places.push(places);
        }
        all_places
    }

    /// Chooses the column by which to hash a global index. It must be the first, which every search gives,
    /// unless the index is unique and is mostly searched by its whole key.
    fn index_key(&mut self, table: TableId, index: &Index) -> Option<usize> {
        let evidence = self.evidence;
        let considered = if index.kind == KeyKind::NonUnique {
            1
        } else {
            index.columns.len()
        };
        let whole = index.columns[..considered]
            .iter()
            .filter(|part| part.prefix.is_none());
        whole.map(|part| part.position).find(|&position| {
            let column = ColumnRef { table, position };
            let spreads = || {
                evidence.tables.is_hashable(column)
                    && evidence.values_of(column) >= (2 * evidence.tables.servers()) as f64
            };
            *self.index_keys.entry(column).or_insert_with(spreads)
        })
    }

    /// Returns what a choice makes of a table, or `None` if the table does not accept it.
    pub fn get(&mut self, table: TableId, choice: &Choice) -> Result<Option<Rc<PlacedTable>>> {
        let key = (table, choice.clone());
        if let Some(made) = self.made.get(&key) {
            return Ok(made.clone());
        }
        let made = self.make(table, choice)?.map(Rc::new);
        self.made.insert(key, made.clone());
        Ok(made)
    }

    fn make(&mut self, id: TableId, choice: &Choice) -> Result<Option<PlacedTable>> {
        let tables = self.evidence.tables;
        let real = &tables[id];
        let is_kept = choice.layout == Layout::Keep;
        let mut table = real.clone();
        if !is_kept
            || choice
                .indexes
                .iter()
                .any(|&place| place != IndexPlace::Unchanged)
        {
            let Some(schema) = self.define(id, choice)? else {
                return Ok(None);
            };
            let sharding = self.sharding_of(id, choice.layout)?;
            let homes = match choice.layout {
                Layout::Keep => real.homes.to_vec(),
                _ => (0..schema.scheme.len())
                    .map(|partition| sharding.unit_of(&schema.scheme, partition))
                    .collect(),
            };
            table =
                Arc::new(real.stand_in(&Table::new(schema, homes, real.next_auto_increment))?);
        }

        let placement = match self.model {
            Model::Layered => Placement::Actual,
            Model::Ob4 => Placement::Dealt(self.sharding_of(id, choice.layout)?),
        };
        Ok(Some(self.placer.place(id, table, placement)?))
    }

    pub fn sharding_of(&self, table: TableId, layout: Layout) -> Result<Sharding> {
        let tables = self.evidence.tables;
        Ok(match layout {
            Layout::Keep => tables.catalog.sharding_of(&tables[table].schema)?,
            Layout::Together => Sharding::None,
            Layout::Duplicate | Layout::RangeThenHash { .. } => Sharding::Adaptive,
            Layout::Hash(position) | Layout::HashThenRange { key: position, .. } => {
                self.candidates.hashings[&self.evidence.domains.of(ColumnRef { table, position })]
                    .sharding
            }
        })
    }

    fn define(&mut self, table: TableId, choice: &Choice) -> Result<Option<TableSchema>> {
        let mut schema = TableSchema::clone(&self.evidence.tables[table].schema);
        if choice.layout != Layout::Keep {
            schema.duplicate = choice.layout == Layout::Duplicate;
            schema.table_group = self.group_of(table, choice.layout);
        }
        if let Some(clause) = self.partitioning(table, choice.layout) {
            let Some(scheme) = self.scheme(table, clause)? else {
                return Ok(None);
            };
            schema.scheme = scheme;
        }

        let mut indexes = Vec::new();
        for (mut index, &place) in std::mem::take(&mut schema.indexes)
            .into_iter()
            .zip(&choice.indexes)
        {
            if index.kind == KeyKind::Primary && place != IndexPlace::Unchanged {
                indexes.extend(self.widened_key(table, &index, &mut schema));
                index.kind = KeyKind::Unique;
                index.name = self.former_key_name(table);
            }
            match place {
                IndexPlace::Unchanged => {}
                IndexPlace::Omitted => continue,
                IndexPlace::Local | IndexPlace::Global => {
                    index.global = place == IndexPlace::Global;
                    index.scheme = None;
                }
                IndexPlace::Partitioned(position) => {
                    let tables = self.evidence.tables;
                    let column = ColumnRef { table, position };
                    let key = self.hash_key(column, method_for(column, tables));
                    index.global = true;
                    index.scheme = self.scheme(
                        table,
                        format!("{key} PARTITIONS {}", partitions_for(table, 1, tables)),
                    )?;
                }
            }
            indexes.push(index);
        }
        schema.indexes = indexes;
        Ok(Some(schema))
    }

    /// Returns the primary key with the partition key's columns added, which become NOT NULL in `schema`.
    /// There is none if one of them holds NULLs.
    fn widened_key(
        &mut self,
        table: TableId,
        primary_key: &Index,
        schema: &mut TableSchema,
    ) -> Option<Index> {
        let evidence = self.evidence;
        let mut added = schema.scheme.columns.clone();
        added.retain(|&position| !has_column(primary_key, position));
        for &position in &added {
            let column = ColumnRef { table, position };
            let is_prefix = primary_key
                .columns
                .iter()
                .any(|part| part.position == position);
            if is_prefix
                || (schema.columns[position].nullable
                    && *self
                        .nulls
                        .entry(column)
                        .or_insert_with(|| evidence.holds_nulls(column)))
            {
                return None;
            }
        }

        let mut widened = primary_key.clone();
        for position in added {
            let column = &mut schema.columns[position];
            column.nullable = false;
            column
                .default
                .take_if(|default| default.eq_ignore_ascii_case("null"));
            widened.columns.push(KeyColumn {
                position,
                collation: column.ty.collation(),
                prefix: None,
            });
        }
        Some(widened)
    }

    pub fn former_key_name(&self, table: TableId) -> String {
        let indexes = self.evidence.tables[table].schema.indexes.iter();
        let mut taken: BTreeSet<String> = indexes.map(|index| index.name.to_lowercase()).collect();
        unused_name(FORMER_PRIMARY_KEY, &mut taken)
    }

    fn group_of(&self, table: TableId, layout: Layout) -> Option<String> {
        match layout {
            Layout::Together => self.candidates.tables[&table].neighbourhood.clone(),
            Layout::Hash(position) | Layout::HashThenRange { key: position, .. } => {
                let domain = self.evidence.domains.of(ColumnRef { table, position });
                Some(self.candidates.hashings[&domain].group.clone())
            }
            Layout::Keep | Layout::Duplicate | Layout::RangeThenHash { .. } => None,
        }
    }

    /// Writes what follows PARTITION BY for a layout, unless the table's partitions stay as they are.
    fn partitioning(&self, table: TableId, layout: Layout) -> Option<String> {
        let tables = self.evidence.tables;
        let schema = &tables[table].schema;
        let Some(position) = layout.key() else {
            // A task's scan reads one partition, so only a copy that is in one piece can serve every task
            // of a join. The present key is used again, because the unique keys already include it.
            let mut key = schema
                .scheme
                .columns
                .iter()
                .map(|&position| quote_name(&schema.columns[position].name));
            let must_merge = layout == Layout::Duplicate && schema.scheme.len() > 1;
            return must_merge.then(|| format!("KEY({}) PARTITIONS 1", key.join(", ")));
        };

        let column = ColumnRef { table, position };
        let hashing = &self.candidates.hashings[&self.evidence.domains.of(column)];
        let key = self.hash_key(column, hashing.method);
        let count = hashing.partitions;
        let purge = self.candidates.tables[&table].purge.as_ref();
        let Some((_, periods)) = purge.filter(|_| layout.time().is_some()) else {
            return Some(format!("{key} PARTITIONS {count}"));
        };
        let ranges = periods.method();
        if let Layout::HashThenRange { .. } = layout {
            let template = periods.list("SUBPARTITION");
            return Some(format!(
                "{key} SUBPARTITION BY {ranges} SUBPARTITION TEMPLATE {template} PARTITIONS {count}"
            ));
        }
        let count =
            partitions_for(table, periods.len(), tables).min(MAX_PARTITIONS / periods.len());
        Some(format!(
            "{ranges} SUBPARTITION BY {key} SUBPARTITIONS {count} {}",
            periods.list("PARTITION")
        ))
    }

    fn hash_key(&self, column: ColumnRef, method: PartitionMethod) -> String {
        let name = quote_name(&self.evidence.tables.column(column).name);
        format!("{}({name})", method.name().to_uppercase())
    }

    fn scheme(&mut self, table: TableId, clause: String) -> Result<Option<Arc<PartitionScheme>>> {
        let key = (table, clause);
        if let Some(scheme) = self.schemes.get(&key) {
            return Ok(scheme.clone());
        }
        let defined = self
            .sandbox
            .define_scheme(&self.evidence.tables[table].schema, &key.1);
        let scheme = unless_refused(defined)?.map(Arc::new);
        self.schemes.insert(key, scheme.clone());
        Ok(scheme)
    }
}

/// Whether an index has the whole of a column, and not just a prefix of it.
fn has_column(index: &Index, position: usize) -> bool {
    let mut parts = index.columns.iter();
    parts.any(|part| part.position == position && part.prefix.is_none())
}
