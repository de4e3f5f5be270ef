//! Candidate selection: the layouts that are worth trying for each table.
//!
//! | What is found | The layout | What it could gain |
//! |---|---|---|
//! | a column that is sought, joined or grouped by | hash | one partition; a partition-wise join |
//! | a column in a domain with other tables' | hash | writes that commit on one server |
//! | the primary key's first column | hash | an even spread |
//! | a time by which old rows are deleted | range and hash | DROP PARTITION in place of DELETE |
//! | a small table | duplicate | reads that never leave their server |
//! | small tables that are used together | together | joins and commits on one server |
//!
//! A key is always one plain column. Composite keys, expressions and LIST are never proposed.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::choice::Layout;
use super::hashing::{Hashing, needed_partitions, unused_name};
use super::periods::Periods;
use crate::advisor::estimate::value_weights;
use crate::advisor::profile::{Profile, ShapeProfile};
use crate::advisor::tables::{ColumnRef, TableId, Tables};
use crate::advisor::values::{DomainId, Domains};
use crate::catalog::{ForeignKey, ReferentialAction, RowAction, Sharding, TableSchema};
use crate::types::Value;

/// A table is small if it has at most this share of the tables' bytes, and at most this many.
const SMALL_SHARE: f64 = 0.1;
const SMALL_BYTES: f64 = 1e9;

/// A table of this many rows is worth cutting by time, however large the others are.
const LARGE_ROWS: usize = 1_000_000;

/// One of fewer than this many never is, however small the others are.
const MIN_RANGED_ROWS: usize = 200;

/// A table has to be repartitioned if it needs this many times as many partitions as it has.
const MAX_OVERSIZE: usize = 4;

/// No more than this many keys are tried for one table.
const MAX_KEYS: usize = 8;

pub struct Candidates {
    pub tables: BTreeMap<TableId, TableCandidates>,
    pub hashings: BTreeMap<DomainId, Hashing>,
    /// The columns that statements seek rows by, but that have too few values to spread them.
    pub narrow_keys: BTreeSet<ColumnRef>,
}

#[derive(Default)]
pub struct TableCandidates {
    /// The first is where the search starts. It is `Keep`, unless the table is oversized.
    pub layouts: Vec<Layout>,
    /// Whether its partitions are so large that it cannot stay as it is, whatever the score.
    pub is_oversized: bool,
    /// The time by which its old rows go, with the ranges that it could get.
    pub purge: Option<(usize, Periods)>,
    /// Whether most of its statements look a row up by a unique key that lacks that time, as those of a
    /// table of sessions do. Ranges would send each to every range, or through a global index.
    pub is_looked_up: bool,
    /// The table group for `Layout::Together`.
    pub neighbourhood: Option<String>,
    /// The weight of the statements that use it.
    pub weight: f64,
    /// The rows that the workload adds to it, less those that it deletes.
    pub growth: f64,
}

/// What the candidates are chosen from.
pub struct Evidence<'a> {
    pub tables: &'a Tables,
    pub domains: &'a Domains,
    pub profile: &'a Profile,
    /// The tables that the workload makes for its own use, and that are not to be designed.
    pub scratch_tables: &'a BTreeSet<TableId>,
}

impl Candidates {
    pub fn new(evidence: &Evidence) -> Self {
        let Evidence {
            tables,
            domains,
            profile,
            ..
        } = *evidence;
        let mut candidates = Self {
            tables: profile
                .tables
                .iter()
                .map(|&table| (table, TableCandidates::default()))
                .collect(),
            hashings: BTreeMap::new(),
            narrow_keys: BTreeSet::new(),
        };
        for (weight, step) in profile.steps() {
            for table in step.touches.tables().unique() {
                candidates.of_mut(table).weight += weight;
            }
            for write in &step.touches.writes {
                candidates.of_mut(write.table).growth += match write.action {
                    RowAction::Insert => weight * write.count,
                    RowAction::Delete => -weight * write.count,
                    RowAction::Update | RowAction::Lock => 0.0,
                };
            }
        }

        // Choose each table's keys, and then how the keys of each domain are hashed.
        let mut keys: BTreeMap<TableId, Vec<usize>> = BTreeMap::new();
        let mut domain_keys: BTreeMap<DomainId, Vec<ColumnRef>> = BTreeMap::new();
        let uses = evidence.key_uses();

        // Of two that are used as much, a plain name such as `account_id` goes before `payer_account_id`.
        let name_length = |column: ColumnRef| tables.column(column).name.len();
        let by_name = uses
            .iter()
            .sorted_by_key(|&(&column, _)| name_length(column));
        for (&column, &weight) in by_name.sorted_by(|a, b| b.1.total_cmp(a.1)) {
            let own_keys = keys.entry(column.table).or_default();
            if evidence.values_of(column) < tables.servers().max(2) as f64 {
                if weight >= candidates.tables[&column.table].weight / 2.0 {
                    candidates.narrow_keys.insert(column);
                }
            } else if own_keys.len() < MAX_KEYS {
                own_keys.push(column.position);
                domain_keys
                    .entry(domains.of(column))
                    .or_default()
                    .push(column);
            }
        }
        let mut group_names: BTreeSet<String> =
            tables.catalog.table_groups.keys().cloned().collect();
        for (domain, mut columns) in domain_keys {
            columns.sort();
            candidates
                .hashings
                .insert(domain, Hashing::new(&columns, tables, &mut group_names));
        }

        let total_bytes: f64 = profile
            .tables
            .iter()
            .map(|&table| tables.bytes(table))
            .sum();
        let is_small =
            |&table: &TableId| tables.bytes(table) <= SMALL_BYTES.min(SMALL_SHARE * total_bytes);
        let small: BTreeSet<TableId> = profile.tables.iter().copied().filter(is_small).collect();
        for neighbours in evidence.neighbourhoods(&small) {
            let name = unused_name(
                &format!("with_{}", tables.name(neighbours[0])),
                &mut group_names,
            );
            for table in neighbours {
                candidates.of_mut(table).neighbourhood = Some(name.clone());
            }
        }
        for &table in &profile.tables {
            let keys = keys.remove(&table).unwrap_or_default();
            candidates.add_layouts(table, &keys, small.contains(&table), evidence);
        }
        candidates
    }

    fn of_mut(&mut self, table: TableId) -> &mut TableCandidates {
        self.tables
            .get_mut(&table)
            .expect("the workload uses the table")
    }

    fn add_layouts(&mut self, table: TableId, keys: &[usize], is_small: bool, evidence: &Evidence) {
        let Evidence {
            tables, domains, ..
        } = *evidence;
        let schema = &tables[table].schema;
        let mut own = TableCandidates {
            layouts: vec![Layout::Keep],
            ..std::mem::take(self.of_mut(table))
        };

        // A statement that names a partition would fail under any other layout.
        let mut shapes = evidence.profile.shapes.values();
        if evidence.scratch_tables.contains(&table)
            || shapes.any(|shape| shape.usage.named.contains(&table))
        {
            *self.of_mut(table) = own;
            return;
        }

        // A table that is large, and loses its old rows, may be cut by time.
        let rows = tables[table].statistics().rows();
        let is_large = rows >= LARGE_ROWS || (!is_small && rows >= MIN_RANGED_ROWS);
        own.purge = evidence
            .purge_of(table)
            .filter(|_| is_large && !keys.is_empty());
        if let Some((time, _)) = own.purge {
            own.is_looked_up = evidence.weight_of_lookups(table, time) > own.weight / 2.0;
        }
        for &key in keys {
            own.layouts.push(Layout::Hash(key));
            if let Some((time, _)) = own.purge
                && key != time
            {
                own.layouts.push(Layout::RangeThenHash { time, key });
                let column = ColumnRef {
                    table,
                    position: key,
                };
                if domains.is_linked(column)
                    && self.hashings[&domains.of(column)].sharding == Sharding::Partition
                {
                    own.layouts.push(Layout::HashThenRange { key, time });
                }
            }
        }

        let needs_more = needed_partitions(table, tables) > MAX_OVERSIZE * schema.scheme.len();
        own.is_oversized = needs_more && own.layouts.len() > 1;
        if own.is_oversized {
            own.layouts.remove(0);
        }

        // An empty table with no statistics only seems small.
        let has_size = tables[table].statistics().rows() > 0;
        if is_small && has_size && !schema.duplicate {
            own.layouts.push(Layout::Duplicate);
        }
        if own.neighbourhood.is_some() {
            own.layouts.push(Layout::Together);
        }
        *self.of_mut(table) = own;
    }
}

impl Evidence<'_> {
    /// Returns the columns that could be keys, each with the weight of the statements that would gain by it.
    fn key_uses(&self) -> BTreeMap<ColumnRef, f64> {
        let mut uses: BTreeMap<ColumnRef, f64> = BTreeMap::new();
        for shape in self.profile.shapes.values() {
            let usage = &shape.usage;
            let joined = usage.joined.iter().flatten();
            for &column in usage
                .sought
                .iter()
                .chain(joined)
                .chain(&usage.grouped)
                .unique()
            {
                *uses.entry(column).or_default() += shape.weight;
            }
        }
        for &table in &self.profile.tables {
            let first_of_key = self.tables[table].schema.primary_key().first();
            for column in self.tables.columns_of(table) {
                if self.domains.is_linked(column)
                    || first_of_key.is_some_and(|part| part.position == column.position)
                {
                    uses.entry(column).or_default();
                }
            }

            // A table with no such column can still be spread by the one that has the most values.
            if !self
                .tables
                .columns_of(table)
                .any(|column| uses.contains_key(&column) && self.tables.is_hashable(column))
            {
                let hashable = self
                    .tables
                    .columns_of(table)
                    .filter(|&column| self.tables.is_hashable(column));
                let widest =
                    hashable.max_by_key(|&column| self.tables.distinct_values(column) as u64);
                uses.extend(widest.map(|column| (column, 0.0)));
            }
        }

        // A column that gets updated is worth trying only if statements search by it.
        for write in self
            .profile
            .steps()
            .flat_map(|(_, step)| &step.touches.writes)
        {
            for &position in &write.changed {
                let column = ColumnRef {
                    table: write.table,
                    position,
                };
                if uses.get(&column) == Some(&0.0) && !self.tables.is_in_unique_key(column) {
                    uses.remove(&column);
                }
            }
        }

        // A date is a poor key, and is tried only for a table that has no other.
        let spreads = |column: ColumnRef| self.values_of(column) >= self.tables.servers() as f64;
        let hashable = uses
            .keys()
            .filter(|&&column| self.tables.is_hashable(column) && spreads(column));
        let have_keys: BTreeSet<TableId> = hashable.map(|column| column.table).collect();
        uses.retain(|&column, _| {
            let definition = self.tables.column(column);
            let is_last_resort = definition.ty.has_date()
                && definition.generated.is_none()
                && !have_keys.contains(&column.table);
            self.profile.tables.contains(&column.table)
                && (self.tables.is_hashable(column) || is_last_resort)
        });
        uses
    }

    /// Whether some statement gives a column's value, or joins by it.
    pub fn is_sought(&self, column: ColumnRef) -> bool {
        let mut usages = self.profile.shapes.values().map(|shape| &shape.usage);
        usages.any(|usage| {
            usage.sought.contains(&column) || usage.joined.iter().any(|pair| pair.contains(&column))
        })
    }

    /// How many values a column has, by the statistics or the workload. An empty table goes by its domain.
    pub fn values_of(&self, column: ColumnRef) -> f64 {
        let in_workload =
            value_weights(&self.profile.rows[column.table], column.position).len() as f64;
        let mut columns = vec![column];
        if self.tables[column.table].statistics().rows() == 0 {
            columns = self.domains.members(column);
        }
        let counts = columns
            .into_iter()
            .map(|column| self.tables.distinct_values(column));
        counts.fold(in_workload, f64::max)
    }

    /// Finds the time by which a table's old rows go. It must be one that rows keep for good.
    fn purge_of(&self, table: TableId) -> Option<(usize, Periods)> {
        // A table that has ranges of time, and gets new rows, is taken to lose its old ones by DROP PARTITION.
        let mut purges = self
            .profile
            .shapes
            .values()
            .filter_map(|shape| shape.usage.purged_by);
        let ranged =
            ranged_column(&self.tables[table].schema).map(|position| ColumnRef { table, position });
        let ranged = ranged.filter(|_| self.inserts_into(table));
        let column = purges.find(|column| column.table == table).or(ranged)?;
        let mut writes = self
            .profile
            .steps()
            .flat_map(|(_, step)| &step.touches.writes);
        if writes.any(|write| write.table == table && write.changed.contains(&column.position)) {
            return None;
        }

        // OceanBase drops no partition of a table that a foreign key refers to.
        if !self
            .tables
            .catalog
            .children_of(&self.tables[table].schema)
            .is_empty()
        {
            return None;
        }
        Some((
            column.position,
            Periods::of(column, self.tables, self.profile)?,
        ))
    }

    /// Finds the sets of small, unpartitioned tables that are joined, or written in one transaction.
    fn neighbourhoods(&self, small: &BTreeSet<TableId>) -> Vec<Vec<TableId>> {
        let mut used_together: BTreeSet<BTreeSet<TableId>> = BTreeSet::new();
        used_together.extend(
            self.profile
                .shapes
                .values()
                .map(|shape| shape.usage.scanned.clone()),
        );
        for sample in self.profile.samples() {
            let writes = sample.steps.iter().flat_map(|step| &step.touches.writes);
            used_together.insert(writes.map(|write| write.table).collect());
        }

        let is_whole =
            |table: &TableId| small.contains(table) && self.tables[*table].partition_count() == 1;
        let mut components: Vec<BTreeSet<TableId>> = Vec::new();
        for mut merged in used_together {
            merged.retain(is_whole);
            let own = merged.clone();
            for component in components.extract_if(.., |component| !component.is_disjoint(&own)) {
                merged.extend(component);
            }
            if merged.len() > 1 {
                components.push(merged);
            }
        }
        components.into_iter().map(Vec::from_iter).collect()
    }

    /// Whether a column holds a NULL in the data, or gets one from the workload.
    pub fn holds_nulls(&self, column: ColumnRef) -> bool {
        let table = &self.tables[column.table];
        let mut segments = table
            .partitions
            .iter()
            .flat_map(|partition| &partition.segments);
        let has_stored_null = segments
            .any(|segment| segment.live_columns(&[column.position]).vectors[0].null_count() > 0);
        let has_declared_null = table
            .declared()
            .is_some_and(|declared| declared.columns[column.position].nulls > Some(0));

        // A foreign key may be set to NULL when its parent goes.
        let is_nulled = |key: &ForeignKey| {
            key.columns.contains(&column.position)
                && [key.on_delete, key.on_update].contains(&ReferentialAction::SetNull)
        };
        let mut rows = self.profile.rows[column.table].iter();
        has_stored_null
            || has_declared_null
            || table.schema.foreign_keys.iter().any(is_nulled)
            || rows.any(|row| row.values[column.position] == Some(Value::Null))
    }

    /// The weight of the statements that give all of a unique key of a table, and not the column at `time`.
    fn weight_of_lookups(&self, table: TableId, time: usize) -> f64 {
        let is_lookup = |shape: &&ShapeProfile| {
            let is_given = |position: usize| {
                position != time && shape.usage.sought.contains(&ColumnRef { table, position })
            };
            let mut keys = self.tables[table].schema.unique_keys();
            keys.any(|key| key.columns.iter().all(|part| is_given(part.position)))
        };
        self.profile
            .shapes
            .values()
            .filter(is_lookup)
            .map(|shape| shape.weight)
            .sum()
    }

    fn inserts_into(&self, table: TableId) -> bool {
        let mut writes = self
            .profile
            .steps()
            .flat_map(|(_, step)| &step.touches.writes);
        writes.any(|write| write.table == table && write.action == RowAction::Insert)
    }

    /// Whether the workload inserts into a table whose primary key is an id, and no fact such as an address.
    pub fn gets_new_ids(&self, table: TableId) -> bool {
        let schema = &self.tables[table].schema;
        let [only] = schema.primary_key() else {
            return false;
        };
        let column = &schema.columns[only.position];
        (column.auto_increment || column.name.to_lowercase().ends_with("id"))
            && self.inserts_into(table)
    }
}

/// Returns the position of the column by which a table is cut into ranges, at either level.
pub fn ranged_column(schema: &TableSchema) -> Option<usize> {
    let scheme = &schema.scheme;
    let mut rules = scheme
        .first_level
        .iter()
        .chain(scheme.second_level.first().map(AsRef::as_ref));
    let rule = rules.find(|rule| rule.method.is_range())?;
    Some(rule.keys[0].columns().first()?.0 as usize)
}
