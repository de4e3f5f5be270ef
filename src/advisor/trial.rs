//! Applies one design to a copy of the database, and measures the workload there.

use std::iter::Sum;
use std::sync::Arc;

use super::workload::{Workload, statements};
use crate::catalog::{Catalog, Table};
use crate::error::{Result, bail};
use crate::explain::Network;
use crate::plan::{JobGraph, Operator};
use crate::scheduler::Trace;
use crate::session::Session;

/// A server may hold this many times its even share of the rows.
const UNEVENNESS: f64 = 1.5;
/// What a task's messages and a scanned row count as, in bytes across servers. Times are left out
/// of the score, so that the advice is the same on every run.
const TASK_BYTES: f64 = 256.0;
const ROW_BYTES: f64 = 0.5;

pub struct Trial {
    pub name: String,
    pub script: String,
    /// For each statement of the workload.
    pub runs: Vec<Outcome>,
    /// The database with the design applied, before the workload.
    pub designed: Arc<Catalog>,
    /// The tables that the workload writes, by database and name.
    pub written: Vec<(String, String)>,
    pub fullest: Fullest,
}

pub struct Outcome {
    pub graph: Option<Arc<JobGraph>>,
    /// Multiplied by the statement's weight.
    pub figures: Figures,
}

#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub bytes_remote: f64,
    pub tasks: f64,
    pub partitions: f64,
    pub rows_scanned: f64,
    pub modelled_us: f64,
}

/// The share of all rows that the fullest server leads.
#[derive(Clone, Copy)]
pub struct Fullest {
    pub share: f64,
    /// How far that is above what a design may put on one server.
    pub excess: f64,
}

impl Fullest {
    pub fn among<'a>(tables: impl Iterator<Item = &'a Table>, catalog: &Catalog) -> Self {
        let mut rows = vec![0; catalog.servers.count];
        for table in tables {
            let statistics = std::sync::Arc::new(table.clone()).statistics();
            for at in 0..table.partition_count() {
                rows[table.leader(at, &catalog.servers)] += statistics.partition_rows(at);
            }
        }
        let share = rows.iter().copied().max().unwrap_or(0) as f64
            / rows.iter().sum::<usize>().max(1) as f64;
        Self {
            share,
            excess: (share - UNEVENNESS / catalog.servers.running.len() as f64).max(0.0),
        }
    }
}

impl Figures {
    fn of(graph: &JobGraph, trace: &Trace, network: Network, weight: f64) -> Self {
        let mut partitions = 0;
        for job in &graph.jobs {
            job.plan.visit(&mut |plan| {
                if let Operator::Scan(scan) = &plan.operator {
                    partitions += scan.partitions.len();
                }
            });
        }
        let weighted = |figure: usize| figure as f64 * weight;
        Self {
            bytes_remote: weighted(trace.bytes_remote()),
            tasks: weighted(trace.jobs.iter().map(|job| job.tasks_run()).sum()),
            partitions: weighted(partitions),
            rows_scanned: weighted(trace.operators.iter().map(|stats| stats.scanned).sum()),
            modelled_us: weighted(network.modelled_us(trace, trace.degree) as usize),
        }
    }

    /// Lower is better.
    pub fn score(self) -> f64 {
        self.bytes_remote + TASK_BYTES * self.tasks + ROW_BYTES * self.rows_scanned
    }
}

impl Sum for Figures {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            bytes_remote: a.bytes_remote + b.bytes_remote,
            tasks: a.tasks + b.tasks,
            partitions: a.partitions + b.partitions,
            rows_scanned: a.rows_scanned + b.rows_scanned,
            modelled_us: a.modelled_us + b.modelled_us,
        })
    }
}

impl Trial {
    pub fn run(original: &Session, workload: &Workload, name: &str, script: &str) -> Result<Self> {
        let mut designer = original.sandbox()?;
        for statement in statements(script) {
            let statement = statement?;
            let place = format!(" (at line {} of the design {name})", statement.line);
            designer
                .run_for_trace(&statement.text)
                .map_err(|error| error.with_suffix(place))?;
        }
        let rows = |session: &Session| {
            session
                .snapshot()
                .tables()
                .map(|table| table.rows())
                .sum::<usize>()
        };
        if rows(&designer) < rows(original) {
            bail!(
                WrongArguments,
                "The design {name} removes rows, so its figures could not be compared"
            );
        }
        // A new session, so that the script's USE and SET do not reach the workload.
        let (designed, mut session) = (designer.snapshot(), original.sandbox()?);
        session.set_catalog(designed.clone());
        let mut runs = Vec::new();
        for step in &workload.0 {
            let ran = session
                .run_for_trace(&step.sql)
                .map_err(|error| step.blame(error))?;
            let figures = ran
                .as_ref()
                .map(|(graph, trace)| Figures::of(graph, trace, session.network(), step.weight));
            runs.push(Outcome {
                graph: ran.map(|(graph, _)| graph),
                figures: figures.unwrap_or_default(),
            });
        }
        let after = session.snapshot();
        let written = designed.tables().filter(|table| {
            let now = after.table(&table.schema.database, &table.schema.name);
            now.is_ok_and(|now| {
                !now.partitions
                    .iter()
                    .map(Arc::as_ptr)
                    .eq(table.partitions.iter().map(Arc::as_ptr))
            })
        });
        let written = written
            .map(|table| (table.schema.database.clone(), table.schema.name.clone()))
            .collect();
        let fullest = Fullest {
            share: 0.0,
            excess: 0.0,
        };
        let mut trial = Self {
            name: name.into(),
            script: script.into(),
            runs,
            designed,
            written,
            fullest,
        };
        trial.fullest = Fullest::among(trial.tables().map(Arc::as_ref), &trial.designed);
        Ok(trial)
    }

    pub fn total(&self) -> Figures {
        self.runs.iter().map(|run| run.figures).sum()
    }

    /// The tables that the workload reads.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        let mut read = std::collections::BTreeSet::new();
        for job in self
            .runs
            .iter()
            .flat_map(|run| &run.graph)
            .flat_map(|graph| &graph.jobs)
        {
            job.plan.visit(&mut |plan| {
                if let Operator::Scan(scan) = &plan.operator {
                    read.insert((&scan.table.schema.database, &scan.table.schema.name));
                }
            });
        }
        self.designed
            .tables()
            .filter(move |table| read.contains(&(&table.schema.database, &table.schema.name)))
    }
}
