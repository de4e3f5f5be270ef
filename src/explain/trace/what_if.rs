//! What a query would take on separate machines, at other degrees.
//!
//! Here the servers share a few cores and pass slices by reference, so the clock cannot say. The
//! model replays each task's measured CPU time and remote bytes through the scheduler's rules, over a
//! stated network. It is list scheduling: each task, in its order, takes the first place that is
//! free. It knows nothing of disks, or of OceanBase's own speed. `ob4` has a model of its own, in
//! [`what_if_ob4`].

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use itertools::Itertools;

use super::query::TracedQuery;
use super::what_if_ob4;
use crate::explain::grid::Grid;
use crate::explain::wording::{bytes, counted, time};
use crate::scheduler::{JobTrace, TaskState, Trace};

pub const HEADING: &str = "What if (modelled, not measured)";

/// A degree is high enough when its time is within this factor of the best.
const NEARLY_BEST: f64 = 1.05;

/// The columns that the longest bar takes.
const FULL_BAR_WIDTH: f64 = 30.0;

/// The network between the modelled machines.
#[derive(Clone, Copy)]
pub struct Network {
    /// The bytes that each server can receive in a second. It is at least 1.
    pub bytes_per_second: usize,
    /// The time that a message takes one way.
    pub latency_us: u64,
}

impl Network {
    /// Returns the modelled time of the traced query at this degree, without its planning. Jobs run
    /// one after another, and the root job last.
    pub fn modelled_us(self, trace: &Trace, degree: usize) -> u64 {
        trace
            .jobs
            .iter()
            .map(|job| self.job_us(trace, job, degree))
            .sum()
    }

    fn job_us(self, trace: &Trace, job: &JobTrace, degree: usize) -> u64 {
        // The root job runs in the session, so no message starts it or reports its end.
        let is_root = job.parent.is_none();
        let message_us = if is_root { 0 } else { self.latency_us };

        let mut in_flight = Slots::new(degree.min(job.tasks.len()));
        let mut workers = vec![Slots::new(trace.workers); trace.servers];
        let mut link_free_us = vec![0; trace.servers];
        let mut job_end_us = 0;
        for task in &job.tasks {
            let Some(attempt) = task.last_attempt() else {
                continue;
            };

            // The task is sent when the degree allows it, and starts when a worker is free.
            let sent_us = in_flight.take();
            let start_us = workers[task.server].take().max(sent_us + message_us);

            // It asks for its remote slices, which come over a link that the server's workers share.
            let mut fetched_us = start_us;
            if task.bytes_remote > 0 {
                let answered_us = start_us + 2 * self.latency_us;
                let transfer_start_us = answered_us.max(link_free_us[task.server]);
                fetched_us = transfer_start_us + self.transfer_us(task.bytes_remote);
                link_free_us[task.server] = fetched_us;
            }

            // It runs, and then reports to the scheduler.
            let end_us = fetched_us + attempt.cpu_us;
            let reported_us = end_us + message_us;
            workers[task.server].free_at(end_us);
            in_flight.free_at(reported_us);
            job_end_us = job_end_us.max(reported_us);
        }
        job_end_us
    }

    pub(super) fn transfer_us(self, bytes: usize) -> u64 {
        (bytes as f64 * 1e6 / self.bytes_per_second as f64) as u64
    }
}

/// Places that each hold one task at a time. The heap has the time at which each is next free.
#[derive(Clone)]
struct Slots(BinaryHeap<Reverse<u64>>);

impl Slots {
    fn new(count: usize) -> Self {
        Self(vec![Reverse(0); count].into())
    }

    /// Takes the place that is free first, and returns the time at which it is.
    fn take(&mut self) -> u64 {
        let Reverse(free_us) = self
            .0
            .pop()
            .expect("every place that is taken is given back");
        free_us
    }

    /// Gives a place back, to be free from `time_us` on.
    fn free_at(&mut self, time_us: u64) {
        self.0.push(Reverse(time_us));
    }
}

/// The modelled times of a query at several degrees.
pub struct WhatIf {
    /// The cluster that was modelled, in words.
    pub premise: String,
    pub scenarios: Vec<Scenario>,
    /// What the model leaves out, in sentences.
    pub omissions: Vec<&'static str>,
}

pub struct Scenario {
    pub degree: usize,
    pub modelled_us: u64,
    /// The modelled time as a share of the longest.
    pub share: f64,
    pub remark: String,
}

/// Models a query at the degrees worth showing. There is nothing to model if it did not finish, or
/// sent no task.
pub fn what_if(query: &TracedQuery, network: Network) -> Option<WhatIf> {
    let trace = query.trace;
    let sent_jobs = trace.jobs.iter().filter(|job| job.parent.is_some());
    let most_tasks = sent_jobs.map(JobTrace::tasks_run).max()?;
    if most_tasks == 0 || trace.state != TaskState::Finished {
        return None;
    }
    if trace.rules.is_ob4() {
        return Some(what_if_ob4::what_if(query, network));
    }

    // The degrees double until more stops helping, and once again to show that it has.
    let enough = least_sufficient_degree(trace, network, most_tasks);
    let mut degrees = BTreeSet::from([enough, trace.degree]);
    let powers_of_two = (0..).map(|power| 1 << power);
    degrees.extend(powers_of_two.take_while(|&degree| degree <= 2 * enough));

    let serial_us = network.modelled_us(trace, 1).max(1);
    let mut scenarios = Vec::new();
    for degree in degrees {
        let mut remarks = Vec::new();
        if degree == trace.degree {
            remarks.push("this query's degree");
        }
        if degree == enough {
            remarks.push("a higher one saves under 5%");
        }

        let modelled_us = network.modelled_us(trace, degree);
        scenarios.push(Scenario {
            degree,
            modelled_us,
            share: modelled_us as f64 / serial_us as f64,
            remark: remarks.join("; "),
        });
    }

    let premise = format!(
        "The tasks' CPU times, replayed on {} with {} each; network {}/s, latency {}",
        counted(trace.servers, "separate machine"),
        counted(trace.workers, "worker"),
        bytes(network.bytes_per_second),
        time(network.latency_us)
    );
    Some(WhatIf {
        premise,
        scenarios,
        omissions: Vec::new(),
    })
}

/// Finds the least degree whose time is nearly the best. A higher degree starts no task later, so
/// the times never rise, and a binary search finds it.
fn least_sufficient_degree(trace: &Trace, network: Network, most_tasks: usize) -> usize {
    let good_enough_us = network.modelled_us(trace, most_tasks) as f64 * NEARLY_BEST;
    let is_too_slow = |&degree: &usize| network.modelled_us(trace, degree) as f64 > good_enough_us;
    let lower_degrees = (1..most_tasks).collect_vec();
    1 + lower_degrees.partition_point(is_too_slow)
}

pub fn text(query: &TracedQuery, network: Network) -> String {
    let Some(what_if) = what_if(query, network) else {
        return String::new();
    };

    let mut grid = Grid::new(&["DEGREE", "MODELLED", "", ""]);
    for scenario in what_if.scenarios {
        let bar_width = (scenario.share * FULL_BAR_WIDTH).ceil() as usize;
        grid.push(vec![
            scenario.degree.to_string(),
            time(scenario.modelled_us),
            "#".repeat(bar_width),
            scenario.remark,
        ]);
    }
    let mut text = format!("{}\n{}", what_if.premise, grid.render());
    for omission in what_if.omissions {
        text += &format!("{omission}\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use super::*;
    use crate::cluster::Attempt;
    use crate::scheduler::TaskTrace;

    /// A job whose tasks each took a millisecond, on four servers in turn.
    fn job(parent: Option<usize>, tasks: usize, bytes_remote: usize) -> JobTrace {
        let task = |granule| TaskTrace {
            attempts: smallvec![Attempt {
                cpu_us: 1000,
                ..Attempt::default()
            }],
            bytes_remote,
            ..TaskTrace::new(granule, granule % 4, String::new())
        };
        JobTrace {
            call_rounds: 0,
            tasks: (0..tasks).map(task).collect(),
            parent,
            operators: smallvec![],
            pruned_static: 0,
            start_us: 0,
            end_us: 0,
        }
    }

    #[test]
    fn the_model_follows_the_degree_the_workers_and_the_network() {
        let trace = Trace {
            servers: 4,
            workers: 1,
            degree: 4,
            jobs: smallvec![job(None, 1, 500), job(Some(0), 8, 0)],
            ..Trace::default()
        };
        let times = |latency_us| {
            let network = Network {
                bytes_per_second: 1_000_000,
                latency_us,
            };
            [1, 2, 4, 8].map(|degree| network.modelled_us(&trace, degree))
        };

        assert_eq!(times(0), [9500, 5500, 3500, 3500]);
        assert_eq!(times(10), [9680, 5600, 3560, 3540]);
    }
}
