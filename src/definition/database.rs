//! CREATE DATABASE, ALTER DATABASE and DROP DATABASE.

use std::sync::Arc;

use super::{DefinitionContext, check_name_length, fail_or_warn, foreign_keys};
use crate::binder::collation_named;
use crate::error::{Result, bail, error};
use crate::system::is_system_database;
use crate::types::Collation;

/// Creates an empty database. `collation` is the name of a collation or of a character set.
pub fn create(
    context: &mut dyn DefinitionContext,
    name: &str,
    if_not_exists: bool,
    collation: Option<&str>,
) -> Result<()> {
    check_name_length(name)?;
    if context.catalog().databases.contains_key(name) || is_system_database(name) {
        let exists = error!(
            DatabaseExists,
            "Can't create database '{name}'; database exists"
        );
        return fail_or_warn(context, if_not_exists, exists);
    }

    let collation = match collation {
        Some(collation) => collation_named(collation, context)?,
        None => Collation::GeneralCi,
    };
    context.catalog_mut().add_database(name, collation);
    Ok(())
}

/// Changes the default collation of the database `name`, or else of the current one. The tables
/// that it already has keep theirs.
pub fn alter(
    context: &mut dyn DefinitionContext,
    name: Option<String>,
    collation: Option<&str>,
) -> Result<()> {
    let Some(name) = name.or_else(|| context.environment().database.clone()) else {
        bail!(NoDatabaseSelected, "No database selected");
    };
    let mut namespace = context.catalog().database(&name)?.clone();
    if let Some(collation) = collation {
        namespace.collation = collation_named(collation, context)?;
        let databases = &mut context.catalog_mut().databases;
        databases.insert(name.into(), Arc::new(namespace));
    }
    Ok(())
}

/// Drops a database with all of its tables and views.
pub fn drop(context: &mut dyn DefinitionContext, name: &str, if_exists: bool) -> Result<()> {
    let removed = context.catalog_mut().remove_database(name);
    if removed.is_none() {
        let missing = error!(
            CannotDropDatabase,
            "Can't drop database '{name}'; database doesn't exist"
        );
        return fail_or_warn(context, if_exists, missing);
    }
    foreign_keys::forget_database(context, name);
    Ok(())
}
