//! The table of jobs and the table of tasks.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::in_run_order;
use crate::explain::grid::{bytes, shortened, table, time};
use crate::plan::{JobGraph, JobId};
use crate::scheduler::{JobTrace, TaskState, TaskTrace, Trace};

/// Up to this many tasks are all listed.
const ALL_TASKS: usize = 64;
/// In a longer trace, a job of up to this many still is.
const FEW_TASKS: usize = 4;
/// The columns for a list, which leave the table within about 120.
const LIST_WIDTH: usize = 34;

pub fn jobs(graph: &JobGraph, trace: &Trace) -> String {
    let rows = in_run_order(graph).map(|id| {
        let job = &trace.jobs[id];
        let pruned = [
            (job.pruned_static, "static"),
            (job.pruned_dynamic(), "dynamic"),
        ];
        let pruned = pruned
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, how)| format!("{count} {how}"))
            .join(", ");
        let counts = [
            job.tasks_run().to_string(),
            pruned,
            job.total(|task| task.rows_out).to_string(),
        ];
        let figures = [
            bytes(job.total(|task| task.bytes_remote)),
            time(job.start_us),
            time(job.end_us),
        ];
        let operators = shortened(&job.operators.iter().join(","), LIST_WIDTH);
        [id.to_string(), operators]
            .into_iter()
            .chain(counts)
            .chain(figures)
            .collect()
    });
    table("JOB|OPERATORS|TASKS|PRUNED|ROWS OUT|REMOTE|START|END", rows)
}

pub fn tasks(graph: &JobGraph, trace: &Trace) -> String {
    let (total, mut rows) = (trace.tasks().count(), Vec::new());
    for id in in_run_order(graph) {
        let job = &trace.jobs[id];
        let all = total <= ALL_TASKS || job.tasks.len() <= FEW_TASKS;
        let listed = if all {
            (0..job.tasks.len()).collect()
        } else {
            notable(job)
        };
        rows.extend(
            listed
                .into_iter()
                .map(|number| row(id, number, &job.tasks[number])),
        );
    }
    let note = match rows.len() {
        listed if listed < total => format!(
            "These are the {listed} of {total} tasks that stand out in their jobs. For all of them:\n\
             SELECT * FROM sys.tasks WHERE query_id = {};\n",
            trace.id
        ),
        _ => String::new(),
    };
    table(
        "JOB|TASK|SERVER|INPUTS|STATE|ROWS IN|ROWS OUT|LOCAL|REMOTE|QUEUED|START|END",
        rows,
    ) + &note
}

/// The first task in each state, and the one with the most of each figure.
fn notable(job: &JobTrace) -> BTreeSet<usize> {
    let figures: [fn(&TaskTrace) -> u64; 5] = [
        |task| task.rows_in as u64,
        |task| task.bytes_remote as u64,
        |task| task.attempts.len() as u64,
        |task| {
            task.last_attempt()
                .map_or(0, |last| last.end_us - last.start_us)
        },
        |task| task.last_attempt().map_or(0, |last| last.queued_us),
    ];
    let states = [
        TaskState::Finished,
        TaskState::Pruned,
        TaskState::Failed,
        TaskState::Cancelled,
    ];
    let firsts = states.map(|state| job.tasks.iter().position(|task| task.state == state));
    let greatest = figures.map(|figure| {
        (0..job.tasks.len())
            .rev()
            .max_by_key(|&at| figure(&job.tasks[at]))
    });
    firsts.into_iter().chain(greatest).flatten().collect()
}

fn row(job: JobId, number: usize, task: &TaskTrace) -> Vec<String> {
    let times = task
        .last_attempt()
        .map(|last| [last.queued_us, last.start_us, last.end_us].map(time));
    [job, number, task.server]
        .map(|id| id.to_string())
        .into_iter()
        .chain([
            shortened(&task.inputs, LIST_WIDTH),
            task.state.name().into(),
        ])
        .chain([task.rows_in, task.rows_out].map(|rows| rows.to_string()))
        .chain([task.bytes_local, task.bytes_remote].map(bytes))
        .chain(times.unwrap_or_default())
        .collect()
}
