//! Drives the state machine, with no threads, through random orders of events. The workers are models that
//! read, skip and send as the operators do, over channels that hold one batch.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;

use super::*;
use crate::catalog::Servers;
use crate::distribute::add_px_operators;
use crate::plan::{
    Arrival, DistributedPlan, Exchange, ExchangeReason, Join, JoinKind, Operator, OperatorId,
    Placement, Plan, PlanRules, PxOperator, Query, Route, Routing, Sort, Union,
};

const RULES: PlanRules = PlanRules::Parallel { workers: 2 };

fn random_plan(random: &mut Rng, depth: usize) -> Plan {
    if depth == 0 {
        return Plan::default();
    }
    let first = random_plan(random, depth - 1);
    match random.u8(..7) {
        0 => first.then(Operator::Sort(Sort {
            keys: Vec::new(),
            top: None,
        })),
        1 | 2 => first.join(
            random_plan(random, depth - 1),
            Join::new(JoinKind::Inner, Vec::new()),
        ),
        3 => {
            let union = Union {
                columns: Vec::new(),
                sources: Vec::new(),
            };
            Plan::new(
                Operator::Union(union),
                vec![first, random_plan(random, depth - 1)],
            )
        }
        _ => {
            let exchange = Exchange {
                route: Route::Hash { buckets: 2 },
                keys: Vec::new(),
                placements: [Placement::AnyServer; 2].into(),
                reason: ExchangeReason::Result,
                publishes: Vec::new(),
            };
            first
                .then(Operator::ExchangeOut(exchange))
                .then(Operator::ExchangeIn(Vec::new()))
        }
    }
}

fn random_graph(random: &mut Rng, has_materials: bool) -> JobGraph {
    let mut distributed = DistributedPlan {
        plan: random_plan(random, 6),
        temp_tables: Vec::new(),
    };
    if has_materials {
        add_px_operators(&mut distributed, RULES);
    }
    let query = Query {
        plan: Plan::default(),
        temp_tables: Vec::new(),
        outputs: Vec::new(),
        columns: Default::default(),
        hints: Default::default(),
        rules: RULES,
    };
    let arrival = Arrival {
        server: 0,
        routing: Routing::Fixed,
    };
    JobGraph::cut(distributed, query, Servers::new(2), 1, arrival)
}

#[derive(Clone, Copy)]
enum Step {
    Reach(OperatorId),
    /// It reads an exchange to its end, and sends each batch on if no operator above holds it.
    Read {
        exchange: OperatorId,
        sends_on: bool,
    },
    Send {
        reader: usize,
    },
}

/// Lists what a worker does for `plan`. `is_sent` says whether the plan's rows go straight to the exchange.
fn add_steps(plan: &Plan, is_sent: bool, random: &mut Rng, steps: &mut VecDeque<Step>) {
    steps.push_back(Step::Reach(plan.id));
    match &plan.operator {
        Operator::ExchangeIn(_) => steps.push_back(Step::Read {
            exchange: plan.id,
            sends_on: is_sent,
        }),
        Operator::Values(_) | Operator::Sort(_) | Operator::Px(PxOperator::Material) => {
            for input in &plan.inputs {
                add_steps(input, false, random, steps);
            }
            if is_sent {
                steps.extend((0..random.u8(..4)).map(|_| Step::Send {
                    reader: random.usize(..2),
                }));
            }
        }
        // A join whose build side is empty skips its probe side.
        Operator::Join(_) => {
            add_steps(&plan.inputs[0], false, random, steps);
            if random.u8(..4) > 0 {
                add_steps(&plan.inputs[1], is_sent, random, steps);
            }
        }
        _ => {
            for input in &plan.inputs {
                add_steps(input, is_sent, random, steps);
            }
        }
    }
}

struct Simulation<'a> {
    graph: &'a JobGraph,
    schedule: PxSchedule<'a>,
    random: Rng,
    /// The steps that each running worker has left, by its job and its number.
    running: BTreeMap<(JobId, usize), VecDeque<Step>>,
    /// Whether each open channel is full, by its `EXCHANGE IN` and its reader.
    channels: BTreeMap<(OperatorId, usize), bool>,
    /// For each job, the workers that have yet to end, started or not.
    senders: Vec<usize>,
    requested: Vec<JobId>,
    /// Each `EXCHANGE IN` that a worker has come to, with that worker.
    arrived: BTreeSet<(OperatorId, usize)>,
}

impl<'a> Simulation<'a> {
    fn new(graph: &'a JobGraph, gates: &'a [Gate], random: Rng) -> Self {
        let senders: Vec<usize> = (0..graph.jobs.len())
            .map(|job| graph.shares(job).len())
            .collect();
        let mut channels = BTreeMap::new();
        for (job, &workers) in graph.jobs.iter().zip(&senders) {
            for child in &job.children {
                channels.extend((0..workers).map(|reader| ((child.exchange_in, reader), false)));
            }
        }
        let mut simulation = Self {
            graph,
            schedule: PxSchedule::new(graph, senders.clone(), gates),
            random,
            running: BTreeMap::new(),
            channels,
            senders,
            requested: Vec::new(),
            arrived: BTreeSet::new(),
        };
        simulation.start(ROOT_JOB);
        simulation
    }

    fn start(&mut self, job: JobId) {
        for worker in 0..self.senders[job] {
            let mut steps = VecDeque::new();
            add_steps(
                &self.graph.jobs[job].plan,
                job != ROOT_JOB,
                &mut self.random,
                &mut steps,
            );
            self.running.insert((job, worker), steps);
        }
    }

    fn advance(&mut self) {
        for job in self.schedule.advance() {
            self.start(job);
        }
    }

    /// Lets workers take steps in a random order, and returns whether the root job gets to its end.
    fn run(mut self) -> bool {
        while !self.running[&(ROOT_JOB, 0)].is_empty() {
            let mut workers: Vec<_> = self.running.keys().copied().collect();
            self.random.shuffle(&mut workers);
            if !workers
                .into_iter()
                .any(|(job, worker)| self.try_step(job, worker))
            {
                return false;
            }
        }
        true
    }

    fn close_before(&mut self, job: JobId, worker: usize, operator: OperatorId) -> bool {
        let open = self.channels.len();
        for child in &self.graph.jobs[job].children {
            if child.exchange_in <= operator && self.arrived.insert((child.exchange_in, worker)) {
                self.schedule.arrive(child.exchange_in);
                self.advance();
            }
            if child.exchange_in < operator {
                self.channels.remove(&(child.exchange_in, worker));
            }
        }
        self.channels.len() < open
    }

    /// Returns false if the worker has to wait.
    fn try_step(&mut self, job: JobId, worker: usize) -> bool {
        let Some(&step) = self.running[&(job, worker)].front() else {
            self.close_before(job, worker, OperatorId::MAX);
            self.running.remove(&(job, worker));
            self.senders[job] -= 1;
            self.schedule.end_worker(job);
            self.advance();
            return true;
        };

        match step {
            Step::Reach(operator) => {
                self.close_before(job, worker, operator);
            }
            Step::Read { exchange, sends_on } => {
                let child = self.graph.jobs[job].child_at(exchange).unwrap();
                if job == ROOT_JOB && !self.requested.contains(&child) {
                    self.requested.push(child);
                    self.schedule.request(child);
                    self.advance();
                    return true;
                }

                // A worker that has closed a channel which it needs can never go on.
                let Some(is_full) = self.channels.get_mut(&(exchange, worker)) else {
                    return false;
                };

                // A LIMIT may stop the reading at any batch.
                if !std::mem::take(is_full) {
                    if self.senders[child] > 0 {
                        return false;
                    }
                } else if self.random.u8(..10) > 0 {
                    if sends_on {
                        let send = Step::Send {
                            reader: self.random.usize(..2),
                        };
                        self.running
                            .get_mut(&(job, worker))
                            .unwrap()
                            .push_front(send);
                    }
                    return true;
                }
                self.channels.remove(&(exchange, worker));
            }
            Step::Send { reader } => {
                let parent = &self.graph.jobs[self.graph.jobs[job].parent().unwrap()];
                let edge = parent
                    .children
                    .iter()
                    .find(|child| child.job == job)
                    .unwrap();
                if parent.parent().is_some() && self.close_before(job, worker, OperatorId::MAX) {
                    return true;
                }
                if let Some(is_full) = self.channels.get_mut(&(edge.exchange_in, reader))
                    && std::mem::replace(is_full, true)
                {
                    return false;
                }
            }
        }
        self.running.get_mut(&(job, worker)).unwrap().pop_front();
        true
    }
}

fn ends(seed: u64, has_materials: bool) -> bool {
    let mut random = Rng::with_seed(seed);
    let graph = random_graph(&mut random, has_materials);

    // Some jobs wait for a filter from one of the jobs above them.
    let mut gates = Vec::new();
    for job in 1..graph.jobs.len() {
        for publisher in std::iter::successors(graph.jobs[job].parent(), |&above| {
            graph.jobs[above].parent()
        }) {
            if random.u8(..8) == 0 {
                gates.push(Gate::new(&graph, job, 0, publisher));
            }
        }
    }
    Simulation::new(&graph, &gates, random).run()
}

#[test]
fn no_order_of_events_deadlocks() {
    for seed in 0..10_000 {
        assert!(ends(seed, true), "seed {seed} deadlocks");
    }
}

#[test]
fn without_material_some_do() {
    assert!((0..1000).any(|seed| !ends(seed, false)));
}
