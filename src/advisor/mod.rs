//! The partition advisor, which recommends how to partition the tables for a workload.
//!
//! It uses *what-if analysis*: the planner costs many designs that do not exist, and only the best
//! few are really built. A *design* says what becomes of each table that the workload reads.
//!
//! 1. Run the workload on the current design, and keep its plans.
//! 2. Take candidate partition keys from what those plans join, group and filter by.
//! 3. Search among the candidates by hill climbing, with the planner's estimates as the cost.
//! 4. Apply each of the best designs to a copy of the database, and run the workload there.
//! 5. Recommend the design that measured best.
//!
//! The copies share the database's stored rows, and are dropped afterwards. The search is local, so
//! it can miss the best of all designs, and nothing accounts for the upkeep of global indexes.
//!
//! | Module | Job |
//! |---|---|
//! | `workload` | reads the statements and their weights |
//! | `trial` | applies one design and runs the workload (steps 1 and 4) |
//! | `metrics` | what a trial measures, and the score that is made of it |
//! | `balance` | how evenly a design spreads the rows over the servers |
//! | `candidates` | finds the choices that are worth trying for each table (step 2) |
//! | `design` | a choice for each table, and the script that applies them all |
//! | `alter` | the ALTER statements for one table |
//! | `what_if` | estimates a design's cost without moving rows |
//! | `search` | the hill climbing (step 3) |
//! | `report` | picks the best trial, and writes the advice (step 5) |

mod alter;
mod balance;
mod candidates;
mod design;
mod metrics;
#[allow(dead_code, unused_imports)]
mod migration;
mod old_report;
#[allow(dead_code)]
mod report;
mod search;
mod trial;
mod what_if;
mod workload;

use crate::error::{Result, bail};
use crate::session::Session;
use candidates::Candidates;
use trial::Trial;
use workload::Workload;

/// The names of the designs that get a trial after the search. There are at most this many.
const FINALIST_NAMES: [&str; 3] = ["A", "B", "C"];

/// What the advisor found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Advice {
    /// A report for people to read. It has the designs side by side, the verdict, and the
    /// statements that get worse.
    pub report: String,
    /// The statements that apply the best design. There are none if that is the current one.
    pub script: String,
}

impl Session {
    /// Recommends a partitioning for `workload`, a script in which a `-- weight: 100` comment says
    /// how often the next statement runs. The database is not changed.
    pub fn advise(&self, workload: &str) -> Result<Advice> {
        let workload = Workload::parse(workload)?;

        // The current design's trial is the baseline, and its plans suggest the other designs.
        let current = Trial::of_current_design(self, &workload)?;
        let candidates = Candidates::from_trial(&current);
        if candidates.tables.is_empty() {
            bail!(
                WrongArguments,
                "The workload reads no table that has rows, so there is nothing to advise on"
            );
        }

        // Estimates can be wrong, so the best few designs are applied and measured.
        let designs = search::best_designs(self, &workload, &candidates)?;
        let mut alternatives = Vec::new();
        for (design, name) in designs.iter().zip(FINALIST_NAMES) {
            let script = design.script(&candidates);
            alternatives.push(Trial::run(self, &workload, name, &script)?);
        }

        Ok(old_report::advice(&workload, &current, &alternatives))
    }

    /// Measures the caller's own designs against the current one, and reports as [`Self::advise`]
    /// does. Each design is a name and the script that applies it. The database is not changed.
    pub fn compare(&self, workload: &str, designs: &[(&str, &str)]) -> Result<Advice> {
        let workload = Workload::parse(workload)?;
        let current = Trial::of_current_design(self, &workload)?;

        let mut alternatives = Vec::new();
        for (name, script) in designs {
            alternatives.push(Trial::run(self, &workload, name, script)?);
        }

        Ok(old_report::advice(&workload, &current, &alternatives))
    }
}
