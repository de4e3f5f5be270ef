//! Turns the trials into a [`Report`].
//!
//! | Module | Job |
//! |---|---|
//! | this file | the figures, and the statements that get worse |
//! | `verdict` | what the best design does and gains, in a sentence |
//! | `layout` | a table's layout in brief |
//! | `reasons` | why each table is as it is, and what came second |
//! | `suggestions` | changes to the application |
//! | `caveats` | what could not be shown |

mod caveats;
mod layout;
mod reasons;
mod suggestions;
mod verdict;

use itertools::Itertools;

use super::report::figures::percentage;
use super::report::{
    Coverage, DesignReport, Regression, Report, SkippedShape, StatementFigures, TableAdvice,
};
use super::score::Work;
use super::search::{Position, Search};
use super::study::Study;
use super::tables::TableId;
use super::trial::Trial;
use crate::catalog::Model;
use crate::error::{Error, Result};
use crate::session::Session;
use crate::workload::Workload;
use caveats::MIN_COVERED_SHARE;
use layout::layout;
use reasons::Explainer;

/// A statement is said to get worse if its points rise by more than this factor.
const REGRESSION_FACTOR: f64 = 1.1;

/// The outcome of the advisor's work.
pub struct Findings<'a> {
    pub original: &'a Session,
    pub workload: &'a Workload,
    pub study: &'a Study,
    /// The current design's comes first.
    pub trials: &'a [Trial],
    pub best: usize,
}

impl Findings<'_> {
    /// Reports on designs that the user gave.
    pub fn of_comparison(&self) -> Report {
        let mut verdict = match self.best {
            0 => "The current design is already the best of those tried".into(),
            best => {
                let gains = verdict::gains(&self.trials[0], &self.trials[best]);
                format!("{} is best: {gains}", self.trials[best].name)
            }
        };
        if !caveats::lost_keys(self.study, &self.trials[self.best]).is_empty() {
            verdict += ", but it gives up a unique key";
        }

        let mut report = self.report(verdict);
        for trial in self.trials {
            let lost = caveats::lost_keys(self.study, trial);
            if !lost.is_empty() {
                report.caveats.push(format!(
                    "The design {} no longer keeps {} unique.",
                    trial.name,
                    lost.join(" or ")
                ));
            }
        }
        report.caveats.extend(caveats::caveats(
            self.study,
            self.workload,
            &self.trials[self.best],
            None,
        ));
        report
    }

    /// Reports on a search, whose best design is `position`. `refusals` say why others failed their trials.
    pub fn of_search(
        &self,
        search: &mut Search,
        position: &Position,
        refusals: &[Error],
    ) -> Result<Report> {
        let best = &self.trials[self.best];
        let has_slight_gain = self
            .trials
            .iter()
            .any(|trial| trial.score.points() < best.score.points());
        let mut verdict = match self.best {
            0 if !refusals.is_empty() => "No advice can be given, since a design that promised more failed its trial".into(),
            0 if has_slight_gain => "The current design is already so near the best of those tried that moving rows would not pay".into(),
            0 => "The current design is already the best of those tried".into(),
            _ => {
                let changes = verdict::changes(&self.trials[0], best);
                format!("{changes}: {}", verdict::gains(&self.trials[0], best))
            }
        };
        if let Some(column) = caveats::doubtful_keys(self.study, search.candidates).first() {
            let name = caveats::qualified_name(self.study, *column);
            verdict += &format!(
                ", but the data has too few values of {name} to tell whether that would be a better key"
            );
        }
        let mut report = self.report(verdict);

        let used = &self.study.profile.tables;
        for (number, (&table, advice)) in used.iter().zip(&mut report.tables).enumerate() {
            self.original
                .report_progress("tables explained", number, used.len())?;
            let explainer = Explainer {
                search,
                position,
                catalog: &best.catalog,
                table,
            };
            advice.reason = explainer.reason();
            advice.runner_up = reasons::runner_up(search, position, table)?;
        }
        report.caveats = caveats::caveats(self.study, self.workload, best, Some(search.candidates));
        for refusal in refusals {
            report.caveats.insert(
                0,
                format!("A design was dropped, since it failed its trial: {refusal}."),
            );
        }
        report.suggestions =
            suggestions::suggestions(self.original, self.workload, search, position)?;
        Ok(report)
    }

    fn report(&self, mut verdict: String) -> Report {
        let best = &self.trials[self.best];
        let coverage = self.coverage();
        if coverage.covered_share < MIN_COVERED_SHARE {
            verdict += &format!(
                ", but that rests on only {} of the statements",
                percentage(coverage.covered_share)
            );
        }

        let model = self.original.model();
        let copy = if model == Model::Ob4 {
            "a rebalanced copy"
        } else {
            "a copy"
        };
        let (basis, is_estimated) = caveats::basis(self.study, self.trials, best, copy);
        let advice_for = |&table: &TableId| {
            let schema = &self.study.tables[table].schema;
            TableAdvice {
                database: schema.database.clone(),
                name: schema.name.clone(),
                is_changed: layout(&self.trials[0].design[table].table)
                    != layout(&best.design[table].table),
                reason: String::new(),
                runner_up: None,
            }
        };
        Report {
            verdict: verdict + ".",
            model,
            servers: self.study.tables.servers(),
            coverage,
            is_estimated,
            basis,
            designs: (0..self.trials.len())
                .map(|number| self.design(number))
                .collect(),
            best: self.best,
            tables: self.study.profile.tables.iter().map(advice_for).collect(),
            regressions: self.regressions(),
            suggestions: Vec::new(),
            caveats: Vec::new(),
            script: best.script.clone(),
        }
    }

    fn coverage(&self) -> Coverage {
        let profile = &self.study.profile;
        let covered: f64 = profile.shapes.values().map(|shape| shape.weight).sum();
        let failed: f64 = profile.skipped.values().map(|skipped| skipped.weight).sum();
        let skipped = profile
            .skipped
            .iter()
            .map(|(&shape, skipped)| SkippedShape {
                origin: skipped.statement.origin.clone(),
                statement: self.workload.shapes[shape].text.clone(),
                weight: skipped.weight,
                error: skipped.error.to_string(),
            });
        Coverage {
            statements: covered + failed,
            transactions: self.trials[0].totals.transactions,
            shapes: profile
                .shapes
                .keys()
                .chain(profile.skipped.keys())
                .unique()
                .count(),
            replayed_transactions: profile.samples().count(),
            covered_share: covered / (covered + failed),
            skipped: skipped
                .sorted_by(|a, b| b.weight.total_cmp(&a.weight))
                .collect(),
        }
    }

    fn design(&self, number: usize) -> DesignReport {
        let trial = &self.trials[number];
        let servers = self.study.tables.servers();
        let standing = |number: usize| (self.trials[number].score.points(), number);
        let better = (0..self.trials.len()).filter(|&other| standing(other) < standing(number));
        DesignReport {
            name: trial.name.clone(),
            rank: better.count() + 1,
            layouts: trial
                .design
                .tables()
                .map(|placed| layout(&placed.table))
                .collect(),
            terms: trial.score.terms(),
            score: trial.score.points(),
            one_server_share: trial.totals.one_server_share(),
            one_phase_share: trial.totals.one_phase_share(),
            load: trial.load.server_shares(servers),
            storage: trial.design.storage().server_shares(servers),
            traffic: trial.traffic.clone(),
        }
    }

    fn regressions(&self) -> Vec<Regression> {
        let figures_of = |work: Work| StatementFigures {
            partitions: work.partitions,
            round_trips: work.round_trips,
            bytes: work.bytes,
            points: work.points(),
        };
        let mut regressions = Vec::new();
        for (id, before) in &self.trials[0].totals.work_by_shape {
            let Some(after) = self.trials[self.best].totals.work_by_shape.get(id) else {
                continue;
            };
            let weight = self.study.profile.shapes[id].weight;
            if after.points() > REGRESSION_FACTOR * before.points() {
                regressions.push(Regression {
                    origin: self.workload.shapes[*id].origin.clone(),
                    statement: self.workload.shapes[*id].text.clone(),
                    weight,
                    before: figures_of(before.times(1.0 / weight)),
                    after: figures_of(after.times(1.0 / weight)),
                });
            }
        }
        let loss = |regression: &Regression| {
            regression.weight * (regression.after.points - regression.before.points)
        };
        regressions.sort_by(|a, b| loss(b).total_cmp(&loss(a)));
        regressions
    }
}
