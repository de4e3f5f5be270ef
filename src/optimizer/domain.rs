//! The general way to decorrelate, after Neumann and Kemper's "Unnesting Arbitrary Queries".
//!
//! A subquery's *domain* is the set of distinct outer values that it is run with. The subquery's
//! leaves are joined to the domain, and every operator above them carries the domain's columns up
//! and keeps their values apart. One run then answers the subquery for all outer values at once,
//! and the outer query joins to that on the carried columns.
//!
//! The domain is computed from a copy of the outer query. Any part of that which might not give the
//! same rows twice is marked as [`Shared`], so that it runs once for both.

use std::collections::BTreeMap;

use super::decorrelate::{EmptyGroups, Uncorrelated, restore_empty_results};
use crate::error::{Error, Result, bail};
use crate::expr::{ColumnSet, Comparison, Expr, ExprKind};
use crate::plan::{
    FrameEdge, Join, JoinKind, Limit, Operator, Plan, Projection, QueryColumns, Sameness, Shared,
    Side, Window, WindowCall, WindowColumn, WindowFunction,
};
use crate::types::Type;
use crate::vector::ColumnId;

/// The most operators that one subquery may copy from the outer query. Nesting multiplies the copies.
const MAX_COPIED_OPERATORS: usize = 5000;

pub struct Domain<'a> {
    /// A plan that gives every combination of outer values, and perhaps more.
    source: Plan,
    /// The outer query's columns that the subquery reads.
    outer: Vec<ColumnId>,
    outer_set: &'a ColumnSet,
    columns: &'a mut QueryColumns,
    copied_operators: usize,
    /// For each shared subquery that now carries this domain, its new key by its old one.
    shared_keys: BTreeMap<ColumnId, ColumnId>,
}

/// A part of the subquery whose rows say which outer values they belong to.
struct Carrying {
    plan: Plan,
    /// The columns that hold those values, in the order of [`Domain::outer`].
    carried: Vec<ColumnId>,
}

impl<'a> Domain<'a> {
    /// The domain of the `outer` columns, which `left` gives.
    pub fn new(left: &mut Plan, outer: &'a ColumnSet, columns: &'a mut QueryColumns) -> Self {
        let mut source = smallest_source(left, outer);
        if !source.is_repeatable(Sameness::Identical) {
            share_unrepeatable_parts(left, columns);
            source = smallest_source(left, outer);
        }
        Self {
            source,
            outer: outer.iter().copied().collect(),
            outer_set: outer,
            columns,
            copied_operators: 0,
            shared_keys: BTreeMap::new(),
        }
    }

    pub fn uncorrelate(
        mut self,
        subquery: Plan,
        empty_groups: EmptyGroups,
    ) -> Result<Uncorrelated> {
        let Carrying { plan, carried } = self.push(subquery, empty_groups)?;
        Ok(Uncorrelated {
            plan,
            conditions: self.equalities(&self.outer, &carried),
        })
    }

    /// Pushes the domain down into `plan`, until it reaches the parts that are not correlated.
    fn push(&mut self, mut plan: Plan, empty_groups: EmptyGroups) -> Result<Carrying> {
        // A part that is not correlated has the same rows for every outer value.
        if !self.is_correlated(&plan) {
            let domain = self.distinct_outer_values()?;
            let cross_join = Join::new(JoinKind::Inner, Vec::new());
            return Ok(Carrying {
                plan: domain.plan.join(plan, cross_join),
                carried: domain.carried,
            });
        }

        match &plan.operator {
            Operator::Join(join) => self.push_into_join(join.kind, plan),
            Operator::Union(_) => self.push_into_union(plan),
            Operator::Limit(limit) => self.push_into_limit(*limit, plan.inputs.remove(0)),
            Operator::Shared(_) => self.push_into_shared(plan),
            Operator::Recursion(_) => Err(Error::unsupported(
                "a recursive CTE that reads an enclosing query's columns",
            )),
            _ => self.push_into_unary(plan, empty_groups),
        }
    }

    /// Pushes the domain into one input of `plan`, and returns the columns that carry it there.
    fn push_into_input(&mut self, plan: &mut Plan, input: usize) -> Result<Vec<ColumnId>> {
        let pushed = self.push(plan.inputs[input].take(), EmptyGroups::Needed)?;
        plan.inputs[input] = pushed.plan;
        Ok(pushed.carried)
    }

    /// Pushes the domain through a filter, a computation, a sort, a window or an aggregate.
    fn push_into_unary(&mut self, mut plan: Plan, empty_groups: EmptyGroups) -> Result<Carrying> {
        let carried = self.push_into_input(&mut plan, 0)?;
        self.read_carried_columns(&mut plan.operator, &carried);

        // A window partition or a group must not mix the rows of different outer values.
        if let Operator::Window(window) = &mut plan.operator {
            window
                .partition
                .extend(carried.iter().map(|&id| self.exact_value(id)));
        }
        let Operator::Aggregate(aggregate) = &mut plan.operator else {
            return Ok(Carrying { plan, carried });
        };
        let loses_empty_groups = aggregate.is_scalar() && empty_groups == EmptyGroups::Needed;
        aggregate.keys.extend(carried.iter().map(|&id| Projection {
            id,
            value: self.exact_value(id),
        }));
        if !loses_empty_groups {
            return Ok(Carrying { plan, carried });
        }

        // A scalar aggregate owes a row to every outer value, so outer-join the domain to it.
        let restored = restore_empty_results(aggregate, self.columns);
        let domain = self.distinct_outer_values()?;
        let join = Join::new(
            JoinKind::Outer(Side::Left),
            self.equalities(&domain.carried, &carried),
        );
        Ok(Carrying {
            plan: domain.plan.join(plan, join).compute(restored),
            carried: domain.carried,
        })
    }

    fn push_into_join(&mut self, kind: JoinKind, mut plan: Plan) -> Result<Carrying> {
        // A kept side needs the domain for its unmatched rows. Any other needs it only to read it.
        let needs_domain =
            |side: &Side| kind.tracks_matches(*side) || self.is_correlated(plan.input(*side));
        let mut sides: Vec<Side> = Side::BOTH.into_iter().filter(needs_domain).collect();
        if sides.is_empty() {
            sides.push(Side::Left);
        }

        let first = self.push_into_input(&mut plan, sides[0].index())?;
        if sides.len() == 1 {
            self.read_carried_columns(&mut plan.operator, &first);
            return Ok(Carrying {
                plan,
                carried: first,
            });
        }

        // Both sides carry the domain, so only rows of the same outer values may match.
        let left = first;
        let right = self.push_into_input(&mut plan, Side::Right.index())?;
        self.read_carried_columns(&mut plan.operator, &left);
        let Operator::Join(join) = &mut plan.operator else {
            unreachable!("the operator is a join");
        };
        join.conditions.extend(self.equalities(&left, &right));

        // Carry on with the columns of a side that is never padded, or else with whichever is there.
        if kind != JoinKind::Full {
            let carried = if kind.kept_side() == Some(Side::Right) {
                right
            } else {
                left
            };
            return Ok(Carrying { plan, carried });
        }
        let mut either = Vec::new();
        for (&left_id, &right_id) in left.iter().zip(&right) {
            let value = Expr::coalesce(vec![self.exact_value(left_id), self.exact_value(right_id)]);
            either.push(Projection {
                id: self.columns.add(value.ty),
                value,
            });
        }
        let carried = either.iter().map(|column| column.id).collect();
        Ok(Carrying {
            plan: plan.compute(either),
            carried,
        })
    }

    /// Every branch carries the domain, in further columns of the union.
    fn push_into_union(&mut self, mut plan: Plan) -> Result<Carrying> {
        let mut carried_by_branch = Vec::new();
        for branch in 0..plan.inputs.len() {
            carried_by_branch.push(self.push_into_input(&mut plan, branch)?);
        }

        let copies = self.copy_columns(&carried_by_branch[0]);
        let carried: Vec<ColumnId> = copies.iter().map(|copy| copy.id).collect();
        let Operator::Union(union) = &mut plan.operator else {
            unreachable!("the operator is a union");
        };
        union.columns.extend(&carried);
        for (source, branch_columns) in union.sources.iter_mut().zip(carried_by_branch) {
            source.extend(branch_columns.into_iter().map(|id| self.exact_value(id)));
        }
        Ok(Carrying { plan, carried })
    }

    /// The copies that carry this domain are still alike, but they now differ from any that do not.
    fn push_into_shared(&mut self, mut plan: Plan) -> Result<Carrying> {
        let carried = self.push_into_input(&mut plan, 0)?;
        let Operator::Shared(shared) = &mut plan.operator else {
            unreachable!("the operator is a mark");
        };
        let new_key = self.shared_keys.entry(shared.key);
        shared.key = *new_key.or_insert_with(|| self.columns.add(Type::Null));
        shared.columns.extend(&carried);
        Ok(Carrying { plan, carried })
    }

    /// A LIMIT applies to each outer value apart, so it becomes a filter on
    /// `ROW_NUMBER() OVER (PARTITION BY the domain ORDER BY the subquery's order)`.
    fn push_into_limit(&mut self, limit: Limit, input: Plan) -> Result<Carrying> {
        let Carrying { mut plan, carried } = self.push(input, EmptyGroups::Needed)?;

        // The window does the work of a sort that is under the limit.
        let mut order = Vec::new();
        if let Operator::Sort(sort) = plan.operator {
            order = sort.keys;
            plan = plan.inputs.remove(0);
        }
        let row_number = self.columns.add(Type::BIGINT);
        let call = WindowCall {
            function: WindowFunction::RowNumber,
            args: Vec::new(),
            frame: [FrameEdge::Unbounded, FrameEdge::Unbounded],
            ty: Type::BIGINT,
        };
        let window = Window {
            partition: carried.iter().map(|&id| self.exact_value(id)).collect(),
            order,
            calls: vec![WindowColumn {
                id: row_number,
                call,
            }],
            top: None,
        };

        let compare_row_number = |comparison: Comparison, bound: usize| {
            let bound = Expr::int(bound.try_into().unwrap_or(i64::MAX));
            Expr::compare(comparison, self.columns.expr(row_number), bound)
        };
        let mut within_limit = vec![compare_row_number(Comparison::Gt, limit.offset)];
        if let Some(end) = limit.end() {
            within_limit.push(compare_row_number(Comparison::Le, end));
        }
        Ok(Carrying {
            plan: plan.then(Operator::Window(window)).filter(within_limit),
            carried,
        })
    }

    fn is_correlated(&self, plan: &Plan) -> bool {
        !plan.outer_columns().is_disjoint(self.outer_set)
    }

    /// A new copy of the domain itself: `SELECT DISTINCT` of the outer columns.
    fn distinct_outer_values(&mut self) -> Result<Carrying> {
        self.source.visit(&mut |_| self.copied_operators += 1);
        if self.copied_operators > MAX_COPIED_OPERATORS {
            bail!(TooDeep, "The correlated subqueries nest too deep");
        }

        let keys = self.copy_columns(&self.outer.clone());
        let carried = keys.iter().map(|key| key.id).collect();
        Ok(Carrying {
            plan: self.source.clone().aggregate(keys, Vec::new()),
            carried,
        })
    }

    /// Makes `operator` read the `carried` columns in place of the outer ones.
    fn read_carried_columns(&self, operator: &mut Operator, carried: &[ColumnId]) {
        for expr in operator.exprs_mut() {
            expr.rewrite(&mut |part| {
                if let Some(position) = self
                    .outer
                    .iter()
                    .position(|&id| part.as_column() == Some(id))
                {
                    part.kind = ExprKind::Column(carried[position]);
                }
            });
        }
    }

    /// A column's value, with strings compared as bytes. `'a'` and `'A'` may be equal under their
    /// collation, yet the subquery may give different answers for them.
    fn exact_value(&self, id: ColumnId) -> Expr {
        self.columns.expr(id).with_binary_collation()
    }

    /// The conditions that two lists of columns hold the same outer values, NULLs included.
    fn equalities(&self, left: &[ColumnId], right: &[ColumnId]) -> Vec<Expr> {
        let equality = |(&left, &right)| {
            Expr::compare(
                Comparison::NullSafeEq,
                self.exact_value(left),
                self.exact_value(right),
            )
        };
        left.iter().zip(right).map(equality).collect()
    }

    fn copy_columns(&mut self, ids: &[ColumnId]) -> Vec<Projection> {
        let mut copies = Vec::new();
        for &id in ids {
            let value = self.exact_value(id);
            copies.push(self.columns.project(value));
        }
        copies
    }
}

/// Marks the highest operators of `plan` that might give other rows if they ran again.
fn share_unrepeatable_parts(plan: &mut Plan, columns: &mut QueryColumns) {
    if let Operator::Shared(_) = plan.operator {
        return;
    }
    if plan.operator.is_repeatable(Sameness::Identical) || plan.reads_outer_work_table() {
        for input in &mut plan.inputs {
            share_unrepeatable_parts(input, columns);
        }
        return;
    }

    let shared = Shared {
        key: columns.add(Type::Null),
        name: "outer rows".into(),
        columns: plan.columns().into_iter().collect(),
        is_optional: false,
    };
    *plan = plan.take().then(Operator::Shared(shared));
}

/// The smallest part of `plan` that still gives every value of the `needed` columns. The domain is
/// computed from a copy of it, and extra values in the domain cost only time.
fn smallest_source(plan: &Plan, needed: &ColumnSet) -> Plan {
    let has_needed = |input: &Plan| input.columns().is_superset(needed);
    match &plan.operator {
        Operator::Filter(conditions) => {
            // Keep the conditions that the smaller input can evaluate, with the same result twice.
            let input = smallest_source(&plan.inputs[0], needed);
            let available = input.columns();
            let is_usable =
                |condition: &&Expr| condition.uses_only(&available) && !condition.is_pinned();
            input.filter(conditions.iter().filter(is_usable).cloned().collect())
        }
        Operator::Compute(_) if has_needed(&plan.inputs[0]) => {
            smallest_source(&plan.inputs[0], needed)
        }
        Operator::Join(join) => {
            // A padded side lacks the NULLs that the join adds.
            let is_enough = |side: &Side| !join.kind.pads(*side) && has_needed(plan.input(*side));
            match Side::BOTH.into_iter().find(is_enough) {
                Some(side) => smallest_source(plan.input(side), needed),
                None => plan.clone(),
            }
        }
        _ => plan.clone(),
    }
}
