//! What a plan is expected to do, by the planner's estimates of its rows.
//!
//! The round trips follow the rules of `scheduler/footprint.rs`, which counts them in a real run.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Design;
use crate::advisor::score::Work;
use crate::advisor::tables::{TableId, Tables};
use crate::catalog::ServerId;
use crate::plan::{
    Job, JobGraph, KeySelection, Operator, Placement, Plan, ROOT_JOB, Route, Routing, Scan,
};
use crate::vector::ColumnId;

/// A computed string is taken to have this many bytes.
const STRING_BYTES: f64 = 20.0;

/// An entry of an index is taken to have this many.
pub const ENTRY_BYTES: f64 = 24.0;

/// No more keys than this go in one round of calls.
const KEYS_PER_CALL: f64 = 1000.0;

#[derive(Default)]
pub struct PlanSummary {
    /// The work of finding the rows. Writing them is not counted here.
    pub work: Work,
    /// The first table of the statement comes first.
    pub scans: Vec<ScanSummary>,
    /// Whether the proxy sends the statement to the server of its first scan.
    pub is_routed: bool,
    pub writes_in_place: bool,
}

pub struct ScanSummary {
    pub identity: ColumnId,
    pub table: TableId,
    pub index: Option<usize>,
    /// The slots of the partitions that it reads. There are none if a join's rows will decide them.
    pub slots: Vec<usize>,
    /// Whether it fetches rows from wherever a global index's entries point.
    pub fetches_elsewhere: bool,
    /// The partitions and the rows that it reads.
    pub work: Work,
}

struct Summarizer<'a> {
    graph: &'a JobGraph,
    tables: &'a Tables,
    design: &'a Design,
    /// The tables of `design` that the plan was made for.
    scanned: &'a BTreeSet<TableId>,
    /// The chance that a server which is picked at random is not a given one.
    chance_remote: f64,
    summary: PlanSummary,
}

impl PlanSummary {
    pub fn of(
        graph: &JobGraph,
        tables: &Tables,
        design: &Design,
        scanned: &BTreeSet<TableId>,
    ) -> Self {
        let mut summarizer = Summarizer {
            graph,
            tables,
            design,
            scanned,
            chance_remote: 1.0 - 1.0 / graph.servers.count as f64,
            summary: Self {
                is_routed: graph.arrival.routing == Routing::Leader,
                writes_in_place: graph.write().is_some_and(|(_, write)| write.is_in_place()),
                ..Self::default()
            },
        };
        for (id, job) in graph.jobs.iter().enumerate() {
            summarizer.add_operator(&job.plan, None);
            if id != ROOT_JOB {
                summarizer.add_job(job);
            }
        }
        summarizer.add_forwarding();
        summarizer.summary.scans.sort_by_key(|scan| scan.identity);
        summarizer.summary
    }

    /// Stands for a statement that has no plan under a design. It is taken to read its tables whole.
    pub fn unplanned(design: &Design, scanned: &BTreeSet<TableId>) -> Self {
        let mut summary = Self::default();
        for &table in scanned {
            let table = &design[table].table;
            summary.work.partitions += table.partition_count() as f64;
            summary.work.rows_read += table.statistics().rows() as f64;
        }
        summary
    }
}

impl Summarizer<'_> {
    /// Adds the scans at and below `plan`. Those that look rows up get `keys` keys from their join.
    fn add_operator(&mut self, plan: &Plan, keys: Option<f64>) {
        match &plan.operator {
            Operator::Scan(scan) => self.add_scan(scan, plan, keys),
            Operator::Join(join) if join.is_lookup => {
                self.add_operator(&plan.inputs[0], None);
                self.add_operator(&plan.inputs[1], Some(rows_of(&plan.inputs[0]).max(1.0)));
            }
            _ => {
                for input in &plan.inputs {
                    self.add_operator(input, keys);
                }
            }
        }
    }

    fn add_scan(&mut self, scan: &Scan, plan: &Plan, keys: Option<f64>) {
        let table = self.tables.id_of(&scan.table.schema);
        let Some(table) = table.filter(|table| self.scanned.contains(table)) else {
            return;
        };
        let placed = &self.design[table];
        let store = placed.store(scan.path.index);
        let rows = scan.rows_before_filters() as f64;
        let mut partitions = scan.partitions.len() as f64;
        let mut slots = scan
            .partitions
            .iter()
            .map(|&partition| store.slots[partition])
            .sorted()
            .dedup()
            .collect_vec();

        // A call goes only to the partitions that have its keys.
        if scan.path.is_distributed
            && let KeySelection::Lookup(lookup) = &scan.path.keys
            && lookup.partition_key.is_some()
            && slots.len() > 1
        {
            partitions = partitions_hit(partitions, keys.unwrap_or(1.0));
            slots.clear();
        }

        let fetches_elsewhere = scan.path.index_back && store.index.is_some();
        let work = &mut self.summary.work;
        if scan.path.is_distributed && !placed.is_duplicate() {
            let rounds = (keys.unwrap_or(1.0) / KEYS_PER_CALL).ceil();
            let chance_of_trip = |calls: f64| 1.0 - (1.0 - self.chance_remote).powf(calls);
            work.round_trips += rounds * chance_of_trip(partitions);
            work.bytes += self.chance_remote
                * rows_of(plan)
                * row_bytes(self.graph, self.tables, &plan.output);
            if fetches_elsewhere {
                let fetched_from =
                    partitions_hit(placed.table.partition_count() as f64, rows.max(1.0));
                work.round_trips += rounds * chance_of_trip(fetched_from);
                work.bytes += self.chance_remote * rows * ENTRY_BYTES;
                partitions += fetched_from;
            }
        }

        let own_work = Work {
            partitions,
            rows_read: rows,
            ..Work::default()
        };
        *work += own_work;
        self.summary.scans.push(ScanSummary {
            identity: scan.identity,
            table,
            index: store.index,
            slots,
            fetches_elsewhere,
            work: own_work,
        });
    }

    /// Adds the tasks of a job below the root, and the moving of its rows.
    fn add_job(&mut self, job: &Job) {
        let graph = self.graph;
        let servers = self.servers_of(job);
        let granules = job.granules().count();
        let tasks = match graph.rules.workers() {
            Some(workers) => granules.min(servers.len()).max(workers),
            None => granules,
        };

        let work = &mut self.summary.work;
        work.tasks += tasks as f64;
        if servers.iter().any(|&server| server != graph.servers.root()) {
            work.round_trips += 1.0 + f64::from(!job.children.is_empty());
        }

        // A row stays on its server if that happens to be the one that wants it.
        let exchange = job
            .exchange()
            .expect("a job below the root has an exchange");
        let readers = job.parent().map_or(BTreeSet::new(), |parent| {
            self.servers_of(&graph.jobs[parent])
        });
        let also_read = servers.intersection(&readers).count() as f64 / servers.len().max(1) as f64;
        let copies = match exchange.route {
            Route::Keep { .. } => 0.0,
            Route::Broadcast => readers.len() as f64 - also_read,
            _ => 1.0 - also_read / readers.len().max(1) as f64,
        };
        let input = &job.plan.inputs[0];
        if !matches!(input.operator, Operator::Write(_)) {
            self.summary.work.bytes +=
                copies * rows_of(input) * row_bytes(graph, self.tables, &input.output);
        }
    }

    fn servers_of(&self, job: &Job) -> BTreeSet<ServerId> {
        let mut servers = BTreeSet::new();
        for placement in job.placements.iter() {
            match placement {
                Placement::OnServer(server) => servers.extend([server]),
                Placement::AnyServer => servers.extend(self.graph.servers.running.iter()),
                Placement::Pruned => {}
            }
        }
        servers
    }

    /// Adds the trip of a statement that the proxy could not route, and that one server has all the rows of.
    fn add_forwarding(&mut self) {
        let graph = self.graph;
        let is_tied = |scan: &&Scan| !scan.path.is_distributed && !scan.table.schema.duplicate;
        if graph.arrival.routing == Routing::Drawn
            && graph.jobs.len() == 1
            && graph.scans().iter().any(is_tied)
        {
            let root = &graph.root().plan;
            let work = &mut self.summary.work;
            work.round_trips += self.chance_remote;
            work.bytes +=
                self.chance_remote * rows_of(root) * row_bytes(graph, self.tables, &root.output);
        }
    }
}

fn rows_of(plan: &Plan) -> f64 {
    let below = || plan.inputs.first().map_or(0.0, rows_of);
    plan.estimated_rows.unwrap_or_else(below)
}

/// How many of `partitions` are expected to have at least one of `keys` random keys.
fn partitions_hit(partitions: f64, keys: f64) -> f64 {
    partitions * (1.0 - (1.0 - 1.0 / partitions).powf(keys))
}

fn row_bytes(graph: &JobGraph, tables: &Tables, columns: &[ColumnId]) -> f64 {
    let bytes_of = |&id: &ColumnId| {
        let column = &graph.columns[id];
        if let Some(width) = column.ty.fixed_width() {
            return width as f64;
        }
        let stored = column.source.as_ref().and_then(|source| {
            let table = &tables[tables.id_of(&source.table.schema)?];
            let position = table
                .schema
                .column_position(&source.table.schema.columns[source.position].name)?;
            Some(table.statistics().column_bytes(position))
        });
        stored.unwrap_or(STRING_BYTES)
    };
    columns.iter().map(bytes_of).sum()
}
