//! Picks the best trial, and sets them all out side by side.

use itertools::Itertools;

use super::Advice;
use super::trial::{Figures, Trial};
use super::workload::Workload;
use crate::catalog::TableSchema;
use crate::explain::grid::{bytes, grid, shortened, table, time};

/// A design must lower the score by this share to be worth moving the rows.
const LEAST_GAIN: f64 = 0.05;
/// A statement is said to get worse once its score rises by this factor.
const WORSE: f64 = 1.1;
const STATEMENT_COLUMNS: usize = 44;

/// The first trial is of the current design.
pub fn advice(workload: &Workload, trials: &[Trial]) -> Advice {
    let current = &trials[0];
    let rank = |trial: &Trial| {
        let handicap = if std::ptr::eq(trial, current) {
            1.0 - LEAST_GAIN
        } else {
            1.0
        };
        (trial.fullest.excess, handicap * trial.total().score())
    };
    let best = trials
        .iter()
        .reduce(|best, other| {
            if rank(other) < rank(best) {
                other
            } else {
                best
            }
        })
        .unwrap_or(current);
    let mut report = format!(
        "Designs:\n{}\nThe workload, by its weights:\n{}\n",
        designs(trials),
        measures(trials)
    );
    if std::ptr::eq(best, current) {
        report += "The current design is already the best of those tried.\n";
        return Advice {
            report,
            script: String::new(),
        };
    }
    report += &verdict(current, best);
    report += &regressions(workload, current, best);
    Advice {
        report,
        script: best.script.clone(),
    }
}

fn side_by_side(corner: &str, trials: &[Trial], rows: impl Iterator<Item = Vec<String>>) -> String {
    let header = line(corner, trials, |trial| trial.name.clone());
    grid(&[header].into_iter().chain(rows).collect_vec(), &[])
}

fn line(label: &str, trials: &[Trial], cell: impl Fn(&Trial) -> String) -> Vec<String> {
    [label.into()]
        .into_iter()
        .chain(trials.iter().map(cell))
        .collect()
}

fn designs(trials: &[Trial]) -> String {
    let rows = trials[0].tables().map(|table| {
        let TableSchema { database, name, .. } = &*table.schema;
        let current = layout(&table.schema);
        line(name, trials, |trial| {
            match trial
                .designed
                .table(database, name)
                .map(|table| layout(&table.schema))
            {
                Ok(own) if own == current && !std::ptr::eq(trial, &trials[0]) => "the same".into(),
                own => own.unwrap_or_default(),
            }
        })
    });
    side_by_side("TABLE", trials, rows)
}

fn layout(schema: &TableSchema) -> String {
    let scheme = &schema.scheme;
    let rules = scheme
        .first_level
        .iter()
        .chain(scheme.second_level.first().map(|rule| &**rule));
    match rules
        .map(|rule| format!("{}({})", rule.method.name(), rule.keys_sql.replace('`', "")))
        .join(", ")
    {
        _ if schema.duplicate => "duplicate".into(),
        rules if rules.is_empty() => "not partitioned".into(),
        rules => format!("{rules} x{}", scheme.len()),
    }
}

fn measures(trials: &[Trial]) -> String {
    let total =
        |label: &str, cell: fn(Figures) -> String| line(label, trials, |trial| cell(trial.total()));
    let rows = [
        total("bytes across servers", |all| {
            bytes(all.bytes_remote as usize)
        }),
        total("tasks", |all| format!("{:.0}", all.tasks)),
        total("partitions read", |all| format!("{:.0}", all.partitions)),
        total("rows scanned", |all| format!("{:.0}", all.rows_scanned)),
        line("fullest server's share", trials, |trial| {
            let remark = if trial.fullest.excess > 0.0 {
                " (uneven)"
            } else {
                ""
            };
            format!("{:.0}%{remark}", 100.0 * trial.fullest.share)
        }),
        total("time (modelled)", |all| time(all.modelled_us as u64)),
    ];
    side_by_side("MEASURE", trials, rows.into_iter())
}

fn verdict(current: &Trial, best: &Trial) -> String {
    let (before, after) = (current.total(), best.total());
    let change = |before: f64, after: f64| match before > 0.0 {
        true => format!("{:+.0}%", 100.0 * (after - before) / before),
        false => format!("from none to {after:.0}"),
    };
    format!(
        "{} is best: bytes across servers {}, tasks {}, fullest server {:.0}% of the rows (now {:.0}%).\n",
        crate::explain::grid::one_line(&best.name),
        change(before.bytes_remote, after.bytes_remote),
        change(before.tasks, after.tasks),
        100.0 * best.fullest.share,
        100.0 * current.fullest.share
    )
}

fn regressions(workload: &Workload, current: &Trial, best: &Trial) -> String {
    let pairs = workload
        .0
        .iter()
        .zip(current.runs.iter().zip(&best.runs))
        .map(|(step, (a, b))| (step, a.figures, b.figures));
    let worse = pairs
        .filter(|(_, before, after)| after.score() > WORSE * before.score())
        .map(|(step, before, after)| {
            let both =
                |cell: &dyn Fn(Figures) -> String| format!("{} -> {}", cell(before), cell(after));
            vec![
                step.line.to_string(),
                shortened(&step.sql.split_whitespace().join(" "), STATEMENT_COLUMNS),
                both(&|run| bytes((run.bytes_remote / step.weight) as usize)),
                both(&|run| format!("{:.0}", run.tasks / step.weight)),
                both(&|run| format!("{:.0}", run.partitions / step.weight)),
            ]
        });
    match worse.collect_vec() {
        rows if rows.is_empty() => "No statement gets worse.\n".into(),
        rows => format!(
            "\nStatements that get worse, for one run:\n{}",
            table("LINE|STATEMENT|BYTES|TASKS|PARTITIONS", rows)
        ),
    }
}
