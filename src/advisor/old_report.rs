//! Picks the best trial, and writes the report.
//!
//! The report has a table of the designs and a table of their metrics, each with a column for each
//! trial. Then comes the verdict, and a list of the statements that the best design makes worse.

use itertools::Itertools;

use super::Advice;
use super::metrics::Metrics;
use super::trial::Trial;
use super::workload::Workload;
use crate::catalog::{PartitionRule, TableSchema};
use crate::explain::grid::Grid;
use crate::explain::wording::{bytes, one_line, shortened, time};

/// A design must lower the current score by this share to be worth moving the rows.
const MIN_DESIGN_GAIN: f64 = 0.05;

/// A statement is said to get worse if its score rises by more than this factor.
const REGRESSION_FACTOR: f64 = 1.1;

/// A statement's text is cut to this width in the report.
const STATEMENT_WIDTH: usize = 44;

pub fn advice(workload: &Workload, current: &Trial, alternatives: &[Trial]) -> Advice {
    let mut trials = vec![current];
    trials.extend(alternatives);

    let mut report = String::from("Designs:\n");
    report += &designs_table(current, alternatives);
    report += "\nThe workload's totals, with each statement multiplied by its weight:\n";
    report += &metrics_table(&trials);
    report += &format!("{}\n\n", Metrics::score_formula());

    let Some(best) = best_alternative(current, alternatives) else {
        report += "The current design is already the best of those tried.\n";
        report += "In a table with a primary key, a column that allows NULL is not tried as the \
                   partition key.\n";
        return Advice {
            report,
            script: String::new(),
        };
    };
    report += &verdict(current, best);
    report += &regressions(workload, current, best);
    Advice {
        report,
        script: best.script.clone(),
    }
}

/// Returns the best trial, or `None` if that is the current design's. Balance is compared first,
/// and then the score. A tie goes to the earlier trial.
fn best_alternative<'a>(current: &Trial, alternatives: &'a [Trial]) -> Option<&'a Trial> {
    let mut best = None;
    let mut excess_to_beat = current.fullest.excess;
    let mut score_to_beat = (1.0 - MIN_DESIGN_GAIN) * current.total.score();
    for trial in alternatives {
        let excess = trial.fullest.excess;
        let score = trial.total.score();
        if excess < excess_to_beat || (excess == excess_to_beat && score < score_to_beat) {
            best = Some(trial);
            excess_to_beat = excess;
            score_to_beat = score;
        }
    }
    best
}

/// Shows how each design partitions each table that the workload reads.
fn designs_table(current: &Trial, alternatives: &[Trial]) -> String {
    let mut headings = vec!["TABLE", &current.name];
    headings.extend(alternatives.iter().map(|trial| trial.name.as_str()));

    let mut grid = Grid::new(&headings);
    for table in &current.tables_read {
        let schema = &table.schema;
        let current_layout = layout(schema);
        let mut row = vec![schema.name.clone(), current_layout.clone()];
        for trial in alternatives {
            let cell = match trial.catalog.table(&schema.database, &schema.name) {
                Ok(changed) if layout(&changed.schema) == current_layout => "unchanged".into(),
                Ok(changed) => layout(&changed.schema),
                // A user's design may have replaced the table with a view.
                Err(_) => String::new(),
            };
            row.push(cell);
        }
        grid.push(row);
    }
    grid.render()
}

/// Describes a table's partitioning in brief, as in `hash(customer_id) x8`.
fn layout(schema: &TableSchema) -> String {
    if schema.duplicate {
        return "duplicate".into();
    }
    let scheme = &schema.scheme;
    let Some(first_level) = &scheme.first_level else {
        return "not partitioned".into();
    };

    let mut levels = method_and_key(first_level);
    if let Some(second_level) = scheme.second_level.first() {
        levels += &format!(", {}", method_and_key(second_level));
    }
    format!("{levels} x{}", scheme.len())
}

fn method_and_key(rule: &PartitionRule) -> String {
    format!("{}({})", rule.method.name(), rule.keys_sql.replace('`', ""))
}

/// Shows what each trial measured.
fn metrics_table(trials: &[&Trial]) -> String {
    let row = |label: &str, cell: fn(&Trial) -> String| {
        let mut row = vec![label.to_string()];
        row.extend(trials.iter().map(|trial| cell(trial)));
        row
    };
    let headings = row("MEASURE", |trial| trial.name.clone());
    let rows = vec![
        row("bytes across servers", |trial| {
            bytes(trial.total.bytes_remote as usize)
        }),
        row("tasks", |trial| format!("{:.0}", trial.total.tasks)),
        row("partitions read", |trial| {
            format!("{:.0}", trial.total.partitions_read)
        }),
        row("rows scanned", |trial| {
            format!("{:.0}", trial.total.rows_scanned)
        }),
        row("score (less is better)", |trial| {
            format!("{:.0}", trial.total.score())
        }),
        row("fullest server's share", fullest_share),
        row("time (modelled)", |trial| {
            time(trial.total.modelled_us as u64)
        }),
    ];
    Grid { headings, rows }.render()
}

fn fullest_share(trial: &Trial) -> String {
    let mut text = percentage(trial.fullest.share);
    if trial.fullest.is_uneven() {
        text += " (uneven)";
    }
    text
}

fn percentage(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Names the best design, and says in one line how it differs from the current one.
fn verdict(current: &Trial, best: &Trial) -> String {
    format!(
        "{} is best: bytes across servers {}, tasks {}, fullest server {} of the rows (now {}).\n",
        one_line(&best.name),
        relative_change(current.total.bytes_remote, best.total.bytes_remote),
        relative_change(current.total.tasks, best.total.tasks),
        percentage(best.fullest.share),
        percentage(current.fullest.share)
    )
}

fn relative_change(before: f64, after: f64) -> String {
    if before > 0.0 {
        format!("{:+.0}%", 100.0 * (after - before) / before)
    } else {
        format!("from none to {after:.0}")
    }
}

/// Lists the statements that the best design makes worse.
fn regressions(workload: &Workload, current: &Trial, best: &Trial) -> String {
    let mut grid = Grid::new(&["LINE", "STATEMENT", "BYTES", "TASKS", "PARTITIONS"]);
    for (number, statement) in workload.statements.iter().enumerate() {
        let before = current.runs[number].metrics;
        let after = best.runs[number].metrics;

        // The scores are weighted, so that a statement of weight 0 is never listed.
        let score_before = before.weighted(statement.weight).score();
        let score_after = after.weighted(statement.weight).score();
        if score_after <= REGRESSION_FACTOR * score_before {
            continue;
        }

        let sql = statement.sql.split_whitespace().join(" ");
        let bytes_before = bytes(before.bytes_remote as usize);
        let bytes_after = bytes(after.bytes_remote as usize);
        grid.push(vec![
            statement.line.to_string(),
            shortened(&sql, STATEMENT_WIDTH),
            format!("{bytes_before} -> {bytes_after}"),
            format!("{} -> {}", before.tasks, after.tasks),
            format!("{} -> {}", before.partitions_read, after.partitions_read),
        ]);
    }

    if grid.rows.is_empty() {
        return "No statement gets worse.\n".into();
    }
    format!(
        "\nStatements that get worse, with the figures for one run of each:\n{}",
        grid.render()
    )
}
