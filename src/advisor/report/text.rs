//! The report for a terminal. Every line comes from [`wrapped`] or from a [`Grid`], and both take
//! control characters out.

use itertools::Itertools;
use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use super::content::{
    CAVEATS_HEADING, MAX_REGRESSIONS, MAX_SKIPPED_SHAPES, NO_REGRESSIONS, REGRESSIONS_HEADING,
    SKIPPED_HEADING, SUGGESTIONS_HEADING, StatementEntry, TableEntry, abridged, omission,
};
use super::{Regression, Report, SkippedShape, Suggestion};
use crate::explain::grid::Grid;
use crate::explain::wording::one_line;

const WIDTH: usize = 100;

/// A cell is wrapped at this width, at which a grid always has room for three columns.
const MAX_CELL_WIDTH: usize = 32;

/// A design with a wider name goes by a number in the grids.
const MAX_HEADING_WIDTH: usize = 24;

/// A statement is cut to about three lines.
const MAX_STATEMENT_LENGTH: usize = 260;

impl Report {
    /// Writes the report for a terminal that is 100 columns wide. It leaves out the script.
    pub fn text(&self) -> String {
        let mut blocks = vec![paragraph(&self.verdict), summary(self)];

        if self.is_comparison() {
            let layouts = design_grids(self.layout_grid(), self.designs.len());
            blocks.push(section("Designs", &layouts));
        } else {
            blocks.push(section("Tables to change", &tables(self, true)));
            blocks.push(section("Tables to leave as they are", &tables(self, false)));
        }

        let scores = design_grids(self.score_grid(), self.designs.len()) + &paragraph(&self.basis);
        blocks.push(section(self.score_heading(), &scores));
        blocks.push(paragraph(&self.ranking_sentence()));

        if self.advised().is_some() && self.regressions.is_empty() {
            blocks.push(paragraph(NO_REGRESSIONS));
        }
        let regressions = statements(&self.regressions, Regression::entry, MAX_REGRESSIONS);
        blocks.push(section(REGRESSIONS_HEADING, &regressions));
        let suggestions = statements(&self.suggestions, Suggestion::entry, usize::MAX);
        blocks.push(section(SUGGESTIONS_HEADING, &suggestions));
        let skipped = statements(
            &self.coverage.skipped,
            SkippedShape::entry,
            MAX_SKIPPED_SHAPES,
        );
        blocks.push(section(SKIPPED_HEADING, &skipped));
        let caveats = self.caveats.iter().map(|caveat| bullet(caveat)).join("");
        blocks.push(section(CAVEATS_HEADING, &caveats));

        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }
}

fn summary(report: &Report) -> String {
    let mut text = String::new();
    for headline in report.headlines() {
        let shares = match headline.after {
            Some(after) => format!("{} before, {after} after", headline.before),
            None => headline.before,
        };
        text += &paragraph(&format!("{}: {shares}.", headline.label));
    }
    text + &paragraph(&report.coverage_sentences())
}

fn tables(report: &Report, is_changed: bool) -> String {
    report.table_entries(is_changed).iter().map(table).collect()
}

fn table(table: &TableEntry) -> String {
    let mut title = format!("{}: {}", table.name, table.current);
    if table.advised != table.current {
        title += &format!(" -> {}", table.advised);
    }

    let mut text = bullet(&title) + &detail(&table.advice.reason);
    if let Some(runner_up) = &table.advice.runner_up {
        text += &detail(&format!(
            "Runner-up: {}. {}",
            runner_up.layout, runner_up.reason
        ));
    }
    text
}

/// Lists the first `limit` of `items`, and says how many more there are.
fn statements<T>(items: &[T], entry: fn(&T) -> StatementEntry, limit: usize) -> String {
    let mut text = String::new();
    for entry in items.iter().take(limit).map(entry) {
        text += &bullet(&entry.title);
        if let Some(statement) = entry.statement {
            text += &detail(&abridged(statement, MAX_STATEMENT_LENGTH));
        }
        text += &detail(&entry.remark);
    }
    if let Some(sentence) = omission(items.len(), limit) {
        text += &paragraph(&sentence);
    }
    text
}

/// Draws a grid that has labels and then a column for each of `designs`. If it is too wide, it
/// is drawn in parts, and each part repeats the labels.
fn design_grids(mut grid: Grid, designs: usize) -> String {
    let label_columns = grid.headings.len() - designs;

    // A heading cannot be wrapped, so a long one is explained below the grid.
    let mut legend = String::new();
    for (number, heading) in grid.headings[label_columns..].iter_mut().enumerate() {
        if one_line(heading).width() > MAX_HEADING_WIDTH {
            let label = format!("[{number}]");
            legend += &wrapped(heading, &format!("{label} "), "    ");
            *heading = label;
        }
    }

    // Each part takes as many designs as fit, and at least one.
    let fits = |columns: &[usize]| {
        let drawn = with_columns(&grid, columns).render();
        drawn.lines().all(|line| line.width() <= WIDTH)
    };
    let mut text = String::new();
    let mut columns = (0..=label_columns).collect_vec();
    for column in label_columns + 1..grid.headings.len() {
        columns.push(column);
        if !fits(&columns) {
            columns.pop();
            text += &with_columns(&grid, &columns).render();
            columns.truncate(label_columns);
            columns.push(column);
        }
    }
    text + &with_columns(&grid, &columns).render() + &legend
}

/// Copies some of a grid's columns. A long cell goes on in the rows below, indented.
fn with_columns(grid: &Grid, columns: &[usize]) -> Grid {
    let headings = columns.iter().map(|&column| grid.headings[column].as_str());
    let mut part = Grid::new(&headings.collect_vec());
    for row in &grid.rows {
        let wrap = |&column: &usize| lines(&row[column], MAX_CELL_WIDTH, "", "  ");
        let cells = columns.iter().map(wrap).collect_vec();
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        for line in 0..height {
            let pieces = cells.iter().map(|cell| cell.get(line).cloned());
            part.push(pieces.map(Option::unwrap_or_default).collect());
        }
    }
    part
}

/// A section that has nothing to say is left out, with its heading.
fn section(heading: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    format!("{heading}:\n{body}")
}

fn paragraph(text: &str) -> String {
    wrapped(text, "", "")
}

fn bullet(text: &str) -> String {
    wrapped(text, "- ", "  ")
}

/// Writes a paragraph that belongs to the bullet above it.
fn detail(text: &str) -> String {
    wrapped(text, "    ", "    ")
}

fn wrapped(text: &str, first_indent: &str, indent: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    lines(text, WIDTH, first_indent, indent).join("\n") + "\n"
}

fn lines(text: &str, width: usize, first_indent: &str, indent: &str) -> Vec<String> {
    // A hyphen may be part of a file's name, so it is no place to break a line.
    let options = Options::new(width)
        .initial_indent(first_indent)
        .subsequent_indent(indent)
        .word_splitter(WordSplitter::NoHyphenation);
    let text = one_line(text);
    let lines = textwrap::wrap(&text, options);
    lines.into_iter().map(String::from).collect()
}
