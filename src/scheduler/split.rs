//! Splits a job into tasks, one for each share of its inputs, and finds those that need not run.

use std::sync::Arc;

use itertools::Itertools;

use crate::catalog::{ServerId, Servers};
use crate::cluster::{SliceRef, TaskInput, TaskInputs};
use crate::exec::ScanInput;
use crate::plan::{
    Blocks, ChildJob, Granule, Job, JobGraph, JobId, Operator, OperatorId, Placement, Plan, Route,
};

/// A trace names at most this many of a task's slices.
const MAX_NAMED_SLICES: usize = 256;

/// What one task of a job reads, and where it runs.
pub struct TaskPlan {
    pub granule: Granule,
    pub server: ServerId,
    pub inputs: TaskInputs,
    /// If the task is certain to give no rows, these are its scans and exchanges that have none.
    pub empty_because_of: Option<Vec<OperatorId>>,
}

/// The slices that a child job has written, sorted by who reads them.
struct ChildSlices {
    exchange_in: OperatorId,
    /// `by_number[n]` has slice `n` from each of the child's tasks that wrote one.
    by_number: Vec<Arc<[SliceRef]>>,
    is_broadcast: bool,
}

impl ChildSlices {
    fn new(graph: &JobGraph, child: &ChildJob, written: Vec<SliceRef>) -> Self {
        let exchange = graph.jobs[child.job]
            .exchange()
            .expect("a child job ends in an exchange");
        let mut by_number = vec![Vec::new(); exchange.route.slices()];
        for slice in written {
            by_number[slice.number].push(slice);
        }
        Self {
            exchange_in: child.exchange_in,
            by_number: by_number.into_iter().map(Arc::from).collect(),
            is_broadcast: matches!(exchange.route, Route::Broadcast),
        }
    }

    fn input_for(&self, granules: &[Granule]) -> TaskInput {
        // A gather or a broadcast has one slice number, which every task reads.
        let slices = match (&self.by_number[..], granules) {
            ([only], _) => only.clone(),
            (all, [granule]) => all[*granule].clone(),
            (all, several) => several
                .iter()
                .flat_map(|&granule| all[granule].iter().copied())
                .collect(),
        };

        // The scheduler decides later which tasks pay for a broadcast.
        TaskInput::Slices {
            slices,
            counts_as_traffic: !self.is_broadcast,
        }
    }
}

/// The tasks of a job, in the order of their granules. `slices_of` gives all the slices that a child
/// job has written, in the order of its tasks.
pub fn split(
    graph: &JobGraph,
    id: JobId,
    servers: &Servers,
    slices_of: impl Fn(JobId) -> Vec<SliceRef>,
) -> Vec<TaskPlan> {
    let job = &graph.jobs[id];
    let children: Vec<ChildSlices> = job
        .children
        .iter()
        .map(|child| ChildSlices::new(graph, child, slices_of(child.job)))
        .collect();

    let mut tasks = Vec::new();
    for share in graph.shares(id) {
        let granule = share.granules[0];

        // The planned leader may have stopped since. Tasks that can run anywhere are dealt out in turn.
        let server = match share.placement {
            Placement::OnServer(leader) => servers.leader(leader, granule),
            Placement::AnyServer => servers.running[granule % servers.running.len()],
            Placement::Pruned => unreachable!("a pruned granule has no task"),
        };

        let mut inputs = scanned_partitions(job, &share.granules, share.blocks);
        for child in &children {
            inputs
                .0
                .push((child.exchange_in, child.input_for(&share.granules)));
        }
        let empty_because_of = empty_inputs_of_empty_task(job, &inputs);
        tasks.push(TaskPlan {
            granule,
            server,
            inputs,
            empty_because_of,
        });
    }
    tasks
}

/// What each of a job's scans reads in a task that has these granules, or these blocks of them.
pub fn scanned_partitions(job: &Job, granules: &[Granule], blocks: Option<Blocks>) -> TaskInputs {
    let mut inputs = TaskInputs::default();
    job.plan.visit(&mut |plan| {
        let Operator::Scan(scan) = &plan.operator else {
            return;
        };
        let partition_in = |&granule: &Granule| scan.partition_in(granule, job.placements.len());
        let partitions: Vec<usize> = granules.iter().filter_map(partition_in).dedup().collect();
        if !partitions.is_empty() {
            let blocks = blocks.filter(|blocks| blocks.scan == plan.id);
            inputs
                .0
                .push((plan.id, TaskInput::Scan(ScanInput { partitions, blocks })));
        }
    });
    inputs
}

/// If a task with these inputs cannot give a row, this lists the inputs that are empty. One empty input
/// is not always enough: an outer join, a union or a COUNT may give rows in spite of it.
fn empty_inputs_of_empty_task(job: &Job, inputs: &TaskInputs) -> Option<Vec<OperatorId>> {
    let has_rows = |plan: &Plan| match &plan.operator {
        Operator::Scan(scan) if !scan.path.is_distributed => {
            let stored = &scan.partitioned_table().partitions;
            let mut partitions = inputs
                .scan(plan.id)
                .into_iter()
                .flat_map(|input| &input.partitions);
            Some(partitions.any(|&partition| stored[partition].rows() > 0))
        }
        operator if operator.reads_slices() => Some(!inputs.slices(plan.id).is_empty()),
        _ => None,
    };
    if job.plan.may_give_rows(&has_rows) {
        return None;
    }

    let mut empty = Vec::new();
    job.plan.visit(&mut |plan| {
        if has_rows(plan) == Some(false) {
            empty.push(plan.id);
        }
    });
    Some(empty)
}

/// How many partitions static pruning spared a job.
pub fn statically_pruned(job: &Job) -> usize {
    // A job of several granules has one for each partition, pruned or not.
    let mut pruned = job.placements.len() - job.granules().count();

    // In a job of one granule, only the scans show what was pruned.
    if job.placements.len() == 1 {
        job.plan.visit(&mut |plan| {
            if let Operator::Scan(scan) = &plan.operator {
                pruned =
                    pruned.max(scan.partitioned_table().partition_count() - scan.partitions.len());
            }
        });
    }
    pruned
}

/// A task's inputs as a trace shows them: `t1p0, s10, s20` is partition 0 of `t1` and two slices.
pub fn describe_inputs(job: &Job, inputs: &TaskInputs, servers: &Servers) -> String {
    let mut names = Vec::new();
    job.plan.visit(&mut |plan| {
        if let Operator::Scan(scan) = &plan.operator
            && let Some(input) = inputs.scan(plan.id)
        {
            for &partition in &input.partitions {
                let mut name = scan.store().partition(partition, servers).to_string();
                if let Some(blocks) = input.blocks.filter(|blocks| blocks.workers > 1) {
                    name += &format!(" (1/{})", blocks.workers);
                }
                names.push(name);
            }
        }
    });

    let mut slice_count = 0;
    for (_, input) in &inputs.0 {
        if let TaskInput::Slices { slices, .. } = input {
            let room = MAX_NAMED_SLICES.saturating_sub(slice_count);
            names.extend(slices.iter().take(room).map(SliceRef::to_string));
            slice_count += slices.len();
        }
    }

    let named = names.join(", ");
    if slice_count > MAX_NAMED_SLICES {
        return format!("{named} and {} more", slice_count - MAX_NAMED_SLICES);
    }
    named
}
