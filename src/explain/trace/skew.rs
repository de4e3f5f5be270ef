//! Finds a task that read far more than its share, and the partition or key value to blame. It goes by
//! rows and never by time, so a busy machine makes no skew.

use itertools::Itertools;

use crate::catalog::PartitionBound;
use crate::explain::grid::shortened;
use crate::explain::names::Names;
use crate::explain::outline::Line;
use crate::expr::{Expr, evaluate_all, filter_rows};
use crate::plan::{ChildJob, JobGraph, JobId, Operator, Route, Scan, ScanColumn};
use crate::scheduler::Trace;
use crate::vector::{Batch, ColumnId, KeyTable, mix};

/// A load is lopsided at this many times the mean of the others, and this many rows above it. Chance
/// alone does not give both.
const RATIO: f64 = 2.5;
const EXCESS_ROWS: f64 = 200.0;

/// A key value is blamed for a load if it makes up this share of it.
const BLAMED_SHARE: f64 = 0.3;
const SAMPLE_ROWS: usize = 4096;
const VALUE_WIDTH: usize = 40;

/// Whether the load at `at` dwarfs the others. Empty ones do not count, as a table often has
/// partitions ready for rows to come.
fn is_lopsided(loads: &[usize], at: usize) -> bool {
    let others = loads
        .iter()
        .filter(|&&load| load > 0)
        .count()
        .saturating_sub(1)
        .max(1);
    let (load, mean) = (
        loads[at] as f64,
        (loads.iter().sum::<usize>() - loads[at]) as f64 / others as f64,
    );
    loads.len() > 1 && load >= RATIO * mean && load >= mean + EXCESS_ROWS
}

fn percent(part: f64, whole: usize) -> String {
    format!("{:.0}%", (100.0 * part / whole as f64).min(100.0))
}

pub struct Skew<'a> {
    pub graph: &'a JobGraph,
    pub lines: &'a [Line<'a>],
    pub trace: &'a Trace,
}

impl Skew<'_> {
    pub fn finding(&self, id: JobId) -> Option<String> {
        let (job, tasks) = (&self.graph.jobs[id], &self.trace.jobs[id].tasks);
        let is_broadcast = |child: JobId| {
            self.graph.jobs[child]
                .exchange()
                .is_some_and(|exchange| matches!(exchange.route, Route::Broadcast))
        };
        let broadcasts = job.children.iter().filter(|child| is_broadcast(child.job));
        let shared: usize = broadcasts
            .map(|&ChildJob { job: child, .. }| self.rows_out(child))
            .sum();
        let loads = tasks
            .iter()
            .map(|task| task.rows_in.saturating_sub(shared))
            .collect_vec();
        let number = loads.iter().position_max()?;
        let (group, load) = (tasks[number].granule, loads[number]);
        if tasks.len() > 1 && !is_lopsided(&loads, number) {
            return None;
        }
        let overfull = self.trace.jobs[id]
            .operators
            .iter()
            .filter_map(|&operator| {
                let Operator::Scan(scan) = &self.lines[operator].plan.operator else {
                    return None;
                };
                overfull(
                    scan,
                    scan.partition_in(group, job.placements.len())?,
                    self.trace.operators[operator].scanned,
                )
            });
        let mut causes = overfull.unique().collect_vec();
        if tasks.len() == 1 {
            return (!causes.is_empty())
                .then(|| format!("Skew: job {id} is one task, and {}.", causes.join("; ")));
        }
        causes.extend(
            job.children
                .iter()
                .filter_map(|&ChildJob { job: child, .. }| self.crowded(child, group, load)),
        );
        let share = percent(load as f64, loads.iter().sum());
        let skewed = format!(
            "Skew: in job {id}, task {number} read {share} of the rows of {} tasks",
            tasks.len()
        );
        // A filter that passes over most of the other partitions is no fault of the data.
        let shuffled = job.children.iter().any(|&ChildJob { job: child, .. }| {
            !is_broadcast(child) && self.rows_out(child) >= load / 2
        });
        match causes.is_empty() {
            true => shuffled.then(|| format!("{skewed}, as the exchange sent them to its slice.")),
            false => Some(format!("{skewed}: {}.", causes.join("; "))),
        }
    }

    fn rows_out(&self, job: JobId) -> usize {
        self.trace.jobs[job].total(|task| task.rows_out)
    }

    /// Blames a value of the keys that a child job's rows were routed by, where one scan gives those.
    fn crowded(&self, child: JobId, group: usize, load: usize) -> Option<String> {
        let exchange = self.graph.jobs[child]
            .exchange()
            .filter(|exchange| !exchange.keys.is_empty())?;
        let columns = exchange.keys.iter().flat_map(Expr::columns).collect_vec();
        let scan = self
            .lines
            .iter()
            .find_map(|line| match &line.plan.operator {
                Operator::Scan(scan)
                    if columns.iter().all(|&id| scan.position_of(id).is_some()) =>
                {
                    Some(scan)
                }
                _ => None,
            })?;
        let stored = sample(scan, &scan.partitions)?;
        let read = scan
            .columns
            .iter()
            .map(|&ScanColumn { id, position }| (id, stored.vectors[position].clone()));
        let read = Batch::new(read, stored.rows);
        let filters = scan
            .filters
            .iter()
            .filter(|test| !test.is_volatile())
            .cloned()
            .collect_vec();
        let passed =
            read.take(&filter_rows(&filters, &read, (0..read.rows as u32).collect()).ok()?);
        let names = Names::new(&self.graph.columns, self.lines);
        let (value, share) = commonest(&exchange.keys, &passed, |key| names.expr(key))?;
        let target = match &exchange.route {
            Route::PartitionKey(table) => {
                format!(
                    "{} partition {}",
                    table.schema.name, table.schema.scheme.names[group]
                )
            }
            _ => "one slice".into(),
        };
        (share * self.rows_out(child) as f64 >= BLAMED_SHARE * load as f64).then(|| {
            format!(
                "about {} of job {child}'s rows have {value}, and go to {target}",
                percent(share, 1)
            )
        })
    }
}

/// Blames a partition that holds far more than its table's others, unless the scan read little of it.
fn overfull(scan: &Scan, partition: usize, scanned: usize) -> Option<String> {
    let (table, schema, scheme) = (&scan.table, &scan.table.schema, &scan.table.schema.scheme);
    let sizes = table
        .partitions
        .iter()
        .map(|partition| partition.rows())
        .collect_vec();
    if !is_lopsided(&sizes, partition) || scanned < sizes[partition] / 2 {
        return None;
    }
    let keys = scheme
        .columns
        .iter()
        .map(|&at| Expr::column(ColumnId(at as u32), schema.columns[at].ty))
        .collect_vec();
    let name = |key: &Expr| key.display(&|id| schema.columns[id.0 as usize].name.clone());
    let (value, share) = commonest(&keys, &sample(scan, &[partition])?, name)?;
    let cause = match &scheme.first_level.as_ref()?.parts[scheme.level_positions(partition).0].bound
    {
        _ if share >= BLAMED_SHARE => format!("{} of them have {value}", percent(share, 1)),
        PartitionBound::LessThan(limits) if limits.contains(&None) => {
            "its range is open, up to MAXVALUE".into()
        }
        PartitionBound::Default => "it takes every value that is not listed".into(),
        _ => "no one key value stands out".into(),
    };
    Some(format!(
        "{} partition {} is overfull, with {} of the table's rows ({cause})",
        schema.name,
        scheme.names[partition],
        percent(sizes[partition] as f64, table.rows())
    ))
}

/// Rows of some partitions, with columns numbered by position. They are picked by hash, as a fixed
/// stride could fall in step with the data.
fn sample(scan: &Scan, partitions: &[usize]) -> Option<Batch> {
    let segments = partitions
        .iter()
        .flat_map(|&at| &scan.table.partitions[at].segments)
        .collect_vec();
    let one_in = segments
        .iter()
        .map(|segment| segment.live_rows)
        .sum::<usize>()
        .div_ceil(SAMPLE_ROWS) as u64;
    let picks = segments.iter().zip(0..).map(|(segment, at)| {
        let picked =
            |&row: &u32| mix(mix(0, at), row.into()).is_multiple_of(one_in) && segment.is_live(row);
        segment
            .chunk
            .batch()
            .take(&(0..segment.chunk.rows as u32).filter(picked).collect_vec())
    });
    Batch::concat(&picks.collect_vec())
}

/// The keys' most frequent values, as a condition, and the share of the rows that have them.
fn commonest(keys: &[Expr], rows: &Batch, name: impl Fn(&Expr) -> String) -> Option<(String, f64)> {
    let values = evaluate_all(keys, rows).ok().filter(|_| rows.rows > 0)?;
    let mut table = KeyTable::new(keys.iter().map(|key| key.ty.collation()), rows.rows);
    let (numbers, firsts) = table.insert(&values, rows.rows);
    let mut counts = vec![0; firsts.len()];
    numbers
        .iter()
        .for_each(|&number| counts[number as usize] += 1);
    let most = counts.iter().position_max()?;
    let mut tests =
        keys.iter()
            .zip(&values)
            .map(|(key, values)| match values.value(firsts[most] as usize) {
                value if value.is_null() => format!("{} IS NULL", name(key)),
                value => format!(
                    "{} = {}",
                    name(key),
                    shortened(&value.to_sql(key.ty), VALUE_WIDTH)
                ),
            });
    Some((
        tests.join(" AND "),
        f64::from(counts[most]) / rows.rows as f64,
    ))
}
