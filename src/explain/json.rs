//! EXPLAIN FORMAT = JSON. The operators are a flat list in which each names its parent, so no plan is
//! too deep for a reader of JSON.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::details::{Detail, arguments, output_and_filter};
use super::extended::planned_tasks;
use super::names::Names;
use super::outline::Line;
use super::reasons::reasons;
use crate::exec::OperatorStats;
use crate::parser::ExplainDetail;
use crate::plan::{Hint, JobGraph, JobId, Operator, OutputColumn};
use crate::scheduler::Trace;

/// With a trace, the query, each operator and each job gain an object called `actual`.
pub fn plan_as_json(
    graph: &JobGraph,
    lines: &[Line],
    names: &Names,
    detail: ExplainDetail,
    degree: usize,
    trace: Option<&Trace>,
) -> String {
    let jobs = (0..graph.jobs.len()).map(|id| job(graph, lines, id, detail, trace));
    let mut plan = json!({
        "degree": degree,
        "operators": operators(graph, lines, names, detail, trace),
        "jobs": jobs.collect_vec(),
        "run_order": graph.run_order,
        "hints": graph.hints.0.iter().map(hint).collect_vec(),
    });

    let declared = graph.columns.declared_table_names();
    if !declared.is_empty() {
        plan["declared_statistics"] = declared.into();
    }
    if detail == ExplainDetail::Extended {
        let column = |output: &OutputColumn| {
            let ty = graph.columns[output.id].ty;
            json!({"name": output.name, "type": ty.to_string()})
        };
        plan["result"] = graph.outputs.iter().map(column).collect();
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

fn hint(hint: &Hint) -> Value {
    json!({"text": hint.text, "used": hint.refusal.is_none(), "reason": hint.refusal})
}

fn operators(
    graph: &JobGraph,
    lines: &[Line],
    names: &Names,
    detail: ExplainDetail,
    trace: Option<&Trace>,
) -> Vec<Value> {
    // Every style says what the operators are.
    let mut entries = Vec::new();
    for line in lines {
        entries.push(json!({
            "id": line.plan.id,
            "parent": line.parent,
            "job": line.job,
            "operator": line.operator.clone(),
            "name": line.name.clone(),
            "details": details(line, names),
        }));
    }

    // All but BASIC add the estimates and the reasons.
    if detail > ExplainDetail::Basic {
        for (line, reason) in lines.iter().zip(reasons(graph, lines, names)) {
            let entry = &mut entries[line.plan.id];
            entry["est_rows"] = line.estimated_rows().into();
            entry["cost"] = line.cost().into();
            entry["reason"] = reason.map(|reason| reason.to_string()).into();
        }
    }

    if let Some(trace) = trace {
        for (line, stats) in lines.iter().zip(&trace.operators) {
            entries[line.plan.id]["actual"] = measured(&line.plan.operator, stats);
        }
    }
    entries
}

fn details(line: &Line, names: &Names) -> Value {
    let mut object = Map::new();
    let common = output_and_filter(line, names);
    for detail in common.into_iter().chain(arguments(line, names)) {
        let (name, value) = match detail {
            Detail::List(name, items) => (name, json!(items)),
            Detail::Text(name, text) => (name, json!(text)),
            Detail::Count(name, count) | Detail::Number(name, count) => (name, json!(count)),
            Detail::Flag(name) => (name, json!(true)),
            Detail::Setting(name, is_on) => (name, json!(is_on)),
        };
        object.insert(name.replace(' ', "_"), value);
    }
    object.into()
}

fn measured(operator: &Operator, stats: &OperatorStats) -> Value {
    let mut figures = json!({
        "rows": stats.rows,
        "time_us": stats.time.as_micros() as u64,
        "memory": stats.memory,
    });
    match operator {
        Operator::ExchangeIn(_) | Operator::TempTableAccess(_) => {
            figures["bytes_local"] = stats.bytes_local.into();
            figures["bytes_remote"] = stats.bytes_remote.into();
        }
        Operator::Scan(_) => {
            figures["bytes_of_calls"] = stats.bytes_remote.into();
            figures["rows_read"] = stats.scanned.into();
            figures["rows_dropped_by_runtime_filters"] = stats.filtered.into();
        }
        _ => {}
    }
    figures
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
        "parent": job.parent(),
        "operators": job.operators(),
        "planned_tasks": graph.shares(id).len(),
    });

    if detail == ExplainDetail::Extended {
        entry["tasks"] = planned_tasks(graph, lines, id)
            .map(|task| json!({"server": task.server, "inputs": task.inputs}))
            .collect();
    }
    if let Some(trace) = trace {
        let job_trace = &trace.jobs[id];
        entry["actual"] = json!({
            "tasks": job_trace.tasks_run(),
            "pruned_static": job_trace.pruned_static,
            "pruned_dynamic": job_trace.pruned_dynamic(),
            "start_us": job_trace.start_us,
            "end_us": job_trace.end_us,
        });
    }
    entry
}
