//! Shares out a job's granules among its tasks.
//!
//! In the layered model each granule is a task. In OceanBase 4 a task is a *worker*, which takes several
//! granules and runs the job's plan once over them all. Rows that were together in a granule are still
//! together then, and a partial aggregate gives each group once for each worker.

use std::collections::BTreeMap;

use super::{Granule, Job, JobGraph, JobId, Operator, OperatorId, Placement, PxOperator, Route};
use crate::catalog::ServerId;

/// One task's part of a job.
#[derive(Clone, Debug)]
pub struct Share {
    /// There is at least one.
    pub granules: Vec<Granule>,
    pub placement: Placement,
    /// This is set if other workers have the same granules, and each reads only some of their rows.
    pub blocks: Option<Blocks>,
}

/// The blocks of a scan are dealt out in turn. These are the ones that go to one of its workers.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    pub scan: OperatorId,
    pub worker: usize,
    pub workers: usize,
}

impl JobGraph {
    /// Returns the share of each task of a job, in the order of the tasks.
    pub fn shares(&self, id: JobId) -> Vec<Share> {
        let job = &self.jobs[id];

        // A temp table's readers rely on its granules being kept apart.
        let is_temp_table = job
            .exchange()
            .is_some_and(|out| matches!(out.route, Route::Keep { .. }));
        match self.rules.workers() {
            Some(workers) if !is_temp_table => self.worker_shares(job, workers),
            _ => {
                let own_task = |granule| Share {
                    granules: vec![granule],
                    placement: job.placements[granule],
                    blocks: None,
                };
                job.granules().map(own_task).collect()
            }
        }
    }

    fn worker_shares(&self, job: &Job, degree: usize) -> Vec<Share> {
        // Granules that can be anywhere are dealt out from the coordinator's server on.
        let running = &self.servers.running;
        let first = running
            .iter()
            .position(|&server| server == self.servers.root());
        let first = first.expect("the root job's server is running");
        let mut by_server: BTreeMap<ServerId, Vec<Granule>> = BTreeMap::new();
        for granule in job.granules() {
            let server = match job.placements[granule] {
                Placement::OnServer(server) => server,
                _ => running[(first + granule) % running.len()],
            };
            by_server.entry(server).or_default().push(granule);
        }

        let counts: Vec<usize> = by_server.values().map(Vec::len).collect();
        let divided_scan = job.scan_in_blocks();
        let mut shares = Vec::new();
        for ((server, granules), workers) in
            by_server.into_iter().zip(share_workers(&counts, degree))
        {
            let placement = Placement::OnServer(server);
            if let Some(scan) = divided_scan {
                shares.extend((0..workers).map(|worker| Share {
                    granules: granules.clone(),
                    placement,
                    blocks: Some(Blocks {
                        scan,
                        worker,
                        workers,
                    }),
                }));
                continue;
            }

            // Whole granules cannot keep more workers busy than there are granules.
            let workers = workers.min(granules.len());
            shares.extend((0..workers).map(|worker| {
                Share {
                    granules: granules
                        .iter()
                        .copied()
                        .skip(worker)
                        .step_by(workers)
                        .collect(),
                    placement,
                    blocks: None,
                }
            }));
        }
        shares
    }
}

/// Divides `degree` workers among servers in proportion to their `granules`. Each gets at least one,
/// and those that are left over go where a worker has most granules.
fn share_workers(granules: &[usize], degree: usize) -> Vec<usize> {
    let all: usize = granules.iter().sum();
    let mut workers: Vec<usize> = granules
        .iter()
        .map(|count| (degree * count / all).max(1))
        .collect();
    for _ in workers.iter().sum()..degree {
        let load = |server: usize| granules[server] as f64 / workers[server] as f64;
        let busiest = (0..granules.len())
            .rev()
            .max_by(|&a, &b| load(a).total_cmp(&load(b)));
        if let Some(server) = busiest {
            workers[server] += 1;
        }
    }
    workers
}

impl Job {
    /// The scan that is under a `PX BLOCK ITERATOR`, if the job has one.
    fn scan_in_blocks(&self) -> Option<OperatorId> {
        let mut scan = None;
        self.plan.visit(&mut |plan| {
            if let Operator::Px(PxOperator::BlockIterator) = plan.operator {
                scan = Some(plan.first_leaf().id);
            }
        });
        scan
    }
}
