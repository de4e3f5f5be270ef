//! The trace as one web page, with no script and nothing to fetch. Whatever a user may have written
//! passes through [`escaped`].

use html_escape::encode_quoted_attribute as escaped;
use itertools::Itertools;

use super::bars::{Bar, Outcome, lanes};
use super::model::{Modelled, Network, what_if};
use super::{WHAT_IF, findings, in_run_order, notes, title, traffic};
use crate::explain::details::details;
use crate::explain::grid::{bytes, counted, shortened, time};
use crate::explain::names::Names;
use crate::explain::operators::operators;
use crate::explain::outline::{Line, outline};
use crate::explain::reasons::reasons;
use crate::parser::ExplainDetail;
use crate::plan::{JobGraph, JobId};
use crate::scheduler::Trace;

const STYLE: &str = include_str!("report.css");
const TOOLTIP_WIDTH: usize = 80;

pub fn html_report(graph: &JobGraph, trace: &Trace, network: Network) -> String {
    let lines = outline(graph);
    let sections = [
        ("Findings", list(findings::findings(graph, &lines, trace))),
        ("Plan", plan(graph, &lines, trace)),
        ("Timeline", timeline(graph, trace)),
        ("Traffic", matrix(trace)),
        (WHAT_IF, modelled(trace, network)),
    ];
    let notes = notes::notes(graph, &lines, trace).map(|(heading, notes)| (heading, list(notes)));
    let sections = sections
        .iter()
        .chain(&notes)
        .filter(|(_, body)| !body.is_empty());
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>shoal: query {}</title>
<style>
{STYLE}</style>
</head>
<body>
<h1>{}</h1>
<pre>{}</pre>
{}</body>
</html>
"#,
        trace.id,
        title(trace),
        escaped(trace.sql.trim()),
        sections
            .map(|(heading, body)| format!("<h2>{heading}</h2>\n{body}\n"))
            .join("")
    )
}

/// Steps of the golden angle keep neighbouring jobs' hues far apart.
fn hue(job: JobId) -> String {
    format!("--hue:{}", (210 + job * 137) % 360)
}

fn cells(tag: &str, texts: &[String]) -> String {
    texts
        .iter()
        .map(|text| format!("<{tag}>{}</{tag}>", escaped(text)))
        .collect()
}

fn list(sentences: Vec<String>) -> String {
    if sentences.is_empty() {
        String::new()
    } else {
        format!("<ul>{}</ul>", cells("li", &sentences))
    }
}

fn plan(graph: &JobGraph, lines: &[Line], trace: &Trace) -> String {
    let (names, table) = (
        Names::new(&graph.columns, lines),
        operators(lines, ExplainDetail::Normal, Some(trace)),
    );
    let reasons = reasons(graph, lines, &names);
    let mut rows = lines.iter().zip(&table[1..]).map(|(line, row)| {
        let facts = details(line, &names).into_iter().flatten().map(|fact| fact.to_string());
        let about = reasons[line.plan.id].iter().map(ToString::to_string).chain(facts).collect_vec();
        format!(
            r#"<tr style="{};--depth:{}"><th>{}</th><td>{}</td><td><details><summary>{}</summary>{}</details></td>{}</tr>"#,
            hue(line.job),
            line.depth,
            line.job,
            line.plan.id,
            line.plan.operator.name(),
            cells("p", &about),
            cells("td", &row[2..])
        )
    });
    format!(
        "<table class=\"plan\">\n<tr><th>JOB</th>{}</tr>\n{}\n</table>",
        cells("th", &table[0]),
        rows.join("\n")
    )
}

fn timeline(graph: &JobGraph, trace: &Trace) -> String {
    let place = |us: u64| us as f64 * 100.0 / trace.elapsed_us.max(1) as f64;
    let span = |class: &str, job: JobId, (start, end): (u64, u64), tip: &str| {
        let (left, width) = (place(start), place(end.saturating_sub(start)));
        let style = format!("{};left:{left:.3}%;width:{width:.3}%", hue(job));
        format!(
            "<i class=\"{class}\" style=\"{style}\" title=\"{}\"></i>\n",
            escaped(tip)
        )
    };
    let row = |label: &str, spans: String| format!("<b>{label}</b><div>{spans}</div>\n");
    let ticks = (0..=4)
        .map(|quarter| time(trace.elapsed_us * quarter / 4))
        .collect_vec();
    let mut rows = format!(
        "<b></b><div class=\"axis\">{}</div>\n",
        cells("span", &ticks)
    );
    rows += &row(
        "planning",
        span(
            "job planning",
            0,
            (0, trace.jobs[0].start_us),
            "parsing and planning",
        ),
    );
    for (id, job) in in_run_order(graph)
        .map(|id| (id, &trace.jobs[id]))
        .filter(|(_, job)| !job.tasks.is_empty())
    {
        let tip = format!("job {id}: {}", counted(job.tasks_run(), "task"));
        rows += &row(
            &format!("job {id}"),
            span("job", id, (job.start_us, job.end_us), &tip),
        );
    }
    for (server, lane) in lanes(trace).iter().enumerate() {
        let mut label = format!("server {server}");
        for at in 0..lane.len().max(1) {
            let spans = lane.get(at).into_iter().flatten().map(|bar| {
                let class = match bar.outcome {
                    Outcome::Usual => "task",
                    Outcome::Straggler => "task straggler",
                    Outcome::Lost => "task lost",
                };
                span(
                    "queued",
                    bar.job,
                    (bar.sent_us(), bar.attempt.start_us),
                    &bar.name(),
                ) + &span(
                    class,
                    bar.job,
                    (bar.attempt.start_us, bar.attempt.end_us),
                    &tooltip(bar),
                )
            });
            rows += &row(&std::mem::take(&mut label), spans.collect());
        }
    }
    format!(
        "<div class=\"timeline\">\n{rows}</div>\n<p>Point at a task for its figures. A grey line is a wait for a \
         worker, a red outline a straggler, and stripes a lost attempt.</p>"
    )
}

fn tooltip(bar: &Bar) -> String {
    let Bar { task, attempt, .. } = bar;
    format!(
        "{} on {}: ran {}, queued {}, {} in, {} out, {} remote",
        bar.name(),
        shortened(&task.inputs, TOOLTIP_WIDTH),
        time(bar.length_us()),
        time(attempt.queued_us),
        counted(task.rows_in, "row"),
        task.rows_out,
        bytes(task.bytes_remote)
    )
}

fn matrix(trace: &Trace) -> String {
    let Some(&greatest) = trace.traffic.values().max() else {
        return String::new();
    };
    let servers = traffic::servers(trace);
    let cell = |from: usize, to: usize| match trace.traffic.get(&(from, to)) {
        None | Some(0) => "<td></td>".into(),
        Some(&count) if from == to => format!("<td>({})</td>", bytes(count)),
        Some(&count) => {
            format!(
                "<td style=\"--heat:{:.2}\">{}</td>",
                count as f64 / greatest as f64,
                bytes(count)
            )
        }
    };
    let row = |&from: &usize| {
        format!(
            "<tr><th>from server {from}</th>{}</tr>\n",
            servers.iter().map(|&to| cell(from, to)).join("")
        )
    };
    format!(
        "<table class=\"traffic\">\n<tr><th></th>{}</tr>\n{}</table>\n<p>Bytes in parentheses stayed on their server.</p>",
        servers
            .iter()
            .map(|to| format!("<th>to {to}</th>"))
            .join(""),
        servers.iter().map(row).join("")
    )
}

fn modelled(trace: &Trace, network: Network) -> String {
    let Some(what_if) = what_if(trace, network) else {
        return String::new();
    };
    let mut rows = what_if
        .degrees
        .iter()
        .map(|Modelled { degree, us, remark }| {
            let bar = format!(
                "<i style=\"width:{:.1}em\"></i>",
                20.0 * *us as f64 / what_if.longest_us as f64
            );
            format!(
                "<tr><td>{degree}</td><td>{}</td><td>{bar} {remark}</td></tr>\n",
                time(*us)
            )
        });
    format!(
        "<p>{}</p>\n<table class=\"model\">\n<tr><th>DEGREE</th><th>MODELLED</th><th></th></tr>\n{}</table>",
        what_if.premise,
        rows.join("")
    )
}
