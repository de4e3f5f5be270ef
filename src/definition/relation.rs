//! What tables and views have in common. Both are *relations*: they share a database's names, and
//! are dropped and renamed in the same way.

use std::sync::Arc;

use super::{DefinitionContext, check_name_length, fail_or_warn, foreign_keys};
use crate::catalog::Relation;
use crate::error::{Error, Result, error};
use crate::parser::TableName;

#[derive(Clone, Copy)]
pub enum RelationKind {
    Table,
    View,
}

/// Whether a table or a view already has `name`. It fails if no relation could have that name,
/// because it is too long or its database does not exist.
pub fn is_name_taken(context: &dyn DefinitionContext, name: &TableName) -> Result<bool> {
    check_name_length(&name.name)?;
    let database = context.catalog().database(&context.database_of(name)?)?;
    Ok(database.relations.contains_key(name.name.as_str()))
}

/// Makes the error for a name that is taken.
pub fn name_taken_error(name: &TableName) -> Error {
    error!(TableExists, "Table '{}' already exists", name.name).with_span(name.span.clone())
}

/// Drops a relation, which must be of the given kind.
pub fn drop(
    context: &mut dyn DefinitionContext,
    kind: RelationKind,
    name: &TableName,
    if_exists: bool,
) -> Result<()> {
    let database = context.database_of(name)?;
    let name = &name.name;
    let error = match (kind, context.catalog().relation(&database, name)) {
        (RelationKind::Table, Ok(Relation::Table(_)))
        | (RelationKind::View, Ok(Relation::View(_))) => {
            context.catalog_mut().set_relation(&database, name, None);
            return Ok(());
        }
        (RelationKind::View, Ok(Relation::Table(_))) => {
            error!(WrongObject, "'{database}.{name}' is not VIEW")
        }
        (RelationKind::Table, Ok(Relation::View(_))) | (_, Err(_)) => {
            error!(UnknownTable, "Unknown table '{database}.{name}'")
        }
    };
    fail_or_warn(context, if_exists, error)
}

/// Renames a table or a view, perhaps into another database.
pub fn rename(context: &mut dyn DefinitionContext, old: &TableName, new: &TableName) -> Result<()> {
    let old_database = context.database_of(old)?;
    let new_database = context.database_of(new)?;
    let mut relation = context
        .catalog()
        .relation(&old_database, &old.name)?
        .clone();
    if is_name_taken(context, new)? {
        return Err(name_taken_error(new));
    }

    let old_table = context.table(old).ok();

    // A table's schema records its name. A view does not know its own.
    if let Relation::Table(table) = &mut relation {
        let schema = Arc::make_mut(&mut Arc::make_mut(table).schema);
        schema.database = new_database.clone();
        schema.name = new.name.clone();
    }

    let catalog = context.catalog_mut();
    catalog.set_relation(&old_database, &old.name, None);
    catalog.set_relation(&new_database, &new.name, Some(relation));
    if let Some(old_table) = old_table {
        let new_table = context.table(new)?;
        foreign_keys::follow_rename(context, &old_table.schema, &new_table.schema)?;
    }
    Ok(())
}
