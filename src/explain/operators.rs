//! The table of operators, which EXPLAIN and the HTML report both show.

use super::grid::Grid;
use super::ob4;
use super::outline::Line;
use super::wording::{bytes, time};
use crate::exec::OperatorStats;
use crate::parser::ExplainDetail;
use crate::plan::{JobGraph, Operator};
use crate::scheduler::Trace;

/// Returns a row for each line of the plan. A trace adds what each operator really did.
pub fn operator_grid(
    graph: &JobGraph,
    lines: &[Line],
    detail: ExplainDetail,
    trace: Option<&Trace>,
) -> Grid {
    let has_estimates = detail > ExplainDetail::Basic;

    let mut headings = vec!["ID", "OPERATOR", "NAME"];
    if has_estimates {
        let rows = if graph.rules.is_ob4() {
            "EST.ROWS"
        } else {
            "EST. ROWS"
        };
        headings.extend([rows, "COST"]);
    }
    if trace.is_some() {
        headings.extend(["ROWS", "TIME", "MEMORY", "LOCAL", "REMOTE"]);
    }

    let indents = if graph.rules.is_ob4() {
        ob4::branches(lines)
    } else {
        lines.iter().map(|line| " ".repeat(line.depth)).collect()
    };

    let mut grid = Grid::new(&headings);
    for (line, indent) in lines.iter().zip(indents) {
        let operator = &line.plan.operator;
        let indented_name = indent + &line.operator;
        let mut row = vec![line.plan.id.to_string(), indented_name, line.name.clone()];
        if has_estimates {
            row.push(line.estimated_rows().to_string());
            row.push(line.cost().to_string());
        }
        if let Some(trace) = trace {
            row.extend(measured_cells(operator, &trace.operators[line.plan.id]));
        }
        grid.push(row);
    }
    grid
}

/// Returns the cells from ROWS to REMOTE. One that does not apply to the operator is empty.
fn measured_cells(operator: &Operator, stats: &OperatorStats) -> [String; 5] {
    let bytes_if = |applies: bool, count: usize| {
        if applies { bytes(count) } else { String::new() }
    };
    let reads_slices = operator.reads_slices();
    [
        stats.rows.to_string(),
        time(stats.time.as_micros() as u64),
        bytes_if(stats.memory > 0, stats.memory),
        bytes_if(reads_slices, stats.bytes_local),
        bytes_if(reads_slices || stats.bytes_remote > 0, stats.bytes_remote),
    ]
}
