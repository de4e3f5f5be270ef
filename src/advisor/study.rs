//! Gathers all that is known before any design is thought of: the tables, their domains, and the
//! workload's profile.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::profile::{self, OutlinedKind, Profile};
use super::refusal::unless_refused;
use super::replay::{Replayer, known_database};
use super::search::Evidence;
use super::tables::{ColumnRef, TableId, Tables};
use super::values::Domains;
use crate::catalog::{Catalog, Table};
use crate::error::{Result, bail};
use crate::session::Session;
use crate::workload::Workload;

/// About this many of a workload's statements stand for all of them.
const SAMPLED_STATEMENTS: usize = 10_000;

pub struct Study {
    pub tables: Tables,
    pub domains: Domains,
    pub profile: Profile,
    /// The tables that the workload makes for its own use.
    pub scratch_tables: BTreeSet<TableId>,
    /// The databases that the workload names, and that the data does not have.
    pub missing_databases: BTreeSet<Arc<str>>,
}

impl Study {
    pub fn new(original: &Session, workload: &Workload) -> Result<Self> {
        let loaded = original.snapshot();
        let tables = Tables::new(with_definitions(original, workload)?);
        let is_scratch = |&table: &TableId| {
            let schema = &tables[table].schema;
            loaded.table(&schema.database, &schema.name).is_err()
        };
        let scratch_tables = (0..tables.len()).filter(is_scratch).collect();

        let kinds = workload.sample(SAMPLED_STATEMENTS);
        let transactions = kinds.iter().flat_map(|kind| &kind.samples);
        let statements = transactions.flat_map(|transaction| &transaction.statements);
        let unknown = statements
            .filter(|(_, statement)| known_database(statement, &tables.catalog).is_none());
        let missing_databases = unknown
            .filter_map(|(_, statement)| statement.database.clone())
            .collect();

        let kinds = kinds
            .into_iter()
            .map(|kind| OutlinedKind::new(kind, original, &tables))
            .collect_vec();
        let outlines = kinds.iter().flat_map(|kind| &kind.outlines);
        let mut domains = Domains::infer(&tables, &outlines.map(Vec::as_slice).collect_vec());
        let tables = Tables::new(with_keys_scaled(&tables, &domains));
        let profile = profile::record(original, &tables, &domains, &kinds)?;

        // The plans show the joins that the text does not, such as those in views and subqueries.
        for &[left, right] in profile
            .shapes
            .values()
            .flat_map(|shape| &shape.usage.joined)
        {
            domains.link(&tables, left, right);
        }

        let study = Self {
            tables,
            domains,
            profile,
            scratch_tables,
            missing_databases,
        };
        study.check_has_substance()?;
        Ok(study)
    }

    pub fn evidence(&self) -> Evidence<'_> {
        Evidence {
            tables: &self.tables,
            domains: &self.domains,
            profile: &self.profile,
            scratch_tables: &self.scratch_tables,
        }
    }

    /// Fails if there is nothing to give advice on.
    fn check_has_substance(&self) -> Result<()> {
        let failures = self.profile.skipped.values();
        if self.profile.tables.is_empty()
            && let Some(heaviest) = failures.max_by(|a, b| a.weight.total_cmp(&b.weight))
        {
            let place = format!(
                " (at {}; no statement of the workload could be run on a table)",
                heaviest.statement.origin
            );
            return Err(heaviest.error.clone().without_span().with_suffix(place));
        }
        let has_rows = |&table: &TableId| self.tables[table].statistics().rows() > 0;
        if !self.profile.tables.iter().any(has_rows) {
            bail!(
                WrongArguments,
                "The workload uses no table that has rows or statistics, so there is nothing to advise on"
            );
        }
        Ok(())
    }
}

/// Returns the database with the tables and views that the workload makes.
fn with_definitions(original: &Session, workload: &Workload) -> Result<Arc<Catalog>> {
    let mut replayer = Replayer::new(original, original.snapshot())?;
    for definition in &workload.definitions {
        replayer.prepare_for(definition)?;
        unless_refused(replayer.sandbox.run(&definition.sql))?;
    }
    Ok(replayer.sandbox.catalog())
}

/// Completes production's statistics. If it has 500 times as many warehouses as the data here, then a
/// column that names a warehouse has 500 times as many values too.
fn with_keys_scaled(tables: &Tables, domains: &Domains) -> Arc<Catalog> {
    let mut catalog = Catalog::clone(&tables.catalog);
    for id in 0..tables.len() {
        let statistics = tables[id].statistics();
        if !statistics.is_declared() {
            continue;
        }
        let mut table = Table::clone(&tables[id]);
        for column in tables.columns_of(id) {
            let others = domains
                .members(column)
                .into_iter()
                .filter(|&other| other != column);
            let counted = others.filter(|&other| has_true_count(other, tables));
            let in_domain = counted
                .map(|other| tables.distinct_values(other))
                .reduce(f64::max);
            if let Some(count) = in_domain.filter(|_| !has_true_count(column, tables)) {
                table.declare_distinct_values(column.position, count.min(statistics.rows() as f64));
            }
        }
        catalog.put_table(table);
    }
    Arc::new(catalog)
}

/// Whether production's statistics tell how many values a column has there.
fn has_true_count(column: ColumnRef, tables: &Tables) -> bool {
    let table = &tables[column.table];
    let statistics = table.statistics();
    let mut keys = table.schema.unique_keys();
    let is_unique =
        keys.any(|key| matches!(key.columns[..], [only] if only.position == column.position));
    statistics.has_declared_distinct_values(column.position)
        || (is_unique && statistics.is_declared())
}
