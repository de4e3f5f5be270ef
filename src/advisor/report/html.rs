//! The report as one web page, with no script and nothing to fetch. Whatever a user may have written
//! passes through [`element`], [`elements`] or [`list`], which escape it.

use super::content::{
    CAVEATS_HEADING, MAX_REGRESSIONS, MAX_SKIPPED_SHAPES, NO_REGRESSIONS, REGRESSIONS_HEADING,
    SKIPPED_HEADING, SUGGESTIONS_HEADING, StatementEntry, TableEntry, abridged, omission,
};
use super::figures::{amount, bytes, greatest, percentage};
use super::pictures::{flows, score_bar, share_chart, swatch, traffic_map};
use super::{DesignReport, Regression, Report, SkippedShape, Suggestion};
use crate::explain::grid::Grid;
use crate::explain::html::{element, elements, list, page, section};

const STYLE: &str = include_str!("report.css");
const MAX_STATEMENT_LENGTH: usize = 1000;

impl Report {
    /// Writes the report, with its pictures and its script, as a page that needs no other file.
    pub fn html(&self) -> String {
        let mut body = element("h1", &self.verdict) + "\n" + &summary(self);

        if self.is_comparison() {
            body += &section("Designs", &table(&self.layout_grid(), "layouts"));
        } else {
            body += &section("Tables to change", &tables(self, true));
            body += &section("Tables to leave as they are", &tables(self, false));
        }

        body += &section("Load and storage", &balance(self));
        body += &section("Traffic between servers", &traffic(self));
        body += &section(self.score_heading(), &scores(self));

        let mut regressions = statements(&self.regressions, Regression::entry, MAX_REGRESSIONS);
        if self.advised().is_some() && self.regressions.is_empty() {
            regressions = element("p", NO_REGRESSIONS);
        }
        body += &section(REGRESSIONS_HEADING, &regressions);
        let suggestions = statements(&self.suggestions, Suggestion::entry, usize::MAX);
        body += &section(SUGGESTIONS_HEADING, &suggestions);
        let skipped = statements(
            &self.coverage.skipped,
            SkippedShape::entry,
            MAX_SKIPPED_SHAPES,
        );
        body += &section(SKIPPED_HEADING, &skipped);
        body += &section(CAVEATS_HEADING, &list(&self.caveats));
        if !self.script.is_empty() {
            body += &section("Script", &element("pre", self.script.trim_end()));
        }

        page("partition advice", STYLE, &body)
    }
}

fn summary(report: &Report) -> String {
    let mut html = String::from("<div class=\"headlines\">\n");
    for headline in report.headlines() {
        let before = element("b", &headline.before);
        let shares = match &headline.after {
            Some(after) => format!("{before} before, {} after", element("b", after)),
            None => before,
        };
        html += &format!("<p>{}<br>{shares}</p>\n", headline.label);
    }
    html + "</div>\n" + &element("p", &report.coverage_sentences()) + "\n"
}

fn tables(report: &Report, is_changed: bool) -> String {
    let entries = report.table_entries(is_changed);
    entries.iter().map(table_advice).collect()
}

fn table_advice(table: &TableEntry) -> String {
    let mut layouts = element("code", table.current);
    if table.advised != table.current {
        layouts += &format!(" &rarr; <b>{}</b>", element("code", table.advised));
    }

    let mut paragraphs = format!("<p>{layouts}</p>{}", element("p", &table.advice.reason));
    if let Some(runner_up) = &table.advice.runner_up {
        let layout = element("code", &runner_up.layout);
        let reason = element("span", &runner_up.reason);
        paragraphs += &format!("<p class=\"aside\">Runner-up: {layout}. {reason}</p>");
    }
    let name = element("h3", &table.name);
    format!("<div class=\"advice\">{name}<div>{paragraphs}</div></div>\n")
}

/// Returns the designs that get pictures, each with the word for its caption.
fn pictured(report: &Report) -> Vec<(&'static str, &DesignReport)> {
    match report.advised() {
        Some(best) => vec![("before", report.current()), ("after", best)],
        None => vec![("now", report.current())],
    }
}

/// Shows each server's share of the load and of the storage, all on one scale.
fn balance(report: &Report) -> String {
    let mut charts = Vec::new();
    for (when, design) in pictured(report) {
        charts.push((format!("Load {when}"), &design.load));
    }
    for (when, design) in pictured(report) {
        charts.push((format!("Storage {when}"), &design.storage));
    }
    let full_share = greatest(charts.iter().flat_map(|(_, shares)| *shares).copied());

    let mut figures = String::new();
    for (subject, shares) in charts {
        let most = percentage(greatest(shares.iter().copied()));
        let caption = format!("{subject}: up to {most} on a server");
        figures += &figure(&caption, &share_chart(&caption, shares, full_share));
    }
    format!(
        "<div class=\"figures\">\n{figures}</div>\n<p>A bar is one server's share, and the dashed \
         line is the even share. The load is modelled.</p>"
    )
}

/// Shows the traffic before and after, on one scale.
fn traffic(report: &Report) -> String {
    let designs = pictured(report);
    let all_flows = designs
        .iter()
        .flat_map(|(_, design)| flows(&design.traffic));
    let full_bytes = greatest(all_flows.map(|flow| flow.bytes));
    if full_bytes == 0.0 {
        return element("p", "No bytes went between servers while the sample ran.");
    }

    let mut figures = String::new();
    for (when, design) in designs {
        let total = flows(&design.traffic).iter().map(|flow| flow.bytes).sum();
        let caption = format!("Traffic {when}: {} in all", bytes(total));
        figures += &figure(
            &caption,
            &traffic_map(&caption, &design.traffic, full_bytes),
        );
    }
    format!(
        "<div class=\"figures\">\n{figures}</div>\n<p>A cell has the bytes that its row's server \
         sent to its column's, measured while the sample ran on a copy. The strongest colour stands \
         for {}.</p>",
        bytes(full_bytes)
    )
}

fn figure(caption: &str, picture: &str) -> String {
    format!(
        "<figure>{}\n{picture}</figure>\n",
        element("figcaption", caption)
    )
}

fn scores(report: &Report) -> String {
    // Each design has a bar, and the greatest score fills the width.
    let full_score = greatest(report.designs.iter().map(|design| design.score));
    let mut html = String::from("<div class=\"bars\">\n");
    for design in &report.designs {
        let caption = format!("{}: {} points", design.name, amount(design.score));
        html += &figure(&caption, &score_bar(&caption, design, full_score));
    }
    html += "<p class=\"legend\">";
    for position in report.shown_terms() {
        let name = report.current().terms[position].name;
        html += &format!("<span>{} {name}</span> ", swatch(position));
    }
    html += "</p>\n</div>\n";

    html += &table(&report.score_grid(), "scores");
    html += &element("p", &report.basis);
    html + &element("p", &report.ranking_sentence())
}

/// Shows a grid, which scrolls sideways on a screen that is too narrow for it.
fn table(grid: &Grid, class: &str) -> String {
    let headings = elements("th", &grid.headings);
    let mut html = format!("<div class=\"{class}\"><table>\n<thead><tr>{headings}</tr></thead>\n");
    for row in &grid.rows {
        html += &format!("<tr>{}</tr>\n", elements("td", row));
    }
    html + "</table></div>\n"
}

/// Lists the first `limit` of `items`, and says how many more there are.
fn statements<T>(items: &[T], entry: fn(&T) -> StatementEntry, limit: usize) -> String {
    let mut html = String::new();
    for entry in items.iter().take(limit).map(entry) {
        html += "<div class=\"statement\">";
        html += &element("h3", &entry.title);
        if let Some(statement) = entry.statement {
            html += &element("pre", &abridged(statement, MAX_STATEMENT_LENGTH));
        }
        html += &element("p", &entry.remark);
        html += "</div>\n";
    }
    if let Some(sentence) = omission(items.len(), limit) {
        html += &element("p", &sentence);
    }
    html
}
