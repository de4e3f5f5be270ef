//! Finds a task that read far more than its share of a job's rows, and the partition or key value to
//! blame. It goes by rows and never by time, so a busy machine is not mistaken for skew.

use itertools::Itertools;

use super::heavy_hitter::{heavy_hitter, sample};
use super::query::TracedQuery;
use crate::catalog::PartitionBound;
use crate::explain::names::Names;
use crate::expr::{Expr, filter_rows};
use crate::plan::{Granule, JobId, Operator, Route, Scan};
use crate::vector::{Batch, ColumnId};

/// A load is skewed when it is both this many times the mean of the others, and this many rows above
/// that mean. Chance alone does not give both.
const SKEW_RATIO: f64 = 2.5;
const SKEW_ROWS: f64 = 200.0;

/// A key value is blamed for a load if it makes up this share of it.
const BLAMED_SHARE: f64 = 0.3;

/// Returns the finding for one job, if its busiest task is skewed.
pub fn finding(query: &TracedQuery, id: JobId) -> Option<String> {
    let tasks = &query.trace.jobs[id].tasks;
    let children = query.graph.jobs[id].children.iter().map(|child| child.job);
    let (broadcasts, shuffles): (Vec<JobId>, Vec<JobId>) =
        children.partition(|&child| is_broadcast(query, child));

    let loads = loads(query, id, &broadcasts);
    let busiest = loads.iter().position_max()?;
    let granules = &query.granules_of_tasks(id).swap_remove(busiest);
    let load = loads[busiest];

    // A job's only task has no others to be compared with, but its partition has, if it has just one.
    if tasks.len() == 1 {
        let causes = overfull_partitions(query, id, granules).join("; ");
        if causes.is_empty() || granules.len() > 1 {
            return None;
        }
        return Some(format!("Skew: job {id} is one task, and {causes}."));
    }
    if !is_skewed(&loads, busiest) {
        return None;
    }

    // Blame the partitions that the task scanned, or the keys that exchanges routed to it.
    let mut causes = overfull_partitions(query, id, granules);
    for &child in &shuffles {
        causes.extend(hot_key(query, child, granules, load));
    }
    let symptom = symptom(query, id, &loads, busiest);
    if !causes.is_empty() {
        return Some(format!("{symptom}: {}.", causes.join("; ")));
    }

    // With nothing to blame, it is skew only if an exchange brought the rows. Otherwise a filter has
    // let the scans skip most of the other partitions, which is no fault of the data.
    if shuffles.iter().any(|&job| rows_out(query, job) >= load / 2) {
        let receiver = if query.trace.rules.is_ob4() {
            "it"
        } else {
            "its slice"
        };
        return Some(format!(
            "{symptom}, as the exchange sent them to {receiver}."
        ));
    }
    None
}

/// Says how much the busiest task read, together with any that share its partitions.
fn symptom(query: &TracedQuery, id: JobId, loads: &[usize], busiest: usize) -> String {
    let blocks = query.graph.shares(id)[busiest].blocks;
    let sharers = blocks.map_or(1, |blocks| blocks.workers);
    let readers = if sharers == 1 {
        format!("task {busiest}")
    } else {
        let server = query.trace.jobs[id].tasks[busiest].server;
        format!("the {sharers} tasks on server {server}")
    };
    format!(
        "Skew: in job {id}, {readers} read {} of the rows of {} tasks",
        percent((sharers * loads[busiest]) as f64 / loads.iter().sum::<usize>() as f64),
        loads.len()
    )
}

/// Returns the rows that each of a job's tasks read, without those that say nothing of balance.
fn loads(query: &TracedQuery, id: JobId, broadcasts: &[JobId]) -> Vec<usize> {
    // Every task reads all of a broadcast.
    let broadcast_rows: usize = broadcasts.iter().map(|&job| rows_out(query, job)).sum();
    let tasks = query.trace.jobs[id].tasks.iter();
    let mut loads = tasks
        .map(|task| task.rows_in.saturating_sub(broadcast_rows))
        .collect_vec();

    // Workers that divide the same partitions by blocks differ only by where the blocks end.
    let shares = query.graph.shares(id);
    let mut first = 0;
    for sharers in shares.chunk_by(|a, b| a.blocks.is_some() && a.granules == b.granules) {
        if let Some(shared) = loads.get_mut(first..first + sharers.len()) {
            let mean = shared.iter().sum::<usize>() / shared.len();
            shared.fill(mean);
        }
        first += sharers.len();
    }
    loads
}

/// Whether the load at `position` dwarfs the others. Empty ones do not count, since a table often
/// has partitions ready for rows to come.
fn is_skewed(loads: &[usize], position: usize) -> bool {
    if loads.len() < 2 {
        return false;
    }
    let nonempty_loads = loads.iter().filter(|&&load| load > 0).count();
    let other_loads = nonempty_loads.saturating_sub(1).max(1);
    let other_rows = loads.iter().sum::<usize>() - loads[position];
    let mean = other_rows as f64 / other_loads as f64;

    let load = loads[position] as f64;
    load >= SKEW_RATIO * mean && load >= mean + SKEW_ROWS
}

fn is_broadcast(query: &TracedQuery, job: JobId) -> bool {
    let exchange = query.graph.jobs[job].exchange();
    exchange.is_some_and(|exchange| matches!(exchange.route, Route::Broadcast))
}

fn rows_out(query: &TracedQuery, job: JobId) -> usize {
    query.trace.jobs[job].total(|task| task.rows_out)
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Describes each overfull partition that the task with these granules scanned.
fn overfull_partitions(query: &TracedQuery, job: JobId, granules: &[Granule]) -> Vec<String> {
    let granule_count = query.graph.jobs[job].placements.len();
    let mut causes = Vec::new();
    for &operator in &query.trace.jobs[job].operators {
        let Operator::Scan(scan) = &query.lines[operator].plan.operator else {
            continue;
        };
        let scanned_rows = query.trace.operators[operator].scanned;
        for &granule in granules {
            if let Some(partition) = scan.partition_in(granule, granule_count) {
                causes.extend(overfull_partition(scan, partition, scanned_rows));
            }
        }
    }

    // A self-join scans the same partition twice.
    causes.into_iter().unique().collect()
}

/// Blames a partition that holds far more than its table's others, unless the scan read little of it.
fn overfull_partition(scan: &Scan, partition: usize, scanned_rows: usize) -> Option<String> {
    let table = scan.partitioned_table();
    let schema = &table.schema;
    let sizes = table.partitions.iter().map(|p| p.rows()).collect_vec();
    if !is_skewed(&sizes, partition) || scanned_rows < sizes[partition] / 2 {
        return None;
    }

    // Find the most frequent partition key in it.
    let column_at =
        |&position: &usize| Expr::column(ColumnId(position as u32), schema.columns[position].ty);
    let keys = schema.scheme.columns.iter().map(column_at).collect_vec();
    let name_of = |key: &Expr| key.display(&|id| schema.columns[id.0 as usize].name.clone());
    let hitter = heavy_hitter(&keys, &sample(table, &[partition])?, name_of)?;

    // If no value is frequent enough, the partition's bound may be what lets so many rows in.
    let (position, _) = schema.scheme.level_positions(partition);
    let bound = &schema.scheme.first_level.as_ref()?.parts[position].bound;
    let cause = if hitter.share >= BLAMED_SHARE {
        let share = percent(hitter.share);
        format!("{share} of them have {}", hitter.condition)
    } else {
        match bound {
            PartitionBound::LessThan(limits) if limits.contains(&None) => {
                "its range is open, up to MAXVALUE".into()
            }
            PartitionBound::Default => "it takes every value that is not listed".into(),
            _ => "no one key value stands out".into(),
        }
    };

    Some(format!(
        "{} partition {} is overfull, with {} of the table's rows ({cause})",
        schema.name,
        schema.scheme.names[partition],
        percent(sizes[partition] as f64 / table.rows() as f64)
    ))
}

/// Blames a value of the keys by which a child job routed its rows, if that value alone would make
/// up much of a task's `load`.
fn hot_key(query: &TracedQuery, child: JobId, granules: &[Granule], load: usize) -> Option<String> {
    let exchange = query.graph.jobs[child].exchange()?;

    // A hybrid hash deals out the rows of a popular value, so that is not to blame.
    if exchange.keys.is_empty() || matches!(exchange.route, Route::HybridHash { .. }) {
        return None;
    }

    // The slices are gone by now, so the keys are sampled again from the table that they came from.
    let scan = scan_with_columns_of(query, &exchange.keys)?;
    let names = Names::new(query.graph, &query.lines);
    let hitter = heavy_hitter(&exchange.keys, &sample_scan(scan)?, |key| names.expr(key))?;
    if hitter.share * (rows_out(query, child) as f64) < BLAMED_SHARE * load as f64 {
        return None;
    }

    let destination = match (&exchange.route, granules) {
        (Route::PartitionKey(table), &[granule]) => {
            let schema = &table.schema;
            format!("{} partition {}", schema.name, schema.scheme.names[granule])
        }
        (Route::PartitionKey(table), _) => format!("one partition of {}", table.schema.name),
        _ if query.trace.rules.is_ob4() => "one worker".into(),
        _ => "one slice".into(),
    };
    Some(format!(
        "about {} of job {child}'s rows have {}, and go to {destination}",
        percent(hitter.share),
        hitter.condition
    ))
}

/// Finds a scan that gives every column that `keys` read.
fn scan_with_columns_of<'a>(query: &TracedQuery<'a>, keys: &[Expr]) -> Option<&'a Scan> {
    let columns = keys.iter().flat_map(Expr::columns).collect_vec();
    for line in &query.lines {
        if let Operator::Scan(scan) = &line.plan.operator
            && columns.iter().all(|&id| scan.position_of(id).is_some())
        {
            return Some(scan);
        }
    }
    None
}

/// Returns a sample of the rows that a scan gives, unless its partitions are not the table's.
fn sample_scan(scan: &Scan) -> Option<Batch> {
    if scan.store().is_global_index() {
        return None;
    }
    let stored = sample(&scan.table, &scan.partitions)?;
    let columns = scan
        .columns
        .iter()
        .map(|column| (column.id, stored.vectors[column.position].clone()));
    let batch = Batch::new(columns, stored.rows);

    // A volatile filter is left out, since running it again could have effects.
    let mut filters = scan.filters.clone();
    filters.retain(|filter| !filter.is_volatile());
    let all_rows = (0..batch.rows as u32).collect();
    let passing_rows = filter_rows(&filters, &batch, all_rows).ok()?;
    Some(batch.take(&passing_rows))
}
