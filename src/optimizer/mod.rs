//! Reshapes a logical plan, pass by pass, without regard to where the rows lie.

mod aggregates;
mod columns;
mod decorrelate;
mod domain;
mod estimate;
mod filters;
mod join_graph;
mod join_order;
mod join_sides;
mod limits;
mod nulls;
mod prune;
mod region;
mod simplify;

use crate::error::Result;
use crate::plan::Query;

pub struct Pass {
    pub name: &'static str,
    /// Whether a plan still runs without it.
    pub optional: bool,
    run: fn(&mut Query) -> Result<()>,
}

const fn needed(name: &'static str, run: fn(&mut Query) -> Result<()>) -> Pass {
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

/// The passes, in the order that they run.
pub const PASSES: &[Pass] = &[
    needed("decorrelate", decorrelate::run),
    optional("simplify", simplify::run),
    optional("use_not_null", nulls::run),
    optional("push_filters", filters::run),
    optional("prune_partitions", prune::run),
    optional("order_joins", join_order::run),
    optional("choose_sides", join_sides::choose),
    needed("find_join_keys", join_sides::find_keys),
    optional("reduce_group_keys", aggregates::reduce_keys),
    optional("split_distinct", aggregates::split_distinct),
    optional("aggregate_early", aggregates::aggregate_early),
    optional("push_limits", limits::run),
    needed("estimate", estimate::run),
    needed("prune_columns", columns::run),
];

pub fn optimize(query: &mut Query, disabled: impl Fn(&str) -> bool) -> Result<()> {
    for pass in PASSES
        .iter()
        .filter(|pass| !(pass.optional && disabled(pass.name)))
    {
        (pass.run)(query)?;
        if cfg!(debug_assertions) && query.columns.len() < 1000 {
            query.validate(pass.name)?;
        }
    }
    Ok(())
}
