//! What if, for the plans of `ob4`.
//!
//! There the degree decides the plan and the number of workers, so tasks cannot simply be replayed at
//! another. This model keeps the plan, gives each worker a core, and divides the measured CPU time
//! among more workers or fewer. A trace does not say when a PX worker could have used each row, so the
//! overlap of jobs is given as two bounds: none at all, and as much as PX's order of jobs allows.

use std::collections::{BTreeMap, BTreeSet};

use super::query::TracedQuery;
use super::what_if::{Network, Scenario, WhatIf};
use crate::catalog::{Model, ServerId};
use crate::explain::wording::{bytes, counted, time};
use crate::plan::{JobGraph, JobId, Placement, PlanRules, ROOT_JOB, Share};

pub fn what_if(query: &TracedQuery, network: Network) -> WhatIf {
    let trace = query.trace;

    // Degree 1 has plan rules of its own, so it is never compared with another.
    let mut degrees = BTreeSet::from([trace.degree]);
    if trace.rules.is_parallel() {
        degrees.extend([(trace.degree / 2).max(2), trace.degree * 2]);
    }

    let mut scenarios = Vec::new();
    for degree in degrees {
        let jobs_us = job_times(query, network, degree);
        let mut add = |modelled_us: u64, manner: &str| {
            let mut remark = manner.to_string();
            if degree == trace.degree {
                remark += "; this query's degree";
            }
            scenarios.push(Scenario {
                degree,
                modelled_us,
                share: 0.0,
                remark,
            });
        };
        add(jobs_us.iter().sum(), "one job at a time");
        if trace.is_pipelined {
            let root = overlapped(query.graph, &jobs_us, ROOT_JOB, 0);
            add(root.end_us, "the most overlap");
        }
    }

    let longest_us = scenarios.iter().map(|s| s.modelled_us).fold(1, u64::max);
    for scenario in &mut scenarios {
        scenario.share = scenario.modelled_us as f64 / longest_us as f64;
    }

    let premise = format!(
        "This plan's CPU times, replayed on {} with a core for each worker; network {}/s, latency {}",
        counted(query.graph.servers.running.len(), "separate machine"),
        bytes(network.bytes_per_second),
        time(network.latency_us)
    );
    WhatIf {
        premise,
        scenarios,
        omissions: omissions(query),
    }
}

fn omissions(query: &TracedQuery) -> Vec<&'static str> {
    let trace = query.trace;
    if !trace.rules.is_parallel() {
        return vec![
            "A higher degree has other plan rules, so it is not modelled. Run the query with `parallel(4)` to see it.",
        ];
    }

    let mut omissions = vec![
        "Another degree may get another plan, and a skewed key's work would not divide as it does here.",
    ];
    if trace.is_pipelined {
        omissions.push(
            "PX lies between each pair of times, since sorts, builds and full channels limit the overlap.",
        );
    }
    if trace.fault_restarts > 0 {
        omissions.push("The bytes of lost attempts are counted, but not their CPU time.");
    }
    omissions
}

/// Returns the time that each job would take at `degree`, if it never waited for another.
fn job_times(query: &TracedQuery, network: Network, degree: usize) -> Vec<u64> {
    let mut at_degree = query.graph.clone();
    at_degree.rules = PlanRules::new(Model::Ob4, degree);
    (0..query.graph.jobs.len())
        .map(|id| job_us(query, &at_degree, network, id))
        .collect()
}

/// What one server did for one job.
#[derive(Default)]
struct ServerLoad {
    slowest_cpu_us: u64,
    total_cpu_us: u64,
    bytes_remote: usize,
}

fn job_us(query: &TracedQuery, at_degree: &JobGraph, network: Network, id: JobId) -> u64 {
    let shares = query.graph.shares(id);
    let mut loads: BTreeMap<ServerId, ServerLoad> = BTreeMap::new();
    let mut placements = BTreeMap::new();
    for (task, share) in query.trace.jobs[id].tasks.iter().zip(&shares) {
        if let Some(attempt) = task.last_attempt() {
            let load = loads.entry(task.server).or_default();
            load.slowest_cpu_us = load.slowest_cpu_us.max(attempt.cpu_us);
            load.total_cpu_us += attempt.cpu_us;
            load.bytes_remote += task.bytes_remote;
            placements.insert(task.server, share.placement);
        }
    }

    // A job that reads hashed rows has a bucket for each worker. Any other is tied to its partitions.
    let granules = &query.graph.jobs[id].placements;
    let is_hashed = query.graph.rules.workers() == Some(granules.len())
        && granules.iter().all(|&place| place == Placement::AnyServer);
    let new_shares = at_degree.shares(id);
    let work_per_worker = |placement: Placement| {
        let workers = |shares: &[Share]| shares.iter().filter(|s| s.placement == placement).count();
        match at_degree.rules.workers() {
            Some(buckets) if is_hashed => granules.len() as f64 / buckets as f64,
            _ => workers(&shares) as f64 / workers(&new_shares).max(1) as f64,
        }
    };

    // The job ends with its slowest server. A message starts it, and another reports its end.
    let messages_us = if id == ROOT_JOB {
        0
    } else {
        2 * network.latency_us
    };
    let mut job_us = 0;
    for (server, load) in &loads {
        let mut cpu_us = (load.slowest_cpu_us as f64 * work_per_worker(placements[server])) as u64;
        if !is_hashed {
            cpu_us = cpu_us.min(load.total_cpu_us);
        }
        let mut server_us = messages_us + cpu_us;
        if load.bytes_remote > 0 {
            server_us += 2 * network.latency_us + network.transfer_us(load.bytes_remote);
        }
        job_us = job_us.max(server_us);
    }
    job_us
}

/// When a job's children end, and when it does.
struct Ends {
    children_end_us: u64,
    end_us: u64,
}

/// Runs a job and those below it from `from_us` on, in PX's order, with no worker ever held up.
fn overlapped(graph: &JobGraph, jobs_us: &[u64], id: JobId, from_us: u64) -> Ends {
    // Children run one at a time. Their parent starts once the first has no children left to run.
    let mut start_us = None;
    let mut children_end_us = from_us;
    for child in &graph.jobs[id].children {
        let child = overlapped(graph, jobs_us, child.job, children_end_us);
        start_us.get_or_insert(child.children_end_us);
        children_end_us = child.end_us;
    }
    Ends {
        children_end_us,
        end_us: children_end_us.max(start_us.unwrap_or(from_us) + jobs_us[id]),
    }
}
