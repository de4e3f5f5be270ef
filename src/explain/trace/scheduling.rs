//! How the jobs of an `ob4` query were scheduled: by which scheduler, and under PX how long they were
//! blocked, how long the statement queued, and how often it started again.

use super::query::TracedQuery;
use crate::explain::wording::{bytes, counted, time};
use crate::plan::{JobId, PlanRules, ROOT_JOB};
use crate::scheduler::{JobTrace, Trace};

/// Back-pressure is worth a finding when a job's workers wait for room for this share of their time,
/// and the average wait is both this share of the query's time and this long.
const BLOCKED_SHARE_OF_JOB: f64 = 0.5;
const BLOCKED_SHARE_OF_QUERY: f64 = 0.25;
const BLOCKED_US: u64 = 10_000;

/// The times of a job's workers in their last attempts, added up.
#[derive(Default)]
struct WorkerTimes {
    alive_us: u64,
    receiving_us: u64,
    sending_us: u64,
}

impl WorkerTimes {
    fn of(job: &JobTrace) -> Self {
        let mut times = Self::default();
        for task in &job.tasks {
            if let Some(attempt) = task.last_attempt() {
                times.alive_us += attempt.end_us - attempt.start_us;
                times.receiving_us += task.receive_wait_us;
                times.sending_us += task.send_wait_us;
            }
        }
        times
    }

    fn percent(&self, part_us: u64) -> String {
        let share = part_us as f64 / self.alive_us.max(1) as f64;
        format!("{:.0}%", 100.0 * share)
    }
}

/// When the statement had been planned. It may then have queued before its root job began.
pub fn planned_us(trace: &Trace) -> u64 {
    let started_us = trace.jobs[ROOT_JOB].start_us;
    started_us.saturating_sub(trace.admission_wait_us)
}

/// Returns the sentences under Scheduler. The layered model has only one way to run, and a plan of
/// one job needs no scheduler, so there are none for those.
pub fn sentences(query: &TracedQuery) -> Vec<String> {
    let trace = query.trace;
    if !trace.rules.is_ob4() || trace.jobs.len() == 1 {
        return Vec::new();
    }

    let in_flight = bytes(trace.peak_in_flight);
    if !trace.is_pipelined {
        let manner = if trace.rules == PlanRules::Serial {
            "each with at most one worker on a server, as OceanBase does at degree 1"
        } else {
            "since PX here cannot stream a temp table or a recursion"
        };
        return vec![
            format!("the layered scheduler ran the jobs one at a time, {manner}"),
            format!("rows in flight took at most {in_flight} of memory, in slices"),
        ];
    }

    let mut sentences = vec![
        "PX ran each job together with its parent, and streamed the rows between them".to_string(),
        format!("rows in flight took at most {in_flight} of memory, in channels"),
    ];
    if trace.admission_wait_us > 0 {
        sentences.push(format!(
            "the statement queued for {}, until parallel_servers_target had room for its workers",
            time(trace.admission_wait_us)
        ));
    }
    for id in query.graph.jobs_in_finishing_order() {
        sentences.extend(blocked_time(query, id));
    }
    sentences
}

/// Says how long a job's workers waited on their channels.
fn blocked_time(query: &TracedQuery, id: JobId) -> Option<String> {
    let job = &query.trace.jobs[id];
    if job.tasks.is_empty() {
        return None;
    }

    let times = WorkerTimes::of(job);
    let mut waits = Vec::new();
    if !query.graph.jobs[id].children.is_empty() {
        waits.push(format!("{} for rows", times.percent(times.receiving_us)));
    }
    if id != ROOT_JOB {
        waits.push(format!("{} for room", times.percent(times.sending_us)));
    }
    Some(format!(
        "job {id}: {} ran for {} in all, and waited {}",
        counted(job.tasks.len(), "worker"),
        time(times.alive_us),
        waits.join(" and ")
    ))
}

/// PX keeps no rows from which to run one worker again, so what it loses is the whole statement's work.
pub fn restarts(trace: &Trace) -> Vec<String> {
    if trace.fault_restarts == 0 {
        return Vec::new();
    }
    vec![format!(
        "faults ended {} at the whole statement, since PX cannot run one worker again",
        counted(trace.fault_restarts, "attempt")
    )]
}

/// Returns the finding for a job whose workers mostly waited for their reader.
pub fn back_pressure(trace: &Trace, id: JobId) -> Option<String> {
    let job = &trace.jobs[id];
    let parent = job.parent?;
    let times = WorkerTimes::of(job);
    let mean_wait_us = times.sending_us.checked_div(job.tasks.len() as u64)?;
    let is_notable = mean_wait_us >= BLOCKED_US
        && mean_wait_us as f64 >= BLOCKED_SHARE_OF_QUERY * trace.elapsed_us as f64
        && times.sending_us as f64 >= BLOCKED_SHARE_OF_JOB * times.alive_us as f64;
    if !is_notable {
        return None;
    }

    let reader = if parent == ROOT_JOB {
        "The root job, or the client that it gives rows to,".to_string()
    } else {
        format!("Job {parent}")
    };
    Some(format!(
        "Back-pressure: job {id} spent {} of its workers' time waiting for room in channels. \
         {reader} took the rows more slowly than they were made.",
        times.percent(times.sending_us)
    ))
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use super::*;
    use crate::cluster::Attempt;
    use crate::scheduler::TaskTrace;

    /// The finding for one worker that ran for 100 ms under job 3.
    fn finding(send_wait_us: u64, elapsed_us: u64) -> Option<String> {
        let worker = TaskTrace {
            attempts: smallvec![Attempt {
                end_us: 100_000,
                ..Attempt::default()
            }],
            send_wait_us,
            ..TaskTrace::new(0, 0, String::new())
        };
        let job = JobTrace {
            parent: Some(3),
            operators: smallvec![],
            pruned_static: 0,
            call_rounds: 0,
            start_us: 0,
            end_us: 100_000,
            tasks: smallvec![worker],
        };
        let trace = Trace {
            elapsed_us,
            jobs: smallvec![job],
            ..Trace::default()
        };
        back_pressure(&trace, 0)
    }

    #[test]
    fn back_pressure_must_matter_to_both_the_job_and_the_query() {
        let text = finding(80_000, 120_000).unwrap();
        assert!(text.contains("80% of its workers' time"), "{text}");
        assert!(text.contains("Job 3 took"), "{text}");

        assert_eq!(finding(40_000, 120_000), None);
        assert_eq!(finding(80_000, 1_000_000), None);
    }
}
