//! Adds the operators that say how OceanBase 4 runs a job: its granule iterators, its join filters, and
//! the MATERIAL that holds its rows until they have a reader. It is the last pass before the cut.

use crate::plan::{DistributedPlan, Join, Operator, Plan, PlanRules, PxOperator, Route, Side};

pub fn add_px_operators(distributed: &mut DistributedPlan, rules: PlanRules) {
    let pass = Pass {
        is_parallel: rules.is_parallel(),
        is_pipelined: distributed.is_pipelined(rules),
    };
    for table in &mut distributed.temp_tables {
        pass.visit(table, false);
        add_filter_operators(table);
    }
    pass.visit(&mut distributed.plan, true);
    add_filter_operators(&mut distributed.plan);
}

struct Pass {
    is_parallel: bool,
    is_pipelined: bool,
}

impl Pass {
    /// Treats each job below `plan`. `is_read_at_once` says whether the root job takes the rows of the next
    /// job down as they come. OceanBase does not count on that where the root job merges sorted runs.
    fn visit(&self, plan: &mut Plan, is_read_at_once: bool) {
        let Operator::ExchangeOut(exchange) = &plan.operator else {
            let is_merged =
                matches!(&plan.operator, Operator::ExchangeIn(order) if !order.is_empty());
            for input in &mut plan.inputs {
                self.visit(input, is_read_at_once && !is_merged);
            }
            return;
        };
        let may_divide = self.is_parallel && !matches!(exchange.route, Route::Keep { .. });
        let body = &mut plan.inputs[0];
        self.visit(body, false);

        if may_divide && let Some(scan) = divisible_scan(body) {
            wrap(scan, PxOperator::BlockIterator);
        } else {
            add_partition_iterators(body);
        }

        // The root job reads its child from the start. Any other job starts when its child's children end.
        if self.is_pipelined && !is_read_at_once && gives_rows_early(body) {
            wrap(body, PxOperator::Material);
        }
    }
}

fn wrap(plan: &mut Plan, operator: PxOperator) {
    let input = plan.take();
    *plan = Plan {
        estimated_rows: input.estimated_rows,
        cost: input.cost,
        output: input.output.clone(),
        ..Plan::new(Operator::Px(operator), vec![input])
    };
}

/// Skips the filters and computations that are shown as part of the operator below them.
fn line_of(plan: &Plan) -> &Plan {
    if plan.operator.has_line() {
        return plan;
    }
    line_of(&plan.inputs[0])
}

/// Finds the scan whose rows may be divided among the job's workers in any way. Every operator above
/// it must be indifferent to which rows are together.
fn divisible_scan(plan: &mut Plan) -> Option<&mut Plan> {
    if let Operator::Scan(scan) = &line_of(plan).operator {
        return scan.is_divisible().then_some(plan);
    }
    let side = match &plan.operator {
        // `Distributor::scan` never gives such a scan a layout of one task. So a sort or a limit in its
        // job is always the first of two phases.
        Operator::Filter(_)
        | Operator::Compute(_)
        | Operator::Lock(_)
        | Operator::Sort(_)
        | Operator::Rollup(_)
        | Operator::Limit(_) => Side::Left,
        Operator::Aggregate(aggregate) if aggregate.partial => Side::Left,
        Operator::Join(join) => divisible_side(join, plan)?,
        _ => return None,
    };
    divisible_scan(&mut plan.inputs[side.index()])
}

/// A join's side may be divided if each worker can have all of the other.
fn divisible_side(join: &Join, plan: &Plan) -> Option<Side> {
    if join.shared_build {
        return Some(Side::Right);
    }
    let right = plan.input(Side::Right);
    let has_all_of_right = is_broadcast(right) || (join.is_lookup && !scans_own_partitions(right));
    has_all_of_right.then_some(Side::Left)
}

fn is_broadcast(plan: &Plan) -> bool {
    let Operator::ExchangeIn(_) = plan.operator else {
        return false;
    };
    match &plan.inputs[0].operator {
        Operator::ExchangeOut(exchange) => matches!(exchange.route, Route::Broadcast),
        _ => unreachable!("an EXCHANGE IN is above an EXCHANGE OUT"),
    }
}

/// Whether the first leaf of `plan` is a scan that makes no calls.
fn scans_own_partitions(plan: &Plan) -> bool {
    match &plan.first_leaf().operator {
        Operator::Scan(scan) => !scan.path.is_distributed,
        _ => false,
    }
}

/// Puts an iterator above each largest part of a job that works partition by partition.
fn add_partition_iterators(plan: &mut Plan) {
    if is_partition_wise(plan) && scans_own_partitions(plan) {
        wrap(plan, PxOperator::PartitionIterator);
        return;
    }
    if !plan.operator.reads_slices() {
        for input in &mut plan.inputs {
            add_partition_iterators(input);
        }
    }
}

fn is_partition_wise(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Aggregate(aggregate) if aggregate.partial => false,
        Operator::Rollup(_) | Operator::Sort(_) | Operator::Limit(_) | Operator::Write(_) => false,
        operator => !operator.reads_slices() && plan.inputs.iter().all(is_partition_wise),
    }
}

/// Whether a job's operators may give a row while an `EXCHANGE IN` among them has more to read.
fn gives_rows_early(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::ExchangeIn(merge_order) => merge_order.is_empty(),
        Operator::Rollup(_) | Operator::Sort(_) | Operator::Window(_) => false,
        Operator::Aggregate(aggregate) if !aggregate.partial => false,
        Operator::Join(_) => gives_rows_early(plan.input(Side::Right)),

        // A union gives its first branch's rows before it begins the second.
        Operator::Union(_) => {
            gives_rows_early(&plan.inputs[0]) || plan.inputs[1..].iter().any(reads_exchange)
        }
        _ => plan.inputs.iter().any(gives_rows_early),
    }
}

fn reads_exchange(plan: &Plan) -> bool {
    plan.operator.reads_slices() || plan.inputs.iter().any(reads_exchange)
}

/// Shows each runtime filter as OceanBase does: where its keys pass, and above the scan that uses it.
fn add_filter_operators(plan: &mut Plan) {
    let mut line = line_of(plan);
    if let Operator::Px(_) = line.operator {
        line = line_of(&line.inputs[0]);
    }
    if let Operator::Scan(scan) = &line.operator {
        for filter in scan.runtime_filters.clone() {
            wrap(plan, PxOperator::FilterUse(filter.id));
        }
        return;
    }

    for input in &mut plan.inputs {
        add_filter_operators(input);
    }
    if let Operator::Join(join) = &plan.operator {
        for filter in &join.publishes {
            wrap(&mut plan.inputs[0], PxOperator::FilterCreate(filter.id));
        }
    }
    if let Operator::ExchangeIn(_) = plan.operator
        && let Operator::ExchangeOut(exchange) = &plan.inputs[0].operator
    {
        for filter in exchange.publishes.clone() {
            wrap(plan, PxOperator::FilterCreate(filter.id));
        }
    }
}
