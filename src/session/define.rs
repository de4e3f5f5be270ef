//! CREATE, DROP, RENAME and TRUNCATE.

use std::sync::Arc;

use sqlparser::ast;

use super::query::output_types;
use super::{Run, system};
use crate::binder::{Binder, collation_named};
use crate::catalog::{Column, Relation, Sharding, Table, View};
use crate::error::{Code, Error, Result, bail, error};
use crate::parser::{
    self, Alteration, ColumnDefinition, DeclaredType, Definition, Statement, TableDefinition,
    TableName, TableOptions, Target,
};
use crate::plan::{JoinKind, Operator, Query};
use crate::types::{Collation, Origin, Text, TextForm, Type, quote_name, same_name};

const MAX_NAME: usize = 64;

/// The length of a column made from a string expression, which has none of its own.
const LONGEST_VARCHAR: u32 = 262_144;

/// A table's definition, read back from the statement that would create it.
pub fn definition_of(table: &Table) -> Result<TableDefinition> {
    let Statement::Define(Definition::CreateTable {
        table: mut definition,
        ..
    }) = parser::parse(&table.create_statement())?
    else {
        return Err(Error::internal("a table's definition does not read back"));
    };
    // The table's default may be about to change.
    definition.options.collation = Some(table.schema.collation.name().into());
    for (column, stored) in definition.columns.iter_mut().zip(&table.schema.columns) {
        column.ty.collation = Some(stored.ty.collation().name().into());
    }
    Ok(*definition)
}

/// For each output, the table's column that it copies, unless the query might add NULLs to it.
fn copied_columns(query: &Query) -> Vec<Option<Column>> {
    let mut pads = false;
    query.plan.visit(&mut |plan| {
        pads |= match &plan.operator {
            Operator::Join(join) => matches!(join.kind, JoinKind::Outer(_) | JoinKind::Full),
            other => matches!(
                other,
                Operator::Aggregate(_) | Operator::Union(_) | Operator::Recursion(_)
            ),
        }
    });
    let sources = query
        .outputs
        .iter()
        .map(|output| query.columns[output.id].source.as_ref().filter(|_| !pads));
    sources
        .map(|source| source.map(|(table, position)| table.schema.columns[*position].clone()))
        .collect()
}

/// The column that holds a query's output.
fn column_for(name: &str, ty: Type, model: Option<Column>) -> ColumnDefinition {
    if let Some(Column {
        ty,
        width,
        unsigned,
        zerofill,
        nullable,
        default,
        comment,
        ..
    }) = model
    {
        let collation = Some(ty.collation().name().into());
        let plain = ColumnDefinition::new(
            name.into(),
            DeclaredType {
                ty,
                collation,
                width,
                unsigned,
                zerofill,
            },
        );
        return ColumnDefinition {
            not_null: !nullable,
            default,
            comment,
            ..plain
        };
    }
    let stored = match ty {
        Type::Null => Type::Text(Text {
            collation: Collation::GeneralCi,
            length: LONGEST_VARCHAR,
            form: TextForm::Varying,
            origin: Origin::Column,
        }),
        Type::Text(text) if text.form == TextForm::Lob => Type::Text(Text {
            origin: Origin::Column,
            ..text
        }),
        Type::Text(text) => Type::Text(Text {
            length: text.length.min(LONGEST_VARCHAR),
            origin: Origin::Column,
            ..text
        }),
        Type::Decimal {
            precision, scale, ..
        } => Type::Decimal {
            precision,
            scale,
            hidden: 0,
        },
        Type::Float { single, .. } => Type::Float {
            single,
            scale: None,
        },
        other => other,
    };
    let collation = Some(stored.collation().name().into());
    ColumnDefinition::new(
        name.into(),
        DeclaredType {
            ty: stored,
            collation,
            width: None,
            unsigned: false,
            zerofill: false,
        },
    )
}

fn check_name(name: &str) -> Result<()> {
    if name.chars().count() > MAX_NAME {
        bail!(NameTooLong, "Identifier name '{name}' is too long");
    }
    Ok(())
}

impl Run<'_> {
    pub(super) fn define(&mut self, definition: Definition) -> Result<()> {
        match definition {
            Definition::CreateDatabase {
                name,
                if_absent,
                collation,
            } => self.create_database(&name, if_absent, collation)?,
            Definition::DropDatabase { name, if_exists } => {
                if self.edit().databases.remove(name.as_str()).is_none() {
                    return self.unless(
                        if_exists,
                        error!(
                            CannotDropDatabase,
                            "Can't drop database '{name}'; database doesn't exist"
                        ),
                    );
                }
                self.session.current.take_if(|current| *current == name);
            }
            Definition::CreateTable {
                name,
                if_absent,
                table,
                query,
            } => match self.check_free(&name)? {
                Some(taken) => self.unless(if_absent, taken)?,
                None => self.create_table(name, *table, query.as_deref())?,
            },
            Definition::CreateTableLike {
                name,
                if_absent,
                model,
            } => {
                let mut definition = definition_of(&*self.table(&model)?)?;
                definition.options.auto_increment = None;
                self.define(Definition::CreateTable {
                    name,
                    if_absent,
                    table: Box::new(definition),
                    query: None,
                })?;
            }
            Definition::CreateView {
                name,
                replace,
                columns,
                query,
            } => self.create_view(&name, replace, columns, query)?,
            Definition::Drop {
                names,
                if_exists,
                views,
            } => names
                .iter()
                .try_for_each(|name| self.drop(name, if_exists, views))?,
            Definition::Alter(name, alterations) => self.alter(&name, alterations)?,
            Definition::Rename(pairs) => pairs
                .iter()
                .try_for_each(|(old, new)| self.rename(old, new))?,
            Definition::Truncate(name) => {
                let table = self.table(&name)?;
                self.edit()
                    .put(Table::new((*table.schema).clone(), table.homes.to_vec(), 1));
            }
            Definition::CreateTableGroup {
                name, if_absent, ..
            } if self.catalog.table_groups.contains_key(&name) => {
                self.unless(
                    if_absent,
                    error!(TableGroup, "Tablegroup '{name}' already exists"),
                )?;
            }
            Definition::CreateTableGroup { name, sharding, .. } => {
                let sharding =
                    sharding.map_or(Ok(Sharding::Adaptive), |name| Sharding::named(&name))?;
                self.edit().table_groups.insert(name, sharding);
            }
            Definition::DropTableGroup { name, if_exists } => {
                if self
                    .catalog
                    .tables()
                    .any(|table| table.schema.table_group.as_ref() == Some(&name))
                {
                    bail!(TableGroup, "Tablegroup '{name}' is not empty");
                } else if self.edit().table_groups.remove(&name).is_none() {
                    self.unless(
                        if_exists,
                        error!(TableGroup, "Tablegroup '{name}' does not exist"),
                    )?;
                }
            }
            Definition::AddToTableGroup(group, tables) => {
                let options = TableOptions {
                    table_group: Some(group),
                    ..TableOptions::default()
                };
                tables.iter().try_for_each(|name| {
                    self.alter(name, vec![Alteration::Options(options.clone())])
                })?;
            }
        }
        Ok(())
    }

    fn create_database(
        &mut self,
        name: &str,
        if_absent: bool,
        collation: Option<String>,
    ) -> Result<()> {
        check_name(name)?;
        if self.catalog.databases.contains_key(name) || system::DATABASES.contains(&name) {
            return self.unless(
                if_absent,
                error!(
                    DatabaseExists,
                    "Can't create database '{name}'; database exists"
                ),
            );
        }
        let collation = collation.map_or(Ok(Collation::GeneralCi), |name| {
            collation_named(&name, self)
        })?;
        self.edit().add_database(name, collation);
        Ok(())
    }

    /// Fails with `error`, unless IF EXISTS or IF NOT EXISTS makes it a warning.
    fn unless(&self, excused: bool, error: Error) -> Result<()> {
        if !excused {
            return Err(error);
        }
        crate::binder::Context::warn(self, error);
        Ok(())
    }

    /// The error for a name that is taken, if it is.
    fn check_free(&self, name: &TableName) -> Result<Option<Error>> {
        check_name(&name.name)?;
        let taken = self
            .catalog
            .database(&self.database_of(name)?)?
            .relations
            .contains_key(name.name.as_str());
        Ok(taken.then(|| {
            error!(TableExists, "Table '{}' already exists", name.name).at(name.span.clone())
        }))
    }

    fn create_table(
        &mut self,
        name: TableName,
        mut definition: TableDefinition,
        query: Option<&ast::Query>,
    ) -> Result<()> {
        let query = query
            .map(|query| self.binder().bind_query(query))
            .transpose()?;
        let models = query.as_ref().map(copied_columns).unwrap_or_default();
        let graph = query.map(|query| self.plan(query)).transpose()?;
        if let Some(graph) = &graph {
            // Declared columns that the query lacks come first, and then the query's own.
            let mut declared = std::mem::take(&mut definition.columns);
            let selected = graph
                .outputs
                .iter()
                .zip(output_types(graph))
                .zip(models)
                .map(|((output, ty), model)| {
                    let at = declared
                        .iter()
                        .position(|column| same_name(&column.name, &output.name));
                    at.map_or_else(
                        || column_for(&output.name, ty, model),
                        |at| declared.remove(at),
                    )
                });
            definition.columns = selected.collect();
            definition.columns.splice(..0, declared);
        }
        let schema =
            self.binder()
                .define_table(&self.database_of(&name)?, &name.name, &definition)?;
        let homes = self.catalog.homes_for(&schema)?;
        self.edit().put(Table::new(
            schema,
            homes,
            definition.options.auto_increment.unwrap_or(1).max(1),
        ));
        graph.map_or(Ok(()), |graph| {
            let columns = graph
                .outputs
                .iter()
                .map(|output| output.name.clone())
                .collect();
            self.insert_selected(
                Target {
                    table: name,
                    hints: String::new(),
                    partitions: Vec::new(),
                    ignore: false,
                    replace: false,
                },
                columns,
                &graph,
            )
        })
    }

    fn create_view(
        &mut self,
        name: &TableName,
        replace: bool,
        columns: Vec<String>,
        query: String,
    ) -> Result<()> {
        let database = self.database_of(name)?;
        if let Some(taken) = self
            .check_free(name)?
            .filter(|_| !replace || self.table(name).is_ok())
        {
            return Err(taken);
        }
        // Binding the query by itself first gives its own errors, and not those of a broken view.
        let bound = match Binder::new(self, &query).bind_query(&*parser::parse_query(&query)?) {
            // A dump must load to its end, though its routines were not kept.
            Err(error) if error.kind() == Code::DoesNotExist && self.session.dropped_routines => {
                return self.unless(
                    true,
                    error!(
                        NotSupported,
                        "views that call stored routines are accepted and not kept"
                    ),
                );
            }
            bound => bound.map_err(Error::unplaced)?,
        };
        let columns = if columns.is_empty() {
            bound
                .outputs
                .into_iter()
                .map(|output| output.name)
                .collect()
        } else {
            columns
        };
        let view = View {
            columns,
            query,
            home: self.environment.database.clone(),
        };
        self.edit()
            .set(&database, &name.name, Some(Relation::View(Arc::new(view))));
        let whole = format!(
            "SELECT * FROM {}.{}",
            quote_name(&database),
            quote_name(&name.name)
        );
        Binder::new(self, &whole)
            .bind_query(&*parser::parse_query(&whole)?)
            .map(drop)
            .map_err(Error::unplaced)
    }

    fn drop(&mut self, name: &TableName, if_exists: bool, view: bool) -> Result<()> {
        let database = self.database_of(name)?;
        match self.catalog.relation(&database, &name.name) {
            Ok(relation) if matches!(relation, Relation::View(_)) == view => {
                self.edit().set(&database, &name.name, None);
                Ok(())
            }
            Ok(_) if view => self.unless(
                if_exists,
                error!(WrongObject, "'{database}.{}' is not VIEW", name.name),
            ),
            _ => self.unless(
                if_exists,
                error!(UnknownTable, "Unknown table '{database}.{}'", name.name),
            ),
        }
    }

    pub(super) fn rename(&mut self, old: &TableName, new: &TableName) -> Result<()> {
        let (from, to) = (self.database_of(old)?, self.database_of(new)?);
        let mut relation = self.catalog.relation(&from, &old.name)?.clone();
        self.check_free(new)?.map_or(Ok(()), Err)?;
        if let Relation::Table(table) = &mut relation {
            let schema = Arc::make_mut(&mut Arc::make_mut(table).schema);
            (schema.database, schema.name) = (to.clone(), new.name.clone());
        }
        self.edit().set(&from, &old.name, None);
        self.edit().set(&to, &new.name, Some(relation));
        Ok(())
    }
}
