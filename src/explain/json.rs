//! EXPLAIN FORMAT = JSON. Operators are a flat list that refers to ids, so no plan is too deep for a
//! reader of JSON.

use itertools::Itertools;
use serde_json::{Value, json};

use super::details::{Fact, details};
use super::extended::planned_tasks;
use super::names::Names;
use super::outline::Line;
use super::reasons::{Reason, reasons};
use crate::parser::ExplainDetail;
use crate::plan::{JobGraph, JobId, Operator};
use crate::scheduler::Trace;

pub fn json(
    graph: &JobGraph,
    lines: &[Line],
    names: &Names,
    detail: ExplainDetail,
    degree: usize,
    trace: Option<&Trace>,
) -> String {
    let hints = graph.hints.0.iter().map(
        |hint| json!({"text": hint.text, "used": hint.refusal.is_none(), "reason": hint.refusal}),
    );
    let mut plan = json!({
        "degree": degree,
        "operators": lines.iter().zip(reasons(graph, lines, names)).map(|(line, reason)| operator(line, reason, names, detail, trace)).collect_vec(),
        "jobs": (0..graph.jobs.len()).map(|id| job(graph, lines, id, detail, trace)).collect_vec(),
        "run_order": graph.run_order,
        "hints": hints.collect_vec(),
    });
    if detail == ExplainDetail::Extended {
        let column = |name, id| json!({"name": name, "type": graph.columns[id].ty.to_string()});
        plan["result"] = graph
            .outputs
            .iter()
            .map(|output| column(&output.name, output.id))
            .collect();
    }
    if let Some(trace) = trace {
        plan["actual"] = json!({
            "query_id": trace.id,
            "elapsed_us": trace.elapsed_us,
            "rows_out": trace.rows_out(),
            "bytes_remote": trace.bytes_remote(),
            "peak_memory": trace.peak_memory,
        });
    }
    format!("{plan:#}")
}

fn operator(
    line: &Line,
    reason: Option<Reason>,
    names: &Names,
    detail: ExplainDetail,
    trace: Option<&Trace>,
) -> Value {
    let (id, operator) = (line.plan.id, &line.plan.operator);
    let facts = details(line, names)
        .into_iter()
        .flatten()
        .map(|fact| match fact {
            Fact::List(name, items) => (name, json!(items)),
            Fact::Text(name, text) => (name, json!(text)),
            Fact::Count(name, count) => (name, json!(count)),
            Fact::Flag(name) => (name, json!(true)),
        });
    let mut entry = json!({
        "id": id,
        "parent": line.parent,
        "job": line.job,
        "operator": operator.name(),
        "name": line.name(),
        "details": facts.map(|(name, value)| (name.replace(' ', "_"), value)).collect::<Value>(),
    });
    if detail > ExplainDetail::Basic {
        [entry["est_rows"], entry["cost"]] = line.estimates().map(Value::from);
        entry["reason"] = reason.map(|reason| reason.to_string()).into();
    }
    if let Some(stats) = trace.map(|trace| &trace.operators[id]) {
        let mut actual = json!({"rows": stats.rows, "time_us": stats.time.as_micros() as u64, "memory": stats.memory});
        if let Operator::ExchangeIn(_) = operator {
            actual["bytes_local"] = stats.bytes_local.into();
            actual["bytes_remote"] = stats.bytes_remote.into();
        }
        if let Operator::Scan(_) = operator {
            actual["rows_read"] = stats.scanned.into();
            actual["rows_dropped_by_runtime_filters"] = stats.filtered.into();
        }
        entry["actual"] = actual;
    }
    entry
}

fn job(
    graph: &JobGraph,
    lines: &[Line],
    id: JobId,
    detail: ExplainDetail,
    trace: Option<&Trace>,
) -> Value {
    let job = &graph.jobs[id];
    let mut entry = json!({
        "id": id,
        "parent": job.parent,
        "operators": job.operators(),
        "planned_tasks": job.granules().count(),
    });
    if detail == ExplainDetail::Extended {
        let tasks = planned_tasks(graph, lines, id);
        entry["tasks"] = tasks
            .map(|task| json!({"server": task.server, "inputs": task.inputs}))
            .collect();
    }
    if let Some(ran) = trace.map(|trace| &trace.jobs[id]) {
        entry["actual"] = json!({
            "tasks": ran.tasks_run(),
            "pruned_static": ran.pruned_static,
            "pruned_dynamic": ran.pruned_dynamic(),
            "start_us": ran.start_us,
            "end_us": ran.end_us,
        });
    }
    entry
}
