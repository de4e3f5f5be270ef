//! The trace in Chrome's trace event format, which Perfetto opens. The format knows processes and
//! threads, so the session is shown as process 1, and each server as a further process with a thread
//! for each worker. PX's jobs overlap, so there each job has a thread too.

use std::ops::Range;

use itertools::Itertools;
use serde_json::{Value, json};

use super::lanes::{Bar, Outcome, lanes};
use super::scheduling::planned_us;
use crate::plan::{JobId, ROOT_JOB};
use crate::scheduler::Trace;

/// A row of the viewer.
#[derive(Clone, Copy)]
struct Track {
    process: usize,
    thread: usize,
}

const ROOT_JOB_TRACK: Track = Track {
    process: 1,
    thread: 1,
};
const SCHEDULER_TRACK: Track = Track {
    process: 1,
    thread: 2,
};

impl Track {
    /// Perfetto takes a thread's id to be unique among all processes, so no two servers share one.
    fn of_worker(trace: &Trace, server: usize, worker: usize) -> Self {
        let mut first_thread = SCHEDULER_TRACK.thread + 1;
        let mut most_workers = trace.workers;
        if trace.is_pipelined {
            first_thread += trace.jobs.len();
            most_workers = trace.jobs.iter().map(|job| job.tasks.len()).sum();
        }
        Self {
            process: SCHEDULER_TRACK.process + 1 + server,
            thread: first_thread + server * most_workers + worker,
        }
    }

    fn of_px_job(job: JobId) -> Self {
        Self {
            thread: SCHEDULER_TRACK.thread + job,
            ..SCHEDULER_TRACK
        }
    }
}

pub fn chrome_trace(trace: &Trace) -> String {
    let mut events = Events::default();
    events.add_session(trace);
    events.add_servers(trace);

    let listed = events.0.iter().join(",\n");
    format!("{{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n{listed}\n]}}\n")
}

#[derive(Default)]
struct Events(Vec<Value>);

impl Events {
    /// Adds a span for the query, one for its planning, and one for each job that began.
    fn add_session(&mut self, trace: &Trace) {
        self.name(ROOT_JOB_TRACK, "process_name", "session");
        self.name(ROOT_JOB_TRACK, "thread_name", "root job");
        self.name(SCHEDULER_TRACK, "thread_name", "scheduler");

        let title = format!("query {}", trace.id);
        let mut args =
            json!({"sql": trace.sql, "state": trace.state.name(), "degree": trace.degree});
        if trace.rules.is_ob4() {
            args["scheduler"] = trace.scheduler_name().into();
            args["peak_in_flight"] = trace.peak_in_flight.into();
            args["admission_wait_us"] = trace.admission_wait_us.into();
            args["fault_restarts"] = trace.fault_restarts.into();
        }
        self.span(ROOT_JOB_TRACK, "query", &title, 0..trace.elapsed_us, args);

        let planning = 0..planned_us(trace);
        self.span(ROOT_JOB_TRACK, "job", "planning", planning, json!({}));
        if trace.admission_wait_us > 0 {
            let queueing = planned_us(trace)..trace.jobs[ROOT_JOB].start_us;
            self.span(ROOT_JOB_TRACK, "queue", "admission", queueing, json!({}));
        }

        for (id, job) in trace.jobs.iter().enumerate() {
            if job.tasks.is_empty() {
                continue;
            }
            let title = format!("job {id}");
            let track = if id == ROOT_JOB {
                ROOT_JOB_TRACK
            } else if trace.is_pipelined {
                self.name(Track::of_px_job(id), "thread_name", &title);
                Track::of_px_job(id)
            } else {
                SCHEDULER_TRACK
            };
            let args = json!({
                "operators": job.operators.as_slice(),
                "tasks": job.tasks_run(),
                "pruned_dynamic": job.pruned_dynamic(),
            });
            self.span(track, "job", &title, job.start_us..job.end_us, args);
        }
    }

    /// Adds each attempt, and its wait in the queue, to the track of a worker.
    fn add_servers(&mut self, trace: &Trace) {
        for (server, lane) in lanes(trace).iter().enumerate() {
            let first_track = Track::of_worker(trace, server, 0);
            self.name(first_track, "process_name", &format!("server {server}"));

            for (worker, bars) in lane.rows.iter().enumerate() {
                let track = Track::of_worker(trace, server, worker);
                let name = if trace.is_pipelined {
                    format!("job {}, worker {}", bars[0].job, bars[0].number)
                } else {
                    format!("worker {worker}")
                };
                self.name(track, "thread_name", &name);
                for bar in bars {
                    if !trace.is_pipelined {
                        self.add_wait(track, bar);
                    }
                    self.add_attempt(trace, track, bar);
                }
            }
        }
    }

    /// Waits may overlap, which the format allows only for a pair of asynchronous events.
    fn add_wait(&mut self, track: Track, bar: &Bar) {
        let pair_id = self.0.len();
        for (phase, time_us) in [("b", bar.sent_us()), ("e", bar.attempt.start_us)] {
            self.0.push(json!({
                "ph": phase,
                "cat": "queue",
                "name": "queued",
                "id": pair_id,
                "pid": track.process,
                "tid": track.thread,
                "ts": time_us,
            }));
        }
    }

    fn add_attempt(&mut self, trace: &Trace, track: Track, bar: &Bar) {
        let mut args = json!({
            "inputs": bar.task.inputs,
            "cpu_us": bar.attempt.cpu_us,
            "queued_us": bar.attempt.queued_us,
        });

        // A task's rows and bytes belong to the attempt that finished.
        let is_lost = bar.outcome == Outcome::Lost;
        if !is_lost {
            args["rows_in"] = bar.task.rows_in.into();
            args["rows_out"] = bar.task.rows_out.into();
            args["bytes_local"] = bar.task.bytes_local.into();
            args["bytes_remote"] = bar.task.bytes_remote.into();
        }

        if trace.is_pipelined && !is_lost {
            args["receive_wait_us"] = bar.waits().receive_us.into();
            args["send_wait_us"] = bar.waits().send_us.into();
        }

        let category = if is_lost { "lost" } else { "task" };
        let times_us = bar.attempt.start_us..bar.attempt.end_us;
        self.span(track, category, &bar.name(), times_us, args);
    }

    /// Adds a metadata event, whose `kind` says if it names the track's process or its thread.
    fn name(&mut self, track: Track, kind: &str, name: &str) {
        self.0.push(json!({
            "ph": "M",
            "name": kind,
            "pid": track.process,
            "tid": track.thread,
            "args": {"name": name},
        }));
    }

    /// Adds a complete event, which the viewer draws as a bar.
    fn span(&mut self, track: Track, category: &str, name: &str, us: Range<u64>, args: Value) {
        self.0.push(json!({
            "ph": "X",
            "cat": category,
            "name": name,
            "pid": track.process,
            "tid": track.thread,
            "ts": us.start,
            "dur": us.end.saturating_sub(us.start),
            "args": args,
        }));
    }
}
