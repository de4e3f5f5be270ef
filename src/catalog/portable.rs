//! Adapts tables' definitions to what OceanBase accepts, which is less than shoal does.
//!
//! A definition is changed only in ways that keep its rows and the answers to queries. One that
//! would need any other change is an error.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::{ColumnFit, ForeignKey, KeyKind, Namespace, Relation, Table, TableSchema, widths};
use crate::error::{Result, bail};
use crate::scanner::{Scanner, VersionComments};
use crate::types::{TextForm, Type, same_name};

const MAX_KEY_COLUMNS: usize = 64;
const MAX_COLUMN_COMMENT_CHARACTERS: usize = 1024;

/// The column that OceanBase adds to a table with no primary key.
const HIDDEN_KEY_COLUMN: &str = "__pk_increment";

/// The functions that OceanBase allows in neither a CHECK nor a generated column.
const DISALLOWED_FUNCTIONS: &str = "connection_id curdate current_user curtime database \
    last_insert_id now rand sysdate unix_timestamp user utc_date utc_time utc_timestamp uuid";

/// The functions among those that are written without parentheses too.
const DISALLOWED_KEYWORDS: &str =
    "current_date current_time current_timestamp localtime localtimestamp";

/// A table's definition in a form that OceanBase accepts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PortableDefinition {
    /// The CREATE TABLE statement.
    pub sql: String,
    /// A sentence for each way in which that differs from the table's own definition.
    pub changes: Vec<String>,
}

/// A table whose schema OceanBase accepts.
pub struct PortableTable {
    pub table: Table,
    /// A sentence for each way in which the schema differs from the table's own.
    pub changes: Vec<String>,
}

impl Namespace {
    /// Adapts the definition of each table, and returns the outcomes by the tables' names.
    pub fn portable_definitions(&self) -> BTreeMap<String, Result<PortableDefinition>> {
        let write = |portable: PortableTable| PortableDefinition {
            sql: portable.table.create_statement(),
            changes: portable.changes,
        };
        let outcomes = self.portable_tables().into_iter();
        outcomes
            .map(|(name, outcome)| (name, outcome.map(write)))
            .collect()
    }

    /// Adapts the schema of each table, and returns the outcomes by the tables' names.
    pub fn portable_tables(&self) -> BTreeMap<String, Result<PortableTable>> {
        let mut check_names = HashSet::new();
        let mut adapted = BTreeMap::new();
        for (name, relation) in &self.relations {
            if let Relation::Table(table) = relation {
                adapted.insert(name.to_string(), adapt(table, &mut check_names));
            }
        }

        // The foreign keys come last, since they depend on what has become of both their tables.
        let adapt_foreign_keys = |(table, changes): &(Table, Vec<String>)| {
            let mut table = table.clone();
            let mut changes = changes.clone();
            let child = table.schema.clone();
            Arc::make_mut(&mut table.schema).foreign_keys.retain(|key| {
                let is_refused = match adapted.get(&key.parent.name) {
                    Some(Ok((parent, _))) if key.parent.database == child.database => {
                        !suits(&child, key, &parent.schema)
                    }
                    _ => false,
                };
                if is_refused {
                    changes.push(format!(
                        "the foreign key '{}' does not suit its parent, and is left out; to keep it, give \
                         its columns the types and lengths of the parent's, and the parent an index on them",
                        key.name
                    ));
                }
                !is_refused
            });
            PortableTable { table, changes }
        };
        let outcomes = adapted.iter().map(|(name, outcome)| {
            (
                name.clone(),
                outcome
                    .as_ref()
                    .map(adapt_foreign_keys)
                    .map_err(Clone::clone),
            )
        });
        outcomes.collect()
    }
}

/// Whether OceanBase would let a foreign key of `child` refer to `parent`.
fn suits(child: &TableSchema, key: &ForeignKey, parent: &TableSchema) -> bool {
    let Some(positions) = parent.column_positions(&key.parent_columns) else {
        return false;
    };
    let fits = |(&own, &referenced): (&usize, &usize)| {
        ColumnFit::of(child.columns[own].ty, parent.columns[referenced].ty) == ColumnFit::Good
    };
    key.columns.iter().zip(&positions).all(fits) && parent.index_on(&positions).is_some()
}

/// Returns a copy of the table with an adapted schema, and a sentence for each change.
///
/// `check_names` has the names of the CHECK constraints in the database so far, in lower case.
fn adapt(table: &Table, check_names: &mut HashSet<String>) -> Result<(Table, Vec<String>)> {
    check_column_names(&table.schema)?;
    check_expressions(&table.schema)?;

    // Adapt a copy of the schema. The keys come first, since fitting them may narrow the row.
    let mut schema = TableSchema::clone(&table.schema);
    let mut changes = Vec::new();
    adapt_keys(&mut schema, table, &mut changes)?;
    let all_columns: Vec<usize> = (0..schema.columns.len()).collect();
    if !widths::fit_row(&mut schema, table, &all_columns) {
        bail!(NotSupported, "its row is wider than OceanBase's 1.5 MiB");
    }
    for (old, new) in table.schema.columns.iter().zip(&schema.columns) {
        if old.ty != new.ty {
            changes.push(format!("'{}' becomes {}", new.name, new.ty));
        }
    }
    adapt_column_attributes(&mut schema, &mut changes);
    rename_repeated_checks(&mut schema, check_names, &mut changes);

    let mut adapted = table.clone();
    adapted.schema = Arc::new(schema);
    Ok((adapted, changes))
}

fn check_column_names(schema: &TableSchema) -> Result<()> {
    for column in &schema.columns {
        let name = &column.name;
        if name.ends_with(' ') || same_name(name, HIDDEN_KEY_COLUMN) {
            bail!(NotSupported, "OceanBase refuses the column name '{name}'");
        }
    }
    Ok(())
}

fn check_expressions(schema: &TableSchema) -> Result<()> {
    for column in &schema.columns {
        if let Some(generation) = &column.generated
            && let Some(function) = disallowed_function(&generation.sql)
        {
            let name = &column.name;
            bail!(
                NotSupported,
                "OceanBase refuses {function} in the generated column '{name}'"
            );
        }
    }

    let auto_increment = schema.columns.iter().find(|column| column.auto_increment);
    for check in &schema.checks {
        let name = &check.name;
        if let Some(function) = disallowed_function(&check.condition) {
            bail!(
                NotSupported,
                "OceanBase refuses {function} in the CHECK '{name}'"
            );
        }
        if let Some(column) = auto_increment
            && tokens(&check.condition)
                .any(|token| same_name(token.trim_matches('`'), &column.name))
        {
            bail!(
                NotSupported,
                "OceanBase refuses an AUTO_INCREMENT column in the CHECK '{name}'"
            );
        }
    }
    Ok(())
}

fn disallowed_function(expression: &str) -> Option<&str> {
    let is_in = |list: &str, token: &str| list.split(' ').any(|word| same_name(word, token));
    let mut tokens = tokens(expression).peekable();
    while let Some(token) = tokens.next() {
        let is_call = tokens.peek() == Some(&"(");
        if is_in(DISALLOWED_KEYWORDS, token) || (is_call && is_in(DISALLOWED_FUNCTIONS, token)) {
            return Some(token);
        }
    }
    None
}

/// Cuts SQL into its lexemes, without the spaces. Strings and names keep their quotation marks.
fn tokens(sql: &str) -> impl Iterator<Item = &str> {
    let lexemes = Scanner::new(VersionComments::Skip).lexemes(sql.as_bytes());
    lexemes
        .map(|lexeme| &sql[lexeme.range()])
        .filter(|text| !text.trim().is_empty())
}

fn adapt_keys(schema: &mut TableSchema, table: &Table, changes: &mut Vec<String>) -> Result<()> {
    for mut index in std::mem::take(&mut schema.indexes) {
        // An index that is not unique changes no answer, so no column is shortened for its sake.
        let has_few_columns = index.columns.len() <= MAX_KEY_COLUMNS;
        let name = &index.name;
        if index.kind == KeyKind::NonUnique {
            if !has_few_columns || !widths::key_fits(schema, &index.columns) {
                changes.push(format!("the index '{name}' is too long, and is left out"));
                continue;
            }
        } else if !has_few_columns || !widths::fit_key(schema, table, &index.columns) {
            bail!(
                NotSupported,
                "the key '{name}' is longer than OceanBase allows"
            );
        }

        // A primary key may have neither a prefix nor a generated column, but a unique key may.
        let has_derived_part = index.columns.iter().any(|column| {
            column.prefix.is_some() || schema.columns[column.position].generated.is_some()
        });
        if index.kind == KeyKind::Primary && has_derived_part {
            index.kind = KeyKind::Unique;
            index.name = "primary_key".into();
            changes.push("the primary key becomes a unique key".into());
        }
        schema.indexes.push(index);
    }
    Ok(())
}

fn adapt_column_attributes(schema: &mut TableSchema, changes: &mut Vec<String>) {
    for column in &mut schema.columns {
        let name = &column.name;
        let is_large_object = match column.ty {
            Type::Text(text) => text.form == TextForm::Lob,
            ty => ty == Type::Json,
        };
        if is_large_object && column.default.take().is_some() {
            changes.push(format!("the default of '{name}' is left out"));
        }

        let cut = column
            .comment
            .char_indices()
            .nth(MAX_COLUMN_COMMENT_CHARACTERS);
        if let Some((offset, _)) = cut {
            column.comment.truncate(offset);
            changes.push(format!("the comment on '{name}' is cut short"));
        }
    }
}

/// OceanBase wants the name of a CHECK to be unique in its whole database.
fn rename_repeated_checks(
    schema: &mut TableSchema,
    taken: &mut HashSet<String>,
    changes: &mut Vec<String>,
) {
    for check in &mut schema.checks {
        let old_name = check.name.clone();
        let mut number = taken.len();
        while !taken.insert(check.name.to_lowercase()) {
            number += 1;
            check.name = format!("{old_name:.50}_{number}");
        }
        if check.name != old_name {
            changes.push(format!("the CHECK '{old_name}' becomes '{}'", check.name));
        }
    }
}
