//! What a workload's plans say about how its tables might be divided.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::design::Choice;
use super::trial::Trial;
use super::workload::Workload;
use crate::catalog::{Catalog, Table};
use crate::expr::{Comparison, Expr, ScalarOp};
use crate::plan::{Operator, Plan, QueryColumns};
use crate::types::{Family, Type};

/// A table is copied to every server only if it has at most this share of the rows, and this many.
const DUPLICATE_SHARE: f64 = 0.05;
const DUPLICATE_ROWS: usize = 1_000_000;

/// A table, by its place in [`Clues::tables`], and the position of one of its columns.
pub type Column = (usize, usize);

pub struct Clues {
    pub tables: Vec<Arc<Table>>,
    /// For each table, what is worth trying.
    pub choices: Vec<BTreeSet<Choice>>,
    /// QueryColumns that joins equate, directly or through others. Dividing by them all makes those
    /// joins partition-wise.
    pub families: Vec<BTreeSet<Column>>,
    /// For each statement, the tables that it reads.
    pub read: Vec<BTreeSet<usize>>,
    /// How many partitions a newly divided table gets.
    pub partitions: usize,
}

impl Clues {
    pub fn gather(catalog: &Catalog, workload: &Workload, current: &Trial) -> Self {
        let tables = current
            .tables()
            .filter(|table| table.rows() > 0)
            .cloned()
            .collect_vec();
        let mut clues = Self {
            choices: vec![BTreeSet::from([Choice::Keep]); tables.len()],
            families: Vec::new(),
            read: vec![BTreeSet::new(); workload.0.len()],
            partitions: partition_count(&tables, catalog.servers.count),
            tables,
        };
        for (statement, graph) in current
            .runs
            .iter()
            .enumerate()
            .filter_map(|(at, run)| Some((at, run.graph.as_ref()?)))
        {
            for job in &graph.jobs {
                job.plan
                    .visit(&mut |plan| clues.notice(statement, plan, &graph.columns));
            }
        }
        let all_rows: usize = clues.tables.iter().map(|table| table.rows()).sum();
        for (at, table) in clues.tables.clone().iter().enumerate() {
            // A table that is large and that nothing points a way for must still be spread.
            table
                .schema
                .primary_key()
                .iter()
                .take(1)
                .for_each(|key| clues.offer((at, key.position), Choice::Hash));
            let small =
                table.rows() <= DUPLICATE_ROWS.min((DUPLICATE_SHARE * all_rows as f64) as usize);
            // Every write to a duplicate table must reach every server.
            if small
                && !current
                    .written
                    .contains(&(table.schema.database.clone(), table.schema.name.clone()))
            {
                clues.choices[at].insert(Choice::Duplicate);
            }
        }
        clues
    }

    fn notice(&mut self, statement: usize, plan: &Plan, columns: &QueryColumns) {
        match &plan.operator {
            Operator::Scan(scan) => {
                let place = self.place_of(&scan.table);
                self.read[statement].extend(place);
                scan.filters
                    .iter()
                    .for_each(|filter| self.notice_filter(filter, columns));
            }
            Operator::Join(join) => {
                for key in &join.keys {
                    if let [Some(a), Some(b)] = key
                        .sides
                        .each_ref()
                        .map(|side| self.column_of(side, columns))
                    {
                        self.equate(a, b);
                    }
                }
            }
            Operator::Aggregate(aggregate) => {
                self.notice_keys(aggregate.keys.iter().map(|key| &key.value), columns)
            }
            Operator::Window(window) => self.notice_keys(window.partition.iter(), columns),
            _ => {}
        }
    }

    fn notice_keys<'a>(&mut self, keys: impl Iterator<Item = &'a Expr>, columns: &QueryColumns) {
        for column in keys
            .filter_map(|key| self.column_of(key, columns))
            .collect_vec()
        {
            self.offer(column, Choice::Hash);
        }
    }

    fn notice_filter(&mut self, filter: &Expr, columns: &QueryColumns) {
        let Ok(id) = filter.columns().into_iter().exactly_one() else {
            return;
        };
        let subject = columns.expr(id);
        let Some(column) = self.column_of(&subject, columns) else {
            return;
        };
        match filter.as_call() {
            _ if subject.ty.has_date() => self.offer(column, Choice::Range),
            Some((ScalarOp::Compare(Comparison::Eq) | ScalarOp::In(_), _)) => {
                self.offer(column, Choice::Hash)
            }
            Some((ScalarOp::Compare(_), _)) if subject.ty.is_integer() => {
                self.offer(column, Choice::Range)
            }
            _ => {}
        }
    }

    fn equate(&mut self, a: Column, b: Column) {
        let joined = self
            .families
            .extract_if(.., |family| family.contains(&a) || family.contains(&b));
        let family = joined.flatten().chain([a, b]).collect();
        self.families.push(family);
        self.offer(a, Choice::Hash);
        self.offer(b, Choice::Hash);
    }

    /// Adds a choice, if the column can be a partition key and has values enough to fill the partitions.
    fn offer(&mut self, (at, position): Column, choice: fn(usize) -> Choice) {
        let (table, column) = (&self.tables[at], &self.tables[at].schema.columns[position]);
        let may_join_primary_key = !column.nullable || table.schema.primary_key().is_empty();
        let divisible = column.ty.family() != Family::Float && column.ty != Type::Json;
        if may_join_primary_key
            && divisible
            && table.statistics().distinct_values(position) >= self.partitions as f64
        {
            self.choices[at].insert(choice(position));
        }
    }

    fn place_of(&self, table: &Table) -> Option<usize> {
        let same = |own: &Arc<Table>| {
            (&own.schema.database, &own.schema.name) == (&table.schema.database, &table.schema.name)
        };
        self.tables.iter().position(same)
    }

    fn column_of(&self, expr: &Expr, columns: &QueryColumns) -> Option<Column> {
        let crate::plan::ColumnSource { table, position } =
            columns[expr.as_column()?].source.as_ref()?;
        let at = self.place_of(table)?;
        // The workload may have altered the table.
        Some((
            at,
            self.tables[at]
                .schema
                .column_position(&table.schema.columns[*position].name)?,
        ))
    }

    /// For each table with a column in `family`, the choice of dividing by that.
    pub fn by_family(&self, family: &BTreeSet<Column>) -> BTreeMap<usize, Choice> {
        let each = family
            .iter()
            .rev()
            .map(|&(at, position)| (at, Choice::Hash(position)));
        each.filter(|(at, choice)| self.choices[*at].contains(choice))
            .collect()
    }
}

/// As many as the largest table has, if it is hashed into a fair number, so that it may stay as it
/// is. Otherwise two for each server.
fn partition_count(tables: &[Arc<Table>], servers: usize) -> usize {
    let largest = tables.iter().max_by_key(|table| table.rows());
    let rule = largest
        .and_then(|table| table.schema.scheme.first_level.as_ref())
        .filter(|rule| rule.method.is_hash_or_key());
    let fair = |count: &usize| count.is_multiple_of(servers) && *count <= 16 * servers;
    rule.map(|rule| rule.parts.len())
        .filter(fair)
        .unwrap_or(2 * servers)
}
