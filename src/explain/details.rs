//! What EXPLAIN lists for each operator under "Outputs & filters": its columns, its conditions, its
//! keys and its partitions. The names and the spelling are OceanBase's, where it has them.

use std::fmt;

use itertools::Itertools;

use super::access::path_details;
use super::names::Names;
use super::outline::Line;
use super::wording::ranges;
use super::write::write_details;
use crate::expr::Expr;
use crate::plan::{Exchange, FilterId, Join, JoinKey, Operator, Rollup, Scan, SortKey};

/// One named property of an operator.
pub enum Detail {
    /// It is printed as `name([a], [b])`, or as `name(nil)` if it is empty.
    List(&'static str, Vec<String>),
    Text(&'static str, String),
    Count(&'static str, usize),
    Flag(&'static str),
    /// It is printed as `name=true` or `name=false`.
    Setting(&'static str, bool),
    /// It is printed as `name=4`.
    Number(&'static str, usize),
}

impl Detail {
    fn list(name: &'static str, items: impl Iterator<Item = String>) -> Self {
        Self::List(name, items.collect())
    }
}

impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::List(name, items) if items.is_empty() => write!(f, "{name}(nil)"),
            Self::List(name, items) => write!(f, "{name}([{}])", items.join("], [")),
            Self::Text(name, text) => write!(f, "{name}({text})"),
            Self::Count(name, count) => write!(f, "{name}({count})"),
            Self::Flag(name) => f.write_str(name),
            Self::Setting(name, is_on) => write!(f, "{name}={is_on}"),
            Self::Number(name, number) => write!(f, "{name}={number}"),
        }
    }
}

/// Returns the two details that every operator has.
pub fn output_and_filter(line: &Line, names: &Names) -> [Detail; 2] {
    let mut filters = Vec::new();
    for step in line.steps() {
        match &step.operator {
            Operator::Scan(scan) => filters.extend(&scan.filters),
            Operator::Filter(conditions) => filters.extend(conditions),
            _ => {}
        }
    }

    let output = line.last_step().output.iter().map(|&id| names.column(id));
    [
        Detail::list("output", output),
        expressions("filter", filters, names),
    ]
}

/// Returns the details that are particular to the line's kind of operator.
pub fn arguments(line: &Line, names: &Names) -> Vec<Detail> {
    match &line.plan.operator {
        Operator::Scan(scan) => scan_arguments(scan, names),
        Operator::Join(join) => join_arguments(join, names),
        Operator::ExchangeOut(exchange) => {
            let mut details = exchange_arguments(exchange, names);
            details.extend(line.degree.map(|degree| Detail::Number("dop", degree)));
            details
        }
        Operator::Write(write) => write_details(write),

        Operator::ExchangeIn(merge_keys) if !merge_keys.is_empty() => {
            vec![sort_keys("sort_keys", merge_keys, names)]
        }

        Operator::Aggregate(aggregate)
        | Operator::Rollup(Rollup {
            finest: aggregate, ..
        }) => {
            let keys = aggregate.keys.iter().map(|key| &key.value);
            let calls = aggregate.calls.iter().map(|call| names.call(&call.call));
            let mut details = vec![
                expressions("group", keys, names),
                Detail::list("agg_func", calls),
            ];
            if aggregate.partial {
                details.push(Detail::Flag("partial"));
            }
            details
        }

        Operator::Window(window) => {
            let calls = window.calls.iter().map(|call| names.column(call.id));
            let mut details = vec![
                Detail::list("win_expr", calls),
                expressions("partition_by", &window.partition, names),
                sort_keys("order_by", &window.order, names),
            ];
            details.extend(window.top.map(|top| Detail::Count("topn", top)));
            details
        }

        Operator::Sort(sort) => {
            let mut details = vec![sort_keys("sort_keys", &sort.keys, names)];
            if let Some(top) = sort.top {
                details.push(Detail::Count("topn", top));
            }
            details
        }

        Operator::Limit(limit) => {
            let mut details = Vec::new();
            if let Some(count) = limit.count {
                details.push(Detail::Count("limit", count));
            }
            details.push(Detail::Count("offset", limit.offset));
            details
        }

        _ => Vec::new(),
    }
}

fn scan_arguments(scan: &Scan, names: &Names) -> Vec<Detail> {
    let mut details = vec![Detail::Text("partitions", scanned_partitions(scan))];
    details.extend(path_details(scan));
    if !scan.runtime_filters.is_empty() {
        let filters = scan
            .runtime_filters
            .iter()
            .map(|filter| runtime_filter(filter.id, &names.column(filter.column)));
        details.push(Detail::list("runtime_filter", filters));
    }
    details
}

/// Lists a scan's partitions by position, as in `p[0-3]`, or `p0sp[0-1], p2sp0` for two levels.
fn scanned_partitions(scan: &Scan) -> String {
    let scheme = &scan.partitioned_table().schema.scheme;
    if scheme.second_level.is_empty() {
        return ranges("p", &scan.partitions);
    }

    let first_level = |partition: usize| scheme.level_positions(partition).0;
    let second_level = |partition: &usize| scheme.level_positions(*partition).1;
    scan.partitions
        .chunk_by(|&a, &b| first_level(a) == first_level(b))
        .map(|siblings| {
            let prefix = format!("p{}sp", first_level(siblings[0]));
            let positions = siblings.iter().filter_map(second_level).collect_vec();
            ranges(&prefix, &positions)
        })
        .join(", ")
}

fn join_arguments(join: &Join, names: &Names) -> Vec<Detail> {
    let equality = |key: &JoinKey| {
        let [left, right] = &key.sides;
        let sign = if key.null_safe { "<=>" } else { "=" };
        format!("{} {sign} {}", names.expr(left), names.expr(right))
    };
    let mut details = vec![
        Detail::list("equal_conds", join.keys.iter().map(equality)),
        expressions("other_conds", &join.conditions, names),
    ];

    if join.null_aware.is_some() {
        details.push(expressions("null_aware", &join.null_aware, names));
    }
    if !join.publishes.is_empty() {
        let filters = join.publishes.iter().map(|filter| {
            let build_key = &join.keys[filter.key].sides[0];
            runtime_filter(filter.id, &names.expr(build_key))
        });
        details.push(Detail::list("publishes", filters));
    }
    if join.shared_build {
        details.push(Detail::Flag("one table for all tasks"));
    }
    details
}

fn exchange_arguments(exchange: &Exchange, names: &Names) -> Vec<Detail> {
    let mut details = Vec::new();
    if !exchange.keys.is_empty() {
        details.push(expressions("keys", &exchange.keys, names));
    }
    if !exchange.publishes.is_empty() {
        let filters = exchange
            .publishes
            .iter()
            .map(|filter| runtime_filter(filter.id, &names.expr(&filter.key)));
        details.push(Detail::list("publishes", filters));
    }
    details
}

fn runtime_filter(id: FilterId, key: &str) -> String {
    format!("RF{id}: {key}")
}

fn expressions<'a>(
    name: &'static str,
    exprs: impl IntoIterator<Item = &'a Expr>,
    names: &Names,
) -> Detail {
    Detail::list(name, exprs.into_iter().map(|expr| names.expr(expr)))
}

fn sort_keys(name: &'static str, keys: &[SortKey], names: &Names) -> Detail {
    Detail::list(name, keys.iter().map(|key| names.sort_key(key)))
}
