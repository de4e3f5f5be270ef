//! Applies one design to a copy of the database, and measures the workload there.
//!
//! A trial really moves the rows and really runs each statement, once, whatever its weight. So its
//! figures are exact, but the advisor can afford only a few trials.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::balance::Fullest;
use super::metrics::Metrics;
use super::workload::{Workload, at_workload_line, split_script};
use crate::catalog::{Catalog, Table};
use crate::error::{Result, bail};
use crate::explain::Network;
use crate::plan::{JobGraph, Operator, Plan, Scan};
use crate::scheduler::Trace;
use crate::session::Session;

/// The outcome of running the workload under one design.
pub struct Trial {
    /// The design's name in the report.
    pub name: String,
    /// The statements that apply the design.
    pub script: String,
    /// The database after the design was applied, and before the workload ran.
    pub catalog: Arc<Catalog>,
    /// There is one run for each statement of the workload, in order.
    pub runs: Vec<StatementRun>,
    /// The sum of the runs' metrics, each multiplied by its statement's weight.
    pub total: Metrics,
    /// The tables of `catalog` that the workload read.
    pub tables_read: Vec<Arc<Table>>,
    /// The tables of `catalog` whose rows the workload changed.
    pub tables_written: Vec<Arc<Table>>,
    /// The server that leads the most rows of `tables_read`.
    pub fullest: Fullest,
}

/// One run of one statement. A statement that reads no table or file has no plan, and zero metrics.
#[derive(Default)]
pub struct StatementRun {
    pub graph: Option<Arc<JobGraph>>,
    pub metrics: Metrics,
}

impl Trial {
    pub fn of_current_design(original: &Session, workload: &Workload) -> Result<Self> {
        Self::run(original, workload, "current", "")
    }

    /// Measures the design that `script` makes of the database of `original`.
    pub fn run(original: &Session, workload: &Workload, name: &str, script: &str) -> Result<Self> {
        let catalog = apply_design(original, name, script)?;

        // The workload gets a session of its own, so that a USE or a SET in the script does not
        // affect it.
        let mut sandbox = original.sandbox()?;
        sandbox.set_catalog(catalog.clone());

        let mut runs = Vec::new();
        let mut total = Metrics::default();
        for statement in &workload.statements {
            let run = run_statement(&mut sandbox, &statement.sql)
                .map_err(|error| at_workload_line(error, statement.line))?;
            total += run.metrics.weighted(statement.weight);
            runs.push(run);
        }

        let tables_read = tables_read(&catalog, &runs);
        Ok(Self {
            name: name.into(),
            script: script.into(),
            runs,
            total,
            fullest: Fullest::among(&tables_read, &catalog.servers),
            tables_read,
            tables_written: tables_written(&catalog, &sandbox.snapshot()),
            catalog,
        })
    }
}

/// Runs a design's script on a copy of the database, and returns the catalog that results.
fn apply_design(original: &Session, name: &str, script: &str) -> Result<Arc<Catalog>> {
    let mut sandbox = original.sandbox()?;
    for statement in split_script(script) {
        let statement = statement?;
        if let Err(error) = sandbox.run_for_trace(&statement.text) {
            let line = statement.line;
            return Err(error.with_suffix(format!(" (at line {line} of the design {name})")));
        }
    }

    // A user's script could otherwise win by dropping a partition, and the rows in it.
    let catalog = sandbox.snapshot();
    if total_rows(&catalog) < total_rows(&original.snapshot()) {
        bail!(
            WrongArguments,
            "The design {name} removes rows, so its figures could not be compared"
        );
    }
    Ok(catalog)
}

fn total_rows(catalog: &Catalog) -> usize {
    catalog.tables().map(|table| table.rows()).sum()
}

fn run_statement(sandbox: &mut Session, sql: &str) -> Result<StatementRun> {
    let Some((graph, trace)) = sandbox.run_for_trace(sql)? else {
        return Ok(StatementRun::default());
    };
    Ok(StatementRun {
        metrics: measure(&graph, &trace, sandbox.network()),
        graph: Some(graph),
    })
}

fn measure(graph: &JobGraph, trace: &Trace, network: Network) -> Metrics {
    let tasks: usize = trace.jobs.iter().map(|job| job.tasks_run()).sum();
    let partitions_read: usize = scans(graph).map(|scan| scan.partitions.len()).sum();
    let rows_scanned: usize = trace.operators.iter().map(|stats| stats.scanned).sum();
    Metrics {
        bytes_remote: trace.bytes_remote() as f64,
        tasks: tasks as f64,
        partitions_read: partitions_read as f64,
        rows_scanned: rows_scanned as f64,
        modelled_us: network.modelled_us(trace, trace.degree) as f64,
    }
}

/// Lists the tables of `catalog` that some run scanned. They are matched by name, because a scan
/// may have read a later version of its table.
fn tables_read(catalog: &Catalog, runs: &[StatementRun]) -> Vec<Arc<Table>> {
    let mut names = BTreeSet::new();
    for graph in runs.iter().filter_map(|run| run.graph.as_ref()) {
        for scan in scans(graph) {
            names.insert((&scan.table.schema.database, &scan.table.schema.name));
        }
    }

    catalog
        .tables()
        .filter(|table| names.contains(&(&table.schema.database, &table.schema.name)))
        .cloned()
        .collect()
}

/// Lists the tables of `before` whose rows differ in `after`. A write replaces each partition that
/// it changes and shares the rest, so it is enough to compare the partitions' addresses.
fn tables_written(before: &Catalog, after: &Catalog) -> Vec<Arc<Table>> {
    let mut written = Vec::new();
    for old in before.tables() {
        // The workload may have dropped the table.
        let Ok(new) = after.table(&old.schema.database, &old.schema.name) else {
            continue;
        };
        let old_addresses = old.partitions.iter().map(Arc::as_ptr);
        let new_addresses = new.partitions.iter().map(Arc::as_ptr);
        if !old_addresses.eq(new_addresses) {
            written.push(old.clone());
        }
    }
    written
}

/// Lists every node of a statement's plan, job by job.
pub fn plan_nodes(graph: &JobGraph) -> Vec<&Plan> {
    let mut nodes = Vec::new();
    for job in &graph.jobs {
        job.plan.visit(&mut |node| nodes.push(node));
    }
    nodes
}

fn scans(graph: &JobGraph) -> impl Iterator<Item = &Scan> {
    plan_nodes(graph)
        .into_iter()
        .filter_map(|node| match &node.operator {
            Operator::Scan(scan) => Some(scan),
            _ => None,
        })
}
