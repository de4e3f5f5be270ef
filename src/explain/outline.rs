//! Joins a graph's jobs back into the one tree that they were cut from, with a line for each
//! operator. Every view of a plan starts from these lines.

use super::access::scan_name;
use super::ob4;
use super::write::write_name;
use crate::plan::{JobGraph, JobId, Operator, OperatorId, Plan, ROOT_JOB};

/// The greatest estimate that is printed. A cross join of many tables can exceed any integer.
const MAX_ESTIMATE: f64 = 1e18;

/// One line of EXPLAIN.
pub struct Line<'a> {
    /// The number of lines between this one and the top of the plan.
    pub depth: usize,
    pub job: JobId,
    /// The operator that reads this one's rows.
    pub parent: Option<OperatorId>,
    pub plan: &'a Plan,
    /// The OPERATOR and NAME columns.
    pub operator: String,
    pub name: String,
    /// For an `EXCHANGE OUT` under `ob4`, the degree of its job.
    pub degree: Option<usize>,
    /// The filters and computations directly above the operator, outermost first. As in OceanBase,
    /// they have no lines of their own, and are shown as the operator's `filter` and `output`.
    pub attached: Vec<&'a Plan>,
}

impl<'a> Line<'a> {
    /// The line's operator and then those attached to it, in the order that a row passes through.
    pub fn steps(&self) -> impl Iterator<Item = &'a Plan> {
        std::iter::once(self.plan).chain(self.attached.iter().rev().copied())
    }

    /// The last step, whose rows the parent gets.
    pub fn last_step(&self) -> &'a Plan {
        self.attached.first().copied().unwrap_or(self.plan)
    }

    /// The EST. ROWS column.
    pub fn estimated_rows(&self) -> u64 {
        self.last_step().rows().ceil().min(MAX_ESTIMATE) as u64
    }

    /// The COST column.
    pub fn cost(&self) -> u64 {
        self.last_step().cost.ceil().min(MAX_ESTIMATE) as u64
    }

    /// Makes the line for the top of `plan`.
    fn new(mut plan: &'a Plan, job: JobId, parent: Option<&Self>) -> Self {
        let mut attached = Vec::new();
        while !plan.operator.has_line() {
            attached.push(plan);
            plan = &plan.inputs[0];
        }
        Self {
            depth: parent.map_or(0, |parent| parent.depth + 1),
            job,
            parent: parent.map(|parent| parent.plan.id),
            plan,
            operator: plan.operator.name(),
            name: object_name(&plan.operator),
            degree: None,
            attached,
        }
    }
}

fn object_name(operator: &Operator) -> String {
    match operator {
        Operator::Scan(scan) => scan_name(scan),
        Operator::Values(values) => values.name.clone(),
        Operator::TempTableAccess(access) => access.name.clone(),
        Operator::File(file) => file.name.clone(),
        Operator::Write(write) => write_name(write),
        _ => String::new(),
    }
}

/// Returns the plan's lines in pre-order, so that a line's position is its operator's id.
pub fn outline(graph: &JobGraph) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut pending = vec![Line::new(&graph.root().plan, ROOT_JOB, None)];
    while let Some(line) = pending.pop() {
        // Inputs are pushed from right to left, so that the leftmost is taken next.
        for input in line.plan.inputs.iter().rev() {
            pending.push(Line::new(input, line.job, Some(&line)));
        }

        // The input of an EXCHANGE IN is the top of another job. A temp table's job is shown once.
        for child in &graph.jobs[line.job].children {
            if child.exchange_in == line.plan.id && child.is_first_reader {
                pending.push(Line::new(
                    &graph.jobs[child.job].plan,
                    child.job,
                    Some(&line),
                ));
            }
        }
        lines.push(line);
    }
    if graph.rules.is_ob4() {
        ob4::rename(graph, &mut lines);
    }
    lines
}
