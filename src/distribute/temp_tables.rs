//! Temp tables. One runs in its cheapest way, and its rows stay where they were made. Each reader
//! starts from that layout, so it moves nothing unless an operator above it needs another.

use std::borrow::Cow;
use std::rc::Rc;

use super::Distributor;
use super::candidate::Candidate;
use super::layout::Layout;
use crate::plan::{
    Exchange, ExchangeReason, Operator, Plan, Projection, Route, TempTable, TempTableAccess,
};

/// What a reader needs to know of a temp table that has been distributed.
pub struct PlacedTable {
    layout: Layout,
    /// The table's cost is shared out among its readers, so that the plan's total counts it once.
    cost_per_reader: f64,
}

impl Distributor<'_> {
    /// Distributes the next temp table, and returns its `TEMP TABLE INSERT`.
    pub(super) fn add_temp_table<'p>(&mut self, table: &'p TempTable) -> Option<Candidate<'p>> {
        let input = self.candidates(&table.plan).into_iter().next()?;

        // Rows that every task could make for itself are made by one.
        let layout = match &input.layout {
            Layout::Replicated => self.root_layout(),
            other => other.clone(),
        };
        let placements = layout.placements(self.servers.root());
        let exchange = Exchange {
            route: Route::Keep {
                granules: placements.len(),
            },
            keys: Vec::new(),
            placements,
            reason: ExchangeReason::TempTable {
                readers: table.readers,
            },
            publishes: Vec::new(),
        };

        let cost = input.cost + self.tasks_cost(&layout);
        self.temp_tables.push(PlacedTable {
            layout,
            cost_per_reader: cost / table.readers as f64,
        });
        Some(Candidate {
            operator: Cow::Owned(Operator::ExchangeOut(exchange)),
            inputs: vec![input.clone()],
            cost,
            ..Candidate::clone(&input)
        })
    }

    pub(super) fn temp_table_access<'p>(
        &self,
        plan: &'p Plan,
        access: &TempTableAccess,
    ) -> Rc<Candidate<'p>> {
        let table = &self.temp_tables[access.table];

        // The key is restated in the reader's own columns.
        let mut layout = table.layout.clone();
        if let Layout::Partitioned(partitioning) = &mut layout {
            let mut renamings = Vec::new();
            for column in &access.columns {
                renamings.push(Projection {
                    id: column.id,
                    value: self.columns.expr(column.source),
                });
            }
            *partitioning = partitioning.through(&renamings);
        }

        let mut reader = Rc::unwrap_or_clone(self.place(plan, Vec::new(), layout));
        reader.cost += table.cost_per_reader;
        Rc::new(reader)
    }
}
