//! The optimizer reshapes a logical plan, pass by pass, without regard to which server has which
//! rows. Exchanges are added afterwards, by `distribute`.
//!
//! A pass is a function that changes a [`Query`] in place. To add one:
//!
//! 1. Write it in a file of its own. `limits.rs` is a short example: [`Plan::rewrite`] calls a
//!    closure with each operator, which changes the ones that it recognises.
//! 2. If it changes how many rows an operator gives, set that operator's `estimated_rows` to `None`.
//!    The `estimate` pass fills in what is missing.
//! 3. Add it to [`PASSES`], before `estimate`. A debug build validates the plan after each pass, and
//!    `SET shoal_disabled_passes = 'name'` turns an optional one off, to compare plans and answers.
//! 4. Test its effect on EXPLAIN in `tests/engine/`. The property test checks by itself that an
//!    optional pass changes no answer. Note that EXPLAIN shows a computed column as its expression,
//!    while the operator that reads it has only the column's id.
//!
//! | Module | Job |
//! |---|---|
//! | this file | [`PASSES`], and running them in order |
//! | `simplify` | folding constants, and normalising conditions |
//! | `decorrelate` | turning lateral joins into plain ones |
//! | `domain` | the general way to decorrelate |
//! | `filters` | predicate pushdown |
//! | `implied` | deriving conditions that others imply |
//! | `not_null` | using NOT NULL columns to simplify joins and counts |
//! | `prune` | static partition pruning |
//! | `region`, `interval` | the values that conditions allow a partition key, for pruning |
//! | `date_gaps` | the partly zero dates that lie between the days of the calendar, for pruning |
//! | `shared_ctes` | whether a CTE that is read several times is computed once |
//! | `temp_tables` | turning the copies of a shared subquery into one temp table |
//! | `join_order` | choosing the order of joins |
//! | `join_graph`, `relation_set` | the relations and conditions that the order is chosen from |
//! | `join_traffic` | the rows that an order would move, where the model has no broadcast |
//! | `join_sides` | each join's build side and keys |
//! | `group_keys` | dropping GROUP BY keys that depend on others |
//! | `eager_aggregation` | grouping a join's input before the join |
//! | `split_aggregate` | taking DISTINCT out of calls |
//! | `sorts` | dropping the sorts whose order nothing can see |
//! | `limits` | limit pushdown |
//! | `columns` | column pruning |
//! | `access` | the index by which each scan finds its rows, and the joins that look rows up |
//! | `estimate` | how many rows each operator will give |
//! | `having` | the share of groups that pass a HAVING, for `estimate` |
//!
//! [`Plan::rewrite`]: crate::plan::Plan::rewrite

mod access;
mod columns;
mod date_gaps;
mod declared;
mod decorrelate;
mod domain;
mod eager_aggregation;
mod estimate;
mod filters;
mod group_keys;
mod having;
mod implied;
mod interval;
mod join_graph;
mod join_order;
mod join_sides;
mod join_traffic;
mod limits;
mod not_null;
mod prune;
mod region;
mod relation_set;
mod shared_ctes;
mod simplify;
mod sorts;
mod split_aggregate;
mod temp_tables;

use crate::error::Result;
use crate::plan::{Operator, OutputColumn, Query};

/// Validation takes time in the square of a plan's size, so a query with this many columns skips it.
const MAX_VALIDATED_COLUMNS: usize = 1000;

pub struct Pass {
    /// The name by which `shoal_disabled_passes` knows it.
    pub name: &'static str,
    /// The plan gives the same answer without this pass, so it may be disabled.
    pub optional: bool,
    run: fn(&mut Query) -> Result<()>,
}

const fn required(name: &'static str, run: fn(&mut Query) -> Result<()>) -> Pass {
    Pass {
        name,
        optional: false,
        run,
    }
}

const fn optional(name: &'static str, run: fn(&mut Query) -> Result<()>) -> Pass {
    Pass {
        name,
        optional: true,
        run,
    }
}

/// The passes, in the order that they run. Each runs once on each temp table, and once on the query.
pub const PASSES: &[Pass] = &[
    // Move each condition to where it drops rows soonest, and to the scans that it can prune.
    optional("simplify", simplify::run),
    optional("use_not_null", not_null::run),
    optional("push_filters", filters::run),
    optional("prune_partitions", prune::run),
    // Settle the joins. Until `find_join_keys`, their equalities are among their conditions.
    optional("order_joins", join_order::run),
    optional("choose_sides", join_sides::choose_build_sides),
    required("find_join_keys", join_sides::find_keys),
    // Make grouping and sorting cheaper.
    optional("reduce_group_keys", group_keys::run),
    optional("split_distinct", split_aggregate::split_distinct),
    optional("aggregate_early", eager_aggregation::run),
    optional("drop_sorts", sorts::run),
    optional("push_limits", limits::run),
    // Give every operator the row estimate and the output columns that distribution needs.
    required("estimate", estimate::run),
    required("prune_columns", columns::run),
    // Use indexes. Whether one covers a scan depends on the columns that are left.
    optional("choose_indexes", access::choose_paths),
    optional("look_up_joins", access::choose_lookups),
];

/// Optimizes `query`, without the optional passes whose names `is_disabled` accepts.
pub fn optimize(query: &mut Query, is_disabled: impl Fn(&str) -> bool) -> Result<()> {
    // The rows of an INSERT's VALUES leave the passes nothing to do.
    if matches!(query.plan.operator, Operator::Values(_)) && query.outputs.is_empty() {
        estimate::annotate(&mut query.plan, &query.columns);
        return Ok(());
    }

    // The passes know only plain joins, and plans that have one reader.
    shared_ctes::choose(&mut query.plan);
    temp_tables::unmark_lone_copies(&mut query.plan);
    decorrelate::run(query)?;
    let tables = temp_tables::extract(&mut query.plan);
    validate(query, "decorrelate")?;

    // A pass works on the query's own plan, so each temp table takes that place for its turn.
    let main_plan = query.plan.take();
    let main_outputs = std::mem::take(&mut query.outputs);
    for mut table in tables {
        let as_output = |&id| OutputColumn {
            name: String::new(),
            id,
        };
        query.plan = table.plan;
        query.outputs = table.columns.iter().map(as_output).collect();
        run_passes(query, &is_disabled)?;
        table.plan = query.plan.take();
        query.temp_tables.push(table);
    }

    query.plan = main_plan;
    query.outputs = main_outputs;
    run_passes(query, &is_disabled)?;
    temp_tables::prune_columns(query);
    Ok(())
}

fn run_passes(query: &mut Query, is_disabled: &impl Fn(&str) -> bool) -> Result<()> {
    temp_tables::estimate_readers(&mut query.plan, &query.temp_tables, &query.columns);
    for pass in PASSES {
        if pass.optional && is_disabled(pass.name) {
            continue;
        }
        (pass.run)(query)?;
        validate(query, pass.name)?;
    }
    Ok(())
}

fn validate(query: &Query, after_pass: &str) -> Result<()> {
    if cfg!(debug_assertions) && query.columns.len() < MAX_VALIDATED_COLUMNS {
        query.validate(after_pass)?;
    }
    Ok(())
}
