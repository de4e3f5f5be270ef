//! The common tables of MySQL's `information_schema`, with the columns that have a meaning in
//! shoal.
//!
//! This file has the tables about databases, tables, views and variables. `columns.rs`, `keys.rs`
//! and `partitions.rs` have the tables about a table's parts, `server.rs` those about what the server
//! offers, and `absent.rs` those that are always empty.

mod absent;
mod columns;
mod keys;
mod partitions;
mod server;

use super::processes::{GLOBAL_STATUS, PROCESSLIST, SESSION_STATUS};
use super::table::{Null, SystemTable, TableRows, datetime, number, text};
use super::{DATABASES, MYSQL_DATABASE, SystemState};
use crate::catalog::{NamedRelation, Relation, Table};
use crate::types::Collation;
use crate::variables::Variables;

/// The tables, in alphabetical order.
pub const TABLES: &[SystemTable] = &[
    server::CHARACTER_SETS,
    keys::CHECK_CONSTRAINTS,
    server::COLLATION_CHARACTER_SET_APPLICABILITY,
    server::COLLATIONS,
    absent::COLUMN_PRIVILEGES,
    absent::COLUMN_STATISTICS,
    columns::COLUMNS,
    server::ENGINES,
    absent::EVENTS,
    absent::FILES,
    GLOBAL_STATUS,
    GLOBAL_VARIABLES,
    keys::KEY_COLUMN_USAGE,
    server::KEYWORDS,
    absent::PARAMETERS,
    partitions::PARTITIONS,
    absent::PLUGINS,
    PROCESSLIST,
    keys::REFERENTIAL_CONSTRAINTS,
    absent::ROUTINES,
    absent::SCHEMA_PRIVILEGES,
    SCHEMATA,
    SESSION_STATUS,
    SESSION_VARIABLES,
    keys::STATISTICS,
    keys::TABLE_CONSTRAINTS,
    absent::TABLE_PRIVILEGES,
    TABLES_TABLE,
    absent::TRIGGERS,
    server::USER_PRIVILEGES,
    VIEWS,
];

/// The value of every `TABLE_CATALOG` and `CATALOG_NAME` column, as in MySQL.
const CATALOG_NAME: &str = "def";

const GLOBAL_VARIABLES: SystemTable = SystemTable {
    name: "global_variables",
    columns: &[text("VARIABLE_NAME"), text("VARIABLE_VALUE")],
    fill: |state, rows| add_variables(&state.global_variables.lock(), rows),
};

const SESSION_VARIABLES: SystemTable = SystemTable {
    name: "session_variables",
    columns: &[text("VARIABLE_NAME"), text("VARIABLE_VALUE")],
    fill: |state, rows| add_variables(state.session_variables, rows),
};

fn add_variables(variables: &Variables, rows: &mut TableRows) {
    for (name, value) in variables.listing() {
        rows.add(&[&name, &value]);
    }
}

/// Has a row for each database, with the system databases last.
const SCHEMATA: SystemTable = SystemTable {
    name: "schemata",
    columns: &[
        text("CATALOG_NAME"),
        text("SCHEMA_NAME"),
        text("DEFAULT_CHARACTER_SET_NAME"),
        text("DEFAULT_COLLATION_NAME"),
        text("SQL_PATH"),
        text("DEFAULT_ENCRYPTION"),
    ],
    fill: fill_schemata,
};

fn fill_schemata(state: &SystemState, rows: &mut TableRows) {
    for (name, database) in &state.catalog().databases {
        add_database(name, database.collation, rows);
    }
    for database in DATABASES {
        add_database(database.name, Collation::GeneralCi, rows);
    }
    if state.has_client && !state.catalog().databases.contains_key(MYSQL_DATABASE) {
        add_database(MYSQL_DATABASE, Collation::GeneralCi, rows);
    }
}

fn add_database(name: &str, collation: Collation, rows: &mut TableRows) {
    rows.add(&[
        &CATALOG_NAME,
        &name,
        &collation.charset(),
        &collation.name(),
        &Null,
        &"NO",
    ]);
}

/// Has a row for each system table, and then for each of the users' tables and views.
const TABLES_TABLE: SystemTable = SystemTable {
    name: "tables",
    columns: &[
        text("TABLE_CATALOG"),
        text("TABLE_SCHEMA"),
        text("TABLE_NAME"),
        text("TABLE_TYPE"),
        text("ENGINE"),
        number("VERSION"),
        text("ROW_FORMAT"),
        number("TABLE_ROWS"),
        number("AVG_ROW_LENGTH"),
        number("DATA_LENGTH"),
        number("MAX_DATA_LENGTH"),
        number("INDEX_LENGTH"),
        number("DATA_FREE"),
        number("AUTO_INCREMENT"),
        datetime("CREATE_TIME"),
        datetime("UPDATE_TIME"),
        datetime("CHECK_TIME"),
        text("TABLE_COLLATION"),
        number("CHECKSUM"),
        text("CREATE_OPTIONS"),
        text("TABLE_COMMENT"),
    ],
    fill: fill_tables,
};

fn fill_tables(state: &SystemState, rows: &mut TableRows) {
    for database in DATABASES {
        for table in database.tables {
            add_view(database.name, table.name, "SYSTEM VIEW", "", rows);
        }
    }
    for NamedRelation {
        database,
        name,
        relation,
    } in state.catalog().relations()
    {
        match relation {
            Relation::Table(table) => add_base_table(database, name, table, rows),
            Relation::View(_) => add_view(database, name, "VIEW", "VIEW", rows),
        }
    }
}

/// Adds a row to `tables` for a relation that stores nothing, and so has no engine or size.
fn add_view(database: &str, name: &str, table_type: &str, comment: &str, rows: &mut TableRows) {
    rows.add(&[
        &CATALOG_NAME,
        &database,
        &name,
        &table_type,
        &Null, // ENGINE
        &Null, // VERSION
        &Null, // ROW_FORMAT
        &Null, // TABLE_ROWS
        &Null, // AVG_ROW_LENGTH
        &Null, // DATA_LENGTH
        &Null, // MAX_DATA_LENGTH
        &Null, // INDEX_LENGTH
        &Null, // DATA_FREE
        &Null, // AUTO_INCREMENT
        &Null, // CREATE_TIME
        &Null, // UPDATE_TIME
        &Null, // CHECK_TIME
        &Null, // TABLE_COLLATION
        &Null, // CHECKSUM
        &Null, // CREATE_OPTIONS
        &comment,
    ]);
}

fn add_base_table(database: &str, name: &str, table: &Table, rows: &mut TableRows) {
    let schema = &table.schema;
    let bytes = stored_bytes(table);

    // As in OceanBase, declared statistics take the place of the rows' count and mean length.
    let mut row_count = table.rows();
    let mut row_bytes = bytes / row_count.max(1);
    if let Some(declared) = table.declared() {
        row_count = declared.rows.unwrap_or(row_count);
        row_bytes = declared.row_bytes.map_or(row_bytes, |bytes| bytes as usize);
    }

    let index_bytes: usize = table
        .indexes
        .iter()
        .map(|index| stored_bytes(&index.entries))
        .sum();
    let has_auto_increment = schema.columns.iter().any(|column| column.auto_increment);
    let create_options = match schema.scheme.first_level {
        Some(_) => "partitioned",
        None => "",
    };

    rows.add(&[
        &CATALOG_NAME,
        &database,
        &name,
        &"BASE TABLE",
        &"shoal",
        &Null, // VERSION
        &Null, // ROW_FORMAT
        &row_count,
        &row_bytes,
        &bytes,
        &Null, // MAX_DATA_LENGTH
        &index_bytes,
        &Null, // DATA_FREE
        &has_auto_increment.then_some(table.next_auto_increment),
        &Null, // CREATE_TIME
        &Null, // UPDATE_TIME
        &Null, // CHECK_TIME
        &schema.collation.name(),
        &Null, // CHECKSUM
        &create_options,
        &schema.comment,
    ]);
}

fn stored_bytes(table: &Table) -> usize {
    let partitions = 0..table.partitions.len();
    partitions
        .map(|partition| table.partition_bytes(partition))
        .sum()
}

/// Has a row for each view, with the text of its query.
const VIEWS: SystemTable = SystemTable {
    name: "views",
    columns: &[
        text("TABLE_CATALOG"),
        text("TABLE_SCHEMA"),
        text("TABLE_NAME"),
        text("VIEW_DEFINITION"),
        text("CHECK_OPTION"),
        text("IS_UPDATABLE"),
        text("DEFINER"),
        text("SECURITY_TYPE"),
        text("CHARACTER_SET_CLIENT"),
        text("COLLATION_CONNECTION"),
    ],
    fill: fill_views,
};

fn fill_views(state: &SystemState, rows: &mut TableRows) {
    for NamedRelation {
        database,
        name,
        relation,
    } in state.catalog().relations()
    {
        if let Relation::View(view) = relation {
            rows.add(&[
                &CATALOG_NAME,
                &database,
                &name,
                &view.query,
                &"NONE", // CHECK_OPTION
                &"NO",   // IS_UPDATABLE
                &"root@localhost",
                &"DEFINER",
                &Collation::GeneralCi.charset(),
                &Collation::GeneralCi.name(),
            ]);
        }
    }
}
