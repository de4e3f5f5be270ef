//! Binds GROUP BY and ROLLUP, and builds the aggregate operator of a SELECT.
//!
//! The calls that the operator computes, such as `SUM(x)`, are bound in `aggregate`.

use sqlparser::ast::{self, GroupByExpr, GroupByWithModifier};

use super::block::GroupingCall;
use super::call::PlainCall;
use super::select::Clauses;
use super::subquery::join_needed_subqueries;
use super::{Binder, NamedExpr, unsupported};
use crate::error::{Result, bail};
use crate::expr::{ColumnSet, Comparison, Expr, ExprKind};
use crate::plan::{
    Aggregate, AggregateCall, AggregateColumn, Join, JoinKind, Operator, Plan, Projection, Rollup,
    SortKey, SplitCalls, Values, split_calls,
};
use crate::types::{Type, same_name};
use crate::vector::{Batch, ColumnId, Vector};

/// A GROUP BY clause as it is written. A SELECT without the clause has no keys.
pub(super) struct GroupBy<'a> {
    pub keys: Vec<&'a ast::Expr>,
    pub rollup: bool,
}

impl<'a> GroupBy<'a> {
    /// Reads the clause. ROLLUP has two spellings: `a, b WITH ROLLUP` and `ROLLUP(a, b)`.
    pub fn of(select: &'a ast::Select) -> Result<Self> {
        let GroupByExpr::Expressions(keys, modifiers) = &select.group_by else {
            return Err(unsupported(&select.group_by));
        };
        if let [only] = &keys[..]
            && let Some(call) = PlainCall::of(only)
            && same_name(call.name, "rollup")
        {
            return Ok(Self {
                keys: call.args,
                rollup: true,
            });
        }
        Ok(Self {
            keys: keys.iter().collect(),
            rollup: modifiers[..] == [GroupByWithModifier::Rollup],
        })
    }
}

impl Binder<'_> {
    /// Binds the keys of GROUP BY, and records them in the innermost block.
    pub(super) fn add_group_keys(
        &mut self,
        keys: &[&ast::Expr],
        items: &[NamedExpr],
    ) -> Result<()> {
        for key in keys {
            let value = self.position_or_expr(key, items)?;
            // An alias or a position can lead to an aggregate: `SELECT SUM(a) ... GROUP BY 1`.
            let block = self.block();
            if block.has_aggregate_or_window_among(&value.columns()) {
                bail!(CannotGroupOn, "Can't group on '{key}'");
            }
            block.group_keys.push(value);
        }
        Ok(())
    }

    /// Binds `GROUPING(key)` as a column that [`Self::rollup`] computes.
    pub(super) fn grouping_call(&mut self, key: &ast::Expr) -> Result<Expr> {
        let key = self.expr(key)?;
        if !self.block().clause.allows_aggregates() {
            bail!(InvalidGroupFunction, "Invalid use of group function");
        }
        let result = self.columns.add(Type::BIGINT);
        self.block()
            .grouping_calls
            .push(GroupingCall { result, key });
        Ok(self.columns.expr(result))
    }

    /// Puts the aggregate operator on top of `plan`. The operator gives only its keys and the
    /// results of its calls, so the later clauses are rewritten to read those.
    pub(super) fn group_by(&mut self, plan: Plan, clauses: &mut Clauses) -> Result<Plan> {
        // A subquery in a key or in an aggregate's argument is joined to the rows before grouping.
        let needed = read_by_keys_and_aggregates(clauses);
        let plan = join_needed_subqueries(plan, &mut clauses.subqueries, needed);

        // A variance's sums, for one, must all see the same value of `RAND()`.
        let calls = clauses.aggregates.iter_mut();
        let arguments = calls.flat_map(|column| &mut column.call.args).collect();
        let plan = self.compute_repeated_calls(plan, arguments);

        // Each key gets an output column, which the later clauses read in place of the key.
        let keys = self.add_key_columns(&clauses.group_keys, clauses.rollup);
        let read_later = rewrite_later_clauses(clauses, &keys);

        // The later clauses may still read an input column that is not a key, as in
        // `SELECT name FROM t GROUP BY id`. Such a column keeps its id, and takes any one of its
        // values in the group, as in MySQL without ONLY_FULL_GROUP_BY.
        let mut calls = std::mem::take(&mut clauses.aggregates);
        for &id in read_later.intersection(&plan.columns()) {
            if keys.iter().all(|key| key.id != id) {
                let call = AggregateCall::any_value(self.columns.expr(id));
                calls.push(AggregateColumn { id, call });
            }
        }

        if clauses.rollup {
            return self.rollup(plan, keys, calls, clauses);
        }
        if !clauses.grouping_calls.is_empty() {
            bail!(InvalidGroupFunction, "GROUPING needs WITH ROLLUP");
        }
        Ok(plan.aggregate(keys, calls))
    }

    /// Pairs each group key with its output column.
    ///
    /// A key that is a plain column keeps its id, and a repeated key is dropped. Under ROLLUP every
    /// key is kept and gets a new column, since the totals show NULL there and not the key's value.
    fn add_key_columns(&mut self, group_keys: &[Expr], rollup: bool) -> Vec<Projection> {
        let mut keys: Vec<Projection> = Vec::new();
        for key in group_keys {
            let id = match key.as_column() {
                Some(id) if !rollup => id,
                _ => self.columns.add_for(key),
            };
            if rollup || keys.iter().all(|earlier| earlier.value != *key) {
                keys.push(Projection {
                    id,
                    value: key.clone(),
                });
            }
        }
        keys
    }

    /// Plans ROLLUP. Its grouping sets are the prefixes of the keys, and a row has NULL for the keys
    /// beyond its prefix. The prefix's length is a key too, which keeps a total apart from a group
    /// whose key really is NULL:
    ///
    /// ```text
    /// GROUP BY a, b WITH ROLLUP     length 2: (a, b)         the ordinary groups
    ///                               length 1: (a, NULL)      a subtotal for each a
    ///                               length 0: (NULL, NULL)   the grand total
    /// ```
    fn rollup(
        &mut self,
        plan: Plan,
        keys: Vec<Projection>,
        calls: Vec<AggregateColumn>,
        clauses: &mut Clauses,
    ) -> Result<Plan> {
        let length_id = self.columns.add(Type::BIGINT);
        let length = self.columns.expr(length_id);
        let is_rolled_up = |position: usize| is_beyond_prefix(position, &length);

        // `GROUPING(key)` is 1 in the rows whose prefix ends before that key.
        let mut grouping_results = Vec::new();
        for call in &clauses.grouping_calls {
            let Some(position) = keys.iter().position(|key| key.value == call.key) else {
                bail!(
                    InvalidGroupFunction,
                    "The argument of GROUPING is not in GROUP BY"
                );
            };
            grouping_results.push(Projection {
                id: call.result,
                value: is_rolled_up(position),
            });
        }

        // Without ORDER BY, sort by the keys, with each total after the rows that it sums up.
        if clauses.order_by.is_empty() {
            for (position, key) in keys.iter().enumerate() {
                let key = self.columns.expr(key.id).into_sort_key();
                for value in [is_rolled_up(position), key] {
                    clauses.order_by.push(SortKey {
                        value,
                        descending: false,
                    });
                }
            }
        }

        // Totals are best made from the finest groups. That takes calls that can run in two phases,
        // and decorrelation knows only the other way.
        let finest = plan.clone().aggregate(keys.clone(), calls.clone());
        let is_correlated = !finest.outer_columns().is_empty();
        let grouped = match split_calls(&calls, &mut self.columns) {
            Some(split) if !is_correlated => self.roll_up_groups(plan, keys, split, length_id),
            _ => self.roll_up_copies(plan, keys, calls, length_id),
        };
        Ok(grouped.compute(grouping_results))
    }

    /// Computes each grouping set from the one before it, with a [`Rollup`].
    fn roll_up_groups(
        &mut self,
        input: Plan,
        keys: Vec<Projection>,
        calls: SplitCalls,
        length: ColumnId,
    ) -> Plan {
        let mut lower_keys = Vec::new();
        let mut upper_keys = Vec::new();
        for Projection { id, value } in keys {
            let lower = self.columns.project(value);
            upper_keys.push(Projection {
                id,
                value: lower.column(),
            });
            lower_keys.push(lower);
        }
        upper_keys.push(Projection {
            id: length,
            value: self.columns.expr(length),
        });

        let finest = Aggregate {
            keys: lower_keys,
            calls: calls.lower,
            partial: true,
        };
        let partial_results = input.then(Operator::Rollup(Rollup { finest, length }));
        partial_results.aggregate(upper_keys, calls.upper)
    }

    /// Copies each row once for each grouping set, by a cross join with a table of the prefixes'
    /// lengths. One aggregate then computes all the sets.
    fn roll_up_copies(
        &self,
        input: Plan,
        keys: Vec<Projection>,
        calls: Vec<AggregateColumn>,
        length_id: ColumnId,
    ) -> Plan {
        let lengths = prefix_lengths(length_id, keys.len());
        let copies = input.join(lengths, Join::new(JoinKind::Inner, Vec::new()));

        let length = self.columns.expr(length_id);
        let mut masked_keys = Vec::new();
        for (position, key) in keys.into_iter().enumerate() {
            masked_keys.push(Projection {
                id: key.id,
                value: key
                    .value
                    .null_unless(is_beyond_prefix(position, &length).negated()),
            });
        }
        masked_keys.push(Projection {
            id: length_id,
            value: length,
        });
        copies.aggregate(masked_keys, calls)
    }
}

/// The condition that the key at `position` is rolled up, in a row that is grouped by `length` keys.
fn is_beyond_prefix(position: usize, length: &Expr) -> Expr {
    Expr::compare(Comparison::Le, length.clone(), Expr::int(position as i64))
}

/// Makes a table whose one column, `id`, holds the numbers from 0 to `key_count`.
fn prefix_lengths(id: ColumnId, key_count: usize) -> Plan {
    let lengths = Vector::from_i64s((0..=key_count as i64).collect());
    let values = Values {
        is_file: false,
        name: "rollup".into(),
        rows: Batch::new([(id, lengths)], key_count + 1),
    };
    Plan::new(Operator::Values(values), Vec::new())
}

/// Returns the columns that the aggregate operator itself reads.
fn read_by_keys_and_aggregates(clauses: &Clauses) -> ColumnSet {
    let mut columns: ColumnSet = clauses.group_keys.iter().flat_map(Expr::columns).collect();
    for AggregateColumn { call, .. } in &clauses.aggregates {
        columns.extend(call.args.iter().flat_map(Expr::columns));
        columns.extend(call.order.iter().flat_map(|key| key.value.columns()));
    }
    columns
}

/// Makes everything that is evaluated after grouping read the keys' output columns. Under
/// `GROUP BY a + 1`, the item `(a + 1) * 2` becomes `#key * 2`.
///
/// Returns the columns that those expressions, and the subqueries not yet joined, then read.
fn rewrite_later_clauses(clauses: &mut Clauses, keys: &[Projection]) -> ColumnSet {
    // A constant key has the same value after grouping, unless ROLLUP masks it.
    let mut keys = keys.to_vec();
    if !clauses.rollup {
        keys.retain(|key| key.value.as_literal().is_none());
    }

    // Gather the expressions. Those of a subquery are the comparisons of IN, ANY and ALL.
    let mut later: Vec<&mut Expr> = Vec::new();
    later.extend(&mut clauses.having);
    later.extend(clauses.windows.iter_mut().flat_map(Operator::exprs_mut));
    later.extend(clauses.items.iter_mut().map(|item| &mut item.value));
    later.extend(clauses.order_by.iter_mut().map(|key| &mut key.value));
    for subquery in &mut clauses.subqueries {
        later.extend(subquery.comparisons_mut());
    }

    // Rewrite them, and note what they still read.
    let mut read = ColumnSet::new();
    for expr in later {
        replace_keys(expr, &keys);
        expr.add_columns(&mut read);
    }

    // Inside a subquery too, a rolled-up key must read as NULL. A constant there is not the key.
    keys.retain(|key| !key.value.columns().is_empty());
    for subquery in &mut clauses.subqueries {
        if clauses.rollup {
            for expr in subquery.exprs_mut() {
                replace_keys(expr, &keys);
            }
        }
        read.extend(subquery.outer_columns());
    }
    read
}

/// Replaces each outermost part of `expr` that equals one of `keys` with that key's column.
fn replace_keys(expr: &mut Expr, keys: &[Projection]) {
    if let Some(key) = keys.iter().find(|key| key.value == *expr) {
        expr.kind = ExprKind::Column(key.id);
    } else if let ExprKind::Call(_, args) = &mut expr.kind {
        for arg in args {
            replace_keys(arg, keys);
        }
    }
}
