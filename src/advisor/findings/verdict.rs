//! Says in a sentence what the best design does, and what it gains.

use itertools::Itertools;

use super::layout::{layout, partitioning};
use super::reasons::list;
use crate::advisor::report::figures::{amount_of, percentage};
use crate::advisor::score::term;
use crate::advisor::trial::Trial;

/// A share must change by this much, and an amount by this part of itself, to be named as a gain.
const MIN_SHARE_GAIN: f64 = 0.03;
const MIN_AMOUNT_GAIN: f64 = 0.1;

/// More tables than this are counted, and not named.
const MAX_TABLES_IN_VERDICT: usize = 3;

/// Sums up the changes, as in `Put 8 tables in the table group by_warehouse and duplicate item`.
pub fn changes(current: &Trial, best: &Trial) -> String {
    let mut groups = Vec::new();
    let mut grouped = Vec::new();
    let mut duplicated = Vec::new();
    let mut repartitioned = Vec::new();
    let mut reindexed = Vec::new();
    for (old, new) in current.design.tables().zip(best.design.tables()) {
        let schema = &new.table.schema;
        let has_new_partitions = partitioning(&old.table.schema) != partitioning(schema);
        let has_new_group = old.table.schema.table_group != schema.table_group;
        match &schema.table_group {
            _ if has_new_partitions && schema.duplicate => duplicated.push(schema.name.as_str()),
            Some(group) if has_new_partitions || has_new_group => {
                groups.push(group);
                grouped.push(schema.name.as_str());
            }
            _ if has_new_partitions || has_new_group => repartitioned.push(schema.name.as_str()),
            _ if layout(&old.table) != layout(&new.table) => reindexed.push(schema.name.as_str()),
            _ => {}
        }
    }

    let mut changes = Vec::new();
    match groups.into_iter().unique().collect_vec()[..] {
        [] => {}
        [group] => changes.push(format!(
            "put {} in the table group {group}",
            tables(grouped)
        )),
        ref several => changes.push(format!(
            "put {} in {} table groups",
            tables(grouped),
            several.len()
        )),
    }
    for (verb, names) in [
        ("partition", repartitioned),
        ("move indexes of", reindexed),
        ("duplicate", duplicated),
    ] {
        if !names.is_empty() {
            changes.push(format!("{verb} {}", tables(names)));
        }
    }

    let mut sentence = match changes.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{}, and {last}", others.join(", ")),
        Some((only, _)) => only.clone(),
        None => "change the partitions' bounds".into(),
    };
    sentence[..1].make_ascii_uppercase();
    sentence
}

fn tables(names: Vec<&str>) -> String {
    if names.len() > MAX_TABLES_IN_VERDICT {
        return amount_of(names.len() as f64, "table");
    }
    list(names)
}

/// Names the two plainest gains.
pub fn gains(current: &Trial, best: &Trial) -> String {
    let mut gains = Vec::new();
    let mut add_share = |what: &str, before: f64, after: f64| {
        if before - after >= MIN_SHARE_GAIN {
            gains.push(format!(
                "{what} from {} to {}",
                percentage(before),
                percentage(after)
            ));
        }
    };
    let two_phase = |trial: &Trial| 1.0 - trial.totals.one_phase_share().unwrap_or(1.0);
    let servers = best.traffic.len() as f64;
    add_share(
        "two-phase commits fall",
        two_phase(current),
        two_phase(best),
    );
    add_share(
        "the busiest server's share of the work falls",
        current.score.load_skew / servers,
        best.score.load_skew / servers,
    );
    add_share(
        "the fullest server's share of the data falls",
        current.score.storage_skew / servers,
        best.score.storage_skew / servers,
    );

    // An amount goes before the shares of the servers, if it is a fair part of what the workload does.
    let before = current.totals.work;
    let after = best.totals.work;
    let terms = current.score.terms().into_iter().zip(best.score.terms());
    let savings = terms.filter(|(old, _)| {
        [
            term::BYTES,
            term::ROUND_TRIPS,
            term::PARTITIONS,
            term::ROWS_READ,
        ]
        .contains(&old.name)
    });
    let greatest = savings
        .max_by(|a, b| (a.0.points() - a.1.points()).total_cmp(&(b.0.points() - b.1.points())));
    if let Some((old, new)) = greatest
        && old.points() - new.points() >= MIN_AMOUNT_GAIN * before.points().min(after.points())
    {
        let place = usize::from(two_phase(current) - two_phase(best) >= MIN_SHARE_GAIN);
        gains.insert(
            place,
            format!(
                "{} fall by {}",
                old.name,
                percentage(1.0 - new.amount / old.amount)
            ),
        );
    }

    if best.score.points() > current.score.points() {
        return "the score rises, but it does not count what oversized partitions and deleting old rows cost".into();
    }
    if gains.is_empty() {
        return format!(
            "the score falls by {}",
            percentage(1.0 - best.score.points() / current.score.points())
        );
    }
    let mut text = gains.iter().take(2).join(", and ");
    if two_phase(best) - two_phase(current) >= MIN_SHARE_GAIN {
        text += &format!(
            ", though two-phase commits rise from {} to {}",
            percentage(two_phase(current)),
            percentage(two_phase(best))
        );
    }
    text
}
