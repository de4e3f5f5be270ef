//! The rows that one statement reads, writes and checks, as far as their values are known.

use foldhash::HashMap;
use itertools::Itertools;

use crate::advisor::tables::{ColumnRef, TableId, Tables};
use crate::advisor::values::{DomainId, Domains, Outline};
use crate::catalog::{ObservedChange, RowAction};
use crate::expr::ScalarOp;
use crate::plan::{JobGraph, LockAction, Operator, Scan, WriteVerb};
use crate::types::Value;
use crate::vector::{Batch, ColumnId};

/// No more than this many values of an IN list, or rows of one change, are followed.
const MAX_FOLLOWED_ROWS: usize = 8;

/// A longer string is in no key, and is not kept.
const MAX_KEPT_BYTES: usize = 256;

/// A position among a table's known rows.
pub type RowNumber = usize;

/// A row of a table. A read knows only the values that it looks for.
#[derive(Clone)]
pub struct KnownRow {
    pub values: Vec<Option<Value>>,
    /// The weight of the statement that touched it.
    pub weight: f64,
}

#[derive(Default)]
pub struct Touches {
    pub reads: Vec<Read>,
    pub writes: Vec<Write>,
    pub checks: Vec<Check>,
    /// For an INSERT of VALUES, the positions of the columns whose values a proxy can see.
    pub given: Option<Vec<usize>>,
}

/// The keys that one scan looks for.
pub struct Read {
    pub scan: ColumnId,
    pub table: TableId,
    pub rows: Vec<RowNumber>,
}

/// A row that is written or locked.
pub struct Write {
    pub table: TableId,
    pub action: RowAction,
    pub row: RowNumber,
    /// What an update makes of the row, and the positions of the columns that it changes.
    pub updated: Option<RowNumber>,
    pub changed: Vec<usize>,
    /// The number of rows that this one stands for.
    pub count: f64,
}

/// A search that a foreign key calls for: for a new row's parent, or for a deleted row's children.
pub struct Check {
    pub table: TableId,
    pub columns: Vec<usize>,
    pub row: RowNumber,
}

impl Touches {
    pub fn tables(&self) -> impl Iterator<Item = TableId> {
        let read = self.reads.iter().map(|read| read.table);
        let written = self.writes.iter().map(|write| write.table);
        read.chain(written)
            .chain(self.checks.iter().map(|check| check.table))
    }
}

/// Works out the touches of one transaction's statements.
pub struct TouchRecorder<'a> {
    tables: &'a Tables,
    domains: &'a Domains,
    known_rows: &'a mut [Vec<KnownRow>],
    weight: f64,
    /// The first value that the transaction has shown of each domain.
    domain_values: HashMap<DomainId, Value>,
    /// Whether a statement has found no row to write, so that one was assumed.
    pub has_assumed_rows: bool,
}

impl<'a> TouchRecorder<'a> {
    pub fn new(
        tables: &'a Tables,
        domains: &'a Domains,
        known_rows: &'a mut [Vec<KnownRow>],
        weight: f64,
    ) -> Self {
        Self {
            tables,
            domains,
            known_rows,
            weight,
            domain_values: HashMap::default(),
            has_assumed_rows: false,
        }
    }

    pub fn record(
        &mut self,
        outline: &Outline,
        graph: &JobGraph,
        changes: &[ObservedChange],
    ) -> Touches {
        let mut touches = Touches::default();
        for scan in graph.scans() {
            touches.reads.extend(self.read_of(scan));
        }
        if touches.reads.is_empty() {
            touches.given.clone_from(&outline.given);
        }

        // An update locks its rows first, which is no write of its own.
        let is_updated = |locked: &ObservedChange| {
            let mut updates = changes
                .iter()
                .filter(|change| change.action == RowAction::Update);
            updates.any(|update| {
                update.table.name == locked.table.name && update.count == locked.count
            })
        };
        for change in changes {
            if change.action != RowAction::Lock || !is_updated(change) {
                self.add_change(change, &mut touches);
            }
        }
        for (table, action) in intended_writes(graph, self.tables) {
            self.complete_write(table, action, outline, &mut touches);
        }

        for write in &touches.writes {
            self.add_checks(write, &mut touches.checks);
        }
        touches
    }

    fn read_of(&mut self, scan: &Scan) -> Option<Read> {
        let table = self.tables.id_of(&scan.table.schema)?;
        let positions = 0..scan.table.schema.columns.len();
        let fixed = positions.map(|position| scan.constant_at(position).cloned());
        let mut keys = vec![fixed.collect_vec()];

        // An IN list makes a key of each of its values.
        for filter in &scan.filters {
            if let Some((ScalarOp::In(list), [operand])) = filter.as_call()
                && let Some(position) = operand.as_column().and_then(|id| scan.position_of(id))
            {
                let pairs = keys.iter().cartesian_product(&list.values);
                let with_value = |(key, value): (&Vec<Option<Value>>, &Value)| {
                    let mut key = key.clone();
                    key[position] = Some(value.clone());
                    key
                };
                keys = pairs.take(MAX_FOLLOWED_ROWS).map(with_value).collect();
            }
        }
        Some(Read {
            scan: scan.identity,
            table,
            rows: keys
                .into_iter()
                .map(|key| self.add_row(table, key))
                .collect(),
        })
    }

    fn add_change(&mut self, change: &ObservedChange, touches: &mut Touches) {
        let Some(table) = self.tables.id_of(&change.table) else {
            return;
        };
        let width = change.table.columns.len();
        let step = change.rows.rows.div_ceil(MAX_FOLLOWED_ROWS).max(1);
        let mut followed = (0..change.rows.rows).step_by(step).collect_vec();

        // A NULL must not go unseen, since it keeps its column out of a primary key.
        let written = change.updated.as_ref().unwrap_or(&change.rows);
        for column in written
            .vectors
            .iter()
            .filter(|column| column.null_count() > 0)
        {
            if !followed.iter().any(|&row| column.is_null(row)) {
                followed.extend((0..written.rows).find(|&row| column.is_null(row)));
            }
        }

        let count = change.count as f64 / followed.len() as f64;
        for row in followed {
            let mut changed = Vec::new();
            let mut updated = None;
            if let Some(new) = &change.updated {
                let differs =
                    |&at: &usize| change.rows.vectors[at].value(row) != new.vectors[at].value(row);
                changed.extend((0..width).filter(differs));
                updated = Some(self.add_row(table, values_of(new, row, width)));
            }
            touches.writes.push(Write {
                table,
                action: change.action,
                row: self.add_row(table, values_of(&change.rows, row, width)),
                updated,
                changed,
                count,
            });
        }
    }

    /// Makes up for a write that did less here than it does in production. The data is a sample, or is
    /// from another time than the log, so its row may be missing or may be changed already.
    fn complete_write(
        &mut self,
        table: TableId,
        action: RowAction,
        outline: &Outline,
        touches: &mut Touches,
    ) {
        if touches.writes.iter().all(|write| write.table != table) {
            self.has_assumed_rows = true;
            let read = touches.reads.iter().find(|read| read.table == table);
            let sought = read.map_or(vec![None], |read| {
                read.rows.iter().copied().map(Some).collect()
            });
            for key in sought {
                let value_of = |column: ColumnRef| {
                    let own = key.and_then(|key| {
                        self.known_rows[table][key].values[column.position].clone()
                    });
                    own.or_else(|| self.domain_values.get(&self.domains.of(column)).cloned())
                };
                let values = self.tables.columns_of(table).map(value_of).collect();
                touches.writes.push(Write {
                    table,
                    action: if action == RowAction::Update {
                        RowAction::Lock
                    } else {
                        action
                    },
                    row: self.add_row(table, values),
                    updated: None,
                    changed: Vec::new(),
                    count: 1.0,
                });
            }
        }

        // An UPDATE that changed nothing is taken to change the columns that it sets.
        let assigned = outline
            .assigned
            .iter()
            .filter(|column| column.table == table);
        let mut assigned = assigned.map(|column| column.position).collect_vec();
        if !outline.changes_all_it_assigns() {
            assigned.clear();
        }
        for write in &mut touches.writes {
            if action == RowAction::Update
                && write.table == table
                && write.action == RowAction::Lock
            {
                let mut values = self.known_rows[table][write.row].values.clone();
                for &position in &assigned {
                    values[position] = None;
                }
                write.action = RowAction::Update;
                write.updated = Some(self.add_row(table, values));
                write.changed.clone_from(&assigned);
            }
        }
    }

    /// Adds the searches that the foreign keys make for one written row.
    fn add_checks(&mut self, write: &Write, checks: &mut Vec<Check>) {
        let tables = self.tables;
        let schema = &tables[write.table].schema;
        let is_changed = |positions: &[usize]| {
            positions
                .iter()
                .any(|position| write.changed.contains(position))
        };
        for key in &schema.foreign_keys {
            if (write.action == RowAction::Insert || is_changed(&key.columns))
                && let Some(parent) = tables.find(&key.parent.database, &key.parent.name)
                && let Some(referenced) =
                    tables[parent].schema.column_positions(&key.parent_columns)
            {
                let row = write.updated.unwrap_or(write.row);
                checks.extend(self.check(write.table, row, &key.columns, parent, referenced));
            }
        }
        if matches!(write.action, RowAction::Insert | RowAction::Lock) {
            return;
        }
        for (child, key) in tables.catalog.keys_to(schema) {
            if let Some(referenced) = schema.column_positions(&key.parent_columns)
                && (write.action == RowAction::Delete || is_changed(&referenced))
                && let Some(child) = tables.id_of(&child.schema)
            {
                checks.extend(self.check(
                    write.table,
                    write.row,
                    &referenced,
                    child,
                    key.columns.clone(),
                ));
            }
        }
    }

    /// Makes the search of `searched` for the values that a row of `table` has at `positions`. There is
    /// none if one of them is NULL.
    fn check(
        &mut self,
        table: TableId,
        row: RowNumber,
        positions: &[usize],
        searched: TableId,
        columns: Vec<usize>,
    ) -> Option<Check> {
        // The row that is sought has the same tenant, say, as this one, though the key does not say so.
        let own = &self.known_rows[table][row].values;
        let value_in_domain = |column: ColumnRef| {
            let domain = self.domains.of(column);
            let mut own_columns = self.tables.columns_of(table);
            let same = own_columns.find(|&own| self.domains.of(own) == domain)?;
            own[same.position].clone()
        };
        let mut values = self
            .tables
            .columns_of(searched)
            .map(value_in_domain)
            .collect_vec();

        for (&position, &column) in positions.iter().zip(&columns) {
            if own[position] == Some(Value::Null) {
                return None;
            }
            values[column].clone_from(&own[position]);
        }
        Some(Check {
            table: searched,
            columns,
            row: self.add_row(searched, values),
        })
    }

    fn add_row(&mut self, table: TableId, values: Vec<Option<Value>>) -> RowNumber {
        for (column, value) in self.tables.columns_of(table).zip(&values) {
            if let Some(value) = value
                && !value.is_null()
                && self.domains.is_linked(column)
            {
                let domain = self.domains.of(column);
                self.domain_values.entry(domain).or_insert(value.clone());
            }
        }
        let rows = &mut self.known_rows[table];
        rows.push(KnownRow {
            values,
            weight: self.weight,
        });
        rows.len() - 1
    }
}

fn values_of(rows: &Batch, row: usize, width: usize) -> Vec<Option<Value>> {
    let is_short = |value: &Value| {
        value
            .as_bytes()
            .is_none_or(|bytes| bytes.len() <= MAX_KEPT_BYTES)
    };
    let values = rows.vectors[..width].iter().map(|column| column.value(row));
    values.map(|value| Some(value).filter(is_short)).collect()
}

/// Lists the tables that a plan is meant to write or to lock rows of.
fn intended_writes(graph: &JobGraph, tables: &Tables) -> Vec<(TableId, RowAction)> {
    let mut intended = Vec::new();
    if let Some((_, write)) = graph.write() {
        let action = match write.verb {
            WriteVerb::Update => RowAction::Update,
            WriteVerb::Delete => RowAction::Delete,
            WriteVerb::Insert | WriteVerb::Replace | WriteVerb::Upsert => RowAction::Insert,
        };
        let targets = write.targets.iter();
        intended.extend(
            targets.filter_map(|target| Some((tables.id_of(&target.table.schema)?, action))),
        );
    }
    for job in &graph.jobs {
        job.plan.visit(&mut |plan| {
            if let Operator::Lock(locks) = &plan.operator
                && matches!(locks.action, LockAction::Take(_))
            {
                let locked = locks
                    .tables
                    .iter()
                    .filter_map(|locked| tables.id_of(&locked.table.schema));
                intended.extend(locked.map(|table| (table, RowAction::Lock)));
            }
        });
    }
    intended
}
