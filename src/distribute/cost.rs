//! The cost model. Its unit is arbitrary, and its figures are ratios of the time that a row takes.
//! It knows the servers and not the degree, so that the degree never changes a plan.

use super::Distributor;
use super::layout::Layout;
use crate::plan::{Operator, Route};
use crate::vector::ColumnId;

const SCAN: f64 = 0.12;
const EXPRESSION: f64 = 0.01;
const BUILD: f64 = 0.2;
const PROBE: f64 = 0.08;
const JOINED: f64 = 0.08;
const GROUPED: f64 = 0.1;
const GROUP: f64 = 0.2;
const COMPARISON: f64 = 0.02;
/// Sending a row, each byte of it, and choosing its slice.
const SEND: f64 = 0.08;
const BYTE: f64 = 0.006;
const ROUTE: f64 = 0.03;
/// Making, sending and ending a task.
const TASK: f64 = 10.0;
const STRING_BYTES: usize = 20;

impl Distributor<'_> {
    /// How many servers share an operator's work.
    fn servers_for(&self, layout: &Layout) -> f64 {
        layout.tasks().clamp(1, self.servers.running.len().max(2)) as f64
    }

    /// The operator's own cost, given the rows of its inputs and its own.
    pub(super) fn work(
        &self,
        operator: &Operator,
        inputs: &[f64],
        rows: f64,
        layout: &Layout,
    ) -> f64 {
        let (input, servers) = (inputs.iter().sum::<f64>(), self.servers_for(layout));
        let sorting = |kept: f64| input * COMPARISON * kept.max(2.0).log2();
        let total = match operator {
            // A scan takes as long however its rows are then divided.
            Operator::Scan(scan) => {
                return SCAN
                    * scan
                        .partitions
                        .iter()
                        .map(|&at| scan.table.partitions[at].rows() as f64)
                        .sum::<f64>();
            }
            Operator::Join(join) => {
                let tried = if join.keys.is_empty() && join.test.is_none() {
                    inputs[0] * inputs[1] * COMPARISON
                } else {
                    0.0
                };
                BUILD * inputs[0] * if join.shared { servers } else { 1.0 }
                    + PROBE * inputs[1]
                    + tried
                    + JOINED * rows
            }
            Operator::Aggregate(aggregate) => {
                (GROUPED * input + GROUP * rows) * (1 + aggregate.keys.len().max(1)) as f64 / 2.0
            }
            Operator::Sort(_) => sorting(rows),
            Operator::Window(_) => sorting(input) + GROUPED * input,
            _ => EXPRESSION * input.max(rows),
        };
        total / servers
    }

    pub(super) fn transfer(
        &self,
        rows: f64,
        columns: &[ColumnId],
        route: &Route,
        from: &Layout,
        to: &Layout,
    ) -> f64 {
        let bytes: usize = columns
            .iter()
            .map(|&id| self.columns[id].ty.width().unwrap_or(STRING_BYTES))
            .sum();
        let send = SEND + BYTE * bytes as f64;
        let per_row = match route {
            Route::Gather => send,
            Route::Broadcast => send * self.servers_for(to),
            Route::Hash(_) | Route::PartitionKey(_) => send + ROUTE,
        };
        rows * per_row + TASK * from.tasks() as f64
    }
}
