//! What a statement would take on separate machines. Here the servers share a few cores and pass
//! slices by reference, so the clock cannot say. The model replays each task's measured CPU time and
//! remote bytes through the scheduler's rules, over a stated network.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

use crate::explain::grid::{bytes, counted, table, time};
use crate::scheduler::{JobTrace, TaskState, Trace};

/// A degree is enough when its time is within this factor of the best.
const NEARLY_BEST: f64 = 1.05;
const BAR_COLUMNS: f64 = 30.0;

#[derive(Clone, Copy)]
pub struct Network {
    /// What each server can receive. It is at least 1.
    pub bytes_per_second: usize,
    /// One way.
    pub latency_us: u64,
}

/// Places that each hold one task at a time, by when they are next free.
struct Slots(BinaryHeap<Reverse<u64>>);

impl Slots {
    fn new(count: usize) -> Self {
        Self(vec![Reverse(0); count].into())
    }

    /// Gives `work` the time at which the first is free, and holds that until the time returned.
    fn occupy(&mut self, work: impl FnOnce(u64) -> u64) -> u64 {
        let end = work(self.0.pop().map_or(0, |Reverse(free)| free));
        self.0.push(Reverse(end));
        end
    }
}

impl Network {
    /// The modelled time of the traced statement at this degree, without its planning. Jobs run one
    /// after another, and the root job last.
    pub fn modelled_us(self, trace: &Trace, degree: usize) -> u64 {
        // The root job is not sent anywhere.
        let messages_us = |job: &JobTrace| {
            if job.parent.is_some() {
                self.latency_us
            } else {
                0
            }
        };
        trace
            .jobs
            .iter()
            .map(|job| self.job_us(trace, job, degree, messages_us(job)))
            .sum()
    }

    /// A task is sent, waits for a worker, asks for its remote slices, gets them over a link that its
    /// server's workers share, runs, and reports.
    fn job_us(self, trace: &Trace, job: &JobTrace, degree: usize, message_us: u64) -> u64 {
        let mut window = Slots::new(degree.min(job.tasks.len()));
        let mut workers = (0..trace.servers)
            .map(|_| Slots::new(trace.workers))
            .collect_vec();
        let mut links = vec![0; trace.servers];
        let ends = job.tasks.iter().filter_map(|task| {
            let (cpu_us, link) = (task.last_attempt()?.cpu_us, &mut links[task.server]);
            let mut fetched = |start: u64| {
                if task.bytes_remote == 0 {
                    return start;
                }
                let transfer_us = task.bytes_remote as f64 * 1e6 / self.bytes_per_second as f64;
                *link = (start + 2 * self.latency_us).max(*link) + transfer_us as u64;
                *link
            };
            Some(window.occupy(|sent| {
                workers[task.server].occupy(|free| fetched(free.max(sent + message_us)) + cpu_us)
                    + message_us
            }))
        });
        ends.max().unwrap_or(0)
    }
}

/// The modelled times of a statement at several degrees.
pub struct WhatIf {
    pub premise: String,
    pub degrees: Vec<Modelled>,
    pub longest_us: u64,
}

pub struct Modelled {
    pub degree: usize,
    pub us: u64,
    pub remark: String,
}

/// Degrees double until more stops helping, and once again to show that. There is no what-if for a
/// statement that did not finish, or sent no task.
pub fn what_if(trace: &Trace, network: Network) -> Option<WhatIf> {
    let widest = trace.jobs[1..].iter().map(JobTrace::tasks_run).max()?;
    if widest == 0 || trace.state != TaskState::Finished {
        return None;
    }
    let modelled = |degree: usize| network.modelled_us(trace, degree);
    let good_us = modelled(widest) as f64 * NEARLY_BEST;
    // No task starts later for a higher degree, so the times never rise.
    let enough = 1
        + (1..widest)
            .collect_vec()
            .partition_point(|&degree| modelled(degree) as f64 > good_us);
    let doubling = (0..)
        .map(|power| 1 << power)
        .take_while(|&degree| degree <= 2 * enough);
    let each = doubling
        .chain([enough, trace.degree])
        .sorted()
        .dedup()
        .map(|degree| {
            let remarks = [(trace.degree, "as run"), (enough, "more gains under 5%")];
            let remark = remarks
                .iter()
                .filter(|(own, _)| *own == degree)
                .map(|(_, remark)| remark)
                .join("; ");
            Modelled {
                degree,
                us: modelled(degree),
                remark,
            }
        });
    let premise = format!(
        "{} with {} each; network {}/s, latency {}",
        counted(trace.servers, "separate machine"),
        counted(trace.workers, "worker"),
        bytes(network.bytes_per_second),
        time(network.latency_us)
    );
    Some(WhatIf {
        premise,
        degrees: each.collect(),
        longest_us: modelled(1).max(1),
    })
}

pub fn text(trace: &Trace, network: Network) -> String {
    let Some(WhatIf {
        premise,
        degrees,
        longest_us,
    }) = what_if(trace, network)
    else {
        return String::new();
    };
    let rows = degrees.into_iter().map(|Modelled { degree, us, remark }| {
        let bar = "#".repeat((us as f64 / longest_us as f64 * BAR_COLUMNS).ceil() as usize);
        vec![degree.to_string(), time(us), bar, remark]
    });
    format!("{premise}\n{}", table("DEGREE|MODELLED||", rows))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Attempt;
    use crate::scheduler::TaskTrace;

    #[test]
    fn the_model_follows_the_degree_the_workers_and_the_network() {
        let job = |parent, tasks: usize, bytes_remote| {
            let task = |group| TaskTrace {
                attempts: vec![Attempt {
                    cpu_us: 1000,
                    ..Attempt::default()
                }],
                bytes_remote,
                ..TaskTrace::new(group, group % 4, String::new())
            };
            JobTrace {
                tasks: (0..tasks).map(task).collect(),
                parent,
                operators: Vec::new(),
                pruned_static: 0,
                start_us: 0,
                end_us: 0,
            }
        };
        let trace = Trace {
            id: 0,
            sql: String::new(),
            state: crate::scheduler::TaskState::Finished,
            elapsed_us: 0,
            peak_memory: 0,
            servers: 4,
            workers: 1,
            degree: 4,
            jobs: vec![job(None, 1, 500), job(Some(0), 8, 0)],
            operators: Vec::new(),
            traffic: Default::default(),
        };
        let times = |latency_us| {
            [1, 2, 4, 8].map(|degree| {
                Network {
                    bytes_per_second: 1_000_000,
                    latency_us,
                }
                .modelled_us(&trace, degree)
            })
        };
        assert_eq!(times(0), [9500, 5500, 3500, 3500]);
        assert_eq!(times(10), [9680, 5600, 3560, 3540]);
    }
}
