//! The short form of a trace, for a query in which nothing ran in parallel, such as a lookup by the
//! partition key. It has a sentence for each job in place of the tables, the timeline and What if.

use super::query::TracedQuery;
use crate::explain::wording::{bytes, counted, shortened, time};
use crate::plan::{JobId, Operator, Plan, ROOT_JOB};
use crate::scheduler::{JobTrace, TaskState, TaskTrace, Trace};

const MAX_INPUTS_WIDTH: usize = 40;

/// Whether the query finished with at most one attempt at one task in each job.
pub fn is_enough_for(trace: &Trace) -> bool {
    let ran_once = |job: &JobTrace| job.total(|task| task.attempts.len()) <= 1;
    trace.state == TaskState::Finished && trace.jobs.iter().all(ran_once)
}

pub fn sentences(query: &TracedQuery) -> Vec<String> {
    query
        .graph
        .jobs_in_finishing_order()
        .map(|id| describe_job(query, id))
        .collect()
}

fn describe_job(query: &TracedQuery, id: JobId) -> String {
    let job = &query.trace.jobs[id];
    let Some(task) = job.tasks.iter().find(|task| !task.attempts.is_empty()) else {
        return format!("Job {id} ran no task.");
    };

    let mut text = if id == ROOT_JOB {
        format!("The root job ran on server {}.", task.server)
    } else {
        let attempt = &task.attempts[0];
        let duration = time(attempt.end_us - attempt.start_us);
        let server = task.server;
        format!("Job {id} ran one task for {duration} on server {server}.")
    };
    let plan = &query.graph.jobs[id].plan;
    if query.graph.write().is_some() && matches!(plan.operator, Operator::ExchangeIn(_)) {
        text += " It waited for the write.";
    } else {
        text += &format!(" It {}.", describe_rows(task, plan));
    }

    if job.pruned_static > 0 {
        let partitions = counted(job.pruned_static, "partition");
        text += &format!(" Static pruning ruled out {partitions}.");
    }
    text
}

fn describe_rows(task: &TaskTrace, plan: &Plan) -> String {
    let mut makes_calls = false;
    let mut writes = false;
    plan.visit(&mut |plan| match &plan.operator {
        Operator::Scan(scan) => makes_calls |= scan.path.is_distributed,
        Operator::Write(_) => writes = true,
        _ => {}
    });

    // What a write has changed is in the table of writes.
    if task.inputs.is_empty() {
        if writes {
            return "passed its rows on to be written".into();
        }
        return format!("gave {}", counted(task.rows_out, "row"));
    }

    let rows_in = counted(task.rows_in, "row");
    let mut inputs = shortened(&task.inputs, MAX_INPUTS_WIDTH);
    if makes_calls {
        inputs += " and by calls";
    }
    if task.bytes_remote > 0 {
        inputs += &format!(" ({} remote)", bytes(task.bytes_remote));
    }
    if writes {
        return format!("read {rows_in} from {inputs} for the write");
    }
    format!("read {rows_in} from {inputs} and gave {}", task.rows_out)
}
