//! Finds the references between a database's tables, which a sample follows.
//!
//! Partitioned schemas seldom declare foreign keys, so references are also guessed from names:
//! `orders.customer_id` refers to `customers.id`, and `l_orderkey` refers to `o_orderkey`.

use anyhow::{Context, Result};

use super::rows::string_literal;
use super::schema::{Schema, Table};
use crate::shell::backend::Connection;

const JOIN_USAGE: &str = "--join takes CHILD.COLUMN=PARENT.COLUMN";
/// A column's prefix of at most this many bytes is taken for its table's initials, as in
/// `ps_partkey`.
const MAX_INITIALS: usize = 2;

/// Says that some columns of a child table hold keys of a parent table, as a foreign key does.
pub struct Reference {
    /// The child's position in the schema's list of tables.
    pub child: usize,
    /// The parent's position in that list.
    pub parent: usize,
    pub columns: Vec<ColumnPair>,
}

/// The name of a child's column, and the name of the parent's column that it refers to.
pub struct ColumnPair {
    pub child: String,
    pub parent: String,
}

/// Returns the references that `--join` gave, then the foreign keys, and then those that names
/// suggest for the remaining columns. A table's references to itself are left out.
pub fn find(
    source: &mut dyn Connection,
    schema: &Schema,
    join_options: &[String],
) -> Result<Vec<Reference>> {
    let mut references = Vec::new();
    for text in join_options {
        references.push(parse_join_option(text, schema)?);
    }
    references.extend(foreign_keys(source, schema)?);

    let guesses = guess_from_names(&schema.tables, &references);
    references.extend(guesses);
    references.retain(|reference| reference.child != reference.parent);
    Ok(references)
}

/// Parses `CHILD.COLUMN=PARENT.COLUMN`.
fn parse_join_option(text: &str, schema: &Schema) -> Result<Reference> {
    let (left, right) = text.split_once('=').context(JOIN_USAGE)?;
    let (child, child_column) = resolve_column(left, schema)?;
    let (parent, parent_column) = resolve_column(right, schema)?;
    let pair = ColumnPair {
        child: child_column,
        parent: parent_column,
    };
    Ok(Reference {
        child,
        parent,
        columns: vec![pair],
    })
}

/// Looks up `TABLE.COLUMN`. Returns the table's position, and the column's name as the table spells
/// it.
fn resolve_column(text: &str, schema: &Schema) -> Result<(usize, String)> {
    let (table_name, column_name) = text.trim().split_once('.').context(JOIN_USAGE)?;
    let position = schema.table_position(table_name)?;
    let column = schema.tables[position]
        .column(column_name)
        .with_context(|| format!("'{table_name}' has no column '{column_name}'"))?;
    Ok((position, column.name.clone()))
}

/// Reads the foreign keys between the schema's tables.
fn foreign_keys(source: &mut dyn Connection, schema: &Schema) -> Result<Vec<Reference>> {
    let database = string_literal(&schema.name);
    let rows: Vec<[String; 5]> = source.query_text(&format!(
        "SELECT table_name, constraint_name, referenced_table_name, column_name, referenced_column_name \
         FROM information_schema.key_column_usage \
         WHERE table_schema = {database} AND referenced_table_schema = {database} \
         ORDER BY 1, 2, ordinal_position"
    ))?;

    // A key has a row for each of its columns, and those rows share a table and a constraint name.
    let mut references = Vec::new();
    for key_rows in rows.chunk_by(|a, b| a[..2] == b[..2]) {
        let [child_name, _, parent_name, ..] = &key_rows[0];
        let columns = key_rows.iter().map(|[.., child, parent]| ColumnPair {
            child: child.clone(),
            parent: parent.clone(),
        });

        // Either table may have been excluded from the schema.
        if let Ok(child) = schema.table_position(child_name)
            && let Ok(parent) = schema.table_position(parent_name)
        {
            references.push(Reference {
                child,
                parent,
                columns: columns.collect(),
            });
        }
    }
    Ok(references)
}

/// Guesses a reference for each column that is not part of a `known` one.
fn guess_from_names(tables: &[Table], known: &[Reference]) -> Vec<Reference> {
    let mut guesses = Vec::new();
    for (child, table) in tables.iter().enumerate() {
        for column in &table.columns {
            let is_known = known
                .iter()
                .filter(|reference| reference.child == child)
                .flat_map(|reference| &reference.columns)
                .any(|pair| pair.child == column.name);
            if !is_known && let Some(guess) = guess_reference(tables, child, &column.name) {
                guesses.push(guess);
            }
        }
    }
    guesses
}

/// Guesses which table a column of the table `child` refers to.
fn guess_reference(tables: &[Table], child: usize, column: &str) -> Option<Reference> {
    let column_stem = stem(column);
    let mut first_match = None;
    for (parent, table) in tables.iter().enumerate() {
        let Some(key) = identifying_column(table) else {
            continue;
        };

        // The column has to have the key's name. If that is just `id`, it has to have the table's.
        let is_named_after_table = is_named_after(&column_stem, table);
        let key_stem = stem(key);
        let is_match = if key_stem == "id" {
            is_named_after_table
        } else {
            key_stem == column_stem
        };
        if !is_match {
            continue;
        }

        // The table that the column is named after wins: `customer_id` refers to `customers`,
        // though `profiles` may have it for its key too. Otherwise the first match does.
        let pair = ColumnPair {
            child: column.into(),
            parent: key.into(),
        };
        let reference = Reference {
            child,
            parent,
            columns: vec![pair],
        };
        if is_named_after_table {
            return Some(reference);
        }
        first_match = first_match.or(Some(reference));
    }
    first_match
}

/// Returns the column by which other tables would refer to this one. A partitioned table's primary
/// key often has more columns than that, since it must include the partitioning columns.
fn identifying_column(table: &Table) -> Option<&str> {
    if let [only] = &table.primary_key[..] {
        return Some(only);
    }
    for name in &table.primary_key {
        let name_stem = stem(name);
        let is_auto_increment = table
            .column(name)
            .is_some_and(|column| column.is_auto_increment);
        if name_stem == "id" || is_named_after(&name_stem, table) || is_auto_increment {
            return Some(name);
        }
    }
    None
}

/// Returns a column's name in lower case and without its table's initials, so that `l_orderkey` and
/// `o_orderkey` both give `orderkey`.
fn stem(column: &str) -> String {
    match column.split_once('_') {
        Some((initials, rest)) if initials.len() <= MAX_INITIALS => rest.to_lowercase(),
        _ => column.to_lowercase(),
    }
}

/// Whether a column's stem is a table's name followed by `_id`. The table's name may be a plural,
/// so `category_id` is named after `categories`.
fn is_named_after(column_stem: &str, table: &Table) -> bool {
    let Some(noun) = column_stem.strip_suffix("_id") else {
        return false;
    };
    let table_name = table.name.to_lowercase();
    if matches!(table_name.strip_prefix(noun), Some("" | "s" | "es")) {
        return true;
    }
    noun.strip_suffix('y')
        .is_some_and(|start| table_name.strip_prefix(start) == Some("ies"))
}
