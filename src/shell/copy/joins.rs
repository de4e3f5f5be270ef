//! Which columns refer to which tables. Partitioned schemas seldom declare foreign keys, so names count too.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::rows::literal;
use super::schema::{Schema, Table};
use crate::shell::backend::Session;

/// Columns of one table that refer to those of another. Tables are positions in the schema.
pub struct Join {
    pub child: usize,
    pub parent: usize,
    /// The child's column and the parent's.
    pub columns: Vec<(String, String)>,
}

/// The joins that the user gave, then foreign keys, then those that names suggest for the other columns.
pub fn find(session: &mut dyn Session, schema: &Schema, given: &[String]) -> Result<Vec<Join>> {
    let mut joins: Vec<Join> = given.iter().map(|text| parse(text, schema)).try_collect()?;
    joins.extend(declared(session, schema)?);
    let is_known = |guess: &Join| {
        let of_child = joins.iter().filter(|known| known.child == guess.child);
        of_child
            .flat_map(|known| &known.columns)
            .any(|(column, _)| *column == guess.columns[0].0)
    };
    let guesses = suggested(&schema.tables)
        .filter(|guess| !is_known(guess))
        .collect_vec();
    joins.extend(guesses);
    joins.retain(|join| join.child != join.parent);
    Ok(joins)
}

pub fn position(schema: &Schema, table: &str) -> Result<usize> {
    let found = schema
        .tables
        .iter()
        .position(|own| own.name.eq_ignore_ascii_case(table));
    found.with_context(|| format!("There is no table '{table}' in '{}'", schema.name))
}

fn parse(text: &str, schema: &Schema) -> Result<Join> {
    let form = "--join takes CHILD.COLUMN=PARENT.COLUMN";
    let side = |text: &str| -> Result<(usize, String)> {
        let (table, column) = text.trim().split_once('.').context(form)?;
        let at = position(schema, table)?;
        let found = schema.tables[at]
            .column(column)
            .with_context(|| format!("'{table}' has no column '{column}'"))?;
        Ok((at, found.name.clone()))
    };
    let (left, right) = text.split_once('=').context(form)?;
    let ((child, column), (parent, key)) = (side(left)?, side(right)?);
    Ok(Join {
        child,
        parent,
        columns: vec![(column, key)],
    })
}

fn declared(session: &mut dyn Session, schema: &Schema) -> Result<Vec<Join>> {
    let rows: Vec<[String; 5]> = session.texts(&format!(
        "SELECT table_name, constraint_name, referenced_table_name, column_name, referenced_column_name \
         FROM information_schema.key_column_usage WHERE table_schema = {0} AND referenced_table_schema = {0} \
         ORDER BY 1, 2, ordinal_position",
        literal(&schema.name)
    ))?;
    let joins = rows.chunk_by(|a, b| a[..2] == b[..2]).filter_map(|key| {
        let [child, _, parent, ..] = &key[0];
        let columns = key
            .iter()
            .map(|[.., column, referenced]| (column.clone(), referenced.clone()))
            .collect();
        Some(Join {
            child: position(schema, child).ok()?,
            parent: position(schema, parent).ok()?,
            columns,
        })
    });
    Ok(joins.collect())
}

fn suggested(tables: &[Table]) -> impl Iterator<Item = Join> {
    let columns = tables
        .iter()
        .enumerate()
        .flat_map(|(at, table)| table.columns.iter().map(move |own| (at, own)));
    columns.filter_map(|(child, column)| {
        let name = stem(&column.name);
        let owners = tables.iter().enumerate().filter_map(|(at, table)| {
            let key = identity(table)?;
            let is_namesake = is_named_after(&name, table);
            let matches = if stem(key) == "id" {
                is_namesake
            } else {
                stem(key) == name
            };
            matches.then_some((!is_namesake, at, key))
        });
        // `customers` owns `customer_id`, though `profiles` may have it for its key too.
        let (_, parent, key) = owners.min()?;
        Some(Join {
            child,
            parent,
            columns: vec![(column.name.clone(), key.into())],
        })
    })
}

/// The column that names a table's rows. A partitioned table's primary key often holds more than that.
fn identity(table: &Table) -> Option<&str> {
    if let [only] = &table.primary_key[..] {
        return Some(only);
    }
    let names_rows = |name: &&String| {
        stem(name) == "id"
            || is_named_after(&stem(name), table)
            || table
                .column(name)
                .is_some_and(|column| column.is_auto_increment)
    };
    table
        .primary_key
        .iter()
        .find(names_rows)
        .map(String::as_str)
}

/// A column's name without a table's initials: `l_orderkey` and `o_orderkey` are alike.
fn stem(column: &str) -> String {
    let short = column
        .split_once('_')
        .filter(|(initials, _)| initials.len() <= 2);
    short.map_or(column, |(_, rest)| rest).to_lowercase()
}

/// Whether `column` is to `table` as `category_id` is to `categories`.
fn is_named_after(column: &str, table: &Table) -> bool {
    let table = table.name.to_lowercase();
    column.strip_suffix("_id").is_some_and(|noun| {
        matches!(table.strip_prefix(noun), Some("" | "s" | "es"))
            || noun
                .strip_suffix('y')
                .is_some_and(|start| table.strip_prefix(start) == Some("ies"))
    })
}
