//! EXPLAIN: the table of operators, their details, the jobs, and the reasons.

use itertools::Itertools;

use super::details::details;
use super::grid::{bytes, grid, header, one_line, time};
use super::names::Names;
use super::outline::{Line, outline};
use super::reasons::{for_hint, reason};
use crate::parser::{Detail, ExplainStyle};
use crate::plan::{JobGraph, Operator};
use crate::scheduler::Trace;

/// With a trace, it is EXPLAIN ANALYZE.
pub fn plan(graph: &JobGraph, style: ExplainStyle, degree: usize, trace: Option<&Trace>) -> String {
    let lines = outline(graph);
    let names = Names::new(&graph.columns, &lines);
    let mut text =
        operators(&lines, style, trace) + "\nOutputs & filters:\n-------------------------------------\n";
    for line in &lines {
        let [first, second] = details(line, &names);
        text += &format!("{:>3} - {}\n", line.plan.id, one_line(&first));
        if !second.is_empty() {
            text += &format!("      {}\n", one_line(&second));
        }
    }
    text += &format!("\nJobs (parallel degree {degree}):\n{}", jobs(graph));
    let reasons = lines
        .iter()
        .filter_map(|line| Some(format!("{:>3} - {}", line.plan.id, reason(&line.plan.operator, &names)?)));
    let reasons = reasons
        .chain(graph.hints.0.iter().map(|hint| format!("hint  {}", for_hint(hint))))
        .map(|line| one_line(&line) + "\n")
        .join("");
    if style.detail > Detail::Basic && !reasons.is_empty() {
        text += &format!("\nReasons:\n-------------------------------------\n{reasons}");
    }
    text
}

fn operators(lines: &[Line], style: ExplainStyle, trace: Option<&Trace>) -> String {
    let estimated = style.detail > Detail::Basic;
    let mut rows = vec![header("ID|OPERATOR|NAME")];
    rows[0].extend(header("EST. ROWS|COST").into_iter().filter(|_| estimated));
    rows[0].extend(header("ROWS|TIME|MEMORY|LOCAL|REMOTE").into_iter().filter(|_| trace.is_some()));
    for line in lines {
        let (id, top) = (line.plan.id, line.top());
        let mut row =
            vec![id.to_string(), " ".repeat(line.depth) + &line.plan.operator.name(), line.name().into()];
        row.extend(
            [top.rows, top.cost]
                .map(|figure| format!("{:.0}", figure.ceil().min(1e18)))
                .into_iter()
                .filter(|_| estimated),
        );
        if let Some(stats) = trace.map(|trace| &trace.operators[id]) {
            let moved = |count: usize| {
                if let Operator::ExchangeIn(_) = line.plan.operator { bytes(count) } else { String::new() }
            };
            let memory = if stats.memory > 0 { bytes(stats.memory) } else { String::new() };
            row.extend([
                stats.rows.to_string(),
                time(stats.time.as_micros() as u64),
                memory,
                moved(stats.bytes_local),
                moved(stats.bytes_remote),
            ]);
        }
        rows.push(row);
    }
    grid(&rows, &[2, 8, 4, 9, 5])
}

fn jobs(graph: &JobGraph) -> String {
    let rows = graph.jobs.iter().enumerate().map(|(id, job)| {
        let order = graph
            .run_order
            .iter()
            .position(|&own| own == id)
            .map_or("root".into(), |at| (at + 1).to_string());
        let children = job.children.iter().map(|(_, child)| child).join(",");
        vec![
            id.to_string(),
            job.operators().iter().join(","),
            children,
            order,
            job.groups().count().to_string(),
        ]
    });
    grid(
        &[header("JOB|OPERATORS|CHILDREN|RUN ORDER|PLANNED TASKS")].into_iter().chain(rows).collect_vec(),
        &[],
    )
}
