//! Puts into words the reasons that pruning, distribution and the hints recorded.

use itertools::Itertools;

use super::names::Names;
use crate::expr::Expr;
use crate::plan::{Exchange, Hint, Lying, Obstacle, Operator, Route, Scan, Side, Strategy, Why};

/// A reason names at most this many partitions.
const NAMED_PARTITIONS: usize = 12;

pub fn reason(operator: &Operator, names: &Names) -> Option<String> {
    match operator {
        Operator::Scan(scan) => Some(for_scan(scan, names)),
        Operator::ExchangeOut(exchange) => Some(for_exchange(exchange)),
        _ => None,
    }
}

pub fn for_hint(hint: &Hint) -> String {
    format!(
        "{}: {}",
        hint.text,
        hint.refusal
            .as_ref()
            .map_or("used".into(), |why| format!("not used, as {why}"))
    )
}

fn for_scan(scan: &Scan, names: &Names) -> String {
    let (schema, pruning) = (&scan.table.schema, &scan.pruning);
    let (scheme, read) = (&schema.scheme, scan.partitions.len());
    let copied = if schema.duplicate {
        "; every server has a copy"
    } else {
        ""
    };
    let Some(first) = &scheme.first else {
        return format!("{} is not partitioned{copied}", schema.name);
    };
    let all = |tests: &[Expr]| tests.iter().map(|test| names.expr(test)).join(" AND ");
    if read == scheme.len() {
        let key = [first]
            .into_iter()
            .chain(scheme.second.first().map(AsRef::as_ref))
            .map(|rule| rule.heading().replace('`', ""))
            .join(" and ");
        let why = match (&pruning.by[..], &pruning.unused[..]) {
            ([], []) => format!("no filter is on its partition key, {key}"),
            ([], unused) => format!("{} does not bound its partition key, {key}", all(unused)),
            (by, _) => format!("under {key}, rows with {} may lie in any of them", all(by)),
        };
        return format!(
            "{} reads all {read} of its partitions: {why}{copied}",
            schema.name
        );
    }
    let more = (read > NAMED_PARTITIONS).then(|| format!("{} more", read - NAMED_PARTITIONS));
    let listed = scan
        .partitions
        .iter()
        .take(NAMED_PARTITIONS)
        .map(|&at| scheme.names[at].clone())
        .chain(more)
        .join(", ");
    let causes = pruning
        .named
        .then(|| "the PARTITION clause".into())
        .into_iter()
        .chain((!pruning.by.is_empty()).then(|| all(&pruning.by)));
    let note = if pruning.beyond_oceanbase {
        "; OceanBase would not prune by a function of the key"
    } else {
        ""
    };
    let listed = if read == 0 {
        String::new()
    } else {
        format!(": {listed}")
    };
    format!(
        "{} reads {read} of {} partitions{listed}, by {}{note}{copied}",
        schema.name,
        scheme.len(),
        causes.format(" and ")
    )
}

/// The columns that decide where rows lie.
fn key_of(lying: &Lying) -> String {
    match lying {
        Lying::Partitioned(table) => {
            let schema = &table.schema;
            schema
                .scheme
                .columns
                .iter()
                .map(|&at| format!("{}.{}", schema.name, schema.columns[at].name))
                .join(" with ")
        }
        _ => "the key that its input was hashed by".into(),
    }
}

fn described(lying: &Lying) -> String {
    match lying {
        Lying::Partitioned(table) => {
            let (schema, scheme) = (&table.schema, &table.schema.scheme);
            let heading = scheme
                .first
                .iter()
                .map(|rule| rule.heading().replace('`', ""))
                .join("");
            format!(
                "in {}'s {} partitions by {heading}",
                schema.name,
                scheme.len()
            )
        }
        Lying::Hashed => "hashed by an earlier exchange".into(),
        Lying::On(server) => format!("all on server {server}"),
    }
}

fn in_words(strategy: Strategy) -> &'static str {
    match strategy {
        Strategy::InPlace => "joining in place",
        Strategy::Gather => "gathering both",
        Strategy::HashBoth => "hashing both",
        Strategy::Partition(Side::Left) => "PKEY of the left",
        Strategy::Partition(Side::Right) => "PKEY of the right",
        Strategy::Hash(Side::Left) => "hashing the left",
        Strategy::Hash(Side::Right) => "hashing the right",
        Strategy::Broadcast(Side::Left) => "broadcasting the left",
        Strategy::Broadcast(Side::Right) => "broadcasting the right",
    }
}

fn for_exchange(exchange: &Exchange) -> String {
    let action = match &exchange.route {
        Route::Gather => "rows are gathered".into(),
        Route::Broadcast => "rows are broadcast".into(),
        Route::Hash(count) => format!("rows are hashed into {count} slices"),
        Route::PartitionKey(table) => format!("rows go to {}'s partitions", table.schema.name),
    };
    let why = match &exchange.why {
        Why::Plainly(text) => (*text).into(),
        Why::Lacks(operator, lying) => format!("the {operator} lacks {}", key_of(lying)),
        Why::Join {
            obstacle,
            chosen,
            costs,
        } => {
            let cause = match obstacle {
                Obstacle::NoEquality => "the join has no equality".into(),
                Obstacle::Lacks(sides) => {
                    format!(
                        "the join lacks {}",
                        sides.iter().map(key_of).unique().join(" and ")
                    )
                }
                Obstacle::Unlike([left, right]) => {
                    format!(
                        "the join's left side is {}, and its right {}",
                        described(left),
                        described(right)
                    )
                }
                Obstacle::Leaders(name, a, b) => {
                    format!("{name}'s leaders are on servers {a} and {b}")
                }
                Obstacle::None => {
                    "the join could run in place, but a hint or the cost above it says otherwise"
                        .into()
                }
            };
            let costs = costs.iter().enumerate().map(|(rank, (strategy, cost))| {
                let note = match rank {
                    _ if strategy != chosen => "",
                    0 => " (chosen)",
                    _ => " (chosen, by a hint or for what it saves above)",
                };
                format!("{} {cost:.0}{note}", in_words(*strategy))
            });
            format!("{cause}. Costs: {}", costs.format(", "))
        }
    };
    format!("{action}: {why}")
}
