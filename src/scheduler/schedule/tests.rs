//! Drives the state machine with no threads, through random orders of events and faults.

use std::collections::BTreeSet;

use super::*;
use crate::cluster::{Attempt, Output};
use crate::plan::{Exchange, Home, Operator, Plan, Query, Route, Union, Why};

const SERVERS: usize = 3;
const GROUPS: usize = 4;

/// A tree of jobs of [`GROUPS`] tasks each, whose leaves read constants.
fn tree(random: &mut fastrand::Rng, depth: usize, route: Route) -> Plan {
    let inputs: Vec<Plan> = (0..random.usize(..=depth.min(2)))
        .map(|_| tree(random, depth - 1, Route::Hash(GROUPS)))
        .collect();
    let union = Operator::Union(Union {
        columns: Vec::new(),
        sources: Vec::new(),
    });
    let work = if inputs.is_empty() {
        Plan::default()
    } else {
        Plan::new(union, inputs)
    };
    let homes = (0..GROUPS).map(|group| Home::At(group % SERVERS)).collect();
    let exchange = Exchange {
        route,
        keys: Vec::new(),
        homes,
        why: Why::Plainly(""),
        publishes: Vec::new(),
    };
    work.then(Operator::ExchangeOut(exchange))
        .then(Operator::ExchangeIn(Vec::new()))
}

fn slices_read(work: &Work) -> impl Iterator<Item = &SliceRef> {
    work.inputs.iter().flat_map(|(_, input)| {
        if let Input::Slices { slices, .. } = input {
            &slices[..]
        } else {
            &[]
        }
    })
}

fn run(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let query = Query {
        plan: tree(&mut random, 3, Route::Gather),
        outputs: Vec::new(),
        columns: Default::default(),
        hints: Default::default(),
    };
    let (graph, degree) = (
        Arc::new(JobGraph::cut(query, Servers::new(SERVERS))),
        random.usize(1..6),
    );
    let mut schedule = Schedule::new(
        graph.clone(),
        Settings {
            degree,
            dynamic_pruning: true,
        },
        1,
    );
    // The tasks whose slices exist: their job, number and server.
    let (mut running, mut stored, mut losses) = (Vec::<Work>::new(), BTreeSet::new(), 2);
    for step in 0..10_000 {
        running.extend(schedule.advance(step));
        schedule
            .take_spent()
            .into_iter()
            .for_each(|spent| stored.retain(|&(job, _, _)| job != spent));
        assert!(running.len() <= degree, "M12, seed {seed}");
        assert!(
            running.iter().all(|work| work.job == running[0].job),
            "M3, seed {seed}"
        );
        if running.is_empty() {
            let (slices, more) = schedule
                .answer(1, 0)
                .expect("the root's input is ready")
                .expect("nothing failed");
            assert_eq!(
                (
                    slices.iter().map(|slice| slice.task).collect::<Vec<_>>(),
                    more
                ),
                (vec![0, 1, 2, 3], None)
            );
            return assert!(slices.iter().all(|slice| stored.contains(&(
                1,
                slice.task,
                slice.server
            ))));
        }
        if losses > 0 && random.u8(..20) == 0 {
            let server = random.usize(..SERVERS);
            stored.retain(|&(_, _, holder)| holder != server);
            schedule.lose(server);
            losses -= 1;
        }
        let work = running.swap_remove(random.usize(..running.len()));
        let Work {
            job,
            number,
            server,
            ..
        } = work;
        // Each task is given every slice for its group exactly once.
        assert_eq!(
            slices_read(&work).count(),
            GROUPS * graph.jobs[job].children.len(),
            "seed {seed}"
        );
        let result = match slices_read(&work)
            .find(|slice| !stored.contains(&(slice.job, slice.task, slice.server)))
        {
            Some(lost) => Err(Failure::Lost(lost.server)),
            None if work.attempt < 3 && random.u8(..5) == 0 => Err(Failure::Injected),
            None => {
                stored.insert((job, number, server));
                let count = if job == 1 { 1 } else { GROUPS };
                let slices = (0..count).map(|slice| SliceRef {
                    job,
                    task: number,
                    number: slice,
                    server,
                    rows: 1,
                    bytes: 1,
                });
                Ok(Output {
                    slices: slices.collect(),
                    ..Output::default()
                })
            }
        };
        schedule.end_task(Report {
            job,
            number,
            attempt: Attempt {
                server,
                ..Attempt::default()
            },
            result,
        });
    }
    panic!("seed {seed} never ended");
}

#[test]
fn every_order_of_events_ends_and_keeps_the_rules() {
    (0..10_000).for_each(run);
}
