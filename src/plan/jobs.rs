//! The last step of planning: cutting the plan into jobs at its exchanges.
//!
//! ```text
//! 0 HASH JOIN          --+
//! 1  EXCHANGE IN         | job 0, the root
//! 2   EXCHANGE OUT       |   --+ job 1
//! 3    TABLE SCAN t2     |   --+
//! 4  EXCHANGE IN       --+
//! 5   EXCHANGE OUT           --+ job 2
//! 6    TABLE SCAN t3         --+
//! ```

use std::sync::Arc;

use super::{
    Exchange, Hints, Operator, OutputColumn, Placement, Plan, PlanRules, Query, QueryColumns, Scan,
    TempTable, TempTableId, Write,
};
use crate::catalog::{ServerId, Servers};

pub type JobId = usize;

/// An operator's line in EXPLAIN.
pub type OperatorId = usize;

/// The number of a granule: the share of a job's input that one task reads. Granule `n` is
/// partition `n` of each table that the job scans, and slice `n` from each of its children's tasks.
pub type Granule = usize;

/// The job that gives the statement's result.
pub const ROOT_JOB: JobId = 0;

/// A plan that is ready to run. It never changes, and all of its tasks share it.
#[derive(Clone, Debug)]
pub struct JobGraph {
    /// The jobs, numbered in the order of their top operators.
    pub jobs: Vec<Job>,
    /// The jobs below the root, in the order that they run: children first, from left to right.
    pub run_order: Vec<JobId>,
    /// The number of lines in EXPLAIN.
    pub operator_count: usize,
    pub outputs: Arc<[OutputColumn]>,
    pub columns: Arc<QueryColumns>,
    pub hints: Hints,
    pub rules: PlanRules,
    /// Whether PX runs it, and not the layered scheduler.
    pub is_pipelined: bool,
    /// The servers that the plan was made for, and the workers on each.
    pub servers: Servers,
    pub workers: usize,
    /// The server that the statement arrived at, and why there. It forwards the whole statement if the
    /// root job is on another.
    pub arrival: Arrival,
    /// The plan before it was distributed. EXPLAIN distributes it again, to cost the alternatives.
    pub logical_plan: Arc<Plan>,
    pub logical_temp_tables: Vec<TempTable>,
}

/// Where a statement enters the cluster.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub server: ServerId,
    pub routing: Routing,
}

/// How the server that a statement arrives at was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routing {
    /// Under the layered model it is always the first one.
    Fixed,
    /// The proxy found the partition of the statement's first table, and picked its leader.
    Leader,
    /// The statement reads a duplicate table, so the proxy kept to its transaction's server.
    Transaction,
    /// The proxy could not tell where the rows are.
    Drawn,
}

/// A query's plans, with their exchanges.
pub struct DistributedPlan {
    pub plan: Plan,
    /// The plan of each temp table, whose top is a `TEMP TABLE INSERT`.
    pub temp_tables: Vec<Plan>,
}

impl DistributedPlan {
    /// Whether PX will run the plan. It must have an exchange, and read the rows of each only once.
    pub fn is_pipelined(&self, rules: PlanRules) -> bool {
        if !rules.is_parallel() {
            return false;
        }
        let mut has_exchange = false;
        let mut reads_twice = !self.temp_tables.is_empty();
        self.plan.visit(&mut |plan| match plan.operator {
            Operator::ExchangeIn(_) => has_exchange = true,
            Operator::Recursion(_) => reads_twice = true,
            _ => {}
        });
        has_exchange && !reads_twice
    }
}

/// A temp table while the plan is being cut. It becomes a job when its first reader is met.
enum TempTableState {
    Uncut(Box<Plan>),
    Job(JobId),
}

/// A part of the plan that has no exchange inside it, so that one task can run it from end to end.
#[derive(Clone, Debug)]
pub struct Job {
    /// The jobs that read this one's slices. The root job has none, a temp table may have several,
    /// and any other job has one, which is its parent.
    pub readers: Vec<JobId>,
    /// The job's operators. An `EXCHANGE IN` is a leaf here, as its input is another job.
    pub plan: Plan,
    pub children: Vec<ChildJob>,
    /// Where each of the job's granules is worked on.
    pub placements: Arc<[Placement]>,
}

/// A job that feeds another, and the `EXCHANGE IN` or `TEMP TABLE ACCESS` that reads it.
#[derive(Clone, Copy, Debug)]
pub struct ChildJob {
    pub exchange_in: OperatorId,
    pub job: JobId,
    /// No earlier operator reads the job, so EXPLAIN shows it under this one.
    pub is_first_reader: bool,
}

impl JobGraph {
    /// Cuts `distributed`, which is the plan of `query` with its exchanges, into jobs.
    pub fn cut(
        distributed: DistributedPlan,
        query: Query,
        servers: Servers,
        workers: usize,
        arrival: Arrival,
    ) -> Self {
        let root_placement = Arc::from([Placement::OnServer(servers.root())]);
        let mut graph = Self {
            jobs: Vec::new(),
            run_order: Vec::new(),
            operator_count: 0,
            outputs: query.outputs.into(),
            columns: Arc::new(query.columns),
            hints: query.hints,
            rules: query.rules,
            is_pipelined: distributed.is_pipelined(query.rules),
            servers,
            workers,
            arrival,
            logical_plan: Arc::new(query.plan),
            logical_temp_tables: query.temp_tables,
        };

        let temp_plans = distributed.temp_tables.into_iter();
        let mut temp_tables: Vec<TempTableState> = temp_plans
            .map(Box::new)
            .map(TempTableState::Uncut)
            .collect();
        graph.add_job(distributed.plan, root_placement, &mut temp_tables);
        graph
    }

    pub fn root(&self) -> &Job {
        &self.jobs[ROOT_JOB]
    }

    /// Every scan of a stored table.
    pub fn scans(&self) -> Vec<&Scan> {
        let mut scans = Vec::new();
        for job in &self.jobs {
            job.plan.visit(&mut |plan| {
                if let Operator::Scan(scan) = &plan.operator {
                    scans.push(scan);
                }
            });
        }
        scans
    }

    /// The write operator and its id, if the statement has one. Only exchanges are above it.
    pub fn write(&self) -> Option<(OperatorId, &Write)> {
        let mut tops = self.jobs.iter().take(2).map(|job| match job.exchange() {
            Some(_) => &job.plan.inputs[0],
            None => &job.plan,
        });
        tops.find_map(|plan| match &plan.operator {
            Operator::Write(write) => Some((plan.id, write)),
            _ => None,
        })
    }

    /// Whether a job, or one that it depends on, calls a volatile function such as `RAND()`.
    pub fn is_volatile(&self, job: JobId) -> bool {
        let job = &self.jobs[job];
        job.plan.is_volatile() || job.children.iter().any(|child| self.is_volatile(child.job))
    }

    /// All jobs, in the order that they finish. The root job reads the others' rows, so it is last.
    pub fn jobs_in_finishing_order(&self) -> impl Iterator<Item = JobId> {
        self.run_order.iter().copied().chain([ROOT_JOB])
    }

    /// Adds the job whose top is `plan`, and the jobs below it.
    fn add_job(
        &mut self,
        mut plan: Plan,
        placements: Arc<[Placement]>,
        temp_tables: &mut [TempTableState],
    ) -> JobId {
        // A job takes its number before its children, and its place in the run order after them.
        let job = self.jobs.len();
        self.jobs.push(Job {
            readers: Vec::new(),
            plan: Plan::default(),
            children: Vec::new(),
            placements,
        });
        self.number_and_cut(&mut plan, job, temp_tables);
        self.jobs[job].plan = plan;
        if job != ROOT_JOB {
            self.run_order.push(job);
        }
        job
    }

    /// Gives each operator of a job its id, and moves what is under each `EXCHANGE IN` to a new job.
    fn number_and_cut(&mut self, plan: &mut Plan, job: JobId, temp_tables: &mut [TempTableState]) {
        plan.id = self.operator_count;
        if plan.operator.has_line() {
            self.operator_count += 1;
        }

        let child = match &plan.operator {
            Operator::ExchangeIn(_) => Some(self.add_child(plan.inputs.remove(0), temp_tables)),
            Operator::TempTableAccess(access) => Some(self.temp_job(access.table, temp_tables)),
            _ => None,
        };
        if let Some(child) = child {
            let is_first_reader = self.jobs[child].readers.is_empty();
            self.jobs[child].readers.push(job);
            self.jobs[job].children.push(ChildJob {
                exchange_in: plan.id,
                job: child,
                is_first_reader,
            });
        }

        for input in &mut plan.inputs {
            self.number_and_cut(input, job, temp_tables);
        }
    }

    /// Adds the job whose top is the `EXCHANGE OUT` that tops `plan`.
    fn add_child(&mut self, plan: Plan, temp_tables: &mut [TempTableState]) -> JobId {
        let Operator::ExchangeOut(exchange) = &plan.operator else {
            unreachable!("a job below the root ends in an EXCHANGE OUT");
        };
        let placements = exchange.placements.clone();
        self.add_job(plan, placements, temp_tables)
    }

    /// Returns a temp table's job, and adds it if this is its first reader. It so runs before them all.
    fn temp_job(&mut self, table: TempTableId, temp_tables: &mut [TempTableState]) -> JobId {
        let job = match &mut temp_tables[table] {
            TempTableState::Job(job) => *job,
            TempTableState::Uncut(plan) => self.add_child(plan.take(), temp_tables),
        };
        temp_tables[table] = TempTableState::Job(job);
        job
    }
}

impl Job {
    /// The job that reads this one, or the first of them.
    pub fn parent(&self) -> Option<JobId> {
        self.readers.first().copied()
    }

    /// The `EXCHANGE OUT` at the job's top. The root job has none.
    pub fn exchange(&self) -> Option<&Exchange> {
        match &self.plan.operator {
            Operator::ExchangeOut(exchange) => Some(exchange),
            _ => None,
        }
    }

    /// The job that feeds an operator, if that is one of this job's and reads slices.
    pub fn child_at(&self, operator: OperatorId) -> Option<JobId> {
        let child = self
            .children
            .iter()
            .find(|child| child.exchange_in == operator)?;
        Some(child.job)
    }

    /// Whether the job's workers build one hash table from the rows of an `EXCHANGE IN`.
    pub fn shares_build_from(&self, exchange_in: OperatorId) -> bool {
        let mut is_shared = false;
        self.plan.visit(&mut |plan| {
            if let Operator::Join(join) = &plan.operator {
                let source = plan.inputs[0].first_leaf();
                is_shared |=
                    join.shared_build && source.id == exchange_in && source.operator.reads_slices();
            }
        });
        is_shared
    }

    /// The job's lines in EXPLAIN.
    pub fn operators(&self) -> Vec<OperatorId> {
        let mut ids = Vec::new();
        self.plan.visit(&mut |plan| {
            if plan.operator.has_line() {
                ids.push(plan.id);
            }
        });
        ids
    }

    /// The granules that static pruning has left. Each becomes a task.
    pub fn granules(&self) -> impl Iterator<Item = Granule> {
        (0..self.placements.len()).filter(|&granule| self.placements[granule] != Placement::Pruned)
    }
}
