//! Turns the copies of a [`Shared`] subquery into one [`TempTable`] and its readers.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::columns;
use super::estimate::distinct_values;
use crate::expr::ColumnSet;
use crate::plan::{
    Operator, Plan, Query, QueryColumns, Shared, TempColumn, TempTable, TempTableAccess,
    TempTableId,
};
use crate::vector::ColumnId;

/// Removes the mark from each subquery that is read only once. It is then free to be optimized
/// together with its reader.
pub fn unmark_lone_copies(plan: &mut Plan) {
    let mut reads = BTreeMap::new();
    count_reads(plan, 1, &mut reads);

    plan.rewrite(&mut |plan| {
        if let Operator::Shared(shared) = &plan.operator
            && reads.get(&shared.key).is_none_or(|&count| count < 2)
        {
            *plan = plan.inputs.remove(0);
        }
    });
}

/// Counts how often each marked subquery would be evaluated, if `plan` is evaluated `times` times.
fn count_reads(plan: &Plan, times: usize, reads: &mut BTreeMap<ColumnId, usize>) {
    match &plan.operator {
        // Only one copy will run, so the marks inside the others do not count.
        Operator::Shared(shared) => {
            let is_first_copy = !reads.contains_key(&shared.key);
            *reads.entry(shared.key).or_default() += times;
            if is_first_copy {
                count_reads(&plan.inputs[0], 1, reads);
            }
        }
        // A recursion's step runs in every round, and all that matters is that this is more than once.
        Operator::Recursion(_) => {
            count_reads(&plan.inputs[0], times, reads);
            count_reads(&plan.inputs[1], 2, reads);
        }
        _ => {
            for input in &plan.inputs {
                count_reads(input, times, reads);
            }
        }
    }
}

/// Takes the marked subqueries out of `plan`, which is no longer correlated, and returns them as
/// temp tables.
pub fn extract(plan: &mut Plan) -> Vec<TempTable> {
    unmark_lone_copies(plan);
    let mut extraction = Extraction::default();
    extraction.visit(plan);
    extraction.tables
}

#[derive(Default)]
struct Extraction {
    tables: Vec<TempTable>,
    table_by_key: BTreeMap<ColumnId, TempTableId>,
}

impl Extraction {
    fn visit(&mut self, plan: &mut Plan) {
        let Operator::Shared(shared) = &plan.operator else {
            for input in &mut plan.inputs {
                self.visit(input);
            }
            return;
        };

        // The first copy becomes the table, and the others are dropped.
        let shared = shared.clone();
        let id = match self.table_by_key.get(&shared.key) {
            Some(&id) => id,
            None => self.add_table(&shared, plan.inputs.remove(0)),
        };
        let table = &mut self.tables[id];
        table.readers += 1;

        let pairs = shared.columns.iter().zip(&table.columns);
        let columns = pairs.map(|(&id, &source)| TempColumn {
            id,
            source,
            distinct_values: 0.0,
        });
        let access = TempTableAccess {
            table: id,
            name: shared.name,
            columns: columns.unique_by(|column| column.id).collect(),
            table_rows: 0.0,
        };
        *plan = Plan::new(Operator::TempTableAccess(access), Vec::new());
    }

    /// Adds a table after those that it reads.
    fn add_table(&mut self, shared: &Shared, mut plan: Plan) -> TempTableId {
        self.visit(&mut plan);

        let id = self.tables.len();
        self.table_by_key.insert(shared.key, id);
        self.tables.push(TempTable {
            plan,
            columns: shared.columns.clone(),
            readers: 0,
        });
        id
    }
}

/// Gives each reader in `plan` the estimates of its table, which has been optimized already.
pub fn estimate_readers(plan: &mut Plan, tables: &[TempTable], columns: &QueryColumns) {
    plan.rewrite(&mut |plan| {
        if let Operator::TempTableAccess(access) = &mut plan.operator {
            let producer = &tables[access.table].plan;
            access.table_rows = producer.rows();
            for column in &mut access.columns {
                column.distinct_values =
                    distinct_values(&columns.expr(column.source), producer, columns)
                        .min(producer.rows());
            }
        }
    });
}

/// Drops from each temp table the columns that none of its readers needs.
pub fn prune_columns(query: &mut Query) {
    let mut needed = vec![ColumnSet::new(); query.temp_tables.len()];
    add_needs(&query.plan, &mut needed);

    // A table is read only by later ones, so its needs are all known when its turn comes.
    for (id, table) in query.temp_tables.iter_mut().enumerate().rev() {
        columns::prune(&mut table.plan, std::mem::take(&mut needed[id]));
        add_needs(&table.plan, &mut needed);
    }
}

fn add_needs(plan: &Plan, needed: &mut [ColumnSet]) {
    plan.visit(&mut |plan| {
        if let Operator::TempTableAccess(access) = &plan.operator {
            needed[access.table].extend(access.columns.iter().map(|column| column.source));
        }
    });
}
