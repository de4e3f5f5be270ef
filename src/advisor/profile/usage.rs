//! What the plan of one shape of statement says about how its tables are used.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::advisor::tables::{ColumnRef, TableId, Tables};
use crate::expr::{Comparison, Expr, ScalarOp};
use crate::plan::{JobGraph, Operator, Plan, Scan, WriteVerb};
use crate::types::Value;

#[derive(Default)]
pub struct Usage {
    pub scanned: BTreeSet<TableId>,
    /// The columns that it compares with a value or a list of values.
    pub sought: BTreeSet<ColumnRef>,
    /// The tables whose partitions it names.
    pub named: BTreeSet<TableId>,
    /// The pairs of columns that its joins equate.
    pub joined: Vec<[ColumnRef; 2]>,
    /// The keys of its GROUP BY, and of its windows' PARTITION BY.
    pub grouped: BTreeSet<ColumnRef>,
    /// If it deletes all the rows that are below some value of a column, and no others, that column.
    pub purged_by: Option<ColumnRef>,
    /// That value, if it is a constant of the column's own encoding.
    pub purged_below: Option<Value>,
}

impl Usage {
    pub fn of(graph: &JobGraph, tables: &Tables) -> Self {
        let source_of = |expr: &Expr| {
            let source = graph.columns[expr.as_column()?].source.as_ref()?;
            Some(ColumnRef {
                table: tables.id_of(&source.table.schema)?,
                position: source.position,
            })
        };

        let mut usage = Self::default();
        for job in &graph.jobs {
            job.plan.visit(&mut |node: &Plan| match &node.operator {
                Operator::Scan(scan) => usage.add_scan(scan, tables),
                Operator::Join(join) => {
                    for key in &join.keys {
                        if let [Some(left), Some(right)] = key.sides.each_ref().map(source_of) {
                            usage.joined.push([left, right]);
                        }
                    }
                }
                Operator::Aggregate(aggregate) => {
                    let keys = aggregate.keys.iter();
                    usage
                        .grouped
                        .extend(keys.filter_map(|key| source_of(&key.value)));
                }
                Operator::Window(window) => {
                    usage
                        .grouped
                        .extend(window.partition.iter().filter_map(source_of));
                }
                _ => {}
            });
        }

        if let Some((_, write)) = graph.write()
            && write.verb == WriteVerb::Delete
            && let [scan] = graph.scans()[..]
        {
            usage.purged_by = only_upper_bound(scan, tables);
            if let Some(column) = usage.purged_by
                && let Some((_, _, bound)) = scan.filters[0].as_comparison()
                && bound.ty.encoding() == tables.column(column).ty.encoding()
            {
                usage.purged_below = bound.constant_value();
            }
        }
        usage
    }

    fn add_scan(&mut self, scan: &Scan, tables: &Tables) {
        self.scanned.extend(tables.id_of(&scan.table.schema));
        if scan.pruning.named {
            self.named.extend(tables.id_of(&scan.table.schema));
        }
        for filter in &scan.filters {
            let Some(column) = filtered_column(filter, scan, tables) else {
                continue;
            };
            if let Some((ScalarOp::Compare(Comparison::Eq) | ScalarOp::In(_), _)) = filter.as_call()
            {
                self.sought.insert(column);
            }
        }
    }
}

/// Returns the column that a filter reads, if it reads only one.
fn filtered_column(filter: &Expr, scan: &Scan, tables: &Tables) -> Option<ColumnRef> {
    let id = filter.columns().into_iter().exactly_one().ok()?;
    Some(ColumnRef {
        table: tables.id_of(&scan.table.schema)?,
        position: scan.position_of(id)?,
    })
}

/// Returns the column that all of a scan's filters bound from above, as `at < '2025-01-01'` does.
fn only_upper_bound(scan: &Scan, tables: &Tables) -> Option<ColumnRef> {
    // The operand may be a date that is made of the column, but not a part of it such as its weekday.
    let bounded_column = |filter: &Expr| match filter.as_comparison()? {
        (Comparison::Lt | Comparison::Le, operand, bound)
            if bound.columns().is_empty()
                && (operand.as_column().is_some() || operand.ty.has_date()) =>
        {
            filtered_column(filter, scan, tables)
        }
        _ => None,
    };
    scan.filters
        .iter()
        .map(bounded_column)
        .all_equal_value()
        .ok()?
}
