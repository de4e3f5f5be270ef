//! A database file as a script.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};

use super::schema::{self, Schema, View};
use super::{SET_SQL_MODE, SET_TIME_ZONE, rows};
use crate::shell::backend::Session;
use crate::shell::diagnostic::warn;
use crate::shell::options::ClusterOptions;
use crate::shell::terminal;
use crate::shell::token::quote_name;

const SYSTEM_DATABASES: [&str; 2] = ["information_schema", "sys"];

/// The variables that the script sets, and puts back at its end.
const CHANGED_VARIABLES: [&str; 2] = ["time_zone", "sql_mode"];

/// Print schema, partitioning and rows as a script that OceanBase and shoal both load
#[derive(Args)]
pub struct Dump {
    /// The database file to read
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    db: PathBuf,

    /// Only this database
    #[arg(short = 'D', long, value_name = "NAME")]
    database: Option<String>,

    /// Leave out the rows
    #[arg(long)]
    no_data: bool,

    /// Keep table groups and duplicated tables, which single-node OceanBase (seekdb) refuses
    #[arg(long)]
    placement: bool,

    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Dump {
    pub fn run(&self) -> Result<()> {
        let source: &mut dyn Session = &mut self.cluster.start_existing(Some(&self.db))?.session();
        source.execute(SET_TIME_ZONE)?;
        let schemas = self.schemas(source)?;
        let views = self.ordered_views(&schemas)?;

        print("SET NAMES utf8mb4")?;
        CHANGED_VARIABLES
            .iter()
            .try_for_each(|name| print(&format!("SET @saved_{name} = @@{name}")))?;
        print(SET_TIME_ZONE)?;
        print(SET_SQL_MODE)?;
        for schema in &schemas {
            self.print_tables(source, schema)?;
        }
        for view in views {
            print(&format!("\nUSE {}", quote_name(&view.database)))?;
            print(&view.definition)?;
        }
        CHANGED_VARIABLES
            .iter()
            .try_for_each(|name| print(&format!("SET {name} = @saved_{name}")))?;

        let mut tables = schemas.iter().flat_map(|schema| &schema.tables);
        if !self.placement && tables.any(|table| table.placement().next().is_some()) {
            warn("TABLEGROUP and DUPLICATE_SCOPE are left out; --placement keeps them");
        }
        Ok(())
    }

    fn schemas(&self, source: &mut dyn Session) -> Result<Vec<Schema>> {
        if let Some(name) = &self.database {
            return Ok(vec![Schema::read(source, name, &[])?]);
        }
        let mut schemas = Vec::new();
        for [name] in source.texts("SHOW DATABASES")? {
            if !SYSTEM_DATABASES.contains(&name.as_str()) {
                schemas.push(Schema::read(source, &name, &[])?);
            }
        }
        // Every file starts with this one, and a server's user may have no right to create it.
        schemas.retain(|schema| {
            schema.name != "test" || !schema.tables.is_empty() || !schema.views.is_empty()
        });
        Ok(schemas)
    }

    /// The views in an order that loads, found by loading them over empty tables.
    fn ordered_views<'a>(&self, schemas: &'a [Schema]) -> Result<Vec<&'a View>> {
        let scratch: &mut dyn Session = &mut self.cluster.start(None)?.session();
        for schema in schemas {
            scratch.execute(&schema.definition)?;
            scratch.execute(&format!("USE {}", quote_name(&schema.name)))?;
            for table in &schema.tables {
                scratch.execute(&table.definition_without_placement())?;
            }
        }
        Ok(schema::create_views(
            scratch,
            schemas.iter().flat_map(|schema| &schema.views).collect(),
        ))
    }

    fn print_tables(&self, source: &mut dyn Session, schema: &Schema) -> Result<()> {
        print(&format!("\n{}", schema.definition))?;
        print(&format!("USE {}", quote_name(&schema.name)))?;
        if self.placement {
            schema
                .table_groups(source)?
                .iter()
                .try_for_each(|group| print(group))?;
        }
        for table in &schema.tables {
            let definition = if self.placement {
                table.definition.clone()
            } else {
                table.definition_without_placement()
            };
            print(&format!("\n{definition}"))?;
            if !self.no_data {
                rows::read(source, table, "TRUE", |insert, _| print(insert))?;
            }
        }
        Ok(())
    }
}

fn print(statement: &str) -> Result<()> {
    let shown = if *terminal::ATTACHED {
        terminal::visible(statement)
    } else {
        statement.into()
    };
    terminal::write(format!("{shown};\n").as_bytes()).context("Cannot write the dump")
}
