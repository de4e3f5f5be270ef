//! Candidate selection: finds in a workload's plans the choices that are worth trying for each table.
//!
//! | What is found | The choice | What it could gain |
//! |---|---|---|
//! | a join's key | hash | a partition-wise join |
//! | a key of GROUP BY, or of a window's PARTITION BY | hash | no exchange before the operator |
//! | a filter on a date | range | pruning |
//! | an `=` or IN filter on another type | hash | pruning |
//! | another comparison of an integer | range | pruning |
//! | the primary key's first column | hash | an even spread |
//! | a small table that the workload does not write | duplicate | joins that move nothing |
//!
//! A candidate key is always one plain column. Composite keys, expressions, LIST partitioning and
//! subpartitions are never proposed.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::design::Choice;
use super::trial::{Trial, plan_nodes};
use crate::catalog::{Catalog, Table};
use crate::expr::{Comparison, Expr, ScalarOp};
use crate::plan::{JobGraph, Operator, QueryColumns};
use crate::types::{Family, Type};

/// A table may be duplicated only if it has at most this share of all the tables' rows.
const MAX_DUPLICATE_SHARE: f64 = 0.05;

/// A table with more rows than this is never duplicated, however small its share.
const MAX_DUPLICATE_ROWS: usize = 1_000_000;

/// A repartitioned table gets this many partitions for each server, by default.
const DEFAULT_PARTITIONS_PER_SERVER: usize = 2;

/// An existing partition count is adopted only if it gives each server at most this many.
const MAX_PARTITIONS_PER_SERVER: usize = 16;

/// A table's position in [`Candidates::tables`].
pub type TableId = usize;

/// A column of one of the tables.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ColumnRef {
    pub table: TableId,
    pub position: usize,
}

/// Columns that joins equate, directly or through others. If their tables are all hashed by them,
/// those joins are partition-wise.
pub type EquivalenceClass = BTreeSet<ColumnRef>;

/// The space of designs that the search explores.
pub struct Candidates {
    /// All the tables, among which are the children of those to design.
    pub catalog: Arc<Catalog>,
    /// The tables to design: those that the workload reads, and that have rows.
    pub tables: Vec<Arc<Table>>,
    /// For each table, the choices that are worth trying. [`Choice::Keep`] is always one of them.
    pub choices: Vec<BTreeSet<Choice>>,
    /// No column is in more than one class.
    pub equivalence_classes: Vec<EquivalenceClass>,
    /// For each statement of the workload, the tables that it reads.
    pub tables_of_statement: Vec<BTreeSet<TableId>>,
    /// The number of partitions that a repartitioned table gets. It is the same for all, since a
    /// partition-wise join needs equal counts.
    pub partition_count: usize,
}

impl Candidates {
    /// Collects the candidates from the trial of the current design.
    pub fn from_trial(current: &Trial) -> Self {
        let tables: Vec<Arc<Table>> = current
            .tables_read
            .iter()
            .filter(|table| table.rows() > 0)
            .cloned()
            .collect();
        let mut candidates = Self {
            catalog: current.catalog.clone(),
            choices: vec![BTreeSet::from([Choice::Keep]); tables.len()],
            equivalence_classes: Vec::new(),
            tables_of_statement: vec![BTreeSet::new(); current.runs.len()],
            partition_count: choose_partition_count(&tables, current.catalog.servers.count),
            tables,
        };

        for (statement, run) in current.runs.iter().enumerate() {
            if let Some(graph) = &run.graph {
                candidates.add_from_plan(statement, graph);
            }
        }
        candidates.add_primary_keys();
        candidates.add_duplicates(&current.tables_written);
        candidates
    }

    /// Adds the columns that one statement filters, joins and groups by.
    fn add_from_plan(&mut self, statement: usize, graph: &JobGraph) {
        let columns = &graph.columns;
        for node in plan_nodes(graph) {
            match &node.operator {
                Operator::Scan(scan) => {
                    if let Some(table) = self.id_of(&scan.table) {
                        self.tables_of_statement[statement].insert(table);
                    }
                    for filter in &scan.filters {
                        self.add_filter(filter, columns);
                    }
                }
                Operator::Join(join) => {
                    for key in &join.keys {
                        let [left, right] = &key.sides;
                        self.add_join_key(left, right, columns);
                    }
                }
                Operator::Aggregate(aggregate) => {
                    for key in &aggregate.keys {
                        self.add_grouping_key(&key.value, columns);
                    }
                }
                Operator::Window(window) => {
                    for key in &window.partition {
                        self.add_grouping_key(key, columns);
                    }
                }
                _ => {}
            }
        }
    }

    /// Adds the partitioning that a filter could prune, if the filter reads only one column.
    fn add_filter(&mut self, filter: &Expr, columns: &QueryColumns) {
        let Ok(column_id) = filter.columns().into_iter().exactly_one() else {
            return;
        };
        let operand = columns.expr(column_id);
        let Some(column) = self.source_of(&operand, columns) else {
            return;
        };

        // Dates are mostly filtered by periods, so a range suits them whatever this filter is.
        if operand.ty.has_date() {
            self.add_range(column);
            return;
        }
        match filter.as_call() {
            Some((ScalarOp::Compare(Comparison::Eq) | ScalarOp::In(_), _)) => self.add_hash(column),
            Some((ScalarOp::Compare(_), _)) if operand.ty.is_integer() => self.add_range(column),
            _ => {}
        }
    }

    /// Adds both sides of a join's equality, and merges their equivalence classes.
    fn add_join_key(&mut self, left: &Expr, right: &Expr, columns: &QueryColumns) {
        let Some(left) = self.source_of(left, columns) else {
            return;
        };
        let Some(right) = self.source_of(right, columns) else {
            return;
        };
        self.add_hash(left);
        self.add_hash(right);

        let mut merged = EquivalenceClass::from([left, right]);
        let has_either =
            |class: &mut EquivalenceClass| class.contains(&left) || class.contains(&right);
        for class in self.equivalence_classes.extract_if(.., has_either) {
            merged.extend(class);
        }
        self.equivalence_classes.push(merged);
    }

    fn add_grouping_key(&mut self, key: &Expr, columns: &QueryColumns) {
        if let Some(column) = self.source_of(key, columns) {
            self.add_hash(column);
        }
    }

    /// Adds the first column of each primary key. That lets the search spread a large table over
    /// the servers even if the workload suggests no key for it.
    fn add_primary_keys(&mut self) {
        for table in 0..self.tables.len() {
            if let Some(first) = self.tables[table].schema.primary_key().first() {
                let position = first.position;
                self.add_hash(ColumnRef { table, position });
            }
        }
    }

    /// Adds the choice of duplicating each small table. A table that the workload writes is left
    /// out, because every write to a duplicate table must reach every server.
    fn add_duplicates(&mut self, tables_written: &[Arc<Table>]) {
        let total_rows: usize = self.tables.iter().map(|table| table.rows()).sum();
        let max_rows = MAX_DUPLICATE_ROWS.min((MAX_DUPLICATE_SHARE * total_rows as f64) as usize);

        for (table, choices) in self.tables.iter().zip(&mut self.choices) {
            let is_written = tables_written
                .iter()
                .any(|written| have_same_name(written, table));
            if table.rows() <= max_rows && !is_written {
                choices.insert(Choice::Duplicate);
            }
        }
    }

    fn add_hash(&mut self, column: ColumnRef) {
        if self.suits_partition_key(column) {
            self.choices[column.table].insert(Choice::Hash(column.position));
        }
    }

    fn add_range(&mut self, column: ColumnRef) {
        if self.suits_partition_key(column) {
            self.choices[column.table].insert(Choice::Range(column.position));
        }
    }

    /// Whether a column can be a partition key, and has enough values to fill the partitions.
    fn suits_partition_key(&self, column: ColumnRef) -> bool {
        let table = &self.tables[column.table];
        let definition = &table.schema.columns[column.position];

        // The partition key has to become part of the primary key, which cannot hold a NULL.
        if definition.nullable && !table.schema.primary_key().is_empty() {
            return false;
        }
        if definition.ty.family() == Family::Float || definition.ty == Type::Json {
            return false;
        }
        table.statistics().distinct_values(column.position) >= self.partition_count as f64
    }

    /// Finds a version of a table among those that are being designed.
    fn id_of(&self, table: &Table) -> Option<TableId> {
        self.tables
            .iter()
            .position(|known| have_same_name(known, table))
    }

    /// Returns the table's column that `expr` is, if it is nothing more than such a column.
    fn source_of(&self, expr: &Expr, columns: &QueryColumns) -> Option<ColumnRef> {
        let source = columns[expr.as_column()?].source.as_ref()?;
        let table = self.id_of(&source.table)?;

        // The workload may have altered the table and moved its columns, so go by the name.
        let name = &source.table.schema.columns[source.position].name;
        let position = self.tables[table].schema.column_position(name)?;
        Some(ColumnRef { table, position })
    }
}

fn have_same_name(a: &Table, b: &Table) -> bool {
    a.schema.database == b.schema.database && a.schema.name == b.schema.name
}

/// Chooses how many partitions a repartitioned table gets. If the largest table is already hashed
/// into a count that suits the cluster, that count is adopted, so that its rows may not have to move.
fn choose_partition_count(tables: &[Arc<Table>], servers: usize) -> usize {
    if let Some(largest) = tables.iter().max_by_key(|table| table.rows())
        && let Some(rule) = &largest.schema.scheme.first_level
        && rule.method.is_hash_or_key()
    {
        let count = rule.parts.len();
        if count.is_multiple_of(servers) && count <= MAX_PARTITIONS_PER_SERVER * servers {
            return count;
        }
    }
    DEFAULT_PARTITIONS_PER_SERVER * servers
}
