//! Binds the tables of a FROM clause: stored tables, views, CTEs, system tables, files and derived
//! tables. `join` puts them together.

use std::fmt;
use std::mem;
use std::sync::Arc;

use sqlparser::ast::{self, TableFactor};

use super::block::{Clause, QueryBlock};
use super::define::check_distinct_columns;
use super::scope::{Scope, ScopeColumn, ScopeTable, StoredTable};
use super::{Binder, BoundQuery, Discarded, database_of, unsupported};
use crate::catalog::{Relation, Table, View};
use crate::error::{Code, Result, bail, error};
use crate::expr::{ColumnSet, Expr};
use crate::function::local_time;
use crate::parser::{self, MAX_NESTING, TableName, byte_range};
use crate::plan::{
    ColumnInfo, ColumnName, ColumnSource, FileScan, Operator, OutputColumn, Plan, Scan, ScanColumn,
    Values,
};
use crate::types::Type;
use crate::vector::{Batch, ColumnId};

/// A bound table, join or whole FROM clause. The default is what a SELECT without FROM reads: one
/// row of no columns.
#[derive(Default)]
pub(super) struct FromItem {
    /// The plan that gives the rows.
    pub plan: Plan,
    /// The names of the plan's columns.
    pub scope: Scope,
}

/// The full name of a view.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct ViewName {
    database: String,
    name: String,
}

impl fmt::Display for ViewName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.name)
    }
}

impl<'a> Binder<'a> {
    /// Binds one operand of a join. `preceding` holds the tables that it may read if it is LATERAL.
    pub(super) fn table_factor(
        &mut self,
        factor: &TableFactor,
        preceding: &[&Scope],
    ) -> Result<FromItem> {
        match factor {
            TableFactor::NestedJoin {
                table_with_joins,
                alias: None,
            } => self.join_chain(table_with_joins, None),

            TableFactor::Derived {
                lateral,
                subquery,
                alias,
                sample: None,
            } => {
                let visible = if *lateral { preceding } else { &[] };
                self.derived_table(subquery, alias.as_ref(), visible)
            }

            TableFactor::Table {
                name,
                alias,
                args: None,
                partitions,
                sample: None,
                with_hints,
                index_directives,
                ..
            } if with_hints.is_empty() => {
                let item = self.table_reference(name, alias.as_ref(), partitions)?;
                self.add_index_clauses(index_directives, &item.scope);
                Ok(item)
            }

            other => Err(unsupported(other)),
        }
    }

    /// Binds a subquery in FROM. Of the tables beside it, it sees only those in `visible`.
    fn derived_table(
        &mut self,
        query: &ast::Query,
        alias: Option<&ast::TableAlias>,
        visible: &[&Scope],
    ) -> Result<FromItem> {
        let mut block = QueryBlock::new(Scope::default(), Clause::On);
        for &scope in visible {
            block.scope.extend(scope.clone())?;
        }
        let mut bound = self.in_block(&mut block, |binder| binder.query(query))?;

        let name = match alias {
            Some(alias) => {
                bound.rename_outputs_by_alias(alias)?;
                alias.name.value.to_lowercase()
            }
            None => format!("derived{}", self.block_count),
        };
        let mut item = self.query_as_table(bound, &name, None)?;
        item.scope.tables[0].is_named = alias.is_some();
        Ok(item)
    }

    /// Binds `[database.]name [PARTITION (...)] [AS alias]`.
    fn table_reference(
        &mut self,
        written: &ast::ObjectName,
        alias: Option<&ast::TableAlias>,
        partitions: &[ast::Ident],
    ) -> Result<FromItem> {
        let parts: Vec<&ast::Ident> = written
            .0
            .iter()
            .filter_map(|part| part.as_ident())
            .collect();
        let (database, table) = match parts[..] {
            [table] => (None, table),
            [database, table] => (Some(database), table),
            _ => return Err(unsupported(written)),
        };

        // Names of databases and tables are kept in lower case.
        let name = TableName {
            database: database.map(|database| database.value.to_lowercase()),
            name: table.value.to_lowercase(),
            span: Some(byte_range(parts[0].span).start..byte_range(table.span).end),
        };
        let alias = alias
            .map_or(table, |alias| &alias.name)
            .value
            .to_lowercase();
        let partitions: Vec<&str> = partitions.iter().map(|name| name.value.as_str()).collect();

        // A name in single quotes is a file's path, and a bare DUAL is no table at all.
        let item = match table.quote_style {
            Some('\'') => self.file(&table.value, &alias),
            None if database.is_none() && name.name == "dual" => Ok(FromItem::default()),
            _ => self.named_table(&name, &alias, &partitions),
        };
        item.map_err(|error| error.with_span(name.span))
    }

    /// Binds a name as a CTE, a system table, or a table or view in the catalog, in that order.
    fn named_table(
        &mut self,
        name: &TableName,
        alias: &str,
        partitions: &[&str],
    ) -> Result<FromItem> {
        if name.database.is_none()
            && let Some(bound) = self.cte(&name.name)?
        {
            return self.query_as_table(bound, alias, None);
        }

        let database = database_of(name, self.database.as_deref())?.to_owned();
        self.spell_out_database(name, &database);
        if let Some(bound) = self.system_table(&database, &name.name, alias)? {
            return self.query_as_table(bound, alias, Some(database));
        }

        match self.relation(&database, &name.name)? {
            Relation::Table(table) => self.stored_table(table, alias, partitions),
            Relation::View(view) => {
                if !partitions.is_empty() {
                    bail!(UnknownPartition, "A view has no partitions");
                }
                let view_name = ViewName {
                    database: database.clone(),
                    name: name.name.clone(),
                };
                let bound = self.view(view, &view_name)?;
                self.query_as_table(bound, alias, Some(database))
            }
        }
    }

    /// Finds a table or a view. The error for a view that was not kept says so.
    fn relation(&self, database: &str, name: &str) -> Result<&'a Relation> {
        self.context
            .catalog()
            .relation(database, name)
            .map_err(|error| {
                let view = Discarded::View {
                    database: database.into(),
                    name: name.into(),
                };
                if !self.context.has_discarded(&view) {
                    return error;
                }
                error!(
                    DiscardedView,
                    "View '{database}.{name}' was not kept, because it needs a stored function or a feature that shoal lacks"
                )
            })
    }

    /// Binds a system table, whose rows are made at once and held in the plan. Returns `None` if
    /// `database` is an ordinary database.
    fn system_table(
        &mut self,
        database: &str,
        name: &str,
        alias: &str,
    ) -> Result<Option<BoundQuery>> {
        let Some(contents) = self.context.system_table(database, name)? else {
            return Ok(None);
        };
        let outputs = self.add_table_outputs(alias, contents.columns);
        let ids = outputs.iter().map(|output| output.id);
        let values = Values {
            name: format!("{database}.{name}"),
            is_file: false,
            rows: Batch::new(ids.zip(contents.rows.vectors), contents.rows.rows),
        };
        let plan = Plan::new(Operator::Values(values), Vec::new());
        Ok(Some(BoundQuery { plan, outputs }))
    }

    /// Binds `FROM 'pattern'`, which reads the files that match the pattern.
    fn file(&mut self, pattern: &str, alias: &str) -> Result<FromItem> {
        let file = Arc::new(self.context.open_files(pattern)?);
        for warning in file.warnings() {
            self.context.warn(warning.clone());
        }
        let columns = file.columns().iter().map(|(name, ty)| (name.as_str(), *ty));
        let outputs = self.add_table_outputs(alias, columns);
        let scan_column = |(position, output): (usize, &OutputColumn)| ScanColumn {
            id: output.id,
            position,
        };
        let scan = FileScan {
            name: pattern.into(),
            file,
            columns: outputs.iter().enumerate().map(scan_column).collect(),
        };
        let plan = Plan::new(Operator::File(scan), Vec::new());
        self.query_as_table(BoundQuery { plan, outputs }, alias, None)
    }

    /// Makes a new column for each name and type of a system table or a file.
    fn add_table_outputs<'n>(
        &mut self,
        alias: &str,
        columns: impl IntoIterator<Item = (&'n str, Type)>,
    ) -> Vec<OutputColumn> {
        let alias: Arc<str> = alias.into();
        let mut outputs = Vec::new();
        for (name, ty) in columns {
            let id = self.columns.push(ColumnInfo {
                ty,
                name: Some(ColumnName {
                    table: alias.clone(),
                    column: name.into(),
                }),
                source: None,
            });
            outputs.push(OutputColumn {
                name: name.into(),
                id,
            });
        }
        outputs
    }

    /// Binds a stored table as a scan of all its columns. The optimizer drops the unused ones.
    fn stored_table(
        &mut self,
        table: &Arc<Table>,
        alias: &str,
        partitions: &[&str],
    ) -> Result<FromItem> {
        let alias: Arc<str> = alias.into();
        let zone = self.context.environment().zone;

        // Each use of a table gets new column ids, so the two sides of a self-join stay apart.
        let mut scope = Scope::default();
        let mut scanned = Vec::new();
        for (position, column) in table.schema.columns.iter().enumerate() {
            let id = self.columns.push(ColumnInfo {
                ty: column.ty,
                name: Some(ColumnName {
                    table: alias.clone(),
                    column: column.name.clone(),
                }),
                source: Some(ColumnSource {
                    table: table.clone(),
                    position,
                }),
            });
            scanned.push(ScanColumn { id, position });
            let value = column_in_zone(id, column.ty, zone);
            scope.columns.push(ScopeColumn::new(
                Some(alias.clone()),
                column.name.clone(),
                value,
            ));
        }

        // The scan also offers each row's id, for UPDATE and DELETE. No name reaches that column.
        let row_id = self.columns.push(ColumnInfo {
            ty: Type::BIGINT,
            name: Some(ColumnName {
                table: alias.clone(),
                column: "rowid".into(),
            }),
            source: None,
        });
        scope.tables.push(ScopeTable {
            alias: alias.clone(),
            is_named: true,
            database: Some(table.schema.database.clone()),
            columns: scanned.iter().map(|column| column.id).collect(),
            stored: Some(StoredTable {
                table: table.clone(),
                row_id,
            }),
        });

        // It reads the partitions that `PARTITION (...)` names, or else all of them.
        let read = table.partitions_named(partitions)?;
        let mut scan = Scan::new(table.clone(), alias.to_string(), scanned, row_id, read);
        scan.pruning.named = !partitions.is_empty();
        let plan = Plan::new(Operator::Scan(scan), Vec::new());
        Ok(FromItem { plan, scope })
    }

    /// Expands a view: its stored text is parsed and bound in place.
    fn view(&mut self, view: &View, name: &ViewName) -> Result<BoundQuery> {
        if self.open_views.contains(name) || self.open_views.len() > MAX_NESTING {
            bail!(
                ViewRecursion,
                "View '{name}' contains itself, or nests too deep"
            );
        }
        self.open_views.push(name.clone());
        let result = self.view_query(view);
        self.open_views.pop();

        // An error's position is in the view's text, which the user's statement does not show.
        let mut bound = result.map_err(|error| match error.kind() {
            Code::NoSuchTable | Code::UnknownColumn | Code::UnknownDatabase => error!(
                InvalidView,
                "View '{name}' references invalid table(s) or column(s): {}",
                error.message()
            ),
            _ => error.without_span(),
        })?;

        // A view from an older database file may have a `*` over a table that has gained columns
        // since the view was made. Its own are then picked by name.
        let find_output = |name: &String| bound.outputs.iter().find(|output| output.name == *name);
        let original: Option<Vec<&OutputColumn>> = view.columns.iter().map(find_output).collect();
        if let Some(original) = original
            && original.len() < bound.outputs.len()
        {
            bound.outputs = original.into_iter().cloned().collect();
        }
        bound.rename_outputs(&view.columns)?;
        Ok(bound)
    }

    /// Binds a view's query in isolation. It has its own text and default database, and sees
    /// neither the columns nor the CTEs of the statement that uses it.
    pub(super) fn view_query(&mut self, view: &View) -> Result<BoundQuery> {
        let query = parser::parse_query(&view.query)?;

        let outer_sql = mem::replace(&mut self.sql, view.query.as_str().into());
        let outer_database = mem::replace(&mut self.database, view.default_database.clone());
        let outer_blocks = mem::take(&mut self.blocks);
        let outer_ctes = mem::take(&mut self.ctes);

        let result = self.query(&query);

        self.sql = outer_sql;
        self.database = outer_database;
        self.blocks = outer_blocks;
        self.ctes = outer_ctes;
        result
    }

    /// Presents the result of a query as a table named `alias`.
    fn query_as_table(
        &mut self,
        bound: BoundQuery,
        alias: &str,
        database: Option<String>,
    ) -> Result<FromItem> {
        let BoundQuery { plan, mut outputs } = bound;
        check_distinct_columns(outputs.iter().map(|output| output.name.as_str()))?;

        // `SELECT a AS p, a AS q` gives one column twice. As a table it has two, which ROLLUP must
        // be able to tell apart.
        let mut seen = ColumnSet::new();
        let mut copies = Vec::new();
        for output in &mut outputs {
            if !seen.insert(output.id) {
                let copy = self.columns.project(self.columns.expr(output.id));
                output.id = copy.id;
                copies.push(copy);
            }
        }
        let plan = plan.compute(copies);

        let alias: Arc<str> = alias.into();
        let mut scope = Scope::default();
        scope.tables.push(ScopeTable {
            alias: alias.clone(),
            is_named: true,
            database,
            columns: outputs.iter().map(|output| output.id).collect(),
            stored: None,
        });
        for OutputColumn { name, id } in outputs {
            let value = self.columns.expr(id);
            scope
                .columns
                .push(ScopeColumn::new(Some(alias.clone()), name, value));
        }
        Ok(FromItem { plan, scope })
    }
}

/// Reads a stored column as a query sees it. A TIMESTAMP is shifted to the time zone `zone`, and
/// any other type is read as it is.
pub fn column_in_zone(id: ColumnId, ty: Type, zone: i64) -> Expr {
    let stored = Expr::column(id, ty);
    match ty {
        Type::Timestamp(_) => local_time(stored, zone),
        _ => stored,
    }
}
