//! A plan beside the trace of its run, which is what every view is made from.

use crate::explain::outline::{Line, outline};
use crate::explain::wording::{bytes, counted, time};
use crate::plan::{Granule, JobGraph, JobId, OperatorId};
use crate::scheduler::Trace;

pub struct TracedQuery<'a> {
    pub graph: &'a JobGraph,
    /// The plan's lines, by their operators' ids.
    pub lines: Vec<Line<'a>>,
    pub trace: &'a Trace,
}

impl<'a> TracedQuery<'a> {
    pub fn new(graph: &'a JobGraph, trace: &'a Trace) -> Self {
        Self {
            graph,
            lines: outline(graph),
            trace,
        }
    }

    /// The first line of every view.
    pub fn title(&self) -> String {
        title(self.trace)
    }

    /// Returns the granules of each task of a job. Only under `ob4` can a task have several.
    pub fn granules_of_tasks(&self, job: JobId) -> Vec<Vec<Granule>> {
        if !self.graph.rules.is_ob4() {
            let tasks = self.trace.jobs[job].tasks.iter();
            return tasks.map(|task| vec![task.granule]).collect();
        }
        let shares = self.graph.shares(job).into_iter();
        shares.map(|share| share.granules).collect()
    }

    /// Returns an operator's line and then those above it, up to the top of the plan.
    pub fn path_to_top(&self, operator: OperatorId) -> impl Iterator<Item = &Line<'a>> {
        std::iter::successors(Some(&self.lines[operator]), |line| {
            line.parent.map(|parent| &self.lines[parent])
        })
    }
}

/// Returns the first line of a trace.
pub fn title(trace: &Trace) -> String {
    format!(
        "Query {} {} in {}: {}, {} across servers, degree {}",
        trace.id,
        trace.state.name(),
        time(trace.elapsed_us),
        counted(trace.rows_out(), "row"),
        bytes(trace.bytes_remote()),
        trace.degree
    )
}
