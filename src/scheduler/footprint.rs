//! A statement's footprint: the partitions and servers that it touched, and how often it had to wait for
//! another server. Partitions and servers are counted. Round trips follow from them by these rules, in
//! which messages that are sent together count once:
//!
//! | Step | Round trips |
//! |---|---|
//! | the whole of a REMOTE plan, which is forwarded to the one server that it needs | 1 |
//! | a job that has a task on another server than the root job's | 1 |
//! | a job, other than the root, that reads slices from another server | 1 more |
//! | each round of calls by a distributed scan | 1 |
//! | checking foreign keys or conflicts on other servers | 1 |
//! | sending rows or locks to other servers | 1 |

use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;

use super::{JobTrace, Trace, WriteTrace};
use crate::catalog::{PartitionRef, PartitionWork, ServerId};
use crate::cluster::{Attempt, MAX_SERVERS};
use crate::plan::{JobGraph, ROOT_JOB};

#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    /// The server that the statement arrived at.
    pub server: ServerId,
    pub plan_type: PlanType,
    /// The partitions of tables and of global indexes that it read or wrote.
    pub partition_count: usize,
    pub read_servers: ServerSet,
    /// The servers that it read or wrote on.
    pub server_count: usize,
    pub round_trips: usize,
}

/// OceanBase's three kinds of plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlanType {
    /// The statement needs one partition of each table, and all are on the server that it arrived at.
    #[default]
    Local,
    /// They are all on one other server.
    Remote,
    /// It needs several partitions of a table and its global indexes, or partitions on several servers,
    /// or it runs under PX.
    Distributed,
}

impl PlanType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "LOCAL",
            Self::Remote => "REMOTE",
            Self::Distributed => "DISTRIBUTED",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ServerSet([u64; MAX_SERVERS / 64]);

impl ServerSet {
    pub fn insert(&mut self, server: ServerId) {
        self.0[server / 64] |= 1 << (server % 64);
    }

    pub fn extend(&mut self, other: Self) {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            *ours |= theirs;
        }
    }

    pub fn contains(self, server: ServerId) -> bool {
        self.0[server / 64] & (1 << (server % 64)) != 0
    }

    pub fn count(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn iter(self) -> impl Iterator<Item = ServerId> {
        (0..MAX_SERVERS).filter(move |&server| self.contains(server))
    }
}

impl Trace {
    /// Adds the work on one partition, for a statement that began at `started`.
    pub fn add_write(&mut self, graph: &JobGraph, mut work: PartitionWork, started: Instant) {
        let root = graph.servers.root();
        let is_duplicate = work.partition.table.duplicate;
        if is_duplicate && !work.is_write() {
            work.partition.leader = root;
        }

        // Rows that a write found in place are on their server already.
        let leader = work.partition.leader;
        let mut bytes_remote = 0;
        let mut send = |from: ServerId, to: ServerId, bytes: usize| {
            if from != to && bytes > 0 {
                bytes_remote += bytes;
                *self.traffic.entry((from, to)).or_default() += bytes;
            }
        };
        if !is_written_in_place(graph, &work) {
            send(root, leader, work.bytes_sent);
            send(leader, root, work.bytes_returned);
        }
        if is_duplicate && work.timing.is_some() {
            for &copy in graph.servers.running.iter() {
                send(leader, copy, work.bytes_sent);
            }
        }

        let micros = |instant: Instant| (instant - started).as_micros() as u64;
        let attempt = work.timing.map(|timing| Attempt {
            server: leader,
            queued_us: 0,
            start_us: micros(timing.start),
            end_us: micros(timing.end),
            cpu_us: timing.busy.as_micros() as u64,
        });
        self.writes.push(WriteTrace {
            work,
            attempt,
            bytes_remote,
        });
    }

    /// Works out the footprint, once the trace has all else.
    pub fn measure_footprint(&mut self, graph: &JobGraph) {
        // A scan counts each partition that pruning left it, even one that turned out to be empty.
        let root = graph.servers.root();
        let mut partitions: Vec<PartitionRef> = self.called.values().cloned().collect();
        for scan in graph.scans() {
            if scan.path.is_distributed {
                continue;
            }
            for &number in &scan.partitions {
                partitions.push(scan.store().partition(number, &graph.servers));
            }
        }

        // A duplicate table is read wherever its reader is.
        let mut read_servers = ServerSet::default();
        for partition in partitions
            .iter()
            .filter(|partition| !partition.table.duplicate)
        {
            read_servers.insert(partition.leader);
        }
        if read_servers.count() == 0 && !partitions.is_empty() {
            read_servers.insert(root);
        }

        let mut all_servers = read_servers;
        for WriteTrace { work, .. } in &self.writes {
            all_servers.insert(work.partition.leader);
            if work.checked > 0 {
                read_servers.insert(work.partition.leader);
            }
            partitions.push(work.partition.clone());
        }

        partitions.sort_unstable_by_key(PartitionRef::identity);
        partitions.dedup_by_key(|partition| partition.identity());
        let mut tables = partitions
            .iter()
            .map(|partition| Arc::as_ptr(&partition.table));
        let has_one_of_each = partitions.len() < 2 || tables.all_unique();
        let server = graph.arrival.server;
        let plan_type = if all_servers.count() > 1 || !has_one_of_each || graph.is_pipelined {
            PlanType::Distributed
        } else if all_servers.count() == 1 && !all_servers.contains(server) {
            PlanType::Remote
        } else {
            PlanType::Local
        };

        let round_trips = match plan_type {
            PlanType::Remote => 1,
            PlanType::Local | PlanType::Distributed => self.round_trips(graph),
        };

        self.footprint = Footprint {
            server,
            plan_type,
            partition_count: partitions.len(),
            read_servers,
            server_count: all_servers.count(),
            round_trips,
        };
    }

    fn round_trips(&self, graph: &JobGraph) -> usize {
        let root = graph.servers.root();
        let mut trips = usize::from(graph.arrival.server != root);
        for (id, job) in self.jobs.iter().enumerate() {
            trips += job.call_rounds;
            if id == ROOT_JOB {
                continue;
            }
            let mut tasks = job.tasks.iter();
            trips +=
                usize::from(tasks.any(|task| !task.attempts.is_empty() && task.server != root));
            trips += usize::from(self.reads_remote_slices(graph, id, job));
        }

        let calls = || {
            let works = self.writes.iter().map(|write| &write.work);
            works.filter(|work| work.partition.leader != root)
        };
        trips += usize::from(calls().any(|work| work.checked > 0));
        trips +=
            usize::from(calls().any(|work| work.is_write() && !is_written_in_place(graph, work)));
        trips
    }

    fn reads_remote_slices(&self, graph: &JobGraph, id: usize, job: &JobTrace) -> bool {
        let mut exchanges = graph.jobs[id].children.iter();
        job.tasks_run() > 0
            && exchanges.any(|child| self.operators[child.exchange_in].bytes_remote > 0)
    }
}

/// Whether the work is that of a write operator which ran beside the partition.
fn is_written_in_place(graph: &JobGraph, work: &PartitionWork) -> bool {
    graph.write().is_some_and(|(_, write)| {
        let target = &write.targets[0].table.schema;
        write.is_in_place() && Arc::ptr_eq(target, &work.partition.table)
    })
}
