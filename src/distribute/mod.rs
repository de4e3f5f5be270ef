//! Distribution decides where each operator runs, and puts an exchange wherever rows must move.
//!
//! It is a bottom-up search, in the manner of System R's interesting orders. For each operator it
//! keeps a few [`Candidate`]s: the cheapest way to get that operator's rows in each [`Layout`]. A
//! dearer candidate is worth keeping because its layout may save an exchange further up. At the top,
//! the candidate that gets the result to the session most cheaply wins.
//!
//! | File | Job |
//! |---|---|
//! | `layout`, `candidate`, `cost` | how rows are divided; one way to run a subtree; what that costs |
//! | `operators`, `aggregate`, `union`, `join`, `lookup`, `temp_tables`, `write` | the candidates for each kind of operator |
//! | `colocation` | whether a join's matching rows are in the same tasks |
//! | `strategies`, `hybrid_hash` | the ways to join that a model allows; that for a skewed key |
//! | `runtime_filters`, `px_operators` | the last passes, over the plan that was chosen |
//! | `alternatives` | for EXPLAIN, what the plan would cost with other join strategies |

mod aggregate;
mod alternatives;
mod candidate;
mod colocation;
mod cost;
mod hybrid_hash;
mod join;
mod layout;
mod lookup;
mod operators;
mod px_operators;
mod runtime_filters;
mod strategies;
mod temp_tables;
mod union;
mod write;

use std::rc::Rc;

use crate::catalog::Servers;
use crate::error::{Error, Result};
use crate::plan::{
    DistributedPlan, ExchangeReason, Hints, JoinNumber, JoinStrategy, Operator, Plan, PlanRules,
    Query, QueryColumns, TempTable,
};
use candidate::Candidate;
use layout::Layout;
use temp_tables::PlacedTable;

pub use alternatives::{Alternative, Alternatives};
pub use px_operators::add_px_operators;
pub use runtime_filters::add_runtime_filters;

/// The most candidates kept for an operator, besides one that is already on the root's server.
const MAX_CANDIDATES: usize = 5;

/// In the layered model, a HASH exchange has two buckets for each worker, so that one slow task
/// does not leave the other workers idle. It never has more than [`MAX_HASH_BUCKETS`].
const BUCKETS_PER_WORKER: usize = 2;
const MAX_HASH_BUCKETS: usize = 64;

/// Some ways to run the same part of a plan.
type Candidates<'p> = Vec<Rc<Candidate<'p>>>;

/// The outcome of a search. The plan's cost includes that of the temp tables.
struct Choice<'p> {
    plan: Rc<Candidate<'p>>,
    temp_tables: Vec<Candidate<'p>>,
}

/// The state of one search.
struct Distributor<'q> {
    servers: &'q Servers,
    rules: PlanRules,
    hash_buckets: usize,
    columns: &'q QueryColumns,
    hints: &'q mut Hints,
    /// The temp tables that have been distributed so far.
    temp_tables: Vec<PlacedTable>,
    /// For each join met so far, by its number, the strategies that it could use.
    possible_strategies: Vec<Vec<JoinStrategy>>,
    /// One join that must use a given strategy, when the search is run to cost an alternative.
    forced: Option<(JoinNumber, JoinStrategy)>,
}

/// Returns the cheapest way to run the plan of `query`, with its exchanges. The query's own plan is
/// left as it is, and its hints are marked as obeyed or refused.
pub fn distribute(query: &mut Query, servers: &Servers, workers: usize) -> Result<DistributedPlan> {
    let mut distributor = Distributor::new(
        servers,
        workers,
        query.rules,
        &query.columns,
        &mut query.hints,
    );
    let Some(best) = distributor.search(&query.plan, &query.temp_tables) else {
        return Err(Error::internal("the plan cannot be distributed"));
    };
    Ok(DistributedPlan {
        plan: best.plan.to_plan(),
        temp_tables: best.temp_tables.iter().map(Candidate::to_plan).collect(),
    })
}

impl<'q> Distributor<'q> {
    fn new(
        servers: &'q Servers,
        workers: usize,
        rules: PlanRules,
        columns: &'q QueryColumns,
        hints: &'q mut Hints,
    ) -> Self {
        let all_workers = servers.running.len() * workers;
        let layered_buckets = (BUCKETS_PER_WORKER * all_workers).min(MAX_HASH_BUCKETS);
        Self {
            servers,
            rules,
            hash_buckets: rules.workers().unwrap_or(layered_buckets),
            columns,
            hints,
            temp_tables: Vec::new(),
            possible_strategies: Vec::new(),
            forced: None,
        }
    }

    /// The cheapest way to run a whole plan and bring its rows to the session.
    fn search<'p>(&mut self, plan: &'p Plan, tables: &'p [TempTable]) -> Option<Choice<'p>> {
        let mut temp_tables = Vec::new();
        for table in tables {
            temp_tables.push(self.add_temp_table(table)?);
        }
        let candidates = self.candidates(plan);
        let reason = match plan.operator {
            Operator::Write(_) => ExchangeReason::WriteEnded,
            _ => ExchangeReason::Result,
        };
        let plan = self.cheapest_at_root(&candidates, &reason)?;
        Some(Choice { plan, temp_tables })
    }

    /// The ways to run `plan` that are worth keeping, cheapest first.
    fn candidates<'p>(&mut self, plan: &'p Plan) -> Candidates<'p> {
        let mut inputs = Vec::new();
        for input in &plan.inputs {
            inputs.push(self.candidates(input));
        }

        // An operator with one input is tried on top of each of that input's candidates.
        let over_each_input = |build: &dyn Fn(&Rc<Candidate<'p>>) -> Candidates<'p>| {
            inputs[0].iter().flat_map(build).collect()
        };
        let all = match &plan.operator {
            Operator::Scan(scan) => self.scan(plan, scan),
            Operator::Values(_) => vec![self.place(plan, Vec::new(), Layout::Replicated)],
            Operator::File(_) | Operator::WorkTable(_) => {
                vec![self.place(plan, Vec::new(), self.root_layout())]
            }
            Operator::Write(write) => self.write(plan, write, &inputs[0]),
            Operator::Filter(_) | Operator::Compute(_) | Operator::Lock(_) => {
                over_each_input(&|input| vec![self.row_by_row(plan, input)])
            }
            Operator::Aggregate(aggregate) => {
                over_each_input(&|input| self.aggregate(plan, aggregate, input))
            }
            Operator::Rollup(_) => over_each_input(&|input| vec![self.rollup(plan, input)]),
            Operator::Window(window) => over_each_input(&|input| self.window(plan, window, input)),
            Operator::Sort(sort) => {
                over_each_input(&|input| Vec::from_iter(self.sort(plan, sort, input)))
            }
            Operator::Limit(limit) => {
                over_each_input(&|input| Vec::from_iter(self.limit(plan, *limit, input)))
            }
            Operator::Join(join) if join.is_lookup => {
                self.lookup_join(plan, join, &inputs[0], &inputs[1])
            }
            Operator::Join(join) => self.join(plan, join, [&inputs[0], &inputs[1]]),
            Operator::Union(union) => self.union(plan, union, &inputs),
            Operator::Recursion(_) => {
                Vec::from_iter(self.place_at_root(plan, &inputs, &ExchangeReason::Recursion))
            }
            Operator::TempTableAccess(access) => vec![self.temp_table_access(plan, access)],
            Operator::Shared(_)
            | Operator::Px(_)
            | Operator::ExchangeIn(_)
            | Operator::ExchangeOut(_) => {
                unreachable!("an optimized plan has no marks and no exchanges")
            }
        };
        self.keep_best(all)
    }

    /// Keeps the cheapest candidate for each layout, and only the cheapest few of those.
    fn keep_best<'p>(&self, mut all: Candidates<'p>) -> Candidates<'p> {
        all.sort_by(|a, b| a.cost.total_cmp(&b.cost));

        let mut kept = Candidates::new();
        for candidate in all {
            // One that ends on the root's server needs no further exchange, so it always has room.
            let has_room =
                kept.len() < MAX_CANDIDATES || candidate.layout.is_whole_on(self.servers.root());
            let is_dominated = kept
                .iter()
                .any(|cheaper| cheaper.layout.can_replace(&candidate.layout));
            if has_room && !is_dominated {
                kept.push(candidate);
            }
        }
        kept
    }

    /// The layout of the root job: one task, on the session's server.
    fn root_layout(&self) -> Layout {
        Layout::Single(self.servers.root())
    }

    /// The cheapest way to have one of `candidates` in one task on the root's server.
    fn cheapest_at_root<'p>(
        &self,
        candidates: &[Rc<Candidate<'p>>],
        reason: &ExchangeReason,
    ) -> Option<Rc<Candidate<'p>>> {
        let gathered = candidates
            .iter()
            .filter_map(|candidate| self.gather(candidate, reason));
        gathered.min_by(|a, b| a.cost.total_cmp(&b.cost))
    }

    /// Runs the top operator of `plan` on the root's server, with all of its inputs gathered there.
    fn place_at_root<'p>(
        &self,
        plan: &'p Plan,
        inputs: &[Candidates<'p>],
        reason: &ExchangeReason,
    ) -> Option<Rc<Candidate<'p>>> {
        let gathered = inputs
            .iter()
            .map(|input| self.cheapest_at_root(input, reason));
        Some(self.place(plan, gathered.collect::<Option<_>>()?, self.root_layout()))
    }
}
