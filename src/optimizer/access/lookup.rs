//! Chooses the joins that look their rows up: nested-loop joins whose inner side is a search of an
//! index for the outer side's keys, in place of a scan of the whole table.
//!
//! The scan may be under a grouping by the join's keys, as that of a decorrelated subquery is. The
//! lookup then finds all the rows of each group that the join can match.

use super::AllowedIndexes;
use super::candidate::{Candidate, SEEK};
use crate::catalog::{KeyKind, Store};
use crate::error::Result;
use crate::expr::Expr;
use crate::optimizer::join_sides::{extract_keys, swap_inputs};
use crate::plan::{
    HintKind, Hints, Join, JoinMethod, KeySelection, KeySource, Lookup, Operator, Plan, PlanRules,
    Projection, Query, Scan, Side,
};

/// Unless a hint asks for it, a lookup is tried only if the scan that it replaces would read this many
/// rows for each outer row. Below that, an estimate that is a little too low would cost dearly.
const MIN_ROWS_PER_LOOKUP: f64 = 50.0;

/// The layered model has no other planner to follow, and a runtime filter makes its scans very cheap. So
/// it asks for more than that, unless there are so few outer rows that their lookups take no time.
const MIN_ROWS_PER_LAYERED_LOOKUP: f64 = 1000.0;
const FEW_OUTER_ROWS: f64 = 1000.0;

/// What each row of a scan costs when it is also sent to a hash join, and probes it.
const JOINED_SCAN_ROW: f64 = 2.0;

pub fn choose_lookups(query: &mut Query) -> Result<()> {
    let hints = &query.hints;
    let has_fixed_order = hints
        .understood()
        .any(|(number, kind)| matches!(kind, HintKind::Order(_)) && hints.is_obeyed(number));
    let inner_sides: &[Side] = if has_fixed_order {
        &[Side::Right]
    } else {
        &[Side::Right, Side::Left]
    };

    query.plan.rewrite(&mut |plan| {
        let Operator::Join(join) = &plan.operator else {
            return;
        };
        if join.hinted.is_some()
            || join.hinted_method == Some(JoinMethod::Hash)
            || join.null_aware.is_some()
        {
            return;
        }

        // Under `use_nl` the equalities are still among the conditions.
        let mut keyed = join.clone();
        if keyed.keys.is_empty() {
            extract_keys(
                &mut keyed,
                &plan.inputs[0].columns(),
                &plan.inputs[1].columns(),
            );
        }
        let options = inner_sides
            .iter()
            .filter_map(|&inner| best_lookup(plan, &keyed, inner, hints, query.rules));
        if let Some(best) = options.min_by(|a, b| a.candidate.cost.total_cmp(&b.candidate.cost)) {
            best.apply_to(plan, keyed);
        }
    });
    Ok(())
}

/// A way to look up one side of a join.
struct LookupOption {
    inner: Side,
    /// The inner side's scan, as it was before it had an access path.
    scan: Scan,
    candidate: Candidate,
}

impl LookupOption {
    fn apply_to(mut self, plan: &mut Plan, join: Join) {
        plan.operator = Operator::Join(Join {
            is_lookup: true,
            ..join
        });
        if self.inner == Side::Left {
            swap_inputs(plan);
        }

        let mut inner = &mut plan.inputs[Side::Right.index()];
        loop {
            inner.estimated_rows = Some(inner.rows().min(self.candidate.rows_read.max(1.0)));
            if inner.inputs.is_empty() {
                break;
            }
            inner = &mut inner.inputs[0];
        }
        self.candidate.apply_to(&mut self.scan);
        inner.operator = Operator::Scan(self.scan);
    }
}

/// Finds the cheapest index in which to look up the `inner` side, if that beats reading it as it is.
fn best_lookup(
    plan: &Plan,
    join: &Join,
    inner: Side,
    hints: &Hints,
    rules: PlanRules,
) -> Option<LookupOption> {
    // A lookup never sees the inner rows that match nothing, and it has no use for a global index's
    // partitions that another path has pruned.
    let mut keys: Vec<Option<Expr>> = Vec::new();
    for key in &join.keys {
        keys.push((!key.null_safe).then(|| key.side(inner).clone()));
    }
    let chosen = scan_under(plan.input(inner), &mut keys)?;
    if join.kind.keeps_unmatched(inner) || chosen.store().is_global_index() {
        return None;
    }
    let outer_rows = plan.input(inner.other()).rows();
    let scanned_rows = chosen.rows_before_filters() as f64;
    let is_hinted = join.hinted_method == Some(JoinMethod::NestedLoop);
    let rows_per_lookup = if rules.is_ob4() || outer_rows <= FEW_OUTER_ROWS {
        MIN_ROWS_PER_LOOKUP
    } else {
        MIN_ROWS_PER_LAYERED_LOOKUP
    };
    if !is_hinted && scanned_rows < rows_per_lookup * outer_rows.max(1.0) {
        return None;
    }

    let scan = Scan {
        path: Default::default(),
        ..chosen.clone()
    };
    let allowed = AllowedIndexes::of(&scan, hints).indexes;
    let candidates = allowed
        .into_iter()
        .filter_map(|index| lookup_in(&scan, index, &keys, outer_rows));
    let candidate = candidates.min_by(|a, b| a.cost.total_cmp(&b.cost))?;
    let is_cheaper = candidate.cost < JOINED_SCAN_ROW * scanned_rows;
    (is_hinted || is_cheaper).then_some(LookupOption {
        inner,
        scan,
        candidate,
    })
}

/// Returns the scan that is the only source of `plan`, if leaving out its rows with some values of `keys`
/// leaves out just the rows of `plan` that have them. Each key becomes the scan's column for it, or `None`.
fn scan_under<'p>(plan: &'p Plan, keys: &mut [Option<Expr>]) -> Option<&'p Scan> {
    if plan.operator.exprs().any(Expr::is_volatile) {
        return None;
    }
    for key in keys.iter_mut() {
        let column = key.as_ref().and_then(Expr::as_column);
        match (&plan.operator, column) {
            (Operator::Aggregate(aggregate), Some(column)) => {
                *key = Projection::find(&aggregate.keys, column).cloned();
            }
            (Operator::Compute(projections), Some(column)) => {
                if let Some(value) = Projection::find(projections, column) {
                    *key = Some(value.clone());
                }
            }
            (_, Some(_)) => {}
            (_, None) => *key = None,
        }
    }
    match &plan.operator {
        Operator::Scan(scan) => Some(scan),
        Operator::Aggregate(_) | Operator::Compute(_) | Operator::Filter(_) => {
            scan_under(&plan.inputs[0], keys)
        }
        _ => None,
    }
}

/// The lookup in one index, if the join's keys and the scan's constants give its leading columns.
fn lookup_in(
    scan: &Scan,
    index: Option<usize>,
    keys: &[Option<Expr>],
    outer_rows: f64,
) -> Option<Candidate> {
    let store = scan.table.store(index);
    let source_of = |position: usize| key_source(scan, keys, position);
    let mut key = Vec::new();
    let mut joined_positions = Vec::new();
    for column in store.sort_key() {
        let Some(source) = source_of(column.position) else {
            break;
        };
        if column.collation != scan.table.schema.stored_type(column.position).collation() {
            break;
        }
        if let KeySource::JoinKey(_) = source {
            joined_positions.push(column.position);
        }
        key.push(source);
    }
    if joined_positions.is_empty() {
        return None;
    }

    // A key goes to one partition only if the whole partition key is known.
    let mut candidate = Candidate::whole(scan, index);
    let mut partition_key = None;
    if store.stored().schema.scheme.respects_equality() {
        partition_key = store.partition_key().map(source_of).collect();
    }
    let probes = match partition_key {
        Some(_) => 1,
        None => candidate.partitions(scan).len(),
    };

    // The rows are taken to be spread evenly over the values of the joined columns.
    let is_get = is_whole_unique_key(store, key.len());
    let distinct_values = joined_positions
        .iter()
        .map(|&position| scan.statistics.distinct_values(position));
    let matches = if is_get {
        1.0
    } else {
        (candidate.rows_in_ranges / distinct_values.product::<f64>()).max(1.0)
    };
    candidate.rows_read = outer_rows * matches;
    candidate.cost =
        outer_rows * probes as f64 * SEEK + candidate.rows_read * candidate.cost_per_row(store);
    candidate.path.is_get = is_get;
    candidate.path.keys = KeySelection::Lookup(Lookup { key, partition_key });
    Some(candidate)
}

/// Where a lookup can get the value of the table's column at `position`.
fn key_source(scan: &Scan, keys: &[Option<Expr>], position: usize) -> Option<KeySource> {
    let id = scan.id_of(position)?;
    if let Some(value) = scan.constant_at(position) {
        return Some(KeySource::Constant(value.clone()));
    }
    let column = Expr::column(id, scan.table.schema.stored_type(position));
    let is_on_column = |key: &Option<Expr>| key.as_ref() == Some(&column);
    keys.iter().position(is_on_column).map(KeySource::JoinKey)
}

fn is_whole_unique_key(store: Store, columns: usize) -> bool {
    let definition = store.definition();
    definition
        .is_some_and(|index| index.kind != KeyKind::NonUnique && index.columns.len() <= columns)
}
