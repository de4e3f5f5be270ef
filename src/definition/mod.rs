//! The statements that define things: CREATE, ALTER, DROP, RENAME, TRUNCATE and ANALYZE.
//!
//! Each changes the statement's own copy of the catalog, which the session commits if the whole
//! statement succeeds. A function that needs only the catalog takes a `&mut Catalog`. One that must
//! also resolve names, warn, bind SQL or write rows takes a [`DefinitionContext`].
//!
//! | Files | Job |
//! |---|---|
//! | `database.rs`, `table_group.rs` | databases and table groups |
//! | `table.rs`, `view.rs` | creating tables and views; TRUNCATE and ANALYZE |
//! | `create_select.rs` | the columns of CREATE TABLE ... SELECT |
//! | `relation.rs` | DROP and RENAME, which treat tables and views alike |
//! | `alter.rs`, `draft.rs`, `partitions.rs`, `indexes.rs` | ALTER TABLE |
//! | `foreign_keys.rs` | what a definition must respect in a table's parents and children |
//! | `dbgen.rs` | `CALL dbgen(scale)`, which creates and fills the TPC-H tables |
//! | `dbms_stats.rs` | `CALL DBMS_STATS.SET_TABLE_STATS` and its kin, which declare statistics |

mod alter;
mod create_select;
mod database;
mod dbgen;
mod dbms_stats;
mod draft;
mod foreign_keys;
mod indexes;
mod partitions;
mod relation;
mod table;
mod table_group;
mod view;

use crate::binder::Discarded;
use crate::catalog::{Catalog, QualifiedName};
use crate::error::{Error, Result, bail};
use crate::parser::Definition;
use crate::write::{WriteContext, WriteSummary};
use relation::RelationKind;

pub use dbgen::dbgen;
pub use dbms_stats::dbms_stats;
pub use table::analyze_table;

/// The most characters in the name of a database, a table or a view.
const MAX_NAME_LENGTH: usize = 64;

/// What a definition needs from its statement, beyond what a write needs.
pub trait DefinitionContext: WriteContext {
    /// Returns the statement's own copy of the catalog, and marks it as needing a commit.
    fn catalog_mut(&mut self) -> &mut Catalog;

    /// Tells the statement that it has defined a table with a foreign key to `parent`, which it must then lock.
    fn note_new_parent(&mut self, parent: QualifiedName);

    /// Tells the session that the definition of `object` was accepted and not kept.
    fn note_discarded(&mut self, object: Discarded);
}

/// Carries out a definition. Only CREATE TABLE ... SELECT reports any rows as affected.
pub fn define(context: &mut dyn DefinitionContext, definition: Definition) -> Result<WriteSummary> {
    match definition {
        Definition::CreateDatabase {
            name,
            if_not_exists: if_absent,
            options,
        } => {
            database::create(context, &name, if_absent, options.collation.as_deref())?;
            for warning in options.warnings {
                context.warn(warning);
            }
        }
        Definition::AlterDatabase { name, options } => {
            database::alter(context, name, options.collation.as_deref())?;
            for warning in options.warnings {
                context.warn(warning);
            }
        }
        Definition::DropDatabase { name, if_exists } => database::drop(context, &name, if_exists)?,

        Definition::CreateTable {
            name,
            if_not_exists: if_absent,
            table,
            query,
        } => {
            return table::create(context, &name, if_absent, *table, query.as_deref());
        }
        Definition::CreateTableLike {
            name,
            if_not_exists: if_absent,
            model,
        } => {
            return table::create_like(context, &name, if_absent, &model);
        }
        Definition::Alter(name, alterations) => alter::alter_table(context, &name, alterations)?,
        Definition::Truncate(name) => {
            let table = context.table(&name)?;
            foreign_keys::check_truncation(context, &table.schema)?;
            table::truncate(context.catalog_mut(), &table);
        }

        Definition::CreateView {
            name,
            replace,
            columns,
            query,
            is_dumped,
        } => {
            view::create(context, &name, replace, columns, query, is_dumped)?;
        }
        Definition::Drop {
            names,
            if_exists,
            views,
        } => {
            let kind = if views {
                RelationKind::View
            } else {
                RelationKind::Table
            };
            // A parent may go together with its children, in any order.
            let mut dropped = Vec::new();
            for name in &names {
                dropped.extend(context.table(name).ok());
                relation::drop(context, kind, name, if_exists)?;
            }
            if !views {
                foreign_keys::check_dropped(context, &dropped)?;
            }
        }
        Definition::Rename(pairs) => {
            for (old, new) in &pairs {
                relation::rename(context, old, new)?;
            }
        }

        Definition::CreateTableGroup {
            name,
            if_not_exists: if_absent,
            sharding,
        } => {
            table_group::create(context, name, if_absent, sharding.as_deref())?;
        }
        Definition::DropTableGroup { name, if_exists } => {
            table_group::drop(context, &name, if_exists)?;
        }
        Definition::AddToTableGroup(name, tables) => {
            table_group::add_tables(context, name, &tables)?;
        }
        Definition::Rebalance => context.catalog_mut().rebalance()?,
    }
    Ok(WriteSummary::default())
}

/// Fails with `error`, unless the statement has an IF EXISTS or IF NOT EXISTS clause, which makes
/// it a warning.
fn fail_or_warn(context: &dyn DefinitionContext, has_if_clause: bool, error: Error) -> Result<()> {
    if !has_if_clause {
        return Err(error);
    }
    context.warn(error);
    Ok(())
}

fn check_name_length(name: &str) -> Result<()> {
    if name.chars().count() > MAX_NAME_LENGTH {
        bail!(NameTooLong, "Identifier name '{name}' is too long");
    }
    Ok(())
}
