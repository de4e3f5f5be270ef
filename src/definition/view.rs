//! CREATE VIEW. A view is kept as the text of its query, which is bound each time it is used.

use std::sync::Arc;

use super::DefinitionContext;
use super::relation::{is_name_taken, name_taken_error};
use crate::binder::{Binder, Discarded};
use crate::catalog::{Relation, View};
use crate::error::{Code, Error, Result, error};
use crate::parser::{TableName, parse_query};
use crate::types::quote_name;

/// Creates a view. If `columns` is empty, the view takes the names of the query's outputs.
pub fn create(
    context: &mut dyn DefinitionContext,
    name: &TableName,
    or_replace: bool,
    columns: Vec<String>,
    query: Result<String>,
    is_dumped: bool,
) -> Result<()> {
    // OR REPLACE replaces a view, but never a table.
    let database = context.database_of(name)?;
    if is_name_taken(context, name)? && (!or_replace || context.table(name).is_ok()) {
        return Err(name_taken_error(name));
    }

    // Bind the query by itself first, so that a mistake in it is reported as what it is, and not as
    // a broken view.
    let spelled_out = query.and_then(|query| {
        let written = View {
            columns,
            query,
            default_database: context.environment().database.clone(),
        };
        context.binder().spell_out_view(&written, &database)
    });
    let view = match spelled_out {
        Ok(view) => view,
        Err(error) => {
            // A dump must load to its end, though shoal cannot run all of its views.
            let warning = match error.kind() {
                Code::DiscardedFunction => Error::not_kept("views that call stored routines"),
                Code::DiscardedView => Error::not_kept("views that read a discarded view"),
                Code::DoesNotExist | Code::NotSupported if is_dumped => error!(
                    NotSupported,
                    "the view '{}' is accepted and not kept: {}",
                    name.name,
                    error.message()
                ),
                _ => return Err(error),
            };
            context.warn(warning);
            discard(context, database, name.name.clone());
            return Ok(());
        }
    };
    let view = Relation::View(Arc::new(view));
    context
        .catalog_mut()
        .set_relation(&database, &name.name, Some(view));

    // Bind a query that reads it, to check its column list and that it does not contain itself. An
    // error's span would point into that query, which the user did not write.
    let sql = format!(
        "SELECT * FROM {}.{}",
        quote_name(&database),
        quote_name(&name.name)
    );
    let select_all = parse_query(&sql)?;
    let bound = Binder::new(context, &sql).bind_query(&select_all);
    bound.map_err(Error::without_span)?;
    Ok(())
}

/// Leaves out a view that shoal cannot run, along with any view that it was to replace.
fn discard(context: &mut dyn DefinitionContext, database: String, name: String) {
    context.catalog_mut().set_relation(&database, &name, None);
    context.note_discarded(Discarded::View { database, name });
}

/// Spells out the columns of the views that still have a `*` or a NATURAL join, as those in older
/// database files may. This must be done before a table's columns change.
pub fn spell_out_older_views(context: &mut dyn DefinitionContext) {
    let catalog = context.catalog().clone();
    for named in catalog.relations() {
        // A view that is broken already has no meaning to keep.
        if let Relation::View(view) = named.relation
            && (view.query.contains('*') || view.query.to_uppercase().contains("NATURAL"))
            && let Ok(spelled_out) = context.binder().spell_out_view(view, named.database)
            && spelled_out.query != view.query
        {
            let view = Relation::View(Arc::new(spelled_out));
            context
                .catalog_mut()
                .set_relation(named.database, named.name, Some(view));
        }
    }
}
