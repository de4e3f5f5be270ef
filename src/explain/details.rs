//! What stands under the plan's table for each operator: its outputs, filters, keys and partitions.

use itertools::Itertools;

use super::names::Names;
use super::outline::Line;
use crate::expr::Expr;
use crate::plan::{JoinKey, Operator, Scan};

/// `name([a], [b])`, or `name(nil)`.
fn list(name: &str, items: impl IntoIterator<Item = String>) -> String {
    let items = items.into_iter().map(|item| format!("[{item}]")).join(", ");
    format!("{name}({})", if items.is_empty() { "nil" } else { &items })
}

/// Positions with their runs folded, as in `p[0-2], p5`.
fn folded(prefix: &str, positions: impl Iterator<Item = usize>) -> String {
    let positions = positions.collect_vec();
    let each = positions.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{prefix}[{first}-{last}]"),
        _ => format!("{prefix}{}", run[0]),
    });
    each.format(", ").to_string()
}

pub fn partitions(scan: &Scan) -> String {
    let scheme = &scan.table.schema.scheme;
    if scheme.second.is_empty() {
        return folded("p", scan.partitions.iter().copied());
    }
    let paths = scan.partitions.iter().map(|&partition| scheme.path(partition)).collect_vec();
    paths
        .chunk_by(|a, b| a.0 == b.0)
        .map(|run| folded(&format!("p{}sp", run[0].0), run.iter().filter_map(|path| path.1)))
        .join(", ")
}

/// The first line has its outputs and filters, and the second, if there is one, the rest.
pub fn details(line: &Line, names: &Names) -> [String; 2] {
    let exprs = |name: &str, exprs: &[Expr]| list(name, exprs.iter().map(|expr| names.expr(expr)));
    let mut filters = Vec::new();
    for plan in [line.plan].into_iter().chain(line.above.iter().rev().copied()) {
        if let Operator::Scan(Scan { filters: own, .. }) | Operator::Filter(own) = &plan.operator {
            filters.extend(own.iter().cloned());
        }
    }
    let published = |id: usize, key: &Expr| format!("RF{id}: {}", names.expr(key));
    let optional = |name: &str, items: Vec<String>| (!items.is_empty()).then(|| list(name, items));
    let more = match &line.plan.operator {
        Operator::Scan(scan) => {
            let probes = scan
                .runtime_filters
                .iter()
                .map(|(id, column)| format!("RF{id}: {}", names.column(*column)))
                .collect();
            vec![Some(format!("partitions({})", partitions(scan))), optional("runtime_filter", probes)]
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
                optional("null_aware", join.test.iter().map(|test| names.expr(test)).collect()),
                optional(
                    "publishes",
                    join.publishes.iter().map(|&(id, key)| published(id, &join.keys[key].sides[0])).collect(),
                ),
                join.shared.then(|| "one table for all tasks".into()),
            ]
        }
        Operator::Aggregate(aggregate) => vec![
            Some(list("group", aggregate.keys.iter().map(|(_, key)| names.expr(key)))),
            Some(list("agg_func", aggregate.calls.iter().map(|(_, call)| names.call(call)))),
            aggregate.partial.then(|| "partial".into()),
        ],
        Operator::Window(window) => vec![
            Some(list("win_expr", window.calls.iter().map(|(id, _)| names.column(*id)))),
            Some(exprs("partition_by", &window.partition)),
            Some(list("order_by", window.order.iter().map(|key| names.sort_key(key)))),
        ],
        Operator::Sort(sort) => vec![
            Some(list("sort_keys", sort.keys.iter().map(|key| names.sort_key(key)))),
            sort.top.map(|top| format!("topn({top})")),
        ],
        Operator::ExchangeIn(keys) => {
            vec![optional("sort_keys", keys.iter().map(|key| names.sort_key(key)).collect())]
        }
        Operator::Limit(limit) => vec![
            (limit.count < usize::MAX).then(|| format!("limit({})", limit.count)),
            Some(format!("offset({})", limit.offset)),
        ],
        Operator::ExchangeOut(exchange) => vec![
            optional("keys", exchange.keys.iter().map(|key| names.expr(key)).collect()),
            optional("publishes", exchange.publishes.iter().map(|(id, key)| published(*id, key)).collect()),
        ],
        _ => Vec::new(),
    };
    let output = list("output", line.top().output.iter().map(|&id| names.column(id)));
    [format!("{output}, {}", exprs("filter", &filters)), more.into_iter().flatten().join(", ")]
}
