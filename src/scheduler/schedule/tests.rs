//! Drives the state machine, with no threads, through random orders of events and faults.

use std::collections::BTreeSet;

use super::*;
use crate::cluster::{Attempt, TaskOutput};
use crate::plan::{
    Arrival, DistributedPlan, Exchange, ExchangeReason, Operator, Placement, Plan, Query, Routing,
    TempTableAccess, Union,
};

const SERVERS: usize = 3;
const TASKS_PER_JOB: usize = 4;

/// The job that the root job reads.
const TOP_JOB: JobId = 1;

/// The job, number and server of each task whose slices exist.
type Stored = BTreeSet<(JobId, usize, ServerId)>;

/// A random tree of jobs, whose leaves read constants.
fn job_tree(random: &mut fastrand::Rng, depth: usize, route: Route) -> Plan {
    let mut children = Vec::new();
    for _ in 0..random.usize(..=depth.min(2)) {
        children.push(job_tree(
            random,
            depth - 1,
            Route::Hash {
                buckets: TASKS_PER_JOB,
            },
        ));
    }
    if random.u8(..3) == 0 {
        let access = TempTableAccess {
            table: 0,
            name: String::new(),
            columns: Vec::new(),
            table_rows: 0.0,
        };
        children.push(Plan::new(Operator::TempTableAccess(access), Vec::new()));
    }
    let union = Operator::Union(Union {
        columns: Vec::new(),
        sources: Vec::new(),
    });
    let body = if children.is_empty() {
        Plan::default()
    } else {
        Plan::new(union, children)
    };
    job(body, route).then(Operator::ExchangeIn(Vec::new()))
}

fn job(body: Plan, route: Route) -> Plan {
    let placements = (0..TASKS_PER_JOB).map(|granule| Placement::OnServer(granule % SERVERS));
    let exchange = Exchange {
        route,
        keys: Vec::new(),
        placements: placements.collect(),
        reason: ExchangeReason::Result,
        publishes: Vec::new(),
    };
    body.then(Operator::ExchangeOut(exchange))
}

fn random_graph(random: &mut fastrand::Rng) -> Arc<JobGraph> {
    let query = Query {
        plan: Plan::default(),
        temp_tables: Vec::new(),
        rules: Default::default(),
        outputs: Vec::new(),
        columns: Default::default(),
        hints: Default::default(),
    };

    // Any job may read the one temp table, which may so have many readers, or none.
    let keep = Route::Keep {
        granules: TASKS_PER_JOB,
    };
    let plan = DistributedPlan {
        plan: job_tree(random, 3, Route::Gather),
        temp_tables: vec![job(Plan::default(), keep)],
    };
    let arrival = Arrival {
        server: 0,
        routing: Routing::Fixed,
    };
    Arc::new(JobGraph::cut(
        plan,
        query,
        Servers::new(SERVERS),
        1,
        arrival,
    ))
}

fn is_stored(slice: &SliceRef, stored: &Stored) -> bool {
    stored.contains(&(slice.job, slice.task, slice.server))
}

/// Plays the worker: the task fails if an input is lost, or at random, and else stores its slices.
fn run_task(
    task: &Task,
    graph: &JobGraph,
    stored: &mut Stored,
    random: &mut fastrand::Rng,
) -> Result<TaskOutput, Failure> {
    let children = &graph.jobs[task.job].children;
    let inputs: Vec<&SliceRef> = children
        .iter()
        .flat_map(|child| task.inputs.slices(child.exchange_in))
        .collect();
    assert_eq!(
        inputs.len(),
        TASKS_PER_JOB * children.len(),
        "a task gets each slice for its granule once"
    );

    if let Some(lost) = inputs.iter().find(|slice| !is_stored(slice, stored)) {
        return Err(Failure::ServerLost(lost.server));
    }
    if task.attempt < 3 && random.u8(..5) == 0 {
        return Err(Failure::Injected);
    }

    stored.insert((task.job, task.number, task.server));
    let slice_count = if task.job == TOP_JOB {
        1
    } else {
        TASKS_PER_JOB
    };
    let slice = |number| SliceRef {
        job: task.job,
        task: task.number,
        number,
        server: task.server,
        rows: 1,
        bytes: 1,
    };
    Ok(TaskOutput {
        slices: (0..slice_count).map(slice).collect(),
        ..TaskOutput::default()
    })
}

fn assert_root_can_read_everything(schedule: &Schedule, stored: &Stored) {
    let answer = schedule
        .ready_slices(TOP_JOB, 0)
        .expect("the root's input is ready");
    let ready = answer.expect("nothing failed");
    let writers: Vec<usize> = ready.slices.iter().map(|slice| slice.task).collect();
    assert_eq!(writers, [0, 1, 2, 3]);
    assert_eq!(ready.next_task, None);
    assert!(ready.slices.iter().all(|slice| is_stored(slice, stored)));
}

fn simulate(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let graph = random_graph(&mut random);
    let degree = random.usize(1..6);
    let mut schedule = Schedule::new(
        graph.clone(),
        Settings {
            degree,
            dynamic_pruning: true,
            channel_batches: 1,
            server_target: 1,
        },
    );
    let mut running: Vec<Task> = Vec::new();
    let mut stored = Stored::new();
    let mut losses_left = 2;

    for step in 0..10_000 {
        // Do as the scheduler says, and check its two rules.
        running.extend(schedule.advance(step));
        for consumed in schedule.take_consumed_jobs() {
            stored.retain(|&(job, _, _)| job != consumed);
        }
        assert!(running.len() <= degree, "M12, seed {seed}");
        assert!(
            running.iter().all(|task| task.job == running[0].job),
            "M3, seed {seed}"
        );
        if running.is_empty() {
            return assert_root_can_read_everything(&schedule, &stored);
        }

        // Now and then a server loses its slices.
        if losses_left > 0 && random.u8(..20) == 0 {
            let server = random.usize(..SERVERS);
            stored.retain(|&(_, _, holder)| holder != server);
            schedule.lose_server(server);
            losses_left -= 1;
        }

        // Any one of the running tasks ends.
        let task = running.swap_remove(random.usize(..running.len()));
        let result = run_task(&task, &graph, &mut stored, &mut random);
        let attempt = Attempt {
            server: task.server,
            ..Attempt::default()
        };
        schedule.end_task(TaskReport {
            job: task.job,
            number: task.number,
            attempt,
            result,
        });
    }
    panic!("seed {seed} never ended");
}

#[test]
fn every_order_of_events_ends_and_keeps_the_rules() {
    for seed in 0..10_000 {
        simulate(seed);
    }
}
