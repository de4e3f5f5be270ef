//! What differs in the EXPLAIN of OceanBase 4: some operators' names, the numbers of exchanges, and a tree
//! that is drawn with lines.

use super::outline::Line;
use crate::plan::{JobGraph, JobId, Operator, PxOperator, ROOT_JOB, Route};

/// Gives each line OceanBase's name for its operator, and for its exchange or its filter.
pub fn rename(graph: &JobGraph, lines: &mut [Line]) {
    for line in lines {
        if let Some(name) = operator_name(graph, line) {
            line.operator = name;
        }
        match line.plan.operator {
            Operator::ExchangeOut(_) => {
                line.name = exchange_name(graph, line.job);
                let workers = graph.shares(line.job).len();
                line.degree = graph.rules.workers().map(|degree| degree.min(workers));
            }
            Operator::Px(PxOperator::FilterCreate(id) | PxOperator::FilterUse(id)) => {
                line.name = format!(":RF{id:04}");
            }
            _ => {}
        }
    }
}

fn operator_name(graph: &JobGraph, line: &Line) -> Option<String> {
    Some(match &line.plan.operator {
        Operator::Scan(_) => line.operator.replace("TABLE SCAN", "TABLE FULL SCAN"),
        Operator::Join(join) if join.shared_build && line.operator.starts_with("HASH") => {
            format!("SHARED {}", line.operator)
        }
        Operator::Aggregate(aggregate) if aggregate.partial && aggregate.keys.is_empty() => {
            "MERGE GROUP BY".into()
        }
        Operator::ExchangeIn(order) if line.job == ROOT_JOB && order.is_empty() => {
            "PX COORDINATOR".into()
        }
        Operator::ExchangeIn(_) if line.job == ROOT_JOB => "PX COORDINATOR MERGE SORT".into(),
        Operator::ExchangeOut(exchange) if matches!(exchange.route, Route::Broadcast) => {
            let parent = &graph.jobs[graph.jobs[line.job].parent()?];
            if !parent.shares_build_from(line.parent?) {
                return None;
            }
            "EXCHANGE OUT DISTR (BC2HOST)".into()
        }
        _ => return None,
    })
}

/// Names a job as in `:EX10002`: the number of its coordinator from 1, and then its own, in post-order.
fn exchange_name(graph: &JobGraph, job: JobId) -> String {
    let mut coordinator = 1;
    let mut number = 0;
    for &earlier in graph
        .run_order
        .iter()
        .take_while(|&&earlier| earlier != job)
    {
        number += 1;
        if graph.jobs[earlier].parent() == Some(ROOT_JOB) {
            coordinator += 1;
            number = 0;
        }
    }
    format!(":EX{coordinator}{number:04}")
}

/// Returns what goes before each line's operator, such as `│ └─`.
pub fn branches(lines: &[Line]) -> Vec<String> {
    let mut last_child = vec![0; lines.len()];
    for (id, line) in lines.iter().enumerate() {
        if let Some(parent) = line.parent {
            last_child[parent] = id;
        }
    }

    // A line's stem is what its own children have before their branches.
    let mut stems: Vec<String> = Vec::new();
    let mut branches = Vec::new();
    for (id, line) in lines.iter().enumerate() {
        let (stem, branch) = match line.parent {
            None => ("", ""),
            Some(parent) if last_child[parent] == id => ("  ", "└─"),
            Some(_) => ("│ ", "├─"),
        };
        let above = line
            .parent
            .map_or(String::new(), |parent| stems[parent].clone());
        branches.push(format!("{above}{branch}"));
        stems.push(above + stem);
    }
    branches
}
