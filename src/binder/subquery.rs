//! Subqueries in expressions. Each becomes a join that adds its answer to the enclosing rows.

use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::expression::{chain, compare_rows, comparison};
use super::{Binder, Bound, unsupported};
use crate::error::{Result, bail};
use crate::expr::{ColumnSet, Comparison, Expr, Kernel, Op};
use crate::plan::{AggregateCall, Join, JoinKind, Operator, Plan, Side};
use crate::types::{Family, Type};

/// A join that waits for its left input.
pub struct Subquery {
    pub join: Join,
    pub plan: Plan,
}

/// What is wanted of a test such as EXISTS.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Value,
    /// Only the rows for which it is true.
    Filter,
}

impl Subquery {
    /// The enclosing query's columns that it reads.
    pub fn reads(&self) -> ColumnSet {
        let mut columns = self.plan.outer_columns();
        self.join
            .conditions
            .iter()
            .chain(&self.join.test)
            .for_each(|expr| expr.add_columns(&mut columns));
        &columns - &self.plan.columns()
    }

    pub fn gives(&self) -> ColumnSet {
        if let JoinKind::Mark(_, mark) = self.join.kind {
            [mark].into()
        } else {
            self.plan.columns()
        }
    }
}

pub fn attach(plan: Plan, subqueries: Vec<Subquery>) -> Plan {
    subqueries.into_iter().fold(plan, |plan, subquery| {
        plan.join(
            subquery.plan,
            Join {
                lateral: true,
                ..subquery.join
            },
        )
    })
}

fn gives_one_row(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Compute(_) => gives_one_row(&plan.inputs[0]),
        Operator::Aggregate(aggregate) => aggregate.always_gives_a_row(),
        Operator::Values(values) => values.rows.rows == 1,
        _ => false,
    }
}

/// Drops what cannot change whether there are rows.
fn without_finish(mut plan: Plan) -> Plan {
    match plan.operator {
        Operator::Compute(_) | Operator::Sort(_) => without_finish(plan.inputs.remove(0)),
        Operator::Limit(limit) if limit.offset == 0 && limit.count > 0 => {
            without_finish(plan.inputs.remove(0))
        }
        _ => plan,
    }
}

impl Binder<'_> {
    /// The rows of `plan` for which a WHERE or ON clause holds.
    pub(super) fn filtered(&mut self, plan: Plan, condition: &ast::Expr) -> Result<Plan> {
        let conditions = self.conditions(condition)?;
        Ok(attach(plan, std::mem::take(&mut self.level().subqueries)).filter(conditions))
    }

    /// A clause's conjuncts. Those that test a subquery become semi and anti joins instead.
    pub(super) fn conditions(&mut self, condition: &ast::Expr) -> Result<Vec<Expr>> {
        let mut conditions = Vec::new();
        for conjunct in chain(condition, &BinaryOperator::And) {
            if self.subquery_test(conjunct, Use::Filter)?.is_none() {
                conditions.extend(self.expr(conjunct)?.into_condition().split(&Op::And));
            }
        }
        Ok(conditions)
    }

    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Vec<Expr>> {
        let Bound { mut plan, outputs } = self.query(query)?;
        let mut values: Vec<Expr> = outputs
            .iter()
            .map(|output| self.columns.expr(output.id))
            .collect();
        if !gives_one_row(&plan) {
            // The count is checked where the value is read, so a row that never reads it cannot fail.
            let count = self.columns.add(Type::BIGINT);
            let mut calls = vec![(count, AggregateCall::count_rows())];
            for value in &mut values {
                let first = self.columns.add_for(value);
                calls.push((first, AggregateCall::any(value.clone())));
                let check = Kernel::of("at_most_one", Family::Exact, |row| match row.int(0) {
                    ..=1 => Ok(true),
                    _ => bail!(SubqueryRows, "Subquery returns more than 1 row"),
                });
                let branch = (
                    check.call(vec![self.columns.expr(count)], Type::BOOL),
                    self.columns.expr(first),
                );
                *value = Expr::case(vec![branch], Expr::null(value.ty));
            }
            plan = plan.aggregate(Vec::new(), calls);
        }
        self.level().subqueries.push(Subquery {
            join: Join::new(JoinKind::Inner, Vec::new()),
            plan,
        });
        Ok(values)
    }

    /// Binds EXISTS, IN, ANY or ALL; `None` for any other expression.
    pub(super) fn subquery_test(
        &mut self,
        mut expr: &ast::Expr,
        wanted: Use,
    ) -> Result<Option<Expr>> {
        let mut negated = false;
        while let ast::Expr::UnaryOp {
            op: UnaryOperator::Not,
            expr: inner,
        }
        | ast::Expr::Nested(inner) = expr
            && wanted == Use::Filter
        {
            negated ^= matches!(expr, ast::Expr::UnaryOp { .. });
            expr = inner;
        }
        let (query, compared, not) = match expr {
            ast::Expr::Exists { subquery, negated } => (subquery, None, *negated),
            ast::Expr::In {
                expr,
                target: ast::InTarget::Subquery(query),
                negated,
                ..
            } => (query, Some((expr, Comparison::Eq)), *negated),
            ast::Expr::AnyOp {
                left,
                compare_op,
                right,
                ..
            }
            | ast::Expr::AllOp {
                left,
                compare_op,
                right,
            } => {
                let op = comparison(compare_op).filter(|&op| op != Comparison::NullSafeEq);
                let (ast::Expr::Subquery(query), Some(op)) = (&**right, op) else {
                    return Err(unsupported(expr));
                };
                // `x > ALL s` is `NOT (x <= ANY s)`.
                let all = matches!(expr, ast::Expr::AllOp { .. });
                (
                    query,
                    Some((left, if all { op.opposite() } else { op })),
                    all,
                )
            }
            _ => return Ok(None),
        };
        let Bound { plan, outputs } = self.query(query)?;
        let found: Vec<Expr> = outputs
            .iter()
            .map(|output| self.columns.expr(output.id))
            .collect();
        let test = compared
            .map(|(subject, op)| compare_rows(op, self.row(subject)?, found))
            .transpose()?;
        let plan = if test.is_some() {
            plan
        } else {
            without_finish(plan)
        };
        let (join, value) = match (wanted, negated ^ not) {
            (Use::Filter, false) => {
                let conditions = test.map(|test| test.split(&Op::And)).unwrap_or_default();
                (
                    Join::new(JoinKind::Semi(Side::Left), conditions),
                    Expr::bool(true),
                )
            }
            (Use::Filter, true) => (
                Join {
                    test,
                    ..Join::new(JoinKind::Anti(Side::Left), Vec::new())
                },
                Expr::bool(true),
            ),
            (Use::Value, not) => {
                let mark = self.columns.add(Type::BOOL);
                let value = self.columns.expr(mark);
                let join = Join {
                    test,
                    ..Join::new(JoinKind::Mark(Side::Left, mark), Vec::new())
                };
                (
                    join,
                    if not {
                        value.negated()
                    } else {
                        value.into_condition()
                    },
                )
            }
        };
        self.level().subqueries.push(Subquery { join, plan });
        Ok(Some(value))
    }
}
