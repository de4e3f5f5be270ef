//! The table of operators, which EXPLAIN and the HTML report both show.

use super::grid::{bytes, header, time};
use super::outline::Line;
use crate::parser::ExplainDetail;
use crate::plan::Operator;
use crate::scheduler::Trace;

/// The cells of the plan's table: the header, and then a row for each line.
pub fn operators(lines: &[Line], detail: ExplainDetail, trace: Option<&Trace>) -> Vec<Vec<String>> {
    let estimated = detail > ExplainDetail::Basic;
    let mut rows = vec![header("ID|OPERATOR|NAME")];
    rows[0].extend(header("EST. ROWS|COST").into_iter().filter(|_| estimated));
    rows[0].extend(
        header("ROWS|TIME|MEMORY|LOCAL|REMOTE")
            .into_iter()
            .filter(|_| trace.is_some()),
    );
    for line in lines {
        let id = line.plan.id;
        let mut row = vec![
            id.to_string(),
            " ".repeat(line.depth) + &line.plan.operator.name(),
            line.name().into(),
        ];
        row.extend(
            line.estimates()
                .iter()
                .filter(|_| estimated)
                .map(u64::to_string),
        );
        if let Some(stats) = trace.map(|trace| &trace.operators[id]) {
            let moved = |count: usize| {
                if let Operator::ExchangeIn(_) = line.plan.operator {
                    bytes(count)
                } else {
                    String::new()
                }
            };
            let memory = if stats.memory > 0 {
                bytes(stats.memory)
            } else {
                String::new()
            };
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
    rows
}
