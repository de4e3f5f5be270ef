//! Reads the definitions in a database, using only statements that shoal, OceanBase and MySQL all
//! answer.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::requote::repair_quoting;
use super::rows::{Notation, string_literal};
use crate::shell::backend::{Connection, SqlError};
use crate::shell::diagnostic::warn;
use crate::shell::token::{self, Token, TokenKind, quote_name};

/// One database, with its tables and its views in order of name.
pub struct Schema {
    pub name: String,
    /// Its CREATE DATABASE IF NOT EXISTS statement.
    pub definition: String,
    pub tables: Vec<Table>,
    pub views: Vec<View>,
}

pub struct Table {
    pub name: String,
    /// The database's name and the table's, each in backticks, with a dot between them.
    pub qualified_name: String,
    /// Its CREATE TABLE statement.
    pub definition: String,
    pub columns: Vec<TableColumn>,
    /// The names of the primary key's columns. This is empty if the table has no primary key.
    pub primary_key: Vec<String>,
}

pub struct TableColumn {
    pub name: String,
    pub notation: Notation,
    pub is_nullable: bool,
    pub is_generated: bool,
    pub is_auto_increment: bool,
    /// Whether it is an ENUM or a SET.
    pub has_members: bool,
}

pub struct View {
    pub database: String,
    pub name: String,
    /// Its CREATE VIEW statement.
    pub definition: String,
}

/// An option in a table's definition that says which servers hold the table, as `TABLEGROUP = 'g'`
/// and `DUPLICATE_SCOPE = 'cluster'` do.
pub struct PlacementOption<'a> {
    name: Token<'a>,
    value: Token<'a>,
}

impl Schema {
    /// Reads a database, with all of its tables and views except those in `excluded`.
    pub fn read(source: &mut dyn Connection, name: &str, excluded: &[String]) -> Result<Self> {
        let mut schema = Self {
            name: name.into(),
            definition: database_definition(source, name)?,
            tables: Vec::new(),
            views: Vec::new(),
        };

        // OceanBase's SHOW TABLES fails on a database with a backtick in its name.
        let mut listed: Vec<[String; 2]> = source.query_text(&format!(
            "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = {}",
            string_literal(name)
        ))?;
        for excluded_name in excluded {
            let position = listed
                .iter()
                .position(|[table_name, _]| table_name.eq_ignore_ascii_case(excluded_name))
                .with_context(|| format!("There is no table '{excluded_name}' to exclude"))?;
            listed.remove(position);
        }

        // Read them in order of name, whatever order the server listed them in.
        listed.sort();
        for [table_name, table_type] in listed {
            schema
                .read_object(source, &table_name, &table_type)
                .with_context(|| format!("Cannot read '{table_name}'"))?;
        }
        Ok(schema)
    }

    /// Adds a table or a view to the schema. A view that cannot be read, or an object of any other
    /// type, is left out with a warning.
    fn read_object(
        &mut self,
        source: &mut dyn Connection,
        name: &str,
        table_type: &str,
    ) -> Result<(), SqlError> {
        let qualified_name = format!("{}.{}", quote_name(&self.name), quote_name(name));
        match table_type {
            "BASE TABLE" => self.tables.push(Table::read(source, name, qualified_name)?),
            "VIEW" => match show_create(source, "VIEW", &qualified_name) {
                Ok(definition) => self.views.push(View {
                    database: self.name.clone(),
                    name: name.into(),
                    definition,
                }),
                Err(error) if error.is_connection_lost() => return Err(error),
                Err(error) => warn_view_left_out(name, &error),
            },
            _ => warn(&format!(
                "'{name}' is left out: its table type is {table_type}"
            )),
        }
        Ok(())
    }

    /// Returns the position in `tables` of the table with this name, in any case.
    pub fn table_position(&self, name: &str) -> Result<usize> {
        self.tables
            .iter()
            .position(|table| table.name.eq_ignore_ascii_case(name))
            .with_context(|| format!("There is no table '{name}' in '{}'", self.name))
    }

    /// Returns a CREATE TABLEGROUP statement for each table group that one of the tables is in.
    pub fn table_group_definitions(&self, source: &mut dyn Connection) -> Result<Vec<String>> {
        let names: Vec<String> = self
            .tables
            .iter()
            .flat_map(Table::placement_options)
            .filter(|option| option.name.is("TABLEGROUP"))
            .map(|option| option.value.unquoted())
            .unique()
            .collect();

        // MySQL and seekdb have no table groups, and would refuse SHOW TABLEGROUPS.
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let listed: Vec<[String; 4]> = source.query_text("SHOW TABLEGROUPS")?;

        // The fourth column of the listing, if the server has it, is the SHARDING option.
        let mut definitions = Vec::new();
        for name in names {
            let mut definition = format!("CREATE TABLEGROUP IF NOT EXISTS {}", quote_name(&name));
            let row = listed
                .iter()
                .find(|[listed_name, .., sharding]| *listed_name == name && !sharding.is_empty());
            if let Some([.., sharding]) = row {
                definition += &format!(" SHARDING = {}", string_literal(sharding));
            }
            definitions.push(definition);
        }
        Ok(definitions)
    }
}

impl Table {
    fn read(
        source: &mut dyn Connection,
        name: &str,
        qualified_name: String,
    ) -> Result<Self, SqlError> {
        let definition = repair_quoting(show_create(source, "TABLE", &qualified_name)?);
        let columns = read_columns(source, &qualified_name)?;
        let primary_key = read_primary_key(source, &qualified_name)?;
        Ok(Self {
            name: name.into(),
            qualified_name,
            definition,
            columns,
            primary_key,
        })
    }

    /// Finds the placement options in the table's definition.
    pub fn placement_options(&self) -> Vec<PlacementOption<'_>> {
        // Table options stand outside all parentheses, where a column's name cannot be mistaken for
        // one.
        let mut depth = 0;
        let mut top_level = Vec::new();
        for token in token::significant(&self.definition) {
            if token.is("(") {
                depth += 1;
            } else if token.is(")") {
                depth -= 1;
            }
            if depth == 0 {
                top_level.push(token);
            }
        }

        let mut options = Vec::new();
        for (name, _equals, value) in top_level.into_iter().tuple_windows() {
            if name.is("TABLEGROUP DUPLICATE_SCOPE") && value.kind == TokenKind::String {
                options.push(PlacementOption { name, value });
            }
        }
        options
    }

    pub fn definition_without_placement(&self) -> String {
        // Each option is cut with the space before it. Going backwards keeps the earlier offsets
        // valid.
        let mut definition = self.definition.clone();
        for option in self.placement_options().iter().rev() {
            let start = self.definition[..option.name.start].trim_end().len();
            definition.replace_range(start..option.value.end(), "");
        }
        definition
    }

    /// Finds a column by its name, in any case.
    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns
            .iter()
            .find(|column| column.name.eq_ignore_ascii_case(name))
    }
}

fn read_columns(source: &mut dyn Connection, table: &str) -> Result<Vec<TableColumn>, SqlError> {
    let rows = source.query_text(&format!("SHOW COLUMNS FROM {table}"))?;
    let mut columns = Vec::new();
    for [name, column_type, nullable, _key, _default, extra] in rows {
        columns.push(TableColumn {
            name,
            notation: Notation::for_type(&column_type),
            is_nullable: nullable == "YES",
            // The space keeps out MySQL's DEFAULT_GENERATED, which marks only a default expression.
            is_generated: extra.contains(" GENERATED"),
            is_auto_increment: extra.contains("auto_increment"),
            has_members: column_type.starts_with("enum(") || column_type.starts_with("set("),
        });
    }
    Ok(columns)
}

fn read_primary_key(source: &mut dyn Connection, table: &str) -> Result<Vec<String>, SqlError> {
    let rows = source.query_text(&format!("SHOW INDEX FROM {table}"))?;
    let mut columns = Vec::new();
    for [_table, _non_unique, key_name, _sequence, column] in rows {
        if key_name == "PRIMARY" {
            columns.push(column);
        }
    }
    Ok(columns)
}

fn database_definition(source: &mut dyn Connection, name: &str) -> Result<String, SqlError> {
    let quoted_name = quote_name(name);
    let shown = show_create(source, "DATABASE", &quoted_name)?;
    // OceanBase does not escape the name, so only the options after it are taken.
    let options = shown.rsplit_once('`').map_or("", |(_, options)| options);
    Ok(format!(
        "CREATE DATABASE IF NOT EXISTS {quoted_name}{options}"
    ))
}

/// Runs SHOW CREATE on a DATABASE, TABLE or VIEW whose name is already quoted.
pub fn show_create(
    source: &mut dyn Connection,
    kind: &str,
    name: &str,
) -> Result<String, SqlError> {
    let row = source
        .query_text(&format!("SHOW CREATE {kind} {name}"))?
        .pop();
    Ok(row
        .map(|[_name, definition]| definition)
        .unwrap_or_default())
}

/// Creates views, and returns them in the order that worked.
///
/// One view may read another, so each round tries again those that failed, until a round creates
/// none. The views that remain are left out with a warning.
pub fn create_views<'a>(target: &mut dyn Connection, mut pending: Vec<&'a View>) -> Vec<&'a View> {
    let mut created = Vec::new();
    loop {
        let mut failures = Vec::new();
        for &view in &pending {
            match create_view(target, view) {
                Ok(()) => created.push(view),
                Err(error) => failures.push((view, error)),
            }
        }

        if failures.len() == pending.len() {
            for (view, error) in failures {
                warn_view_left_out(&view.name, &error);
            }
            return created;
        }
        pending = failures.into_iter().map(|(view, _)| view).collect();
    }
}

fn create_view(target: &mut dyn Connection, view: &View) -> Result<(), SqlError> {
    target.use_database(&view.database)?;
    target.execute(&view.definition)?;
    Ok(())
}

fn warn_view_left_out(name: &str, error: &SqlError) {
    warn(&format!("the view '{name}' is left out: {}", error.message));
}
