//! What the table of tasks has no room for: why tasks were pruned, runtime filters, retries and spills.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::explain::grid::{bytes, counted, folded, shortened, time};
use crate::explain::outline::Line;
use crate::plan::{Job, JobGraph, Operator};
use crate::scheduler::{TaskState, Trace};

const LISTED_RETRIES: usize = 20;
const LIST_WIDTH: usize = 60;

/// Sentences under headings. There are often none.
pub fn notes(graph: &JobGraph, lines: &[Line], trace: &Trace) -> [(&'static str, Vec<String>); 4] {
    [
        ("Pruned tasks", pruned(graph, lines, trace)),
        (
            "Runtime filters",
            lines
                .iter()
                .filter_map(|line| runtime_filters(line, trace))
                .collect(),
        ),
        ("Retries", retries(trace)),
        ("Spills", spills(trace)),
    ]
}

/// A sentence for the tasks of a job that had the same inputs empty.
fn pruned(graph: &JobGraph, lines: &[Line], trace: &Trace) -> Vec<String> {
    let mut alike = IndexMap::<_, (Vec<usize>, Vec<usize>)>::new();
    for (job, number, task) in trace
        .tasks()
        .filter(|(_, _, task)| task.state == TaskState::Pruned)
    {
        alike
            .entry((job, &task.empty_inputs))
            .or_default()
            .extend([(number, task.granule)]);
    }
    let each = alike.iter().map(|(&(job, empty), (numbers, groups))| {
        let causes = empty
            .iter()
            .map(|&input| emptiness(&graph.jobs[job], &lines[input], groups))
            .unique();
        let causes = Some(causes.format("; ").to_string()).filter(|causes| !causes.is_empty());
        let tasks = shortened(&folded("", numbers.iter().copied()), LIST_WIDTH);
        let noun = if numbers.len() == 1 { "task" } else { "tasks" };
        format!(
            "job {job}, {noun} {tasks}: {}",
            causes.as_deref().unwrap_or("the plan gives no rows")
        )
    });
    each.collect()
}

fn emptiness(job: &Job, input: &Line, groups: &[usize]) -> String {
    let Operator::Scan(scan) = &input.plan.operator else {
        let child = job.child_at(input.plan.id).unwrap_or_default();
        return format!("the input from job {child} was empty");
    };
    let schema = &scan.table.schema;
    let read = groups
        .iter()
        .filter_map(|&group| scan.partition_in(group, job.placements.len()))
        .dedup();
    match read
        .map(|partition| &schema.scheme.names[partition])
        .join(", ")
    {
        names if names.is_empty() => format!("planning ruled out the partition of {}", schema.name),
        names => format!(
            "{} was empty in {}",
            schema.name,
            shortened(&names, LIST_WIDTH)
        ),
    }
}

fn runtime_filters(line: &Line, trace: &Trace) -> Option<String> {
    let Operator::Scan(scan) = &line.plan.operator else {
        return None;
    };
    let stats = &trace.operators[line.plan.id];
    (stats.filtered > 0).then(|| {
        format!(
            "operator {} read {} of {}, and {} dropped {}",
            line.plan.id,
            counted(stats.scanned, "row"),
            scan.alias,
            scan.runtime_filters
                .iter()
                .map(|f| format!("RF{}", f.id))
                .join(", "),
            stats.filtered
        )
    })
}

/// A sentence for each attempt that another followed.
fn retries(trace: &Trace) -> Vec<String> {
    let mut each = trace.tasks().flat_map(|(job, number, task)| {
        task.attempts.iter().tuple_windows().zip(1..).map(move |((lost, next), count)| {
            format!(
                "job {job}, task {number}: attempt {count} was lost after {} on server {}; retried on server {}",
                time(lost.end_us - lost.start_us),
                lost.server,
                next.server
            )
        })
    });
    let mut listed = each.by_ref().take(LISTED_RETRIES).collect_vec();
    if let left @ 1.. = each.count() {
        listed.push(format!(
            "and {left} more, which sys.tasks counts in its column attempts"
        ));
    }
    listed
}

fn spills(trace: &Trace) -> Vec<String> {
    let each = trace.jobs.iter().enumerate().filter_map(|(id, job)| {
        let tasks = job.total(|task| (task.bytes_spilled > 0).into());
        let spilled = bytes(job.total(|task| task.bytes_spilled));
        (tasks > 0).then(|| {
            format!(
                "job {id}: {} spilled {spilled} of slices to disk",
                counted(tasks, "task")
            )
        })
    });
    each.collect()
}
