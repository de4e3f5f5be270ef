//! What-if analysis: estimates the workload's cost under a design, without moving a row.
//!
//! The workload is planned over *stand-ins*. A stand-in is an empty table that has the design's
//! partitions and the real table's statistics. Planning reads only statistics, so it plans as it
//! would for the repartitioned table. The estimate is only as good as the planner's, and covers
//! only how a statement finds its rows, and not what it then writes.

use std::sync::Arc;

use foldhash::HashMap;

use super::alter::TableChange;
use super::balance::Fullest;
use super::candidates::{Candidates, TableId};
use super::design::{Choice, Design};
use super::workload::Workload;
use crate::catalog::{Catalog, Table, TableSchema};
use crate::error::{Code, Result};
use crate::session::Session;

/// What is predicted of a design. Less is better in both fields.
#[derive(Clone, Copy)]
pub struct Estimate {
    /// How uneven the design is, as in [`Fullest::excess`].
    pub excess: f64,
    /// The sum of the planner's costs for the statements, each multiplied by its weight.
    pub cost: f64,
}

pub struct WhatIf<'a> {
    original: &'a Session,
    /// The real tables.
    catalog: Arc<Catalog>,
    workload: &'a Workload,
    candidates: &'a Candidates,
    /// The session that does the planning. Its catalog is replaced for each design.
    sandbox: Session,
    /// For each table, a stand-in for each choice that the table accepts.
    stand_ins: Vec<HashMap<Choice, Arc<Table>>>,
    /// The costs that are already known. The search tries designs that differ in only a table or
    /// two, so most statements need not be planned again.
    statement_costs: HashMap<CostKey, f64>,
}

/// All that the cost of a statement depends on.
#[derive(PartialEq, Eq, Hash)]
struct CostKey {
    /// The statement's position in the workload.
    statement: usize,
    /// The choices for the tables that it reads.
    choices: Vec<Choice>,
}

impl<'a> WhatIf<'a> {
    /// Makes the stand-ins for all the candidates.
    pub fn new(
        original: &'a Session,
        workload: &'a Workload,
        candidates: &'a Candidates,
    ) -> Result<Self> {
        let mut what_if = Self {
            original,
            catalog: original.snapshot(),
            workload,
            candidates,
            sandbox: original.sandbox()?,
            stand_ins: Vec::new(),
            statement_costs: HashMap::default(),
        };

        for (table, choices) in candidates.tables.iter().zip(&candidates.choices) {
            let mut stand_ins = HashMap::default();
            for &choice in choices {
                // A choice whose ALTER statements are refused is left out of the search.
                if let Some(stand_in) = unless_refused(what_if.make_stand_in(table, choice))? {
                    stand_ins.insert(choice, stand_in);
                }
            }
            what_if.stand_ins.push(stand_ins);
        }
        Ok(what_if)
    }

    /// Runs a choice's statements on an empty copy of the table, which checks them as they would be
    /// checked for the real one. The result is then given the real table's statistics.
    fn make_stand_in(&mut self, table: &Arc<Table>, choice: Choice) -> Result<Arc<Table>> {
        if choice == Choice::Keep {
            return Ok(table.clone());
        }

        // The copy is in no table group, since a design's script starts by leaving it.
        let mut schema = TableSchema::clone(&table.schema);
        schema.table_group = None;
        let homes = (0..table.partition_count()).collect();
        let mut catalog = Catalog::clone(&self.catalog);
        catalog.put_table(Table::new(schema, homes, table.next_auto_increment));
        self.sandbox.set_catalog(Arc::new(catalog));

        let change = TableChange::new(
            &self.catalog,
            table,
            choice,
            self.candidates.partition_count,
        );
        for sql in change.partitioning.iter().chain(&change.duplication) {
            self.sandbox.run_for_trace(sql)?;
        }

        let catalog = self.sandbox.snapshot();
        let altered = catalog.table(&table.schema.database, &table.schema.name)?;
        Ok(Arc::new(table.stand_in(altered)?))
    }

    /// Whether a choice is a candidate for a table, and the table accepts it.
    pub fn allows(&self, table: TableId, choice: Choice) -> bool {
        self.stand_ins[table].contains_key(&choice)
    }

    /// Estimates a design, all of whose choices must be [allowed](Self::allows).
    pub fn estimate(&mut self, design: &Design) -> Result<Estimate> {
        let tables: Vec<Arc<Table>> = self
            .stand_ins
            .iter()
            .zip(&design.choices)
            .map(|(stand_ins, choice)| stand_ins[choice].clone())
            .collect();

        // Put the stand-ins in place of the real tables, and undo the workload's USE and SET
        // statements from the last estimate.
        let mut catalog = Catalog::clone(&self.catalog);
        for table in &tables {
            catalog.put_table(Table::clone(table));
        }
        self.sandbox.copy_settings_from(self.original);
        self.sandbox.set_catalog(Arc::new(catalog));

        let mut cost = 0.0;
        for (number, statement) in self.workload.statements.iter().enumerate() {
            if statement.changes_settings {
                // A SET that reads a stand-in finds no rows there. It may then fail or set another
                // value, which changes the costs little.
                unless_refused(self.sandbox.run_for_trace(&statement.sql))?;
            } else {
                cost += statement.weight * self.statement_cost(number, design)?;
            }
        }

        Ok(Estimate {
            excess: Fullest::among(&tables, &self.catalog.servers).excess,
            cost,
        })
    }

    /// Returns the cost of one run of a statement. The sandbox must hold the design's stand-ins.
    fn statement_cost(&mut self, statement: usize, design: &Design) -> Result<f64> {
        // No design affects a statement that reads none of the tables.
        let tables = &self.candidates.tables_of_statement[statement];
        if tables.is_empty() {
            return Ok(0.0);
        }

        let key = CostKey {
            statement,
            choices: tables.iter().map(|&table| design.choices[table]).collect(),
        };
        if let Some(&cost) = self.statement_costs.get(&key) {
            return Ok(cost);
        }

        // The workload is not run here, so a statement that uses a table which the workload itself
        // creates cannot be planned. It counts as free under every design.
        let sql = &self.workload.statements[statement].sql;
        let cost = unless_refused(self.sandbox.estimate_cost(sql))?.unwrap_or(0.0);
        self.statement_costs.insert(key, cost);
        Ok(cost)
    }
}

/// Turns a statement's error into `None`. An internal error is a bug in shoal, and is passed on.
fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == Code::Internal => Err(error),
        Err(_) => Ok(None),
    }
}
