//! CREATE VIEW. A view is kept as the text of its query, which is bound each time it is used.

use std::sync::Arc;

use super::DefinitionContext;
use super::relation::{is_name_taken, name_taken_error};
use crate::binder::Binder;
use crate::catalog::{Relation, View};
use crate::error::{Code, Error, Result, error};
use crate::parser::{TableName, parse_query};
use crate::plan::Query;
use crate::types::quote_name;

/// Creates a view. If `columns` is empty, the view takes the names of the query's outputs.
pub fn create(
    context: &mut dyn DefinitionContext,
    name: &TableName,
    or_replace: bool,
    mut columns: Vec<String>,
    query: String,
) -> Result<()> {
    // OR REPLACE replaces a view, but never a table.
    let database = context.database_of(name)?;
    if is_name_taken(context, name)? && (!or_replace || context.table(name).is_ok()) {
        return Err(name_taken_error(name));
    }

    // Bind the query by itself first, so that a mistake in it is reported as what it is, and not as
    // a broken view.
    let bound = match bind(context, &query) {
        Ok(bound) => bound,
        // A dump must load to its end, though the routines that its views call were not kept.
        Err(error) if error.kind() == Code::DoesNotExist && context.has_discarded_routines() => {
            context.warn(error!(
                NotSupported,
                "views that call stored routines are accepted and not kept"
            ));
            return Ok(());
        }
        Err(error) => return Err(error),
    };

    // Add the view to the catalog.
    if columns.is_empty() {
        columns = bound
            .outputs
            .into_iter()
            .map(|output| output.name)
            .collect();
    }
    let default_database = context.environment().database.clone();
    let view = Relation::View(Arc::new(View {
        columns,
        query,
        default_database,
    }));
    context
        .catalog_mut()
        .set_relation(&database, &name.name, Some(view));

    // Bind a query that reads it, to check its column list and that it does not contain itself.
    let select_all = format!(
        "SELECT * FROM {}.{}",
        quote_name(&database),
        quote_name(&name.name)
    );
    bind(context, &select_all)?;
    Ok(())
}

/// Binds a query that is not the statement's own text. An error's span would point into the wrong
/// text, so it is removed.
fn bind(context: &dyn DefinitionContext, sql: &str) -> Result<Query> {
    let query = parse_query(sql)?;
    Binder::new(context, sql)
        .bind_query(&query)
        .map_err(Error::without_span)
}
