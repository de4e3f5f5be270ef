//! A job graph as the one tree that it was cut from, a line for each operator.

use crate::plan::{JobGraph, JobId, Operator, OperatorId, Plan};

pub struct Line<'a> {
    pub depth: usize,
    pub job: JobId,
    /// The operator that reads its rows.
    pub parent: Option<OperatorId>,
    pub plan: &'a Plan,
    /// The filters and computations that stand on it, outermost first.
    pub above: Vec<&'a Plan>,
}

impl<'a> Line<'a> {
    /// The operator whose rows the parent gets.
    pub fn top(&self) -> &'a Plan {
        self.above.first().copied().unwrap_or(self.plan)
    }

    /// The EST. ROWS and COST columns.
    pub fn estimates(&self) -> [u64; 2] {
        [self.top().rows(), self.top().cost].map(|figure| figure.ceil().min(1e18) as u64)
    }

    /// The NAME column.
    pub fn name(&self) -> &'a str {
        match &self.plan.operator {
            Operator::Scan(scan) => &scan.alias,
            Operator::Values(values) => &values.name,
            Operator::File(file) => &file.name,
            _ => "",
        }
    }
}

/// The lines, in the order of their ids.
pub fn outline(graph: &JobGraph) -> Vec<Line<'_>> {
    let (mut lines, mut open) = (Vec::new(), vec![(&graph.jobs[0].plan, 0, 0, None)]);
    while let Some((mut plan, job, depth, parent)) = open.pop() {
        let mut above = Vec::new();
        while !plan.operator.has_line() {
            above.push(plan);
            plan = &plan.inputs[0];
        }
        open.extend(
            plan.inputs
                .iter()
                .rev()
                .map(|input| (input, job, depth + 1, Some(plan.id))),
        );
        open.extend(
            graph.jobs[job]
                .child_at(plan.id)
                .map(|child| (&graph.jobs[child].plan, child, depth + 1, Some(plan.id))),
        );
        lines.push(Line {
            depth,
            job,
            parent,
            plan,
            above,
        });
    }
    lines
}
