//! The script that makes a design's tables on an empty cluster.
//!
//! It makes the databases, the table groups and the tables, and places the tables. Foreign keys come
//! after all tables, so that they may form cycles, and views come last.
//!
//! Each statement is tried on an empty database of shoal's as it is written. That finds an order for
//! the views, and shows which keys and views need something that the script does not make.

use std::sync::Arc;

use itertools::Itertools;

use super::partitioning::partition_by;
use super::text::{
    ScriptText, alter_table, qualified_name, restore_variable, save_variable, table_name,
};
use super::{notes, placement};
use crate::catalog::{Catalog, Namespace, Relation, Table, TableSchema, View};
use crate::error::{Error, Result, bail};
use crate::session::{Database, Session};
use crate::types::quote_name;

/// The definitions are read under this mode, whatever the session's is. It allows dates with zeros in
/// them as defaults, and leaves quotation marks and backslashes their usual meanings.
const SET_SQL_MODE: &str = "SET sql_mode = 'STRICT_ALL_TABLES'";

/// Writes a script that creates `databases`, with their tables, table groups and views but no rows.
///
/// What OceanBase would refuse is adapted or left out, and a comment says so. It is an error if one of
/// the databases does not exist.
pub fn create_script(catalog: &Catalog, databases: &[String]) -> Result<String> {
    let databases: Vec<&str> = databases.iter().map(String::as_str).unique().collect();
    let mut writer = Writer::new()?;

    // The script sets what the definitions depend on, and restores it at its end.
    writer.body.blank_line();
    writer.run("SET NAMES utf8mb4")?;
    writer.run(&save_variable("sql_mode"))?;
    writer.run(SET_SQL_MODE)?;
    for &name in &databases {
        writer.create_database(name, catalog.database(name)?)?;
    }
    let features = writer.place_tables(catalog)?;
    writer.add_foreign_keys();
    writer.create_views(catalog, &databases);
    writer.body.section(&[restore_variable("sql_mode")]);

    let mut script = ScriptText::default();
    script.paragraph(
        "This script creates the tables, without rows, on a cluster that does not have them yet.",
    );
    notes::versions(&mut script, features);
    notes::list(
        &mut script,
        "Adapted: OceanBase would refuse these definitions as they were. Where a column is shortened, \
         check that production's values fit.",
        &writer.adapted,
    );
    notes::list(
        &mut script,
        "Left out: The script does not create these.",
        &writer.left_out,
    );
    notes::ranges(&mut script, writer.tables.iter().map(|schema| &**schema));
    notes::balancing(&mut script, features);
    script.append(writer.body);
    Ok(script.finish())
}

struct Writer {
    body: ScriptText,
    /// This session has run the statements so far.
    scratch: Session,
    /// The tables that have been created, with the placement and the foreign keys that they are to get.
    tables: Vec<Arc<TableSchema>>,
    /// A line for each change to a definition.
    adapted: Vec<String>,
    /// A line for each table, foreign key or view that is not created, with the reason.
    left_out: Vec<String>,
}

/// A view, with the names under which the catalog keeps it.
struct NamedView<'a> {
    database: &'a str,
    name: &'a str,
    view: &'a View,
}

impl Writer {
    fn new() -> Result<Self> {
        Ok(Self {
            body: ScriptText::default(),
            scratch: Database::new(1, 1)?.session(),
            tables: Vec::new(),
            adapted: Vec::new(),
            left_out: Vec::new(),
        })
    }

    /// Adds a statement to the script, if it succeeds.
    fn run(&mut self, sql: &str) -> Result<()> {
        self.scratch.query(sql)?;
        self.body.statement(sql);
        Ok(())
    }

    fn leave_out(&mut self, what: &str, error: &Error) {
        self.left_out.push(format!("{what}: {}", error.message()));
    }

    /// Creates a database and its tables, without their placement and their foreign keys.
    fn create_database(&mut self, name: &str, namespace: &Namespace) -> Result<()> {
        let statement = namespace.create_statement(name);
        self.body.blank_line();
        self.run(&statement.replacen("DATABASE", "DATABASE IF NOT EXISTS", 1))?;
        self.run(&format!("USE {}", quote_name(name)))?;

        for (table, outcome) in namespace.portable_tables() {
            let full_name = qualified_name(name, &table);
            let created = outcome.and_then(|portable| {
                self.create_table(&portable.table)?;
                Ok(portable.changes)
            });
            match created {
                Ok(changes) => {
                    let lines = changes.iter().map(|text| format!("{full_name}: {text}"));
                    self.adapted.extend(lines);
                }
                Err(error) => self.leave_out(&format!("the table {full_name}"), &error),
            }
        }
        Ok(())
    }

    fn create_table(&mut self, table: &Table) -> Result<()> {
        let mut bare = table.clone();
        let schema = Arc::make_mut(&mut bare.schema);
        schema.foreign_keys.clear();
        schema.table_group = None;
        schema.duplicate = false;

        let statement = bare.create_statement_with(partition_by);
        self.scratch.query(&statement)?;
        self.body.section(&[statement]);
        self.tables.push(table.schema.clone());
        Ok(())
    }

    /// Makes the table groups that the tables are in, fills them, and then duplicates tables.
    fn place_tables(&mut self, catalog: &Catalog) -> Result<notes::Features> {
        let mut grouping = Vec::new();
        for (group, &sharding) in &catalog.table_groups {
            let is_member = |schema: &&Arc<TableSchema>| schema.table_group.as_ref() == Some(group);
            let members: Vec<_> = self.tables.iter().filter(is_member).collect();
            if !members.is_empty() {
                grouping.push(placement::create_group(group, sharding));
            }
            for schema in members {
                grouping.push(placement::join_group(schema, group));
            }
        }
        let duplicates = self.tables.iter().filter(|schema| schema.duplicate);
        let duplication: Vec<String> = duplicates
            .map(|schema| placement::set_duplicate_scope(schema))
            .collect();

        for statements in [&grouping, &duplication] {
            for statement in statements {
                self.scratch.query(statement)?;
            }
            self.body.section(statements);
        }
        Ok(notes::Features {
            table_groups: !grouping.is_empty(),
            duplicate_tables: !duplication.is_empty(),
        })
    }

    /// Adds the foreign keys. With the checks on, shoal refuses the keys that OceanBase does.
    fn add_foreign_keys(&mut self) {
        let mut statements = Vec::new();
        for schema in self.tables.clone() {
            for key in &schema.foreign_keys {
                let action = format!("ADD {}", key.qualified_definition(&schema));
                let statement = alter_table(&schema, &action);
                match self.scratch.query(&statement) {
                    Ok(_) => statements.push(statement),
                    Err(error) => {
                        let name = quote_name(&key.name);
                        let what = format!("the foreign key {name} of {}", table_name(&schema));
                        self.leave_out(&what, &error);
                    }
                }
            }
        }
        self.body.section(&statements);
    }

    /// Creates the views. One may read another, so each round tries again those that failed, until a
    /// round creates none.
    fn create_views(&mut self, catalog: &Catalog, databases: &[&str]) {
        let mut pending = Vec::new();
        for named in catalog.relations() {
            if let Relation::View(view) = named.relation
                && databases.contains(&named.database)
            {
                pending.push(NamedView {
                    database: named.database,
                    name: named.name,
                    view,
                });
            }
        }

        loop {
            let count = pending.len();
            let mut errors = Vec::new();
            pending.retain(|view| match self.create_view(view, databases) {
                Ok(()) => false,
                Err(error) => {
                    errors.push(error);
                    true
                }
            });

            if pending.len() == count {
                for (view, error) in pending.iter().zip(&errors) {
                    let name = qualified_name(view.database, view.name);
                    self.leave_out(&format!("the view {name}"), error);
                }
                return;
            }
        }
    }

    fn create_view(&mut self, named: &NamedView, databases: &[&str]) -> Result<()> {
        let qualifier = format!("VIEW {}.", quote_name(named.database));
        let statement = named.view.create_statement(named.name);
        let statement = statement.replacen("VIEW ", &qualifier, 1);

        // The query finds its tables in the database that was current when the view was made. If the
        // script lacks that one, only a query that names its tables in full means the same elsewhere.
        let current = match named.view.default_database.as_deref() {
            Some(original) if databases.contains(&original) => original,
            _ => {
                self.check_without_database(&named.view.query)?;
                named.database
            }
        };

        let statements = [format!("USE {}", quote_name(current)), statement];
        for statement in &statements {
            self.scratch.query(statement)?;
        }
        self.body.section(&statements);
        Ok(())
    }

    /// Fails if a query depends on the current database, by running it in one that has no user's tables.
    fn check_without_database(&mut self, query: &str) -> Result<()> {
        self.scratch.query("USE information_schema")?;
        if self.scratch.query(&format!("EXPLAIN {query}")).is_err() {
            bail!(
                NoSuchTable,
                "it needs a table or a view that is not created"
            );
        }
        Ok(())
    }
}
