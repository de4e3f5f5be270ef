//! The common tables of `information_schema`, with the columns that have a meaning here.

use super::{DATABASES, Filling, NULL, SystemTable, tables_of};
use crate::binder::{Binder, RowScope};
use crate::catalog::{Column, KeyKind, Relation, Rule, Table};
use crate::parser::parse_query;
use crate::session::Run;
use crate::session::variables::Variables;
use crate::types::{Collation, Family, Type};

pub const TABLES: &[SystemTable] = &[
    SystemTable {
        name: "columns",
        columns: "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME COLUMN_NAME ORDINAL_POSITION# COLUMN_DEFAULT IS_NULLABLE DATA_TYPE \
                  CHARACTER_MAXIMUM_LENGTH# NUMERIC_PRECISION# NUMERIC_SCALE# DATETIME_PRECISION# CHARACTER_SET_NAME \
                  COLLATION_NAME COLUMN_TYPE COLUMN_KEY EXTRA PRIVILEGES COLUMN_COMMENT GENERATION_EXPRESSION",
        fill: columns,
    },
    SystemTable {
        name: "global_variables",
        columns: "VARIABLE_NAME VARIABLE_VALUE",
        fill: |run, table| variables(&run.session.database.0.globals.lock(), table),
    },
    SystemTable {
        name: "key_column_usage",
        columns: "CONSTRAINT_SCHEMA CONSTRAINT_NAME TABLE_SCHEMA TABLE_NAME COLUMN_NAME ORDINAL_POSITION# \
                  REFERENCED_TABLE_NAME REFERENCED_COLUMN_NAME",
        fill: key_columns,
    },
    SystemTable {
        name: "partitions",
        columns: "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME PARTITION_NAME SUBPARTITION_NAME PARTITION_ORDINAL_POSITION# \
                  SUBPARTITION_ORDINAL_POSITION# PARTITION_METHOD SUBPARTITION_METHOD PARTITION_EXPRESSION \
                  SUBPARTITION_EXPRESSION PARTITION_DESCRIPTION SUBPARTITION_DESCRIPTION TABLE_ROWS# AVG_ROW_LENGTH# DATA_LENGTH#",
        fill: partitions,
    },
    SystemTable {
        name: "schemata",
        columns: "CATALOG_NAME SCHEMA_NAME DEFAULT_CHARACTER_SET_NAME DEFAULT_COLLATION_NAME",
        fill: schemata,
    },
    SystemTable {
        name: "session_variables",
        columns: "VARIABLE_NAME VARIABLE_VALUE",
        fill: |run, table| variables(&run.session.variables, table),
    },
    SystemTable {
        name: "statistics",
        columns: "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME NON_UNIQUE# INDEX_SCHEMA INDEX_NAME SEQ_IN_INDEX# COLUMN_NAME COLLATION \
                  CARDINALITY# SUB_PART# PACKED NULLABLE INDEX_TYPE COMMENT INDEX_COMMENT IS_VISIBLE EXPRESSION",
        fill: statistics,
    },
    SystemTable {
        name: "table_constraints",
        columns: "CONSTRAINT_SCHEMA CONSTRAINT_NAME TABLE_SCHEMA TABLE_NAME CONSTRAINT_TYPE",
        fill: constraints,
    },
    SystemTable {
        name: "tables",
        columns: "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME TABLE_TYPE ENGINE TABLE_ROWS# AVG_ROW_LENGTH# DATA_LENGTH# INDEX_LENGTH# \
                  AUTO_INCREMENT# TABLE_COLLATION TABLE_COMMENT",
        fill: tables,
    },
    SystemTable {
        name: "views",
        columns: "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME VIEW_DEFINITION",
        fill: views,
    },
];

fn variables(variables: &Variables, table: &mut Filling) {
    variables
        .shown()
        .for_each(|(name, value)| table.add(&[&name, &value]));
}

fn schemata(run: &Run, table: &mut Filling) {
    let own = run
        .catalog
        .databases
        .iter()
        .map(|(name, namespace)| (&**name, namespace.collation));
    for (name, collation) in own.chain(DATABASES.map(|name| (name, Collation::GeneralCi))) {
        table.add(&[&"def", &name, &collation.charset(), &collation.name()]);
    }
}

fn system_tables() -> impl Iterator<Item = (&'static str, &'static SystemTable)> {
    DATABASES.into_iter().flat_map(|database| {
        tables_of(database)
            .iter()
            .map(move |table| (database, table))
    })
}

fn tables(run: &Run, table: &mut Filling) {
    let mut view = |database: &str, name: &str, kind: &str| {
        table.add(&[
            &"def", &database, &name, &kind, &NULL, &NULL, &NULL, &NULL, &NULL, &NULL, &NULL, &"",
        ])
    };
    system_tables().for_each(|(database, system)| view(database, system.name, "SYSTEM VIEW"));
    for (database, name, relation) in run.catalog.relations() {
        let Relation::Table(stored) = relation else {
            table.add(&[
                &"def", &database, &name, &"VIEW", &NULL, &NULL, &NULL, &NULL, &NULL, &NULL, &NULL,
                &"VIEW",
            ]);
            continue;
        };
        let (schema, rows) = (&stored.schema, stored.rows());
        let bytes: usize = (0..stored.partitions.len())
            .map(|at| stored.bytes(at))
            .sum();
        let next = schema
            .columns
            .iter()
            .any(|column| column.auto_increment)
            .then_some(stored.next_auto_increment);
        table.add(&[
            &"def",
            &database,
            &name,
            &"BASE TABLE",
            &"shoal",
            &rows,
            &(bytes / rows.max(1)),
            &bytes,
            &0_usize,
            &next,
            &schema.collation.name(),
            &schema.comment,
        ]);
    }
}

fn views(run: &Run, table: &mut Filling) {
    for (database, name, relation) in run.catalog.relations() {
        if let Relation::View(view) = relation {
            table.add(&[&"def", &database, &name, &view.query]);
        }
    }
}

fn columns(run: &Run, table: &mut Filling) {
    let mut add_all = |database: &str, name: &str, columns: &[Column], stored: Option<&Table>| {
        for (position, column) in columns.iter().enumerate() {
            add_column(
                run,
                table,
                [
                    database,
                    name,
                    stored.map_or("", |stored| key_mark(stored, position)),
                ],
                position,
                column,
            );
        }
    };
    for (database, name, relation) in run.catalog.relations() {
        match relation {
            Relation::Table(stored) => {
                add_all(database, name, &stored.schema.columns, Some(stored))
            }
            // A view that no longer binds has no columns to list.
            Relation::View(_) if let Ok(columns) = view_columns(run, database, name) => {
                add_all(database, name, &columns, None)
            }
            Relation::View(_) => {}
        }
    }
    for (database, system) in system_tables() {
        add_all(
            database,
            system.name,
            &system
                .columns()
                .map(|(name, ty)| Column::plain(name, ty))
                .collect::<Vec<_>>(),
            None,
        );
    }
}

fn view_columns(run: &Run, database: &str, name: &str) -> crate::error::Result<Vec<Column>> {
    let sql = format!(
        "SELECT * FROM {}.{}",
        crate::types::quote_name(database),
        crate::types::quote_name(name)
    );
    let query = Binder::new(&super::Unfilled(run), &sql).bind_query(&*parse_query(&sql)?)?;
    Ok(query
        .outputs
        .iter()
        .map(|output| Column::plain(&output.name, query.columns[output.id].ty))
        .collect())
}

fn key_mark(table: &Table, position: usize) -> &'static str {
    let marks = table.schema.indexes.iter().filter_map(|index| {
        match (
            index.kind,
            index
                .columns
                .iter()
                .position(|column| column.position == position)?,
        ) {
            (KeyKind::Primary, _) => Some("PRI"),
            (KeyKind::Unique, 0) if index.columns.len() == 1 => Some("UNI"),
            (_, place) => (place == 0).then_some("MUL"),
        }
    });
    marks
        .min_by_key(|mark| (*mark != "PRI", *mark != "UNI"))
        .unwrap_or("")
}

fn add_column(
    run: &Run,
    table: &mut Filling,
    [database, name, key]: [&str; 3],
    position: usize,
    column: &Column,
) {
    let (ty, full) = (column.ty, column.type_text());
    // A literal is shown without its quotes.
    let literal = |text: &String| {
        let value = run
            .binder()
            .bind_stored_expression(text, &RowScope::default())
            .ok()
            .filter(|_| text.starts_with('\''))?;
        Some(value.as_literal()?.display(value.ty))
    };
    let default = column
        .default
        .as_ref()
        .map(|text| literal(text).unwrap_or_else(|| text.clone()));
    let length = if let Type::Text(text) = ty {
        Some(u64::from(text.length))
    } else {
        None
    };
    let precision = match ty {
        Type::Int { .. } => Some(column.display_width()),
        Type::Decimal {
            precision: digits, ..
        }
        | Type::Bit(digits) => Some(digits),
        Type::Float { single, .. } => column.width.or(Some(if single { 12 } else { 22 })),
        _ => None,
    };
    let scale = |applies: bool| applies.then_some(u64::from(ty.scale()));
    let collation = (ty.family() == Family::Bytes && ty != Type::Json)
        .then(|| ty.collation())
        .filter(|&own| own != Collation::Binary);
    let generated = column.generated.as_ref().map(|(_, stored)| {
        if *stored {
            "STORED GENERATED"
        } else {
            "VIRTUAL GENERATED"
        }
        .into()
    });
    let extra = column
        .auto_increment
        .then(|| "auto_increment".into())
        .or(generated)
        .or(column.on_update_text())
        .unwrap_or_default();
    table.add(&[
        &"def",
        &database,
        &name,
        &column.name,
        &(position + 1),
        &default,
        &if column.nullable { "YES" } else { "NO" },
        &full.split(['(', ' ']).next(),
        &length,
        &precision.map(u64::from),
        &scale(precision.is_some() && !matches!(ty, Type::Float { scale: None, .. })),
        &scale(ty.is_temporal() && ty != Type::Date),
        &collation.map(Collation::charset),
        &collation.map(Collation::name),
        &full,
        &key,
        &extra,
        &"select,insert,update,references",
        &column.comment,
        &column.generated.as_ref().map_or("", |(text, _)| text),
    ]);
}

fn statistics(run: &Run, table: &mut Filling) {
    for schema in run.catalog.tables().map(|stored| &stored.schema) {
        for (index, (place, key)) in schema.indexes.iter().flat_map(|index| {
            index
                .columns
                .iter()
                .enumerate()
                .map(move |key| (index, key))
        }) {
            let (column, repeats) = (
                &schema.columns[key.position],
                usize::from(index.kind == KeyKind::Plain),
            );
            table.add(&[
                &"def",
                &schema.database,
                &schema.name,
                &repeats,
                &schema.database,
                &index.name,
                &(place + 1),
                &column.name,
                &"A",
                &NULL,
                &key.prefix,
                &NULL,
                &if column.nullable { "YES" } else { "" },
                &"BTREE",
                &"VALID",
                &"",
                &"YES",
                &NULL,
            ]);
        }
    }
}

fn key_columns(run: &Run, table: &mut Filling) {
    for schema in run.catalog.tables().map(|stored| &stored.schema) {
        for (index, (place, key)) in schema.unique_keys().flat_map(|index| {
            index
                .columns
                .iter()
                .enumerate()
                .map(move |key| (index, key))
        }) {
            table.add(&[
                &schema.database,
                &index.name,
                &schema.database,
                &schema.name,
                &schema.columns[key.position].name,
                &(place + 1),
                &NULL,
                &NULL,
            ]);
        }
    }
}

fn constraints(run: &Run, table: &mut Filling) {
    for schema in run.catalog.tables().map(|stored| &stored.schema) {
        let keys = schema.unique_keys().map(|index| {
            (
                &index.name,
                if index.kind == KeyKind::Primary {
                    "PRIMARY KEY"
                } else {
                    "UNIQUE"
                },
            )
        });
        for (name, kind) in keys.chain(schema.checks.iter().map(|check| (&check.name, "CHECK"))) {
            table.add(&[
                &schema.database,
                name,
                &schema.database,
                &schema.name,
                &kind,
            ]);
        }
    }
}

fn partitions(run: &Run, table: &mut Filling) {
    for stored in run.catalog.tables() {
        let (schema, scheme) = (&stored.schema, &stored.schema.scheme);
        for (at, name) in scheme.names.iter().enumerate() {
            let ((part, sub), rows, bytes) = (
                scheme.path(at),
                stored.partitions[at].rows(),
                stored.bytes(at),
            );
            let (first, second) = (
                scheme.first.as_ref(),
                scheme.second.get(part).map(AsRef::as_ref),
            );
            let method = |rule: Option<&Rule>| rule.map(|rule| rule.method.name().to_uppercase());
            let text = |rule: Option<&Rule>| rule.map(|rule| rule.text.replace('`', ""));
            let values =
                |rule: Option<&Rule>, place: Option<usize>| rule?.values_text(&rule?.parts[place?]);
            table.add(&[
                &"def",
                &schema.database,
                &schema.name,
                &first.map(|rule| rule.parts[part].name.as_str()),
                &sub.map(|_| name.as_str()),
                &first.map(|_| part + 1),
                &sub.map(|sub| sub + 1),
                &method(first),
                &method(second),
                &text(first),
                &text(second),
                &values(first, Some(part)),
                &values(second, sub),
                &rows,
                &(bytes / rows.max(1)),
                &bytes,
            ]);
        }
    }
}
