//! What EXPLAIN EXTENDED adds: the result's columns, and each planned task's server and inputs.

use itertools::Itertools;

use super::grid::{counted, table};
use super::outline::Line;
use crate::catalog::ServerId;
use crate::plan::{JobGraph, JobId, Operator, Placement, Route};

/// The text lists at most this many tasks of a job.
const LISTED_TASKS: usize = 32;

pub struct PlannedTask {
    /// `None` if it reads only slices, which any server can fetch.
    pub server: Option<ServerId>,
    pub inputs: Vec<String>,
}

pub fn planned_tasks(
    graph: &JobGraph,
    lines: &[Line],
    id: JobId,
) -> impl Iterator<Item = PlannedTask> {
    let job = &graph.jobs[id];
    let operators = job.operators();
    job.granules().map(move |group| {
        let input = |&operator: &usize| match &lines[operator].plan.operator {
            Operator::Scan(scan) => {
                let (schema, partition) = (
                    &scan.table.schema,
                    scan.partition_in(group, job.placements.len())?,
                );
                Some(format!(
                    "{} {}",
                    schema.name, schema.scheme.names[partition]
                ))
            }
            _ => {
                let child = job.child_at(operator)?;
                Some(match graph.jobs[child].exchange()?.route {
                    Route::Gather | Route::Broadcast => format!("all of job {child}"),
                    Route::Hash { .. } | Route::PartitionKey(_) => {
                        format!("slice {group} of job {child}")
                    }
                })
            }
        };
        let server = if let Placement::OnServer(leader) = job.placements[group] {
            Some(leader)
        } else {
            None
        };
        PlannedTask {
            server,
            inputs: operators.iter().filter_map(input).collect(),
        }
    })
}

pub fn extended(graph: &JobGraph, lines: &[Line]) -> String {
    let columns = graph
        .outputs
        .iter()
        .map(|output| vec![output.name.clone(), graph.columns[output.id].ty.to_string()]);
    let mut tasks = Vec::new();
    for &job in graph.run_order.iter().chain([&0]) {
        for (number, task) in planned_tasks(graph, lines, job)
            .take(LISTED_TASKS)
            .enumerate()
        {
            let server = task
                .server
                .map_or("any".into(), |server| server.to_string());
            tasks.push(vec![
                job.to_string(),
                number.to_string(),
                server,
                task.inputs.iter().join(", "),
            ]);
        }
        if let left @ 1.. = graph.jobs[job]
            .granules()
            .count()
            .saturating_sub(LISTED_TASKS)
        {
            tasks.push(vec![
                job.to_string(),
                "...".into(),
                String::new(),
                counted(left, "more task"),
            ]);
        }
    }
    format!(
        "\nResult:\n{}\nPlanned tasks:\n{}",
        table("COLUMN|TYPE", columns),
        table("JOB|TASK|SERVER|INPUTS", tasks)
    )
}
