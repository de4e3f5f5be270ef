//! CREATE TABLE, TRUNCATE TABLE and ANALYZE TABLE.

use sqlparser::ast;

use super::create_select::{add_query_columns, copied_columns, fit_query_columns};
use super::indexes::check_index_count;
use super::relation::{is_name_taken, name_taken_error};
use super::{DefinitionContext, fail_or_warn, foreign_keys};
use crate::catalog::{Catalog, Model, Table};
use crate::error::{Error, Result};
use crate::parser::{self, Definition, Statement, TableDefinition, TableName};
use crate::write::{WriteSummary, insert_query_result};

/// The AUTO_INCREMENT value of a table's first row, unless its definition gives a larger one.
const FIRST_AUTO_INCREMENT: u64 = 1;

/// Creates a table. With a `query`, the table also gets the query's columns and its rows.
pub fn create(
    context: &mut dyn DefinitionContext,
    name: &TableName,
    if_not_exists: bool,
    mut definition: TableDefinition,
    query: Option<&ast::Query>,
) -> Result<WriteSummary> {
    if is_name_taken(context, name)? {
        fail_or_warn(context, if_not_exists, name_taken_error(name))?;
        return Ok(WriteSummary::default());
    }
    let Some(query) = query else {
        add_empty_table(context, name, &definition)?;
        return Ok(WriteSummary::default());
    };

    // The query is planned before the table exists, so it cannot read the table that it fills.
    let query = context.binder().bind_query(query)?;
    let copied = copied_columns(&query);
    let graph = context.plan(query, None)?;
    let declared: Vec<String> = definition
        .columns
        .iter()
        .map(|column| column.name.clone())
        .collect();
    add_query_columns(&mut definition, &graph, copied);
    add_empty_table(context, name, &definition)?;

    let columns: Vec<String> = graph
        .outputs
        .iter()
        .map(|output| output.name.clone())
        .collect();
    let summary = insert_query_result(context, name, &columns, &graph)?;

    let filled = context.table(name)?;
    context
        .catalog_mut()
        .put_table(fit_query_columns(&filled, &declared));
    Ok(summary)
}

/// Creates an empty table with the definition of `model`, and a fresh AUTO_INCREMENT counter. As in
/// OceanBase, the foreign keys are not copied.
pub fn create_like(
    context: &mut dyn DefinitionContext,
    name: &TableName,
    if_not_exists: bool,
    model: &TableName,
) -> Result<WriteSummary> {
    let mut definition = definition_of(&*context.table(model)?)?;
    definition.options.auto_increment = None;
    definition.foreign_keys.clear();
    create(context, name, if_not_exists, definition, None)
}

fn add_empty_table(
    context: &mut dyn DefinitionContext,
    name: &TableName,
    definition: &TableDefinition,
) -> Result<()> {
    let database = context.database_of(name)?;
    let mut table = empty_table(context, &database, &name.name, definition)?;
    table.next_auto_increment = table.next_auto_increment.max(FIRST_AUTO_INCREMENT);
    let schema = table.schema.clone();
    check_index_count(&schema)?;
    place_by_model(context, &mut table, false)?;
    context.catalog_mut().put_table(table);
    foreign_keys::check_created(context, &schema)
}

/// Checks a definition, and makes a table from it with its partitions assigned to servers. The
/// table is not added to the catalog.
pub fn empty_table(
    context: &mut dyn DefinitionContext,
    database: &str,
    name: &str,
    definition: &TableDefinition,
) -> Result<Table> {
    let schema = context.binder().define_table(database, name, definition)?;
    let homes = context.catalog().homes_for(&schema)?;
    let next_auto_increment = definition
        .options
        .auto_increment
        .unwrap_or(FIRST_AUTO_INCREMENT);
    Ok(Table::new(schema, homes, next_auto_increment))
}

/// Moves the new partitions of an [`empty_table`] to where the session's model puts them.
pub fn place_by_model(
    context: &dyn DefinitionContext,
    table: &mut Table,
    is_repartitioned: bool,
) -> Result<()> {
    match context.variables().model() {
        Model::Layered => Ok(()),
        Model::Ob4 => context.catalog().balance_table(table, is_repartitioned),
    }
}

/// Returns a table's definition, by parsing the statement that would create the table.
pub fn definition_of(table: &Table) -> Result<TableDefinition> {
    let mut definition = match parser::parse(&table.create_statement())? {
        Statement::Define(Definition::CreateTable { table, .. }) => *table,
        _ => return Err(Error::internal("a table's definition does not read back")),
    };

    // Any warnings were given when the table was made.
    definition.warnings.clear();
    definition.discarded_keys = table.schema.discarded_indexes.clone();

    // Spell out every collation, so that the columns keep theirs if the table's default is changed.
    definition.options.collation = Some(table.schema.collation.name().into());
    for (column, stored) in definition.columns.iter_mut().zip(&table.schema.columns) {
        column.ty.collation = Some(stored.ty.collation().name().into());
    }
    Ok(definition)
}

/// Empties a table and resets its AUTO_INCREMENT counter. Its partitions stay on their servers.
pub fn truncate(catalog: &mut Catalog, table: &Table) {
    let schema = (*table.schema).clone();
    let mut empty = Table::new(schema, table.homes.to_vec(), FIRST_AUTO_INCREMENT);
    for (position, index) in table.indexes.iter().enumerate() {
        empty.set_index_homes(position, index.entries.homes.to_vec());
    }
    catalog.put_table(empty);
}

/// Drops a table's statistics, and draws the sample of rows from which new ones are made.
pub fn analyze_table(catalog: &mut Catalog, table: &Table) {
    let mut table = table.clone();
    table.analyze();
    catalog.put_table(table);
}
