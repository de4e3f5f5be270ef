//! Binds one SELECT. [`Binder::select`] builds its plan clause by clause, and the files named after
//! the clauses do the details.

use sqlparser::ast;

use super::block::{Clause, GroupingCall, QueryBlock};
use super::from::FromItem;
use super::group_by::GroupBy;
use super::locking::lock_rows;
use super::order_by::{limited, sorted};
use super::subquery::{Subquery, join_needed_subqueries, join_subqueries};
use super::user_variables::{VariableTypes, assign_at_once, is_row_by_row, misplaced_assignment};
use super::{Binder, BoundQuery, NamedExpr, unsupported};
use crate::error::{Result, bail};
use crate::expr::{ColumnSet, Expr};
use crate::plan::{
    AggregateCall, AggregateColumn, Limit, Operator, OutputColumn, Plan, Projection, SortKey,
};

/// The clauses of a SELECT that are evaluated after WHERE. Their expressions are bound, but none of
/// their operators is in the plan yet.
pub(super) struct Clauses {
    pub group_keys: Vec<Expr>,
    /// Whether GROUP BY has ROLLUP.
    pub rollup: bool,
    /// The aggregate calls in all the clauses, each with the column that stands for its result.
    pub aggregates: Vec<AggregateColumn>,
    pub grouping_calls: Vec<GroupingCall>,
    /// The condition of HAVING, if there is one.
    pub having: Option<Expr>,
    /// One window operator for each different PARTITION BY and ORDER BY among the window functions.
    pub windows: Vec<Operator>,
    /// The select list, with each `*` expanded.
    pub items: Vec<NamedExpr>,
    pub order_by: Vec<SortKey>,
    /// The subqueries in all the clauses. Each is removed from here when it is joined to the plan.
    pub subqueries: Vec<Subquery>,
    /// The user variables that the select list assigns with `:=`.
    pub assigned_variables: VariableTypes,
}

impl Clauses {
    /// Whether the rows are grouped. An aggregate without GROUP BY makes one group of all the rows.
    fn is_grouped(&self) -> bool {
        !self.group_keys.is_empty()
            || !self.aggregates.is_empty()
            || !self.grouping_calls.is_empty()
    }

    /// Returns every expression that is evaluated after GROUP BY.
    fn exprs_after_grouping(&mut self) -> Vec<&mut Expr> {
        let mut exprs: Vec<&mut Expr> = self.having.iter_mut().collect();
        exprs.extend(self.windows.iter_mut().flat_map(Operator::exprs_mut));
        exprs.extend(self.items.iter_mut().map(|item| &mut item.value));
        exprs.extend(self.order_by.iter_mut().map(|key| &mut key.value));
        exprs.extend(self.subqueries.iter_mut().flat_map(Subquery::exprs_mut));
        exprs
    }

    /// Returns the columns that HAVING and the window functions read.
    fn read_by_having_and_windows(&self) -> ColumnSet {
        let window_exprs = self.windows.iter().flat_map(Operator::exprs);
        window_exprs
            .chain(&self.having)
            .flat_map(Expr::columns)
            .collect()
    }
}

impl Binder<'_> {
    /// Binds a SELECT, with the ORDER BY and LIMIT of the query whose body it is.
    ///
    /// The plan is built from the bottom up, in the order in which SQL evaluates the clauses. Each
    /// step puts its operator on top of the plan so far, or does nothing if its clause is absent:
    ///
    /// ```text
    /// SELECT k, SUM(v) + 1 AS s        Limit      3
    /// FROM t                           Sort       by #5
    /// WHERE v > 0                      Compute    #5 = #3 + 1
    /// GROUP BY k                       Filter     #4 > 9
    /// HAVING COUNT(*) > 9              Aggregate  by #0: #3 = SUM(#1), #4 = COUNT(*)
    /// ORDER BY s                       Filter     #1 > 0
    /// LIMIT 3                          Scan       t: #0 = k, #1 = v, #2 = the row id
    /// ```
    ///
    /// Binding an expression never changes the plan. An aggregate, a window function or a subquery
    /// is recorded in the [`QueryBlock`], and the expression reads a new column in its place, as
    /// `#3 + 1` does above. The step for that kind of operator then produces the column. A subquery
    /// is joined to the plan below the first of these that reads its result: WHERE, GROUP BY,
    /// HAVING and the windows together, or the select list.
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order_by: &[ast::OrderByExpr],
        limit: Option<Limit>,
        locks: &[ast::LockClause],
    ) -> Result<BoundQuery> {
        self.count_block()?;
        reject_unsupported(select)?;
        if let Some(modifiers) = &select.select_modifiers
            && modifiers.sql_calc_found_rows
            && self.first_select != Some(select.select_token.0.span)
        {
            bail!(
                MisplacedOption,
                "SQL_CALC_FOUND_ROWS belongs only in a statement's first SELECT"
            );
        }

        // FROM gives the rows, and the names that hints and the other clauses can use. Only the
        // first hint comment counts.
        let FromItem { mut plan, scope } = self.from(&select.from)?;
        if let Some(comment) = select.optimizer_hints.first() {
            self.add_hints(&comment.text, &scope);
        }
        let mut locking = self.locking(locks, &scope)?;
        let mut block = QueryBlock::new(scope, Clause::Where);
        block.named_windows = select.named_window.clone();

        // WHERE filters the rows, after joining its own subqueries to them.
        if let Some(condition) = &select.selection {
            plan = self.in_block(&mut block, |binder| binder.where_clause(plan, condition))?;
        }

        plan = self.skip_locked(plan, &locking);

        // Bind all the other clauses before adding any more operators, because an aggregate in the
        // select list, HAVING or ORDER BY must be computed by the very next one.
        let mut clauses = self.clauses_after_where(block, select, order_by)?;

        // A SELECT like `SELECT 1` has one row and reads nothing. This matters for `:=` below.
        let is_constant_row = select.from.is_empty()
            && matches!(plan.operator, Operator::Values(_))
            && !clauses.is_grouped()
            && clauses.subqueries.is_empty();

        // FOR UPDATE locks the rows that are left after LIMIT, unless grouping loses track of them.
        let is_distinct = select.distinct == Some(ast::Distinct::Distinct);
        if clauses.is_grouped() || is_distinct {
            plan = lock_rows(plan, &mut locking);
        }

        // GROUP BY computes the aggregates. It also rewrites the later clauses to read its output.
        if clauses.is_grouped() {
            plan = self.group_by(plan, &mut clauses)?;
        }

        // The later clauses may name a volatile item by its alias, and must see the item's own value.
        plan = self.compute_repeated_calls(plan, clauses.exprs_after_grouping());

        // HAVING filters the groups. The subqueries that it or a window reads are joined first.
        let needed = clauses.read_by_having_and_windows();
        plan = join_needed_subqueries(plan, &mut clauses.subqueries, needed);
        if let Some(condition) = clauses.having {
            plan = plan.filter(vec![condition]);
        }

        // Window functions see the rows that HAVING has kept.
        for window in clauses.windows {
            plan = plan.then(window);
        }

        // Items that use `@name := value` are taken out of the select list, to run last of all. A
        // window operator runs them, since it sees all rows in order in one task. In a SELECT of one
        // constant row, such as `SELECT @n := 0`, they run here instead, during binding.
        let mut items = clauses.items;
        let assignment_window = if is_constant_row {
            assign_at_once(&mut items)?;
            None
        } else {
            self.defer_row_by_row_items(&mut items, &clauses.assigned_variables)?
        };

        // The select list is computed, after joining the remaining subqueries. The ORDER BY keys
        // are computed with it as hidden columns, since they may read what DISTINCT drops.
        plan = join_subqueries(plan, clauses.subqueries);
        let mut sort_keys = clauses.order_by;
        let BoundQuery { mut plan, outputs } = self.project_with_keys(plan, items, &mut sort_keys);

        // DISTINCT groups the rows by the whole select list.
        if is_distinct {
            if assignment_window.is_some() {
                return Err(misplaced_assignment());
            }
            plan = self.distinct(plan, &outputs, &sort_keys);
        }

        // ORDER BY and LIMIT come last, but for the items that were taken out above.
        plan = sorted(plan, sort_keys);
        plan = limited(plan, limit);
        plan = lock_rows(plan, &mut locking);
        if let Some(window) = assignment_window {
            plan = plan.then(Operator::Window(window));
        }
        Ok(BoundQuery { plan, outputs })
    }

    /// Binds the expressions of the select list, GROUP BY, HAVING and ORDER BY, all over the
    /// columns of FROM.
    fn clauses_after_where(
        &mut self,
        mut block: QueryBlock,
        select: &ast::Select,
        order_by: &[ast::OrderByExpr],
    ) -> Result<Clauses> {
        // The select list is bound first, because the other clauses may refer to its items by
        // alias or by position.
        block.clause = Clause::SelectList;
        let items = self.in_block(&mut block, |binder| binder.select_list(select))?;

        block.clause = Clause::GroupBy;
        let group_by = GroupBy::of(select)?;
        self.in_block(&mut block, |binder| {
            binder.add_group_keys(&group_by.keys, &items)
        })?;

        block.clause = Clause::Having;
        let mut having = None;
        if let Some(condition) = &select.having {
            let condition = self.in_block(&mut block, |binder| binder.expr(condition))?;
            having = Some(condition.into_condition());
        }

        block.clause = Clause::OrderBy;
        let order_by = self.in_block(&mut block, |binder| binder.sort_keys(order_by, &items))?;

        // An item that uses `:=` runs after these clauses, so they cannot refer to it.
        let sort_values = order_by.iter().map(|key| &key.value);
        let mut earlier_values = sort_values.chain(&having).chain(&block.group_keys);
        if earlier_values.any(is_row_by_row) {
            return Err(misplaced_assignment());
        }

        Ok(Clauses {
            group_keys: block.group_keys,
            rollup: group_by.rollup,
            aggregates: block.aggregates,
            grouping_calls: block.grouping_calls,
            having,
            windows: block.windows.into_iter().map(Operator::Window).collect(),
            items,
            order_by,
            subqueries: block.subqueries,
            assigned_variables: block.assigned_variables,
        })
    }

    /// Computes the select list and the sort keys in one operator, and changes each key to read its
    /// computed column. Only the select list is in the result.
    fn project_with_keys(
        &mut self,
        plan: Plan,
        mut items: Vec<NamedExpr>,
        sort_keys: &mut [SortKey],
    ) -> BoundQuery {
        let visible_count = items.len();
        for key in sort_keys.iter() {
            items.push(NamedExpr::unnamed(key.value.clone()));
        }
        let mut bound = self.project(plan, items);

        let hidden = bound.outputs.split_off(visible_count);
        for (key, output) in sort_keys.iter_mut().zip(hidden) {
            key.value = self.columns.expr(output.id);
        }
        bound
    }

    /// Removes duplicate rows by grouping on all of `outputs`. Every column keeps its id.
    ///
    /// A column that only `sort_keys` read is carried through with any one of its values, as `b` is
    /// in `SELECT DISTINCT a FROM t ORDER BY b`.
    pub(super) fn distinct(
        &self,
        plan: Plan,
        outputs: &[OutputColumn],
        sort_keys: &[SortKey],
    ) -> Plan {
        let key_columns: ColumnSet = outputs.iter().map(|output| output.id).collect();
        let sort_columns: ColumnSet = sort_keys
            .iter()
            .flat_map(|key| key.value.columns())
            .collect();

        let keys = key_columns.iter().map(|&id| Projection {
            id,
            value: self.columns.expr(id),
        });
        let carried = sort_columns.difference(&key_columns);
        let calls = carried.map(|&id| AggregateColumn {
            id,
            call: AggregateCall::any_value(self.columns.expr(id)),
        });
        plan.aggregate(keys.collect(), calls.collect())
    }
}

/// Fails on the parts of a SELECT that sqlparser accepts and shoal does not run.
fn reject_unsupported(select: &ast::Select) -> Result<()> {
    if select.into.is_some()
        || !select.lateral_views.is_empty()
        || matches!(select.distinct, Some(ast::Distinct::On(_)))
    {
        return Err(unsupported(select));
    }
    Ok(())
}
