//! `information_schema.columns`, which DESCRIBE and SHOW COLUMNS also read.

use super::CATALOG_NAME;
use super::server::max_character_bytes;
use crate::binder::{self, AssignedVariables, Binder, PlanLimits, RowScope, SystemTableContents};
use crate::catalog::{Catalog, KeyKind, NamedRelation, Relation, TableColumn, TableSchema};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::files::FileTable;
use crate::function::Environment;
use crate::parser::{Variable, parse_query};
use crate::system::table::{Null, SystemTable, TableRows, number, text};
use crate::system::{DATABASES, SystemState, find_table};
use crate::types::{Collation, Family, TextForm, Type, quote_name};

/// The NUMERIC_PRECISION of a FLOAT and of a DOUBLE that are declared without one.
const FLOAT_PRECISION: u8 = 12;
const DOUBLE_PRECISION: u8 = 22;

/// Has a row for each column of each table and view, and then of each system table.
pub const COLUMNS: SystemTable = SystemTable {
    name: "columns",
    columns: &[
        text("TABLE_CATALOG"),
        text("TABLE_SCHEMA"),
        text("TABLE_NAME"),
        text("COLUMN_NAME"),
        number("ORDINAL_POSITION"),
        text("COLUMN_DEFAULT"),
        text("IS_NULLABLE"),
        text("DATA_TYPE"),
        number("CHARACTER_MAXIMUM_LENGTH"),
        number("NUMERIC_PRECISION"),
        number("NUMERIC_SCALE"),
        number("DATETIME_PRECISION"),
        text("CHARACTER_SET_NAME"),
        text("COLLATION_NAME"),
        text("COLUMN_TYPE"),
        text("COLUMN_KEY"),
        text("EXTRA"),
        text("PRIVILEGES"),
        text("COLUMN_COMMENT"),
        text("GENERATION_EXPRESSION"),
        number("CHARACTER_OCTET_LENGTH"),
        number("SRS_ID"),
    ],
    fill: fill_columns,
};

/// A table, view or system table whose columns are being listed.
struct Owner<'a> {
    database: &'a str,
    name: &'a str,
    /// Only a stored table has a schema, and so keys.
    schema: Option<&'a TableSchema>,
}

fn fill_columns(state: &SystemState, rows: &mut TableRows) {
    for NamedRelation {
        database,
        name,
        relation,
    } in state.wanted_relations()
    {
        match relation {
            Relation::Table(table) => {
                let owner = Owner {
                    database,
                    name,
                    schema: Some(&table.schema),
                };
                add_columns(state, &owner, &table.schema.columns, rows);
            }
            Relation::View(_) => {
                // A view that no longer binds has no columns to list.
                if let Ok(columns) = view_columns(state, database, name) {
                    let owner = Owner {
                        database,
                        name,
                        schema: None,
                    };
                    add_columns(state, &owner, &columns, rows);
                }
            }
        }
    }

    // The system tables describe themselves too.
    for database in DATABASES {
        if state
            .subject
            .is_some_and(|subject| subject.database != database.name)
        {
            continue;
        }
        for table in database.tables {
            let owner = Owner {
                database: database.name,
                name: table.name,
                schema: None,
            };
            let columns: Vec<TableColumn> = table
                .columns
                .iter()
                .map(|column| TableColumn::plain(column.name, column.ty))
                .collect();
            add_columns(state, &owner, &columns, rows);
        }
    }
}

fn add_columns(state: &SystemState, owner: &Owner, columns: &[TableColumn], rows: &mut TableRows) {
    for (position, column) in columns.iter().enumerate() {
        // Work out the cells that take more than a field access.
        let full_type = column.type_text();
        let type_name = full_type.split(['(', ' ']).next();
        let default = column.default.as_ref().map(|sql| default_text(state, sql));
        let collation = text_collation(column.ty);
        let key = owner
            .schema
            .map_or("", |schema| column_key(schema, position));
        let generation = column
            .generated
            .as_ref()
            .map_or("", |generation| &generation.sql);

        rows.add(&[
            &CATALOG_NAME,
            &owner.database,
            &owner.name,
            &column.name,
            &(position + 1),
            &default,
            &if column.nullable { "YES" } else { "NO" },
            &type_name,
            &maximum_length(column.ty),
            &numeric_precision(column),
            &numeric_scale(column.ty),
            &datetime_precision(column.ty),
            &collation.map(Collation::charset),
            &collation.map(Collation::name),
            &full_type,
            &key,
            &extra(column),
            &"select,insert,update,references",
            &column.comment,
            &generation,
            &octet_length(column.ty),
            &Null, // SRS_ID
        ]);
    }
}

/// Returns COLUMN_DEFAULT for a default that is stored as `sql`. A quoted literal is shown without
/// its quotes, and anything else as it is written.
fn default_text(state: &SystemState, sql: &str) -> String {
    let bound = Binder::new(state.statement, "").bind_stored_expression(sql, &RowScope::default());
    if sql.starts_with('\'')
        && let Ok(default) = &bound
        && let Some(value) = default.as_literal()
    {
        return value.display(default.ty);
    }
    sql.into()
}

fn maximum_length(ty: Type) -> Option<u64> {
    match ty {
        Type::Text(text) => Some(text.length.into()),
        _ => None,
    }
}

fn octet_length(ty: Type) -> Option<u64> {
    let length = maximum_length(ty)?;
    match ty {
        Type::Text(text) if text.form != TextForm::Lob => {
            Some(length * max_character_bytes(text.collation))
        }
        _ => Some(length),
    }
}

fn numeric_precision(column: &TableColumn) -> Option<u64> {
    let digits = match column.ty {
        Type::Int { .. } => column.display_width(),
        Type::Decimal { precision, .. } => precision,
        Type::Bit(bits) => bits,
        Type::Float { single: true, .. } => column.width.unwrap_or(FLOAT_PRECISION),
        Type::Float { single: false, .. } => column.width.unwrap_or(DOUBLE_PRECISION),
        _ => return None,
    };
    Some(digits.into())
}

fn numeric_scale(ty: Type) -> Option<u64> {
    match ty {
        Type::Int { .. } | Type::Decimal { .. } | Type::Bit(_) => Some(ty.scale().into()),
        Type::Float { scale, .. } => scale.map(u64::from),
        _ => None,
    }
}

fn datetime_precision(ty: Type) -> Option<u64> {
    match ty {
        Type::DateTime(digits) | Type::Timestamp(digits) | Type::Time(digits) => {
            Some(digits.into())
        }
        _ => None,
    }
}

/// Returns the collation of a column that holds characters. JSON and binary strings have none.
fn text_collation(ty: Type) -> Option<Collation> {
    let is_text =
        ty.family() == Family::Bytes && ty != Type::Json && ty.collation() != Collation::Binary;
    is_text.then(|| ty.collation())
}

/// Returns COLUMN_KEY, which is the first of these that applies: `PRI` for any part of the primary
/// key, `UNI` for a column that is a unique key by itself, and `MUL` for the first column of any
/// other index.
fn column_key(schema: &TableSchema, position: usize) -> &'static str {
    if schema
        .primary_key()
        .iter()
        .any(|part| part.position == position)
    {
        return "PRI";
    }
    let mut key = "";
    for index in &schema.indexes {
        if index
            .columns
            .first()
            .is_some_and(|first| first.position == position)
        {
            if index.kind == KeyKind::Unique && index.columns.len() == 1 {
                return "UNI";
            }
            key = "MUL";
        }
    }
    key
}

/// Returns EXTRA, which says how the column gets values that no statement gives it.
fn extra(column: &TableColumn) -> String {
    if column.auto_increment {
        return "auto_increment".into();
    }
    match &column.generated {
        Some(generation) if generation.is_stored => "STORED GENERATED".into(),
        Some(_) => "VIRTUAL GENERATED".into(),
        None => column.on_update_text().unwrap_or_default(),
    }
}

/// Finds a view's columns and their types by binding a query that reads it.
fn view_columns(state: &SystemState, database: &str, name: &str) -> Result<Vec<TableColumn>> {
    let sql = format!(
        "SELECT * FROM {}.{}",
        quote_name(database),
        quote_name(name)
    );
    let context = ColumnsOnlyContext(state.statement);
    let query = Binder::new(&context, &sql).bind_query(&*parse_query(&sql)?)?;
    let columns = query
        .outputs
        .iter()
        .map(|output| TableColumn::plain(&output.name, query.columns[output.id].ty));
    Ok(columns.collect())
}

/// The context for binding a view only to learn its columns. It drops warnings, and its system
/// tables are empty: a view over `information_schema.columns` would otherwise recurse without end.
struct ColumnsOnlyContext<'a>(&'a dyn binder::Context);

impl binder::Context for ColumnsOnlyContext<'_> {
    fn catalog(&self) -> &Catalog {
        self.0.catalog()
    }

    fn environment(&self) -> &Environment {
        self.0.environment()
    }

    fn variable(&self, variable: &Variable) -> Result<Expr> {
        self.0.variable(variable)
    }

    fn assigned_variables(&self) -> &AssignedVariables {
        self.0.assigned_variables()
    }

    fn system_table(&self, database: &str, name: &str) -> Result<Option<SystemTableContents>> {
        Ok(find_table(database, name)?.map(SystemTable::without_rows))
    }

    fn open_files(&self, pattern: &str) -> Result<FileTable> {
        self.0.open_files(pattern)
    }

    fn plan_limits(&self) -> Result<PlanLimits> {
        self.0.plan_limits()
    }

    fn warn(&self, _: Error) {}
}
