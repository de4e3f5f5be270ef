//! Loads each statement of a dump into a scratch database before it is printed.
//!
//! A table can hold rows that its own definition now refuses, or from which it now generates other
//! values, because they were written under another time zone or SQL mode. Trying is the one test
//! that finds all of those.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, ensure};
use shoal::{MAX_STATEMENT_BYTES, Session};

use super::SET_SQL_MODE;
use super::foreign_keys::SET_CHECKS_OFF;
use super::rows::{self, ALL_ROWS};
use super::schema::{self, Schema, Table, View};
use crate::shell::backend::{Connection, SqlError};
use crate::shell::diagnostic::warn;

/// This mode lets a generated column or a CHECK read text that is no number as one.
const SET_LENIENT_SQL_MODE: &str = "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'";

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
        scratch.execute(SET_CHECKS_OFF)?;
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
        let mut is_lenient = false;
        rows::read_as_inserts(source, table, ALL_ROWS, |insert, _| {
            ensure!(
                insert.len() <= MAX_STATEMENT_BYTES,
                "a row takes {} bytes as SQL, which is more than a script's statement may",
                insert.len()
            );
            scratch.execute("BEGIN")?;
            let mut outcome = scratch.execute(insert);

            // Such rows were written outside strict mode, and so are the table's remaining rows.
            // The digest shows that no value changes by it.
            if !is_lenient && outcome.as_ref().is_err_and(reads_text_as_number) {
                is_lenient = true;
                scratch.execute(SET_LENIENT_SQL_MODE)?;
                emit(SET_LENIENT_SQL_MODE)?;
                outcome = scratch.execute(insert);
            }
            if let Err(error) = outcome {
                let is_check = error.code == SqlError::CHECK_VIOLATED;
                let hint = if is_check { time_zone_hint(table) } else { "" };
                return Err(error).context(format!("a row would not load again{hint}"));
            }

            loaded_digest = loaded_digest.wrapping_add(digest(scratch, table)?);
            scratch.execute("ROLLBACK")?;
            emit(insert)
        })?;

        if is_lenient {
            scratch.execute(SET_SQL_MODE)?;
            emit(SET_SQL_MODE)?;
            warn(&format!(
                "{} loads outside strict mode, because its definition reads text that is no \
                 number as one; OceanBase may refuse those rows",
                table.qualified_name
            ));
        }
        ensure!(
            loaded_digest == digest(source, table)?,
            "a column would get other values{}",
            time_zone_hint(table)
        );
        Ok(())
    }
}

fn reads_text_as_number(error: &SqlError) -> bool {
    error.code == SqlError::WRONG_VALUE && error.message.starts_with("Truncated incorrect")
}

/// Returns the advice to name a time zone, or nothing if no part of the table can depend on one.
fn time_zone_hint(table: &Table) -> &'static str {
    let definition = table.definition.to_lowercase();
    if definition.contains("timestamp") || definition.contains("from_unixtime") {
        " (if the rows were written in another time zone, give that to --time-zone)"
    } else {
        ""
    }
}

/// Adds up a hash of each row, so that the rows' order does not matter. It is 0 for a table with no
/// generated column or CHECK, whose values are all in the script and load in strict mode.
fn digest(connection: &mut dyn Connection, table: &Table) -> Result<u64> {
    let mut digest = 0_u64;
    let has_generated_column = table.columns.iter().any(|column| column.is_generated);
    if !has_generated_column && !table.definition.contains("CHECK") {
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
