//! The trials of the designs that a search has found, and the choice among them.

use super::migration::alter_script;
use super::refusal::is_refusal;
use super::search::{Position, Search};
use super::trial::{Judge, Trial};
use crate::error::{Error, Result};

/// The name of the design that changes nothing.
pub const CURRENT: &str = "current";

/// This many of the search's designs get a trial, and then one that refines the best of them.
pub const MAX_FINALISTS: usize = 3;
const DESIGN_NAMES: [&str; MAX_FINALISTS + 1] = ["A", "B", "C", "D"];

/// A design that the search found must lower the current score by this share, to be worth moving rows for.
const MIN_DESIGN_GAIN: f64 = 0.05;

/// It must lower that of a design with a better estimate by this share, since a trial has some luck in it.
const MIN_UPSET_GAIN: f64 = 0.03;

pub struct Contest {
    /// The designs that have had a trial, and those trials. The current design comes first.
    pub positions: Vec<Position>,
    pub trials: Vec<Trial>,
    /// Why each of the other designs could not be built, or could not run the workload.
    pub refusals: Vec<Error>,
    /// Whether some table cannot stay as it is, whatever the scores.
    pub must_change: bool,
}

impl Contest {
    /// Gives a design a trial. Different choices can come to the same script, which gets only one.
    pub fn enter(&mut self, position: Position, search: &Search, judge: &mut Judge) -> Result<()> {
        let script = alter_script(
            &search.evidence.tables.catalog,
            &search.catalog_of(&position)?,
        );
        if self.trials.iter().any(|trial| trial.script == script) {
            return Ok(());
        }
        let name = DESIGN_NAMES[self.trials.len() + self.refusals.len() - 1];
        match judge.run(name, &script) {
            Ok(trial) => {
                self.trials.push(trial);
                self.positions.push(position);
            }
            Err(error) if is_refusal(&error) => self.refusals.push(error),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Returns the position of the best trial.
    pub fn winner(&self) -> usize {
        let cost_of =
            |number: usize| self.trials[number].score.points() + self.positions[number].margin;
        let mut best = 0;
        let mut cost_to_beat = (1.0 - MIN_DESIGN_GAIN) * cost_of(0);
        if self.must_change {
            cost_to_beat = f64::INFINITY;
        }
        for number in 1..self.trials.len() {
            if cost_of(number) < cost_to_beat {
                best = number;
                cost_to_beat = (1.0 - MIN_UPSET_GAIN) * cost_of(number);
            }
        }
        best
    }
}
