//! What the table of tasks has no room for: why tasks were pruned, what runtime filters dropped,
//! and which tasks were retried or spilled.

use indexmap::IndexMap;
use itertools::Itertools;

use super::query::TracedQuery;
use super::scheduling;
use super::writes::across_servers;
use crate::explain::outline::Line;
use crate::explain::wording::{bytes, counted, ranges, shortened, time};
use crate::plan::{Granule, Job, JobId, Operator, OperatorId};
use crate::scheduler::{TaskState, Trace};

const MAX_LISTED_RETRIES: usize = 20;
const MAX_LIST_WIDTH: usize = 60;

/// The sentences under one heading. There are often none.
pub struct Note {
    pub heading: &'static str,
    pub sentences: Vec<String>,
}

pub fn notes(query: &TracedQuery) -> [Note; 6] {
    let note = |heading: &'static str, sentences: Vec<String>| Note { heading, sentences };
    [
        note("Across servers", across_servers(query)),
        note("Scheduler", scheduling::sentences(query)),
        note("Pruned tasks", pruned_tasks(query)),
        note("Runtime filters", runtime_filters(query)),
        note("Retries", retries(query.trace)),
        note("Spills", spills(query.trace)),
    ]
}

/// Tasks of one job that were pruned because the same inputs were empty.
#[derive(Default)]
struct PrunedAlike {
    numbers: Vec<usize>,
    granules: Vec<Granule>,
}

/// Returns a sentence for each set of tasks that dynamic pruning dropped for the same cause.
fn pruned_tasks(query: &TracedQuery) -> Vec<String> {
    let mut by_cause: IndexMap<(JobId, &[OperatorId]), PrunedAlike> = IndexMap::new();
    for (id, job) in query.trace.jobs.iter().enumerate() {
        if job.pruned_dynamic() == 0 {
            continue;
        }
        let granules = query.granules_of_tasks(id);
        for (number, task) in job.tasks.iter().enumerate() {
            if task.state == TaskState::Pruned {
                let alike = by_cause.entry((id, &task.empty_inputs)).or_default();
                alike.numbers.push(number);
                alike.granules.extend(&granules[number]);
            }
        }
    }

    let mut sentences = Vec::new();
    for ((id, empty_inputs), tasks) in by_cause {
        let job = &query.graph.jobs[id];
        let causes = if empty_inputs.is_empty() {
            "the plan gives no rows".to_string()
        } else {
            empty_inputs
                .iter()
                .map(|&input| why_empty(job, &query.lines[input], &tasks.granules))
                .unique()
                .join("; ")
        };

        let is_one = tasks.numbers.len() == 1;
        let noun = if is_one { "task" } else { "tasks" };
        let numbers = shortened(&ranges("", &tasks.numbers), MAX_LIST_WIDTH);
        sentences.push(format!("job {id}, {noun} {numbers}: {causes}"));
    }
    sentences
}

/// Says why a scan or an `EXCHANGE IN` had no rows for these granules.
fn why_empty(job: &Job, input: &Line, granules: &[Granule]) -> String {
    let Operator::Scan(scan) = &input.plan.operator else {
        let child = job
            .child_at(input.plan.id)
            .expect("an input that is not a scan is an exchange");
        return format!("the input from job {child} was empty");
    };

    let schema = &scan.partitioned_table().schema;
    let partitions = granules
        .iter()
        .filter_map(|&granule| scan.partition_in(granule, job.placements.len()))
        .sorted()
        .dedup()
        .map(|partition| &schema.scheme.names[partition])
        .join(", ");
    if partitions.is_empty() {
        return format!("planning ruled out the partition of {}", schema.name);
    }
    let partitions = shortened(&partitions, MAX_LIST_WIDTH);
    format!("{} was empty in {partitions}", schema.name)
}

/// Returns a sentence for each scan whose runtime filters dropped some rows, and one for each job
/// that fetched filters from other servers.
fn runtime_filters(query: &TracedQuery) -> Vec<String> {
    let mut sentences = Vec::new();
    for (line, stats) in query.lines.iter().zip(&query.trace.operators) {
        if let Operator::Scan(scan) = &line.plan.operator
            && stats.filtered > 0
        {
            let filters = scan.runtime_filters.iter().map(|f| format!("RF{}", f.id));
            sentences.push(format!(
                "operator {} read {} of {}, and {} dropped {}",
                line.plan.id,
                counted(stats.scanned, "row"),
                scan.alias,
                filters.format(", "),
                stats.filtered
            ));
        }
    }

    for (id, job) in query.trace.jobs.iter().enumerate() {
        let filter_bytes = job.total(|task| task.bytes_filters);
        if filter_bytes > 0 {
            sentences.push(format!(
                "job {id}: {} of its remote bytes are runtime filters",
                bytes(filter_bytes)
            ));
        }
    }
    sentences
}

/// Returns a sentence for each attempt that another one followed.
fn retries(trace: &Trace) -> Vec<String> {
    if trace.is_pipelined {
        return scheduling::restarts(trace);
    }

    let mut sentences = Vec::new();
    let mut unlisted = 0;
    for (job, number, task) in trace.tasks() {
        for (position, (lost, next)) in task.attempts.iter().tuple_windows().enumerate() {
            if sentences.len() == MAX_LISTED_RETRIES {
                unlisted += 1;
                continue;
            }
            sentences.push(format!(
                "job {job}, task {number}: attempt {} was lost after {} on server {}; \
                 retried on server {}",
                position + 1,
                time(lost.end_us - lost.start_us),
                lost.server,
                next.server
            ));
        }
    }

    if unlisted > 0 {
        sentences.push(format!(
            "{unlisted} more are not listed; sys.tasks has each task's number of attempts"
        ));
    }
    sentences
}

/// Returns a sentence for each job that wrote slices to disk.
fn spills(trace: &Trace) -> Vec<String> {
    let mut sentences = Vec::new();
    for (id, job) in trace.jobs.iter().enumerate() {
        let spilled_bytes = job.total(|task| task.bytes_spilled);
        if spilled_bytes > 0 {
            let spillers = job.tasks.iter().filter(|task| task.bytes_spilled > 0);
            sentences.push(format!(
                "job {id}: {} spilled {} of slices to disk",
                counted(spillers.count(), "task"),
                bytes(spilled_bytes)
            ));
        }
    }
    sentences
}
