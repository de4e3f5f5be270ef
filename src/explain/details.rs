//! What stands under the plan's table for each operator: its outputs, filters, keys and partitions.

use std::fmt;

use itertools::Itertools;

use super::grid::folded;
use super::names::Names;
use super::outline::Line;
use crate::expr::Expr;
use crate::plan::{JoinKey, Operator, Scan};

/// One thing that is said of an operator, under a name.
pub enum Fact {
    List(&'static str, Vec<String>),
    Text(&'static str, String),
    Count(&'static str, usize),
    Flag(&'static str),
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::List(name, items) if items.is_empty() => write!(f, "{name}(nil)"),
            Self::List(name, items) => write!(f, "{name}([{}])", items.join("], [")),
            Self::Text(name, text) => write!(f, "{name}({text})"),
            Self::Count(name, count) => write!(f, "{name}({count})"),
            Self::Flag(name) => f.write_str(name),
        }
    }
}

fn list(name: &'static str, items: impl IntoIterator<Item = String>) -> Fact {
    Fact::List(name, items.into_iter().collect())
}

fn partitions(scan: &Scan) -> String {
    let scheme = &scan.table.schema.scheme;
    if scheme.second_level.is_empty() {
        return folded("p", scan.partitions.iter().copied());
    }
    let paths = scan
        .partitions
        .iter()
        .map(|&partition| scheme.level_positions(partition))
        .collect_vec();
    paths
        .chunk_by(|a, b| a.0 == b.0)
        .map(|run| {
            folded(
                &format!("p{}sp", run[0].0),
                run.iter().filter_map(|path| path.1),
            )
        })
        .join(", ")
}

/// The first line has its outputs and filters, and the second, if there is one, the rest.
pub fn details(line: &Line, names: &Names) -> [Vec<Fact>; 2] {
    let exprs = |name, exprs: &[Expr]| list(name, exprs.iter().map(|expr| names.expr(expr)));
    let mut filters = Vec::new();
    for plan in [line.plan]
        .into_iter()
        .chain(line.above.iter().rev().copied())
    {
        if let Operator::Scan(Scan { filters: own, .. }) | Operator::Filter(own) = &plan.operator {
            filters.extend(own.iter().cloned());
        }
    }
    let published = |id: usize, key: &Expr| format!("RF{id}: {}", names.expr(key));
    let optional = |name, items: Vec<String>| (!items.is_empty()).then(|| list(name, items));
    let more = match &line.plan.operator {
        Operator::Scan(scan) => {
            let probes = scan
                .runtime_filters
                .iter()
                .map(|f| format!("RF{}: {}", f.id, names.column(f.column)))
                .collect();
            vec![
                Some(Fact::Text("partitions", partitions(scan))),
                optional("runtime_filter", probes),
            ]
        }
        Operator::Join(join) => {
            let equality = |key: &JoinKey| {
                format!(
                    "{} {} {}",
                    names.expr(&key.sides[0]),
                    if key.null_safe { "<=>" } else { "=" },
                    names.expr(&key.sides[1])
                )
            };
            vec![
                Some(list("equal_conds", join.keys.iter().map(equality))),
                Some(exprs("other_conds", &join.conditions)),
                optional(
                    "null_aware",
                    join.null_aware
                        .iter()
                        .map(|test| names.expr(test))
                        .collect(),
                ),
                optional(
                    "publishes",
                    join.publishes
                        .iter()
                        .map(|f| published(f.id, &join.keys[f.key].sides[0]))
                        .collect(),
                ),
                join.shared_build
                    .then_some(Fact::Flag("one table for all tasks")),
            ]
        }
        Operator::Aggregate(aggregate) => vec![
            Some(list(
                "group",
                aggregate.keys.iter().map(|key| names.expr(&key.value)),
            )),
            Some(list(
                "agg_func",
                aggregate.calls.iter().map(|c| names.call(&c.call)),
            )),
            aggregate.partial.then_some(Fact::Flag("partial")),
        ],
        Operator::Window(window) => vec![
            Some(list(
                "win_expr",
                window.calls.iter().map(|c| names.column(c.id)),
            )),
            Some(exprs("partition_by", &window.partition)),
            Some(list(
                "order_by",
                window.order.iter().map(|key| names.sort_key(key)),
            )),
        ],
        Operator::Sort(sort) => vec![
            Some(list(
                "sort_keys",
                sort.keys.iter().map(|key| names.sort_key(key)),
            )),
            sort.top.map(|top| Fact::Count("topn", top)),
        ],
        Operator::ExchangeIn(keys) => {
            vec![optional(
                "sort_keys",
                keys.iter().map(|key| names.sort_key(key)).collect(),
            )]
        }
        Operator::Limit(limit) => vec![
            (limit.count < usize::MAX).then_some(Fact::Count("limit", limit.count)),
            Some(Fact::Count("offset", limit.offset)),
        ],
        Operator::ExchangeOut(exchange) => vec![
            optional(
                "keys",
                exchange.keys.iter().map(|key| names.expr(key)).collect(),
            ),
            optional(
                "publishes",
                exchange
                    .publishes
                    .iter()
                    .map(|f| published(f.id, &f.key))
                    .collect(),
            ),
        ],
        _ => Vec::new(),
    };
    let output = list(
        "output",
        line.top().output.iter().map(|&id| names.column(id)),
    );
    [
        vec![output, exprs("filter", &filters)],
        more.into_iter().flatten().collect(),
    ]
}
