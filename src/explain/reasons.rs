//! Puts into words the reasons that pruning, distribution and the hints have recorded in the plan.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;

use super::access::path_reasons;
use super::names::Names;
use super::outline::Line;
use super::wording::{counted, possessive};
use super::write::{write_reach, write_site};
use crate::catalog::{PartitionRule, TableSchema};
use crate::distribute::{Alternative, Alternatives};
use crate::expr::Expr;
use crate::plan::{
    Distribution, Exchange, ExchangeReason, Hint, JobGraph, JoinStrategy, Obstacle, Operator,
    PlanRules, Route, Routing, Scan, Side,
};

/// A reason names at most this many partitions.
const MAX_NAMED_PARTITIONS: usize = 12;

/// Why a scan reads what it does, why an exchange is there, or why a write runs where it does.
pub struct Reason {
    pub cause: String,
    /// Further sentences: a scan's on its indexes, a write's on its commit, and for a join's first
    /// exchange, what the plan would cost with each strategy for that join.
    pub more: Vec<String>,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sentences = [&self.cause].into_iter().chain(&self.more);
        write!(f, "{}", sentences.format("; "))
    }
}

/// The reason for each line of a plan that has one.
pub fn reasons(graph: &JobGraph, lines: &[Line], names: &Names) -> Vec<Option<Reason>> {
    let alternatives = Alternatives::new(graph);
    let mut costed_joins = BTreeSet::new();

    let mut reasons = Vec::new();
    for line in lines {
        let reason = match &line.plan.operator {
            Operator::Scan(scan) => Some(Reason {
                cause: for_scan(scan, names),
                more: path_reasons(scan, &graph.hints, names),
            }),
            Operator::Write(write) => Some(Reason {
                cause: write_site(write),
                more: write_reach(write),
            }),
            Operator::ExchangeOut(exchange) => {
                let mut costs = None;
                if let ExchangeReason::Join {
                    join,
                    strategy,
                    hinted,
                    ..
                } = exchange.reason
                    && costed_joins.insert(join)
                {
                    costs = Some(compare_costs(alternatives.of_join(join), strategy, hinted));
                }
                Some(Reason {
                    cause: for_exchange(exchange, &moved_rows(exchange, line, lines), graph.rules),
                    more: Vec::from_iter(costs),
                })
            }
            _ => None,
        };
        reasons.push(reason);
    }
    reasons
}

/// Says which server a statement goes to, unless that is always the same one.
pub fn for_routing(graph: &JobGraph) -> Option<String> {
    let server = graph.arrival.server;
    let mut text = match graph.arrival.routing {
        Routing::Fixed => return None,
        Routing::Leader => {
            format!("the proxy sends the statement to server {server}, which leads its partition")
        }
        Routing::Transaction => {
            format!("any server can run the statement, so the proxy keeps to server {server}")
        }
        Routing::Drawn => format!(
            "the proxy finds no whole partition key in the statement, so any server may get it; here server {server} does"
        ),
    };
    let root = graph.servers.root();
    if root != server {
        text += &format!(", and forwards it to server {root}, which has its rows");
    }
    Some(text)
}

pub fn for_hint(hint: &Hint) -> String {
    match &hint.refusal {
        None => format!("{}: used", hint.text),
        Some(refusal) => format!("{}: not used, as {refusal}", hint.text),
    }
}

fn for_scan(scan: &Scan, names: &Names) -> String {
    let schema = &scan.partitioned_table().schema;
    let is_routed = scan
        .path
        .lookup()
        .is_some_and(|lookup| lookup.partition_key.is_some());
    let reads = if schema.scheme.first_level.is_none() {
        "is not partitioned".to_string()
    } else if is_routed && scan.partitions.len() > 1 {
        "is read only in the partition of each key that is looked up".to_string()
    } else if scan.partitions.len() == schema.scheme.len() {
        format!(
            "reads all {} of its partitions: {}",
            scan.partitions.len(),
            why_unpruned(scan, names)
        )
    } else {
        pruned_partitions(scan, names)
    };

    let copies = if schema.duplicate {
        "; every server has a copy"
    } else {
        ""
    };
    let kind = if scan.store().is_global_index() {
        "global index "
    } else {
        ""
    };
    format!("{kind}{} {reads}{copies}", schema.name)
}

fn why_unpruned(scan: &Scan, names: &Names) -> String {
    let scheme = &scan.partitioned_table().schema.scheme;
    let second_level = scheme.second_level.first().map(AsRef::as_ref);
    let key = scheme
        .first_level
        .iter()
        .chain(second_level)
        .map(method_and_key)
        .join(" and ");

    let pruning = &scan.pruning;
    if let Some(needed) = pruning.needed_partitions {
        let filters = [&pruning.used[..], &pruning.unused[..]].concat();
        format!(
            "OceanBase does not prune {key} by {}, though {}",
            conjunction(&filters, names),
            partitions_with_rows(needed)
        )
    } else if !pruning.used.is_empty() {
        format!(
            "under {key}, rows with {} may lie in any of them",
            conjunction(&pruning.used, names)
        )
    } else if !pruning.unused.is_empty() {
        format!(
            "{} does not narrow its partition key, {key}, to a range of values",
            conjunction(&pruning.unused, names)
        )
    } else {
        format!("no filter is on its partition key, {key}")
    }
}

/// Says which partitions a scan reads, and what has ruled the others out.
fn pruned_partitions(scan: &Scan, names: &Names) -> String {
    let scheme = &scan.partitioned_table().schema.scheme;
    let count = scan.partitions.len();
    let mut text = format!("reads {count} of {} partitions", scheme.len());

    if count > 0 {
        let named = scan.partitions.iter().take(MAX_NAMED_PARTITIONS);
        text += &format!(
            ": {}",
            named
                .map(|&partition| &scheme.names[partition])
                .format(", ")
        );
    }
    if count > MAX_NAMED_PARTITIONS {
        text += &format!(", {} more", count - MAX_NAMED_PARTITIONS);
    }

    let mut causes = Vec::new();
    if scan.pruning.named {
        causes.push("the PARTITION clause".to_string());
    }
    if !scan.pruning.used.is_empty() {
        causes.push(conjunction(&scan.pruning.used, names));
    }
    text += &format!(", by {}", causes.join(" and "));

    if scan.pruning.beyond_oceanbase {
        text += "; OceanBase would not prune by a function of the key";
    }
    if let Some(needed) = scan.pruning.needed_partitions {
        text += &format!(
            "; OceanBase prunes no further, though {}",
            partitions_with_rows(needed)
        );
    }
    text
}

fn partitions_with_rows(count: usize) -> String {
    match count {
        0 => "no partition can hold such rows".to_string(),
        _ => format!("only {count} can hold such rows"),
    }
}

fn conjunction(conditions: &[Expr], names: &Names) -> String {
    conditions
        .iter()
        .map(|condition| names.expr(condition))
        .join(" AND ")
}

/// One level of a table's partitioning, as in `HASH(k)`.
fn method_and_key(rule: &PartitionRule) -> String {
    rule.heading().replace('`', "")
}

/// Names the rows that an exchange moves. A join has two inputs, so if the one that moves comes from
/// a single table, that table is named.
fn moved_rows(exchange: &Exchange, line: &Line, lines: &[Line]) -> String {
    let below = lines[line.plan.id + 1..]
        .iter()
        .take_while(|other| other.depth > line.depth);
    let tables = below.filter(|other| matches!(other.plan.operator, Operator::Scan(_)));

    if matches!(exchange.reason, ExchangeReason::Join { .. })
        && let Ok(only) = tables.exactly_one()
    {
        return format!("{} rows", possessive(&only.name));
    }
    "rows".into()
}

fn for_exchange(exchange: &Exchange, rows: &str, rules: PlanRules) -> String {
    if let ExchangeReason::WriteEnded = exchange.reason {
        return "no row moves: the root job only waits for the write's tasks".into();
    }
    let action = match &exchange.route {
        Route::Gather => format!("{rows} are gathered"),
        Route::Broadcast => format!("{rows} are broadcast"),
        Route::Hash { buckets: 1 } => {
            format!("{rows} are hashed, though at degree 1 one worker gets them all")
        }
        Route::Hash { buckets } if rules.is_ob4() => {
            format!("{rows} are hashed among {buckets} workers")
        }
        Route::Hash { buckets } => format!("{rows} are hashed into {buckets} slices"),
        Route::HybridHash {
            buckets,
            popular,
            side,
        } => {
            let fate = match side {
                Side::Left => "copied to",
                Side::Right => "dealt out among",
            };
            let values = counted(popular.len(), "popular value");
            format!(
                "{rows} are hashed among {buckets} workers, but those of {values} are {fate} all"
            )
        }
        Route::PartitionKey(table) => {
            format!("{rows} go to {} partitions", possessive(&table.schema.name))
        }
        Route::Keep { .. } => format!("{rows} are kept on the servers that made them"),
    };

    let cause = match &exchange.reason {
        ExchangeReason::TempTable { readers: 1 } => {
            "every round of the recursion must read the same rows".into()
        }
        ExchangeReason::TempTable { readers } => format!(
            "{readers} operators read this subquery, which runs once because it is dear or its rows could vary"
        ),
        ExchangeReason::Result => "the result goes to the session".into(),
        ExchangeReason::Write | ExchangeReason::WriteEnded => {
            "the write runs in the root job".into()
        }
        ExchangeReason::MergeSort => "one task merges the sorted rows".into(),
        ExchangeReason::Limit => "one task counts the rows for LIMIT".into(),
        ExchangeReason::SemiJoinLookup => {
            "one task looks the rows up, so that none is found twice".into()
        }
        ExchangeReason::ManyLookups => {
            "looking them up there costs less than calling for their matches".into()
        }
        ExchangeReason::Recursion => "a recursive CTE runs in one task".into(),
        ExchangeReason::UnionInOneTask => "the union's branches meet in one task".into(),
        ExchangeReason::UnionByHash => {
            "the union's branches must be divided among tasks alike".into()
        }
        ExchangeReason::ScalarAggregate => "an aggregate with no GROUP BY ends in one task".into(),
        ExchangeReason::UnpartitionedWindow => {
            "a window with no PARTITION BY runs in one task".into()
        }
        ExchangeReason::Grouping(input) => {
            format!("the grouping does not include {}", key_of(input))
        }
        ExchangeReason::Window(input) => format!(
            "the window's PARTITION BY does not include {}",
            key_of(input)
        ),
        ExchangeReason::Join {
            obstacle: Some(obstacle),
            ..
        } => for_obstacle(obstacle),
        ExchangeReason::Join {
            obstacle: None,
            hinted: true,
            ..
        } => "the join could run in place, but a hint asks for this".into(),
        ExchangeReason::Join {
            obstacle: None,
            hinted: false,
            ..
        } => "the join could run in place, but the whole plan costs less this way".into(),
    };
    format!("{action}: {cause}")
}

fn for_obstacle(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::NoEquality => {
            "the join has no equality to divide its rows by, so any two rows may have to meet"
                .into()
        }
        Obstacle::NotOnKeys(inputs) => {
            format!(
                "the join is not on {}",
                inputs.iter().map(key_of).unique().format(", nor on ")
            )
        }
        Obstacle::DifferentDistributions([left, right]) => {
            format!(
                "the join's left side is {}, and its right side is {}",
                whereabouts(left),
                whereabouts(right)
            )
        }
        Obstacle::LeadersApart {
            partition,
            servers: [first, second],
        } => {
            format!(
                "the tables are partitioned alike, but {partition}'s leaders are on servers {first} and {second}"
            )
        }
    }
}

/// The key that decides which task has a row.
fn key_of(distribution: &Distribution) -> String {
    match distribution {
        Distribution::Partitioned(table)
            if table.partition_count() == 1 && table.schema.scheme.columns.is_empty() =>
        {
            format!(
                "a partition key, since {} has none and its workers read it by blocks",
                table.schema.name
            )
        }
        Distribution::Partitioned(table) => {
            format!(
                "{} partition key, {}",
                possessive(&table.schema.name),
                key_columns(&table.schema)
            )
        }
        Distribution::Hashed | Distribution::OnServer(_) => {
            "the key that an earlier exchange hashed the rows by".into()
        }
    }
}

fn key_columns(schema: &TableSchema) -> String {
    let names = schema
        .scheme
        .columns
        .iter()
        .map(|&position| &schema.columns[position].name);
    match names.exactly_one() {
        Ok(only) => only.to_string(),
        Err(several) => format!("({})", several.format(", ")),
    }
}

fn whereabouts(distribution: &Distribution) -> String {
    match distribution {
        Distribution::Partitioned(table) => {
            let scheme = &table.schema.scheme;
            let method = scheme.first_level.iter().map(method_and_key).join("");
            format!(
                "in {} {} partitions by {method}",
                possessive(&table.schema.name),
                scheme.len()
            )
        }
        Distribution::Hashed => "hashed by an earlier exchange".into(),
        Distribution::OnServer(server) => format!("all on server {server}"),
    }
}

/// Lists the cost of the whole plan under each strategy for one join, cheapest first.
fn compare_costs(
    alternatives: Option<Vec<Alternative>>,
    chosen: JoinStrategy,
    hinted: bool,
) -> String {
    let Some(alternatives) = alternatives else {
        return "the plan is too large for its other strategies to be costed".into();
    };

    // The search keeps only a few candidates for each operator, so it can miss the cheapest plan.
    let least_cost = alternatives
        .first()
        .map_or(0.0, |cheapest| cheapest.plan_cost.ceil());
    let describe = |alternative: &Alternative| {
        let cost = alternative.plan_cost.ceil();
        let note = if alternative.strategy != chosen {
            ""
        } else if hinted {
            " (chosen by a hint)"
        } else if cost > least_cost {
            " (chosen: the search, which is not exhaustive, missed the cheaper)"
        } else {
            " (chosen)"
        };
        format!(
            "{} {cost:.0}{note}",
            strategy_in_words(alternative.strategy)
        )
    };
    format!(
        "the whole plan's cost by strategy: {}",
        alternatives.iter().map(describe).format(", ")
    )
}

fn strategy_in_words(strategy: JoinStrategy) -> &'static str {
    match strategy {
        JoinStrategy::InPlace => "in place",
        JoinStrategy::Gather => "gather both",
        JoinStrategy::HashBoth => "hash both",
        JoinStrategy::Partition(Side::Left) => "PKEY left",
        JoinStrategy::Partition(Side::Right) => "PKEY right",
        JoinStrategy::Hash(Side::Left) => "hash left",
        JoinStrategy::Hash(Side::Right) => "hash right",
        JoinStrategy::Broadcast(Side::Left) => "broadcast left",
        JoinStrategy::Broadcast(Side::Right) => "broadcast right",
    }
}
