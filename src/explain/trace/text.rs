//! Puts the sections of a printed trace in order.

use super::findings::findings;
use super::notes::notes;
use super::query::{TracedQuery, title};
use super::transaction::commit_section;
use super::what_if::{self, Network};
use super::writes::write_table;
use super::{brief, tables, timeline, traffic};
use crate::explain::wording::{counted, one_line};
use crate::plan::JobGraph;
use crate::scheduler::{CommitKind, Trace, TransactionTrace};

/// Returns the output of SHOW TRACE for one statement of `transaction`.
pub fn trace(
    graph: &JobGraph,
    trace: &Trace,
    transaction: &TransactionTrace,
    network: Network,
) -> String {
    let query = TracedQuery::new(graph, trace);
    let mut text = query.title() + "\n";

    // Where no job had tasks to compare, a sentence for each job says all that the tables would.
    if brief::is_enough_for(trace) {
        text += &bulleted(&brief::sentences(&query));
        text += &section("Writes", &write_table(trace));
        text += &note_sections(&query);
    } else {
        text += &section("Jobs", &tables::jobs(&query));
        text += &section("Tasks", &tables::tasks(&query));
        text += &section("Writes", &write_table(trace));
        text += &note_sections(&query);
        text += &section("Timeline", &timeline::timeline(graph, trace));
        text += &section("Traffic", &traffic::text(trace));
        text += &section(what_if::HEADING, &what_if::text(&query, network));
    }

    if transaction.id == trace.transaction && transaction.commit_kind() != CommitKind::ReadOnly {
        text += &commit_section(transaction);
    }
    text + &findings_section(&query)
}

/// Returns what can be told of a statement whose plan has not been kept.
pub fn trace_without_plan(trace: &Trace) -> String {
    let mut sentences = vec![format!(
        "It touched {} on {}.",
        counted(trace.footprint.partition_count, "partition"),
        counted(trace.footprint.server_count, "server")
    )];
    if let [job] = &trace.jobs[..]
        && let [task] = &job.tasks[..]
        && !task.inputs.is_empty()
    {
        sentences.push(format!(
            "Its one task ran on server {}, and read {} from {}.",
            task.server,
            counted(task.rows_in, "row"),
            task.inputs
        ));
    }
    sentences.push(
        "Its plan has not been kept, since many statements have run or many rows have changed. Run it again to see the rest."
            .into(),
    );
    title(trace) + "\n" + &bulleted(&sentences) + &section("Writes", &write_table(trace))
}

/// Returns the parts of a trace that are in words. They end EXPLAIN ANALYZE.
pub fn summary(graph: &JobGraph, trace: &Trace) -> String {
    let query = TracedQuery::new(graph, trace);
    query.title() + "\n" + &note_sections(&query) + &findings_section(&query)
}

fn note_sections(query: &TracedQuery) -> String {
    notes(query)
        .iter()
        .map(|note| section(note.heading, &bulleted(&note.sentences)))
        .collect()
}

fn findings_section(query: &TracedQuery) -> String {
    section("Findings", &bulleted(&findings(query)))
}

/// A section that has nothing to say is left out, with its heading.
pub(super) fn section(heading: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    format!("\n{heading}:\n{body}")
}

/// Each sentence gets one line and is never wrapped, so that a search finds it whole.
pub(super) fn bulleted(sentences: &[String]) -> String {
    sentences
        .iter()
        .map(|sentence| format!("- {}\n", one_line(sentence)))
        .collect()
}
