//! The bytes that each server read from each other.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::catalog::ServerId;
use crate::explain::grid::{bytes, counted, table};
use crate::scheduler::Trace;

/// A matrix of more servers than this is too wide, and the greatest flows stand in for it.
const MATRIX_SERVERS: usize = 12;
const LISTED_FLOWS: usize = 12;

/// The servers that held or read a slice.
pub fn servers(trace: &Trace) -> Vec<ServerId> {
    trace
        .traffic
        .keys()
        .flat_map(|&(from, to)| [from, to])
        .sorted()
        .dedup()
        .collect()
}

pub fn text(trace: &Trace) -> String {
    let servers = match trace.servers {
        _ if trace.traffic.is_empty() => return String::new(),
        ..=MATRIX_SERVERS => (0..trace.servers).collect(),
        _ => servers(trace),
    };
    if servers.len() > MATRIX_SERVERS {
        return greatest_flows(trace);
    }
    let cell = |from: ServerId, to: ServerId| match trace.traffic.get(&(from, to)) {
        None | Some(0) => "-".into(),
        Some(&count) if from == to => format!("({})", bytes(count)),
        Some(&count) => bytes(count),
    };
    let rows = servers.iter().map(|&from| {
        [format!("server {from}")]
            .into_iter()
            .chain(servers.iter().map(|&to| cell(from, to)))
            .collect()
    });
    let matrix = table(&format!("FROM|TO {}", servers.iter().join("|TO ")), rows);
    matrix + "Bytes in parentheses stayed on their server.\n"
}

fn greatest_flows(trace: &Trace) -> String {
    let flows = trace.traffic.iter().filter(|((from, to), _)| from != to);
    let flows = flows
        .sorted_by_key(|&(_, &count)| Reverse(count))
        .collect_vec();
    let rows = flows.iter().take(LISTED_FLOWS);
    format!(
        "{}These are the greatest of {} between servers. For all of them:\n\
         SELECT * FROM sys.traffic WHERE query_id = {};\n",
        table(
            "FROM|TO|BYTES",
            rows.map(|&((from, to), &count)| vec![from.to_string(), to.to_string(), bytes(count)])
        ),
        counted(flows.len(), "flow"),
        trace.id
    )
}
