//! The text of EXPLAIN: the table of operators, their details, the jobs, and the reasons.

use itertools::Itertools;

use super::details::{arguments, output_and_filter};
use super::extended::extended_sections;
use super::grid::Grid;
use super::json::plan_as_json;
use super::names::Names;
use super::operators::operator_grid;
use super::outline::{Line, outline};
use super::reasons::{for_hint, for_routing, reasons};
use super::trace::summary;
use super::wording::one_line;
use crate::parser::{ExplainDetail, ExplainStyle};
use crate::plan::JobGraph;
use crate::scheduler::{Trace, stages};

/// The least widths that OceanBase gives to the columns from ID to COST.
const OCEANBASE_WIDTHS: [usize; 5] = [2, 8, 4, 9, 5];

const UNDERLINE: &str = "-------------------------------------";

/// Returns the output of EXPLAIN or, given the trace of a run, that of EXPLAIN ANALYZE.
pub fn plan(graph: &JobGraph, style: ExplainStyle, degree: usize, trace: Option<&Trace>) -> String {
    let lines = outline(graph);
    let names = Names::new(graph, &lines);
    if style.json {
        return plan_as_json(graph, &lines, &names, style.detail, degree, trace);
    }

    // Every style has these three sections. The first two are laid out as OceanBase's are.
    let mut text =
        operator_grid(graph, &lines, style.detail, trace).render_with_widths(&OCEANBASE_WIDTHS);
    let declared = graph.columns.declared_table_names();
    if !declared.is_empty() {
        text += &format!(
            "The estimates rest on the declared statistics of {}, and not on the rows that are here.\n",
            one_line(&declared.join(", "))
        );
    }
    text += &format!("\nOutputs & filters:\n{UNDERLINE}\n");
    text += &list_details(&lines, &names);
    text += &format!("\nJobs (parallel degree {degree}):\n");
    text += &job_grid(graph).render();
    text += &scheduling(graph);

    // The other sections depend on the style.
    if style.detail > ExplainDetail::Basic {
        let reasons = list_reasons(graph, &lines, &names);
        if !reasons.is_empty() {
            text += &format!("\nReasons:\n{UNDERLINE}\n{reasons}");
        }
    }
    if style.detail == ExplainDetail::Extended {
        text += &extended_sections(graph, &lines);
    }
    if let Some(trace) = trace {
        text += &format!("\n{}", summary(graph, trace));
    }
    text
}

fn list_details(lines: &[Line], names: &Names) -> String {
    let mut text = String::new();
    for line in lines {
        let first = output_and_filter(line, names).iter().join(", ");
        text += &format!("{:>3} - {}\n", line.plan.id, one_line(&first));

        let second = arguments(line, names).iter().join(", ");
        if !second.is_empty() {
            text += &format!("      {}\n", one_line(&second));
        }
    }
    text
}

fn job_grid(graph: &JobGraph) -> Grid {
    let mut grid = Grid::new(&["JOB", "OPERATORS", "CHILDREN", "RUN ORDER", "PLANNED TASKS"]);
    for (id, job) in graph.jobs.iter().enumerate() {
        let run_order = match graph.run_order.iter().position(|&other| other == id) {
            Some(position) => (position + 1).to_string(),
            None => "root".into(),
        };
        grid.push(vec![
            id.to_string(),
            job.operators().iter().join(","),
            job.children
                .iter()
                .map(|child| child.job)
                .unique()
                .join(","),
            run_order,
            graph.shares(id).len().to_string(),
        ]);
    }
    grid
}

/// Says how the jobs of an `ob4` plan are run, which depends on its degree.
fn scheduling(graph: &JobGraph) -> String {
    if !graph.rules.is_ob4() || graph.jobs.len() == 1 {
        return String::new();
    }
    if graph.is_pipelined && graph.jobs.len() == 2 {
        return "PX streams the rows of job 1 to the root job.\n".into();
    }
    if graph.is_pipelined {
        let stages = stages(graph).into_iter().map(|jobs| jobs.iter().join("+"));
        return format!(
            "PX streams rows between the jobs that run together: {}.\n",
            stages.format(", then ")
        );
    }
    if graph.rules.is_parallel() {
        return "The jobs run one at a time, since a temp table or a recursion reads rows more than once.\n".into();
    }
    "At degree 1 the jobs run one at a time, and no join broadcasts, hashes both sides or has a filter.\n".into()
}

/// Lists the reason of each operator that has one, and then what became of each hint.
fn list_reasons(graph: &JobGraph, lines: &[Line], names: &Names) -> String {
    let mut text = String::new();
    for (id, reason) in reasons(graph, lines, names).into_iter().enumerate() {
        let Some(reason) = reason else { continue };
        text += &format!("{id:>3} - {}\n", one_line(&reason.cause));
        for sentence in reason.more {
            text += &format!("      {}\n", one_line(&sentence));
        }
    }
    if let Some(routing) = for_routing(graph) {
        text += &format!("route {routing}\n");
    }
    for hint in &graph.hints.0 {
        text += &format!("hint  {}\n", one_line(&for_hint(hint)));
    }
    text
}
