//! The cost model.
//!
//! A cost stands for time, in an arbitrary unit: only the ratios of the constants matter. An
//! operator's work is divided among the servers that share it, while an exchange costs the same
//! however many send. Under the layered model it knows the servers but not the degree of parallelism,
//! so that the degree never changes a plan.

use super::Distributor;
use super::candidate::{Candidate, Movement};
use super::layout::Layout;
use crate::plan::{Join, Operator, Rollup, Route, Scan};

/// Reading a stored row.
const SCAN_ROW: f64 = 0.12;
/// Fetching the row of an index's entry, and getting a row by a call to its server.
const FETCH_ROW: f64 = 2.0;
const CALLED_ROW: f64 = 0.5;
/// Passing a row through a filter, a computation, a limit or a union.
const PASS_ROW: f64 = 0.01;
/// Putting a row in a join's hash table, looking one up in it, and giving a joined row.
const BUILD_ROW: f64 = 0.2;
const PROBE_ROW: f64 = 0.08;
const JOINED_ROW: f64 = 0.08;
/// Adding a row to its group, and making a group.
const GROUPED_ROW: f64 = 0.1;
const GROUP: f64 = 0.2;
/// Comparing two rows, in a sort or a nested loop.
const COMPARISON: f64 = 0.02;
/// Sending a row, sending each of its bytes, and choosing its slice.
const SEND_ROW: f64 = 0.08;
const SEND_BYTE: f64 = 0.006;
const ROUTE_ROW: f64 = 0.03;
/// Making, sending and ending a task.
const TASK: f64 = 10.0;

/// The bytes that a string is assumed to take.
const STRING_BYTES: usize = 20;

impl Distributor<'_> {
    /// The cost of an operator without its inputs, given their rows and the `rows` that it gives.
    pub(super) fn operator_cost(
        &self,
        operator: &Operator,
        input_rows: &[f64],
        rows: f64,
        layout: &Layout,
    ) -> f64 {
        let servers = self.servers_sharing(layout);
        let all_input_rows: f64 = input_rows.iter().sum();
        let sorting = |kept_rows: f64| all_input_rows * COMPARISON * kept_rows.max(2.0).log2();

        let work = match operator {
            // A scan's cost is not divided. Every candidate scans the same rows in the same places.
            Operator::Scan(scan) => return scan_work(scan),
            Operator::Join(join) => join_work(join, input_rows[0], input_rows[1], rows, servers),
            Operator::Aggregate(aggregate)
            | Operator::Rollup(Rollup {
                finest: aggregate, ..
            }) => {
                // Each key after the first adds half of the work that one key takes.
                let extra_keys = aggregate.keys.len().saturating_sub(1);
                let work_for_one_key = GROUPED_ROW * all_input_rows + GROUP * rows;
                work_for_one_key * (1.0 + 0.5 * extra_keys as f64)
            }
            Operator::Sort(_) => sorting(rows),
            Operator::Window(_) => sorting(all_input_rows) + GROUPED_ROW * all_input_rows,
            _ => PASS_ROW * all_input_rows.max(rows),
        };
        work / servers
    }

    /// The cost of moving the rows of `input`, and of running its tasks as a job of their own.
    pub(super) fn exchange_cost(&self, input: &Candidate, movement: &Movement) -> f64 {
        let widths = input
            .output
            .iter()
            .map(|&id| self.columns[id].ty.fixed_width().unwrap_or(STRING_BYTES));
        let row_bytes: usize = widths.sum();
        let sending = SEND_ROW + SEND_BYTE * row_bytes as f64;
        let per_row = match movement.route {
            Route::Gather => sending,
            Route::Broadcast => sending * self.servers_sharing(&movement.destination),
            Route::Hash { .. } | Route::HybridHash { .. } | Route::PartitionKey(_) => {
                sending + ROUTE_ROW
            }
            Route::Keep { .. } => unreachable!("a temp table's rows do not move"),
        };
        input.rows * per_row + self.tasks_cost(&input.layout)
    }

    /// The cost of running a layout's tasks as a job of their own.
    pub(super) fn tasks_cost(&self, layout: &Layout) -> f64 {
        TASK * self.task_count(layout) as f64
    }

    /// About how many tasks a layout has. Under `ob4` they are workers, of which each server has one or more.
    pub(super) fn task_count(&self, layout: &Layout) -> usize {
        match (self.rules.workers(), layout) {
            (Some(workers), Layout::Partitioned(_)) => {
                workers.max(layout.task_count().min(self.servers.running.len()))
            }
            _ => layout.task_count(),
        }
    }

    /// How many servers share the work of a layout's tasks. A cluster of one server counts as two,
    /// so that its plans still use several workers.
    fn servers_sharing(&self, layout: &Layout) -> f64 {
        let servers = self.servers.running.len().max(2);
        self.task_count(layout).clamp(1, servers) as f64
    }
}

/// The part of a scan's cost that goes on fetching the rows of an index's entries.
fn fetch_cost(scan: &Scan) -> f64 {
    if !scan.path.index_back {
        return 0.0;
    }
    FETCH_ROW * scan.rows_before_filters() as f64
}

fn scan_work(scan: &Scan) -> f64 {
    let mut per_row = SCAN_ROW;
    if scan.path.is_distributed {
        per_row += CALLED_ROW;
    }
    per_row * scan.rows_before_filters() as f64 + fetch_cost(scan)
}

/// The work of a join, over all of the `servers` that share it.
fn join_work(join: &Join, build_rows: f64, probe_rows: f64, rows: f64, servers: f64) -> f64 {
    // On a real cluster, each server would build its own table from a broadcast.
    let tables = if join.shared_build { servers } else { 1.0 };
    let is_nested_loop = join.keys.is_empty() && join.null_aware.is_none();
    let pairs_tried = if is_nested_loop {
        build_rows * probe_rows
    } else {
        0.0
    };
    BUILD_ROW * build_rows * tables
        + PROBE_ROW * probe_rows
        + pairs_tried * COMPARISON
        + JOINED_ROW * rows
}
