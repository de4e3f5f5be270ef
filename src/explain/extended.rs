//! What EXPLAIN EXTENDED adds: the result's columns, and each planned task's server and inputs.

use itertools::Itertools;

use super::grid::Grid;
use super::outline::Line;
use super::wording::counted;
use crate::catalog::ServerId;
use crate::plan::{Granule, Job, JobGraph, JobId, Operator, Placement, Route};

/// The text lists at most this many tasks of a job.
const MAX_LISTED_TASKS: usize = 32;

/// A task as the plan foresees it.
pub struct PlannedTask {
    /// It is `None` if the task reads only slices, which any server can fetch.
    pub server: Option<ServerId>,
    pub inputs: Vec<String>,
}

/// Returns the sections "Result" and "Planned tasks".
pub fn extended_sections(graph: &JobGraph, lines: &[Line]) -> String {
    let mut result = Grid::new(&["COLUMN", "TYPE"]);
    for output in graph.outputs.iter() {
        let ty = graph.columns[output.id].ty;
        result.push(vec![output.name.clone(), ty.to_string()]);
    }

    format!(
        "\nResult:\n{}\nPlanned tasks:\n{}",
        result.render(),
        task_grid(graph, lines).render()
    )
}

fn task_grid(graph: &JobGraph, lines: &[Line]) -> Grid {
    let mut grid = Grid::new(&["JOB", "TASK", "SERVER", "INPUTS"]);
    for job in graph.jobs_in_finishing_order() {
        let listed = planned_tasks(graph, lines, job).take(MAX_LISTED_TASKS);
        for (number, task) in listed.enumerate() {
            let server = match task.server {
                Some(server) => server.to_string(),
                None => "any".into(),
            };
            let inputs = task.inputs.join(", ");
            grid.push(vec![job.to_string(), number.to_string(), server, inputs]);
        }

        let task_count = graph.shares(job).len();
        if task_count > MAX_LISTED_TASKS {
            let rest = counted(task_count - MAX_LISTED_TASKS, "more task");
            grid.push(vec![job.to_string(), "...".into(), String::new(), rest]);
        }
    }
    grid
}

/// Returns the tasks of a job that static pruning has left.
pub fn planned_tasks(
    graph: &JobGraph,
    lines: &[Line],
    id: JobId,
) -> impl Iterator<Item = PlannedTask> {
    let job = &graph.jobs[id];
    let operators = job.operators();
    graph.shares(id).into_iter().map(move |share| {
        let server = match share.placement {
            Placement::OnServer(server) => Some(server),
            _ => None,
        };
        let inputs = operators
            .iter()
            .cartesian_product(&share.granules)
            .filter_map(|(&operator, &granule)| input_at(graph, job, &lines[operator], granule))
            .dedup()
            .collect();
        PlannedTask { server, inputs }
    })
}

/// Names what a granule's task reads at one line, if that is a scan or an `EXCHANGE IN`.
fn input_at(graph: &JobGraph, job: &Job, line: &Line, granule: Granule) -> Option<String> {
    if let Operator::Scan(scan) = &line.plan.operator {
        let schema = &scan.partitioned_table().schema;
        let partition = scan.partition_in(granule, job.placements.len())?;
        let partition_name = &schema.scheme.names[partition];
        return Some(format!("{} {partition_name}", schema.name));
    }

    let child = job.child_at(line.plan.id)?;
    Some(match graph.jobs[child].exchange()?.route {
        Route::Gather | Route::Broadcast => format!("all of job {child}"),
        Route::Hash { .. }
        | Route::HybridHash { .. }
        | Route::PartitionKey(_)
        | Route::Keep { .. } => {
            format!("slice {granule} of job {child}")
        }
    })
}
