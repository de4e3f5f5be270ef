//! The views of a trace: the text of SHOW TRACE, and the exports.

mod bars;
mod chrome;
mod findings;
mod html;
mod model;
mod notes;
mod skew;
mod tables;
mod timeline;
mod traffic;

use itertools::{Itertools, chain};

use super::grid::{bytes, counted, one_line, time};
use super::outline::{Line, outline};
use crate::plan::{JobGraph, JobId};
use crate::scheduler::Trace;

pub use chrome::chrome_trace;
pub use html::html_report;
pub use model::Network;

const WHAT_IF: &str = "What if (modelled, not measured)";

pub fn trace(graph: &JobGraph, trace: &Trace, network: Network) -> String {
    let lines = outline(graph);
    let tables = [
        ("Jobs", tables::jobs(graph, trace)),
        ("Tasks", tables::tasks(graph, trace)),
    ];
    let notes =
        notes::notes(graph, &lines, trace).map(|(heading, notes)| (heading, bulleted(notes)));
    let views = [
        ("Timeline", timeline::timeline(graph, trace)),
        ("Traffic", traffic::text(trace)),
        (WHAT_IF, model::text(trace, network)),
        (
            "Findings",
            bulleted(findings::findings(graph, &lines, trace)),
        ),
    ];
    titled(trace, chain!(tables, notes, views))
}

/// The part of a trace that is in words, which ends EXPLAIN ANALYZE.
pub fn summary(graph: &JobGraph, lines: &[Line], trace: &Trace) -> String {
    let findings = ("Findings", findings::findings(graph, lines, trace));
    let sections = chain!(notes::notes(graph, lines, trace), [findings]);
    titled(
        trace,
        sections.map(|(heading, sentences)| (heading, bulleted(sentences))),
    )
}

/// A section that has nothing to say is left out.
fn titled(trace: &Trace, sections: impl Iterator<Item = (&'static str, String)>) -> String {
    let sections = sections.filter(|(_, body)| !body.is_empty());
    format!(
        "{}\n{}",
        title(trace),
        sections
            .map(|(heading, body)| format!("\n{heading}:\n{body}"))
            .join("")
    )
}

fn title(trace: &Trace) -> String {
    let (rows, remote) = (
        counted(trace.rows_out(), "row"),
        bytes(trace.bytes_remote()),
    );
    let (state, elapsed) = (trace.state.name(), time(trace.elapsed_us));
    format!(
        "Query {} {state} in {elapsed}: {rows}, {remote} across servers, degree {}",
        trace.id, trace.degree
    )
}

/// The jobs in the order that they end in.
fn in_run_order(graph: &JobGraph) -> impl Iterator<Item = JobId> {
    graph.run_order.iter().copied().chain([0])
}

/// A line for each, never wrapped, so that it can be searched for whole.
fn bulleted(sentences: Vec<String>) -> String {
    sentences
        .iter()
        .map(|sentence| format!("- {}\n", one_line(sentence)))
        .collect()
}
