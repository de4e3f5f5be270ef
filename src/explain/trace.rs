//! SHOW TRACE: a table of jobs and a table of tasks.

use itertools::Itertools;

use super::grid::{bytes, counted, grid, header, time};
use crate::plan::JobGraph;
use crate::scheduler::Trace;

pub fn trace(graph: &JobGraph, trace: &Trace) -> String {
    let (rows, remote) = (counted(trace.rows_out(), "row"), bytes(trace.bytes_remote()));
    let title = format!(
        "Query {} {} in {}: {rows}, {remote} across servers, degree {}",
        trace.id,
        trace.state.name(),
        time(trace.elapsed_us),
        trace.degree
    );
    format!("{title}\n\nJobs:\n{}\nTasks:\n{}", jobs(graph, trace), tasks(trace))
}

fn jobs(graph: &JobGraph, trace: &Trace) -> String {
    let rows = graph.run_order.iter().chain([&0]).map(|&id| {
        let job = &trace.jobs[id];
        let counts =
            [job.tasks_run(), job.pruned_static, job.pruned_dynamic(), job.total(|task| task.rows_out)]
                .map(|count| count.to_string());
        let figures = [bytes(job.total(|task| task.bytes_remote)), time(job.start_us), time(job.end_us)];
        [id.to_string(), job.operators.iter().join(",")].into_iter().chain(counts).chain(figures).collect()
    });
    grid(
        &[header("JOB|OPERATORS|TASKS|STATIC|DYNAMIC|ROWS|REMOTE|START|END")]
            .into_iter()
            .chain(rows)
            .collect_vec(),
        &[],
    )
}

fn tasks(trace: &Trace) -> String {
    let rows = trace.tasks().map(|(job, number, task)| {
        let times = task
            .last_attempt()
            .map(|last| [last.queued_us, last.start_us, last.end_us].map(time))
            .unwrap_or_default();
        let places = [job, number, task.server]
            .map(|id| id.to_string())
            .into_iter()
            .chain([task.inputs.clone(), task.state.name().into()]);
        places
            .chain([
                task.rows_in.to_string(),
                task.rows_out.to_string(),
                bytes(task.bytes_local),
                bytes(task.bytes_remote),
            ])
            .chain(times)
            .collect()
    });
    grid(
        &[header("JOB|TASK|SERVER|INPUTS|STATE|ROWS IN|ROWS OUT|LOCAL|REMOTE|QUEUED|START|END")]
            .into_iter()
            .chain(rows)
            .collect_vec(),
        &[],
    )
}
