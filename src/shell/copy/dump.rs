//! `shoal dump`, which prints a database file as a SQL script.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueHint};
use shoal::Database;

use super::foreign_keys::{self, SET_CHECKS_OFF};
use super::needs::warn_of_server_needs;
use super::schema::{Schema, Table};
use super::statistics::TableStatistics;
use super::trial::Trial;
use super::{DEFAULT_TIME_ZONE, SET_SQL_MODE, set_time_zone};
use crate::shell::backend::Connection;
use crate::shell::diagnostic::warn;
use crate::shell::options::ClusterOptions;
use crate::shell::terminal;
use crate::shell::token::quote_name;

const SYSTEM_DATABASES: [&str; 2] = ["information_schema", "sys"];

/// The variables that the script sets at its start and restores at its end.
const CHANGED_VARIABLES: [&str; 3] = ["time_zone", "sql_mode", "foreign_key_checks"];

/// OceanBase's default `max_allowed_packet`, which limits the length of a statement.
const DEFAULT_PACKET_BYTES: usize = 16 << 20;

/// Print a database file as a SQL script that both OceanBase and shoal can load
#[derive(Args)]
pub struct Dump {
    /// The database file to read
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    db: PathBuf,

    /// Dump only this database
    #[arg(short = 'D', long, value_name = "NAME")]
    database: Option<String>,

    /// Print only the definitions and any declared statistics, and leave out the rows
    #[arg(long)]
    no_data: bool,

    /// Keep table groups and DUPLICATE_SCOPE, which single-node OceanBase (seekdb) refuses
    #[arg(long)]
    placement: bool,

    /// Keep each table's definition as it is, even if OceanBase would refuse it
    #[arg(long)]
    verbatim: bool,

    /// The time zone that the script loads in, which a CHECK or a generated column may depend on
    #[arg(long, value_name = "OFFSET", default_value = DEFAULT_TIME_ZONE, allow_hyphen_values = true)]
    time_zone: String,

    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Dump {
    pub fn run(&self) -> Result<()> {
        // Read all the definitions before anything is printed.
        let database = self.cluster.start_existing(Some(&self.db))?;
        let mut session = database.session();
        let source: &mut dyn Connection = &mut session;
        let set_time_zone = set_time_zone(&self.time_zone);
        source.execute(&set_time_zone)?;
        let mut schemas = self.read_schemas(source)?;
        if !self.verbatim {
            for schema in &mut schemas {
                adapt_to_oceanbase(&database, schema)?;
            }
            warn_of_server_needs(&schemas);
        }

        // OceanBase lets a key wait for its parent only within one database.
        let mut late_keys = Vec::new();
        for table in schemas.iter_mut().flat_map(|schema| &mut schema.tables) {
            for key in foreign_keys::take(&mut table.definition, |key| key.is_qualified) {
                late_keys.push(key.add_statement(&table.qualified_name));
            }
        }

        // Try the definitions, which also finds an order for the views.
        let scratch = self.cluster.start(None)?.session();
        let mut trial = Trial::start(scratch, &set_time_zone, &schemas)?;
        let views = trial.create_views(schemas.iter().flat_map(|schema| &schema.views).collect());

        // The views come last, since one may read the tables of any database.
        print_prologue(&set_time_zone)?;
        for schema in &schemas {
            self.print_database(source, &mut trial, schema)?;
        }
        for statement in &late_keys {
            print_statement(&format!("\n{statement}"))?;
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

    /// Prints the statements that create one database, and that create and fill its tables.
    fn print_database(
        &self,
        source: &mut dyn Connection,
        trial: &mut Trial,
        schema: &Schema,
    ) -> Result<()> {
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
                print_rows(source, trial, schema, table)
                    .with_context(|| format!("Cannot dump {}", table.qualified_name))?;
            }
            let statistics = TableStatistics::declared(source, &schema.name, &table.name)?;
            for call in statistics.calls(&schema.name, &table.name) {
                print_statement(&call)?;
            }
        }
        Ok(())
    }
}

/// Replaces the tables' definitions with ones that OceanBase accepts, and says what that changes.
fn adapt_to_oceanbase(database: &Database, schema: &mut Schema) -> Result<()> {
    let mut definitions = database.portable_definitions(&schema.name)?;
    for table in &mut schema.tables {
        let name = &table.qualified_name;
        let outcome = definitions
            .remove(&table.name)
            .expect("every table has an entry");
        let portable = outcome.map_err(|error| {
            anyhow!(
                "Cannot dump {name}: {}; --verbatim dumps it for shoal alone",
                error.message()
            )
        })?;
        if !portable.changes.is_empty() {
            let changes = portable.changes.join("; ");
            warn(&format!(
                "{name} is changed so that OceanBase accepts it: {changes}"
            ));
        }
        table.definition = portable.sql;
    }
    Ok(())
}

fn print_rows(
    source: &mut dyn Connection,
    trial: &mut Trial,
    schema: &Schema,
    table: &Table,
) -> Result<()> {
    let mut longest = 0;
    trial.read_as_inserts(source, &schema.name, table, |insert| {
        longest = longest.max(insert.len());
        print_statement(insert)
    })?;

    if longest >= DEFAULT_PACKET_BYTES {
        warn(&format!(
            "to load {}, a server needs a max_allowed_packet above {longest}, and so above its default",
            table.qualified_name
        ));
    }
    Ok(())
}

/// Prints the statements that save the loading session's variables and then set them.
fn print_prologue(set_time_zone: &str) -> Result<()> {
    print_statement("SET NAMES utf8mb4")?;
    for name in CHANGED_VARIABLES {
        print_statement(&format!("SET @saved_{name} = @@{name}"))?;
    }
    print_statement(set_time_zone)?;
    print_statement(SET_CHECKS_OFF)?;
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
