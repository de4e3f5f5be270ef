//! Loads each statement of a dump into a scratch database before it is printed.
//!
//! A table can hold rows that its own definition now refuses, or from which it now generates other
//! values, because they were written under another time zone or SQL mode. Trying is the one test
//! that finds all of those.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, ensure};
use shoal::{MAX_STATEMENT_BYTES, Session};

use super::SET_SQL_MODE;
use super::rows::{self, ALL_ROWS};
use super::schema::{self, Schema, Table, View};
use crate::shell::backend::Connection;

/// A database with the dump's tables, which stay empty.
pub struct Trial {
    session: Session,
}

impl Trial {
    /// Creates the databases and the tables of `schemas`, through a session on an empty cluster.
    pub fn start(mut session: Session, set_time_zone: &str, schemas: &[Schema]) -> Result<Self> {
        let scratch: &mut dyn Connection = &mut session;
        scratch.execute(set_time_zone)?;
        scratch.execute(SET_SQL_MODE)?;
        for schema in schemas {
            scratch.execute(&schema.definition)?;
            scratch.use_database(&schema.name)?;
            for table in &schema.tables {
                scratch
                    .execute(&table.definition_without_placement())
                    .with_context(|| format!("{} would not load again", table.qualified_name))?;
            }
        }
        Ok(Self { session })
    }

    /// Creates views, and returns them in an order that works.
    pub fn create_views<'a>(&mut self, views: Vec<&'a View>) -> Vec<&'a View> {
        schema::create_views(&mut self.session, views)
    }

    /// Reads a table of `database` as INSERT statements, and calls `emit` on each once it has
    /// loaded.
    pub fn read_as_inserts(
        &mut self,
        source: &mut dyn Connection,
        database: &str,
        table: &Table,
        mut emit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let scratch: &mut dyn Connection = &mut self.session;
        scratch.use_database(database)?;

        let mut loaded_digest = 0_u64;
        rows::read_as_inserts(source, table, ALL_ROWS, |insert, _| {
            ensure!(
                insert.len() <= MAX_STATEMENT_BYTES,
                "a row takes {} bytes as SQL, which is more than a script's statement may",
                insert.len()
            );
            scratch.execute("BEGIN")?;
            scratch.execute(insert).context(
                "a row would not load again (if it was written in another time zone, give that \
                 to --time-zone)",
            )?;
            loaded_digest = loaded_digest.wrapping_add(generated_digest(scratch, table)?);
            scratch.execute("ROLLBACK")?;
            emit(insert)
        })?;

        ensure!(
            loaded_digest == generated_digest(source, table)?,
            "a generated column would get other values (if the rows were written in another time \
             zone, give that to --time-zone)"
        );
        Ok(())
    }
}

/// Adds up a hash of each row, so that the rows' order does not matter. It is 0 for a table with no
/// generated column, whose values are all in the script.
fn generated_digest(connection: &mut dyn Connection, table: &Table) -> Result<u64> {
    let mut digest = 0_u64;
    if !table.columns.iter().any(|column| column.is_generated) {
        return Ok(digest);
    }
    connection.visit_rows(&format!("SELECT * FROM {}", table.qualified_name), |row| {
        let mut hasher = DefaultHasher::new();
        for column in 0..table.columns.len() {
            row.value(column).hash(&mut hasher);
        }
        digest = digest.wrapping_add(hasher.finish());
        Ok(())
    })?;
    Ok(digest)
}
