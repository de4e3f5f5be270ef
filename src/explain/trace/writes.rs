//! The parts of a trace that are about calls, writes and locks.

use itertools::Itertools;

use super::query::TracedQuery;
use crate::explain::grid::Grid;
use crate::explain::reasons::for_routing;
use crate::explain::wording::{bytes, counted, shortened, time};
use crate::scheduler::{TaskState, Trace, WriteTrace};

/// A statement that touches more partitions than this has only so many listed.
const MAX_LISTED_PARTITIONS: usize = 32;
const MAX_LIST_WIDTH: usize = 80;

/// Returns a row for each partition that the statement wrote, locked or checked.
pub fn write_table(trace: &Trace) -> String {
    if trace.writes.is_empty() {
        return String::new();
    }
    let mut grid = Grid::new(&[
        "TABLE",
        "PARTITION",
        "SERVER",
        "ADDED",
        "REMOVED",
        "LOCKED",
        "CHECKED",
        "REMOTE",
        "START",
        "END",
    ]);
    for WriteTrace {
        work,
        attempt,
        bytes_remote,
    } in trace.writes.iter().take(MAX_LISTED_PARTITIONS)
    {
        let partition = &work.partition;
        let name = partition.schema().scheme.names[partition.number].clone();
        let mut row = vec![partition.store_name(), name, partition.leader.to_string()];
        for count in [work.added, work.removed, work.locked, work.checked] {
            row.push(if count == 0 {
                String::new()
            } else {
                count.to_string()
            });
        }
        row.push(bytes(*bytes_remote));
        row.extend(match attempt {
            Some(attempt) => [time(attempt.start_us), time(attempt.end_us)],
            None => Default::default(),
        });
        grid.push(row);
    }

    let mut text = grid.render();
    if trace.writes.len() > MAX_LISTED_PARTITIONS {
        text += &format!(
            "These are the first {MAX_LISTED_PARTITIONS} of {} partitions. For all of them:\n\
             SELECT * FROM sys.tasks WHERE query_id = {} AND job_id = {};\n",
            trace.writes.len(),
            trace.id,
            trace.jobs.len()
        );
    }
    if trace.state != TaskState::Finished {
        text += "The statement failed, so these writes were only tried. None of them stands.\n";
    }
    text
}

/// Sentences on how the statement was routed, what it called other servers for, and what it waited for.
pub fn across_servers(query: &TracedQuery) -> Vec<String> {
    let trace = query.trace;
    let mut sentences = Vec::from_iter(for_routing(query.graph));
    if !trace.called.is_empty() {
        let called = trace.called.values().map(|partition| {
            let name = &partition.schema().scheme.names[partition.number];
            format!(
                "{} {name} on server {}",
                partition.store_name(),
                partition.leader
            )
        });
        let list = shortened(&called.sorted().join(", "), MAX_LIST_WIDTH);
        sentences.push(format!(
            "calls read {}: {list}",
            counted(trace.called.len(), "partition")
        ));
    }
    if trace.lock_wait_us > 0 || trace.restarts > 0 {
        sentences.push(format!(
            "it waited {} for other transactions' locks, and started again {}",
            time(trace.lock_wait_us),
            counted(trace.restarts, "time")
        ));
    }

    // A query of the layered model that calls nobody has its story told by its jobs.
    if !sentences.is_empty() || !trace.writes.is_empty() {
        let footprint = &trace.footprint;
        sentences.push(format!(
            "the plan is {}, over {}, and takes {} (modelled)",
            footprint.plan_type.name(),
            counted(footprint.partition_count, "partition"),
            counted(footprint.round_trips, "round trip")
        ));
    }
    sentences
}
