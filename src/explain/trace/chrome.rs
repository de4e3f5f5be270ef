//! The trace in Chrome's trace event format, which Perfetto opens. The session is process 1, and each
//! server a further process with a thread for each worker.

use itertools::Itertools;
use serde_json::{Value, json};

use super::bars::{Bar, Outcome, lanes};
use crate::scheduler::Trace;

/// A process and a thread.
type Track = (usize, usize);

const ROOT: Track = (1, 1);
const SCHEDULER: Track = (1, 2);

pub fn chrome_trace(trace: &Trace) -> String {
    let about = json!({"sql": trace.sql, "state": trace.state.name(), "degree": trace.degree});
    let mut events = vec![
        naming("process_name", ROOT, "session"),
        naming("thread_name", ROOT, "root job"),
        naming("thread_name", SCHEDULER, "scheduler"),
        span(
            ROOT,
            "query",
            &format!("query {}", trace.id),
            (0, trace.elapsed_us),
            about,
        ),
        span(
            ROOT,
            "job",
            "planning",
            (0, trace.jobs[0].start_us),
            json!({}),
        ),
    ];
    for (id, job) in trace
        .jobs
        .iter()
        .enumerate()
        .filter(|(_, job)| !job.tasks.is_empty())
    {
        let about = json!({"operators": job.operators, "tasks": job.tasks_run(), "pruned_dynamic": job.pruned_dynamic()});
        let track = if id == 0 { ROOT } else { SCHEDULER };
        events.push(span(
            track,
            "job",
            &format!("job {id}"),
            (job.start_us, job.end_us),
            about,
        ));
    }
    for (server, lane) in lanes(trace).iter().enumerate() {
        // Perfetto takes a thread's id to be unique among all processes.
        let track = |worker: usize| (2 + server, 3 + server * trace.workers + worker);
        events.push(naming(
            "process_name",
            track(0),
            &format!("server {server}"),
        ));
        for (worker, bars) in lane.iter().enumerate() {
            events.push(naming(
                "thread_name",
                track(worker),
                &format!("worker {worker}"),
            ));
            for bar in bars {
                events.extend(queued(track(worker), bar, events.len()));
                events.push(task(track(worker), bar));
            }
        }
    }
    format!(
        "{{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n{}\n]}}\n",
        events.iter().join(",\n")
    )
}

fn naming(what: &str, (pid, tid): Track, name: &str) -> Value {
    json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}})
}

fn span(
    (pid, tid): Track,
    category: &str,
    name: &str,
    (start, end): (u64, u64),
    args: Value,
) -> Value {
    let length = end.saturating_sub(start);
    json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start, "dur": length, "args": args})
}

fn task(track: Track, bar: &Bar) -> Value {
    let Bar { task, attempt, .. } = bar;
    let mut args =
        json!({"inputs": task.inputs, "cpu_us": attempt.cpu_us, "queued_us": attempt.queued_us});
    if bar.outcome != Outcome::Lost {
        [
            args["rows_in"],
            args["rows_out"],
            args["bytes_local"],
            args["bytes_remote"],
        ] = [
            task.rows_in,
            task.rows_out,
            task.bytes_local,
            task.bytes_remote,
        ]
        .map(Value::from);
    }
    let category = if bar.outcome == Outcome::Lost {
        "lost"
    } else {
        "task"
    };
    span(
        track,
        category,
        &bar.name(),
        (attempt.start_us, attempt.end_us),
        args,
    )
}

/// Waits overlap, which only the format's asynchronous events may.
fn queued((pid, tid): Track, bar: &Bar, id: usize) -> [Value; 2] {
    [("b", bar.sent_us()), ("e", bar.attempt.start_us)].map(|(phase, at)| {
        json!({"ph": phase, "cat": "queue", "name": "queued", "id": id, "pid": pid, "tid": tid, "ts": at})
    })
}
