//! Runs a workload's sample on the current design, to make its profile.
//!
//! Each transaction runs on the data as it was loaded, and is then rolled back. A log and a dump are never
//! from the same moment, so a statement may not fit the data:
//!
//! | The statement | What is done |
//! |---|---|
//! | inserts a row that the data has | that row is deleted first, off the record |
//! | writes a row that the data lacks | the row is assumed, and the transaction is only estimated |
//! | breaks a foreign key | it runs without the check, and the transaction is only estimated |
//! | fails in any other way | it is skipped and counted |

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::touches::TouchRecorder;
use super::{Kind, Profile, Sample, ShapeProfile, Skipped, Step, Usage};
use crate::advisor::refusal::unless_refused;
use crate::advisor::replay::{Replayer, known_database};
use crate::advisor::tables::Tables;
use crate::advisor::values::{Domains, Filler, Literals, Outline, RowSource, can_vary};
use crate::catalog::{ObservedChange, RowAction};
use crate::error::{Code, Result};
use crate::plan::JobGraph;
use crate::session::{Observation, Session};
use crate::types::quote_name;
use crate::workload::{ShapeId, Statement, Transaction, TransactionKind};

/// A kind of transaction with fewer samples than this is also run with other values.
const ENOUGH_SAMPLES: usize = 8;

/// It then gets up to this many runs, while all such kinds together have at most so many statements.
const MAX_DRAWN_SAMPLES: usize = 48;
const MAX_DRAWN_STATEMENTS: usize = 3000;

/// The samples stop once they have scanned this many rows, though each kind gets at least one.
const MAX_SCANNED_ROWS: usize = 200_000_000;

/// The example of a shape is chosen from its first so many statements.
const MAX_EXAMPLES: usize = 9;

/// A DELETE that makes room for an INSERT takes no more than this many of its rows.
const ROWS_PER_DELETE: usize = 64;

/// A statement counts as one more for every so many values that it has.
const VALUES_PER_STATEMENT: usize = 32;

/// A kind of transaction, with the outline of each statement of each sample.
pub struct OutlinedKind {
    kind: TransactionKind,
    pub outlines: Vec<Vec<Outline>>,
}

impl OutlinedKind {
    pub fn new(kind: TransactionKind, original: &Session, tables: &Tables) -> Self {
        let outline_of = |(_, statement): &(ShapeId, Statement)| {
            let database = known_database(statement, &tables.catalog).or(original.database());
            Outline::new(&statement.sql, database.unwrap_or_default(), tables)
        };
        let samples = kind.samples.iter();
        let outlines = samples.map(|sample| sample.statements.iter().map(outline_of).collect());
        Self {
            outlines: outlines.collect(),
            kind,
        }
    }

    fn has_markers(&self) -> bool {
        let mut slots = self
            .outlines
            .iter()
            .flatten()
            .flat_map(|outline| &outline.slots);
        slots.any(|slot| slot.is_marker)
    }
}

/// A statement that could be the example of its shape.
struct Example {
    rows_scanned: usize,
    statement: Statement,
    usage: Usage,
}

/// A statement that has run.
struct Run {
    graph: Arc<JobGraph>,
    changes: Vec<ObservedChange>,
    rows_scanned: usize,
    clearing: Vec<String>,
    broke_foreign_key: bool,
}

struct Recorder<'a> {
    tables: &'a Tables,
    domains: &'a Domains,
    replayer: Replayer,
    rows: RowSource<'a>,
    profile: Profile,
    examples: BTreeMap<ShapeId, Vec<Example>>,
    /// The rows that the present kind's samples have scanned, and the statements of theirs that failed.
    rows_scanned: usize,
    failures: Vec<(ShapeId, Skipped)>,
}

pub fn record(
    original: &Session,
    tables: &Tables,
    domains: &Domains,
    kinds: &[OutlinedKind],
) -> Result<Profile> {
    let mut recorder = Recorder {
        tables,
        domains,
        replayer: Replayer::new(original, tables.catalog.clone())?,
        rows: RowSource::new(tables, original.sandbox(tables.catalog.clone())?),
        profile: Profile {
            rows: vec![Vec::new(); tables.len()],
            has_markers: kinds.iter().any(OutlinedKind::has_markers),
            ..Profile::default()
        },
        examples: BTreeMap::new(),
        rows_scanned: 0,
        failures: Vec::new(),
    };
    for (number, kind) in kinds.iter().enumerate() {
        original.report_progress("kinds of transaction run", number, kinds.len())?;
        recorder.record_kind(kind, kinds.len())?;
    }
    Ok(recorder.finish())
}

impl Recorder<'_> {
    /// Runs the samples of one of `kind_count` kinds.
    fn record_kind(&mut self, outlined: &OutlinedKind, kind_count: usize) -> Result<()> {
        let OutlinedKind { kind, outlines } = outlined;

        // The first round keeps the samples' literals, and any others draw new ones.
        let mut rounds = 1;
        let is_short = kind.samples.len() < ENOUGH_SAMPLES || outlined.has_markers();
        if is_short
            && outlines
                .iter()
                .any(|sample| can_vary(sample, self.tables, self.domains))
        {
            let statements: usize = outlines
                .iter()
                .flatten()
                .map(|outline| 1 + outline.slots.len() / VALUES_PER_STATEMENT)
                .sum();
            let affordable = MAX_DRAWN_STATEMENTS / kind_count / statements;
            rounds = affordable
                .min(MAX_DRAWN_SAMPLES / kind.samples.len())
                .max(1);
        }

        let mut samples = Vec::new();
        let mut weight_run = 0.0;
        self.rows_scanned = 0;
        for (round, (transaction, outlines)) in
            (0..rounds).cartesian_product(kind.samples.iter().zip(outlines))
        {
            let literals = if round == 0 {
                Literals::Kept
            } else {
                Literals::Redrawn
            };
            let weight = kind.weight * transaction.share / rounds as f64;
            let earlier_failures = self.failures.len();
            let sample = self.record_sample(transaction, outlines, literals, weight)?;

            // The application is not to blame for values that it never sent.
            if literals == Literals::Redrawn && !outlined.has_markers() {
                if self.failures.len() > earlier_failures {
                    self.failures.truncate(earlier_failures);
                    continue;
                }
                self.profile.has_redrawn_literals = true;
            }
            samples.push(sample);
            weight_run += weight;
            if self.rows_scanned > MAX_SCANNED_ROWS / kind_count {
                break;
            }
        }

        // The samples that have run stand for any that have not.
        let scale = kind.weight / weight_run;
        for (shape, mut failure) in self.failures.drain(..) {
            let weight = scale * std::mem::take(&mut failure.weight);
            self.profile.skipped.entry(shape).or_insert(failure).weight += weight;
        }
        samples.retain(|sample| !sample.steps.is_empty());
        for sample in &mut samples {
            sample.weight *= scale;
        }

        let steps = samples.iter().flat_map(|sample| &sample.steps);
        let tables = steps.flat_map(|step| step.touches.tables()).collect();
        if !samples.is_empty() {
            self.profile.tables.extend(&tables);
            self.profile.kinds.push(Kind { samples, tables });
        }
        Ok(())
    }

    fn record_sample(
        &mut self,
        transaction: &Transaction,
        outlines: &[Outline],
        literals: Literals,
        weight: f64,
    ) -> Result<Sample> {
        let filled =
            Filler::new(self.tables, self.domains, &mut self.rows, literals).fill(outlines)?;
        let mut sample = Sample {
            weight,
            steps: Vec::new(),
            is_rolled_back: transaction.is_rolled_back,
            is_measurable: true,
        };
        let mut known_rows = std::mem::take(&mut self.profile.rows);
        let mut touches = TouchRecorder::new(self.tables, self.domains, &mut known_rows, weight);

        self.replayer.sandbox.run("BEGIN")?;
        for (((shape, logged), outline), filled) in
            transaction.statements.iter().zip(outlines).zip(filled)
        {
            let statement = Statement {
                sql: filled.sql,
                ..logged.clone()
            };
            self.replayer.prepare_for(&statement)?;
            let run = match self.run(&statement.sql, filled.insert_id) {
                Ok(Some(run)) => run,
                Ok(None) => continue,
                Err(error) if error.kind() == Code::Interrupted => return Err(error),
                Err(error) => {
                    let statement = logged.clone();
                    self.failures.push((
                        *shape,
                        Skipped {
                            weight,
                            statement,
                            error,
                        },
                    ));
                    continue;
                }
            };

            let step = Step {
                shape: *shape,
                touches: touches.record(outline, &run.graph, &run.changes),
                insert_id: filled.insert_id,
                clearing: run.clearing,
                rows_scanned: run.rows_scanned,
                statement,
            };
            if step.touches.tables().next().is_none() {
                continue;
            }
            let examples = self.examples.entry(*shape).or_default();
            if examples.len() < MAX_EXAMPLES {
                examples.push(Example {
                    rows_scanned: run.rows_scanned,
                    statement: step.statement.clone(),
                    usage: Usage::of(&run.graph, self.tables),
                });
            }
            self.rows_scanned += run.rows_scanned;
            sample.is_measurable &= !run.broke_foreign_key;
            sample.steps.push(step);
        }
        self.replayer.sandbox.run("ROLLBACK")?;

        sample.is_measurable &= !touches.has_assumed_rows;
        self.profile.rows = known_rows;
        Ok(sample)
    }

    /// Runs a statement, and again for as long as what it fails on can be put right. It gives `None` for
    /// one that uses no table.
    fn run(&mut self, sql: &str, insert_id: Option<u64>) -> Result<Option<Run>> {
        let sandbox = &mut self.replayer.sandbox;
        let mut clearing: Vec<String> = Vec::new();
        let mut broke_foreign_key = false;
        loop {
            let Observation {
                result,
                query,
                changes,
            } = if broke_foreign_key {
                sandbox.without_foreign_keys(|sandbox| sandbox.observe(sql, insert_id))
            } else {
                sandbox.observe(sql, insert_id)
            };
            let Err(error) = result else {
                return Ok(query.map(|(graph, trace)| Run {
                    graph,
                    changes,
                    rows_scanned: trace.operators.iter().map(|stats| stats.scanned).sum(),
                    clearing,
                    broke_foreign_key,
                }));
            };

            match error.kind() {
                Code::NoReferencedRow | Code::RowIsReferenced if !broke_foreign_key => {
                    broke_foreign_key = true
                }
                Code::DuplicateEntry if clearing.is_empty() => {
                    let deletes = changes.iter().flat_map(clearing_statements).collect_vec();
                    if deletes.is_empty() {
                        return Err(error);
                    }
                    for delete in deletes {
                        unless_refused(
                            sandbox.without_foreign_keys(|sandbox| sandbox.run(&delete)),
                        )?;
                        clearing.push(delete);
                    }
                }
                _ => return Err(error),
            }
        }
    }

    fn finish(mut self) -> Profile {
        let mut weights: BTreeMap<ShapeId, f64> = BTreeMap::new();
        for (weight, step) in self.profile.steps() {
            *weights.entry(step.shape).or_default() += weight;
        }
        for (shape, mut examples) in self.examples {
            examples.sort_by_key(|example| example.rows_scanned);
            let Example {
                statement, usage, ..
            } = examples.swap_remove(examples.len() / 2);
            let profile = ShapeProfile {
                weight: weights[&shape],
                example: statement,
                usage,
            };
            self.profile.shapes.insert(shape, profile);
        }
        self.profile
    }
}

/// Writes a DELETE for each unique key, of the rows that share it with those of an insert.
fn clearing_statements(change: &ObservedChange) -> Vec<String> {
    if change.action != RowAction::Insert {
        return Vec::new();
    }
    let schema = &change.table;
    let table = format!(
        "{}.{}",
        quote_name(&schema.database),
        quote_name(&schema.name)
    );
    let mut statements = Vec::new();
    for key in schema.unique_keys() {
        let condition_for = |row: usize| {
            let mut equalities = key.columns.iter().map(|part| {
                let column = &schema.columns[part.position];
                let value = change.rows.vectors[part.position].value(row);
                let name = quote_name(&column.name);
                let value = value.to_sql(column.ty);
                match part.prefix {
                    Some(length) => format!("LEFT({name}, {length}) = LEFT({value}, {length})"),
                    None => format!("{name} = {value}"),
                }
            });
            equalities.join(" AND ")
        };
        for rows in &(0..change.rows.rows).chunks(ROWS_PER_DELETE) {
            let conditions = rows.map(condition_for).join(" OR ");
            statements.push(format!("DELETE FROM {table} WHERE {conditions}"));
        }
    }
    statements
}
