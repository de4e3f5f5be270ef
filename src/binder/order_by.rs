//! Binds ORDER BY and LIMIT, wherever they stand: in a query, a window, GROUP_CONCAT, UPDATE or
//! DELETE.

use sqlparser::ast::{self, LimitClause};

use super::{Binder, NamedExpr, unsupported};
use crate::error::{Result, bail, error};
use crate::expr::Expr;
use crate::parser::{SpecialForm, byte_range};
use crate::plan::{Limit, Operator, Plan, Sort, SortKey};
use crate::types::same_name;

impl Binder<'_> {
    /// Binds the keys of an ORDER BY. `items` are what a key may refer to by name or by position.
    pub(super) fn sort_keys(
        &mut self,
        order_by: &[ast::OrderByExpr],
        items: &[NamedExpr],
    ) -> Result<Vec<SortKey>> {
        let mut keys = Vec::new();
        for key in order_by {
            let value = self.sort_value(&key.expr, items)?;
            let descending = key.options.sort == Some(ast::OrderBySort::Desc);

            // NULL sorts as the least value. `ASC NULLS LAST` and `DESC NULLS FIRST` ask for the
            // opposite, so they sort by `value IS NULL` first.
            if key.options.nulls_first == Some(descending) {
                keys.push(SortKey {
                    value: value.clone().null_test(),
                    descending,
                });
            }
            keys.push(SortKey {
                value: value.into_sort_key(),
                descending,
            });
        }
        Ok(keys)
    }

    /// Binds the expression of one sort key. A bare name means a select-list item before it means a
    /// column of FROM, so `SELECT -a AS a FROM t ORDER BY a` sorts by `-a`.
    fn sort_value(&mut self, key: &ast::Expr, items: &[NamedExpr]) -> Result<Expr> {
        if let ast::Expr::Identifier(ast::Ident { value: name, .. }) = key
            && items.iter().any(|item| same_name(&item.name, name))
        {
            let Ok(Some(value)) = self.block().find_item(name) else {
                bail!(
                    AmbiguousColumn,
                    "Column '{name}' in order clause is ambiguous"
                );
            };
            return Ok(value.clone());
        }
        self.position_or_expr(key, items)
    }

    /// Binds a key of GROUP BY or ORDER BY. A whole number is a position in `items`, counted from
    /// 1. Where there are no items, as in a window's ORDER BY, it is only a constant.
    pub(super) fn position_or_expr(
        &mut self,
        key: &ast::Expr,
        items: &[NamedExpr],
    ) -> Result<Expr> {
        if let ast::Expr::Value(literal) = key
            && let Some(position) = whole_number(literal)
            && !items.is_empty()
        {
            if !(1..=items.len()).contains(&position) {
                let clause = self.block().clause.name();
                let error = error!(UnknownColumn, "Unknown column '{position}' in '{clause}'");
                return Err(error.with_span(byte_range(literal.span)));
            }
            return Ok(items[position - 1].value.clone());
        }
        self.expr(key)
    }

    /// Reads a query's LIMIT, OFFSET and FETCH. Returns `None` if it has none of them.
    pub fn limit_of(&self, query: &ast::Query) -> Result<Option<Limit>> {
        let (offset, mut count) = match &query.limit_clause {
            None => (None, None),
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(offset), Some(limit)),
            Some(LimitClause::LimitOffset { limit, offset, .. }) => {
                (offset.as_ref().map(|offset| &offset.value), limit.as_ref())
            }
        };

        // `FETCH FIRST n ROWS ONLY` is another spelling of `LIMIT n`.
        if let Some(fetch) = &query.fetch {
            if fetch.quantity.is_none() || fetch.percent || fetch.with_ties {
                return Err(unsupported(fetch));
            }
            count = fetch.quantity.as_ref();
        }

        if offset.is_none() && count.is_none() {
            return Ok(None);
        }
        let offset = offset.map_or(Ok(0), |offset| self.row_count(offset))?;
        let count = count.map(|count| self.row_count(count)).transpose()?;
        Ok(Some(Limit::new(offset, count)))
    }

    /// Reads a number in LIMIT, which must be a literal or a parameter.
    pub(super) fn row_count(&self, expr: &ast::Expr) -> Result<usize> {
        if let Some(SpecialForm::Parameter { offset }) = SpecialForm::of(expr) {
            let value = self.parameter(offset)?;
            let text = value.evaluate_once()?.display(value.ty);
            return text.parse().map_err(|_| {
                error!(
                    WrongArguments,
                    "Incorrect arguments to EXECUTE: LIMIT takes whole numbers, not '{text}'"
                )
            });
        }
        if let ast::Expr::Value(literal) = expr
            && let Some(count) = whole_number(literal)
        {
            return Ok(count);
        }
        bail!(
            Syntax,
            "You have an error in your SQL syntax: LIMIT takes whole numbers, not '{expr}'"
        )
    }
}

fn whole_number(literal: &ast::ValueWithSpan) -> Option<usize> {
    match &literal.value {
        ast::Value::Number(digits, _) => digits.parse().ok(),
        _ => None,
    }
}

/// Puts a sort on top of `plan`, if there are any keys.
pub(super) fn sorted(plan: Plan, keys: Vec<SortKey>) -> Plan {
    if keys.is_empty() {
        return plan;
    }
    plan.then(Operator::Sort(Sort { keys, top: None }))
}

/// Puts a limit on top of `plan`, if there is one.
pub(super) fn limited(plan: Plan, limit: Option<Limit>) -> Plan {
    match limit {
        Some(limit) => plan.then(Operator::Limit(limit)),
        None => plan,
    }
}
