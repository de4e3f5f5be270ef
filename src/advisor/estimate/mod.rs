//! What-if analysis: the expected cost of the workload under a design, without moving a row.
//!
//! One example of each shape of statement is planned over the design's tables, which may be *stand-ins*:
//! empty tables that have its partitions and indexes, and the real tables' statistics. The profile then
//! says where each sampled transaction's rows would lie.
//!
//! | Module | Job |
//! |---|---|
//! | `sites` | where rows lie, and the chance that they share a server |
//! | `placed` | the sites of one table's partitions and rows |
//! | `plan_summary` | the work that a plan is expected to do |
//! | `transaction` | the cost of one sampled transaction |
//! | this file | planning the examples, and adding the costs up |

mod placed;
mod plan_summary;
mod sites;
mod transaction;

use std::collections::hash_map::Entry;
use std::ops::Index;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::profile::{Profile, Sample};
use super::refusal::unless_refused;
use super::replay::Replayer;
use super::score::{Score, Totals, TransactionCost, Work};
use super::tables::{TableId, Tables};
use crate::catalog::{Catalog, Model, Table};
use crate::error::Result;
use crate::session::Session;
use crate::workload::{ShapeId, Statement};
use placed::PlacedStore;
use plan_summary::PlanSummary;
use sites::FIXED;
use transaction::TransactionEstimate;

pub use placed::{PlacedTable, Placement, Placer, value_weights};
pub use sites::Spread;

/// The costs that are remembered are all dropped once there are this many.
const MAX_REMEMBERED_COSTS: usize = 100_000;

/// What becomes of each table that the workload uses.
#[derive(Clone)]
pub struct Design(Vec<Option<Rc<PlacedTable>>>);

impl Design {
    /// Makes a design that has no tables yet.
    pub fn new(tables: &Tables) -> Self {
        Self(vec![None; tables.len()])
    }

    pub fn set(&mut self, table: TableId, placed: Rc<PlacedTable>) {
        self.0[table] = Some(placed);
    }

    pub fn tables(&self) -> impl Iterator<Item = &PlacedTable> {
        self.0.iter().flatten().map(Rc::as_ref)
    }

    pub fn storage(&self) -> Spread {
        let mut storage = Spread::default();
        for table in self.tables() {
            storage.add_times(&table.storage, 1.0);
        }
        storage
    }

    /// Scores the design, under which the workload does `work` and puts `load` on the servers.
    pub fn score(&self, work: Work, load: &Spread, servers: usize) -> Score {
        let skew = |peak: f64, total: f64| {
            if total > 0.0 {
                peak * servers as f64 / total
            } else {
                1.0
            }
        };
        let bytes: f64 = self.tables().map(|table| table.bytes).sum();
        Score {
            work,
            load_skew: skew(load.peak(servers), load.total()),
            storage_skew: skew(self.storage().peak(servers), bytes),
        }
    }
}

impl Index<TableId> for Design {
    type Output = PlacedTable;

    fn index(&self, table: TableId) -> &PlacedTable {
        self.0[table]
            .as_ref()
            .expect("a design has each table that the workload uses")
    }
}

/// The weighted work of one kind of transaction, and the servers that do it.
#[derive(Default)]
pub struct KindCost {
    pub work: Work,
    pub load: Spread,
}

pub struct Estimator<'a> {
    tables: &'a Tables,
    profile: &'a Profile,
    model: Model,
    /// It does the planning, on a catalog that is made anew for each plan.
    replayer: Replayer,
    /// The plans so far, by their shapes and the numbers of the tables that they read. The search tries
    /// designs that differ in only a table or two, so most statements need not be planned again.
    plans: HashMap<(ShapeId, Vec<usize>), Rc<PlanSummary>>,
    /// The same for the costs of the kinds of transaction.
    kinds: HashMap<(usize, Vec<usize>), Rc<KindCost>>,
}

impl<'a> Estimator<'a> {
    pub fn new(original: &Session, tables: &'a Tables, profile: &'a Profile) -> Result<Self> {
        Ok(Self {
            tables,
            profile,
            model: original.model(),
            replayer: Replayer::new(original, tables.catalog.clone())?,
            plans: HashMap::default(),
            kinds: HashMap::default(),
        })
    }

    /// Costs the kind of transaction at this position of the profile.
    pub fn kind(&mut self, design: &Design, number: usize) -> Result<Rc<KindCost>> {
        let kind = &self.profile.kinds[number];
        let key = (
            number,
            kind.tables
                .iter()
                .map(|&table| design[table].number)
                .collect(),
        );
        if let Some(cost) = self.kinds.get(&key) {
            return Ok(cost.clone());
        }

        let mut sum = KindCost::default();
        let mut plans = HashMap::default();
        for sample in &kind.samples {
            let cost = self.sample_with(&mut plans, design, sample, &mut sum.load)?;
            for (_, work) in cost.statements {
                sum.work += work.times(sample.weight);
            }
        }

        if self.kinds.len() == MAX_REMEMBERED_COSTS {
            self.kinds.clear();
        }
        let sum = Rc::new(sum);
        self.kinds.insert(key, sum.clone());
        Ok(sum)
    }

    /// Costs one run of a sample, and adds its weighted work to `load`.
    pub fn sample(
        &mut self,
        design: &Design,
        sample: &Sample,
        load: &mut Spread,
    ) -> Result<TransactionCost> {
        self.sample_with(&mut HashMap::default(), design, sample, load)
    }

    pub fn totals(&mut self, design: &Design) -> Result<Totals> {
        let mut totals = Totals::default();
        for sample in self.profile.samples() {
            totals.add(
                &self.sample(design, sample, &mut Spread::default())?,
                sample.weight,
            );
        }
        Ok(totals)
    }

    /// Returns the work of finding the rows of `statement`, which reads the tables that `shape` does.
    pub fn work_of(
        &mut self,
        design: &Design,
        shape: ShapeId,
        statement: &Statement,
    ) -> Result<Option<Work>> {
        Ok(self
            .summarize(design, shape, statement)?
            .map(|summary| summary.work))
    }

    /// `plans` has the plans under this design that have been looked up already.
    fn sample_with(
        &mut self,
        plans: &mut HashMap<ShapeId, Rc<PlanSummary>>,
        design: &Design,
        sample: &Sample,
        load: &mut Spread,
    ) -> Result<TransactionCost> {
        let mut estimate =
            TransactionEstimate::new(design, sample, self.model, self.tables.servers(), load);
        for step in &sample.steps {
            let plan = match plans.entry(step.shape) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(vacant) => vacant.insert(self.plan(design, step.shape)?),
            };
            estimate.add_statement(step, plan);
        }
        Ok(estimate.finish())
    }

    fn plan(&mut self, design: &Design, shape: ShapeId) -> Result<Rc<PlanSummary>> {
        let profile = &self.profile.shapes[&shape];
        let scanned = &profile.usage.scanned;
        let key = (
            shape,
            scanned.iter().map(|&table| design[table].number).collect(),
        );
        if let Some(summary) = self.plans.get(&key) {
            return Ok(summary.clone());
        }

        // An INSERT of VALUES has no rows to find.
        let mut summary = None;
        if !scanned.is_empty() {
            summary = self.summarize(design, shape, &profile.example)?;
        }
        let summary = Rc::new(summary.unwrap_or_else(|| PlanSummary::unplanned(design, scanned)));
        self.plans.insert(key, summary.clone());
        Ok(summary)
    }

    fn summarize(
        &mut self,
        design: &Design,
        shape: ShapeId,
        statement: &Statement,
    ) -> Result<Option<PlanSummary>> {
        // The planner wants real servers. No two groups start at the same one, as far as there are servers
        // to go round, so that no plan gains by luck.
        let scanned = &self.profile.shapes[&shape].usage.scanned;
        let stores = scanned.iter().flat_map(|&table| &design[table].stores);
        let groups = stores.map(|store| store.group).unique().collect_vec();
        let homes_of = |store: &PlacedStore| {
            let place = groups.iter().position(|&group| group == store.group);
            let start = place.filter(|_| store.group != FIXED).unwrap_or(0);
            store.slots.iter().map(|slot| start + slot).collect()
        };

        let mut catalog = Catalog::clone(&self.tables.catalog);
        for &id in scanned {
            let mut table = Table::clone(&design[id].table);
            for store in &design[id].stores {
                match store.index {
                    Some(index) => table.set_index_homes(index, homes_of(store)),
                    None => table.set_homes(homes_of(store)),
                }
            }
            catalog.put_table(table);
        }
        self.replayer.sandbox.set_catalog(Arc::new(catalog));
        self.replayer.prepare_for(statement)?;

        let graph = unless_refused(self.replayer.sandbox.plan(&statement.sql))?;
        Ok(graph.map(|graph| PlanSummary::of(&graph, self.tables, design, scanned)))
    }
}
