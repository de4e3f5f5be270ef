//! `shoal dump`, which prints a database file as a SQL script.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};

use super::rows::{self, ALL_ROWS};
use super::schema::{self, Schema, View};
use super::{SET_SQL_MODE, SET_TIME_ZONE};
use crate::shell::backend::Connection;
use crate::shell::diagnostic::warn;
use crate::shell::options::ClusterOptions;
use crate::shell::terminal;
use crate::shell::token::quote_name;

const SYSTEM_DATABASES: [&str; 2] = ["information_schema", "sys"];

/// The variables that the script sets at its start and restores at its end.
const CHANGED_VARIABLES: [&str; 2] = ["time_zone", "sql_mode"];

/// Print a database file as a SQL script that both OceanBase and shoal can load
#[derive(Args)]
pub struct Dump {
    /// The database file to read
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    db: PathBuf,

    /// Dump only this database
    #[arg(short = 'D', long, value_name = "NAME")]
    database: Option<String>,

    /// Print only the definitions, and leave out the rows
    #[arg(long)]
    no_data: bool,

    /// Keep table groups and DUPLICATE_SCOPE, which single-node OceanBase (seekdb) refuses
    #[arg(long)]
    placement: bool,

    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Dump {
    pub fn run(&self) -> Result<()> {
        // Read all the definitions before anything is printed.
        let mut session = self.cluster.start_existing(Some(&self.db))?.session();
        let source: &mut dyn Connection = &mut session;
        source.execute(SET_TIME_ZONE)?;
        let schemas = self.read_schemas(source)?;
        let views = self.views_in_load_order(&schemas)?;

        // The views come last, since one may read the tables of any database.
        print_prologue()?;
        for schema in &schemas {
            self.print_database(source, schema)?;
        }
        for view in views {
            print_statement(&format!("\nUSE {}", quote_name(&view.database)))?;
            print_statement(&view.definition)?;
        }
        print_epilogue()?;

        let mut tables = schemas.iter().flat_map(|schema| &schema.tables);
        if !self.placement && tables.any(|table| !table.placement_options().is_empty()) {
            warn("TABLEGROUP and DUPLICATE_SCOPE are left out; --placement keeps them");
        }
        Ok(())
    }

    /// Reads the database that `-D` names, or else all of the user's databases.
    fn read_schemas(&self, source: &mut dyn Connection) -> Result<Vec<Schema>> {
        if let Some(name) = &self.database {
            return Ok(vec![Schema::read(source, name, &[])?]);
        }

        let mut schemas = Vec::new();
        for [name] in source.query_text("SHOW DATABASES")? {
            if SYSTEM_DATABASES.contains(&name.as_str()) {
                continue;
            }
            // An empty `test` is left out. Every file starts with it, and the user who loads the
            // script on a server may have no right to create it.
            let schema = Schema::read(source, &name, &[])?;
            let is_empty = schema.tables.is_empty() && schema.views.is_empty();
            if name != "test" || !is_empty {
                schemas.push(schema);
            }
        }
        Ok(schemas)
    }

    /// Returns the views in an order in which they can be created. The order is found by creating
    /// them over empty tables in a scratch database.
    fn views_in_load_order<'a>(&self, schemas: &'a [Schema]) -> Result<Vec<&'a View>> {
        let mut session = self.cluster.start(None)?.session();
        let scratch: &mut dyn Connection = &mut session;
        for schema in schemas {
            scratch.execute(&schema.definition)?;
            scratch.use_database(&schema.name)?;
            for table in &schema.tables {
                scratch.execute(&table.definition_without_placement())?;
            }
        }
        let views = schemas.iter().flat_map(|schema| &schema.views).collect();
        Ok(schema::create_views(scratch, views))
    }

    /// Prints the statements that create one database, and that create and fill its tables.
    fn print_database(&self, source: &mut dyn Connection, schema: &Schema) -> Result<()> {
        print_statement(&format!("\n{}", schema.definition))?;
        print_statement(&format!("USE {}", quote_name(&schema.name)))?;
        if self.placement {
            for definition in schema.table_group_definitions(source)? {
                print_statement(&definition)?;
            }
        }

        for table in &schema.tables {
            let definition = if self.placement {
                table.definition.clone()
            } else {
                table.definition_without_placement()
            };
            print_statement(&format!("\n{definition}"))?;
            if !self.no_data {
                rows::read_as_inserts(source, table, ALL_ROWS, |insert, _| {
                    print_statement(insert)
                })?;
            }
        }
        Ok(())
    }
}

/// Prints the statements that save the loading session's variables and then set them.
fn print_prologue() -> Result<()> {
    print_statement("SET NAMES utf8mb4")?;
    for name in CHANGED_VARIABLES {
        print_statement(&format!("SET @saved_{name} = @@{name}"))?;
    }
    print_statement(SET_TIME_ZONE)?;
    print_statement(SET_SQL_MODE)
}

/// Prints the statements that restore the variables.
fn print_epilogue() -> Result<()> {
    for name in CHANGED_VARIABLES {
        print_statement(&format!("SET {name} = @saved_{name}"))?;
    }
    Ok(())
}

fn print_statement(statement: &str) -> Result<()> {
    terminal::print_exact(&format!("{statement};\n")).context("Cannot write the dump")
}
