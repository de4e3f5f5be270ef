//! Binds subqueries in expressions. No operator runs a subquery: each one becomes a join that has
//! the enclosing query's rows on its left and the subquery's plan on its right.
//!
//! | Subquery | Join |
//! |---|---|
//! | `EXISTS`, `IN` or `ANY`, as a conjunct of WHERE or ON | semi join |
//! | `NOT EXISTS`, as such a conjunct | anti join |
//! | `NOT IN` or `ALL`, as such a conjunct | null-aware anti join |
//! | any of those elsewhere, such as under OR or in the select list | mark join |
//! | a scalar or row subquery | inner join to exactly one row |
//!
//! Each of these is a lateral join, whose right side may read the columns of the left. That is how
//! a correlated subquery is expressed. The optimizer's decorrelation pass makes them plain joins.
//!
//! Binding a subquery only records its join in the innermost block. The code that builds the
//! block's plan calls [`join_subqueries`] below the operator that reads the result.

use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::expression::{chain_operands, compare_rows, comparison_of};
use super::user_variables::is_row_by_row;
use super::{Binder, BoundQuery, unsupported};
use crate::error::{Result, bail};
use crate::expr::{ColumnSet, Comparison, Expr, Kernel, ScalarOp};
use crate::plan::{
    AggregateCall, AggregateColumn, Join, JoinKind, Operator, Plan, Projection, Side,
};
use crate::types::{Family, Type};

/// A bound subquery: a join that still lacks its left input.
pub(super) struct Subquery {
    pub join: Join,
    /// The subquery's own plan, which is the join's right input.
    plan: Plan,
    /// The volatile operands of IN, ANY or ALL. They are computed for each outer row before the join,
    /// which would evaluate them for each pair of rows.
    operands: Vec<Projection>,
}

impl Subquery {
    /// Returns the expressions of the join, which stand in the enclosing query.
    pub fn comparisons_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let operands = self.operands.iter_mut().map(|operand| &mut operand.value);
        operands.chain(&mut self.join.null_aware)
    }

    /// Returns all of the expressions, both of the join and inside the subquery.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let mut exprs: Vec<&mut Expr> = self.join.null_aware.iter_mut().collect();
        exprs.extend(self.operands.iter_mut().map(|operand| &mut operand.value));
        exprs.extend(self.plan.all_exprs_mut());
        exprs
    }

    /// Returns the columns that the subquery and its join read from the enclosing queries.
    pub fn outer_columns(&self) -> ColumnSet {
        let mut columns = self.plan.outer_columns();
        for expr in self.join.conditions.iter().chain(&self.join.null_aware) {
            expr.add_columns(&mut columns);
        }
        for operand in &self.operands {
            columns.remove(&operand.id);
            operand.value.add_columns(&mut columns);
        }
        &columns - &self.plan.columns()
    }

    /// Returns the columns through which an expression can read the subquery's result.
    fn result_columns(&self) -> ColumnSet {
        match self.join.kind {
            JoinKind::Mark(_, mark) => [mark].into(),
            _ => self.plan.columns(),
        }
    }
}

/// Joins each subquery to the rows of `plan`, in order.
pub(super) fn join_subqueries(mut plan: Plan, subqueries: Vec<Subquery>) -> Plan {
    for mut subquery in subqueries {
        subquery.join.lateral = true;
        plan = plan
            .compute(subquery.operands)
            .join(subquery.plan, subquery.join);
    }
    plan
}

/// Joins only the subqueries that give some of the `needed` columns, and removes them from
/// `pending`. It also joins those that they read in turn, as the outer subquery reads the inner one
/// in `(SELECT ...) IN (SELECT ...)`.
pub(super) fn join_needed_subqueries(
    plan: Plan,
    pending: &mut Vec<Subquery>,
    mut needed: ColumnSet,
) -> Plan {
    // A subquery reads only those that were bound before it, so one backward pass finds them all.
    let mut chosen = Vec::new();
    for index in (0..pending.len()).rev() {
        if !pending[index].result_columns().is_disjoint(&needed) {
            needed.extend(pending[index].outer_columns());
            chosen.push(pending.remove(index));
        }
    }
    chosen.reverse();
    join_subqueries(plan, chosen)
}

/// EXISTS, IN, ANY or ALL, reduced to one form: `[NOT] (some row of the query matches)`.
pub(super) struct SubqueryPredicate<'a> {
    query: &'a ast::Query,
    /// What it takes for a row to match. For EXISTS this is `None`, and every row matches.
    comparison: Option<RowComparison<'a>>,
    negated: bool,
}

/// The comparison `operand op row`, where `row` is a row of a subquery.
struct RowComparison<'a> {
    operand: &'a ast::Expr,
    op: Comparison,
}

impl<'a> SubqueryPredicate<'a> {
    /// Recognizes EXISTS, IN, ANY or ALL over a subquery. Returns `None` for any other expression.
    pub fn of(expr: &'a ast::Expr) -> Result<Option<Self>> {
        let predicate = match expr {
            ast::Expr::Exists { subquery, negated } => Self {
                query: subquery,
                comparison: None,
                negated: *negated,
            },

            // `x IN s` is `x = ANY s`.
            ast::Expr::In {
                expr: operand,
                target: ast::InTarget::Subquery(query),
                negated,
                ..
            } => Self::any(operand, Comparison::Eq, query, *negated),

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
                let ast::Expr::Subquery(query) = &**right else {
                    return Err(unsupported(expr));
                };
                let op = match comparison_of(compare_op) {
                    None | Some(Comparison::NullSafeEq) => return Err(unsupported(expr)),
                    Some(op) => op,
                };
                if matches!(expr, ast::Expr::AllOp { .. }) {
                    // `x > ALL s` is `NOT (x <= ANY s)`.
                    Self::any(left, op.opposite(), query, true)
                } else {
                    Self::any(left, op, query, false)
                }
            }

            _ => return Ok(None),
        };
        Ok(Some(predicate))
    }

    /// Makes `[NOT] (operand op ANY query)`.
    fn any(operand: &'a ast::Expr, op: Comparison, query: &'a ast::Query, negated: bool) -> Self {
        Self {
            query,
            comparison: Some(RowComparison { operand, op }),
            negated,
        }
    }

    /// Recognizes a predicate under any number of NOTs and parentheses.
    fn under_negations(mut expr: &'a ast::Expr) -> Result<Option<Self>> {
        let mut negated = false;
        loop {
            match expr {
                ast::Expr::Nested(inner) => expr = inner,
                ast::Expr::UnaryOp {
                    op: UnaryOperator::Not,
                    expr: inner,
                } => {
                    negated = !negated;
                    expr = inner;
                }
                _ => break,
            }
        }

        let Some(mut predicate) = Self::of(expr)? else {
            return Ok(None);
        };
        predicate.negated ^= negated;
        Ok(Some(predicate))
    }
}

/// The bound parts of a [`SubqueryPredicate`].
struct BoundPredicate {
    plan: Plan,
    /// The comparison between an outer row and a row of `plan`. EXISTS has none.
    test: Option<Expr>,
    operands: Vec<Projection>,
}

impl Binder<'_> {
    /// Keeps the rows of `plan` for which a WHERE condition holds.
    pub(super) fn where_clause(&mut self, mut plan: Plan, condition: &ast::Expr) -> Result<Plan> {
        let mut conditions = self.conjuncts(condition)?;
        let subqueries = std::mem::take(&mut self.block().subqueries);

        // The rows that a volatile subquery runs for may be kept in a temp table, into which the
        // optimizer pushes nothing. So the conditions that need no subquery are applied first.
        if subqueries
            .iter()
            .any(|subquery| subquery.plan.is_volatile())
        {
            let results: ColumnSet = subqueries
                .iter()
                .flat_map(Subquery::result_columns)
                .collect();
            let early = conditions.extract_if(.., |condition| !condition.uses_any(&results));
            plan = plan.filter(early.collect());
        }
        Ok(join_subqueries(plan, subqueries).filter(conditions))
    }

    /// Binds a WHERE or ON condition, and splits it at its ANDs. A conjunct that is a subquery
    /// predicate is not returned, because its semi or anti join does the filtering.
    pub(super) fn conjuncts(&mut self, condition: &ast::Expr) -> Result<Vec<Expr>> {
        let mut conditions = Vec::new();
        for conjunct in chain_operands(condition, &BinaryOperator::And) {
            if let Some(predicate) = SubqueryPredicate::under_negations(conjunct)? {
                self.semi_or_anti_join(&predicate)?;
            } else {
                let condition = self.expr(conjunct)?.into_condition();
                conditions.extend(condition.split(&ScalarOp::And));
            }
        }
        Ok(conditions)
    }

    /// Binds a predicate as a join that keeps only the rows for which the predicate is true.
    fn semi_or_anti_join(&mut self, predicate: &SubqueryPredicate) -> Result<()> {
        let BoundPredicate {
            plan,
            test,
            operands,
        } = self.predicate_parts(predicate)?;

        let join = if predicate.negated {
            // `1 NOT IN (2, NULL)` is unknown, so a comparison that is NULL must drop the row just
            // as a match does. Giving the comparison as the join's test, and not as a condition,
            // makes this a null-aware anti join.
            let mut join = Join::new(JoinKind::Anti(Side::Left), Vec::new());
            join.null_aware = test;
            join
        } else {
            // Unknown and false both drop the row, so the comparison is an ordinary condition.
            let conditions = test.map_or(Vec::new(), |test| test.split(&ScalarOp::And));
            Join::new(JoinKind::Semi(Side::Left), conditions)
        };

        self.block().subqueries.push(Subquery {
            join,
            plan,
            operands,
        });
        Ok(())
    }

    /// Binds a predicate whose value is needed. A mark join keeps every outer row, and adds a
    /// column that says whether the row has a match: true, false or NULL for unknown.
    pub(super) fn mark_join(&mut self, predicate: &SubqueryPredicate) -> Result<Expr> {
        let BoundPredicate {
            plan,
            test,
            operands,
        } = self.predicate_parts(predicate)?;
        let mark = self.columns.add(Type::BOOL);
        let mut join = Join::new(JoinKind::Mark(Side::Left, mark), Vec::new());
        join.null_aware = test;
        self.block().subqueries.push(Subquery {
            join,
            plan,
            operands,
        });

        let has_match = self.columns.expr(mark);
        if predicate.negated {
            Ok(has_match.negated())
        } else {
            Ok(has_match.into_condition())
        }
    }

    fn predicate_parts(&mut self, predicate: &SubqueryPredicate) -> Result<BoundPredicate> {
        let BoundQuery { plan, outputs } = self.query(predicate.query)?;
        let Some(RowComparison { operand, op }) = predicate.comparison else {
            self.keep_stars_of(predicate.query);
            return Ok(BoundPredicate {
                plan: simplify_for_exists(plan),
                test: None,
                operands: Vec::new(),
            });
        };

        let mut row = self.row_operand(operand)?;
        let mut operands = Vec::new();
        for value in &mut row {
            if value.is_volatile() && !is_row_by_row(value) {
                let computed = self.columns.project(value.clone());
                *value = computed.column();
                operands.push(computed);
            }
        }

        let test = compare_rows(op, row, self.output_exprs(&outputs))?;
        Ok(BoundPredicate {
            plan,
            test: Some(test),
            operands,
        })
    }

    /// Binds a subquery that stands for one row, and returns an expression for each of its columns.
    /// They are NULL if the subquery has no rows, and fail if it has several.
    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Vec<Expr>> {
        let BoundQuery { mut plan, outputs } = self.query(query)?;
        let mut values = self.output_exprs(&outputs);

        // The join needs exactly one row. An aggregate without keys makes one from any number of
        // rows: it holds their count, and one value of each column.
        if !gives_exactly_one_row(&plan) {
            let is_correlated = !plan.outer_columns().is_empty();
            let count = self.columns.add(Type::BIGINT);
            let check = at_most_one_row(self.columns.expr(count), is_correlated);
            let mut calls = vec![AggregateColumn {
                id: count,
                call: AggregateCall::count_rows(),
            }];
            for value in &mut values {
                let any_value = self.columns.add_for(value);
                calls.push(AggregateColumn {
                    id: any_value,
                    call: AggregateCall::any_value(value.clone()),
                });
                *value = self.columns.expr(any_value).null_unless(check.clone());
            }
            plan = plan.aggregate(Vec::new(), calls);
        }

        let join = Join::new(JoinKind::Inner, Vec::new());
        self.block().subqueries.push(Subquery {
            join,
            plan,
            operands: Vec::new(),
        });
        Ok(values)
    }
}

/// Returns a condition that is true, or fails if `row_count` is more than 1.
///
/// The check is in the expression and not in the plan, so an outer row that never reads the value,
/// as in an untaken branch of CASE, cannot fail. Nor can a row that a join drops, if the count depends
/// on the row.
fn at_most_one_row(row_count: Expr, depends_on_row: bool) -> Expr {
    let mut check = Kernel::of("at_most_one", Family::Exact, |row| {
        if row.int(0) > 1 {
            bail!(SubqueryRows, "Subquery returns more than 1 row");
        }
        Ok(true)
    });
    check.pinned = depends_on_row;
    check.call(vec![row_count], Type::BOOL)
}

/// Whether the plan's shape proves that it gives one row, as that of `SELECT MAX(a) FROM t` does.
fn gives_exactly_one_row(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Compute(_) => gives_exactly_one_row(&plan.inputs[0]),
        Operator::Aggregate(aggregate) => aggregate.is_scalar(),
        Operator::Values(values) => values.rows.rows == 1,
        _ => false,
    }
}

/// Drops the operators at the top of a plan that cannot change whether it has any rows.
fn simplify_for_exists(mut plan: Plan) -> Plan {
    match plan.operator {
        Operator::Compute(_) | Operator::Sort(_) => simplify_for_exists(plan.inputs.remove(0)),
        Operator::Limit(limit) if limit.offset == 0 && limit.count != Some(0) => {
            simplify_for_exists(plan.inputs.remove(0))
        }
        _ => plan,
    }
}
