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

use super::{Exchange, Hints, Operator, OutputColumn, Placement, Plan, Query, QueryColumns};
use crate::catalog::Servers;

pub type JobId = usize;

/// An operator's line in EXPLAIN.
pub type OperatorId = usize;

/// The number of a granule: the share of a job's input that one task reads. Granule `n` is
/// partition `n` of each table that the job scans, and slice `n` from each of its children's tasks.
pub type Granule = usize;

/// The job that gives the statement's result.
pub const ROOT_JOB: JobId = 0;

/// A plan that is ready to run. It never changes, and all of its tasks share it.
#[derive(Debug)]
pub struct JobGraph {
    /// The jobs, numbered in the order of their top operators.
    pub jobs: Vec<Job>,
    /// The jobs below the root, in the order that they run: children first, from left to right.
    pub run_order: Vec<JobId>,
    /// The number of lines in EXPLAIN.
    pub operator_count: usize,
    pub outputs: Vec<OutputColumn>,
    pub columns: QueryColumns,
    pub hints: Hints,
    /// The servers that the plan was made for, and the workers on each.
    pub servers: Servers,
    pub workers: usize,
    /// The plan before it was distributed. EXPLAIN distributes it again, to cost the alternatives.
    pub logical_plan: Plan,
}

/// A part of the plan that has no exchange inside it, so that one task can run it from end to end.
#[derive(Debug)]
pub struct Job {
    pub parent: Option<JobId>,
    /// The job's operators. An `EXCHANGE IN` is a leaf here, as its input is another job.
    pub plan: Plan,
    pub children: Vec<ChildJob>,
    /// Where each of the job's granules is worked on.
    pub placements: Arc<[Placement]>,
}

/// A job that feeds another, and the `EXCHANGE IN` by which its parent reads it.
#[derive(Clone, Copy, Debug)]
pub struct ChildJob {
    pub exchange_in: OperatorId,
    pub job: JobId,
}

impl JobGraph {
    /// Cuts `distributed`, which is the plan of `query` with its exchanges, into jobs.
    pub fn cut(distributed: Plan, query: Query, servers: Servers, workers: usize) -> Self {
        let root_placement = Arc::from([Placement::OnServer(servers.root())]);
        let mut graph = Self {
            jobs: Vec::new(),
            run_order: Vec::new(),
            operator_count: 0,
            outputs: query.outputs,
            columns: query.columns,
            hints: query.hints,
            servers,
            workers,
            logical_plan: query.plan,
        };
        graph.add_job(distributed, None, root_placement);
        graph
    }

    pub fn root(&self) -> &Job {
        &self.jobs[ROOT_JOB]
    }

    /// All jobs, in the order that they finish. The root job reads the others' rows, so it is last.
    pub fn jobs_in_finishing_order(&self) -> impl Iterator<Item = JobId> {
        self.run_order.iter().copied().chain([ROOT_JOB])
    }

    /// Adds the job whose top is `plan`, and the jobs below it.
    fn add_job(
        &mut self,
        mut plan: Plan,
        parent: Option<JobId>,
        placements: Arc<[Placement]>,
    ) -> JobId {
        // A job takes its number before its children, and its place in the run order after them.
        let job = self.jobs.len();
        self.jobs.push(Job {
            parent,
            plan: Plan::default(),
            children: Vec::new(),
            placements,
        });
        self.number_and_cut(&mut plan, job);
        self.jobs[job].plan = plan;
        if job != ROOT_JOB {
            self.run_order.push(job);
        }
        job
    }

    /// Gives each operator of a job its id, and moves what is under each `EXCHANGE IN` to a new job.
    fn number_and_cut(&mut self, plan: &mut Plan, job: JobId) {
        plan.id = self.operator_count;
        if plan.operator.has_line() {
            self.operator_count += 1;
        }

        if let Operator::ExchangeIn(_) = plan.operator {
            let child_plan = plan.inputs.remove(0);
            let Operator::ExchangeOut(exchange) = &child_plan.operator else {
                unreachable!("the input of an EXCHANGE IN is an EXCHANGE OUT");
            };
            let placements = exchange.placements.clone();
            let child = self.add_job(child_plan, Some(job), placements);
            self.jobs[job].children.push(ChildJob {
                exchange_in: plan.id,
                job: child,
            });
        }

        for input in &mut plan.inputs {
            self.number_and_cut(input, job);
        }
    }
}

impl Job {
    /// The `EXCHANGE OUT` at the job's top. The root job has none.
    pub fn exchange(&self) -> Option<&Exchange> {
        match &self.plan.operator {
            Operator::ExchangeOut(exchange) => Some(exchange),
            _ => None,
        }
    }

    /// The job that feeds an operator, if that is one of this job's `EXCHANGE IN`s.
    pub fn child_at(&self, operator: OperatorId) -> Option<JobId> {
        let child = self
            .children
            .iter()
            .find(|child| child.exchange_in == operator)?;
        Some(child.job)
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
