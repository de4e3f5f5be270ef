//! The bytes that each server read from each other.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::catalog::ServerId;
use crate::explain::grid::Grid;
use crate::explain::wording::{bytes, counted};
use crate::scheduler::Trace;

/// A matrix of more servers than this would be too wide for a terminal.
const MAX_MATRIX_SERVERS: usize = 12;

const MAX_LISTED_FLOWS: usize = 12;

pub const LEGEND: &str = "Bytes in parentheses stayed on their server.";

/// Returns the servers that held or read a slice, in order.
pub fn involved_servers(trace: &Trace) -> Vec<ServerId> {
    let ends = trace.traffic.keys().flat_map(|&(from, to)| [from, to]);
    ends.sorted().dedup().collect()
}

/// Returns a matrix of all servers if it fits, or else of those involved, or else a list.
pub fn text(trace: &Trace) -> String {
    if trace.traffic.is_empty() {
        return String::new();
    }
    if trace.servers <= MAX_MATRIX_SERVERS {
        return matrix(trace, &(0..trace.servers).collect_vec());
    }

    let involved = involved_servers(trace);
    if involved.len() <= MAX_MATRIX_SERVERS {
        matrix(trace, &involved)
    } else {
        greatest_flows(trace)
    }
}

fn matrix(trace: &Trace, servers: &[ServerId]) -> String {
    let mut grid = Grid::new(&["FROM"]);
    for to in servers {
        grid.headings.push(format!("TO {to}"));
    }

    for &from in servers {
        let mut row = vec![format!("server {from}")];
        for &to in servers {
            row.push(match trace.traffic.get(&(from, to)) {
                None | Some(0) => "-".into(),
                Some(&count) if from == to => format!("({})", bytes(count)),
                Some(&count) => bytes(count),
            });
        }
        grid.push(row);
    }
    format!("{}{LEGEND}\n", grid.render())
}

fn greatest_flows(trace: &Trace) -> String {
    let flows = trace
        .traffic
        .iter()
        .filter(|((from, to), _)| from != to)
        .sorted_by_key(|&(_, &count)| Reverse(count))
        .collect_vec();

    let mut grid = Grid::new(&["FROM", "TO", "BYTES"]);
    for &((from, to), &count) in flows.iter().take(MAX_LISTED_FLOWS) {
        grid.push(vec![from.to_string(), to.to_string(), bytes(count)]);
    }
    format!(
        "{}These are the greatest of {} between servers. For all of them:\n\
         SELECT * FROM sys.traffic WHERE query_id = {};\n",
        grid.render(),
        counted(flows.len(), "flow"),
        trace.id
    )
}
