//! What stands around SELECTs: WITH, set operations, and their ORDER BY and LIMIT.

use std::cell::Cell;
use std::rc::Rc;

use sqlparser::ast::{self, LimitClause, SetExpr, SetOperator, SetQuantifier};

use super::scope::{Clause, Level};
use super::select::sorted;
use super::subquery::attach;
use super::{Binder, Bound, unsupported};
use crate::error::{Error, Result, bail, error};
use crate::expr::{Comparison, Expr};
use crate::plan::{Join, JoinKind, Limit, Operator, Output, Plan, Recursion, Side, Union};
use crate::types::{Type, same_name};
use crate::vector::ColumnId;

/// A CTE is bound anew wherever it is used, as a view is.
#[derive(Clone)]
pub struct Cte {
    name: String,
    body: Body,
}

#[derive(Clone)]
enum Body {
    /// With whether it may recurse, and how many SELECTs enclose its definition.
    Written(Rc<ast::Cte>, bool, usize),
    /// Inside its own recursive part: the recursion's columns, and whether they have been read.
    LastRows(Vec<Output>, Rc<Cell<bool>>),
}

/// The operands of a chain of UNIONs, and how many of the first have their duplicates removed.
fn union_operands(mut body: &SetExpr) -> (Vec<&SetExpr>, usize) {
    let (mut operands, mut after_distinct) = (Vec::new(), None);
    while let SetExpr::SetOperation {
        left,
        op: SetOperator::Union,
        set_quantifier,
        right,
    } = body
    {
        if *set_quantifier != SetQuantifier::All {
            after_distinct.get_or_insert(operands.len());
        }
        operands.push(&**right);
        body = left;
    }
    operands.push(body);
    operands.reverse();
    let distinct = after_distinct.map_or(0, |after| operands.len() - after);
    (operands, distinct)
}

fn count(expr: &ast::Expr) -> Result<usize> {
    match expr {
        ast::Expr::Value(value) if let ast::Value::Number(digits, _) = &value.value => {
            digits.parse().ok()
        }
        _ => None,
    }
    .ok_or_else(|| {
        error!(
            Syntax,
            "You have an error in your SQL syntax: LIMIT takes whole numbers, not '{expr}'"
        )
    })
}

fn limit(query: &ast::Query) -> Result<Option<Limit>> {
    let (offset, mut rows) = match &query.limit_clause {
        None => (None, None),
        Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(offset), Some(limit)),
        Some(LimitClause::LimitOffset { limit, offset, .. }) => {
            (offset.as_ref().map(|offset| &offset.value), limit.as_ref())
        }
    };
    if let Some(fetch) = &query.fetch {
        rows = Some(
            fetch
                .quantity
                .as_ref()
                .filter(|_| !fetch.percent && !fetch.with_ties)
                .ok_or_else(|| unsupported(fetch))?,
        );
    }
    let limit = Limit {
        offset: offset.map_or(Ok(0), count)?,
        count: rows.map_or(Ok(usize::MAX), count)?,
    };
    Ok(offset.or(rows).map(|_| limit))
}

pub fn rename(outputs: &mut [Output], names: &[impl AsRef<str>]) -> Result<()> {
    if !names.is_empty() && names.len() != outputs.len() {
        bail!(
            ViewColumnCount,
            "The SELECT list and the list of column names have different column counts"
        );
    }
    outputs
        .iter_mut()
        .zip(names)
        .for_each(|(output, name)| output.name = name.as_ref().into());
    Ok(())
}

pub fn alias_columns(alias: &ast::TableAlias) -> Vec<&str> {
    alias
        .columns
        .iter()
        .map(|column| column.name.value.as_str())
        .collect()
}

impl Binder<'_> {
    pub(super) fn add_ctes(&mut self, with: Option<&ast::With>) -> Result<()> {
        let known = self.ctes.len();
        for cte in with.iter().flat_map(|with| &with.cte_tables) {
            let name = cte.alias.name.value.to_lowercase();
            if self.ctes[known..].iter().any(|own| own.name == name) {
                bail!(DuplicateAlias, "Not unique table/alias: '{name}'");
            }
            let recursive = with.is_some_and(|with| with.recursive);
            self.ctes.push(Cte {
                name,
                body: Body::Written(Rc::new(cte.clone()), recursive, self.levels.len()),
            });
        }
        Ok(())
    }

    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Bound> {
        let known = self.ctes.len();
        self.add_ctes(query.with.as_ref())?;
        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(ast::OrderByKind::Expressions(keys)) => &keys[..],
            _ => &[],
        };
        let limit = limit(query)?;
        let bound = match &*query.body {
            SetExpr::Select(select) => self.select(select, order, limit)?,
            body => {
                let Bound { plan, outputs } = self
                    .operand(body)
                    .and_then(|bound| self.order_result(bound, order))?;
                Bound {
                    plan: limit
                        .into_iter()
                        .map(Operator::Limit)
                        .fold(plan, Plan::then),
                    outputs,
                }
            }
        };
        self.ctes.truncate(known);
        Ok(bound)
    }

    /// An ORDER BY that sees only the result's columns.
    fn order_result(
        &mut self,
        Bound { plan, outputs }: Bound,
        order: &[ast::OrderByExpr],
    ) -> Result<Bound> {
        let items: Vec<_> = outputs
            .iter()
            .map(|output| (output.name.clone(), self.columns.expr(output.id)))
            .collect();
        let level = Level {
            items: items.clone(),
            clause: Clause::Value,
            ..Level::default()
        };
        let (keys, level) = self.within(level, |binder| binder.sort_keys(order, &items))?;
        Ok(Bound {
            plan: sorted(attach(plan, level.subqueries), keys),
            outputs,
        })
    }

    fn operand(&mut self, body: &SetExpr) -> Result<Bound> {
        self.count_block()?;
        match body {
            SetExpr::Select(select) => {
                self.blocks -= 1;
                self.select(select, &[], None)
            }
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => {
                let rows = values
                    .rows
                    .iter()
                    .map(|row| self.value_row(&row.content))
                    .collect::<Result<_>>()?;
                self.union_all(rows)
            }
            SetExpr::SetOperation {
                op: SetOperator::Union,
                ..
            } => {
                let (operands, distinct) = union_operands(body);
                let operands = operands
                    .into_iter()
                    .map(|operand| self.operand(operand))
                    .collect::<Result<_>>()?;
                self.union(operands, distinct)
            }
            SetExpr::SetOperation {
                op,
                set_quantifier: SetQuantifier::All,
                ..
            } => Err(Error::unsupported(format!("{op} ALL"))),
            SetExpr::SetOperation {
                left, op, right, ..
            } => {
                let (left, right) = (self.operand(left)?, self.operand(right)?);
                self.compare_sets(left, right, *op == SetOperator::Intersect)
            }
            other => Err(unsupported(other)),
        }
    }

    fn value_row(&mut self, row: &[ast::Expr]) -> Result<Bound> {
        self.count_block()?;
        let (values, level) = self.within(Level::default(), |binder| binder.exprs(row))?;
        let named = values
            .into_iter()
            .enumerate()
            .map(|(at, value)| (format!("column_{at}"), value));
        Ok(self.project(attach(Plan::default(), level.subqueries), named.collect()))
    }

    fn common_types<'b>(&self, operands: impl IntoIterator<Item = &'b Bound>) -> Result<Vec<Type>> {
        let mut types: Option<Vec<Type>> = None;
        for operand in operands {
            let types = types.get_or_insert_with(|| vec![Type::Null; operand.outputs.len()]);
            if types.len() != operand.outputs.len() {
                bail!(
                    DifferentColumnCounts,
                    "The used SELECT statements have a different number of columns"
                );
            }
            types
                .iter_mut()
                .zip(&operand.outputs)
                .for_each(|(ty, output)| *ty = ty.merge(self.columns[output.id].ty));
        }
        Ok(types.unwrap_or_default())
    }

    fn values_as(&self, operand: &Bound, types: &[Type]) -> Vec<Expr> {
        operand
            .outputs
            .iter()
            .zip(types)
            .map(|(output, &ty)| self.columns.expr(output.id).cast(ty))
            .collect()
    }

    fn new_outputs(&mut self, model: &Bound, types: &[Type]) -> Vec<Output> {
        let each = model.outputs.iter().zip(types).map(|(output, &ty)| {
            let name = Some(("union".into(), output.name.clone()));
            Output {
                name: output.name.clone(),
                id: self.columns.push(crate::plan::ColumnInfo {
                    ty,
                    name,
                    source: None,
                }),
            }
        });
        each.collect()
    }

    fn union_all(&mut self, mut operands: Vec<Bound>) -> Result<Bound> {
        if operands.len() == 1 {
            return Ok(operands.remove(0));
        }
        let types = self.common_types(&operands)?;
        let outputs = self.new_outputs(&operands[0], &types);
        let sources = operands
            .iter()
            .map(|operand| self.values_as(operand, &types))
            .collect();
        let union = Union {
            columns: outputs.iter().map(|output| output.id).collect(),
            sources,
        };
        Ok(Bound {
            plan: Plan::new(
                Operator::Union(union),
                operands.into_iter().map(|operand| operand.plan).collect(),
            ),
            outputs,
        })
    }

    fn union(&mut self, mut operands: Vec<Bound>, distinct: usize) -> Result<Bound> {
        if distinct > 0 {
            let first = self.union_all(operands.drain(..distinct).collect())?;
            operands.insert(0, self.distinct(first));
        }
        self.union_all(operands)
    }

    fn distinct(&self, Bound { plan, outputs }: Bound) -> Bound {
        let ids: crate::expr::ColumnSet = outputs.iter().map(|output| output.id).collect();
        Bound {
            plan: plan.aggregate(
                ids.into_iter()
                    .map(|id| (id, self.columns.expr(id)))
                    .collect(),
                Vec::new(),
            ),
            outputs,
        }
    }

    /// INTERSECT and EXCEPT are semi and anti joins in which NULL matches NULL.
    fn compare_sets(&mut self, left: Bound, right: Bound, intersect: bool) -> Result<Bound> {
        let types = self.common_types([&left, &right])?;
        let values = self
            .values_as(&left, &types)
            .into_iter()
            .zip(&types)
            .map(|(value, &ty)| value.retype(ty));
        let named = left
            .outputs
            .iter()
            .map(|output| output.name.clone())
            .zip(values)
            .collect();
        let left = self.project(left.plan, named);
        let pairs = self
            .values_as(&left, &types)
            .into_iter()
            .zip(self.values_as(&right, &types));
        let conditions = pairs
            .map(|(a, b)| Expr::compare(Comparison::NullSafeEq, a, b))
            .collect();
        let kind = if intersect {
            JoinKind::Semi(Side::Left)
        } else {
            JoinKind::Anti(Side::Left)
        };
        let left = self.distinct(left);
        Ok(Bound {
            plan: left.plan.join(right.plan, Join::new(kind, conditions)),
            outputs: left.outputs,
        })
    }

    /// The CTE of this name, if one is in scope.
    pub(super) fn cte(&mut self, name: &str) -> Result<Option<Bound>> {
        let Some(at) = self.ctes.iter().rposition(|cte| same_name(&cte.name, name)) else {
            return Ok(None);
        };
        match self.ctes[at].body.clone() {
            Body::LastRows(columns, read) => {
                if read.replace(true) {
                    return Err(Error::unsupported(
                        "reading a recursive CTE twice in one of its parts",
                    ));
                }
                let copy = |output: &Output| Output {
                    id: self.columns.add_for(&self.columns.expr(output.id)),
                    ..output.clone()
                };
                let outputs: Vec<Output> = columns.iter().map(copy).collect();
                let ids: Vec<ColumnId> = outputs.iter().map(|output| output.id).collect();
                Ok(Some(Bound {
                    plan: Plan::new(Operator::LastRows(columns[0].id, ids), Vec::new()),
                    outputs,
                }))
            }
            Body::Written(cte, recursive, depth) => {
                // It sees only what its definition saw.
                let (later, inner) = (self.ctes.split_off(at), self.levels.split_off(depth));
                let bound = if recursive {
                    self.recursion(&cte, name)
                } else {
                    self.query(&cte.query)
                };
                self.ctes.splice(at.., later);
                self.levels.extend(inner);
                let mut bound = bound?;
                rename(&mut bound.outputs, &alias_columns(&cte.alias))?;
                Ok(Some(bound))
            }
        }
    }

    fn recursion(&mut self, cte: &ast::Cte, name: &str) -> Result<Bound> {
        let (operands, distinct) = union_operands(&cte.query.body);
        if operands.len() == 1 || cte.query.with.is_some() || cte.query.order_by.is_some() {
            return self.query(&cte.query);
        }
        let mut first = self.operand(operands[0])?;
        rename(&mut first.outputs, &alias_columns(&cte.alias))?;
        // The first part alone decides the types, as in MySQL.
        let types = self.common_types([&first])?;
        let types: Vec<Type> = types
            .into_iter()
            .map(|ty| if ty == Type::Null { Type::TEXT } else { ty })
            .collect();
        let (outputs, read) = (self.new_outputs(&first, &types), Rc::new(Cell::new(false)));
        self.ctes.push(Cte {
            name: name.into(),
            body: Body::LastRows(outputs.clone(), read.clone()),
        });
        let (mut starts, mut steps) = (vec![first], Vec::new());
        for operand in &operands[1..] {
            let bound = self.operand(operand)?;
            if read.take() { &mut steps } else { &mut starts }.push(bound);
        }
        let mut bound = if steps.is_empty() {
            self.union(starts, distinct)?
        } else {
            let parts = [self.union_all(starts)?, self.union_all(steps)?];
            self.common_types(&parts)?;
            let sources = parts
                .iter()
                .map(|part| self.values_as(part, &types))
                .collect();
            let union = Union {
                columns: outputs.iter().map(|output| output.id).collect(),
                sources,
            };
            let recursion = Recursion {
                union,
                distinct: distinct > 0,
                max_rounds: self.setting("cte_max_recursion_depth")?,
            };
            Bound {
                plan: Plan::new(
                    Operator::Recursion(recursion),
                    parts.map(|part| part.plan).into(),
                ),
                outputs,
            }
        };
        bound.plan = limit(&cte.query)?
            .into_iter()
            .map(Operator::Limit)
            .fold(bound.plan, Plan::then);
        Ok(bound)
    }
}
