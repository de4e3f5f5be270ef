//! One SELECT. Its expressions are all bound first, over the FROM clause's columns. The operators
//! that they turn out to need are then stacked in SQL's order: groups, HAVING, windows, DISTINCT.

use sqlparser::ast::{
    self, GroupByExpr, GroupByWithModifier, SelectItem, SelectItemQualifiedWildcardKind,
};

use super::assignment::{is_sequential, misplaced};
use super::scope::{Clause, Level};
use super::subquery::{Subquery, attach};
use super::{Binder, Bound, unsupported};
use crate::error::{Result, bail, error};
use crate::expr::{ColumnSet, Comparison, Expr, Kind};
use crate::parser::{bytes_of, select_items};
use crate::plan::{AggregateCall, Join, JoinKind, Limit, Operator, Plan, Sort, SortKey, Values};
use crate::types::{Type, same_name};
use crate::vector::{Batch, ColumnId, Vector};

/// The most columns in a result, and the longest name that one is given.
const MAX_ITEMS: usize = 4096;
const MAX_NAME: usize = 255;

/// What comes after the groups are made.
#[derive(Default)]
struct Finish {
    having: Vec<Expr>,
    order: Vec<SortKey>,
    rollup: bool,
}

/// Replaces each part of `expr` that is one of `keys` with that key's column.
fn use_keys(expr: &mut Expr, keys: &[(ColumnId, Expr)]) {
    match (keys.iter().find(|(_, key)| key == expr), &mut expr.kind) {
        (Some((id, _)), kind) => *kind = Kind::Column(*id),
        (None, Kind::Call(_, args)) => args.iter_mut().for_each(|arg| use_keys(arg, keys)),
        _ => {}
    }
}

/// Takes out the subqueries that give some of the `needed` columns, and those that they need.
fn take_needed(subqueries: &mut Vec<Subquery>, mut needed: ColumnSet) -> Vec<Subquery> {
    let mut taken = Vec::new();
    for at in (0..subqueries.len()).rev() {
        if !subqueries[at].gives().is_disjoint(&needed) {
            needed.extend(subqueries[at].reads());
            taken.insert(0, subqueries.remove(at));
        }
    }
    taken
}

impl Binder<'_> {
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order: &[ast::OrderByExpr],
        limit: Option<Limit>,
    ) -> Result<Bound> {
        self.count_block()?;
        if select
            .select_modifiers
            .as_ref()
            .is_some_and(|modifiers| modifiers.sql_calc_found_rows)
        {
            return Err(crate::error::Error::unsupported("SQL_CALC_FOUND_ROWS"));
        } else if select.into.is_some()
            || !select.lateral_views.is_empty()
            || matches!(select.distinct, Some(ast::Distinct::On(_)))
        {
            return Err(unsupported(select));
        }
        let (plan, scope) = self.from(&select.from)?;
        for hint in select.optimizer_hints.iter().take(1) {
            self.add_hints(&hint.text, &scope);
        }
        let level = Level {
            named_windows: select.named_window.clone(),
            ..Level::over(scope, Clause::Where)
        };
        let ((mut plan, mut finish), mut level) =
            self.within(level, |binder| binder.clauses(plan, select, order))?;
        if !level.group_keys.is_empty()
            || !level.aggregates.is_empty()
            || !level.groupings.is_empty()
        {
            plan = self.group(plan, &mut level, &mut finish)?;
        }
        let Level {
            mut items,
            windows,
            mut subqueries,
            assigned,
            ..
        } = level;
        let values = items.iter_mut().map(|(_, value)| value);
        let alone = select.from.is_empty()
            && matches!(plan.operator, Operator::Values(_))
            && subqueries.is_empty();
        let in_turn = if alone {
            Self::assign_now(values).map(|()| None)?
        } else {
            self.in_turn(values, &assigned)?
        };
        let windows: Vec<Operator> = windows.into_iter().map(Operator::Window).collect();
        let before_windows = windows
            .iter()
            .flat_map(Operator::exprs)
            .chain(&finish.having)
            .flat_map(Expr::columns);
        plan = attach(plan, take_needed(&mut subqueries, before_windows.collect()))
            .filter(finish.having);
        plan = attach(windows.into_iter().fold(plan, Plan::then), subqueries);
        let shown = items.len();
        items.extend(
            finish
                .order
                .iter()
                .map(|key| (String::new(), key.value.clone())),
        );
        let Bound {
            mut plan,
            mut outputs,
        } = self.project(plan, items);
        let sorted_by = outputs.split_off(shown);
        if select.distinct == Some(ast::Distinct::Distinct) {
            if in_turn.is_some() {
                return Err(misplaced());
            }
            let keys: ColumnSet = outputs.iter().map(|output| output.id).collect();
            let others = &sorted_by
                .iter()
                .map(|output| output.id)
                .collect::<ColumnSet>()
                - &keys;
            let calls = others
                .into_iter()
                .map(|id| (id, AggregateCall::any(self.columns.expr(id))))
                .collect();
            plan = plan.aggregate(
                keys.into_iter()
                    .map(|id| (id, self.columns.expr(id)))
                    .collect(),
                calls,
            );
        }
        finish
            .order
            .iter_mut()
            .zip(sorted_by)
            .for_each(|(key, output)| key.value = self.columns.expr(output.id));
        let last = limit
            .map(Operator::Limit)
            .into_iter()
            .chain(in_turn.map(Operator::Window));
        Ok(Bound {
            plan: last.fold(sorted(plan, finish.order), Plan::then),
            outputs,
        })
    }

    fn clauses(
        &mut self,
        mut plan: Plan,
        select: &ast::Select,
        order: &[ast::OrderByExpr],
    ) -> Result<(Plan, Finish)> {
        if let Some(condition) = &select.selection {
            plan = self.filtered(plan, condition)?;
        }
        self.level().clause = Clause::Select;
        let items = self.with_variables(|binder| binder.select_list(select))?;
        (self.level().items, self.level().clause) = (items.clone(), Clause::Group);
        let GroupByExpr::Expressions(keys, modifiers) = &select.group_by else {
            return Err(unsupported(&select.group_by));
        };
        let mut finish = Finish {
            rollup: modifiers[..] == [GroupByWithModifier::Rollup],
            ..Finish::default()
        };
        let keys: Vec<&ast::Expr> = match &keys[..] {
            [only]
                if let Some((name, args)) = super::expression::as_call(only)
                    && same_name(name, "rollup") =>
            {
                finish.rollup = true;
                args
            }
            _ => keys.iter().collect(),
        };
        for key in keys {
            let value = self
                .by_position(key, &items)
                .unwrap_or_else(|| self.expr(key))?;
            let level = self.level();
            let windows = level
                .windows
                .iter()
                .flat_map(|window| &window.calls)
                .map(|(id, _)| *id);
            if value.uses_any(
                &level
                    .aggregates
                    .iter()
                    .map(|(id, _)| *id)
                    .chain(windows)
                    .collect(),
            ) {
                bail!(CannotGroupOn, "Can't group on '{key}'");
            }
            level.group_keys.push(value);
        }
        self.level().clause = Clause::Having;
        finish.having = self
            .exprs(&select.having)?
            .into_iter()
            .map(Expr::into_condition)
            .collect();
        self.level().clause = Clause::Order;
        finish.order = self.sort_keys(order, &items)?;
        let sorted_by = finish.order.iter().map(|key| &key.value);
        if sorted_by
            .chain(&finish.having)
            .chain(&self.level().group_keys)
            .any(is_sequential)
        {
            return Err(misplaced());
        }
        Ok((plan, finish))
    }

    fn select_list(&mut self, select: &ast::Select) -> Result<Vec<(String, Expr)>> {
        let (sql, mut texts, mut items) = (self.sql.clone(), None, Vec::new());
        for (at, item) in select.projection.iter().enumerate() {
            match item {
                SelectItem::ExprWithAlias { expr, alias } => {
                    items.push((alias.value.clone(), self.expr(expr)?))
                }
                SelectItem::UnnamedExpr(expr) => {
                    let name = plain_name(expr).unwrap_or_else(|| {
                        let start = bytes_of(select.select_token.0.span).start;
                        texts
                            .get_or_insert_with(|| select_items(&sql, start))
                            .get(at)
                            .copied()
                            .unwrap_or_default()
                    });
                    items.push((name.chars().take(MAX_NAME).collect(), self.expr(expr)?));
                }
                SelectItem::Wildcard(_) if self.level().scope.tables.is_empty() => {
                    bail!(NoTablesUsed, "No tables used")
                }
                SelectItem::Wildcard(_) => {
                    let columns = self
                        .level()
                        .scope
                        .columns
                        .iter()
                        .filter(|column| !column.shadowed);
                    items.extend(columns.map(|column| (column.name.clone(), column.value.clone())));
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    _,
                ) => {
                    let table = name
                        .0
                        .last()
                        .and_then(ast::ObjectNamePart::as_ident)
                        .map_or("", |ident| &ident.value);
                    let before = items.len();
                    let columns = self
                        .level()
                        .scope
                        .columns
                        .iter()
                        .filter(|column| same_name(&column.table, table));
                    items.extend(columns.map(|column| (column.name.clone(), column.value.clone())));
                    if items.len() == before {
                        bail!(UnknownTable, "Unknown table '{table}'");
                    }
                }
                other => return Err(unsupported(other)),
            }
            if items.len() > MAX_ITEMS {
                bail!(
                    TooManyColumns,
                    "Too many columns: a result has at most {MAX_ITEMS}"
                );
            }
        }
        Ok(items)
    }

    /// The item that a number in GROUP BY or ORDER BY stands for.
    fn by_position(&mut self, key: &ast::Expr, items: &[(String, Expr)]) -> Option<Result<Expr>> {
        let ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::Number(digits, _),
            span,
        }) = key
        else {
            return None;
        };
        let position = digits.parse::<usize>().ok().filter(|_| !items.is_empty())?;
        let item = items
            .get(position.wrapping_sub(1))
            .map(|(_, value)| value.clone());
        let clause = self.level().clause.name();
        Some(item.ok_or_else(|| {
            error!(UnknownColumn, "Unknown column '{position}' in '{clause}'").at(bytes_of(*span))
        }))
    }

    /// A bare name or number means one of `items` first.
    pub(super) fn sort_keys(
        &mut self,
        keys: &[ast::OrderByExpr],
        items: &[(String, Expr)],
    ) -> Result<Vec<SortKey>> {
        let mut bound = Vec::new();
        for key in keys {
            let value = match &key.expr {
                ast::Expr::Identifier(name)
                    if items.iter().any(|(own, _)| same_name(own, &name.value)) =>
                {
                    let ambiguous = || {
                        error!(
                            AmbiguousColumn,
                            "Column '{}' in order clause is ambiguous", name.value
                        )
                    };
                    self.level()
                        .item(&name.value)
                        .ok()
                        .flatten()
                        .ok_or_else(ambiguous)?
                        .clone()
                }
                other => self
                    .by_position(other, items)
                    .unwrap_or_else(|| self.expr(other))?,
            };
            let descending = key.options.sort == Some(ast::OrderBySort::Desc);
            if key.options.nulls_first == Some(descending) {
                bound.push(SortKey {
                    value: value.clone().null_test(),
                    descending,
                });
            }
            bound.push(SortKey {
                value: value.into_sort_key(),
                descending,
            });
        }
        Ok(bound)
    }

    /// A column that is read after grouping and is no key keeps its id, and has any one of its values.
    fn group(&mut self, mut plan: Plan, level: &mut Level, finish: &mut Finish) -> Result<Plan> {
        let mut calls = std::mem::take(&mut level.aggregates);
        let arguments = calls.iter().flat_map(|(_, call)| {
            call.args
                .iter()
                .chain(call.order.iter().map(|key| &key.value))
        });
        let early = take_needed(
            &mut level.subqueries,
            arguments
                .chain(&level.group_keys)
                .flat_map(Expr::columns)
                .collect(),
        );
        plan = attach(plan, early);
        let mut keys: Vec<(ColumnId, Expr)> = Vec::new();
        for key in &level.group_keys {
            let id = key
                .as_column()
                .filter(|_| !finish.rollup)
                .unwrap_or_else(|| self.columns.add_for(key));
            if finish.rollup || keys.iter().all(|(_, own)| own != key) {
                keys.push((id, key.clone()));
            }
        }
        let mut windows: Vec<Operator> = level.windows.drain(..).map(Operator::Window).collect();
        let tests = level
            .subqueries
            .iter_mut()
            .flat_map(|subquery| &mut subquery.join.test);
        let later = level
            .items
            .iter_mut()
            .map(|(_, value)| value)
            .chain(&mut finish.having)
            .chain(tests);
        let later = later
            .chain(finish.order.iter_mut().map(|key| &mut key.value))
            .chain(windows.iter_mut().flat_map(Operator::exprs_mut));
        let (mut read, replaced) = (
            ColumnSet::new(),
            keys.iter()
                .filter(|(_, key)| key.as_literal().is_none() || finish.rollup),
        );
        let replaced: Vec<_> = replaced.cloned().collect();
        for expr in later {
            use_keys(expr, &replaced);
            expr.add_columns(&mut read);
        }
        level.windows = windows
            .into_iter()
            .filter_map(|op| {
                if let Operator::Window(window) = op {
                    Some(window)
                } else {
                    None
                }
            })
            .collect();
        read.extend(level.subqueries.iter().flat_map(Subquery::reads));
        let loose = &(&read & &plan.columns()) - &keys.iter().map(|(id, _)| *id).collect();
        calls.extend(
            loose
                .into_iter()
                .map(|id| (id, AggregateCall::any(self.columns.expr(id)))),
        );
        if finish.rollup {
            return self.rollup(plan, keys, calls, level, finish);
        } else if !level.groupings.is_empty() {
            bail!(InvalidGroupFunction, "GROUPING needs WITH ROLLUP");
        }
        Ok(plan.aggregate(keys, calls))
    }

    /// Each row is counted once for each number of leading keys that a total keeps.
    fn rollup(
        &mut self,
        plan: Plan,
        keys: Vec<(ColumnId, Expr)>,
        calls: Vec<(ColumnId, AggregateCall)>,
        level: &Level,
        finish: &mut Finish,
    ) -> Result<Plan> {
        let kept = self.columns.add(Type::BIGINT);
        let rows = Batch::new(
            [(kept, Vector::from_i64s((0..=keys.len() as i64).collect()))],
            keys.len() + 1,
        );
        let levels = Plan::new(
            Operator::Values(Values {
                name: "rollup".into(),
                rows,
            }),
            Vec::new(),
        );
        let dropped = |at: usize| {
            Expr::compare(
                Comparison::Le,
                Expr::column(kept, Type::BIGINT),
                Expr::int(at as i64),
            )
        };
        let grouping =
            |(id, value): &(ColumnId, Expr)| match keys.iter().position(|(_, key)| key == value) {
                Some(at) => Ok((*id, dropped(at))),
                None => bail!(
                    InvalidGroupFunction,
                    "The argument of GROUPING is not in GROUP BY"
                ),
            };
        let groupings = level
            .groupings
            .iter()
            .map(grouping)
            .collect::<Result<_>>()?;
        if finish.order.is_empty() {
            let by = keys
                .iter()
                .enumerate()
                .flat_map(|(at, (id, _))| [dropped(at), self.columns.expr(*id).into_sort_key()]);
            finish.order = by
                .map(|value| SortKey {
                    value,
                    descending: false,
                })
                .collect();
        }
        let keys = keys
            .into_iter()
            .enumerate()
            .map(|(at, (id, key))| (id, Expr::case(vec![(dropped(at), Expr::null(key.ty))], key)));
        let keys = keys.chain([(kept, self.columns.expr(kept))]).collect();
        Ok(plan
            .join(levels, Join::new(JoinKind::Inner, Vec::new()))
            .aggregate(keys, calls)
            .compute(groupings))
    }
}

pub fn sorted(plan: Plan, keys: Vec<SortKey>) -> Plan {
    if keys.is_empty() {
        plan
    } else {
        plan.then(Operator::Sort(Sort { keys, top: None }))
    }
}

/// The name of an item that is not named by its text.
fn plain_name(expr: &ast::Expr) -> Option<&str> {
    match expr {
        ast::Expr::Identifier(name) => Some(&name.value),
        ast::Expr::CompoundIdentifier(parts) => Some(&parts.last()?.value),
        ast::Expr::Nested(inner) => plain_name(inner),
        ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::SingleQuotedString(text),
            ..
        }) => Some(text),
        ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::Null,
            ..
        }) => Some("NULL"),
        _ => None,
    }
}
