//! Binds a query: an optional WITH clause, a body, and an optional ORDER BY and LIMIT.
//!
//! The body is a SELECT (`select`), a set operation (`set_operation`), a VALUES list, or another
//! query in parentheses.

use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::block::QueryBlock;
use super::order_by::{limited, sorted};
use super::set_operation::UnionChain;
use super::subquery::join_subqueries;
use super::{Binder, BoundQuery, NamedExpr, unsupported};
use crate::error::{Error, Result, bail};
use crate::plan::{JoinKind, Plan, Side};

/// Returns the SELECT with which a query's body starts, unless it starts with VALUES.
pub(super) fn first_select(query: &ast::Query) -> Option<&ast::Select> {
    let mut body = &*query.body;
    loop {
        match body {
            SetExpr::Select(select) => return Some(select),
            SetExpr::Query(inner) => body = &inner.body,
            SetExpr::SetOperation { left, .. } => body = left,
            _ => return None,
        }
    }
}

/// Whether a statement's query has SQL_CALC_FOUND_ROWS.
pub fn calculates_found_rows(query: &ast::Query) -> bool {
    let modifiers = first_select(query).and_then(|select| select.select_modifiers.as_ref());
    modifiers.is_some_and(|modifiers| modifiers.sql_calc_found_rows)
}

/// Returns the query whose LIMIT is applied last. That is `query`, unless it is mere parentheses.
pub fn outermost_query(query: &mut ast::Query) -> &mut ast::Query {
    let has_clauses =
        query.limit_clause.is_some() || query.fetch.is_some() || query.order_by.is_some();
    if has_clauses || !matches!(*query.body, SetExpr::Query(_)) {
        return query;
    }
    let SetExpr::Query(inner) = &mut *query.body else {
        unreachable!("the body has just been seen to be a query");
    };
    outermost_query(inner)
}

impl BoundQuery {
    /// Gives the result columns the names in a column list, such as a view's. An empty list keeps
    /// the names that they have.
    pub(super) fn rename_outputs(&mut self, names: &[impl AsRef<str>]) -> Result<()> {
        if !names.is_empty() && names.len() != self.outputs.len() {
            bail!(
                ViewColumnCount,
                "The SELECT list and the list of column names have different column counts"
            );
        }
        for (output, name) in self.outputs.iter_mut().zip(names) {
            output.name = name.as_ref().into();
        }
        Ok(())
    }

    /// Applies the column list of an alias such as `t (a, b)`, if it has one.
    pub(super) fn rename_outputs_by_alias(&mut self, alias: &ast::TableAlias) -> Result<()> {
        let names: Vec<&String> = alias
            .columns
            .iter()
            .map(|column| &column.name.value)
            .collect();
        self.rename_outputs(&names)
    }
}

impl Binder<'_> {
    /// Binds a query or a subquery. Its CTEs are in scope only while it is being bound.
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<BoundQuery> {
        let outer_cte_count = self.ctes.len();
        self.add_ctes(query.with.as_ref())?;

        let order_by = match query.order_by.as_ref().map(|order_by| &order_by.kind) {
            Some(ast::OrderByKind::Expressions(keys)) => &keys[..],
            _ => &[],
        };
        let limit = self.limit_of(query)?;

        // A SELECT binds the ORDER BY itself, because the keys may read the columns of its FROM.
        let bound = if let SetExpr::Select(select) = &*query.body {
            self.select(select, order_by, limit, &query.locks)?
        } else {
            if !query.locks.is_empty() {
                let features = "locks that follow a UNION or parentheses";
                self.context.warn(Error::not_kept(features));
            }
            let body = self.query_body(&query.body)?;
            let BoundQuery { plan, outputs } = self.sort_result(body, order_by)?;
            BoundQuery {
                plan: limited(plan, limit),
                outputs,
            }
        };

        self.ctes.truncate(outer_cte_count);
        Ok(bound)
    }

    /// Binds the body of a query, or an operand of a set operation.
    pub(super) fn query_body(&mut self, body: &SetExpr) -> Result<BoundQuery> {
        if let SetExpr::Select(select) = body {
            return self.select(select, &[], None, &[]);
        }

        self.count_block()?;
        match body {
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => self.values(values),
            SetExpr::SetOperation {
                op: SetOperator::Union,
                ..
            } => self.union_chain(&UnionChain::of(body)),
            SetExpr::SetOperation {
                op,
                set_quantifier: SetQuantifier::All,
                ..
            } => Err(Error::unsupported(format!("{op} ALL"))),
            SetExpr::SetOperation {
                left, op, right, ..
            } => {
                let kind = match op {
                    SetOperator::Intersect => JoinKind::Semi(Side::Left),
                    _ => JoinKind::Anti(Side::Left),
                };
                self.intersect_or_except(left, right, kind)
            }
            other => Err(unsupported(other)),
        }
    }

    /// Binds an ORDER BY that sees only the columns of a result, as that of a UNION does.
    fn sort_result(
        &mut self,
        bound: BoundQuery,
        order_by: &[ast::OrderByExpr],
    ) -> Result<BoundQuery> {
        let mut items = Vec::new();
        for output in &bound.outputs {
            items.push(NamedExpr {
                name: output.name.clone(),
                value: self.columns.expr(output.id),
            });
        }
        let mut block = QueryBlock {
            items: items.clone(),
            ..QueryBlock::default()
        };

        let keys = self.in_block(&mut block, |binder| binder.sort_keys(order_by, &items))?;
        let plan = join_subqueries(bound.plan, block.subqueries);
        Ok(BoundQuery {
            plan: sorted(plan, keys),
            outputs: bound.outputs,
        })
    }

    /// Binds a VALUES list as the UNION ALL of its rows.
    fn values(&mut self, values: &ast::Values) -> Result<BoundQuery> {
        let mut rows = Vec::new();
        for row in &values.rows {
            rows.push(self.values_row(&row.content)?);
        }
        self.union_all(rows)
    }

    /// Binds one row of VALUES. Its columns are named `column_0`, `column_1` and so on.
    fn values_row(&mut self, row: &[ast::Expr]) -> Result<BoundQuery> {
        self.count_block()?;
        if row.is_empty() {
            bail!(
                EmptyValuesRow,
                "Each row of a VALUES clause must have at least one column"
            );
        }
        let mut block = QueryBlock::default();
        let values = self.in_block(&mut block, |binder| binder.exprs(row))?;

        let items = values
            .into_iter()
            .enumerate()
            .map(|(position, value)| NamedExpr {
                name: format!("column_{position}"),
                value,
            });
        let plan = join_subqueries(Plan::default(), block.subqueries);
        Ok(self.project(plan, items.collect()))
    }
}
