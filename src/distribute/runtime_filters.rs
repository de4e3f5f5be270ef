//! Plans runtime filters, which let a scan drop the rows that a join above it would not match. This
//! is also known as sideways information passing.
//!
//! A filter is the set of a join's build-side keys, and it has one of two publishers:
//!
//! ```text
//! HASH JOIN a.k = b.k     <- the join publishes a.k from its hash table, for a scan in its own task
//!  EXCHANGE IN
//!   EXCHANGE OUT          <- the exchange publishes every a.k that passed, for a scan in a later job
//!    TABLE SCAN a
//!  ...
//!    TABLE SCAN b         <- the scan drops rows whose b.k is not in the filter
//! ```
//!
//! The second kind works because both schedulers run left inputs first. A job on the build side has
//! finished, and its keys are all known, before any job on the probe side starts. PX can also start the
//! join's own job before one on its probe side, and so lets the first kind serve that too.

use crate::expr::Expr;
use crate::plan::{
    DistributedPlan, ExchangeFilter, FilterId, Join, JoinFilter, Operator, Plan, PlanRules,
    Projection, QueryColumns, ScanFilter, Side, Union,
};
use crate::types::Family;
use crate::vector::ColumnId;

/// A filter is planned only if its rows are fewer than this share of the scanned column's distinct
/// values. A larger one would drop too little to pay for its tests.
const MAX_KEY_SHARE: f64 = 0.8;

/// OceanBase makes a join filter only for a scan that gives this many rows.
const MIN_OCEANBASE_PROBE_ROWS: f64 = 100_000.0;

/// Adds runtime filters to a plan that has its exchanges.
pub fn add_runtime_filters(
    distributed: &mut DistributedPlan,
    columns: &QueryColumns,
    rules: PlanRules,
) {
    if rules == PlanRules::Serial {
        return;
    }
    let mut planner = FilterPlanner {
        columns,
        rules,
        is_pipelined: distributed.is_pipelined(rules),
        next_id: 0,
    };

    // No filter passes into a temp table, whose other readers need the rows that it would drop.
    for table in &mut distributed.temp_tables {
        planner.visit(table, false);
    }
    planner.visit(&mut distributed.plan, true);
}

struct FilterPlanner<'a> {
    columns: &'a QueryColumns,
    rules: PlanRules,
    is_pipelined: bool,
    next_id: FilterId,
}

/// An operator below a join, at which one of the join's keys can be read.
#[derive(Clone)]
struct KeySite {
    /// The input to take at each step down from the join.
    path: Vec<usize>,
    /// The column that holds the key there.
    column: ColumnId,
    /// An exchange lies between here and the join, so they run in different jobs.
    in_other_job: bool,
    /// It is in one branch of a union, and so has only some of the keys that reach the join.
    in_union: bool,
}

impl FilterPlanner<'_> {
    /// Plans the filters of every join in `plan`, lower joins first.
    fn visit(&mut self, plan: &mut Plan, in_root_job: bool) {
        let inputs_in_root_job = in_root_job && !matches!(plan.operator, Operator::ExchangeOut(_));
        for input in &mut plan.inputs {
            self.visit(input, inputs_in_root_job);
        }

        // A join that keeps its unmatched probe rows needs them all, so none may be dropped.
        if let Operator::Join(join) = &plan.operator
            && !join.kind.keeps_unmatched(Side::Right)
            && (!self.rules.is_ob4() || has_filter(plan.input(Side::Left)))
        {
            for key in 0..join.keys.len() {
                self.filter_by_key(plan, key, in_root_job);
            }
        }
    }

    /// Plans the filters for one key of the join that tops `plan`.
    fn filter_by_key(&mut self, plan: &mut Plan, key_number: usize, in_root_job: bool) {
        // A filter holds no doubles and no NULL, and is tested on a column.
        let key = &join_of(plan).keys[key_number];
        let build_column = plain_column(key.side(Side::Left), self.columns);
        let probe_value = key.side(Side::Right);
        let Some(probe_column) = plain_column(probe_value, self.columns) else {
            return;
        };
        if key.null_safe || probe_value.ty.family() == Family::Float {
            return;
        }

        // The key may get a filter from each kind of publisher, and any number of scans may use it.
        let from_join = self.next_id;
        let from_exchange = self.next_id + 1;
        self.next_id += 2;
        let build_rows = plan.input(Side::Left).rows();
        let exchange =
            build_column.and_then(|column| smallest_exchange(plan, column, self.columns));

        // Of the operators that the key reaches on the probe side, only the scans can use a filter.
        for site in key_sites(plan, Side::Right, probe_column, self.columns) {
            let Some(distinct_values) =
                scanned_distinct_values(operator_at(plan, &site.path), site.column)
            else {
                continue;
            };
            if self.rules.is_ob4()
                && operator_at(plan, &site.path).rows() < MIN_OCEANBASE_PROBE_ROWS
            {
                continue;
            }
            let is_selective = |filter_rows: f64| filter_rows < MAX_KEY_SHARE * distinct_values;

            // A scan in another job is served by an exchange if possible, and only PX has any other
            // way. A scan in the join's own job takes the exchange if that has fewer rows, except in
            // a job that starts before its children have finished: the root job, or any under PX.
            let starts_early = in_root_job || self.is_pipelined;
            let serving_exchange = exchange.as_ref().filter(|exchange| {
                site.in_other_job || (!starts_early && exchange.rows < build_rows)
            });
            if let Some(exchange) = serving_exchange
                && is_selective(exchange.rows)
            {
                self.publish_from_exchange(plan, &exchange.site, from_exchange);
                subscribe(plan, &site, from_exchange);
            } else if (!site.in_other_job || self.is_pipelined) && is_selective(build_rows) {
                let filter = JoinFilter {
                    id: from_join,
                    key: key_number,
                    crosses_jobs: site.in_other_job,
                };
                publish_from_join(plan, filter);
                subscribe(plan, &site, from_join);
            }
        }
    }

    fn publish_from_exchange(&self, plan: &mut Plan, site: &KeySite, id: FilterId) {
        let Operator::ExchangeOut(exchange) = &mut operator_at_mut(plan, &site.path).operator
        else {
            unreachable!("the site is an EXCHANGE OUT");
        };
        if exchange
            .publishes
            .iter()
            .all(|published| published.id != id)
        {
            exchange.publishes.push(ExchangeFilter {
                id,
                key: self.columns.expr(site.column),
            });
        }
    }
}

/// Whether any condition drops rows of `plan`. Without one, OceanBase expects every probe row to match.
fn has_filter(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Scan(scan) => !scan.filters.is_empty(),
        Operator::Filter(_) | Operator::Limit(_) => true,
        _ => plan.inputs.iter().any(has_filter),
    }
}

fn join_of(plan: &Plan) -> &Join {
    match &plan.operator {
        Operator::Join(join) => join,
        _ => unreachable!("filters are planned at a join"),
    }
}

fn publish_from_join(plan: &mut Plan, filter: JoinFilter) {
    let Operator::Join(join) = &mut plan.operator else {
        unreachable!("filters are planned at a join");
    };
    match join
        .publishes
        .iter_mut()
        .find(|published| published.id == filter.id)
    {
        Some(published) => published.crosses_jobs |= filter.crosses_jobs,
        None => join.publishes.push(filter),
    }
}

/// Has the scan at `site` test its rows against a filter.
fn subscribe(plan: &mut Plan, site: &KeySite, id: FilterId) {
    let Operator::Scan(scan) = &mut operator_at_mut(plan, &site.path).operator else {
        unreachable!("the site is a scan");
    };
    scan.runtime_filters.push(ScanFilter {
        id,
        column: site.column,
    });
}

/// The distinct values of `column`, if `plan` is a scan that a filter on that column could help.
fn scanned_distinct_values(plan: &Plan, column: ColumnId) -> Option<f64> {
    let Operator::Scan(scan) = &plan.operator else {
        return None;
    };

    // A scan that goes straight to its rows leaves a filter nothing to save.
    let path = &scan.path;
    if path.is_get || path.index_back || path.lookup().is_some() {
        return None;
    }
    Some(scan.statistics.distinct_values(scan.position_of(column)?))
}

/// An `EXCHANGE OUT` that could publish a key, and the rows that pass through it.
struct Publisher {
    site: KeySite,
    rows: f64,
}

/// Of the exchanges on a join's build side that all its keys pass, the one with the fewest rows.
fn smallest_exchange(join: &Plan, column: ColumnId, columns: &QueryColumns) -> Option<Publisher> {
    let mut publishers = Vec::new();
    for site in key_sites(join, Side::Left, column, columns) {
        let plan = operator_at(join, &site.path);
        if matches!(plan.operator, Operator::ExchangeOut(_)) && !site.in_union {
            publishers.push(Publisher {
                rows: plan.rows(),
                site,
            });
        }
    }
    publishers
        .into_iter()
        .min_by(|a, b| a.rows.total_cmp(&b.rows))
}

fn operator_at<'a>(plan: &'a Plan, path: &[usize]) -> &'a Plan {
    path.iter().fold(plan, |plan, &input| &plan.inputs[input])
}

fn operator_at_mut<'a>(plan: &'a mut Plan, path: &[usize]) -> &'a mut Plan {
    path.iter()
        .fold(plan, |plan, &input| &mut plan.inputs[input])
}

/// Follows a key's `column` down one side of a join, and lists the operators that it reaches.
///
/// Two things hold at each. Outside a union, every value of the key that reaches the join is present
/// there, so the operator may publish the key. And dropping its rows with one value of the key removes only rows
/// with that value from the join's input, so the operator may be filtered by the key.
fn key_sites(join: &Plan, side: Side, column: ColumnId, columns: &QueryColumns) -> Vec<KeySite> {
    let top = KeySite {
        path: vec![side.index()],
        column,
        in_other_job: false,
        in_union: false,
    };
    let mut sites = Vec::new();
    follow_key(join.input(side), top, columns, &mut sites);
    sites
}

fn follow_key(plan: &Plan, site: KeySite, columns: &QueryColumns, sites: &mut Vec<KeySite>) {
    sites.push(site.clone());
    for KeySource { input, column } in key_sources(plan, site.column, columns) {
        // A shared hash table serves other tasks too, so it must not be filtered by this task's
        // keys. A job below an exchange is safe, as it can use only filters that hold all the keys.
        let is_shared_build =
            input == 0 && matches!(&plan.operator, Operator::Join(join) if join.shared_build);
        if is_shared_build && !matches!(plan.inputs[0].operator, Operator::ExchangeIn(_)) {
            continue;
        }

        let below = KeySite {
            path: [&site.path[..], &[input]].concat(),
            column,
            in_other_job: site.in_other_job || matches!(plan.operator, Operator::ExchangeIn(_)),
            in_union: site.in_union || matches!(plan.operator, Operator::Union(_)),
        };
        follow_key(&plan.inputs[input], below, columns, sites);
    }
}

/// An input of an operator, and its column from which the operator's key comes.
struct KeySource {
    input: usize,
    column: ColumnId,
}

/// Where the values of an operator's `column` come from unchanged, if a filter may pass the operator.
/// It may not pass a limit or a window, whose other rows would change.
fn key_sources(plan: &Plan, column: ColumnId, columns: &QueryColumns) -> Vec<KeySource> {
    let source_column = match &plan.operator {
        Operator::Join(join) => return key_sources_of_join(join, plan, column, columns),
        Operator::Union(union) => return key_sources_of_union(union, column, columns),
        Operator::Filter(_) | Operator::ExchangeIn(_) | Operator::ExchangeOut(_) => Some(column),
        Operator::Compute(projections) => match Projection::find(projections, column) {
            Some(value) => plain_column(value, columns),
            None => Some(column),
        },
        Operator::Aggregate(aggregate) => {
            Projection::find(&aggregate.keys, column).and_then(|key| plain_column(key, columns))
        }
        _ => None,
    };
    Vec::from_iter(source_column.map(|column| KeySource { input: 0, column }))
}

/// The column that `value` is, unless it is read under another collation, which has other equals.
fn plain_column(value: &Expr, columns: &QueryColumns) -> Option<ColumnId> {
    value
        .as_column()
        .filter(|&id| columns[id].ty.collation() == value.ty.collation())
}

fn key_sources_of_union(union: &Union, column: ColumnId, columns: &QueryColumns) -> Vec<KeySource> {
    let source_in = |input: usize| {
        let projections = union.projections(input);
        let column = plain_column(Projection::find(&projections, column)?, columns)?;
        Some(KeySource { input, column })
    };
    (0..union.sources.len()).filter_map(source_in).collect()
}

fn key_sources_of_join(
    join: &Join,
    plan: &Plan,
    column: ColumnId,
    columns: &QueryColumns,
) -> Vec<KeySource> {
    // The column comes from one side. Dropping a padded side's rows would only turn them into NULLs.
    let has_column = |side: &Side| plan.input(*side).output.contains(&column);
    let Some(side) = Side::BOTH.into_iter().find(has_column) else {
        return Vec::new();
    };
    if join.kind.pads(side) {
        return Vec::new();
    }
    let mut sources = vec![KeySource {
        input: side.index(),
        column,
    }];

    // If every row that is given has a match, the column that the join equates with it has the key too.
    if !join.kind.keeps_unmatched(side)
        && let Some(key) = join
            .keys
            .iter()
            .find(|key| plain_column(key.side(side), columns) == Some(column))
        && let Some(equal) = plain_column(key.side(side.other()), columns)
    {
        sources.push(KeySource {
            input: side.other().index(),
            column: equal,
        });
    }
    sources
}
