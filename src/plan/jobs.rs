//! The last step of planning: cutting the plan into jobs at its exchanges.

use std::sync::Arc;

use super::{Columns, Exchange, Hints, Home, Operator, Output, Plan, Query};
use crate::catalog::Servers;

pub type JobId = usize;
pub type OperatorId = usize;

/// A plan that is ready to run. It never changes, and all of its tasks share it.
#[derive(Debug)]
pub struct JobGraph {
    /// The root job is 0, and the others are numbered in the order of their top operators.
    pub jobs: Vec<Job>,
    /// The jobs below the root, each after its children and left inputs first.
    pub run_order: Vec<JobId>,
    /// The number of lines in EXPLAIN.
    pub operators: usize,
    pub outputs: Vec<Output>,
    pub columns: Columns,
    pub hints: Hints,
    pub servers: Servers,
}

#[derive(Debug)]
pub struct Job {
    pub parent: Option<JobId>,
    /// Its leaves are scans and `EXCHANGE IN`s, which have no input here.
    pub plan: Plan,
    /// Each `EXCHANGE IN`, and the job that feeds it.
    pub children: Vec<(OperatorId, JobId)>,
    /// Where each group of its inputs is worked on.
    pub homes: Arc<[Home]>,
}

impl JobGraph {
    pub fn cut(query: Query, servers: Servers) -> Self {
        let Query {
            plan,
            outputs,
            columns,
            hints,
        } = query;
        let root = Arc::from([Home::At(servers.root())]);
        let mut graph = Self {
            jobs: Vec::new(),
            run_order: Vec::new(),
            operators: 0,
            outputs,
            columns,
            hints,
            servers,
        };
        graph.add_job(plan, None, root);
        graph.run_order.pop();
        graph
    }

    fn add_job(&mut self, mut plan: Plan, parent: Option<JobId>, homes: Arc<[Home]>) -> JobId {
        let job = self.jobs.len();
        self.jobs.push(Job {
            parent,
            plan: Plan::default(),
            children: Vec::new(),
            homes,
        });
        self.number(&mut plan, job);
        self.jobs[job].plan = plan;
        self.run_order.push(job);
        job
    }

    fn number(&mut self, plan: &mut Plan, job: JobId) {
        plan.id = self.operators;
        self.operators += usize::from(plan.operator.has_line());
        if let Operator::ExchangeIn(_) = plan.operator
            && let Some(out) = plan.inputs.pop()
            && let Operator::ExchangeOut(exchange) = &out.operator
        {
            let homes = exchange.homes.clone();
            let child = self.add_job(out, Some(job), homes);
            self.jobs[job].children.push((plan.id, child));
        }
        plan.inputs
            .iter_mut()
            .for_each(|input| self.number(input, job));
    }
}

impl Job {
    /// What tops it; `None` for the root job.
    pub fn exchange(&self) -> Option<&Exchange> {
        if let Operator::ExchangeOut(exchange) = &self.plan.operator {
            Some(exchange)
        } else {
            None
        }
    }

    pub fn child_at(&self, exchange_in: OperatorId) -> Option<JobId> {
        self.children
            .iter()
            .find(|(operator, _)| *operator == exchange_in)
            .map(|(_, child)| *child)
    }

    pub fn operators(&self) -> Vec<OperatorId> {
        let mut ids = Vec::new();
        self.plan
            .visit(&mut |plan| ids.extend(plan.operator.has_line().then_some(plan.id)));
        ids
    }

    /// The groups that static pruning left, each of which is a task.
    pub fn groups(&self) -> impl Iterator<Item = usize> {
        (0..self.homes.len()).filter(|&group| self.homes[group] != Home::Pruned)
    }
}
