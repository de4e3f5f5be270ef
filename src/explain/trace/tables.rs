//! The table of jobs and the table of tasks.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::query::TracedQuery;
use crate::explain::grid::Grid;
use crate::explain::wording::{bytes, shortened, time};
use crate::plan::JobId;
use crate::scheduler::{JobTrace, TaskState, TaskTrace};

/// A query with at most this many tasks has them all listed.
const MAX_TASKS_OF_QUERY: usize = 64;

/// In a larger query, a job with at most this many tasks still has them all listed.
const MAX_TASKS_OF_JOB: usize = 4;

/// A list in a cell is cut to this width, which keeps a table within about 120 columns.
const MAX_LIST_WIDTH: usize = 34;

pub fn jobs(query: &TracedQuery) -> String {
    let mut grid = Grid::new(&[
        "JOB",
        "OPERATORS",
        "TASKS",
        "PRUNED",
        "ROWS OUT",
        "REMOTE",
        "START",
        "END",
    ]);
    for id in query.graph.jobs_in_finishing_order() {
        let job = &query.trace.jobs[id];
        grid.push(vec![
            id.to_string(),
            shortened(&job.operators.iter().join(","), MAX_LIST_WIDTH),
            job.tasks_run().to_string(),
            pruned_cell(job),
            job.total(|task| task.rows_out).to_string(),
            bytes(job.total(|task| task.bytes_remote)),
            time(job.start_us),
            time(job.end_us),
        ]);
    }
    grid.render()
}

fn pruned_cell(job: &JobTrace) -> String {
    let mut counts = Vec::new();
    if job.pruned_static > 0 {
        counts.push(format!("{} static", job.pruned_static));
    }
    if job.pruned_dynamic() > 0 {
        counts.push(format!("{} dynamic", job.pruned_dynamic()));
    }
    counts.join(", ")
}

pub fn tasks(query: &TracedQuery) -> String {
    let mut grid = Grid::new(&[
        "JOB", "TASK", "SERVER", "INPUTS", "STATE", "ROWS IN", "ROWS OUT", "LOCAL", "REMOTE",
    ]);

    // A PX worker has a thread of its own, so it never queues. It waits on its channels instead.
    let is_pipelined = query.trace.is_pipelined;
    let time_headings: &[&str] = if is_pipelined {
        &["RECV WAIT", "SEND WAIT", "START", "END"]
    } else {
        &["QUEUED", "START", "END"]
    };
    grid.headings
        .extend(time_headings.iter().map(|&heading| heading.into()));

    // A large query would scroll off the screen, so only its notable tasks are listed.
    let task_count = query.trace.tasks().count();
    for id in query.graph.jobs_in_finishing_order() {
        let job = &query.trace.jobs[id];
        let listed = if task_count <= MAX_TASKS_OF_QUERY || job.tasks.len() <= MAX_TASKS_OF_JOB {
            (0..job.tasks.len()).collect()
        } else {
            notable_tasks(job)
        };
        for number in listed {
            grid.push(task_row(id, number, &job.tasks[number], is_pipelined));
        }
    }

    let mut text = grid.render();
    if grid.rows.len() < task_count {
        text += &format!(
            "These are the {} of {task_count} tasks that stand out in their jobs. For all of them:\n\
             SELECT * FROM sys.tasks WHERE query_id = {};\n",
            grid.rows.len(),
            query.trace.id
        );
    }
    text
}

/// Returns the numbers of the tasks that best stand for a large job.
fn notable_tasks(job: &JobTrace) -> BTreeSet<usize> {
    let mut numbers = BTreeSet::new();

    // The first task in each state is an example of the others.
    for state in [
        TaskState::Finished,
        TaskState::Pruned,
        TaskState::Failed,
        TaskState::Cancelled,
    ] {
        numbers.extend(job.tasks.iter().position(|task| task.state == state));
    }

    // The task with the most of each figure is the one to look into.
    let figures: [fn(&TaskTrace) -> u64; 5] = [
        |task| task.rows_in as u64,
        |task| task.bytes_remote as u64,
        |task| task.attempts.len() as u64,
        |task| task.last_attempt().map_or(0, |a| a.end_us - a.start_us),
        |task| task.last_attempt().map_or(0, |a| a.queued_us),
    ];
    for figure in figures {
        let greatest = job.tasks.iter().map(figure).max();
        let is_greatest = |task: &TaskTrace| Some(figure(task)) == greatest;
        numbers.extend(job.tasks.iter().position(is_greatest));
    }

    // So is the PX worker that was blocked for longest.
    let blocked_us = |task: &TaskTrace| task.receive_wait_us + task.send_wait_us;
    let most_blocked = job.tasks.iter().map(blocked_us).position_max();
    numbers.extend(most_blocked.filter(|&number| blocked_us(&job.tasks[number]) > 0));
    numbers
}

fn task_row(job: JobId, number: usize, task: &TaskTrace, is_pipelined: bool) -> Vec<String> {
    let mut row = vec![
        job.to_string(),
        number.to_string(),
        task.server.to_string(),
        shortened(&task.inputs, MAX_LIST_WIDTH),
        task.state.name().into(),
        task.rows_in.to_string(),
        task.rows_out.to_string(),
        bytes(task.bytes_local),
        bytes(task.bytes_remote),
    ];

    // A task that never ran has no times.
    let Some(last) = task.last_attempt() else {
        row.extend(vec![String::new(); if is_pipelined { 4 } else { 3 }]);
        return row;
    };
    if is_pipelined {
        row.extend([time(task.receive_wait_us), time(task.send_wait_us)]);
    } else {
        row.push(time(last.queued_us));
    }
    row.extend([time(last.start_us), time(last.end_us)]);
    row
}
