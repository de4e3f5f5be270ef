//! Applies one design to a copy of the database, and judges the workload there.
//!
//! A trial really moves the rows, rebalances the copy, and really runs each sampled transaction. That is
//! exact, but the advisor can afford only a few trials. Two things are estimated even here:
//!
//! - A transaction whose rows the data lacks is estimated, on the copy's own placement.
//! - If a table has production's statistics, the copy is too small to show its costs, and every
//!   transaction is estimated. The sample's own figures are kept beside those.

use std::rc::Rc;
use std::sync::Arc;

use super::estimate::{Design, Estimator, Placement, Placer, Spread};
use super::profile::{Profile, Sample};
use super::refusal::unless_refused;
use super::replay::Replayer;
use super::score::{Score, Totals, TransactionCost, Work};
use super::tables::Tables;
use crate::catalog::{Catalog, Model};
use crate::error::{Result, bail, error};
use crate::scheduler::{CommitKind, Trace, TransactionTrace};
use crate::script::Script;
use crate::session::Session;

/// The outcome of the workload under one design.
pub struct Trial {
    /// The design's name in the report.
    pub name: String,
    /// The statements that apply the design.
    pub script: String,
    /// The database after the design was applied.
    pub catalog: Arc<Catalog>,
    pub design: Design,
    /// The figures that the design is judged by.
    pub totals: Totals,
    pub score: Score,
    pub load: Spread,
    /// The figures of the transactions that really ran, and the bytes from each server to each other.
    pub measured: Totals,
    pub traffic: Vec<Vec<f64>>,
}

pub struct Judge<'a> {
    original: &'a Session,
    tables: &'a Tables,
    profile: &'a Profile,
    placer: Placer<'a>,
    estimator: Estimator<'a>,
}

/// Whether any table that the workload uses has production's statistics.
pub fn is_scaled(tables: &Tables, profile: &Profile) -> bool {
    let mut used = profile.tables.iter();
    used.any(|&table| tables[table].statistics().is_declared())
}

impl<'a> Judge<'a> {
    pub fn new(original: &'a Session, tables: &'a Tables, profile: &'a Profile) -> Result<Self> {
        Ok(Self {
            original,
            tables,
            profile,
            placer: Placer::new(tables, profile),
            estimator: Estimator::new(original, tables, profile)?,
        })
    }

    /// Judges the design that `script` makes of the database.
    pub fn run(&mut self, name: &str, script: &str) -> Result<Trial> {
        let start = self.tables.catalog.clone();
        self.run_from(start, name, script, usize::MAX)
    }

    /// Judges the design that `script` makes of `start`, by the first few samples of each kind.
    pub fn run_from(
        &mut self,
        start: Arc<Catalog>,
        name: &str,
        script: &str,
        samples_each: usize,
    ) -> Result<Trial> {
        let catalog = self.apply(start, name, script)?;
        let mut design = Design::new(self.tables);
        for &id in &self.profile.tables {
            let schema = &self.tables[id].schema;
            let Ok(table) = catalog.table(&schema.database, &schema.name) else {
                bail!(
                    WrongArguments,
                    "The design {name} leaves no table '{}', which the workload uses",
                    schema.name
                );
            };
            design.set(
                id,
                Rc::new(self.placer.place(id, table.clone(), Placement::Actual)?),
            );
        }

        let servers = self.tables.servers();
        let is_scaled = is_scaled(self.tables, self.profile);
        let mut replayer = Replayer::new(self.original, catalog.clone())?;
        let mut totals = Totals::default();
        let mut measured = Totals::default();
        let mut load = Spread::default();
        let mut traffic = vec![vec![0.0; servers]; servers];
        let label = format!("transactions run under the design {name}");
        let samples = first_samples(self.profile, samples_each);
        for (number, &(sample, weight)) in samples.iter().enumerate() {
            self.original
                .report_progress(&label, number, samples.len())?;
            let mut own_load = Spread::default();
            let mut cost = self.estimator.sample(&design, sample, &mut own_load)?;
            load.add_times(&own_load, weight / sample.weight);
            if sample.is_measurable {
                let run = measure(&mut replayer, sample, weight, &mut traffic);
                let run =
                    run.map_err(|error| error.with_suffix(format!(", under the design {name}")))?;
                measured.add(&run, weight);
                if !is_scaled {
                    cost = run;
                }
            }
            totals.add(&cost, weight);
        }

        Ok(Trial {
            name: name.into(),
            script: script.into(),
            score: design.score(totals.work, &load, servers),
            catalog,
            design,
            totals,
            load,
            measured,
            traffic,
        })
    }

    /// Runs a design's script on a copy of `start`, and returns the catalog that results.
    fn apply(&self, start: Arc<Catalog>, name: &str, script: &str) -> Result<Arc<Catalog>> {
        let mut statements = Script::new(script.as_bytes());
        statements.assume_utf8();
        let statements: Vec<_> = statements.collect();

        let label = format!("statements applied of the design {name}");
        let mut sandbox = self.original.sandbox(start)?;
        for (number, statement) in statements.iter().enumerate() {
            self.original
                .report_progress(&label, number, statements.len())?;
            let statement = statement
                .as_ref()
                .map_err(|cause| error!(WrongArguments, "{cause} (in the design {name})"))?;
            if let Err(error) = sandbox.run(&statement.text) {
                let line = statement.line;
                return Err(error.with_suffix(format!(" (at line {line} of the design {name})")));
            }
        }
        sandbox.run("COMMIT")?;
        if self.original.model() == Model::Ob4 {
            sandbox.run("ALTER SYSTEM REBALANCE")?;
        }

        // A user's script could otherwise win by dropping a partition, and the rows in it.
        let catalog = sandbox.catalog();
        let total_rows =
            |catalog: &Catalog| catalog.tables().map(|table| table.rows()).sum::<usize>();
        if total_rows(&catalog) < total_rows(&self.tables.catalog) {
            bail!(
                WrongArguments,
                "The design {name} removes rows, so its figures could not be compared"
            );
        }
        Ok(catalog)
    }
}

/// Lists up to `count` samples of each kind, with weights that add up to the kind's.
fn first_samples(profile: &Profile, count: usize) -> Vec<(&Sample, f64)> {
    let weight_of = |samples: &[Sample]| samples.iter().map(|sample| sample.weight).sum::<f64>();
    let mut weighted = Vec::new();
    for kind in &profile.kinds {
        let first = &kind.samples[..count.min(kind.samples.len())];
        let scale = weight_of(&kind.samples) / weight_of(first);
        weighted.extend(first.iter().map(|sample| (sample, scale * sample.weight)));
    }
    weighted
}

/// Runs a sampled transaction, and rolls it back. Its weighted bytes are added to `traffic`.
fn measure(
    replayer: &mut Replayer,
    sample: &Sample,
    weight: f64,
    traffic: &mut [Vec<f64>],
) -> Result<TransactionCost> {
    let mut cost = TransactionCost::default();
    let mut shared = Work::default();
    replayer.sandbox.run("BEGIN")?;
    for step in &sample.steps {
        replayer.prepare_for(&step.statement)?;
        let sandbox = &mut replayer.sandbox;
        for delete in &step.clearing {
            let deleted = sandbox.off_the_record(|sandbox| {
                sandbox.without_foreign_keys(|sandbox| sandbox.run(delete))
            });
            unless_refused(deleted)?;
        }
        let observation = sandbox.observe(&step.statement.sql, step.insert_id);
        let origin = &step.statement.origin;
        observation
            .result
            .map_err(|error| error.with_suffix(format!(" (in the statement at {origin})")))?;
        let Some((_, trace)) = observation.query else {
            continue;
        };

        // The statement is charged with what it adds to the transaction's servers and to its commit.
        let mut work = work_of(&trace);
        work += shared.times(-1.0);
        shared = shared_work(&sandbox.trace_if_committed(), sample);
        work += shared;
        cost.statements.push((step.shape, work));
        for (&(from, to), &bytes) in trace.traffic.iter().filter(|((from, to), _)| from != to) {
            traffic[from][to] += weight * bytes as f64;
        }
    }

    let transaction = replayer.sandbox.trace_if_committed();
    replayer.sandbox.run("ROLLBACK")?;
    cost.on_one_server = f64::from(shared.further_servers == 0.0);
    if !sample.is_rolled_back && transaction.commit_kind() != CommitKind::ReadOnly {
        cost.in_one_phase = Some(1.0 - shared.two_phase_commits);
    }
    Ok(cost)
}

fn work_of(trace: &Trace) -> Work {
    let tasks: usize = trace.jobs[1..].iter().map(|job| job.tasks_run()).sum();
    let rows_read: usize = trace.operators.iter().map(|stats| stats.scanned).sum();
    let rows_written: usize = trace
        .writes
        .iter()
        .map(|write| write.work.added + write.work.removed)
        .sum();
    Work {
        statements: 1.0,
        round_trips: trace.footprint.round_trips as f64,
        tasks: tasks as f64,
        partitions: trace.footprint.partition_count as f64,
        bytes: trace.bytes_remote() as f64,
        rows_read: rows_read as f64,
        rows_written: rows_written as f64,
        ..Work::default()
    }
}

/// The work that belongs to a transaction as a whole.
fn shared_work(transaction: &TransactionTrace, sample: &Sample) -> Work {
    let mut servers = transaction.read_servers;
    servers.extend(transaction.written_servers);
    let mut work = Work {
        further_servers: servers.count().saturating_sub(1) as f64,
        ..Work::default()
    };
    if sample.is_rolled_back {
        return work;
    }

    work.two_phase_commits = f64::from(transaction.commit_kind() == CommitKind::TwoPhase);
    work.round_trips = transaction.commit_round_trips() as f64;
    if transaction.duplicate_table.is_some() {
        work.duplicate_copies = transaction.written_servers.count() as f64;
    }
    work
}
