//! The trace as one web page, with no script and nothing to fetch. Whatever a user may have written
//! passes through [`escaped`].

use std::ops::Range;

use itertools::Itertools;

use super::findings::findings;
use super::lanes::{Bar, Lane, Outcome, lanes, worker_rows};
use super::notes::notes;
use super::query::TracedQuery;
use super::scheduling::planned_us;
use super::traffic;
use super::what_if::{self, Network, what_if};
use crate::explain::details::{arguments, output_and_filter};
use crate::explain::html::{elements, escaped, list, page, section};
use crate::explain::names::Names;
use crate::explain::operators::operator_grid;
use crate::explain::reasons::reasons;
use crate::explain::wording::{bytes, counted, shortened, time};
use crate::parser::ExplainDetail;
use crate::plan::{JobGraph, JobId, ROOT_JOB};
use crate::scheduler::Trace;

const STYLE: &str = include_str!("report.css");
const PX_STYLE: &str = "\
    .receiving, .sending { height: 75%; z-index: 2; }\n\
    .receiving { background: #fffa; }\n\
    .sending { background: #0008; }\n";
const MAX_TOOLTIP_INPUTS_WIDTH: usize = 80;

/// The width of the longest bar under What if.
const FULL_BAR_EM: f64 = 20.0;

pub fn html_report(graph: &JobGraph, trace: &Trace, network: Network) -> String {
    let query = TracedQuery::new(graph, trace);

    let mut sections = section("Findings", &list(&findings(&query)));
    sections += &section("Plan", &plan_table(&query));
    sections += &section("Timeline", &timeline(graph, trace));
    sections += &section("Traffic", &traffic_table(trace));
    sections += &section(what_if::HEADING, &what_if_table(&query, network));
    for note in notes(&query) {
        sections += &section(note.heading, &list(&note.sentences));
    }

    let px_style = if trace.is_pipelined { PX_STYLE } else { "" };
    let style = format!("{STYLE}{px_style}");
    let title = query.title();
    let sql = escaped(trace.sql.trim());
    let body = format!("<h1>{title}</h1>\n<pre>{sql}</pre>\n{sections}");
    page(&format!("query {}", trace.id), &style, &body)
}

/// Returns the style that colours a job. Steps of the golden angle keep neighbours' hues far apart.
fn hue(job: JobId) -> String {
    format!("--hue:{}", (210 + job * 137) % 360)
}

/// Shows EXPLAIN ANALYZE's table, coloured by job.
fn plan_table(query: &TracedQuery) -> String {
    let names = Names::new(query.graph, &query.lines);
    let reasons = reasons(query.graph, &query.lines, &names);
    let grid = operator_grid(
        query.graph,
        &query.lines,
        ExplainDetail::Normal,
        Some(query.trace),
    );

    let headings = elements("th", &grid.headings);
    let mut html = format!("<table class=\"plan\">\n<tr><th>JOB</th>{headings}</tr>\n");
    for (line, cells) in query.lines.iter().zip(&grid.rows) {
        // A click on the operator's name unfolds its reason and its details.
        let mut paragraphs = Vec::new();
        if let Some(reason) = &reasons[line.plan.id] {
            paragraphs.push(reason.to_string());
        }
        let common = output_and_filter(line, &names);
        for detail in common.iter().chain(&arguments(line, &names)) {
            paragraphs.push(detail.to_string());
        }
        let name = line.operator.clone();
        let unfolded = elements("p", &paragraphs);
        let operator = format!("<details><summary>{name}</summary>{unfolded}</details>");

        // The grid's first two cells are the id and the operator, which are drawn differently here.
        let style = format!("{};--depth:{}", hue(line.job), line.depth);
        html += &format!(
            "<tr style=\"{style}\"><th>{}</th><td>{}</td><td>{operator}</td>{}</tr>\n",
            line.job,
            line.plan.id,
            elements("td", &cells[2..])
        );
    }
    html + "</table>"
}

fn timeline(graph: &JobGraph, trace: &Trace) -> String {
    // The axis has a tick at each quarter of the query's time.
    let ticks = (0..=4)
        .map(|quarter| time(trace.elapsed_us * quarter / 4))
        .collect_vec();
    let ticks = elements("span", &ticks);
    let mut rows = format!("<b></b><div class=\"axis\">{ticks}</div>\n");

    // The planning has a row, and so has each job that began.
    let times_us = 0..planned_us(trace);
    let tooltip = "parsing and planning";
    let planning = span(trace, "job planning", ROOT_JOB, times_us, tooltip);
    rows += &timeline_row("planning", &planning);
    if trace.admission_wait_us > 0 {
        let times_us = planned_us(trace)..trace.jobs[ROOT_JOB].start_us;
        let tooltip = "queueing for workers";
        let queueing = span(trace, "job planning", ROOT_JOB, times_us, tooltip);
        rows += &timeline_row("admission", &queueing);
    }
    for id in graph.jobs_in_finishing_order() {
        let job = &trace.jobs[id];
        if !job.tasks.is_empty() {
            let tooltip = format!("job {id}: {}", counted(job.tasks_run(), "task"));
            let job_span = span(trace, "job", id, job.start_us..job.end_us, &tooltip);
            rows += &timeline_row(&format!("job {id}"), &job_span);
        }
    }

    if trace.is_pipelined {
        rows += &px_rows(graph, trace);
        return format!(
            "<div class=\"timeline\">\n{rows}</div>\n<p>2.0 @3 is job 2's worker 0, on server 3. Point at \
             a worker for its figures. The pale part of its bar is its wait for rows, and the dark part \
             its wait for room, as shares of its time and not in order. A red outline is a straggler, \
             and stripes a lost attempt.</p>"
        );
    }

    for (server, lane) in lanes(trace).iter().enumerate() {
        rows += &server_rows(trace, server, lane);
    }
    format!(
        "<div class=\"timeline\">\n{rows}</div>\n<p>Point at a task for its figures. A grey line is \
         a wait for a worker, a red outline a straggler, and stripes a lost attempt.</p>"
    )
}

/// Shows a row for each PX worker of each job.
fn px_rows(graph: &JobGraph, trace: &Trace) -> String {
    let mut html = String::new();
    for &job in &graph.run_order {
        for bars in worker_rows(trace, job) {
            let label = format!("{job}.{} @{}", bars[0].number, bars[0].task.server);
            let spans: String = bars.iter().map(|bar| px_run(trace, bar)).collect();
            html += &timeline_row(&label, &spans);
        }
    }
    html
}

/// Draws a PX worker's attempt. Only the totals of its waits are known, so they go at its two ends.
fn px_run(trace: &Trace, bar: &Bar) -> String {
    let waits = bar.waits();
    let tooltip = format!(
        "{} on {}: ran {}, waited {} for rows and {} for room, {} in, {} out, {} remote",
        bar.name(),
        shortened(&bar.task.inputs, MAX_TOOLTIP_INPUTS_WIDTH),
        time(bar.duration_us()),
        time(waits.receive_us),
        time(waits.send_us),
        counted(bar.task.rows_in, "row"),
        bar.task.rows_out,
        bytes(bar.task.bytes_remote)
    );

    let start_us = bar.attempt.start_us;
    let end_us = bar.attempt.end_us;
    let mut html = span(trace, task_class(bar), bar.job, start_us..end_us, &tooltip);
    for (class, times_us) in [
        ("receiving", start_us..start_us + waits.receive_us),
        ("sending", end_us.saturating_sub(waits.send_us)..end_us),
    ] {
        if !times_us.is_empty() {
            html += &span(trace, class, bar.job, times_us, &tooltip);
        }
    }
    html
}

fn task_class(bar: &Bar) -> &'static str {
    match bar.outcome {
        Outcome::Normal => "task",
        Outcome::Straggler => "task straggler",
        Outcome::Lost => "task lost",
    }
}

/// Shows a row for each of a server's workers. An idle server has one empty row.
fn server_rows(trace: &Trace, server: usize, lane: &Lane) -> String {
    let label = format!("server {server}");
    if lane.rows.is_empty() {
        return timeline_row(&label, "");
    }

    let mut html = String::new();
    for (worker, bars) in lane.rows.iter().enumerate() {
        let spans: String = bars.iter().map(|bar| wait_and_run(trace, bar)).collect();
        html += &timeline_row(if worker == 0 { &label } else { "" }, &spans);
    }
    html
}

fn timeline_row(label: &str, spans: &str) -> String {
    format!("<b>{label}</b><div>{spans}</div>\n")
}

/// Draws an attempt's wait in the queue, and then its run.
fn wait_and_run(trace: &Trace, bar: &Bar) -> String {
    let class = task_class(bar);
    let tooltip = format!(
        "{} on {}: ran {}, queued {}, {} in, {} out, {} remote",
        bar.name(),
        shortened(&bar.task.inputs, MAX_TOOLTIP_INPUTS_WIDTH),
        time(bar.duration_us()),
        time(bar.attempt.queued_us),
        counted(bar.task.rows_in, "row"),
        bar.task.rows_out,
        bytes(bar.task.bytes_remote)
    );

    let wait_us = bar.sent_us()..bar.attempt.start_us;
    let run_us = bar.attempt.start_us..bar.attempt.end_us;
    span(trace, "queued", bar.job, wait_us, &bar.name())
        + &span(trace, class, bar.job, run_us, &tooltip)
}

/// Draws a stretch of time in a job's colour. Its place is in percent of the query's whole time.
fn span(trace: &Trace, class: &str, job: JobId, times_us: Range<u64>, tooltip: &str) -> String {
    let percent = |us: u64| us as f64 * 100.0 / trace.elapsed_us.max(1) as f64;
    let left = percent(times_us.start);
    let width = percent(times_us.end.saturating_sub(times_us.start));
    let style = format!("{};left:{left:.3}%;width:{width:.3}%", hue(job));
    let tooltip = escaped(tooltip);
    format!("<i class=\"{class}\" style=\"{style}\" title=\"{tooltip}\"></i>\n")
}

/// Shows the traffic as a heat map.
fn traffic_table(trace: &Trace) -> String {
    let Some(&greatest) = trace.traffic.values().max() else {
        return String::new();
    };
    let servers = traffic::involved_servers(trace);

    let headings = servers.iter().map(|to| format!("to {to}")).collect_vec();
    let headings = elements("th", &headings);
    let mut html = format!("<table class=\"traffic\">\n<tr><th></th>{headings}</tr>\n");
    for &from in &servers {
        html += &format!("<tr><th>from server {from}</th>");
        for &to in &servers {
            html += &match trace.traffic.get(&(from, to)) {
                None | Some(0) => "<td></td>".into(),
                Some(&count) if from == to => format!("<td>({})</td>", bytes(count)),
                Some(&count) => {
                    let heat = count as f64 / greatest as f64;
                    format!("<td style=\"--heat:{heat:.2}\">{}</td>", bytes(count))
                }
            };
        }
        html += "</tr>\n";
    }
    html + &format!("</table>\n<p>{}</p>", traffic::LEGEND)
}

fn what_if_table(query: &TracedQuery, network: Network) -> String {
    let Some(what_if) = what_if(query, network) else {
        return String::new();
    };

    let mut html = format!("<p>{}</p>\n<table class=\"model\">\n", what_if.premise);
    html += "<tr><th>DEGREE</th><th>MODELLED</th><th></th></tr>\n";
    for scenario in &what_if.scenarios {
        let width = FULL_BAR_EM * scenario.share;
        html += &format!(
            "<tr><td>{}</td><td>{}</td><td><i style=\"width:{width:.1}em\"></i> {}</td></tr>\n",
            scenario.degree,
            time(scenario.modelled_us),
            scenario.remark
        );
    }
    html += "</table>";
    for omission in what_if.omissions {
        html += &format!("\n<p>{}</p>", escaped(omission));
    }
    html
}
