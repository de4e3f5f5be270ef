//! The FROM clause: tables, views, files, derived tables and joins.

use std::sync::Arc;

use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};

use super::query::{alias_columns, rename};
use super::scope::{Clause, Level, Scope, ScopeColumn, ScopeTable};
use super::subquery::attach;
use super::{Binder, Bound, database_of, unsupported};
use crate::catalog::{Relation, Table, View};
use crate::error::{Code, Error, Result, bail, error};
use crate::expr::{Comparison, Expr};
use crate::files::FileTable;
use crate::function::local_time;
use crate::parser::{self, TableName, bytes_of};
use crate::plan::{
    ColumnInfo, FileScan, Join, JoinKind, Operator, Output, Plan, Pruning, Scan, Side, Values,
};
use crate::types::{Type, same_name};
use crate::vector::{Batch, ColumnId};

/// The most tables in one FROM clause.
const MAX_TABLES: usize = 128;

/// Part of a FROM clause.
type Source = (Plan, Scope);

fn is_lateral(factor: &TableFactor) -> bool {
    matches!(factor, TableFactor::Derived { lateral: true, .. })
}

impl Binder<'_> {
    pub(super) fn from(&mut self, items: &[ast::TableWithJoins]) -> Result<Source> {
        let mut all: Option<Source> = None;
        for item in items {
            let next = self.joined(item, all.as_ref().map(|(_, scope)| scope))?;
            let lateral = is_lateral(&item.relation)
                || item.joins.iter().any(|join| is_lateral(&join.relation));
            all = Some(match all {
                Some(left) => self.join(
                    left,
                    next,
                    Join {
                        lateral,
                        ..Join::new(JoinKind::Inner, Vec::new())
                    },
                    &JoinConstraint::None,
                )?,
                None => next,
            });
        }
        Ok(all.unwrap_or_default())
    }

    /// `before` is what a LATERAL table may read besides the tables that it is joined to.
    fn joined(&mut self, item: &ast::TableWithJoins, before: Option<&Scope>) -> Result<Source> {
        let mut left = self.factor(&item.relation, [before, None])?;
        for join in &item.joins {
            use JoinOperator as Op;
            let (kind, constraint) = match &join.join_operator {
                Op::Join(on) | Op::Inner(on) | Op::CrossJoin(on) | Op::StraightJoin(on) => {
                    (JoinKind::Inner, on)
                }
                Op::Left(on) | Op::LeftOuter(on) => (JoinKind::Outer(Side::Left), on),
                Op::Right(on) | Op::RightOuter(on) => (JoinKind::Outer(Side::Right), on),
                Op::FullOuter(on) => (JoinKind::Full, on),
                _ => return Err(unsupported(join)),
            };
            let lateral = is_lateral(&join.relation) && !kind.keeps_unmatched(Side::Right);
            let right = self.factor(&join.relation, [before, lateral.then_some(&left.1)])?;
            left = self.join(
                left,
                right,
                Join {
                    lateral,
                    ..Join::new(kind, Vec::new())
                },
                constraint,
            )?;
        }
        Ok(left)
    }

    fn join(
        &mut self,
        (left, mut scope): Source,
        (right, other): Source,
        mut join: Join,
        constraint: &JoinConstraint,
    ) -> Result<Source> {
        let shared: Vec<String> = match constraint {
            JoinConstraint::Using(names) => names
                .iter()
                .filter_map(|name| Some(name.0.last()?.as_ident()?.value.clone()))
                .collect(),
            JoinConstraint::Natural => {
                let common = |column: &&ScopeColumn| {
                    !column.shadowed && !matches!(other.find(&[], &column.name), Ok(None))
                };
                scope
                    .columns
                    .iter()
                    .filter(common)
                    .map(|column| column.name.clone())
                    .collect()
            }
            _ => Vec::new(),
        };
        let split = scope.columns.len();
        scope.extend(other)?;
        if scope.tables.len() > MAX_TABLES {
            bail!(
                TooManyTables,
                "Too many tables: a join has at most {MAX_TABLES}"
            );
        }
        join.conditions = merge_columns(&mut scope, split, &shared, join.kind)?;
        let JoinConstraint::On(condition) = constraint else {
            return Ok((left.join(right, join), scope));
        };
        let (conditions, level) = self.within(Level::over(scope, Clause::On), |binder| {
            binder.conditions(condition)
        })?;
        // Subqueries join the rows that the condition is to choose among.
        let plan = match join.kind {
            _ if level.subqueries.is_empty() => left.join(right, Join { conditions, ..join }),
            JoinKind::Inner => attach(left.join(right, join), level.subqueries).filter(conditions),
            JoinKind::Outer(side) => {
                let (kept, other) = if side == Side::Left {
                    (left, right)
                } else {
                    (right, left)
                };
                let matches = attach(other, level.subqueries).filter(conditions);
                kept.join(
                    matches,
                    Join {
                        lateral: true,
                        ..Join::new(JoinKind::Outer(Side::Left), Vec::new())
                    },
                )
            }
            _ => {
                return Err(Error::unsupported(
                    "a subquery in the ON clause of a FULL JOIN",
                ));
            }
        };
        Ok((plan, level.scope))
    }

    fn factor(&mut self, factor: &TableFactor, siblings: [Option<&Scope>; 2]) -> Result<Source> {
        match factor {
            TableFactor::NestedJoin {
                table_with_joins,
                alias: None,
            } => self.joined(table_with_joins, None),
            TableFactor::Derived {
                lateral,
                subquery,
                alias,
                sample: None,
            } => {
                let mut visible = Scope::default();
                siblings
                    .into_iter()
                    .flatten()
                    .filter(|_| *lateral)
                    .try_for_each(|scope| visible.extend(scope.clone()))?;
                let (mut bound, _) = self.within(Level::over(visible, Clause::On), |binder| {
                    binder.query(subquery)
                })?;
                rename(
                    &mut bound.outputs,
                    &alias.as_ref().map(alias_columns).unwrap_or_default(),
                )?;
                let name = alias.as_ref().map_or_else(
                    || format!("derived{}", self.blocks),
                    |alias| alias.name.value.to_lowercase(),
                );
                self.derived(bound, &name, None)
            }
            TableFactor::Table {
                name,
                alias,
                args: None,
                partitions,
                sample: None,
                with_hints,
                ..
            } if with_hints.is_empty() => {
                let parts: Vec<&ast::Ident> = name
                    .0
                    .iter()
                    .filter_map(ast::ObjectNamePart::as_ident)
                    .collect();
                let ([last] | [_, last]) = parts[..] else {
                    return Err(unsupported(name));
                };
                let span = Some(bytes_of(parts[0].span).start..bytes_of(last.span).end);
                let database = (parts.len() == 2).then(|| parts[0].value.to_lowercase());
                let name = TableName {
                    database,
                    name: last.value.to_lowercase(),
                    span,
                };
                let alias = alias
                    .as_ref()
                    .map_or(name.name.clone(), |alias| alias.name.value.to_lowercase());
                match last.quote_style {
                    Some('\'') => self.file(&last.value, &alias),
                    None if parts.len() == 1 && name.name == "dual" => Ok(Source::default()),
                    _ => self.named(
                        &name,
                        &alias,
                        &partitions
                            .iter()
                            .map(|name| name.value.as_str())
                            .collect::<Vec<_>>(),
                    ),
                }
                .map_err(|error| error.at(name.span))
            }
            other => Err(unsupported(other)),
        }
    }

    fn named(&mut self, name: &TableName, alias: &str, partitions: &[&str]) -> Result<Source> {
        if name.database.is_none()
            && let Some(bound) = self.cte(&name.name)?
        {
            return self.derived(bound, alias, None);
        }
        let database = database_of(name, self.database.as_deref())?.to_owned();
        if let Some((columns, rows)) = self.context.system_table(&database, &name.name)? {
            let outputs = self.add_outputs(alias, columns.into_iter());
            let rows = Batch::new(
                outputs.iter().map(|output| output.id).zip(rows.vectors),
                rows.rows,
            );
            let plan = Plan::new(
                Operator::Values(Values {
                    name: format!("{database}.{}", name.name),
                    rows,
                }),
                Vec::new(),
            );
            return self.derived(Bound { plan, outputs }, alias, Some(database));
        }
        match self.context.catalog().relation(&database, &name.name)? {
            Relation::Table(table) => self.scan(table, alias, partitions),
            Relation::View(_) if !partitions.is_empty() => {
                bail!(UnknownPartition, "A view has no partitions")
            }
            Relation::View(view) => {
                let bound = self.view(view, (database.clone(), name.name.clone()))?;
                self.derived(bound, alias, Some(database))
            }
        }
    }

    fn add_outputs<'n>(
        &mut self,
        alias: &str,
        columns: impl Iterator<Item = (&'n str, Type)>,
    ) -> Vec<Output> {
        let table: Arc<str> = alias.into();
        let each = columns.map(|(name, ty)| {
            let id = self.columns.push(ColumnInfo {
                ty,
                name: Some((table.clone(), name.into())),
                source: None,
            });
            Output {
                name: name.into(),
                id,
            }
        });
        each.collect()
    }

    fn file(&mut self, pattern: &str, alias: &str) -> Result<Source> {
        let file = Arc::new(FileTable::open(pattern)?);
        let outputs = self.add_outputs(
            alias,
            file.columns().iter().map(|(name, ty)| (name.as_str(), *ty)),
        );
        let columns = outputs.iter().map(|output| output.id).zip(0..).collect();
        let plan = Plan::new(
            Operator::File(FileScan {
                name: pattern.into(),
                file,
                columns,
            }),
            Vec::new(),
        );
        self.derived(Bound { plan, outputs }, alias, None)
    }

    fn scan(&mut self, table: &Arc<Table>, alias: &str, partitions: &[&str]) -> Result<Source> {
        let (shared, zone): (Arc<str>, _) = (alias.into(), self.context.environment().zone);
        let (mut columns, mut named) = (Vec::new(), Vec::new());
        for (position, column) in table.schema.columns.iter().enumerate() {
            let (name, source) = (
                Some((shared.clone(), column.name.clone())),
                Some((table.clone(), position)),
            );
            let id = self.columns.push(ColumnInfo {
                ty: column.ty,
                name,
                source,
            });
            columns.push((id, position));
            let value = as_seen(id, column.ty, zone);
            named.push(ScopeColumn {
                table: shared.clone(),
                name: column.name.clone(),
                value,
                shadowed: false,
            });
        }
        let row_id = self.columns.push(ColumnInfo {
            ty: Type::BIGINT,
            name: Some((shared.clone(), "rowid".into())),
            source: None,
        });
        let own = ScopeTable {
            alias: shared,
            database: Some(table.schema.database.clone()),
            columns: columns.iter().map(|(id, _)| *id).collect(),
            stored: Some((table.clone(), row_id)),
        };
        let scan = Scan {
            table: table.clone(),
            alias: alias.into(),
            columns,
            row_id: Some(row_id),
            filters: Vec::new(),
            partitions: table.named(partitions)?,
            pruning: Pruning {
                named: !partitions.is_empty(),
                ..Pruning::default()
            },
            runtime_filters: Vec::new(),
        };
        Ok((
            Plan::new(Operator::Scan(scan), Vec::new()),
            Scope {
                columns: named,
                tables: vec![own],
            },
        ))
    }

    fn view(&mut self, view: &View, name: (String, String)) -> Result<Bound> {
        let shown = format!("{}.{}", name.0, name.1);
        if self.views.contains(&name) || self.views.len() > parser::MAX_NESTING {
            bail!(
                ViewRecursion,
                "View '{shown}' contains itself, or nests too deep"
            );
        }
        let sql = std::mem::replace(&mut self.sql, view.query.as_str().into());
        let database = std::mem::replace(&mut self.database, view.home.clone());
        let (levels, ctes) = (
            std::mem::take(&mut self.levels),
            std::mem::take(&mut self.ctes),
        );
        self.views.push(name);
        let bound = parser::parse_query(&view.query).and_then(|query| self.query(&query));
        self.views.pop();
        (self.sql, self.database, self.levels, self.ctes) = (sql, database, levels, ctes);
        let mut bound = bound.map_err(|error| match error.kind() {
            Code::NoSuchTable | Code::UnknownColumn | Code::UnknownDatabase => {
                error!(
                    InvalidView,
                    "View '{shown}' references invalid table(s) or column(s): {}",
                    error.message()
                )
            }
            _ => error.unplaced(),
        })?;
        // A `*` stands for the columns that there were when the view was made.
        let by_name = view.columns.iter().map(|name| {
            bound
                .outputs
                .iter()
                .find(|output| output.name == *name)
                .cloned()
        });
        if let Some(outputs) = by_name
            .collect::<Option<Vec<_>>>()
            .filter(|outputs| outputs.len() < bound.outputs.len())
        {
            bound.outputs = outputs;
        }
        rename(&mut bound.outputs, &view.columns)?;
        Ok(bound)
    }

    fn derived(
        &mut self,
        Bound { plan, outputs }: Bound,
        alias: &str,
        database: Option<String>,
    ) -> Result<Source> {
        super::define::check_distinct_columns(outputs.iter().map(|output| output.name.as_str()))?;
        let alias: Arc<str> = alias.into();
        let table = ScopeTable {
            alias: alias.clone(),
            database,
            columns: outputs.iter().map(|o| o.id).collect(),
            stored: None,
        };
        let column = |Output { name, id }| ScopeColumn {
            table: alias.clone(),
            name,
            value: self.columns.expr(id),
            shadowed: false,
        };
        Ok((
            plan,
            Scope {
                columns: outputs.into_iter().map(column).collect(),
                tables: vec![table],
            },
        ))
    }
}

/// A stored column as a query sees it: a TIMESTAMP is in the session's zone.
pub fn as_seen(id: ColumnId, ty: Type, zone: i64) -> Expr {
    let stored = Expr::column(id, ty);
    if let Type::Timestamp(_) = ty {
        local_time(stored, zone)
    } else {
        stored
    }
}

/// For USING: makes one leading column of each pair, and gives the pairs' equalities. The right
/// side's columns start at `split`.
fn merge_columns(
    scope: &mut Scope,
    split: usize,
    names: &[String],
    kind: JoinKind,
) -> Result<Vec<Expr>> {
    let (mut merged, mut conditions) = (Vec::new(), Vec::new());
    let (left, right) = scope.columns.split_at_mut(split);
    for name in names {
        let take = |side: &mut [ScopeColumn]| {
            let mut found = side
                .iter_mut()
                .filter(|column| !column.shadowed && same_name(&column.name, name));
            match (found.next(), found.next()) {
                (Some(column), None) => {
                    column.shadowed = true;
                    Ok(column.clone())
                }
                (None, _) => bail!(UnknownColumn, "Unknown column '{name}' in 'from clause'"),
                _ => bail!(
                    AmbiguousColumn,
                    "Column '{name}' in from clause is ambiguous"
                ),
            }
        };
        let (a, b) = (take(left)?, take(right)?);
        conditions.push(Expr::compare(
            Comparison::Eq,
            a.value.clone(),
            b.value.clone(),
        ));
        let value = match kind {
            JoinKind::Outer(Side::Right) => b.value,
            JoinKind::Full => Expr::coalesce(vec![a.value, b.value]),
            _ => a.value,
        };
        merged.push(ScopeColumn {
            table: "".into(),
            name: a.name,
            value,
            shadowed: false,
        });
    }
    if kind == JoinKind::Outer(Side::Right) && !names.is_empty() {
        scope.columns.rotate_left(split);
    }
    scope.columns.splice(..0, merged);
    Ok(conditions)
}
