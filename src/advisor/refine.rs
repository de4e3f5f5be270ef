//! Improves a design by trials, where estimates are not to be trusted.
//!
//! Where a transaction's rows lie follows from their keys, and is estimated well. The bytes that a report's
//! joins and groups move follow from guesses at their sizes, which can be ten times off. So if those bytes
//! matter, each small change to the best design is really made, and is kept if it measures better.

use std::sync::Arc;

use super::migration::alter_script;
use super::refusal::unless_refused;
use super::search::{Layout, Position, Search};
use super::trial::{Judge, Trial, is_scaled};
use crate::catalog::{Catalog, Table};
use crate::error::Result;

/// Bytes matter if they make up this share of the score.
const MIN_BYTES_SHARE: f64 = 0.15;

/// A change has to lower the score by this share, since a trial has some luck in it.
const MIN_GAIN: f64 = 0.01;

/// These trials run only so many samples of each kind of transaction.
const SAMPLES_EACH: usize = 2;

/// They stop after so many, or once they have moved and read so many rows, or run so many statements.
const MAX_TRIALS: usize = 24;
const MAX_ROWS: f64 = 1e8;
const MAX_STATEMENTS: usize = 20_000;

/// The name of a design while it is being refined.
const NAME: &str = "being refined";

/// Returns a better design than `start`, whose trial is `trial`, if it finds one.
pub fn refine(
    search: &mut Search,
    judge: &mut Judge,
    start: &Position,
    trial: &Trial,
) -> Result<Option<Position>> {
    let tables = search.evidence.tables;
    let profile = search.evidence.profile;
    if is_scaled(tables, profile)
        || trial.score.work.byte_points() < MIN_BYTES_SHARE * trial.score.points()
    {
        return Ok(None);
    }

    let samples = profile
        .kinds
        .iter()
        .flat_map(|kind| kind.samples.iter().take(SAMPLES_EACH));
    let statements: usize = samples.clone().map(|sample| sample.steps.len()).sum();
    let rows_read: usize = samples
        .flat_map(|sample| &sample.steps)
        .map(|step| step.rows_scanned)
        .sum();
    let trial_count = MAX_TRIALS.min(MAX_STATEMENTS / statements);
    let mut rows_left = MAX_ROWS - rows_read as f64;
    if trial_count == 0 || rows_left < rows_read as f64 {
        return Ok(None);
    }

    // Each change is made on the best copy so far, with its table as it first was. So only that one's rows move.
    let mut best = start.clone();
    let mut best_trial = judge.run_from(trial.catalog.clone(), NAME, "", SAMPLES_EACH)?;
    let mut has_improved = false;
    for (table, choice) in search.small_changes(start)?.into_iter().take(trial_count) {
        rows_left -= (rows_read + tables[table].rows()) as f64;
        if rows_left < 0.0 {
            break;
        }

        // A duplicate table depends on no luck, so any gain by one is real.
        let least_gain = if choice.layout == Layout::Duplicate {
            0.0
        } else {
            MIN_GAIN
        };
        let Some(next) = search.with_choice(&best, table, choice)? else {
            continue;
        };
        let mut copy = Catalog::clone(&best_trial.catalog);
        copy.put_table(Table::clone(&tables[table]));
        let script = alter_script(&copy, &search.catalog_of(&next)?);
        let Some(next_trial) =
            unless_refused(judge.run_from(Arc::new(copy), NAME, &script, SAMPLES_EACH))?
        else {
            continue;
        };

        let to_beat = (1.0 - least_gain) * best_trial.score.points() + best.margin;
        if next_trial.score.points() + next.margin < to_beat {
            best = next;
            best_trial = next_trial;
            has_improved = true;
        }
    }
    Ok(has_improved.then_some(best))
}
