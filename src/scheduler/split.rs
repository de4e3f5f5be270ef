//! Splits a job into tasks, one for each group of its inputs, and finds those that need not run.

use std::fmt::Write;
use std::sync::Arc;

use crate::catalog::{ServerId, Servers};
use crate::cluster::{Input, SliceRef};
use crate::plan::{Home, Job, JobGraph, JobId, Operator, OperatorId, Plan, Route};

/// A trace names at most this many of a task's inputs.
const NAMED_INPUTS: usize = 256;

type SlicesByNumber = Vec<Arc<[SliceRef]>>;

pub struct Group {
    pub server: ServerId,
    pub inputs: Vec<(OperatorId, Input)>,
    /// If its output is certain to be empty: the inputs that are.
    pub empty_inputs: Option<Vec<OperatorId>>,
}

/// The partition that each of a job's scans reads in one group.
pub fn partitions_in(job: &Job, group: usize) -> Vec<(OperatorId, Input)> {
    let mut inputs = Vec::new();
    job.plan.visit(&mut |plan| {
        if let Operator::Scan(scan) = &plan.operator {
            inputs.extend(
                scan.partition_in(group, job.homes.len())
                    .map(|partition| (plan.id, Input::Partition(partition))),
            );
        }
    });
    inputs
}

/// `written` gives all the slices of a child job, in task order.
pub fn split(
    graph: &JobGraph,
    job: &Job,
    servers: &Servers,
    written: impl Fn(JobId) -> Vec<SliceRef>,
) -> Vec<Group> {
    let by_number = |&(exchange, child): &(OperatorId, JobId)| {
        let route = graph.jobs[child]
            .exchange()
            .map_or(&Route::Gather, |exchange| &exchange.route);
        let mut slices = vec![Vec::new(); route.slices()];
        written(child)
            .into_iter()
            .for_each(|slice| slices[slice.number].push(slice));
        (
            exchange,
            slices.into_iter().map(Arc::from).collect(),
            matches!(route, Route::Broadcast),
        )
    };
    let children: Vec<(OperatorId, SlicesByNumber, bool)> =
        job.children.iter().map(by_number).collect();
    let each = job.groups().map(|group| {
        let server = match job.homes[group] {
            Home::At(leader) => servers.leader(leader, group),
            _ => servers.running[group % servers.running.len()],
        };
        let mut inputs = partitions_in(job, group);
        for (exchange, slices, broadcast) in &children {
            let slices = slices[if slices.len() == 1 { 0 } else { group }].clone();
            inputs.push((
                *exchange,
                Input::Slices {
                    slices,
                    counted: !broadcast,
                },
            ));
        }
        Group {
            server,
            empty_inputs: empty_inputs(job, &inputs),
            inputs,
        }
    });
    each.collect()
}

fn empty_inputs(job: &Job, inputs: &[(OperatorId, Input)]) -> Option<Vec<OperatorId>> {
    let has_rows = |plan: &Plan| match (
        &plan.operator,
        inputs.iter().find(|(own, _)| *own == plan.id),
    ) {
        (Operator::Scan(scan), Some((_, Input::Partition(partition)))) => {
            Some(scan.table.partitions[*partition].rows() > 0)
        }
        (Operator::ExchangeIn(_), Some((_, Input::Slices { slices, .. }))) => {
            Some(!slices.is_empty())
        }
        (Operator::Scan(_) | Operator::ExchangeIn(_), _) => Some(false),
        _ => None,
    };
    (!job.plan.may_give_rows(&has_rows)).then(|| {
        let mut empty = Vec::new();
        job.plan
            .visit(&mut |plan| empty.extend((has_rows(plan) == Some(false)).then_some(plan.id)));
        empty
    })
}

/// The partitions that planning ruled out: whole groups, or those of a scan in a job of one task.
pub fn pruned_statically(job: &Job) -> usize {
    let mut pruned = job.homes.len() - job.groups().count();
    job.plan.visit(&mut |plan| {
        if let (Operator::Scan(scan), 1) = (&plan.operator, job.homes.len()) {
            pruned = pruned.max(scan.table.partitions.len() - scan.partitions.len());
        }
    });
    pruned
}

/// `t1p0, s10, s20`.
pub fn describe(job: &Job, inputs: &[(OperatorId, Input)]) -> String {
    let (mut text, mut count) = (String::new(), 0);
    for (operator, input) in inputs {
        match input {
            Input::Partition(partition) => job.plan.visit(&mut |plan| {
                if let (Operator::Scan(scan), true) = (&plan.operator, plan.id == *operator) {
                    let _ = write!(
                        text,
                        ", {}{}",
                        scan.table.schema.name,
                        scan.table.schema.scheme.label(*partition)
                    );
                }
            }),
            Input::Slices { slices, .. } => {
                for slice in slices.iter().take(NAMED_INPUTS.saturating_sub(count)) {
                    let _ = write!(text, ", {slice}");
                }
                count += slices.len();
            }
        }
    }
    if count > NAMED_INPUTS {
        let _ = write!(text, " and {} more", count - NAMED_INPUTS);
    }
    text.split_off(text.len().min(2))
}
