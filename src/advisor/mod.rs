//! The partition advisor. It reads what a workload joins, groups and filters by, lets the planner
//! cost the designs that those suggest, and then runs the workload on the best few.
//!
//! All of it happens in copies of the database, which share its chunks and are then dropped.

mod clues;
mod design;
mod report;
mod search;
mod trial;
mod workload;

use crate::error::{Result, bail};
use crate::session::Session;
use clues::Clues;
use trial::Trial;
use workload::Workload;

/// The designs that are really tried, besides the current one.
const FINALISTS: usize = 3;

/// What the advisor found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Advice {
    /// The designs side by side, the verdict, and the statements that get worse.
    pub report: String,
    /// The statements that apply the best design. There are none if that is the current one.
    pub script: String,
}

impl Session {
    /// Recommends a partitioning for `workload`, a script in which a `-- weight: 100` comment says
    /// how often the next statement runs. The database is not changed.
    pub fn advise(&self, workload: &str) -> Result<Advice> {
        let workload = Workload::read(workload)?;
        let mut trials = vec![Trial::run(self, &workload, "current", "")?];
        let clues = Clues::gather(&self.snapshot(), &workload, &trials[0]);
        if clues.tables.is_empty() {
            bail!(
                WrongArguments,
                "The workload reads no table that has rows, so there is nothing to advise on"
            );
        }
        let designs = search::cheapest(self, &workload, &clues)?;
        for (design, name) in designs.iter().take(FINALISTS).zip('A'..) {
            trials.push(Trial::run(
                self,
                &workload,
                &name.to_string(),
                &design.script(&clues),
            )?);
        }
        Ok(report::advice(&workload, &trials))
    }

    /// As [`Self::advise`], for designs of one's own: each is a name and the script that applies it.
    pub fn compare(&self, workload: &str, designs: &[(&str, &str)]) -> Result<Advice> {
        let workload = Workload::read(workload)?;
        let designs = [&[("current", "")], designs].concat();
        let trials = designs
            .iter()
            .map(|(name, script)| Trial::run(self, &workload, name, script));
        Ok(report::advice(
            &workload,
            &trials.collect::<Result<Vec<_>>>()?,
        ))
    }
}
