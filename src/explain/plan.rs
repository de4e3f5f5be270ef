//! EXPLAIN: the table of operators, their details, the jobs, and the reasons.

use itertools::Itertools;

use super::details::details;
use super::extended::extended;
use super::grid::{grid, one_line, table};
use super::json::json;
use super::names::Names;
use super::operators::operators;
use super::outline::outline;
use super::reasons::{for_hint, reasons};
use super::trace::summary;
use crate::parser::{ExplainDetail, ExplainStyle};
use crate::plan::JobGraph;
use crate::scheduler::Trace;

/// With a trace, it is EXPLAIN ANALYZE.
pub fn plan(graph: &JobGraph, style: ExplainStyle, degree: usize, trace: Option<&Trace>) -> String {
    let lines = outline(graph);
    let names = Names::new(&graph.columns, &lines);
    if style.json {
        return json(graph, &lines, &names, style.detail, degree, trace);
    }
    let mut text = grid(&operators(&lines, style.detail, trace), &[2, 8, 4, 9, 5])
        + "\nOutputs & filters:\n-------------------------------------\n";
    for line in &lines {
        let [first, second] = details(line, &names).map(|facts| facts.iter().join(", "));
        text += &format!("{:>3} - {}\n", line.plan.id, one_line(&first));
        if !second.is_empty() {
            text += &format!("      {}\n", one_line(&second));
        }
    }
    text += &format!("\nJobs (parallel degree {degree}):\n{}", jobs(graph));
    let mut listed = String::new();
    for (id, reason) in reasons(graph, &lines, &names).into_iter().enumerate() {
        let Some(reason) = reason else { continue };
        listed += &format!("{id:>3} - {}\n", one_line(&reason.cause));
        if let Some(costs) = reason.costs {
            listed += &format!("      {costs}\n");
        }
    }
    for hint in &graph.hints.0 {
        listed += &format!("hint  {}\n", one_line(&for_hint(hint)));
    }
    let reasons = listed;
    if style.detail > ExplainDetail::Basic && !reasons.is_empty() {
        text += &format!("\nReasons:\n-------------------------------------\n{reasons}");
    }
    if style.detail == ExplainDetail::Extended {
        text += &extended(graph, &lines);
    }
    if let Some(trace) = trace {
        text += &format!("\n{}", summary(graph, &lines, trace));
    }
    text
}

fn jobs(graph: &JobGraph) -> String {
    let rows = graph.jobs.iter().enumerate().map(|(id, job)| {
        let order = graph
            .run_order
            .iter()
            .position(|&own| own == id)
            .map_or("root".into(), |at| (at + 1).to_string());
        let children = job.children.iter().map(|child| child.job).join(",");
        vec![
            id.to_string(),
            job.operators().iter().join(","),
            children,
            order,
            job.granules().count().to_string(),
        ]
    });
    table("JOB|OPERATORS|CHILDREN|RUN ORDER|PLANNED TASKS", rows)
}
