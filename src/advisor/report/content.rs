//! What the text and the page both say. It is all plain text, which each view must make safe.

use itertools::Itertools;

use super::figures::{amount, amount_of, bytes, greatest, percentage};
use super::{DesignReport, Regression, Report, ScoreTerm, SkippedShape, Suggestion, TableAdvice};
use crate::explain::grid::Grid;
use crate::explain::wording::counted;

pub const MAX_REGRESSIONS: usize = 10;
pub const MAX_SKIPPED_SHAPES: usize = 5;

pub const REGRESSIONS_HEADING: &str = "Statements that get worse";
pub const NO_REGRESSIONS: &str = "No statement gets worse.";
pub const SUGGESTIONS_HEADING: &str = "Changes to the application";
pub const SKIPPED_HEADING: &str = "Statements that were skipped";
pub const CAVEATS_HEADING: &str = "Caveats";

/// A share that sums up a design.
pub struct Headline {
    pub label: &'static str,
    pub before: String,
    /// It is `None` if no change is advised.
    pub after: Option<String>,
}

/// A table, with its layouts in the current design and the best one.
pub struct TableEntry<'a> {
    pub name: String,
    pub current: &'a str,
    pub advised: &'a str,
    pub advice: &'a TableAdvice,
}

/// A statement in one of the report's lists.
pub struct StatementEntry<'a> {
    pub title: String,
    pub statement: Option<&'a str>,
    pub remark: String,
}

impl Report {
    pub(super) fn current(&self) -> &DesignReport {
        &self.designs[0]
    }

    /// Returns the best design, unless that is the current one.
    pub(super) fn advised(&self) -> Option<&DesignReport> {
        (self.best != 0).then(|| &self.designs[self.best])
    }

    /// Whether the designs are the user's own, for which there are no reasons to give.
    pub(super) fn is_comparison(&self) -> bool {
        self.tables.iter().all(|table| table.reason.is_empty())
    }

    pub(super) fn headlines(&self) -> Vec<Headline> {
        let mut headlines = vec![Headline {
            label: "Transactions on one server",
            before: percentage(self.current().one_server_share),
            after: self.advised().map(|best| percentage(best.one_server_share)),
        }];
        if let Some(share) = self.current().one_phase_share {
            let after = self.advised().and_then(|best| best.one_phase_share);
            headlines.push(Headline {
                label: "Writing transactions that commit on one server",
                before: percentage(share),
                after: after.map(percentage),
            });
        }
        headlines
    }

    /// Says how much of the workload the advice rests on, and on what cluster.
    pub(super) fn coverage_sentences(&self) -> String {
        let coverage = &self.coverage;
        format!(
            "The advice covers {} of the workload, which has {} of {} in {}. Each design was judged \
             by {}, on {} under the {} model.",
            percentage(coverage.covered_share),
            amount_of(coverage.statements, "statement"),
            amount_of(coverage.shapes as f64, "shape"),
            amount_of(coverage.transactions, "transaction"),
            amount_of(
                coverage.replayed_transactions as f64,
                "replayed transaction"
            ),
            counted(self.servers, "server"),
            self.model.name()
        )
    }

    /// Returns the tables' names, which include the database only if there is more than one.
    fn table_names(&self) -> Vec<String> {
        let is_one_database = self.tables.iter().map(|table| &table.database).all_equal();
        let name = |table: &TableAdvice| {
            if is_one_database {
                table.name.clone()
            } else {
                table.qualified_name()
            }
        };
        self.tables.iter().map(name).collect()
    }

    /// Lists either the tables that the best design changes, or the others.
    pub(super) fn table_entries(&self, is_changed: bool) -> Vec<TableEntry<'_>> {
        let mut entries = Vec::new();
        for (position, name) in self.table_names().into_iter().enumerate() {
            let advice = &self.tables[position];
            if advice.is_changed == is_changed {
                entries.push(TableEntry {
                    name,
                    current: &self.current().layouts[position],
                    advised: &self.designs[self.best].layouts[position],
                    advice,
                });
            }
        }
        entries
    }

    /// Shows how each design lays out each table. The tables that no design changes come last.
    pub(super) fn layout_grid(&self) -> Grid {
        let mut grid = self.grid_of_designs(&["TABLE"]);
        let mut unchanged_rows = Vec::new();
        for (position, name) in self.table_names().into_iter().enumerate() {
            let current = &self.current().layouts[position];
            let mut row = vec![name, current.clone()];
            let mut is_changed = false;
            for design in &self.designs[1..] {
                if design.layouts[position] == *current {
                    row.push("unchanged".into());
                } else {
                    row.push(design.layouts[position].clone());
                    is_changed = true;
                }
            }

            if is_changed {
                grid.push(row);
            } else {
                unchanged_rows.push(row);
            }
        }
        grid.rows.extend(unchanged_rows);
        grid
    }

    pub(super) fn score_heading(&self) -> &'static str {
        if self.is_estimated {
            "Scores, from estimated totals for the workload"
        } else {
            "Scores, from measured totals for the workload"
        }
    }

    /// Returns the positions of the terms that some design has an amount of.
    pub(super) fn shown_terms(&self) -> Vec<usize> {
        let is_used = |&term: &usize| {
            let mut designs = self.designs.iter();
            designs.any(|design| design.terms[term].amount != 0.0)
        };
        (0..self.current().terms.len()).filter(is_used).collect()
    }

    /// Shows each design's terms, its score and its shares.
    pub(super) fn score_grid(&self) -> Grid {
        let mut grid = self.grid_of_designs(&["TERM", "WEIGHT"]);
        for position in self.shown_terms() {
            let term = &self.current().terms[position];
            let mut row = vec![term.name.to_string(), term.weight.to_string()];
            for design in &self.designs {
                row.push(design.terms[position].spelled_amount());
            }
            grid.push(row);
        }

        // The other rows have no weight.
        let mut push_row = |label: &str, cell: fn(&DesignReport) -> String| {
            let mut row = vec![label.to_string(), String::new()];
            row.extend(self.designs.iter().map(cell));
            grid.push(row);
        };
        push_row("score (less is better)", |design| amount(design.score));
        push_row("rank", |design| design.rank.to_string());
        push_row("transactions on one server", |design| {
            percentage(design.one_server_share)
        });
        if self.current().one_phase_share.is_some() {
            push_row("commits on one server", |design| {
                design.one_phase_share.map(percentage).unwrap_or_default()
            });
        }
        push_row("busiest server's load (modelled)", |design| {
            percentage(greatest(design.load.iter().copied()))
        });
        push_row("fullest server's storage", |design| {
            percentage(greatest(design.storage.iter().copied()))
        });
        grid
    }

    /// Starts a grid that has a column for each of `labels`, and then one for each design.
    fn grid_of_designs(&self, labels: &[&str]) -> Grid {
        let mut headings = labels.to_vec();
        headings.extend(self.designs.iter().map(|design| design.name.as_str()));
        Grid::new(&headings)
    }

    /// Returns the designs' names, with the lowest score first.
    pub(super) fn ranking(&self) -> Vec<&str> {
        let ranked = self.designs.iter().sorted_by_key(|design| design.rank);
        ranked.map(|design| design.name.as_str()).collect()
    }

    pub(super) fn ranking_sentence(&self) -> String {
        format!("Ranking, best first: {}.", self.ranking().join(", "))
    }
}

impl TableAdvice {
    /// Returns `database.table`. A part with a dot or a backtick is quoted, so no two are alike.
    pub(super) fn qualified_name(&self) -> String {
        let quoted = |part: &String| {
            if part.contains(['.', '`']) {
                format!("`{}`", part.replace('`', "``"))
            } else {
                part.clone()
            }
        };
        [&self.database, &self.name].map(quoted).join(".")
    }
}

impl ScoreTerm {
    pub(super) fn spelled_amount(&self) -> String {
        if self.name.starts_with("bytes") {
            bytes(self.amount)
        } else {
            amount(self.amount)
        }
    }
}

impl Regression {
    pub(super) fn entry(&self) -> StatementEntry<'_> {
        let before = self.before;
        let after = self.after;
        let figures = [
            (
                "partitions",
                [before.partitions, after.partitions].map(amount),
            ),
            (
                "round trips",
                [before.round_trips, after.round_trips].map(amount),
            ),
            ("bytes", [before.bytes, after.bytes].map(bytes)),
            ("points", [before.points, after.points].map(amount)),
        ];

        // A figure that stays the same is left out, unless they all do.
        let mut changes = Vec::new();
        for (name, [before, after]) in figures {
            if before != after || (name == "points" && changes.is_empty()) {
                changes.push(format!("{name} {before} -> {after}"));
            }
        }
        StatementEntry {
            title: format!("{}, weight {}", self.origin, amount(self.weight)),
            statement: Some(&self.statement),
            remark: format!("A mean run: {}.", changes.join(", ")),
        }
    }
}

impl Suggestion {
    pub(super) fn entry(&self) -> StatementEntry<'_> {
        let mut remark = format!(
            "{} That is about {} of the best design's score.",
            self.gain,
            percentage(self.saved_share)
        );
        if let Some(origin) = &self.origin {
            remark += &format!(" See {origin}.");
        }
        StatementEntry {
            title: self.change.clone(),
            statement: self.statement.as_deref(),
            remark,
        }
    }
}

impl SkippedShape {
    pub(super) fn entry(&self) -> StatementEntry<'_> {
        StatementEntry {
            title: format!("{}, weight {}", self.origin, amount(self.weight)),
            statement: Some(&self.statement),
            remark: self.error.clone(),
        }
    }
}

/// Says how many of `count` shapes a list of at most `limit` leaves out, if any.
pub fn omission(count: usize, limit: usize) -> Option<String> {
    let omitted = counted(count.saturating_sub(limit), "more shape");
    (count > limit).then(|| format!("The JSON report lists {omitted}."))
}

/// Puts a statement on one line, and cuts it to about `length` characters. It loses its middle,
/// because its end has the conditions that decide which partitions it reads.
pub fn abridged(statement: &str, length: usize) -> String {
    let line = statement.split_whitespace().join(" ");
    let count = line.chars().count();
    if count <= length {
        return line;
    }
    let start: String = line.chars().take(length / 2).collect();
    let end: String = line.chars().skip(count - length / 2).collect();
    format!("{} ... {}", start.trim_end(), end.trim_start())
}
